//! The kernel's calls for signals, and the way in which we make system calls undisturbed.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::sys::{self, Errno, address_of, number, syscall};

pub const DEFAULT: usize = 0;
pub const IGNORE: usize = 1;

pub const WITH_INFORMATION: u64 = 4;
pub const ON_SIGNAL_STACK: u64 = 0x0800_0000;
pub const RESTART: u64 = 0x1000_0000;
pub const NO_DEFER: u64 = 0x4000_0000;
pub const RESET_HANDLER: u64 = 0x8000_0000;

const MASK_SIZE: usize = 8;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

/// `stack_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SignalStack {
    pub start: usize,
    pub flags: i32,
    pub size: usize,
}

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: i32, old: &mut i32) -> i32;
}

/// A signal as a set.
pub const fn bit(signal: usize) -> u64 {
    1 << (signal - 1)
}

/// Gives the former action.
pub fn exchange_action(signal: usize, new: Option<&Action>) -> Action {
    let mut old = Action::default();
    let new = new.map_or(0, |new| address_of(new));
    // SAFETY: both are the kernel's records.
    let _ = unsafe { syscall(number::SIGACTION, [signal, new, address_of(&raw mut old), MASK_SIZE]) };
    old
}

/// Gives the former stack.
pub fn exchange_stack(new: Option<&SignalStack>) -> Result<SignalStack, Errno> {
    let mut old = SignalStack { start: 0, flags: 0, size: 0 };
    let new = new.map_or(0, |new| address_of(new));
    // SAFETY: both are the kernel's records.
    unsafe { syscall(number::SIGALTSTACK, [new, address_of(&raw mut old)]) }.map(|_| old)
}

/// Gives the former mask. glibc's function would let its own signals in, one of which brings our samples.
#[inline]
pub fn exchange_mask(new: u64) -> u64 {
    const SET_MASK: usize = 2;
    let mut old = 0;
    // SAFETY: both are the kernel's masks.
    let _ = unsafe { syscall(number::SIGPROCMASK, [SET_MASK, address_of(&new), address_of(&raw mut old), MASK_SIZE]) };
    old
}

/// Ends the process as a signal with no handler does.
pub fn die_of(signal: usize) {
    exchange_action(signal, Some(&Action::default()));
    exchange_mask(!bit(signal));
    // SAFETY: the call takes plain numbers.
    let _ = unsafe { syscall(number::TGKILL, [sys::getpid() as usize, sys::thread_id() as usize, signal]) };
}

/// How many threads are between two of our system calls.
static CALLERS: AtomicUsize = AtomicUsize::new(0);
static ARE_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Whether the program filters its system calls, so that one of ours could kill it.
#[inline]
pub fn are_calls_forbidden() -> bool {
    ARE_FORBIDDEN.load(SeqCst)
}

/// Returns once no other thread is making our system calls, or after a second.
pub fn forbid_calls() {
    const PAUSE: u64 = 1_000_000;
    ARE_FORBIDDEN.store(true, SeqCst);
    for _ in 0..1000 {
        if CALLERS.load(SeqCst) == 0 {
            return;
        }
        sys::sleep(PAUSE);
    }
}

/// In the child of a `fork`, which has no other thread.
pub fn forget_other_threads() {
    CALLERS.store(0, Relaxed);
}

/// Makes [`forbid_calls`] wait for `calls`.
pub fn announced<T>(calls: impl FnOnce() -> T) -> T {
    CALLERS.fetch_add(1, SeqCst);
    let result = calls();
    CALLERS.fetch_sub(1, SeqCst);
    result
}

/// Runs system calls with `errno` kept, and with no signal handler or cancellation in between. Where
/// [`are_calls_forbidden`], it makes none of its own, and neither may `calls`.
pub fn uninterrupted<T>(calls: impl FnOnce() -> T) -> T {
    const CANCEL_DISABLE: i32 = 1;
    let saved_errno = sys::errno();
    let mut cancel_state = 0;
    let mask = (!are_calls_forbidden()).then(|| exchange_mask(u64::MAX));
    pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
    let result = announced(calls);
    if let Some(mask) = mask {
        // A sample that was held back arrives here, and is dropped since it finds the thread in our own code.
        exchange_mask(mask);
    }
    pthread_setcancelstate(cancel_state, &mut 0);
    sys::set_errno(saved_errno);
    result
}
