//! Puts records in one total order, by time and then by emission, and hands them on in batches.
//!
//! ```text
//!         released           settled                    now
//! ── handed on ─┤─ kept by holds ─┤── open to modules ──┤── postponed ──► time
//! ```
//!
//! Every few thousand events comes a checkpoint, which *settles* the time of a slightly earlier
//! event, or of a module's earliest hold. What a module dates before that is moved forward, and a
//! location that began by then has been announced under the name that it had. Checkpoints count
//! events and not records, so no result depends on which other records are wanted. The timeline's
//! own holds, which do depend on that, only delay the release.

use super::declarations::Declarations;
use super::holds::Holds;
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::RangeInclusive;
use tracemill_model::{Catalog, Kind, Record};
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::Reorder;

const EVENTS_IN_BATCH: usize = 4096;
/// A checkpoint leaves its last events open, so that a new location gets its label before it is announced.
const OPEN_EVENTS_PER_PROCESS: usize = 16;
const OPEN_EVENTS: RangeInclusive<usize> = 256..=16_384;

pub trait Consumer {
    /// Takes the records, and may leave any vector in their place. `revised` lists the locations
    /// whose entry in the catalog has changed.
    fn consume(&mut self, catalog: &Catalog, revised: &[Location], records: &mut Vec<Record>) -> Result<()>;
}

pub struct Stream<'a> {
    pub module_holds: Holds,
    /// Those of the timeline itself.
    pub holds: Holds,
    consumer: Option<&'a mut dyn Consumer>,
    /// With no consumer, it holds nothing back and only gathers them as they come.
    pub keeps_records: bool,
    queue: Reorder<Record>,
    /// Records ahead of the current event, by time and emission.
    future: BTreeMap<(Nanos, u64), Record>,
    next_future: Nanos,
    /// A location ends after all else at that time, even what is only matched later.
    ends: BinaryHeap<Reverse<(Nanos, u64, Location)>>,
    emissions: u64,
    now: Nanos,
    released: Nanos,
    settled: Nanos,
    next_to_settle: Option<Nanos>,
    checkpoints: u64,
    open_events: usize,
    events_until_due: usize,
    release_at: usize,
    batch: Vec<Record>,
}

impl<'a> Stream<'a> {
    pub fn new(consumer: Option<&'a mut dyn Consumer>, processes: usize) -> Self {
        Self {
            holds: Holds::default(),
            keeps_records: consumer.is_some(),
            consumer,
            queue: Reorder::default(),
            future: BTreeMap::new(),
            next_future: Nanos::MAX,
            ends: BinaryHeap::new(),
            emissions: 0,
            module_holds: Holds::default(),
            now: 0,
            released: 0,
            settled: 0,
            next_to_settle: None,
            checkpoints: 0,
            open_events: (processes * OPEN_EVENTS_PER_PROCESS).clamp(*OPEN_EVENTS.start(), *OPEN_EVENTS.end()),
            events_until_due: EVENTS_IN_BATCH,
            release_at: 0,
            batch: Vec::new(),
        }
    }

    /// What a stream with no consumer has gathered.
    #[inline]
    pub fn gathered(&mut self) -> &mut Vec<Record> {
        self.queue.appended()
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// A module can date nothing before this time any more.
    #[inline]
    pub fn settled(&self) -> Nanos {
        self.settled
    }

    /// How many times the settled time has been set.
    pub fn checkpoints(&self) -> u64 {
        self.checkpoints
    }

    #[inline(always)]
    pub fn emit(&mut self, time: Nanos, location: Location, kind: impl FnOnce() -> Kind) {
        if !self.keeps_records {
            return;
        }
        Record::append(self.queue.appended(), time, location)(kind());
        if time != self.now && self.consumer.is_some() {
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
        self.ends.push(Reverse((time, self.emissions, location)));
    }

    /// Moves on to the next event, unless that would be a step back, and says whether it did.
    #[inline(always)]
    pub fn advance(&mut self, time: Nanos) -> bool {
        if time < self.now {
            return false;
        }
        self.now = time;
        if self.next_future <= time {
            self.admit_future();
        }
        true
    }

    /// Says whether a checkpoint is due.
    #[inline]
    pub fn count_event(&mut self) -> bool {
        self.events_until_due -= 1;
        self.events_until_due == 0
    }

    #[cold]
    fn admit_future(&mut self) {
        while let Some(entry) = self.future.first_entry().filter(|entry| entry.key().0 <= self.now) {
            self.queue.push(entry.remove());
        }
        self.next_future = self.future.first_key_value().map_or(Nanos::MAX, |(key, _)| key.0);
    }

    /// Does what [`Self::count_event`] found to be due.
    pub fn checkpoint(&mut self, declared: &mut Declarations) -> Result<()> {
        let Some(candidate) = self.next_to_settle.take() else {
            self.next_to_settle = Some(self.now);
            self.events_until_due = self.open_events;
            return Ok(());
        };
        self.settled = self.module_holds.earliest(candidate).max(self.settled);
        self.checkpoints += 1;
        self.events_until_due = EVENTS_IN_BATCH.max(self.open_events).max(self.module_holds.search_cost());
        if self.queue.buffered() >= self.release_at {
            self.hand_on(self.holds.earliest(self.settled).max(self.released), declared)?;
            self.queue.trim()?;
            self.release_at = self.queue.buffered() + self.holds.search_cost();
        }
        Ok(())
    }

    /// Hands on all that is left.
    pub fn finish(&mut self, declared: &mut Declarations) -> Result<()> {
        self.advance(Nanos::MAX);
        self.hand_on(Nanos::MAX, declared)?;
        while let Some(Reverse((time, _, location))) = self.ends.pop() {
            self.batch.push(Record { time, location, kind: Kind::End });
        }
        self.send(declared)
    }

    /// Hands on all that is left, and starts again from time 0, as if nothing had come before.
    pub fn restart(&mut self, declared: &mut Declarations) -> Result<()> {
        self.finish(declared)?;
        self.batch.clear();
        (self.now, self.released, self.settled, self.next_to_settle) = (0, 0, 0, None);
        (self.events_until_due, self.release_at) = (EVENTS_IN_BATCH, 0);
        self.holds.let_all_pass();
        self.module_holds.let_all_pass();
        Ok(())
    }

    fn hand_on(&mut self, until: Nanos, declared: &mut Declarations) -> Result<()> {
        while self.queue.release(until, &mut self.batch)? {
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
