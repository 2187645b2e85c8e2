//! One pass over a run, as the engine drives it.

mod api;
mod facts;

use crate::context::{Consumer, Context, Diagnostics, Milestones, Stream};
use crate::log::Log;
use crate::process::communication::OpenCall;
use crate::process::{Spans, lifetime, stacks, timing};
use crate::settings::{Division, Settings};
use crate::stored::{BlockStore, StoredStream, Streams};
use anyhow::Result;
use facts::Synchronisation;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tracemill_model::{Anomalies, Catalog, Clock, CodedProcess, Topics, Wants};
use tracemill_sdk::{At, Location, LocationKind, Nanos, Table};

/// One pass over the processes of a shard, and what it is to produce.
pub struct Pass<'a> {
    pub division: Division<'a>,
    pub shard: usize,
    pub settings: &'a Settings,
    /// For each process of the run, from its own clock to the timeline's.
    pub clocks: &'a [Clock],
    pub wants: Wants,
    pub topics: Topics,
    pub consumer: &'a mut dyn Consumer,
    /// Takes what there is to match.
    pub log: &'a dyn BlockStore,
}

/// What is left when a pass ends.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub declared: Declared,
    pub events: u64,
    pub anomalies: Anomalies,
    pub tables: Vec<Table>,
    pub log: Box<[StoredStream]>,
    /// By process, on its own clock.
    pub milestones: Vec<Milestones>,
    /// The calls in which threads were waiting when their traces ended.
    pub open_calls: Vec<OpenCall>,
}

/// What one pass declared, under ids of its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Declared {
    pub catalog: Catalog,
    /// When each location began and ended.
    pub lives: Vec<[Option<Nanos>; 2]>,
    /// The files that positions refer to.
    pub files: Vec<Arc<str>>,
}

pub struct Builder<'a> {
    context: Context<'a>,
    sync: Synchronisation<'a>,
    spans: Spans,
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
    pub fn new(pass: Pass<'a>) -> Self {
        let Pass { division, shard, settings, .. } = pass;
        let (members, clocks) = (&division.members[division.range(shard)], &pass.clocks[division.range(shard)]);
        let stream = Stream::new(Some(pass.consumer), members.len());
        let mut context = Context::new(members, settings, clocks, pass.wants, stream, division.stripe_of_shard(shard));
        context.topics = pass.topics;
        lifetime::add_processes(&mut context);
        Self {
            context,
            sync: Synchronisation::new(Log { division, shard, streams: Streams::new(pass.log) }),
            spans: Spans::default(),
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
        self.playing = process;
        self.clock = self.context.locations.clocks.get(process.index()).copied().unwrap_or_default();
        self.context.diagnostics.file = process.index();
    }

    pub fn set_symbols(&mut self, file: &Arc<dyn CodedProcess>) {
        self.symbols[self.playing.index()] = Some(file.clone());
    }

    /// The timeline's time of the latest event.
    pub fn now(&self) -> Nanos {
        self.context.stream.now()
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.context.diagnostics.has_failed()
    }

    /// Says whose calls come next.
    #[inline]
    pub fn hear_module(&mut self, is_users: bool) {
        self.context.declared.hears_user_module = is_users;
    }

    /// Names the module that was just called, in case it made a mistake.
    pub fn blame_module(&mut self, name: impl std::fmt::Display) {
        self.context.diagnostics.blame_plugin("module", name);
    }

    pub fn check(&mut self) -> Result<()> {
        self.context.diagnostics.check()
    }

    /// Makes a process appear even if nothing is ever said about it.
    pub fn begin_process(&mut self, process: Location) {
        lifetime::begin(&mut self.context, process, Nanos::MAX);
    }

    /// Adds the thread that recorded an event. One with a `tid` appears at once.
    pub fn add_thread(&mut self, process: Location, tid: u64, time: Nanos) -> Location {
        let thread = lifetime::add_location(&mut self.context, process, LocationKind::Thread, "", tid);
        if tid != 0 {
            timing::resolve(&mut self.context, At { location: thread, time });
        }
        thread
    }

    #[inline]
    pub fn has_ended(&self, location: Location) -> bool {
        self.context.locations[location].end.is_some()
    }

    /// Closes what is open in a process that has no more events.
    pub fn end_process(&mut self, process: Location) {
        self.context.diagnostics.at_end();
        self.end_tree(process, self.now());
        self.sync.end_process(&mut self.context, process);
    }

    /// Lets the next process begin at any time, for a pass that plays them one after another.
    pub fn restart(&mut self) -> Result<()> {
        self.sync.queues.finish(&mut self.context);
        self.context.stream.restart(&mut self.context.declared)
    }

    pub fn finish(self) -> Result<Outcome> {
        let Self { mut context, mut sync, tables, events, .. } = self;
        sync.queues.finish(&mut context);
        context.diagnostics.at_end();
        let milestones = context.locations.recorded_milestones();
        let log = sync.log.streams.finish()?;
        context.diagnostics.check()?;
        context.stream.finish(&mut context.declared)?;
        let Diagnostics { anomalies, files, .. } = context.diagnostics;
        let declared = Declared { catalog: context.declared.catalog, lives: context.locations.lives(), files };
        Ok(Outcome { declared, events, anomalies, tables, log, milestones, open_calls: sync.open_calls })
    }

    /// Ends a location and all below it, children first.
    fn end_tree(&mut self, root: Location, time: Nanos) {
        let mut tree = vec![root];
        let mut visited = 0;
        while let Some(&location) = tree.get(visited) {
            tree.append(&mut self.context.locations[location].children);
            visited += 1;
        }
        for location in tree.into_iter().rev() {
            let track = &self.context.locations[location];
            if track.end.is_some() {
                continue;
            }
            let time = time.max(track.latest);
            self.sync.note_unfinished(&mut self.context, At { location, time });
            stacks::close(&mut self.context, &mut self.sync, At { location, time });
            self.spans.close_all(&mut self.context, location, time);
            self.sync.end_location(&mut self.context, At { location, time });
            lifetime::end(&mut self.context, location, time);
        }
    }
}
