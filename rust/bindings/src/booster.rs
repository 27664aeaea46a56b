//! Fitting boosted models. Python drives the rounds, and decides when to stop.

use std::sync::Mutex;

use engine::boost::{self, Fold, Losses, Params, Rows, Setup};
use engine::input::Series;
use engine::runtime::parallel::{Threads, lock};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::{self, Array, slice};
use crate::ensemble::Ensemble;
use crate::features::FeatureArrays;
use crate::remote::Failure;
use crate::{LONG, run, run_here};

/// The total cost of the rounds in one call of `add_rounds`, between which Python may stop early.
const MAX_COST_PER_CALL: usize = 1 << 27;

/// The fields of `mlcore._input.rows.Part`.
#[derive(FromPyObject)]
pub struct RowArrays<'py> {
    pub x: FeatureArrays<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    scores: Option<Array<'py>>,
    ids: Array<'py>,
}

impl RowArrays<'_> {
    pub fn view<'a>(&'a self, frame: &'a [Series<'a>]) -> PyResult<Rows<'a>> {
        Ok(Rows {
            x: self.x.view(frame)?,
            y: arrays::column(&self.y)?,
            weights: arrays::weights(&self.weights)?,
            scores: self.scores.as_ref().map(arrays::matrix).transpose()?,
            ids: slice(&self.ids)?,
        })
    }
}

#[pyclass(frozen, module = "mlcore._core")]
pub struct Booster {
    booster: Mutex<boost::Booster>,
    /// If the rows are remote: why the last request failed.
    failure: Option<Failure>,
}

#[pymethods]
impl Booster {
    /// Takes each fold's training rows, its validation rows if there are any, and its base scores.
    #[new]
    fn new(
        training: Vec<RowArrays>,
        validation: Vec<RowArrays>,
        base_scores: Vec<Vec<f64>>,
        params: Bound<PyAny>,
        first_round: u64,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        let (py, params): (_, Params) = (params.py(), pythonize::depythonize(&params)?);
        let all = || training.iter().chain(&validation);
        let frames = all().map(|rows| rows.x.frame()).collect::<PyResult<Vec<_>>>()?;
        let views = all().zip(&frames).map(|(rows, frame)| rows.view(frame));
        let views = views.collect::<PyResult<Vec<_>>>()?;
        let (training, validation) = views.split_at(training.len());
        let folds = training.iter().zip(&base_scores).enumerate();
        let folds: Vec<_> = folds
            .map(|(index, (&training, base_scores))| Fold {
                training,
                validation: validation.get(index).copied(),
                base_scores,
            })
            .collect();
        let threads = Threads(n_jobs);
        let booster = run(py, LONG, || boost::Booster::new(&folds, params, first_round, threads))?;
        Ok(Self { booster: Mutex::new(booster), failure: None })
    }

    /// Takes each fold's setup, and a function that sends a request to its blocks.
    #[staticmethod]
    fn remote(folds: Vec<(PyBackedBytes, Py<PyAny>)>, params: Bound<PyAny>) -> PyResult<Self> {
        let (py, params): (_, Params) = (params.py(), pythonize::depythonize(&params)?);
        let failure = Failure::default();
        let booster = failure.explain(run(py, LONG, || {
            let folds = folds
                .into_iter()
                .map(|(setup, send)| Ok((Setup::from_bytes(&setup)?, failure.transport(send))));
            boost::Booster::remote(folds.collect::<engine::Result<_>>()?, params)
        }))?;
        Ok(Self { booster: Mutex::new(booster), failure: Some(failure) })
    }

    /// The mean loss of the training rows, and that of the validation rows or else NaN.
    fn losses(&self) -> Losses {
        lock(&self.booster).losses()
    }

    /// Adds at least one round, and at most `rounds` or a moment's worth. Returns their losses.
    fn add_rounds(&self, py: Python<'_>, rounds: usize) -> PyResult<Vec<Losses>> {
        if let Some(failure) = &self.failure {
            return failure.explain(run(py, LONG, || lock(&self.booster).add_rounds(1)));
        }
        let cost = lock(&self.booster).cost_of_round().max(1 << 12);
        let rounds = rounds.min(MAX_COST_PER_CALL / cost).max(1);
        run(py, LONG, || lock(&self.booster).add_rounds(rounds))
    }

    fn trees(&self, rounds: usize) -> PyResult<Ensemble> {
        run_here(|| lock(&self.booster).trees(rounds).map(Ensemble::from))
    }
}
