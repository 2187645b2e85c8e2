//! Files. Each is open for one operation, since the program may close descriptors at any time.

use core::ffi::{CStr, c_char};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU8;

use super::limits::{self, Resource};
use super::memory::{self, Scratch};
use super::sys::{self, Errno, address_of, number, syscall};

pub const CURRENT_FOLDER: i32 = -100;

unsafe extern "C" {
    safe fn posix_fallocate(file: i32, offset: u64, size: u64) -> i32;
    safe fn fchmod(file: i32, mode: u32) -> i32;
    fn statfs(path: *const c_char, status: &mut [u64; 15]) -> i32;
    fn statx(folder: i32, path: *const c_char, flags: i32, mask: u32, status: &mut [u64; 32]) -> i32;
}

/// Writes a path into a buffer. `None` if it does not fit.
pub fn format_path<'a>(buffer: &'a mut [u8], path: fmt::Arguments) -> Option<&'a CStr> {
    struct Room<'a>(&'a mut [u8]);

    impl Write for Room<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.split_off_mut(..text.len()).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
            Ok(())
        }
    }

    write!(Room(buffer), "{path}\0").ok()?;
    CStr::from_bytes_until_nul(buffer).ok()
}

/// The bytes that are free on the file system of a path, if it says.
pub fn free_space(path: &CStr) -> Option<u64> {
    let mut status = [0; 15];
    // SAFETY: the path ends with a NUL, and the array has the size of a `statfs`.
    let failed = unsafe { statfs(path.as_ptr(), &mut status) } != 0;
    let [_, block_size, blocks, _, available, ..] = status;
    (!failed && blocks > 0).then(|| available.saturating_mul(block_size))
}

#[derive(Default)]
pub struct Status {
    pub is_regular: bool,
    /// The device and the inode.
    pub identity: [u64; 2],
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub links: u32,
    pub size: u64,
    pub modified_seconds: i64,
    pub modified_nanos: u32,
}

#[inline(never)]
pub fn status(path: &CStr) -> Option<Status> {
    const BASIC_FIELDS: u32 = 0x7ff;
    const TYPE_BITS: u16 = 0o170000;
    const REGULAR: u16 = 0o100000;
    let mut words = [0; 32];
    // SAFETY: the path ends with a NUL, and the array has the size of a `statx`.
    let failed = unsafe { statx(CURRENT_FOLDER, path.as_ptr(), 0, BASIC_FIELDS, &mut words) } != 0;
    (!failed).then(|| Status {
        is_regular: (words[3] >> 32) as u16 & TYPE_BITS == REGULAR,
        identity: [words[17], words[4]],
        mode: u32::from((words[3] >> 32) as u16),
        owner: (words[2] >> 32) as u32,
        group: words[3] as u32,
        links: words[2] as u32,
        size: words[5],
        modified_seconds: words[14] as i64,
        modified_nanos: words[15] as u32,
    })
}

#[derive(Clone, Copy)]
pub enum Access {
    Execute = 1,
    Read = 4,
}

/// Whether the real user may do this, as after an `exec` that drops the process's capabilities.
pub fn allows(path: &CStr, access: Access) -> bool {
    // SAFETY: the path ends with a NUL.
    unsafe { syscall(number::FACCESSAT, [CURRENT_FOLDER as usize, address_of(path), access as usize]) }.is_ok()
}

/// Gives `read` the text of `/proc/self/status`.
pub fn with_process_status<T>(read: impl FnOnce(&[u8]) -> T) -> Result<T, Errno> {
    // It lists the user's groups, which may be thousands.
    let mut text = Scratch::new(256 << 10).ok_or(sys::ENOMEM)?;
    let length = File::open(c"/proc/self/status", File::READ_ONLY)?.read(text.bytes());
    Ok(read(&text.bytes()[..length]))
}

pub struct File(usize);

impl File {
    pub const READ_ONLY: usize = 0;
    pub const WRITABLE: usize = 2;
    const CREATE: usize = 0o100;
    const OWNER_ONLY: u32 = 0o600;

    pub fn open(path: &CStr, flags: usize) -> Result<Self, Errno> {
        const CLOSE_ON_EXEC: usize = 0o2000000;
        let arguments = [CURRENT_FOLDER as usize, address_of(path), CLOSE_ON_EXEC | flags, Self::OWNER_ONLY as usize];
        // SAFETY: the path ends with a NUL.
        unsafe { syscall(number::OPENAT, arguments) }.map(Self)
    }

    /// Takes over a descriptor that a system call gave us.
    pub fn adopt(descriptor: usize) -> Self {
        Self(descriptor)
    }

    /// Makes a file that we can open again, whatever the program's `umask`.
    pub fn create(path: &CStr) -> Result<Self, Errno> {
        Self::open(path, Self::WRITABLE | Self::CREATE).inspect(|file| _ = fchmod(file.0 as i32, Self::OWNER_ONLY))
    }

    pub fn signal_when_ready(&self, thread: i32, signal: usize) -> Result<(), Errno> {
        const SET_FLAGS: usize = 4;
        const SET_SIGNAL: usize = 10;
        const SET_OWNER: usize = 15;
        const ASYNCHRONOUS: usize = 0o20000;
        let owner = [0, thread];
        for [command, value] in [[SET_OWNER, address_of(&owner)], [SET_SIGNAL, signal], [SET_FLAGS, ASYNCHRONOUS]] {
            // SAFETY: the array is a `struct f_owner_ex` that names a thread.
            unsafe { syscall(number::FCNTL, [self.0, command, value]) }?;
        }
        Ok(())
    }

    /// Gives 0 at the end, or on an error.
    pub fn read(&self, buffer: &mut [u8]) -> usize {
        // SAFETY: the address and the size are those of a slice.
        unsafe { syscall(number::READ, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }.unwrap_or(0)
    }

    /// Like [`Self::read`], from a position.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let arguments = [self.0, buffer.as_mut_ptr() as usize, buffer.len(), offset as usize];
        // SAFETY: the address and the size are those of a slice.
        unsafe { syscall(number::PREAD, arguments) }.unwrap_or(0)
    }

    /// Do this before mapping a stretch: touching a page that the disk has no room for is fatal.
    pub fn reserve(&self, offset: u64, size: usize) -> Result<(), Errno> {
        if offset + size as u64 > limits::of(Resource::FileSize) {
            return Err(sys::EFBIG);
        }
        loop {
            match posix_fallocate(self.0 as i32, offset, size as u64) {
                0 => return Ok(()),
                sys::EINTR => {}
                error => return Err(error),
            }
        }
    }

    pub fn map(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        memory::map(size, memory::SHARED, self.0, offset)
    }

    /// Reserves and maps a stretch that nobody has written to. Writing zeroes first fills the page
    /// cache in bulk, at half the cost of letting the mapping read each page.
    pub fn map_fresh(&self, offset: u64, size: usize) -> Result<*mut u8, Errno> {
        const POPULATE_WRITE: usize = 23;
        const MOST_ZEROES: usize = 2 << 20;
        // Atomics keep the zeroes out of the library's file.
        static ZEROES: [AtomicU8; MOST_ZEROES] = [const { AtomicU8::new(0) }; MOST_ZEROES];
        self.reserve(offset, size)?;
        // SAFETY: the size is at most the array's. If this fails, the mapping is only slower.
        let _ =
            unsafe { syscall(number::PWRITE, [self.0, address_of(&ZEROES), size.min(MOST_ZEROES), offset as usize]) };
        let start = self.map(offset, size)?;
        // SAFETY: the range was just mapped. One call is cheaper than a fault for every page.
        unsafe { memory::madvise(start, size, POPULATE_WRITE) };
        Ok(start)
    }

    pub fn overwrite(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno> {
        if offset + bytes.len() as u64 > limits::of(Resource::FileSize) {
            return Err(sys::EFBIG);
        }
        // SAFETY: the address and the size are those of a slice.
        let written = unsafe { syscall(number::PWRITE, [self.0, address_of(bytes), bytes.len(), offset as usize]) }?;
        if written == bytes.len() { Ok(()) } else { Err(sys::ENOSPC) }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { syscall(number::CLOSE, [self.0]) };
    }
}
