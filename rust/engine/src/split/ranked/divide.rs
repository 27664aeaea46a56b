//! Dividing a ranked node, each child into a buffer of its own.

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::{CHUNK, RANKS, RankedNode};
use crate::criterion::Criterion;
use crate::dataset::Ranks;
use crate::runtime::memory;
use crate::runtime::simd::vectorized;
use crate::split::Rows;

/// Buffers hold a power of two of words, and at least this many.
const FEWEST_WORDS: usize = 256;

/// Makes ranked nodes, from the buffers of those that are done with.
pub struct RankedDivider<'a, T> {
    /// By the logarithm of their buffers' size.
    #[expect(clippy::vec_box, reason = "the boxes are reused too")]
    spares: [Vec<Box<RankedNode<'a, T>>>; 32],
}

impl<T> Default for RankedDivider<'_, T> {
    fn default() -> Self {
        Self { spares: Default::default() }
    }
}

impl<'a, T: Copy + PartialEq> RankedDivider<'a, T> {
    /// A node of all these rows, which must be one that may be split.
    pub fn root<C: Criterion<Target = T>>(
        &mut self,
        rows: Rows<'a, T>,
        (ranks, count_bits): (&'a Ranks, u32),
        criterion: &C,
    ) -> Box<RankedNode<'a, T>> {
        let mut root = self.take_spare(rows, (ranks, count_bits), rows.ids.len());
        root.fill(criterion);
        root
    }

    /// `may_split` tells from its number of rows whether a child may be split in turn.
    #[inline]
    pub fn divide(
        &mut self,
        node: Box<RankedNode<'a, T>>,
        left_rows: usize,
        may_split: impl Fn(usize) -> bool,
    ) -> [Box<RankedNode<'a, T>>; 2] {
        let mut take = |len| self.take_spare(node.rows, (node.ranks, node.count_bits), len);
        let mut children = [take(left_rows), take(node.len - left_rows)];
        vectorized!(|simd| for (child, flip) in children.iter_mut().zip([u16::MAX, 0]) {
            copy_rows(simd, &node, flip, 0..RANKS, child);
            child.runs.clear();
            match node.runs.len() {
                0 => {}
                2 => child.find_two_runs(simd),
                runs => child.number_runs(runs),
            }
            child.is_open = may_split(child.len) && !child.is_pure();
            if child.is_open {
                copy_rows(simd, &node, flip, RANKS..RANKS + node.ranks.words_per_row, child);
            }
        });
        self.recycle(node);
        children
    }

    #[inline]
    pub fn recycle(&mut self, node: Box<RankedNode<'a, T>>) {
        self.spares[node.words.len().ilog2() as usize].push(node);
    }

    #[inline(always)]
    fn take_spare(
        &mut self,
        rows: Rows<'a, T>,
        (ranks, count_bits): (&'a Ranks, u32),
        len: usize,
    ) -> Box<RankedNode<'a, T>> {
        let size =
            ((RANKS + ranks.words_per_row) * len + CHUNK).next_power_of_two().max(FEWEST_WORDS);
        let Some(mut node) = self.spares[size.ilog2() as usize].pop() else {
            let (words, runs, goes_right) = (memory::zeros(size), Vec::new(), Vec::new());
            let is_open = true;
            return Box::new(RankedNode {
                rows,
                ranks,
                len,
                words,
                count_bits,
                runs,
                is_open,
                goes_right,
            });
        };
        (node.rows, node.ranks, node.count_bits) = (rows, ranks, count_bits);
        (node.len, node.is_open) = (len, true);
        node
    }
}

/// Copies some columns of the rows that go right, or of the others if `flip` has every bit set.
/// What spills past the end of one column is overwritten by the next.
#[inline(always)]
fn copy_rows<S: Simd, T>(
    simd: S,
    node: &RankedNode<T>,
    flip: u16,
    columns: std::ops::Range<usize>,
    child: &mut RankedNode<T>,
) {
    let (from, to) = (&node.words[..], &mut child.words[..]);
    let mut copy = |bits: u16, source: usize, target: usize| {
        let words = u32x16::from_slice(simd, &from[source..source + CHUNK]);
        let kept = words.compress(mask32x16::from_bitmask(simd, bits.into()));
        kept.store_slice(&mut to[target..target + CHUNK]);
    };
    if let [bits] = node.goes_right[..] {
        for column in columns {
            copy(bits ^ flip, column * node.len, column * child.len);
        }
        return;
    }
    for column in columns {
        let (mut source, mut target) = (column * node.len, column * child.len);
        for &bits in &node.goes_right {
            copy(bits ^ flip, source, target);
            (source, target) = (source + CHUNK, target + (bits ^ flip).count_ones() as usize);
        }
    }
}
