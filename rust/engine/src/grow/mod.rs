//! Fitting a tree: from checked input to a [`Tree`].

mod grower;
mod order;
mod plan;
#[cfg(test)]
mod tests;
mod worker;

use grower::{Form, Grower};
pub(crate) use plan::bytes_for_tree;
use plan::{Plan, repays_ranking_alone, spacing, suits_ranks};
use serde::Deserialize;

use crate::Result;
use crate::criterion::Criterion;
use crate::dataset::{Binning, Dataset};
use crate::error::require;
use crate::input::Features;
use crate::model::{Tree, TreeBuilder};
use crate::runtime::memory::require_room;
use crate::runtime::parallel::Threads;
use crate::runtime::progress::Progress;
pub use crate::split::FeatureKind;
use crate::split::{
    BinnedNode, OnDemandNode, RowsMut, SHARED_CELLS, Source, count_bits_if_rankable,
};
use crate::targets::{Job, Targets, Training};

/// The rules of growth, with the meanings of scikit-learn's parameters.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Params {
    pub max_depth: Option<usize>,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    pub min_weight_fraction_leaf: f64,
    pub max_leaf_nodes: Option<usize>,
    pub max_features: Option<usize>,
    pub min_impurity_decrease: f64,
    /// Whether each feature offers one random split instead of all.
    pub is_random: bool,
    /// One for each feature, or none if all are numbers without a monotonic constraint.
    pub feature_kinds: Vec<FeatureKind>,
    /// If the rows are aggregated, how many rows they stand for. `min_rows` of
    /// [`FeatureKind::Category`] then counts those rows, shared among the categories by weight.
    pub total_count: Option<f64>,
    pub seed: u64,
    /// Overrides the size up to which nodes are sorted. It changes the speed, never the tree.
    pub sorted_rows: Option<usize>,
    /// Has nodes ranked up to this size, where they can be. It too never changes the tree.
    pub ranked_rows: Option<usize>,
}

impl Params {
    /// How many categories a feature has, unless it holds numbers.
    fn categories(&self, feature: usize) -> Option<usize> {
        match self.feature_kinds.get(feature) {
            Some(&FeatureKind::Category { categories, .. }) => Some(categories as usize),
            _ => None,
        }
    }
}

/// What a tree is to learn and how, apart from its features.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub targets: Targets<'a>,
    pub params: &'a Params,
    pub threads: Threads,
    pub progress: &'a Progress,
}

impl Fit<'_> {
    /// Grows the exact greedy tree.
    pub fn tree(self, x: Features) -> Result<Tree> {
        let Self { targets, params, progress, .. } = self;
        let builder = self.run(x, 1, || targets.run(LoneGrowth { x, params, progress }))?;
        Tree::new(x.columns(), targets.task(), builder)
    }

    /// Prepares X for several fits like this one.
    pub fn dataset<'x>(self, x: Features<'x>) -> Result<Dataset<'x>> {
        self.run(x, 1, || self.targets.run(Preparation { x, params: self.params }))
    }

    /// Grows the exact greedy tree from features that other fits share.
    pub fn tree_of_dataset(self, dataset: &Dataset) -> Result<Tree> {
        let Self { targets, params, progress, .. } = self;
        let builder =
            self.run(*dataset.x(), 1, || targets.run(Growth { dataset, params, progress }))?;
        Tree::new(dataset.x().columns(), targets.task(), builder)
    }

    /// Checks the input and the memory, and then runs `job`, which grows so many `trees`, on the
    /// fit's threads.
    pub(crate) fn run<R: Send>(
        self,
        x: Features,
        trees: usize,
        job: impl FnOnce() -> Result<R> + Send,
    ) -> Result<R> {
        check_input(x, self.targets, self.params)?;
        let job = || {
            require_room(bytes_for_tree(self.params, x, self.targets));
            job()
        };
        self.threads.run(x.cells().saturating_mul(trees) >= SHARED_CELLS / 2, job)
    }
}

fn check_input(x: Features, targets: Targets, params: &Params) -> Result<()> {
    check_features(x, targets.y.rows(), &params.feature_kinds)?;
    if params.feature_kinds.iter().any(FeatureKind::is_constrained) {
        require!(targets.y.columns() == 1, "monotonic_cst cannot be used with multiple outputs");
        require!(
            targets.classes.iter().all(|&classes| classes <= 2),
            "monotonic_cst cannot be used with multiclass targets: y has {} classes",
            targets.classes[0]
        );
    }
    Ok(())
}

/// Checks that X can be fitted to so many `targets`.
pub(crate) fn check_features(
    x: Features,
    targets: usize,
    feature_kinds: &[FeatureKind],
) -> Result<()> {
    let (rows, features, limit) = (x.rows(), x.columns(), i32::MAX as usize);
    require!(
        rows > 0 && features > 0,
        "X must have at least one row and one feature, but is {rows} x {features}"
    );
    require!(
        rows.max(features) <= limit,
        "X is {rows} x {features}, past the limit of {limit} rows or features"
    );
    require!(targets == rows, "X has {rows} rows but y has {targets}");
    if let Features::Sparse(sparse) = x {
        sparse.check_features()?;
    }
    require!(
        feature_kinds.is_empty() || feature_kinds.len() == x.columns(),
        "each feature needs its kind"
    );
    let has_categories = feature_kinds
        .iter()
        .any(|feature_kind| matches!(feature_kind, FeatureKind::Category { .. }));
    require!(
        !(has_categories && matches!(x, Features::Sparse(_))),
        "categorical_features cannot be used with sparse input"
    );
    Ok(())
}

struct Preparation<'a, 'x> {
    x: Features<'x>,
    params: &'a Params,
}

impl<'x> Job for Preparation<'_, 'x> {
    type Output = Dataset<'x>;

    fn run<C: Criterion>(self, training: Training<C::Target>, outputs: Vec<C>) -> Dataset<'x> {
        let rows = training.ids.len();
        let is_ranked =
            repays_ranking_alone(self.params, &outputs, self.x) && training.has_whole_weights();
        prepare(self.x, self.params, &outputs, rows, is_ranked)
    }
}

/// A dataset for several trees of about this many `rows`. Ranking needs weights that are whole.
pub(crate) fn prepare<'x, C: Criterion>(
    x: Features<'x>,
    params: &Params,
    outputs: &[C],
    rows: usize,
    may_rank: bool,
) -> Dataset<'x> {
    let mut dataset = Dataset::new(x);
    if may_rank && suits_ranks(params, outputs, x) {
        dataset = dataset.with_ranks(spacing(params, x));
    }
    let (plan, categories) =
        (Plan::new(params, outputs, rows, &dataset), &|feature| params.categories(feature));
    match plan.bins.filter(|_| !plan.wants_ranks(rows)) {
        Some(max_bins) => dataset.with_bins(Binning { max_bins, categories }),
        None => dataset,
    }
}

/// Grows a tree that shares its dataset with no other.
struct LoneGrowth<'a> {
    x: Features<'a>,
    params: &'a Params,
    progress: &'a Progress,
}

impl Job for LoneGrowth<'_> {
    type Output = TreeBuilder;

    fn run<C: Criterion>(self, training: Training<C::Target>, outputs: Vec<C>) -> TreeBuilder {
        let Self { x, params, progress } = self;
        let mut dataset = Dataset::new(x);
        if suits_ranks(params, &outputs, x)
            && repays_ranking_alone(params, &outputs, x)
            && training.has_whole_weights()
        {
            dataset = dataset.with_ranks(spacing(params, x));
        }
        Growth { dataset: &dataset, params, progress }.run(training, outputs)
    }
}

pub(crate) struct Growth<'a> {
    pub dataset: &'a Dataset<'a>,
    pub params: &'a Params,
    pub progress: &'a Progress,
}

impl Job for Growth<'_> {
    type Output = TreeBuilder;

    fn run<C: Criterion>(
        self,
        mut training: Training<C::Target>,
        mut outputs: Vec<C>,
    ) -> TreeBuilder {
        let Self { dataset, params, progress } = self;
        let plan = Plan::new(params, &outputs, training.ids.len(), dataset);
        let Training { ids, targets, weights, units } = &mut training;
        let is_weighted = weights.is_some();
        let rows = RowsMut { ids, targets, weights: weights.as_deref_mut() };
        progress.start(params.max_leaf_nodes.unwrap_or(rows.ids.len()));

        let categories = &|feature| params.categories(feature);
        let is_ranked = plan.wants_ranks(rows.ids.len())
            && dataset.ranks().is_some_and(|ranks| {
                count_bits_if_rankable(rows.samples(), ranks, &outputs[0]).is_some()
            });
        let binning =
            plan.bins.filter(|_| !is_ranked).map(|max_bins| Binning { max_bins, categories });
        let mut binned = binning.and_then(|binning| dataset.binned_rows(rows.ids, binning));
        let root = match dataset.table().zip(binned.as_mut()) {
            Some((table, binned)) => {
                Form::Binned(Box::new(BinnedNode::root(table, rows, &outputs, binned)))
            }
            None => Form::OnDemand(Box::new(OnDemandNode::new(rows, Source::of(dataset)))),
        };
        root.measure(&mut outputs);
        let grower = Grower::new(dataset, params, plan, outputs, is_weighted, *units, progress);
        let mut builder = match params.max_leaf_nodes {
            None => order::depth_first(&grower, grower.pending_root(root)),
            Some(leaves) => order::best_first(&grower, grower.pending_root(root), leaves),
        };
        units.restore(&mut builder);
        builder
    }
}
