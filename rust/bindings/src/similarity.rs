//! Finding equal and nearly equal rows. See [`engine::similarity`].

use engine::input::Features;
use engine::runtime::parallel::Threads;
use engine::similarity::{self, check_ids};
use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::arrays::{Array, Vector, new_bytes, slice};
use crate::features::FeatureArrays;
use crate::{LONG, run};

/// The minimum number of values for which a job uses threads.
const MIN_PARALLEL_SIZE: usize = 1 << 16;

fn run_job<R: Send>(
    py: Python<'_>,
    size: usize,
    n_jobs: Option<isize>,
    job: impl Fn() -> engine::Result<R> + Sync,
) -> PyResult<R> {
    run(py, LONG, || Threads(n_jobs).run(size >= MIN_PARALLEL_SIZE, &job))
}

/// Runs a job that reads some `columns` of the rows `ids` of `x`.
fn run_on_rows<R: Send>(
    (x, ids, columns): (&FeatureArrays, &Array, &[usize]),
    n_jobs: Option<isize>,
    job: impl Fn(Features, &[u32]) -> engine::Result<R> + Sync,
) -> PyResult<R> {
    let (py, frame) = (ids.py(), x.frame()?);
    let (x, ids) = (x.view(&frame)?, slice(ids)?);
    if !columns.is_sorted() || columns.last().is_some_and(|&last| last >= x.columns()) {
        return Err(PyValueError::new_err("columns must be ascending column indices of X"));
    }
    run_job(py, x.cells(), n_jobs, || check_ids(x, ids).and_then(|()| job(x, ids)))
}

#[pyfunction]
pub fn hash_rows<'py>(
    x: FeatureArrays,
    ids: Array<'py>,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, u64>> {
    let hashes = run_on_rows((&x, &ids, &[]), n_jobs, |x, ids| Ok(similarity::hash_rows(x, ids)))?;
    Ok(hashes.into_pyarray(ids.py()))
}

#[pyfunction]
pub fn compute_log_frequencies<'py>(
    x: FeatureArrays,
    ids: Array<'py>,
    query_ids: Array,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, f64>> {
    let query_ids = slice(&query_ids)?;
    let sums = run_on_rows((&x, &ids, &[]), n_jobs, |x, ids| {
        check_ids(x, query_ids).map(|()| similarity::compute_log_frequencies(x, ids, query_ids))
    })?;
    Ok(sums.into_pyarray(ids.py()))
}

/// Pairs are flattened, here and in the results of [`NeighborIndex`].
#[pyfunction]
pub fn count_transitions<'py>(
    x: FeatureArrays,
    ids: Array<'py>,
    columns: Vec<usize>,
) -> PyResult<Vector<'py, u32>> {
    let counts = run_on_rows((&x, &ids, &columns), Some(1), |x, ids| {
        Ok(similarity::count_transitions(x, ids, &columns))
    })?;
    Ok(counts.into_flattened().into_pyarray(ids.py()))
}

#[pyclass(frozen, module = "mlcore._core")]
pub struct NeighborIndex {
    index: similarity::NeighborIndex,
}

#[pymethods]
impl NeighborIndex {
    #[new]
    fn new(
        x: FeatureArrays,
        ids: Array,
        columns: Vec<usize>,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        let index = run_on_rows((&x, &ids, &columns), n_jobs, |x, ids| {
            similarity::NeighborIndex::new(x, ids, columns.clone())
        })?;
        Ok(Self { index })
    }

    fn find_exact_neighbors<'py>(
        &self,
        probes: Array<'py>,
        count: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<Vector<'py, u32>> {
        let (py, probes) = (probes.py(), slice(&probes)?);
        let size = probes.len() * self.index.point_count();
        let neighbors =
            run_job(py, size, n_jobs, || self.index.find_exact_neighbors(probes, count))?;
        Ok(neighbors.into_flattened().into_pyarray(py))
    }

    fn find_clusters<'py>(
        &self,
        py: Python<'py>,
        max_ratio: f64,
        max_size: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<Vector<'py, u32>> {
        let size = 256 * self.index.point_count();
        let clusters =
            run_job(py, size, n_jobs, || Ok(self.index.find_clusters(max_ratio, max_size)))?;
        Ok(clusters.into_flattened().into_pyarray(py))
    }

    fn find_nearest<'py>(
        &self,
        x: FeatureArrays,
        ids: Array<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<Vector<'py, u32>> {
        let nearest = run_on_rows((&x, &ids, self.index.columns()), n_jobs, |x, ids| {
            Ok(self.index.find_nearest(x, ids))
        })?;
        Ok(nearest.into_flattened().into_pyarray(ids.py()))
    }

    #[classmethod]
    fn from_bytes(class: &Bound<PyType>, bytes: &[u8]) -> PyResult<Self> {
        let index = run(class.py(), LONG, || similarity::NeighborIndex::from_bytes(bytes))?;
        Ok(Self { index })
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let (py, index) = (this.py(), &this.get().index);
        let bytes = run(py, LONG, || Ok(index.to_bytes()))?;
        Ok((this.get_type().getattr("from_bytes")?, (new_bytes(py, &bytes)?,)))
    }
}
