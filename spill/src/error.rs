//! The one error of every temporary file.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Names the folder and the cause. The folder is `TMPDIR`, unless the ranks of an MPI job share another.
#[cold]
pub fn failure(shared_folder: Option<&Path>, cause: impl Display) -> io::Error {
    let folder = match shared_folder {
        Some(folder) => format!("{}, which all ranks must share", folder.display()),
        None => format!("{} (TMPDIR says where)", std::env::temp_dir().display()),
    };
    io::Error::other(format!("cannot use a temporary file in {folder}: {cause}"))
}
