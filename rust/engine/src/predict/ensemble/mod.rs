//! Scoring a forest or a boosted model.
//!
//! Rows are copied into a tile, and their leaves are found either by [`masks`] or by a [`walk`].
//! Each row's sum is made in the order of the trees, so neither that choice, nor the threads, nor
//! the size of the batch can change it.

mod bands;
mod leaves;
mod link;
mod masks;
mod shap;
mod small_table;
mod sums;
#[cfg(test)]
mod tests;
mod tile;
mod walk;

use bands::Scorers;
use leaves::Leaves;
use once_cell::race::OnceBox;
use shap::Explainer;
pub use shap::Explanation;
use sums::{Scores, argmax, average};

use super::check_labels;
use crate::error::require;
use crate::input::Features;
use crate::model::{Boosting, Ensemble};
use crate::runtime::parallel::Threads;
use crate::{Error, Result};

/// An ensemble, and the forms of it that scoring uses. Each is made on first use.
pub struct EnsemblePredictor {
    ensemble: Ensemble,
    /// As [`super::Predictor::used_features`].
    used: Vec<u32>,
    /// Where sparse rows put each feature.
    places: OnceBox<Vec<u32>>,
    leaves: OnceBox<Vec<Leaves>>,
    single: Scorers<f32>,
    double: Scorers<f64>,
    explainer: OnceBox<Explainer>,
}

/// Takes the leaves that a band's rows reach. For each row, the trees come in order.
trait LeafSink {
    /// The leaf of each row from `first_row` of the band.
    fn of_tree(&mut self, tree: usize, first_row: usize, leaves: &[u32]);

    /// The leaf in each tree.
    fn of_row(&mut self, row: usize, leaves: &[u32]) {
        leaves.iter().enumerate().for_each(|(tree, &leaf)| self.of_tree(tree, row, &[leaf]));
    }
}

impl<F: FnMut(usize, usize, &[u32])> LeafSink for F {
    #[inline(always)]
    fn of_tree(&mut self, tree: usize, first_row: usize, leaves: &[u32]) {
        self(tree, first_row, leaves);
    }
}

/// Finds the leaves of a band of rows.
type FindLeaves<'a> = &'a mut dyn FnMut(&mut dyn LeafSink);

impl EnsemblePredictor {
    pub fn new(ensemble: Ensemble) -> Self {
        let mut used = ensemble.tested_features();
        used.extend(used.is_empty().then_some(0));
        let (places, leaves, single, double, explainer) = Default::default();
        Self { ensemble, used, places, leaves, single, double, explainer }
    }

    pub fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    fn leaf_values(&self, threads: Threads) -> &[Leaves] {
        self.leaves.get_or_init(|| self.ensemble.map_trees(threads, Leaves::new).into())
    }

    /// How many values a row has: means, or class fractions padded to the widest output.
    fn width(&self) -> usize {
        self.ensemble.task().outputs() * self.ensemble.task().width()
    }

    /// Writes the node number of each row's leaf in each tree.
    pub fn leaves(&self, x: Features, threads: Threads, out: &mut [isize]) -> Result<()> {
        let leaves = self.leaf_values(threads);
        let trees = leaves.len();
        self.score(x, threads, (out, trees), &|_, find_leaves, out| {
            find_leaves(&mut |tree: usize, first_row: usize, reached: &[u32]| {
                let out = out[first_row * trees + tree..].iter_mut().step_by(trees);
                out.zip(reached).for_each(|(out, &leaf)| *out = leaves[tree].node(leaf) as isize);
            });
        })
    }

    /// Writes a boosted model's scores before its link. A forest has only its values.
    pub fn raw_scores(&self, x: Features, threads: Threads, out: &mut [f64]) -> Result<()> {
        let Some(model) = self.ensemble.boosting() else { return self.values(x, threads, out) };
        let leaves = self.leaf_values(threads);
        self.score(x, threads, (out, model.base_scores.len()), &|rows, find_leaves, out| {
            Scores::raw(find_leaves, leaves, model, rows.len())
                .write(out, |_, raw, out| *out = raw);
        })
    }

    /// As [`Self::raw_scores`], but each row starts from its `initial` scores, not the base scores.
    pub fn continue_raw_scores(
        &self,
        x: Features,
        initial: &[f64],
        threads: Threads,
        out: &mut [f64],
    ) -> Result<()> {
        let (model, leaves) = (self.require_boosting()?, self.leaf_values(threads));
        let count = model.base_scores.len();
        require!(initial.len() == out.len(), "expected {count} initial scores for each row");
        self.score(x, threads, (out, count), &|rows, find_leaves, out| {
            Scores::from_rows(&initial[rows.start * count..rows.end * count], count)
                .add_trees(find_leaves, leaves, model)
                .write(out, |_, raw, out| *out = raw);
        })
    }

    fn require_boosting(&self) -> Result<&Boosting> {
        self.ensemble.boosting().ok_or_else(|| Error::Input("expected a boosted model".into()))
    }

    /// Writes each row's predicted numbers, or its class probabilities.
    pub fn values(&self, x: Features, threads: Threads, out: &mut [f64]) -> Result<()> {
        let (leaves, width) = (self.leaf_values(threads), self.width());
        self.score(x, threads, (out, width), &|rows, find_leaves, out| {
            let Some(model) = self.ensemble.boosting() else {
                return average(find_leaves, leaves, width, out);
            };
            Scores::raw(find_leaves, leaves, model, rows.len()).write_values(model, out);
        })
    }

    /// Writes, for each row and output, the item of `labels` that stands for the likeliest class.
    /// `labels` lists the classes of each output in turn.
    pub fn labels<T: Copy + Send + Sync>(
        &self,
        x: Features,
        threads: Threads,
        labels: &[T],
        out: &mut [T],
    ) -> Result<()> {
        let outputs = check_labels(self.ensemble.task(), labels.len())?.len();
        let leaves = self.leaf_values(threads);
        self.score(x, threads, (out, outputs), &|_, find_leaves, out| {
            let mut classes = vec![0; out.len()];
            self.find_classes(find_leaves, leaves, &mut classes);
            out.iter_mut().zip(classes).for_each(|(out, class)| *out = labels[class]);
        })
    }

    /// Writes the likeliest class of each row and output, numbered across outputs.
    fn find_classes(&self, find_leaves: FindLeaves, leaves: &[Leaves], out: &mut [usize]) {
        let task = self.ensemble.task();
        let rows = out.len() / task.outputs();
        if let Some(model) = self.ensemble.boosting() {
            return Scores::raw(find_leaves, leaves, model, rows).write_classes(model, out);
        }
        let mut fractions = vec![0.0; rows * self.width()];
        average(find_leaves, leaves, self.width(), &mut fractions);
        let mut outputs = fractions.chunks_exact(task.width()).zip(out);
        for _ in 0..rows {
            let mut first = 0;
            for (&count, (fractions, out)) in task.classes().iter().zip(&mut outputs) {
                *out = first + argmax(fractions[..count as usize].iter().copied());
                first += count as usize;
            }
        }
    }

    /// Writes the mean over the trees that did not draw each row, or NaN if all did. For each tree,
    /// `in_bag` has whole bytes with a bit set for each row that it drew.
    pub fn out_of_bag_values(
        &self,
        x: Features,
        in_bag: &[u8],
        threads: Threads,
        out: &mut [f64],
    ) -> Result<()> {
        let (leaves, width, bytes) =
            (self.leaf_values(threads), self.width(), x.rows().div_ceil(8));
        require!(in_bag.len() == bytes * leaves.len(), "the samples do not fit the forest");
        self.score(x, threads, (out, width), &|rows, find_leaves, out| {
            out.fill(0.0);
            let mut votes = vec![0.0; rows.len()];
            find_leaves(&mut |tree: usize, first_row: usize, reached: &[u32]| {
                let bits = &in_bag[tree * bytes..];
                for (row, &leaf) in (first_row..).zip(reached) {
                    if bits[(rows.start + row) / 8] >> ((rows.start + row) % 8) & 1 == 0 {
                        leaves[tree].add(&[leaf], &mut out[row * width..]);
                        votes[row] += 1.0;
                    }
                }
            });
            for (sums, votes) in out.chunks_mut(width).zip(votes) {
                sums.iter_mut().for_each(|sum| *sum /= votes);
            }
        })
    }
}
