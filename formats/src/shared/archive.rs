//! The many files of an archive being written, which share one budget of buffers.

use flate2::{Compress, Compression, FlushCompress};
use std::io;
use std::path::{Path, PathBuf};
use tracemill_model::FilePool;

const BUDGET: usize = 8 << 20;
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];

/// One file, and what is yet to be added to it.
#[derive(Default)]
pub struct Part {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Before any compression.
    pub written: u64,
}

pub struct Parts {
    pool: FilePool,
    open: usize,
    limit: usize,
    /// A full flush forgets all that came before, so one compressor serves every file.
    compressor: Option<Compress>,
}

impl Parts {
    /// Compressed files are OTF's: zlib streams that are flushed and never finished.
    pub fn new(pool: &FilePool, compress: bool) -> Self {
        Self {
            pool: pool.clone(),
            open: 0,
            limit: 0,
            compressor: compress.then(|| Compress::new(Compression::fast(), false)),
        }
    }

    pub fn open(&mut self, mut path: PathBuf) -> Part {
        self.open += 1;
        self.limit = (BUDGET / self.open).clamp(512, 128 << 10);
        if self.compressor.is_some() {
            path = with_suffix(&path, ".z");
        }
        Part { path, ..Part::default() }
    }

    #[inline]
    pub fn flush_if_full(&mut self, part: &mut Part) -> io::Result<()> {
        if part.bytes.len() >= self.limit { self.flush(part) } else { Ok(()) }
    }

    pub fn flush(&mut self, part: &mut Part) -> io::Result<()> {
        match &mut self.compressor {
            None => self.pool.append(&part.path, &part.bytes)?,
            Some(_) if part.bytes.is_empty() => {}
            Some(compressor) => {
                let mut packed = Vec::with_capacity(part.bytes.len() + part.bytes.len() / 4 + 256);
                packed.extend(ZLIB_HEADER.iter().filter(|_| part.written == 0));
                compressor.compress_vec(&part.bytes, &mut packed, FlushCompress::Full)?;
                self.pool.append(&part.path, &packed)?;
            }
        }
        part.written += part.bytes.len() as u64;
        part.bytes.clear();
        part.bytes.shrink_to(2 * self.limit);
        Ok(())
    }

    pub fn close(&mut self, part: &mut Part) -> io::Result<()> {
        self.open -= 1;
        self.flush(part)?;
        part.bytes = Vec::new();
        Ok(())
    }
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
