//! Writes many streams at once, in bounded memory.

use super::coding::{Coding, Usual};
use super::numbers::{Latest, WINDOW, Writer};
use super::{ARGUMENTS, Address, BlockStore, StoredStream};
use std::io;
use tracemill_model::{Record, slot};
use tracemill_sdk::{Arg, Nanos};
use tracemill_spill::budget::{STREAM_BLOCK_BYTES, STREAMS_WRITE_BYTES};

/// With the times before and after it, such a piece still fits a window.
const PIECE_OF_ARGUMENTS: usize = 200;

#[derive(Default)]
struct Open {
    stored: StoredStream,
    latest: Latest,
    /// The first `length` bytes are yet to be stored, and the rest is room.
    bytes: Vec<u8>,
    length: usize,
}

pub struct Streams<'a> {
    store: &'a dyn BlockStore,
    /// By source and reader.
    open: Vec<Vec<Open>>,
    /// The size of all their buffers.
    buffered: usize,
    /// The first failure to store. What follows it is thrown away.
    error: Option<io::Error>,
}

impl<'a> Streams<'a> {
    pub fn new(store: &'a dyn BlockStore) -> Self {
        Self { store, open: Vec::new(), buffered: 0, error: None }
    }

    #[inline(always)]
    pub fn add_record(&mut self, address: Address, record: &Record) {
        if let Some(arguments) = record.arguments() {
            self.add_arguments(address, record, arguments);
        }
        self.add(address, record.time, &record.location, &record.kind);
    }

    /// `what` is a kind of record, with its location, or an entry, with its position.
    #[inline(always)]
    pub(crate) fn add<What, Where>(&mut self, address: Address, time: Nanos, place: &Where, what: &What)
    where
        Usual: Coding<What> + Coding<Where>,
    {
        let (mut out, length) = self.begin_item(address, time);
        Usual::put(place, &mut out);
        Usual::put(what, &mut out);
        *length += out.length;
    }

    #[inline(never)]
    fn add_arguments(&mut self, address: Address, record: &Record, arguments: &[Arg]) {
        let bytes = postcard::to_stdvec(arguments).expect("names and values need nothing but memory");
        for piece in bytes.chunks(PIECE_OF_ARGUMENTS) {
            let (mut out, length) = self.begin_item(address, record.time);
            Usual::put(&record.location, &mut out);
            out.byte(ARGUMENTS);
            out.byte(piece.len() as u8);
            out.bytes[out.length..][..piece.len()].copy_from_slice(piece);
            *length += out.length + piece.len();
        }
    }

    /// Also gives the length of its stream, to which the caller adds that of the item.
    #[inline(always)]
    fn begin_item(&mut self, address: Address, time: Nanos) -> (Writer<'_>, &mut usize) {
        let (source, reader) = (address.source as usize, address.reader as usize);
        let stream = self.open.get(source).and_then(|streams| streams.get(reader));
        let has_room = stream.is_some_and(|stream| stream.bytes.len().saturating_sub(stream.length) >= WINDOW);
        let Open { latest, bytes, length, .. } =
            if has_room { &mut self.open[source][reader] } else { self.make_room(address, time) };
        let step = time.wrapping_sub(std::mem::replace(&mut latest.time, time));
        let mut out = Writer { bytes: bytes[*length..].first_chunk_mut().expect("there is room"), length: 0, latest };
        out.number(step);
        (out, length)
    }

    #[cold]
    fn make_room(&mut self, address: Address, time: Nanos) -> &mut Open {
        if self.buffered >= STREAMS_WRITE_BYTES {
            store(self.store, self.open.iter_mut().flatten(), &mut self.error);
            self.open.iter_mut().flatten().for_each(|stream| stream.bytes = Vec::new());
            self.buffered = 0;
        }
        let stream = slot(slot(&mut self.open, address.source as usize), address.reader as usize);
        if stream.length >= STREAM_BLOCK_BYTES {
            store(self.store, [&mut *stream].into_iter(), &mut self.error);
            return stream;
        } else if stream.length == 0 && stream.stored.blocks.is_empty() {
            (stream.stored.address, stream.stored.first_time, stream.latest.time) = (address, time, time);
        }
        let size = (2 * stream.length).min(STREAM_BLOCK_BYTES) + 2 * WINDOW;
        self.buffered += size - stream.bytes.len();
        stream.bytes.resize(size, 0);
        stream
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// By source, and then by reader.
    pub fn finish(mut self) -> io::Result<Box<[StoredStream]>> {
        store(self.store, self.open.iter_mut().flatten(), &mut self.error);
        self.check()?;
        Ok(self.open.into_iter().flatten().map(|open| open.stored).filter(|stream| !stream.blocks.is_empty()).collect())
    }
}

fn store<'a>(store: &dyn BlockStore, streams: impl Iterator<Item = &'a mut Open>, error: &mut Option<io::Error>) {
    let filled = Vec::from_iter(streams.filter(|stream| stream.length > 0));
    let pieces = Vec::from_iter(filled.iter().map(|stream| &stream.bytes[..stream.length]));
    let blocks = if error.is_none() { store.put(&pieces) } else { Ok(Vec::new()) };
    let mut blocks = blocks.map_err(|cause| *error = Some(cause)).into_iter().flatten();
    for stream in filled {
        // A wide run has a great many streams, and most of them have one block.
        stream.stored.blocks.reserve_exact(usize::from(stream.stored.blocks.is_empty()));
        stream.stored.blocks.extend(blocks.next());
        stream.length = 0;
    }
}
