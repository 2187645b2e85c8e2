//! The timers' signal. It is one that glibc keeps for itself, to make all threads change their user id.
//!
//! glibc lets no program handle, block or wait for it, so the program's own signals and masks stay as they
//! are, and none of them keeps samples away. glibc's handler ignores it when it comes from a timer.

use super::handlers::SharedAction;
use super::machine::Registers;
use super::timer::SIGNAL;
use crate::system::signals::{self, Action, DEFAULT, IGNORE, ON_SIGNAL_STACK, RESTART, WITH_INFORMATION};
use crate::system::sys::{self, call};

/// What the signal does when it is from no timer of ours: glibc's action, or one that the program set.
static BEHIND: SharedAction = SharedAction::new();

// Debuggers and libgcc know a signal's frame by these very instructions, if no function covers the byte before.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(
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

fn handler() -> usize {
    on_signal as *const () as usize
}

pub fn is_claimed() -> bool {
    signals::exchange_action(SIGNAL, None).handler == handler()
}

/// Puts our handler before glibc's, which that installs when it makes its first thread.
pub fn claim() {
    let former = signals::exchange_action(SIGNAL, None);
    if former.handler != handler() {
        BEHIND.set(&former);
        let flags = WITH_INFORMATION | RESTART | ON_SIGNAL_STACK;
        let ours = Action { handler: handler(), flags, restorer: 0, mask: u64::MAX };
        signals::exchange_action(SIGNAL, Some(&with_restorer(ours)));
    }
}

/// Stands in for a system call by which the program sets or reads the signal's action. If it could reset the signal
/// itself, the next sample would kill it.
pub fn exchange_behind(new: Option<Action>) -> Action {
    let former = BEHIND.get();
    if let Some(new) = new {
        BEHIND.set(&new);
    }
    if former.handler > IGNORE { with_restorer(former) } else { former }
}

/// Once no timer is left, gives the signal the action that it would have had. Signals are blocked.
pub fn hand_back() {
    if is_claimed() {
        // Ignoring a signal discards it in every thread for which it is pending. glibc's own must not be lost.
        let behind = exchange_behind(None);
        if behind.handler == DEFAULT {
            signals::exchange_action(SIGNAL, Some(&Action { handler: IGNORE, ..Action::default() }));
        }
        signals::exchange_action(SIGNAL, Some(&behind));
    }
}

extern "C" fn on_signal(signal: i32, information: &[i32; 3], context: usize) {
    const FROM_TIMER: i32 = -2;
    const FROM_PERF_EVENT: i32 = 1;
    let [_, _, origin] = *information;
    let saved_errno = sys::errno();
    // SAFETY: these are the kernel's arguments to a handler.
    unsafe {
        match BEHIND.get().handler {
            _ if origin == FROM_TIMER || origin == FROM_PERF_EVENT => super::on_timer(Registers::interrupted(context)),
            IGNORE => {}
            DEFAULT => signals::die_of(SIGNAL),
            handler => drop(call!(handler, signal, information.as_ptr(), context)),
        }
    }
    sys::set_errno(saved_errno);
}
