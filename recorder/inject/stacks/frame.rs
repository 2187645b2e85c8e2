//! The frame that the kernel writes for a signal handler, and how to move it to another stack.

use core::ops::Range;

use crate::system::signals::SignalStack;

pub use particular::{RED_ZONE, enter};

pub type Handler = extern "C" fn(signal: i32, information: usize, context: Context);

/// The address of a `ucontext_t` that the kernel wrote, valid until its handler returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Context(pub usize);

/// The registers with which [`enter`] was entered, in the order in which it passes them on.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "aarch64"), allow(dead_code))]
pub struct Entry {
    pub signal: i32,
    pub information: usize,
    pub context: Context,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    pub return_address: usize,
}

impl Context {
    const STACK: usize = 16;

    #[inline]
    fn word(self, offset: usize) -> usize {
        // SAFETY: each caller gives the offset of a field.
        unsafe { ((self.0 + offset) as *const usize).read() }
    }

    /// The mask that the thread gets back when the handler returns.
    #[inline]
    pub fn mask(self) -> u64 {
        self.word(particular::MASK) as u64
    }

    /// The result of the system call that was interrupted, if one was.
    #[inline]
    pub fn result(self) -> isize {
        self.word(particular::RESULT) as isize
    }

    /// Puts in another signal stack for the kernel to install when the handler returns, and gives the former.
    #[inline]
    pub fn replace_stack(self, stack: SignalStack) -> SignalStack {
        // SAFETY: the context has a `stack_t` there.
        unsafe { ((self.0 + Self::STACK) as *mut SignalStack).replace(stack) }
    }
}

impl Entry {
    /// False if another handler has called ours as a function.
    pub fn is_from_kernel(&self) -> bool {
        self.stack_pointer.wrapping_add(particular::CONTEXT_IN_FRAME) == self.context.0
    }

    /// Copies the frame, which reaches up to `end`, to the top of `room`, and runs `handler` there as if the kernel
    /// had chosen that place. Returns only if the frame does not fit.
    ///
    /// # Safety
    /// The entry is from the kernel, signals are blocked, and the program lets handlers use the room.
    pub unsafe fn continue_in(&self, room: Range<usize>, end: usize, handler: Handler) {
        /// The vector registers' place needs this.
        const ALIGNMENT: usize = 64;
        let new_end = room.end & !(ALIGNMENT - 1);
        if new_end.saturating_sub(room.start) <= end - self.stack_pointer {
            return;
        }
        let distance = new_end.wrapping_sub(end);
        let moved = Self {
            information: self.information.wrapping_add(distance),
            context: Context(self.context.0.wrapping_add(distance)),
            stack_pointer: self.stack_pointer.wrapping_add(distance),
            frame_pointer: self.frame_pointer.wrapping_add(distance),
            ..*self
        };
        // SAFETY: the caller's promise. Our own frames are left behind, and own nothing.
        unsafe {
            // AddressSanitizer would check a call of `memcpy` against the frames that once lay there.
            for from in (self.stack_pointer..end).step_by(size_of::<usize>()).rev() {
                (from.wrapping_add(distance) as *mut usize).write_volatile((from as *const usize).read());
            }
            if let Some(pointer) = particular::pointer_into_frame(moved.context) {
                *pointer = (*pointer).wrapping_add(distance);
            }
            particular::jump(&moved, handler)
        }
    }
}

extern "C" fn entered(
    signal: i32,
    information: usize,
    context: Context,
    stack_pointer: usize,
    frame_pointer: usize,
    return_address: usize,
) {
    super::handlers::deliver(Entry { signal, information, context, stack_pointer, frame_pointer, return_address });
}

#[cfg(target_arch = "x86_64")]
mod particular {
    use super::{Context, Entry, Handler};

    /// A function may keep things this far below its stack pointer.
    pub const RED_ZONE: usize = 128;
    pub const CONTEXT_IN_FRAME: usize = 8;
    pub const RESULT: usize = 144;
    pub const MASK: usize = 296;
    const VECTOR_REGISTERS: usize = 224;

    /// The handler that the kernel knows in the place of the program's.
    // SAFETY: the body only adds an argument.
    #[unsafe(naked)]
    pub extern "C" fn enter() {
        core::arch::naked_asm!(".cfi_startproc", "mov rcx, rsp", "jmp {}", ".cfi_endproc", sym super::entered)
    }

    pub fn pointer_into_frame(context: Context) -> Option<*mut usize> {
        (context.word(VECTOR_REGISTERS) != 0).then_some((context.0 + VECTOR_REGISTERS) as *mut usize)
    }

    /// # Safety
    /// A whole frame lies at the entry's stack pointer.
    pub unsafe fn jump(entry: &Entry, handler: Handler) -> ! {
        // SAFETY: the caller's promise. The frame starts with the address to return to.
        unsafe {
            core::arch::asm!(
                "mov rbp, r8", "mov rsp, rcx", "jmp rax",
                in("rdi") entry.signal, in("rsi") entry.information, in("rdx") entry.context.0,
                in("rcx") entry.stack_pointer, in("rax") handler,
                in("r8") super::super::machine::Registers::interrupted(entry.context.0).fp,
                options(noreturn),
            )
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod particular {
    use super::{Context, Entry, Handler};

    pub const RED_ZONE: usize = 0;
    pub const CONTEXT_IN_FRAME: usize = 128;
    pub const RESULT: usize = 184;
    pub const MASK: usize = 40;
    const FIRST_RECORD: usize = 464;
    const EXTRA_RECORD: u32 = 0x4558_5401;

    /// The handler that the kernel knows in the place of the program's.
    // SAFETY: the body only adds arguments.
    #[cfg(target_arch = "aarch64")]
    #[unsafe(naked)]
    pub extern "C" fn enter() {
        core::arch::naked_asm!(
            ".cfi_startproc", "mov x3, sp", "mov x4, x29", "mov x5, x30", "b {}", ".cfi_endproc", sym super::entered,
        )
    }

    /// No other machine is sampled, so none of its handlers is replaced.
    #[cfg(not(target_arch = "aarch64"))]
    pub extern "C" fn enter() {
        let _ = super::entered;
    }

    /// The context ends in records, each with its kind and size. One points to the registers that did not fit.
    pub fn pointer_into_frame(context: Context) -> Option<*mut usize> {
        let mut offset = FIRST_RECORD;
        loop {
            let head = context.word(offset);
            match (head as u32, head >> 32) {
                (EXTRA_RECORD, _) => return Some((context.0 + offset + 8) as *mut usize),
                (_, 0) => return None,
                (_, size) => offset += size,
            }
        }
    }

    /// # Safety
    /// A whole frame lies at the entry's stack pointer.
    #[allow(unused_variables)]
    pub unsafe fn jump(entry: &Entry, handler: Handler) -> ! {
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the caller's promise.
        unsafe {
            core::arch::asm!(
                "mov sp, x3", "mov x29, x4", "mov x30, x5", "br x16",
                in("x0") entry.signal, in("x1") entry.information, in("x2") entry.context.0,
                in("x3") entry.stack_pointer, in("x4") entry.frame_pointer, in("x5") entry.return_address,
                in("x16") handler, options(noreturn),
            )
        }
        #[cfg(not(target_arch = "aarch64"))]
        unreachable!()
    }
}
