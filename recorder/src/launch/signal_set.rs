//! Sets of signals.

use std::mem::zeroed;
use std::ptr::null_mut;
use std::time::Duration;

use libc::{c_int, sigset_t};

pub fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: the set is initialised before anything is added to it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

pub fn is_pending(signal: c_int) -> bool {
    // SAFETY: the set is filled before it is read.
    unsafe {
        let mut pending = zeroed();
        libc::sigpending(&mut pending);
        libc::sigismember(&pending, signal) == 1
    }
}

/// Takes a blocked signal that is pending or comes in less than a second, and says whether it did.
pub fn take_within(signal: c_int, patience: Duration) -> bool {
    let patience = libc::timespec { tv_sec: 0, tv_nsec: patience.subsec_nanos().into() };
    // SAFETY: the set and the time are valid.
    unsafe { libc::sigtimedwait(&signal_set([signal]), null_mut(), &patience) == signal }
}
