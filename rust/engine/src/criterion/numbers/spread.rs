//! The mean and variance of a node's targets, and the histograms that describe them by bin.

use fearless_simd::{f64x4, prelude::*};

use crate::criterion::tally::Tally;
use crate::criterion::{BinView, Histogram, LANES, Plane, STALE_RATIO, Samples};
use crate::dataset::BinIndex;
use crate::runtime::simd::vectorized;

/// Weighted sums of the targets' distances from the histogram's origin, and of their squares.
pub const DISTANCES: Plane = Plane::Sum(0);
pub const SQUARES: Plane = Plane::Sum(1);

/// A mean in two parts, so that deviations from it stay accurate when targets share an offset.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    pub centre: f64,
    pub correction: f64,
}

impl Mean {
    pub fn value(self) -> f64 {
        self.centre + self.correction
    }

    #[inline(always)]
    pub fn deviations<S: Simd>(self, targets: f64x4<S>) -> f64x4<S> {
        targets - self.centre - self.correction
    }
}

#[derive(Clone, Default)]
pub struct Spread {
    pub weight: f64,
    pub mean: Mean,
    /// The sum of squared deviations from the mean.
    pub squares: f64,
    filled: Filled,
}

/// The node, this one or an ancestor, at which the histograms were last filled.
#[derive(Clone, Copy, Default)]
struct Filled {
    origin: f64,
    weight: f64,
    squares: f64,
}

impl Spread {
    #[inline(always)]
    pub fn measure(&mut self, rows: usize, row: impl Fn(usize) -> (f64, f64)) {
        // Starting from a target makes the mean of equal targets exact.
        let (first, first_weight) = row(0);
        if rows == 1 {
            (self.weight, self.mean, self.squares) =
                (first_weight, Mean { centre: first, correction: 0.0 }, 0.0);
            return;
        }
        let [weight, distances] = striped_sums(
            rows,
            #[inline(always)]
            |index| {
                let (target, weight) = row(index);
                [weight, weight * (target - first)]
            },
        );
        let centre = first + distances / weight;
        let [residue, squares] = striped_sums(
            rows,
            #[inline(always)]
            |index| {
                let (target, weight) = row(index);
                [weight * (target - centre), weight * (target - centre) * (target - centre)]
            },
        );
        self.weight = weight;
        self.mean = Mean { centre, correction: residue / weight };
        self.squares = (squares - residue * self.mean.correction).max(0.0);
    }

    pub fn fill(
        &self,
        samples: Samples<f64>,
        features: [(&[impl BinIndex], usize); LANES],
    ) -> [Histogram; LANES] {
        let (origin, is_weighted) = (self.filled.origin, samples.weights.is_some());
        vectorized!(|simd| {
            let mut tally = Tally::new(
                features,
                1,
                f64x4::splat(simd, 0.0),
                #[inline(always)]
                move |row| {
                    let (distance, weight) = (samples.target(row) - origin, samples.weight(row));
                    (
                        0,
                        f64x4::load_array(
                            simd,
                            [1.0, weight, weight * distance, weight * distance * distance],
                        ),
                    )
                },
            );
            let mut histograms = tally.blank_histograms(is_weighted, 2);
            let all = tally.accumulate(0..1);
            for part in (0..4).filter(|&part| is_weighted || part != 1) {
                all.push_plane(
                    &mut histograms,
                    #[inline(always)]
                    |sums| sums[part],
                );
            }
            histograms
        })
    }

    pub fn is_stale(&self) -> bool {
        self.filled.squares > STALE_RATIO * self.squares
            || self.filled.weight > STALE_RATIO * self.weight
    }

    pub fn renew(&mut self) {
        self.filled =
            Filled { origin: self.mean.centre, weight: self.weight, squares: self.squares };
    }

    /// How far the mean is from the histograms' origin.
    #[inline(always)]
    pub fn offset(&self) -> f64 {
        self.mean.centre - self.filled.origin + self.mean.correction
    }

    /// The sums of deviations from the mean to the left of a bin, inside it, and to its right.
    #[inline(always)]
    pub fn deviations(&self, bin: BinView) -> [f64; 3] {
        let (distances, weights) = (bin.sums(DISTANCES), bin.weights());
        let deviation = |part: usize| distances[part] - weights[part] * self.offset();
        [deviation(0), deviation(1), deviation(2)]
    }

    /// The weight and the sum of deviations to the left of the rows being scanned.
    #[inline(always)]
    pub fn left_of(&self, bin: Option<BinView>) -> [f64; 2] {
        bin.map_or([0.0; 2], |bin| [bin.weights()[0], self.deviations(bin)[0]])
    }

    /// By Cauchy-Schwarz, the running sum of deviations inside a bin of weight `W` and squared
    /// error `S` stays within `sqrt(W S) / 2` of the straight line between the bin's edges.
    #[inline(always)]
    pub fn largest_prefix_deviation(&self, bin: BinView) -> f64 {
        let (distances, rounding) =
            (bin.sums(DISTANCES)[1], 64.0 * f64::EPSILON * self.filled.squares);
        let product = bin.weights()[1] * (bin.sums(SQUARES)[1] + rounding) - distances * distances;
        product.max(0.0).sqrt() / 2.0
    }
}

/// Sums pairs in four stripes, which the processor can add at once.
#[inline(always)]
fn striped_sums(len: usize, pair: impl Fn(usize) -> [f64; 2]) -> [f64; 2] {
    let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    let mut stripes = [[0.0; 2]; 4];
    for start in (0..len / 4).map(|chunk| chunk * 4) {
        stripes = std::array::from_fn(
            #[inline(always)]
            |stripe| add(stripes[stripe], pair(start + stripe)),
        );
    }
    let whole = add(add(stripes[0], stripes[1]), add(stripes[2], stripes[3]));
    (len / 4 * 4..len).map(pair).fold(whole, add)
}
