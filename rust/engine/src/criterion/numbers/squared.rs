//! Squared error about the mean.

use fearless_simd::{f64x4, prelude::*};

use super::Loss;
use super::spread::{DISTANCES, Mean, SQUARES, Spread};
use crate::criterion::{BinView, Histogram, LANES, Lanes, Plane, SideLosses};

#[derive(Clone, Default)]
pub struct SquaredError;

impl Loss for SquaredError {
    const IS_SQUARED_ERROR: bool = true;
    type Scratch = ();

    #[inline(always)]
    fn measure(&mut self, spread: &Spread, _: usize, _: impl Fn(usize) -> (f64, f64)) -> [f64; 2] {
        [spread.mean.value(), spread.squares]
    }

    #[inline(always)]
    fn add_side_losses<S: Simd>(
        &self,
        simd: S,
        spread: &Spread,
        histogram: &Histogram,
        missing_left: bool,
        losses: &mut SideLosses,
    ) {
        let weights = histogram.sides(simd, Plane::Weight, missing_left);
        let distances = histogram.sides(simd, DISTANCES, missing_left);
        let squares = histogram.sides(simd, SQUARES, missing_left);
        let lightest = spread.weight * f64::EPSILON;
        losses.add(
            simd,
            #[inline(always)]
            |chunk, _| {
                let (weights, distances, squares) =
                    (weights.at(chunk), distances.at(chunk), squares.at(chunk));
                std::array::from_fn(
                    #[inline(always)]
                    |side| {
                        squares[side]
                            - distances[side] * (distances[side] / weights[side].max(lightest))
                    },
                )
            },
        );
    }

    #[inline(always)]
    fn bound<S: Simd>(&self, _simd: S, spread: &Spread, bin: BinView) -> f64 {
        let ([left, inside, right], [before, within, _]) = (bin.weights(), spread.deviations(bin));
        let narrowest = (left * (inside + right)).min((left + inside) * right);
        let reach =
            before.abs().max((before + within).abs()) + spread.largest_prefix_deviation(bin);
        if narrowest > 0.0 { reach * (reach * (spread.weight / narrowest)) } else { f64::INFINITY }
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        spread: &Spread,
        lanes: impl Lanes<f64>,
        bin: Option<BinView>,
        _scratch: &mut (),
        visit: impl FnMut(usize, f64x4<S>),
    ) {
        let (Spread { mean, weight, .. }, [left_weight, left_deviation]) =
            (spread, spread.left_of(bin));
        DeviationScan { mean: *mean, weight: *weight, scale: 1.0, left_weight, left_deviation }
            .run(simd, lanes, |target| target, visit);
    }
}

/// The gain in squared error is `D^2 N / (L (N - L))`, where the left side has weight `L` out of
/// `N` and its deviations from the node's mean sum to `D`.
pub struct DeviationScan {
    pub mean: Mean,
    pub weight: f64,
    /// Multiplies every gain.
    pub scale: f64,
    /// What lies left of the rows being scanned.
    pub left_weight: f64,
    pub left_deviation: f64,
}

impl DeviationScan {
    #[inline(always)]
    pub fn run<S: Simd, T: Copy>(
        self,
        simd: S,
        lanes: impl Lanes<T>,
        number: impl Fn(T) -> f64,
        mut visit: impl FnMut(usize, f64x4<S>),
    ) {
        let Self { mean, weight, .. } = self;
        let scale = self.scale * weight;
        let mut sum = f64x4::splat(simd, self.left_deviation);
        if lanes.is_weighted() {
            let mut left = f64x4::splat(simd, self.left_weight);
            for position in 0..lanes.len() - 1 {
                let weights = f64x4::load_array(simd, lanes.weights(position).unwrap_or_default());
                sum += mean.deviations(numbers(simd, lanes.targets(position), &number)) * weights;
                left += weights;
                let right = (-left + weight).max(weight * f64::EPSILON);
                visit(
                    position,
                    sum * (sum
                        * (f64x4::splat(simd, scale) / (left * right).max(f64::MIN_POSITIVE))),
                );
            }
        } else {
            let mut left = self.left_weight;
            for position in 0..lanes.len() - 1 {
                sum += mean.deviations(numbers(simd, lanes.targets(position), &number));
                left += 1.0;
                visit(position, sum * sum * (scale / (left * (weight - left))));
            }
        }
    }
}

#[inline(always)]
fn numbers<S: Simd, T: Copy>(
    simd: S,
    [a, b, c, d]: [T; LANES],
    number: impl Fn(T) -> f64,
) -> f64x4<S> {
    f64x4::load_array(simd, [number(a), number(b), number(c), number(d)])
}
