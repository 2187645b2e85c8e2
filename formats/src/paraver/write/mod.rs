//! Writes a run as one application on one node. A process is a task, and each of its locations a thread of that.
//!
//! The header counts the threads, and a state is only known when it ends. So the records are sorted on disk, and `files`
//! writes them all at the end.

mod files;
mod names;

use super::codes::*;
use crate::shared::lanes::Lanes;
use names::{Frame, Names};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use tracemill_model::{Catalog, Kind, Record, Sink, Summary, Wants};
use tracemill_sdk::{Class, Communicator, Counter, Location, LocationKind, LockKind, Nanos, PerLocation, State};
use tracemill_spill::{SortKey, Sortable, Sorter};

/// A run has no date, and the same run must give the same bytes.
const OPENING: &str = "#Paraver (01/01/1970 at 00:00):";
/// Readers hold times in 63 bits.
const LATEST: Nanos = i64::MAX as Nanos;

pub fn recognize_own(head: &[u8]) -> bool {
    head.starts_with(OPENING.as_bytes())
}

/// A `.pcf` with no `.prv` beside it belongs to something else, such as a compressed trace.
pub fn own_files(trace: &Path) -> Vec<PathBuf> {
    if trace.is_file() { super::files(trace) } else { Vec::new() }
}

pub fn writer(path: &Path) -> Box<dyn Sink> {
    Box::new(Writer { path: path.into(), ..Writer::default() })
}

#[derive(Serialize, Deserialize)]
enum Content {
    State { end: Nanos, state: u32 },
    Event { of_type: u32, value: u64 },
    Counter { counter: Counter, value: f64 },
    Message { to: Location, posted: Nanos, received: Nanos, bytes: u64, tag: i32 },
}

#[derive(Serialize, Deserialize)]
struct Line {
    time: Nanos,
    /// In the order of their making.
    number: u64,
    location: Location,
    content: Content,
}

impl Sortable for Line {
    fn key(&self) -> SortKey {
        (self.time as i64, 0, self.number)
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

#[derive(Default)]
struct Row {
    is_used: bool,
    /// Each with its start.
    stack: Vec<(Frame, Nanos)>,
    /// The state record that is open.
    state: Option<(u32, Nanos)>,
    /// When the receive was posted whose message comes next.
    posted: Option<Nanos>,
}

#[derive(Default)]
struct Writer {
    path: PathBuf,
    lines: Sorter<Line>,
    count: u64,
    end: Nanos,
    clamped: u64,
    rows: PerLocation<Row>,
    lanes: Lanes,
    names: Names,
    regions: FxHashSet<State>,
    communicators: FxHashSet<Communicator>,
    /// By the id of each message that is under way.
    sends: FxHashMap<u64, (Location, Nanos)>,
}

impl Writer {
    fn add(&mut self, location: Location, time: Nanos, content: Content) -> io::Result<()> {
        self.count += 1;
        self.rows.of(location).is_used = true;
        self.lines.push(0, Line { time, number: self.count, location, content })
    }

    fn event(&mut self, location: Location, time: Nanos, of_type: u32, value: u64) -> io::Result<()> {
        self.add(location, time, Content::Event { of_type, value })
    }

    /// Paraver's states do not nest, so the innermost frame gives the state.
    fn change_state(&mut self, location: Location, time: Nanos, new: Option<u32>) -> io::Result<()> {
        let open = &mut self.rows.of(location).state;
        if open.map(|(state, _)| state) == new {
            return Ok(());
        }
        match std::mem::replace(open, new.map(|state| (state, time))) {
            Some((state, begin)) if begin < time || new.is_none() => {
                self.add(location, begin, Content::State { end: time, state })
            }
            _ => Ok(()),
        }
    }

    fn update_state(&mut self, catalog: &Catalog, location: Location, time: Nanos) -> io::Result<()> {
        let info = &catalog[location];
        let is_working = info.kind == LocationKind::Thread && !catalog[info.process_location].has_untraced_time;
        let outside = if is_working { RUNNING } else { IDLE };
        let state = self.rows.of(location).stack.last().map_or(outside, |(frame, _)| frame.state);
        self.change_state(location, time, Some(state))
    }

    fn enter(&mut self, catalog: &Catalog, location: Location, time: Nanos, state: State) -> io::Result<()> {
        let frame = self.names.frame(catalog, state, self.regions.contains(&state));
        self.rows.of(location).stack.push((frame, time));
        self.update_state(catalog, location, time)?;
        self.event(location, time, frame.of_type, frame.value)
    }

    fn leave(&mut self, catalog: &Catalog, location: Location, time: Nanos) -> io::Result<()> {
        let Some((frame, _)) = self.rows.of(location).stack.pop() else { return Ok(()) };
        self.update_state(catalog, location, time)?;
        self.event(location, time, frame.of_type, 0)
    }

    /// The start of the call that a location is in, or else this time.
    fn call_start(&mut self, location: Location, time: Nanos) -> Nanos {
        self.rows
            .of(location)
            .stack
            .last()
            .filter(|(frame, _)| frame.class != Class::Work)
            .map_or(time, |&(_, start)| start)
    }

    fn record(&mut self, catalog: &Catalog, record: &Record, time: Nanos) -> io::Result<()> {
        let location = record.location;
        let is_queue = || catalog[location].kind == LocationKind::Queue;
        let is_openmp = |kind| matches!(kind, LockKind::Critical | LockKind::Lock | LockKind::NestedLock);
        match record.kind {
            Kind::Begin if catalog[location].kind == LocationKind::Thread => self.update_state(catalog, location, time),
            Kind::End => self.change_state(location, time, None),
            Kind::Enter { state, .. } => self.enter(catalog, location, time, state),
            Kind::Leave { .. } => self.leave(catalog, location, time),
            Kind::SpanBegin { id, state, .. } => match self.lanes.begin(catalog, location, id) {
                0 if is_queue() => self.enter(catalog, location, time, state),
                lane => {
                    let (of_type, value) = self.names.span(catalog, state, lane);
                    self.event(location, time, of_type, value)
                }
            },
            Kind::SpanEnd { .. } => match self.lanes.leave(record) {
                0 if is_queue() => self.leave(catalog, location, time),
                lane => self.event(location, time, SPANS + lane as u32, 0),
            },
            Kind::Instant { name, .. } => {
                let value = self.names.instant(name);
                self.event(location, time, INSTANTS, value)
            }
            Kind::Sample { counter, value } if self.names.note_sample(counter, value) => {
                self.add(location, time, Content::Counter { counter, value })
            }
            Kind::Send { id, .. } => {
                self.sends.insert(id, (location, time));
                Ok(())
            }
            Kind::RequestDone { send: false, total, .. } => {
                self.rows.of(location).posted = Some(time.saturating_sub(total));
                Ok(())
            }
            Kind::Receive { id, tag, bytes, .. } => {
                let Some((sender, sent)) = self.sends.remove(&id) else { return Ok(()) };
                let posted = self.rows.of(location).posted.take().unwrap_or(time).min(self.call_start(location, time));
                self.rows.of(location).is_used = true;
                self.add(sender, sent, Content::Message { to: location, posted, received: time, bytes, tag })
            }
            Kind::CollectiveBegin { communicator, root, bytes, .. } => {
                let entry = self.call_start(location, time);
                self.communicators.insert(communicator);
                self.event(location, entry, BYTES_SENT, bytes)?;
                if root == Some(catalog[location].process) {
                    self.event(location, entry, IS_ROOT, 1)?;
                }
                self.event(location, entry, COMMUNICATOR, communicator.index() as u64 + 1)
            }
            Kind::Initialized => self.event(location, time, MILESTONES, 1),
            Kind::Finalizing => self.event(location, time, MILESTONES, 2),
            Kind::Fork { region, .. } => {
                self.regions.insert(region);
                self.event(location, time, PARALLEL, OPENS_REGION)
            }
            Kind::Join { .. } => self.event(location, time, PARALLEL, 0),
            Kind::LockAcquired { lock, waited, .. } if is_openmp(catalog[lock].kind) => {
                self.event(location, time.saturating_sub(waited), NAMED_LOCK, ASKS)?;
                self.event(location, time, NAMED_LOCK, HOLDS)?;
                self.event(location, time, LOCK_ADDRESS, catalog[lock].address)
            }
            Kind::LockReleased { lock, .. } if is_openmp(catalog[lock].kind) => {
                self.event(location, time, NAMED_LOCK, RELEASES)?;
                self.event(location, time, NAMED_LOCK, 0)
            }
            _ => Ok(()),
        }
    }
}

impl Sink for Writer {
    fn wants(&self) -> Wants {
        Wants::NOTHING
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            self.clamped += u64::from(record.time > LATEST);
            self.end = record.time.min(LATEST);
            self.record(catalog, record, self.end)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        files::write(*self, catalog, summary)
    }
}
