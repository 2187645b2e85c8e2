//! What one step of a run leaves for the next: streams of records, or of entries for a matcher, each in order of time.
//!
//! ```text
//! items ─► Streams ─► blocks of a store ─► Merged ─► the items of all streams, with the run's ids and corrected times
//! ```
//!
//! An item is the time since the one before, its location or its place in the input, the number of its variant, and its fields.
//! Arguments have no limit to their length, so they go ahead of their record, in items of their own.

mod coding;
mod layouts;
mod numbers;
mod reading;
mod retiming;
#[cfg(test)]
mod tests;
mod ties;
mod writing;

pub use reading::{Input, Merged};
pub use retiming::Retiming;
pub use writing::Streams;

use serde::{Deserialize, Serialize};
use std::io;
use tracemill_sdk::Nanos;
use tracemill_spill::Extent;

/// Stands in the place of a variant, before the length and the bytes of a piece of some arguments.
const ARGUMENTS: u8 = u8::MAX;

/// Some bytes of a stream.
#[derive(Serialize, Deserialize)]
pub enum Block {
    Inline(Box<[u8]>),
    InFile { rank: u32, extent: Extent },
}

pub trait BlockStore: Sync {
    /// Gives a block for each piece.
    fn put(&self, pieces: &[&[u8]]) -> io::Result<Vec<Block>>;

    /// Adds up to `most` bytes of a block to `out`, and returns how many it did.
    fn read(&self, block: &Block, skip: usize, most: usize, out: &mut Vec<u8>) -> io::Result<usize>;
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Address {
    /// A process, by its position in its shard, or one of the sorted runs of a share.
    pub source: u32,
    /// Who is to read it.
    pub reader: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoredStream {
    pub address: Address,
    first_time: Nanos,
    blocks: Vec<Block>,
}
