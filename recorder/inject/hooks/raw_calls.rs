//! `syscall`, by which a program reaches the kernel past our other hooks. Only futexes come to us, and the calls that could
//! harm it together with what we do. The rest jump to the real function with no frame of ours, which a `clone` needs.

use std::arch::naked_asm;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::exports::return_address;
use super::signals::{self, as_c_result};
use super::threads::futexes;
use super::{exec, memory_locks, sandbox};
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::{call, number};

/// Until our constructor has found the real function, this is [`special`], which can make any call.
static TARGET: AtomicPtr<()> = AtomicPtr::new(special as *mut ());
static REAL: Symbol = symbol!("syscall");

pub fn bind() {
    TARGET.store(REAL.initial() as *mut (), Relaxed);
}

macro_rules! dispatch {
    ($($instruction:literal),*) => {
        naked_asm!(
            ".cfi_startproc", $($instruction,)* ".cfi_endproc",
            const number::FUTEX, const number::FUTEX_WAITV,
            const number::SIGACTION, const number::SIGALTSTACK, const number::PRCTL, const number::SECCOMP,
            const number::MLOCKALL, const number::EXECVE, const number::EXECVEAT,
            special = sym special, target = sym TARGET,
        )
    };
}

// SAFETY: the body jumps on with the arguments and the stack as it found them.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn syscall() {
    #[cfg(target_arch = "x86_64")]
    dispatch!(
        ".irp number, {}, {}, {}, {}, {}, {}, {}, {}, {}",
        "cmp edi, \\number",
        "je {special}",
        ".endr",
        "jmp [rip + {target}]"
    );
    #[cfg(target_arch = "aarch64")]
    dispatch!(
        ".irp number, {}, {}, {}, {}, {}, {}, {}, {}, {}",
        "cmp w0, \\number",
        "b.eq 2f",
        ".endr",
        "adrp x16, {target}",
        "ldr x16, [x16, :lo12:{target}]",
        "br x16",
        "2: b {special}"
    );
}

unsafe extern "C" fn special(which: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
    const SET_MODE_FILTER: usize = 1;
    // SAFETY: the program's own call, passed on with the arguments that its number has.
    unsafe {
        let pass_on = |[a, b, c, d]: [usize; 4]| call!(REAL.initial(), which, a, b, c, d, e, f);
        let real = || pass_on([a, b, c, d]);
        match which as u32 as usize {
            // After a system call the processor mispredicts every return. A closure of its own is inlined, and saves one.
            number::FUTEX => {
                let function = REAL.initial();
                futexes::call([a, b, e], return_address!(), move || call!(function, which, a, b, c, d, e, f))
            }
            number::FUTEX_WAITV => futexes::wait_for_any(a, return_address!(), real),
            number::SIGACTION => as_c_result(signals::exchange_kernel_action([a, b, c, d])),
            number::SIGALTSTACK => signals::exchange_stack(a, b, real) as i32 as usize,
            number::MLOCKALL => memory_locks::lock_all(a, real) as i32 as usize,
            number::EXECVE => pass_on([a, b, exec::environment_for(exec::Target::Path(a), c), d]),
            number::EXECVEAT => pass_on([a, b, c, exec::environment_for(exec::Target::at(a, b), d)]),
            number::PRCTL => {
                sandbox::before_prctl(a, b);
                real()
            }
            number::SECCOMP if a as u32 as usize <= SET_MODE_FILTER => {
                sandbox::before_filter();
                real()
            }
            _ => real(),
        }
    }
}
