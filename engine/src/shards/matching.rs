//! Matches the logs: for what they say of the clocks, and for their sums and records.

use super::Scanned;
use super::store::Store;
use crate::pass::Sinks;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracemill_model::{Clock, Kind, Record, Topics};
use tracemill_sdk::Location;
use tracemill_timeline::Settings;
use tracemill_timeline::clocks::Evidence;
use tracemill_timeline::shards::{LogMatcher, Matched};
use tracemill_timeline::stored::{Address, Input, Merged, Retiming, StoredStream, Streams};

/// A share's evidence may be about every process. The shares that wait to be merged are about this many in all.
const PROCESSES_IN_UNMERGED_EVIDENCE: usize = 1 << 20;
/// Each batch that is stored is a stream of its own, and so is larger.
const RECORDS_IN_STORED_BATCH: usize = 1 << 15;
const RECORDS_IN_SUMMED_BATCH: usize = 1 << 10;

#[derive(Serialize, Deserialize)]
pub struct Share {
    pub matched: Matched,
    /// The saved result of each of the job's sums that reads messages.
    pub sums: Vec<Vec<u8>>,
    /// The reader of each is a shard, or after the last of those the whole run.
    pub records: Vec<StoredStream>,
}

pub struct Matches {
    /// Those under which it holds.
    clocks: Vec<Clock>,
    pub store: Store,
    pub shares: Vec<Share>,
}

impl Scanned<'_> {
    /// Clocks that `may_be_final` also get their records, which saves the next matching if they are.
    pub fn try_clocks(
        &mut self,
        settings: &Settings,
        clocks: &[Clock],
        may_be_final: bool,
        evidence: &mut Evidence,
    ) -> Result<()> {
        self.matches = None;
        let has_results = may_be_final || !self.job.stores_matches();
        self.matches = Some(self.match_all(settings, clocks, Some(evidence), has_results)?).filter(|_| has_results);
        Ok(())
    }

    /// Says that these clocks satisfy all the evidence of the last that were tried. Sums seldom need more than that.
    pub fn adopt_clocks(&mut self, clocks: &[Clock]) {
        let Some(matches) = self.matches.as_mut().filter(|_| !self.job.stores_matches()) else { return };
        if matches.shares.iter().all(|share| !share.matched.depends_on_clocks) {
            matches.clocks = clocks.to_vec();
            for share in &mut matches.shares {
                share.matched.forget_contradictions();
            }
        }
    }

    pub(super) fn finish_matching(&mut self, settings: &Settings, clocks: &[Clock]) -> Result<Matches> {
        let tried = self.matches.take().filter(|tried| tried.clocks == clocks);
        let matches = tried.map_or_else(|| self.match_all(settings, clocks, None, true), Ok)?;
        self.logs = None;
        Ok(matches)
    }

    fn match_all(
        &self,
        settings: &Settings,
        clocks: &[Clock],
        mut evidence: Option<&mut Evidence>,
        has_results: bool,
    ) -> Result<Matches> {
        let store = Store::new("matched", &self.folder, self.team);
        let retimings = &self.retimings(clocks);
        let batch = if self.job.stores_matches() { RECORDS_IN_STORED_BATCH } else { RECORDS_IN_SUMMED_BATCH };
        let wants = has_results.then_some(self.job.wants);
        let new_matcher =
            || LogMatcher::new(&self.catalog, self.division.members, settings, clocks, retimings, wants, batch);
        let count = self.division.shards;
        let together = match evidence {
            Some(_) => self.team.most_threads()?.max(PROCESSES_IN_UNMERGED_EVIDENCE / clocks.len()),
            None => count,
        };
        let mut shares = Vec::new();
        for first in (0..count).step_by(together) {
            let match_one = |matcher: &mut LogMatcher, index| {
                let mut own = evidence.as_deref().map(Evidence::share);
                Ok((self.match_share(matcher, first + index, retimings, own.as_mut(), &store)?, own))
            };
            for (share, own) in self.team.map_with(together.min(count - first), new_matcher, match_one)? {
                if let (Some(evidence), Some(own)) = (&mut evidence, own) {
                    evidence.merge(own);
                }
                shares.push(share);
            }
        }
        Ok(Matches { clocks: clocks.to_vec(), store, shares })
    }

    fn match_share(
        &self,
        matcher: &mut LogMatcher,
        share: usize,
        retimings: &[Retiming],
        evidence: Option<&mut Evidence>,
        store: &Store,
    ) -> Result<Share> {
        let (log_store, logs) = self.logs.as_ref().context("the logs are gone")?;
        let processes = Vec::from_iter(logs[share].iter().map(|&(process, _)| process));
        let inputs = logs[share].iter().map(|(process, stream)| Input {
            stream,
            ids: &self.ids[self.division.shard_of(process.index())],
            retiming: &retimings[process.index()],
        });
        let mut sums = Sinks { analyses: self.job.new_sums(&self.options), ..Sinks::default() };
        sums.analyses.retain(|analysis| analysis.topics().meet(Topics::MESSAGES));
        let mut stored = Vec::new();
        let mut take = |records: &mut Vec<Record>| {
            sums.analyses.iter_mut().for_each(|analysis| analysis.add(&self.catalog.catalog, records));
            if self.job.stores_matches() {
                stored.extend(self.sort_into(store, records)?);
            }
            Ok(())
        };
        let stripe = self.division.stripe_of_share(share);
        let matched = matcher.run(stripe, Merged::new(log_store, inputs), &processes, evidence, &mut take)?;
        Ok(Share { matched, sums: sums.save(&self.catalog.catalog)?, records: stored })
    }

    /// Stores a stream for each reader that needs some of these records.
    fn sort_into(&self, store: &Store, records: &[Record]) -> Result<Vec<StoredStream>> {
        let mut order = Vec::from_iter(records.iter().map(|record| (record.time, record)));
        order.sort_by_key(|&(time, _)| time);
        let mut streams = Streams::new(store);
        if self.job.ordered.meet(Topics::MESSAGES.and(Topics::STATES)) {
            let whole_run = Address { process: 0, reader: self.division.shards as u32 };
            order.iter().for_each(|&(_, record)| streams.add_record(whole_run, record));
        }
        if let Some(format) = &self.job.part_format {
            let needs_departures = format.writer()?.needs_departures;
            let mut add = |record: &Record| {
                let process: Location = self.catalog.catalog[record.location].process_location;
                streams
                    .add_record(Address { process: 0, reader: self.division.shard_of(process.index()) as u32 }, record);
            };
            for (time, record) in order {
                if let Kind::Send { id, to, .. } = record.kind
                    && needs_departures
                {
                    add(&Record { time, location: to, kind: Kind::Departure { id } });
                }
                add(record);
            }
        }
        Ok(streams.finish()?)
    }
}
