//! Finding and numbering the distinct labels of a column.

use engine::input::{Bytes, Distinct, LabelMap, Labels, number_distinct};
use engine::runtime::memory;
use engine::runtime::parallel::Threads;
use numpy::PyReadonlyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString};

use crate::arrays::{self, Array, Vector};
use crate::{run, run_here};

/// The row in which each distinct value first appears, and each row's index among those.
pub type Numbered<'py> = (Bound<'py, PyAny>, Vector<'py, u32>);

pub fn numbered<K>(py: Python<'_>, distinct: Distinct<K>) -> PyResult<Numbered<'_>> {
    let first_rows = arrays::collected(py, distinct.values.iter().map(|&(_, row)| row as isize))?;
    Ok((first_rows, distinct.codes.into_pyarray(py)))
}

/// An array of whole numbers, and what to call it in messages.
#[derive(FromPyObject)]
pub struct Named<'py>(String, Array<'py>);

impl Named<'_> {
    pub fn labels(&self) -> PyResult<Labels<'_>> {
        Ok(Labels { name: &self.0, column: arrays::column(&self.1)? })
    }
}

/// Labels, and a number for each.
#[derive(FromPyObject)]
pub struct Numbering<'py>(Array<'py>, Array<'py>);

impl Numbering<'_> {
    pub fn map(&self) -> PyResult<LabelMap> {
        let (labels, numbers) = (arrays::slice(&self.0)?, arrays::slice::<u32>(&self.1)?);
        run_here(|| Ok(LabelMap::new(labels, numbers.iter().copied())))
    }
}

/// The distinct labels in rising order.
#[pyfunction]
pub fn distinct_labels<'py>(
    py: Python<'py>,
    labels: Named,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, i64>> {
    let labels = labels.labels()?;
    Ok(run(py, labels.column.len(), || labels.distinct(Threads(n_jobs)))?.into_pyarray(py))
}

/// Replaces each label with its number.
#[pyfunction]
pub fn number_rows<'py>(
    py: Python<'py>,
    labels: Named,
    numbering: Numbering,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, u32>> {
    let (labels, map) = (labels.labels()?, numbering.map()?);
    Ok(run(py, labels.column.len(), || map.number_rows(labels, Threads(n_jobs)))?.into_pyarray(py))
}

/// Numbers a contiguous array of fixed-width items, such as NumPy's strings, by their bytes.
#[pyfunction]
pub fn number_items<'py>(
    py: Python<'py>,
    items: Array,
    n_jobs: Option<isize>,
) -> PyResult<Numbered<'py>> {
    let (bytes, rows, width) = (arrays::bytes(&items)?, items.len(), items.dtype().itemsize());
    let item = |_, row: usize| Bytes(&bytes[row * width..][..width]);
    let handle = |chunk, row| item(chunk, row).squeezed().map(|handle| [handle]);
    let distinct = run(py, rows, || Ok(number_distinct(&[rows], Threads(n_jobs), handle, item)))?;
    numbered(py, distinct)
}

#[derive(FromPyObject)]
pub enum Objects<'py> {
    List(Bound<'py, PyList>),
    Array(PyReadonlyArray1<'py, Py<PyAny>>),
}

/// Numbers Python objects by equality. An array must be aligned.
#[pyfunction]
pub fn number_objects<'py>(py: Python<'py>, objects: Objects<'py>) -> PyResult<Numbered<'py>> {
    let distinct = run_here(|| {
        Ok(match objects {
            Objects::List(list) => number_each(py, list.iter()),
            Objects::Array(array) if array.is_aligned() => {
                number_each(py, array.as_array().into_iter().map(|object| object.bind(py).clone()))
            }
            Objects::Array(_) => Err(PyValueError::new_err("expected an aligned array")),
        })
    })?;
    numbered(py, distinct?)
}

const LONGEST_COPIED_TEXT: usize = 256;
/// The number of rows between checks for Ctrl-C.
const SIGNAL_CHECK_INTERVAL: usize = 1 << 16;

fn number_each<'py>(
    py: Python<'py>,
    objects: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
) -> PyResult<Distinct<()>> {
    memory::require_room(objects.len() * size_of::<u32>());
    let (known, mut first_rows, mut codes) =
        (PyDict::new(py), Vec::new(), Vec::with_capacity(objects.len()));
    let mut next_code = PyInt::new(py, 0).into_any();
    let mut by_equality = |object: &Bound<PyAny>, row: usize| match known.get_item(object)? {
        Some(code) => code.extract::<u32>(),
        None => {
            known.set_item(object, &next_code)?;
            // PyO3's own conversion to an integer would panic if no memory were left.
            next_code = next_code.add(1)?;
            memory::push(&mut first_rows, ((), row));
            Ok(first_rows.len() as u32 - 1)
        }
    };
    // Two shortcuts spare most calls into Python: an object held here is known by its address, and
    // a plain string by its text.
    let mut held: [Option<(Bound<PyAny>, u32)>; 1024] = [const { None }; 1024];
    let mut texts = foldhash::HashMap::<String, u32>::default();
    for (row, object) in objects.enumerate() {
        if row % SIGNAL_CHECK_INTERVAL == 0 {
            py.check_signals()?;
        }
        let slot = &mut held
            [((object.as_ptr().addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
        if let Some((_, code)) = slot.as_ref().filter(|(held, _)| held.is(&object)) {
            codes.push(*code);
            continue;
        }
        let text = object.cast_exact::<PyString>().ok().and_then(|text| text.to_str().ok());
        let text = text.filter(|text| text.len() <= LONGEST_COPIED_TEXT);
        let code = match text.and_then(|text| texts.get(text)) {
            Some(&code) => code,
            None => {
                let code = by_equality(&object, row)?;
                memory::grow(64 * texts.len(), || texts.try_reserve(1));
                texts.extend(text.map(|text| (text.to_owned(), code)));
                code
            }
        };
        slot.get_or_insert((object, code));
        codes.push(code);
    }
    Ok(Distinct { values: first_rows, codes })
}
