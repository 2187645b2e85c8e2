//! Call stacks, long sleeps and file I/O, and each thread's use of the machine.
//!
//! A *stack* is a packed payload: a [`root`] in one byte, how many frames of the thread's previous
//! stack stay in two, and then each new frame in four, outermost first.

/// Definition, packed in 32-bit numbers: a frame, and the site of each function at its address,
/// outermost first. All but the first are inlined.
pub const FRAME: u32 = 0x544d_0500;
/// A sample found the thread running: stack.
pub const SAMPLE: u32 = 0x544d_0501;
/// The thread's MPI calls, forks and waits are reached through this, until its next stack: stack.
pub const PATH: u32 = 0x544d_0502;
/// The thread's next state alone is reached through this: stack.
pub const CALLER: u32 = 0x544d_0503;
/// Between its last two stacks, the thread was blocked outside any recorded call: nanoseconds.
pub const BLOCKED: u32 = 0x544d_0504;
/// What the thread uses around this time, up to its next such event: nanoseconds on a core, of those
/// in the kernel, preempted and blocked; page faults.
pub const USAGE: u32 = 0x544d_0505;
/// A call that will block for long begins: a number from [`BLOCKING_FUNCTIONS`].
pub const BLOCKING_BEGIN: u32 = 0x544d_0506;
/// It returns.
pub const BLOCKING_END: u32 = 0x544d_0507;
/// Definition: a frame, its part in a spin loop from [`spin`], and a number for that loop. A frame may have several.
pub const SPIN: u32 = 0x544d_0508;

/// Definition, packed in 32-bit numbers: a frame, and for each of its functions a site in the file where it is, and the line.
pub const LINES: u32 = 0x544d_0509;

/// What the thread has used since its last sample: nanoseconds in the kernel, page faults, and a [`kernel_entry`].
pub const IN_KERNEL: u32 = 0x544d_050a;
/// The thread may run on other CPUs than before, packed: a bit for each CPU.
pub const ALLOWED_CPUS: u32 = 0x544d_050b;
/// The most memory that the process has had is noticeably more than before: bytes.
pub const PEAK_MEMORY: u32 = 0x544d_050c;

/// How the thread was in the kernel at the sample that an [`IN_KERNEL`] follows.
pub mod kernel_entry {
    /// It was not.
    pub const NONE: u64 = 0;
    /// By a system call.
    pub const SYSTEM_CALL: u64 = 1;
    /// By a page fault, or another trap.
    pub const TRAP: u64 = 2;
    /// The event follows no sample. It tells of the blocking call that is open.
    pub const BLOCKING_CALL: u64 = 3;
}

/// The frame of code that lies in no file, where its address is not known.
pub const GENERATED_CODE: u32 = 0;
/// The frame of CPython itself, in a thread that is in no Python function.
pub const PYTHON_INTERPRETER: u32 = u32::MAX - 1;

/// What a function has in the place of its object, if it lies in no file of machine code.
#[allow(missing_docs)]
pub mod runtime {
    pub const PYTHON: &str = "Python";
    pub const JAVA: &str = "Java";
    pub const NODE: &str = "node";
}

/// Where a stack begins.
pub mod root {
    /// Somewhere: its outer frames could not be found.
    pub const UNKNOWN: u8 = 0;
    /// At the entry of the process, with the C library's frames before `main`.
    pub const PROCESS: u8 = 1;
    /// At the function that the thread was started with.
    pub const THREAD: u8 = 2;
    /// Within the thread's innermost OpenMP region or task.
    pub const OPENMP: u8 = 3;
}

/// The parts that a frame can have in a spin loop.
///
/// A sample is spinning if its stack ends with a loop's [`ON_TURN`](spin::ON_TURN) frame, or has one of its
/// [`CALLS_CLOCK`](spin::CALLS_CLOCK) frames, and if that frame or a caller of it [`HOLDS`](spin::HOLDS) the same loop.
pub mod spin {
    /// The frame lies in the function that has the loop.
    pub const HOLDS: u64 = 0;
    /// The loop runs the frame's instruction, in its own function or in one that it calls.
    pub const ON_TURN: u64 = 1;
    /// The loop calls a clock there.
    pub const CALLS_CLOCK: u64 = 2;

    /// A frame on a turn lies at most this many calls beneath the loop, and a sample as many beneath a clock's call.
    pub const REACH: usize = 4;
}

/// The functions that may block, in the order of their numbers.
#[rustfmt::skip]
pub const BLOCKING_FUNCTIONS: &[&str] = &[
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "select", "pselect", "poll", "ppoll", "epoll_wait", "epoll_pwait",
    "read", "pread", "readv", "preadv", "write", "pwrite", "writev", "pwritev", "sendfile",
    "open", "openat", "close", "fsync", "fdatasync", "sync", "msync", "flock",
    "fopen", "fclose", "fflush", "fread", "fwrite", "fgets", "fputs", "getline", "getc", "putc",
    "recv", "send", "accept", "connect", "wait", "system", "pclose", "sigsuspend", "sched_yield",
];
/// This many at the start of the list only let time pass.
pub const SLEEPING_FUNCTIONS: usize = 10;

/// The number of one of the [`BLOCKING_FUNCTIONS`].
pub const fn blocking_number(name: &str) -> u64 {
    let mut number = 0;
    while !super::is_same(BLOCKING_FUNCTIONS[number].as_bytes(), name.as_bytes()) {
        number += 1;
    }
    number as u64
}
