//! Merging two boosted models into one, which uses the second where a feature is missing.

use super::{Ensemble, Node, PackedTree, Rule, Task, Tree, TreeBuilder};
use crate::Result;

impl Ensemble {
    /// Each tree's root sends rows that have `feature` to a tree of `self`, and the other rows to the
    /// tree of `fallback` with the same index. The shorter ensemble is padded with zero leaves.
    /// `offsets` are added to the first trees of `fallback`, whose base scores may differ.
    pub fn with_fallback(&self, fallback: &Self, feature: u32, offsets: &[f64]) -> Result<Self> {
        let first = self.trees()[0].unpack();
        let root = Node { rule: None, impurity: 0.0, listed: 0, ..first.nodes()[0] };
        let unpack_or_pad = |ensemble: &Self, index: usize| match ensemble.trees().get(index) {
            Some(tree) => Ok(tree.unpack()),
            None => {
                let leaf =
                    TreeBuilder { nodes: vec![root], means: vec![0.0], ..Default::default() };
                Tree::new(first.features(), Task::Regression { outputs: 1 }, leaf)
            }
        };
        let trees = (0..self.trees().len().max(fallback.trees().len())).map(|index| {
            let offset = offsets.get(index).copied().unwrap_or_default();
            let right = shrink_fallback(unpack_or_pad(fallback, index)?, offset);
            Ok(PackedTree::new(&join_trees(unpack_or_pad(self, index)?, right, feature)?))
        });
        Self::new(trees.collect::<Result<Vec<_>>>()?)
    }
}

/// Few training rows reach a fallback tree, but a node needs a positive row count. Its sizes are
/// scaled down until the smallest leaf has one row, or the root has a hundredth of the rows. It has no
/// gain, so it adds nothing to the feature importances.
fn shrink_fallback(tree: Tree, offset: f64) -> TreeBuilder {
    let min_row_count = tree.nodes().iter().map(|node| node.rows).min().unwrap_or(1);
    let factor = f64::from(min_row_count).recip().min(0.01);
    let mut shrunk = tree.contents.clone();
    for index in (0..shrunk.nodes.len()).rev() {
        let node = shrunk.nodes[index];
        let rows = match tree.children(index) {
            Some([left, right]) => shrunk.nodes[left].rows + shrunk.nodes[right].rows,
            None => ((f64::from(node.rows) * factor).round() as u32).max(1),
        };
        shrunk.nodes[index] = Node { rows, weight: node.weight * factor, impurity: 0.0, ..node };
        shrunk.means[index] += offset;
    }
    shrunk
}

fn join_trees(primary: Tree, right: TreeBuilder, feature: u32) -> Result<Tree> {
    let left = primary.contents;
    let (left_root, right_root) = (left.nodes[0], right.nodes[0]);
    let weight = left_root.weight + right_root.weight;
    let left_fraction = left_root.weight / weight;
    let root = Node {
        rule: Some(Rule { met_missing: true, ..Rule::at(feature, f64::INFINITY, false) }),
        impurity: left_root.impurity * left_fraction,
        weight,
        rows: left_root.rows.saturating_add(right_root.rows),
        listed: 0,
    };
    let mean = left.means[0] * left_fraction + right.means[0] * (1.0 - left_fraction);
    let builder = TreeBuilder {
        nodes: [vec![root], left.nodes, right.nodes].concat(),
        means: [vec![mean], left.means, right.means].concat(),
        categories: [left.categories, right.categories].concat(),
        class_weights: Vec::new(),
    };
    Tree::new(primary.features, primary.task, builder)
}
