//! The one reading of each shard: what it declares, its sums, what it communicates, and the records that are needed later.

use super::Job;
use super::keeper::Keeper;
use super::matching::Matches;
use super::store::{Folder, Store};
use crate::pass::{self, Importers, Processes, Sinks, Unclaimed};
use crate::run::Run;
use crate::team::Team;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tracemill_analysis::Options;
use tracemill_model::*;
use tracemill_sdk::{Location, Nanos, Table};
use tracemill_timeline::shards::{Declared, OpenCall, RunCatalog};
use tracemill_timeline::stored::{Address, Retiming, StoredStream, Streams};
use tracemill_timeline::{Consumer, Division, Log, Milestones, Pass};

#[derive(Serialize, Deserialize)]
pub struct Shard {
    pub events: u64,
    pub anomalies: Anomalies,
    pub unclaimed: Unclaimed,
    pub open_calls: Vec<OpenCall>,
    /// The saved result of each of the job's sums.
    pub sums: Vec<Vec<u8>>,
    pub records: Vec<StoredStream>,
    /// The time of the last record that went to the sinks instead.
    pub passed_on: Nanos,
    log: Vec<StoredStream>,
    milestones: Vec<Milestones>,
    tables: Vec<Table>,
    indivisible_for: Option<String>,
}

/// The log of each process in a share that has one.
type LogsOfShare = Vec<(Location, StoredStream)>;

pub struct Scanned<'a> {
    pub(super) division: Division<'a>,
    pub(super) team: Team<'a>,
    pub(super) job: Job,
    pub(super) options: Options,
    /// Those by which it was played.
    clocks: Vec<Clock>,
    /// For all that is stored between steps.
    pub(super) folder: Arc<Folder>,
    pub(super) catalog: RunCatalog,
    /// These two are by shard.
    pub(super) shards: Vec<Shard>,
    pub(super) ids: Vec<Renumbering>,
    pub(super) records: Store,
    /// Until the matching is done.
    pub(super) logs: Option<(Store, Vec<LogsOfShare>)>,
    /// The result of the last clocks that were tried.
    pub(super) matches: Option<Matches>,
    /// The modules' own.
    pub(super) tables: Vec<Table>,
    /// By process.
    pub milestones: Vec<Milestones>,
}

impl Scanned<'_> {
    pub(super) fn retimings(&self, clocks: &[Clock]) -> Vec<Retiming> {
        self.clocks.iter().zip(clocks).map(|(&old, &new)| Retiming::between(old, new)).collect()
    }

    /// Whether the scan found all that it would have under these clocks, but for a shift of each process.
    pub fn holds_for(&self, run: &Run, clocks: &[Clock]) -> bool {
        let lives = self.catalog.lives.iter().map(|life| life.map(Option::unwrap_or_default));
        Clock::all_agree(&self.clocks, clocks)
            || (!needs_final_clocks(run, self.division.shards)
                && self.retimings(clocks).iter().zip(lives).all(|(retiming, life)| retiming.keeps_durations(life)))
    }
}

/// A module that sees all processes may go by their order, and a window cuts arrows as they are made.
pub fn needs_final_clocks(run: &Run, shards: usize) -> bool {
    shards == 1 || run.options.timeline.filters.window().is_some()
}

/// Else says why the run turns out to be one shard. `sinks` is as in [`Keeper`].
pub fn scan<'a>(
    run: &'a Run,
    shards: usize,
    job: Job,
    options: &Options,
    clocks: Vec<Clock>,
    folder: &Arc<Folder>,
    sinks: Option<&mut Sinks>,
) -> Result<Result<Scanned<'a>, String>> {
    let division = Division { members: &run.members, shards };
    let team = if shards == 1 { Team::ALONE } else { run.options.team() };
    let stores = [Store::new("records", folder, team), Store::new("log", folder, team)];
    let scanner = Scanner { division, job: &job, options, clocks: &clocks, stores: &stores };
    let activity = if sinks.is_some() { "converting" } else { "reading" };
    let scans = run.with_progress(activity, &run.inputs.pool, || scanner.scan_all(run, team, sinks))?;
    let (declared, mut scans): (Vec<_>, Vec<_>) = scans.into_iter().unzip();

    let mut milestones = Vec::new();
    let mut tables = Vec::new();
    let mut logs = Vec::from_iter((0..shards).map(|_| Vec::new()));
    for (index, shard) in scans.iter_mut().enumerate() {
        if let Some(module) = shard.indivisible_for.as_ref().filter(|_| shards > 1) {
            return Ok(Err(format!("module {module} names what it found across all processes")));
        }
        milestones.append(&mut shard.milestones);
        tables.append(&mut shard.tables);
        for stream in std::mem::take(&mut shard.log) {
            let Address { source: process, reader } = stream.address;
            logs[reader as usize].push((Location(division.range(index).start as u32 + process), stream));
        }
    }
    let tables = if shards == 1 { Some(tables) } else { tracemill_modules::combine_tables(tables.into_iter()) };
    let Some(tables) = tables else { return Ok(Err("a module's table has no column `process`".into())) };
    let (catalog, ids) = RunCatalog::of(declared)?;
    let [records, log_store] = stores;
    Ok(Ok(Scanned {
        division,
        team,
        job,
        options: options.clone(),
        clocks,
        folder: folder.clone(),
        catalog,
        shards: scans,
        ids,
        records,
        logs: Some((log_store, logs)),
        matches: None,
        tables,
        milestones,
    }))
}

struct Scanner<'a> {
    division: Division<'a>,
    job: &'a Job,
    options: &'a Options,
    clocks: &'a [Clock],
    stores: &'a [Store; 2],
}

impl Scanner<'_> {
    fn scan_all(&self, run: &Run, team: Team, sinks: Option<&mut Sinks>) -> Result<Vec<(Declared, Shard)>> {
        if self.division.shards == 1 {
            run.inputs.pool.expect_open_together(1.0);
            return Ok(vec![self.scan_one(0, Processes::of_whole(run), run.options.threads() > 1, sinks)?]);
        }
        let Run { members, sources, modules, inputs, options, .. } = run;
        inputs.pool.expect_open_together(team.threads as f64 / members.len() as f64);
        let importers = Vec::from_iter(inputs.described.iter().filter_map(|importer| importer.as_divisible()));
        let prefetches = team.threads >= 2 * members.len().div_ceil(team.size());
        let settings = &options.timeline;
        team.map(self.division.shards, |shard| {
            let range = self.division.range(shard);
            let (members, sources, importers) =
                (&members[range.clone()], &sources[range], Importers::Divided(&importers));
            self.scan_one(shard, Processes { members, sources, importers, modules, settings, prefetches }, false, None)
        })
    }

    fn scan_one(
        &self,
        shard: usize,
        processes: Processes,
        has_spare_thread: bool,
        sinks: Option<&mut Sinks>,
    ) -> Result<(Declared, Shard)> {
        let [records, log] = self.stores;
        // The end of a receive tells the place of its message among the records of one time.
        let has_messages = self.job.ordered.meet(Topics::RECEIVES);
        let mut keeper = Keeper {
            sums: Sinks { analyses: self.job.new_sums(self.options), ..Sinks::default() },
            ordered: self.job.ordered.and(if has_messages { Topics::ENDED_RECEIVES } else { Topics::NONE }),
            has_part: self.job.part_format.is_some(),
            keeps_processes_apart: self.division.shards > 1,
            streams: Streams::new(records),
            sinks,
            passed_on: 0,
        };
        let topics = if keeper.has_part { Topics::ALL } else { keeper.ordered.and(keeper.sums.topics(false)) };
        let play = |consumer: &mut dyn Consumer| {
            let log = Log::new(self.division, shard, log);
            let clocks = &self.clocks[self.division.range(shard)];
            let stripe = self.division.stripe_of_shard(shard);
            pass::play(processes, Pass { wants: self.job.wants, topics, consumer, log, clocks, stripe })
        };
        let (mut outcome, dispatched) = pass::feed(&mut keeper, has_spare_thread, play)?;
        if keeper.sinks.is_none() {
            // No writer has seen a location yet, so each can be announced under its last name.
            for info in &mut outcome.catalog.locations {
                info.announced_name = info.name.clone();
                info.announced_label = info.label.clone();
            }
        }
        let shard = Shard {
            events: outcome.summary.events,
            anomalies: outcome.summary.anomalies,
            unclaimed: dispatched.unclaimed,
            open_calls: outcome.open_calls,
            sums: keeper.sums.save(&outcome.catalog)?,
            records: keeper.streams.finish()?,
            passed_on: keeper.passed_on,
            log: outcome.log,
            milestones: outcome.milestones,
            tables: outcome.tables,
            indivisible_for: dispatched.indivisible_for,
        };
        Ok((Declared { catalog: outcome.catalog, lives: outcome.lives, files: outcome.files }, shard))
    }
}
