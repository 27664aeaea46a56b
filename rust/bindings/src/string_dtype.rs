//! Numbering NumPy's variable-width strings, through the part of its C API that the numpy crate
//! does not wrap.

use std::ffi::{c_int, c_void};

use engine::input::{Bytes, Distinct, number_distinct};
use engine::runtime::parallel::Threads;
use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::{self, Array};
use crate::labels::{Numbered, numbered};
use crate::{require_room, run_here};

/// `npy_static_string`.
#[repr(C)]
struct Unpacked {
    size: usize,
    bytes: *const u8,
}

/// The lock on a dtype's strings, which stay in place while it is held.
struct Allocator {
    handle: *mut c_void,
    load: unsafe extern "C" fn(*mut c_void, *const u8, *mut Unpacked) -> c_int,
    release: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: loading only reads, and the lock keeps writers out.
unsafe impl Sync for Allocator {}

impl Allocator {
    /// `strings` has a `StringDType`.
    fn acquire(strings: &Array) -> PyResult<Self> {
        let capsule =
            strings.py().import("numpy._core._multiarray_umath")?.getattr("_ARRAY_API")?;
        let table = capsule.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<*const c_void>();
        // SAFETY: since NumPy 2.0, which brought this dtype, these entries of the table are
        // `NpyString_acquire_allocator`, `NpyString_load` and `NpyString_release_allocator`.
        unsafe {
            let acquire: unsafe extern "C" fn(*const c_void) -> *mut c_void =
                table.add(316).cast().read();
            let (load, release) = (table.add(313).cast().read(), table.add(318).cast().read());
            Ok(Self { handle: acquire(strings.dtype().as_ptr().cast()), load, release })
        }
    }

    /// `None` for a missing string.
    ///
    /// # Safety
    /// `packed` must be an item of the array, which must outlive the result.
    unsafe fn load(&self, packed: &[u8]) -> Option<&[u8]> {
        let mut string = Unpacked { size: 0, bytes: std::ptr::null() };
        // SAFETY: the lock is held. On success NumPy describes bytes that last as long as it is.
        unsafe {
            let is_present = (self.load)(self.handle, packed.as_ptr(), &mut string) == 0;
            is_present.then(|| {
                if string.size == 0 {
                    &[]
                } else {
                    std::slice::from_raw_parts(string.bytes, string.size)
                }
            })
        }
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        // SAFETY: the lock was acquired once, and is released only here.
        unsafe { (self.release)(self.handle) }
    }
}

/// Numbers a contiguous array of `StringDType`. The GIL is kept, since a thread that took it could
/// then wait for the allocator's lock forever.
#[pyfunction]
pub fn number_strings<'py>(
    py: Python<'py>,
    strings: Array,
    n_jobs: Option<isize>,
) -> PyResult<Numbered<'py>> {
    if strings.dtype().char() != b'T' {
        return Err(PyTypeError::new_err("expected an array of StringDType"));
    }
    let (items, width) = (arrays::bytes(&strings)?, strings.dtype().itemsize());
    let allocator = Allocator::acquire(&strings)?;
    // SAFETY: each slice is an item of `strings`, which outlives `allocator`.
    let key = |_, row: usize| unsafe { allocator.load(&items[row * width..][..width]) }.map(Bytes);
    // Short strings lie within their items, so equal ones mostly have equal items.
    let handle =
        |_, row: usize| Bytes(&items[row * width..][..width]).squeezed().map(|handle| [handle]);
    let distinct =
        run_here(|| Ok(number_distinct(&[strings.len()], Threads(n_jobs), handle, key)))?;
    // Nothing that borrows the strings is kept, so the lock is free before NumPy is called again.
    require_room(distinct.values.len() * size_of::<usize>())?;
    let values = distinct.values.into_iter().map(|(_, row)| ((), row)).collect();
    let codes = distinct.codes;
    drop(allocator);
    numbered(py, Distinct { values, codes })
}
