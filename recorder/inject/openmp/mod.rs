//! OpenMP: libgomp by interposition, and LLVM's runtime by OMPT.

mod constructs;
mod hooks;
mod ompt;
mod regions;
mod tasks;

use std::cell::Cell;

use crate::codes::openmp::{WAIT_BEGIN, WAIT_END};
use crate::stream;

pub struct ThreadState {
    /// An address in the libgomp whose region this thread is in, or 0.
    pub region_runtime: Cell<usize>,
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

fn waiting<T>(kind: u64, wait: impl FnOnce() -> T) -> T {
    stream::emit(WAIT_BEGIN, [kind]);
    let result = wait();
    stream::emit_after_wait(WAIT_END, []);
    result
}
