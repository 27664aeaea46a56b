//! `mlcore._model.boosting.Boosting`, as the engine takes it.

use std::collections::BTreeMap;

use engine::model::{Boosting, Link, Reading, Rounding, Task};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[derive(FromPyObject)]
struct BoostingFields {
    base_scores: Vec<f64>,
    tree_scores: Vec<u32>,
    n_classes: Vec<u32>,
    link: String,
    scale: f64,
    decision_threshold: f64,
    reading: ReadingFields,
}

#[derive(FromPyObject)]
struct ReadingFields {
    rounding: String,
    absent_is_missing: bool,
    lowest_zero: Option<f64>,
    missing_ranges: Vec<(u32, f64, f64)>,
    lowest_codes: Vec<(u32, f64)>,
}

pub fn boosting(object: &Bound<PyAny>) -> PyResult<Boosting> {
    let fields: BoostingFields = object.extract()?;
    let link = match &fields.link[..] {
        "identity" => Link::Identity,
        "exp" => Link::Exp,
        "expm1" => Link::Expm1,
        "sigmoid" => Link::Sigmoid,
        "softmax" => Link::Softmax,
        "softplus" => Link::Softplus,
        "signed_square" => Link::SignedSquare,
        "sorted" => Link::Sorted,
        "cumulative_softplus" => Link::CumulativeSoftplus,
        "step" => Link::Step,
        other => return Err(PyValueError::new_err(format!("there is no link {other:?}"))),
    };
    Ok(Boosting {
        task: Task::new(fields.base_scores.len() as u32, fields.n_classes),
        base_scores: fields.base_scores,
        tree_scores: fields.tree_scores,
        link,
        scale: fields.scale,
        decision_threshold: fields.decision_threshold,
        reading: reading(fields.reading)?,
    })
}

fn reading(fields: ReadingFields) -> PyResult<Reading> {
    let rounding = match &fields.rounding[..] {
        "never" => Rounding::Never,
        "integer_arrays" => Rounding::IntegerArrays,
        "always" => Rounding::Always,
        other => return Err(PyValueError::new_err(format!("there is no rounding {other:?}"))),
    };
    let ranges = fields.missing_ranges.into_iter();
    Ok(Reading {
        rounding,
        absent_is_missing: fields.absent_is_missing,
        lowest_zero: fields.lowest_zero,
        missing_ranges: ranges.map(|(feature, low, high)| (feature, [low, high])).collect(),
        lowest_codes: BTreeMap::from_iter(fields.lowest_codes),
    })
}
