//! Arrow's C interface, through which polars, pyarrow, pandas and others export their columns.

use std::ffi::CStr;
use std::fmt::Display;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::{DataType, Field};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

fn unreadable(error: impl Display) -> PyErr {
    PyValueError::new_err(format!("the Arrow data cannot be read: {error}"))
}

/// Arrow's own conversion drops what the values of a dictionary say about their extension type.
fn field(schema: &FFI_ArrowSchema) -> PyResult<Field> {
    let mut converted = Field::try_from(schema).map_err(unreadable)?;
    if let Some(values) = schema.dictionary() {
        converted.metadata_mut().extend(values.metadata().map_err(unreadable)?);
    } else if let DataType::Struct(_) = converted.data_type() {
        let children = schema.children().map(field).collect::<PyResult<_>>()?;
        converted.set_data_type(DataType::Struct(children));
    }
    Ok(converted)
}

/// The type and chunks of an object with `__arrow_c_stream__` or `__arrow_c_array__`.
pub fn import(column: &Bound<PyAny>) -> PyResult<(Field, Vec<ArrayRef>)> {
    let import = |array: FFI_ArrowArray, data_type: &DataType| {
        // polars gives a column of nulls a buffer, which the importer refuses.
        if data_type.is_null() {
            return Ok(new_null_array(data_type, array.len()));
        }
        // SAFETY: the exporter promises that the array is valid and has its schema's type.
        unsafe { from_ffi_and_data_type(array, data_type.clone()) }
            .map(make_array)
            .map_err(unreadable)
    };

    if let Some(export) = column.getattr_opt("__arrow_c_array__")? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = export.call0()?.extract()?;
        let (schema, array) = (
            schema.pointer_checked(Some(c"arrow_schema"))?,
            array.pointer_checked(Some(c"arrow_array"))?,
        );
        // SAFETY: capsules of these names hold these structures, and are still alive here.
        let (field, array) = unsafe {
            (field(schema.cast().as_ref())?, FFI_ArrowArray::from_raw(array.cast().as_ptr()))
        };
        let chunk = import(array, field.data_type())?;
        return Ok((field, vec![chunk]));
    }

    let capsule: Bound<PyCapsule> = column.call_method0("__arrow_c_stream__")?.extract()?;
    // SAFETY: a capsule of this name holds a stream, which this moves out of it.
    let mut stream = unsafe {
        FFI_ArrowArrayStream::from_raw(
            capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast().as_ptr(),
        )
    };
    let failed = |stream: &mut FFI_ArrowArrayStream| {
        let reason = stream.get_last_error().and_then(|get_last_error| {
            // SAFETY: this is the live stream's own callback. It gives null, or a string that lasts
            // until the stream is next used.
            unsafe { get_last_error(stream).as_ref().map(|text| CStr::from_ptr(text).to_owned()) }
        });
        unreadable(reason.as_deref().unwrap_or(c"its stream failed").to_string_lossy())
    };
    let Some((get_schema, get_next)) = stream.get_schema().zip(stream.get_next()) else {
        return Err(unreadable("its stream has been used up"));
    };
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: this is the live stream's own callback.
    if unsafe { get_schema(&mut stream, &mut schema) } != 0 {
        return Err(failed(&mut stream));
    }
    let field = field(&schema)?;
    let mut chunks = Vec::new();
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as above.
        if unsafe { get_next(&mut stream, &mut array) } != 0 {
            return Err(failed(&mut stream));
        }
        if array.is_released() {
            return Ok((field, chunks));
        }
        chunks.push(import(array, field.data_type())?);
    }
}
