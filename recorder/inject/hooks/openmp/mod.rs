//! OpenMP: libgomp by interposition, and LLVM's runtime by OMPT.

mod constructs;
mod hooks;
mod locks;
mod ompt;
mod regions;
mod spans;
mod tasks;

use std::cell::Cell;

use crate::system::per_thread::per_thread;

struct ThreadState {
    /// Addresses in the objects that last called each kind of runtime.
    last_gnu_user: Cell<usize>,
    last_llvm_user: Cell<usize>,
    /// The libgomp task that this thread is running, or 0.
    current_task: Cell<u64>,
    /// The task with dependences that this thread is handing to libgomp, or null.
    spawning: Cell<*const tasks::Spawning>,
    /// The body that a hook is passing on to LLVM's runtime, which would name it after the hook.
    passed_on: Cell<usize>,
}

per_thread!(fn state() -> ThreadState = "openmp");

pub fn forget_parent() {
    locks::forget_parent();
    spans::forget_parent();
}
