//! Gradient boosting on histograms. `docs/architecture.md` explains the method.

mod data;
mod learner;
mod local;
mod objective;
mod remote;
mod setup;
mod source;
mod sums;
#[cfg(test)]
mod tests;
mod tree;

pub use data::sampled_rows;
use learner::{Learner, Store, Workspaces};
pub use objective::Objective;
use remote::RemoteRows;
pub use remote::{Block, Transport, serve};
use serde::Deserialize;
pub use setup::{Extent, Setup};
pub use tree::Interactions;

use crate::error::require;
use crate::grow::{FeatureKind, check_features};
use crate::input::{Column, Features, Matrix, check_weight_count};
use crate::model::{Ensemble, Node, PackedTree, Task, Tree, TreeBuilder};
use crate::runtime::parallel::{self, Threads};
use crate::runtime::random::Seed;
use crate::{Error, Result};

/// The rules of boosting. Where scikit-learn has a parameter of the same name, it means the same.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Params {
    pub objective: Objective,
    pub learning_rate: f64,
    /// The most that one tree may add to a score, or take from it.
    pub max_step: Option<f64>,
    pub max_leaf_nodes: Option<usize>,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: usize,
    /// The least sum of hessians in a leaf.
    pub min_hessian: f64,
    pub l2_regularization: f64,
    /// Added to each category's hessian when categories are put in order.
    pub category_smoothing: f64,
    pub max_features: f64,
    pub max_bins: usize,
    /// How many thresholds a node draws for each feature, up to 7. With `None` it tries all.
    pub drawn_thresholds: Option<usize>,
    /// The share of the rows that each tree learns from.
    pub subsample: f64,
    /// Whether rows with large gradients are likelier to be drawn.
    pub samples_by_gradient: bool,
    /// One for each feature, or none if all are numbers without a monotonic constraint.
    pub feature_kinds: Vec<FeatureKind>,
    pub interactions: Option<Interactions>,
    /// Whether node row counts include the validation rows, as they do if those were held out of X.
    pub counts_validation_rows: bool,
    pub seed: u64,
}

/// Some rows of a table.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub x: Features<'a>,
    /// Numbers, or the indices of classes.
    pub y: Column<'a>,
    pub weights: Option<&'a [f64]>,
    /// What earlier rounds predict, with a column for each score.
    pub scores: Option<Matrix<'a>>,
    /// Which rows are meant, in rising order. Each must have a positive weight.
    pub ids: &'a [u32],
}

/// The mean loss of the training rows, and that of the validation rows or else NaN.
pub type Losses = [f64; 2];

/// The data of one model.
#[derive(Clone, Copy)]
pub struct Fold<'a> {
    pub training: Rows<'a>,
    pub validation: Option<Rows<'a>>,
    /// Where each raw score starts.
    pub base_scores: &'a [f64],
}

/// Boosts a model on each fold, in step. The result is their mean. It borrows nothing.
pub struct Booster {
    params: Params,
    learners: Vec<Learner>,
    workspaces: Workspaces,
    features: usize,
    /// The number of the next round, counting those of an earlier fit.
    round: u64,
    threads: Threads,
}

impl Booster {
    pub fn new(folds: &[Fold], params: Params, first_round: u64, threads: Threads) -> Result<Self> {
        require!(!folds.is_empty(), "there is nothing to boost");
        let x = folds[0].training.x;
        for Fold { training, validation, base_scores } in folds {
            check_params(&params, base_scores)?;
            for rows in [training].into_iter().chain(validation) {
                rows.check(x.columns(), &params.feature_kinds, base_scores.len())?;
            }
        }
        let learn = |&fold: &Fold| Learner::local(fold, &params);
        let is_large = x.cells() * folds.len() >= 1 << 13;
        let learn_all = || parallel::map_jobs(folds, learn).into_iter().collect::<Result<_>>();
        let learners = threads.run(is_large, learn_all)?;
        let (workspaces, features) = (Workspaces::default(), x.columns());
        Ok(Self { params, learners, workspaces, features, round: first_round, threads })
    }

    /// For folds whose rows are in [`Block`]s. Only the calling thread uses the transports.
    pub fn remote(folds: Vec<(Setup, Transport)>, params: Params) -> Result<Self> {
        require!(!folds.is_empty(), "there is nothing to boost");
        let (workspaces, features) = (Workspaces::default(), folds[0].0.columns);
        let learners = folds.into_iter().map(|(setup, transport)| {
            let rows = RemoteRows::new(&setup, transport);
            Learner::new(setup, Store::Remote(rows))
        });
        let learners = learners.collect::<Result<_>>()?;
        Ok(Self { params, learners, workspaces, features, round: 0, threads: Threads(Some(1)) })
    }

    /// About how many cells a round updates or scans.
    pub fn cost_of_round(&self) -> usize {
        self.learners[0].cost_of_round(&self.params).saturating_mul(self.learners.len())
    }

    /// The mean over the folds.
    pub fn losses(&self) -> Losses {
        let sum =
            |part: usize| self.learners.iter().map(|learner| learner.losses[part]).sum::<f64>();
        [0, 1].map(|part| sum(part) / self.learners.len() as f64)
    }

    /// Returns the losses after each round. After an error, the booster is of no further use.
    pub fn add_rounds(&mut self, rounds: usize) -> Result<Vec<Losses>> {
        let (threads, is_large) = (self.threads, self.cost_of_round() >= 1 << 15);
        threads.run(is_large, || (0..rounds).map(|_| self.add_round()).collect())
    }

    fn add_round(&mut self) -> Result<Losses> {
        let (params, share) = (&self.params, 1.0 / self.learners.len() as f64);
        let seed = Seed(params.seed).branch(self.round);
        let results = parallel::map_jobs(self.learners.iter_mut().zip(0..), |(learner, fold)| {
            learner.add_round(params, seed.branch(fold), share, &self.workspaces)
        });
        results.into_iter().collect::<Result<()>>()?;
        self.round += 1;
        Some(self.losses()).filter(|losses| losses[0].is_finite()).ok_or(Error::Diverged)
    }

    /// The trees of the first `rounds`: round by round, then fold by fold, then score by score.
    /// Without rounds, each score has a tree that adds nothing.
    pub fn trees(&self, rounds: usize) -> Result<Ensemble> {
        let scores = self.learners[0].score_count();
        if rounds == 0 {
            let leaf = Node { rule: None, impurity: 0.0, weight: 1.0, rows: 1, listed: 0 };
            let builder = TreeBuilder { nodes: vec![leaf], means: vec![0.0], ..Default::default() };
            let tree = Tree::new(self.features, Task::Regression { outputs: 1 }, builder)?;
            return Ensemble::new((0..scores).map(|_| PackedTree::new(&tree)));
        }
        let of_round = |round| {
            self.learners.iter().flat_map(move |learner| learner.trees.chunks(scores).nth(round))
        };
        Ensemble::new((0..rounds).flat_map(of_round).flatten().cloned())
    }
}

fn check_params(params: &Params, base_scores: &[f64]) -> Result<()> {
    require!(!base_scores.is_empty(), "there is nothing to boost");
    require!((2..=255).contains(&params.max_bins), "max_bins must be from 2 to 255");
    Ok(())
}

impl Rows<'_> {
    fn check(&self, features: usize, kinds: &[FeatureKind], score_count: usize) -> Result<()> {
        let Self { x, y, weights, scores, ids } = *self;
        let (rows, columns) = (x.rows(), x.columns());
        check_features(x, y.len(), kinds)?;
        require!(columns == features, "X_val has {columns} features, but X has {features}");
        check_weight_count(weights, rows)?;
        let are_rows = ids.is_sorted() && ids.last().is_some_and(|&last| (last as usize) < rows);
        let shape = (rows, score_count);
        let has_scores = scores.is_none_or(|scores| (scores.rows(), scores.columns()) == shape);
        require!(are_rows && has_scores, "the chosen rows and their scores do not fit X");
        Ok(())
    }
}
