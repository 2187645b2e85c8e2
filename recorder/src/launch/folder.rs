//! The folder of the parts. It lies beside the trace, so that the whole can become that without being copied.
//! Where that file system cannot map files, it lies in the temporary folder.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tracemill_scratch::NameLock;

use super::host_clock::HostClock;
use super::kernel;
use super::parts::{bytes_of, read_at};
use crate::clock::Scale;
use crate::part::{self, Session};
use crate::{DEFAULT_MAX_SIZE, Options, identity};

const SPARE_FILE: &str = "spare";
const SPARE_SIZE: u64 = 256 << 10;
/// Nanoseconds between samples where the kernel's ticks cannot be used.
const USUAL_TICK: u64 = 4_000_000;

/// It keeps none of its files open, which NFS could only rename when we remove them.
pub struct Folder {
    scratch: tracemill_scratch::Folder,
    scale: Option<[u64; 3]>,
    name_lock: NameLock,
}

impl Folder {
    pub fn create(trace: &Path, options: &Options, clock: &HostClock) -> io::Result<Self> {
        if fs::metadata(trace).is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("a recording must go to a regular file"));
        }
        let trace = std::path::absolute(trace)?;
        let parent = fs::canonicalize(trace.parent().unwrap_or(&trace))?;
        let name_lock = lock_name(&parent, &trace)?;
        let scale = clock.scale.as_ref().map(Scale::to_words);
        let create_in = |parent: &Path| {
            let scratch = tracemill_scratch::Folder::new_in(parent)?;
            // Without the note, a killed run only leaves an empty file more.
            let _ = name_lock.note_in(scratch.path());
            reserve_spare_room(scratch.path(), free_space(parent));
            let session = session(options, clock.host, scale, free_space(parent));
            write_session(scratch.path(), &session).inspect_err(|_| scratch.remove()).map(|()| scratch)
        };
        let scratch = match create_in(&parent) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                fs::canonicalize(std::env::temp_dir()).and_then(|temporary| create_in(&temporary)).map_err(|cause| {
                    io::Error::other(format!("{error}, and the temporary folder (TMPDIR) cannot stand in: {cause}"))
                })?
            }
            created => created?,
        };
        Ok(Self { scratch, scale, name_lock })
    }

    pub fn path(&self) -> &Path {
        self.scratch.path()
    }

    pub fn session_path(&self) -> PathBuf {
        self.path().join(part::SESSION_FILE)
    }

    /// Tells the program's first process when it was started.
    pub fn note_start(&self) {
        if let Ok(session) = File::options().write(true).open(self.session_path()) {
            let now = self.scale.and_then(Scale::from_words).map_or_else(crate::clock::kernel_time, |it| it.now());
            let _ = session.write_all_at(&now.to_le_bytes(), offset_of!(Session, spawned) as u64);
        }
    }

    pub fn read_session(&self) -> io::Result<Session> {
        read_at(&File::open(self.session_path())?, 0)
    }

    /// Whether the program has deleted what was in the folder.
    pub fn is_deleted(&self) -> bool {
        !self.session_path().exists()
    }

    pub fn give_up_spare_room(&self) {
        let _ = fs::remove_file(self.path().join(SPARE_FILE));
    }

    pub fn remove(&self) {
        self.scratch.remove();
        self.name_lock.release();
    }

    /// Gives the folder a name that no later run clears, and returns that.
    pub fn keep(&self) -> PathBuf {
        self.name_lock.release();
        let name = self.path().file_name().unwrap_or_default().to_string_lossy();
        let kept = self.path().with_file_name(name.trim_start_matches('.'));
        if fs::rename(self.path(), &kept).is_ok() { kept } else { self.path().to_owned() }
    }
}

fn session(options: &Options, host: u64, scale: Option<[u64; 3]>, free: u64) -> Session {
    let max_size = options.max_size.unwrap_or(DEFAULT_MAX_SIZE);
    let clocks_interrupt_calls = kernel::clocks_interrupt_calls();
    let sample_period = chosen_sample_period().unwrap_or(if clocks_interrupt_calls { USUAL_TICK } else { 0 });
    Session {
        host: host.into(),
        kinds: options.skip.iter().fold(part::kind::ANY, |kinds, skipped| kinds & !skipped.bits()).into(),
        scale: scale.unwrap_or_default().map(Into::into),
        launcher: u64::from(std::process::id()).into(),
        size_limit: size_limit(max_size).into(),
        space_to_leave: space_to_leave(free, options).into(),
        sample_period: sample_period.into(),
        shortest_call: options.min_call.unwrap_or(0).into(),
        deepest_call: options.max_depth.unwrap_or(u64::MAX).into(),
        has_budget: u64::from(!options.no_budget).into(),
        clocks_interrupt_calls: u64::from(clocks_interrupt_calls).into(),
        filters: kernel::system_call_filters().into(),
        may_copy_memory: u64::from(kernel::may_copy_memory()).into(),
        ..Session::default()
    }
}

/// Fails as unsupported if the processes could not map it.
fn write_session(folder: &Path, session: &Session) -> io::Result<()> {
    let file = File::create_new(folder.join(part::SESSION_FILE))?;
    file.write_all_at(bytes_of(session), 0)?;
    match memmap2::MmapRaw::map_raw(&file) {
        Ok(_) => Ok(()),
        Err(cause) => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            format!("the file system cannot share a mapped file ({cause})"),
        )),
    }
}

/// A rate above the kernel's tick is for testing the recorder.
fn chosen_sample_period() -> Option<u64> {
    let rate = std::env::var("TRACEMILL_SAMPLE_RATE").ok().and_then(|rate| rate.parse().ok());
    1_000_000_000u64.checked_div(rate?)
}

/// What the events may take of the largest size. The rest is for the names and tables.
pub fn size_limit(max_size: u64) -> u64 {
    max_size - max_size / 16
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
fn lock_name(parent: &Path, trace: &Path) -> io::Result<NameLock> {
    let name = identity::hash(&[trace.file_name().unwrap_or_default().as_bytes()]);
    NameLock::take(parent, name)?.ok_or_else(|| {
        io::Error::other(
            "another tracemill record is writing it. Give each its own -o; for ranks, the launcher must set a variable such as PMI_RANK",
        )
    })
}
