//! X as `mlcore._input.schema` hands it over.

use engine::input::{Chunk, Coding, Features, Series, Sparse};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arrays::{self, Array, slice};
use crate::python_error;

/// Chunks of values and validity; how many values make a second, or zero; a table to look them up
/// in.
type SeriesArrays<'py> = (Vec<(Array<'py>, Option<Array<'py>>)>, i64, Option<Array<'py>>);

pub enum FeatureArrays<'py> {
    Matrix(Array<'py>),
    /// Row starts, column indices, values, and the number of columns.
    Sparse(Array<'py>, Array<'py>, Array<'py>, usize),
    Frame(Vec<SeriesArrays<'py>>),
}

/// A derived extraction would build an error for each variant that it tries, which takes longer
/// than scoring a row.
impl<'py> FromPyObject<'_, 'py> for FeatureArrays<'py> {
    type Error = PyErr;

    fn extract(x: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if x.is_instance_of::<PyList>() {
            Ok(Self::Frame(x.extract()?))
        } else if x.is_instance_of::<PyTuple>() {
            let (starts, features, values, column_count) = x.extract()?;
            Ok(Self::Sparse(starts, features, values, column_count))
        } else {
            Ok(Self::Matrix(x.extract()?))
        }
    }
}

impl FeatureArrays<'_> {
    /// A frame's columns, for [`Self::view`] to borrow.
    pub fn frame(&self) -> PyResult<Vec<Series<'_>>> {
        let Self::Frame(columns) = self else { return Ok(Vec::new()) };
        columns.iter().map(series).collect()
    }

    pub fn view<'a>(&'a self, frame: &'a [Series<'a>]) -> PyResult<Features<'a>> {
        Ok(match self {
            Self::Matrix(array) => Features::Matrix(arrays::matrix(array)?),
            Self::Frame(_) => Features::Frame(frame),
            Self::Sparse(starts, features, values, columns) => Features::Sparse(
                Sparse::new(slice(starts)?, slice(features)?, arrays::column(values)?, *columns)
                    .map_err(python_error)?,
            ),
        })
    }
}

fn series<'a>((chunks, ticks, table): &'a SeriesArrays) -> PyResult<Series<'a>> {
    let chunks = chunks.iter().map(|(values, validity)| {
        Ok(Chunk {
            values: arrays::column(values)?,
            validity: validity.as_ref().map(slice).transpose()?,
        })
    });
    let coding = match (table, *ticks) {
        (Some(table), _) => Coding::Lookup(slice(table)?),
        (None, 0) => Coding::Plain,
        (None, ticks) => Coding::Ticks(ticks),
    };
    Series::new(chunks.collect::<PyResult<Vec<_>>>()?, coding).map_err(python_error)
}

/// A column's values as the trees see them.
#[pyfunction]
pub fn decode<'py>(py: Python<'py>, column: SeriesArrays) -> PyResult<Bound<'py, PyAny>> {
    let series = series(&column)?;
    arrays::filled(py, &[series.rows()], |out: &mut [f64]| {
        series.read(0, out);
        Ok(())
    })
}

/// The positions in `tested` of the features that are missing in every row of a sample of `x`, and
/// the sample's row count. A frame has only the `tested` features.
#[pyfunction]
pub fn find_empty_columns(x: FeatureArrays, tested: Array) -> PyResult<(Vec<usize>, usize)> {
    let frame = x.frame()?;
    Ok(x.view(&frame)?.find_empty_columns(slice(&tested)?))
}
