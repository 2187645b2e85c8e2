//! Temporary folders that the next run clears if their owner was killed.
//!
//! A process cannot clean up after SIGKILL, but the kernel releases its locks. So the owner of a folder keeps it
//! locked, and whoever makes a folder first removes those beside it that nobody holds. A process id in the name
//! would not do: ids are used again, and mean nothing in another container.

#[cfg(unix)]
mod name_lock;
#[cfg(unix)]
mod ownership;

#[cfg(unix)]
pub use name_lock::NameLock;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PREFIX: &str = ".tracemill-";
/// A name ends with this many random letters and digits.
const RANDOM_LENGTH: usize = 6;
const MOST_ATTEMPTS: usize = 100;
const REMOVAL_PAUSE: Duration = Duration::from_millis(10);

/// A temporary folder. Dropping this does not remove it, since a forked child may still be at work there.
///
/// Once this process and its forked children have all dropped it or ended, the folder counts as abandoned.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// The folder's own descriptor, which holds the lock. There is none where locks do not work.
    _lock: Option<File>,
}

impl Folder {
    /// Removes the abandoned folders in `parent`, and makes a new one there.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        // The owner may change its directory, and an empty parent stands for the current one.
        let parent = std::path::absolute(parent.join("."))?;
        #[cfg(unix)]
        {
            let prefix = ownership::prefix_in(&parent)?;
            ownership::remove_abandoned(&parent, &prefix);
            for _ in 0..MOST_ATTEMPTS {
                let path = make_folder(&parent, &prefix)?;
                match ownership::claim(&path) {
                    Ok(Some(lock)) => return Ok(Self { path, _lock: Some(lock) }),
                    // Another run saw the folder before it was locked, and removes it.
                    Ok(None) => {}
                    Err(_) => {
                        let _ = fs::remove_dir(&path);
                        break;
                    }
                }
            }
        }
        // Without a lock the folder would look abandoned, so it gets a name that no other run clears.
        Ok(Self { path: make_folder(&parent, PREFIX)?, _lock: None })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folder with all in it, if it is still there.
    ///
    /// This tries for up to a second: a writer may add a file meanwhile, and NFS and FUSE release closed files late.
    pub fn remove(&self) {
        for _ in 0..MOST_ATTEMPTS {
            if fs::remove_dir_all(&self.path).is_ok() || self.path.symlink_metadata().is_err() {
                return;
            }
            std::thread::sleep(REMOVAL_PAUSE);
        }
    }
}

fn make_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    for _ in 0..MOST_ATTEMPTS {
        let random: String = std::iter::repeat_with(fastrand::alphanumeric).take(RANDOM_LENGTH).collect();
        let path = parent.join(format!("{prefix}{random}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            outcome => return outcome.map(|()| path),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

#[cfg(all(test, unix))]
mod tests;
