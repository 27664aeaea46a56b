//! A node's rows. Large nodes own a stretch of each per-row array and reorder it in place, so that
//! every pass over a node reads memory in order.

use super::differ;
use crate::criterion::Samples;
use crate::dataset::{NodeBinIndices, with_bin_indices};
use crate::input::Table;
use crate::runtime::simd::for_each_where;

/// A read-only view of a node's rows.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub x: &'a Table<'a>,
    /// Where each row is in `x`.
    pub ids: &'a [u32],
    pub samples: Samples<'a, T>,
}

impl<T> Rows<'_, T> {
    /// Replaces `values` with a feature's values in `rows`.
    pub(super) fn gather(
        &self,
        feature: u32,
        rows: impl ExactSizeIterator<Item = usize>,
        values: &mut Vec<f64>,
    ) {
        values.resize(rows.len(), 0.0);
        self.x.column(feature as usize).gather(rows.map(|row| self.ids[row] as usize), values);
    }

    /// Whether any two rows differ in a feature.
    pub(super) fn varies(&self, feature: u32) -> bool {
        let first = self.value(feature, 0);
        (1..self.ids.len()).any(|row| differ(first, self.value(feature, row)))
    }

    pub(super) fn value(&self, feature: u32, row: usize) -> f64 {
        self.x.column(feature as usize).get(self.ids[row] as usize)
    }
}

pub struct RowsMut<'a, T> {
    pub ids: &'a mut [u32],
    /// Row by row.
    pub targets: &'a mut [T],
    pub weights: Option<&'a mut [f64]>,
}

impl<'a, T> RowsMut<'a, T> {
    pub fn samples(&self) -> Samples<'_, T> {
        Samples::new(self.targets, self.ids.len(), self.weights.as_deref())
    }

    pub(super) fn view<'v>(&'v self, x: &'v Table<'v>) -> Rows<'v, T> {
        Rows { x, ids: self.ids, samples: self.samples() }
    }

    pub(super) fn freeze(self, x: &'a Table<'a>) -> Rows<'a, T> {
        let samples =
            Samples::new(self.targets, self.ids.len(), self.weights.map(|weights| &*weights));
        Rows { x, ids: self.ids, samples }
    }

    pub(super) fn reorder(&mut self, partition: &Partition) {
        let outputs = self.samples().outputs;
        partition.apply(self.ids, 1);
        partition.apply(self.targets, outputs);
        self.weights.iter_mut().for_each(|weights| partition.apply(weights, 1));
    }

    pub(super) fn split_at(self, left_rows: usize) -> [Self; 2] {
        let outputs = self.samples().outputs;
        let (left_ids, right_ids) = self.ids.split_at_mut(left_rows);
        let (left_targets, right_targets) = self.targets.split_at_mut(left_rows * outputs);
        let (left_weights, right_weights) =
            self.weights.map(|weights| weights.split_at_mut(left_rows)).unzip();
        [
            Self { ids: left_ids, targets: left_targets, weights: left_weights },
            Self { ids: right_ids, targets: right_targets, weights: right_weights },
        ]
    }
}

/// The exchanges that bring the left child's rows to the front. Only misplaced rows move, so a
/// split that peels off a few rows costs almost nothing.
#[derive(Default)]
pub(super) struct Partition {
    pub left_rows: usize,
    pub swaps: [Vec<u32>; 2],
}

impl Partition {
    pub fn set(&mut self, goes_left: &[bool]) {
        self.left_rows = goes_left.iter().map(|&left| usize::from(left)).sum();
        let parts = [0..self.left_rows, self.left_rows..goes_left.len()];
        for ((swaps, part), misplaced) in self.swaps.iter_mut().zip(parts).zip([false, true]) {
            swaps.clear();
            for_each_where(
                &goes_left[part.clone()],
                |&left| left == misplaced,
                |index| swaps.push((part.start + index) as u32),
            );
        }
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.swaps[0].iter().zip(&self.swaps[1]).map(|(&a, &b)| (a as usize, b as usize))
    }

    /// Reorders columns of bin indices, four at a time to share the reading and checking of each
    /// pair.
    pub fn reorder_bin_indices(&self, mut columns: Vec<&mut NodeBinIndices>) {
        use NodeBinIndices::Bytes;
        if let [Bytes(a), Bytes(b), Bytes(c), Bytes(d)] = &mut columns[..] {
            let rows = a.len();
            let mut columns = [a, b, c, d].map(|bin_indices| &mut bin_indices[..rows]);
            self.pairs().for_each(|(a, b)| {
                columns.iter_mut().for_each(|bin_indices| bin_indices.swap(a, b))
            });
        } else {
            columns.into_iter().for_each(|bin_indices| {
                with_bin_indices!(bin_indices, |bin_indices| self.apply(bin_indices, 1))
            });
        }
    }

    /// Reorders an array that has `width` items for each row.
    #[inline(always)]
    fn apply<T>(&self, items: &mut [T], width: usize) {
        if width == 1 {
            self.pairs().for_each(|(a, b)| items.swap(a, b));
        } else {
            self.pairs().for_each(|(a, b)| {
                (0..width).for_each(|item| items.swap(a * width + item, b * width + item))
            });
        }
    }
}
