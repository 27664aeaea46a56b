//! Boosting against its own trees' predictions, and in blocks against in one piece.

use super::*;
use crate::model::{Boosting, Link};
use crate::predict::{EnsemblePredictor, Explanation};
use crate::runtime::progress::Progress;

const ROWS: usize = 9000;
const FEATURES: usize = 5;
const THREADS: Threads = Threads(Some(2));

fn params(objective: Objective, subsample: f64) -> Params {
    Params {
        objective,
        learning_rate: 0.5,
        max_step: None,
        max_leaf_nodes: Some(12),
        max_depth: None,
        min_samples_leaf: 5,
        min_hessian: 1e-3,
        l2_regularization: 0.0,
        category_smoothing: 10.0,
        max_features: 0.8,
        max_bins: 255,
        drawn_thresholds: None,
        subsample,
        samples_by_gradient: false,
        feature_kinds: Vec::new(),
        interactions: None,
        counts_validation_rows: true,
        seed: 0,
    }
}

/// One block for each shard. Each is serialised and read back before every request.
fn in_blocks(rows: Rows, params: &Params) -> Booster {
    let extent = Extent { rows: [ROWS, 0], largest_target: 1.0, largest_weight: 1.0 };
    let setup = Setup::of_sample(rows.x, extent, &[0.0], params).unwrap();
    let block = |ids: &[u32]| {
        let block = Block::new(setup.clone(), Rows { ids, ..rows }, true, ids[0] as usize);
        block.unwrap().to_bytes()
    };
    let (mut stored, mut sent) =
        (rows.ids.chunks(setup.shard_rows()[0]).map(block).collect::<Vec<_>>(), 0);
    let transport: Transport = Box::new(move |request| {
        let mut blocks: Vec<_> =
            stored.iter().map(|bytes| Block::from_bytes(bytes).unwrap()).collect();
        let (reply, cells) =
            serve(blocks.iter_mut().collect(), sent, &[request], Threads(Some(1)))?;
        (stored, sent) = (blocks.iter().map(Block::to_bytes).collect(), sent + 1);
        Ok((vec![reply], cells))
    });
    Booster::remote(vec![(setup, transport)], params.clone()).unwrap()
}

#[test]
fn losses_are_those_of_the_trees_wherever_the_rows_are() {
    let cell =
        |place: usize| Some(Seed(1).branch(place as u64).unit()).filter(|&value| value > 0.05);
    let values: Vec<_> =
        (0..ROWS * FEATURES).map(|place| cell(place).unwrap_or(f64::NAN)).collect();
    let y: Vec<_> = (0..ROWS).map(|row| f64::from(values[row] > values[ROWS + row])).collect();
    let (x, ids) = (
        Features::Matrix(Matrix::from_columns(&values, ROWS, FEATURES)),
        Vec::from_iter(0..ROWS as u32),
    );
    let rows = Rows { x, y: y[..].into(), weights: None, scores: None, ids: &ids };

    type Loss = fn(f64, f64) -> f64;
    let cases: [(Objective, f64, Loss); 3] = [
        (Objective::SquaredError, 1.0, |y, score| (y - score).powi(2) / 2.0),
        (Objective::LogLoss, 0.6, |y, score| score.exp().ln_1p() - y * score),
        (Objective::AbsoluteError, 1.0, |y, score| (y - score).abs()),
    ];
    for (objective, subsample, loss) in cases {
        let params = params(objective, subsample);
        let fold = Fold { training: rows, validation: None, base_scores: &[0.0] };
        let local = Booster::new(&[fold], params.clone(), 0, THREADS).unwrap();
        let [(first, last, trees), (.., remote_trees)] =
            [local, in_blocks(rows, &params)].map(|mut booster| {
                let first = booster.losses()[0];
                (first, booster.add_rounds(3).unwrap()[2][0], booster.trees(3).unwrap())
            });
        assert!(
            trees
                .trees()
                .iter()
                .map(|tree| tree.bytes())
                .eq(remote_trees.trees().iter().map(|tree| tree.bytes()))
        );

        assert!(trees.trees().iter().all(|tree| tree.unpack().nodes()[0].rows as usize == ROWS));

        let (base_scores, tree_scores, reading) = (vec![0.0], vec![0; 3], Default::default());
        let task = Task::Regression { outputs: 1 };
        let boosting = Boosting {
            task,
            base_scores,
            tree_scores,
            link: Link::Identity,
            scale: 1.0,
            decision_threshold: 0.0,
            reading,
        };
        let (model, mut scores) =
            (EnsemblePredictor::new(trees.boosted(boosting).unwrap()), vec![0.0; ROWS]);
        model.raw_scores(x, THREADS, &mut scores).unwrap();
        let mean =
            y.iter().zip(&scores).map(|(&y, &score)| loss(y, score)).sum::<f64>() / ROWS as f64;
        assert!(
            (mean - last).abs() < 1e-12 && last < first / 2.0,
            "{objective:?}: {first} {last} {mean}"
        );

        let (mut shares, base) = (vec![0.0; ROWS * FEATURES], model.expected_scores(THREADS)[0]);
        model
            .shap_values(
                Explanation {
                    x,
                    background: None,
                    threads: THREADS,
                    progress: &Progress::default(),
                },
                &mut shares,
            )
            .unwrap();
        for (shares, score) in shares.chunks(FEATURES).zip(scores) {
            assert!((base + shares.iter().sum::<f64>() - score).abs() < 1e-12);
        }
    }
}
