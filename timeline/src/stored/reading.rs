//! Reads many streams as one, by time, and the lower stream first on a tie.

use super::coding::{Coding, Usual};
use super::layouts::{EntryTag, KindTag};
use super::numbers::{Latest, Reader, WINDOW};
use super::{ARGUMENTS, Block, BlockStore, Retiming, StoredStream, ties};
use crate::context::SourcePosition;
use crate::process::communication::Entry;
use std::io;
use tracemill_model::{Kind, Record, Renumbering};
use tracemill_sdk::{Arg, Nanos};
use tracemill_spill::MergeQueue;
use tracemill_spill::budget::STREAMS_READ_BYTES;

/// Each batch may have to wake another thread, which costs as much as a thousand records.
const RECORDS_IN_BATCH: usize = 1 << 14;
/// A batch ends between two times, unless it has this many. Receives beyond those come after their calls.
const MOST_TIES: usize = 1 << 19;

/// A stream, and what becomes of its ids and times.
pub struct Input<'a> {
    pub store: &'a dyn BlockStore,
    pub stream: &'a StoredStream,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
}

/// It only has a buffer between its first item and its last, so many can wait their turn.
struct Cursor<'a> {
    input: Input<'a>,
    latest: Latest,
    /// That of the next item, as corrected. `position` stands after it.
    time: Nanos,
    buffer: Vec<u8>,
    position: usize,
    /// Where the stream ends, once that is in the buffer. A window of zeros follows.
    end: usize,
    /// The blocks that are not yet read to their end, and how much of the first has been.
    blocks: &'a [Block],
    read: usize,
}

impl Cursor<'_> {
    #[cold]
    fn fill(&mut self, size: usize) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.position));
        while let [block, later @ ..] = self.blocks
            && let missing @ 1.. = size - self.buffer.len()
        {
            let length = self.input.store.read(block, self.read, missing, &mut self.buffer)?;
            (self.blocks, self.read) = if length < missing { (later, 0) } else { (self.blocks, self.read + length) };
        }
        if self.buffer.len() < size {
            self.end = self.buffer.len();
            self.buffer.reserve_exact(WINDOW);
            self.buffer.resize(self.end + WINDOW, 0);
        }
        Ok(())
    }
}

pub struct Merged<'a> {
    cursors: Vec<Cursor<'a>>,
    turns: MergeQueue,
    buffer_size: usize,
    /// The ends of locations that wait for the rest of their time.
    ends: Vec<Record>,
}

impl<'a> Merged<'a> {
    pub fn new(inputs: impl Iterator<Item = Input<'a>>) -> Self {
        let cursors = Vec::from_iter(inputs.map(|input| Cursor {
            latest: Latest { time: input.stream.first_time, ..Latest::default() },
            time: input.retiming.apply(input.stream.first_time),
            buffer: Vec::new(),
            position: 0,
            end: usize::MAX,
            blocks: &input.stream.blocks,
            // The time before the first item is always 0, and takes one byte.
            read: 1,
            input,
        }));
        let mut turns = MergeQueue::new(cursors.len());
        cursors.iter().enumerate().for_each(|(index, cursor)| turns.set(index, Some(cursor.time)));
        let buffer_size = (STREAMS_READ_BYTES / cursors.len().max(1)).clamp(1 << 10, 32 << 10);
        Self { cursors, turns, buffer_size, ends: Vec::new() }
    }

    /// The time of the next turn, and its stream.
    #[inline(always)]
    pub fn first(&self) -> Option<(Nanos, usize)> {
        self.turns.first()
    }

    /// Lets `take` read a stream's next item, unless the turn goes to filling its buffer.
    #[inline(always)]
    fn take_item(&mut self, index: usize, take: impl FnOnce(&mut Reader)) -> io::Result<()> {
        let cursor = &mut self.cursors[index];
        let Some(bytes) = cursor.buffer.get(cursor.position..).and_then(<[u8]>::first_chunk) else {
            return cursor.fill(self.buffer_size);
        };
        let Input { ids, retiming, .. } = cursor.input;
        let mut from = Reader { bytes, position: 0, latest: &mut cursor.latest, ids, retiming, time: cursor.time };
        take(&mut from);
        let step = from.number();
        cursor.position += from.position;
        if cursor.position > cursor.end {
            cursor.buffer = Vec::new();
            self.turns.set(index, None);
        } else if let Some(step) = step {
            cursor.latest.time = cursor.latest.time.wrapping_add(step);
            cursor.time = retiming.apply(cursor.latest.time);
            self.turns.set(index, Some(cursor.time));
        }
        Ok(())
    }

    /// Puts the next records into an empty batch, and says whether there were any.
    pub fn take_records(&mut self, batch: &mut Vec<Record>) -> io::Result<bool> {
        let mut arguments = Vec::new();
        while let Some((time, index)) = self.first()
            && (batch.len() < RECORDS_IN_BATCH
                || !arguments.is_empty()
                || (batch.len() < MOST_TIES && batch[batch.len() - 1].time == time))
        {
            self.take_item(
                index,
                #[inline(always)]
                |from| read_record(from, &mut arguments, batch),
            )?;
        }
        batch.splice(..0, self.ends.drain(..));
        ties::put_in_order(batch);
        let is_early_end =
            |last: &&Record| last.kind == Kind::End && self.first().is_some_and(|(next, _)| next == last.time);
        self.ends = batch.split_off(batch.len() - batch.iter().rev().take_while(is_early_end).count());
        if batch.is_empty() && !self.ends.is_empty() { self.take_records(batch) } else { Ok(!batch.is_empty()) }
    }

    #[inline(always)]
    pub(crate) fn take_entry(&mut self, index: usize, take: impl FnOnce(Entry, SourcePosition)) -> io::Result<()> {
        self.take_item(
            index,
            #[inline(always)]
            |from| {
                let position = Usual::get(from);
                EntryTag::read(
                    from,
                    #[inline(always)]
                    |entry| take(entry, position),
                )
            },
        )
    }
}

/// `arguments` gathers the pieces that come before a record.
#[inline(always)]
fn read_record(from: &mut Reader, arguments: &mut Vec<u8>, out: &mut Vec<Record>) {
    let (location, ids) = (Usual::get(from), from.ids);
    if let Some(piece) = from.piece_after(ARGUMENTS) {
        return arguments.extend_from_slice(piece);
    }
    let put = Record::append(out, from.time, location);
    KindTag::read(from, put);
    if !arguments.is_empty() {
        let mut list: Vec<Arg> = postcard::from_bytes(arguments).expect("a stream has the bytes that were written");
        list.iter_mut().for_each(|(name, _)| *name = ids[*name]);
        if let Some(Kind::Enter { args, .. } | Kind::SpanBegin { args, .. } | Kind::Instant { args, .. }) =
            out.last_mut().map(|record| &mut record.kind)
        {
            *args = Some(Box::new(list));
        }
        arguments.clear();
    }
}
