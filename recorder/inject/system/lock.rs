//! A lock that is safe in a signal handler, because nothing can interrupt its holder.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::signals;
use super::sys::{address_of, number, syscall};

const FREE: u32 = 0;
const HELD: u32 = 1;
const WANTED: u32 = 2;

pub struct Lock(AtomicU32);

impl Lock {
    pub const fn new() -> Self {
        Self(AtomicU32::new(FREE))
    }

    /// `work` must call nothing of the program's, and take no lock that the program can hold.
    pub fn with<T>(&self, work: impl FnOnce() -> T) -> T {
        const WAIT: usize = 128;
        const WAKE: usize = 129;
        let futex = |operation, value: u32| {
            // SAFETY: the address is that of our word.
            let _ = unsafe { syscall(number::FUTEX, [address_of(&self.0), operation, value as usize]) };
        };
        signals::uninterrupted(|| {
            if self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_err() {
                while self.0.swap(WANTED, Acquire) != FREE {
                    futex(WAIT, WANTED);
                }
            }
            let result = work();
            if self.0.swap(FREE, Release) == WANTED {
                futex(WAKE, 1);
            }
            result
        })
    }

    /// In the child of a `fork`, which lacks the thread that may have held it.
    pub fn forget_holder(&self) {
        self.0.store(FREE, Relaxed);
    }
}
