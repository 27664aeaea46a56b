//! Losses of predicted probabilities, checked and summed in one pass.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use super::sums::{padded_weights, sum_rows};
use crate::Result;
use crate::error::require;
use crate::input::{Column, Dtype, LabelMap, Matrix, Number, check_weight_count};
use crate::runtime::bands::{BLOCK, pieces};
use crate::runtime::math::{add_lanes, ln};
use crate::runtime::memory::prefetch;
use crate::runtime::parallel::Threads;
use crate::runtime::simd::vectorized;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProbabilityLoss {
    /// Minus the logarithm of the true class's probability, which is kept away from 0 and 1.
    Log,
    /// The squared distance from certainty in the true class.
    Brier,
}

pub struct ProbabilitySums {
    pub loss: f64,
    pub weight: f64,
    /// Whether some value is NaN or outside 0 to 1.
    pub has_invalid: bool,
    /// Whether some row's sum is further from 1 than rounding explains.
    pub has_unnormalised: bool,
}

/// `classes` gives each label's column of `probabilities`. A lone column is that of class 1 of two.
pub fn sum_probability_loss(
    labels: Column,
    classes: &LabelMap,
    probabilities: Matrix,
    weights: Option<&[f64]>,
    loss: ProbabilityLoss,
    threads: Threads,
) -> Result<ProbabilitySums> {
    let (rows, width) = (probabilities.rows(), probabilities.columns());
    check_weight_count(weights, rows)?;
    require!(labels.len() == rows && width > 0, "the arrays differ in length");
    require!(
        matches!(probabilities.dtype(), Dtype::F32 | Dtype::F64),
        "probabilities must be floats"
    );
    let first_column = probabilities.column(0);
    let is_single = probabilities.dtype() == Dtype::F32;
    let epsilon = if is_single { f32::EPSILON.into() } else { f64::EPSILON };

    let sums = sum_rows(rows, width, 5, threads, |band, sums| {
        let (mut row_classes, mut row_weights, mut terms) =
            ([0; BLOCK], [0.0; BLOCK], [[0.0; 4]; BLOCK / 4]);
        vectorized!(|simd| for rows in pieces(band, BLOCK) {
            let are_known = classes.look_up(labels, rows.clone(), &mut row_classes[..rows.len()]);
            let padded = padded_weights(weights, rows.clone(), &mut row_weights);
            let terms = &mut terms[..padded / 4];
            let (is_valid, furthest_sum) = match is_single {
                true => read_terms::<_, f32>(
                    simd,
                    probabilities,
                    rows.clone(),
                    &row_classes,
                    loss,
                    terms,
                ),
                false => read_terms::<_, f64>(
                    simd,
                    probabilities,
                    rows.clone(),
                    &row_classes,
                    loss,
                    terms,
                ),
            };

            let [mut losses, mut total_weight] = [f64x4::splat(simd, 0.0); 2];
            for ((terms, weights), next) in
                terms.iter().zip(row_weights.as_chunks().0).zip((rows.end..).step_by(4))
            {
                // Logarithms leave the memory idle, so this is the time to fetch the next block.
                prefetch(labels.address(next));
                prefetch(first_column.address(next));
                let (terms, weights) =
                    (f64x4::load_array_ref(simd, terms), f64x4::load_array_ref(simd, weights));
                losses += weights
                    * if loss == ProbabilityLoss::Log {
                        -ln(terms.max(epsilon).min(1.0 - epsilon))
                    } else {
                        terms
                    };
                total_weight += weights;
            }
            let faults = [is_valid, furthest_sum <= epsilon.sqrt() + 1e-8, are_known]
                .map(|holds| f64::from(!holds));
            let terms = [add_lanes(losses.to_array()), add_lanes(total_weight.to_array())]
                .into_iter()
                .chain(faults);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| sum.add(term));
        });
    });
    require!(sums[4] == 0.0, "y_true changed while it was being read");
    Ok(ProbabilitySums {
        loss: sums[0],
        weight: sums[1],
        has_invalid: sums[2] > 0.0,
        has_unnormalised: sums[3] > 0.0,
    })
}

/// Writes, four rows at a time, the true class's probability for the log loss or else the loss
/// itself. Returns whether every value is a probability, and how far any row's sum is from 1.
#[inline(always)]
fn read_terms<S: Simd, T: Number>(
    simd: S,
    probabilities: Matrix,
    rows: Range<usize>,
    classes: &[u32],
    loss: ProbabilityLoss,
    terms: &mut [[f64; 4]],
) -> (bool, f64) {
    let (width, zero, one) =
        (probabilities.columns(), f64x4::splat(simd, 0.0), f64x4::splat(simd, 1.0));
    // A product that is negative outside 0 to 1, and a sum that stays NaN once it meets one.
    let (mut lowest_product, mut all, mut furthest_sum) = (zero, zero, zero);
    for ((first, classes), terms) in
        (rows.start..).step_by(4).zip(classes.as_chunks::<4>().0).zip(terms)
    {
        // Rows past the end repeat the last, and have no weight.
        let row = |lane: usize| probabilities.row((first + lane).min(rows.end - 1));
        let lanes = [row(0), row(1), row(2), row(3)];
        let truths = f64x4::from_fn(
            simd,
            #[inline(always)]
            |lane| classes[lane].cast_signed().into(),
        );
        let (mut term, mut sum, mut class) = (zero, zero, if width == 1 { one } else { zero });
        let mut add = |values: f64x4<S>, class: f64x4<S>| {
            let is_true = truths.simd_eq(class);
            let miss = is_true.select(one, zero) - values;
            term += if loss == ProbabilityLoss::Log {
                is_true.select(values, zero)
            } else {
                miss * miss
            };
            sum += values;
        };
        for column in 0..width {
            let values = f64x4::from_fn(
                simd,
                #[inline(always)]
                |lane| lanes[lane].get_as::<T>(column).to_f64(),
            );
            lowest_product = lowest_product.min(values * (one - values));
            add(values, class);
            class += one;
            if width == 1 {
                add(one - values, zero);
            }
        }
        term.store_array(terms);
        (all, furthest_sum) = (all + sum, furthest_sum.max((sum - one).abs()));
    }
    (lowest_product.reduce_min() >= 0.0 && all.is_finite().all_true(), furthest_sum.reduce_max())
}
