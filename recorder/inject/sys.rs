//! The calls that we need from glibc. No wrapper allocates or takes a lock, so a signal handler may use them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use crate::part::LARGEST_CHUNK;

/// An error number.
pub type Errno = i32;

pub const ENOENT: Errno = 2;
pub const EINTR: Errno = 4;
pub const EMFILE: Errno = 24;
pub const EFBIG: Errno = 27;
pub const ENOSPC: Errno = 28;

pub const READ: i32 = 1;
pub const READ_WRITE: i32 = 3;

/// Files and memory are reached by system calls, so that no sanitizer, profiler or hook takes ours for the program's.
/// UCX even makes glibc's `mmap` spin while it patches it, and a sample may interrupt the thread that does so.
pub mod number {
    /// For x86-64, POWER, and the table that newer machines share.
    const fn here(x86: i64, power: i64, generic: i64) -> i64 {
        match () {
            () if cfg!(target_arch = "x86_64") => x86,
            () if cfg!(target_arch = "powerpc64") => power,
            () => generic,
        }
    }

    pub const OPENAT: i64 = here(257, 286, 56);
    pub const CLOSE: i64 = here(3, 6, 57);
    pub const READ: i64 = here(0, 3, 63);
    pub const PWRITE: i64 = here(18, 180, 68);
    pub const GETTID: i64 = here(186, 207, 178);
    pub const SIGACTION: i64 = here(13, 173, 134);
    pub const SIGPROCMASK: i64 = here(14, 174, 135);
    pub const TIMER_CREATE: i64 = here(222, 240, 107);
    pub const TIMER_SETTIME: i64 = here(223, 241, 110);
    pub const TIMER_DELETE: i64 = here(226, 244, 111);
    pub const PERF_EVENT_OPEN: i64 = here(298, 319, 241);
    pub const MMAP: i64 = here(9, 90, 222);
    pub const MPROTECT: i64 = here(10, 125, 226);
    pub const MUNMAP: i64 = here(11, 91, 215);
    pub const MADVISE: i64 = here(28, 205, 233);
    pub const CLOSE_RANGE: i64 = 436;
}

const CURRENT_FOLDER: i32 = -100;
const PRIVATE_ANONYMOUS: i32 = 0x22;

/// The program runs under ThreadSanitizer or MemorySanitizer.
pub static HAS_SANITIZER: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
    static environ: *const *const c_char;
    pub fn dlsym(handle: usize, name: *const c_char) -> usize;
    pub fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
    pub safe fn dlerror() -> *const c_char;
    pub safe fn atexit(handler: extern "C" fn()) -> i32;
    pub safe fn pthread_atfork(prepare: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> i32;
    pub safe fn pthread_key_create(key: &mut u32, destructor: extern "C" fn(usize)) -> i32;
    pub safe fn pthread_setspecific(key: u32, value: usize) -> i32;
    pub safe fn pthread_self() -> usize;
    pub safe fn sched_yield() -> i32;
    pub safe fn getpid() -> i32;
    pub safe fn getppid() -> i32;
    safe fn pthread_setcancelstate(state: i32, old: &mut i32) -> i32;
    safe fn getrusage(whose: i32, usage: &mut [u64; 18]) -> i32;
    safe fn getauxval(entry: usize) -> usize;
    fn pthread_attr_init(attributes: *mut [u64; 8]) -> i32;
    fn pthread_attr_getstacksize(attributes: *const [u64; 8], size: &mut usize) -> i32;
    fn fcntl(file: i32, command: i32, ...) -> i32;
    safe fn __errno_location() -> *mut i32;
    safe fn getpagesize() -> i32;
    safe fn getrlimit(resource: i32, limits: &mut [u64; 2]) -> i32;
    safe fn posix_fallocate(file: i32, offset: u64, size: u64) -> i32;
    safe fn fchmod(file: i32, mode: u32) -> i32;
    safe fn waitpid(pid: i32, status: &mut i32, options: i32) -> i32;
    fn statfs(path: *const c_char, status: &mut [u64; 15]) -> i32;
    fn statx(folder: i32, path: *const c_char, flags: i32, mask: u32, status: &mut [u64; 32]) -> i32;
    pub fn syscall(number: i64, ...) -> i64;
    /// `clone`, under the name that ThreadSanitizer does not take for a `fork`.
    fn __clone(run: extern "C" fn(*mut c_void) -> i32, stack: *mut u8, flags: i32, argument: *mut c_void, ...) -> i32;
    fn unshare(flags: i32) -> i32;
    #[link_name = "mmap"]
    fn mmap_of_glibc(at: *mut u8, size: usize, protection: i32, flags: i32, file: i32, offset: u64) -> *mut u8;
}

pub fn errno() -> Errno {
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() }
}

pub fn set_errno(error: Errno) {
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() = error };
}

/// Runs system calls with `errno` kept, and with no signal handler or cancellation in between.
pub fn uninterrupted<T>(calls: impl FnOnce() -> T) -> T {
    const CANCEL_DISABLE: i32 = 1;
    let saved_errno = errno();
    let mut cancel_state = 0;
    let mask = exchange_signal_mask(u64::MAX);
    pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
    let result = calls();
    exchange_signal_mask(mask);
    pthread_setcancelstate(cancel_state, &mut 0);
    set_errno(saved_errno);
    result
}

/// glibc's function would let its own signals in, one of which brings our samples.
fn exchange_signal_mask(new: u64) -> u64 {
    const SET_MASK: i32 = 2;
    let mut old = 0;
    // A sample that was held back arrives here, and is dropped if it finds the thread in our own code.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the kernel's masks have eight bytes.
    unsafe {
        std::arch::asm!(
            "syscall",
            inout("rax") number::SIGPROCMASK => _, in("rdi") SET_MASK, in("rsi") &raw const new, in("rdx") &raw mut old,
            in("r10") 8usize, out("rcx") _, out("r11") _, options(nostack),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: as above.
    unsafe {
        syscall(number::SIGPROCMASK, SET_MASK, &raw const new, &raw mut old, 8usize)
    };
    old
}

/// Runs `work` in a short-lived task that shares our memory but has descriptors of its own, while this
/// thread waits. `None` if there can be no such task. Signals must be blocked.
pub fn with_own_descriptors<T, F: FnMut() -> T>(work: &mut F) -> Option<T> {
    const CLONE_VM: i32 = 0x100;
    const CLONE_FILES: i32 = 0x400;
    const CLONE_VFORK: i32 = 0x4000;
    const WAIT_FOR_CLONE: i32 = i32::MIN;
    const STACK_SIZE: usize = 64 << 10;

    struct Job<'a, T, F> {
        work: &'a mut F,
        result: Option<T>,
    }

    extern "C" fn run<T, F: FnMut() -> T>(job: *mut c_void) -> i32 {
        const AFTER_UNSHARING: u32 = 2;
        // SAFETY: only this task's copy of the descriptors is closed. The job's owner is suspended.
        unsafe {
            if syscall(number::CLOSE_RANGE, 0u32, u32::MAX, AFTER_UNSHARING) != 0 {
                if unshare(CLONE_FILES) != 0 {
                    return 0;
                }
                syscall(number::CLOSE, 0);
            }
            let job = &mut *job.cast::<Job<T, F>>();
            job.result = Some((job.work)());
        }
        0
    }

    let stack = Scratch::new(STACK_SIZE)?;
    let mut job = Job { work, result: None };
    // SAFETY: the stack and the job outlive the task. It has no exit signal, so the program's `wait` never sees it.
    let task = unsafe {
        let flags = CLONE_VM | CLONE_FILES | CLONE_VFORK;
        __clone(run::<T, F>, stack.start.add(STACK_SIZE), flags, (&raw mut job).cast())
    };
    if task > 0 {
        waitpid(task, &mut 0, WAIT_FOR_CLONE);
    }
    job.result
}

/// A new mapping, wherever there is room.
fn map(size: usize, mut flags: i32, file: i32, offset: u64) -> Result<*mut u8, Errno> {
    const FIXED: i32 = 0x10;
    let checked = |memory: *mut u8| if memory as isize == -1 { Err(errno()) } else { Ok(memory) };
    let mut at = null_mut();
    // A sanitizer sees what we ask glibc to copy. Unless it is told that the addresses are new, it takes that
    // for a race with their last use. No sample can interrupt this call, since none is taken there.
    if HAS_SANITIZER.load(Relaxed) {
        // SAFETY: a new mapping disturbs nothing.
        at = checked(unsafe { mmap_of_glibc(at, size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0) })?;
        flags |= FIXED;
    }
    let [protection, flags, file] = [READ_WRITE, flags, file].map(i64::from);
    // SAFETY: it replaces nothing but the mapping above.
    checked(unsafe { syscall(number::MMAP, at, size, protection, flags, file, offset) } as *mut u8)
}

/// # Safety
/// These three are as the system calls of their names.
pub unsafe fn munmap(address: *mut u8, size: usize) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { syscall(number::MUNMAP, address, size) as i32 }
}

/// # Safety
/// See [`munmap`].
pub unsafe fn mprotect(address: usize, size: usize, protection: i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { syscall(number::MPROTECT, address, size, i64::from(protection)) as i32 }
}

/// # Safety
/// See [`munmap`].
pub unsafe fn madvise(at: *mut u8, size: usize, advice: i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { syscall(number::MADVISE, at, size, i64::from(advice)) as i32 }
}

pub fn page_size() -> usize {
    getpagesize() as usize
}

/// The kernel's id of this thread.
pub fn thread_id() -> i32 {
    // SAFETY: the call takes no argument.
    unsafe { syscall(number::GETTID) as i32 }
}

/// The words of this thread's `struct rusage`.
pub fn thread_usage() -> [u64; 18] {
    const RUSAGE_THREAD: i32 = 1;
    let mut usage = [0; 18];
    getrusage(RUSAGE_THREAD, &mut usage);
    usage
}

/// The address of the vdso.
pub fn kernel_library() -> usize {
    const AT_SYSINFO_EHDR: usize = 33;
    getauxval(AT_SYSINFO_EHDR)
}

/// Where the first thread's stack may lie. The kernel maps nothing else that near, so the limit may be raised.
pub fn first_stack() -> std::ops::Range<usize> {
    const AT_RANDOM: usize = 25;
    const RLIMIT_STACK: i32 = 3;
    const SMALLEST_GAP: u64 = 120 << 20;
    let mut limits = [0; 2];
    getrlimit(RLIMIT_STACK, &mut limits);
    let size = limits[0].clamp(if cfg!(target_arch = "x86_64") { SMALLEST_GAP } else { 0 }, 4 << 30);
    // These bytes lie above the first frame.
    let top = getauxval(AT_RANDOM);
    top.saturating_sub(size as usize)..top
}

/// The size of the stack that a thread with these attributes gets.
///
/// # Safety
/// They are null or valid.
pub unsafe fn stack_size(attributes: usize) -> usize {
    let mut defaults = [0; 8];
    let mut size = 0;
    // SAFETY: the caller's promise. The array has the size of the attributes, and fresh ones own nothing.
    unsafe {
        pthread_attr_init(&mut defaults);
        pthread_attr_getstacksize(if attributes == 0 { &defaults } else { attributes as *const _ }, &mut size);
    }
    size
}

/// False while the executable's `.preinit_array` runs.
pub fn has_environment() -> bool {
    // SAFETY: this only reads the pointer.
    unsafe { !environ.is_null() }
}

/// The value of a variable. Use it at once: the program may change its environment.
pub fn variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: the environment is null, or a list of strings that a null pointer closes.
    let entries = (0..).map_while(|index| unsafe {
        let entry = environ.as_ref().map(|_| *environ.add(index)).filter(|entry| !entry.is_null())?;
        Some(CStr::from_ptr(entry).to_bytes())
    });
    entries.into_iter().find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}

/// The last part of the name that the program was started by.
pub fn program_name() -> &'static [u8] {
    // SAFETY: glibc points this at a string before any constructor runs.
    unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes()
}

/// The limit on the size of a file. Passing it would kill the program with SIGXFSZ.
pub fn file_size_limit() -> u64 {
    const RLIMIT_FSIZE: i32 = 1;
    let mut limits = [u64::MAX; 2];
    getrlimit(RLIMIT_FSIZE, &mut limits);
    limits[0]
}

/// The bytes that are free on the file system of a path, if it says.
pub fn free_space(path: &CStr) -> Option<u64> {
    let mut status = [0; 15];
    // SAFETY: the path ends with a NUL, and the array has the size of a `statfs`.
    let failed = unsafe { statfs(path.as_ptr(), &mut status) } != 0;
    let [_, block_size, blocks, _, available, ..] = status;
    (!failed && blocks > 0).then(|| available.saturating_mul(block_size))
}

/// A file's size, and the seconds and nanoseconds of its last change.
pub fn size_and_date(path: &CStr) -> Option<(u64, i64, u32)> {
    const SIZE_AND_MODIFICATION: u32 = 0x240;
    let mut status = [0; 32];
    // SAFETY: the path ends with a NUL, and the array has the size of a `statx`.
    let failed = unsafe { statx(CURRENT_FOLDER, path.as_ptr(), 0, SIZE_AND_MODIFICATION, &mut status) } != 0;
    (!failed).then(|| (status[5], status[14] as i64, status[15] as u32))
}

/// Zeroed memory that is neither stack nor heap, and takes room only where it is touched.
pub struct Scratch {
    start: *mut u8,
    size: usize,
}

impl Scratch {
    pub fn new(size: usize) -> Option<Self> {
        map(size, PRIVATE_ANONYMOUS, -1, 0).ok().map(|start| Self { start, size })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.size) }
    }

    pub fn leak(self) -> *mut u8 {
        std::mem::ManuallyDrop::new(self).start
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours alone.
        unsafe { munmap(self.start, self.size) };
    }
}

/// A file that is open for one operation, since the program may close descriptors at any time.
pub struct File(i32);

impl File {
    pub const READ_ONLY: i32 = 0;
    pub const WRITABLE: i32 = 2;
    const CREATE: i32 = 0o100;
    const OWNER_ONLY: u32 = 0o600;

    pub fn open(path: &CStr, flags: i32) -> Result<Self, Errno> {
        const CLOSE_ON_EXEC: i32 = 0o2000000;
        // SAFETY: the path ends with a NUL.
        let file =
            unsafe { syscall(number::OPENAT, CURRENT_FOLDER, path.as_ptr(), CLOSE_ON_EXEC | flags, Self::OWNER_ONLY) };
        Self::adopt(file)
    }

    /// Takes the result of a system call that gives a descriptor.
    pub fn adopt(file: i64) -> Result<Self, Errno> {
        if file < 0 { Err(errno()) } else { Ok(Self(file as i32)) }
    }

    pub fn signal_when_ready(&self, thread: i32, signal: i32) -> Result<(), Errno> {
        const SET_FLAGS: i32 = 4;
        const SET_SIGNAL: i32 = 10;
        const SET_OWNER: i32 = 15;
        const ASYNCHRONOUS: i32 = 0o20000;
        let owner = [0, thread];
        // SAFETY: the array is a `struct f_owner_ex` that names a thread.
        let is_set = unsafe {
            fcntl(self.0, SET_OWNER, owner.as_ptr()) == 0
                && fcntl(self.0, SET_SIGNAL, signal) == 0
                && fcntl(self.0, SET_FLAGS, ASYNCHRONOUS) == 0
        };
        if is_set { Ok(()) } else { Err(errno()) }
    }

    /// Makes a file that we can open again, whatever the program's `umask`.
    pub fn create(path: &CStr) -> Result<Self, Errno> {
        Self::open(path, Self::WRITABLE | Self::CREATE).inspect(|file| _ = fchmod(file.0, Self::OWNER_ONLY))
    }

    /// Gives 0 at the end, or on an error.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        // SAFETY: the pointer and the size are those of a slice.
        unsafe { syscall(number::READ, self.0, buffer.as_mut_ptr(), buffer.len()) }.max(0) as usize
    }

    /// Do this before mapping a stretch: touching a page that the disk has no room for is fatal.
    pub fn reserve(&self, offset: u64, size: usize) -> Result<(), Errno> {
        if offset + size as u64 > file_size_limit() {
            return Err(EFBIG);
        }
        loop {
            match posix_fallocate(self.0, offset, size as u64) {
                0 => return Ok(()),
                EINTR => {}
                error => return Err(error),
            }
        }
    }

    pub fn map(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        const SHARED: i32 = 1;
        map(size, SHARED, self.0, offset)
    }

    /// Reserves and maps a stretch that nobody has written to. Writing zeroes first fills the page
    /// cache in bulk, at half the cost of letting the mapping read each page.
    pub fn map_fresh(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        const POPULATE_WRITE: i32 = 23;
        // Atomics keep the zeroes out of the library's file.
        static ZEROES: [AtomicU8; LARGEST_CHUNK] = [const { AtomicU8::new(0) }; LARGEST_CHUNK];
        self.reserve(offset, size)?;
        // SAFETY: the size is at most the array's. If this fails, the mapping is only slower.
        unsafe { syscall(number::PWRITE, self.0, ZEROES.as_ptr(), size.min(LARGEST_CHUNK), offset) };
        let memory = self.map(offset, size)?;
        // SAFETY: the range was just mapped. One call is cheaper than a fault for every page.
        unsafe { madvise(memory, size, POPULATE_WRITE) };
        Ok(memory)
    }

    pub fn overwrite(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno> {
        if offset + bytes.len() as u64 > file_size_limit() {
            return Err(EFBIG);
        }
        // SAFETY: the pointer and the size are those of a slice.
        match usize::try_from(unsafe { syscall(number::PWRITE, self.0, bytes.as_ptr(), bytes.len(), offset) }) {
            Ok(size) if size == bytes.len() => Ok(()),
            Ok(_) => Err(ENOSPC),
            Err(_) => Err(errno()),
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { syscall(number::CLOSE, self.0) };
    }
}
