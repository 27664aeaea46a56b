//! Cost-complexity pruning. A subtree is worth keeping while it removes more than `alpha` of loss
//! for each leaf that it adds.

use super::{Node, Task, Tree, TreeBuilder};
use crate::Result;
use crate::runtime::cancel;

const NONE: u32 = u32::MAX;

/// Collapsing one node into a leaf, with whatever is left below it by then.
#[derive(Clone, Copy)]
struct Step {
    gain: f64,
    leaves: u32,
    /// Steps form skew heaps, with the highest alpha on top.
    heap: [u32; 2],
}

impl Step {
    fn alpha(&self) -> f64 {
        self.gain / f64::from(self.leaves)
    }
}

fn merge(steps: &mut [Step], mut a: u32, mut b: u32) -> u32 {
    let (mut root, mut parent) = (NONE, NONE);
    loop {
        if a == NONE || (b != NONE && steps[b as usize].alpha() > steps[a as usize].alpha()) {
            (a, b) = (b, a);
        }
        *(if parent == NONE { &mut root } else { &mut steps[parent as usize].heap[0] }) = a;
        if b == NONE {
            return root;
        }
        let [first, second] = steps[a as usize].heap;
        steps[a as usize].heap[1] = first;
        (parent, a) = (a, second);
    }
}

/// The alphas at which a tree's nodes collapse.
pub struct Pruning<'a> {
    tree: &'a Tree,
    steps: Vec<Step>,
    /// Whether a node collapses before any of its ancestors does.
    is_on_path: Vec<bool>,
}

impl<'a> Pruning<'a> {
    /// Works upwards, in n log n. A node takes over the steps below it that would come after its
    /// own.
    pub fn new(tree: &'a Tree) -> Self {
        let len = tree.nodes().len();
        let mut steps = vec![Step { gain: 0.0, leaves: 1, heap: [NONE; 2] }; len];
        let mut is_on_path = vec![false; len];
        for node in (0..len).rev() {
            cancel::at_step(node);
            let Some(children) = tree.children(node) else { continue };
            let [left, right] =
                children.map(|child| if is_on_path[child] { child as u32 } else { NONE });
            let (mut step, mut top) =
                (Step { gain: tree.gain(node), ..steps[node] }, merge(&mut steps, left, right));
            while let Some(&later) =
                steps.get(top as usize).filter(|later| later.alpha() >= step.alpha())
            {
                (step.gain, step.leaves) = (step.gain + later.gain, step.leaves + later.leaves);
                is_on_path[top as usize] = false;
                top = merge(&mut steps, later.heap[0], later.heap[1]);
            }
            (steps[node], is_on_path[node]) = (Step { heap: [top, NONE], ..step }, true);
        }
        Self { tree, steps, is_on_path }
    }

    /// Zero and each step's alpha in rising order, and the leaves' total loss after each.
    pub fn path(&self) -> [Vec<f64>; 2] {
        let nodes = 0..self.steps.len();
        let mut steps: Vec<_> = nodes
            .clone()
            .filter(|&node| self.is_on_path[node])
            .map(|node| self.steps[node])
            .collect();
        steps.sort_by(|a, b| a.alpha().total_cmp(&b.alpha()));
        let leaves = nodes.filter(|&node| self.tree.children(node).is_none());
        let mut losses = vec![leaves.map(|leaf| self.tree.loss(leaf)).sum()];
        steps.iter().for_each(|step| losses.push(losses[losses.len() - 1] + step.gain));
        [[0.0].into_iter().chain(steps.iter().map(Step::alpha)).collect(), losses]
    }

    /// The least alpha at which a node is a leaf, unless an ancestor has collapsed. Zero prunes
    /// nothing.
    fn leaf_from(&self, node: usize) -> f64 {
        self.tree.children(node).map_or(0.0, |_| self.steps[node].alpha().max(0f64.next_up()))
    }

    pub fn pruned(&self, alpha: f64) -> Result<Tree> {
        let (tree, outputs) = (self.tree, self.tree.task.outputs());
        let (mut builder, mut waiting) = (TreeBuilder::default(), vec![0]);
        // Where each node that becomes a leaf is in the builder.
        let mut new_leaves = vec![NONE; tree.nodes().len()];
        while let Some(node) = waiting.pop() {
            cancel::at_step(builder.nodes.len());
            let description = tree.nodes()[node];
            builder
                .means
                .extend(tree.means().get(node * outputs..(node + 1) * outputs).unwrap_or_default());
            if let Some([left, right]) =
                tree.children(node).filter(|_| self.leaf_from(node) > alpha)
            {
                builder.nodes.push(description);
                builder.categories.extend(tree.categories(node));
                waiting.extend([right, left]);
            } else {
                new_leaves[node] = builder.nodes.len() as u32;
                builder.nodes.push(Node { rule: None, listed: 0, ..description });
            }
        }
        if let Task::Classification { .. } = tree.task {
            tree.visit_class_weights(|node, entries| {
                if let Some(leaf) = builder.nodes.get_mut(new_leaves[node] as usize) {
                    leaf.listed = entries.len() as u32;
                    builder.class_weights.extend(entries.iter().rev());
                }
            });
            builder.class_weights.reverse();
        }
        Tree::new(tree.features, tree.task.clone(), builder)
    }

    /// For each of the rising `alphas`, the sum of `node_errors` over the pruned tree's leaves.
    pub fn errors(&self, alphas: &[f64], node_errors: Vec<f64>) -> Vec<f64> {
        let tree = self.tree;
        // A node is a leaf from its own alpha until an ancestor becomes one.
        let (mut changes, mut ends) =
            (vec![0.0; alphas.len() + 1], vec![alphas.len(); node_errors.len()]);
        for (node, error) in node_errors.into_iter().enumerate() {
            cancel::at_step(node);
            let start =
                alphas.partition_point(|&alpha| alpha < self.leaf_from(node)).min(ends[node]);
            if start < ends[node] {
                changes[start] += error;
                changes[ends[node]] -= error;
            }
            tree.children(node).into_iter().flatten().for_each(|child| ends[child] = start);
        }
        changes.pop();
        (1..changes.len()).for_each(|index| changes[index] += changes[index - 1]);
        changes
    }
}
