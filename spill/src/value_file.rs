//! A block file to which small values are added through a buffer. They are read back singly, or as runs.

use crate::budget::RUN_BUFFER_BYTES;
use crate::{BlockFile, Encoded, Extent, Items, encode, failure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io;
use std::sync::Arc;

pub struct ValueFile {
    file: Arc<BlockFile>,
    /// The bytes that will follow those in the file.
    buffer: Vec<u8>,
    buffer_size: usize,
    /// The first failure since the last [`Self::flush`], which reports it.
    error: Option<io::Error>,
}

impl ValueFile {
    pub fn new(file: BlockFile, buffer_size: usize) -> Self {
        Self { file: Arc::new(file), buffer: Vec::new(), buffer_size, error: None }
    }

    #[inline]
    pub fn append(&mut self, value: &(impl Serialize + ?Sized)) -> Extent {
        let offset = self.end();
        if let Err(error) = encode(value, &mut self.buffer) {
            self.error.get_or_insert(error);
        }
        let extent = Extent { offset, length: self.end() - offset };
        if self.buffer.len() >= self.buffer_size {
            self.write_buffer();
        }
        extent
    }

    /// Fails if any write has. Only what was flushed can be read.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_buffer();
        self.buffer = Vec::new();
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn read<T: DeserializeOwned>(&self, extent: Extent) -> io::Result<T> {
        let mut bytes = Vec::new();
        self.file.read(extent, &mut bytes)?;
        postcard::from_bytes(&bytes).map_err(|cause| failure(None, cause))
    }

    /// Adds items that a [`Run`] will give back in the same order.
    pub(crate) fn append_run(&mut self, items: impl Iterator<Item: Serialize>) -> Extent {
        let offset = self.end();
        for item in items {
            self.append(&item);
        }
        Extent { offset, length: self.end() - offset }
    }

    pub(crate) fn shared(&self) -> &Arc<BlockFile> {
        &self.file
    }

    #[inline]
    fn end(&self) -> u64 {
        self.file.size() + self.buffer.len() as u64
    }

    fn write_buffer(&mut self) {
        // Room is taken even after a failure, so that offsets never go back.
        let extent = self.file.reserve(self.buffer.len() as u64);
        if self.error.is_none() && extent.length > 0 {
            self.error = self.file.write(extent.offset, &self.buffer).err();
        }
        self.buffer.clear();
    }
}

/// Items that lie end to end in a [`ValueFile`].
pub type Run = Items<RunBytes>;

impl Run {
    pub(crate) fn at(file: &Arc<BlockFile>, extent: Extent) -> Self {
        Items::new(RunBytes { file: file.clone(), unread: extent }, RUN_BUFFER_BYTES)
    }

    /// Takes in the items that were appended right after its own.
    pub(crate) fn extend(&mut self, following: Extent) {
        self.encoded.unread.length += following.length;
    }
}

pub struct RunBytes {
    file: Arc<BlockFile>,
    unread: Extent,
}

impl Encoded for RunBytes {
    fn read_more(&mut self, most: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let length = self.unread.length.min(most as u64);
        self.file.read(Extent { length, ..self.unread }, out)?;
        self.unread.offset += length;
        self.unread.length -= length;
        Ok(length as usize)
    }
}
