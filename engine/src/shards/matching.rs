//! Matches the logs: for what they say of the clocks, and at last for their records.

use super::Scanned;
use super::store::{Block, Buckets, Store};
use crate::team::Team;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracemill_model::{Anomalies, Clock, Kind, Record, Topics, Wants};
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::budget::{RUN_BUFFER_BYTES, SHARE_READ_BYTES};
use tracemill_spill::{Merge, Source};
use tracemill_timeline::clocks::Evidence;
use tracemill_timeline::shards::{Absence, AddEntry, LogMatcher, Matched};
use tracemill_timeline::{ConstraintSink, Logged};

/// Among more logs than this, each gives several collectives in one turn. All of those are then open at once.
const LOGS_THAT_FIT_THE_CACHE: usize = 2048;
const LONG_TURN: usize = 8;
/// A share's evidence may be about every process. The shares that wait to be merged are about this many in all.
const PROCESSES_IN_UNMERGED_EVIDENCE: usize = 1 << 20;

/// Records in order of time.
#[derive(Serialize, Deserialize)]
struct SortedRun {
    first_time: Nanos,
    block: Block,
}

type RunsByReader = Vec<(usize, SortedRun)>;

/// The records that matching made.
pub struct MatchedRecords {
    /// Those by which they were made.
    clocks: Vec<Clock>,
    store: Store,
    /// For each shard, and then for the ordered stream of the whole run.
    runs: Vec<Vec<SortedRun>>,
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
}

impl MatchedRecords {
    /// In order of time, and at one time in the order in which they were made.
    pub fn of_shard(&self, shard: usize) -> impl FnMut() -> Result<Option<Record>> {
        let mut merge = Merge::new(
            self.runs[shard]
                .iter()
                .map(|run| (run.first_time, self.store.items(std::slice::from_ref(&run.block), RUN_BUFFER_BYTES))),
        );
        move || Ok(merge.pop()?)
    }

    pub fn of_whole_run(&self) -> impl FnMut() -> Result<Option<Record>> {
        self.of_shard(self.runs.len() - 1)
    }
}

impl Scanned<'_> {
    pub fn gather_evidence(&self, team: Team, clocks: &[Clock], evidence: &mut Evidence) -> Result<()> {
        self.match_all(team, clocks, Some(evidence), None).map(drop)
    }

    /// Also makes the records, which saves the next matching if these clocks turn out to be right.
    pub fn try_clocks(&mut self, team: Team, clocks: &[Clock], evidence: &mut Evidence) -> Result<()> {
        self.make_records(team, clocks, Some(evidence)).map(|matched| self.tried = Some(matched))
    }

    pub(super) fn finish_matching(&mut self, team: Team, clocks: &[Clock]) -> Result<MatchedRecords> {
        let tried = self.tried.take().filter(|tried| tried.clocks == clocks);
        let matched = tried.map_or_else(|| self.make_records(team, clocks, None), Ok)?;
        self.logs = None;
        Ok(matched)
    }

    fn make_records(
        &mut self,
        team: Team,
        clocks: &[Clock],
        evidence: Option<&mut Evidence>,
    ) -> Result<MatchedRecords> {
        self.tried = None;
        // Each try has files of its own, since rank 0 may still be removing the last one's.
        self.tries += 1;
        let store = Store::new(&format!("matched{}", self.tries), &self.folder, team);
        let shares = self.match_all(team, clocks, evidence, Some(&store))?;
        let runs = (0..=self.shards.count).map(|_| Vec::new()).collect();
        let clocks = clocks.to_vec();
        let mut all = MatchedRecords { clocks, store, runs, anomalies: Anomalies::default(), absences: Vec::new() };
        for (matched, runs) in shares {
            all.anomalies.absorb(matched.anomalies);
            all.absences.extend(matched.absences);
            runs.into_iter().for_each(|(reader, run)| all.runs[reader].push(run));
        }
        Ok(all)
    }

    /// Records are only made if there is a store for them.
    fn match_all(
        &self,
        team: Team,
        clocks: &[Clock],
        mut evidence: Option<&mut Evidence>,
        store: Option<&Store>,
    ) -> Result<Vec<(Matched, RunsByReader)>> {
        let departures = self.job.part_format.as_ref().map(|format| format.writer()).transpose()?;
        let departures = departures.is_some_and(|writer| writer.needs_departures);
        let new_matcher = || self.matcher(clocks, store.map(|_| self.job.wants));
        let count = self.shards.count;
        let together = match evidence {
            Some(_) => team.most_threads()?.max(PROCESSES_IN_UNMERGED_EVIDENCE / clocks.len()),
            None => count,
        };
        let mut shares = Vec::new();
        for first in (0..count).step_by(together) {
            let match_one = |matcher: &mut LogMatcher, index| {
                let mut own = evidence.as_deref().map(Evidence::share);
                let mut runs = Vec::new();
                let keep = |records: &mut Vec<Record>| {
                    if let Some(store) = store {
                        runs.extend(self.sort_into(store, records, departures)?);
                    }
                    Ok(())
                };
                let constraints = own.as_mut().map(|own| own as &mut dyn ConstraintSink);
                let matched = self.match_share(matcher, first + index, clocks, constraints, keep)?;
                Ok((matched, runs, own))
            };
            for (matched, runs, own) in team.map_with(together.min(count - first), new_matcher, match_one)? {
                if let (Some(evidence), Some(own)) = (&mut evidence, own) {
                    evidence.merge(own);
                }
                shares.push((matched, runs));
            }
        }
        Ok(shares)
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
        let buffer_size = (SHARE_READ_BYTES / logs.len().max(1)).clamp(1 << 10, 64 << 10);
        let merge = Merge::new(logs.iter().map(|log| {
            let process = log.process as usize;
            let ids = &self.translations[self.shards.shard_of(process)];
            let clock = &clocks[process];
            let mut items = all_logs.store.items(&log.blocks, buffer_size);
            let translated = move |place: &mut Option<Logged>| {
                items.read_into(place)?;
                if let Some(entry) = place {
                    ids.logged(entry, clock);
                }
                anyhow::Ok(())
            };
            (0, translated)
        }));
        let longest_turn = if logs.len() > LOGS_THAT_FIT_THE_CACHE { LONG_TURN } else { 1 };
        let may_skip_ahead = |next: &Logged, taken| taken < longest_turn && next.needs_no_order();
        let play = |add: &mut AddEntry| {
            merge.visit_all(may_skip_ahead, |now, index, entry| add(now, Location(logs[index].process), entry))
        };
        matcher.run(self.shards.stripe_of_share(share), constraints, play, take)
    }

    /// Stores a run for each reader that needs some of these records.
    fn sort_into(&self, store: &Store, records: &mut [Record], departures: bool) -> Result<RunsByReader> {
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
