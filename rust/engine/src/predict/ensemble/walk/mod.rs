//! Finding leaves by walking, whose cost grows with the depth of the trees and not their size.

mod branches;
mod group;
mod top;

use branches::{Branch, Branches, IS_LEAF, targets_of};
use group::Walk;
use top::Top;

use super::LeafSink;
use super::leaves::Leaves;
use super::tile::{BLOCK, Tile};
use crate::model::Ensemble;
use crate::predict::routing::Precision;
use crate::runtime::cancel;
use crate::runtime::parallel::Threads;

/// Up to this many rows are quicker to walk one at a time.
const ONE_AT_A_TIME: usize = 16;
/// The trees that one row walks at a time.
const ABREAST: usize = 128;
/// The rows times trees between two checkpoints.
const WALKS_PER_CHECKPOINT: usize = 1 << 16;

pub struct Walker<P> {
    trees: Vec<Member<P>>,
    has_categories: bool,
}

/// One tree.
struct Member<P> {
    branches: Branches<P>,
    top: Top<P>,
}

/// Roughly the cycles that so many rows take.
pub fn cost(ensemble: &Ensemble, rows: usize) -> f64 {
    let for_step = match rows {
        ..=ONE_AT_A_TIME => 8 * rows,
        BLOCK.. => 3 * rows,
        _ => 100 + 4 * rows,
    };
    for_step as f64 * ensemble.size().steps
}

impl<P: Precision> Walker<P> {
    /// `place` tells where a feature is in a tile.
    pub fn new(ensemble: &Ensemble, threads: Threads, place: impl Fn(u32) -> u32 + Sync) -> Self {
        let trees = ensemble.map_trees(threads, |tree| {
            tree.require_room(2);
            let targets = targets_of(tree);
            let branches = Branches::new(tree, &targets, &place);
            Member { top: Top::new(tree, &targets, &branches), branches }
        });
        let has_categories = trees.iter().any(|tree| !tree.branches.categories.is_empty());
        Self { trees, has_categories }
    }

    /// The `leaves` of each tree are brought into cache before `sink` needs them.
    pub fn find_leaves(&self, mut tile: Tile<P>, leaves: &[Leaves], sink: &mut dyn LeafSink) {
        tile.copy_columns_with_missing();
        if tile.rows <= ONE_AT_A_TIME {
            return self.walk_each_row(&tile, sink);
        }
        let mut walk = Walk::new(&tile);
        let checkpoint_interval = WALKS_PER_CHECKPOINT.div_ceil(tile.rows);
        for (index, tree) in self.trees.iter().enumerate() {
            if index % checkpoint_interval == 0 {
                cancel::checkpoint();
            }
            if let Some(next) = self.trees.get(index + 1).filter(|_| tile.has_whole_blocks()) {
                walk.prepare_for(next, &leaves[index + 1]);
            }
            walk.run(&tile, tree, &mut |first_row, reached| {
                sink.of_tree(index, first_row, reached)
            });
        }
    }

    fn walk_each_row(&self, tile: &Tile<P>, sink: &mut dyn LeafSink) {
        let mut reached = vec![0; self.trees.len()];
        for row in 0..tile.rows {
            let values: Vec<P> = tile.starts.iter().map(|start| tile.values[start + row]).collect();
            for (trees, reached) in self.trees.chunks(ABREAST).zip(reached.chunks_mut(ABREAST)) {
                match self.has_categories {
                    true => walk_row::<P, true>(trees, &values, reached),
                    false => walk_row::<P, false>(trees, &values, reached),
                }
            }
            sink.of_row(row, &reached);
        }
    }
}

/// Takes a row a step down each tree in turn, so that no step waits for the one before it.
fn walk_row<P: Precision, const HAS_CATEGORIES: bool>(
    trees: &[Member<P>],
    values: &[P],
    reached: &mut [u32],
) {
    // The trees in which the row has not reached a leaf, and its target in each of them.
    let (mut walking, mut targets) = ([0u8; ABREAST], [0; ABREAST]);
    let mut branches: [&[Branch<P>]; ABREAST] = [&[]; ABREAST];
    let mut count = 0;
    for (index, tree) in trees.iter().enumerate() {
        (branches[index], targets[index]) = (&tree.branches.branches, tree.branches.root());
        walking[count % ABREAST] = index as u8;
        count += usize::from(targets[index] < IS_LEAF);
    }
    while count > 0 {
        let mut left = 0;
        for place in 0..count.min(ABREAST) {
            let index = usize::from(walking[place]) % ABREAST;
            let target = targets[index] as usize;
            let branch = &branches[index][target];
            let value = values[branch.column as usize];
            let categories = || &trees[index].branches.categories;
            let is_listed =
                HAS_CATEGORIES && !categories().is_empty() && categories().lists(target, value);
            let next = branch.next(value, is_listed);
            (targets[index], walking[left % ABREAST]) = (next, index as u8);
            left += usize::from(next < IS_LEAF);
        }
        count = left;
    }
    reached.iter_mut().zip(targets).for_each(|(leaf, target)| *leaf = target & !IS_LEAF);
}
