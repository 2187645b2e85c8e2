//! Keeps what one step leaves for the next: a little in memory, and the rest in a file for each rank.

use crate::scratch::Scratch;
use crate::team::Team;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tracemill_model::FilePool;
use tracemill_spill::budget::SHARD_INLINE_BYTES;
use tracemill_spill::{BlockFile, Encoded, Extent, Items, encode, failure};

/// A given folder, or else one in `TMPDIR` that is only made if it is needed.
pub struct Folder {
    given: Option<PathBuf>,
    own: OnceLock<io::Result<Scratch>>,
}

impl Folder {
    pub fn new(given: Option<PathBuf>) -> Self {
        Self { given, own: OnceLock::new() }
    }

    pub fn path(&self) -> io::Result<&Path> {
        if let Some(given) = &self.given {
            return Ok(given);
        }
        let own = self.own.get_or_init(|| Scratch::new_in(&std::env::temp_dir())).as_ref();
        own.map(Scratch::path).map_err(|error| failure(None, error))
    }

    /// The folder that the user knows, in which the given one was made.
    fn shared(&self) -> Option<&Path> {
        self.given.as_deref().and_then(Path::parent)
    }
}

/// Whole items, one after another.
#[derive(Serialize, Deserialize)]
pub enum Block {
    Inline(Box<[u8]>),
    InFile { rank: u32, extent: Extent },
}

/// All is written in one step, and read in later ones.
pub struct Store {
    name: String,
    folder: Arc<Folder>,
    rank: usize,
    /// All that was put so far. Blocks stay in memory until this passes the budget.
    inline_bytes: AtomicUsize,
    pool: FilePool,
    /// By rank. A rank writes its own, and reads them all.
    files: Vec<OnceLock<Box<BlockFile>>>,
}

impl Store {
    pub fn new(name: &str, folder: &Arc<Folder>, team: Team) -> Self {
        Self {
            name: name.into(),
            folder: folder.clone(),
            rank: team.rank(),
            // Every rank gets a copy of what is inline, so each has only its share of the budget.
            inline_bytes: AtomicUsize::new(SHARD_INLINE_BYTES - SHARD_INLINE_BYTES / team.size()),
            pool: FilePool::default(),
            files: (0..team.size()).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Empties the buckets. Returns the block of each that held something.
    pub fn put(&self, buckets: &mut Buckets) -> Result<Vec<(usize, Block)>> {
        let bytes = std::mem::take(&mut buckets.bytes);
        let filled = buckets.lists.iter_mut().map(std::mem::take).enumerate().filter(|(_, list)| !list.is_empty());
        if self.inline_bytes.fetch_add(bytes, Relaxed) + bytes <= SHARD_INLINE_BYTES || bytes == 0 {
            return Ok(filled.map(|(bucket, list)| (bucket, Block::Inline(list.into()))).collect());
        }
        // There may be a thousand small lists, so they go to the file in one write.
        let mut joined = Vec::with_capacity(bytes);
        let mut lengths = Vec::new();
        for (bucket, list) in filled {
            lengths.push((bucket, list.len() as u64));
            joined.extend(list);
        }
        let mut offset = self.file(self.rank)?.append(&joined)?.offset;
        let mut blocks = Vec::with_capacity(lengths.len());
        for (bucket, length) in lengths {
            blocks.push((bucket, Block::InFile { rank: self.rank as u32, extent: Extent { offset, length } }));
            offset += length;
        }
        Ok(blocks)
    }

    pub fn items<'a>(&'a self, blocks: &'a [Block], buffer_size: usize) -> Items<BlockBytes<'a>> {
        Items::new(BlockBytes { store: self, blocks, read: 0 }, buffer_size)
    }

    /// Adds up to `most` bytes of a block to `out`, and returns how many it did.
    fn read(&self, block: &Block, skip: usize, most: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let start = out.len();
        match *block {
            Block::Inline(ref bytes) => out.extend_from_slice(&bytes[skip..bytes.len().min(skip + most)]),
            Block::InFile { rank, extent: Extent { offset, length } } => {
                let part = Extent { offset: offset + skip as u64, length: (length - skip as u64).min(most as u64) };
                self.file(rank as usize)?.read(part, out)?;
            }
        }
        Ok(out.len() - start)
    }

    fn file(&self, rank: usize) -> io::Result<&BlockFile> {
        if let Some(file) = self.files[rank].get() {
            return Ok(file);
        }
        let file = BlockFile::named(self.path(rank)?, self.folder.shared().map(Path::to_owned), self.pool.clone());
        Ok(self.files[rank].get_or_init(|| Box::new(file)))
    }

    fn path(&self, rank: usize) -> io::Result<PathBuf> {
        Ok(self.folder.path()?.join(format!("{}-{rank}", self.name)))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // The folder goes later anyway, but this makes room for the output. Rank 0 is the last to read.
        let may_have_files = self.files.len() > 1 || self.files[0].get().is_some();
        if self.rank == 0 && may_have_files {
            for rank in 0..self.files.len() {
                let _ = self.path(rank).and_then(std::fs::remove_file);
            }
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
        encode(item, list)?;
        self.bytes += list.len() - before;
        Ok(())
    }
}

/// The bytes of some blocks, end to end.
pub struct BlockBytes<'a> {
    store: &'a Store,
    /// Those that are not yet read to their end.
    blocks: &'a [Block],
    /// How much of the first has been read.
    read: usize,
}

impl Encoded for BlockBytes<'_> {
    fn read_more(&mut self, most: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        while let [block, later @ ..] = self.blocks {
            let length = self.store.read(block, self.read, most, out)?;
            if length > 0 {
                self.read += length;
                return Ok(length);
            }
            self.blocks = later;
            self.read = 0;
        }
        Ok(0)
    }

    fn shared_folder(&self) -> Option<&Path> {
        self.store.folder.shared()
    }
}
