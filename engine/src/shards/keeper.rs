//! What becomes of a shard's records as they are made: they are summed, and those that other sinks need are kept.

use super::Job;
use super::store::Store;
use crate::pass::{self, Sinks};
use anyhow::Result;
use tracemill_analysis::Options;
use tracemill_model::{Catalog, Record, Topics};
use tracemill_sdk::{Location, Nanos};
use tracemill_timeline::Consumer;
use tracemill_timeline::stored::{Address, Streams};

/// The readers of a process's records.
pub const WHOLE_RUN: u32 = 0;
pub const OWN_PART: u32 = 1;

pub struct Keeper<'a, 'b> {
    pub sums: Sinks<'static>,
    /// The records that are needed in one order for the whole run.
    ordered: Topics,
    has_part: bool,
    /// Each process may yet be shifted in time, and so has a stream of its own.
    keeps_processes_apart: bool,
    pub streams: Streams<'a>,
    /// The run's own, if this is its only shard and its clocks are final. They get the records at once, until matching
    /// has something to add. In many runs it never has.
    pub sinks: Option<&'a mut Sinks<'b>>,
    /// The time of the last record that they got.
    pub passed_on: Nanos,
}

impl<'a, 'b> Keeper<'a, 'b> {
    pub fn new(job: &Job, options: &Options, shards: usize, to: &'a Store, sinks: Option<&'a mut Sinks<'b>>) -> Self {
        // The end of a receive tells the place of its message among the records of one time.
        let ends = if job.ordered.meet(Topics::RECEIVES) { Topics::ENDED_RECEIVES } else { Topics::NONE };
        let (sums, streams) = (job.new_sums(options, Topics::ALL), Streams::new(to));
        let (ordered, has_part) = (job.ordered.and(ends), job.part_format.is_some());
        Self { sums, ordered, has_part, keeps_processes_apart: shards > 1, streams, sinks, passed_on: 0 }
    }

    /// All that it needs.
    pub fn topics(&self) -> Topics {
        let kept = if self.has_part { Topics::ALL } else { self.ordered };
        self.sums.analyses.iter().fold(kept, |topics, sum| topics.and(sum.topics()))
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
        let needs_all = self.ordered.meet(Topics::STATES) && self.sums.analyses.is_empty();
        let present = if needs_all { Topics::ALL } else { Topics::of(records) };
        match &mut self.sinks {
            _ if !self.ordered.meet(present) => {}
            Some(sinks) if !catalog.awaits_matches => {
                sinks.take(catalog, records, None)?;
                self.passed_on = records.last().map_or(self.passed_on, |last| last.time);
            }
            _ => self.store(catalog, records, WHOLE_RUN, self.ordered),
        }
        if self.has_part {
            self.store(catalog, records, OWN_PART, Topics::ALL);
        }
        self.streams.check()?;
        self.sums.take(catalog, records, Some(present)).map(|()| pass::clear(catalog, records))
    }
}
