//! Numeric targets, under any [`Loss`].

mod absolute;
mod medians;
mod poisson;
mod spread;
mod squared;

use fearless_simd::{f64x4, prelude::*};

pub use absolute::AbsoluteError;
pub use poisson::Poisson;
pub(super) use spread::Mean;
use spread::Spread;
pub(super) use squared::DeviationScan;
pub use squared::SquaredError;

use super::{
    BinView, Bounds, Histogram, Histograms, LANES, Lanes, Moments, NodeStatistics, Samples, Scan,
    SideLosses, SideValues,
};
use crate::dataset::BinIndex;
use crate::model::TreeBuilder;

/// What sets one regression criterion apart. The methods are those of a criterion, given also the
/// node's [`Spread`]. A loss that is not additive keeps the defaults, which rule out no split.
pub trait Loss: Clone + Default + Send + Sync {
    const IS_ADDITIVE: bool = true;
    const IS_SQUARED_ERROR: bool = false;
    type Scratch: Default + Send;

    /// Returns the node's value and loss.
    fn measure(
        &mut self,
        spread: &Spread,
        rows: usize,
        row: impl Fn(usize) -> (f64, f64),
    ) -> [f64; 2];

    /// `deviation` is the weighted sum of the side's deviations from the node's mean.
    #[inline(always)]
    fn side_loss(&self, _spread: &Spread, weight: f64, deviation: f64) -> f64 {
        -deviation * (deviation / weight)
    }

    fn allows_any_side(&self) -> bool {
        true
    }

    fn add_side_losses<S: Simd>(
        &self,
        _: S,
        _: &Spread,
        _: &Histogram,
        _: bool,
        _: &mut SideLosses,
    ) {
    }

    fn bound<S: Simd>(&self, _simd: S, _spread: &Spread, _bin: BinView) -> f64 {
        f64::INFINITY
    }

    fn scan<S: Simd>(
        &self,
        simd: S,
        spread: &Spread,
        lanes: impl Lanes<f64>,
        bin: Option<BinView>,
        scratch: &mut Self::Scratch,
        visit: impl FnMut(usize, f64x4<S>),
    );

    fn scanned_values(_scratch: &Self::Scratch) -> Option<&[SideValues]> {
        None
    }
}

#[derive(Clone, Default)]
pub struct Numbers<L> {
    spread: Spread,
    kind: L,
    value: f64,
    loss: f64,
}

impl<L: Loss> NodeStatistics for Numbers<L> {
    const IS_ADDITIVE: bool = L::IS_ADDITIVE;
    const IS_SQUARED_ERROR: bool = L::IS_SQUARED_ERROR;
    type Target = f64;

    #[inline(always)]
    fn measure(&mut self, rows: usize, row: impl Fn(usize) -> (f64, f64)) {
        self.spread.measure(rows, &row);
        [self.value, self.loss] = match rows {
            1 => [self.spread.mean.centre, 0.0],
            _ => self.kind.measure(&self.spread, rows, row),
        };
    }

    fn weight(&self) -> f64 {
        self.spread.weight
    }

    fn loss(&self) -> f64 {
        self.loss
    }

    fn value(&self) -> f64 {
        self.value
    }

    fn record(&self, _output: u32, _is_leaf: bool, bounds: Bounds, builder: &mut TreeBuilder) {
        builder.means.push(bounds.clip(self.value));
    }
}

impl<L: Loss> Moments for Numbers<L> {
    fn moments(&self) -> usize {
        1
    }

    #[inline(always)]
    fn moment(&self, target: f64) -> (usize, f64) {
        (0, target - self.spread.mean.centre - self.spread.mean.correction)
    }

    #[inline(always)]
    fn binned_moment(&self, bin: BinView, _moment: usize) -> [f64; 3] {
        self.spread.deviations(bin)
    }

    #[inline(always)]
    fn side_loss(&self, weight: f64, moments: &[f64]) -> f64 {
        self.kind.side_loss(&self.spread, weight, moments[0])
    }

    fn allows_any_side(&self) -> bool {
        self.kind.allows_any_side()
    }

    #[inline(always)]
    fn side_values(&self, weight: f64, deviation: f64) -> [f64; 2] {
        [self.value + deviation / weight, self.value - deviation / (self.spread.weight - weight)]
    }
}

impl<L: Loss> Histograms for Numbers<L> {
    fn stored_sums(&self) -> usize {
        3
    }

    fn fill(
        &self,
        samples: Samples<f64>,
        features: [(&[impl BinIndex], usize); LANES],
    ) -> [Histogram; LANES] {
        self.spread.fill(samples, features)
    }

    fn is_stale(&self) -> bool {
        self.spread.is_stale()
    }

    fn renew(&mut self) {
        self.spread.renew();
    }

    #[inline(always)]
    fn add_side_losses<S: Simd>(
        &self,
        simd: S,
        histogram: &Histogram,
        missing_left: bool,
        losses: &mut SideLosses,
    ) {
        self.kind.add_side_losses(simd, &self.spread, histogram, missing_left, losses);
    }

    #[inline(always)]
    fn bound<S: Simd>(&self, simd: S, bin: BinView) -> f64 {
        self.kind.bound(simd, &self.spread, bin)
    }
}

impl<L: Loss> Scan for Numbers<L> {
    type Scratch = L::Scratch;

    fn scanned_values(scratch: &L::Scratch) -> Option<&[SideValues]> {
        L::scanned_values(scratch)
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        lanes: impl Lanes<f64>,
        bin: Option<BinView>,
        scratch: &mut L::Scratch,
        visit: impl FnMut(usize, f64x4<S>),
    ) {
        self.kind.scan(simd, &self.spread, lanes, bin, scratch, visit);
    }
}
