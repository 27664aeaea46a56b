//! What makes a split good.
//!
//! A node's *loss* is its weight times its impurity, and a split's *gain* is the loss that it
//! removes. A [`Criterion`] describes one output of one node; gains add up over outputs.

mod classes;
mod histogram;
mod impurity;
mod numbers;
mod samples;
mod tally;
#[cfg(test)]
mod tests;

use fearless_simd::{Simd, f64x4};

pub use classes::Classes;
pub use histogram::{BinView, Histogram, Plane, SideLosses};
pub use impurity::{Entropy, Gini, Impurity};
pub use numbers::{AbsoluteError, Numbers, Poisson, SquaredError};
pub use samples::{LANES, Lanes, Samples};

use crate::dataset::BinIndex;
use crate::model::TreeBuilder;

/// Subtracting float histograms leaves rounding errors in proportion to the sums that were first
/// filled. A histogram is filled anew once its node is this many times smaller than those.
const STALE_RATIO: f64 = 1024.0;

/// The range that monotonic constraints leave for a node's value.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub lowest: f64,
    pub highest: f64,
}

impl Bounds {
    pub const NONE: Self = Self { lowest: f64::NEG_INFINITY, highest: f64::INFINITY };

    #[inline(always)]
    pub fn clip(self, value: f64) -> f64 {
        value.max(self.lowest).min(self.highest)
    }
}

/// For each lane, what the left and the right side of a split would predict.
pub type SideValues = [[f64; 2]; LANES];

/// The mean impurity of a node's outputs.
pub fn impurity_of<C: NodeStatistics>(outputs: &[C]) -> f64 {
    outputs.iter().map(C::loss).sum::<f64>() / (outputs[0].weight() * outputs.len() as f64)
}

/// All that growing a tree asks of a loss. Each part serves one job.
pub trait Criterion: Moments + Histograms + Scan {}

impl<C: Moments + Histograms + Scan> Criterion for C {}

/// Describing a node, and recording what it predicts.
pub trait NodeStatistics: Clone + Send + Sync {
    /// Whether a side's loss follows from sums over its rows. If not, there are no histograms,
    /// scans take whole nodes, and [`Moments::side_loss`] is only a guide.
    const IS_ADDITIVE: bool;
    /// Whether the loss is a squared error: of the targets, or of an indicator for each class.
    const IS_SQUARED_ERROR: bool;
    type Target: Copy + Default + PartialEq + Send + Sync;

    /// Tells whether rows will have weights.
    fn set_weighted(&mut self, _is_weighted: bool) {}
    /// Describes a new node. `row` gives the target and weight of each of its `rows`.
    fn measure(&mut self, rows: usize, row: impl Fn(usize) -> (Self::Target, f64));
    /// Describes the rest of this node once `part` is taken away, if that can be done exactly.
    fn remove(&mut self, _part: &Self) -> bool {
        false
    }
    fn weight(&self) -> f64;
    fn loss(&self) -> f64;
    /// What monotonic constraints apply to: the mean, the median, or the last class's share.
    fn value(&self) -> f64;
    /// Adds what the node predicts to `builder`.
    fn record(&self, output: u32, is_leaf: bool, bounds: Bounds, builder: &mut TreeBuilder);
}

/// Judging a group of rows by its sums, as categories and monotonic constraints need.
pub trait Moments: NodeStatistics {
    /// How many *moments* describe a group of rows: a weight for each class, or else one sum of
    /// deviations from the node's mean.
    fn moments(&self) -> usize;
    /// The moment that a row adds to, and how much for each unit of its weight.
    fn moment(&self, target: Self::Target) -> (usize, f64);
    /// A moment to the left of a bin, inside it, and to its right.
    fn binned_moment(&self, bin: BinView, moment: usize) -> [f64; 3];
    /// A side's loss, which may omit a sum over its rows, since that cancels from every gain.
    /// Infinite if no such side is allowed.
    fn side_loss(&self, weight: f64, moments: &[f64]) -> f64;
    /// Whether no side of this node has an infinite loss.
    fn allows_any_side(&self) -> bool {
        true
    }
    /// Both sides' values, given the left side's weight and last moment.
    fn side_values(&self, weight: f64, moment: f64) -> [f64; 2];
}

/// Filling histograms, scoring their edges, and bounding the gain inside their bins.
pub trait Histograms: NodeStatistics {
    /// How many sums a histogram stores for each bin.
    fn stored_sums(&self) -> usize;
    /// The cost of this node's histograms for each bin, in sums.
    fn scanned_sums(&self) -> usize {
        self.stored_sums()
    }
    /// The histograms of [`LANES`] features, each given as its bin indices and its number of bins.
    fn fill(
        &self,
        samples: Samples<Self::Target>,
        features: [(&[impl BinIndex], usize); LANES],
    ) -> [Histogram; LANES];
    /// Whether histograms derived from an ancestor's by subtraction are too imprecise here.
    fn is_stale(&self) -> bool;
    /// Makes this node the baseline for its histograms' sums and for [`Self::is_stale`]. The
    /// histograms must then be filled anew.
    fn renew(&mut self);

    /// Adds the loss on each side of every bin edge to `losses`.
    fn add_side_losses<S: Simd>(
        &self,
        simd: S,
        histogram: &Histogram,
        missing_left: bool,
        losses: &mut SideLosses,
    );
    /// An upper bound on the gain of any split inside the bin.
    fn bound<S: Simd>(&self, simd: S, bin: BinView) -> f64;
}

/// Scoring every split through rows that are in order.
pub trait Scan: NodeStatistics {
    /// Working memory for [`Self::scan`].
    type Scratch: Default + Send;

    /// Both sides' values at each split of the last scan, or `None` if moments give them.
    fn scanned_values(_scratch: &Self::Scratch) -> Option<&[SideValues]> {
        None
    }

    /// Calls `visit` with each position but the last, and the gains of splitting after it.
    /// The lanes hold the node's first rows, or else the rows of `bin`.
    fn scan<S: Simd>(
        &self,
        simd: S,
        lanes: impl Lanes<Self::Target>,
        bin: Option<BinView>,
        scratch: &mut Self::Scratch,
        visit: impl FnMut(usize, f64x4<S>),
    );
}
