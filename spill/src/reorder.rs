//! A queue that gives items back by time, then by order of arrival, in bounded memory.
//!
//! ```text
//! in order, or nearly ──────────────► `sorted` ─┬─ merge ─► released
//! far too late ─► `late` ─ when due ───┘        │
//!       past the budget ─► runs in a temporary file
//! ```
//! At equal times an older run goes before a newer one, then `sorted`, then `late`: an item only
//! goes to `late` once `sorted` has left its time behind for good.

use crate::budget::{REORDER_BATCH_ITEMS, REORDER_ITEMS, RUN_BUFFER_BYTES};
use crate::value_file::Run;
use crate::{BlockFile, Merge, ValueFile};
use std::io;
use tracemill_model::Timed;
use tracemill_sdk::Nanos;

/// How far from the end an item may be inserted in place.
const NEAR: usize = 48;
const LARGEST_BATCH: usize = 2 * REORDER_BATCH_ITEMS;

pub struct Reorder<T> {
    sorted: Vec<T>,
    /// In order of arrival. They mostly come in long runs, which a stable sort puts in place faster than a heap would.
    late: Vec<T>,
    /// The earliest time in `late`, and `Nanos::MAX` while it is empty.
    earliest_late: Nanos,
    budget: usize,
    /// It is dropped, and its file with it, whenever it runs empty.
    on_disk: Option<OnDisk<T>>,
}

impl<T: Timed> Default for Reorder<T> {
    fn default() -> Self {
        Self { sorted: Vec::new(), late: Vec::new(), earliest_late: Nanos::MAX, budget: REORDER_ITEMS, on_disk: None }
    }
}

impl<T: Timed> Reorder<T> {
    /// For an owner that adds items itself. Unless one is the latest, [`Self::take_back`] must follow.
    #[inline(always)]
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
            self.earliest_late = self.earliest_late.min(time);
            self.late.push(item);
        }
    }

    fn sort_in_late(&mut self) {
        let unmoved = self.sorted.partition_point(|item| item.time() <= self.earliest_late);
        self.sorted.append(&mut self.late);
        self.sorted[unmoved..].sort_by_key(T::time);
        self.earliest_late = Nanos::MAX;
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
        self.sort_in_late();
        self.on_disk.get_or_insert_with(OnDisk::new).store(self.sorted.drain(..))
    }

    /// Replaces the content of `out` with some of the next items, none later than `until`.
    /// Call it again while it returns `true`.
    pub fn release(&mut self, until: Nanos, out: &mut Vec<T>) -> io::Result<bool> {
        out.clear();
        if self.earliest_late <= until {
            self.sort_in_late();
        }
        if self.next_on_disk(until).is_some() {
            self.release_merged(until, out)?;
        } else {
            let ready = self.sorted.partition_point(|item| item.time() <= until);
            if self.sorted.capacity() > 2 * LARGEST_BATCH {
                // Batches queue up between threads, and must not each take as much memory as the budget.
                out.extend(self.sorted.drain(..ready.min(LARGEST_BATCH)));
            } else if ready > 0 {
                // Most items are ready, so the few that are not are moved, and the two lists then change places.
                out.extend(self.sorted.drain(ready..));
                std::mem::swap(out, &mut self.sorted);
            }
        }
        Ok(!out.is_empty())
    }

    fn next_on_disk(&self, until: Nanos) -> Option<Nanos> {
        self.on_disk.as_ref()?.runs.next_key().filter(|&time| time <= until)
    }

    fn release_merged(&mut self, until: Nanos, out: &mut Vec<T>) -> io::Result<()> {
        let Some(on_disk) = &mut self.on_disk else { return Ok(()) };
        // The order is decided first, so that `sorted` is drained, and shifted, only once. Each item from disk
        // is kept with the number of those from `sorted` that go before it.
        let mut taken = 0;
        let mut stored = Vec::new();
        while taken + stored.len() < REORDER_BATCH_ITEMS {
            let Some(next_stored) = on_disk.runs.next_key().filter(|&time| time <= until) else { break };
            if self.sorted.get(taken).is_some_and(|item| item.time() < next_stored) {
                taken += 1;
            } else {
                stored.extend(on_disk.runs.pop()?.map(|item| (taken, item)));
            }
        }
        let mut sorted = self.sorted.drain(..taken);
        for (before, item) in stored {
            let gap = before - (taken - sorted.len());
            out.extend(sorted.by_ref().take(gap));
            out.push(item);
        }
        out.extend(sorted);
        self.on_disk.take_if(|on_disk| on_disk.runs.next_key().is_none());
        Ok(())
    }
}

/// Sorted runs, end to end in one file.
struct OnDisk<T> {
    file: ValueFile,
    runs: Merge<T, Run>,
    /// The time of the last item of the last run.
    last_time: Nanos,
}

impl<T: Timed> OnDisk<T> {
    fn new() -> Self {
        let file = ValueFile::new(BlockFile::default(), RUN_BUFFER_BYTES);
        Self { file, runs: Merge::new(std::iter::empty()), last_time: 0 }
    }

    fn store(&mut self, items: impl Iterator<Item = T>) -> io::Result<()> {
        let mut items = items.peekable();
        let Some(first_time) = items.peek().map(T::time) else { return Ok(()) };
        let follows_last_run = first_time >= self.last_time;
        let extent = self.file.append_run(items.inspect(|item| self.last_time = item.time()));
        self.file.flush()?;
        // Items that wait long, but came in order, make one long run, so that memory does not follow their number.
        match self.runs.last_source() {
            Some(run) if follows_last_run => run.extend(extent),
            _ => self.runs.add(first_time, Run::at(self.file.shared(), extent)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Item {
        time: Nanos,
        arrival: u32,
    }

    impl Timed for Item {
        fn time(&self) -> Nanos {
            self.time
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
                queue.push(Item { time, arrival });
                pushed.push(Item { time, arrival });
                queue.trim().unwrap();
                if random.u32(0..900) == 0 || arrival == 5999 {
                    watermark = if arrival == 5999 { now } else { random.u64(watermark..=now) };
                    while queue.release(watermark, &mut out).unwrap() {
                        released.append(&mut out);
                    }
                }
            }
            pushed.sort_by_key(|item| item.time);
            assert_eq!(released, pushed, "seed {seed}");
        }
    }
}
