//! Writes fields, records and chunks.

use crate::otf2::codes::*;
use crate::shared::archive::{Part, Parts};
use crate::shared::buffer::with_reserved;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// The smallest that the format allows. Readers keep a chunk in memory for each location.
pub const SMALLEST_CHUNK: usize = 256 << 10;

pub trait Encode {
    fn byte(&mut self, byte: u8) -> &mut Self;
    fn fixed(&mut self, value: u64) -> &mut Self;
    fn number(&mut self, value: impl Into<u64>) -> &mut Self;
    /// Text cannot hold a NUL.
    fn string(&mut self, text: &str) -> &mut Self;
    fn record(&mut self, id: u8, fields: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Encode for Vec<u8> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.push(byte);
        self
    }

    #[inline(always)]
    fn fixed(&mut self, value: u64) -> &mut Self {
        self.extend_from_slice(&value.to_le_bytes());
        self
    }

    #[inline(always)]
    fn number(&mut self, value: impl Into<u64>) -> &mut Self {
        let value = value.into();
        if value == UNDEFINED {
            return self.byte(0xff);
        }
        let unused = value.leading_zeros() as usize / 8;
        self.byte(8 - unused as u8).fixed(value);
        self.truncate(self.len() - unused);
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.extend(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
        self.byte(0)
    }

    #[inline]
    fn record(&mut self, id: u8, fields: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.byte(id).byte(0xff).len();
        let length = fields(self).len() - start;
        if length < 0xff {
            self[start - 1] = length as u8;
        } else {
            self.splice(start..start, (length as u64).to_le_bytes());
        }
        self
    }
}

/// A file of chunks. A chunk's header counts its events, so it is completed when the chunk is.
pub struct Chunks {
    pub part: Part,
    size: u64,
    start: u64,
    pub events: u64,
    /// Of the latest timestamp in the chunk.
    time: Option<u64>,
}

impl Chunks {
    pub fn new(parts: &mut Parts, path: PathBuf, size: usize) -> Self {
        let mut chunks = Self { part: parts.open(path), size: size as u64, start: 0, events: 0, time: None };
        chunks.begin_chunk();
        chunks
    }

    fn begin_chunk(&mut self) {
        self.part.bytes.byte(CHUNK_START).byte(LITTLE_ENDIAN).fixed(self.events + 1).fixed(0);
        self.time = None;
    }

    fn complete_header(&mut self) -> io::Result<()> {
        let field = self.start + 10;
        let last = self.events.to_le_bytes();
        match field.checked_sub(self.part.written) {
            Some(at) => self.part.bytes[at as usize..][..8].copy_from_slice(&last),
            None => {
                let mut file = std::fs::File::options().write(true).open(&self.part.path)?;
                file.seek(SeekFrom::Start(field))?;
                file.write_all(&last)?;
            }
        }
        Ok(())
    }

    /// Goes on to the next chunk unless this one has room for so many bytes and its end mark.
    #[inline(always)]
    pub fn make_room(&mut self, parts: &mut Parts, length: usize) -> io::Result<&mut Vec<u8>> {
        if self.part.written + (self.part.bytes.len() + length + 2) as u64 > self.start + self.size {
            self.complete_header()?;
            self.start += self.size;
            self.part.bytes.resize((self.start - self.part.written) as usize, END_OF_CHUNK);
            self.begin_chunk();
        }
        parts.flush_if_full(&mut self.part)?;
        Ok(&mut self.part.bytes)
    }

    /// Starts an event, which must then be added to what this returns. A list in it may take `list_bytes`.
    #[inline(always)]
    pub fn event(
        &mut self,
        parts: &mut Parts,
        time: u64,
        attributes: &[u8],
        list_bytes: usize,
    ) -> io::Result<&mut Vec<u8>> {
        const LONGEST_EVENT: usize = 64;
        self.make_room(parts, LONGEST_EVENT + attributes.len() + list_bytes)?;
        if self.time.replace(time) != Some(time) {
            self.part.bytes.byte(event::TIMESTAMP).fixed(time);
        }
        if !attributes.is_empty() {
            self.part.bytes.extend_from_slice(attributes);
        }
        self.events += 1;
        Ok(&mut self.part.bytes)
    }

    /// The same as [`Self::event`] and then an enter or a leave, but faster.
    #[inline(always)]
    pub fn region_event(&mut self, parts: &mut Parts, time: u64, id: u8, region: u32) -> io::Result<()> {
        self.make_room(parts, 16)?;
        let timestamp = if self.time.replace(time) == Some(time) { 0 } else { 1 };
        let size = 4 - region.leading_zeros() as usize / 8;
        with_reserved::<16>(&mut self.part.bytes, |room| {
            room.part(&[event::TIMESTAMP], timestamp).part(&time.to_le_bytes(), 8 * timestamp);
            room.put(&[id, size as u8]).part(&region.to_le_bytes(), size);
        });
        self.events += 1;
        Ok(())
    }

    pub fn close(&mut self, parts: &mut Parts) -> io::Result<()> {
        self.complete_header()?;
        self.part.bytes.byte(END_OF_FILE).byte(1);
        parts.close(&mut self.part)
    }
}
