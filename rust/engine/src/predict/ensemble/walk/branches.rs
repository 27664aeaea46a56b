//! One tree's inner nodes, compiled for an ensemble's walk.
//!
//! A *target* is where a row goes next: the number of a branch, or else [`IS_LEAF`] and the number
//! of a leaf. Both are numbered in preorder.

use crate::model::Tree;
use crate::predict::categories::CategorySets;
use crate::predict::routing::Precision;

pub const IS_LEAF: u32 = 1 << 31;

/// A row goes right unless its value is at most the threshold, or is a listed category.
#[derive(Clone, Copy)]
pub struct Branch<P> {
    pub threshold: P,
    /// Twice the feature's place in a tile, and one more if missing values go left.
    pub column: u32,
    pub targets: [u32; 2],
}

impl<P: Precision> Branch<P> {
    #[inline(always)]
    pub fn next(&self, value: P, is_listed: bool) -> u32 {
        self.targets[usize::from(!((value <= self.threshold) | is_listed))]
    }
}

/// Every target that is not a leaf is one of `branches`.
pub struct Branches<P> {
    pub branches: Vec<Branch<P>>,
    pub categories: CategorySets,
    /// Every `column` is below this.
    pub columns: usize,
}

/// The target that leads to each node.
pub fn targets_of(tree: &Tree) -> Vec<u32> {
    let mut next = [0, IS_LEAF];
    let targets = tree.nodes().iter().map(|node| {
        let next = &mut next[usize::from(node.rule.is_none())];
        std::mem::replace(next, next.wrapping_add(1))
    });
    targets.collect()
}

impl<P: Precision> Branches<P> {
    pub fn root(&self) -> u32 {
        if self.branches.is_empty() { IS_LEAF } else { 0 }
    }

    /// `place` tells where a feature is in a tile.
    pub fn new(tree: &Tree, targets: &[u32], place: impl Fn(u32) -> u32) -> Self {
        let count = tree.nodes().len() / 2;
        let mut categories = CategorySets::new(if tree.has_categories() { count } else { 0 });
        let mut branches = Vec::with_capacity(count);
        for (number, node) in tree.nodes().iter().enumerate() {
            if let Some((rule, children)) = node.rule.zip(tree.children(number)) {
                categories.insert(branches.len(), tree.categories(number));
                branches.push(Branch {
                    threshold: P::at_most(rule.threshold),
                    column: 2 * place(rule.feature) + u32::from(rule.missing_left),
                    targets: children.map(|child| targets[child]),
                });
            }
        }
        let columns = branches.iter().map(|branch| branch.column as usize + 1).max().unwrap_or(0);
        Self { branches, categories, columns }
    }
}
