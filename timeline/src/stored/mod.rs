//! What one step of a run leaves for the next: streams of records, or of entries for a matcher, each in order of time.
//!
//! ```text
//! items ─► Streams ─► blocks of a store ─► Merged ─► the items of all streams, with the run's ids and corrected times
//! ```

mod coding;
mod layouts;
mod reading;
#[cfg(test)]
mod tests;
mod writing;

pub use reading::{Input, Merged, Retiming};
pub use writing::Streams;

use serde::{Deserialize, Serialize};
use std::io;
use tracemill_sdk::Nanos;
use tracemill_spill::Extent;

/// Some bytes of a stream.
#[derive(Serialize, Deserialize)]
pub enum Block {
    Inline(Box<[u8]>),
    InFile { rank: u32, extent: Extent },
}

pub trait BlockStore {
    /// Gives a block for each piece.
    fn put(&self, pieces: &[&[u8]]) -> io::Result<Vec<Block>>;

    /// Adds up to `most` bytes of a block to `out`, and returns how many it did.
    fn read(&self, block: &Block, skip: usize, most: usize, out: &mut Vec<u8>) -> io::Result<usize>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// The process that it is about, by its position in its shard.
    pub process: u32,
    /// Who is to read it.
    pub reader: u32,
}

#[derive(Serialize, Deserialize)]
pub struct StoredStream {
    pub address: Address,
    first_time: Nanos,
    blocks: Vec<Block>,
}
