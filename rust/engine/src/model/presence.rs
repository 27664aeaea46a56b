//! How often each feature had a value in training, as far as the nodes show it.
//!
//! Missing values go to one child of a split, so every row of the other child had a value.

use std::collections::BTreeMap;

use super::{Ensemble, Node, Tree};
use crate::runtime::parallel::Threads;

impl Ensemble {
    /// By tested feature, a lower bound on the fraction of training rows that had a value.
    pub fn estimate_present_fractions(&self, threads: Threads) -> BTreeMap<u32, f64> {
        let mut fractions = BTreeMap::new();
        for (feature, fraction) in self.map_trees(threads, estimate_fractions).into_iter().flatten()
        {
            let highest = fractions.entry(feature).or_insert(0.0);
            *highest = fraction.max(*highest);
        }
        fractions
    }
}

fn estimate_fractions(tree: &Tree) -> Vec<(u32, f64)> {
    let nodes = tree.nodes();
    // A tree from XGBoost has no row counts.
    let size = |node: &Node| if nodes[0].rows > 0 { f64::from(node.rows) } else { node.weight };
    // By feature: the size of the subtrees counted so far, and where the last of them ends.
    let mut counted: BTreeMap<u32, (f64, usize)> = BTreeMap::new();
    // Subtrees as ranges of nodes in preorder, each with the feature that its rows are known to have.
    let mut stack = vec![(0..nodes.len(), None)];
    while let Some((subtree, feature)) = stack.pop() {
        let root = &nodes[subtree.start];
        if let Some((total, end)) = feature.map(|feature| counted.entry(feature).or_default())
            && subtree.start >= *end
        {
            (*total, *end) = (*total + size(root), subtree.end);
        }
        if let Some((rule, [left, right])) = root.rule.zip(tree.children(subtree.start)) {
            stack.push((right..subtree.end, rule.missing_left.then_some(rule.feature)));
            stack.push((left..right, (!rule.missing_left).then_some(rule.feature)));
        }
    }
    counted.into_iter().map(|(feature, (total, _))| (feature, total / size(&nodes[0]))).collect()
}
