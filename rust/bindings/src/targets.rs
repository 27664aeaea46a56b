//! What is to be predicted.

use engine::input::check_training_weights;
use engine::targets::Targets;
use pyo3::prelude::*;

use crate::arrays::{self, Array};
use crate::python_error;

/// The fields of `mlcore._input.targets.Targets`.
#[derive(FromPyObject)]
pub struct TargetArrays<'py> {
    y: Array<'py>,
    class_counts: Vec<u32>,
    weights: Option<Array<'py>>,
    criterion: String,
}

impl TargetArrays<'_> {
    pub fn view(&self) -> PyResult<Targets<'_>> {
        Ok(Targets {
            y: arrays::matrix(&self.y)?,
            classes: &self.class_counts,
            weights: arrays::weights(&self.weights)?,
            impurity: self.criterion.parse().map_err(python_error)?,
        })
    }
}

/// Raises `ValueError` unless a model can be fitted with these weights.
#[pyfunction]
pub fn check_weights(weights: Array) -> PyResult<()> {
    check_training_weights(arrays::slice(&weights)?).map_err(python_error)
}
