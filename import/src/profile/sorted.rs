//! Sorts the items of many streams through one temporary file.

use serde::{Serialize, de::DeserializeOwned};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const BYTES_IN_MEMORY: usize = if cfg!(test) { 24_000 } else { 16 << 20 };
/// Each run has one block in memory while they are merged.
const BYTES_IN_BLOCK: usize = 16 << 10;

pub type Key = (i64, i64, u64);

pub trait Sortable: Serialize + DeserializeOwned {
    fn key(&self) -> Key;
    fn heap_bytes(&self) -> usize;
}

fn bytes_of<T: Sortable>(item: &T) -> usize {
    size_of::<(u32, T)>() + item.heap_bytes()
}

pub fn failure(error: io::Error) -> String {
    format!("cannot sort it in {}: {error}", std::env::temp_dir().display())
}

pub struct Sorter<T> {
    unsorted: Vec<(u32, T)>,
    unsorted_bytes: usize,
    file: Option<File>,
    size: u64,
    /// By stream. A run is a series of blocks: a length, then items.
    runs: Vec<Vec<Range<u64>>>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { unsorted: Vec::new(), unsorted_bytes: 0, file: None, size: 0, runs: Vec::new() }
    }
}

impl<T: Sortable> Sorter<T> {
    pub fn push(&mut self, stream: usize, item: T) -> io::Result<()> {
        self.unsorted_bytes += bytes_of(&item);
        self.unsorted.push((stream as u32, item));
        if self.unsorted_bytes < BYTES_IN_MEMORY { Ok(()) } else { self.write_runs() }
    }

    /// Call it after the last item.
    pub fn finish(&mut self) -> io::Result<()> {
        if !self.unsorted.is_empty() {
            self.write_runs()?;
        }
        self.unsorted = Vec::new();
        Ok(())
    }

    fn write_runs(&mut self) -> io::Result<()> {
        let mut out = BufWriter::new(match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        });
        self.unsorted.sort_by_cached_key(|(stream, item)| (*stream, item.key()));
        for run in self.unsorted.chunk_by(|a, b| a.0 == b.0) {
            let start = self.size;
            let mut block_bytes = 0;
            let ends_block = |(_, item): &(u32, T)| {
                block_bytes = if block_bytes >= BYTES_IN_BLOCK { 0 } else { block_bytes } + bytes_of(item);
                block_bytes >= BYTES_IN_BLOCK
            };
            for block in run.split_inclusive(ends_block) {
                let items = Vec::from_iter(block.iter().map(|(_, item)| item));
                let bytes = postcard::to_allocvec(&items).map_err(io::Error::other)?;
                out.write_all(&(bytes.len() as u32).to_le_bytes())?;
                out.write_all(&bytes)?;
                self.size += 4 + bytes.len() as u64;
            }
            let stream = run[0].0 as usize;
            self.runs.resize(self.runs.len().max(stream + 1), Vec::new());
            self.runs[stream].push(start..self.size);
        }
        self.unsorted.clear();
        self.unsorted_bytes = 0;
        out.flush()
    }

    /// The items of a stream by their keys, and then in the order in which they came.
    pub fn read(&self, stream: usize) -> io::Result<Merge<'_, T>> {
        let runs = self.runs.get(stream).into_iter().flatten();
        let runs = runs.map(|unread| Run { loaded: Vec::new(), unread: unread.clone() }).collect();
        let mut merge = Merge { file: self.file.as_ref(), runs, heads: BinaryHeap::new() };
        (0..merge.runs.len()).try_for_each(|run| merge.queue(run))?;
        Ok(merge)
    }
}

struct Run<T> {
    /// The next one is last.
    loaded: Vec<T>,
    unread: Range<u64>,
}

pub struct Merge<'a, T> {
    file: Option<&'a File>,
    runs: Vec<Run<T>>,
    heads: BinaryHeap<Reverse<(Key, usize)>>,
}

impl<T: Sortable> Merge<'_, T> {
    fn queue(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if let Some(mut file) = self.file.filter(|_| run.loaded.is_empty() && !run.unread.is_empty()) {
            let mut length = [0; 4];
            file.seek(SeekFrom::Start(run.unread.start))?;
            file.read_exact(&mut length)?;
            let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
            file.read_exact(&mut bytes)?;
            run.unread.start += 4 + bytes.len() as u64;
            run.loaded = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
            run.loaded.reverse();
        }
        self.heads.extend(run.loaded.last().map(|next| Reverse((next.key(), index))));
        Ok(())
    }

    pub fn next_time(&self) -> Option<i64> {
        self.heads.peek().map(|Reverse((key, _))| key.0)
    }

    pub fn pop(&mut self) -> io::Result<Option<T>> {
        let Some(Reverse((_, run))) = self.heads.pop() else { return Ok(None) };
        let item = self.runs[run].loaded.pop();
        self.queue(run)?;
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sortable for (i64, u32) {
        fn key(&self) -> Key {
            (self.0, 0, 0)
        }

        fn heap_bytes(&self) -> usize {
            self.1 as usize % 100
        }
    }

    #[test]
    fn each_stream_equals_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sorter = Sorter::default();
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
            let mut merge = sorter.read(stream).unwrap();
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| merge.pop().unwrap())), expected);
        }
    }
}
