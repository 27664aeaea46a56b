//! The rows as boosting keeps them: binned, and in shards that threads or machines can own.

mod columns;
mod features;
mod layout;
mod row_bins;

use columns::bin_columns;
pub use columns::{BinColumn, RowIndex};
pub use features::{Feature, FeatureBins, features_of, sampled_rows};
pub use layout::{Group, Layout};
pub use row_bins::RowBins;
use serde::{Deserialize, Serialize};

use crate::input::Features;

/// Shards never depend on the threads, so neither do sums of floats that are made shard by shard.
pub fn rows_in_each_shard(rows: usize) -> usize {
    let shards = (rows / 2048).clamp(1, 8).max(rows.div_ceil(1 << RowIndex::BITS));
    rows.div_ceil(shards.next_multiple_of(shards.min(2))).max(1)
}

/// The bins of some rows, kept both ways round.
#[derive(Deserialize, Serialize)]
pub struct Shard {
    pub rows: usize,
    /// For each feature of the layout. Dividing a node reads one of these.
    pub columns: Vec<BinColumn>,
    /// For each group of the layout. Histograms read these, so validation rows have none.
    #[serde(skip)]
    pub groups: Vec<RowBins>,
}

impl Shard {
    /// Bins the rows `ids` of `x`, which are in rising order.
    pub fn new(x: Features, ids: &[u32], layout: &Layout, is_training: bool) -> Self {
        let columns = bin_columns(x, ids, layout);
        let mut shard = Self { rows: ids.len(), columns, groups: Vec::new() };
        if is_training {
            shard.add_row_bins(layout);
        }
        shard
    }

    pub fn add_row_bins(&mut self, layout: &Layout) {
        self.groups.extend(layout.groups.iter().map(|group| {
            let columns = &self.columns[group.features.clone()];
            RowBins::new(group, layout.features_of(group), columns, self.rows)
        }));
    }
}
