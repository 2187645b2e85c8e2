//! Reads many streams as one, by time, and the lower stream first on a tie.

use super::coding::{Coding, Latest, Reader, Usual, WINDOW};
use super::layouts::{EntryTag, Variants};
use super::{Block, BlockStore, StoredStream};
use crate::context::SourcePosition;
use crate::process::communication::Entry;
use std::io;
use tracemill_model::{Clock, Kind, Record, Renumbering};
use tracemill_sdk::Nanos;
use tracemill_spill::budget::STREAMS_READ_BYTES;
use tracemill_spill::{MergeQueue, failure};

/// From the times of a process on one timeline to those on another.
#[derive(Clone, Copy)]
pub struct Retiming {
    /// So many times from `first` on are only shifted, to those from `first_shifted` on.
    count: u64,
    first: Nanos,
    first_shifted: Nanos,
    clocks: [Clock; 2],
}

impl Retiming {
    pub fn between(old: Clock, new: Clock) -> Self {
        let has_same_rate = old.drift == new.drift && (old.drift == 0.0 || old.pivot == new.pivot);
        let shift = new.offset - old.offset;
        let [first, first_shifted] = [-shift, shift].map(|time| time.clamp(0, Nanos::MAX.into()) as Nanos);
        let count = if has_same_rate { Nanos::MAX - first.max(first_shifted) } else { 0 };
        Self { count, first, first_shifted, clocks: [old, new] }
    }

    /// Whether it changes no duration between these two times.
    pub fn keeps_durations(&self, span: [Nanos; 2]) -> bool {
        span.iter().all(|time| time.wrapping_sub(self.first) < self.count)
    }

    #[inline(always)]
    pub fn apply(&self, time: Nanos) -> Nanos {
        let since_first = time.wrapping_sub(self.first);
        if since_first < self.count { self.first_shifted + since_first } else { self.apply_in_general(time) }
    }

    #[cold]
    fn apply_in_general(&self, time: Nanos) -> Nanos {
        let [old, new] = self.clocks;
        if old == new { time } else { new.apply(old.invert(time)) }
    }
}

/// A stream, and what becomes of its ids and times.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub stream: &'a StoredStream,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
}

/// It only has a buffer between its first item and its last, so many can wait their turn.
struct Cursor<'a> {
    ids: &'a Renumbering,
    retiming: &'a Retiming,
    latest: Latest,
    buffer: Vec<u8>,
    position: usize,
    /// Where the stream's bytes end in the buffer. After the last of them comes a window of zeros.
    end: usize,
    /// Those that are not yet read to their end, and how much of the first has been.
    blocks: &'a [Block],
    read: usize,
}

impl Cursor<'_> {
    /// Reads on until there are so many bytes and a window more, or the stream ends.
    #[cold]
    fn fill(&mut self, store: &dyn BlockStore, least: usize) -> io::Result<()> {
        self.buffer.truncate(self.end);
        self.buffer.drain(..std::mem::take(&mut self.position).min(self.end));
        while let [block, later @ ..] = self.blocks
            && let missing @ 1.. = (least + WINDOW).saturating_sub(self.buffer.len())
        {
            let length = store.read(block, self.read, missing, &mut self.buffer)?;
            (self.blocks, self.read) = if length < missing { (later, 0) } else { (self.blocks, self.read + length) };
        }
        self.end = self.buffer.len();
        if self.end < least + WINDOW {
            self.buffer.reserve_exact(WINDOW);
            self.buffer.resize(self.end + WINDOW, 0);
        }
        Ok(())
    }
}

#[cold]
fn damaged() -> io::Error {
    failure(None, "it has changed since it was written")
}

pub struct Merged<'a> {
    store: &'a dyn BlockStore,
    cursors: Vec<Cursor<'a>>,
    turns: MergeQueue,
    buffer_size: usize,
}

impl<'a> Merged<'a> {
    pub fn new(store: &'a dyn BlockStore, inputs: impl Iterator<Item = Input<'a>>) -> Self {
        // The time before the first item is always 0, and takes one byte.
        let cursor = |Input { stream, ids, retiming }| {
            let (latest, blocks) = (Latest::at(stream.first_time), &stream.blocks);
            Cursor { ids, retiming, latest, buffer: Vec::new(), position: 0, end: 0, blocks, read: 1 }
        };
        let cursors = Vec::from_iter(inputs.map(cursor));
        let mut turns = MergeQueue::new(cursors.len());
        for (index, cursor) in cursors.iter().enumerate() {
            turns.set(index, Some(cursor.retiming.apply(cursor.latest.time)));
        }
        let buffer_size = (STREAMS_READ_BYTES / cursors.len().max(1)).clamp(1 << 10, 32 << 10);
        Self { store, cursors, turns, buffer_size }
    }

    /// The time of the next item, and its stream.
    #[inline(always)]
    pub fn first(&self) -> Option<(Nanos, usize)> {
        self.turns.first()
    }

    /// Reads from where a stream stands. If `read` says that an item ends there, the stream takes its next turn.
    #[inline(always)]
    fn read(
        &mut self,
        (time, index): (Nanos, usize),
        read: impl FnOnce(&mut Reader) -> Option<bool>,
    ) -> io::Result<()> {
        let cursor = &mut self.cursors[index];
        if cursor.buffer.len() < cursor.position + WINDOW {
            cursor.fill(self.store, self.buffer_size)?;
        }
        let bytes = cursor.buffer.get(cursor.position..).and_then(<[u8]>::first_chunk).ok_or_else(damaged)?;
        let Cursor { latest, ids, retiming, .. } = *cursor;
        let mut from = Reader { bytes, position: 0, latest, ids, retiming, time };
        // An item and the next time are shorter than a window, so the buffer only ends with an item where the stream does.
        if read(&mut from).ok_or_else(damaged)? {
            if cursor.position + usize::from(from.position) >= cursor.end {
                cursor.buffer = Vec::new();
                self.turns.set(index, None);
                return Ok(());
            }
            from.latest.time = from.latest.time.wrapping_add(from.number());
            self.turns.set(index, Some(retiming.apply(from.latest.time)));
        }
        cursor.position += usize::from(from.position);
        cursor.latest = from.latest;
        Ok(())
    }

    /// Adds the record that [`Self::first`] has told of to `out`.
    #[inline(always)]
    pub fn take_record(&mut self, first: (Nanos, usize), out: &mut Vec<Record>) -> io::Result<()> {
        let mut has_arguments = false;
        self.read(
            first,
            #[inline(always)]
            |from| {
                let (time, location) = (from.time, Usual::get(from)?);
                Kind::get_with(
                    from,
                    #[inline(always)]
                    |kind| {
                        let record = Record { time, location, kind };
                        has_arguments = record.arguments().is_some();
                        out.push(record);
                    },
                )?;
                Some(!has_arguments)
            },
        )?;
        if has_arguments { self.take_arguments(first, out) } else { Ok(()) }
    }

    #[inline(never)]
    fn take_arguments(&mut self, first @ (_, index): (Nanos, usize), out: &mut [Record]) -> io::Result<()> {
        let mut length = [0; 8];
        self.read(first, |from| {
            length.fill_with(|| from.byte());
            Some(false)
        })?;
        let length = u64::from_le_bytes(length).min(u32::MAX.into()) as usize;
        let cursor = &mut self.cursors[index];
        if cursor.buffer.len() < cursor.position + length + WINDOW {
            cursor.fill(self.store, length.max(self.buffer_size))?;
        }
        let bytes = cursor.buffer[cursor.position..].get(..length).ok_or_else(damaged)?;
        let arguments = out.last_mut().and_then(Record::arguments_mut).ok_or_else(damaged)?;
        *arguments = postcard::from_bytes(bytes).map_err(|_| damaged())?;
        for (name, _) in arguments {
            *name = cursor.ids[*name];
        }
        cursor.position += length;
        self.read(first, |_| Some(true))
    }

    /// Hands the next entry of a stream to `take`.
    #[inline(always)]
    pub(crate) fn take_entry(
        &mut self,
        turn: (Nanos, usize),
        take: impl FnOnce(SourcePosition, Entry),
    ) -> io::Result<()> {
        self.read(
            turn,
            #[inline(always)]
            |from| {
                let position = Usual::get(from)?;
                Entry::get_with(
                    from,
                    #[inline(always)]
                    |entry| take(position, entry),
                )?;
                Some(true)
            },
        )
    }

    /// A stream's next turn, if that entry matches the same when it comes before earlier ones of other streams.
    pub(crate) fn turn_out_of_order(&mut self, index: usize) -> io::Result<Option<(Nanos, usize)>> {
        let Some(time) = self.turns.key_of(index) else { return Ok(None) };
        let mut tag = 0;
        self.read((time, index), |from| {
            let mut ahead = Reader { ..*from };
            let _: SourcePosition = Usual::get(&mut ahead)?;
            tag = ahead.byte();
            Some(false)
        })?;
        Ok([EntryTag::Collective as u8, EntryTag::Neighbour as u8].contains(&tag).then_some((time, index)))
    }
}
