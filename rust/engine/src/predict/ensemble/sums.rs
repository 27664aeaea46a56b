//! A band's leaves, added up in the order of the trees.

use super::FindLeaves;
use super::leaves::Leaves;
use crate::model::Boosting;

/// Writes the mean of the trees' values, `width` for each row.
pub fn average(find_leaves: FindLeaves, leaves: &[Leaves], width: usize, out: &mut [f64]) {
    out.fill(0.0);
    find_leaves(&mut |tree: usize, first_row: usize, reached: &[u32]| {
        leaves[tree].add(reached, &mut out[first_row * width..]);
    });
    out.iter_mut().for_each(|sum| *sum /= leaves.len() as f64);
}

/// A boosted model's scores: all the rows' first score, then all their second, and so on.
pub struct Scores {
    pub values: Vec<f64>,
    /// The rows, padded to whole vectors.
    pub stride: usize,
}

impl Scores {
    pub fn raw(find_leaves: FindLeaves, leaves: &[Leaves], model: &Boosting, rows: usize) -> Self {
        let stride = rows.next_multiple_of(8);
        let mut values = Vec::with_capacity(stride * model.base_scores.len());
        model.base_scores.iter().for_each(|&base| values.resize(values.len() + stride, base));
        Self { values, stride }.add_trees(find_leaves, leaves, model)
    }

    pub fn add_trees(
        mut self,
        find_leaves: FindLeaves,
        leaves: &[Leaves],
        model: &Boosting,
    ) -> Self {
        let (values, stride) = (&mut self.values[..], self.stride);
        find_leaves(&mut move |tree: usize, first_row: usize, reached: &[u32]| {
            let start = model.tree_scores[tree] as usize * stride + first_row;
            leaves[tree].add(reached, &mut values[start..]);
        });
        self
    }

    /// From `count` scores for each row, one row after another.
    pub fn from_rows(raw: &[f64], count: usize) -> Self {
        let stride = (raw.len() / count).next_multiple_of(8);
        let mut values = vec![0.0; stride * count];
        for (score, column) in values.chunks_exact_mut(stride).enumerate() {
            column
                .iter_mut()
                .zip(raw[score..].iter().step_by(count))
                .for_each(|(out, &x)| *out = x);
        }
        Self { values, stride }
    }

    /// Passes each score to `write`, with its place in `out`. That has a row's scores together.
    pub fn write<T>(&self, out: &mut [T], write: impl Fn(usize, f64, &mut T)) {
        let count = self.values.len() / self.stride;
        for (row, out) in out.chunks_exact_mut(count).enumerate() {
            for (score, out) in out.iter_mut().enumerate() {
                write(score, self.values[score * self.stride + row], out);
            }
        }
    }

    pub fn of_row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.values[row..].iter().step_by(self.stride).copied()
    }
}

/// The index of the first of the largest values.
pub fn argmax(values: impl Iterator<Item = f64>) -> usize {
    let first_best =
        |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.enumerate().reduce(first_best).map_or(0, |(index, _)| index)
}
