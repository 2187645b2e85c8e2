//! Gives each batch of records to the writer and the analyses, on a thread of their own.

use crate::filter::Filter;
use crate::output::NamedWriter;
use anyhow::{Context, Result, anyhow};
use std::cell::LazyCell;
use std::io;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use tracemill_analysis::explain::Explain;
use tracemill_model::*;
use tracemill_sdk::Location;
use tracemill_timeline::Consumer;

/// The batch after a long hold is large, and its vector must not stay in use.
const KEPT_CAPACITY: usize = 1 << 15;
const BATCHES_IN_FLIGHT: usize = 6;

#[derive(Default)]
pub struct Sinks<'a> {
    pub filter: Option<Filter<'a>>,
    pub writer: Option<NamedWriter>,
    pub analyses: Vec<Box<dyn Analysis>>,
    /// It alone sees the run ahead of the filter.
    pub explain: Option<Explain>,
    /// The analyses that merge, and a writer of parts, get the shards' results instead of records.
    pub takes_sums: bool,
    pub takes_parts: bool,
}

impl Sinks<'_> {
    pub fn wants(&self) -> Wants {
        let of_writer = self.writer.as_ref().map_or(Wants::NOTHING, |writer| writer.sink.wants());
        let of_writer = Wants { entries: self.writer.is_some() || self.filter.is_some(), ..of_writer };
        let of_explain = if self.explain.is_some() { Explain::WANTS } else { Wants::NOTHING };
        self.analyses.iter().fold(of_writer.and(of_explain), |wants, analysis| wants.and(analysis.wants()))
    }

    /// What the sinks need of the records of the whole run. If it `is_divided`, some get the shards' results instead.
    pub fn topics(&mut self, is_divided: bool) -> Topics {
        let writer = self.writer.as_ref().filter(|writer| !(is_divided && writer.parts.is_some()));
        let mut topics = writer.map_or(Topics::NONE, |writer| writer.sink.topics());
        for analysis in &mut self.analyses {
            if !(is_divided && analysis.as_partial().is_some()) {
                topics = topics.and(analysis.topics());
            }
        }
        let of_explain = if self.explain.is_some() { Explain::TOPICS } else { Topics::NONE };
        if self.filter.is_some() { Topics::ALL } else { topics.and(of_explain) }
    }

    /// The result of each analysis that merges.
    pub fn save(&mut self, catalog: &Catalog) -> io::Result<Vec<Vec<u8>>> {
        self.analyses.iter_mut().filter_map(|analysis| analysis.as_partial()).map(|sum| sum.save(catalog)).collect()
    }

    /// Adds what other sinks have saved, which had only the analyses of these topics.
    pub fn merge_saved(&mut self, topics: Topics, saved: &[Vec<u8>], ids: &Renumbering) -> io::Result<()> {
        let concerned = self.analyses.iter_mut().filter(|analysis| analysis.topics().meet(topics));
        let mut sums = concerned.filter_map(|analysis| analysis.as_partial()).zip(saved);
        sums.try_for_each(|(sum, saved)| sum.merge_saved(saved, ids))
    }

    /// `present` has the topics of the records, if the caller knows them.
    pub fn take(&mut self, catalog: &Catalog, records: &[Record], present: Option<Topics>) -> Result<()> {
        if records.is_empty() { Ok(()) } else { self.pass_on(catalog, records, present) }
    }

    /// Empties the filter, after the last records.
    pub fn drain(&mut self, catalog: &Catalog) -> Result<()> {
        self.pass_on(catalog, &[], None)
    }

    fn pass_on(&mut self, catalog: &Catalog, records: &[Record], present: Option<Topics>) -> Result<()> {
        if let Some(explain) = &mut self.explain {
            explain.add(catalog, records);
        }
        let mut show = |records: &[Record]| {
            let present = LazyCell::new(|| present.unwrap_or_else(|| Topics::of(records)));
            for analysis in &mut self.analyses {
                let is_merged = self.takes_sums && analysis.as_partial().is_some();
                if !is_merged && (analysis.topics().meet(Topics::STATES) || analysis.topics().meet(*present)) {
                    analysis.add(catalog, records);
                }
            }
            let writer = self.writer.as_mut().filter(|writer| !(self.takes_parts && writer.parts.is_some()));
            writer.map_or(Ok(()), |writer| writer.sink.write(catalog, records))
        };
        let shown = match &mut self.filter {
            Some(filter) => filter.apply(catalog, records, show),
            None => show(records),
        };
        match &self.writer {
            Some(writer) => shown.with_context(|| format!("cannot write {}", writer.name)),
            None => Ok(shown?),
        }
    }
}

impl Consumer for Sinks<'_> {
    fn consume(&mut self, catalog: &Catalog, _: &[Location], records: &mut Vec<Record>) -> Result<()> {
        self.take(catalog, records, None).map(|()| clear(catalog, records))
    }
}

/// Runs a pass whose records reach the sinks.
pub fn feed<T>(sinks: &mut Sinks, threads: usize, pass: impl FnOnce(&mut dyn Consumer) -> Result<T>) -> Result<T> {
    if threads < 2 {
        return pass(sinks);
    }
    let (send, receive) = sync_channel::<Batch>(BATCHES_IN_FLIGHT);
    let (give_back, emptied) = channel();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let mut catalog = Catalog::default();
            for mut batch in receive {
                batch.update.add_to(&mut catalog);
                sinks.take(&catalog, &batch.records, None)?;
                clear(&catalog, &mut batch.records);
                batch.records.shrink_to(KEPT_CAPACITY);
                // The pass may be over, and need no more vectors.
                let _ = give_back.send(batch.records);
            }
            anyhow::Ok(())
        });
        let outcome = pass(&mut BatchSender { send, emptied, sent: [0; 7] });
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        outcome
    })
}

/// In many runs no record owns anything, and a call to drop each would cost as much as its analysis.
pub fn clear(catalog: &Catalog, records: &mut Vec<Record>) {
    if !catalog.has_boxes {
        debug_assert!(!records.iter().any(Record::owns_memory));
        std::mem::forget(records.drain(..));
    }
    records.clear();
}

struct Batch {
    update: CatalogUpdate,
    records: Vec<Record>,
}

/// What the catalog has gained since the last batch.
struct CatalogUpdate {
    added: Catalog,
    revised: Vec<(Location, LocationInfo)>,
}

impl CatalogUpdate {
    fn add_to(self, catalog: &mut Catalog) {
        let Catalog { locations, states, counters, names, communicators, locks, paths, has_boxes } = self.added;
        catalog.locations.extend(locations);
        catalog.states.extend(states);
        catalog.counters.extend(counters);
        catalog.names.extend(names);
        catalog.communicators.extend(communicators);
        catalog.locks.extend(locks);
        catalog.paths.extend(paths);
        catalog.has_boxes = has_boxes;
        for (location, info) in self.revised {
            catalog.locations[location.index()] = info;
        }
    }
}

struct BatchSender {
    send: SyncSender<Batch>,
    emptied: Receiver<Vec<Record>>,
    /// How much of each list of the catalog has been sent.
    sent: [usize; 7],
}

impl Consumer for BatchSender {
    fn consume(&mut self, catalog: &Catalog, revised: &[Location], records: &mut Vec<Record>) -> Result<()> {
        fn unsent<T: Clone>(all: &[T], sent: &mut usize) -> Vec<T> {
            all[std::mem::replace(sent, all.len())..].to_vec()
        }
        let [locations, states, counters, names, communicators, locks, paths] = &mut self.sent;
        let revised = revised.iter().filter(|location| location.index() < *locations);
        let revised = revised.map(|&location| (location, catalog[location].clone())).collect();
        let added = Catalog {
            locations: unsent(&catalog.locations, locations),
            states: unsent(&catalog.states, states),
            counters: unsent(&catalog.counters, counters),
            names: unsent(&catalog.names, names),
            communicators: unsent(&catalog.communicators, communicators),
            locks: unsent(&catalog.locks, locks),
            paths: unsent(&catalog.paths, paths),
            has_boxes: catalog.has_boxes,
        };
        let records = std::mem::replace(records, self.emptied.try_recv().unwrap_or_default());
        self.send
            .send(Batch { update: CatalogUpdate { added, revised }, records })
            .map_err(|_| anyhow!("the writer stopped"))
    }
}
