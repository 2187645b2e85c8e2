//! Opens an object, and the files into which its debug information was split.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSection};
use tracemill_formats::shared::compression::Packed;

use crate::identity;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub type Elf = object::File<'static>;

/// The file stays mapped for the moment that is left to this process.
pub fn open(path: &Path) -> Option<Elf> {
    // SAFETY: linkers replace a file, and do not write into it.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
    Elf::parse(&Box::leak(Box::new(bytes))[..]).ok()
}

pub fn fingerprint(path: &Path, object: &Elf) -> Option<u64> {
    let status = path.metadata().ok()?;
    Some(identity::fingerprint(object.build_id().ok()?, status.len(), status.mtime(), status.mtime_nsec() as u32))
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

/// Asks the servers in `DEBUGINFOD_URLS`, if there are any and their client is installed. It keeps what it has fetched.
fn from_debuginfod(id: &[u8]) -> Option<PathBuf> {
    std::env::var_os("DEBUGINFOD_URLS").filter(|servers| !servers.is_empty())?;
    let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let found = Command::new("debuginfod-find").args(["debuginfo", &id]).stdin(Stdio::null()).output().ok()?;
    found.status.success().then(|| OsStr::from_bytes(found.stdout.trim_ascii_end()).into())
}

/// Looks where gdb does: by build id, for the name in `.gnu_debuglink`, and at last on a server.
pub fn separate_debug_file(path: &Path, object: &Elf) -> Option<(PathBuf, Elf)> {
    let id = object.build_id().ok()?;
    let folder = path.parent()?;
    let link = object.gnu_debuglink().ok().flatten();
    let folders = [folder.into(), folder.join(".debug"), Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").ok()?)];
    let linked = folders.into_iter().filter_map(|folder| Some(folder.join(OsStr::from_bytes(link?.0))));
    let belongs = |candidate: &Path, file: &Elf| match id {
        Some(_) => file.build_id() == Ok(id),
        None => std::fs::read(candidate).is_ok_and(|bytes| link.is_some_and(|link| link.1 == crc32fast::hash(&bytes))),
    };
    let fetched = id.filter(|_| !object.has_debug_symbols()).into_iter().filter_map(from_debuginfod);
    let candidates = id.and_then(by_build_id).into_iter().chain(linked).chain(fetched);
    candidates
        .filter(|candidate| candidate != path)
        .find_map(|candidate| open(&candidate).filter(|file| belongs(&candidate, file)).map(|file| (candidate, file)))
}

/// What `dwz` has moved out of a package's debug files, because they share it.
pub fn supplement(path: &Path, object: &Elf) -> Option<Elf> {
    let (name, id) = object.gnu_debugaltlink().ok()??;
    let named = path.canonicalize().ok()?.parent()?.join(OsStr::from_bytes(name));
    let mut candidates = [named].into_iter().chain(by_build_id(id)).chain([id].into_iter().filter_map(from_debuginfod));
    candidates.find_map(|path| open(&path).filter(|file| file.build_id() == Ok(Some(id))))
}

/// The symbols that Fedora and its relatives leave in a stripped object, as a compressed object of their own.
pub fn packed_symbols(object: &Elf) -> Option<Elf> {
    let packed = object.section_by_name(".gnu_debugdata")?.data().ok()?;
    let mut bytes = Vec::new();
    Packed::Xz.unpack(packed, &mut bytes).ok()?;
    Elf::parse(&bytes.leak()[..]).ok()
}
