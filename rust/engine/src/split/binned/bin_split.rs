//! A split given in terms of a column's bins, and the rule and rows that follow from it.

use super::{BinnedColumn, BinnedSplit};
use crate::dataset::RowSet;
use crate::split::{Rows, Threshold};

/// A split that sends the bins before `bin` left.
pub(super) struct BinSplit {
    pub gain: f64,
    pub missing_left: bool,
    pub bin: u16,
    /// The values on either side, if the split is inside `bin` and not at its lower edge.
    pub inside: Option<[f64; 2]>,
}

impl BinSplit {
    /// Places the threshold and finds the rows that go left.
    pub fn split<T>(&self, rows: Rows<T>, column: &BinnedColumn) -> Option<BinnedSplit> {
        let (threshold, left_of_bin) = self.resolve(rows, column);
        let missing = column.bins.missing_bin_index();
        let ranges = [
            self.bin.checked_sub(1).map(|last| 0..=last),
            self.missing_left.then_some(missing..=missing),
        ];
        let mut left = RowSet::with_bin_indices(
            &column.bin_indices,
            &ranges.into_iter().flatten().collect::<Vec<_>>(),
        );
        left_of_bin.into_iter().for_each(|row| left.insert(row));

        let has_missing = column.histograms[0].has_missing();
        BinnedSplit::new(
            threshold.candidate(column.feature, self.gain),
            has_missing,
            left,
            column.bin_indices.len(),
        )
    }

    /// The threshold, and the rows of the split's own bin that go left.
    fn resolve<T>(&self, rows: Rows<T>, column: &BinnedColumn) -> (Threshold, Vec<u32>) {
        let values_in = |bin: usize| {
            let (members, mut values) = (column.rows_in(bin), Vec::new());
            rows.gather(column.feature, members.iter().map(|&row| row as usize), &mut values);
            members.into_iter().zip(values)
        };
        let edge = usize::from(self.bin);
        let between = |neighbours| Threshold::between(neighbours, self.missing_left);
        if let Some([below, above]) = self.inside {
            return (
                between([below, above]),
                values_in(edge).filter(|&(_, value)| value <= below).map(|(row, _)| row).collect(),
            );
        }

        // The threshold lies between the node's own neighbouring values, never on a bin edge.
        let has_rows = |&bin: &usize| column.count(bin) > 0;
        let extreme = |bin: usize, pick: fn(f64, f64) -> f64| {
            column
                .bins
                .only_value(bin)
                .or_else(|| values_in(bin).map(|(_, value)| value).reduce(pick))
        };
        let below = (0..edge).rfind(has_rows).and_then(|bin| extreme(bin, f64::max));
        let above = (edge..column.bins.len()).find(has_rows).and_then(|bin| extreme(bin, f64::min));
        (between([below, above].map(|value| value.unwrap_or(f64::NAN))), Vec::new())
    }
}
