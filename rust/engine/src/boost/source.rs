//! All that a tree asks of its rows. They may be in this process, or in others.

use serde::{Deserialize, Serialize};

use super::data::{Group, Layout, RowBins};
use super::local::Sampler;
use super::sums::{Cell, FixedPoint, power_of_two_below};
use crate::Result;
use crate::runtime::memory;

/// The cells of each group. Within a feature, a finished cell sums the bins up to its own.
pub type Histogram = Vec<Vec<Cell>>;

/// About this many cell updates repay sharing a step among threads.
pub const SHARED_COST: usize = 12_000;

/// A split as shards apply it. Its children take the next two node numbers.
#[derive(Clone, Deserialize, Serialize)]
pub struct Division {
    pub node: usize,
    /// Its place in the layout.
    pub feature: usize,
    /// For each bin, and for at least every byte.
    pub goes_left: Vec<bool>,
}

/// A finished tree, as shards add it to their scores.
#[derive(Deserialize, Serialize)]
pub struct Update {
    /// Each leaf's value, by the number that it got while the rows were divided.
    pub grown_leaves: Vec<(usize, f64)>,
    /// For the rows that the tree did not learn from: its divisions, and the leaves that they make.
    pub divisions: Vec<Division>,
    pub leaves: Vec<(usize, f64)>,
}

/// For each score, the row count of each of its last tree's [`Update::leaves`].
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct LeafRowCounts(pub Vec<Vec<usize>>);

impl LeafRowCounts {
    /// Adds the counts of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), Vec::new());
        self.0.iter_mut().zip(&other.0).for_each(|(totals, counts)| add_counts(totals, counts));
    }
}

/// Adds elementwise. `totals` may start empty.
pub fn add_counts(totals: &mut Vec<usize>, counts: &[usize]) {
    totals.resize(totals.len().max(counts.len()), 0);
    totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
}

/// A shard's number of rows in the root, and its sums of absolute gradients and of hessians.
pub type Magnitudes = [f64; 3];

/// Which quantile of their residuals leaves take.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Quantile {
    pub share: f64,
    weight_scale: f64,
}

impl Quantile {
    pub fn new(share: f64, total_weight: f64) -> Self {
        Self { share, weight_scale: (1u64 << 50) as f64 / power_of_two_below(total_weight) }
    }

    /// A whole number, so that weights add up to the same total in any order.
    pub fn whole_weight(self, weight: f64) -> f64 {
        ((weight * self.weight_scale + 0.5) as i64).max(1) as f64
    }
}

/// The rows of one learner, and one score's gradients. Lists have an item for each training shard.
pub trait Source: Sync {
    /// How many leaves are worth dividing at once, before it is known that all will be split.
    fn most_at_once(&self) -> usize;

    /// Each shard's sum of absolute gradients.
    fn gradient_sizes(&mut self) -> Result<Vec<f64>>;

    /// Starts a tree, with the rows that it draws in node 0.
    fn draw(&mut self, sampler: Option<Sampler>) -> Result<Vec<Magnitudes>>;

    /// Applies divisions. The histograms of the nodes `wanted` will then be read, in that order.
    fn advance(
        &mut self,
        divisions: &[&Division],
        wanted: &[usize],
        fixed_point: FixedPoint,
    ) -> Result<()>;

    /// Comes before the groups of a node's histogram are written.
    fn turn_to(&mut self, node: usize, fixed_point: FixedPoint);

    /// Writes one group of a node's finished histogram.
    fn write(&self, node: usize, group: usize, fixed_point: FixedPoint, cells: &mut [Cell]);

    fn residual_quantiles(&mut self, leaves: &[usize], quantile: Quantile) -> Result<Vec<f64>>;

    fn add_to_scores(&mut self, update: Update);
}

pub fn new_cells(group: &Group) -> Vec<Cell> {
    memory::zeros(group.cells() + RowBins::SPARE_CELLS)
}

/// Lets a histogram serve this layout. It may have served another fold's.
pub fn make_room(histogram: &mut Histogram, layout: &Layout) {
    histogram.resize_with(layout.groups.len(), Vec::new);
    for (group, cells) in layout.groups.iter().zip(histogram) {
        if cells.len() < group.cells() + RowBins::SPARE_CELLS {
            *cells = new_cells(group);
        }
    }
}
