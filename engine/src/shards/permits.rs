//! Lets no more threads run at once than there are cores to use.

use std::sync::{Condvar, Mutex, PoisonError};

pub struct Permits {
    free: Mutex<usize>,
    returned: Condvar,
}

/// Held by a thread for as long as it has work.
pub struct Permit<'a>(&'a Permits);

impl Permits {
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), returned: Condvar::new() }
    }

    pub fn take(&self) -> Permit<'_> {
        self.acquire();
        Permit(self)
    }

    fn acquire(&self) {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self.returned.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
    }

    fn release(&self) {
        *self.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.returned.notify_one();
    }
}

impl Permit<'_> {
    /// Lends it to another thread while this one may block.
    pub fn lend_during<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.0.release();
        let outcome = wait();
        self.0.acquire();
        outcome
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.release();
    }
}
