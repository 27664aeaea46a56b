//! Any bytes are refused, or else make a tree that is safe to use, alone or in a forest.

#![no_main]

use engine::input::{Features, Matrix};
use engine::model::{Ensemble, PackedTree, Pruning, Tree};
use engine::predict::{EnsemblePredictor, Explanation, Predictor};
use engine::runtime::parallel::Threads;
use engine::runtime::progress::Progress;

/// Enough for an ensemble to choose masks, and few enough for it to choose a walk.
const ROWS: usize = 300;
const FEW_ROWS: usize = 33;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The header and the checksum are supplied, so that the checks behind them are reached.
    let Some((version, body)) = input.split_first() else { return };
    let mut bytes = [&b"mlcore tree\0"[..], &[1 + version % 3, 0, 0, 0], body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let Ok(tree) = Tree::from_bytes(&bytes) else { return };

    assert_eq!(Tree::from_bytes(&tree.to_bytes()).unwrap(), tree);
    let pruning = Pruning::new(&tree);
    _ = pruning.pruned(*pruning.path()[0].last().unwrap() / 2.0);
    let (features, width) = (tree.features(), tree.task().outputs() * tree.task().width());
    if features.max(width) > 1000 {
        return;
    }
    tree.write_values(&mut vec![0.0; tree.nodes().len() * width]);
    let values = [0.0, 1.0, 70.0, -3.0, f32::NAN, f32::INFINITY, 1e30];
    let singles: Vec<f32> = values.into_iter().cycle().take(ROWS * features).collect();
    let doubles: Vec<f64> = singles.iter().map(|&value| value.into()).collect();
    let members = (0..3).map(|_| PackedTree::from_bytes(&bytes).unwrap());
    let forest = EnsemblePredictor::new(Ensemble::new(members).unwrap());
    let (threads, progress) = (Threads(Some(1)), &Progress::default());
    let predictor = Predictor::new(tree);
    let few_rows = Matrix::from_columns(&singles[..FEW_ROWS * features], FEW_ROWS, features);
    for x in [
        Matrix::from_columns(&singles, ROWS, features),
        Matrix::from_columns(&doubles, ROWS, features),
        few_rows,
    ] {
        let (x, mut out) = (Features::Matrix(x), vec![0.0; x.rows() * width]);
        predictor.values(x, threads, &mut out).unwrap();
        forest.values(x, threads, &mut out).unwrap();
    }
    if features * width <= 1000 {
        let (x, mut out) = (Features::Matrix(few_rows), vec![0.0; FEW_ROWS * features * width]);
        for background in [None, Some(x)] {
            forest.shap_values(Explanation { x, background, threads, progress }, &mut out).unwrap();
        }
    }
});
