//! Boosting on rows that other processes keep. Python carries the messages.

use std::sync::{Arc, Mutex};

use engine::boost::{self, Params, Setup, Transport};
use engine::runtime::parallel::{Threads, lock};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyType};

use crate::arrays::{Vector, new_bytes};
use crate::booster::RowArrays;
use crate::features::FeatureArrays;
use crate::{LONG, run};

/// Carries an exception from a transport past the engine, which sees only that it has stopped.
#[derive(Clone, Default)]
pub struct Failure(Arc<Mutex<Option<PyErr>>>);

impl Failure {
    /// `send` takes a request, and returns the replies and the sum of their cells.
    pub fn transport(&self, send: Py<PyAny>) -> Transport {
        let failure = self.clone();
        Box::new(move |request| {
            let exchange = Python::attach(|py| {
                let (replies, cells): (Vec<PyBackedBytes>, PyReadonlyArray1<u64>) =
                    send.bind(py).call1((new_bytes(py, request)?,))?.extract()?;
                let replies = replies.iter().map(|reply| reply.to_vec()).collect();
                Ok((replies, cells.as_slice()?.as_chunks().0.to_vec()))
            });
            exchange.map_err(|error| {
                *lock(&failure.0) = Some(error);
                engine::Error::Cancelled
            })
        })
    }

    pub fn explain<R>(&self, result: PyResult<R>) -> PyResult<R> {
        result.map_err(|error| lock(&self.0).take().unwrap_or(error))
    }
}

/// The places, among so many `rows`, of those that bins are chosen from.
#[pyfunction]
pub fn sampled_rows(py: Python<'_>, rows: usize) -> PyResult<Vector<'_, i64>> {
    let places: Vec<_> =
        run(py, rows, || Ok(boost::sampled_rows(rows).map(|row| row as i64).collect()))?;
    Ok(places.into_pyarray(py))
}

/// A learner's setup, and the rows in a shard for training and in one for validation.
#[pyfunction]
pub fn set_up<'py>(
    sample: FeatureArrays,
    extent: Bound<'py, PyAny>,
    base_scores: Vec<f64>,
    params: Bound<'py, PyAny>,
) -> PyResult<(Bound<'py, PyBytes>, [usize; 2])> {
    let (py, frame) = (params.py(), sample.frame()?);
    let (extent, params): (_, Params) =
        (pythonize::depythonize(&extent)?, pythonize::depythonize(&params)?);
    let sample = sample.view(&frame)?;
    let setup = run(py, LONG, || {
        Threads::default().run(true, || Setup::of_sample(sample, extent, &base_scores, &params))
    })?;
    Ok((new_bytes(py, &setup.to_bytes())?, setup.shard_rows()))
}

/// Pickling keeps its whole state, so Dask may move it or spill it.
#[pyclass(frozen, module = "mlcore._core")]
pub struct Block {
    block: Mutex<boost::Block>,
    bytes: usize,
}

impl From<boost::Block> for Block {
    fn from(block: boost::Block) -> Self {
        Self { bytes: block.bytes(), block: Mutex::new(block) }
    }
}

#[pymethods]
impl Block {
    #[new]
    fn new(
        py: Python<'_>,
        setup: &[u8],
        rows: RowArrays,
        is_training: bool,
        first_row: usize,
    ) -> PyResult<Self> {
        let frame = rows.x.frame()?;
        let rows = rows.view(&frame)?;
        let new = || boost::Block::new(Setup::from_bytes(setup)?, rows, is_training, first_row);
        run(py, LONG, || Threads(Some(1)).run(false, new)).map(Self::from)
    }

    #[classmethod]
    fn from_bytes(class: &Bound<PyType>, bytes: &[u8]) -> PyResult<Self> {
        run(class.py(), LONG, || boost::Block::from_bytes(bytes)).map(Self::from)
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let (py, block) = (this.py(), &this.get().block);
        let bytes = run(py, LONG, || Ok(lock(block).to_bytes()))?;
        Ok((this.get_type().getattr("from_bytes")?, (new_bytes(py, &bytes)?,)))
    }

    fn __sizeof__(&self) -> usize {
        self.bytes
    }
}

/// See [`boost::serve`]. `None` if some block has not obeyed all the requests before `first`.
#[pyfunction]
pub fn serve<'py>(
    py: Python<'py>,
    blocks: Vec<Py<Block>>,
    first: usize,
    requests: Vec<PyBackedBytes>,
    n_jobs: Option<isize>,
) -> PyResult<Option<(Bound<'py, PyBytes>, Vector<'py, u64>)>> {
    let answer = run(py, LONG, || {
        let mut blocks: Vec<_> = blocks.iter().map(|block| lock(&block.get().block)).collect();
        if blocks.iter().any(|block| block.requests() < first) {
            return Ok(None);
        }
        let blocks = blocks.iter_mut().map(|block| &mut **block).collect();
        let requests: Vec<&[u8]> = requests.iter().map(|request| &request[..]).collect();
        boost::serve(blocks, first, &requests, Threads(n_jobs)).map(Some)
    })?;
    let as_python = |(reply, cells): (Vec<u8>, Vec<[u64; 2]>)| {
        Ok((new_bytes(py, &reply)?, cells.into_flattened().into_pyarray(py)))
    };
    answer.map(as_python).transpose()
}
