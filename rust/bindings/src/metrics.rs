//! The passes over rows behind the metrics.

use engine::input::Labels;
use engine::metrics::{
    Areas, ClassCounts, Curve, Loss, Pairs, Predictions, ProbabilityLoss, Ranking,
};
use engine::runtime::parallel::Threads;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Array, Vector, column, matrix};
use crate::labels::{Named, Numbering};
use crate::{run, run_here};

/// Metrics have no `n_jobs`.
const THREADS: Threads = Threads(None);

fn count<R: Send>(
    py: Python<'_>,
    [truth, prediction]: [Named; 2],
    weights: Option<Array>,
    counter: impl FnOnce([Labels; 2], Option<&[f64]>, Threads) -> engine::Result<R> + Send,
) -> PyResult<R> {
    let (columns, weights) = ([truth.labels()?, prediction.labels()?], arrays::weights(&weights)?);
    run(py, columns[0].column.len(), || counter(columns, weights, THREADS))
}

/// The labels seen; the pairs seen, as indices of the true and the predicted label in turn; and
/// each pair's rows or weight.
#[pyfunction]
pub fn count_pairs<'py>(
    py: Python<'py>,
    truth: Named,
    prediction: Named,
    weights: Option<Array>,
) -> PyResult<(Vector<'py, i64>, Vector<'py, u32>, Vector<'py, f64>)> {
    let Pairs { labels, cells, amounts } =
        count(py, [truth, prediction], weights, engine::metrics::count_pairs)?;
    Ok((labels.into_pyarray(py), cells.into_flattened().into_pyarray(py), amounts.into_pyarray(py)))
}

/// The labels seen, and each one's true positives, false positives and false negatives in turn.
#[pyfunction]
pub fn count_per_class<'py>(
    py: Python<'py>,
    truth: Named,
    prediction: Named,
    weights: Option<Array>,
) -> PyResult<(Vector<'py, i64>, Vector<'py, f64>)> {
    let ClassCounts { labels, outcomes } =
        count(py, [truth, prediction], weights, engine::metrics::count_per_class)?;
    Ok((labels.into_pyarray(py), outcomes.into_flattened().into_pyarray(py)))
}

fn predictions<'a>(
    truth: &'a Array,
    prediction: &'a Array,
    weights: &'a Option<Array>,
) -> PyResult<(Predictions<'a>, usize)> {
    let (truth, prediction, weights) =
        (matrix(truth)?, matrix(prediction)?, arrays::weights(weights)?);
    Ok((run_here(|| Predictions::new(truth, prediction, weights))?, truth.rows()))
}

/// For each output in turn, the total weight and the total loss.
#[pyfunction]
pub fn sum_loss<'py>(
    py: Python<'py>,
    truth: Array,
    prediction: Array,
    weights: Option<Array>,
    name: &str,
    parameter: f64,
) -> PyResult<Vector<'py, f64>> {
    let loss = match name {
        "squared" => Loss::Squared,
        "pinball" => Loss::Pinball(parameter),
        "percentage" => Loss::Percentage,
        "squared_log" => Loss::SquaredLog,
        "tweedie" => Loss::Tweedie(parameter),
        _ => return Err(PyValueError::new_err(format!("{name:?} is not a loss"))),
    };
    let (predictions, rows) = predictions(&truth, &prediction, &weights)?;
    let sums = run(py, rows, || Ok(predictions.sum_loss(loss, THREADS)))?;
    Ok(sums.into_flattened().into_pyarray(py))
}

/// Five sums for each output in turn: see [`Predictions::sum_moments`].
#[pyfunction]
pub fn sum_moments<'py>(
    py: Python<'py>,
    truth: Array,
    prediction: Array,
    weights: Option<Array>,
    centres: Array,
) -> PyResult<Vector<'py, f64>> {
    let (predictions, rows) = predictions(&truth, &prediction, &weights)?;
    let centres = arrays::slice(&centres)?.as_chunks().0;
    let sums = run(py, rows, || predictions.sum_moments(centres, THREADS))?;
    Ok(sums.into_flattened().into_pyarray(py))
}

/// See [`Predictions::error_quantiles`].
#[pyfunction]
pub fn error_quantiles<'py>(
    py: Python<'py>,
    truth: Array,
    prediction: Array,
    weights: Option<Array>,
    quantile: f64,
    are_absolute: bool,
) -> PyResult<Vector<'py, f64>> {
    let (predictions, rows) = predictions(&truth, &prediction, &weights)?;
    let found = run(py, rows, || Ok(predictions.error_quantiles(quantile, are_absolute, THREADS)))?;
    Ok(found.into_pyarray(py))
}

/// The signed area under the points, and how far `x` rises and falls in all.
#[pyfunction]
pub fn sum_trapezoids(py: Python<'_>, x: Array, y: Array) -> PyResult<[f64; 3]> {
    let (x, y) = (column(&x)?, column(&y)?);
    run(py, x.len(), || engine::metrics::sum_trapezoids(x, y, THREADS))
}

/// The weight of the hits and of all rows. `columns` numbers the labels by their column of `scores`.
#[pyfunction]
pub fn sum_top_k_hits(
    py: Python<'_>,
    labels: Array,
    columns: Numbering,
    scores: Array,
    weights: Option<Array>,
    k: usize,
) -> PyResult<[f64; 2]> {
    let (labels, columns, scores) = (column(&labels)?, columns.map()?, matrix(&scores)?);
    let weights = arrays::weights(&weights)?;
    run(py, labels.len(), || {
        engine::metrics::sum_top_k_hits(labels, &columns, scores, weights, k, THREADS)
    })
}

/// The total loss and weight, whether some value is no probability, and whether some row's sum is
/// not 1. `columns` numbers the labels by their column of `probabilities`.
#[pyfunction]
pub fn sum_probability_loss(
    py: Python<'_>,
    labels: Array,
    columns: Numbering,
    probabilities: Array,
    weights: Option<Array>,
    is_log: bool,
) -> PyResult<(f64, f64, bool, bool)> {
    let (labels, columns, probabilities) =
        (column(&labels)?, columns.map()?, matrix(&probabilities)?);
    let (weights, loss) = (
        arrays::weights(&weights)?,
        if is_log { ProbabilityLoss::Log } else { ProbabilityLoss::Brier },
    );
    let sums = run(py, labels.len(), || {
        engine::metrics::sum_probability_loss(
            labels,
            &columns,
            probabilities,
            weights,
            loss,
            THREADS,
        )
    })?;
    Ok((sums.loss, sums.weight, sums.has_invalid, sums.has_unnormalised))
}

/// The thresholds in falling order, with the false and true positives at each.
#[pyfunction]
pub fn ranking_curve<'py>(
    py: Python<'py>,
    labels: Array,
    positive: i64,
    scores: Array,
    weights: Option<Array>,
) -> PyResult<[Vector<'py, f64>; 3]> {
    let ranking = Ranking {
        labels: column(&labels)?,
        positive,
        scores: column(&scores)?,
        weights: arrays::weights(&weights)?,
    };
    let Curve { thresholds, false_positives, true_positives } =
        run(py, ranking.scores.len(), || ranking.curve(THREADS))?;
    Ok([thresholds, false_positives, true_positives].map(|values| values.into_pyarray(py)))
}

/// For each column of `labels`, `positives` and `scores` in turn: the area under the ROC curve up
/// to `max_fpr`, the average precision, and the weight of the negatives and of the positives.
#[pyfunction]
pub fn ranking_areas<'py>(
    py: Python<'py>,
    labels: Array,
    positives: Array,
    scores: Array,
    weights: Option<Array>,
    max_fpr: f64,
) -> PyResult<Vector<'py, f64>> {
    let (labels, positives, scores) =
        (matrix(&labels)?, arrays::slice::<i64>(&positives)?, matrix(&scores)?);
    if [labels.columns(), scores.columns()] != [positives.len(); 2]
        || !(0.0..=1.0).contains(&max_fpr)
    {
        return Err(PyValueError::new_err("expected equal numbers of columns, and a rate"));
    }
    let weights = arrays::weights(&weights)?;
    let areas = |(index, &positive)| {
        let ranking = Ranking {
            labels: labels.column(index),
            positive,
            scores: scores.column(index),
            weights,
        };
        ranking.areas(max_fpr, THREADS).map(|areas| areas.to_array())
    };
    let areas: Vec<_> = run(py, scores.rows() * positives.len(), || {
        engine::runtime::memory::require_room(2 * positives.len() * size_of::<Areas>());
        positives.iter().enumerate().map(areas).collect()
    })?;
    Ok(areas.into_flattened().into_pyarray(py))
}

/// As [`ranking_areas`] for one column, in each of the ranges of rows from `starts` to `ends`.
#[pyfunction]
pub fn segment_ranking_areas<'py>(
    labels: Array<'py>,
    positive: i64,
    scores: Array,
    weights: Option<Array>,
    starts: Array,
    ends: Array,
) -> PyResult<Vector<'py, f64>> {
    let (py, weights) = (labels.py(), arrays::weights(&weights)?);
    let ranking = Ranking { labels: column(&labels)?, positive, scores: column(&scores)?, weights };
    let (starts, ends) = (arrays::slice::<i64>(&starts)?, arrays::slice::<i64>(&ends)?);
    let areas: Vec<_> = run(py, ranking.scores.len(), || {
        let segments = starts.iter().zip(ends).map(|(&start, &end)| start as usize..end as usize);
        let areas = ranking.compute_segment_areas(&Vec::from_iter(segments), THREADS)?;
        Ok(areas.iter().flat_map(Areas::to_array).collect())
    })?;
    Ok(areas.into_pyarray(py))
}
