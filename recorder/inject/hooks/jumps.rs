//! The calls that do not return once to their caller: `longjmp` and `vfork`.

use super::exports::hook;
use crate::stacks::{self, handlers, signal_stack};
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::call;

/// Ends the frames that a jump skips, so that later calls are not filed under them.
///
/// # Safety
/// The buffer was filled by `setjmp`.
#[cfg(target_arch = "x86_64")]
unsafe fn leave_skipped_frames(buffer: *const usize) {
    use super::calls;
    use crate::stream;
    const STACK_POINTER: usize = 6;
    let key: usize;
    // SAFETY: the caller's promise. glibc keeps the key that scrambles a buffer's pointers here in every thread.
    let target = unsafe {
        std::arch::asm!("mov {}, fs:[0x30]", out(reg) key, options(nostack, readonly));
        buffer.add(STACK_POINTER).read().rotate_right(17) ^ key
    };
    // Distances wrap around, since a signal handler's stack may lie above the thread's.
    let here = &raw const key as usize;
    stream::current().before_jump(|address| address.wrapping_sub(here) < target.wrapping_sub(here));
    if !calls::stack().frames().is_empty() {
        stream::with(|stream| {
            let kept = calls::stack().frames().iter().rposition(|frame| frame.stack_pointer >= target);
            calls::stack().leave_down_to(kept.map_or(0, |index| index + 1), stream);
        });
    }
}

/// # Safety
/// The arguments are the program's own, and `real` is a form of `longjmp`. This frame owns nothing.
unsafe fn jump(real: usize, buffer: usize, value: usize) -> usize {
    stacks::leave_call();
    handlers::leave_masked_wait();
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        leave_skipped_frames(buffer as *const usize);
        call!(real, buffer, value)
    }
}

hook!("longjmp", |real, buffer, value| jump(real, buffer, value));
hook!("_longjmp", |real, buffer, value| jump(real, buffer, value));
hook!("siglongjmp", |real, buffer, value| jump(real, buffer, value));

// This form lets a jump go to a lower address only from a signal stack. It asks the kernel, which knows only ours.
hook!("__longjmp_chk", |real, buffer, value| {
    static UNCHECKED: Symbol = symbol!("siglongjmp");
    let is_on_signal_stack = signal_stack::programs_around(&raw const buffer as usize).is_some();
    jump(if is_on_signal_stack { UNCHECKED.initial() } else { real }, buffer, value)
});

/// Keeps the child's events out of its parent's stream, and gives the real function.
#[cfg(target_arch = "x86_64")]
extern "C" fn before_vfork() -> usize {
    static REAL: Symbol = symbol!("vfork");
    super::children::before_birth();
    crate::stream::current().before_vfork();
    REAL.initial()
}

// SAFETY: the body jumps to the real function with the stack as it found it. No frame of ours may
// remain, since the child would overwrite it.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn vfork() -> i32 {
    std::arch::naked_asm!(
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
