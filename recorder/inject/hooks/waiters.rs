//! How many threads wait at an address, so that a release or a signal that concerns nobody leaves no event.
//! Addresses that share an entry only cause an event too many.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

const ENTRY_BITS: u32 = 10;
/// A thread that retakes a lock before the sleeper wakes would release it a million times for one wait.
const LEAST_BETWEEN_RELEASES: u64 = 10_000;
/// Where only waits are recorded, a shorter one is taken back and counted.
pub const SHORTEST_KEPT_WAIT: u64 = 10_000;

#[repr(align(64))]
pub struct Entry {
    count: AtomicU32,
    last_released: AtomicUsize,
    last_release: AtomicU64,
}

pub struct Waiters([Entry; 1 << ENTRY_BITS]);

pub static AT_LOCKS: Waiters = Waiters::new();
/// Apart from the locks, since idle threads wait here for good.
pub static FOR_SIGNALS: Waiters = Waiters::new();
/// Those that wait for an OpenMP section, and the one that is in it.
pub static IN_SECTIONS: Waiters = Waiters::new();

impl Waiters {
    const fn new() -> Self {
        Self(
            [const {
                Entry { count: AtomicU32::new(0), last_released: AtomicUsize::new(0), last_release: AtomicU64::new(0) }
            }; 1 << ENTRY_BITS],
        )
    }

    #[inline]
    pub fn at(&self, address: usize) -> &Entry {
        &self.0[address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - ENTRY_BITS)]
    }
}

impl Entry {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub fn has_several(&self) -> bool {
        self.count.load(Relaxed) > 1
    }

    /// Gives how many others there are.
    #[inline]
    pub fn add(&self) -> u32 {
        self.count.fetch_add(1, SeqCst)
    }

    /// Gives how many others there are.
    #[inline]
    pub fn remove(&self) -> u32 {
        self.count.fetch_sub(1, Relaxed).wrapping_sub(1)
    }

    /// Whether a release is to be recorded. It then stands for the time since the last.
    pub fn admits_release(&self, lock: usize, now: u64) -> bool {
        let is_due = now.saturating_sub(self.last_release.load(Relaxed)) >= LEAST_BETWEEN_RELEASES;
        if !is_due && self.last_released.load(Relaxed) == lock {
            return false;
        }
        self.last_released.store(lock, Relaxed);
        self.last_release.store(now, Relaxed);
        true
    }
}
