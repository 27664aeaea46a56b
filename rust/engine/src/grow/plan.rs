//! Choosing among the forms of node. Nothing here changes the tree.

use super::Params;
use crate::criterion::Criterion;
use crate::dataset::runs_of;
use crate::dataset::{Dataset, MAX_BINS, Spacing};
use crate::input::Features;
use crate::model::Node;
use crate::split::{FeatureKind, MAX_SORTED_ROWS, most_ranked_rows};
use crate::targets::{Impurity, Targets};

/// The most sums in one feature's histograms. Many classes or outputs mean fewer bins.
const MAX_SUMS: usize = 1 << 14;

/// Binning does not pay for this many rows or fewer.
const UNBINNED_ROWS: usize = 1024;

/// Sorting one feature costs about as much as keeping this many features in order through a split.
const SORT_COST: usize = 12;

/// Ranking takes up to 12 bytes for each cell, which is not worth it for more cells than this.
const MOST_RANKED_CELLS: usize = 1 << 29;

/// Gathering and sorting one feature costs about as much as copying this many bits of each row.
const RANK_BITS_FOR_DRAWN_FEATURE: usize = 400;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The most bins for a feature, or `None` if nothing is to be binned.
    pub bins: Option<usize>,
    pub features: usize,
    /// How many values a row stores.
    pub cells_per_row: usize,
    /// Whether each node gathers its own features, instead of inheriting them in sorted order.
    stays_on_demand: bool,
    sorted_rows: Option<usize>,
    /// The most rows of a ranked node. Zero if there are none.
    ranked_rows: usize,
    /// The mean size of a leaf, if their number is limited.
    leaf_rows: usize,
}

impl Plan {
    pub fn new<C: Criterion>(
        params: &Params,
        outputs: &[C],
        rows: usize,
        dataset: &Dataset,
    ) -> Self {
        let (x, has_classes) = (dataset.x(), outputs[0].moments() > 1);
        let most_ranked = |ranks| most_ranked_rows(ranks, has_classes);
        let (features, sums) = (x.columns(), outputs.iter().map(C::stored_sums).sum::<usize>());
        let bins = (MAX_SUMS / sums).min(rows / 16).clamp(4, MAX_BINS);
        let is_narrow_draw = params.sorted_rows.is_none()
            && params.max_features.is_some_and(|drawn| drawn.max(1) <= features / SORT_COST);
        let sorted_rows = if is_narrow_draw { Some(MAX_SORTED_ROWS) } else { params.sorted_rows };
        let is_small = rows <= sorted_rows.unwrap_or(UNBINNED_ROWS).min(MAX_SORTED_ROWS);
        let has_no_order = params.is_random || matches!(x, Features::Sparse(_));
        Self {
            bins: (C::IS_ADDITIVE
                && !is_small
                && !has_no_order
                && sums * 4 * bins <= rows.max(MAX_SUMS * 4))
            .then_some(bins),
            features,
            cells_per_row: x.cells().div_ceil(x.rows()),
            stays_on_demand: is_narrow_draw || has_no_order,
            sorted_rows,
            ranked_rows: dataset
                .ranks()
                .map_or(0, most_ranked)
                .min(params.ranked_rows.unwrap_or(usize::MAX)),
            leaf_rows: params.max_leaf_nodes.map_or(1, |leaves| (rows / leaves.max(1)).max(1)),
        }
    }

    /// Whether a node should take its rows' ranks, if their weights allow it.
    pub fn wants_ranks(&self, rows: usize) -> bool {
        rows <= self.ranked_rows
    }

    /// Whether a node without histograms should sort its features once for its whole subtree.
    pub fn wants_order(&self, rows: usize) -> bool {
        !self.stays_on_demand && rows <= self.sorted_rows.unwrap_or(usize::MAX).min(MAX_SORTED_ROWS)
    }

    /// Whether a node of `rows` rows, with `depth_left` more splits allowed, is quicker with
    /// histograms of `sums` sums for each feature than sorted.
    pub fn wants_histograms(&self, rows: usize, sums: usize, depth_left: usize) -> bool {
        // The constants are measured. Sorting is paid once, so it counts for more when little depth
        // is left to share it.
        let depth = depth_left.min(8).min(1 + (rows / self.leaf_rows).max(1).ilog2() as usize);
        let break_even = (400 + sums * 3 / 2) * depth / (depth + 4);
        self.bins.is_some() && rows > self.sorted_rows.unwrap_or(break_even).min(MAX_SORTED_ROWS)
    }
}

/// Whether trees can be grown from ranks, given weights that are whole numbers.
pub fn suits_ranks<C: Criterion>(params: &Params, outputs: &[C], x: Features) -> bool {
    (C::IS_SQUARED_ERROR || outputs[0].moments() == 2)
        && outputs.len() == 1
        && !params.feature_kinds.iter().any(FeatureKind::is_constrained)
        && x.cells() <= MOST_RANKED_CELLS
        && params.ranked_rows.map_or_else(|| !is_too_wide_to_rank(params, x), |rows| rows > 0)
}

/// Dividing a ranked node copies every feature, which cannot pay if nodes search very few of them.
fn is_too_wide_to_rank(params: &Params, x: Features) -> bool {
    const SAMPLED_COLUMNS: usize = 16;
    const SAMPLED_ROWS: usize = 512;
    let drawn = params.max_features.filter(|_| !params.is_random).unwrap_or(x.columns());
    let affordable_bits = drawn.saturating_mul(RANK_BITS_FOR_DRAWN_FEATURE);
    if x.columns() * 16 <= affordable_bits {
        return false;
    }
    let bits = |column: usize| {
        let mut values = vec![0.0; x.rows().min(SAMPLED_ROWS)];
        match x {
            Features::Matrix(x) => x.column(column).read(0..values.len(), &mut values),
            Features::Frame(columns) => columns[column].read(0, &mut values),
            Features::Sparse(_) => {}
        }
        let distinct = runs_of(&values).len();
        if 2 * distinct > values.len() { 16 } else { distinct.max(1).ilog2() as usize + 1 }
    };
    let sampled = (0..SAMPLED_COLUMNS).map(|step| bits(step * x.columns() / SAMPLED_COLUMNS));
    sampled.sum::<usize>() * x.columns() / SAMPLED_COLUMNS > affordable_bits
}

/// Whether one tree gains more from ranks than ranking costs. The limits are measured.
pub fn repays_ranking_alone<C: Criterion>(params: &Params, outputs: &[C], x: Features) -> bool {
    let is_small = x.rows() <= 1 << 13 && (outputs[0].moments() > 1 || x.columns() >= 8);
    is_small || params.is_random || params.ranked_rows.is_some()
}

pub fn spacing(params: &Params, x: Features) -> Spacing {
    // Dividing a node moves every feature, so wide ones pay only if many of them are searched.
    let may_widen = params.max_features.is_none_or(|drawn| x.columns() <= 6 * drawn);
    if params.is_random { Spacing::Computable { may_widen } } else { Spacing::Dense }
}

/// About the most memory that growing a tree takes, in bytes.
pub fn bytes_for_tree(params: &Params, x: Features, targets: Targets) -> usize {
    let (rows, cells, outputs) = (x.rows() as f64, x.cells() as f64, targets.y.columns() as f64);
    let by_depth = params.max_depth.map_or(rows, |depth| (depth.min(64) as f64).exp2());
    let by_count = params.max_leaf_nodes.map_or(rows, |leaves| leaves as f64);
    let leaves = (rows / params.min_samples_leaf.max(1) as f64).min(by_depth).min(by_count);
    // Pieces of the tree, with room to grow, and then the whole.
    let tree = leaves * 3.0 * (2.0 * size_of::<Node>() as f64 + 16.0 * outputs);
    let per_cell = match x {
        Features::Matrix(_) => 2.0,
        Features::Frame(_) => 10.0,
        Features::Sparse(_) => 56.0,
    };
    let sorted = cells / rows * rows.min(MAX_SORTED_ROWS as f64) * 12.0;
    let scans = if targets.impurity == Impurity::AbsoluteError { 400.0 } else { 32.0 };
    // Each thread and each pending node has its own sums for every class.
    let classes = targets.classes.iter().map(|&classes| f64::from(classes)).sum::<f64>() * 400.0;
    (tree + classes + cells * per_cell + sorted + rows * (scans + 8.0 * outputs)) as usize
}
