//! One thread's working memory, and what it knows of the node that it last examined.

use crate::criterion::{Bounds, Criterion, impurity_of};
use crate::model::{Node, TreeBuilder};
use crate::runtime::progress::Progress;
use crate::split::{
    Divider, OnDemandSearcher, RankedDivider, RankedSearcher, Searcher, SplitCandidate,
};

pub struct Worker<'a, C: Criterion> {
    pub outputs: Vec<C>,
    pub rows: usize,
    pub bounds: Bounds,
    pub searcher: Searcher<C>,
    pub on_demand: OnDemandSearcher<C>,
    pub divider: Divider<'a, C::Target>,
    pub ranked: RankedSearcher<C>,
    pub ranked_divider: RankedDivider<'a, C::Target>,
    progress: &'a Progress,
    unreported_rows: usize,
}

impl<'a, C: Criterion> Worker<'a, C> {
    pub fn new(outputs: Vec<C>, progress: &'a Progress) -> Self {
        let (searcher, on_demand, divider, ranked, ranked_divider) = Default::default();
        Self {
            outputs,
            rows: 0,
            bounds: Bounds::NONE,
            searcher,
            on_demand,
            divider,
            ranked,
            ranked_divider,
            progress,
            unreported_rows: 0,
        }
    }

    /// Adds the node to `builder`, as a leaf if there is no `candidate`.
    #[inline(always)]
    pub fn record(&self, candidate: Option<&SplitCandidate>, builder: &mut TreeBuilder) {
        let before = builder.class_weights.len() + builder.categories.len();
        for (criterion, output) in self.outputs.iter().zip(0..) {
            criterion.record(output, candidate.is_none(), self.bounds, builder);
        }
        if let Some(candidate) = candidate.filter(|candidate| !candidate.categories.is_empty()) {
            builder.categories.extend(&candidate.categories);
        }
        builder.nodes.push(Node {
            rule: candidate.map(|candidate| candidate.rule),
            impurity: impurity_of(&self.outputs),
            weight: self.outputs[0].weight(),
            rows: self.rows as u32,
            listed: (builder.class_weights.len() + builder.categories.len() - before) as u32,
        });
    }

    /// Counts the node's rows as done, in batches, so that threads seldom touch the shared count.
    pub fn report_leaf(&mut self) {
        self.unreported_rows += self.rows;
        if self.unreported_rows >= 256 {
            self.progress.advance(std::mem::take(&mut self.unreported_rows));
        }
    }
}
