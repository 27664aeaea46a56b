//! Sets of a node's rows, picked by bin index.

use std::ops::RangeInclusive;

use super::{BinIndex, NodeBinIndices, with_bin_indices};
use crate::runtime::simd::{set_bits, vectorized};

/// With more runs of wanted bins than this, a lookup table is quicker than testing each run.
const MOST_COMPARED_RUNS: usize = 48;

/// Some of a node's rows, one bit each.
pub struct RowSet {
    words: Vec<u64>,
    rows: usize,
}

impl RowSet {
    pub fn of(is_member: impl ExactSizeIterator<Item = bool>) -> Self {
        let mut set = Self { words: vec![0; is_member.len().div_ceil(64)], rows: is_member.len() };
        is_member
            .enumerate()
            .for_each(|(row, is_member)| set.words[row / 64] |= u64::from(is_member) << (row % 64));
        set
    }

    /// The rows whose bin index is any of `wanted`, which are in rising order.
    pub fn with_any_bin_index(bin_indices: &NodeBinIndices, wanted: &[u16]) -> Self {
        let runs = wanted.chunk_by(|a, b| b - a <= 1).map(|run| run[0]..=run[run.len() - 1]);
        let runs: Vec<_> = runs.collect();
        if runs.len() <= MOST_COMPARED_RUNS {
            return Self::with_bin_indices(bin_indices, &runs);
        }
        let mut is_wanted = vec![false; usize::from(wanted[wanted.len() - 1]) + 2];
        wanted.iter().for_each(|&bin_index| is_wanted[usize::from(bin_index)] = true);
        Self::of(
            (0..bin_indices.len())
                .map(|row| is_wanted[bin_indices.get(row).min(is_wanted.len() - 1)]),
        )
    }

    /// The rows whose bin index is in any of `ranges`, none of which is empty.
    pub fn with_bin_indices(bin_indices: &NodeBinIndices, ranges: &[RangeInclusive<u16>]) -> Self {
        let words = with_bin_indices!(bin_indices, |bin_indices| {
            let (whole, rest) = bin_indices.as_chunks::<64>();
            let mut padded = [0; 64];
            padded[..rest.len()].copy_from_slice(rest);
            let mut words = vec![0; whole.len() + 1];
            vectorized!(|simd| for (word, bin_indices) in
                words.iter_mut().zip(whole.iter().chain([&padded]))
            {
                *word = BinIndex::matches(simd, bin_indices, ranges);
            });
            words[whole.len()] &= (1 << rest.len()) - 1;
            words
        });
        Self { words, rows: bin_indices.len() }
    }

    pub fn insert(&mut self, row: u32) {
        self.words[row as usize / 64] |= 1 << (row % 64);
    }

    pub fn count(&self) -> usize {
        vectorized!(|_| self.words.iter().map(|word| word.count_ones() as usize).sum())
    }

    pub fn members(&self) -> Vec<u32> {
        self.rows_where(true, 0, self.rows)
    }

    /// The exchanges that bring the members to the front: two lists of rows, paired in order.
    pub fn swaps(&self) -> [Vec<u32>; 2] {
        let count = self.count();
        [self.rows_where(false, 0, count), self.rows_where(true, count, self.rows)]
    }

    fn rows_where(&self, is_member: bool, start: usize, end: usize) -> Vec<u32> {
        let mut rows = Vec::new();
        vectorized!(|_| for (index, &stored) in
            (start / 64..).zip(&self.words[start / 64..end.div_ceil(64)])
        {
            let first = index * 64;
            let mut word = if is_member { stored } else { !stored };
            word &= u64::MAX << start.saturating_sub(first);
            word &= u64::MAX >> (first + 64).saturating_sub(end);
            rows.extend(set_bits(word).map(|bit| first as u32 + bit));
        });
        rows
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::config;

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn any_set_of_bin_indices_finds_its_rows(
            bin_indices in prop::collection::vec(0..400u16, 0..300),
            wanted in prop::collection::btree_set(0..350u16, 0..150),
        ) {
            let rows = (0..).zip(&bin_indices).filter(|(_, bin_index)| wanted.contains(bin_index));
            let rows: Vec<u32> = rows.map(|(row, _)| row).collect();
            let set = RowSet::with_any_bin_index(&NodeBinIndices::Words(bin_indices), &Vec::from_iter(wanted));
            prop_assert_eq!(set.members(), rows);
        }

        #[test]
        fn swaps_bring_the_members_to_the_front(
            mut bin_indices in prop::collection::vec(0..9u8, 0..300),
        ) {
            let is_member = |bin_index: &u8| matches!(bin_index, 0..=2 | 7);
            let set = RowSet::with_bin_indices(&NodeBinIndices::Bytes(&mut bin_indices), &[0..=2, 7..=7]);
            let words = NodeBinIndices::Words(bin_indices.iter().map(|&bin_index| u16::from(bin_index) * 99).collect());
            let same = RowSet::with_bin_indices(&words, &[0..=198, 693..=700]);
            prop_assert_eq!(same.members(), set.members());
            let members = bin_indices.iter().filter(|bin_index| is_member(bin_index)).count();
            prop_assert_eq!(set.members().len(), members);
            let [early, late] = set.swaps();
            prop_assert_eq!(early.len(), late.len());
            early.iter().zip(&late).for_each(|(&a, &b)| bin_indices.swap(a as usize, b as usize));
            prop_assert!(bin_indices.is_sorted_by_key(|bin_index| !is_member(bin_index)));
        }
    }
}
