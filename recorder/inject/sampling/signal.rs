//! The timers' signal. It is one that glibc keeps for itself, to make all threads change their user id.
//!
//! glibc lets no program handle, block or wait for it, so the program's own signals and masks stay as they
//! are, and none of them keeps samples away. glibc's handler ignores it when it comes from a timer.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::machine::Registers;
use crate::exports::call;
use crate::sys::{self, number};

pub const NUMBER: i32 = 33;
/// In a set of signals.
pub const BIT: u64 = 1 << (NUMBER - 1);
pub const ON_SIGNAL_STACK: u64 = 0x0800_0000;

/// The kernel's `struct sigaction`.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);

// Debuggers and libgcc know a signal's frame by these very instructions, if no function covers the byte before.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".globl tracemill_return_from_signal",
    ".hidden tracemill_return_from_signal",
    "nop",
    "tracemill_return_from_signal:",
    "mov rax, 15",
    "syscall",
);

#[cfg(target_arch = "x86_64")]
fn with_restorer(action: Action) -> Action {
    const HAS_RESTORER: u64 = 0x0400_0000;
    unsafe extern "C" {
        fn tracemill_return_from_signal();
    }
    Action {
        flags: action.flags | HAS_RESTORER,
        restorer: tracemill_return_from_signal as *const () as usize,
        ..action
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn with_restorer(action: Action) -> Action {
    action
}

/// Gives the former handler.
fn exchange(new: Option<&Action>) -> usize {
    let mut old = Action::default();
    // SAFETY: both are the kernel's records, whose masks have eight bytes.
    unsafe {
        sys::syscall(number::SIGACTION, NUMBER, new.map_or(std::ptr::null(), std::ptr::from_ref), &raw mut old, 8usize)
    };
    old.handler
}

pub fn is_claimed() -> bool {
    exchange(None) == on_signal as *const () as usize
}

/// Puts our handler before glibc's, which that installs when it makes its first thread.
pub fn claim() {
    const WITH_INFORMATION: u64 = 4;
    const RESTART: u64 = 0x1000_0000;
    const IGNORE: usize = 1;
    let handler = on_signal as *const () as usize;
    let former = exchange(None);
    if former != handler {
        GLIBC_HANDLER.store(if former > IGNORE { former } else { 0 }, Relaxed);
        let flags = WITH_INFORMATION | RESTART | ON_SIGNAL_STACK;
        exchange(Some(&with_restorer(Action { handler, flags, restorer: 0, mask: u64::MAX })));
    }
}

extern "C" fn on_signal(signal: i32, information: &[i32; 3], context: usize) {
    const FROM_THREAD: i32 = -6;
    let [_, _, origin] = *information;
    let saved_errno = sys::errno();
    // SAFETY: these are the kernel's arguments to a handler.
    unsafe {
        match GLIBC_HANDLER.load(Relaxed) {
            _ if origin != FROM_THREAD => super::sample(Registers::interrupted(context)),
            0 => {}
            handler => drop(call!(handler, signal, information.as_ptr(), context)),
        }
    }
    sys::set_errno(saved_errno);
}
