//! Judging a tree, pruned in many ways, on rows that it was not fitted on.

use crate::Result;
use crate::dataset::Dataset;
use crate::grow::Fit;
use crate::input::Features;
use crate::model::{HeldOut, Pruning};
use crate::predict::Predictor;
use crate::runtime::memory;

/// Grows one fold's tree. Returns its total error on rows of weight `held_out`, once pruned with
/// each of `alphas`.
pub fn fold_errors(
    dataset: &Dataset,
    fit: Fit,
    held_out: &[f64],
    alphas: &[f64],
) -> Result<Vec<f64>> {
    let predictor = Predictor::new(fit.tree_of_dataset(dataset)?);
    let used: Vec<_>;
    let x = match *dataset.x() {
        Features::Frame(columns) => {
            let features = predictor.used_features().iter();
            used = features.map(|&feature| columns[feature as usize].clone()).collect();
            Features::Frame(&used)
        }
        x => x,
    };
    let mut leaves = memory::zeros(x.rows());
    predictor.leaves(x, fit.threads, &mut leaves)?;

    let tree = predictor.tree();
    tree.require_room(2);
    let error = |predicted, target| fit.targets.impurity.error(predicted, target);
    let held_out = HeldOut { leaves: &leaves, y: fit.targets.y, weights: held_out };
    Ok(Pruning::new(tree).errors(alphas, held_out.node_errors(tree, error)?))
}
