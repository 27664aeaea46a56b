//! Threads. This is the only user of rayon.
//!
//! [`Threads::run`] enters a private pool. Outside it, [`map`] and [`drain`] stay on the calling
//! thread, so rayon's global pool, which hangs in a forked child, is never started.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder, Yield};

use crate::runtime::cancel::{self, Context};
use crate::runtime::memory::{can_start_threads, require_room, with_huge_pages};

/// How many threads a job may use, as scikit-learn's `n_jobs`: -1 is every core, -2 all but one.
/// `None` is every core, capped by `OMP_NUM_THREADS`, which joblib and Dask set in their workers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threads(pub Option<isize>);

impl Threads {
    /// Runs `job` in a pool if it `is_large` enough to repay waking one.
    pub fn run<R: Send>(self, is_large: bool, job: impl FnOnce() -> R + Send) -> R {
        let pool = is_large.then(|| Pools::of_this_process().get(self)).flatten();
        let (mut job, mut result) = (Some(job), None);
        enter(pool, &mut || result = job.take().map(|job| job()));
        result.expect("the job has run once")
    }

    fn count(self, cores: usize) -> usize {
        let wanted = match self.0 {
            Some(jobs @ 0..) => jobs.unsigned_abs(),
            Some(jobs) => (cores + 1).saturating_sub(jobs.unsigned_abs()),
            None => std::env::var("OMP_NUM_THREADS")
                .ok()
                .and_then(|levels| levels.split(',').next()?.trim().parse().ok())
                .unwrap_or(cores),
        };
        wanted.clamp(1, cores)
    }
}

/// One process's pools, by size. A forked child has none of its parent's threads and may find the
/// lock held, so it abandons the whole value and makes its own.
struct Pools {
    process: u32,
    cores: usize,
    pools: Mutex<Vec<&'static ThreadPool>>,
}

impl Pools {
    fn of_this_process() -> &'static Self {
        static CURRENT: AtomicPtr<Pools> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        // SAFETY: the pointer is null or comes from the `Box::leak` below.
        let current = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
        current.filter(|pools| pools.process == process).unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            let fresh: &Self =
                Box::leak(Box::new(Self { process, cores, pools: Mutex::default() }));
            CURRENT.store(std::ptr::from_ref(fresh).cast_mut(), Ordering::Release);
            fresh
        })
    }

    /// `None` if one thread is requested, or the system will not start more. Under a limit on
    /// memory, the pool may be smaller than requested.
    fn get(&self, threads: Threads) -> Option<&'static ThreadPool> {
        let mut count = Some(threads.count(self.cores)).filter(|&count| count > 1)?;
        let mut pools = lock(&self.pools);
        while count > 1 {
            if let Some(pool) = pools.iter().find(|pool| pool.current_num_threads() == count) {
                return Some(pool);
            }
            if can_start_threads(count) {
                return Some(pools.push_mut(Box::leak(Box::new(start_pool(count)?))));
            }
            count /= 2;
        }
        None
    }
}

fn start_pool(thread_count: usize) -> Option<ThreadPool> {
    let builder = ThreadPoolBuilder::new().thread_name(|index| format!("mlcore-{index}"));
    let pool = builder.num_threads(thread_count).build().ok()?;
    // Threads allocate as they start. Waiting keeps that from racing a job's memory checks.
    pool.broadcast(|_| ());
    Some(pool)
}

/// A job that has stopped leaves its locks poisoned, and nothing depends on that.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// Whether this thread has a job to itself, and so shares none of it.
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

fn in_pool() -> bool {
    rayon::current_thread_index().is_some() && !IS_ALONE.get()
}

/// How many threads can share the current work.
pub(crate) fn threads() -> usize {
    if in_pool() { rayon::current_num_threads() } else { 1 }
}

/// As [`require_room`], where other threads may be about to take as much.
pub(crate) fn require_room_on_each_thread(bytes: usize) {
    let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
    require_room(bytes.saturating_mul(threads));
}

/// Applies `work` to each item, sharing the items among threads if the whole job `is_large`.
pub fn map<T: Send, R: Send>(
    is_large: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    if !(is_large && in_pool()) {
        let items = items.into_iter().inspect(|_| {
            if is_large {
                cancel::checkpoint()
            }
        });
        return items.map(work).collect();
    }
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    share_indices(slots.len(), &|index| {
        let (item, result) = &mut *lock(&slots[index]);
        *result = item.take().map(&work);
    });
    slots.iter().filter_map(|slot| lock(slot).1.take()).collect()
}

/// As [`map`], for jobs that could each be shared among threads. A thread does better alone, so
/// only the few jobs that are left over after an even share are divided further.
pub(crate) fn map_jobs<T: Send, R: Send>(
    jobs: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ALONE.set(self.0);
        }
    }
    let jobs: Vec<T> = jobs.into_iter().collect();
    let even_share = jobs.len() - jobs.len() % threads();
    map(true, jobs.into_iter().enumerate(), |(index, job)| {
        let _restore = Restore(IS_ALONE.replace(index < even_share));
        work(job)
    })
}

/// Has each worker take items until none is left. Workers start from both ends, so that with two,
/// each tends to get the items that are still in its cache from the last call.
pub(crate) fn share<W: Send, T>(
    workers: &mut [W],
    items: impl DoubleEndedIterator<Item = T> + Send,
    work: impl Fn(&mut W, &mut dyn Iterator<Item = T>) + Send + Sync,
) {
    let items = Mutex::new(items);
    map(workers.len() > 1, workers.iter_mut().enumerate(), |(index, worker)| {
        let next = || match index % 2 {
            0 => lock(&items).next(),
            _ => lock(&items).next_back(),
        };
        work(worker, &mut std::iter::from_fn(next).inspect(|_| cancel::checkpoint()))
    });
}

/// Runs a job of many short steps. The pool's other threads spin between them, as waking a thread
/// takes longer than a step. A thread that finds no work for a while goes back to the pool.
pub(crate) fn with_threads_awake<R>(job: impl FnOnce() -> R) -> R {
    const MOST_IDLE: Duration = Duration::from_micros(300);
    struct Finish(Arc<AtomicBool>);
    impl Drop for Finish {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let finish = Finish(Arc::default());
    if threads() > 1 {
        let (is_done, owner) = (finish.0.clone(), rayon::current_thread_index());
        rayon::spawn_broadcast(move |thread| {
            let mut idle_since = Instant::now();
            while Some(thread.index()) != owner
                && !is_done.load(Ordering::Relaxed)
                && idle_since.elapsed() < MOST_IDLE
            {
                match rayon::yield_now() {
                    Some(Yield::Executed) => idle_since = Instant::now(),
                    _ => (0..4).for_each(|_| std::hint::spin_loop()),
                }
            }
        });
    }
    job()
}

/// This and [`enter`] are not generic, as each copy of rayon's machinery is slow to compile.
fn share_indices(count: usize, work: &(dyn Fn(usize) + Sync)) {
    let context = Context::current();
    (0..count).into_par_iter().with_max_len(1).for_each(|index| context.enter(|| work(index)));
}

fn enter(pool: Option<&ThreadPool>, job: &mut (dyn FnMut() + Send)) {
    let Some(pool) = pool else { return job() };
    let context = Context::current();
    if !cancel::has_poller() {
        return pool.install(|| context.enter(job));
    }
    // The sender is dropped when the job ends, even if it unwinds.
    let (sender, receiver) = mpsc::sync_channel::<()>(0);
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let _sender = sender;
            context.enter(job);
        });
        while receiver.recv_timeout(cancel::POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            cancel::poll();
        }
    });
}

/// The pieces, one after another.
pub(crate) fn concat<'a, T: Copy + Send + Sync + 'a>(
    pieces: impl Iterator<Item = &'a [T]> + Clone,
) -> Vec<T> {
    let len = pieces.clone().map(<[T]>::len).sum();
    require_room(len * size_of::<T>());
    let mut whole = with_huge_pages(Vec::with_capacity(len));
    let mut room = &mut whole.spare_capacity_mut()[..len];
    let mut copies: Vec<_> = pieces
        .map(|piece| (piece, room.split_off_mut(..piece.len()).unwrap_or_default()))
        .collect();
    assert!(room.is_empty());
    let share = copies.len().div_ceil(16).max(1);
    map(len * size_of::<T>() > 1 << 20, copies.chunks_mut(share), |copies| {
        for (piece, room) in copies {
            room.iter_mut().zip(*piece).for_each(|(slot, &item)| _ = slot.write(item));
        }
    });
    // SAFETY: the first `len` slots were shared out among the pieces, each of which filled its own.
    unsafe { whole.set_len(len) };
    whole
}

/// Runs `work` on `first` and on every task that it passes on, latest first and without recursion.
/// Each task gets a state that an earlier one has left, or else a new one. Returns all the states.
pub(crate) fn drain<T: Send, S: Send>(
    first: T,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T, &mut dyn FnMut(T)) + Sync,
) -> Vec<S> {
    fn spread<'s, T: Send + 's>(
        scope: &Scope<'s>,
        task: T,
        run: &'s (impl Fn(T, &mut dyn FnMut(T)) + Sync),
    ) {
        run(task, &mut |task| scope.spawn(move |scope| spread(scope, task, run)));
    }

    if !in_pool() {
        let (mut state, mut tasks) = (new_state(), vec![first]);
        while let Some(task) = tasks.pop() {
            work(&mut state, task, &mut |task| tasks.push(task));
        }
        return vec![state];
    }
    // A thread that waits may take up another task, so it can need more than one state.
    let idle: Vec<Mutex<Vec<S>>> =
        (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
    let context = Context::current();
    let run = |task, pass_on: &mut dyn FnMut(T)| {
        let idle = &idle[rayon::current_thread_index().unwrap_or(0)];
        let state = lock(idle).pop();
        let mut state = state.unwrap_or_else(&new_state);
        context.enter(|| work(&mut state, task, pass_on));
        lock(idle).push(state);
    };
    rayon::scope(|scope| spread(scope, first, &run));
    idle.iter().flat_map(|states| std::mem::take(&mut *lock(states))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn n_jobs_counts_from_either_end_within_the_cores() {
        let counts = [1, 3, 99, -1, -2, -99].map(|jobs| Threads(Some(jobs)).count(8));
        assert_eq!(counts, [1, 3, 8, 8, 7, 1]);
    }

    #[test]
    fn drain_survives_a_long_chain() {
        let link = |done: &mut u32, left: u32, pass_on: &mut dyn FnMut(u32)| {
            *done += 1;
            left.checked_sub(1).map(pass_on);
        };
        let chain = || drain(100_000, || 0, link).iter().sum::<u32>();
        assert_eq!(chain(), 100_001);
        assert_eq!(Threads(Some(2)).run(true, chain), 100_001);
    }
}
