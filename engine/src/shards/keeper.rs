//! What becomes of a shard's records as they are made: they are summed, and those that other sinks need are kept.

use super::Job;
use crate::pass::{self, Sinks};
use anyhow::Result;
use tracemill_model::{Catalog, Record, Topics};
use tracemill_sdk::{Location, Nanos};
use tracemill_timeline::Consumer;
use tracemill_timeline::stored::{Address, Streams};

/// The readers of a process's records.
pub const WHOLE_RUN: u32 = 0;
pub const OWN_PART: u32 = 1;

pub struct Keeper<'a, 'b> {
    pub job: &'a Job,
    pub sums: Sinks<'static>,
    /// Each process may yet be shifted in time, and so has a stream of its own.
    pub keeps_processes_apart: bool,
    pub streams: Streams<'a>,
    /// The run's own, if this is its only shard and its clocks are final. They get the records at once, until matching
    /// has something to add. In many runs it never has.
    pub sinks: Option<&'a mut Sinks<'b>>,
    /// The time of the last record that they got.
    pub passed_on: Nanos,
}

impl Keeper<'_, '_> {
    /// All that it needs.
    pub fn topics(&self) -> Topics {
        self.sums.analyses.iter().fold(self.job.kept(), |topics, sum| topics.and(sum.topics()))
    }

    #[inline(never)]
    fn store(&mut self, catalog: &Catalog, records: &[Record], reader: u32, topics: Topics) {
        for record in records.iter().filter(|record| topics.meet(Topics::of_one(record))) {
            let source = if self.keeps_processes_apart { catalog[record.location].process_location.0 } else { 0 };
            self.streams.add_record(Address { source, reader }, record);
        }
    }
}

impl Consumer for Keeper<'_, '_> {
    fn consume(&mut self, catalog: &Catalog, _: &[Location], records: &mut Vec<Record>) -> Result<()> {
        let ordered = self.job.ordered;
        let needs_all = ordered.meet(Topics::STATES) && self.sums.analyses.is_empty();
        let present = if needs_all { Topics::ALL } else { Topics::of(records) };
        match &mut self.sinks {
            _ if records.is_empty() || !ordered.meet(present) => {}
            Some(sinks) if !catalog.awaits_matches => {
                sinks.take(catalog, records, None)?;
                self.passed_on = records.last().map_or(self.passed_on, |last| last.time);
            }
            _ => self.store(catalog, records, WHOLE_RUN, ordered),
        }
        if self.job.part_format.is_some() {
            self.store(catalog, records, OWN_PART, Topics::ALL);
        }
        self.streams.check()?;
        self.sums.take(catalog, records, Some(present)).map(|()| pass::clear(catalog, records))
    }
}
