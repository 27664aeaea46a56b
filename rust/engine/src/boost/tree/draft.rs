//! A tree as it grows, and its conversion to a [`Tree`].

use super::criterion::{Bounds, UNBOUNDED};
use super::search::{Split, Test};
use crate::Result;
use crate::boost::data::{FeatureBins, Layout};
use crate::boost::source::{Division, Update};
use crate::boost::sums::Cell;
use crate::model::{Node, Rule, Task, Tree, TreeBuilder};
use crate::runtime::memory;

/// Nodes in the order that they were made, so children come after their parent.
pub struct Draft {
    pub nodes: Vec<DraftNode>,
    divisions: Vec<Division>,
}

pub struct DraftNode {
    pub rows: usize,
    pub hessian: f64,
    pub value: f64,
    /// Its number in the source, which may also have nodes that the tree did not take.
    pub grown_as: usize,
    pub split: Option<DraftSplit>,
}

pub struct DraftSplit {
    rule: Rule,
    categories: Vec<u32>,
    constraint: i8,
    gain: f64,
    /// The right child is the next node.
    left: usize,
}

/// A node's best split, as both the model and the shards need it.
pub struct Choice {
    pub rule: Rule,
    categories: Vec<u32>,
    pub constraint: i8,
    pub gain: f64,
    pub left_sums: Cell,
    pub division: Division,
}

impl Choice {
    pub fn new(
        node: usize,
        split: Split,
        gain: f64,
        is_left_larger: bool,
        layout: &Layout,
    ) -> Self {
        let Split { feature, column, test, left: left_sums, .. } = split;
        let bins = &layout.features[feature].bins;
        let mut goes_left = vec![false; 256.max(bins.missing() + 1)];
        let (rule, categories) = match (test, bins) {
            (Test::UpTo { bin, missing_left }, FeatureBins::Numbers { edges, .. }) => {
                let met_missing = missing_left.is_some();
                let missing_left = missing_left.unwrap_or(is_left_larger);
                goes_left[..=bin].fill(true);
                goes_left[bins.missing()] = missing_left;
                let threshold = edges.threshold(bin);
                (Rule { feature: column, threshold, missing_left, met_missing }, Vec::new())
            }
            (Test::Categories(mut categories), _) => {
                categories.sort_unstable();
                categories.iter().for_each(|&category| goes_left[category as usize] = true);
                (Rule::of_categories(column), categories)
            }
            _ => unreachable!("only numbers have thresholds"),
        };
        let division = Division { node, feature, goes_left };
        Self { rule, categories, constraint: bins.constraint(), gain, left_sums, division }
    }
}

/// After a constrained split, the midpoint of the children's values limits both.
pub fn bounds_of_children(bounds: Bounds, values: [f64; 2], constraint: i8) -> [Bounds; 2] {
    let [lowest, highest] = bounds;
    let middle = (values[0] / 2.0 + values[1] / 2.0).max(lowest).min(highest);
    match constraint {
        0 => [bounds; 2],
        1.. => [[lowest, middle], [middle, highest]],
        _ => [[middle, highest], [lowest, middle]],
    }
}

impl Draft {
    pub fn new(root: DraftNode) -> Self {
        Self { nodes: vec![root], divisions: Vec::new() }
    }

    /// Returns the left child's place.
    pub fn split(&mut self, node: usize, choice: Choice, children: [DraftNode; 2]) -> usize {
        let Choice { rule, categories, constraint, gain, division, .. } = choice;
        let left = self.nodes.len();
        self.nodes[node].split = Some(DraftSplit { rule, categories, constraint, gain, left });
        children.into_iter().for_each(|child| memory::push(&mut self.nodes, child));
        memory::push(&mut self.divisions, Division { node, ..division });
        left
    }

    pub fn take_update(&mut self) -> Update {
        let leaves = self.nodes.iter().enumerate().filter(|(_, node)| node.split.is_none());
        let (grown_leaves, leaves) =
            leaves.map(|(place, leaf)| ((leaf.grown_as, leaf.value), (place, leaf.value))).unzip();
        Update { grown_leaves, divisions: std::mem::take(&mut self.divisions), leaves }
    }

    /// Replaces the row counts of the tree's sample. `leaf_row_counts` is in the order of `nodes`.
    pub fn set_row_counts(&mut self, leaf_row_counts: &[usize]) {
        let mut counts = leaf_row_counts.iter().rev();
        for index in (0..self.nodes.len()).rev() {
            self.nodes[index].rows = match &self.nodes[index].split {
                Some(split) => self.nodes[split.left].rows + self.nodes[split.left + 1].rows,
                None => counts.next().copied().unwrap_or_default(),
            };
        }
    }

    /// Gives each inner node the mean of its leaves' values.
    pub fn average_upwards(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            if let Some(left) = self.nodes[index].split.as_ref().map(|split| split.left) {
                let part =
                    |child: &DraftNode| child.value * (child.hessian / self.nodes[index].hessian);
                self.nodes[index].value = self.nodes[left..][..2].iter().map(part).sum();
            }
        }
    }

    /// Clips values that were set after growing, so that they keep the monotonic constraints.
    pub fn keep_constraints(&mut self) {
        self.average_upwards();
        let mut bounds = vec![UNBOUNDED; self.nodes.len()];
        for index in 0..self.nodes.len() {
            if let Some(&DraftSplit { left, constraint, .. }) = self.nodes[index].split.as_ref() {
                let values = [left, left + 1].map(|child| self.nodes[child].value);
                let limits = bounds_of_children(bounds[index], values, constraint);
                bounds[left..][..2].copy_from_slice(&limits);
            }
            let [lowest, highest] = bounds[index];
            self.nodes[index].value = self.nodes[index].value.max(lowest).min(highest);
        }
    }

    /// A node's weight is its hessian, and its loss is the gain of all the splits below it. Sums
    /// are divided by the `scales` of their fixed point, and values are multiplied by `share`.
    pub fn to_tree(&self, features: usize, scales: [f64; 2], share: f64) -> Result<Tree> {
        let mut losses: Vec<f64> = memory::zeros(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(DraftSplit { gain, left, .. }) = node.split {
                losses[index] = gain + losses[left] + losses[left + 1];
            }
        }
        memory::require_room(2 * self.nodes.len() * size_of::<Node>());
        let (mut builder, mut waiting) = (TreeBuilder::default(), vec![0]);
        while let Some(index) = waiting.pop() {
            let DraftNode { rows, hessian, value, ref split, .. } = self.nodes[index];
            let categories = split.as_ref().map_or(&[][..], |split| &split.categories);
            builder.nodes.push(Node {
                rule: split.as_ref().map(|split| split.rule),
                impurity: losses[index] / hessian * (scales[1] / scales[0]).powi(2),
                weight: hessian / scales[1],
                rows: rows as u32,
                listed: categories.len() as u32,
            });
            builder.means.push(value * share);
            builder.categories.extend(categories);
            waiting.extend(split.iter().flat_map(|split| [split.left + 1, split.left]));
        }
        Tree::new(features, Task::Regression { outputs: 1 }, builder)
    }
}
