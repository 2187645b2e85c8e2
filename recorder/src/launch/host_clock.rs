//! One clock for all the `record`s that run on a host at the same time.
//!
//! Two measurements of the cycle counter's rate differ by enough to make a message between ranks
//! arrive before it leaves. So the first to come leaves its own in a file, which the last one removes.
//! Byte 0 of the file is locked to come or to go, and all who use it share a lock on byte 1.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::parts::word_at;
use crate::clock::{self, Scale};
use crate::identity;

const ENTRANCE: i64 = 0;
const USERS: i64 = 1;

pub struct HostClock {
    pub host: u64,
    /// `None` where the kernel's call is used.
    pub scale: Option<Scale>,
    /// This clock and the wall clock, before the program starts.
    pub at_start: [u64; 2],
    shared: Option<(File, PathBuf)>,
}

impl HostClock {
    pub fn share() -> Self {
        let read = |path: &CStr, buffer: &mut [u8]| {
            File::open(OsStr::from_bytes(path.to_bytes())).and_then(|mut file| file.read(buffer)).unwrap_or(0)
        };
        let host = identity::host(read);
        // SAFETY: the call cannot fail.
        let user = unsafe { libc::geteuid() };
        let paths =
            ["/dev/shm", "/tmp"].map(|folder| Path::new(folder).join(format!("tracemill-clock-{user}-{host:x}")));
        let joined = paths.into_iter().find_map(|path| join(&path, user).ok().map(|(file, scale)| (file, path, scale)));
        let mut clock = match joined {
            Some((file, path, scale)) => Self { host, scale, at_start: [0; 2], shared: Some((file, path)) },
            None => Self { host, scale: measure_scale(), at_start: [0; 2], shared: None },
        };
        clock.at_start = clock.with_wall_time();
        clock
    }

    pub fn now(&self) -> u64 {
        self.scale.as_ref().map_or_else(clock::kernel_time, Scale::now)
    }

    /// This clock and the wall clock at one instant: the least disturbed of a few tries.
    pub fn with_wall_time(&self) -> [u64; 2] {
        let attempt = |_| {
            let before = self.now();
            let wall = clock::wall_time();
            let width = self.now().saturating_sub(before);
            (width, [before + width / 2, wall])
        };
        (0..20).map(attempt).min().unwrap_or_default().1
    }

    /// Removes the file if nobody else uses it.
    pub fn leave(&self) {
        if let Some((file, path)) = &self.shared
            && lock(file, ENTRANCE, libc::F_WRLCK, libc::F_OFD_SETLKW).is_ok()
        {
            if is_only_user(file) && file.metadata().is_ok_and(|status| status.nlink() > 0) {
                let _ = fs::remove_file(path);
            }
            for byte in [USERS, ENTRANCE] {
                let _ = lock(file, byte, libc::F_UNLCK, libc::F_OFD_SETLK);
            }
        }
    }
}

impl Drop for HostClock {
    fn drop(&mut self) {
        self.leave();
    }
}

/// `None` unless the kernel trusts the cycle counter to be steady and alike on all cores.
fn measure_scale() -> Option<Scale> {
    let source = fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource").ok()?;
    (source.trim() == "tsc").then(|| Scale::measure(|| std::thread::sleep(Duration::from_millis(5))))?
}

fn join(path: &Path, user: u32) -> io::Result<(File, Option<Scale>)> {
    loop {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?;
        let status = file.metadata()?;
        if status.uid() != user || !status.is_file() || status.nlink() > 1 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        lock(&file, ENTRANCE, libc::F_WRLCK, libc::F_OFD_SETLKW)?;
        if file.metadata()?.nlink() == 0 {
            continue;
        }
        if is_only_user(&file) {
            let words = measure_scale().map_or([0; 3], |scale| scale.to_words());
            file.write_all_at(words.map(u64::to_le_bytes).as_flattened(), 0)?;
        }
        let mut bytes = [0; 24];
        file.read_exact_at(&mut bytes, 0)?;
        lock(&file, USERS, libc::F_RDLCK, libc::F_OFD_SETLK)?;
        lock(&file, ENTRANCE, libc::F_UNLCK, libc::F_OFD_SETLK)?;
        return Ok((file, Scale::from_words([0, 8, 16].map(|offset| word_at(&bytes, offset)))));
    }
}

fn is_only_user(file: &File) -> bool {
    lock(file, USERS, libc::F_WRLCK, libc::F_OFD_SETLK).is_ok()
}

fn lock(file: &File, byte: i64, kind: i32, command: i32) -> io::Result<()> {
    let range = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start: byte, l_len: 1, l_pid: 0 };
    // SAFETY: the descriptor is open, and the range is valid.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &range) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
