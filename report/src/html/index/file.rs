//! The temporary file that holds an index. It has no name, and so goes away however the process ends.

use positioned_io::ReadAt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, Write};

const BUFFER: usize = 1 << 18;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub length: u32,
}

pub struct IndexFile {
    file: File,
    written: u64,
    buffer: Vec<u8>,
    /// It is told by [`Self::flush`].
    error: Option<io::Error>,
}

impl IndexFile {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, written: 0, buffer: Vec::new(), error: None })
    }

    pub fn append(&mut self, value: &(impl Serialize + ?Sized)) -> Extent {
        let start = self.buffer.len();
        match postcard::to_extend(value, std::mem::take(&mut self.buffer)) {
            Ok(buffer) => self.buffer = buffer,
            Err(error) => self.error = Some(io::Error::other(error.to_string())),
        }
        let length = self.buffer.len().saturating_sub(start) as u32;
        let extent = Extent { offset: self.written + start as u64, length };
        if self.buffer.len() >= BUFFER {
            self.error = self.flush().err();
        }
        extent
    }

    /// Fails if any write has. Only what was flushed can be read.
    pub fn flush(&mut self) -> io::Result<()> {
        let written = self.error.take().map_or_else(|| self.file.write_all(&self.buffer), Err);
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        written
    }

    pub fn read<T: DeserializeOwned>(&self, extent: Extent) -> io::Result<T> {
        let mut bytes = vec![0; extent.length as usize];
        self.file.read_exact_at(extent.offset, &mut bytes)?;
        postcard::from_bytes(&bytes).map_err(|error| io::Error::other(error.to_string()))
    }
}
