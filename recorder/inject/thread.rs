//! All that the recorder keeps for a thread. Zeroes are its valid first state, and it has no destructor.

use std::cell::Cell;

use crate::{calls, codes, mpi, openmp, sampling, stream, sys, threads};

pub struct Thread {
    pub stream: stream::Stream,
    pub calls: calls::Stack,
    pub mpi: mpi::ThreadState,
    pub threads: threads::ThreadState,
    pub openmp: openmp::ThreadState,
    pub sampling: sampling::ThreadState,
    /// For how long it has waited for tasks of ours, since its use of the machine was measured.
    pub paused: Cell<u64>,
    /// It is inside `fork`, between our handlers.
    pub is_forking: Cell<bool>,
}

impl Thread {
    pub fn end(&self) {
        self.threads.before_end();
        self.threads.fall_silent();
        sampling::before_end();
        if self.stream.has_begun() {
            stream::emit(codes::THREAD_END, []);
        }
        sys::uninterrupted(|| {
            sampling::end_thread();
            self.calls.clear();
            self.stream.close();
        });
    }
}

// Rust's own thread-locals go through `__tls_get_addr` here, which may call the allocator. This one
// lies at a fixed distance from the thread pointer.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 16",
    ".globl tracemill_thread",
    ".hidden tracemill_thread",
    "tracemill_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

/// The calling thread's record. It must not be handed to another thread, which its type prevents.
#[inline]
pub fn current() -> &'static Thread {
    let thread: *const Thread;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this adds the variable's offset to the thread pointer.
    unsafe {
        std::arch::asm!(
            "mov {0}, fs:[0]",
            "add {0}, [rip + tracemill_thread@GOTTPOFF]",
            out(reg) thread,
            options(nostack, pure, readonly),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        // SAFETY: zeroes are a valid record.
        thread_local!(static THREAD: Thread = const { unsafe { std::mem::zeroed() } });
        thread = THREAD.with(std::ptr::from_ref);
    }
    // SAFETY: the record starts as zeroes, and lasts as long as the thread.
    unsafe { &*thread }
}
