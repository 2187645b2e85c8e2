//! Merges sources that are each in order of time. The lower source goes first on a tie.

use anyhow::Result;
use tracemill_model::{MergeQueue, Timed};
use tracemill_sdk::Nanos;

pub struct Merge<T, F> {
    /// Each with its next item, once it has been started.
    sources: Vec<(F, Option<T>)>,
    queue: MergeQueue,
}

impl<T: Timed, F: FnMut() -> Result<Option<T>>> Merge<T, F> {
    /// A source comes with a time before which it has nothing, and is not read until then.
    pub fn new(sources: impl ExactSizeIterator<Item = (Nanos, F)>) -> Self {
        let mut queue = MergeQueue::new(sources.len());
        let unstarted = sources.enumerate().map(|(index, (earliest, source))| {
            queue.set(index, Some(earliest));
            (source, None)
        });
        Self { sources: unstarted.collect(), queue }
    }

    /// The next item, and the position of its source.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(usize, T)>> {
        while let Some((_, index)) = self.queue.first() {
            let (source, head) = &mut self.sources[index];
            let item = std::mem::replace(head, source()?);
            self.queue.set(index, head.as_ref().map(T::time));
            if let Some(item) = item {
                return Ok(Some((index, item)));
            }
        }
        Ok(None)
    }
}
