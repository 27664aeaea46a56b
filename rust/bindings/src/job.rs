//! Running an engine job: the GIL, Ctrl-C, progress reports and errors.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use engine::runtime::progress::Progress;
use engine::runtime::{cancel, memory};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

/// The `size` of a job for which the GIL is always released.
pub const LONG: usize = usize::MAX;
/// A job of fewer items ends sooner than a contended GIL could be acquired again.
const MIN_DETACHED_SIZE: usize = 512;

pub fn python_error(error: engine::Error) -> PyErr {
    match error {
        engine::Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs a job over `size` items. Unless it is tiny, the GIL is released and Ctrl-C cancels it.
pub fn run<R: Send>(
    py: Python<'_>,
    size: usize,
    job: impl FnOnce() -> engine::Result<R> + Send,
) -> PyResult<R> {
    if size < MIN_DETACHED_SIZE { run_here(job) } else { run_detached(py, None, job) }
}

/// As [`run`], and calls `report` periodically with the fraction that is done.
pub fn run_with_progress<R: Send>(
    py: Python<'_>,
    report: &Option<Bound<PyAny>>,
    job: impl FnOnce(&Progress) -> engine::Result<R> + Send,
) -> PyResult<R> {
    let progress = Arc::new(Progress::default());
    let reporter = report.as_ref().map(|report| (report.clone().unbind(), progress.clone()));
    run_detached(py, reporter, || job(&progress))
}

/// Runs a short job with the GIL held. Running out of memory raises `MemoryError`.
pub fn run_here<R>(job: impl FnOnce() -> engine::Result<R>) -> PyResult<R> {
    let job = || {
        memory::require_reserve();
        job()
    };
    engine::catch_stop(job).map_err(python_error)
}

/// Raises `MemoryError` unless the system would grant this much more.
pub fn require_room(bytes: usize) -> PyResult<()> {
    run_here(|| {
        memory::require_room(bytes);
        Ok(())
    })
}

type Reporter = (Py<PyAny>, Arc<Progress>);

fn run_detached<R: Send>(
    py: Python<'_>,
    reporter: Option<Reporter>,
    job: impl FnOnce() -> engine::Result<R> + Send,
) -> PyResult<R> {
    py.detach(|| {
        let exception = Rc::new(Cell::new(None));
        let result = cancel::run_cancellable(make_callback(reporter, exception.clone()), job);
        // A job can complete between the last poll and its next checkpoint.
        exception.take().map_or_else(|| result.map_err(python_error), Err)
    })
}

/// A callback that reports progress and runs Python's signal handlers. If either raises, it stores
/// the `exception` and returns true.
fn make_callback(
    reporter: Option<Reporter>,
    exception: Rc<Cell<Option<PyErr>>>,
) -> impl FnMut() -> bool {
    // Other threads receive no signals, so without a reporter they need not wait for the GIL again.
    let mut needs_gil = true;
    move || {
        let poll = |py: Python| match &reporter {
            Some((report, progress)) => {
                report.call1(py, (progress.fraction_done(),))?;
                py.check_signals().map(|()| true)
            }
            None => py.check_signals().and_then(|()| is_main_thread(py)),
        };
        match needs_gil.then(|| Python::try_attach(poll)).flatten().transpose() {
            Ok(polled) => needs_gil = polled == Some(true),
            Err(error) => {
                exception.set(Some(error));
                return true;
            }
        }
        false
    }
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    let main_id = threading.call_method0("main_thread")?.getattr("ident")?;
    main_id.eq(threading.call_method0("get_ident")?)
}
