//! Matches the logs: for what they say of the clocks, and for their sums and records.

use super::Scanned;
use super::keeper::{OWN_PART, WHOLE_RUN};
use super::store::Store;
use crate::output::PartFormat;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracemill_model::{Clock, Kind, Record, Renumbering, Topics, Wants};
use tracemill_timeline::clocks::Evidence;
use tracemill_timeline::shards::{LogMatcher, Matched, SortedRuns};
use tracemill_timeline::stored::{Address, Input, Merged, Retiming, StoredStream, Streams};

/// A share's evidence may be about every process. The shares that wait to be merged are about this many in all.
const PROCESSES_IN_UNMERGED_EVIDENCE: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Share {
    pub matched: Matched,
    /// The saved result of each of the job's sums that reads messages.
    pub sums: Vec<Vec<u8>>,
    /// The reader of each is the whole run, or else the part of a shard, counted from [`OWN_PART`].
    records: Box<[StoredStream]>,
}

pub struct Matches {
    /// Those under which it holds.
    clocks: Vec<Clock>,
    pub store: Store,
    pub shares: Vec<Share>,
    /// The records of all shares, by reader. They have the run's ids.
    pub records: Vec<Vec<StoredStream>>,
    pub ids: Renumbering,
}

impl Scanned<'_> {
    /// Sums seldom depend on the clocks, and so are always made too. Clocks that `may_be_final` also get their records.
    pub fn try_clocks(&mut self, clocks: &[Clock], may_be_final: bool, evidence: &mut Evidence) -> Result<()> {
        self.matches = None;
        let has_results = may_be_final || !self.job.stores_matches();
        let matches = self.match_all(clocks, Some(evidence), has_results)?;
        let is_whole = has_results && !(self.job.stores_matches() && evidence.refutes_this_pass);
        self.matches = is_whole.then_some(matches);
        Ok(())
    }

    /// Says that these clocks satisfy all the evidence of the last that were tried. Sums seldom need more than that.
    pub fn adopt_clocks(&mut self, clocks: &[Clock]) {
        let Some(matches) = self.matches.as_mut().filter(|_| !self.job.stores_matches()) else { return };
        if matches.shares.iter().all(|share| !share.matched.depends_on_clocks) {
            matches.clocks = clocks.to_vec();
            matches.shares.iter_mut().for_each(|share| share.matched.forget_contradictions());
        }
    }

    pub(super) fn finish_matching(&mut self, clocks: &[Clock]) -> Result<Matches> {
        let tried = self.matches.take().filter(|tried| Clock::all_agree(&tried.clocks, clocks));
        let matches = tried.map_or_else(|| self.match_all(clocks, None, true), Ok)?;
        self.logs = None;
        Ok(matches)
    }

    fn match_all(&self, clocks: &[Clock], mut evidence: Option<&mut Evidence>, has_results: bool) -> Result<Matches> {
        let store = Store::new("matched", &self.folder, self.team);
        let retimings = &self.retimings(clocks);
        let Self { catalog, division, job, settings, .. } = self;
        let topics = job.kept().and(if job.sums.is_empty() { Topics::NONE } else { Topics::MESSAGES });
        // The evidence on clocks needs no records.
        let (wants, topics) = if has_results { (job.wants, topics) } else { (Wants::NOTHING, Topics::NONE) };
        let new_matcher = || LogMatcher::new(catalog, division.members, settings, clocks, retimings, wants, topics);
        let count = self.division.shards;
        let together = match evidence {
            Some(_) => self.team.most_threads()?.max(PROCESSES_IN_UNMERGED_EVIDENCE / clocks.len()),
            None => count,
        };
        let (mut shares, mut records) = (Vec::new(), Vec::from_iter((0..=count).map(|_| Vec::new())));
        for first in (0..count).step_by(together) {
            let match_one = |matcher: &mut LogMatcher, index| {
                let mut own = evidence.as_deref().map(Evidence::share);
                Ok((self.match_share(matcher, first + index, retimings, own.as_mut(), &store)?, own))
            };
            for (mut share, own) in self.team.map_with(together.min(count - first), new_matcher, match_one)? {
                if let (Some(evidence), Some(own)) = (&mut evidence, own) {
                    evidence.merge(own);
                }
                for stream in std::mem::take(&mut share.records) {
                    records[stream.address.reader as usize].push(stream);
                }
                shares.push(share);
            }
        }
        Ok(Matches { clocks: clocks.to_vec(), store, shares, records, ids: Renumbering::unchanged(&catalog.catalog) })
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
            store: log_store,
            stream,
            ids: &self.ids[self.division.shard_of(process.index())],
            retiming: &retimings[process.index()],
        });
        let mut sums = self.job.new_sums(Topics::MESSAGES);
        let mut streams = Streams::new(store);
        let mut runs = SortedRuns::default();
        let passed_on = self.shards[share].passed_on;
        let mut take = |records: &mut [Record]| {
            sums.analyses.iter_mut().for_each(|analysis| analysis.add(&self.catalog.catalog, records));
            // A call that is only said to be a collective long after its start may have begun before what the sinks have.
            if passed_on > 0 {
                records.iter_mut().for_each(|record| record.time = record.time.max(passed_on));
            }
            if self.job.stores_matches() { self.store(records, &mut runs, &mut streams) } else { Ok(()) }
        };
        let stripe = self.division.stripe_of_share(share);
        let matched = matcher.run(stripe, Merged::new(inputs), &processes, evidence, &mut take)?;
        Ok(Share { matched, sums: sums.save(&self.catalog.catalog)?, records: streams.finish()? })
    }

    /// Adds each record to a stream of each reader that needs it.
    fn store(&self, records: &[Record], runs: &mut SortedRuns, streams: &mut Streams) -> Result<()> {
        let (kept, ordered) = (self.job.kept(), self.job.ordered);
        let part_writer = self.job.part_format.as_ref().map(PartFormat::writer).transpose()?;
        runs.add(records.iter().filter(|record| kept.meet(Topics::of_one(record))), |source, record| {
            if let Some(writer) = &part_writer {
                self.store_for_part(source, record, writer.needs_departures, streams);
            }
            if part_writer.is_none() || ordered.meet(Topics::of_one(record)) {
                streams.add_record(Address { source, reader: WHOLE_RUN }, record);
            }
        });
        Ok(streams.check()?)
    }

    #[inline(never)]
    fn store_for_part(&self, source: u32, record: &Record, needs_departures: bool, streams: &mut Streams) {
        if let (Kind::Send { id, to, .. }, true) = (&record.kind, needs_departures) {
            let departure = Record { time: record.time, location: *to, kind: Kind::Departure { id: *id } };
            self.store_for_part(source, &departure, false, streams);
        }
        let process = self.catalog.catalog[record.location].process_location;
        let reader = OWN_PART + self.division.shard_of(process.index()) as u32;
        streams.add_record(Address { source, reader }, record);
    }
}
