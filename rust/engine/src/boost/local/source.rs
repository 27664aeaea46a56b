//! The shards in this process, as one tree sees them.

use serde::{Deserialize, Serialize};

use super::Sampler;
use super::partition::Partition;
use crate::Result;
use crate::boost::data::{Layout, RowIndex, Shard};
use crate::boost::setup::Setup;
use crate::boost::source::{
    Division, Histogram, Magnitudes, Quantile, SHARED_COST, Source, Update, add_counts,
};
use crate::boost::sums::{Cell, FixedPoint, Gradient, magnitudes};
use crate::runtime::quantile::weighted_quantile;
use crate::runtime::{memory, parallel};

/// Where a tree's rows are. The next tree uses the memory again.
#[derive(Default, Deserialize, Serialize)]
pub struct Workspace {
    pub(super) partitions: Vec<Partition>,
    /// For each shard, the rows that the tree does not learn from.
    left_out: Vec<Vec<RowIndex>>,
    /// One for each thread that fills by rows.
    #[serde(skip)]
    pub(super) partial: Vec<Histogram>,
}

/// Vectors have an item for each training shard, and `scores` goes on to those for validation.
pub struct LocalSource<'a> {
    pub(super) setup: &'a Setup,
    first_shard: usize,
    pub(super) training: &'a [Shard],
    validation: &'a [Shard],
    /// Targets and weights.
    pub(super) targets: Vec<(&'a [f64], Option<&'a [f64]>)>,
    pub(super) scores: Vec<&'a mut [f64]>,
    pub(super) gradients: Vec<&'a mut [Gradient]>,
    leaf_row_counts: &'a mut Vec<usize>,
    pub workspace: Workspace,
    /// The node whose histogram is read next, and whether that is the sum of the `partial` ones.
    pub(super) next: Option<(usize, bool)>,
}

impl<'a> LocalSource<'a> {
    pub fn new(
        setup: &'a Setup,
        first_shard: usize,
        shards: &'a [Shard],
        training: usize,
        leaf_row_counts: &'a mut Vec<usize>,
    ) -> Self {
        let (training, validation) = shards.split_at(training);
        let (targets, scores, gradients, workspace, next) = Default::default();
        Self {
            setup,
            first_shard,
            training,
            validation,
            targets,
            scores,
            gradients,
            leaf_row_counts,
            workspace,
            next,
        }
    }

    fn is_large(&self) -> bool {
        self.training.iter().map(|shard| shard.rows).sum::<usize>() > SHARED_COST
    }

    pub fn layout(&self) -> &'a Layout {
        &self.setup.layout
    }

    pub fn rows_in(&self, node: usize) -> usize {
        let partitions = &self.workspace.partitions[..self.training.len()];
        partitions.iter().map(|partition| partition.rows_of(node).len()).sum()
    }

    /// Calls `visit` with each residual in a leaf, and its weight.
    pub fn visit_residuals(
        &self,
        leaf: usize,
        quantile: Quantile,
        mut visit: impl FnMut(f64, f64),
    ) {
        let shards = self.workspace.partitions.iter().zip(&self.targets).zip(&self.scores);
        for ((partition, &(y, weights)), scores) in shards {
            for row in partition.rows_of(leaf).iter().map(|&row| usize::from(row)) {
                let weight = weights.map_or(1.0, |weights| weights[row]);
                visit(y[row] - scores[row], quantile.whole_weight(weight));
            }
        }
    }
}

impl Source for LocalSource<'_> {
    fn most_at_once(&self) -> usize {
        1
    }

    fn gradient_sizes(&mut self) -> Result<Vec<f64>> {
        Ok(parallel::map(self.is_large(), &self.gradients, |shard| magnitudes(shard)[0]))
    }

    fn draw(&mut self, sampler: Option<Sampler>) -> Result<Vec<Magnitudes>> {
        let (is_large, shard_rows) = (self.is_large(), self.setup.shard_rows()[0]);
        let Workspace { partitions, left_out, .. } = &mut self.workspace;
        partitions.resize_with(self.scores.len(), Partition::default);
        left_out.resize_with(self.scores.len(), Vec::new);
        let shards = (self.first_shard..).zip(self.training);
        let items = shards.zip(&mut self.gradients).zip(partitions.iter_mut().zip(left_out));
        Ok(parallel::map(
            is_large,
            items,
            |(((index, shard), gradients), (partition, left_out))| {
                let all_rows = (0..shard.rows).map(|row| row as RowIndex);
                left_out.clear();
                if let Some(sampler) = sampler {
                    left_out.extend(all_rows);
                    let drawn = sampler.draw(index * shard_rows, gradients, left_out);
                    // A tree needs a row, even if it then learns nothing.
                    partition.start(left_out.drain(..drawn.max(usize::from(index == 0))));
                } else {
                    partition.start(all_rows);
                }
                let [gradient, hessian] = magnitudes(gradients);
                [partition.rows_of(0).len() as f64, gradient, hessian]
            },
        ))
    }

    fn advance(
        &mut self,
        divisions: &[&Division],
        wanted: &[usize],
        fixed_point: FixedPoint,
    ) -> Result<()> {
        self.divide(divisions, wanted.first().map(|&node| (node, fixed_point)));
        Ok(())
    }

    fn turn_to(&mut self, node: usize, fixed_point: FixedPoint) {
        if self.next.is_none_or(|(next, _)| next != node) {
            self.divide(&[], Some((node, fixed_point)));
        }
    }

    fn write(&self, node: usize, group: usize, fixed_point: FixedPoint, cells: &mut [Cell]) {
        self.write_group(node, group, fixed_point, cells);
    }

    fn residual_quantiles(&mut self, leaves: &[usize], quantile: Quantile) -> Result<Vec<f64>> {
        Ok(parallel::map(self.is_large(), leaves, |&leaf| {
            let len = self.rows_in(leaf);
            parallel::require_room_on_each_thread(len * size_of::<(f64, f64)>());
            let mut residuals = memory::with_huge_pages(Vec::with_capacity(len));
            self.visit_residuals(leaf, quantile, |residual, weight| {
                residuals.push((residual, weight))
            });
            weighted_quantile(&mut residuals, quantile.share)
        }))
    }

    fn add_to_scores(&mut self, update: Update) {
        self.add(&update);
    }
}

impl LocalSource<'_> {
    /// The rows that the tree did not learn from are divided now, as the others were.
    pub fn add(&mut self, Update { grown_leaves, divisions, leaves }: &Update) {
        let (is_large, layout, training) =
            (self.is_large(), &self.setup.layout, self.training.len());
        let Workspace { partitions, left_out, .. } = &mut self.workspace;
        let shards = self.training.iter().chain(self.validation).enumerate();
        let items = shards.zip(&mut self.scores).zip(partitions.iter_mut().zip(&*left_out));
        let by_shard =
            parallel::map(is_large, items, |(((index, shard), scores), (partition, left_out))| {
                let mut row_counts = vec![0; leaves.len()];
                if index < training {
                    partition.add_leaves(grown_leaves, scores, &mut row_counts);
                    if left_out.is_empty() {
                        return row_counts;
                    }
                    partition.start(left_out.iter().copied());
                } else {
                    partition.start((0..shard.rows).map(|row| row as RowIndex));
                }
                divisions.iter().for_each(|division| partition.divide(division, shard, layout));
                partition.add_leaves(leaves, scores, &mut row_counts);
                row_counts
            });
        let counted = if self.setup.counts_validation_rows { by_shard.len() } else { training };
        self.leaf_row_counts.clear();
        by_shard[..counted].iter().for_each(|counts| add_counts(self.leaf_row_counts, counts));
    }
}
