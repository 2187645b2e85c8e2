//! Sets of signals.

use std::mem::zeroed;
use std::ptr::null_mut;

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

/// Takes a blocked signal that is pending, and says whether it was.
pub fn take_pending(signal: c_int) -> bool {
    // SAFETY: the set and the time are valid.
    unsafe { libc::sigtimedwait(&signal_set([signal]), null_mut(), &zeroed()) == signal }
}
