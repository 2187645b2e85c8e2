//! Writes many streams at once, in bounded memory.
//!
//! ```text
//! time since the item before | item | time since that | item | …
//! ```

use super::coding::{Coding, Latest, Usual, WINDOW, Writer};
use super::{Address, BlockStore, StoredStream};
use crate::context::SourcePosition;
use crate::process::communication::Entry;
use rustc_hash::FxHashMap;
use std::io;
use tracemill_model::Record;
use tracemill_sdk::{Arg, Nanos};
use tracemill_spill::budget::{STREAM_BLOCK_BYTES, STREAMS_WRITE_BYTES};

const RECENT: usize = 64;

struct Open {
    stored: StoredStream,
    latest: Latest,
    /// The first `length` bytes are yet to be stored, and the rest is room.
    bytes: Vec<u8>,
    length: usize,
}

pub struct Streams<'a> {
    store: &'a dyn BlockStore,
    open: Vec<Open>,
    positions: FxHashMap<Address, usize>,
    /// Some of those, each in a place of its own.
    recent: [Option<(Address, u32)>; RECENT],
    /// The size of all their buffers.
    buffered: usize,
    /// The first failure to store. What follows it is thrown away.
    error: Option<io::Error>,
}

impl<'a> Streams<'a> {
    pub fn new(store: &'a dyn BlockStore) -> Self {
        Self {
            store,
            open: Vec::new(),
            positions: FxHashMap::default(),
            recent: [None; RECENT],
            buffered: 0,
            error: None,
        }
    }

    #[inline(always)]
    pub fn add_record(&mut self, address: Address, record: &Record) {
        let stream = self.add(
            address,
            record.time,
            #[inline(always)]
            |out| {
                Usual::put(&record.location, out);
                Usual::put(&record.kind, out);
            },
        );
        if let Some(arguments) = record.arguments() {
            self.add_arguments(stream, arguments);
        }
    }

    #[inline(always)]
    pub(crate) fn add_entry(&mut self, address: Address, time: Nanos, position: &SourcePosition, entry: &Entry) {
        self.add(
            address,
            time,
            #[inline(always)]
            |out| {
                Usual::put(position, out);
                Usual::put(entry, out);
            },
        );
    }

    /// Returns the position of the stream.
    #[inline(always)]
    fn add(&mut self, address: Address, time: Nanos, put: impl FnOnce(&mut Writer)) -> usize {
        let place = (address.process as usize * 5 + address.reader as usize) % RECENT;
        let position = match self.recent[place] {
            Some((own, position)) if own == address => position as usize,
            _ => self.find(address, place, time),
        };
        if self.open[position].bytes.len() < self.open[position].length + WINDOW {
            self.make_room(position);
        }
        let stream = &mut self.open[position];
        if let Some(bytes) = stream.bytes.get_mut(stream.length..).and_then(<[u8]>::first_chunk_mut) {
            let mut out = Writer { bytes, length: 0, latest: stream.latest };
            out.number(time.wrapping_sub(out.latest.time));
            out.latest.time = time;
            put(&mut out);
            stream.length += usize::from(out.length);
            stream.latest = out.latest;
        }
        position
    }

    #[inline(never)]
    fn find(&mut self, address: Address, place: usize, time: Nanos) -> usize {
        let position = *self.positions.entry(address).or_insert_with(|| {
            let stored = StoredStream { address, first_time: time, blocks: Vec::new() };
            self.open.push(Open { stored, latest: Latest::at(time), bytes: Vec::new(), length: 0 });
            self.open.len() - 1
        });
        self.recent[place] = Some((address, position as u32));
        position
    }

    #[inline(never)]
    fn add_arguments(&mut self, position: usize, arguments: &[Arg]) {
        let Open { bytes, length, .. } = &mut self.open[position];
        let capacity = bytes.len();
        let mut encoded = Vec::new();
        self.error = self.error.take().or(tracemill_spill::encode(arguments, &mut encoded).err());
        let size = (encoded.len() as u64).to_le_bytes();
        let end = *length + size.len() + encoded.len();
        bytes.resize(capacity.max(end), 0);
        bytes[*length..end].copy_from_slice(&[&size, &encoded[..]].concat());
        *length = end;
        self.buffered += bytes.len() - capacity;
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

    fn store(&mut self, positions: std::ops::Range<usize>) {
        let mut filled = Vec::from_iter(self.open[positions].iter_mut().filter(|stream| stream.length > 0));
        let pieces = Vec::from_iter(filled.iter().map(|stream| &stream.bytes[..stream.length]));
        let blocks = if self.error.is_none() { self.store.put(&pieces) } else { Ok(Vec::new()) };
        let mut blocks = blocks.map_err(|error| self.error = Some(error)).into_iter().flatten();
        for stream in &mut filled {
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
