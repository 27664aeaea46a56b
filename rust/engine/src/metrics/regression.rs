//! The sums behind regression metrics.

use fearless_simd::{f64x8, prelude::*};

use super::losses::Loss;
use super::predictions::{Block, Predictions};
use super::sums::sum_rows;
use crate::Result;
use crate::error::require;
use crate::runtime::bands::{BLOCK, pieces};
use crate::runtime::math::write_powers;
use crate::runtime::parallel::Threads;
use crate::runtime::simd::vectorized;

/// The `N` numbers that each row adds to the sums, before they are weighted.
trait Terms<const N: usize>: Copy + Sync {
    /// A target and a prediction whose terms are finite.
    fn padding(self) -> [f64; 2];

    /// What the target and the prediction are `raised` to, if the terms need that.
    fn exponent(self) -> Option<f64> {
        None
    }

    fn terms<S: Simd>(
        self,
        simd: S,
        truth: f64x8<S>,
        prediction: f64x8<S>,
        raised: [f64x8<S>; 2],
    ) -> [f64x8<S>; N];
}

impl Terms<2> for Loss {
    fn padding(self) -> [f64; 2] {
        [1.0; 2]
    }

    fn exponent(self) -> Option<f64> {
        Loss::exponent(self)
    }

    #[inline(always)]
    fn terms<S: Simd>(
        self,
        simd: S,
        truth: f64x8<S>,
        prediction: f64x8<S>,
        raised: [f64x8<S>; 2],
    ) -> [f64x8<S>; 2] {
        [f64x8::splat(simd, 1.0), self.of(truth, prediction, raised)]
    }
}

/// The numbers that targets and errors are measured from.
#[derive(Clone, Copy)]
struct Centres([f64; 2]);

impl Terms<5> for Centres {
    fn padding(self) -> [f64; 2] {
        let Self([truth, error]) = self;
        [truth, truth - error]
    }

    #[inline(always)]
    fn terms<S: Simd>(
        self,
        simd: S,
        truth: f64x8<S>,
        prediction: f64x8<S>,
        _: [f64x8<S>; 2],
    ) -> [f64x8<S>; 5] {
        let (target, error) = (truth - self.0[0], (truth - prediction) - self.0[1]);
        [f64x8::splat(simd, 1.0), target, error, target * target, error * error]
    }
}

impl Predictions<'_> {
    /// For each output, the total weight and the weighted sum of the loss.
    pub fn sum_loss(self, loss: Loss, threads: Threads) -> Vec<[f64; 2]> {
        self.sum(|_| loss, threads)
    }

    /// `centres` has, for each output, a target and an error. The result has the total weight, the
    /// weighted sums of the distances from those two, and then the sums of their squares.
    pub fn sum_moments(self, centres: &[[f64; 2]], threads: Threads) -> Result<Vec<[f64; 5]>> {
        require!(centres.len() == self.truth.columns(), "expected centres for each output");
        Ok(self.sum(|output| Centres(centres[output]), threads))
    }

    fn sum<const N: usize, T: Terms<N>>(
        self,
        terms_of: impl Fn(usize) -> T + Sync,
        threads: Threads,
    ) -> Vec<[f64; N]> {
        let outputs = self.truth.columns();
        // Few enough rows that all their outputs stay in cache.
        let block_rows = (8 * BLOCK / outputs).clamp(16, BLOCK).next_multiple_of(8);
        let sums = sum_rows(self.truth.rows(), outputs, N * outputs, threads, |band, sums| {
            let (mut block, mut raised) = (Block::EMPTY, [[[0.0; 8]; BLOCK / 8]; 2]);
            vectorized!(|simd| for rows in pieces(band, block_rows) {
                for (output, sums) in sums.chunks_mut(N).enumerate() {
                    let (terms, mut lanes) = (terms_of(output), [f64x8::splat(simd, 0.0); N]);
                    let vectors = self.read(output, rows.clone(), terms.padding(), &mut block);
                    if let Some(exponent) = terms.exponent() {
                        for (values, out) in block.0.iter().zip(&mut raised) {
                            write_powers(simd, &values.as_chunks().0[..vectors], exponent, out);
                        }
                    }
                    for (vector, (first, second)) in
                        (0..vectors).zip(raised[0].iter().zip(&raised[1]))
                    {
                        self.prefetch(output, rows.end + 8 * vector);
                        let [truth, prediction, weight] = block.load(simd, vector);
                        let raised = [
                            f64x8::load_array_ref(simd, first),
                            f64x8::load_array_ref(simd, second),
                        ];
                        let terms = terms.terms(simd, truth, prediction, raised);
                        for (sum, term) in lanes.iter_mut().zip(terms) {
                            *sum += weight * term;
                        }
                    }
                    for (sum, lanes) in sums.iter_mut().zip(lanes) {
                        sum.add_lanes(lanes);
                    }
                }
            });
        });
        sums.as_chunks().0.to_vec()
    }
}
