//! Compresses the large chunks of the parts while the program runs, and gives their room back.
//!
//! The blocks of a chunk go to the end of one file in the folder. Only then does the chunk's head say where they are, and only
//! after that are its events dropped. So the folder holds every event, whenever we are killed.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tracemill_formats::recording::{Block, encode};

use super::parts::{self, Chunk, FoundChunk, word_at};
use crate::part::{self, ChunkHead, Session};

const FILE_NAME: &str = "compressed";
const PERIOD: Duration = Duration::from_millis(50);
/// A smaller recording is left alone until the program has ended.
const FIRST_SIZE: u64 = 32 << 20;
const SMALLEST_CHUNK: u64 = 256 << 10;
/// A thread may yet change an event of the chunk before its present one.
const CHUNKS_LEFT_ALONE: usize = 2;

/// What has been seen of one part.
#[derive(Default)]
struct Progress {
    searched_until: u64,
    /// By thread, its large chunks that are not compressed, oldest first.
    waiting: BTreeMap<u64, Vec<Chunk>>,
}

struct Compressor<'a> {
    folder: &'a Path,
    session: &'a Session,
    parts: HashMap<PathBuf, Progress>,
    /// The length of our file. With none, the file system has refused something, and we have stopped.
    length: Option<u64>,
}

/// Until `has_ended` says so. It waits for at most the time that it is given.
pub fn run(folder: &Path, mut has_ended: impl FnMut(Duration) -> bool) {
    let Ok(mapping) = parts::open(&folder.join(part::SESSION_FILE)).and_then(|file| memmap2::MmapRaw::map_raw(&file))
    else {
        return;
    };
    // SAFETY: the file is a session, which consists of atomics, and stays mapped until we return.
    let session = unsafe { &*mapping.as_ptr().cast::<Session>() };
    while session.size.load(Relaxed) < FIRST_SIZE.min(session.size_limit.load(Relaxed) / 4) {
        if has_ended(PERIOD) {
            return;
        }
    }
    let compressor = Mutex::new(Compressor { folder, session, parts: HashMap::new(), length: Some(0) });
    let step = || compressor.lock().unwrap_or_else(PoisonError::into_inner).compress_one();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // This one only uses cores that the program leaves idle.
        let helper = std::thread::Builder::new().spawn_scoped(scope, || {
            // SAFETY: the call concerns this thread alone.
            unsafe { libc::nice(19) };
            while !is_over.load(Relaxed) {
                if !step() {
                    std::thread::park_timeout(PERIOD);
                }
            }
        });
        // To take a core from the program is better than to stop recording it.
        let is_urgent = || session.size.load(Relaxed) > session.size_limit.load(Relaxed) / 2;
        while !has_ended(if is_urgent() && step() { Duration::ZERO } else { PERIOD }) {}
        is_over.store(true, Relaxed);
        helper.iter().for_each(|helper| helper.thread().unpark());
    });
}

impl Compressor<'_> {
    /// Says whether there was one to do.
    fn compress_one(&mut self) -> bool {
        let Some(length) = self.length else { return false };
        let Some((path, chunk)) = self.next_chunk().or_else(|| self.search().ok().and_then(|()| self.next_chunk()))
        else {
            return false;
        };
        self.length = self.compress(&path, chunk, length).ok();
        true
    }

    fn next_chunk(&mut self) -> Option<(PathBuf, Chunk)> {
        self.parts.iter_mut().find_map(|(path, progress)| {
            let chunks = progress.waiting.values_mut().find(|chunks| chunks.len() > CHUNKS_LEFT_ALONE)?;
            Some((path.clone(), chunks.remove(0)))
        })
    }

    fn search(&mut self) -> io::Result<()> {
        for path in parts::paths(self.folder)? {
            let length = path.metadata()?.len();
            let is_due = |searched_until: u64| length >= searched_until + 2 * part::LARGEST_CHUNK as u64;
            if !is_due(self.parts.get(&path).map_or(0, |progress| progress.searched_until)) {
                continue;
            }
            let file = File::open(&path)?;
            let progress = self.parts.entry(path).or_default();
            for FoundChunk { thread, chunk, extent, .. } in parts::find_chunks(&file, progress.searched_until..length)?
            {
                progress.searched_until = extent.end;
                if extent.end - extent.start >= SMALLEST_CHUNK && ![part::DEFINITIONS, part::TALLIES].contains(&thread)
                {
                    progress.waiting.entry(thread).or_default().push(chunk);
                }
            }
        }
        Ok(())
    }

    /// Gives the new length of our file.
    fn compress(&self, path: &Path, chunk: Chunk, length: u64) -> io::Result<u64> {
        let file = parts::open(path)?;
        let head = chunk.start - size_of::<ChunkHead>() as u64;
        // The chunk may have been in use when it was found.
        let mut events =
            vec![0; parts::read_at::<ChunkHead>(&file, head)?.used.into_inner().min(parts::MOST_USED) as usize];
        file.read_exact_at(&mut events, chunk.start)?;
        let mut stored = vec![0; 8];
        encode(parts::events(&events), |block| {
            stored.extend([block.first_time, block.bytes.len() as u64].map(u64::to_le_bytes).as_flattened());
            stored.extend(block.bytes);
            Ok(())
        })?;
        let size = stored.len() as u64;
        stored[..8].copy_from_slice(&(size - 8).to_le_bytes());
        let ours = File::options().create(true).truncate(false).write(true).open(self.folder.join(FILE_NAME))?;
        ours.write_all_at(&stored, length)?;
        file.write_all_at(&(length + 8).to_le_bytes(), head + offset_of!(ChunkHead, compressed_at) as u64)?;
        let freed = give_back(&file, chunk.start..chunk.start + events.len() as u64)?;
        self.session.size.fetch_sub(freed.saturating_sub(size), Relaxed);
        Ok(length + size)
    }
}

/// Frees the whole pages in a stretch of a file, and gives their size.
pub fn give_back(file: &File, stretch: Range<u64>) -> io::Result<u64> {
    const PAGE: u64 = part::BLOCK as u64;
    let start = stretch.start.next_multiple_of(PAGE);
    let size = (stretch.end - stretch.end % PAGE).saturating_sub(start);
    let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open.
    let has_failed = size > 0 && unsafe { libc::fallocate(file.as_raw_fd(), punch, start as i64, size as i64) } != 0;
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(size) }
}

/// The blocks of a chunk, from where its head says that they are. `frees` gives their room back.
pub fn blocks_at(folder: &Path, offset: u64, frees: bool) -> io::Result<Vec<Block>> {
    let file = parts::open(&folder.join(FILE_NAME))?;
    let mut size = [0; 8];
    file.read_exact_at(&mut size, offset.saturating_sub(8))?;
    let mut stored = vec![0; u64::from_le_bytes(size).min(2 * parts::MOST_USED) as usize];
    file.read_exact_at(&mut stored, offset)?;
    if frees {
        give_back(&file, offset..offset + stored.len() as u64)?;
    }
    let mut blocks = Vec::new();
    let mut rest = &stored[..];
    while let Some((head, after)) = rest.split_at_checked(16) {
        let (bytes, after) = after.split_at_checked(word_at(head, 8) as usize).ok_or(io::ErrorKind::InvalidData)?;
        blocks.push(Block { first_time: word_at(head, 0), bytes: bytes.to_vec() });
        rest = after;
    }
    Ok(blocks)
}
