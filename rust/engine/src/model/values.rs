//! What the nodes predict.

use super::{ClassWeight, Task, Tree, check};
use crate::Result;

/// The first of the heaviest classes.
pub fn likeliest(entries: &[ClassWeight]) -> u32 {
    let heaviest =
        entries.iter().reduce(|best, entry| if entry.weight > best.weight { entry } else { best });
    heaviest.map_or(0, |entry| entry.class)
}

impl Tree {
    /// Regression: each node's mean for each output.
    pub fn means(&self) -> &[f64] {
        &self.contents.means
    }

    /// Classification: a leaf's classes, as one slice for each output.
    pub fn class_weights(&self, leaf: usize) -> impl Iterator<Item = &[ClassWeight]> {
        let weights = match self.nodes()[leaf] {
            node if node.rule.is_some() => &[],
            node => {
                &self.contents.class_weights[self.links[leaf] as usize..][..node.listed as usize]
            }
        };
        weights.chunk_by(|a, b| a.output == b.output)
    }

    /// Classification: calls `visit` with every node's class weights, children before parents.
    pub fn visit_class_weights(&self, mut visit: impl FnMut(usize, &[ClassWeight])) {
        // The subtrees that await their parents, one after another.
        let (mut entries, mut starts) = (Vec::<ClassWeight>::new(), Vec::new());
        for (node, description) in self.nodes().iter().enumerate().rev() {
            if description.rule.is_some() {
                starts.pop();
                let mut both = entries.split_off(starts[starts.len() - 1]);
                both.sort_by_key(|entry| (entry.output, entry.class));
                let classes = both.chunk_by(|a, b| (a.output, a.class) == (b.output, b.class));
                entries.extend(classes.map(|pair| ClassWeight {
                    weight: pair.iter().map(|entry| entry.weight).sum(),
                    ..pair[0]
                }));
            } else {
                starts.push(entries.len());
                for output in self.class_weights(node) {
                    // A leaf that a constraint has clipped holds shares, not weights.
                    let scale =
                        description.weight / output.iter().map(|entry| entry.weight).sum::<f64>();
                    let scale = if (scale - 1.0).abs() < 1e-9 { 1.0 } else { scale };
                    entries.extend(
                        output
                            .iter()
                            .map(|&entry| ClassWeight { weight: entry.weight * scale, ..entry }),
                    );
                }
            }
            match description.rule {
                Some(_) => visit(node, &entries[starts[starts.len() - 1]..]),
                None => visit(
                    node,
                    &self.contents.class_weights[self.links[node] as usize..]
                        [..description.listed as usize],
                ),
            }
        }
    }

    /// Writes every node's means or class fractions to a `nodes x outputs x width` array.
    pub fn write_values(&self, out: &mut [f64]) {
        let (Task::Classification { classes }, width) = (&self.task, self.task.width()) else {
            return out.copy_from_slice(self.means());
        };
        out.fill(0.0);
        self.visit_class_weights(|node, entries| {
            for entry in entries {
                out[(node * classes.len() + entry.output as usize) * width
                    + entry.class as usize] = entry.weight;
            }
        });
        for weights in out.chunks_mut(width) {
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
    }

    /// For each node and output, its mean or its likeliest class.
    pub fn predictions(&self) -> Vec<f64> {
        let Task::Classification { classes } = &self.task else { return self.means().to_vec() };
        let mut predictions = vec![0.0; self.nodes().len() * classes.len()];
        self.visit_class_weights(|node, entries| {
            for (output, entries) in entries.chunk_by(|a, b| a.output == b.output).enumerate() {
                predictions[node * classes.len() + output] = likeliest(entries).into();
            }
        });
        predictions
    }

    pub(super) fn check_values(&self) -> Result<()> {
        let outputs = self.task.outputs();
        check(outputs > 0, "it has no outputs")?;
        let Task::Classification { classes } = &self.task else {
            let is_whole = self.means().len() == self.nodes().len() * outputs
                && self.contents.class_weights.is_empty();
            return check(
                is_whole && self.means().iter().all(|mean| mean.is_finite()),
                "a mean is missing",
            );
        };
        let fits = |entry: &ClassWeight, output: usize| {
            entry.output as usize == output
                && classes.get(output).is_some_and(|&classes| entry.class < classes)
                && entry.weight > 0.0
                && entry.weight.is_finite()
        };
        for leaf in (0..self.nodes().len()).filter(|&node| self.nodes()[node].rule.is_none()) {
            let mut output = 0;
            for entries in self.class_weights(leaf) {
                let is_valid = entries.iter().all(|entry| fits(entry, output));
                check(
                    is_valid && entries.is_sorted_by(|a, b| a.class < b.class),
                    "a leaf's classes are out of range",
                )?;
                output += 1;
            }
            check(output == outputs, "a leaf has no classes")?;
        }
        check(self.means().is_empty(), "a classifier has means")
    }
}
