//! Tells a live run's folder from a dead run's, by a `flock` on the folder itself.
//!
//! A lock file inside would be open while the folder is removed, which NFS answers by keeping both.

use crate::{PREFIX, RANDOM_LENGTH, name_lock};
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// How the names begin of those folders in `parent` whose locks this process can see.
///
/// The lock on a folder is known only to one kernel, and there only through one mount of a network or FUSE file
/// system. So the name holds a hash of the boot and of the device.
pub fn prefix_in(parent: &Path) -> io::Result<String> {
    let host_name = |_| rustix::system::uname().nodename().to_bytes().to_vec();
    let mut hasher = DefaultHasher::new();
    fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(host_name).hash(&mut hasher);
    parent.metadata()?.dev().hash(&mut hasher);
    Ok(format!("{PREFIX}{:016x}-", hasher.finish()))
}

/// Locks a folder. There is no lock to return if another holds it, or if the folder has gone.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        opened => File::from(opened?),
    };
    match rustix::fs::flock(&folder, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => return Ok(None),
        locked => locked?,
    }
    // The lock's last holder may have removed the folder since we opened it.
    let is_still_there = match (path.symlink_metadata(), folder.metadata()) {
        (Ok(named), Ok(locked)) => named.ino() == locked.ino(),
        _ => false,
    };
    Ok(is_still_there.then_some(folder))
}

/// Removes this user's folders that nobody holds. What cannot be removed is left for a later run.
pub fn remove_abandoned(parent: &Path, prefix: &str) {
    let Ok(entries) = parent.read_dir() else { return };
    let user = rustix::process::geteuid().as_raw();
    for entry in entries.flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(prefix));
        if random.is_some_and(|random| random.len() == RANDOM_LENGTH)
            && entry.metadata().is_ok_and(|metadata| metadata.uid() == user)
            && let Ok(Some(_lock)) = claim(&entry.path())
        {
            name_lock::remove_noted_in(&entry.path());
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
