//! Opens files without touching the program's descriptors.
//!
//! The program may have used them all up, or another of its threads may close ours and open a file under the same
//! number. So a short-lived thread with descriptors of its own does the work. A process would do that too, but would
//! become the first of a PID namespace that the program has made for its children.

use core::cell::Cell;
use core::ffi::c_void;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::memory::Scratch;
use super::per_thread::per_thread;
use super::sys::{self, Errno, number, syscall};
use super::{files, loader, signals};
use crate::shared::{clock, part};

const CLONE_FILES: i32 = 0x400;

unsafe extern "C" {
    /// `clone`, under the name that ThreadSanitizer does not take for a `fork`.
    fn __clone(run: extern "C" fn(*mut c_void) -> i32, stack: *mut u8, flags: i32, argument: *mut c_void, ...) -> i32;
}

per_thread!(fn paused() -> Cell<u64> = "paused");

/// For how long this thread has waited for such helpers, since it last asked.
pub fn take_pauses() -> u64 {
    paused().take()
}

/// Runs an operation that opens files, and closes them again.
pub fn with_descriptors<T>(mut operation: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    signals::uninterrupted(|| {
        if signals::are_calls_forbidden() {
            return Err(part::SANDBOXED);
        }
        if is_only_thread() {
            match operation() {
                Err(sys::EMFILE) => {}
                result => return result,
            }
        }
        let began = clock::kernel_time();
        let result = in_helper(&mut operation);
        paused().set(paused().get() + clock::kernel_time().saturating_sub(began));
        result.unwrap_or(Err(part::NO_HELPER))
    })
}

pub fn is_only_thread() -> bool {
    // The folder has a link for each thread, and two more.
    loader::is_single_threaded() || files::status(c"/proc/self/task").is_some_and(|folder| folder.links == 3)
}

/// `None` if there can be no helper.
fn in_helper<T>(work: &mut impl FnMut() -> T) -> Option<T> {
    /// Before Linux 5.9, a helper has to start with a copy of all the descriptors.
    static NEEDS_COPY: AtomicBool = AtomicBool::new(false);
    if loader::is_under_valgrind() {
        // It ends a program that makes a kind of thread which it does not know.
        return None;
    }
    if !NEEDS_COPY.load(Relaxed) {
        match run_helper(work, CLONE_FILES)? {
            Some(result) => return Some(result),
            None => NEEDS_COPY.store(true, Relaxed),
        }
    }
    run_helper(work, 0)?
}

struct Job<'a, T, F> {
    work: &'a mut F,
    shares_descriptors: bool,
    result: Option<T>,
}

/// `None` if the helper could not start. Its result is `None` if it could not part with our descriptors.
fn run_helper<T, F: FnMut() -> T>(work: &mut F, sharing: i32) -> Option<Option<T>> {
    const CLONE_VM: i32 = 0x100;
    const CLONE_SIGHAND: i32 = 0x800;
    const CLONE_VFORK: i32 = 0x4000;
    const CLONE_THREAD: i32 = 0x10000;
    const STACK_SIZE: usize = 64 << 10;

    extern "C" fn run<T, F: FnMut() -> T>(job: *mut c_void) -> i32 {
        const AFTER_UNSHARING: usize = 2;
        // SAFETY: the job's owner is suspended, and only this thread's copies of descriptors are closed.
        unsafe {
            let job = &mut *job.cast::<Job<T, F>>();
            if !job.shares_descriptors {
                let _ = syscall(number::CLOSE, [0]);
            } else if syscall(number::CLOSE_RANGE, [0, u32::MAX as usize, AFTER_UNSHARING]).is_err() {
                return 0;
            }
            job.result = Some((job.work)());
        }
        0
    }

    let mut stack = Scratch::new(STACK_SIZE)?;
    let mut job = Job { work, shares_descriptors: sharing == CLONE_FILES, result: None };
    let flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK | sharing;
    // SAFETY: this thread is suspended until the helper has ended, so the stack and the job outlive that.
    // The helper inherits our mask, and so takes none of the program's signals.
    let helper = unsafe { __clone(run::<T, F>, stack.bytes().as_mut_ptr_range().end, flags, (&raw mut job).cast()) };
    (helper > 0).then_some(job.result)
}
