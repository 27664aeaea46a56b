//! Numbering or parsing the strings of an Arrow column where they lie.

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayAccessor, ArrayRef, GenericStringArray, OffsetSizeTrait, StringViewArray,
    downcast_dictionary_array,
};
use arrow_schema::DataType;
use engine::input::{Bytes, number_distinct, parse_float};
use engine::runtime::memory::grow;
use engine::runtime::parallel::Threads;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::labels::{Numbered, numbered};
use crate::run;

type Reader<'a> = Box<dyn Fn(usize) -> Option<&'a str> + Sync + 'a>;

/// The distinct strings and their numbering.
pub fn number<'py>(
    py: Python<'py>,
    chunks: &[ArrayRef],
    n_jobs: Option<isize>,
) -> PyResult<(Bound<'py, PyList>, Numbered<'py>)> {
    let lens: Vec<usize> = chunks.iter().map(Array::len).collect();
    let distinct = run(py, lens.iter().sum(), || {
        let readers: Vec<Reader> = chunks.iter().map(|chunk| reader(chunk)).collect();
        let key = |chunk: usize, row| readers[chunk](row).map(|text| Bytes(text.as_bytes()));
        // Each layout has something shorter than the string that stands for it.
        macro_rules! by_handle {
            ($cast:expr, $handle:expr) => {{
                let arrays: Vec<_> = chunks.iter().map($cast).collect();
                number_distinct(
                    &lens,
                    Threads(n_jobs),
                    |chunk, row| $handle(&arrays[chunk], row),
                    key,
                )
            }};
        }
        Ok(match chunks.first().map(Array::data_type) {
            Some(DataType::Utf8) => by_handle!(|chunk| chunk.as_string::<i32>(), padded),
            Some(DataType::LargeUtf8) => by_handle!(|chunk| chunk.as_string::<i64>(), padded),
            Some(DataType::Utf8View) => by_handle!(|chunk| chunk.as_string_view(), view),
            _ => by_handle!(|chunk| keys(chunk), |key: &Keys, row| key(row)),
        })
    })?;
    let values = PyList::empty(py);
    for (value, _) in &distinct.values {
        values.append(value.map(|text| PyString::from_bytes(py, text.0)).transpose()?)?;
    }
    Ok((values, numbered(py, distinct)?))
}

pub fn parse_floats(chunks: &[ArrayRef], mark: u8) -> Option<Vec<f64>> {
    fn append<O: OffsetSizeTrait>(floats: &mut Vec<f64>, chunk: &ArrayRef, mark: u8) -> Option<()> {
        let strings = chunk.as_string_opt::<O>()?;
        let (bytes, nulls) = (strings.value_data(), strings.nulls());
        for (row, ends) in strings.value_offsets().windows(2).enumerate() {
            floats.push(match nulls {
                Some(nulls) if nulls.is_null(row) => f64::NAN,
                _ => parse_float(bytes, ends[0].as_usize()..ends[1].as_usize(), mark)?,
            });
        }
        Some(())
    }

    let (mut floats, len) = (Vec::new(), chunks.iter().map(Array::len).sum());
    grow(size_of::<f64>() * len, || floats.try_reserve_exact(len));
    for chunk in chunks {
        match chunk.data_type() {
            DataType::Utf8 => append::<i32>(&mut floats, chunk, mark)?,
            _ => append::<i64>(&mut floats, chunk, mark)?,
        }
    }
    Some(floats)
}

/// A length that no short string has.
const NULL_LEN: u128 = 255;

/// A short string's bytes, then zeros, then its length.
#[inline(always)]
fn padded<O: OffsetSizeTrait>(strings: &GenericStringArray<O>, row: usize) -> Option<[u128; 2]> {
    static MASKS: [[u8; 32]; 2] = [[u8::MAX; 32], [0; 32]];
    let [start, end] = [row, row + 1].map(
        #[inline(always)]
        |row| strings.value_offsets()[row].as_usize(),
    );
    let len = Some(end.wrapping_sub(start)).filter(|&len| len < 32)?;
    let (bytes, mask) =
        (strings.value_data().get(start..start + 32)?, &MASKS.as_flattened()[32 - len..][..32]);
    let half = |bytes: &[u8], half: usize| u128::from_le_bytes(bytes.as_chunks().0[half]);
    let last = if strings.is_valid(row) { len as u128 } else { NULL_LEN };
    Some([half(bytes, 0) & half(mask, 0), half(bytes, 1) & half(mask, 1) | last << 120])
}

#[inline(always)]
fn view(strings: &StringViewArray, row: usize) -> Option<[u128; 1]> {
    Some([if strings.is_valid(row) { strings.views()[row] } else { u128::MAX }])
}

type Keys<'a> = Box<dyn Fn(usize) -> Option<[u128; 1]> + Sync + 'a>;

fn keys(array: &dyn Array) -> Keys<'_> {
    downcast_dictionary_array!(
        array => Box::new(move |row| array.key(row).map(|key| [key as u128])),
        _ => Box::new(|_| None),
    )
}

fn reader(array: &dyn Array) -> Reader<'_> {
    fn plain<'a>(strings: impl ArrayAccessor<Item = &'a str> + 'a) -> Reader<'a> {
        Box::new(move |row| strings.is_valid(row).then(|| strings.value(row)))
    }

    match array.data_type() {
        DataType::Utf8 => plain(array.as_string::<i32>()),
        DataType::LargeUtf8 => plain(array.as_string::<i64>()),
        DataType::Utf8View => plain(array.as_string_view()),
        _ => {
            let values = array.as_any_dictionary().values();
            let (len, value) = (values.len(), reader(values));
            downcast_dictionary_array!(
                array => Box::new(move |row| value(array.key(row).filter(|&key| key < len)?)),
                _ => unreachable!("only strings are numbered"),
            )
        }
    }
}

pub fn holds_strings(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => holds_strings(values),
        _ => matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}
