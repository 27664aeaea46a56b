//! Both ways to find leaves, against a naive walk.

use proptest::prelude::*;

use super::leaves::Leaves;
use super::masks::{MaskScorer, ROWS};
use super::tile::{FEW_ROWS, Tile};
use super::walk::Walker;
use crate::input::{Features, Matrix};
use crate::model::{Ensemble, Node, PackedTree, Reading, Rule, Task, Tree, TreeBuilder};
use crate::predict::routing::Precision;
use crate::runtime::parallel::Threads;
use crate::runtime::random::Seed;
use crate::testing::{awkward_values, config};

/// Two features of numbers, and then one of categories.
const USED: [u32; 3] = [0, 1, 2];
const CATEGORIES: u64 = 90;

/// Its thresholds are among `values`, so that rows fall on them.
fn random_tree(seed: Seed, leaves: usize, values: &[f64]) -> Tree {
    let mut draws = (0..).map(|index| seed.branch(index).0);
    let mut below = |limit: usize| draws.next().unwrap() as usize % limit;
    let (mut builder, mut waiting) = (TreeBuilder::default(), vec![leaves]);
    while let Some(leaves) = waiting.pop() {
        let mut node = Node { rule: None, impurity: 0.0, weight: 1.0, rows: 1, listed: 0 };
        if leaves > 1 {
            let (feature, threshold) = (below(3) as u32, values[below(values.len())]);
            let mut rule = Rule::at(feature, threshold.min(f64::MAX), below(2) == 0);
            if feature == 2 {
                let listed: Vec<_> = (0..CATEGORIES as u32).filter(|_| below(3) == 0).collect();
                (rule.threshold, node.listed) = (f64::NEG_INFINITY, listed.len() as u32);
                builder.categories.extend(listed);
            }
            let left = 1 + below(leaves - 1);
            waiting.extend([leaves - left, left]);
            node.rule = Some(rule);
        }
        builder.nodes.push(node);
        builder.means.push(0.0);
    }
    Tree::new(USED.len(), Task::Regression { outputs: 1 }, builder).unwrap()
}

fn naive_leaf(tree: &Tree, value_of: impl Fn(u32) -> f64) -> u32 {
    let mut node = 0;
    while let Some((rule, [left, right])) = tree.nodes()[node].rule.zip(tree.children(node)) {
        let value = value_of(rule.feature);
        let is_listed = tree.categories(node).iter().any(|&listed| f64::from(listed) == value);
        let goes_left =
            if value.is_nan() { rule.missing_left } else { value <= rule.threshold || is_listed };
        node = if goes_left { left } else { right };
    }
    node as u32
}

fn check<P: Precision>(trees: &[Tree], columns: &[f64]) -> Result<(), TestCaseError> {
    let columns: Vec<P> = columns.iter().map(|&value| P::from_f64(value)).collect();
    let rows = columns.len() / USED.len();
    let x = Features::Matrix(Matrix::from_columns(&columns, rows, USED.len()));
    let leaf = |tree, row: usize| naive_leaf(tree, |at| columns[at as usize * rows + row].to_f64());
    let expected: Vec<Vec<_>> =
        trees.iter().map(|tree| (0..rows).map(|row| leaf(tree, row)).collect()).collect();

    let ensemble = Ensemble::new(trees.iter().map(PackedTree::new)).unwrap();
    let leaves: Vec<_> = trees.iter().map(Leaves::new).collect();
    let tile = |rows| Tile::<P>::new(x, rows, &USED, || &[], Reading::PLAIN);
    for uses_masks in [false, rows > FEW_ROWS] {
        let mut found = vec![Vec::new(); trees.len()];
        let mut sink = |tree: usize, first_row: usize, reached: &[u32]| {
            assert_eq!(first_row, found[tree].len());
            found[tree].extend(reached.iter().map(|&leaf| leaves[tree].node(leaf)));
        };
        if uses_masks {
            let scorer = MaskScorer::new(&ensemble, Threads::default(), |feature| feature);
            scorer.find_leaves(0..rows, ROWS, &tile, &mut sink).unwrap();
        } else {
            let walker = Walker::new(&ensemble, Threads::default(), |feature| feature);
            walker.find_leaves(tile(0..rows).unwrap(), &leaves, &mut sink);
        }
        prop_assert_eq!(&found, &expected);
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_row_reaches_the_leaf_of_a_naive_walk(
        values in awkward_values(1200..1201),
        rows in prop_oneof![1..20usize, 120..140usize, 500..600usize],
        sizes in prop::collection::vec(prop_oneof![1..40usize, 250..260usize, 600..1200usize], 1..4),
        seed: u64,
    ) {
        let seed = Seed(seed);
        let trees: Vec<_> =
            (0..).zip(sizes).map(|(tree, size)| random_tree(seed.branch(tree), size, &values)).collect();
        let codes = (0..rows as u64).map(|row| seed.branch(row).0 % (CATEGORIES + 10));
        let codes = codes.map(|code| if code > CATEGORIES + 5 { f64::NAN } else { code as f64 });
        let columns: Vec<_> = values[..2 * rows].iter().copied().chain(codes).collect();
        check::<f32>(&trees, &columns)?;
        check::<f64>(&trees, &columns)?;
    }
}
