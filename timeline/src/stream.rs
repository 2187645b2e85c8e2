//! Puts records in one total order, by time and then by emission, and hands them on in batches.
//!
//! The watermark is the time of the current event, or of the earliest hold. It is only worked out
//! once per batch, so a hold costs a slot in a vector and no more.

use super::declarations::Declarations;
use anyhow::{Context, Result};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use tracemill_model::{Catalog, Kind, Record, Reorder};
use tracemill_sdk::{Hold, Location, Nanos};

const BATCH: usize = 4096;
/// Records kept back, so that a new location has its label by the time that a writer names it.
const KEPT_BACK: usize = 256;
const SPILL_FAILED: &str = "cannot use a temporary file to put records in order (TMPDIR says where)";

pub trait Consumer {
    /// Takes the records, and may leave any vector in their place. `revised` lists the locations
    /// whose entry in the catalog has changed.
    fn consume(&mut self, catalog: &Catalog, revised: &[Location], records: &mut Vec<Record>) -> Result<()>;
}

pub struct Stream<'a> {
    consumer: Option<&'a mut dyn Consumer>,
    queue: Reorder<Record>,
    /// Records ahead of the current event, by time and emission.
    future: BTreeMap<(Nanos, u64), Record>,
    next_future: Nanos,
    /// A location ends after all else at that time, even what is only matched later.
    ends: BinaryHeap<Reverse<(Nanos, u64, Location)>>,
    emissions: u64,
    holds: Vec<Option<Nanos>>,
    free_holds: Vec<Hold>,
    now: Nanos,
    released: Nanos,
    last_end: Nanos,
    flush_at: usize,
    batch: Vec<Record>,
}

impl<'a> Stream<'a> {
    pub fn new(consumer: Option<&'a mut dyn Consumer>) -> Self {
        Self {
            consumer,
            queue: Reorder::default(),
            future: BTreeMap::new(),
            next_future: Nanos::MAX,
            ends: BinaryHeap::new(),
            emissions: 0,
            holds: Vec::new(),
            free_holds: Vec::new(),
            now: 0,
            released: 0,
            last_end: 0,
            flush_at: BATCH,
            batch: Vec::new(),
        }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    #[inline]
    pub fn keeps_records(&self) -> bool {
        self.consumer.is_some()
    }

    /// Nothing can be emitted before this time any more.
    #[inline]
    pub fn released(&self) -> Nanos {
        self.released
    }

    /// The record is made in its place in the queue. Made elsewhere and copied, it would stall
    /// the processor, which cannot read in one piece what it has just written in several.
    #[inline(always)]
    pub fn emit(&mut self, time: Nanos, location: Location, kind: impl FnOnce() -> Kind) {
        if self.consumer.is_none() {
            return;
        }
        self.queue.append_with(|| Record { time, location, kind: kind() });
        if time != self.now {
            self.move_last();
        }
    }

    #[inline(never)]
    fn move_last(&mut self) {
        let Some(mut record) = self.queue.take_back() else { return };
        record.time = record.time.max(self.released);
        if record.time <= self.now { self.queue.push(record) } else { self.postpone(record) }
    }

    #[cold]
    fn postpone(&mut self, record: Record) {
        self.emissions += 1;
        self.next_future = self.next_future.min(record.time);
        self.future.insert((record.time, self.emissions), record);
    }

    pub fn emit_end(&mut self, time: Nanos, location: Location) {
        self.emissions += 1;
        self.last_end = self.last_end.max(time);
        self.ends.push(Reverse((time, self.emissions, location)));
    }

    /// Moves on to the next event, unless that would be a step back, and says whether it did.
    #[inline(always)]
    pub fn advance(&mut self, time: Nanos) -> bool {
        // With no records to put in order, processes may take long turns and time may go back.
        if time < self.now && self.keeps_records() {
            return false;
        }
        self.now = time;
        if self.next_future <= time {
            self.admit_future();
        }
        true
    }

    /// Whether there are records enough for a batch.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.queue.buffered() >= self.flush_at
    }

    #[cold]
    fn admit_future(&mut self) {
        while let Some(entry) = self.future.first_entry().filter(|entry| entry.key().0 <= self.now) {
            self.queue.push(entry.remove());
        }
        self.next_future = self.future.first_key_value().map_or(Nanos::MAX, |(key, _)| key.0);
    }

    #[inline]
    pub fn hold(&mut self, time: Nanos) -> Hold {
        let hold = self.free_holds.pop().unwrap_or_else(|| {
            self.holds.push(None);
            Hold(self.holds.len() as u32 - 1)
        });
        self.holds[hold.index()] = Some(time);
        hold
    }

    /// Makes a hold reach back at least to this time.
    pub fn hold_from(&mut self, hold: Hold, time: Nanos) {
        if let Some(Some(held)) = self.holds.get_mut(hold.index()) {
            *held = time.min(*held);
        }
    }

    /// Says whether there was such a hold.
    #[inline]
    pub fn release(&mut self, hold: Hold) -> bool {
        let held = self.holds.get_mut(hold.index()).and_then(Option::take).is_some();
        if held {
            self.free_holds.push(hold);
        }
        held
    }

    pub fn flush(&mut self, declared: &mut Declarations) -> Result<()> {
        let watermark = self.holds.iter().flatten().fold(self.now, |earliest, &time| earliest.min(time));
        let until = watermark.min(self.queue.time_from_end(KEPT_BACK).unwrap_or(watermark));
        self.hand_on(until.max(self.released), declared)?;
        self.queue.trim().context(SPILL_FAILED)?;
        self.flush_at = self.queue.buffered() + BATCH.max(self.holds.len() / 8);
        Ok(())
    }

    /// Hands on all that is left, and returns the time of the last record.
    pub fn finish(&mut self, declared: &mut Declarations) -> Result<Nanos> {
        let end = self.now.max(self.last_end);
        self.advance(Nanos::MAX);
        self.hand_on(Nanos::MAX, declared)?;
        while let Some(Reverse((time, _, location))) = self.ends.pop() {
            self.batch.push(Record { time, location, kind: Kind::End });
        }
        self.send(declared)?;
        Ok(end)
    }

    fn hand_on(&mut self, until: Nanos, declared: &mut Declarations) -> Result<()> {
        while self.queue.release(until, &mut self.batch).context(SPILL_FAILED)? {
            self.insert_ends();
            self.send(declared)?;
        }
        self.released = until;
        Ok(())
    }

    fn insert_ends(&mut self) {
        let last = self.batch.last().map_or(0, |record| record.time);
        let before = self.batch.len();
        while let Some(&Reverse((time, _, location))) = self.ends.peek().filter(|end| end.0.0 < last) {
            self.ends.pop();
            self.batch.push(Record { time, location, kind: Kind::End });
        }
        if self.batch.len() > before {
            self.batch.sort_by_key(|record| record.time);
        }
    }

    fn send(&mut self, declared: &mut Declarations) -> Result<()> {
        if let Some(consumer) = &mut self.consumer {
            consumer.consume(&declared.catalog, &declared.revised, &mut self.batch)?;
        }
        declared.revised.clear();
        Ok(())
    }
}
