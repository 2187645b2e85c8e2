//! Readers of coded traces: they know bytes, and nothing of what a code means.

use crate::{Anomalies, InputFile, ReadError};
use tracemill_sdk::{Container, Encoding, Nanos, Payload};

/// The events of one process in an FxT or LiTL file.
pub trait CodedProcess: Send + Sync {
    fn container(&self) -> Container;
    fn file(&self) -> &InputFile;
    /// The machine that recorded it, or empty.
    fn host(&self) -> &str;
    /// Its pid, if the file has one.
    fn pid(&self) -> Option<u32>;
    /// Its rank, if the format says so. Most leave that to the modules.
    fn rank(&self) -> Option<u32> {
        None
    }
    /// Whether it may be read at the same time as other processes, on a thread of its own.
    fn is_independent(&self) -> bool {
        true
    }
    /// The name of an address, from the file's symbol table.
    fn symbol(&self, address: u64) -> Option<&str>;
    /// Starts a pass. A reader allocates its buffers at its first batch, and frees them at its end.
    fn read(&self) -> Box<dyn EventReader>;
}

pub trait EventReader: Send {
    /// Replaces the content of `batch` with the next events in order of time, about as many as
    /// [`FilePool::buffer_size`](crate::FilePool::buffer_size) holds. An empty batch is the end.
    /// Damage, that of the header too, goes to `anomalies`.
    fn next_batch(&mut self, batch: &mut EventBatch, anomalies: &mut Anomalies) -> Result<(), ReadError>;
}

#[derive(Clone, Copy, Debug)]
pub struct RawEvent {
    pub time: Nanos,
    pub code: u64,
    /// As recorded.
    pub tid: u64,
    /// Where the record starts in the file.
    pub offset: u64,
    /// The start and the length of its parameters in [`EventBatch::bytes`].
    pub start: u32,
    pub length: u32,
    /// A small number, counted from 0: one for each FxT `tid`, or each entry of a LiTL table.
    pub thread: u32,
    pub encoding: Encoding,
}

#[derive(Debug, Default)]
pub struct EventBatch {
    pub events: Vec<RawEvent>,
    /// Holds the parameters, and may hold anything between them.
    pub bytes: Vec<u8>,
    pub word_size: u8,
    pub big_endian: bool,
}

impl EventBatch {
    #[inline]
    pub fn payload(&self, event: &RawEvent) -> Payload<'_> {
        let bytes = &self.bytes[event.start as usize..][..event.length as usize];
        Payload::new(bytes, event.encoding, self.word_size, self.big_endian)
    }
}
