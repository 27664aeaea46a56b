//! Arrow columns, read without any Arrow library on the Python side.

mod import;
mod numbers;
mod strings;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{DataType, Field};
use numbers::Chunk;
use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::labels::Numbered;

#[pyclass(frozen, module = "mlcore._core")]
pub struct ArrowColumn {
    field: Field,
    chunks: Vec<ArrayRef>,
}

#[pymethods]
impl ArrowColumn {
    #[new]
    fn new(exporter: &Bound<PyAny>) -> PyResult<Self> {
        import::import(exporter).map(|(field, chunks)| Self { field, chunks })
    }

    fn __len__(&self) -> usize {
        self.chunks.iter().map(Array::len).sum()
    }

    #[getter]
    fn name(&self) -> &str {
        self.field.name()
    }

    /// The name of its extension type, and that type's parameters.
    #[getter]
    fn extension(&self) -> Option<(&str, &str)> {
        let parameters = self.field.extension_type_metadata().unwrap_or_default();
        Some((self.field.extension_type_name()?, parameters))
    }

    #[getter]
    fn is_zoned(&self) -> bool {
        matches!(self.field.data_type(), DataType::Timestamp(_, Some(_)))
    }

    fn merges_decimals(&self, py: Python<'_>) -> PyResult<bool> {
        let merges = || Ok(numbers::merges_decimals(self.field.data_type(), &self.chunks));
        crate::run(py, self.__len__(), merges)
    }

    /// A few of its rows, given in rising order. Each becomes a chunk.
    fn take(&self, rows: Vec<usize>) -> Self {
        let (mut rows, mut start, mut chunks) = (rows.into_iter().peekable(), 0, Vec::new());
        for chunk in &self.chunks {
            while let Some(row) = rows.next_if(|row| (start..start + chunk.len()).contains(row)) {
                chunks.push(chunk.slice(row - start, 1));
            }
            start += chunk.len();
        }
        Self { field: self.field.clone(), chunks }
    }

    /// A table's columns, or `None` if this is not a table.
    fn children(&self) -> Option<Vec<Self>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        let column = |(index, field): (usize, &Field)| Self {
            field: field.clone(),
            chunks: self.chunks.iter().map(|chunk| child(chunk.as_struct(), index)).collect(),
        };
        Some(fields.iter().map(AsRef::as_ref).enumerate().map(column).collect())
    }

    #[getter]
    fn is_text(&self) -> bool {
        strings::holds_strings(self.field.data_type())
    }

    /// The distinct strings and their numbering.
    fn number_strings<'py>(
        &self,
        py: Python<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<(Bound<'py, PyList>, Numbered<'py>)> {
        if !self.is_text() {
            return Err(PyTypeError::new_err("expected strings"));
        }
        strings::number(py, &self.chunks, n_jobs)
    }

    /// Its strings as floats, with NaN for null. `None` if any is not a plain number.
    fn parse_floats<'py>(
        &self,
        py: Python<'py>,
        has_decimal_comma: bool,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let mark = if has_decimal_comma { b',' } else { b'.' };
        let floats =
            crate::run(py, self.__len__(), || Ok(strings::parse_floats(&self.chunks, mark)))?;
        Ok(floats.map(|floats| PyArray1::from_vec(py, floats)))
    }

    /// For a dictionary column: its values, the chunks of indices into them, and whether they are
    /// ordered. Chunks with dictionaries of their own have them joined.
    fn dictionary<'py>(&self, py: Python<'py>) -> PyResult<Option<(Self, Vec<Chunk<'py>>, bool)>> {
        let DataType::Dictionary(_, value_type) = self.field.data_type() else { return Ok(None) };
        let field = self.field.clone().with_data_type((**value_type).clone());
        let mut values = Self { field, chunks: Vec::new() };
        let (mut keys, mut offset) = (Vec::new(), 0);
        for chunk in self.chunks.iter().map(|chunk| chunk.as_any_dictionary()) {
            let own = chunk.values().to_data();
            let last = values.chunks.last().map(Array::to_data);
            if last.is_none_or(|last| !last.ptr_eq(&own) && last != own) {
                offset += values.chunks.last().map_or(0, Array::len);
                values.chunks.push(chunk.values().clone());
            }
            keys.push(numbers::keys(py, chunk, offset)?);
        }
        // Up to 1.40, polars marks an Enum only in its metadata.
        let is_enum = self.field.metadata().iter().any(|(key, value)| {
            key.starts_with("_PL_ENUM_VALUES")
                || (key == "POLARS.CATEGORICAL_TYPE" && value == "ENUM")
        });
        Ok(Some((values, keys, is_enum || self.field.dict_is_ordered() == Some(true))))
    }

    /// Numbers, dates or durations.
    fn chunks<'py>(&self, py: Python<'py>) -> PyResult<Vec<Chunk<'py>>> {
        let empty = [arrow_array::new_empty_array(self.field.data_type())];
        let chunks = if self.chunks.is_empty() { &empty[..] } else { &self.chunks };
        let unusable =
            || PyTypeError::new_err(format!("it has the Arrow type {}", self.field.data_type()));
        chunks.iter().map(|chunk| numbers::chunk(py, chunk)?.ok_or_else(unusable)).collect()
    }
}

/// A column of a table, which is null wherever the whole row is.
fn child(table: &StructArray, index: usize) -> ArrayRef {
    let column = table.column(index).clone();
    let has_no_validity = matches!(
        column.data_type(),
        DataType::Null | DataType::Union(..) | DataType::RunEndEncoded(..)
    );
    if table.null_count() == 0 || has_no_validity {
        return column;
    }
    let field = Field::new("", column.data_type().clone(), true);
    let alone = StructArray::new(vec![field].into(), vec![column], table.nulls().cloned());
    alone.flatten().1.remove(0)
}
