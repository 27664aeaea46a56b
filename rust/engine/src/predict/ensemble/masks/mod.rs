//! Finding leaves without walking: every node is tested on a block of rows, with a bit for each.
//!
//! The trees share their conditions, so each becomes a mask only once. A node then costs a single
//! operation on masks, whatever the rows. That beats a walk until trees have thousands of leaves.

mod conditions;
mod grid;
mod mask;
mod thresholds;
mod tree;

use std::ops::Range;

use conditions::Conditions;
use mask::{Mask, NarrowMask, WideMask};
use tree::{MOST_LEAVES, MaskTree};

use super::LeafSink;
use super::tile::Tile;
use crate::Result;
use crate::model::Ensemble;
use crate::predict::routing::Precision;
use crate::runtime::bands::pieces;
use crate::runtime::parallel::{Threads, require_room_on_each_thread};
use crate::runtime::simd::vectorized;
use crate::runtime::{cancel, memory};

/// The most rows in a block.
pub const ROWS: usize = WideMask::ROWS;

pub struct MaskScorer<P> {
    conditions: Conditions<P>,
    trees: Vec<MaskTree>,
    most_leaves: usize,
}

/// Roughly the cycles that the trees take for a block, once the conditions' masks are made.
pub fn cost_of_trees(ensemble: &Ensemble, rows: usize) -> f64 {
    let size = ensemble.size();
    let (for_node, for_tree) = if rows <= NarrowMask::ROWS { (5, 150) } else { (7, 300) };
    let cycles = for_node * size.leaves + for_tree * ensemble.trees().len();
    if size.most_leaves <= MOST_LEAVES { cycles as f64 } else { f64::INFINITY }
}

impl<P: Precision> MaskScorer<P> {
    /// Needs a finite [`cost_of_trees`]. `place` tells where a feature is in a tile.
    pub fn new(ensemble: &Ensemble, threads: Threads, place: impl Fn(u32) -> u32 + Sync) -> Self {
        memory::require_room(160 * ensemble.size().leaves);
        let (mut trees, tested): (Vec<_>, Vec<_>) =
            ensemble.map_trees(threads, |tree| MaskTree::new(tree, &place)).into_iter().unzip();
        let (conditions, numbers) = Conditions::new(tested.iter().flatten());
        let mut numbers = numbers.into_iter();
        trees.iter_mut().for_each(|tree| tree.number_conditions(&mut numbers));
        Self { conditions, trees, most_leaves: ensemble.size().most_leaves }
    }

    /// Roughly the cycles that the conditions take for a block of so many rows.
    pub fn cost_of_conditions(&self, rows: usize) -> f64 {
        self.conditions.cost(rows)
    }

    /// `tile` copies a block of the band, of at most `block_rows`.
    pub fn find_leaves(
        &self,
        band: Range<usize>,
        block_rows: usize,
        tile: &dyn Fn(Range<usize>) -> Result<Tile<P>>,
        sink: &mut dyn LeafSink,
    ) -> Result<()> {
        match band.len().min(block_rows) <= NarrowMask::ROWS {
            true => self.find_with::<NarrowMask>(band, block_rows, tile, sink),
            false => self.find_with::<WideMask>(band, block_rows, tile, sink),
        }
    }

    fn find_with<M: Mask>(
        &self,
        band: Range<usize>,
        block_rows: usize,
        tile: &dyn Fn(Range<usize>) -> Result<Tile<P>>,
        sink: &mut dyn LeafSink,
    ) -> Result<()> {
        let count = self.conditions.masks() + self.most_leaves + 1;
        require_room_on_each_thread(count * size_of::<M>());
        let (mut masks, mut reached) = (vec![M::default(); count], [[0; 16]; ROWS / 16]);
        let (conditions, from_leaf) = masks.split_at_mut(self.conditions.masks());
        for rows in pieces(band.clone(), block_rows) {
            cancel::checkpoint();
            let tile = tile(rows.clone())?;
            vectorized!(|simd| self.conditions.test(simd, &tile, conditions));
            for (index, tree) in self.trees.iter().enumerate() {
                vectorized!(|simd| tree.find_leaves(simd, conditions, from_leaf, &mut reached));
                let leaves = &reached.as_flattened()[..rows.len()];
                sink.of_tree(index, rows.start - band.start, leaves);
            }
        }
        Ok(())
    }
}
