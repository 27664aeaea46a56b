//! The fitted tree: immutable, and checked when built.

mod boosting;
mod ensemble;
mod fallback;
mod format_1;
mod held_out;
mod linked;
mod presence;
mod prune;
mod reading;
mod rule;
mod stored;
mod values;

use std::collections::BTreeMap;

pub use boosting::{Boosting, Link};
pub use ensemble::{Ensemble, PackedTree};
pub use held_out::HeldOut;
pub use linked::Linked;
pub use prune::Pruning;
pub use reading::{Reading, Rounding};
pub use rule::Rule;
use serde::{Deserialize, Serialize};
pub(crate) use values::likeliest;

use crate::runtime::cancel;
use crate::runtime::memory::{self, require_room};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    /// `None` at a leaf.
    pub rule: Option<Rule>,
    pub impurity: f64,
    pub weight: f64,
    /// Zero throughout a tree from a library that does not keep it.
    pub rows: u32,
    /// A leaf's number of class weights, or an inner node's number of categories that go left.
    pub listed: u32,
}

/// The weight of one class in one leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassWeight {
    pub output: u32,
    pub class: u32,
    pub weight: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Regression {
        outputs: u32,
    },
    /// The number of classes in each output.
    Classification {
        classes: Vec<u32>,
    },
}

impl Task {
    /// `classes` is empty for regression.
    pub fn new(outputs: u32, classes: Vec<u32>) -> Self {
        if classes.is_empty() {
            Self::Regression { outputs }
        } else {
            Self::Classification { classes }
        }
    }

    pub fn outputs(&self) -> usize {
        match self {
            Self::Regression { outputs } => *outputs as usize,
            Self::Classification { classes } => classes.len(),
        }
    }

    /// Each output's number of classes. Empty for regression.
    pub fn classes(&self) -> &[u32] {
        if let Self::Classification { classes } = self { classes } else { &[] }
    }

    /// The most values that a node has for one output.
    pub fn width(&self) -> usize {
        match self {
            Self::Regression { .. } => 1,
            Self::Classification { classes } => {
                classes.iter().max().map_or(0, |&most| most as usize)
            }
        }
    }
}

/// Nodes in preorder (a node, its left subtree, its right subtree), with their values in the same
/// order. The order alone fixes the links, so consecutive builders join by concatenation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TreeBuilder {
    pub nodes: Vec<Node>,
    /// Regression: each node's mean for each output.
    pub means: Vec<f64>,
    /// Classification: each leaf's classes that have any weight, ordered by output and class.
    pub class_weights: Vec<ClassWeight>,
    /// The categories that go left at each categorical split, in rising order.
    pub categories: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub struct Tree {
    features: usize,
    task: Task,
    contents: TreeBuilder,
    /// An inner node's right child, or where a leaf's class weights start.
    links: Vec<u32>,
    /// Where each node's categories start. Empty if there are none.
    category_starts: Vec<u32>,
    depth: usize,
}

fn check(holds: bool, fault: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::DamagedTree(fault)) }
}

/// Takes pairs of a feature and a category.
fn highest_by_feature(categories: impl Iterator<Item = (u32, u32)>) -> BTreeMap<u32, u32> {
    let mut by_feature = BTreeMap::new();
    for (feature, category) in categories {
        let highest = by_feature.entry(feature).or_default();
        *highest = category.max(*highest);
    }
    by_feature
}

/// In rising order.
fn distinct_features(features: impl Iterator<Item = u32>) -> Vec<u32> {
    // A small cache drops nearly all repeats, which leaves little to sort.
    let (mut recent, mut distinct) = ([u32::MAX; 1024], Vec::new());
    for feature in features {
        if std::mem::replace(&mut recent[feature as usize % 1024], feature) != feature {
            memory::push(&mut distinct, feature);
        }
    }
    distinct.sort_unstable();
    distinct.dedup();
    distinct.shrink_to_fit();
    distinct
}

impl Tree {
    /// Checks everything that prediction relies on.
    pub fn new(features: usize, task: Task, builder: TreeBuilder) -> Result<Self> {
        check(
            (1..=i32::MAX as usize).contains(&features),
            "its number of features is out of range",
        )?;
        check(
            builder.nodes.len().max(builder.class_weights.len()).max(builder.categories.len())
                <= u32::MAX as usize,
            "it is too large",
        )?;
        require_room(builder.nodes.len() * 2 * size_of::<u32>());
        let mut links = vec![0; builder.nodes.len()];
        let mut category_starts =
            vec![0; if builder.categories.is_empty() { 0 } else { links.len() }];
        let mut categories = &builder.categories[..];
        // Inner nodes whose left subtree is not yet complete, with their children's depth.
        let mut waiting = Vec::new();
        let (mut next_depth, mut max_depth, mut class_weights) = (Some(0), 0, 0);
        for (index, node) in builder.nodes.iter().enumerate() {
            cancel::at_step(index);
            let depth = next_depth.ok_or(Error::DamagedTree("nodes follow its last leaf"))?;
            max_depth = depth.max(max_depth);
            let is_plausible = (node.rows > 0 || builder.nodes[0].rows == 0)
                && node.weight > 0.0
                && node.impurity >= 0.0;
            check(
                is_plausible && node.weight.is_finite(),
                "a node's size or impurity is out of range",
            )?;
            if let Some(rule) = node.rule {
                check((rule.feature as usize) < features, "a node tests an unknown feature")?;
                let parts_rows = !rule.threshold.is_nan()
                    && (rule.threshold < f64::INFINITY || !rule.missing_left);
                check(parts_rows, "a threshold sends every row the same way")?;
                if node.listed > 0 {
                    let start = builder.categories.len() - categories.len();
                    let listed = categories.split_off(..node.listed as usize);
                    let is_set = listed.is_some_and(|listed| listed.is_sorted_by(|a, b| a < b));
                    check(
                        is_set && rule.threshold == f64::NEG_INFINITY && !rule.met_missing,
                        "a set of categories is malformed",
                    )?;
                    category_starts[index] = start as u32;
                }
                waiting.push((index, depth + 1));
                next_depth = Some(depth + 1);
            } else {
                links[index] = class_weights as u32;
                class_weights += node.listed as usize;
                next_depth = waiting.pop().map(|(parent, depth)| {
                    links[parent] = index as u32 + 1;
                    depth
                });
            }
        }
        check(next_depth.is_none(), "a node is missing")?;
        check(
            class_weights == builder.class_weights.len(),
            "its class weights do not match its leaves",
        )?;
        check(categories.is_empty(), "its categories do not match its splits")?;
        let tree =
            Self { features, task, contents: builder, links, category_starts, depth: max_depth };
        tree.check_values()?;
        Ok(tree)
    }

    /// Stops the job unless there is room for this many copies of the tree.
    pub fn require_room(&self, copies: usize) {
        let TreeBuilder { nodes, means, class_weights, categories } = &self.contents;
        let bytes = size_of_val(&nodes[..])
            + size_of_val(&means[..])
            + size_of_val(&class_weights[..])
            + size_of_val(&categories[..]);
        require_room(copies * bytes);
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn task(&self) -> &Task {
        &self.task
    }

    pub fn nodes(&self) -> &[Node] {
        &self.contents.nodes
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The left and right child, unless `node` is a leaf.
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        self.nodes()[node].rule.map(|_| [node + 1, self.links[node] as usize])
    }

    /// How much of the training data reached a node: its rows if those are known, or its weight.
    pub fn cover(&self, node: usize) -> f64 {
        let Node { rows, weight, .. } = self.nodes()[node];
        if rows > 0 { f64::from(rows) } else { weight }
    }

    /// How many splits a training row passed, on average.
    pub fn mean_depth(&self) -> f64 {
        let splits = (0..self.nodes().len()).filter(|&node| self.nodes()[node].rule.is_some());
        (splits.map(|node| self.cover(node)).sum::<f64>() / self.cover(0)).min(self.depth as f64)
    }

    /// Whether a split is known to have met missing values. One that met none sends them to its
    /// larger side, so any other choice shows that it met some.
    pub fn met_missing(&self, node: usize) -> bool {
        self.nodes()[node].rule.is_some_and(|rule| {
            let left_is_larger = self.nodes()[node + 1].rows > self.nodes()[node].rows / 2;
            rule.met_missing
                || rule.threshold == f64::INFINITY
                || (self.categories(node).is_empty() && rule.missing_left != left_is_larger)
        })
    }

    pub fn has_categories(&self) -> bool {
        !self.contents.categories.is_empty()
    }

    /// The categories that go left. Empty unless the node is a categorical split.
    pub fn categories(&self, node: usize) -> &[u32] {
        match self.nodes()[node] {
            Node { rule: Some(_), listed: listed @ 1.., .. } => {
                &self.contents.categories[self.category_starts[node] as usize..][..listed as usize]
            }
            _ => &[],
        }
    }

    /// By feature, the highest category that any split lists.
    pub fn highest_categories(&self) -> BTreeMap<u32, u32> {
        highest_by_feature((0..self.category_starts.len()).filter_map(|node| {
            Some((self.nodes()[node].rule?.feature, *self.categories(node).last()?))
        }))
    }

    /// The features that any node tests, in order.
    pub fn tested_features(&self) -> Vec<u32> {
        distinct_features(self.nodes().iter().filter_map(|node| Some(node.rule?.feature)))
    }

    /// Each node's parent. The root is its own.
    pub fn parents(&self) -> Vec<u32> {
        let mut parents = vec![0; self.nodes().len()];
        for node in 0..parents.len() {
            self.children(node)
                .into_iter()
                .flatten()
                .for_each(|child| parents[child] = node as u32);
        }
        parents
    }

    /// Each node's number of splits from the root.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths = self.parents();
        (1..depths.len()).for_each(|node| depths[node] = depths[depths[node] as usize] + 1);
        depths
    }

    /// A node's impurity, times its share of the root's weight.
    fn loss(&self, node: usize) -> f64 {
        self.nodes()[node].weight / self.nodes()[0].weight * self.nodes()[node].impurity
    }

    /// How much of [`Self::loss`] a node's split removes.
    fn gain(&self, node: usize) -> f64 {
        let gain = |[left, right]: [usize; 2]| self.loss(node) - self.loss(left) - self.loss(right);
        self.children(node).map_or(0.0, gain).max(0.0)
    }

    /// Each feature's total decrease in impurity, with each node counted by its share of the
    /// weight.
    pub fn importances(&self) -> Vec<f64> {
        let mut importances = memory::zeros(self.features);
        for (index, node) in self.nodes().iter().enumerate() {
            node.rule.inspect(|rule| importances[rule.feature as usize] += self.gain(index));
        }
        importances
    }
}
