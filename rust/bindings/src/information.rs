//! Information measures and links. Arrays hold float32 or float64, and results have the same type.

use engine::information::{Link, Measure};
use engine::input::{Dtype, Matrix};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Array, filled, matrix};
use crate::run;
use crate::targets::TargetArrays;

/// Evaluates the body with `$T` standing for a type of float.
macro_rules! with_float {
    ($dtype:expr, |$T:ident| $body:expr) => {
        match $dtype {
            Dtype::F32 => {
                type $T = f32;
                $body
            }
            Dtype::F64 => {
                type $T = f64;
                $body
            }
            _ => Err(PyValueError::new_err("expected floats")),
        }
    };
}

fn cells(matrix: Matrix) -> usize {
    matrix.rows() * matrix.columns()
}

/// A link of each item of a flat array. `unit` is in bits.
#[pyfunction]
pub fn link<'py>(values: Array<'py>, name: &str, unit: f64) -> PyResult<Bound<'py, PyAny>> {
    let link = match name {
        "odds" => Link::Odds,
        "logit" => Link::Logit,
        "sigmoid" => Link::Sigmoid,
        _ => Link::SelfInformation(unit),
    };
    let (py, column) = (values.py(), arrays::column(&values)?);
    with_float!(column.dtype(), |T| filled::<T>(py, &[column.len()], |out| {
        run(py, column.len(), || link.of_each(column, out))
    }))
}

#[pyfunction]
pub fn softmax<'py>(logits: Array<'py>, is_log: bool) -> PyResult<Bound<'py, PyAny>> {
    let (py, rows) = (logits.py(), matrix(&logits)?);
    with_float!(rows.dtype(), |T| filled::<T>(py, &[rows.rows(), rows.columns()], |out| {
        run(py, cells(rows), || {
            engine::information::softmax(rows, is_log, out);
            Ok(())
        })
    }))
}

/// A measure of each row of `p`, or of each pair of rows. `unit` is in bits.
#[pyfunction]
pub fn measure<'py>(p: Array<'py>, q: Array, name: &str, unit: f64) -> PyResult<Bound<'py, PyAny>> {
    let measure = match name {
        "gini" => Measure::Gini,
        "entropy" => Measure::Entropy,
        "cross_entropy" => Measure::CrossEntropy,
        _ => Measure::Divergence,
    };
    let (py, pair) = (p.py(), [matrix(&p)?, matrix(&q)?]);
    with_float!(pair[0].dtype(), |T| filled::<T>(py, &[pair[0].rows()], |out| {
        run(py, cells(pair[0]), || measure.of_rows(pair, unit, out))
    }))
}

/// The impurity of all rows, and the weighted mean of that of numbered groups.
#[pyfunction]
pub fn group_impurities(
    py: Python<'_>,
    targets: TargetArrays,
    groups: Option<(Array, usize)>,
) -> PyResult<[f64; 2]> {
    let targets = targets.view()?;
    let groups =
        groups.as_ref().map(|(codes, count)| PyResult::Ok((arrays::column(codes)?, *count)));
    let groups = groups.transpose()?;
    run(py, cells(targets.y), || engine::information::group_impurities(targets, groups))
}
