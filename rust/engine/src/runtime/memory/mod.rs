//! Hints to the memory system, and what happens when memory runs out.
//!
//! Rust aborts the process if an allocation fails. Two things prevent that. Small allocations fall
//! back on a [`reserve`]. Before a large one, a job calls [`require_room`], or uses [`push`] or
//! [`grow`]. In either case the job then unwinds to [`crate::catch_stop`].

mod block;
mod reserve;

use std::collections::TryReserveError;

use block::Block;
pub use reserve::{Allocator, require_reserve};

use crate::Error;
use crate::error::stop;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Where some items lie, for [`prefetch`].
pub fn addresses<T>(items: &[T]) -> std::ops::Range<*const u8> {
    items.as_ptr().cast()..items.as_ptr_range().end.cast()
}

/// Asks for huge pages behind a buffer that has not been written yet. Faulting in small pages
/// costs more than filling them.
pub fn with_huge_pages<T>(buffer: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let address = buffer.as_ptr().addr();
        let start = address.next_multiple_of(HUGE_PAGE);
        let end = (address + buffer.capacity() * size_of::<T>()) / HUGE_PAGE * HUGE_PAGE;
        if start < end {
            let pages = buffer.as_ptr().with_addr(start).cast_mut().cast();
            // SAFETY: the range lies inside the buffer, and this advice leaves its contents alone.
            unsafe { libc::madvise(pages, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}

/// Stops the job unless the system would grant this much more.
#[inline]
pub fn require_room(bytes: usize) {
    require_reserve();
    if bytes > reserve::LARGEST_REQUEST && Block::new(bytes).is_none() {
        stop(Error::OutOfMemory(bytes));
    }
}

/// Whether `count` more threads can start and allocate normally.
pub fn can_start_threads(count: usize) -> bool {
    // glibc gives each thread an arena of 64 MB of address space. A thread without one makes a
    // system call and takes a page for every allocation. The arenas may use half of what is left.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if Block::new_inaccessible(2 * count * (64 << 20)).is_none() {
        return false;
    }
    // glibc aborts the process if a new thread gets its stack and then nothing more.
    Block::new((count + 1) * (4 << 20)).is_some()
}

/// Lets a collection grow by about `bytes`, or else stops the job.
#[inline(always)]
pub fn grow(bytes: usize, try_reserve: impl FnOnce() -> Result<(), TryReserveError>) {
    // Memory freed by giving up the reserve must be left for small allocations.
    require_reserve();
    if try_reserve().is_err() {
        stop(Error::OutOfMemory(bytes));
    }
}

/// As [`Vec::push`], for a vector whose final length is not known.
#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        grow(size_of_val(&items[..]), || items.try_reserve(1));
    }
    items.push(item);
}

/// A vector of zeros, or of another default.
pub fn zeros<T: Clone + Default>(len: usize) -> Vec<T> {
    require_room(len.saturating_mul(size_of::<T>()));
    with_huge_pages(vec![T::default(); len])
}
