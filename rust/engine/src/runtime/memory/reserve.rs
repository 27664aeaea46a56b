//! A block of address space that is given up when a small allocation fails.
//!
//! That allocation then succeeds, and so do those that follow until each job reaches a checkpoint
//! and stops. The block is never written, so it takes no real memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::block::Block;
use crate::Error;
use crate::error::stop;

/// The reserve serves no larger request, or a few would use it up.
pub const LARGEST_REQUEST: usize = 4 << 20;

static RESERVE: Mutex<Option<Block>> = Mutex::new(None);
static IS_HELD: AtomicBool = AtomicBool::new(false);

/// Takes the reserve back if it has been given up, or else stops the job.
#[inline]
pub fn require_reserve() {
    if !IS_HELD.load(Relaxed) {
        take_reserve();
    }
}

#[cold]
fn take_reserve() {
    static BYTES: OnceLock<usize> = OnceLock::new();
    let bytes = *BYTES.get_or_init(|| {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        LARGEST_REQUEST * (8 + 2 * cores)
    });
    // Without the lock, this could take the memory that another thread has just freed for itself.
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    *reserve = reserve.take().or_else(|| Block::new(bytes));
    let is_held = reserve.is_some();
    IS_HELD.store(is_held, Relaxed);
    drop(reserve);
    if !is_held {
        stop(Error::OutOfMemory(bytes));
    }
}

/// The system's allocator, with the reserve behind it.
pub struct Allocator;

#[inline(always)]
fn with_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if memory.is_null() { retry(bytes, &allocate) } else { memory }
}

#[cold]
fn retry(bytes: usize, allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    if bytes > LARGEST_REQUEST {
        // Another thread's check for room may be holding that room for a moment.
        std::thread::sleep(Duration::from_millis(10));
        return allocate();
    }
    // The lock makes other threads wait until the block is free, and keeps them from taking it
    // back.
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    IS_HELD.store(false, Relaxed);
    *reserve = None;
    allocate()
}

// SAFETY: every call goes to `System` with the caller's own arguments. A call that has failed
// changes nothing, so it may be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the trait.
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the trait.
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as for the trait.
        with_reserve(bytes, || unsafe { System.realloc(memory, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as for the trait.
        unsafe { System.dealloc(memory, layout) }
    }
}
