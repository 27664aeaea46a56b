//! NumPy arrays as the engine's views, and new arrays for it to fill.

use engine::input::{Column, Dtype, Matrix};
use numpy::prelude::*;
use numpy::{Element, PY_ARRAY_API, PyArray1, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

pub type Array<'py> = Bound<'py, PyUntypedArray>;
pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// The address of an array's first item.
fn origin(array: &Array) -> *const u8 {
    // SAFETY: the pointer is that of a live array object.
    unsafe { (*array.as_array_ptr()).fields.data.cast() }
}

pub fn dtype(array: &Array) -> PyResult<Dtype> {
    let dtype = array.dtype();
    Ok(match (dtype.kind(), dtype.itemsize()) {
        _ if dtype.is_native_byteorder() == Some(false) => {
            return Err(PyTypeError::new_err("expected native byte order"));
        }
        (b'f', 4) => Dtype::F32,
        (b'f', 8) => Dtype::F64,
        (b'i', 1) => Dtype::I8,
        (b'i', 2) => Dtype::I16,
        (b'i', 4) => Dtype::I32,
        (b'i', 8) => Dtype::I64,
        (b'u' | b'b', 1) => Dtype::U8,
        (b'u', 2) => Dtype::U16,
        (b'u', 4) => Dtype::U32,
        (b'u', 8) => Dtype::U64,
        _ => return Err(PyTypeError::new_err(format!("expected numbers, not {dtype}"))),
    })
}

/// An array of one or two dimensions. One dimension is one column.
pub fn matrix<'a>(array: &'a Array) -> PyResult<Matrix<'a>> {
    let (shape, strides) = match (array.shape(), array.strides()) {
        (&[rows], &[stride]) => ([rows, 1], [stride, 0]),
        (&[rows, columns], &[row_stride, column_stride]) => {
            ([rows, columns], [row_stride, column_stride])
        }
        _ => return Err(PyTypeError::new_err("expected an array of one or two dimensions")),
    };
    // SAFETY: this is the array's own layout, and the borrow keeps its memory alive. No thread
    // may write to it meanwhile, which the manual asks of callers and nothing here can enforce.
    // To limit the harm if one does, the engine never trusts a value to be what it last read.
    Ok(unsafe { Matrix::from_raw(origin(array), dtype(array)?, shape, strides) })
}

pub fn column<'a>(array: &'a Array) -> PyResult<Column<'a>> {
    match array.ndim() {
        1 => Ok(matrix(array)?.column(0)),
        _ => Err(PyTypeError::new_err("expected an array of one dimension")),
    }
}

/// The items of an adjacent, aligned array of one dimension.
pub fn slice<'a, T: engine::input::Number>(array: &'a Array) -> PyResult<&'a [T]> {
    let column = column(array)?;
    let items = if column.is_empty() { Some(&[][..]) } else { column.as_slice() };
    items.ok_or_else(|| {
        PyTypeError::new_err(format!("expected a contiguous array of {:?}", T::DTYPE))
    })
}

pub fn weights<'a>(weights: &'a Option<Array>) -> PyResult<Option<&'a [f64]>> {
    weights.as_ref().map(slice).transpose()
}

/// The bytes of a contiguous array of any dtype.
pub fn bytes<'a>(array: &'a Array) -> PyResult<&'a [u8]> {
    if !array.is_c_contiguous() {
        return Err(PyTypeError::new_err("expected a contiguous array"));
    }
    // SAFETY: a contiguous array has this many bytes, and the borrow keeps them alive. As for
    // `matrix`, no thread may write to them meanwhile.
    Ok(unsafe { std::slice::from_raw_parts(origin(array), array.len() * array.dtype().itemsize()) })
}

/// A copy of `bytes`. Raises `MemoryError` if it does not fit.
pub fn new_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |out| {
        out.copy_from_slice(bytes);
        Ok(())
    })
}

/// A new array of these items. Raises `MemoryError` if it does not fit.
pub fn collected<'py, T: Element + Copy>(
    py: Python<'py>,
    items: impl ExactSizeIterator<Item = T>,
) -> PyResult<Bound<'py, PyAny>> {
    filled(py, &[items.len()], |out| {
        out.iter_mut().zip(items).for_each(|(out, item)| *out = item);
        Ok(())
    })
}

/// A new array. Raises `MemoryError` if it does not fit.
///
/// The items are uninitialised, so `fill` must write every one, and read none before writing it.
/// Zeroing them first would slow `predict_proba` by an eighth.
pub fn filled<'py, T: Element + Copy>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    // The numpy crate's own constructors panic when memory runs out.
    // SAFETY: `usize` has the layout of NumPy's sizes, which it only reads and checks. It takes
    // over the dtype, and returns a new array or else null with an error set.
    let array = unsafe {
        let (sizes, dtype) = (shape.as_ptr().cast_mut().cast(), T::get_dtype(py).into_dtype_ptr());
        let array = PY_ARRAY_API.PyArray_Empty(py, shape.len() as i32, sizes, dtype, 0);
        Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked::<PyArrayDyn<T>>()
    };
    // SAFETY: nothing else refers to the new array yet. No uninitialised item is read, which
    // rests on each `fill` in this crate keeping the rule above.
    fill(unsafe { array.as_slice_mut() }?)?;
    Ok(array.into_any())
}
