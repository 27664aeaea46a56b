//! One step of growth: when a node stops, and how it becomes two.

use super::Params;
use super::plan::Plan;
use super::worker::Worker;
use crate::criterion::{Bounds, Criterion, Samples};
use crate::dataset::{Dataset, Ranks};
use crate::runtime::cancel;
use crate::runtime::progress::Progress;
use crate::runtime::random::Seed;
use crate::split::{
    BinnedNode, BinnedSplit, FeatureKind, Limits, OnDemandNode, RankedNode, SortedNode,
    SortedSplit, SplitCandidate, SplitContext, count_bits_if_rankable,
};
use crate::targets::Units;

/// A smaller node's whole subtree is soon done, so it need not look for a reason to stop.
const CHECKED_ROWS: usize = 8;

/// Where a node is. Its seed follows from its path alone, whatever order nodes are grown in.
#[derive(Clone, Copy)]
pub struct Place {
    /// How many rows are in leaves to the left of the node.
    rows_before: usize,
    depth: usize,
    seed: Seed,
    pub bounds: Bounds,
}

impl Place {
    /// A key that sorts nodes into preorder.
    pub fn preorder(self) -> (usize, usize) {
        (self.rows_before, self.depth)
    }

    fn children(self, left_rows: usize) -> [Self; 2] {
        let child = |branch, rows_before| Self {
            rows_before,
            depth: self.depth + 1,
            seed: self.seed.branch(branch),
            ..self
        };
        [child(0, self.rows_before), child(1, self.rows_before + left_rows)]
    }
}

/// A node that has not been searched yet.
pub struct PendingNode<'a, C: Criterion> {
    pub place: Place,
    form: Form<'a, C>,
}

pub enum Form<'a, C: Criterion> {
    Binned(Box<BinnedNode<'a, C>>),
    Sorted(Box<SortedNode<'a, C::Target>>),
    OnDemand(Box<OnDemandNode<'a, C::Target>>),
    Ranked(Box<RankedNode<'a, C::Target>>),
}

impl<C: Criterion> Form<'_, C> {
    fn rows(&self) -> usize {
        match self {
            Self::Binned(node) => node.len(),
            Self::Sorted(node) => node.len(),
            Self::OnDemand(node) => node.len(),
            Self::Ranked(node) => node.len(),
        }
    }

    /// Makes `outputs` describe the node.
    #[inline]
    pub fn measure(&self, outputs: &mut [C]) {
        match self {
            Self::Binned(node) => outputs.clone_from_slice(&node.outputs),
            Self::Sorted(node) => node.measure(outputs),
            Self::OnDemand(node) => node.samples().measure(outputs, node.len(), |row| row),
            Self::Ranked(node) => node.measure(outputs),
        }
    }
}

impl<C: Criterion> PendingNode<'_, C> {
    pub fn rows(&self) -> usize {
        self.form.rows()
    }
}

/// A node and the split that it will take.
pub struct SplitNode<'a, C: Criterion> {
    place: Place,
    form: SplitForm<'a, C>,
}

enum SplitForm<'a, C: Criterion> {
    Binned(Box<BinnedNode<'a, C>>, BinnedSplit),
    Sorted(Box<SortedNode<'a, C::Target>>, SortedSplit),
    /// With the number of rows that go left.
    OnDemand(Box<OnDemandNode<'a, C::Target>>, SplitCandidate, usize),
    Ranked(Box<RankedNode<'a, C::Target>>, SplitCandidate, usize),
}

impl<C: Criterion> SplitNode<'_, C> {
    #[inline]
    pub fn candidate(&self) -> &SplitCandidate {
        match &self.form {
            SplitForm::Binned(_, BinnedSplit { candidate, .. })
            | SplitForm::Sorted(_, SortedSplit { candidate, .. })
            | SplitForm::OnDemand(_, candidate, _)
            | SplitForm::Ranked(_, candidate, _) => candidate,
        }
    }
}

pub struct Grower<'a, C> {
    dataset: &'a Dataset<'a>,
    /// Describes the root.
    outputs: Vec<C>,
    pub plan: Plan,
    limits: Limits,
    feature_kinds: &'a [FeatureKind],
    /// Whether any feature's rare categories are pooled.
    pools: bool,
    pub progress: &'a Progress,
    max_depth: usize,
    min_rows_to_split: usize,
    min_gain: f64,
    seed: Seed,
}

impl<'a, C: Criterion> Grower<'a, C> {
    pub fn new(
        dataset: &'a Dataset<'a>,
        params: &'a Params,
        plan: Plan,
        root: Vec<C>,
        is_weighted: bool,
        units: Units,
        progress: &'a Progress,
    ) -> Self {
        let (weight, features) = (root[0].weight(), plan.features);
        let min_weight = params.min_weight_fraction_leaf * weight;
        // Sums of weights are rounded, which must not decide a side that is exactly heavy enough.
        let (min_rows, min_weight) = if is_weighted {
            (0, min_weight * (1.0 - 1e-12))
        } else {
            (min_weight.ceil() as usize, 0.0)
        };
        let min_rows = min_rows.max(params.min_samples_leaf).max(1);
        let max_features = params.max_features.unwrap_or(features).max(1);
        Self {
            dataset,
            plan,
            limits: Limits {
                min_rows,
                min_weight,
                features,
                max_features,
                is_random: params.is_random,
                weight_per_count: params.total_count.map(|count| weight / count),
            },
            feature_kinds: &params.feature_kinds,
            pools: params
                .feature_kinds
                .iter()
                .any(|kind| matches!(kind, FeatureKind::Category { min_rows: 2.., .. })),
            progress,
            max_depth: params.max_depth.unwrap_or(usize::MAX),
            min_rows_to_split: params.min_samples_split.max(min_rows.saturating_mul(2)),
            min_gain: units.scale_impurity(params.min_impurity_decrease)
                * weight
                * root.len() as f64,
            seed: Seed(params.seed).branch(0),
            outputs: root,
        }
    }

    pub fn worker(&self) -> Worker<'a, C> {
        Worker::new(self.outputs.clone(), self.progress)
    }

    pub fn pending_root(&self, mut root: Form<'a, C>) -> PendingNode<'a, C> {
        if let Form::Binned(root) = &mut root {
            root.is_open = self.may_split(root.len(), 0) && !root.is_pure();
        }
        PendingNode {
            place: Place { rows_before: 0, depth: 0, seed: self.seed, bounds: Bounds::NONE },
            form: root,
        }
    }

    fn may_split(&self, rows: usize, depth: usize) -> bool {
        depth < self.max_depth && rows >= self.min_rows_to_split
    }

    /// Searches a pending node, and leaves `worker` ready to record it. `None` means a leaf.
    #[inline]
    pub fn examine(
        &self,
        pending_node: PendingNode<'a, C>,
        worker: &mut Worker<'a, C>,
    ) -> Option<SplitNode<'a, C>> {
        let PendingNode { place, form } = pending_node;
        form.measure(&mut worker.outputs);
        (worker.rows, worker.bounds) = (form.rows(), place.bounds);
        if worker.rows >= CHECKED_ROWS {
            cancel::checkpoint();
        }
        let context = SplitContext::new(
            self.limits,
            self.feature_kinds,
            &worker.outputs,
            place.bounds,
            place.seed,
        );
        let form = match self.open(form, place.depth, worker)? {
            Form::Binned(mut node) => {
                let split = self.search(context, |context| node.best_split(context))?;
                SplitForm::Binned(node, split)
            }
            Form::OnDemand(mut node) => {
                let (candidate, left_rows) = self.search(context, |context| {
                    worker.on_demand.best_split(&mut node, &worker.outputs, context)
                })?;
                SplitForm::OnDemand(node, candidate, left_rows)
            }
            Form::Ranked(mut node) => {
                // This spares compiling the search for absolute error.
                assert!(C::IS_ADDITIVE);
                let split = node.is_open().then(|| {
                    self.search(context, |context| {
                        worker.ranked.best_split(&mut node, &worker.outputs, context)
                    })
                });
                let Some((candidate, left_rows)) = split.flatten() else {
                    worker.ranked_divider.recycle(node);
                    return None;
                };
                SplitForm::Ranked(node, candidate, left_rows)
            }
            Form::Sorted(mut node) => {
                let split = node.is_open().then(|| {
                    self.search(context, |context| {
                        worker.searcher.best_split(&mut node, &worker.outputs, context)
                    })
                });
                let Some(split) = split.flatten() else {
                    worker.divider.recycle(node);
                    return None;
                };
                SplitForm::Sorted(node, split)
            }
        };
        // Splits of no gain are taken by default, or XOR could never be learned.
        let split_node = SplitNode { place, form };
        (self.min_gain == 0.0 || split_node.candidate().gain + context.tolerance >= self.min_gain)
            .then_some(split_node)
    }

    /// Pooling can leave a feature with nothing to split, though its categories vary. So that this
    /// does not end the node, twice as many features are drawn until some split is found.
    #[inline(always)]
    fn search<R>(
        &self,
        mut context: SplitContext,
        mut best_split: impl FnMut(&SplitContext) -> Option<R>,
    ) -> Option<R> {
        loop {
            let split = best_split(&context);
            if split.is_some() || !self.pools || context.limits.max_features >= self.limits.features
            {
                return split;
            }
            context.limits.max_features *= 2;
        }
    }

    /// The node in the form that is quickest to search, unless it cannot be split.
    #[inline]
    fn open(
        &self,
        form: Form<'a, C>,
        depth: usize,
        worker: &mut Worker<'a, C>,
    ) -> Option<Form<'a, C>> {
        let sorted = match form {
            Form::Sorted(_) | Form::Ranked(_) => return Some(form),
            Form::Binned(node) => {
                node.is_open.then_some(())?;
                if let Some(ranks) = self.ranks_for(node.samples()) {
                    return self.rank(node.into_on_demand(), ranks, worker);
                }
                let (sums, depth_left) = (node.sums_per_feature(), self.max_depth - depth);
                if node.is_filled || self.plan.wants_histograms(node.len(), sums, depth_left) {
                    return Some(Form::Binned(node));
                } else if !self.plan.wants_order(node.len()) {
                    return Some(Form::OnDemand(Box::new(node.into_on_demand())));
                }
                node.into_sorted()
            }
            Form::OnDemand(node) => {
                if !self.may_split(node.len(), depth) || node.samples().are_alike(0..node.len()) {
                    return None;
                } else if let Some(ranks) = self.ranks_for(node.samples()) {
                    return self.rank(*node, ranks, worker);
                } else if !self.plan.wants_order(node.len()) {
                    return Some(Form::OnDemand(node));
                }
                match node.into_sorted() {
                    Ok(sorted) => sorted,
                    Err(node) => return Some(Form::OnDemand(node)),
                }
            }
        };
        // Each sorted node brings a buffer of its own, so spares would otherwise pile up.
        worker.divider.release_spares();
        Some(Form::Sorted(Box::new(sorted)))
    }

    /// The dataset's ranks and the bits of a row's weight, if these rows should form a ranked node.
    fn ranks_for(&self, samples: Samples<C::Target>) -> Option<(&'a Ranks, u32)> {
        let ranks = self.dataset.ranks().filter(|_| self.plan.wants_ranks(samples.len()))?;
        Some((ranks, count_bits_if_rankable(samples, ranks, &self.outputs[0])?))
    }

    fn rank(
        &self,
        node: OnDemandNode<'a, C::Target>,
        ranks: (&'a Ranks, u32),
        worker: &mut Worker<'a, C>,
    ) -> Option<Form<'a, C>> {
        let rows = node.into_rows(self.dataset.table()?);
        Some(Form::Ranked(worker.ranked_divider.root(rows, ranks, &self.outputs[0])))
    }

    #[inline]
    pub fn divide(
        &self,
        split_node: SplitNode<'a, C>,
        worker: &mut Worker<'a, C>,
    ) -> [PendingNode<'a, C>; 2] {
        let (depth, feature_kind) = (
            split_node.place.depth + 1,
            self.feature_kinds.get(split_node.candidate().rule.feature as usize),
        );
        let may_split = |rows| self.may_split(rows, depth);
        let [left, right] = match split_node.form {
            SplitForm::Binned(node, split) => {
                let wants_histograms = |rows, sums| {
                    !self.plan.wants_ranks(rows)
                        && self.plan.wants_histograms(rows, sums, self.max_depth - depth)
                };
                node.divide(&split, may_split, wants_histograms)
                    .map(|node| Form::Binned(Box::new(node)))
            }
            SplitForm::Sorted(node, split) => {
                worker.divider.divide(node, &split, may_split).map(Form::Sorted)
            }
            SplitForm::Ranked(node, _, left_rows) => {
                assert!(C::IS_ADDITIVE);
                worker.ranked_divider.divide(node, left_rows, may_split).map(Form::Ranked)
            }
            SplitForm::OnDemand(node, _, left_rows) => {
                node.divide(left_rows).map(|node| Form::OnDemand(Box::new(node)))
            }
        };
        let mut places = split_node.place.children(left.rows());
        if let Some(&FeatureKind::Number { constraint: constraint @ (-1 | 1) }) = feature_kind {
            // The midpoint of the children's values bounds both subtrees, one from each side.
            let middle = [&left, &right].map(|child| {
                child.measure(&mut worker.outputs);
                worker.outputs[0].value() / 2.0
            });
            let (middle, higher) =
                (split_node.place.bounds.clip(middle[0] + middle[1]), usize::from(constraint > 0));
            (places[1 - higher].bounds.highest, places[higher].bounds.lowest) = (middle, middle);
        }
        [
            PendingNode { place: places[0], form: left },
            PendingNode { place: places[1], form: right },
        ]
    }
}
