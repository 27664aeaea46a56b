//! Finding a node's best split, exactly, and dividing its rows.
//!
//! Large nodes are [`BinnedNode`]s, searched through histograms. Small ones are [`SortedNode`]s,
//! scanned row by row. [`OnDemandNode`]s serve where neither suits. All compare the same splits,
//! under one [`SplitContext`], so the choice between them changes the speed and never the tree.

mod binned;
mod categorical;
mod context;
mod draw;
mod on_demand;
mod ranked;
mod row_order;
mod rows;
mod scan;
mod sorted;
mod threshold;

pub use binned::{BinnedNode, BinnedSplit};
use categorical::Groups;
pub use context::{FeatureKind, Limits, SplitContext};
use draw::Draw;
pub use on_demand::{OnDemandNode, OnDemandSearcher, Source};
pub use ranked::{
    RankedDivider, RankedNode, RankedSearcher, count_bits_if_rankable, most_ranked_rows,
};
use row_order::RowOrder;
pub use rows::{Rows, RowsMut};
use scan::Scanner;
pub use sorted::{Divider, MAX_SORTED_ROWS, Searcher, SortedNode, SortedSplit};
use threshold::Threshold;
pub use threshold::missing_sides;

use crate::model::Rule;

/// Work on fewer cells (rows times features) than this is not worth sharing among threads.
pub const SHARED_CELLS: usize = 1 << 15;

/// As `!=`, except that two missing values are equal.
#[inline(always)]
fn differ(a: f64, b: f64) -> bool {
    a != b && !(a.is_nan() && b.is_nan())
}

/// A split and its gain.
pub struct SplitCandidate {
    pub rule: Rule,
    /// The categories that go left, in rising order. Empty if the rule has a threshold.
    pub categories: Vec<u32>,
    pub gain: f64,
}

impl SplitCandidate {
    #[inline]
    fn sends_left(&self, value: f64) -> bool {
        match self.categories[..] {
            [] => (value <= self.rule.threshold) | (self.rule.missing_left & value.is_nan()),
            _ => value >= 0.0 && self.categories.binary_search(&(value as u32)).is_ok(),
        }
    }

    /// Sends missing values to the larger side if the node has none. Both sides have rows unless
    /// another thread is changing the caller's array.
    fn with_sizes(mut self, has_missing: bool, left_rows: usize, rows: usize) -> Option<Self> {
        if self.categories.is_empty() {
            self.rule.met_missing = has_missing;
            self.rule.missing_left |= !has_missing && 2 * left_rows > rows;
        }
        (0 < left_rows && left_rows < rows).then_some(self)
    }
}
