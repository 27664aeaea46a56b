//! One boosted model in the making: its rows, and its trees so far.

use std::sync::{Arc, Mutex};

use super::local::{Shards, Workspace};
use super::remote::RemoteRows;
use super::setup::{Extent, Setup};
use super::source::{Histogram, LeafRowCounts};
use super::tree::Step;
use super::{Fold, Losses, Params};
use crate::Result;
use crate::model::PackedTree;
use crate::runtime::parallel::{self, lock};
use crate::runtime::random::Seed;

/// Memory that trees leave for later ones: a pair for each that has been grown at the same time.
pub type Workspaces = Mutex<Vec<(Workspace, Vec<Histogram>)>>;

pub enum Store {
    Local(Shards),
    Remote(RemoteRows),
}

pub struct Learner {
    setup: Setup,
    store: Store,
    /// The total weight of the training rows, and that of the validation rows.
    weights: [f64; 2],
    pub losses: Losses,
    /// Round by round, and score by score.
    pub trees: Vec<Arc<PackedTree>>,
}

impl Learner {
    pub fn local(fold: Fold, params: &Params) -> Result<Self> {
        let Fold { training, validation, base_scores } = fold;
        let largest = |value: &dyn Fn(usize) -> f64| {
            training.ids.iter().fold(0.0, |largest, &id| value(id as usize).abs().max(largest))
        };
        let extent = Extent {
            rows: [training.ids.len(), validation.map_or(0, |rows| rows.ids.len())],
            largest_target: largest(&|id| training.y.get(id)),
            largest_weight: training.weights.map_or(1.0, |weights| largest(&|id| weights[id])),
        };
        let setup = Setup::new(training.x, training.ids, extent, base_scores, params);
        let shards = Shards::new(&setup, 0, [Some(training), validation]);
        Self::new(setup, Store::Local(shards))
    }

    pub fn new(setup: Setup, mut store: Store) -> Result<Self> {
        let weights = match &mut store {
            Store::Local(shards) => shards.weights(),
            Store::Remote(rows) => rows.weights()?,
        };
        let weights = totals(&weights, &setup);
        let mut learner = Self { setup, store, weights, losses: [0.0; 2], trees: Vec::new() };
        learner.differentiate()?;
        Ok(learner)
    }

    /// About how many cells a round updates or scans.
    pub fn cost_of_round(&self, params: &Params) -> usize {
        let (rows, layout) = (self.setup.rows.iter().sum::<usize>(), &self.setup.layout);
        let leaves = params.max_leaf_nodes.unwrap_or(rows).min(rows);
        let tree = (4 * rows * layout.row_cost).saturating_add(leaves * layout.cells);
        tree.saturating_mul(self.score_count())
    }

    pub fn score_count(&self) -> usize {
        self.setup.base_scores.len()
    }

    /// Adds a tree to each score. In the model, its values are multiplied by `share`.
    pub fn add_round(
        &mut self,
        params: &Params,
        seed: Seed,
        share: f64,
        workspaces: &Workspaces,
    ) -> Result<()> {
        let (setup, total_weight) = (&self.setup, self.weights[0]);
        let step =
            |score: usize| Step { params, setup, total_weight, seed: seed.branch(score as u64) };
        let trees: Result<Vec<_>> = match &mut self.store {
            Store::Local(shards) => {
                let sources = shards.sources(setup).into_iter().enumerate();
                let trees = parallel::map_jobs(sources, |(score, mut source)| {
                    let mut pool;
                    (source.workspace, pool) = lock(workspaces).pop().unwrap_or_default();
                    let tree =
                        parallel::with_threads_awake(|| step(score).take(&mut source, &mut pool));
                    lock(workspaces).push((source.workspace, pool));
                    tree
                });
                trees.into_iter().collect()
            }
            Store::Remote(rows) => {
                let mut pool = Vec::new();
                let grow = |score| step(score).take(&mut rows.source(setup, score), &mut pool);
                (0..setup.base_scores.len()).map(grow).collect()
            }
        };
        for (tree, row_counts) in trees?.into_iter().zip(self.differentiate()?.0) {
            let tree = tree.into_tree(&row_counts, self.setup.columns, share)?;
            self.trees.push(Arc::new(PackedTree::new(&tree)));
        }
        Ok(())
    }

    /// Updates the gradients and the losses.
    fn differentiate(&mut self) -> Result<LeafRowCounts> {
        let (sums, leaf_row_counts) = match &mut self.store {
            Store::Local(shards) => {
                (shards.differentiate(&self.setup), shards.leaf_row_counts.clone())
            }
            Store::Remote(rows) => rows.differentiate()?,
        };
        let sums = totals(&sums, &self.setup);
        self.losses = [0, 1].map(|part| sums[part] / self.weights[part]);
        Ok(leaf_row_counts)
    }
}

/// The sums over the training shards and over the validation shards.
fn totals(by_shard: &[f64], setup: &Setup) -> [f64; 2] {
    let (training, validation) = by_shard.split_at(setup.training_shards());
    [training.iter().sum(), validation.iter().sum()]
}
