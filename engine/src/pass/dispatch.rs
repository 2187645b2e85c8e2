//! Hands each coded event to the module that claims it.

use super::prefetch::Prefetch;
use super::unclaimed::Unclaimed;
use crate::modules::ModuleSet;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tracemill_model::*;
use tracemill_modules::{Events, Handler};
use tracemill_sdk::*;
use tracemill_timeline::Builder;

/// How far a pass has got in one process.
pub struct Cursor<'a> {
    pub source: &'a Arc<dyn CodedProcess>,
    pub dialects: &'a [u64],
    pub info: &'a ProcessInfo,
    pub process: Location,
    /// From its first turn until its last.
    pub reading: Option<Reading>,
}

pub struct Reading {
    reader: Box<dyn EventReader>,
    batch: EventBatch,
    position: usize,
    last_time: Nanos,
    /// By the reader's number for them.
    threads: Vec<Option<Location>>,
}

/// What is known of a pass's coded events at its end.
#[derive(Serialize, Deserialize)]
pub struct Dispatched {
    pub unclaimed: Unclaimed,
    /// A module that turned out to need all processes of the run at once.
    pub indivisible_for: Option<String>,
}

pub struct Dispatcher<'a> {
    set: &'a ModuleSet,
    modules: Vec<Box<dyn Handler>>,
    unclaimed: Unclaimed,
    /// Each file is read on a thread of its own.
    prefetches: bool,
}

impl<'a> Dispatcher<'a> {
    pub fn new(set: &'a ModuleSet, prefetches: bool, timeline: &mut Builder) -> Self {
        let modules = set.entries.iter().map(|entry| {
            timeline.hear_module(entry.is_users);
            let module = entry.factory.create(timeline);
            timeline.blame_module(entry);
            module
        });
        Self { set, modules: modules.collect(), unclaimed: Unclaimed::default(), prefetches }
    }

    /// Calls each module that reads this container, or every module.
    fn each(
        &mut self,
        container: Option<Container>,
        timeline: &mut Builder,
        mut call: impl FnMut(&mut dyn Handler, usize, &mut Builder),
    ) {
        for (index, (module, entry)) in self.modules.iter_mut().zip(&self.set.entries).enumerate() {
            if container.is_none_or(|container| entry.reads(container)) && !timeline.has_failed() {
                timeline.hear_module(entry.is_users);
                call(module.as_mut(), index, timeline);
                timeline.blame_module(entry);
            }
        }
    }

    /// Plays the events of a process up to a time of its own clock. Returns the time of its next event.
    pub fn play(&mut self, cursor: &mut Cursor, until: Nanos, timeline: &mut Builder) -> Result<Option<Nanos>> {
        let Cursor { source, dialects, info, process, .. } = *cursor;
        let reading = cursor.reading.get_or_insert_with(|| {
            timeline.set_symbols(source);
            timeline.begin_process(process);
            self.each(Some(source.container()), timeline, |module, index, timeline| {
                let start = Process::new(process, info.first_time, source.container(), info.rank, dialects[index]);
                module.on_process_start(&start, timeline);
            });
            let reader = if self.prefetches { Box::new(Prefetch::start(source.read())) } else { source.read() };
            Reading {
                reader,
                batch: EventBatch::default(),
                position: 0,
                last_time: info.first_time,
                threads: Vec::new(),
            }
        });
        loop {
            let Reading { reader, batch, position, last_time, threads } = reading;
            let events = Events { all: &batch.events[*position..], batch, source: source.as_ref(), process, threads };
            *position += self.play_until(until, events, timeline);
            if let Some(next) = batch.events.get(*position) {
                return Ok(Some(next.time));
            }
            (*last_time, *position) = (batch.events.last().map_or(*last_time, |last| last.time), 0);
            reader.next_batch(batch, timeline.anomalies())?;
            if batch.events.is_empty() {
                let at = At { location: process, time: *last_time };
                cursor.reading = None;
                self.each(Some(source.container()), timeline, |module, _, timeline| {
                    module.on_process_end(at, timeline)
                });
                return Ok(None);
            }
        }
    }

    /// Says how many events it has played without a failure.
    #[inline(never)]
    fn play_until(&mut self, until: Nanos, mut events: Events, timeline: &mut Builder) -> usize {
        let (codes, count) = (self.set.codes(events.source.container()), events.all.len());
        let mut rest = events.all;
        while let Some(first) = rest.first().filter(|first| first.time <= until) {
            let module = codes.find(first.code);
            let more = rest[1..].iter().take_while(|raw| raw.time <= until && codes.find(raw.code) == module).count();
            (events.all, rest) = rest.split_at(1 + more);
            while let Some(raw) = events.all.first() {
                timeline.tick(raw.time, Place::Byte(raw.offset));
                if events.thread(raw).is_none_or(|thread| timeline.has_ended(thread)) {
                    self.start_thread(&mut events, module, timeline);
                }
                let mut played = 1;
                if let Some(module) = module {
                    timeline.hear_module(self.set.entries[module].is_users);
                    played = self.modules[module].on_events(&events, timeline);
                } else {
                    self.unclaimed.count(raw, events.source);
                }
                if timeline.has_failed() {
                    module.into_iter().for_each(|module| timeline.blame_module(&self.set.entries[module]));
                    return count - rest.len() - events.all.len();
                }
                events.all = &events.all[played..];
            }
        }
        count - rest.len()
    }

    /// That of the first event, which this module claims.
    #[cold]
    fn start_thread(&mut self, events: &mut Events, module: Option<usize>, timeline: &mut Builder) {
        let raw = &events.all[0];
        let claimant = module.map(|module| &self.set.entries[module].description);
        let passive = claimant.is_some_and(|module| module.passive.iter().any(|codes| codes.contains(&raw.code)));
        let thread = timeline.add_thread(events.process, if passive { 0 } else { raw.tid }, raw.time);
        *slot(events.threads, raw.thread as usize) = Some(thread);
        let (event, container) = (events.event(raw, thread), events.source.container());
        self.each(Some(container), timeline, |module, _, timeline| module.on_thread_start(&event, timeline));
    }

    pub fn finish(mut self, timeline: &mut Builder) -> Dispatched {
        self.each(None, timeline, |module, _, timeline| module.on_finish(timeline));
        let mut modules = self.modules.iter().zip(&self.set.entries);
        let indivisible_for =
            modules.find(|(module, _)| module.found_run_indivisible()).map(|(_, entry)| entry.to_string());
        Dispatched { unclaimed: self.unclaimed, indivisible_for }
    }
}
