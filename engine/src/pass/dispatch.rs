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
use tracemill_timeline::{Builder, Member};

/// How far a pass has got in one process.
pub struct Cursor<'a> {
    source: &'a Arc<dyn CodedProcess>,
    container: Container,
    dialects: &'a [u64],
    member: &'a Member,
    process: Location,
    reader: Option<Box<dyn EventReader>>,
    batch: EventBatch,
    position: usize,
    last_time: Nanos,
    /// By the reader's number for them.
    threads: Vec<Option<Location>>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Arc<dyn CodedProcess>, dialects: &'a [u64], member: &'a Member, index: usize) -> Self {
        Self {
            source,
            container: source.container(),
            dialects,
            member,
            process: Location(index as u32),
            reader: None,
            batch: EventBatch::default(),
            position: 0,
            last_time: member.info.first_time,
            threads: Vec::new(),
        }
    }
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
        let container = cursor.container;
        let process = cursor.process;
        if cursor.reader.is_none() {
            timeline.set_symbols(cursor.source);
            timeline.begin_process(process);
            self.each(Some(container), timeline, |module, index, timeline| {
                let info = &cursor.member.info;
                module.on_process_start(
                    &Process::new(process, info.first_time, container, info.rank, cursor.dialects[index]),
                    timeline,
                );
            });
        }
        loop {
            if let Some(next) = self.play_batch(cursor, until, timeline) {
                return Ok(Some(next));
            }
            cursor.last_time = cursor.batch.events.last().map_or(cursor.last_time, |last| last.time);
            cursor.position = 0;
            let open =
                || if self.prefetches { Box::new(Prefetch::start(cursor.source.read())) } else { cursor.source.read() };
            cursor.reader.get_or_insert_with(open).next_batch(&mut cursor.batch, timeline.anomalies())?;
            if cursor.batch.events.is_empty() {
                (cursor.reader, cursor.batch, cursor.threads) = Default::default();
                let at = At { location: process, time: cursor.last_time };
                self.each(Some(container), timeline, |module, _, timeline| module.on_process_end(at, timeline));
                return Ok(None);
            }
        }
    }

    /// Returns the time of the event at which it stopped, unless it played the whole batch.
    #[inline(never)]
    fn play_batch(&mut self, cursor: &mut Cursor, until: Nanos, timeline: &mut Builder) -> Option<Nanos> {
        let Cursor { ref batch, ref mut threads, process, container, .. } = *cursor;
        let codes = self.set.codes(container);
        let mut rest = &batch.events[cursor.position..];
        let mut events = Events { all: &[], batch, process, threads };
        while let Some(first) = rest.first().filter(|first| first.time <= until) {
            let module = codes.find(first.code);
            let more = rest[1..].iter().take_while(|raw| raw.time <= until && codes.find(raw.code) == module).count();
            (events.all, rest) = rest.split_at(1 + more);
            while let Some(raw) = events.all.first() {
                timeline.tick(raw.time, Place::Byte(raw.offset));
                if events.thread(raw).is_none_or(|thread| timeline.has_ended(thread)) {
                    self.start_thread(&mut events, container, module, timeline);
                }
                let mut played = 1;
                match module {
                    Some(module) => {
                        timeline.hear_module(self.set.entries[module].is_users);
                        played = self.modules[module].on_events(&events, timeline);
                    }
                    None => self.unclaimed.count(raw, cursor.source.as_ref()),
                }
                if timeline.has_failed() {
                    module.into_iter().for_each(|module| timeline.blame_module(&self.set.entries[module]));
                    return Some(raw.time);
                }
                events.all = &events.all[played..];
            }
        }
        cursor.position = batch.events.len() - rest.len();
        rest.first().map(|next| next.time)
    }

    /// That of the first event, which this module claims.
    #[cold]
    fn start_thread(
        &mut self,
        events: &mut Events,
        container: Container,
        module: Option<usize>,
        timeline: &mut Builder,
    ) {
        let raw = &events.all[0];
        let claimant = module.map(|module| &self.set.entries[module].description);
        let passive = claimant.is_some_and(|module| module.passive.iter().any(|codes| codes.contains(&raw.code)));
        let thread = timeline.add_thread(events.process, if passive { 0 } else { raw.tid }, raw.time);
        *slot(events.threads, raw.thread as usize) = Some(thread);
        let event = events.event(raw, thread);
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
