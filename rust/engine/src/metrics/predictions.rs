//! Predicted numbers beside their targets, read a block at a time.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::sums::padded_weights;
use crate::Result;
use crate::error::require;
use crate::input::{Matrix, check_weight_count};
use crate::runtime::bands::BLOCK;
use crate::runtime::memory::prefetch;

/// The matrices have a column for each output.
#[derive(Clone, Copy)]
pub struct Predictions<'a> {
    pub(super) truth: Matrix<'a>,
    pub(super) prediction: Matrix<'a>,
    pub(super) weights: Option<&'a [f64]>,
}

/// Some rows' targets, predictions and weights.
#[repr(align(64))]
pub(super) struct Block(pub [[f64; BLOCK]; 3]);

impl<'a> Predictions<'a> {
    pub fn new(
        truth: Matrix<'a>,
        prediction: Matrix<'a>,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let is_aligned =
            (prediction.rows(), prediction.columns()) == (truth.rows(), truth.columns());
        check_weight_count(weights, truth.rows())?;
        require!(is_aligned && truth.columns() > 0, "the arrays differ in shape");
        Ok(Self { truth, prediction, weights })
    }

    /// Fills the last vector with rows of no weight, whose target and prediction are `padding`.
    /// Returns the number of vectors.
    #[inline(always)]
    pub(super) fn read(
        &self,
        output: usize,
        rows: Range<usize>,
        padding: [f64; 2],
        Block([truths, predictions, weights]): &mut Block,
    ) -> usize {
        let padded = padded_weights(self.weights, rows.clone(), weights);
        let columns = [(self.truth, truths), (self.prediction, predictions)];
        for ((matrix, values), padding) in columns.into_iter().zip(padding) {
            matrix.column(output).read(rows.clone(), values);
            values[rows.len()..padded].fill(padding);
        }
        padded / 8
    }

    /// Arithmetic on one block leaves the memory idle, which is the time to fetch the next.
    #[inline(always)]
    pub(super) fn prefetch(&self, output: usize, row: usize) {
        prefetch(self.truth.column(output).address(row));
        prefetch(self.prediction.column(output).address(row));
    }
}

impl Block {
    pub const EMPTY: Self = Self([[0.0; BLOCK]; 3]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize) -> [f64x8<S>; 3] {
        let Self([truths, predictions, weights]) = self;
        [
            f64x8::load_array_ref(simd, &truths.as_chunks().0[vector]),
            f64x8::load_array_ref(simd, &predictions.as_chunks().0[vector]),
            f64x8::load_array_ref(simd, &weights.as_chunks().0[vector]),
        ]
    }
}
