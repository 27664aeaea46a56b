//! Arrow's numbers and times as NumPy arrays: views of its own memory, where NumPy has the type.

use std::fmt::Display;
use std::ops::Deref;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
};
use arrow_array::{AnyDictionaryArray, Array, ArrayRef};
use arrow_schema::{DataType, TimeUnit};
use numpy::PyArray1;
use numpy::ndarray::ArrayView1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::{Vector, collected};

/// Values, and a bit for each that is clear if it is null.
pub type Chunk<'py> = (Bound<'py, PyAny>, Option<Vector<'py, u8>>);

/// A read-only view that keeps the buffer alive.
fn bytes<B: Deref<Target = [u8]> + Clone + Send + 'static>(
    py: Python<'_>,
    buffer: B,
) -> PyResult<Vector<'_, u8>> {
    let owner = PyCapsule::new_with_value(py, buffer.clone(), c"mlcore.buffer")?;
    // SAFETY: Arrow buffers never move or change, and the capsule holds a share in this one.
    let view =
        unsafe { PyArray1::borrow_from_array(&ArrayView1::from(&*buffer), owner.into_any()) };
    view.readwrite().make_nonwriteable();
    Ok(view)
}

fn with_validity<'py>(values: Bound<'py, PyAny>, array: &dyn Array) -> PyResult<Chunk<'py>> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    let validity = nulls.map(|nulls| bytes(values.py(), nulls.inner().sliced())).transpose()?;
    Ok((values, validity))
}

/// `None` for a type that is not a number or a time.
pub fn chunk<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Option<Chunk<'py>>> {
    let view = |dtype: &str| {
        let (data, width) = (array.to_data(), array.data_type().primitive_width().unwrap_or(0));
        let buffer = data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width);
        bytes(py, buffer)?.call_method1("view", (dtype,))
    };
    let times =
        |kind: char, unit: TimeUnit| format!("{kind}8[{}]", ["s", "ms", "us", "ns"][unit as usize]);
    macro_rules! decimals {
        ($type:ty, $scale:expr, $narrow:expr) => {
            collected(
                py,
                array
                    .as_primitive::<$type>()
                    .values()
                    .iter()
                    .map(|&digits| decimal(digits, $narrow(digits), $scale)),
            )?
        };
    }
    let values = match *array.data_type() {
        DataType::Null => collected(py, std::iter::repeat_n(f32::NAN, array.len()))?,
        DataType::Boolean => collected(py, array.as_boolean().values().iter())?,
        DataType::Timestamp(unit, _) => view(&times('M', unit))?,
        DataType::Duration(unit) | DataType::Time64(unit) => view(&times('m', unit))?,
        DataType::Time32(unit) => view("i4")?.call_method1("astype", (times('m', unit),))?,
        DataType::Date64 => view("M8[ms]")?,
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>().values().iter();
            collected(py, days.map(|&days| i64::from(days) * 86_400))?
                .call_method1("view", ("M8[s]",))?
        }
        DataType::Decimal32(_, scale) => {
            decimals!(Decimal32Type, scale, |digits: i32| Some(digits.into()))
        }
        DataType::Decimal64(_, scale) => {
            decimals!(Decimal64Type, scale, |digits: i64| Some(digits.into()))
        }
        // Databases keep keys as decimals, which may be too large for a float.
        DataType::Decimal128(_, 0)
            if wide_decimals(array).all(|digits| i64::try_from(digits).is_ok()) =>
        {
            collected(py, wide_decimals(array).map(|digits| digits as i64))?
        }
        DataType::Decimal128(_, scale) => decimals!(Decimal128Type, scale, Some),
        DataType::Decimal256(_, scale) => decimals!(Decimal256Type, scale, |_| None),
        ref number if number.is_integer() || number.is_floating() => {
            let kind = if number.is_floating() {
                'f'
            } else if number.is_signed_integer() {
                'i'
            } else {
                'u'
            };
            view(&format!("{kind}{}", number.primitive_width().unwrap_or(0)))?
        }
        _ => return Ok(None),
    };
    with_validity(values, array).map(Some)
}

/// Whether two different decimals have the same nearest float.
pub fn merges_decimals(data_type: &DataType, chunks: &[ArrayRef]) -> bool {
    fn merges<T: DecimalType<Native: Ord + Display>>(
        chunks: &[ArrayRef],
        scale: i8,
        narrow: impl Fn(T::Native) -> Option<i128>,
    ) -> bool {
        let mut all = Vec::new();
        for digits in chunks.iter().flat_map(|chunk| chunk.as_primitive::<T>().iter().flatten()) {
            engine::runtime::memory::push(&mut all, digits);
        }
        all.sort_unstable();
        all.dedup();
        let floats = all.into_iter().map(|digits| decimal(digits, narrow(digits), scale));
        !floats.is_sorted_by(|a, b| a < b)
    }

    // A float holds any fifteen digits.
    match *data_type {
        DataType::Decimal64(16.., scale) => {
            merges::<Decimal64Type>(chunks, scale, |digits| Some(digits.into()))
        }
        DataType::Decimal128(16.., scale) => merges::<Decimal128Type>(chunks, scale, Some),
        DataType::Decimal256(16.., scale) => {
            merges::<Decimal256Type>(chunks, scale, |digits| digits.to_i128())
        }
        _ => false,
    }
}

fn wide_decimals(array: &dyn Array) -> impl ExactSizeIterator<Item = i128> {
    array.as_primitive::<Decimal128Type>().iter().map(Option::unwrap_or_default)
}

/// The float nearest to a decimal, so that its scale cannot change a score.
fn decimal(digits: impl Display, narrow: Option<i128>, scale: i8) -> f64 {
    match narrow {
        // Both numbers are exact as floats, so the division rounds once.
        Some(digits) if digits.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) => {
            digits as i64 as f64 / 10i64.pow(scale as u32) as f64
        }
        _ => format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN),
    }
}

/// A dictionary's keys, each raised by `offset`.
pub fn keys<'py>(
    py: Python<'py>,
    array: &dyn AnyDictionaryArray,
    offset: usize,
) -> PyResult<Chunk<'py>> {
    let (keys, validity) = chunk(py, array.keys())?.expect("keys are integers");
    Ok((
        if offset == 0 { keys } else { keys.call_method1("astype", ("i8",))?.add(offset)? },
        validity,
    ))
}
