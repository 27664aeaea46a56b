//! One step of boosting: a tree that is fitted to one score's gradients, and added to that score.

mod allowed;
mod categories;
mod criterion;
mod draft;
mod grower;
mod search;

pub use allowed::Interactions;
use criterion::Criterion;
use draft::Draft;
use grower::Grower;

use super::Params;
use super::local::Sampler;
use super::setup::Setup;
use super::source::{Histogram, Quantile, Source};
use super::sums::FixedPoint;
use crate::model::Tree;
use crate::runtime::random::Seed;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub params: &'a Params,
    pub setup: &'a Setup,
    /// Of the training rows.
    pub total_weight: f64,
    pub seed: Seed,
}

/// A tree that waits for its row counts, which remote rows report with the round's losses.
pub struct GrownTree {
    draft: Draft,
    scales: [f64; 2],
}

impl GrownTree {
    /// The tree's values are multiplied by `factor`.
    pub fn into_tree(
        mut self,
        leaf_row_counts: &[usize],
        feature_count: usize,
        factor: f64,
    ) -> Result<Tree> {
        self.draft.set_row_counts(leaf_row_counts);
        self.draft.to_tree(feature_count, self.scales, factor)
    }
}

impl Step<'_> {
    /// `pool` has histograms that one tree leaves for the next.
    pub fn take(self, source: &mut dyn Source, pool: &mut Vec<Histogram>) -> Result<GrownTree> {
        let sampler = self.sampler(source)?;
        let drawn = source.draw(sampler)?;
        let [rows, magnitudes @ ..] =
            [0, 1, 2].map(|at| drawn.iter().map(|shard| shard[at]).sum::<f64>());
        if !magnitudes.iter().all(|total| total.is_finite()) {
            return Err(Error::Diverged);
        }
        let fixed_point = FixedPoint::new(magnitudes, rows as usize);
        let (criterion, layout) = (self.criterion(fixed_point), &self.setup.layout);
        let grower = Grower::new(self.params, layout, criterion, source, pool);
        let mut draft = grower.grow(rows as usize, self.seed.branch(1))?;
        self.set_values(&mut draft, source, fixed_point)?;
        if !draft.nodes.iter().all(|node| node.value.is_finite()) {
            return Err(Error::Diverged);
        }
        source.add_to_scores(draft.take_update());
        Ok(GrownTree { draft, scales: fixed_point.scales })
    }

    fn sampler(self, source: &mut dyn Source) -> Result<Option<Sampler>> {
        let (seed, share) = (self.seed.branch(0), self.params.subsample);
        if !self.params.samples_by_gradient {
            return Ok((share < 1.0).then(|| Sampler::even(seed, share)));
        }
        let mean = source.gradient_sizes()?.iter().sum::<f64>() / self.setup.rows[0] as f64;
        Ok(Some(Sampler::by_gradient(seed, share, mean)))
    }

    fn criterion(self, fixed_point: FixedPoint) -> Criterion {
        let (params, units) = (self.params, self.setup.units);
        let hessian =
            |sum: f64| (sum / units.weight / units.hessian * fixed_point.scales[1]).min(1e100);
        Criterion {
            fixed_point,
            l2: hessian(params.l2_regularization),
            min_rows: params.min_samples_leaf as f64,
            min_hessian: hessian(params.min_hessian),
            category_smoothing: hessian(params.category_smoothing),
        }
    }

    /// Turns the grower's values into what the tree adds to the scores.
    fn set_values(
        self,
        draft: &mut Draft,
        source: &mut dyn Source,
        fixed_point: FixedPoint,
    ) -> Result<()> {
        let Params { learning_rate, max_step, objective, .. } = *self.params;
        let ([gradient_scale, hessian_scale], units) = (fixed_point.scales, self.setup.units);
        let mut unit = hessian_scale / gradient_scale * (units.gradient / units.hessian);
        if let Some(share) = objective.leaf_quantile() {
            let leaves: Vec<_> =
                draft.nodes.iter_mut().filter(|node| node.split.is_none()).collect();
            let numbers: Vec<_> = leaves.iter().map(|leaf| leaf.grown_as).collect();
            let values =
                source.residual_quantiles(&numbers, Quantile::new(share, self.total_weight))?;
            leaves.into_iter().zip(values).for_each(|(leaf, value)| leaf.value = value);
            draft.keep_constraints();
            unit = 1.0;
        }
        let limit = max_step.unwrap_or(f64::INFINITY);
        for node in &mut draft.nodes {
            node.value = (node.value * unit * learning_rate).clamp(-limit, limit);
        }
        draft.average_upwards();
        Ok(())
    }
}
