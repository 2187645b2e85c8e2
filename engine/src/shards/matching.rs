//! Matches the logs: for what they say of the clocks, and at last for their records.

use super::Scanned;
use super::merge::Merge;
use super::store::{Block, Buckets, Store};
use crate::team::Team;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracemill_model::{Anomalies, Clock, Kind, Record, Topics, Wants};
use tracemill_sdk::{Location, Nanos};
use tracemill_timeline::clocks::Evidence;
use tracemill_timeline::shards::{Absence, AddEntry, LogMatcher, Matched};
use tracemill_timeline::{ConstraintSink, Logged};

/// For all the logs that one share reads at once.
const LOG_BUFFER_BYTES: usize = 2 << 20;
const RUN_BUFFER_BYTES: usize = 8 << 10;

/// Records in order of time.
#[derive(Serialize, Deserialize)]
struct SortedRun {
    first_time: Nanos,
    block: Block,
}

/// The records that matching made.
pub struct MatchedRecords {
    store: Store,
    /// For each shard, and then for the ordered stream of the whole run.
    runs: Vec<Vec<SortedRun>>,
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
}

impl MatchedRecords {
    /// In order of time, and at one time in the order in which they were made.
    pub fn of_shard(&self, shard: usize) -> impl FnMut() -> Result<Option<Record>> {
        let mut merge = Merge::new(self.runs[shard].iter().map(|run| {
            let mut items = self.store.items(std::slice::from_ref(&run.block), RUN_BUFFER_BYTES);
            (run.first_time, move |place: &mut Option<Record>| items.read_into(place))
        }));
        move || merge.next()
    }

    pub fn of_whole_run(&self) -> impl FnMut() -> Result<Option<Record>> {
        self.of_shard(self.runs.len() - 1)
    }
}

impl Scanned<'_> {
    pub fn gather_evidence(&self, team: Team, clocks: &[Clock], evidence: &mut Evidence) -> Result<()> {
        let gather = |matcher: &mut LogMatcher, share| {
            let mut own = evidence.share();
            self.match_share(matcher, share, clocks, Some(&mut own), |_| Ok(())).map(|_| own)
        };
        let shares = team.map_with(self.shards.count, || self.matcher(clocks, None), gather)?;
        shares.into_iter().for_each(|share| evidence.merge(share));
        Ok(())
    }

    pub(super) fn match_for_records(&self, team: Team, clocks: &[Clock]) -> Result<MatchedRecords> {
        let store = Store::new("matched", &self.folder, team);
        let departures = self.job.part_format.as_ref().map(|format| format.writer()).transpose()?;
        let departures = departures.is_some_and(|writer| writer.needs_departures);
        let make_records = |matcher: &mut LogMatcher, share| {
            let mut runs = Vec::new();
            let keep =
                |records: &mut Vec<Record>| self.sort_into(&store, records, departures).map(|more| runs.extend(more));
            self.match_share(matcher, share, clocks, None, keep).map(|matched| (matched, runs))
        };
        let shares = team.map_with(self.shards.count, || self.matcher(clocks, Some(self.job.wants)), make_records)?;

        let runs = (0..=self.shards.count).map(|_| Vec::new()).collect();
        let mut all = MatchedRecords { store, runs, anomalies: Anomalies::default(), absences: Vec::new() };
        for (matched, runs) in shares {
            all.anomalies.absorb(matched.anomalies);
            all.absences.extend(matched.absences);
            runs.into_iter().for_each(|(reader, run)| all.runs[reader].push(run));
        }
        Ok(all)
    }

    fn matcher<'a>(&'a self, clocks: &'a [Clock], wants: Option<Wants>) -> LogMatcher<'a> {
        LogMatcher::new(&self.catalog, self.shards.members, self.shards.settings, clocks, wants)
    }

    fn match_share(
        &self,
        matcher: &mut LogMatcher,
        share: usize,
        clocks: &[Clock],
        constraints: Option<&mut dyn ConstraintSink>,
        take: impl FnMut(&mut Vec<Record>) -> Result<()>,
    ) -> Result<Matched> {
        let all_logs = self.logs.as_ref().context("the logs are gone")?;
        let logs = &all_logs.pieces[share];
        let buffer_size = (LOG_BUFFER_BYTES / logs.len().max(1)).clamp(512, 64 << 10);
        let merge = Merge::new(logs.iter().map(|log| {
            let process = log.process as usize;
            let ids = &self.translations[self.shards.shard_of(process)];
            let clock = &clocks[process];
            let mut items = all_logs.store.items(&log.blocks, buffer_size);
            let translated = move |place: &mut Option<Logged>| {
                items.read_into(place).map(|()| place.iter_mut().for_each(|entry| ids.logged(entry, clock)))
            };
            (0, translated)
        }));
        let play = |add: &mut AddEntry| merge.for_each(|index, entry| add(Location(logs[index].process), entry));
        matcher.run(self.shards.stripe_of_share(share), constraints, play, take)
    }

    /// Stores a run for each reader that needs some of these records.
    fn sort_into(&self, store: &Store, records: &mut [Record], departures: bool) -> Result<Vec<(usize, SortedRun)>> {
        records.sort_by_key(|record| record.time);
        let whole_run = self.shards.count;
        let mut buckets = Buckets::new(whole_run + 1);
        let mut first_times = vec![0; whole_run + 1];
        let mut add = |reader: usize, record: &Record| {
            if buckets.is_empty(reader) {
                first_times[reader] = record.time;
            }
            buckets.add(reader, record)
        };
        let shard_of =
            |location: Location| self.shards.shard_of(self.catalog.catalog[location].process_location.index());
        for record in records {
            if self.job.ordered.meet(Topics::of_one(record)) {
                add(whole_run, record)?;
            }
            if let Kind::Send { id, to, .. } = record.kind
                && departures
            {
                add(shard_of(to), &Record { time: record.time, location: to, kind: Kind::Departure { id } })?;
            }
            if self.job.has_sinks_in_shards() {
                add(shard_of(record.location), record)?;
            }
        }
        let blocks = store.put(&mut buckets)?.into_iter();
        Ok(blocks.map(|(reader, block)| (reader, SortedRun { first_time: first_times[reader], block })).collect())
    }
}
