//! How often a kind of construct may be recorded before it is only counted.
//!
//! Each kind may write a burst of events, and then a steady rate. A process that passes both counts the short
//! constructs of that kind for the rest of its life: a timeline whose detail came and went would be hard to read.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::process;
use crate::system::per_thread::per_thread;

const BURST_BYTES: u64 = 12_000_000;
/// 16 MB a second.
const NANOSECONDS_PER_BYTE: u64 = 62;
/// A thread settles its account after this many constructs.
const BATCH: u32 = 128;
/// Past the budget, a task, a call or a worksharing construct is still recorded if it takes this long.
pub const SHORTEST_RECORDED: u64 = 50_000;

#[derive(Clone, Copy)]
pub enum Budget {
    Locks,
    Tasks,
    Worksharing,
    Calls,
}

const KINDS: usize = 4;

/// For each kind, when the steady rate will have paid for all that was written.
static PAID_AT: [AtomicU64; KINDS] = [const { AtomicU64::new(0) }; KINDS];

/// Every hook reads these, so they have a cache line to themselves.
#[repr(align(64))]
struct Spent([AtomicBool; KINDS]);

static SPENT: Spent = Spent([const { AtomicBool::new(false) }; KINDS]);

per_thread!(fn unsettled() -> [Cell<u32>; KINDS] = "unsettled");

impl Budget {
    #[inline]
    pub fn is_spent(self) -> bool {
        SPENT.0[self as usize].load(Relaxed)
    }

    /// Pays for one construct that was recorded.
    #[inline]
    pub fn charge(self) {
        let count = &unsettled()[self as usize];
        count.set(count.get() + 1);
        if count.get() >= BATCH {
            count.set(0);
            self.settle();
        }
    }

    fn bytes_of_one(self) -> u64 {
        match self {
            Self::Locks => 64,
            Self::Tasks => 128,
            Self::Worksharing | Self::Calls => 36,
        }
    }

    #[cold]
    fn settle(self) {
        if process::session().is_none_or(|session| session.has_budget.load(Relaxed) == 0) {
            return;
        }
        let now = process::now();
        let price = u64::from(BATCH) * self.bytes_of_one() * NANOSECONDS_PER_BYTE;
        let paid_at = &PAID_AT[self as usize];
        paid_at.fetch_max(now, Relaxed);
        if paid_at.fetch_add(price, Relaxed).saturating_sub(now) > BURST_BYTES * NANOSECONDS_PER_BYTE {
            SPENT.0[self as usize].store(true, Relaxed);
        }
    }
}

/// A child has a budget of its own.
pub fn forget_parent() {
    for (paid_at, is_spent) in PAID_AT.iter().zip(&SPENT.0) {
        paid_at.store(0, Relaxed);
        is_spent.store(false, Relaxed);
    }
}
