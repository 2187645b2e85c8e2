//! Puts the embedded library where the dynamic loader can take it from.

use std::ffi::CString;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tracemill_scratch::Folder;

use crate::Error;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/inject.so"));

pub struct Library {
    pub path: PathBuf,
    /// The temporary folder that holds it, if the cache does not.
    folder: Option<Folder>,
}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            folder.remove();
        }
    }
}

/// The user's cache is the better place: a process that outlives the recording may still start others.
pub fn install() -> Result<Library, Error> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    if let Some(Ok(path)) = cache.map(|cache| install_in(&cache.join("tracemill"))) {
        return Ok(Library { path, folder: None });
    }
    let temporary = |parent: &Path| {
        let folder = Folder::new_in(parent)?;
        let private = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
        let path = private.and_then(|()| install_in(folder.path())).inspect_err(|_| folder.remove())?;
        Ok(Library { path, folder: Some(folder) })
    };
    temporary(&env::temp_dir())
        .or_else(|error: io::Error| temporary(Path::new("/tmp")).map_err(|_| error))
        .map_err(super::cannot_write(&env::temp_dir()))
}

fn install_in(folder: &Path) -> io::Result<PathBuf> {
    if !folder.is_absolute() || folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold this path; set XDG_CACHE_HOME"));
    }
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if !is_private_and_executable(folder)? {
        return Err(io::Error::other("the folder is shared or forbids execution; set XDG_CACHE_HOME"));
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(LIBRARY);
    let path = folder.join(format!("recorder-{:016x}.so", hasher.finish()));
    if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        let staging = Folder::new_in(folder)?;
        let staged = staging.path().join("recorder.so");
        let written = fs::write(&staged, LIBRARY).and_then(|()| fs::rename(&staged, &path));
        staging.remove();
        written?;
    }
    Ok(path)
}

fn is_private_and_executable(folder: &Path) -> io::Result<bool> {
    let metadata = fs::metadata(folder)?;
    let path = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the path ends with a NUL, and zeroes are a valid `statvfs`.
    let (user, mount) = unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut mount);
        (libc::geteuid(), mount)
    };
    Ok(metadata.uid() == user && metadata.mode() & 0o022 == 0 && mount.f_flag & libc::ST_NOEXEC == 0)
}
