//! Which features are stored together, and where their cells lie in a histogram.
//!
//! The layout changes the speed, never the model.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::Feature;

/// A row's bins for a dense group fill at most half a cache line, and its cells stay in cache.
pub const DENSE_FEATURES: usize = 32;
/// A sparse group's cells stay in cache. Few rows are cheap to pass over again, so their groups are
/// smaller, and threads can share those.
const SPARSE_CELLS: RangeInclusive<usize> = 1 << 12..=1 << 14;
/// Each sparse group costs every row some time and memory.
const MOST_SPARSE_GROUPS: usize = 16;
/// What a row, and each of its entries, costs in a sparse group. A dense feature costs one.
const SPARSE_ROW_COST: f64 = 10.0;
const SPARSE_ENTRY_COST: f64 = 3.0;

#[derive(Clone, Deserialize, Serialize)]
pub struct Layout {
    /// One group after another.
    pub features: Vec<Feature>,
    pub groups: Vec<Group>,
    /// The cells of all groups.
    pub cells: usize,
    /// What it costs to add a row to a histogram.
    pub row_cost: usize,
}

/// Features whose histograms are filled in one pass over the rows.
#[derive(Clone, Deserialize, Serialize)]
pub struct Group {
    pub features: Range<usize>,
    /// Where each feature's cells start, and where the last one's end. Cell 0 sums all the rows.
    pub starts: Vec<u32>,
    /// Whether rows list only the bins that are not their feature's default.
    pub is_sparse: bool,
}

impl Group {
    pub fn cells(&self) -> usize {
        self.starts[self.features.len()] as usize
    }
}

impl Layout {
    pub fn new(features: Vec<Feature>, rows: usize, is_sparse: bool) -> Self {
        let saving = |feature: &Feature| (1.0 - SPARSE_ENTRY_COST * feature.other_share).max(0.0);
        let saves_time = features.iter().map(saving).sum::<f64>() > SPARSE_ROW_COST;
        let (sparse, dense): (Vec<_>, Vec<_>) = features.into_iter().partition(|feature| {
            is_sparse || !feature.bins.fits_byte() || (saves_time && saving(feature) > 0.0)
        });
        let entries: f64 = sparse.iter().map(|feature| feature.other_share).sum();
        let row_cost = dense.len() + (SPARSE_ENTRY_COST * entries) as usize + 2;
        let sparse_cells: usize = sparse.iter().map(|feature| feature.bins.missing() + 1).sum();

        let mut layout = Self { features: Vec::new(), groups: Vec::new(), cells: 0, row_cost };
        layout.add_groups(dense.len().div_ceil(DENSE_FEATURES), dense, false);
        let group_cells = rows.clamp(*SPARSE_CELLS.start(), *SPARSE_CELLS.end());
        let groups = sparse_cells.div_ceil(group_cells).min(MOST_SPARSE_GROUPS).min(sparse.len());
        layout.add_groups(groups, sparse, true);
        layout
    }

    fn add_groups(&mut self, count: usize, features: Vec<Feature>, is_sparse: bool) {
        let (first, len) = (self.features.len(), features.len());
        self.features.extend(features);
        for group in 0..count {
            let features = first + group * len / count..first + (group + 1) * len / count;
            let mut starts = vec![1];
            for feature in &self.features[features.clone()] {
                starts.push(starts[starts.len() - 1] + feature.bins.missing() as u32 + 1);
            }
            let group = Group { features, starts, is_sparse };
            self.cells += group.cells();
            self.groups.push(group);
        }
    }

    pub fn features_of(&self, group: &Group) -> &[Feature] {
        &self.features[group.features.clone()]
    }
}
