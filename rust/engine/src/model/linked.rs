//! Trees that come from elsewhere, as arrays with explicit links and nodes in any order.

use std::collections::HashMap;

use super::{ClassWeight, Node, Rule, Task, Tree, TreeBuilder, check};
use crate::Result;

/// Each slice has an item for each node, and the first node is the root.
pub struct Linked<'a> {
    /// Left and right. Negative at a leaf.
    pub children: [&'a [i64]; 2],
    pub features: &'a [i64],
    pub thresholds: &'a [f64],
    pub missing_left: &'a [u8],
    pub impurities: &'a [f64],
    pub rows: &'a [i64],
    pub weights: &'a [f64],
    /// Means or class weights: `nodes x outputs x width`. An inner node's mean may be NaN, to have
    /// it follow from its children's.
    pub values: &'a [f64],
    /// The categories that go left, for nodes that split by them.
    pub categories: &'a HashMap<usize, Vec<u32>>,
}

impl Linked<'_> {
    /// Also returns the place in the arrays of each of the tree's nodes.
    pub fn to_tree(&self, features: usize, task: Task) -> Result<(Tree, Vec<usize>)> {
        let (len, width) = (self.features.len(), task.width().max(1));
        let [left, right] = self.children;
        let lens = [
            left.len(),
            right.len(),
            self.thresholds.len(),
            self.missing_left.len(),
            self.impurities.len(),
            self.rows.len(),
            self.weights.len(),
        ];
        let stride = task.outputs() * width;
        check(
            lens == [len; 7] && self.values.len() == len * stride,
            "its arrays differ in length",
        )?;
        let (mut builder, mut waiting) = (TreeBuilder::default(), vec![0]);
        let (mut order, mut is_visited) = (Vec::with_capacity(len), vec![false; len]);
        while let Some(node) = waiting.pop() {
            let is_new = node < len && !std::mem::replace(&mut is_visited[node], true);
            check(is_new, "its links do not form a tree")?;
            order.push(node);
            let before = builder.categories.len() + builder.class_weights.len();
            let (values, feature) = (
                &self.values[node * stride..][..stride],
                self.features[node].try_into().unwrap_or(u32::MAX),
            );
            let missing_left = self.missing_left[node] != 0;
            let rule = match self.categories.get(&node) {
                _ if left[node] < 0 => None,
                Some(categories) => {
                    builder.categories.extend(categories);
                    Some(Rule { missing_left, ..Rule::of_categories(feature) })
                }
                None => Some(Rule::at(feature, self.thresholds[node], missing_left)),
            };
            waiting.extend(rule.iter().flat_map(|_| [right[node] as usize, left[node] as usize]));
            if let Task::Regression { .. } = task {
                builder.means.extend(values);
            } else if rule.is_none() {
                let entries = values.iter().enumerate().filter(|&(_, &weight)| weight != 0.0);
                builder.class_weights.extend(entries.map(|(slot, &weight)| ClassWeight {
                    output: (slot / width) as u32,
                    class: (slot % width) as u32,
                    weight,
                }));
            }
            builder.nodes.push(Node {
                rule,
                impurity: self.impurities[node],
                weight: self.weights[node],
                rows: self.rows[node] as u32,
                listed: (builder.categories.len() + builder.class_weights.len() - before) as u32,
            });
        }
        fill_unknown_means(&mut builder, task.outputs());
        Ok((Tree::new(features, task, builder)?, order))
    }
}

fn fill_unknown_means(TreeBuilder { nodes, means, .. }: &mut TreeBuilder, outputs: usize) {
    let mut subtrees = Vec::new();
    for node in (0..means.len() / outputs.max(1)).rev() {
        if let (Some(_), &[.., right, left]) = (nodes[node].rule, &subtrees[..]) {
            subtrees.truncate(subtrees.len() - 2);
            let [left_weight, right_weight] = [left, right].map(|child: usize| nodes[child].weight);
            let share = right_weight / (left_weight + right_weight);
            for output in 0..outputs {
                let [own, left, right] = [node, left, right].map(|node| node * outputs + output);
                if means[own].is_nan() {
                    means[own] = means[left] + (means[right] - means[left]) * share;
                }
            }
        }
        subtrees.push(node);
    }
}
