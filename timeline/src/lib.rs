//! The timeline: takes what modules and importers say, and gives balanced, matched records in order.

mod api;
mod arrows;
mod classes;
pub mod clocks;
mod declarations;
mod ledger;
mod locations;
mod log;
mod palette;
mod spans;
mod stacks;
mod stream;
mod sync;

pub use classes::ClassRule;
pub use stream::Consumer;
pub use sync::{Constraint, NeverMatched, Witness};

use anyhow::Result;
use ledger::Ledger;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_model::Clock;
use tracemill_model::Filters;
use tracemill_model::{Catalog, CodedProcess, ProcessInfo, Summary, Wants};
use tracemill_sdk::{Location, Nanos, Table};

/// The choices that reach the timeline and the modules.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub eztrace_names: bool,
    pub classes: Vec<ClassRule>,
    pub filters: Filters,
    /// What [`tracemill_sdk::Timeline::setting`] answers.
    pub for_modules: BTreeMap<String, String>,
}

/// A process as the whole run knows it. Its position is its [`Location`].
#[derive(Clone, Debug)]
pub struct Member {
    pub info: ProcessInfo,
    /// Its number in tables.
    pub number: u32,
    /// The number of rank 0 of its spawn group.
    pub first_of_group: u32,
    /// 0 for launched ranks, then 1, 2, … for each group of spawned ones.
    pub spawn: u32,
}

/// The bounds of a process's use of MPI, on its own clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Milestones {
    pub initialized: Option<Nanos>,
    pub finalizing: Option<Nanos>,
    pub last_call_end: Option<Nanos>,
}

/// What one pass is to produce.
pub struct Pass<'a> {
    pub wants: Wants,
    /// Without one, records are dropped as they are made.
    pub consumer: Option<&'a mut dyn Consumer>,
    pub constraints: Option<&'a mut dyn Witness>,
    pub never_matched: &'a NeverMatched,
    /// One per process, from its own clock to the timeline's.
    pub clocks: &'a [Clock],
}

/// What is left when a pass ends.
pub struct Outcome {
    pub catalog: Catalog,
    pub summary: Summary,
    pub tables: Vec<Table>,
    pub never_matched: NeverMatched,
    pub milestones: Vec<Milestones>,
}

pub struct Builder<'a> {
    ledger: Ledger<'a>,
    sync: sync::Matchers<'a>,
    spans: spans::Spans,
    arrows: arrows::Arrows,
    settings: &'a Settings,
    tables: Vec<Table>,
    /// The process whose events are being played.
    playing: Location,
    /// Its clock.
    clock: Clock,
    /// By process, its file if that may have a symbol table.
    symbols: Vec<Option<Arc<dyn CodedProcess>>>,
    events: u64,
}

impl<'a> Builder<'a> {
    pub fn new(members: &'a [Member], settings: &'a Settings, pass: Pass<'a>) -> Self {
        let stream = stream::Stream::new(pass.consumer);
        Self {
            ledger: Ledger::new(members, settings, pass.clocks, pass.wants, stream),
            sync: sync::Matchers::new(pass.constraints, pass.never_matched),
            spans: spans::Spans::default(),
            arrows: arrows::Arrows::default(),
            settings,
            tables: Vec::new(),
            playing: Location(0),
            clock: Clock::default(),
            symbols: vec![None; members.len()],
            events: 0,
        }
    }

    /// Says whose events come next.
    pub fn play(&mut self, process: Location) {
        (self.playing, self.clock) = (process, self.ledger.clocks.get(process.index()).copied().unwrap_or_default());
        self.ledger.log.file = process.index();
    }

    pub fn set_symbols(&mut self, file: &Arc<dyn CodedProcess>) {
        self.symbols[self.playing.index()] = Some(file.clone());
    }

    /// The timeline's time of the latest event.
    pub fn now(&self) -> Nanos {
        self.ledger.stream.now()
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.ledger.log.has_failed()
    }

    /// Names the module that was just called, in case it made a mistake.
    pub fn blame_module(&mut self, name: impl std::fmt::Display) {
        self.ledger.log.blame_module(name);
    }

    pub fn check(&mut self) -> Result<()> {
        self.ledger.log.check()
    }

    /// Makes a process appear even if nothing is ever said about it.
    pub fn begin_process(&mut self, process: Location) {
        self.ledger.wake(process, Nanos::MAX);
    }

    /// Adds the thread that recorded an event. One with a `tid` appears at once.
    pub fn add_thread(&mut self, process: Location, tid: u64, time: Nanos) -> Location {
        let thread = self.ledger.add_location(process, tracemill_sdk::LocationKind::Thread, "", tid);
        if tid != 0 {
            self.ledger.resolve(tracemill_sdk::At { location: thread, time });
        }
        thread
    }

    #[inline]
    pub fn has_ended(&self, location: Location) -> bool {
        self.ledger.tracks[location.index()].end.is_some()
    }

    /// Closes what is open in a process that has no more events.
    pub fn end_process(&mut self, process: Location) {
        self.ledger.log.at_end();
        self.end_tree(process, self.now());
        self.sync.end_process(&mut self.ledger, process);
    }

    pub fn finish(mut self) -> Result<Outcome> {
        self.ledger.log.at_end();
        self.arrows.finish(&mut self.ledger);
        let never_matched = self.sync.finish(&mut self.ledger);
        self.check()?;
        let end = self.ledger.stream.finish(&mut self.ledger.declared)?;
        let summary = Summary { events: self.events, begin: 0, end, anomalies: self.ledger.log.anomalies };
        Ok(Outcome {
            catalog: self.ledger.declared.catalog,
            summary,
            tables: self.tables,
            never_matched,
            milestones: self.ledger.milestones,
        })
    }

    /// Ends a location and all below it, children first.
    fn end_tree(&mut self, root: Location, time: Nanos) {
        let mut family = vec![root];
        let mut visited = 0;
        while let Some(&location) = family.get(visited) {
            family.append(&mut self.ledger.tracks[location.index()].children);
            visited += 1;
        }
        for location in family.into_iter().rev() {
            let track = &self.ledger.tracks[location.index()];
            if track.end.is_some() {
                continue;
            }
            let time = time.max(track.latest);
            self.close_stack(location, time);
            self.spans.close_all(&mut self.ledger, location, time);
            self.sync.end_location(&mut self.ledger, location, time);
            self.ledger.end(location, time);
        }
    }
}
