//! Merges sources that are each in order. The lower source goes first on a tie.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use tracemill_model::Timed;
use tracemill_sdk::Nanos;

/// An item that has a place in an order.
pub trait Keyed<K> {
    fn merge_key(&self) -> K;
}

impl<T: Timed> Keyed<Nanos> for T {
    #[inline]
    fn merge_key(&self) -> Nanos {
        self.time()
    }
}

pub trait Source<T> {
    type Error;

    /// Puts the next item, or `None`, in the place that it is given. Items are large, and moving one costs as much as
    /// decoding it.
    fn read_into(&mut self, place: &mut Option<T>) -> Result<(), Self::Error>;
}

/// For runs that seldom overlap, which a heap takes in long stretches at little cost.
pub struct Merge<T, S, K = Nanos> {
    streams: Vec<Stream<T, S>>,
    /// The next key of each stream that has not ended.
    queue: BinaryHeap<Reverse<(K, usize)>>,
}

struct Stream<T, S> {
    source: S,
    /// The next item. There is none before the source's first turn, and after its last.
    head: Option<T>,
    has_ended: bool,
}

impl<T: Keyed<K>, S: Source<T>, K: Ord + Copy> Merge<T, S, K> {
    /// A source comes with a key before which it has nothing, and is not read until then.
    pub fn new(sources: impl ExactSizeIterator<Item = (K, S)>) -> Self {
        let mut merge =
            Self { streams: Vec::with_capacity(sources.len()), queue: BinaryHeap::with_capacity(sources.len()) };
        for (earliest, source) in sources {
            merge.add(earliest, source);
        }
        merge
    }

    /// Adds a source that goes after all the others on a tie.
    pub(crate) fn add(&mut self, earliest: K, source: S) {
        self.queue.push(Reverse((earliest, self.streams.len())));
        self.streams.push(Stream { source, head: None, has_ended: false });
    }

    /// The source that was added last, unless it has ended.
    pub(crate) fn last_source(&mut self) -> Option<&mut S> {
        self.streams.last_mut().filter(|last| !last.has_ended).map(|last| &mut last.source)
    }

    /// The key of the next item, provided that each source came with the key of its first.
    #[inline]
    pub fn next_key(&self) -> Option<K> {
        self.queue.peek().map(|&Reverse((key, _))| key)
    }

    #[inline]
    pub fn pop(&mut self) -> Result<Option<T>, S::Error> {
        while let Some(mut first) = self.queue.peek_mut() {
            let Reverse((key, index)) = &mut *first;
            let Stream { source, head, has_ended } = &mut self.streams[*index];
            let item = head.take();
            source.read_into(head)?;
            *has_ended = head.is_none();
            match head {
                Some(next) => *key = next.merge_key(),
                None => _ = PeekMut::pop(first),
            }
            if item.is_some() {
                return Ok(item);
            }
        }
        Ok(None)
    }
}
