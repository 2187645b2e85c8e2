//! The stack on which samples are taken.
//!
//! The kernel writes a signal's frame to the one signal stack that it knows for a thread. A stack of the program's
//! may be too small for that, or may have been freed, since the program knows that none of its signals will come.
//! So while a thread is sampled, the kernel knows only ours. The program's is a note that we keep: `sigaltstack`
//! reads and changes the note, and `handlers.rs` runs the program's handlers where the note says.

use core::cell::Cell;
use core::ops::Range;

use crate::system::per_thread::per_thread;
use crate::system::signals::{self, SignalStack};
use crate::system::sys::{self, Errno};

const IN_USE: i32 = 1;
const DISABLED: i32 = 2;
/// The stack is disabled while a handler runs.
const DISARMS: i32 = i32::MIN;
const NONE: SignalStack = SignalStack { start: 0, flags: DISABLED, size: 0 };

struct Stacks {
    /// Its size is 0 while the kernel has the program's.
    ours: Cell<SignalStack>,
    programs: Cell<SignalStack>,
}

per_thread!(fn stacks() -> Stacks = "signal_stacks");

fn holds(stack: SignalStack, pointer: usize) -> bool {
    pointer > stack.start && pointer - stack.start <= stack.size
}

/// The stack that the kernel knows, if that is ours.
pub fn ours() -> Option<SignalStack> {
    Some(stacks().ours.get()).filter(|ours| ours.size != 0)
}

pub fn is_on_ours(pointer: usize) -> bool {
    holds(stacks().ours.get(), pointer)
}

/// The program's signal stack, if the kernel would say that a thread with this stack pointer is on it.
#[inline]
pub fn programs_around(pointer: usize) -> Option<Range<usize>> {
    let programs = stacks().programs.get();
    let is_on_it = holds(programs, pointer) && programs.flags & DISARMS == 0 && ours().is_some();
    is_on_it.then(|| programs.start..programs.start + programs.size)
}

/// Puts our stack in the place of the program's, and says whether it could. Signals are blocked.
pub fn install(memory: Range<usize>) -> bool {
    let ours = SignalStack { start: memory.start, flags: 0, size: memory.len() };
    let Ok(programs) = signals::exchange_stack(Some(&ours)) else { return false };
    stacks().programs.set(programs);
    stacks().ours.set(ours);
    true
}

/// Gives the kernel the program's stack again, and says whether ours is free. Signals are blocked.
pub fn hand_back() -> bool {
    let Some(ours) = ours() else { return true };
    let is_replaced = signals::exchange_stack(None).is_ok_and(|known| known.start != ours.start);
    // The kernel refuses while a handler runs on ours.
    let is_free = is_replaced || signals::exchange_stack(Some(&stacks().programs.get())).is_ok();
    if is_free {
        forget();
    }
    is_free
}

/// For a thread that has replaced our stack by a system call of its own.
pub fn forget() {
    stacks().ours.set(NONE);
}

/// What `sigaltstack` would tell the program.
pub fn programs() -> SignalStack {
    let programs = stacks().programs.get();
    let here = &raw const programs as usize;
    let state = match programs.size {
        0 => DISABLED,
        _ if programs_around(here).is_some() => IN_USE,
        _ => 0,
    };
    SignalStack { flags: programs.flags & DISARMS | state, ..programs }
}

/// What `sigaltstack` would do for the program. Signals are blocked.
pub fn set_programs(new: SignalStack) -> Result<(), Errno> {
    let ours = stacks().ours.get();
    if programs().flags & IN_USE != 0 {
        return Err(sys::EPERM);
    }
    // The kernel judges the size and the flags, as those of a part of our stack.
    signals::exchange_stack(Some(&SignalStack { start: ours.start, size: new.size.min(ours.size), ..new }))?;
    signals::exchange_stack(Some(&ours))?;
    note(new);
    Ok(())
}

/// Takes a stack for the program's, as the kernel does when a handler returns.
pub fn note(new: SignalStack) {
    stacks().programs.set(if new.flags & DISABLED != 0 { SignalStack { flags: new.flags, ..NONE } } else { new });
}

/// Gives the program's stack as a handler's context shows it, and disarms it if it asks for that.
pub fn enter_handler() -> SignalStack {
    let programs = stacks().programs.get();
    if programs.flags & DISARMS != 0 {
        note(NONE);
    }
    programs
}

/// The room in which the kernel would have put the frame of a handler that asks for a signal stack. `below` is the
/// first free address on the stack that was in use.
pub fn room_for_frame(below: usize) -> Range<usize> {
    let programs = stacks().programs.get();
    match programs.size {
        0 => 0..below,
        _ if programs_around(below).is_some() => programs.start..below,
        size => programs.start..programs.start.wrapping_add(size),
    }
}
