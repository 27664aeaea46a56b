//! What one tree's leaves add to an ensemble's sums.

use std::ops::Range;

use super::small_table::SmallTable;
use crate::model::{Task, Tree};
use crate::predict::write_fractions;
use crate::runtime::memory;

/// Up to this many class fractions are kept for each leaf, zeros and all, if many leaves are mixed.
const DENSE_FRACTIONS: usize = 2;

pub struct Leaves {
    /// Each leaf's number in the tree.
    nodes: Vec<u32>,
    /// How many sums a row has.
    width: usize,
    values: Values,
}

enum Values {
    Small(SmallTable),
    /// `width` for each leaf.
    Dense(Vec<f64>),
    /// Most leaves of a full tree hold one class. Each leaf has the place of that class among a
    /// row's sums, or else `width` more than the start of its `fractions`.
    Sparse {
        leaves: Vec<u32>,
        fractions: Vec<Fraction>,
    },
}

struct Fraction {
    place: u32,
    is_last: bool,
    value: f64,
}

impl Leaves {
    pub fn new(tree: &Tree) -> Self {
        tree.require_room(2);
        let mut nodes = Vec::with_capacity(tree.nodes().len() / 2 + 1);
        nodes.extend(
            (0..)
                .zip(tree.nodes())
                .filter(|(_, node)| node.rule.is_none())
                .map(|(number, _)| number),
        );
        let (classes, width) = (tree.task().width(), tree.task().outputs() * tree.task().width());
        let is_regression = matches!(tree.task(), Task::Regression { .. });
        let mixed = nodes.iter().filter(|&&node| tree.nodes()[node as usize].listed > 1).count();
        let is_dense = width <= DENSE_FRACTIONS && (width == 1 || mixed * 64 > nodes.len());
        let values = if is_regression || is_dense {
            let mut values = memory::zeros(nodes.len() * width);
            for (&node, out) in nodes.iter().zip(values.chunks_mut(width)) {
                match is_regression {
                    true => out.copy_from_slice(&tree.means()[node as usize * width..][..width]),
                    false => write_fractions(tree, node as usize, classes, out),
                }
            }
            let table = (width == 1).then(|| SmallTable::new(&values)).flatten();
            table.map_or(Values::Dense(values), Values::Small)
        } else {
            sparse_fractions(tree, &nodes, width)
        };
        Self { nodes, width, values }
    }

    /// Where the table lies that every row reads.
    pub fn addresses(&self) -> Range<*const u8> {
        match &self.values {
            Values::Small(table) => memory::addresses(table.values()),
            Values::Dense(values) => memory::addresses(values),
            Values::Sparse { leaves, .. } => memory::addresses(leaves),
        }
    }

    pub fn node(&self, leaf: u32) -> u32 {
        self.nodes[leaf as usize]
    }

    /// Adds the values of each row's leaf to that row's sums.
    #[inline(always)]
    pub fn add(&self, reached: &[u32], sums: &mut [f64]) {
        match (&self.values, reached) {
            (Values::Small(table), &[leaf]) => sums[0] += table.get(leaf),
            _ => self.add_many(reached, sums),
        }
    }

    fn add_many(&self, reached: &[u32], sums: &mut [f64]) {
        match (&self.values, self.width) {
            (Values::Small(table), _) => table.add(reached, sums),
            (Values::Dense(values), 1) => add_arrays::<1>(values, reached, sums),
            (Values::Dense(values), 2) => add_arrays::<2>(values, reached, sums),
            (Values::Dense(values), width) => add_dense(values, width, reached, sums),
            (Values::Sparse { leaves, fractions }, width) => {
                for (&leaf, sums) in reached.iter().zip(sums.chunks_exact_mut(width)) {
                    let entry = leaves[leaf as usize] as usize;
                    let Some(start) = entry.checked_sub(width) else {
                        sums[entry] += 1.0;
                        continue;
                    };
                    for fraction in &fractions[start..] {
                        sums[fraction.place as usize] += fraction.value;
                        if fraction.is_last {
                            break;
                        }
                    }
                }
            }
        }
    }
}

fn add_dense(values: &[f64], width: usize, reached: &[u32], sums: &mut [f64]) {
    for (&leaf, sums) in reached.iter().zip(sums.chunks_exact_mut(width)) {
        let values = &values[leaf as usize * width..][..width];
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
}

/// As [`add_dense`], with one check of bounds for a row.
fn add_arrays<const WIDTH: usize>(values: &[f64], reached: &[u32], sums: &mut [f64]) {
    let values = values.as_chunks::<WIDTH>().0;
    for (&leaf, sums) in reached.iter().zip(sums.as_chunks_mut::<WIDTH>().0) {
        let values = values[leaf as usize];
        *sums = std::array::from_fn(|place| sums[place] + values[place]);
    }
}

fn sparse_fractions(tree: &Tree, nodes: &[u32], width: usize) -> Values {
    let (classes, mut fractions) = (tree.task().width() as u32, Vec::new());
    let mut leaves = Vec::with_capacity(nodes.len());
    for &node in nodes {
        let start = fractions.len();
        for entries in tree.class_weights(node as usize) {
            let total: f64 = entries.iter().map(|entry| entry.weight).sum();
            fractions.extend(entries.iter().map(|entry| Fraction {
                place: entry.output * classes + entry.class,
                is_last: false,
                value: entry.weight / total,
            }));
        }
        match &mut fractions[start..] {
            [only] => {
                leaves.push(only.place);
                fractions.pop();
            }
            [.., last] => {
                last.is_last = true;
                leaves.push((width + start) as u32);
            }
            [] => unreachable!("a checked tree's leaves have classes"),
        }
    }
    fractions.shrink_to_fit();
    Values::Sparse { leaves, fractions }
}
