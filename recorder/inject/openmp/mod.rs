//! OpenMP: libgomp by interposition, and LLVM's runtime by OMPT.

mod constructs;
mod hooks;
mod ompt;
mod regions;
mod tasks;

use std::cell::Cell;

use crate::codes::openmp::{LOCK_ACQUIRED, LOCK_WAIT, WAIT_BEGIN, WAIT_END};
use crate::{clock, process, sampling, stream, thread};

/// A lock that takes this long to get was contended, and its wait gets a call path.
const CONTENDED: u64 = 2_000;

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
    /// Where the stream ended before and after the event of its latest wait for a lock.
    lock_wait: Cell<[u64; 2]>,
}

fn waiting<T>(kind: u64, wait: impl FnOnce() -> T) -> T {
    sampling::emit_with_path(WAIT_BEGIN, [kind]);
    let result = wait();
    stream::emit_after_wait(WAIT_END, []);
    result
}

#[inline]
fn want_lock(lock: u64) {
    sampling::enter_wait();
    stream::with(|stream| {
        let before = stream.end();
        stream.lock_event(process::now(), LOCK_WAIT, lock);
        thread::current().openmp.lock_wait.set([before, stream.end()]);
    });
}

/// A walk of the stack would cost more than a free lock does, so the path is put in afterwards.
#[inline]
fn acquire_lock(lock: u64) {
    clock::settle();
    stream::with(|stream| {
        let time = process::now();
        let wanted = stream.latest();
        let [before, after] = thread::current().openmp.lock_wait.get();
        if time.saturating_sub(wanted) >= CONTENDED && stream.end() == after && stream.take_back_to(before) {
            sampling::caller(stream, wanted);
            stream.words(wanted, LOCK_WAIT, [lock]);
        }
        stream.words(time, LOCK_ACQUIRED, []);
    });
    sampling::leave_call();
}
