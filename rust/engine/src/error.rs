//! Everything that can go wrong, worded for the person who supplied the input.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Data or a setting that cannot be used.
    #[error("{0}")]
    Input(String),
    /// Nodes that do not form a tree, as in a damaged pickle.
    #[error("the tree is damaged: {0}")]
    DamagedTree(&'static str),
    #[error(
        "the tree is stored in format {0}, which this version of mlcore cannot read: upgrade mlcore"
    )]
    UnknownFormat(u32),
    #[error("about {} MB more memory is needed, which is not available", .0.div_ceil(1 << 20))]
    OutOfMemory(usize),
    #[error("the fit diverged, and its scores overflowed: lower learning_rate")]
    Diverged,
    #[error("the job was cancelled")]
    Cancelled,
}

/// Unwinds to [`catch_stop`], so that loops deep in a job need no way to give up.
#[cold]
pub(crate) fn stop(error: Error) -> ! {
    resume_unwind(Box::new(error))
}

/// Runs a job that may be cancelled or run out of memory.
pub fn catch_stop<R>(job: impl FnOnce() -> Result<R>) -> Result<R> {
    // Whatever the job was changing is its own, and is dropped with it.
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|payload| {
        Err(payload.downcast().map_or_else(|panic| resume_unwind(panic), |error| *error))
    })
}

/// Returns an [`Error::Input`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
pub(crate) use require;
