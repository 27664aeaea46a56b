//! Taking a tile's rows down one tree: through its top at once, and then a step at a time.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x16};

use super::Member;
use super::branches::{Branches, IS_LEAF};
use crate::predict::ensemble::leaves::Leaves;
use crate::predict::ensemble::tile::{BLOCK, Tile};
use crate::predict::routing::Precision;
use crate::runtime::memory::{addresses, prefetch};
use crate::runtime::simd::vectorized;

/// Rows whose leaves are handed over together: few enough that their values stay in cache.
const GROUP: usize = 8 * BLOCK;

/// Working memory for a group of rows. Each list has room for a vector past its end.
pub struct Walk {
    /// The rows that have not reached a leaf, and the target of each.
    rows: Vec<u32>,
    targets: Vec<u32>,
    /// The latest target of every row.
    reached: Vec<u32>,
    /// What is still to be prefetched of the next tree.
    ahead: [Range<*const u8>; 2],
}

impl Walk {
    pub fn new<P>(tile: &Tile<P>) -> Self {
        let list = || vec![0; tile.stride.min(GROUP) + 16];
        Self { rows: list(), targets: list(), reached: list(), ahead: Default::default() }
    }

    /// Has the walk of one tree bring the next into cache, since a forest is too large to stay
    /// there.
    pub fn prepare_for<P: Precision>(&mut self, next: &Member<P>, leaves: &Leaves) {
        self.ahead = [addresses(&next.branches.branches), leaves.addresses()];
    }

    #[inline(always)]
    fn prefetch_lines(ahead: &mut [Range<*const u8>; 2]) {
        for range in ahead.iter_mut().filter(|range| !range.is_empty()).take(1) {
            (0..4).for_each(|line| prefetch(range.start.wrapping_add(64 * line)));
            range.start = range.start.wrapping_add(4 * 64);
        }
    }

    /// Calls `emit` with the first row of each group, and the leaf that each of its rows reaches.
    pub fn run<P: Precision>(
        &mut self,
        tile: &Tile<P>,
        tree: &Member<P>,
        emit: &mut dyn FnMut(usize, &[u32]),
    ) {
        assert!(tree.branches.columns <= tile.starts.len());
        for start in (0..tile.rows).step_by(GROUP) {
            let group = start..tile.rows.min(start + GROUP);
            vectorized!(|simd| self.walk_group(simd, tile, tree, group.clone()));
            emit(start, &self.reached[..group.len()]);
        }
    }

    #[inline(always)]
    fn walk_group<S: Simd, P: Precision>(
        &mut self,
        simd: S,
        tile: &Tile<P>,
        tree: &Member<P>,
        group: Range<usize>,
    ) {
        if !tile.has_whole_blocks() {
            self.reached.fill(tree.branches.root());
        } else {
            for (start, reached) in
                group.clone().step_by(BLOCK).zip(self.reached.as_chunks_mut::<BLOCK>().0)
            {
                for (exits, out) in
                    tree.top.exits(simd, tile, start).iter().zip(reached.as_chunks_mut().0)
                {
                    exits.store_array(out);
                }
            }
        }
        let mut walking = group.len();
        self.targets[..walking].copy_from_slice(&self.reached[..walking]);
        self.rows[..walking].iter_mut().zip(0..).for_each(|(row, number)| *row = number);
        loop {
            walking = self.drop_arrivals(simd, walking);
            if walking == 0 {
                break;
            } else if tree.branches.categories.is_empty() {
                self.step::<P, false>(tile, &tree.branches, group.start, walking);
            } else {
                self.step::<P, true>(tile, &tree.branches, group.start, walking);
            }
        }
        self.reached[..group.len()].iter_mut().for_each(|leaf| *leaf &= !IS_LEAF);
    }

    /// Drops the rows that have reached a leaf from the first `walking`. Returns how many are left.
    #[inline(always)]
    fn drop_arrivals<S: Simd>(&mut self, simd: S, walking: usize) -> usize {
        let (rows, targets, mut left) = (&mut self.rows[..], &mut self.targets[..], 0);
        let lanes = u32x16::from_fn(simd, |lane| lane as u32);
        for first in (0..walking).step_by(16) {
            let next = u32x16::from_slice(simd, &targets[first..first + 16]);
            let is_kept = next.simd_lt(IS_LEAF) & lanes.simd_lt((walking - first) as u32);
            next.compress(is_kept).store_slice(&mut targets[left..left + 16]);
            let kept_rows = u32x16::from_slice(simd, &rows[first..first + 16]).compress(is_kept);
            kept_rows.store_slice(&mut rows[left..left + 16]);
            left += is_kept.to_bitmask().count_ones() as usize;
        }
        left
    }

    /// Takes the listed rows of the group from `start` one step on. No row waits for another, so
    /// the processor works on many while each waits for memory.
    #[inline(always)]
    fn step<P: Precision, const HAS_CATEGORIES: bool>(
        &mut self,
        tile: &Tile<P>,
        tree: &Branches<P>,
        start: usize,
        walking: usize,
    ) {
        let (branches, starts, values) =
            (&tree.branches[..], &tile.starts[..], &tile.values[start..]);
        let reached = &mut self.reached[..];
        for (targets, rows) in self.targets[..walking].chunks_mut(16).zip(self.rows.chunks(16)) {
            Self::prefetch_lines(&mut self.ahead);
            for (target, &row) in targets.iter_mut().zip(rows) {
                let (number, row) = (*target as usize, row as usize);
                // SAFETY: a listed target is not a leaf, so it is a branch. `run` has checked that
                // the tile has the branch's column. The row is in the group, and so in every column
                // and in `reached`.
                let (branch, value, reached) = unsafe {
                    let branch = branches.get_unchecked(number);
                    let first = *starts.get_unchecked(branch.column as usize);
                    (branch, *values.get_unchecked(first + row), reached.get_unchecked_mut(row))
                };
                *target =
                    branch.next(value, HAS_CATEGORIES && tree.categories.lists(number, value));
                *reached = *target;
            }
        }
    }
}
