//! Matching categories that were written another way.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::require_room;

/// The form of a text in which spellings that mean the same are equal.
#[pyfunction]
pub fn folded<'py>(text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyString>> {
    let py = text.py();
    require_room(4 * text.len()?)?;
    if let Ok(text) = text.to_str() {
        return PyString::from_bytes(py, &engine::input::folded(text.as_bytes()));
    }
    // The text has lone surrogates, which strict UTF-8 cannot hold.
    let bytes = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
    let bytes = PyBytes::new(py, &engine::input::folded(bytes.extract()?));
    PyString::from_encoded_object(&bytes, Some(c"utf-8"), Some(c"surrogatepass"))
}
