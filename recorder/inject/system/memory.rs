//! Memory that is neither stack nor heap.

use core::ptr::null_mut;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::sys::{self, Errno, number, syscall};

pub const NO_ACCESS: usize = 0;
pub const READ: usize = 1;
pub const READ_WRITE: usize = 3;
pub const SHARED: usize = 1;
pub const PRIVATE_ANONYMOUS: usize = 0x22;
pub const NO_FILE: usize = usize::MAX;

/// The program runs under ThreadSanitizer or MemorySanitizer.
pub static HAS_SANITIZER: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn getpagesize() -> i32;
    #[link_name = "mmap"]
    fn mmap_of_glibc(at: *mut u8, size: usize, protection: i32, flags: i32, file: i32, offset: u64) -> *mut u8;
}

pub fn page_size() -> usize {
    getpagesize() as usize
}

/// A new mapping, wherever there is room.
pub fn map(size: usize, mut flags: usize, file: usize, offset: u64) -> Result<*mut u8, Errno> {
    const FIXED: usize = 0x10;
    let mut at = null_mut();
    // A sanitizer sees what we ask glibc to copy. Unless it is told that the addresses are new, it takes that
    // for a race with their last use. No sample can interrupt this call, since none is taken there.
    if HAS_SANITIZER.load(Relaxed) {
        // SAFETY: a new mapping disturbs nothing.
        at = unsafe { mmap_of_glibc(at, size, READ_WRITE as i32, PRIVATE_ANONYMOUS as i32, -1, 0) };
        if at as isize == -1 {
            return Err(sys::ENOMEM);
        }
        flags |= FIXED;
    }
    // SAFETY: it replaces nothing but the mapping above.
    let start = unsafe { syscall(number::MMAP, [at as usize, size, READ_WRITE, flags, file, offset as usize]) }?;
    Ok(start as *mut u8)
}

/// # Safety
/// These three are as the system calls of their names.
pub unsafe fn munmap(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall(number::MUNMAP, [start as usize, size]) };
}

/// # Safety
/// See [`munmap`].
pub unsafe fn mprotect(start: usize, size: usize, protection: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { syscall(number::MPROTECT, [start, size, protection]) }.is_ok()
}

/// # Safety
/// See [`munmap`].
pub unsafe fn madvise(start: *mut u8, size: usize, advice: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall(number::MADVISE, [start as usize, size, advice]) };
}

/// Whether the page at an address can be read. The kernel tries it for us, to wake none of those who wait there.
pub fn is_readable(address: usize) -> bool {
    const COMPARE_AND_REQUEUE: usize = 132;
    let word = address & !3;
    // SAFETY: with counts of 0, the call only reads the word.
    let result = unsafe { syscall(number::FUTEX, [word, COMPARE_AND_REQUEUE, 0, 0, word, 0]) };
    result != Err(sys::EFAULT)
}

/// Zeroed memory that takes room only where it is touched.
pub struct Scratch {
    start: *mut u8,
    size: usize,
}

impl Scratch {
    pub const EMPTY: Self = Self { start: null_mut(), size: 0 };

    pub fn new(size: usize) -> Option<Self> {
        map(size, PRIVATE_ANONYMOUS, NO_FILE, 0).ok().map(|start| Self { start, size })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours alone.
        unsafe { core::slice::from_raw_parts_mut(self.start, self.size) }
    }

    pub fn leak(self) -> *mut u8 {
        core::mem::ManuallyDrop::new(self).start
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the mapping is ours alone.
            unsafe { munmap(self.start, self.size) };
        }
    }
}
