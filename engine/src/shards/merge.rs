//! Merges sources that are each in order of time. The lower source goes first on a tie.

use anyhow::Result;
use tracemill_model::{MergeQueue, Timed};
use tracemill_sdk::Nanos;

/// A source puts its next item, or `None`, in the place that it is given. Items are large, and moving one costs as
/// much as decoding it.
pub trait Source<T>: FnMut(&mut Option<T>) -> Result<()> {}
impl<T, F: FnMut(&mut Option<T>) -> Result<()>> Source<T> for F {}

pub struct Merge<T, F> {
    /// Each with its next item, once it has been started.
    sources: Vec<(F, Option<T>)>,
    queue: MergeQueue,
}

impl<T: Timed, F: Source<T>> Merge<T, F> {
    /// A source comes with a time before which it has nothing, and is not read until then.
    pub fn new(sources: impl ExactSizeIterator<Item = (Nanos, F)>) -> Self {
        let mut queue = MergeQueue::new(sources.len());
        let unstarted = sources.enumerate().map(|(index, (earliest, source))| {
            queue.set(index, Some(earliest));
            (source, None)
        });
        Self { sources: unstarted.collect(), queue }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<T>> {
        while let Some((_, index)) = self.queue.first() {
            let item = self.sources[index].1.take();
            self.advance(index)?;
            if item.is_some() {
                return Ok(item);
            }
        }
        Ok(None)
    }

    /// Shows each item where it lies, with the time and the source whose turn it is. A turn goes on through the next
    /// items of its source for as long as `may_skip_ahead` says so of each, given how many the turn has had.
    #[inline]
    pub fn for_each(
        mut self,
        may_skip_ahead: impl Fn(&T, usize) -> bool,
        mut visit: impl FnMut(Nanos, usize, &T) -> Result<()>,
    ) -> Result<()> {
        while let Some((time, index)) = self.queue.first() {
            let (source, head) = &mut self.sources[index];
            for taken in 1.. {
                let has_started = head.is_some();
                head.iter().try_for_each(|item| visit(time, index, item))?;
                source(head)?;
                if !(has_started && head.as_ref().is_some_and(|next| may_skip_ahead(next, taken))) {
                    break;
                }
            }
            self.queue.set(index, head.as_ref().map(T::time));
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, index: usize) -> Result<()> {
        let (source, head) = &mut self.sources[index];
        source(head).map(|()| self.queue.set(index, head.as_ref().map(T::time)))
    }
}
