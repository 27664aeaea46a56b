//! Several trees that score together.

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::model::{self, PackedTree};
use engine::predict::{EnsemblePredictor, Explanation};
use engine::runtime::parallel::{self, Threads};
use engine::with_type;
use numpy::IntoPyArray;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::arrays::{self, Array, Vector, filled, slice};
use crate::boosting::boosting;
use crate::features::FeatureArrays;
use crate::nodes::{Nodes, per_output, per_value};
use crate::{LONG, run, run_here, run_with_progress};

/// A forest, or the trees of a boosted model.
#[pyclass(frozen, module = "mlcore._core")]
pub struct Ensemble(EnsemblePredictor);

impl From<model::Ensemble> for Ensemble {
    fn from(ensemble: model::Ensemble) -> Self {
        Self(EnsemblePredictor::new(ensemble))
    }
}

#[derive(FromPyObject)]
enum Part<'py> {
    Tree(Bound<'py, Nodes>),
    Ensemble(Bound<'py, Ensemble>),
}

impl Ensemble {
    fn trees(&self) -> &[Arc<PackedTree>] {
        self.0.ensemble().trees()
    }

    /// Scores `x` into a new array of the `shape` that its number of rows gives.
    fn score<'py, T: numpy::Element + Copy + Send>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        shape: impl Fn(&model::Task, usize) -> Vec<usize>,
        score: impl Fn(engine::input::Features, &mut [T]) -> engine::Result<()> + Sync,
    ) -> PyResult<Bound<'py, PyAny>> {
        let frame = x.frame()?;
        let (x, trees) = (x.view(&frame)?, self.__len__());
        let shape = shape(self.0.ensemble().task(), x.rows());
        // The first call compiles the trees, which takes long if they have millions of leaves.
        let size = x.rows() * trees + (self.0.ensemble().size().leaves >> 11);
        filled(py, &shape, |out| run(py, size, || score(x, out)))
    }
}

#[pymethods]
impl Ensemble {
    /// The trees of all the parts, in order.
    #[new]
    fn new(parts: Vec<Part>) -> PyResult<Self> {
        run_here(|| {
            let trees = parts.iter().flat_map(|part| match part {
                Part::Tree(nodes) => vec![Arc::new(PackedTree::new(nodes.get().tree()))],
                Part::Ensemble(ensemble) => ensemble.get().trees().to_vec(),
            });
            model::Ensemble::new(trees).map(Self::from)
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, trees: Vec<PyBackedBytes>) -> PyResult<Self> {
        run(py, LONG, || {
            let unpack = || parallel::map(true, &trees, |bytes| PackedTree::from_bytes(bytes));
            let is_large = trees.iter().map(|bytes| bytes.len()).sum::<usize>() >= 1 << 16;
            let trees: engine::Result<Vec<_>> =
                Threads::default().run(is_large, unpack).into_iter().collect();
            model::Ensemble::new(trees?).map(Self::from)
        })
    }

    /// The same trees, combined as a `mlcore._model.boosting.Boosting` says.
    fn boosted(
        &self,
        #[pyo3(from_py_with = boosting)] boosting: model::Boosting,
    ) -> PyResult<Self> {
        run_here(|| model::Ensemble::new(self.trees().to_vec())?.boosted(boosting).map(Self::from))
    }

    /// See [`model::Ensemble::with_fallback`].
    fn with_fallback(
        &self,
        py: Python<'_>,
        fallback: &Self,
        feature: u32,
        offsets: Vec<f64>,
    ) -> PyResult<Self> {
        let (primary, fallback) = (self.0.ensemble(), fallback.0.ensemble());
        run(py, LONG, || primary.with_fallback(fallback, feature, &offsets).map(Self::from))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        self.trees().iter().map(|tree| arrays::new_bytes(py, tree.bytes())).collect()
    }

    fn __len__(&self) -> usize {
        self.trees().len()
    }

    fn node_counts(&self) -> Vec<usize> {
        self.trees().iter().map(|tree| tree.node_count()).collect()
    }

    fn tree(&self, py: Python<'_>, index: usize) -> PyResult<Nodes> {
        let tree = self.trees().get(index);
        let tree =
            tree.ok_or_else(|| PyIndexError::new_err(format!("there is no tree {index}")))?;
        run(py, tree.bytes().len(), || Ok(tree.unpack().into()))
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.ensemble().features()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.ensemble().task().outputs()
    }

    /// Empty for regression.
    #[getter]
    fn n_classes(&self) -> &[u32] {
        self.0.ensemble().task().classes()
    }

    fn highest_categories(&self) -> PyResult<BTreeMap<u32, u32>> {
        run_here(|| Ok(self.0.ensemble().highest_categories()))
    }

    fn tested_features(&self) -> PyResult<Vec<u32>> {
        run_here(|| Ok(self.0.ensemble().tested_features()))
    }

    /// The sum over trees of each feature's share of the decrease in impurity.
    fn importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        Ok(run(py, LONG, || Ok(self.0.ensemble().importances(Threads::default())))?
            .into_pyarray(py))
    }

    /// Each row's leaf in each tree.
    fn apply<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let shape = |_: &_, rows| vec![rows, self.__len__()];
        self.score(py, x, shape, |x, out| self.0.leaves(x, Threads(n_jobs), out))
    }

    /// Means, or class fractions along one more axis.
    fn predict_values<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.score(py, x, per_value, |x, out| self.0.values(x, Threads(n_jobs), out))
    }

    /// A boosted model's scores before its link, or a forest's values.
    fn predict_raw<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let scores = self.0.ensemble().boosting().map(|model| model.base_scores.len());
        let shape = |task: &_, rows| match scores {
            None => per_value(task, rows),
            Some(1) => vec![rows],
            Some(scores) => vec![rows, scores],
        };
        self.score(py, x, shape, |x, out| self.0.raw_scores(x, Threads(n_jobs), out))
    }

    /// As `predict_raw`, from the `initial` scores, which are row by row, and not the base scores.
    fn continue_raw<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        initial: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (initial, threads) = (slice(&initial)?, Threads(n_jobs));
        let shape = |_: &_, rows| vec![rows, self.0.score_count()];
        self.score(py, x, shape, |x, out| self.0.continue_raw_scores(x, initial, threads, out))
    }

    /// What `predict_values` gives for a boosted model's `raw` scores, which are row by row.
    fn apply_link<'py>(
        &self,
        py: Python<'py>,
        raw: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let raw = slice(&raw)?;
        let shape = per_value(self.0.ensemble().task(), raw.len() / self.0.score_count());
        filled(py, &shape, |out| {
            run(py, raw.len(), || self.0.apply_link(raw, Threads(n_jobs), out))
        })
    }

    /// The predicted classes, numbered across outputs, for a boosted model's `raw` scores.
    fn find_raw_classes<'py>(
        &self,
        py: Python<'py>,
        raw: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let raw = slice(&raw)?;
        let shape = per_output(self.0.ensemble().task(), raw.len() / self.0.score_count());
        filled(py, &shape, |out| {
            run(py, raw.len(), || self.0.find_raw_classes(raw, Threads(n_jobs), out))
        })
    }

    /// By feature, a lower bound on the fraction of training rows that had a value.
    fn estimate_present_fractions(&self, py: Python<'_>) -> PyResult<BTreeMap<u32, f64>> {
        run(py, LONG, || Ok(self.0.ensemble().estimate_present_fractions(Threads::default())))
    }

    /// The mean of each raw score over the training data.
    fn expected_scores(&self, py: Python<'_>, n_jobs: Option<isize>) -> PyResult<Vec<f64>> {
        run(py, LONG, || Ok(self.0.expected_scores(Threads(n_jobs))))
    }

    /// Rows by features by raw scores. `report` is called now and then with the share that is done.
    fn shap_values<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        background: Option<FeatureArrays>,
        n_jobs: Option<isize>,
        report: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let frame = x.frame()?;
        let background_frame = background.as_ref().map(FeatureArrays::frame).transpose()?;
        let x = x.view(&frame)?;
        let background = background.as_ref().zip(background_frame.as_ref());
        let background = background.map(|(rows, frame)| rows.view(frame)).transpose()?;

        filled(py, &[x.rows(), self.n_features(), self.0.score_count()], |out| {
            run_with_progress(py, &report, |progress| {
                let threads = Threads(n_jobs);
                self.0.shap_values(Explanation { x, background, threads, progress }, out)
            })
        })
    }

    /// As `predict_values`, from just the trees that did not draw each row.
    fn predict_out_of_bag<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        in_bag: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (in_bag, threads) = (slice(&in_bag)?, Threads(n_jobs));
        self.score(py, x, per_value, |x, out| self.0.out_of_bag_values(x, in_bag, threads, out))
    }

    /// The items of `labels`, which has a number for each class of each output, that rows predict.
    fn predict_labels<'py>(
        &self,
        py: Python<'py>,
        x: FeatureArrays,
        labels: Array,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        with_type!(arrays::dtype(&labels)?, |T| {
            let labels = slice::<T>(&labels)?;
            self.score(py, x, per_output, |x, out| self.0.labels(x, Threads(n_jobs), labels, out))
        })
    }
}
