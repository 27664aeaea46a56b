//! How well each node predicts rows that the tree was not fitted on.

use super::{Task, Tree};
use crate::Result;
use crate::error::require;
use crate::input::Matrix;
use crate::runtime::cancel;
use crate::runtime::memory::require_room;

/// Rows with their targets, and the leaf that each reaches.
#[derive(Clone, Copy)]
pub struct HeldOut<'a> {
    pub leaves: &'a [isize],
    pub y: Matrix<'a>,
    /// Rows of zero weight are left out.
    pub weights: &'a [f64],
}

impl HeldOut<'_> {
    /// The total error that each node would make on its rows if it were a leaf.
    ///
    /// A mean is judged by `error`, which takes a prediction and a target. Class probabilities are
    /// judged by their Brier score. Counting wrong labels would see no use in a split that raises
    /// the probability of a rare class without making it the likeliest.
    pub fn node_errors(self, tree: &Tree, error: impl Fn(f64, f64) -> f64) -> Result<Vec<f64>> {
        let Self { leaves, y, weights } = self;
        let (nodes, outputs) = (tree.nodes().len(), tree.task.outputs());
        require!(
            [y.rows(), y.columns()] == [leaves.len(), outputs]
                && weights.len() == leaves.len()
                && leaves.iter().all(|&leaf| (leaf as usize) < nodes),
            "the rows do not fit the tree"
        );
        require_room(40 * (leaves.len() + nodes));
        // Nodes are in preorder, so sorting the rows by leaf puts each subtree's rows together.
        let mut rows: Vec<_> = (0..leaves.len()).filter(|&row| weights[row] > 0.0).collect();
        rows.sort_by_key(|&row| leaves[row]);
        let mut ranges = vec![0..0; nodes];
        for node in (0..nodes).rev() {
            cancel::at_step(node);
            let start = ranges.get(node + 1).map_or(rows.len(), |next| next.start);
            let own = rows[..start].iter().rev().take_while(|&&row| leaves[row] == node as isize);
            let end = tree.children(node).map_or(start, |[_, right]| ranges[right].end);
            ranges[node] = start - own.count()..end;
        }

        let mut errors = vec![0.0; nodes];
        for output in 0..outputs {
            let samples: Vec<_> =
                rows.iter().map(|&row| (y.column(output).get(row), weights[row])).collect();
            let Task::Classification { classes } = &tree.task else {
                for (node, range) in ranges.iter().enumerate() {
                    cancel::at_step(node);
                    let mean = tree.means()[node * outputs + output];
                    errors[node] += total(&samples[range.clone()], |target| error(mean, target));
                }
                continue;
            };
            let mut probabilities = vec![0.0; classes[output] as usize];
            tree.visit_class_weights(|node, entries| {
                cancel::at_step(node);
                let entries = entries.iter().filter(|entry| entry.output as usize == output);
                let node_weight: f64 = entries.clone().map(|entry| entry.weight).sum();
                let mut squares = 0.0;
                for entry in entries.clone() {
                    probabilities[entry.class as usize] = entry.weight / node_weight;
                    squares += probabilities[entry.class as usize].powi(2);
                }
                errors[node] += total(&samples[ranges[node].clone()], |class| {
                    1.0 - 2.0 * probabilities.get(class as usize).unwrap_or(&0.0) + squares
                });
                entries.for_each(|entry| probabilities[entry.class as usize] = 0.0);
            });
        }
        Ok(errors)
    }
}

/// `samples` are targets with their weights.
fn total(samples: &[(f64, f64)], error: impl Fn(f64) -> f64) -> f64 {
    samples.iter().map(|&(target, weight)| weight * error(target)).sum()
}
