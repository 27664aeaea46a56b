//! Trees that predict together.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Boosting, Reading, Task, Tree, check};
use crate::runtime::memory::{self, require_room};
use crate::runtime::parallel::{self, Threads};
use crate::{Error, Result};

/// A tree in its stored form, which takes a quarter of the memory. Scoring has forms of its own.
pub struct PackedTree {
    bytes: Box<[u8]>,
    features: usize,
    task: Task,
    leaves: usize,
    mean_depth: f64,
    tested_features: Vec<u32>,
    highest_categories: BTreeMap<u32, u32>,
}

impl PackedTree {
    pub fn new(tree: &Tree) -> Self {
        tree.require_room(4);
        Self::with_bytes(tree, &tree.to_bytes())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::with_bytes(&Tree::from_bytes(bytes)?, bytes))
    }

    fn with_bytes(tree: &Tree, bytes: &[u8]) -> Self {
        require_room(bytes.len());
        Self {
            bytes: bytes.into(),
            features: tree.features(),
            task: tree.task().clone(),
            leaves: tree.nodes().len().div_ceil(2),
            mean_depth: tree.mean_depth(),
            tested_features: tree.tested_features(),
            highest_categories: tree.highest_categories(),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn node_count(&self) -> usize {
        2 * self.leaves - 1
    }

    pub fn unpack(&self) -> Tree {
        Tree::from_bytes(&self.bytes).expect("the bytes are those of a checked tree")
    }
}

/// At least one tree. All have the same features and task.
pub struct Ensemble {
    trees: Vec<Arc<PackedTree>>,
    /// Without this the trees are a forest, whose predictions are averaged.
    boosting: Option<Boosting>,
    size: Size,
}

/// What the cost of scoring depends on.
#[derive(Clone, Copy)]
pub struct Size {
    pub leaves: usize,
    /// In any one tree.
    pub most_leaves: usize,
    /// The splits that a training row passed in all the trees, on average.
    pub steps: f64,
}

impl Ensemble {
    pub fn new(trees: impl IntoIterator<Item = impl Into<Arc<PackedTree>>>) -> Result<Self> {
        let trees: Vec<_> = trees.into_iter().map(Into::into).collect();
        let first = trees.first().ok_or(Error::DamagedTree("a forest has no trees"))?;
        let agrees =
            |tree: &Arc<PackedTree>| (tree.features, &tree.task) == (first.features, &first.task);
        check(trees.iter().all(agrees), "a forest's trees differ in their features or classes")?;
        let leaves = trees.iter().map(|tree| tree.leaves);
        let size = Size {
            leaves: leaves.clone().sum(),
            most_leaves: leaves.max().unwrap_or(0),
            steps: trees.iter().map(|tree| tree.mean_depth).sum(),
        };
        Ok(Self { trees, boosting: None, size })
    }

    /// The same trees, with their leaves summed.
    pub fn boosted(self, boosting: Boosting) -> Result<Self> {
        let is_scalar = self.trees[0].task == Task::Regression { outputs: 1 };
        check(is_scalar, "a boosted model's trees must each predict one number")?;
        boosting.check(self.trees.len())?;
        Ok(Self { boosting: Some(boosting), ..self })
    }

    pub fn boosting(&self) -> Option<&Boosting> {
        self.boosting.as_ref()
    }

    pub fn reading(&self) -> &Reading {
        self.boosting().map_or(Reading::PLAIN, |boosting| &boosting.reading)
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn trees(&self) -> &[Arc<PackedTree>] {
        &self.trees
    }

    pub fn features(&self) -> usize {
        self.trees[0].features
    }

    pub fn task(&self) -> &Task {
        self.boosting().map_or(&self.trees[0].task, |boosting| &boosting.task)
    }

    /// Applies `work` to each tree, unpacking only one at a time on each thread.
    pub fn map_trees<R: Send>(&self, threads: Threads, work: impl Fn(&Tree) -> R + Sync) -> Vec<R> {
        let is_large = self.trees.iter().map(|tree| tree.bytes.len()).sum::<usize>() >= 1 << 16;
        threads.run(is_large, || parallel::map(true, &self.trees, |tree| work(&tree.unpack())))
    }

    /// The sum over a forest's trees of each feature's share of the decrease in impurity. For a
    /// boosted model, whose trees differ in how much they gain, it is the sum of the gains.
    pub fn importances(&self, threads: Threads) -> Vec<f64> {
        let shares = self.map_trees(threads, |tree| {
            let importances = tree.importances();
            let total = match self.boosting {
                Some(_) => tree.nodes()[0].weight.recip(),
                None => importances.iter().sum(),
            };
            let features = importances.into_iter().enumerate().filter(|&(_, gain)| gain > 0.0);
            features.map(|(feature, gain)| (feature, gain / total)).collect::<Vec<_>>()
        });
        let mut sums = memory::zeros(self.features());
        shares.into_iter().flatten().for_each(|(feature, share)| sums[feature] += share);
        sums
    }

    /// The features that any tree tests, in order.
    pub fn tested_features(&self) -> Vec<u32> {
        super::distinct_features(
            self.trees.iter().flat_map(|tree| tree.tested_features.iter().copied()),
        )
    }

    /// By feature, the highest category that any split lists.
    pub fn highest_categories(&self) -> BTreeMap<u32, u32> {
        let listed = self.trees.iter().flat_map(|tree| &tree.highest_categories);
        super::highest_by_feature(listed.map(|(&feature, &category)| (feature, category)))
    }
}
