//! Cancelling a job.
//!
//! The thread that started a job polls a callback: at its own [`checkpoint`]s, or while it waits
//! for a pool. A cancelled job unwinds from its next checkpoint on every thread, so loops need
//! neither a flag passed down to them nor an early return. Each task carries its job's token to the
//! thread that runs it.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::{catch_stop, stop};
use crate::runtime::memory;
use crate::{Error, Result};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Set once the job is cancelled.
type Token = Arc<AtomicBool>;

struct Poller {
    should_cancel: Box<dyn FnMut() -> bool>,
    token: Token,
    next_poll: Instant,
}

thread_local! {
    static CURRENT: RefCell<Option<Token>> = const { RefCell::new(None) };
    /// Only the thread that started a job has one.
    static POLLER: RefCell<Option<Poller>> = const { RefCell::new(None) };
}

/// Runs `job`, and cancels it once `should_cancel` returns true. That is called on this thread
/// only, at most once in each [`POLL_INTERVAL`], and may itself run other jobs.
pub fn run_cancellable<R>(
    should_cancel: impl FnMut() -> bool + 'static,
    job: impl FnOnce() -> Result<R>,
) -> Result<R> {
    struct Restore(Option<Poller>);
    impl Drop for Restore {
        fn drop(&mut self) {
            POLLER.set(self.0.take());
        }
    }
    let token = Token::default();
    let _restore = Restore(POLLER.replace(Some(Poller {
        should_cancel: Box::new(should_cancel),
        token: token.clone(),
        next_poll: Instant::now() + POLL_INTERVAL,
    })));
    catch_stop(|| Context(Some(token)).enter(job))
}

/// Whether this thread must call [`poll`] while it waits.
pub(super) fn has_poller() -> bool {
    POLLER.with_borrow(Option::is_some)
}

/// Calls this thread's callback if it is due. Polling ends once the job is cancelled.
pub(super) fn poll() {
    let is_due = |poller: &mut Poller| Instant::now() >= poller.next_poll;
    // The callback may start a job of its own, so `POLLER` cannot stay borrowed.
    let Some(mut poller) = POLLER.with_borrow_mut(|poller| poller.take_if(is_due)) else { return };
    if (poller.should_cancel)() {
        poller.token.store(true, Relaxed);
    } else {
        POLLER.set(Some(Poller { next_poll: Instant::now() + POLL_INTERVAL, ..poller }));
    }
}

/// The token, if any, of the job that a thread is working on.
pub struct Context(Option<Token>);

impl Context {
    pub fn current() -> Self {
        Self(CURRENT.with_borrow(Clone::clone))
    }

    /// A waiting thread may take up another job's task, so the context before is restored.
    pub fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
        struct Restore(Option<Token>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(self.0.clone()));
        checkpoint();
        task()
    }
}

/// Unwinds if the job has been cancelled, or if memory has run out.
#[inline(never)]
pub fn checkpoint() {
    poll();
    if CURRENT.with_borrow(|token| token.as_ref().is_some_and(|token| token.load(Relaxed))) {
        stop(Error::Cancelled);
    }
    memory::require_reserve();
}

/// Work on this many items is long enough to afford a checkpoint.
const STRETCH: usize = 1 << 16;

/// A checkpoint between passes over `len` items, if they are many.
#[inline(always)]
pub fn between_passes(len: usize) {
    if len >= STRETCH {
        checkpoint();
    }
}

/// A checkpoint at a few of a long loop's steps.
#[inline(always)]
pub fn at_step(step: usize) {
    if step % STRETCH == STRETCH - 1 {
        checkpoint();
    }
}

/// As [`Vec::resize`], with checkpoints: filling new pages takes about a second for each gigabyte.
#[inline(always)]
pub fn resize_with_checkpoints<T: Copy>(items: &mut Vec<T>, len: usize, value: T) {
    items.reserve(len.saturating_sub(items.len()));
    while items.len() + STRETCH < len {
        items.resize(items.len() + STRETCH, value);
        checkpoint();
    }
    items.resize(len, value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::parallel::{self, Threads};

    fn run_until_cancelled() -> Result<()> {
        loop {
            checkpoint();
        }
    }

    #[test]
    fn cancellation_stops_every_thread_and_does_not_affect_the_next_job() {
        for threads in [Threads(Some(1)), Threads(Some(2))] {
            let caller = std::thread::current().id();
            let should_cancel = move || std::thread::current().id() == caller;
            let job =
                || Ok(threads.run(true, || parallel::map(true, 0..8, |_| run_until_cancelled())));
            assert!(matches!(run_cancellable(should_cancel, job), Err(Error::Cancelled)));
            let results = threads.run(true, || parallel::map(true, 0..8, |_| checkpoint()));
            assert_eq!(results.len(), 8);
        }
    }

    #[test]
    fn the_callback_can_run_another_job() {
        let should_cancel = || run_cancellable(|| false, || Ok(true)).unwrap();
        assert!(matches!(
            run_cancellable(should_cancel, run_until_cancelled),
            Err(Error::Cancelled)
        ));
    }
}
