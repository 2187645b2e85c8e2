//! OpenMP: libgomp by interposition, and LLVM's runtime by OMPT.

mod constructs;
mod ompt;
mod regions;
mod runtime;
mod tasks;

use std::cell::Cell;

use crate::codes::openmp::{WAIT_BEGIN, WAIT_END};
use crate::stream;

thread_local! {
    /// The libgomp task that this thread is running, or 0.
    static CURRENT_TASK: Cell<u64> = const { Cell::new(0) };
    /// The body that a hook is passing on to LLVM's runtime, which would name it after the hook.
    static PASSED_ON: Cell<usize> = const { Cell::new(0) };
}

fn waiting<T>(kind: u64, wait: impl FnOnce() -> T) -> T {
    stream::emit(WAIT_BEGIN, [kind]);
    let result = wait();
    stream::emit_after_wait(WAIT_END, []);
    result
}
