//! Fitting one tree.

use engine::cross_validation::fold_errors;
use engine::grow::{Fit, Params};
use engine::runtime::memory;
use engine::runtime::parallel::Threads;
use engine::targets::Targets;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::arrays::{Array, Vector, slice};
use crate::features::FeatureArrays;
use crate::nodes::Nodes;
use crate::targets::TargetArrays;
use crate::{run_here, run_with_progress};

/// From the dict that `mlcore.tree._params.resolve` makes.
pub fn params(growth: &Bound<PyAny>) -> PyResult<Params> {
    Ok(pythonize::depythonize(growth)?)
}

/// During a long fit, `report` is called now and then with the share that is done.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    x: FeatureArrays,
    targets: TargetArrays,
    #[pyo3(from_py_with = params)] params: Params,
    n_jobs: Option<isize>,
    report: Option<Bound<PyAny>>,
) -> PyResult<Nodes> {
    let (frame, targets, threads) = (x.frame()?, targets.view()?, Threads(n_jobs));
    let (x, params) = (x.view(&frame)?, &params);
    run_with_progress(py, &report, |progress| Fit { targets, params, threads, progress }.tree(x))
        .map(Nodes::from)
}

/// The held-out error of pruning with each of `alphas`, summed over `folds`. Each fold is the
/// weights to fit with, the weights to judge by, and its `total_count`. All share one dataset.
#[pyfunction]
pub fn cross_validate<'py>(
    x: FeatureArrays,
    targets: TargetArrays,
    #[pyo3(from_py_with = params)] mut params: Params,
    alphas: Array,
    folds: Bound<'py, PyIterator>,
    n_jobs: Option<isize>,
    report: Option<Bound<PyAny>>,
) -> PyResult<Vector<'py, f64>> {
    let (frame, targets, threads) = (x.frame()?, targets.view()?, Threads(n_jobs));
    let (py, x, alphas) = (folds.py(), x.view(&frame)?, slice(&alphas)?);
    let dataset = run_with_progress(py, &report, |progress| {
        Fit { targets, params: &params, threads, progress }.dataset(x)
    })?;
    let mut totals = run_here(|| Ok(memory::zeros(alphas.len())))?;
    for fold in folds {
        let (fitted, held_out): (Array, Array);
        (fitted, held_out, params.total_count) = fold?.extract()?;
        let targets = Targets { weights: Some(slice(&fitted)?), ..targets };
        let held_out = slice(&held_out)?;
        let errors = run_with_progress(py, &report, |progress| {
            let fit = Fit { targets, params: &params, threads, progress };
            fold_errors(&dataset, fit, held_out, alphas)
        })?;
        totals.iter_mut().zip(errors).for_each(|(total, error)| *total += error);
    }
    Ok(totals.into_pyarray(py))
}
