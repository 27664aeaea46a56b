//! Exact quantiles of errors, without copying them all.
//!
//! A sample gives two values that very likely bracket the quantile. One pass weighs the errors
//! outside the bracket and keeps those inside, among which the quantile is then selected.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::predictions::{Block, Predictions};
use super::sums::Sum;
use crate::runtime::bands::{BAND, BLOCK, is_large, pieces};
use crate::runtime::memory::{self, require_room};
use crate::runtime::parallel::{self, Threads};
use crate::runtime::quantile::weighted_quantile;
use crate::runtime::random::Seed;
use crate::runtime::simd::{set_bits, vectorized};

const SAMPLED_ROWS: u64 = 1 << 14;
const EVERYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// An error and its weight.
type Item = (f64, f64);

#[derive(Clone, Copy)]
struct Errors<'a> {
    of: Predictions<'a>,
    output: usize,
    are_absolute: bool,
}

impl Predictions<'_> {
    /// For each output, a quantile of the target minus the prediction, or of that error's size.
    /// It is NaN if an error is not finite, a weight is negative, or no row has weight.
    pub fn error_quantiles(self, quantile: f64, are_absolute: bool, threads: Threads) -> Vec<f64> {
        let of_output = |output| {
            let errors = Errors { of: self, output, are_absolute };
            match errors.quantile_within(errors.bracket(quantile), quantile) {
                missed if !missed.is_finite() => errors.quantile_within(EVERYTHING, quantile),
                found => found,
            }
        };
        require_room(self.truth.columns() * size_of::<f64>());
        threads
            .run(is_large(self.truth.rows()), || (0..self.truth.columns()).map(of_output).collect())
    }
}

impl Errors<'_> {
    fn bracket(self, quantile: f64) -> [f64; 2] {
        let Predictions { truth, prediction, weights } = self.of;
        if truth.rows() < BAND {
            return EVERYTHING;
        }
        let sampled = (0..SAMPLED_ROWS).map(|draw| {
            let row = (Seed(0).branch(draw).unit() * truth.rows() as f64) as usize;
            let error =
                truth.column(self.output).get(row) - prediction.column(self.output).get(row);
            (
                if self.are_absolute { error.abs() } else { error },
                weights.map_or(1.0, |all| all[row]),
            )
        });
        let mut sample: Vec<_> = sampled.collect();
        // Four standard errors, and a few rows more for a quantile near an end.
        let count = SAMPLED_ROWS as f64;
        let margin = 4.0 * (quantile * (1.0 - quantile) / count).sqrt() + 8.0 / count;
        [quantile - margin, quantile + margin].map(|share| match share {
            ..=0.0 => f64::NEG_INFINITY,
            1.0.. => f64::INFINITY,
            _ => weighted_quantile(&mut sample, share),
        })
    }

    /// Not finite if the quantile lies outside the bracket.
    fn quantile_within(self, bracket: [f64; 2], quantile: f64) -> f64 {
        let bands = pieces(0..self.of.truth.rows(), BAND);
        let bands = parallel::map(true, bands, |band| self.condense(band, bracket));
        let Some(bands) = bands.into_iter().collect::<Option<Vec<_>>>() else { return f64::NAN };
        require_room(bands.iter().map(Vec::len).sum::<usize>() * size_of::<Item>());
        match &mut bands.concat()[..] {
            [] => f64::NAN,
            items => weighted_quantile(items, quantile),
        }
    }

    /// The errors inside the bracket. The others are merged into its ends, if they equal one, and
    /// else into the infinities. `None` if an error or a weight is invalid.
    fn condense(self, band: Range<usize>, [low, high]: [f64; 2]) -> Option<Vec<Item>> {
        let (mut block, mut errors, mut are_inside) =
            (Block::EMPTY, [[0.0; 8]; BLOCK / 8], [0; BLOCK / 8]);
        let (mut items, mut merged, mut is_valid) = (Vec::new(), [Sum::default(); 4], true);
        vectorized!(|simd| for rows in pieces(band, BLOCK) {
            let zero = f64x8::splat(simd, 0.0);
            let (mut lanes, mut are_valid) = ([zero; 4], zero.is_finite());
            let vectors = self.of.read(self.output, rows.clone(), [0.0; 2], &mut block);
            for (vector, out) in errors[..vectors].iter_mut().enumerate() {
                self.of.prefetch(self.output, rows.end + 8 * vector);
                let [truth, prediction, weight] = block.load(simd, vector);
                let error = truth - prediction;
                let error = if self.are_absolute { error.abs() } else { error };
                are_valid &= error.is_finite() & weight.is_finite() & weight.simd_ge(0.0);
                let is_high = error.simd_eq(high) & error.simd_gt(low);
                let places = [error.simd_lt(low), error.simd_eq(low), is_high, error.simd_gt(high)];
                for (sum, is_there) in lanes.iter_mut().zip(places) {
                    *sum += is_there.select(weight, zero);
                }
                error.store_array(out);
                are_inside[vector] = (error.simd_gt(low) & error.simd_lt(high)).to_bitmask() as u8;
            }
            is_valid &= are_valid.all_true();
            for (sum, lanes) in merged.iter_mut().zip(lanes) {
                sum.add_lanes(lanes);
            }
            are_inside[vectors..].fill(0);
            let (errors, Block([.., weights])) = (errors.as_flattened(), &block);
            for (first, &bytes) in (0..).step_by(64).zip(are_inside.as_chunks().0) {
                for row in set_bits(u64::from_le_bytes(bytes)).map(|bit| first + bit as usize) {
                    memory::push(&mut items, (errors[row], weights[row]));
                }
            }
        });
        let places = [f64::NEG_INFINITY, low, high, f64::INFINITY];
        items.extend(places.into_iter().zip(merged.map(Sum::value)));
        items.retain(|&(_, weight)| weight > 0.0);
        is_valid.then_some(items)
    }
}
