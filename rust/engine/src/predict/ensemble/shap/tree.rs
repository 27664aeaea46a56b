//! One tree, with what both kinds of SHAP values need of it.

use std::ops::Range;

use super::is_two_class_forest;
use crate::model::{Ensemble, Task, Tree};
use crate::predict::categories::CategorySets;
use crate::runtime::memory;

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

/// No side's share is zero, so that the sign of a multiple of it can tell the sides apart.
const LEAST_SHARE: f64 = 1e-150;

#[derive(Clone)]
pub enum Child {
    Split(u32),
    /// Some of the tree's `values`.
    Leaf(Range<u32>),
}

pub struct Split {
    /// The feature's place among those that are used.
    pub place: u32,
    threshold: f64,
    missing_left: bool,
    has_categories: bool,
    /// How much of the training data went to each side.
    pub shares: [f64; 2],
    pub children: [Child; 2],
}

pub struct ShapTree {
    pub root: Child,
    pub splits: Vec<Split>,
    /// What the leaves add to raw scores, by the index of the score. Zeros are left out.
    values: Vec<(u32, f64)>,
    categories: CategorySets,
}

impl ShapTree {
    /// `place` tells where a feature is among those that are used.
    pub fn new(ensemble: &Ensemble, index: usize, place: impl Fn(u32) -> u32) -> Self {
        let tree = ensemble.trees()[index].unpack();
        tree.require_room(4);
        let (nodes, mut values, mut splits) = (tree.nodes(), Vec::new(), 0);
        let children: Vec<_> = (0..nodes.len())
            .map(|node| {
                if nodes[node].rule.is_some() {
                    splits += 1;
                    return Child::Split(splits - 1);
                }
                let start = values.len() as u32;
                visit_values(ensemble, index, &tree, node, |score, value| {
                    if value != 0.0 {
                        memory::push(&mut values, (score, value));
                    }
                });
                Child::Leaf(start..values.len() as u32)
            })
            .collect();

        // A boosted tree's weights are hessians, so its rows are the better measure.
        let cover = |node: usize| match ensemble.boosting() {
            Some(_) => tree.cover(node),
            None => nodes[node].weight,
        };
        let mut categories =
            CategorySets::new(splits as usize * usize::from(tree.has_categories()));
        let inner = (0..nodes.len())
            .filter_map(|node| Some((node, nodes[node].rule?, tree.children(node)?)));
        let splits = inner.enumerate().map(|(split, (node, rule, sides))| {
            categories.insert(split, tree.categories(node));
            let [left, right] = sides.map(cover);
            Split {
                place: place(rule.feature),
                threshold: rule.threshold,
                missing_left: rule.missing_left,
                has_categories: !tree.categories(node).is_empty(),
                shares: [left, right].map(|side| (side / (left + right)).max(LEAST_SHARE)),
                children: sides.map(|side| children[side].clone()),
            }
        });
        Self { root: children[0].clone(), splits: splits.collect(), values, categories }
    }

    pub fn values(&self, leaf: &Range<u32>) -> &[(u32, f64)] {
        &self.values[leaf.start as usize..leaf.end as usize]
    }

    /// Writes, for each value of a split's feature, the one of `by_side` for the side that it takes.
    #[inline(always)]
    pub fn write_sides<T: Copy>(&self, split: u32, values: &[f64], by_side: [T; 2], out: &mut [T]) {
        let Split { threshold, missing_left, has_categories, .. } = self.splits[split as usize];
        let ([left, right], pairs) = (by_side, out.iter_mut().zip(values));
        if has_categories {
            for (out, &value) in pairs {
                let is_listed = self.categories.lists(split as usize, value);
                *out = by_side[usize::from(!(is_listed | (missing_left & value.is_nan())))];
            }
        } else if missing_left {
            for (out, &value) in pairs {
                *out = if value > threshold { right } else { left };
            }
        } else {
            for (out, &value) in pairs {
                *out = if value <= threshold { left } else { right };
            }
        }
    }
}

/// Calls `visit` with each score that a leaf adds to, in rising order, and what it adds.
fn visit_values(
    ensemble: &Ensemble,
    index: usize,
    tree: &Tree,
    leaf: usize,
    mut visit: impl FnMut(u32, f64),
) {
    let trees = ensemble.trees().len() as f64;
    match (ensemble.boosting(), tree.task()) {
        (Some(model), _) => visit(model.tree_scores[index], tree.means()[leaf]),
        (None, &Task::Regression { outputs }) => {
            let means = &tree.means()[leaf * outputs as usize..];
            (0..outputs).zip(means).for_each(|(output, mean)| visit(output, mean / trees));
        }
        (None, task) => {
            let first_class = u32::from(is_two_class_forest(ensemble));
            for entries in tree.class_weights(leaf) {
                let total: f64 = entries.iter().map(|entry| entry.weight).sum();
                for entry in entries.iter().filter(|entry| entry.class >= first_class) {
                    let score = entry.output * task.width() as u32 + entry.class;
                    visit(score, entry.weight / total / trees);
                }
            }
        }
    }
}
