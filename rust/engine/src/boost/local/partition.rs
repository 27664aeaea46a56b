//! Which of a shard's rows are in each node.

use std::ops::Range;

use fearless_simd::{mask16x32, prelude::*, u8x32, u16x32};
use serde::{Deserialize, Serialize};

use crate::boost::data::{BinColumn, Layout, RowIndex, Shard};
use crate::boost::source::Division;
use crate::runtime::memory;
use crate::runtime::simd::vectorized;

/// Each node owns a stretch of the rows, which stay in rising order.
#[derive(Default, Deserialize, Serialize)]
pub struct Partition {
    rows: Vec<RowIndex>,
    stretches: Vec<Range<usize>>,
    spare_rows: Vec<RowIndex>,
    spare_bins: Vec<u8>,
}

impl Partition {
    /// Starts a tree, with these rows in its root.
    pub fn start(&mut self, rows: impl Iterator<Item = RowIndex>) {
        self.rows.clear();
        self.rows.extend(rows);
        self.spare_rows.resize(self.rows.len().max(self.spare_rows.len()), 0);
        self.stretches.clear();
        self.stretches.push(0..self.rows.len());
    }

    pub fn rows_of(&self, node: usize) -> &[RowIndex] {
        &self.rows[self.stretches[node].clone()]
    }

    pub fn divide(&mut self, division: &Division, shard: &Shard, layout: &Layout) {
        let Division { node, feature, goes_left } = division;
        let stretch = self.stretches[*node].clone();
        let (rows, spare) = (&mut self.rows[stretch.clone()], &mut self.spare_rows[..]);
        let by_byte: &[bool; 256] = goes_left.first_chunk().expect("every byte has a side");
        let mut by_bytes = |bins: &[u8]| divide(rows, spare, |row| by_byte[usize::from(bins[row])]);
        let left = match &shard.columns[*feature] {
            _ if stretch.is_empty() => 0,
            BinColumn::Bytes(bins) => by_bytes(bins),
            BinColumn::Sparse(others) => {
                let bins = &mut self.spare_bins;
                bins.clear();
                bins.resize(shard.rows, layout.features[*feature].default_bin as u8);
                others.iter().for_each(|&(row, bin)| bins[usize::from(row)] = bin);
                by_bytes(bins)
            }
            BinColumn::Words(bins) => divide(rows, spare, |row| goes_left[bins[row] as usize]),
        };
        let middle = stretch.start + left;
        memory::push(&mut self.stretches, stretch.start..middle);
        memory::push(&mut self.stretches, middle..stretch.end);
    }

    /// Adds each leaf's value to the scores of its rows, and their number to its row count.
    pub fn add_leaves(
        &self,
        leaves: &[(usize, f64)],
        scores: &mut [f64],
        row_counts: &mut [usize],
    ) {
        for (&(leaf, value), row_count) in leaves.iter().zip(row_counts) {
            *row_count += self.rows_of(leaf).len();
            self.rows_of(leaf).iter().for_each(|&row| scores[usize::from(row)] += value);
        }
    }
}

/// Moves the rows that go left to the front, keeping their order. Returns how many they are.
#[inline(always)]
pub fn divide(
    rows: &mut [RowIndex],
    spare: &mut [RowIndex],
    goes_left: impl Fn(usize) -> bool,
) -> usize {
    const BATCH: usize = 32;
    let (mut left, spare) = (0, &mut spare[..rows.len()]);
    let whole = rows.len() - rows.len() % BATCH;
    // Each row is written to both sides, which needs no branch.
    vectorized!(|simd| for place in (0..whole).step_by(BATCH) {
        let batch = &rows[place..][..BATCH];
        let mut flags = [0; BATCH];
        flags.iter_mut().zip(batch).for_each(|(flag, &row)| *flag = goes_left(row.into()).into());
        let bits = u8x32::load_array(simd, flags).simd_gt(0).to_bitmask();
        let (batch, mask) = (u16x32::from_slice(simd, batch), mask16x32::from_bitmask(simd, bits));
        batch.compress(mask).store_slice(&mut rows[left..][..BATCH]);
        batch.compress(!mask).store_slice(&mut spare[place - left..][..BATCH]);
        left += bits.count_ones() as usize;
    });
    for place in whole..rows.len() {
        let row = rows[place];
        (rows[left], spare[place - left]) = (row, row);
        left += usize::from(goes_left(row.into()));
    }
    let right = rows.len() - left;
    rows[left..].copy_from_slice(&spare[..right]);
    left
}
