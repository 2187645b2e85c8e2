//! Writes many streams at once, in bounded memory.

use super::coding::{Coding, FormKey, Latest, Usual, Varying, Writer};
use super::layouts::Logged;
use super::numbers::{self, WINDOW};
use super::{Address, BlockStore, NEW_FORM, StoredStream};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::io;
use std::ops::Range;
use tracemill_model::Record;
use tracemill_sdk::Nanos;
use tracemill_spill::budget::{STREAM_BLOCK_BYTES, STREAMS_WRITE_BYTES};

const RECENT: usize = 64;
const RECENT_FORMS: usize = 256;

/// Some forms, each in a place of its own, with the position of its stream and its number there.
type RecentForms = [Option<(FormKey, u32, u8)>; RECENT_FORMS];

struct Open {
    stored: StoredStream,
    latest: Latest,
    forms: FxHashMap<FormKey, u8>,
    next_form: u8,
    /// The first `length` bytes are yet to be stored, and the rest is room.
    bytes: Vec<u8>,
    length: usize,
}

pub struct Streams<'a> {
    store: &'a dyn BlockStore,
    open: Vec<Open>,
    positions: FxHashMap<Address, u32>,
    /// Some of those, each in a place of its own.
    recent: [(Address, u32); RECENT],
    recent_forms: Box<RecentForms>,
    /// The size of all their buffers.
    buffered: usize,
    /// The bytes of the latest new form.
    form: Vec<u8>,
    /// The first failure to store. What follows it is thrown away.
    error: Option<io::Error>,
}

impl<'a> Streams<'a> {
    pub fn new(store: &'a dyn BlockStore) -> Self {
        let recent = [(Address { source: u32::MAX, reader: u32::MAX }, 0); RECENT];
        Self {
            store,
            open: Vec::new(),
            positions: FxHashMap::default(),
            recent,
            recent_forms: Box::new([None; RECENT_FORMS]),
            buffered: 0,
            form: Vec::new(),
            error: None,
        }
    }

    #[inline(always)]
    pub fn add_record(&mut self, address: Address, record: &Record) {
        self.add(
            address,
            record.time,
            || &record.kind,
            #[inline(always)]
            |out| {
                Varying::put(&record.location, out);
                Usual::put(&record.kind, out);
            },
        );
    }

    #[inline(always)]
    pub(crate) fn add_entry(&mut self, address: Address, time: Nanos, logged: Logged) {
        self.add(
            address,
            time,
            #[inline(always)]
            || logged,
            #[inline(always)]
            |out| Usual::put(&logged, out),
        );
    }

    #[inline(always)]
    fn add<F: Serialize>(
        &mut self,
        address: Address,
        time: Nanos,
        form: impl FnOnce() -> F,
        put: impl FnOnce(&mut Writer),
    ) {
        let place = (address.source as usize * 5 + address.reader as usize) % RECENT;
        if self.recent[place].0 != address {
            self.recall(address, place, time);
        }
        let position = self.recent[place].1 as usize;
        let mut stream = &mut self.open[position];
        if stream.bytes.len() < stream.length + WINDOW {
            self.make_room(position);
            stream = &mut self.open[position];
        }
        let Some(bytes) = stream.bytes.get_mut(stream.length..).and_then(<[u8]>::first_chunk_mut) else { return };
        let mut numbers = numbers::Writer { bytes, length: 0 };
        numbers.number(time.wrapping_sub(std::mem::replace(&mut stream.latest.time, time)));
        let place_of_form = usize::from(numbers.length);
        numbers.byte(NEW_FORM);
        let mut out = Writer { numbers, latest: &mut stream.latest, key: FormKey::default(), widest: 0 };
        put(&mut out);
        let (key, length) = (out.whole_key(), usize::from(out.numbers.length));
        let number = match (key, &self.recent_forms[key.unwrap_or_default().place(position) % RECENT_FORMS]) {
            (Some(key), &Some((recent, own, number))) if own == position as u32 && recent == key => Some(number),
            (Some(key), _) => Self::recall_form(&mut self.recent_forms, &stream.forms, position, key),
            (None, _) => None,
        };
        match number {
            Some(number) => {
                out.numbers.bytes[place_of_form] = number;
                stream.length += length;
            }
            None => self.add_form(position, key, form(), place_of_form + 1..length),
        }
    }

    #[inline(never)]
    fn recall_form(
        recent: &mut RecentForms,
        forms: &FxHashMap<FormKey, u8>,
        position: usize,
        key: FormKey,
    ) -> Option<u8> {
        let number = *forms.get(&key)?;
        recent[key.place(position) % RECENT_FORMS] = Some((key, position as u32, number));
        Some(number)
    }

    #[inline(never)]
    fn recall(&mut self, address: Address, place: usize, time: Nanos) {
        let position = *self.positions.entry(address).or_insert_with(|| {
            self.open.push(Open {
                stored: StoredStream { address, first_time: time, blocks: Vec::new() },
                latest: Latest::at(time),
                forms: FxHashMap::default(),
                next_form: 0,
                bytes: Vec::new(),
                length: 0,
            });
            self.open.len() as u32 - 1
        });
        self.recent[place] = (address, position);
    }

    /// Puts a form before the `numbers` of the item that is being written, and ends that item.
    #[cold]
    fn add_form(&mut self, position: usize, key: Option<FormKey>, form: impl Serialize, numbers: Range<usize>) {
        let stream = &mut self.open[position];
        if stream.next_form == NEW_FORM {
            for (key, _) in stream.forms.drain() {
                self.recent_forms[key.place(position) % RECENT_FORMS] = None;
            }
            stream.next_form = 0;
        }
        stream.forms.extend(key.map(|key| (key, stream.next_form)));
        stream.next_form += 1;
        self.form.clear();
        let failure = tracemill_spill::encode(&form, &mut self.form).err();
        let (size, start, end) = (stream.bytes.len(), stream.length + numbers.start, stream.length + numbers.end);
        stream.length = end + self.form.len();
        stream.bytes.resize(size.max(stream.length), 0);
        stream.bytes.copy_within(start..end, start + self.form.len());
        stream.bytes[start..][..self.form.len()].copy_from_slice(&self.form);
        self.buffered += stream.bytes.len() - size;
        self.error = self.error.take().or(failure);
    }

    #[cold]
    fn make_room(&mut self, position: usize) {
        if self.buffered >= STREAMS_WRITE_BYTES {
            self.store(0..self.open.len());
            self.open.iter_mut().for_each(|stream| stream.bytes = Vec::new());
            self.buffered = 0;
        } else if self.open[position].length >= STREAM_BLOCK_BYTES {
            return self.store(position..position + 1);
        }
        let Open { bytes, length, .. } = &mut self.open[position];
        let size = (2 * *length).min(STREAM_BLOCK_BYTES) + 2 * WINDOW;
        self.buffered += size - bytes.len();
        bytes.resize(size, 0);
    }

    fn store(&mut self, positions: Range<usize>) {
        let mut filled = Vec::from_iter(self.open[positions].iter_mut().filter(|stream| stream.length > 0));
        let pieces = Vec::from_iter(filled.iter().map(|stream| &stream.bytes[..stream.length]));
        let blocks = if self.error.is_none() { self.store.put(&pieces) } else { Ok(Vec::new()) };
        let mut blocks = blocks.map_err(|error| self.error = Some(error)).into_iter().flatten();
        for stream in &mut filled {
            // A wide run has a great many streams, and most of them have one block.
            stream.stored.blocks.reserve_exact(usize::from(stream.stored.blocks.is_empty()));
            stream.stored.blocks.extend(blocks.next());
            stream.length = 0;
        }
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// In the order of their addresses.
    pub fn finish(mut self) -> io::Result<Vec<StoredStream>> {
        self.store(0..self.open.len());
        self.check()?;
        let mut streams = Vec::from_iter(self.open.into_iter().map(|stream| stream.stored));
        streams.sort_by_key(|stream| stream.address);
        streams.shrink_to_fit();
        Ok(streams)
    }
}
