//! A thread's place in its chunk.
//!
//! ```text
//! time: word | code: u32 | 0 | count: u8  | count words       regular; code 13 links to the next chunk
//!                        | 1 | size: u32  | size bytes        raw
//!                        | 2 | size: u32  | size bytes        packed; the size was a u8 up to 0.1.7
//! ```

use super::header::{Body, Variant};
use std::ops::Range;
use tracemill_model::ReadError;
use tracemill_sdk::{Encoding, Nanos};

const LINK: u32 = 13;
/// The recorder's own reader stops at 64 KiB.
const LONGEST_EVENT: usize = 16 << 20;
/// A thread that has not had its turn yet only needs the time of its first event.
const FIRST_READ: usize = 64;

#[derive(Clone, Copy)]
pub struct Head {
    pub time: Nanos,
    pub code: u32,
    pub encoding: Encoding,
    /// Where the parameters start, and where the event ends.
    pub params: u32,
    pub length: u32,
}

#[derive(Clone, Copy)]
pub enum Next {
    Event(Head),
    /// The offset of the next chunk, or 0.
    Link(u64),
    /// The chunk has no room for what comes next.
    Overrun,
    Invalid,
}

#[derive(Default)]
pub struct Cursor {
    /// The end is as far as it may go.
    pub chunk: Range<u64>,
    pub position: u64,
    buffer: Vec<u8>,
    /// Where `position` is in the buffer.
    used: usize,
}

/// What the bytes begin with, or else how many it takes to tell.
#[inline(always)]
fn parse(variant: Variant, bytes: &[u8]) -> Result<Next, usize> {
    let layout = variant.layout;
    let fixed = layout.word + 5;
    let field = |offset, size| layout.uint(bytes, offset, size).ok_or(offset + size);
    let kind = field(fixed - 1, 1)?;
    let code = field(layout.word, 4)? as u32;
    if code == LINK {
        return Ok(Next::Link(layout.word_at(bytes, fixed + 1).ok_or(fixed + 1 + layout.word)?));
    }
    let (encoding, params, rest) = match (kind, variant.old_events) {
        (0, _) => (Encoding::Words, 1, 1 + field(fixed, 1)? * layout.word as u64),
        (1, false) => (Encoding::Raw, 4, 4 + field(fixed, 4)?),
        (2, false) => (Encoding::Packed, 4, 4 + field(fixed, 4)?),
        // The next event overwrites the last three bytes, which may be the top of the size.
        (1, true) => (Encoding::Raw, 4, 1 + if layout.big_endian { field(fixed, 4)? } else { field(fixed, 2)? }),
        (2, true) => (Encoding::Packed, 1, 1 + field(fixed, 1)?),
        _ => return Ok(Next::Invalid),
    };
    if rest > LONGEST_EVENT as u64 {
        return Ok(Next::Invalid);
    }
    let length = fixed + rest as usize;
    let time = layout.word_at(bytes, 0).filter(|_| bytes.len() >= length).ok_or(length)?;
    Ok(Next::Event(Head { time, code, encoding, params: (fixed + params).min(length) as u32, length: length as u32 }))
}

impl Cursor {
    pub fn enter(&mut self, chunk: Range<u64>) {
        let skipped = usize::try_from(chunk.start - self.position).unwrap_or(usize::MAX);
        self.used = self.used.saturating_add(skipped).min(self.buffer.len());
        self.position = chunk.start;
        self.chunk = chunk;
    }

    #[inline]
    pub fn room(&self) -> u64 {
        self.chunk.end.saturating_sub(self.position)
    }

    /// Looks at what is next, without passing it.
    #[inline(always)]
    pub fn peek(&mut self, body: &Body) -> Result<Next, ReadError> {
        loop {
            let bytes = &self.buffer[self.used..];
            match parse(body.variant, &bytes[..self.room().min(bytes.len() as u64) as usize]) {
                Ok(next) => return Ok(next),
                Err(needed) if needed as u64 > self.room() => return Ok(Next::Overrun),
                Err(needed) => self.refill(body, needed)?,
            }
        }
    }

    #[cold]
    fn refill(&mut self, body: &Body, needed: usize) -> Result<(), ReadError> {
        // Growing step by step, a short chunk is never read far past its end.
        let read_so_far = (self.position - self.chunk.start).min(body.file.pool().buffer_size() as u64) as usize;
        let usual = (8 * read_so_far).clamp(FIRST_READ, body.file.pool().buffer_size());
        let length = self.room().min(usual.max(needed) as u64) as usize;
        self.buffer.reserve_exact(length.saturating_sub(self.buffer.len()));
        self.buffer.resize(length, 0);
        self.used = 0;
        body.file.read_at(self.position, &mut self.buffer).map(drop)
    }

    /// Passes the event that `peek` gave, and returns its parameters.
    #[inline]
    pub fn take(&mut self, head: Head) -> &[u8] {
        let start = self.used;
        self.used += head.length as usize;
        self.position += u64::from(head.length);
        &self.buffer[start + head.params as usize..self.used]
    }
}
