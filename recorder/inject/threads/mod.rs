//! POSIX threads: their starts, and their waits for each other.
//!
//! These hooks are in every program, and run in allocators and in signal handlers. A lock that nobody
//! waits for costs a look at a table.

mod creation;
mod locks;
mod signals;
mod waiters;
mod waits;

use std::cell::Cell;

use crate::part::kind;
use crate::{process, thread};

pub struct ThreadState {
    /// It works for MPI or for a device's driver, whose waits are not the program's.
    is_helper: Cell<bool>,
    waits: waits::Waits,
}

impl ThreadState {
    pub fn forget_parent(&self) {
        self.waits.forget();
    }

    /// After the thread's last event, glibc may still take the allocator's locks.
    pub fn fall_silent(&self) {
        self.is_helper.set(true);
    }

    pub fn is_helper(&self) -> bool {
        self.is_helper.get()
    }

    pub fn before_end(&self) {
        self.waits.report_short_ones();
    }
}

/// Whether what this thread does now is recorded.
fn is_recorded() -> bool {
    let thread = thread::current();
    process::records(kind::THREADS) && !thread.threads.is_helper.get() && !thread.mpi.is_in_call()
}

/// Exports a hook on a function of glibc. Its body gets the real one's address as its first name.
macro_rules! hook {
    ($name:literal $($version:literal)?, |$real:ident $(, $argument:ident)*| $body:expr) => {
        $crate::exports::export!($name, $($version,)? |$($argument),*| {
            static REAL: $crate::symbol::Symbol = $crate::symbol::symbol!($name $(, $version)?);
            let $real = REAL.initial();
            // SAFETY: the body passes the program's own call on, and reads its objects as glibc lays them out.
            unsafe { $body }
        });
    };
}
use hook;

/// For a function that an older glibc lacks, so that only code which was linked to it may find ours.
macro_rules! hook_recent {
    ($name:literal, |$($argument:ident),*| $body:expr) => {
        super::hook!($name "GLIBC_2.30", |$($argument),*| $body);
        super::hook!($name "GLIBC_2.34", |$($argument),*| $body);
    };
}
use hook_recent;
