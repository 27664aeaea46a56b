//! Sorting a node's features, once, as it becomes a [`SortedNode`].

use super::{CHUNK, Entry, MAX_SORTED_ROWS, SortedNode, entry, rank, row};
use crate::dataset::{Buckets, MISSING_RANK, Sorter};
use crate::runtime::bands::fill_bands;
use crate::split::binned::BinnedColumn;
use crate::split::{Rows, SHARED_CELLS};

#[derive(Default)]
struct ColumnSorter {
    buckets: Buckets,
    sorter: Sorter,
    values: Vec<f64>,
    unsorted: Vec<Entry>,
}

impl<'a, T: Copy + PartialEq + Send + Sync> SortedNode<'a, T> {
    pub(in crate::split) fn from_values(rows: Rows<'a, T>) -> Self {
        let features: Vec<_> = (0..rows.x.columns() as u32).collect();
        Self::sort(rows, &features, |sorter, index, out| {
            sorter.by_value(rows, features[index], out)
        })
    }

    pub(in crate::split) fn from_bin_indices(rows: Rows<'a, T>, columns: &[BinnedColumn]) -> Self {
        if columns.iter().filter(|column| column.is_mostly_mixed()).count() > 1 {
            rows.x.prefetch_rows(rows.ids);
        }
        let features: Vec<_> = columns.iter().map(|column| column.feature).collect();
        Self::sort(rows, &features, |sorter, index, out| {
            sorter.by_bin_index(rows, &columns[index], out)
        })
    }

    fn sort(
        rows: Rows<'a, T>,
        features: &[u32],
        sort_column: impl Fn(&mut ColumnSorter, usize, &mut [Entry]) + Sync,
    ) -> Self {
        let len = rows.ids.len();
        assert!(len <= MAX_SORTED_ROWS);
        let cells = len * features.len();
        let mut entries = vec![0; cells + CHUNK];
        let columns_per_task = (SHARED_CELLS / 2 / len).max(1);
        let out = (&mut entries[..cells], len);
        fill_bands(cells >= SHARED_CELLS, out, columns_per_task, |band, entries| {
            let mut sorter = ColumnSorter::default();
            entries
                .chunks_mut(len)
                .zip(band)
                .for_each(|(entries, index)| sort_column(&mut sorter, index, entries));
        });

        let mut varied = Vec::with_capacity(features.len());
        for (start, &feature) in (0..).step_by(len).zip(features) {
            if rank(entries[start]) != rank(entries[start + len - 1]) {
                entries.copy_within(start..start + len, varied.len() * len);
                varied.push(feature);
            }
        }
        Self { rows, len, features: varied, entries }
    }
}

impl ColumnSorter {
    fn by_value<T>(&mut self, rows: Rows<T>, feature: u32, out: &mut [Entry]) {
        rows.gather(feature, 0..out.len(), &mut self.values);
        for (out, item) in out.iter_mut().zip(self.sorter.sort(&self.values)) {
            *out = entry(item.index, item.rank);
        }
    }

    /// A counting sort on the bin indices, then a sort of the values in any bins that hold several.
    fn by_bin_index<T>(&mut self, rows: Rows<T>, column: &BinnedColumn, out: &mut [Entry]) {
        let BinnedColumn { feature, bins, .. } = column;
        let Some(bin_indices) = column.bin_indices.as_bytes().filter(|_| !column.is_mostly_mixed())
        else {
            return self.by_value(rows, *feature, out);
        };
        let starts = self.buckets.scatter(
            bin_indices,
            bins.len() + 1,
            |&bin_index| bin_index.into(),
            out,
            |row, _, start| entry(row, start),
        );
        out[starts[bins.len()] as usize..]
            .iter_mut()
            .for_each(|out| *out |= entry(0, MISSING_RANK));

        for bin in
            (0..bins.len()).filter(|&bin| (starts[bin + 1] > starts[bin] + 1) & bins.is_mixed(bin))
        {
            let out = &mut out[starts[bin] as usize..starts[bin + 1] as usize];
            out.clone_into(&mut self.unsorted);
            rows.gather(*feature, out.iter().map(|&entry| row(entry)), &mut self.values);
            for (out, item) in out.iter_mut().zip(self.sorter.sort(&self.values)) {
                *out = entry(
                    row(self.unsorted[item.index as usize]) as u32,
                    starts[bin].saturating_add(item.rank),
                );
            }
        }
    }
}
