//! What all the rows of one learner share, wherever they are kept.

use serde::{Deserialize, Serialize};

use super::Params;
use super::data::{Layout, features_of, rows_in_each_shard};
use super::objective::{Objective, Units};
use crate::input::Features;

/// Facts about all of a learner's rows.
#[derive(Clone, Copy, Deserialize)]
pub struct Extent {
    /// How many there are for training, and for validation.
    pub rows: [usize; 2],
    /// Of the training rows, in size.
    pub largest_target: f64,
    pub largest_weight: f64,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Setup {
    pub(super) objective: Objective,
    pub(super) base_scores: Vec<f64>,
    pub(super) layout: Layout,
    pub(super) units: Units,
    /// The columns of X.
    pub(super) columns: usize,
    pub(super) rows: [usize; 2],
    pub(super) counts_validation_rows: bool,
}

impl Setup {
    /// The rows `ids` of `x` are all the training rows, or else their [`super::sampled_rows`].
    pub(super) fn new(
        x: Features,
        ids: &[u32],
        extent: Extent,
        base_scores: &[f64],
        params: &Params,
    ) -> Self {
        let Extent { rows, largest_target, largest_weight } = extent;
        let features = features_of(x, ids, rows[0], params);
        Self {
            objective: params.objective,
            base_scores: base_scores.to_vec(),
            layout: Layout::new(features, rows[0], matches!(x, Features::Sparse(_))),
            units: Units::new(params.objective, largest_target, largest_weight),
            columns: x.columns(),
            rows,
            counts_validation_rows: params.counts_validation_rows,
        }
    }

    /// The rows in a full shard for training, and in one for validation.
    pub fn shard_rows(&self) -> [usize; 2] {
        self.rows.map(rows_in_each_shard)
    }

    /// Shards are numbered from those for training on to those for validation.
    pub(super) fn training_shards(&self) -> usize {
        self.rows[0].div_ceil(self.shard_rows()[0])
    }
}
