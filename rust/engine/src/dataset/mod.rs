//! The features as fitting keeps them: bins, binned columns, and sorting.

mod binned_values;
mod bins;
mod breakpoints;
mod edges;
mod grid;
mod network;
mod node_bin_indices;
mod ranking;
mod ranks;
mod row_set;
mod sort;
#[cfg(test)]
mod tests;

pub(crate) use binned_values::{BinnedValues, Binning};
pub(crate) use bins::{BATCH, BinMapper, Bins, MAX_BINS, TILE, sample_rows};
pub(crate) use edges::{Edges, Run, runs_of, threshold_between};
pub(crate) use network::sort_keys;
pub(crate) use node_bin_indices::{BinIndex, NodeBinIndices, with_bin_indices};
pub(crate) use ranking::{RankedFeature, Spacing, rank_of_single};
pub(crate) use ranks::Ranks;
pub(crate) use row_set::RowSet;
pub(crate) use sort::{Buckets, MISSING_RANK, Sorter};

use crate::input::{Features, Table};

/// X, decoded and perhaps binned or ranked, once for any number of trees. It never changes: each
/// tree reorders a copy of its own rows.
pub struct Dataset<'a> {
    x: Features<'a>,
    /// `None` if X is sparse.
    table: Option<Table<'a>>,
    /// Each feature's bin edges. Empty unless all rows are `binned`.
    bin_mappers: Vec<BinMapper>,
    binned: Option<BinnedValues>,
    ranks: Option<Ranks>,
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(x: Features<'a>) -> Self {
        Self { x, table: Table::of(x), bin_mappers: Vec::new(), binned: None, ranks: None }
    }

    /// Bins all rows of a dense X. Otherwise each tree that wants bins makes its own, which spares
    /// a lone tree a copy.
    pub(crate) fn with_bins(mut self, binning: Binning) -> Self {
        if let Some(table) = &self.table {
            let ids: Vec<u32> = (0..self.x.rows() as u32).collect();
            self.bin_mappers = binning.bin_mappers(table, &ids);
            self.binned = Some(BinnedValues::new(table, &ids, &self.bin_mappers));
        }
        self
    }

    /// Ranks all rows of a dense X, unless a feature has too many distinct values.
    pub(crate) fn with_ranks(self, spacing: Spacing) -> Self {
        Self {
            ranks: self.table().and_then(|table| Ranks::new(table, self.x.rows(), spacing)),
            ..self
        }
    }

    pub(crate) fn ranks(&self) -> Option<&Ranks> {
        self.ranks.as_ref()
    }

    pub fn x(&self) -> &Features<'a> {
        &self.x
    }

    pub(crate) fn table(&self) -> Option<&Table<'a>> {
        self.table.as_ref()
    }

    /// The bin indices of the rows `ids`, which are in rising order. `None` if X is sparse.
    pub(crate) fn binned_rows(&self, ids: &[u32], binning: Binning) -> Option<BinnedValues> {
        let table = self.table()?;
        Some(match &self.binned {
            Some(binned) => binned.select(ids),
            None => BinnedValues::new(table, ids, &binning.bin_mappers(table, ids)),
        })
    }
}
