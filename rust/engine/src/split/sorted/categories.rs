//! Categorical features of a sorted node. A column keeps each category's rows together.

use super::{Entry, SortedNode, SortedSplit, is_missing, rank, row};
use crate::criterion::Criterion;
use crate::split::{Groups, Scanner, SplitContext};

impl<T: Copy + PartialEq> SortedNode<'_, T> {
    /// Leaves the column's categories in `groups`, each named by the position at which it starts.
    pub(super) fn score_categories<C: Criterion<Target = T>>(
        &self,
        column: usize,
        outputs: &[C],
        context: &SplitContext,
        groups: &mut Groups,
        scanner: &mut Scanner<C>,
    ) -> f64 {
        let (feature, samples) = (self.features[column], self.rows.samples);
        let min_rows = context.category(feature).map_or(1, |[_, min_rows]| min_rows as usize);
        if self.len <= min_rows {
            return f64::NEG_INFINITY;
        }
        groups.clear(outputs);
        let (order, mut start) = (self.column(column), 0);
        while start < order.len() {
            let run = &order[start..][..run_len(&order[start..])];
            let stands_alone = run.len() >= min_rows && !is_missing(run[0]);
            let group = if stands_alone { groups.open(start as u32) } else { 0 };
            groups.add_rows(group, outputs, samples, run.iter().map(|&entry| row(entry)));
            start += run.len();
        }
        groups.best_gain(feature, outputs, samples, context, scanner)
    }

    /// Takes the split that `groups` has just found, and brings its categories to the column's
    /// front.
    pub(super) fn split_categories(
        &mut self,
        column: usize,
        gain: f64,
        context: &SplitContext,
        groups: &Groups,
    ) -> Option<SortedSplit> {
        let (feature, order) = (self.features[column], self.column(column));
        let mut candidate = groups.candidate(feature, gain, context)?;
        let (mut left, mut right, mut done) =
            (Vec::with_capacity(self.len), Vec::with_capacity(self.len), 0);
        for category in &mut candidate.categories {
            let start = *category as usize;
            right.extend_from_slice(&order[done..start]);
            done = start + run_len(&order[start..]);
            left.extend_from_slice(&order[start..done]);
            *category = self.rows.value(feature, row(order[start])) as u32;
        }
        let split = SortedSplit { candidate, column, right: left.len()..self.len };
        left.extend(right);
        self.entries[column * self.len..][..done].copy_from_slice(&left);
        Some(split)
    }
}

/// How many entries share the first one's rank.
#[inline(always)]
fn run_len(order: &[Entry]) -> usize {
    order.partition_point(|&entry| rank(entry) == rank(order[0]))
}
