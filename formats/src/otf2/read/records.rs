//! Cuts a file of chunks into records.
//!
//! ```text
//! a chunk:   03 order first: u64 last: u64 | records | 00, and zeros up to the chunk size
//! a record:  id | length: u8, or FF and a u64 | fields
//! ```

use super::fields::Fields;
use crate::otf2::codes::*;
use crate::shared::damage::CUT;
use std::borrow::Cow;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place, ReadError};

/// A look ahead that passes the end of the buffer is mostly short too.
const FIRST_READ: usize = 192;

const INVALID: Anomaly = Anomaly {
    kind: "damaged_file",
    advice: "A file of the archive has an invalid record. What comes before it was kept, and the rest of that file is lost.",
};

/// Why a file ends before its end mark.
pub enum Stop {
    Cut(u64),
    Invalid(u64),
    Unreadable(Box<ReadError>),
}

impl Stop {
    /// Counts damage, and passes on a failure to read.
    pub fn report(self, file: &str, anomalies: &mut Anomalies) -> Result<(), ReadError> {
        match self {
            Self::Cut(offset) => anomalies.record(CUT, 1, file, Place::Byte(offset)),
            Self::Invalid(offset) => anomalies.record(INVALID, 1, file, Place::Byte(offset)),
            Self::Unreadable(error) => return Err(*error),
        }
        Ok(())
    }
}

pub struct Record<'a> {
    pub id: u8,
    pub offset: u64,
    pub fields: Fields<'a>,
}

pub struct Records<'a> {
    file: &'a InputFile,
    chunk_size: u64,
    chunk_end: u64,
    big_endian: bool,
    position: u64,
    /// A look ahead starts out with that of the reader which it comes from.
    buffer: Cow<'a, [u8]>,
    /// Where `position` is in the buffer.
    used: usize,
    /// Doubles with each read, so that a short look at a file stays cheap.
    read_size: usize,
}

impl<'a> Records<'a> {
    pub fn new(file: &'a InputFile, chunk_size: u64) -> Self {
        Self {
            file,
            chunk_size,
            chunk_end: 0,
            big_endian: false,
            position: 0,
            buffer: Cow::default(),
            used: 0,
            read_size: FIRST_READ,
        }
    }

    /// Another reader at the same place.
    #[inline]
    pub fn fork(&self) -> Records<'_> {
        Records { buffer: Cow::Borrowed(&self.buffer), read_size: FIRST_READ, ..*self }
    }

    /// At least `length` bytes, unless the file ends first.
    #[inline]
    fn window(&mut self, length: usize) -> Result<&[u8], Stop> {
        if self.buffer.len() - self.used < length {
            self.refill(length)?;
        }
        Ok(&self.buffer[self.used..])
    }

    #[cold]
    fn refill(&mut self, length: usize) -> Result<(), Stop> {
        let left = self.file.size().saturating_sub(self.position);
        if left > (self.buffer.len() - self.used) as u64 {
            self.read_size = (2 * self.read_size).min(self.file.pool().buffer_size());
            if matches!(self.buffer, Cow::Borrowed(_)) {
                self.buffer = Cow::default();
            }
            let buffer = self.buffer.to_mut();
            buffer.resize(left.min(self.read_size.max(length) as u64) as usize, 0);
            self.used = 0;
            self.file.read_at(self.position, buffer).map_err(|error| Stop::Unreadable(error.into()))?;
        }
        Ok(())
    }

    #[cold]
    fn next_chunk(&mut self) -> Result<(), Stop> {
        self.position = self.chunk_end;
        self.used = self.buffer.len();
        let start = self.position;
        let size = self.file.size();
        self.big_endian = match *self.window(CHUNK_HEADER)?.get(..CHUNK_HEADER).ok_or(Stop::Cut(start.min(size)))? {
            [CHUNK_START, order @ (LITTLE_ENDIAN | BIG_ENDIAN), ..] => order == BIG_ENDIAN,
            _ => return Err(Stop::Invalid(start)),
        };
        self.chunk_end += self.chunk_size;
        self.position += CHUNK_HEADER as u64;
        self.used += CHUNK_HEADER;
        Ok(())
    }

    /// Takes what most of a trace is, if it comes next: an enter or a leave, after a timestamp or not.
    /// Returns the time, the id, the region and the event's offset.
    #[inline(always)]
    pub fn region_event(&mut self) -> Option<(Option<u64>, u8, u64, u64)> {
        let (time, start, event) = match *self.buffer.get(self.used..)?.first_chunk::<15>()? {
            [event::TIMESTAMP, time @ .., id, size, a, b, c, d] => {
                (Some(u64::from_le_bytes(time)), 9, [id, size, a, b, c, d])
            }
            [id, size, a, b, c, d, ..] => (None, 0, [id, size, a, b, c, d]),
        };
        let [id @ (event::ENTER | event::LEAVE), size @ 0..=4, region @ ..] = event else { return None };
        if self.big_endian || self.position + 15 > self.chunk_end {
            return None;
        }
        let offset = self.position + u64::from(start);
        self.position += u64::from(start + 2 + size);
        self.used += usize::from(start + 2 + size);
        Some((time, id, u64::from(u32::from_le_bytes(region)) & ((1 << (8 * size)) - 1), offset))
    }

    /// The next record. Some of those in event files have no length.
    #[inline(always)]
    pub fn next(&mut self, of_events: bool) -> Result<Option<Record<'_>>, Stop> {
        while self.position >= self.chunk_end || self.window(10)?.first() == Some(&END_OF_CHUNK) {
            self.next_chunk()?;
        }
        let offset = self.position;
        let big_endian = self.big_endian;
        let (id, start, length) = match self.buffer[self.used..] {
            [END_OF_FILE, ..] => return Ok(None),
            [event::TIMESTAMP, ..] if of_events => (event::TIMESTAMP, 1, 8),
            [id, size, ..] if of_events && event::is_bare(id) => {
                (id, 1, if size == 0xff { 1 } else { 1 + u64::from(size) })
            }
            [id, 0xff, ref bytes @ ..] => (id, 10, Fields { bytes, big_endian }.fixed(8).ok_or(Stop::Cut(offset))?),
            [id, length, ..] => (id, 2, length.into()),
            _ => return Err(Stop::Cut(offset)),
        };
        if length.saturating_add(start as u64) > self.chunk_end - offset {
            return Err(Stop::Invalid(offset));
        }
        let total = start + length as usize;
        if self.window(total)?.len() < total {
            return Err(Stop::Cut(offset));
        }
        self.position += total as u64;
        self.used += total;
        let bytes = &self.buffer[self.used - length as usize..self.used];
        Ok(Some(Record { id, offset, fields: Fields { bytes, big_endian } }))
    }

    /// Hands each record of a file of definitions to `take`, which gives `None` for an invalid one.
    pub fn definitions(
        mut self,
        anomalies: &mut Anomalies,
        mut take: impl FnMut(u8, Fields) -> Option<()>,
    ) -> Result<(), ReadError> {
        let stop = loop {
            match self.next(false) {
                Ok(None) => return Ok(()),
                Ok(Some(Record { id, offset, fields })) => {
                    if take(id, fields).is_none() {
                        break Stop::Invalid(offset);
                    }
                }
                Err(stop) => break stop,
            }
        };
        stop.report(self.file.name(), anomalies)
    }
}
