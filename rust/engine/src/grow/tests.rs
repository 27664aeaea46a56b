//! The forms of node are different searches for the same split, so each judges the others.

use proptest::prelude::*;

use super::*;
use crate::input::{Matrix, Sparse};
use crate::model::Rule;
use crate::predict::Predictor;
use crate::runtime::random::Seed;
use crate::targets::Impurity;
use crate::testing::{awkward_values, config};

fn params() -> impl Strategy<Value = Params> {
    let limits = (
        1..9usize,
        prop::sample::select(vec![0.0, 0.0, 0.03]),
        prop::option::of(2..40usize),
        1..4usize,
    );
    (limits, any::<u64>()).prop_map(
        |((min_samples_leaf, min_weight_fraction_leaf, max_leaf_nodes, max_features), seed)| {
            Params {
                min_samples_leaf: min_samples_leaf.saturating_sub(4),
                min_weight_fraction_leaf,
                // Leaves whose gains tie may be taken in either order, so the limit is never
                // reached.
                max_leaf_nodes: max_leaf_nodes.map(|leaves| leaves * 1000),
                max_features: Some(max_features),
                seed,
                ..Params::default()
            }
        },
    )
}

const ROWS: usize = 400;

/// Odd seeds go through a shared dataset. Nodes are ranked only if the `params` ask.
fn fit(x: Features, targets: Targets, params: &Params) -> Tree {
    let params = &Params { ranked_rows: params.ranked_rows.or(Some(0)), ..params.clone() };
    let fit = Fit { targets, params, threads: Threads(Some(1)), progress: &Progress::default() };
    match params.seed % 2 {
        0 => fit.tree(x).unwrap(),
        _ => fit.tree_of_dataset(&fit.dataset(x).unwrap()).unwrap(),
    }
}

/// Each node's rule, categories and rows.
fn shape(x: Features, targets: Targets, params: &Params) -> Vec<(Option<Rule>, Vec<u32>, u32)> {
    let tree = fit(x, targets, params);
    assert_eq!(Tree::from_bytes(&tree.to_bytes()).unwrap(), tree);
    let nodes = tree.nodes().iter().enumerate();
    nodes.map(|(index, node)| (node.rule, tree.categories(index).to_vec(), node.rows)).collect()
}

fn impurities() -> impl Strategy<Value = Impurity> {
    use Impurity::*;
    prop::sample::select(vec![Gini, Gini, Entropy, SquaredError, AbsoluteError, Poisson])
}

fn targets<'a>(
    y: Matrix<'a>,
    classes: &'a [u32],
    weights: Option<&'a [f64]>,
    impurity: Impurity,
) -> Targets<'a> {
    let has_classes = matches!(impurity, Impurity::Gini | Impurity::Entropy);
    Targets { y, classes: if has_classes { classes } else { &[] }, weights, impurity }
}

fn tenths() -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec((0..20).prop_map(|tenths| f64::from(tenths) / 10.0), ROWS)
}

/// A three-class tree's stored form, without its checksum. The first feature is categorical.
fn stored_body(x: Matrix) -> Vec<u8> {
    let labels: Vec<u8> = (0..x.rows() as u8).map(|row| row % 3).collect();
    let targets = targets(Matrix::from_columns(&labels, x.rows(), 1), &[3], None, Impurity::Gini);
    let feature_kinds = vec![
        FeatureKind::Category { categories: 17, min_rows: 1 },
        FeatureKind::Number { constraint: 0 },
    ];
    let params = Params { feature_kinds, ..Params::default() };
    let bytes = fit(Features::Matrix(x), targets, &params).to_bytes();
    bytes[..bytes.len() - 4].to_vec()
}

/// Noise in nodes this large makes the search subdivide its bins.
#[test]
fn finer_bins_never_change_the_tree() {
    use Impurity::*;
    let rows = 60_000;
    let draws = |seed| (0..rows as u64).map(move |row| Seed(seed).branch(row).unit());
    let kinds: [fn(f64) -> f64; 5] = [
        |unit| unit,
        |unit| if unit < 0.1 { f64::NAN } else { (unit * 3000.0).round() },
        |unit| (unit * 4.0).floor(),
        |unit| (unit * 1500.0 - 750.0).sinh(),
        |unit| 1e9 + unit,
    ];
    let values: Vec<f64> =
        (0..).zip(kinds).flat_map(|(seed, kind)| draws(seed).map(kind)).collect();
    let x = Features::Matrix(Matrix::from_columns(&values, rows, kinds.len()));
    let y: Vec<f64> = draws(8).chain(draws(9)).map(|unit| (unit * 2.0).floor()).collect();
    let weights: Vec<f64> = draws(10).collect();
    for (case, impurity) in [Gini, Entropy, SquaredError, Poisson].repeat(3).into_iter().enumerate()
    {
        let outputs = if case / 4 == 1 { 2 } else { 1 };
        let y = Matrix::from_columns(&y[..outputs * rows], rows, outputs);
        let targets = targets(y, &[2, 2][..outputs], (case / 4 == 2).then_some(&weights), impurity);
        let params = Params { max_depth: Some(4), min_samples_leaf: case * 9, ..Params::default() };
        let [sorted, binned] = [rows, 0]
            .map(|rows| shape(x, targets, &Params { sorted_rows: Some(rows), ..params.clone() }));
        assert_eq!(sorted, binned, "case {case}");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_form_of_a_node_never_changes_the_tree(
        columns in prop::collection::vec(awkward_values(ROWS..ROWS + 1), 3),
        noise in prop::collection::vec(0..60u32, 2 * ROWS),
        (classes, outputs) in (2..6u32, 1..=2usize),
        impurity in impurities(),
        weights in prop::option::of(tenths()),
        mut params in params(),
    ) {
        // Enough copies that a narrow draw sorts each node anew.
        let copies = if params.seed % 4 == 0 { 32 } else { 1 };
        let signed = |(index, value): (usize, &f64)| [1.0, 0.0, -1.0, 0.0, 1.0][index * 7 % 11 % 5] * value;
        let mut values = columns.concat();
        values.splice(..ROWS, columns[0].iter().enumerate().map(signed));
        let (values, features) = (values.repeat(copies), columns.len() * copies);
        let x = Matrix::from_columns(&values, ROWS, features);
        let labels: Vec<u32> = noise.iter().map(|noise| noise % classes).collect();
        let labels = Matrix::from_columns(&labels[..outputs * ROWS], ROWS, outputs);
        // Weighted medians that tie may be placed anywhere between two targets.
        if outputs == 1 && classes == 2 && impurity != Impurity::AbsoluteError && params.seed % 3 == 0 {
            params.feature_kinds = (0..features).map(|feature| FeatureKind::Number { constraint: feature as i8 % 3 - 1 }).collect();
        }
        params.is_random = params.seed % 5 == 0;
        let classes = &vec![classes; outputs];
        let targets = targets(labels, classes, weights.as_deref(), impurity);

        let stored = |row| (0..features).map(move |feature| (feature as i32, x.column(feature).get(row))).filter(|&(_, value)| value != 0.0);
        let ends = (0..ROWS).scan(0, |end, row| { *end += stored(row).count() as i64; Some(*end) });
        let starts: Vec<i64> = [0].into_iter().chain(ends).collect();
        let (indices, stored): (Vec<_>, Vec<_>) = (0..ROWS).flat_map(stored).unzip();
        let sparse = Sparse::new(&starts, &indices, stored[..].into(), features).unwrap();

        let expected = shape(Features::Sparse(sparse), targets, &params);
        for sorted_rows in [Some(ROWS), Some(0), Some(40), None] {
            let other = shape(Features::Matrix(x), targets, &Params { sorted_rows, ..params.clone() });
            prop_assert_eq!(other.iter().zip(&expected).find(|(a, b)| a != b), None, "{:?}", sorted_rows);
        }
    }

    #[test]
    fn ranked_nodes_never_change_the_tree(
        columns in prop::collection::vec(awkward_values(ROWS..ROWS + 1), 4),
        (noise, variety) in (prop::collection::vec(0..6000u32, 2 * ROWS), 2..400u32),
        (classes, has_classes, has_categories) in (prop::sample::select(vec![2u32, 2, 3, 8]), any::<bool>(), any::<bool>()),
        counts in prop::option::of((prop::collection::vec(0..4u8, ROWS), prop::sample::select(vec![1.0, 1.0, 999.0]))),
        mut params in params(),
    ) {
        let few_values = noise[ROWS..].iter().map(|&noise| if noise < 300 { f64::NAN } else { (noise % variety).into() });
        let values: Vec<f64> = few_values.chain(columns.concat()).collect();
        let x = Features::Matrix(Matrix::from_columns(&values, ROWS, 5));
        let labels: Vec<u32> = noise[..ROWS].iter().map(|noise| if has_classes { noise % classes } else { *noise }).collect();
        let weights: Option<Vec<f64>> = counts.map(|(counts, scale)| counts.iter().map(|&count| f64::from(count) * scale).collect());
        let (impurity, classes) = (match (has_classes, params.seed % 7) { (false, _) => Impurity::SquaredError, (_, 0..3) => Impurity::Entropy, _ => Impurity::Gini }, [classes]);
        let targets = targets(Matrix::from_columns(&labels, ROWS, 1), &classes, weights.as_deref(), impurity);
        params.is_random = params.seed % 3 == 0;
        params.max_features = params.max_features.filter(|_| params.seed % 5 > 1);
        // Means of categories that tie may be ordered either way, so only classes are judged.
        if has_categories && has_classes && classes == [2] {
            params.feature_kinds = vec![FeatureKind::Number { constraint: 0 }; 5];
            params.feature_kinds[0] = FeatureKind::Category { categories: variety, min_rows: 2 };
        }
        let expected = shape(x, targets, &params);
        for (sorted_rows, ranked_rows) in [(None, ROWS), (Some(0), 90)] {
            let other = shape(x, targets, &Params { sorted_rows, ranked_rows: Some(ranked_rows), ..params.clone() });
            prop_assert_eq!(other.iter().zip(&expected).find(|(a, b)| a != b), None);
        }
    }

    #[test]
    fn the_form_of_a_node_never_changes_a_set_of_categories(
        bin_indices in prop::collection::vec(0..40u8, 2 * ROWS),
        y in prop::collection::vec(0.0..3.0f64, ROWS),
        (categories, min_rows) in (2..40u32, 1..12u32),
        total_count in prop::option::of(100.0..1000.0f64),
        impurity in impurities(),
        weights in prop::collection::vec(0.5..2.0f64, ROWS),
    ) {
        let value = |&bin_index: &u8| if bin_index == 39 { f64::NAN } else { (u32::from(bin_index) % categories).into() };
        let values: Vec<f64> = bin_indices.iter().map(value).collect();
        let x = Features::Matrix(Matrix::from_columns(&values, ROWS, 2));
        let targets = targets(Matrix::from_columns(&y, ROWS, 1), &[3], Some(&weights), impurity);
        let params = Params { feature_kinds: vec![FeatureKind::Category { categories, min_rows }; 2], total_count, max_depth: Some(3), ..Params::default() };
        let [sorted, other] = [ROWS, 0].map(|rows| shape(x, targets, &Params { sorted_rows: Some(rows), ..params.clone() }));
        prop_assert_eq!(sorted.iter().zip(&other).find(|(a, b)| a != b), None);
    }

    /// The checksum is mended, so that the checks behind it are reached.
    #[test]
    fn an_altered_stored_tree_is_refused_or_safe_to_use(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..3),
    ) {
        let values: Vec<f32> = (0..40u8).map(|index| f32::from(index * 5 % 17)).collect();
        let x = Matrix::from_columns(&values, 20, 2);
        let mut bytes = stored_body(x);
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if let Ok(tree) = Tree::from_bytes(&bytes) {
            let (predictor, mut leaves) = (Predictor::new(tree), [0; 20]);
            if predictor.leaves(Features::Matrix(x), Threads::default(), &mut leaves).is_ok() {
                let is_leaf = |&node: &isize| predictor.tree().children(node as usize).is_none();
                prop_assert!(leaves.iter().all(is_leaf));
            }
        }
    }
}
