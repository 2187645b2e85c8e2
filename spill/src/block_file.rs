//! A temporary file of blocks of bytes. Whoever writes a block remembers where it lies.

use crate::failure;
use positioned_io::{ReadAt, WriteAt};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use tracemill_model::{FilePool, InputFile};

/// Where some bytes lie in a file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub length: u64,
}

/// Several threads may use it at once. The file is made at the first write, so a small run needs no disk.
/// By default it lies in `TMPDIR` and has no name, and so goes away however the process ends.
#[derive(Default)]
pub struct BlockFile {
    /// All before this offset has been given out.
    end: AtomicU64,
    storage: Storage,
}

enum Storage {
    Nameless(Nameless),
    Named(Named),
}

impl Default for Storage {
    fn default() -> Self {
        Self::Nameless(Nameless::default())
    }
}

impl BlockFile {
    /// Makes the file now, for an owner that would rather fail before a long job than after it.
    pub fn create() -> io::Result<Self> {
        let nameless = Nameless::default();
        nameless.file().map_err(|cause| failure(None, cause))?;
        Ok(Self { end: AtomicU64::new(0), storage: Storage::Nameless(nameless) })
    }

    /// A file that one process writes and that any may then read. No write may follow the first read.
    /// Errors name the `shared_folder`, as [`failure`] does.
    pub fn named(path: PathBuf, shared_folder: Option<PathBuf>, pool: FilePool) -> Self {
        let named = Named { path, shared_folder, pool, opened: OnceLock::new() };
        Self { end: AtomicU64::new(0), storage: Storage::Named(named) }
    }

    /// How many bytes this process has appended or reserved.
    pub fn size(&self) -> u64 {
        self.end.load(Relaxed)
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<Extent> {
        let extent = self.reserve(bytes.len() as u64);
        self.write(extent.offset, bytes)?;
        Ok(extent)
    }

    /// Adds the bytes of a block, or of any part of one, to the end of `out`.
    pub fn read(&self, extent: Extent, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.reserve_exact(extent.length as usize);
        out.resize(start + extent.length as usize, 0);
        let outcome = match &self.storage {
            Storage::Nameless(file) => file.read(extent.offset, &mut out[start..]),
            Storage::Named(file) => file.read(extent.offset, &mut out[start..]),
        };
        outcome.map_err(|cause| self.failure(cause))
    }

    /// Gives out room at the end, for a block that may be written more than once.
    pub(crate) fn reserve(&self, length: u64) -> Extent {
        Extent { offset: self.end.fetch_add(length, Relaxed), length }
    }

    pub(crate) fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let outcome = match &self.storage {
            Storage::Nameless(file) => file.write(offset, bytes),
            Storage::Named(file) => file.write(offset, bytes),
        };
        outcome.map_err(|cause| self.failure(cause))
    }

    /// Forgets all blocks, so that their room is used again.
    pub(crate) fn clear(&mut self) {
        *self.end.get_mut() = 0;
    }

    fn failure(&self, cause: io::Error) -> io::Error {
        match &self.storage {
            Storage::Nameless(_) => failure(None, cause),
            Storage::Named(file) => failure(file.shared_folder.as_deref(), cause),
        }
    }
}

#[derive(Default)]
struct Nameless {
    file: OnceLock<File>,
    /// A write moves the file's cursor, so writers take turns. Readers do not use the cursor.
    cursor: Mutex<()>,
}

impl Nameless {
    fn file(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = tempfile::tempfile()?;
        Ok(self.file.get_or_init(|| file))
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file()?;
        let _turn = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        ReadAt::read_exact_at(self.file()?, offset, buffer)
    }
}

struct Named {
    path: PathBuf,
    shared_folder: Option<PathBuf>,
    /// A job can have more ranks, each with its file, than a process may open files.
    pool: FilePool,
    opened: OnceLock<InputFile>,
}

impl Named {
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // The file is opened and closed each time, since closing is what shows the bytes to another machine.
        let mut file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        WriteAt::write_all_at(&mut file, offset, bytes)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let file = match self.opened.get() {
            Some(file) => file,
            None => {
                let file = self.pool.open(&self.path).map_err(io::Error::other)?;
                self.opened.get_or_init(|| file)
            }
        };
        let length = file.read_at(offset, buffer).map_err(io::Error::other)?;
        if length < buffer.len() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_file_is_read_by_another_owner() {
        let folder = tempfile::tempdir().unwrap();
        let open = || BlockFile::named(folder.path().join("blocks"), None, FilePool::default());
        let writer = open();
        let [first, second] = ["one", "three"].map(|text| writer.append(text.as_bytes()).unwrap());
        let reader = open();
        let mut bytes = Vec::new();
        reader.read(second, &mut bytes).unwrap();
        reader.read(first, &mut bytes).unwrap();
        assert_eq!(bytes, b"threeone");
        assert!(reader.read(Extent { length: 6, ..second }, &mut bytes).is_err());
    }

    #[test]
    fn an_error_names_the_folder_and_the_cause() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("absent/blocks");
        let cause = File::open(&path).unwrap_err().to_string();
        let file = BlockFile::named(path, Some("shared".into()), FilePool::default());
        let message = file.append(b"one").err().unwrap().to_string();
        assert_eq!(message, format!("cannot use a temporary file in shared, which all ranks must share: {cause}"));
    }
}
