//! The folder of the parts. It lies beside the trace, so that a part can become that without being copied.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::host_clock::HostClock;
use super::parts::{bytes_of, read_at};
use crate::clock::Scale;
use crate::part::{self, Session};
use crate::{Options, identity};

const SPARE_FILE: &str = "spare";
const SPARE_SIZE: u64 = 256 << 10;

pub struct Folder {
    path: PathBuf,
    session: File,
    scale: Option<[u64; 3]>,
    name_lock: NameLock,
}

impl Folder {
    pub fn create(trace: &Path, program: &Path, options: &Options, clock: &HostClock) -> io::Result<Self> {
        if fs::metadata(trace).is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("a recording must go to a regular file"));
        }
        if fs::canonicalize(trace).is_ok_and(|trace| fs::canonicalize(program).is_ok_and(|path| path == trace)) {
            return Err(io::Error::other("it is the program to record"));
        }
        let trace = std::path::absolute(trace)?;
        let parent = fs::canonicalize(trace.parent().unwrap_or(&trace))?;
        let name_lock = NameLock::take(&parent, &trace)?;
        let folder = tempfile::Builder::new().prefix(".tracemill-").tempdir_in(&parent)?;
        let free = free_space(&parent);
        reserve_spare_room(folder.path(), free);

        let scale = clock.scale.as_ref().map(Scale::to_words);
        let session = Session {
            host: clock.host.into(),
            kinds: options.skip.iter().fold(part::kind::ANY, |kinds, skipped| kinds & !skipped.bit()).into(),
            scale: scale.unwrap_or_default().map(Into::into),
            launcher: u64::from(std::process::id()).into(),
            // The rest is for the names and tables.
            size_limit: options.max_size.map_or(u64::MAX, |size| size - size / 16).into(),
            space_to_leave: space_to_leave(free_space(&parent), options).into(),
            sample_period: sample_period().into(),
            shortest_call: options.min_call.unwrap_or(0).into(),
            deepest_call: options.max_depth.unwrap_or(u64::MAX).into(),
            ..Session::default()
        };
        let file = File::create_new(folder.path().join(part::SESSION_FILE))?;
        file.write_all_at(bytes_of(&session), 0)?;
        Ok(Self { path: folder.keep(), session: file, scale, name_lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Tells the program's first process when it was started.
    pub fn note_start(&self) {
        let now = self.scale.and_then(Scale::from_words).map_or_else(crate::clock::kernel_time, |scale| scale.now());
        let _ = self.session.write_all_at(&now.to_le_bytes(), offset_of!(Session, spawned) as u64);
    }

    pub fn read_session(&self) -> io::Result<Session> {
        read_at(&self.session, 0)
    }

    /// Whether the program has deleted what was in the folder.
    pub fn is_deleted(&self) -> bool {
        !self.path.join(part::SESSION_FILE).exists()
    }

    pub fn give_up_spare_room(&self) {
        let _ = fs::remove_file(self.path.join(SPARE_FILE));
    }

    pub fn remove(&self) {
        // A process that outlives the program may add a part meanwhile.
        let _ = (0..10).any(|_| fs::remove_dir_all(&self.path).is_ok() || !self.path.exists());
        self.release_name();
    }

    pub fn release_name(&self) {
        self.name_lock.release();
    }
}

/// A rate above the kernel's tick is for testing the recorder.
fn sample_period() -> u64 {
    let rate = std::env::var("TRACEMILL_SAMPLE_RATE").ok().and_then(|rate| rate.parse().ok());
    1_000_000_000u64.checked_div(rate.unwrap_or(0)).unwrap_or(0)
}

/// A recording takes at most a quarter of a small disk's free space, unless the user has given it a size.
fn space_to_leave(free: u64, options: &Options) -> u64 {
    match options.max_size {
        Some(_) => (free / 16).min(1 << 30),
        None => (free / 4 * 3).min(16 << 30),
    }
}

fn free_space(folder: &Path) -> u64 {
    let path = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the path ends with a NUL, and zeroes are a valid `statvfs`.
    let status = unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut status);
        status
    };
    status.f_bavail.saturating_mul(status.f_frsize)
}

/// Sets room aside for the names and tables, in case the program fills the disk.
fn reserve_spare_room(folder: &Path, free: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    if let Ok(file) = File::create(folder.join(SPARE_FILE)) {
        // SAFETY: the descriptor is open, and `limit` is valid. Without the room we still try.
        unsafe {
            libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
            libc::posix_fallocate(file.as_raw_fd(), 0, SPARE_SIZE.min(limit.rlim_cur).min(free / 32) as i64);
        }
    }
}

/// Keeps two `record`s from writing one trace, of which only the last to end would survive.
struct NameLock {
    file: File,
    path: PathBuf,
}

impl NameLock {
    fn take(parent: &Path, trace: &Path) -> io::Result<Self> {
        let name = identity::hash(&[trace.file_name().unwrap_or_default().as_bytes()]);
        let path = parent.join(format!(".tracemill-{name:016x}.lock"));
        loop {
            let file = File::options().append(true).create(true).open(&path)?;
            // Where the file system has no locks, we go on without.
            if try_lock(&file).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                return Err(io::Error::other(
                    "another tracemill record is writing it. Give each its own -o; for ranks, the launcher must set a variable such as PMI_RANK",
                ));
            }
            // Its last holder may have removed the file since we opened it.
            if is_at(&file, &path) {
                return Ok(Self { file, path });
            }
        }
    }

    fn release(&self) {
        if is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        self.release();
    }
}

pub fn try_lock(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    let failed = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn is_at(file: &File, path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino()))
}
