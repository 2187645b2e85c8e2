//! The stack on which samples are taken, since a thread's own may have no room for the kernel's frame.
//!
//! The program does not see ours, and may put its own in its place.

use super::signal;
use super::timer::{self, Timer};
use crate::exports::{call, export};
use crate::part::{kind, notice};
use crate::symbol::{Symbol, symbol};
use crate::{process, sys};

/// With a guard at its lower end. A handler of the program's that asks for a signal stack, and has none, runs here too.
pub const SIZE: usize = 512 << 10;
const GUARD: usize = 64 << 10;
/// The kernel's frame and ours fit in this.
const SMALLEST: usize = 8 << 10;
const IN_USE: i32 = 1;
const DISABLED: i32 = 2;

/// `stack_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct SignalStack {
    start: usize,
    flags: i32,
    size: usize,
}

const NONE: SignalStack = SignalStack { start: 0, flags: DISABLED, size: 0 };

static SIGALTSTACK: Symbol = symbol!("sigaltstack");

fn exchange(new: Option<&SignalStack>) -> SignalStack {
    let mut old = NONE;
    // SAFETY: both point to a `stack_t`, or are null.
    unsafe { call!(SIGALTSTACK.initial(), new.map_or(std::ptr::null(), std::ptr::from_ref), &raw mut old) };
    old
}

fn within(memory: *mut u8) -> SignalStack {
    SignalStack { start: memory as usize + GUARD, flags: 0, size: SIZE - GUARD }
}

/// Makes the start of a fresh mapping the thread's signal stack unless it has one, and starts its timer.
pub fn adopt(memory: *mut u8, timer: &mut Timer) {
    // SAFETY: the mapping is ours.
    unsafe { sys::mprotect(memory as usize, GUARD, 0) };
    install_if_none(memory);
    arm_if_roomy(timer, timer::PERIOD);
}

fn install_if_none(memory: *mut u8) {
    if exchange(None).flags & DISABLED != 0 {
        exchange(Some(&within(memory)));
    }
}

pub fn arm_if_roomy(timer: &mut Timer, delay: u64) {
    if exchange(None).size >= SMALLEST {
        timer.arm(delay);
    } else {
        timer.disarm();
        process::notify(notice::THREAD_NOT_SAMPLED);
    }
}

/// Says whether the memory is free.
pub fn give_up(memory: *mut u8) -> bool {
    let current = exchange(None);
    let is_ours = current.start == within(memory).start;
    if is_ours {
        exchange(Some(&NONE));
    }
    !is_ours || current.flags & IN_USE == 0
}

export!("sigaltstack", |new, old| {
    // SAFETY: the program's own call, passed on. It has filled `old` if it succeeds. Signals are blocked.
    let (result, error) = sys::uninterrupted(|| unsafe {
        let result = call!(SIGALTSTACK.initial(), new, old);
        let error = sys::errno();
        if let Some(sampler) = super::sampler().filter(|_| result as i32 == 0) {
            let memory = (&raw mut *sampler).cast::<u8>().wrapping_sub(SIZE);
            if let Some(old) = (old as *mut SignalStack).as_mut().filter(|old| old.start == within(memory).start) {
                *old = NONE;
            }
            // The child of a `vfork` has a stack of its own, and no timer.
            if new != 0 && process::records(kind::SAMPLES) && sys::getpid() as u64 == process::pid() {
                install_if_none(memory);
                arm_if_roomy(&mut sampler.timer, timer::PERIOD);
            }
        }
        (result, error)
    });
    sys::set_errno(error);
    result
});

/// glibc's `struct sigaction`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: u32,
    restorer: usize,
}

// A handler that runs on the program's signal stack may leave no room there for a sample.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
export!("sigaction", |number, new, old| {
    static SIGACTION: Symbol = symbol!("sigaction");
    let is_on_signal_stack = |action: &Action| u64::from(action.flags) & signal::ON_SIGNAL_STACK != 0;
    let is_sampled = process::records(kind::SAMPLES);
    // SAFETY: the program's own call, passed on. glibc reads and writes these records too.
    unsafe {
        let mut guarded = (new as *const Action).as_ref().filter(|new| is_sampled && is_on_signal_stack(new)).copied();
        let new = guarded.as_mut().map_or(new, |guarded| {
            guarded.mask[0] |= signal::BIT;
            std::ptr::from_ref(guarded) as usize
        });
        let result = call!(SIGACTION.initial(), number, new, old);
        if let Some(old) = (old as *mut Action).as_mut().filter(|old| result as i32 == 0 && is_on_signal_stack(old)) {
            old.mask[0] &= !signal::BIT;
        }
        result
    }
});
