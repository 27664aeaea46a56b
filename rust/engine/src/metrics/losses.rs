//! What a predicted number costs.

use fearless_simd::{f64x8, prelude::*};

use crate::runtime::math::ln_of_ratio;

#[derive(Clone, Copy)]
pub enum Loss {
    Squared,
    /// The error times this quantile if the prediction is too low, and else times its complement.
    Pinball(f64),
    Percentage,
    SquaredLog,
    /// The deviance for a power that is negative, or at least 1.
    Tweedie(f64),
}

impl Loss {
    /// What the loss raises targets and predictions to.
    pub(super) fn exponent(self) -> Option<f64> {
        match self {
            Self::Tweedie(power) if power != 1.0 && power != 2.0 => Some(2.0 - power),
            _ => None,
        }
    }

    /// Not finite if either number is not, or is outside the loss's domain. `raised` has both,
    /// raised to [`Self::exponent`].
    #[inline(always)]
    pub(super) fn of<S: Simd>(
        self,
        truth: f64x8<S>,
        prediction: f64x8<S>,
        raised: [f64x8<S>; 2],
    ) -> f64x8<S> {
        let error = truth - prediction;
        let (is_in_domain, loss) = match self {
            Self::Squared => return error * error,
            Self::Pinball(quantile) => {
                return error.simd_ge(0.0).select(error * quantile, error * (quantile - 1.0));
            }
            Self::Percentage => return error.abs() / truth.abs().max(f64::EPSILON),
            Self::SquaredLog => {
                let error = ln_of_ratio(truth + 1.0, prediction + 1.0)
                    + (lost_in_adding_one(truth) - lost_in_adding_one(prediction));
                (truth.simd_gt(-1.0) & prediction.simd_gt(-1.0), error * error)
            }
            Self::Tweedie(power) => {
                let is_truth_allowed = match power {
                    2.0.. => truth.simd_gt(0.0),
                    1.0.. => truth.simd_ge(0.0),
                    _ => truth.is_finite(),
                };
                let deviance = half_deviance(power, truth, prediction, raised) * 2.0;
                (is_truth_allowed & prediction.simd_gt(0.0), deviance)
            }
        };
        (is_in_domain & error.is_finite()).select(loss, f64x8::splat(error.token(), f64::NAN))
    }
}

/// Rounding takes digits from a small number when one is added, and its logarithm needs them.
#[inline(always)]
fn lost_in_adding_one<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    x.simd_lt(1.0).select(x - ((x + 1.0) - 1.0), f64x8::splat(x.token(), 0.0))
}

/// Each form is exactly zero for a perfect prediction.
#[inline(always)]
fn half_deviance<S: Simd>(
    power: f64,
    truth: f64x8<S>,
    prediction: f64x8<S>,
    [of_truth, of_prediction]: [f64x8<S>; 2],
) -> f64x8<S> {
    let error = truth - prediction;
    if power == 1.0 {
        return truth * ln_of_ratio(truth, prediction) - error;
    }
    if power == 2.0 {
        return error / prediction - ln_of_ratio(truth, prediction);
    }
    let of_truth = truth.simd_gt(0.0).select(of_truth, f64x8::splat(error.token(), 0.0));
    ((of_truth - of_prediction) * (2.0 - power).recip() - error * (of_prediction / prediction))
        * (1.0 - power).recip()
}
