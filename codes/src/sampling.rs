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

/// The frame of code that lies in no file.
pub const GENERATED_CODE: u32 = 0;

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

/// The functions that may block, in the order of their numbers.
#[rustfmt::skip]
pub const BLOCKING_FUNCTIONS: &[&str] = &[
    "sleep", "usleep", "nanosleep", "clock_nanosleep", "select", "pselect", "poll", "ppoll", "epoll_wait", "epoll_pwait",
    "read", "pread", "readv", "preadv", "write", "pwrite", "writev", "pwritev", "sendfile",
    "open", "openat", "close", "fsync", "fdatasync", "sync", "msync", "flock",
    "fopen", "fclose", "fflush", "fread", "fwrite", "fgets", "fputs", "getline", "getc", "putc",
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
