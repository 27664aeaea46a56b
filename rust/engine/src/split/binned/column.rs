//! One feature of a large node.

use std::sync::Arc;

use crate::criterion::{Criterion, Histogram, LANES};
use crate::dataset::{Bins, NodeBinIndices, RowSet};
use crate::runtime::cancel;
use crate::split::Rows;

/// A node of `n` rows subdivides a column into about this many times `sqrt(n)` bins.
const BINS_PER_ROOT_ROW: usize = 4;

/// In a smaller node, sorting is quicker than subdividing.
const MIN_SUBDIVIDED_ROWS: usize = 1 << 14;

/// Subdividing a column costs about as much as sorting this share of it.
const SUBDIVISION_COST: f64 = 0.4;

pub struct BinnedColumn<'a> {
    pub feature: u32,
    pub bins: Arc<Bins>,
    pub bin_indices: NodeBinIndices<'a>,
    /// One for each output, once the node is known to need them.
    pub histograms: Vec<Histogram>,
    /// The share of rows sorted because the bins were too coarse, summed over this node and its
    /// ancestors since the last subdivision.
    pub crowding: f64,
}

/// Fills the histograms of up to [`LANES`] columns.
pub fn fill<C: Criterion>(rows: Rows<C::Target>, outputs: &[C], columns: &mut [BinnedColumn]) {
    for columns in columns.chunk_by_mut(|a, b| a.is_subdivided() == b.is_subdivided()) {
        for (output, criterion) in outputs.iter().enumerate() {
            let samples = rows.samples.of_output(output);
            let histograms = match columns[0].is_subdivided() {
                false => criterion.fill(samples, in_lanes(columns, NodeBinIndices::as_bytes)),
                true => criterion.fill(samples, in_lanes(columns, NodeBinIndices::as_words)),
            };
            for (column, histogram) in columns.iter_mut().zip(histograms) {
                column.histograms.push(histogram);
            }
        }
    }
}

/// Each lane's bin indices and number of bins. Spare lanes repeat a column.
fn in_lanes<'c, 'a, T>(
    columns: &'c [BinnedColumn<'a>],
    slice: impl Fn(&'c NodeBinIndices<'a>) -> Option<&'c [T]>,
) -> [(&'c [T], usize); LANES] {
    std::array::from_fn(|lane| {
        let column = &columns[lane % columns.len()];
        (slice(&column.bin_indices).expect("the bin indices have one width"), column.bins.len())
    })
}

impl BinnedColumn<'_> {
    /// The number of rows before each edge, and then in all.
    pub fn rows_before(&self) -> &[f64] {
        self.histograms[0].rows()
    }

    pub fn count(&self, bin: usize) -> usize {
        (self.rows_before()[bin + 1] - self.rows_before()[bin]) as usize
    }

    pub fn rows_in(&self, bin: usize) -> Vec<u32> {
        let only = bin as u16..=bin as u16;
        RowSet::with_bin_indices(&self.bin_indices, &[only]).members()
    }

    /// Whether a sample suggests that many rows are in mixed bins, which need sorting by raw value.
    pub fn is_mostly_mixed(&self) -> bool {
        let probes = (0..self.bin_indices.len()).step_by(self.bin_indices.len() / 16 + 1);
        probes.filter(|&row| self.bins.is_mixed(self.bin_indices.get(row))).count() > 6
    }

    pub fn is_constant<T>(&self, rows: Rows<T>) -> bool {
        let bin = self.bin_indices.get(0);
        self.count(bin) == self.bin_indices.len()
            && (!self.bins.is_mixed(bin) || !rows.varies(self.feature))
    }

    pub fn is_subdivided(&self) -> bool {
        self.bin_indices.as_words().is_some()
    }

    /// Makes the bins finer, once sorting candidate bins here and in ancestors has cost as much as
    /// subdividing would. Returns whether it did.
    pub fn subdivide<C: Criterion>(
        &mut self,
        rows: Rows<C::Target>,
        outputs: &[C],
        candidate_bins: &[u16],
    ) -> bool {
        let len = self.bin_indices.len();
        if len < MIN_SUBDIVIDED_ROWS || candidate_bins.is_empty() {
            return false;
        }
        // Histograms must stay much smaller than the rows, and bin indices must fit 16 bits.
        let sums: usize = outputs.iter().map(C::stored_sums).sum();
        let room = (len / (32 * sums)).min(usize::from(u16::MAX - 1) - self.bins.len());
        let wanted = (BINS_PER_ROOT_ROW * len.isqrt()).min(room);
        let parts = |bin: usize| {
            let share = if self.bins.is_mixed(bin) { self.count(bin) * wanted / len } else { 0 };
            share.max(self.count(bin).min(1))
        };
        let parts: Vec<_> = (0..self.bins.len()).map(parts).collect();
        let crowded =
            candidate_bins.iter().map(|&bin| usize::from(bin)).filter(|&bin| parts[bin] > 1);
        self.crowding += crowded.map(|bin| self.count(bin)).sum::<usize>() as f64 / len as f64;
        if self.crowding < SUBDIVISION_COST {
            return false;
        }
        self.crowding = 0.0;
        let mut values = Vec::new();
        rows.gather(self.feature, 0..len, &mut values);
        cancel::checkpoint();
        self.bins = Arc::new(self.bin_indices.subdivide(&self.bins, &parts, &values));
        self.histograms.clear();
        fill(rows, outputs, std::slice::from_mut(self));
        true
    }
}
