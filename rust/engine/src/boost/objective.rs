//! The losses, and their gradients and hessians with respect to the raw scores.

use fearless_simd::{f32x16, f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::sums::{Gradient, power_of_two_below};
use crate::runtime::math::{exp_of_negative, ln};
use crate::runtime::memory::zeros;
use crate::runtime::simd::vectorized;

/// Each is scikit-learn's loss of the same name: half the deviance, less any constant.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    SquaredError,
    AbsoluteError,
    Quantile(f64),
    Poisson,
    Gamma,
    /// The gamma loss, with the mean of the observed and the expected hessian. The observed one
    /// vanishes where y is far below its prediction, which leaves Newton's step unbounded.
    DampedGamma,
    /// Two classes share one score. More have one each.
    LogLoss,
}

impl Objective {
    /// The quantile of its rows' residuals that a leaf takes, where a Newton step would not do.
    pub fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::AbsoluteError => Some(0.5),
            Self::Quantile(quantile) => Some(quantile),
            _ => None,
        }
    }
}

/// Powers of two that weights, gradients and hessians are divided by, to fit single precision.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Units {
    pub weight: f64,
    pub gradient: f64,
    pub hessian: f64,
}

impl Units {
    pub fn new(objective: Objective, largest_target: f64, largest_weight: f64) -> Self {
        // Ordinary sizes are left alone, so that a node's weight is its sum of hessians.
        let unit = |largest: f64| match largest == 0.0 || (1e-6..1e9).contains(&largest) {
            true => 1.0,
            false => power_of_two_below(largest.max(f64::MIN_POSITIVE)),
        };
        let (gradient, hessian) = match objective {
            Objective::SquaredError => (unit(largest_target), 1.0),
            Objective::Poisson => (unit(largest_target), unit(largest_target)),
            _ => (1.0, 1.0),
        };
        Self { weight: unit(largest_weight), gradient, hessian }
    }
}

/// A shard's targets and how well they are fitted. Each column is padded to whole vectors.
#[derive(Deserialize, Serialize)]
pub struct Targets {
    pub rows: usize,
    pub y: Vec<f64>,
    /// In their [`Units`].
    pub weights: Option<Vec<f64>>,
    /// A column for each score.
    pub scores: Vec<Vec<f64>>,
    pub gradients: Vec<Vec<Gradient>>,
}

/// A loss, its gradient and its hessian, for a row in each lane.
type Derivatives<S> = [f64x8<S>; 3];

impl Targets {
    /// Each function takes a row.
    pub fn new(
        rows: usize,
        y: impl Fn(usize) -> f64,
        weight: Option<impl Fn(usize) -> f64>,
        (scores, score): (usize, impl Fn(usize, usize) -> f64),
    ) -> Self {
        let padded = rows.next_multiple_of(8);
        // The padding repeats the last row, so that its loss is finite, and it has no weight.
        let column = |value: &dyn Fn(usize) -> f64| {
            let mut column = zeros(padded);
            (0..padded).for_each(|row| column[row] = value(row.min(rows - 1)));
            column
        };
        let mut weights = weight.map(|weight| column(&weight));
        weights.iter_mut().for_each(|weights| weights[rows..].fill(0.0));
        Self {
            rows,
            y: column(&y),
            weights,
            scores: (0..scores).map(|index| column(&|row| score(row, index))).collect(),
            gradients: (0..scores).map(|_| zeros(padded)).collect(),
        }
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.rows as f64, |weights| weights.iter().sum())
    }

    /// Brings the gradients up to date with the scores. Returns the weighted sum of the losses.
    pub fn differentiate(&mut self, objective: Objective, units: Units) -> f64 {
        vectorized!(|simd| {
            let mut total = f64x8::splat(simd, 0.0);
            for row in (0..self.rows).step_by(8) {
                let weights = self.weights_at(simd, row);
                total += weights
                    * match self.scores.len() {
                        1 => self.one_score(simd, row, objective, weights, units),
                        _ => self.softmax(simd, row, weights),
                    };
            }
            total.to_array().iter().sum()
        })
    }

    #[inline(always)]
    fn weights_at<S: Simd>(&self, simd: S, row: usize) -> f64x8<S> {
        const ONES_THEN_ZEROS: [[f64; 8]; 2] = [[1.0; 8], [0.0; 8]];
        match &self.weights {
            Some(weights) => load(simd, weights, row),
            None => load(simd, ONES_THEN_ZEROS.as_flattened(), (row + 8).saturating_sub(self.rows)),
        }
    }

    #[inline(always)]
    fn one_score<S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        objective: Objective,
        weights: f64x8<S>,
        units: Units,
    ) -> f64x8<S> {
        let (y, score) = (load(simd, &self.y, row), load(simd, &self.scores[0], row));
        let [loss, gradient, hessian] = derivatives(objective, y, score);
        let (gradient, hessian) =
            (gradient * units.gradient.recip(), hessian * units.hessian.recip());
        store(&mut self.gradients[0], row, weights * gradient, weights * hessian);
        loss
    }

    #[inline(always)]
    fn softmax<S: Simd>(&mut self, simd: S, row: usize, weights: f64x8<S>) -> f64x8<S> {
        let (y, zero) = (load(simd, &self.y, row), f64x8::splat(simd, 0.0));
        let (mut largest, mut own_score, mut total) = (zero + f64::MIN, zero, zero);
        for (class, scores) in self.scores.iter().enumerate() {
            let score = load(simd, scores, row);
            largest = largest.max(score);
            own_score = y.simd_eq(class as f64).select(score, own_score);
        }
        // Until their total is known, the exponentials wait where the gradients will go.
        for (scores, gradients) in self.scores.iter().zip(&mut self.gradients) {
            let exponential = exp_of_negative(load(simd, scores, row) - largest);
            total += exponential;
            let waiting = gradients[row..][..8].as_flattened_mut();
            exponential.bitcast::<f32x16<S>>().store_slice(waiting);
        }
        let inverse = (zero + 1.0) / total;
        for (class, gradients) in self.gradients.iter_mut().enumerate() {
            let waiting = f32x16::from_slice(simd, gradients[row..][..8].as_flattened());
            let chance = waiting.bitcast::<f64x8<S>>() * inverse;
            let gradient = y.simd_eq(class as f64).select(chance - 1.0, chance);
            store(gradients, row, weights * gradient, weights * chance * (-chance + 1.0));
        }
        ln(total) + (largest - own_score)
    }
}

#[inline(always)]
fn derivatives<S: Simd>(objective: Objective, y: f64x8<S>, score: f64x8<S>) -> Derivatives<S> {
    let (one, error) = (f64x8::splat(y.simd, 1.0), score - y);
    match objective {
        Objective::SquaredError => [error * error * 0.5, error, one],
        Objective::AbsoluteError => pinball(error, [-1.0, 1.0]),
        Objective::Quantile(quantile) => pinball(error, [-quantile, 1.0 - quantile]),
        Objective::Poisson => {
            let mean = exp(score);
            [mean - y * score, mean - y, mean]
        }
        Objective::Gamma | Objective::DampedGamma => {
            let ratio = y * exp(-score);
            let hessian = if objective == Objective::Gamma { ratio } else { (ratio + 1.0) * 0.5 };
            [score + ratio, one - ratio, hessian]
        }
        Objective::LogLoss => {
            // Working with the chance of the wrong class keeps small gradients accurate.
            let sign = one - y * 2.0;
            let (wrongness, small) = (sign * score, exp_of_negative(-score.abs()));
            let larger_chance = one / (small + 1.0);
            let smaller_chance = small * larger_chance;
            [
                ln(small + 1.0) + wrongness.max(0.0),
                sign * wrongness.simd_gt(0.0).select(larger_chance, smaller_chance),
                larger_chance * smaller_chance,
            ]
        }
    }
}

/// A loss with one slope below zero and another above. An exact fit has no gradient, or rows that
/// tie with the starting value could not be told from those on one side of it.
#[inline(always)]
fn pinball<S: Simd>(error: f64x8<S>, [below, above]: [f64; 2]) -> Derivatives<S> {
    let zero = f64x8::splat(error.simd, 0.0);
    let slope =
        error.simd_lt(0.0).select(zero + below, error.simd_gt(0.0).select(zero + above, zero));
    [slope * error, slope, zero + 1.0]
}

#[inline(always)]
fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let small = exp_of_negative(-x.abs());
    x.simd_gt(0.0).select(f64x8::splat(x.simd, 1.0) / small, small)
}

#[inline(always)]
fn load<S: Simd>(simd: S, column: &[f64], row: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &column[row..][..8])
}

#[inline(always)]
fn store<S: Simd>(column: &mut [Gradient], row: usize, gradients: f64x8<S>, hessians: f64x8<S>) {
    let (low, high) = gradients.interleave(hessians);
    low.narrow(high).store_slice(column[row..][..8].as_flattened_mut());
}
