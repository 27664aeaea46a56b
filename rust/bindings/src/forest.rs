//! Fitting forests.

use engine::ensemble::{Bootstrap, ForestParams};
use engine::grow::{Fit, Params};
use engine::runtime::cancel;
use engine::runtime::parallel::Threads;
use pyo3::prelude::*;

use crate::arrays::{self, Array, filled, slice};
use crate::ensemble::Ensemble;
use crate::features::FeatureArrays;
use crate::fit::params;
use crate::targets::TargetArrays;
use crate::{LONG, run, run_here, run_with_progress};

/// The fields of `mlcore.ensemble._sampling.Sampling`.
#[derive(FromPyObject)]
pub struct Sampling<'py> {
    seeds: Array<'py>,
    rows: usize,
    weights: Option<Array<'py>>,
    draws: Option<usize>,
    is_balanced: bool,
}

impl Sampling<'_> {
    fn bootstrap(&self) -> PyResult<Bootstrap> {
        let weights = arrays::weights(&self.weights)?;
        run_here(|| Bootstrap::new(self.rows, weights, self.draws.unwrap_or(0)))
    }
}

/// During a long fit, `report` is called now and then with the share that is done.
#[pyfunction]
pub fn fit_forest(
    x: FeatureArrays,
    targets: TargetArrays,
    #[pyo3(from_py_with = params)] params: Params,
    sampling: Sampling,
    ccp_alpha: f64,
    n_jobs: Option<isize>,
    report: Option<Bound<PyAny>>,
) -> PyResult<Ensemble> {
    let (frame, targets, threads) = (x.frame()?, targets.view()?, Threads(n_jobs));
    let (x, params, seeds) = (x.view(&frame)?, &params, slice(&sampling.seeds)?);
    let (draws, balances_samples) = (sampling.draws, sampling.is_balanced);
    let forest = ForestParams { seeds, draws, balances_samples, ccp_alpha };
    run_with_progress(sampling.seeds.py(), &report, |progress| {
        let fit = Fit { targets, params, threads, progress };
        engine::ensemble::fit_forest(x, fit, forest).map(Ensemble::from)
    })
}

/// The rows that each tree drew, in a row of their own.
#[pyfunction]
pub fn bootstrap_rows<'py>(py: Python<'py>, sampling: Sampling) -> PyResult<Bound<'py, PyAny>> {
    let (bootstrap, seeds) = (sampling.bootstrap()?, slice::<u32>(&sampling.seeds)?);
    filled(py, &[seeds.len(), sampling.draws.unwrap_or(0)], |out: &mut [i32]| {
        let seeds = seeds.iter().inspect(|_| cancel::checkpoint());
        let drawn = seeds.flat_map(|&seed| bootstrap.draw(seed.into()));
        run(py, LONG, || {
            drawn.zip(out).for_each(|(row, out)| *out = row as i32);
            Ok(())
        })
    })
}

/// For each tree, bytes with a bit set for each row that it drew.
#[pyfunction]
pub fn in_bag<'py>(py: Python<'py>, sampling: Sampling) -> PyResult<Bound<'py, PyAny>> {
    let (bootstrap, seeds) = (sampling.bootstrap()?, slice::<u32>(&sampling.seeds)?);
    let bytes = sampling.rows.div_ceil(8);
    filled(py, &[seeds.len() * bytes], |out| {
        run(py, LONG, || {
            let trees = seeds.iter().zip(out.chunks_mut(bytes)).inspect(|_| cancel::checkpoint());
            trees.for_each(|(&seed, bits)| bootstrap.mark(seed.into(), bits));
            Ok(())
        })
    })
}
