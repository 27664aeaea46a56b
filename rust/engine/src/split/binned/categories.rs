//! Categorical features of a large node.

use super::{BinnedColumn, BinnedSplit};
use crate::criterion::Criterion;
use crate::dataset::RowSet;
use crate::split::{Groups, Rows, Scanner, SplitContext};

/// A column's categories, summed from its histograms if each has a bin, or else from its values.
pub(super) struct BinnedCategories {
    groups: Groups,
    values: Option<Vec<f64>>,
    pub gain: f64,
}

impl BinnedCategories {
    pub fn search<C: Criterion>(
        rows: Rows<C::Target>,
        outputs: &[C],
        column: &BinnedColumn,
        context: &SplitContext,
    ) -> Self {
        let category @ [_, min_rows] = context.category(column.feature).unwrap_or_default();
        let (before, bins) = (column.rows_before(), &column.bins);
        let filled = (0..=bins.len()).filter(|&bin| before[bin + 1] > before[bin]);
        let (mut groups, mut values) = (Groups::default(), None);
        groups.clear(outputs);
        if filled.clone().any(|bin| bins.is_mixed(bin)) {
            let values = values.insert(Vec::new());
            rows.gather(column.feature, 0..rows.ids.len(), values);
            groups.add_values(outputs, rows.samples, values, |row| row, category);
        } else {
            for bin in filled {
                let stands_alone =
                    bin < bins.len() && before[bin + 1] - before[bin] >= min_rows.into();
                let group =
                    if stands_alone { groups.open(bins.only_values()[bin] as u32) } else { 0 };
                groups.add_bin(group, outputs, |output| column.histograms[output].bin(bin, false));
            }
        }
        let gain = groups.best_gain(
            column.feature,
            outputs,
            rows.samples,
            context,
            &mut Scanner::default(),
        );
        Self { groups, values, gain }
    }

    pub fn split(&self, column: &BinnedColumn, context: &SplitContext) -> Option<BinnedSplit> {
        let candidate = self.groups.candidate(column.feature, self.gain, context)?;
        let left = match &self.values {
            Some(values) => {
                let mut is_listed = vec![false; *candidate.categories.last()? as usize + 1];
                candidate
                    .categories
                    .iter()
                    .for_each(|&category| is_listed[category as usize] = true);
                RowSet::of(
                    values
                        .iter()
                        .map(|&value| value >= 0.0 && is_listed.get(value as usize) == Some(&true)),
                )
            }
            None => {
                let is_listed =
                    |&bin: &u16| candidate.sends_left(column.bins.only_values()[usize::from(bin)]);
                let bins: Vec<u16> = (0..column.bins.len() as u16).filter(is_listed).collect();
                RowSet::with_any_bin_index(&column.bin_indices, &bins)
            }
        };
        BinnedSplit::new(candidate, true, left, column.bin_indices.len())
    }
}
