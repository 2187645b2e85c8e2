//! Keeps what one step leaves for the next: a little in memory, and the rest in a file for each rank.

use crate::scratch::Scratch;
use crate::team::Team;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tracemill_model::FilePool;
use tracemill_spill::budget::SHARD_INLINE_BYTES;
use tracemill_spill::{BlockFile, Extent, failure};
use tracemill_timeline::stored::{Block, BlockStore};

/// A given folder, or else one in `TMPDIR` that is only made if it is needed.
pub struct Folder {
    given: Option<PathBuf>,
    own: OnceLock<io::Result<Scratch>>,
    /// Each has files of its own, since rank 0 may still be removing those of the one before.
    stores: AtomicUsize,
}

impl Folder {
    pub fn new(given: Option<PathBuf>) -> Self {
        Self { given, own: OnceLock::new(), stores: AtomicUsize::new(0) }
    }

    pub fn path(&self) -> io::Result<&Path> {
        if let Some(given) = &self.given {
            return Ok(given);
        }
        let own = self.own.get_or_init(|| Scratch::new_in(&std::env::temp_dir())).as_ref();
        own.map(Scratch::path).map_err(|error| failure(None, error))
    }
}

/// All is written in one step, and read in later ones.
pub struct Store {
    name: String,
    folder: Arc<Folder>,
    rank: usize,
    /// All that was put so far. Blocks stay in memory until this passes the budget.
    inline_bytes: AtomicUsize,
    /// It knows how much has been read back.
    pub pool: FilePool,
    /// By rank. A rank writes its own, and reads them all.
    files: Vec<OnceLock<Box<BlockFile>>>,
}

impl Store {
    pub fn new(name: &str, folder: &Arc<Folder>, team: Team) -> Self {
        Self {
            name: format!("{name}{}", folder.stores.fetch_add(1, Relaxed)),
            folder: folder.clone(),
            rank: team.rank(),
            // Every rank gets a copy of what is inline, so each has only its share of the budget.
            inline_bytes: AtomicUsize::new(SHARD_INLINE_BYTES - SHARD_INLINE_BYTES / team.size()),
            pool: FilePool::default(),
            files: (0..team.size()).map(|_| OnceLock::new()).collect(),
        }
    }

    fn file(&self, rank: usize) -> io::Result<&BlockFile> {
        if let Some(file) = self.files[rank].get() {
            return Ok(file);
        }
        // The user knows the folder in which the given one was made.
        let shared = self.folder.given.as_deref().and_then(Path::parent).map(Path::to_owned);
        let file = BlockFile::named(self.path(rank)?, shared, self.pool.clone());
        Ok(self.files[rank].get_or_init(|| Box::new(file)))
    }

    fn path(&self, rank: usize) -> io::Result<PathBuf> {
        Ok(self.folder.path()?.join(format!("{}-{rank}", self.name)))
    }
}

impl BlockStore for Store {
    fn put(&self, pieces: &[&[u8]]) -> io::Result<Vec<Block>> {
        let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
        if self.inline_bytes.fetch_add(bytes, Relaxed) + bytes <= SHARD_INLINE_BYTES || bytes == 0 {
            return Ok(pieces.iter().map(|&piece| Block::Inline(piece.into())).collect());
        }
        // There may be a thousand small pieces, so they go to the file in one write.
        let file = self.file(self.rank)?;
        let mut offset = if let [only] = pieces { file.append(only)? } else { file.append(&pieces.concat())? }.offset;
        let mut blocks = Vec::with_capacity(pieces.len());
        for length in pieces.iter().map(|piece| piece.len() as u64) {
            blocks.push(Block::InFile { rank: self.rank as u32, extent: Extent { offset, length } });
            offset += length;
        }
        Ok(blocks)
    }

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
