//! MPI, for Open MPI, the MPICH family and the standard ABI, with no header of any.
//!
//! Each function is exported as both `MPI_X` and `PMPI_X`, since Fortran's bindings call either. We
//! keep no table of requests or communicators, take no lock and send no message.

mod call;
mod collectives;
mod communicators;
mod completion;
mod dispatch;
mod function;
mod library;
mod messages;
mod polls;
mod setup;
mod table;

use std::cell::Cell;

use tracemill_codes::mpi_abi as abi;

pub use setup::hide_missing_functions_at_load;

pub struct ThreadState {
    /// While a call is being recorded, an address in its hook's frame. Deeper calls are MPI's own.
    frame: Cell<usize>,
    /// An address in the object that last called MPI.
    last_user: Cell<usize>,
    polls: polls::Polls,
}

impl ThreadState {
    /// What MPI does meanwhile, its calls, locks and threads, is not the program's.
    #[inline]
    fn as_call<T>(&self, frame: usize, call: impl FnOnce() -> T) -> T {
        self.frame.set(frame);
        let result = call();
        self.frame.set(0);
        result
    }

    pub fn is_in_call(&self) -> bool {
        self.frame.get() != 0
    }

    /// Whether it is in a call, or amid polls.
    pub fn is_busy(&self, time: u64) -> bool {
        self.is_in_call() || self.polls.is_running(time)
    }

    pub fn overlook_events(&self, start: u64, end: u64) {
        self.polls.overlook_events(start, end);
    }

    pub fn forget_parent(&self) {
        self.polls.forget();
    }
}
