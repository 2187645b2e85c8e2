//! Keeps two runs from writing one file, by a `flock` on an empty file beside it.
//!
//! A killed run leaves that file. Its folder names it, so whoever clears the folder clears the file too. Looking at
//! every such file instead would make each rank of a job open those of all the others.

use crate::PREFIX;
use rustix::fs::FlockOperation;
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SUFFIX: &str = ".lock";
/// The file in a folder that holds the path of its owner's lock.
const NOTE: &str = "name-lock";
const MOST_ATTEMPTS: usize = 1000;
const PAUSE: Duration = Duration::from_millis(1);

/// The right to write a file. It lasts until this is released or dropped, or its process and the forked ones end.
#[derive(Debug)]
pub struct NameLock {
    file: File,
    path: PathBuf,
}

impl NameLock {
    /// `name` stands for the file's name in `parent`, an absolute path. There is no lock to return if another holds it.
    pub fn take(parent: &Path, name: u64) -> io::Result<Option<Self>> {
        let path = parent.join(format!("{PREFIX}{name:016x}{SUFFIX}"));
        for _ in 0..MOST_ATTEMPTS {
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            // Where the file system has no locks, we go on without.
            let is_refused = |manner| rustix::fs::flock(&file, manner) == Err(Errno::WOULDBLOCK);
            if !is_refused(FlockOperation::NonBlockingLockExclusive) {
                // Its last holder may have removed the file since we opened it.
                if is_at(&file, &path) {
                    return Ok(Some(Self { file, path }));
                }
            } else if is_refused(FlockOperation::NonBlockingLockShared) {
                break;
            } else {
                // Another run is only clearing the file.
                drop(file);
                std::thread::sleep(PAUSE);
            }
        }
        Ok(None)
    }

    /// Has the lock's file cleared with this folder, if both are abandoned.
    pub fn note_in(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(NOTE), self.path.as_os_str().as_bytes())
    }

    /// Lets another run take the name.
    pub fn release(&self) {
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

/// Removes the lock's file that an abandoned folder names, unless a later run holds it.
pub(crate) fn remove_noted_in(folder: &Path) {
    let Ok(note) = fs::read(folder.join(NOTE)) else { return };
    let path = Path::new(OsStr::from_bytes(&note));
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    // A shared lock tells a run that wants the name that we do not.
    if name.starts_with(PREFIX)
        && name.ends_with(SUFFIX)
        && let Ok(file) = File::open(path)
        && rustix::fs::flock(&file, FlockOperation::NonBlockingLockShared).is_ok()
        && is_at(&file, path)
    {
        let _ = fs::remove_file(path);
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino()))
}
