//! What one step of a run leaves for the next: streams of records, or of entries for a matcher, each in order of time.
//!
//! ```text
//! items ─► Streams ─► blocks of a store ─► Merged ─► the items of all streams, with the run's ids and corrected times
//! ```
//!
//! A program makes the same calls again and again, so most of an item is as in an earlier one: that is its *form*. A stream
//! spells out each form once, and a reader gives it the run's ids once.
//!
//! ```text
//! item   time since the one before | number of its form | the form itself, if it is new | its times and other numbers
//! ```

mod coding;
mod layouts;
mod numbers;
mod reading;
mod retiming;
#[cfg(test)]
mod tests;
mod writing;

pub use layouts::Logged;
pub use reading::{Input, Merged};
pub use retiming::Retiming;
pub use writing::Streams;

use serde::{Deserialize, Serialize};
use std::io;
use tracemill_sdk::Nanos;
use tracemill_spill::Extent;

/// Stands for the number of a form that follows. When the numbers run out, both sides start again from 0.
const NEW_FORM: u8 = u8::MAX;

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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// A process, by its position in its shard, or one of the sorted runs of a share.
    pub source: u32,
    /// Who is to read it.
    pub reader: u32,
}

#[derive(Serialize, Deserialize)]
pub struct StoredStream {
    pub address: Address,
    first_time: Nanos,
    blocks: Vec<Block>,
}
