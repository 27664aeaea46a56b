//! The busiest nodes of a tree, which are tested on every row at once instead of being walked.
//!
//! An *exit* is the target of a node just below them. Each row keeps the leftmost exit that it can
//! still reach, which changes only when the row goes right. Testing a node is then two comparisons
//! for a vector of rows.

use fearless_simd::{prelude::*, u32x16};

use super::branches::{Branch, Branches};
use crate::model::Tree;
use crate::predict::ensemble::tile::{BLOCK, Tile};
use crate::predict::routing::Precision;
use crate::runtime::simd::vector_bytes;

/// A step of a walk costs about as much as testing this many vectors.
const STEP_COST: usize = 2;

pub struct Top<P> {
    first_exit: u32,
    /// In preorder. The targets of each are the leftmost exits below its two children.
    tests: Vec<Branch<P>>,
}

impl<P: Precision> Top<P> {
    pub fn new(tree: &Tree, targets: &[u32], branches: &Branches<P>) -> Self {
        let lanes = vector_bytes() / size_of::<P>();
        let fewest_rows = tree.cover(0) / (STEP_COST * lanes) as f64;
        let is_busy =
            |node: usize| tree.cover(node) >= fewest_rows && tree.categories(node).is_empty();
        let children = |node: usize| tree.children(node).filter(|_| is_busy(node));
        let first_exit = |mut node: usize| {
            while let Some([left, _]) = children(node) {
                node = left;
            }
            targets[node]
        };
        let mut top = Self { first_exit: first_exit(0), tests: Vec::new() };
        let mut waiting = vec![(0, top.first_exit)];
        while let Some((node, exit)) = waiting.pop() {
            let Some([left, right]) = children(node) else { continue };
            let exits = [exit, first_exit(right)];
            top.tests.push(Branch { targets: exits, ..branches.branches[targets[node] as usize] });
            waiting.extend([(right, exits[1]), (left, exit)]);
        }
        top.tests.shrink_to_fit();
        top
    }

    /// The exit of each row in the block from `start`.
    #[inline(always)]
    pub fn exits<S: Simd>(&self, simd: S, tile: &Tile<P>, start: usize) -> [u32x16<S>; BLOCK / 16] {
        let mut exits = [u32x16::splat(simd, self.first_exit); BLOCK / 16];
        for &Branch { threshold, column, targets: [left, right] } in &self.tests {
            for (exits, values) in exits.iter_mut().zip(tile.block(column as usize, start)) {
                let goes_right = !P::are_at_most(simd, values, threshold) & exits.simd_eq(left);
                *exits = goes_right.select(u32x16::splat(simd, right), *exits);
            }
        }
        exits
    }
}
