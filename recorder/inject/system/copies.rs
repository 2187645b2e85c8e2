//! Reads memory that may be unmapped at any moment. The kernel makes the copy, so a wild pointer cannot fault.

use core::ops::Range;

use super::sys::{self, address_of, number, syscall};

/// A `struct iovec`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Piece {
    pub address: usize,
    pub size: usize,
}

pub struct Copier {
    /// The kernel no longer knows a process by its own id once its first thread has ended.
    thread: usize,
    own_stack: Range<usize>,
}

impl Copier {
    /// `own_stack` is the part of this thread's stack that is in use, and is read directly.
    pub fn new(own_stack: Range<usize>) -> Self {
        Self { thread: sys::thread_id() as usize, own_stack }
    }

    pub fn is_on_own_stack(&self, address: usize) -> bool {
        self.own_stack.contains(&address)
    }

    /// The pieces fill `into` one after another.
    pub fn gather(&self, pieces: &[Piece], into: &mut [u8]) -> Option<()> {
        let local = Piece { address: into.as_mut_ptr() as usize, size: into.len() };
        let arguments = [self.thread, address_of(&local), 1, address_of(pieces), pieces.len(), 0];
        // SAFETY: the kernel writes only into `into`, and checks all that it reads.
        (unsafe { syscall(number::PROCESS_VM_READV, arguments) } == Ok(into.len())).then_some(())
    }

    pub fn copy(&self, address: usize, into: &mut [u8]) -> Option<()> {
        if !self.is_on_own_stack(address) || into.len() > self.own_stack.end - address {
            return self.gather(&[Piece { address, size: into.len() }], into);
        }
        // SAFETY: the bytes lie in the part of this thread's stack that is in use.
        unsafe { into.as_mut_ptr().copy_from(address as *const u8, into.len()) };
        Some(())
    }

    pub fn word(&self, address: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        self.copy(address, &mut bytes).map(|()| usize::from_le_bytes(bytes))
    }
}

pub fn word_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(usize::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn half_word_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
