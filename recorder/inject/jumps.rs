//! The calls that do not return once to their caller: `longjmp` and `vfork`. For x86-64 only.

use std::arch::{asm, naked_asm};

use crate::exports::{call, export};
use crate::symbol::{Symbol, symbol};
use crate::{sampling, stream, thread};

/// Ends the frames that a jump skips, so that later calls are not filed under them.
///
/// # Safety
/// The buffer was filled by `setjmp`.
unsafe fn leave_skipped_frames(buffer: *const usize) {
    const STACK_POINTER: usize = 6;
    let key: usize;
    // SAFETY: the caller's promise. glibc keeps the key that scrambles a buffer's pointers here in every thread.
    let target = unsafe {
        asm!("mov {}, fs:[0x30]", out(reg) key, options(nostack, readonly));
        buffer.add(STACK_POINTER).read().rotate_right(17) ^ key
    };
    // Distances wrap around, since a signal handler's stack may lie above the thread's.
    let here = &raw const key as usize;
    let thread = thread::current();
    thread.stream.before_jump(|address| address.wrapping_sub(here) < target.wrapping_sub(here));
    sampling::leave_call();
    if !thread.calls.frames().is_empty() {
        stream::with(|stream| {
            let kept = thread.calls.frames().iter().rposition(|frame| frame.stack_pointer >= target);
            thread.calls.leave_down_to(kept.map_or(0, |index| index + 1), stream);
        });
    }
}

macro_rules! jumps {
    ($($name:literal)*) => {$(
        export!($name, |buffer, value| {
            static REAL: Symbol = symbol!($name);
            // SAFETY: the program's own call, passed on. This frame owns nothing.
            unsafe {
                leave_skipped_frames(buffer as *const usize);
                call!(REAL.initial(), buffer, value)
            }
        });
    )*};
}
jumps!("longjmp" "_longjmp" "siglongjmp" "__longjmp_chk");

/// Keeps the child's events out of its parent's stream, and gives the real function.
extern "C" fn before_vfork() -> usize {
    static REAL: Symbol = symbol!("vfork");
    thread::current().stream.before_vfork();
    REAL.initial()
}

// SAFETY: the body jumps to the real function with the stack as it found it. No frame of ours may
// remain, since the child would overwrite it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn vfork() -> i32 {
    naked_asm!(
        ".cfi_startproc",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "call {}",
        "pop rcx",
        ".cfi_adjust_cfa_offset -8",
        "jmp rax",
        ".cfi_endproc",
        sym before_vfork,
    )
}
