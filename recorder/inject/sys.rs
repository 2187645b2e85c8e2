//! The few calls that we need from glibc. None of the wrappers allocates, so a signal handler may use them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU8;

use crate::part::LARGEST_CHUNK;

pub const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;
pub const ENOENT: i32 = 2;
const EINTR: i32 = 4;
const EFBIG: i32 = 27;

#[repr(C)]
struct ObjectInfo {
    base: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    memory_size: usize,
    align: usize,
}

type Visit<'a> = &'a mut dyn FnMut(&Object) -> bool;

#[allow(improper_ctypes, reason = "the loader only hands the visitor back")]
unsafe extern "C" {
    pub fn dlsym(handle: *mut c_void, name: *const c_char) -> usize;
    pub fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> usize;
    pub fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    pub safe fn dlerror() -> *const c_char;
    pub fn getenv(name: *const c_char) -> *const c_char;
    pub fn munmap(address: *mut u8, size: usize) -> i32;
    pub fn mremap(address: *mut u8, size: usize, new_size: usize, flags: i32, ...) -> *mut u8;
    pub fn realpath(path: *const c_char, resolved: *mut u8) -> *const c_char;
    pub safe fn atexit(handler: extern "C" fn()) -> i32;
    pub safe fn pthread_atfork(prepare: usize, parent: usize, child: extern "C" fn()) -> i32;
    pub safe fn pthread_key_create(key: &mut u32, destructor: extern "C" fn(usize)) -> i32;
    pub safe fn pthread_setspecific(key: u32, value: usize) -> i32;
    safe fn pthread_setcancelstate(state: i32, old: &mut i32) -> i32;
    safe fn __errno_location() -> *mut i32;
    safe fn getpagesize() -> i32;
    safe fn getrlimit(resource: i32, limits: &mut [u64; 2]) -> i32;
    safe fn posix_fallocate(file: i32, offset: u64, size: u64) -> i32;
    safe fn lseek(file: i32, offset: i64, whence: i32) -> i64;
    fn open(path: *const c_char, flags: i32, ...) -> i32;
    fn close(file: i32) -> i32;
    fn write(file: i32, bytes: *const u8, size: usize) -> isize;
    fn pwrite(file: i32, bytes: *const u8, size: usize, offset: u64) -> isize;
    fn mmap(at: *mut u8, size: usize, protection: i32, flags: i32, file: i32, offset: u64) -> *mut u8;
    fn madvise(at: *mut u8, size: usize, advice: i32) -> i32;
    fn dl_iterate_phdr(each: extern "C" fn(&ObjectInfo, usize, &mut Visit) -> i32, visit: &mut Visit) -> i32;
}

/// An error number.
pub type Errno = i32;

fn errno() -> Errno {
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() }
}

/// Runs system calls unseen: `errno` is kept, and the thread cannot be cancelled in them.
pub fn discreetly<T>(calls: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DISABLE: i32 = 1;
    let (saved, mut state) = (errno(), 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
    let result = calls();
    pthread_setcancelstate(state, &mut 0);
    // SAFETY: the location is valid for the life of the thread.
    unsafe { *__errno_location() = saved };
    result
}

pub fn page_size() -> usize {
    getpagesize() as usize
}

/// The next definition of a symbol after ours, or 0.
pub fn next_symbol(name: &CStr) -> usize {
    // SAFETY: the name ends with a NUL.
    unsafe { dlsym(RTLD_NEXT, name.as_ptr()) }
}

/// Zeroed memory that takes room only where it is touched.
pub fn reserve_memory(size: usize) -> Option<*mut u8> {
    const PRIVATE_ANONYMOUS: i32 = 0x22;
    // SAFETY: a new mapping disturbs nothing.
    let memory = discreetly(|| unsafe { mmap(null_mut(), size, 3, PRIVATE_ANONYMOUS, -1, 0) });
    (memory as isize != -1).then_some(memory)
}

/// A file that is open for one operation, since the program may close descriptors at any time.
pub struct File(i32);

impl File {
    pub const CREATE: i32 = 0o100;
    pub const APPEND: i32 = 0o2000;

    pub fn open(path: &CStr, flags: i32) -> Result<Self, Errno> {
        const READ_WRITE_CLOSE_ON_EXEC: i32 = 0o2000002;
        // SAFETY: the path ends with a NUL.
        let file = unsafe { open(path.as_ptr(), READ_WRITE_CLOSE_ON_EXEC | flags, 0o666) };
        if file < 0 { Err(errno()) } else { Ok(Self(file)) }
    }

    /// Maps a stretch after reserving it: touching a page that the disk has no room for is fatal.
    pub fn map(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        self.reserve(offset, size)?;
        self.map_reserved(offset, size)
    }

    fn reserve(&self, offset: u64, size: usize) -> Result<(), Errno> {
        check_size_limit(offset + size as u64)?;
        loop {
            match posix_fallocate(self.0, offset, size as u64) {
                0 => return Ok(()),
                EINTR => {}
                error => return Err(error),
            }
        }
    }

    fn map_reserved(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        const SHARED: i32 = 1;
        const POPULATE_WRITE: i32 = 23;
        // SAFETY: a new mapping disturbs nothing.
        let memory = unsafe { mmap(null_mut(), size, 3, SHARED, self.0, offset) };
        if memory as isize == -1 {
            return Err(errno());
        }
        // SAFETY: the range was just mapped. One call is cheaper than a fault for every page.
        unsafe { madvise(memory, size, POPULATE_WRITE) };
        Ok(memory)
    }

    /// Like [`Self::map`], for a stretch that nobody has written to. Writing zeroes first fills the
    /// page cache in bulk, at half the cost of letting the mapping read each page.
    pub fn map_fresh(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        // Atomics keep the zeroes out of the library's file.
        static ZEROES: [AtomicU8; LARGEST_CHUNK] = [const { AtomicU8::new(0) }; LARGEST_CHUNK];
        self.reserve(offset, size)?;
        // SAFETY: the size is at most the array's. If this fails, the mapping is only slower.
        unsafe { pwrite(self.0, ZEROES.as_ptr().cast(), size.min(LARGEST_CHUNK), offset) };
        self.map_reserved(offset, size)
    }

    pub fn append(&self, bytes: &[u8]) -> Result<(), Errno> {
        const SEEK_END: i32 = 2;
        check_size_limit(lseek(self.0, 0, SEEK_END).max(0) as u64 + bytes.len() as u64)?;
        // SAFETY: the pointer and the size are those of a slice.
        written(unsafe { write(self.0, bytes.as_ptr(), bytes.len()) }, bytes)
    }

    pub fn overwrite(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno> {
        // SAFETY: the pointer and the size are those of a slice.
        written(unsafe { pwrite(self.0, bytes.as_ptr(), bytes.len(), offset) }, bytes)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { close(self.0) };
    }
}

fn written(result: isize, bytes: &[u8]) -> Result<(), Errno> {
    const ENOSPC: i32 = 28;
    match usize::try_from(result) {
        Ok(size) if size == bytes.len() => Ok(()),
        Ok(_) => Err(ENOSPC),
        Err(_) => Err(errno()),
    }
}

/// Passing the limit on file size would kill the program with SIGXFSZ. Some room is left for the
/// names and tables that the launcher adds.
fn check_size_limit(size: u64) -> Result<(), Errno> {
    const RLIMIT_FSIZE: i32 = 1;
    let mut limits = [u64::MAX; 2];
    getrlimit(RLIMIT_FSIZE, &mut limits);
    if size > limits[0] - limits[0] / 16 { Err(EFBIG) } else { Ok(()) }
}

/// A loaded executable or library.
pub struct Object<'a> {
    pub base: usize,
    /// Empty for the executable.
    pub path: &'a CStr,
    segments: &'a [Segment],
}

impl Object<'_> {
    pub fn contains(&self, address: usize) -> bool {
        const LOADED: u32 = 1;
        let address = address.wrapping_sub(self.base);
        self.segments
            .iter()
            .any(|segment| segment.kind == LOADED && address.wrapping_sub(segment.address) < segment.memory_size)
    }
}

/// Visits the loaded objects until `visit` returns true. Unlike `dladdr`, this does not wait for
/// a `dlopen` whose constructors may be waiting for this thread.
pub fn find_object(mut visit: impl FnMut(&Object) -> bool) -> bool {
    extern "C" fn each(info: &ObjectInfo, _: usize, visit: &mut Visit) -> i32 {
        // SAFETY: the loader keeps the name and the segments valid during the callback.
        let (path, segments) = unsafe {
            let segments = std::slice::from_raw_parts(info.segments, info.segment_count.into());
            (CStr::from_ptr(info.name), segments)
        };
        visit(&Object { base: info.base, path, segments }).into()
    }
    // SAFETY: `each` has the signature that the loader expects, and `visit` outlives the call.
    unsafe { dl_iterate_phdr(each, &mut (&mut visit as Visit)) != 0 }
}
