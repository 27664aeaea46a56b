//! How much of a job is done, for another thread to report.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Each job counts in a unit of its own, such as rows or trees.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    pub fn fraction_done(&self) -> f64 {
        self.done.load(Relaxed) as f64 / self.total.load(Relaxed).max(1) as f64
    }

    pub(crate) fn start(&self, total: usize) {
        self.total.store(total, Relaxed);
    }

    pub(crate) fn advance(&self, amount: usize) {
        self.done.fetch_add(amount, Relaxed);
    }
}
