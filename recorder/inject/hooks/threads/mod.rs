//! POSIX threads: their starts, and their waits for each other.
//!
//! These hooks are in every program, and run in allocators and in signal handlers. A lock that nobody
//! waits for costs a look at a table.

mod creation;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod futexes;
mod locks;
pub mod names;
mod python;
mod shared;
mod signals;
mod waits;
mod yields;

use std::cell::Cell;

use super::exports::hook;
use super::mpi;
use crate::shared::part::kind;
use crate::stream::process;
use crate::system::per_thread::per_thread;

struct ThreadState {
    /// It works for MPI or for a device's driver, whose waits are not the program's.
    is_helper: Cell<bool>,
    waits: waits::Waits,
}

per_thread!(fn state() -> ThreadState = "threads");

pub fn forget_parent() {
    state().waits.forget();
}

/// After the thread's last event, glibc may still take the allocator's locks.
pub fn fall_silent() {
    state().is_helper.set(true);
}

/// Whether what this thread does now is the program's own doing, and not that of MPI or a driver.
#[inline]
pub fn is_programs() -> bool {
    !state().is_helper.get() && !mpi::is_in_call()
}

pub fn before_end() {
    state().waits.report_short_ones();
}

/// Whether what this thread does now is recorded.
fn is_recorded() -> bool {
    process::records(kind::THREADS) && is_programs()
}

/// For a function that an older glibc lacks, so that only code which was linked to it may find ours.
macro_rules! hook_recent {
    ($name:literal, |$($argument:ident),*| $body:expr) => {
        super::hook!($name "GLIBC_2.30", |$($argument),*| $body);
        super::hook!($name "GLIBC_2.34", |$($argument),*| $body);
    };
}
use hook_recent;
