//! Address space that is held but never used.

/// On Linux it comes straight from the kernel. Room inside one thread's heap would be of no use to
/// the other threads.
#[cfg(target_os = "linux")]
pub struct Block {
    address: usize,
    bytes: usize,
}

#[cfg(target_os = "linux")]
impl Block {
    /// `None` if the system refuses.
    pub fn new(bytes: usize) -> Option<Self> {
        Self::map(bytes, libc::PROT_WRITE)
    }

    /// As [`Self::new`], but counts only against a limit on address space.
    pub fn new_inaccessible(bytes: usize) -> Option<Self> {
        Self::map(bytes, libc::PROT_NONE)
    }

    fn map(bytes: usize, protection: libc::c_int) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new private mapping changes no memory that is in use.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { address: start.addr(), bytes })
    }
}

#[cfg(target_os = "linux")]
impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: this is the block's own mapping, and nothing points into it.
        unsafe { libc::munmap(std::ptr::without_provenance_mut(self.address), self.bytes) };
    }
}

#[cfg(not(target_os = "linux"))]
pub struct Block {
    _room: Vec<u8>,
}

#[cfg(not(target_os = "linux"))]
impl Block {
    /// `None` if the system refuses.
    pub fn new(bytes: usize) -> Option<Self> {
        let mut room = Vec::new();
        room.try_reserve_exact(bytes).ok()?;
        Some(Self { _room: std::hint::black_box(room) })
    }
}
