//! One tree, evaluated on masks.
//!
//! Leaves are numbered from the left. `from_leaf[n]` is the mask of the rows that end in leaf `n`
//! or a later one. A node holds the leaves from `first` to `end`, and its right child those from
//! `middle`. A row is at or past `middle` if it is past the whole node, or if it is at or past
//! `first` and goes right. So each node gives one of these masks from two that are known.

use std::collections::VecDeque;

use fearless_simd::prelude::*;

use super::conditions::Condition;
use super::mask::{Mask, repeated, transpose};
use crate::model::Tree;
use crate::predict::routing::Precision;

pub const MOST_LEAVES: usize = u16::MAX as usize;

pub struct MaskTree {
    /// Level by level, so that a split seldom waits for the one before it.
    splits: Vec<Split>,
    /// Every split's condition is below this.
    conditions: usize,
}

struct Split {
    /// Which mask has the rows that go right.
    condition: u32,
    first: u16,
    middle: u16,
    end: u16,
}

impl MaskTree {
    /// Also returns each split's condition, for [`Self::number_conditions`].
    pub fn new<P: Precision>(tree: &Tree, place: impl Fn(u32) -> u32) -> (Self, Vec<Condition<P>>) {
        let count = tree.nodes().len() / 2;
        let leaves = u16::try_from(count + 1).expect("larger trees are walked");
        let (mut splits, mut conditions) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut waiting = VecDeque::from([(0, 0, leaves)]);
        while let Some((node, first, end)) = waiting.pop_front() {
            if let Some((rule, [left, right])) = tree.nodes()[node].rule.zip(tree.children(node)) {
                // The left subtree lies between the children, and has one more leaf than splits.
                let middle = first + (right - left).div_ceil(2) as u16;
                splits.push(Split { condition: 0, first, middle, end });
                conditions.push(Condition::new(rule, tree.categories(node), place(rule.feature)));
                waiting.extend([(left, first, middle), (right, middle, end)]);
            }
        }
        (Self { splits, conditions: 1 }, conditions)
    }

    pub fn number_conditions(&mut self, numbers: &mut impl Iterator<Item = u32>) {
        for (split, number) in self.splits.iter_mut().zip(numbers) {
            split.condition = number;
            self.conditions = self.conditions.max(number as usize + 1);
        }
    }

    /// Writes each row's leaf. `from_leaf` has room for one more mask than there are leaves.
    #[inline(always)]
    pub fn find_leaves<S: Simd, M: Mask>(
        &self,
        simd: S,
        conditions: &[M],
        from_leaf: &mut [M],
        reached: &mut [[u32; 16]],
    ) {
        let leaves = self.splits.len() + 1;
        from_leaf[0].store(repeated::<S, M>(simd, u8::MAX));
        from_leaf[leaves] = M::default();
        assert!(self.splits.is_empty() || self.conditions <= conditions.len());
        for split in &self.splits {
            // SAFETY: the condition is in range, as asserted. The others are at most `leaves`,
            // which was just written.
            unsafe {
                let goes_right = conditions.get_unchecked(split.condition as usize).load(simd);
                let from_first = from_leaf.get_unchecked(usize::from(split.first)).load(simd);
                let from_end = from_leaf.get_unchecked(usize::from(split.end)).load(simd);
                let from_middle = from_leaf.get_unchecked_mut(usize::from(split.middle));
                from_middle.store(from_end | (from_first & goes_right));
            }
        }

        let (from_leaf, mut parity) = (&from_leaf[..leaves], repeated::<S, M>(simd, 0));
        let groups = (0..).step_by(8).zip(reached[..M::ROWS / 16].as_chunks_mut::<8>().0);
        if leaves <= 1 << 8 {
            let low = leaf_byte(simd, from_leaf, 0, &mut parity);
            for (shift, reached) in groups {
                for (&low, out) in low.iter().zip(reached) {
                    ((M::to_words(low) >> shift) & 0xff).store_array(out);
                }
            }
        } else {
            let high = leaf_byte(simd, from_leaf, 8, &mut parity);
            let low = leaf_byte(simd, from_leaf, 0, &mut parity);
            for (shift, reached) in groups {
                for ((&low, &high), out) in low.iter().zip(&high).zip(reached) {
                    let (low, high) = (M::to_words(low) >> shift, M::to_words(high) >> shift);
                    ((low & 0xff) | ((high & 0xff) << 8)).store_array(out);
                }
            }
        }
    }
}

/// Eight bits of each row's leaf number, from `lowest_bit` up, as [`transpose`] leaves them.
///
/// Bit `b` of a number flips at each multiple of `2^b` on the way up to it. `parity` has the flips
/// of the bit above, which are the even multiples, so only the odd ones remain.
#[inline(always)]
fn leaf_byte<S: Simd, M: Mask>(
    simd: S,
    from_leaf: &[M],
    lowest_bit: usize,
    parity: &mut M::Bits<S>,
) -> [M::Bits<S>; 8] {
    let mut planes = [*parity; 8];
    for (bit, plane) in planes.iter_mut().enumerate().rev() {
        let step = 1 << (lowest_bit + bit);
        let mut leaf = step;
        while let Some(mask) = from_leaf.get(leaf) {
            *parity ^= mask.load(simd);
            leaf += 2 * step;
        }
        *plane = *parity;
    }
    transpose::<S, M>(simd, &mut planes);
    planes
}
