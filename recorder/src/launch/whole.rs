//! Writes the one file of all the parts.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tracemill_formats::recording::{Block, Writer, encode};

use super::compression;
use super::parts::{self, Chunk, Part};
use crate::part::LARGEST_CHUNK;

/// The most processes in a file.
pub const MOST_PROCESSES: usize = u16::MAX as usize;

/// `openings` has the blocks that open each part.
pub fn write(folder: &Path, parts: &[Part], openings: &[Vec<Block>]) -> io::Result<PathBuf> {
    let path = folder.join("whole");
    let attempt = |frees| write_to(&path, folder, parts, openings, frees).inspect_err(|_| _ = fs::remove_file(&path));
    match attempt(false) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            attempt(true)?
        }
        written => written?,
    }
    Ok(path)
}

/// On a full disk it `frees` each chunk as soon as it has read that.
fn write_to(path: &Path, folder: &Path, parts: &[Part], openings: &[Vec<Block>], frees: bool) -> io::Result<()> {
    let mut writer = Writer::new(BufWriter::with_capacity(64 << 10, File::create(path)?))?;
    for ((part, opening), process) in parts.iter().zip(openings).zip(0..) {
        opening.iter().try_for_each(|block| writer.add(process, 0, block))?;
        let file = parts::open(&part.path)?;
        for (chunks, thread) in part.threads.values().zip(1..) {
            for together in groups(chunks) {
                if let Some(offset) = together[0].compressed_at {
                    let blocks = compression::blocks_at(folder, offset, frees)?;
                    blocks.iter().try_for_each(|block| writer.add(process, thread, block))?;
                    continue;
                }
                let events = parts::read_chunks(&file, together)?;
                for chunk in together.iter().filter(|_| frees) {
                    compression::give_back(&file, chunk.start..chunk.end).map_err(|_| io::ErrorKind::StorageFull)?;
                }
                encode(parts::events(&events), |block| writer.add(process, thread, &block))?;
            }
        }
    }
    writer.finish()
}

/// A thread's first chunks are small, and share their blocks.
fn groups(chunks: &[Chunk]) -> impl Iterator<Item = &[Chunk]> {
    let is_small = |chunk: &Chunk| chunk.compressed_at.is_none() && chunk.end - chunk.start < LARGEST_CHUNK as u64 / 16;
    chunks.chunk_by(move |one, next| is_small(one) && is_small(next)).flat_map(|small| small.chunks(64))
}
