//! Fetching and sorting the raw values of a few bins.

use super::BinnedColumn;
use crate::criterion::Samples;
use crate::dataset::{Buckets, RowSet, Sorter};
use crate::split::Rows;

/// The rows of some bins, in order of value.
pub struct SortedBins<T> {
    /// Where each bin starts.
    starts: Vec<u32>,
    values: Vec<f64>,
    targets: Vec<T>,
    outputs: usize,
    weights: Option<Vec<f64>>,
}

impl<T: Copy + Default + PartialEq> SortedBins<T> {
    /// `bins` are distinct and rising.
    pub fn new(rows: Rows<T>, column: &BinnedColumn, bins: &[u16]) -> Self {
        let scattered = if bins.is_empty() {
            Vec::new()
        } else {
            RowSet::with_any_bin_index(&column.bin_indices, bins).members()
        };

        // Values and targets are fetched in order of row, which is kinder to the cache.
        let Samples { targets: all_targets, outputs, weights, .. } = rows.samples;
        let mut fetched = Vec::new();
        rows.gather(column.feature, scattered.iter().map(|&row| row as usize), &mut fetched);
        let mut members = vec![(0.0, 0, T::default()); scattered.len()];
        let mut buckets = Buckets::default();
        let starts = buckets.scatter(
            &scattered,
            column.bins.len() + 1,
            |&row| column.bin_indices.get(row as usize),
            &mut members,
            |index, &row, _| (fetched[index as usize], row, all_targets[row as usize * outputs]),
        );

        // Bins far apart would crowd each other's sort keys, so each is sorted alone.
        let mut sorted = Self {
            starts: starts.to_vec(),
            values: Vec::with_capacity(members.len()),
            targets: Vec::with_capacity(members.len() * outputs),
            outputs,
            weights: weights.map(|_| Vec::with_capacity(members.len())),
        };
        let mut sorter = Sorter::default();
        for bin in bins.iter().map(|&bin| usize::from(bin)) {
            let members = &members[starts[bin] as usize..starts[bin + 1] as usize];
            fetched.clear();
            fetched.extend(members.iter().map(|&(value, ..)| value));
            let order = sorter.sort(&fetched).iter().map(|item| members[item.index as usize]);
            sorted.values.extend(order.clone().map(|(value, ..)| value));
            match outputs {
                1 => sorted.targets.extend(order.clone().map(|(.., target)| target)),
                _ => order.clone().for_each(|(_, row, _)| {
                    sorted.targets.extend(&all_targets[row as usize * outputs..][..outputs])
                }),
            }
            if let Some((sorted, weights)) = sorted.weights.as_mut().zip(weights) {
                sorted.extend(order.map(|(_, row, _)| weights[row as usize]));
            }
        }
        sorted
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn bin(&self, bin: u16) -> (&[f64], Samples<'_, T>) {
        let rows =
            self.starts[usize::from(bin)] as usize..self.starts[usize::from(bin) + 1] as usize;
        let targets = &self.targets[rows.start * self.outputs..rows.end * self.outputs];
        let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
        (&self.values[rows], Samples { targets, outputs: self.outputs, output: 0, weights })
    }
}
