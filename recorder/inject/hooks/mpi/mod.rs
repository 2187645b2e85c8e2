//! MPI, for Open MPI, the MPICH family and the standard ABI, with no header of any.
//!
//! Each function is exported as both `MPI_X` and `PMPI_X`, since Fortran's bindings call either. We
//! keep no table of requests or communicators, take no lock and send no message.

mod absent;
mod call;
mod collectives;
mod communicators;
mod completion;
mod dispatch;
mod function;
mod job;
mod library;
mod messages;
mod partitions;
mod polls;
mod setup;
mod table;

use std::cell::Cell;

use tracemill_codes::mpi_abi as abi;

use crate::stacks;
use crate::system::per_thread::per_thread;

pub use absent::hide_missing_functions;

struct ThreadState {
    /// While a call is being recorded, an address in its hook's frame. Deeper calls are MPI's own.
    frame: Cell<usize>,
    /// An address in the object that last called MPI.
    last_user: Cell<usize>,
    polls: polls::Polls,
}

per_thread!(fn state() -> ThreadState = "mpi");

/// What MPI does meanwhile, its calls, locks, threads and samples, is not the program's.
#[inline]
fn as_call<T>(frame: usize, call: impl FnOnce() -> T) -> T {
    state().frame.set(frame);
    stacks::stay_in_library_until(u64::MAX);
    let result = call();
    stacks::stay_in_library_until(state().polls.running_until());
    state().frame.set(0);
    result
}

pub fn is_in_call() -> bool {
    state().frame.get() != 0
}

pub fn forget_parent() {
    state().polls.forget();
}
