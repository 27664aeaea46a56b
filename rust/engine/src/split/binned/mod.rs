//! Large nodes: bin indices and histograms.

mod bin_split;
mod categories;
mod column;
mod divide;
mod edges;
mod refine;
mod sorted_bins;

use categories::BinnedCategories;
pub(super) use column::BinnedColumn;
use column::fill;
use refine::Refiner;

use super::{
    MAX_SORTED_ROWS, OnDemandNode, RowsMut, SHARED_CELLS, SortedNode, Source, SplitCandidate,
    SplitContext,
};
use crate::criterion::{Criterion, LANES, Samples};
use crate::dataset::{BinnedValues, NodeBinIndices, RowSet};
use crate::input::Table;
use crate::runtime::parallel;

pub struct BinnedNode<'a, C: Criterion> {
    x: &'a Table<'a>,
    rows: RowsMut<'a, C::Target>,
    /// Features found to be constant are dropped.
    columns: Vec<BinnedColumn<'a>>,
    pub outputs: Vec<C>,
    /// Whether the node may be split.
    pub is_open: bool,
    /// Whether the columns have histograms.
    pub is_filled: bool,
    /// Whether the last search, here or at the parent, sorted too many rows for bins to have paid.
    was_costly: bool,
}

pub struct BinnedSplit {
    pub candidate: SplitCandidate,
    left: RowSet,
}

impl BinnedSplit {
    fn new(
        candidate: SplitCandidate,
        has_missing: bool,
        left: RowSet,
        rows: usize,
    ) -> Option<Self> {
        Some(Self { candidate: candidate.with_sizes(has_missing, left.count(), rows)?, left })
    }
}

impl<'a, C: Criterion> BinnedNode<'a, C> {
    pub fn root(
        x: &'a Table<'a>,
        rows: RowsMut<'a, C::Target>,
        outputs: &[C],
        binned: &'a mut BinnedValues,
    ) -> Self {
        // Here and in the other entry points, this drops the rest for non-additive criteria.
        assert!(C::IS_ADDITIVE, "only sums can be binned");
        let columns = (0..).zip(&binned.bins).zip(binned.bin_indices.chunks_mut(rows.ids.len()));
        let columns = columns.map(|((feature, bins), bin_indices)| BinnedColumn {
            feature,
            bins: bins.clone(),
            bin_indices: NodeBinIndices::Bytes(bin_indices),
            histograms: Vec::new(),
            crowding: 0.0,
        });
        let mut root = Self { columns: columns.collect(), ..Self::new(x, rows, outputs) };
        root.measure();
        root
    }

    fn new(x: &'a Table<'a>, rows: RowsMut<'a, C::Target>, parent: &[C]) -> Self {
        Self {
            x,
            rows,
            columns: Vec::new(),
            outputs: parent.to_vec(),
            is_open: false,
            is_filled: false,
            was_costly: false,
        }
    }

    fn measure(&mut self) {
        self.rows.samples().measure(&mut self.outputs, self.rows.ids.len(), |row| row);
    }

    pub fn len(&self) -> usize {
        self.rows.ids.len()
    }

    pub fn is_pure(&self) -> bool {
        self.rows.samples().are_alike(0..self.len())
    }

    fn is_large(&self) -> bool {
        self.len() * self.columns.len() >= SHARED_CELLS
    }

    /// The mean number of sums in a feature's histograms, which is what scanning them costs. After
    /// a costly search it is inflated, so that any node small enough to be sorted is sorted.
    pub fn sums_per_feature(&self) -> usize {
        if self.was_costly {
            return 2 * MAX_SORTED_ROWS;
        }
        let bins: usize = self.columns.iter().map(|column| column.bins.len()).sum();
        bins * self.outputs.iter().map(C::scanned_sums).sum::<usize>() / self.columns.len().max(1)
    }

    pub fn into_sorted(self) -> SortedNode<'a, C::Target> {
        SortedNode::from_bin_indices(self.rows.freeze(self.x), &self.columns)
    }

    pub fn samples(&self) -> Samples<'_, C::Target> {
        self.rows.samples()
    }

    pub fn into_on_demand(self) -> OnDemandNode<'a, C::Target> {
        OnDemandNode::new(self.rows, Source::Dense(self.x))
    }

    pub fn best_split(&mut self, context: &SplitContext) -> Option<BinnedSplit> {
        assert!(C::IS_ADDITIVE);
        let is_large = self.is_large();
        let rows = self.rows.view(self.x);
        if !self.is_filled {
            self.outputs.iter_mut().for_each(C::renew);
            parallel::map(is_large, self.columns.chunks_mut(LANES), |columns| {
                fill(rows, &self.outputs, columns)
            });
            self.is_filled = true;
        }
        self.columns.retain(|column| !column.is_constant(rows));
        let (outputs, cells) = (&self.outputs, rows.ids.len() * self.columns.len());
        let mut drawn: Vec<_> = self.columns.iter_mut().collect();
        context.draw(&mut drawn, |column| column.feature);

        let categorical = drawn.extract_if(.., |column| context.category(column.feature).is_some());
        let categorical =
            parallel::map(is_large && !context.feature_kinds.is_empty(), categorical, |column| {
                (BinnedCategories::search(rows, outputs, column, context), &*column)
            });
        let known =
            categorical.iter().map(|(categories, _)| categories.gain).fold(f64::MIN, f64::max);
        let numeric = Refiner { rows, outputs, context, is_large }.search(drawn, known);
        self.was_costly = numeric.iter().map(|found| found.sorted_rows).sum::<usize>() * 6 > cells;

        let entries = numeric.iter().map(|found| (found.column.feature, found.best_gain()));
        let entries = entries.chain(
            categorical.iter().map(|(categories, column)| (column.feature, categories.gain)),
        );
        let (features, gains): (Vec<_>, Vec<_>) = entries.unzip();
        let (winner, floor) = context.winner(features.into_iter(), &gains)?;
        match winner.checked_sub(numeric.len()).map(|index| &categorical[index]) {
            Some((categories, column)) => categories.split(column, context),
            None => numeric[winner].split(rows, floor),
        }
    }
}
