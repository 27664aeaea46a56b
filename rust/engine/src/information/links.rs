//! Functions of single probabilities and logits.

use std::f64::consts::LN_2;

use fearless_simd::{f64x8, prelude::*};

use super::rows::{in_bands, load, store};
use crate::Result;
use crate::error::require;
use crate::input::{Column, Float};
use crate::runtime::math::{log2, log2_near_one, sigmoid};
use crate::runtime::simd::vectorized;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Odds,
    Logit,
    Sigmoid,
    /// In units of this many bits.
    SelfInformation(f64),
}

impl Link {
    pub fn of_each<T: Float>(self, values: Column, out: &mut [T]) -> Result<()> {
        assert_eq!(values.len(), out.len());
        let band = |first: usize, out: &mut [T]| {
            vectorized!(|simd| {
                let mut are_probabilities = f64x8::splat(simd, 0.0).simd_eq(0.0);
                for start in (0..out.len()).step_by(8) {
                    let values = load::<_, f64x8<_>, T>(simd, values, first + start, 0.5);
                    are_probabilities &= values.simd_ge(0.0) & values.simd_le(1.0);
                    store(self.of_vector(values), out, start);
                }
                are_probabilities.all_true()
            })
        };
        if !in_bands(1, out, 1, band, |a, b| a && b) && self != Self::Sigmoid {
            for p in (0..values.len()).map(|index| values.get(index)) {
                require!(
                    (0.0..=1.0).contains(&p),
                    "p must hold probabilities, between 0 and 1, but has {p}"
                );
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn of_vector<S: Simd>(self, x: f64x8<S>) -> f64x8<S> {
        let (one, infinity) = (f64x8::splat(x.simd, 1.0), f64x8::splat(x.simd, f64::INFINITY));
        match self {
            Self::Odds => x / (one - x),
            Self::Logit => {
                // The smaller of p and 1 - p is exact, and so near a half is their difference.
                let smaller = x.min(one - x);
                let per_larger = one / (one - smaller);
                let shortfall = (one - smaller * 2.0) * per_larger;
                let size = log2_near_one(smaller * per_larger, shortfall) * LN_2;
                smaller.simd_eq(0.0).select(infinity, size).copysign(x - 0.5)
            }
            Self::Sigmoid => sigmoid(x),
            Self::SelfInformation(unit) => x.simd_eq(0.0).select(infinity, log2(x).abs()) / unit,
        }
    }
}
