//! Merges sources that are each in order. The lower source goes first on a tie.

use crate::MergeQueue;
use crate::merge_queue::MergeKey;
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

pub struct Merge<T, S, K: MergeKey = Nanos> {
    streams: Vec<Stream<T, S>>,
    queue: MergeQueue<K>,
}

struct Stream<T, S> {
    source: S,
    /// The next item. There is none before the source's first turn, and after its last.
    head: Option<T>,
}

impl<T: Keyed<K>, S: Source<T>, K: MergeKey> Merge<T, S, K> {
    /// A source comes with a key before which it has nothing, and is not read until then.
    pub fn new(sources: impl ExactSizeIterator<Item = (K, S)>) -> Self {
        let mut merge = Self { streams: Vec::with_capacity(sources.len()), queue: MergeQueue::new(sources.len()) };
        for (earliest, source) in sources {
            merge.add(earliest, source);
        }
        merge
    }

    /// Adds a source that goes after all the others on a tie.
    pub(crate) fn add(&mut self, earliest: K, source: S) {
        self.queue.grow_to(self.streams.len() + 1);
        self.queue.set(self.streams.len(), Some(earliest));
        self.streams.push(Stream { source, head: None });
    }

    /// The source that was added last, unless it has ended.
    pub(crate) fn last_source(&mut self) -> Option<&mut S> {
        let last = self.streams.len().checked_sub(1)?;
        (!self.queue.has_ended(last)).then(|| &mut self.streams[last].source)
    }

    /// The key of the next item, provided that each source came with the key of its first.
    #[inline]
    pub fn next_key(&self) -> Option<K> {
        self.queue.first().map(|(key, _)| key)
    }

    #[inline]
    pub fn pop(&mut self) -> Result<Option<T>, S::Error> {
        while let Some((_, index)) = self.queue.first() {
            let Stream { source, head } = &mut self.streams[index];
            let item = head.take();
            source.read_into(head)?;
            self.queue.set(index, head.as_ref().map(T::merge_key));
            if item.is_some() {
                return Ok(item);
            }
        }
        Ok(None)
    }
}
