//! Reads many streams as one, by time, and the lower stream first on a tie.

use super::coding::{Coding, Latest, Reader, Usual, Varying};
use super::layouts::{Logged, Variants};
use super::numbers::{self, WINDOW};
use super::{Block, BlockStore, NEW_FORM, Retiming, StoredStream};
use crate::context::SourcePosition;
use crate::process::communication::Entry;
use serde::de::DeserializeOwned;
use std::io;
use tracemill_model::{Kind, Record, Renumbering};
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::budget::STREAMS_READ_BYTES;
use tracemill_spill::{MergeQueue, failure};

/// A stream, and what becomes of its ids and times.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub stream: &'a StoredStream,
    pub ids: &'a Renumbering,
    pub retiming: &'a Retiming,
}

/// It only has a buffer and forms between its first item and its last, so many can wait their turn.
struct Cursor<'a, F> {
    ids: &'a Renumbering,
    retiming: &'a Retiming,
    latest: Latest,
    forms: Vec<F>,
    buffer: Vec<u8>,
    /// It stands after the time of the next item.
    position: usize,
    /// Where the stream's bytes end in the buffer. After the last of them comes a window of zeros.
    end: usize,
    /// Those that are not yet read to their end, and how much of the first has been.
    blocks: &'a [Block],
    read: usize,
}

impl<F: DeserializeOwned> Cursor<'_, F>
where
    Usual: Coding<F>,
{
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

    /// Reads until a whole window lies ahead that begins with the number of a known form.
    #[cold]
    fn prepare(&mut self, store: &dyn BlockStore, buffer_size: usize) -> io::Result<()> {
        if self.buffer.len() < self.position + WINDOW {
            self.fill(store, buffer_size)?;
        }
        while self.buffer[self.position] == NEW_FORM {
            match postcard::take_from_bytes(&self.buffer[self.position + 1..self.end.max(self.position + 1)]) {
                Ok((mut form, rest)) => {
                    Usual::renumber(&mut form, self.ids);
                    if self.forms.len() == usize::from(NEW_FORM) {
                        self.forms.clear();
                    }
                    // The form's last byte gives way to its number, and the item then reads as any other.
                    self.position = self.end - rest.len() - 1;
                    self.buffer[self.position] = self.forms.len() as u8;
                    // Most logs of a wide run have one form.
                    self.forms.reserve_exact(usize::from(self.forms.is_empty()));
                    self.forms.push(form);
                    return self.prepare(store, buffer_size);
                }
                Err(_) if !self.blocks.is_empty() => self.fill(store, 2 * self.buffer.len())?,
                Err(_) => return Err(damaged()),
            }
        }
        self.forms.get(usize::from(self.buffer[self.position])).map(drop).ok_or_else(damaged)
    }
}

#[cold]
fn damaged() -> io::Error {
    failure(None, "it has changed since it was written")
}

/// `F` is the type of the forms.
pub struct Merged<'a, F> {
    store: &'a dyn BlockStore,
    cursors: Vec<Cursor<'a, F>>,
    turns: MergeQueue,
    buffer_size: usize,
}

impl<'a, F: DeserializeOwned> Merged<'a, F>
where
    Usual: Coding<F>,
{
    pub fn new(store: &'a dyn BlockStore, inputs: impl Iterator<Item = Input<'a>>) -> Self {
        let cursor = |Input { stream, ids, retiming }| Cursor {
            ids,
            retiming,
            latest: Latest::at(stream.first_time),
            forms: Vec::new(),
            buffer: Vec::new(),
            position: 0,
            end: 0,
            blocks: &stream.blocks,
            // The time before the first item is always 0, and takes one byte.
            read: 1,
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

    /// Reads a stream's items of one time, for as long as `take` says to go on.
    #[inline(always)]
    fn take_turn(
        &mut self,
        (time, index): (Nanos, usize),
        mut take: impl FnMut(&F, &mut Reader) -> bool,
    ) -> io::Result<()> {
        let cursor = &mut self.cursors[index];
        loop {
            let window = cursor.buffer.get(cursor.position..).and_then(<[u8]>::first_chunk::<WINDOW>);
            let Some((bytes, form)) = window.and_then(|bytes| Some((bytes, cursor.forms.get(usize::from(bytes[0]))?)))
            else {
                cursor.prepare(self.store, self.buffer_size)?;
                continue;
            };
            let numbers = numbers::Reader { bytes, position: 1 };
            let mut from =
                Reader { numbers, latest: &mut cursor.latest, ids: cursor.ids, retiming: cursor.retiming, time };
            let goes_on = take(form, &mut from);
            // An item and the next time are shorter than a window, so the buffer only ends with an item where the stream does.
            let step = from.numbers.number();
            cursor.position += usize::from(from.numbers.position);
            if cursor.position > cursor.end {
                self.end_stream(index);
                return Ok(());
            } else if let Some(step) = step {
                cursor.latest.time = cursor.latest.time.wrapping_add(step);
                self.turns.set(index, Some(cursor.retiming.apply(cursor.latest.time)));
                return Ok(());
            } else if !goes_on {
                return Ok(());
            }
        }
    }

    #[cold]
    fn end_stream(&mut self, index: usize) {
        (self.cursors[index].buffer, self.cursors[index].forms) = Default::default();
        self.turns.set(index, None);
    }
}

impl Merged<'_, Kind> {
    /// Adds records to `out` up to and including a time. It stops sooner once there are `most`, and after one of that time
    /// which is an `End` or the end of a receive. Says whether it stopped at such a one.
    #[inline(never)]
    pub fn take_records(&mut self, until: Nanos, most: usize, out: &mut Vec<Record>) -> io::Result<bool> {
        let mut is_at_mark = false;
        while let Some(first @ (time, _)) = self.first().filter(|&(time, _)| time <= until) {
            self.take_turn(
                first,
                #[inline(always)]
                |form, from| {
                    let set_kind = Record::append(out, time, Varying::get(&Location(0), from));
                    form.get_with(
                        from,
                        #[inline(always)]
                        |kind| {
                            is_at_mark =
                                matches!(kind, Kind::End | Kind::RequestDone { send: false, .. }) && time == until;
                            set_kind(kind);
                        },
                    );
                    !is_at_mark && out.len() < most
                },
            )?;
            if is_at_mark || out.len() >= most {
                break;
            }
        }
        Ok(is_at_mark)
    }
}

impl Merged<'_, Logged> {
    /// Hands the next entry of a stream to `take`.
    #[inline(always)]
    pub(crate) fn take_entry(
        &mut self,
        turn: (Nanos, usize),
        mut take: impl FnMut(SourcePosition, Entry),
    ) -> io::Result<()> {
        self.take_turn(
            turn,
            #[inline(always)]
            |form, from| {
                let position = Usual::get(&form.position, from);
                form.entry.get_with(
                    from,
                    #[inline(always)]
                    |entry| take(position, entry),
                );
                false
            },
        )
    }

    /// A stream's next turn, if that entry matches the same when it comes before earlier ones of other streams.
    pub(crate) fn turn_out_of_order(&mut self, index: usize) -> io::Result<Option<(Nanos, usize)>> {
        let Some(time) = self.turns.key_of(index) else { return Ok(None) };
        let cursor = &mut self.cursors[index];
        cursor.prepare(self.store, self.buffer_size)?;
        let next = &cursor.forms[usize::from(cursor.buffer[cursor.position])].entry;
        Ok(matches!(next, Entry::Collective(_) | Entry::Neighbour { .. }).then_some((time, index)))
    }
}
