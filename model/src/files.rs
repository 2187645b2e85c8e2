//! Files that share a few handles and one budget of buffers: a run can have more streams than a
//! process may open.

use crate::Place;
use positioned_io::ReadAt;
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

const MOST_HANDLES: usize = 512;
const BUFFER_BUDGET: usize = 16 << 20;
/// With thousands of files every read also opens one, so small buffers may take more than the budget.
const WORTHWHILE_READ: usize = 16 << 10;
const CROWDED_BUDGET: usize = 64 << 20;

/// Half of what the process may open is left for outputs, temporary files and plugins.
static HANDLES: LazyLock<usize> = LazyLock::new(|| {
    #[cfg(unix)]
    let allowed = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let allowed = None;
    allowed.map_or(MOST_HANDLES, |allowed: u64| (allowed / 2).clamp(1, MOST_HANDLES as u64) as usize)
});

/// Why nothing usable can be read from a file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", place.within(file))]
pub struct ReadError {
    pub file: String,
    pub place: Place,
    pub cause: String,
}

#[derive(Clone, Default)]
pub struct FilePool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    handles: Mutex<Handles>,
    streams: AtomicUsize,
    /// Of those, the ones that are not expected to be open while the others are.
    closed_streams: AtomicUsize,
    bytes_read: AtomicU64,
    bytes_known: AtomicU64,
}

/// The flag says that a handle appends.
type HandleKey = (Arc<Path>, bool);

#[derive(Default)]
struct Handles {
    open: HashMap<HandleKey, Arc<File>>,
    oldest_first: VecDeque<HandleKey>,
}

impl FilePool {
    pub fn open(&self, path: &Path) -> Result<InputFile, ReadError> {
        self.open_copy(path, path, &path.display().to_string())
    }

    /// Opens the copy of a pipe or of a compressed file, which messages call by another name.
    pub fn open_copy(&self, path: &Path, original: &Path, name: &str) -> Result<InputFile, ReadError> {
        let original = (original != path).then(|| original.into());
        let mut file = InputFile { pool: self.clone(), path: path.into(), original, name: name.into(), size: 0 };
        let metadata = self.handle(&file.path, false).and_then(|handle| handle.metadata());
        file.size = metadata.map_err(|error| file.error(Place::WholeFile, error))?.len();
        self.0.bytes_known.fetch_add(file.size, Relaxed);
        Ok(file)
    }

    /// Adds to the end of a file, which is made if need be.
    pub fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.handle(&path.into(), true)?.write_all(bytes)
    }

    /// Announces streams that will each keep a buffer. Call it once per stream, not once per pass.
    pub fn add_streams(&self, count: usize) {
        self.0.streams.fetch_add(count, Relaxed);
    }

    /// Says that no more than this fraction of the streams will be read at a time, which leaves more for each.
    pub fn expect_open_together(&self, fraction: f64) {
        let closed = self.0.streams.load(Relaxed) as f64 * (1.0 - fraction).max(0.0);
        self.0.closed_streams.store(closed as usize, Relaxed);
    }

    /// The bytes that one stream may buffer.
    pub fn buffer_size(&self) -> usize {
        self.share_of(BUFFER_BUDGET).max(self.share_of(CROWDED_BUDGET).min(WORTHWHILE_READ)).clamp(512, 128 << 10)
    }

    /// One stream's part of a budget for the whole run.
    pub fn share_of(&self, budget: usize) -> usize {
        budget / (self.0.streams.load(Relaxed) - self.0.closed_streams.load(Relaxed)).max(1)
    }

    /// The bytes read so far, and the size of all the files opened.
    pub fn progress(&self) -> (u64, u64) {
        (self.0.bytes_read.load(Relaxed), self.0.bytes_known.load(Relaxed))
    }

    /// The lock is held for no call to the system, so threads wait for each other no more than the disk makes them.
    fn handle(&self, path: &Arc<Path>, append: bool) -> io::Result<Arc<File>> {
        let locked = || self.0.handles.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (path.clone(), append);
        if let Some(handle) = locked().open.get(&key) {
            return Ok(handle.clone());
        }
        let handle = Arc::new(File::options().read(!append).append(append).create(append).open(path)?);
        let _closed_after_unlocking = locked().add(key, handle.clone());
        Ok(handle)
    }
}

impl Handles {
    /// Returns the handle that it displaces.
    fn add(&mut self, key: HandleKey, handle: Arc<File>) -> Option<Arc<File>> {
        self.open.insert(key.clone(), handle).or_else(|| {
            self.oldest_first.push_back(key);
            let oldest = (self.open.len() > *HANDLES).then(|| self.oldest_first.pop_front())??;
            self.open.remove(&oldest)
        })
    }
}

/// A regular file to read from, cheap to clone.
#[derive(Clone)]
pub struct InputFile {
    pool: FilePool,
    path: Arc<Path>,
    original: Option<Arc<Path>>,
    name: Arc<str>,
    size: u64,
}

impl InputFile {
    pub fn pool(&self) -> &FilePool {
        &self.pool
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where it was before it was unpacked, and so where the files that belong with it lie.
    pub fn original(&self) -> &Path {
        self.original.as_ref().unwrap_or(&self.path)
    }

    /// What messages call it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Its size when it was opened. Nothing past that is read, so all passes see the same.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn error(&self, place: Place, cause: impl ToString) -> ReadError {
        ReadError { file: self.name.to_string(), place, cause: cause.to_string() }
    }

    /// Fills the buffer, or as much of it as the file has left, and returns how much that was.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, ReadError> {
        let length = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if length > 0 {
            let read = |handle: Arc<File>| ReadAt::read_exact_at(&*handle, offset, &mut buffer[..length]);
            let outcome = self.pool.handle(&self.path, false).and_then(read);
            outcome.map_err(|error| self.error(Place::Byte(offset), error))?;
            self.pool.0.bytes_read.fetch_add(length as u64, Relaxed);
        }
        Ok(length)
    }

    /// Up to `length` bytes; never more than the file holds.
    pub fn bytes_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; self.size.saturating_sub(offset).min(length as u64) as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads from the start, unbuffered.
    pub fn reader(&self) -> impl Read + Send + use<> {
        Sequential { file: self.clone(), offset: 0 }
    }
}

struct Sequential {
    file: InputFile,
    offset: u64,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(self.offset, buffer).map_err(|error| io::Error::other(error.cause))?;
        self.offset += length as u64;
        Ok(length)
    }
}
