//! Keeps what one step leaves for the next: a little in memory, and the rest in a file for each rank.

use crate::scratch::Scratch;
use crate::team::Team;
use anyhow::{Context, Result, anyhow, ensure};
use positioned_io::WriteAt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tracemill_model::{FilePool, InputFile};

const BYTES_IN_MEMORY: usize = 2 << 20;

/// A given folder, or else one in `TMPDIR` that is only made if it is needed.
pub struct Folder {
    given: Option<PathBuf>,
    own: OnceLock<std::io::Result<Scratch>>,
}

impl Folder {
    pub fn new(given: Option<PathBuf>) -> Self {
        Self { given, own: OnceLock::new() }
    }

    pub fn path(&self) -> Result<&Path> {
        if let Some(given) = &self.given {
            return Ok(given);
        }
        let own = self.own.get_or_init(|| Scratch::new_in(&std::env::temp_dir())).as_ref();
        own.map(Scratch::path).map_err(|error| anyhow!("{}: {error}", self.cannot_use()))
    }

    fn cannot_use(&self) -> String {
        match self.given.as_deref().and_then(Path::parent) {
            Some(shared) => format!("cannot use a temporary file in {}, which all ranks must share", shared.display()),
            None => "cannot use a temporary file for the run's messages and collectives (TMPDIR says where)".into(),
        }
    }
}

/// Whole items, one after another.
#[derive(Serialize, Deserialize)]
pub enum Block {
    Inline(Box<[u8]>),
    InFile { rank: u32, offset: u64, length: u32 },
}

/// All is written in one step, and read in later ones.
pub struct Store {
    name: String,
    folder: Arc<Folder>,
    rank: usize,
    inline_bytes: AtomicUsize,
    file_bytes: AtomicU64,
    pool: FilePool,
    /// By rank.
    files: Vec<OnceLock<InputFile>>,
}

impl Store {
    pub fn new(name: &str, folder: &Arc<Folder>, team: Team) -> Self {
        Self {
            name: name.into(),
            folder: folder.clone(),
            rank: team.rank(),
            // Every rank gets a copy of what is inline.
            inline_bytes: AtomicUsize::new(BYTES_IN_MEMORY - BYTES_IN_MEMORY / team.size()),
            file_bytes: AtomicU64::new(0),
            pool: FilePool::default(),
            files: vec![OnceLock::new(); team.size()],
        }
    }

    fn path(&self, rank: usize) -> Result<PathBuf> {
        Ok(self.folder.path()?.join(format!("{}-{rank}", self.name)))
    }

    /// Empties the buckets. Returns the block of each that held something.
    pub fn put(&self, buckets: &mut Buckets) -> Result<Vec<(usize, Block)>> {
        let bytes = std::mem::take(&mut buckets.bytes);
        let filled = buckets.lists.iter_mut().map(std::mem::take).enumerate().filter(|(_, list)| !list.is_empty());
        if self.inline_bytes.fetch_add(bytes, Relaxed) + bytes <= BYTES_IN_MEMORY || bytes == 0 {
            return Ok(filled.map(|(bucket, list)| (bucket, Block::Inline(list.into()))).collect());
        }
        let start = self.file_bytes.fetch_add(bytes as u64, Relaxed);
        let mut joined = Vec::with_capacity(bytes);
        let mut blocks = Vec::new();
        for (bucket, list) in filled {
            let offset = start + joined.len() as u64;
            blocks.push((bucket, Block::InFile { rank: self.rank as u32, offset, length: list.len().try_into()? }));
            joined.extend(list);
        }
        // Opened and closed each time, since closing is what shows it to another machine.
        let file = File::options().write(true).create(true).truncate(false).open(self.path(self.rank)?);
        file.and_then(|mut file| file.write_all_at(start, &joined)).with_context(|| self.folder.cannot_use())?;
        Ok(blocks)
    }

    /// Adds up to `most` bytes of a block to `out`, and returns how many it did.
    fn read(&self, block: &Block, skip: usize, most: usize, out: &mut Vec<u8>) -> Result<usize> {
        let start = out.len();
        match *block {
            Block::Inline(ref bytes) => out.extend_from_slice(&bytes[skip..bytes.len().min(skip + most)]),
            Block::InFile { rank, offset, length } => {
                out.resize(start + most.min(length as usize - skip), 0);
                let read = self
                    .file(rank as usize)
                    .and_then(|file| Ok(file.read_at(offset + skip as u64, &mut out[start..])?));
                ensure!(read.with_context(|| self.folder.cannot_use())? == out.len() - start, self.folder.cannot_use());
            }
        }
        Ok(out.len() - start)
    }

    fn file(&self, rank: usize) -> Result<&InputFile> {
        if let Some(file) = self.files[rank].get() {
            return Ok(file);
        }
        let file = self.pool.open(&self.path(rank)?)?;
        Ok(self.files[rank].get_or_init(|| file))
    }

    pub fn items<'a>(&'a self, blocks: &'a [Block], buffer_size: usize) -> Items<'a> {
        Items { store: self, blocks, read: 0, buffer: Vec::new(), used: 0, buffer_size }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // The folder goes later anyway, but this makes room for the output. Rank 0 is the last to read.
        if self.rank == 0 && (*self.file_bytes.get_mut() > 0 || self.files.len() > 1) {
            (0..self.files.len()).for_each(|rank| drop(self.path(rank).map(std::fs::remove_file)));
        }
    }
}

/// Lists of encoded items that are yet to be stored.
pub struct Buckets {
    lists: Vec<Vec<u8>>,
    pub bytes: usize,
}

impl Buckets {
    pub fn new(count: usize) -> Self {
        Self { lists: vec![Vec::new(); count], bytes: 0 }
    }

    pub fn is_empty(&self, bucket: usize) -> bool {
        self.lists[bucket].is_empty()
    }

    #[inline]
    pub fn add(&mut self, bucket: usize, item: &impl Serialize) -> Result<()> {
        let list = &mut self.lists[bucket];
        let before = list.len();
        postcard::to_io(item, &mut *list)?;
        self.bytes += list.len() - before;
        Ok(())
    }
}

/// Reads the items of some blocks. It has a buffer only between the first and the last.
pub struct Items<'a> {
    store: &'a Store,
    blocks: &'a [Block],
    /// Of the first block.
    read: usize,
    buffer: Vec<u8>,
    used: usize,
    buffer_size: usize,
}

impl Items<'_> {
    /// As a [`Source`](super::merge::Source).
    #[inline]
    pub fn read_into<T: DeserializeOwned>(&mut self, place: &mut Option<T>) -> Result<()> {
        loop {
            let mut decoder = postcard::Deserializer::from_bytes(&self.buffer[self.used..]);
            let error = match T::deserialize(&mut decoder) {
                Ok(item) => {
                    *place = Some(item);
                    self.used = self.buffer.len() - decoder.finalize()?.len();
                    return Ok(());
                }
                Err(error) => error,
            };
            if error != postcard::Error::DeserializeUnexpectedEnd || !self.refill()? {
                *place = None;
                return if self.buffer.is_empty() {
                    Ok(())
                } else {
                    Err(error).context(self.store.folder.cannot_use())
                };
            }
        }
    }

    /// Says whether there was more.
    #[cold]
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        while let [block, later @ ..] = self.blocks {
            let most = self.buffer_size.max(self.buffer.len());
            match self.store.read(block, self.read, most, &mut self.buffer)? {
                0 => (self.blocks, self.read) = (later, 0),
                length => {
                    self.read += length;
                    return Ok(true);
                }
            }
        }
        self.buffer.shrink_to_fit();
        Ok(false)
    }
}
