//! What a program's file says of how well it can be recorded. The user hears of it before a long run, not after.

use std::env;
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use object::Object;

use crate::shared::program::{self, Linking};

#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Static,
    OtherMachine,
    OtherLibrary,
    SetsId,
    Go,
}

impl Obstacle {
    pub fn of(program: &Path) -> Option<Self> {
        let path = locate(program)?;
        let open = |path: &CStr| {
            let path = Path::new(OsStr::from_bytes(path.to_bytes()));
            path.is_file().then(|| File::open(path).ok())?
        };
        let read_at = |file: &File, offset, buffer: &mut [u8]| file.read_at(buffer, offset).unwrap_or(0);
        match program::linking(&CString::new(path.as_os_str().as_bytes()).ok()?, open, read_at) {
            Linking::Static => Some(Self::Static),
            Linking::OtherMachine => Some(Self::OtherMachine),
            Linking::OtherLibrary => Some(Self::OtherLibrary),
            Linking::Usual if changes_ids(&path) => Some(Self::SetsId),
            Linking::Usual => is_go(&path).then_some(Self::Go),
        }
    }

    /// Whether the program's loader would take offence at our library.
    pub fn forbids_library(self) -> bool {
        matches!(self, Self::OtherMachine | Self::OtherLibrary)
    }

    pub fn warning(self, program: &Path) -> String {
        let reason = match self {
            Self::Static => "is linked statically, so it runs unrecorded. Link it dynamically to record it",
            Self::OtherMachine => "is a 32-bit program, or one for another machine, so it runs unrecorded",
            Self::OtherLibrary => "is linked to musl or another C library than glibc, so it runs unrecorded",
            Self::SetsId => "is set-user-ID or set-group-ID, so it runs unrecorded",
            Self::Go => {
                "is a Go program. Its runtime goes round the C library, so its goroutines and their waits are not recorded"
            }
        };
        format!("{} {reason}", program.display())
    }
}

/// The file that would be run.
fn locate(program: &Path) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if program.as_os_str().as_bytes().contains(&b'/') {
        return Some(program.to_owned()).filter(is_executable);
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(is_executable)
}

fn changes_ids(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| program::changes_ids(file.mode(), file.uid(), file.gid()))
}

fn is_go(path: &Path) -> bool {
    let Ok(file) = File::open(path).map(object::ReadCache::new) else { return false };
    object::File::parse(&file).is_ok_and(|object| object.section_by_name(".go.buildinfo").is_some())
}
