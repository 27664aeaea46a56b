//! Half the Poisson deviance. As in scikit-learn, each side must have a positive count.

use fearless_simd::{f64x4, prelude::*};

use super::Loss;
use super::spread::{DISTANCES, SQUARES, Spread};
use crate::criterion::{BinView, Histogram, Lanes, Plane, SideLosses};
use crate::runtime::math::{Doubles, add_lanes, ln};
use crate::runtime::simd::vectorized;

#[derive(Clone, Default)]
pub struct Poisson {
    mean: f64,
    /// A side whose counts sum to less than this has only zeros: the sum is rounding error.
    least_sum: f64,
}

/// The loss of a count that is `deviation` above the `expected` one.
#[inline(always)]
fn deviance<S: Simd, V: Doubles<S>>(expected: V, deviation: V) -> V {
    // Subtraction can leave an empty side with a weight just below zero.
    let expected = expected.max(f64::MIN_POSITIVE);
    let excess = (deviation / expected).max(-1.0).min(1e150);
    let ratio = excess + 1.0;
    // Near a ratio of one the two terms cancel, so a Taylor series is used instead.
    let series =
        excess * excess * (excess * (excess * (excess * -0.05 + 1.0 / 12.0) - 1.0 / 6.0) + 0.5);
    expected * excess.abs().simd_lt(1e-3).select(series, ratio * ln(ratio) - (ratio - 1.0))
}

impl Poisson {
    /// The gain of splits whose left sides have this weight and this sum of deviations.
    #[inline(always)]
    fn gains<S: Simd>(&self, spread: &Spread, weight: f64x4<S>, deviation: f64x4<S>) -> f64x4<S> {
        let [left, right] = [weight * self.mean, (-weight + spread.weight) * self.mean];
        let has_counts = (left + deviation).min(right - deviation).simd_ge(self.least_sum);
        let (on_left, on_right) =
            deviance(left.combine(right), deviation.combine(-deviation)).split();
        has_counts.select(on_left + on_right, f64x4::splat(weight.simd, f64::NEG_INFINITY))
    }
}

impl Loss for Poisson {
    type Scratch = ();

    fn measure(
        &mut self,
        spread: &Spread,
        rows: usize,
        row: impl Fn(usize) -> (f64, f64),
    ) -> [f64; 2] {
        let mean = spread.mean.value();
        let (loss, least, lowest) = vectorized!(|simd| {
            let (mut loss, none) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, f64::INFINITY));
            let (mut least, mut lowest) = (none, none);
            for start in (0..rows).step_by(4) {
                let at = |index| if index < rows { row(index) } else { (mean, 0.0) };
                let [a, b, c, d] = [at(start), at(start + 1), at(start + 2), at(start + 3)];
                let counts = f64x4::load_array(simd, [a.0, b.0, c.0, d.0]);
                let weights = f64x4::load_array(simd, [a.1, b.1, c.1, d.1]);
                loss +=
                    weights * deviance(f64x4::splat(simd, mean), spread.mean.deviations(counts));
                least = least.min((counts * weights).simd_gt(0.0).select(counts * weights, none));
                lowest = lowest.min(counts);
            }
            (add_lanes(loss.to_array()), least.reduce_min(), lowest.reduce_min())
        });
        // An output that is zero in every row must not forbid any split.
        let least_sum = match lowest == 0.0 && mean > 0.0 {
            true => (least / 2.0).max(1e-12 * mean * spread.weight),
            false => f64::NEG_INFINITY,
        };
        *self = Self { mean, least_sum };
        [mean, loss.max(0.0)]
    }

    fn side_loss(&self, _spread: &Spread, weight: f64, deviation: f64) -> f64 {
        let expected = weight * self.mean;
        if expected + deviation < self.least_sum {
            return f64::INFINITY;
        }
        -vectorized!(|simd| deviance(f64x4::splat(simd, expected), f64x4::splat(simd, deviation))[0])
    }

    fn allows_any_side(&self) -> bool {
        self.least_sum < 0.0
    }

    /// A side's loss is its rows' deviances from the node's mean, less that of their sum. Squared
    /// deviations over the mean stand in for the former: they cancel from every gain, and are never
    /// smaller, so dropping a bin still gives a gain bound.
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
        let (offset, per_mean) =
            (spread.offset(), if self.mean > 0.0 { 1.0 / self.mean } else { 0.0 });
        losses.add(
            simd,
            #[inline(always)]
            |chunk, _| {
                let (weights, distances, squares) =
                    (weights.at(chunk), distances.at(chunk), squares.at(chunk));
                let [weights, distances, squares] = [
                    weights[0].combine(weights[1]),
                    distances[0].combine(distances[1]),
                    squares[0].combine(squares[1]),
                ];
                let deviations = distances - weights * offset;
                let squares = (squares - (distances + deviations) * offset) * per_mean;
                (squares - deviance(weights * self.mean, deviations)).split().into()
            },
        );
        if self.least_sum > 0.0 {
            let origin = self.mean - offset;
            for (chunk, barred) in losses.barred().iter_mut().enumerate() {
                let ([left, right], [to_left, to_right]) = (weights.at(chunk), distances.at(chunk));
                let least = (left * origin + to_left).min(right * origin + to_right);
                *barred |= least.simd_lt(self.least_sum).to_bitmask() as u8;
            }
        }
    }

    /// The gain is convex in the left side's weight and sum, so it peaks at a corner of the
    /// parallelogram that holds their path through the bin.
    #[inline(always)]
    fn bound<S: Simd>(&self, simd: S, spread: &Spread, bin: BinView) -> f64 {
        let ([left, inside, right], [before, within, _]) = (bin.weights(), spread.deviations(bin));
        let weights = f64x4::load_array(simd, [0.0, 0.0, inside, inside]) + left;
        let deviations = f64x4::load_array(simd, [-1.0, 1.0, -1.0, 1.0])
            * spread.largest_prefix_deviation(bin)
            + f64x4::load_array(simd, [0.0, 0.0, within, within])
            + before;
        let gains = Self { least_sum: 0.0, ..*self }.gains(spread, weights, deviations);
        // Convexity ends where a side's weight or sum would be negative.
        let is_convex = left.min(right) > 0.0 && gains.reduce_min() > f64::NEG_INFINITY;
        if is_convex { gains.reduce_max() * (1.0 + 1e-12) } else { f64::INFINITY }
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        spread: &Spread,
        lanes: impl Lanes<f64>,
        bin: Option<BinView>,
        _scratch: &mut (),
        mut visit: impl FnMut(usize, f64x4<S>),
    ) {
        let ([weight, deviation], floor) = (spread.left_of(bin), lanes.floor() * (2.0 - 1e-9));
        let (mut weight, mut deviation) =
            (f64x4::splat(simd, weight), f64x4::splat(simd, deviation));
        for position in 0..lanes.len() - 1 {
            let weights = f64x4::load_array(simd, lanes.weights(position).unwrap_or([1.0; 4]));
            deviation +=
                spread.mean.deviations(f64x4::load_array(simd, lanes.targets(position))) * weights;
            weight += weights;
            // Logarithms are slow, so the chi-squared statistic first rules out most splits. If one
            // side's sum is a share `s` below its expected sum, the gain is at most `1 + s` times
            // half of that statistic.
            let [left, right] = [weight * self.mean, (-weight + spread.weight) * self.mean];
            let short = deviation.simd_lt(0.0).select(left, right);
            let is_hopeless = (deviation * deviation * (short + deviation.abs()) * (left + right))
                .simd_lt(left * right * short * floor);
            visit(
                position,
                match is_hopeless.all_true() {
                    true => f64x4::splat(simd, f64::NEG_INFINITY),
                    false => self.gains(spread, weight, deviation),
                },
            );
        }
    }
}
