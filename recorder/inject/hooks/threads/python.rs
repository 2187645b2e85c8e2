//! CPython's GIL, which is made of two conditions and two mutexes, and is recorded as the one lock that it is.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::locks::before_unlock;
use crate::shared::cpython::{ABSENT, GIL_HAND_OVER, GIL_HAND_OVER_MUTEX, GIL_HOLDER_BEFORE, GIL_MUTEX};
use crate::stream::{self, interpreter, objects};
use crate::system::copies::Copier;
use crate::system::sys;

/// The condition on which threads wait for it, once one has.
static GIL: AtomicUsize = AtomicUsize::new(0);

/// For a timed wait: the GIL, if that is what the thread waits for.
pub fn awaited_gil(condition: usize, mutex: usize, caller: usize) -> Option<usize> {
    if GIL.load(Relaxed) != condition && mutex == condition.wrapping_add(GIL_MUTEX) && super::is_recorded() {
        // With no samples, this may be the first that we see of the interpreter.
        stream::with(|stream| objects::containing(stream, caller));
        if interpreter::has_variable(condition) {
            GIL.store(condition, Relaxed);
        }
    }
    (GIL.load(Relaxed) == condition).then_some(condition)
}

/// For a wait with no deadline: the GIL, if the thread was made to give it up and waits until another has taken it.
#[inline]
pub fn handed_over_gil(condition: usize) -> Option<usize> {
    Some(GIL.load(Relaxed)).filter(|&gil| gil != 0 && condition == gil + GIL_HAND_OVER)
}

/// Such a mutex is only held for a moment.
pub fn is_part_of_gil(mutex: usize) -> bool {
    let gil = GIL.load(Relaxed);
    gil != 0 && [gil + GIL_MUTEX, gil + GIL_HAND_OVER_MUTEX].contains(&mutex)
}

/// For every signal: the one on the GIL's condition is its release.
#[inline]
pub fn before_signal(condition: usize) {
    if condition == GIL.load(Relaxed) {
        super::state().waits.end_retries();
        before_unlock(condition);
    }
}

/// The kernel's id of the thread that has the GIL, or 0.
pub fn holder(gil: usize) -> u64 {
    let read = || {
        let field = Some(interpreter::layout()?.kernel_id).filter(|&field| field != ABSENT)?;
        let copier = Copier::new(0..0);
        copier.word(copier.word(gil - GIL_HOLDER_BEFORE)?.wrapping_add(field))
    };
    read().and_then(|id| i32::try_from(id).ok()).filter(|&id| id != sys::thread_id()).unwrap_or(0) as u64
}

/// From 3.13, each thread that waits for a lock of Python's has a semaphore on its own stack. The word before is the lock.
pub fn lock_behind(semaphore: usize, caller: usize) -> u64 {
    const NEAR: usize = 4096;
    let here = &raw const semaphore as usize;
    let is_own = interpreter::has_code(caller) && (here..here + NEAR).contains(&semaphore);
    // SAFETY: the word lies in a frame of one of our callers.
    if is_own { unsafe { ((semaphore - 8) as *const u64).read() } } else { 0 }
}
