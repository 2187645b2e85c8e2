//! Sorts the items of many streams through one temporary file.

use crate::budget::{RUN_BUFFER_BYTES, SORTER_BYTES};
use crate::merge::Keyed;
use crate::value_file::Run;
use crate::{BlockFile, Extent, Merge, ValueFile};
use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use tracemill_model::Stored;
use tracemill_model::slot;

/// Items are sorted by the first number, and ties by the others in turn.
pub type SortKey = (i64, i64, u64);

pub trait Sortable: Stored {
    fn key(&self) -> SortKey;
    /// The memory that it owns, beyond its own size.
    fn heap_bytes(&self) -> usize;
}

impl<T: Sortable> Keyed<SortKey> for T {
    #[inline]
    fn merge_key(&self) -> SortKey {
        self.key()
    }
}

pub struct Sorter<T> {
    /// By stream.
    unsorted: Vec<Vec<T>>,
    /// The memory that those take. When it reaches the budget, they become a run for each stream.
    unsorted_bytes: usize,
    budget: usize,
    file: ValueFile,
    /// By stream, and then from the oldest to the newest.
    runs: Vec<Vec<StoredRun>>,
}

struct StoredRun {
    first_key: SortKey,
    extent: Extent,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        let file = ValueFile::new(BlockFile::default(), RUN_BUFFER_BYTES);
        Self { unsorted: Vec::new(), unsorted_bytes: 0, budget: SORTER_BYTES, file, runs: Vec::new() }
    }
}

impl<T: Sortable> Sorter<T> {
    pub fn push(&mut self, stream: usize, item: T) -> io::Result<()> {
        self.unsorted_bytes += size_of::<T>() + item.heap_bytes();
        slot(&mut self.unsorted, stream).push(item);
        if self.unsorted_bytes < self.budget { Ok(()) } else { self.write_runs() }
    }

    /// Call it after the last item.
    pub fn finish(&mut self) -> io::Result<()> {
        self.write_runs()?;
        self.unsorted = Vec::new();
        Ok(())
    }

    fn write_runs(&mut self) -> io::Result<()> {
        self.runs.resize_with(self.runs.len().max(self.unsorted.len()), Vec::new);
        for (items, runs) in self.unsorted.iter_mut().zip(&mut self.runs) {
            if !items.is_sorted_by_key(T::key) {
                items.sort_by_cached_key(T::key);
            }
            if let Some(first) = items.first() {
                runs.push(StoredRun { first_key: first.key(), extent: self.file.append_run(items.iter()) });
            }
            // The next run of a stream is mostly about as long, and fresh memory costs page faults.
            items.shrink_to(items.len() + items.len() / 8);
            items.clear();
        }
        self.unsorted_bytes = 0;
        self.file.flush()
    }

    /// The items of a stream by their keys, and then in the order in which they came.
    pub fn read(&self, stream: usize) -> SortedItems<T> {
        merge(self.file.shared(), self.runs.get(stream).map_or(&[], Vec::as_slice))
    }

    /// Leaves a stream empty. Its items can still be read, even once the sorter is gone.
    pub fn take(&mut self, stream: usize) -> SortedStream<T> {
        let runs = self.runs.get_mut(stream).map(std::mem::take).unwrap_or_default();
        SortedStream { file: self.file.shared().clone(), runs, items: PhantomData }
    }

    pub fn forget_streams(&mut self) {
        self.runs.clear();
    }
}

pub struct SortedStream<T> {
    file: Arc<BlockFile>,
    runs: Vec<StoredRun>,
    items: PhantomData<T>,
}

impl<T: Sortable> SortedStream<T> {
    pub fn read(&self) -> SortedItems<T> {
        merge(&self.file, &self.runs)
    }
}

fn merge<T: Sortable>(file: &Arc<BlockFile>, runs: &[StoredRun]) -> SortedItems<T> {
    Merge::new(runs.iter().map(|run| (run.first_key, Run::at(file, run.extent))))
}

pub type SortedItems<T> = Merge<T, Run, SortKey>;

impl<T: Sortable> SortedItems<T> {
    /// The first number of the next item's key.
    pub fn next_time(&self) -> Option<i64> {
        self.next_key().map(|(time, ..)| time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sortable for (i64, u32) {
        fn key(&self) -> SortKey {
            (self.0, 0, 0)
        }

        fn heap_bytes(&self) -> usize {
            self.1 as usize % 100
        }
    }

    #[test]
    fn each_stream_equals_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sorter = Sorter { budget: 24_000, ..Sorter::default() };
        let mut streams = vec![Vec::new(); 3];
        for arrival in 0..7500 {
            let stream = random.usize(0..3);
            let item = (random.i64(-200..200), arrival);
            sorter.push(stream, item).unwrap();
            streams[stream].push(item);
        }
        sorter.finish().unwrap();
        for (stream, mut expected) in streams.into_iter().enumerate() {
            expected.sort_by_key(|item| item.0);
            let mut merge = sorter.read(stream);
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| merge.pop().unwrap())), expected);
        }
    }

    impl Sortable for String {
        fn key(&self) -> SortKey {
            (self.len() as i64, 0, 0)
        }

        fn heap_bytes(&self) -> usize {
            self.len()
        }
    }

    #[test]
    fn an_item_may_be_larger_than_the_buffer_of_its_run() {
        let mut texts = [9 * RUN_BUFFER_BYTES, 0, RUN_BUFFER_BYTES, 3].map(|length| "x".repeat(length));
        let mut sorter = Sorter::default();
        for text in &texts {
            sorter.push(0, text.clone()).unwrap();
        }
        sorter.finish().unwrap();
        texts.sort();
        let mut sorted = sorter.read(0);
        assert!(std::iter::from_fn(|| sorted.pop().unwrap()).eq(texts));
    }
}
