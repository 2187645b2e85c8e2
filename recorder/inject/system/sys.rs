//! System calls, and the few functions of glibc that we use. None allocates or takes a lock.
//!
//! Files and memory are reached by system calls, so that no sanitizer, profiler or hook takes ours for the program's.
//! UCX even makes glibc's `mmap` spin while it patches it, and a sample may interrupt the thread that does so.

use core::ffi::c_char;

/// An error number.
pub type Errno = i32;

pub const EPERM: Errno = 1;
pub const ENOENT: Errno = 2;
pub const EINTR: Errno = 4;
pub const EAGAIN: Errno = 11;
pub const ENOMEM: Errno = 12;
pub const EFAULT: Errno = 14;
pub const EMFILE: Errno = 24;
pub const EFBIG: Errno = 27;
pub const ENOSPC: Errno = 28;
pub const EPIPE: Errno = 32;
pub const ECONNRESET: Errno = 104;
pub const EINPROGRESS: Errno = 115;

#[allow(dead_code, reason = "some are hooked only on some machines")]
pub mod number {
    /// For x86-64, POWER, and the table that newer machines share.
    const fn here(x86: usize, power: usize, generic: usize) -> usize {
        match () {
            () if cfg!(target_arch = "x86_64") => x86,
            () if cfg!(target_arch = "powerpc64") => power,
            () => generic,
        }
    }

    pub const OPENAT: usize = here(257, 286, 56);
    pub const FACCESSAT: usize = here(269, 298, 48);
    pub const CLOSE: usize = here(3, 6, 57);
    pub const READ: usize = here(0, 3, 63);
    pub const PREAD: usize = here(17, 179, 67);
    pub const PWRITE: usize = here(18, 180, 68);
    pub const FCNTL: usize = here(72, 55, 25);
    pub const GETTID: usize = here(186, 207, 178);
    pub const TGKILL: usize = here(234, 250, 131);
    pub const FUTEX: usize = here(202, 221, 98);
    pub const NANOSLEEP: usize = here(35, 162, 101);
    pub const SIGACTION: usize = here(13, 173, 134);
    pub const SIGPROCMASK: usize = here(14, 174, 135);
    pub const SIGALTSTACK: usize = here(131, 185, 132);
    pub const TIMER_CREATE: usize = here(222, 240, 107);
    pub const TIMER_SETTIME: usize = here(223, 241, 110);
    pub const TIMER_DELETE: usize = here(226, 244, 111);
    pub const PERF_EVENT_OPEN: usize = here(298, 319, 241);
    pub const MMAP: usize = here(9, 90, 222);
    pub const MPROTECT: usize = here(10, 125, 226);
    pub const MUNMAP: usize = here(11, 91, 215);
    pub const MADVISE: usize = here(28, 205, 233);
    pub const MLOCK2: usize = here(325, 378, 284);
    pub const MLOCKALL: usize = here(151, 152, 230);
    pub const PRCTL: usize = here(157, 171, 167);
    pub const SECCOMP: usize = here(317, 358, 277);
    pub const EXECVE: usize = here(59, 11, 221);
    pub const EXECVEAT: usize = here(322, 362, 281);
    pub const STATX: usize = here(332, 383, 291);
    pub const IOCTL: usize = here(16, 54, 29);
    pub const PPOLL: usize = here(271, 281, 73);
    pub const GETSOCKNAME: usize = here(51, 331, 204);
    pub const GETPEERNAME: usize = here(52, 332, 205);
    pub const GETSOCKOPT: usize = here(55, 340, 209);
    pub const SCHED_YIELD: usize = here(24, 158, 124);
    pub const SCHED_GETAFFINITY: usize = here(204, 223, 123);
    pub const PROCESS_VM_READV: usize = here(310, 351, 270);
    pub const CLOSE_RANGE: usize = 436;
    pub const FUTEX_WAITV: usize = 449;
}

unsafe extern "C" {
    pub fn dlsym(handle: usize, name: *const c_char) -> usize;
    pub fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
    pub safe fn dlerror() -> *const c_char;
    pub safe fn atexit(handler: extern "C" fn()) -> i32;
    pub safe fn pthread_atfork(prepare: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> i32;
    pub safe fn pthread_self() -> usize;
    pub safe fn getpid() -> i32;
    pub safe fn getppid() -> i32;
    pub safe fn getauxval(entry: usize) -> usize;
    safe fn getrusage(whose: i32, usage: &mut [u64; 18]) -> i32;
    safe fn __errno_location() -> *mut i32;
}

/// Makes a system call, and leaves `errno` alone. glibc's `syscall` would lead to our own hook on it.
///
/// # Safety
/// The arguments are valid for the call.
#[inline]
pub unsafe fn syscall<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize, Errno> {
    const HIGHEST_ERROR: usize = 4095;
    let [a, b, c, d, e, f] = core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let result: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise.
    unsafe {
        core::arch::asm!(
            "syscall",
            inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _, options(nostack),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise.
    unsafe {
        core::arch::asm!(
            "svc 0",
            in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            options(nostack),
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        unsafe extern "C" {
            fn syscall(number: usize, ...) -> usize;
        }
        let saved_errno = errno();
        // SAFETY: the caller's promise.
        let returned = unsafe { syscall(number, a, b, c, d, e, f) };
        result = if returned == usize::MAX { (errno() as usize).wrapping_neg() } else { returned };
        set_errno(saved_errno);
    }
    match result.wrapping_neg() {
        error @ 1..=HIGHEST_ERROR => Err(error as Errno),
        _ => Ok(result),
    }
}

/// An address as a system call takes it.
#[inline]
pub fn address_of<T: ?Sized>(pointer: *const T) -> usize {
    pointer.cast::<u8>() as usize
}

/// Calls the function at an address with words, and gives a word.
macro_rules! call {
    (@word $argument:expr) => { usize };
    ($function:expr $(, $argument:expr)*) => {
        core::mem::transmute::<usize, unsafe extern "C" fn($($crate::system::sys::call!(@word $argument)),*) -> usize>(
            $function,
        )($($argument as usize),*)
    };
}
pub(crate) use call;

pub fn errno() -> Errno {
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() }
}

pub fn set_errno(error: Errno) {
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() = error };
}

/// The kernel's id of this thread.
pub fn thread_id() -> i32 {
    // SAFETY: the call takes no argument.
    unsafe { syscall(number::GETTID, []) }.unwrap_or(0) as i32
}

/// The words of this thread's `struct rusage`.
pub fn thread_usage() -> [u64; 18] {
    const RUSAGE_THREAD: i32 = 1;
    let mut usage = [0; 18];
    getrusage(RUSAGE_THREAD, &mut usage);
    usage
}

/// Sets a bit for each CPU on which this thread may run, and says whether it could.
pub fn allowed_cpus(mask: &mut [u8]) -> bool {
    // SAFETY: the kernel writes no more than the mask's size.
    unsafe { syscall(number::SCHED_GETAFFINITY, [0, mask.len(), address_of(mask.as_mut_ptr())]) }.is_ok()
}

pub fn sched_yield() {
    // SAFETY: the call takes no argument.
    let _ = unsafe { syscall(number::SCHED_YIELD, []) };
}

/// Sleeps for less than a second.
pub fn sleep(nanoseconds: u64) {
    // SAFETY: the array is a `struct timespec`.
    let _ = unsafe { syscall(number::NANOSLEEP, [address_of(&[0, nanoseconds])]) };
}

/// The address of the vdso.
pub fn kernel_library() -> usize {
    const AT_SYSINFO_EHDR: usize = 33;
    getauxval(AT_SYSINFO_EHDR)
}
