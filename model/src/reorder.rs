//! A queue that gives items back by time, then by order of arrival, in bounded memory.
//!
//! ```text
//! in order, or nearly ──► `sorted` ─┐
//! far too late ─────────► `late` ───┼─ merge ─► released
//!        past the budget, both ──► runs in a temporary file
//! ```
//! At equal times an older run goes before a newer one, then `sorted`, then `late`: an item only
//! goes to `late` once `sorted` has left its time behind for good.

use serde::{Serialize, de::DeserializeOwned};
use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use tracemill_sdk::Nanos;

/// How far from the end an item may be inserted in place.
const NEAR: usize = 48;
const ITEMS_IN_MEMORY: usize = 1 << 17;
const ITEMS_IN_BLOCK: usize = 256;
const ITEMS_IN_RELEASE: usize = 1 << 13;

pub trait Timed: Serialize + DeserializeOwned {
    fn time(&self) -> Nanos;
}

pub struct Reorder<T> {
    sorted: Vec<T>,
    late: BinaryHeap<Late<T>>,
    arrivals: u64,
    budget: usize,
    spill: Option<Spill<T>>,
}

impl<T: Timed> Default for Reorder<T> {
    fn default() -> Self {
        Self::one_of(1)
    }
}

impl<T: Timed> Reorder<T> {
    /// One of so many that share a budget of memory.
    pub fn one_of(count: usize) -> Self {
        let budget = (ITEMS_IN_MEMORY / count).max(ITEMS_IN_RELEASE);
        Self { sorted: Vec::new(), late: BinaryHeap::new(), arrivals: 0, budget, spill: None }
    }

    /// What [`Self::append_with`] has added, for an owner that puts it in order itself.
    pub fn appended(&mut self) -> &mut Vec<T> {
        &mut self.sorted
    }

    /// Adds an item, which must not be earlier than the last `until` released.
    #[inline]
    pub fn push(&mut self, item: T) {
        if self.sorted.last().is_some_and(|last| last.time() > item.time()) {
            self.push_late(item);
        } else {
            self.sorted.push(item);
        }
    }

    /// Adds an item that is made where it will lie. Unless it is the latest, [`Self::take_back`] must follow.
    #[inline(always)]
    pub fn append_with(&mut self, item: impl FnOnce() -> T) {
        self.sorted.extend(std::iter::once_with(item));
    }

    #[inline]
    pub fn take_back(&mut self) -> Option<T> {
        self.sorted.pop()
    }

    #[inline]
    fn push_late(&mut self, item: T) {
        let time = item.time();
        let later = self.sorted.iter().rev().take(NEAR).take_while(|other| other.time() > time).count();
        if later < NEAR {
            self.sorted.insert(self.sorted.len() - later, item);
        } else {
            self.arrivals += 1;
            self.late.push(Late { key: Reverse((time, self.arrivals)), item });
        }
    }

    /// How many items are in memory.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.sorted.len() + self.late.len()
    }

    /// Moves everything to disk if the budget is passed. Call it every few thousand pushes.
    pub fn trim(&mut self) -> io::Result<()> {
        if self.buffered() < self.budget {
            return Ok(());
        }
        let mut spill = match self.spill.take() {
            Some(spill) => spill,
            None => Spill::new()?,
        };
        let mut sorted = self.sorted.drain(..).peekable();
        spill.store(std::iter::from_fn(|| match (sorted.peek(), self.late.peek()) {
            (Some(next), Some(late)) if late.item.time() >= next.time() => sorted.next(),
            (_, Some(_)) => self.late.pop().map(|late| late.item),
            (_, None) => sorted.next(),
        }))?;
        self.spill = Some(spill);
        Ok(())
    }

    /// Replaces the content of `out` with some of the next items, none later than `until`.
    /// Call it again while it returns `true`.
    pub fn release(&mut self, until: Nanos, out: &mut Vec<T>) -> io::Result<bool> {
        out.clear();
        let late_time =
            |late: &BinaryHeap<Late<T>>| late.peek().map(|late| late.item.time()).filter(|&time| time <= until);
        let spilled_time = |spill: &Option<Spill<T>>| spill.as_ref()?.next_time().filter(|&time| time <= until);
        let ready = self.sorted.partition_point(|item| item.time() <= until);
        if late_time(&self.late).is_none() && spilled_time(&self.spill).is_none() {
            if ready > 0 {
                out.extend(self.sorted.drain(ready..));
                std::mem::swap(out, &mut self.sorted);
            }
            return Ok(!out.is_empty());
        }
        let mut taken = 0;
        let mut others = Vec::new();
        // First decide the order, so that `sorted` is drained, and shifted, only once.
        while taken + others.len() < ITEMS_IN_RELEASE {
            let in_order = self.sorted[..ready].get(taken).map(T::time);
            let times = [spilled_time(&self.spill), in_order, late_time(&self.late)];
            let earliest = (0..).zip(times).filter_map(|(source, time)| Some((time?, source))).min();
            match (earliest, &mut self.spill) {
                (None, _) => break,
                (Some((_, 0)), Some(spill)) => others.extend(spill.pop()?.map(|item| (taken, item))),
                (Some((_, 1)), _) => taken += 1,
                _ => others.extend(self.late.pop().map(|late| (taken, late.item))),
            }
        }
        let mut sorted = self.sorted.drain(..taken);
        for (before, item) in others {
            let gap = before - (taken - sorted.len());
            out.extend(sorted.by_ref().take(gap));
            out.push(item);
        }
        out.extend(sorted);
        self.spill.take_if(|spill| spill.next_time().is_none());
        Ok(!out.is_empty())
    }
}

struct Late<T> {
    key: Reverse<(Nanos, u64)>,
    item: T,
}

impl<T> Ord for Late<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl<T> PartialOrd for Late<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Late<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Late<T> {}

/// Sorted runs, end to end in one file. Each is a series of blocks: a length, then items.
struct Spill<T> {
    file: File,
    size: u64,
    runs: Vec<Run<T>>,
    /// The next time of each run that has items left.
    heads: BinaryHeap<Reverse<(Nanos, usize)>>,
    last_time: Nanos,
}

struct Run<T> {
    loaded: VecDeque<T>,
    unread: std::ops::Range<u64>,
}

impl<T: Timed> Spill<T> {
    fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, size: 0, runs: Vec::new(), heads: BinaryHeap::new(), last_time: 0 })
    }

    fn next_time(&self) -> Option<Nanos> {
        self.heads.peek().map(|head| head.0.0)
    }

    fn store(&mut self, mut items: impl Iterator<Item = T>) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.size))?;
        loop {
            let block: Vec<T> = items.by_ref().take(ITEMS_IN_BLOCK).collect();
            let (Some(first), Some(last)) = (block.first().map(T::time), block.last().map(T::time)) else {
                return Ok(());
            };
            match self.runs.last_mut() {
                Some(run) if !run.loaded.is_empty() && first >= self.last_time => {
                    let mut bytes = postcard::to_extend(&block, vec![0; 8]).map_err(io::Error::other)?;
                    let length = bytes.len() as u64 - 8;
                    bytes[..8].copy_from_slice(&length.to_le_bytes());
                    self.file.write_all(&bytes)?;
                    self.size += 8 + length;
                    run.unread.end = self.size;
                }
                _ => {
                    self.heads.push(Reverse((first, self.runs.len())));
                    self.runs.push(Run { loaded: block.into(), unread: self.size..self.size });
                }
            }
            self.last_time = last;
        }
    }

    fn pop(&mut self) -> io::Result<Option<T>> {
        let Some(Reverse((_, index))) = self.heads.pop() else {
            return Ok(None);
        };
        let run = &mut self.runs[index];
        let item = run.loaded.pop_front();
        if run.loaded.is_empty() {
            run.loaded = VecDeque::new();
            if !run.unread.is_empty() {
                let mut length = [0; 8];
                self.file.seek(SeekFrom::Start(run.unread.start))?;
                self.file.read_exact(&mut length)?;
                let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
                self.file.read_exact(&mut bytes)?;
                run.unread.start += 8 + bytes.len() as u64;
                run.loaded = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
            }
        }
        self.heads.extend(run.loaded.front().map(|next| Reverse((next.time(), index))));
        Ok(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Timed for (Nanos, u32) {
        fn time(&self) -> Nanos {
            self.0
        }
    }

    #[test]
    fn equals_a_stable_sort_whatever_goes_to_disk() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut queue = Reorder { budget: random.usize(50..3000), ..Reorder::default() };
            let mut pushed = Vec::new();
            let mut released = Vec::new();
            let mut out = Vec::new();
            let mut now = 0;
            let mut watermark = 0;
            for arrival in 0..6000 {
                now += random.u64(0..2);
                let time = if random.u8(0..5) == 0 { random.u64(watermark..=now) } else { now };
                queue.push((time, arrival));
                pushed.push((time, arrival));
                queue.trim().unwrap();
                if random.u32(0..900) == 0 || arrival == 5999 {
                    watermark = if arrival == 5999 { now } else { random.u64(watermark..=now) };
                    while queue.release(watermark, &mut out).unwrap() {
                        released.append(&mut out);
                    }
                }
            }
            pushed.sort_by_key(|item| item.0);
            assert_eq!(released, pushed, "seed {seed}");
        }
    }
}
