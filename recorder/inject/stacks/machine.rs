//! The registers that unwinding needs, on each kind of processor. Their numbers are DWARF's.

/// A frame's registers.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// The one further register that callers' rules depend on: see [`THIRD`].
    pub third: usize,
    /// The `ucontext_t` with all the others if a signal interrupted this frame, or 0.
    pub context: usize,
}

pub use particular::*;

impl Registers {
    /// # Safety
    /// The address is that of a `ucontext_t`, which outlives the result.
    pub unsafe fn interrupted(context: usize) -> Self {
        // SAFETY: the caller's promise.
        let [pc, sp, fp, third] = [PC, SP, FP, THIRD].map(|number| unsafe { saved(context, number) }.unwrap_or(0));
        Self { pc, sp, fp, third, context }
    }

    /// Whether a signal came as a system call returned. That leaves its return address in `rcx`; aarch64 has no such sign.
    pub fn follows_system_call(&self) -> bool {
        const RCX: u8 = 2;
        cfg!(target_arch = "x86_64") && self.get(RCX) == Some(self.pc)
    }

    #[inline]
    pub fn get(&self, number: u8) -> Option<usize> {
        match number {
            SP => Some(self.sp),
            FP => Some(self.fp),
            THIRD => Some(self.third),
            // SAFETY: see `interrupted`.
            _ => (self.context != 0).then(|| unsafe { saved(self.context, number) })?,
        }
    }
}

/// # Safety
/// As for [`Registers::interrupted`].
unsafe fn saved(context: usize, number: u8) -> Option<usize> {
    // SAFETY: the caller's promise.
    place_in_context(number).map(|offset| unsafe { ((context + offset) as *const usize).read_unaligned() })
}

#[cfg(target_arch = "x86_64")]
mod particular {
    pub const IS_SUPPORTED: bool = true;
    pub const SP: u8 = 7;
    pub const FP: u8 = 6;
    /// `rbx`, on which the lazy binder bases its frame.
    pub const THIRD: u8 = 3;
    pub const PC: u8 = 16;
    pub const RETURN_ADDRESS: u8 = 16;
    /// From the stack pointer with which a handler returns, to its `ucontext_t`.
    pub const CONTEXT_IN_SIGNAL_FRAME: usize = 0;
    /// The part of that which we read.
    pub const CONTEXT_SIZE: usize = 176;

    pub(super) fn place_in_context(number: u8) -> Option<usize> {
        const ORDER: [u8; 17] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16];
        ORDER.get(usize::from(number)).map(|&index| 40 + 8 * usize::from(index))
    }

    pub fn without_signature(address: usize) -> usize {
        address
    }

    impl super::Registers {
        /// Those of the calling function, into which this must be inlined.
        #[inline(always)]
        pub fn here() -> Self {
            let mut registers = Self { pc: 0, sp: 0, fp: 0, third: 0, context: 0 };
            // SAFETY: this only reads registers.
            unsafe {
                core::arch::asm!(
                    "mov rsi, rbx", "mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]",
                    out("rax") registers.pc, out("rcx") registers.sp, out("rdx") registers.fp, out("rsi") registers.third,
                    options(nomem, nostack, preserves_flags),
                );
            }
            registers
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod particular {
    pub const IS_SUPPORTED: bool = cfg!(target_arch = "aarch64");
    pub const SP: u8 = 31;
    pub const FP: u8 = 29;
    /// The link register, which holds a leaf's return address.
    pub const THIRD: u8 = 30;
    pub const PC: u8 = 32;
    pub const RETURN_ADDRESS: u8 = 30;
    pub const CONTEXT_IN_SIGNAL_FRAME: usize = 128;
    pub const CONTEXT_SIZE: usize = 448;

    pub(super) fn place_in_context(number: u8) -> Option<usize> {
        (number <= PC).then(|| 184 + 8 * usize::from(number))
    }

    /// Pointer authentication signs a return address in its upper bits.
    pub fn without_signature(address: usize) -> usize {
        address & (usize::MAX >> 16)
    }

    impl super::Registers {
        /// Those of the calling function, into which this must be inlined.
        #[inline(always)]
        pub fn here() -> Self {
            #[allow(unused_mut)]
            let mut registers = Self { pc: 0, sp: 0, fp: 0, third: 0, context: 0 };
            #[cfg(target_arch = "aarch64")]
            // SAFETY: this only reads registers.
            unsafe {
                core::arch::asm!(
                    "mov x3, x30", "mov x2, x29", "mov x1, sp", "adr x0, .",
                    out("x0") registers.pc, out("x1") registers.sp, out("x2") registers.fp, out("x3") registers.third,
                    options(nomem, nostack, preserves_flags),
                );
            }
            registers
        }
    }
}
