//! The one reading of each shard: what it declares, its sums, what it communicates, and the records that are needed later.

use super::Job;
use super::keeper::Keeper;
use super::matching::Matches;
use super::store::{Folder, Store};
use crate::pass::{self, Dispatched, Sinks};
use crate::run::Run;
use crate::team::Team;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::mem::take;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::{Location, Nanos};
use tracemill_timeline::shards::RunCatalog;
use tracemill_timeline::stored::{Address, Retiming, StoredStream, Streams};
use tracemill_timeline::{Division, Milestones, Outcome, Pass, Settings};

/// Each costs a thread and a few megabytes.
const MOST_PREFETCHED_FILES: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Shard {
    /// That of the first shard gets the tables of all.
    pub outcome: Outcome,
    pub dispatched: Dispatched,
    /// The saved result of each of the job's sums.
    pub sums: Vec<Vec<u8>>,
    pub records: Box<[StoredStream]>,
    /// The time of the last record that went to the sinks instead.
    pub passed_on: Nanos,
}

/// The log of each process in a share that has one.
type LogsOfShare = Vec<(Location, StoredStream)>;

pub struct Scanned<'a> {
    pub(super) division: Division<'a>,
    pub(super) team: Team<'a>,
    pub(super) job: Job,
    pub(super) settings: &'a Settings,
    /// Those by which it was played.
    clocks: Vec<Clock>,
    /// For all that is stored between steps.
    pub folder: Arc<Folder>,
    pub(super) catalog: RunCatalog,
    /// These two are by shard.
    pub(super) shards: Vec<Shard>,
    pub(super) ids: Vec<Renumbering>,
    pub(super) records: Store,
    /// Until the matching is done.
    pub(super) logs: Option<(Store, Vec<LogsOfShare>)>,
    /// The result of the last clocks that were tried.
    pub(super) matches: Option<Matches>,
}

impl Scanned<'_> {
    /// By process.
    pub fn milestones(&self) -> Vec<Milestones> {
        self.shards.iter().flat_map(|shard| shard.outcome.milestones.clone()).collect()
    }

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
    clocks: Vec<Clock>,
    folder: &Arc<Folder>,
    sinks: Option<&mut Sinks>,
) -> Result<Result<Scanned<'a>, String>> {
    let division = Division { members: &run.members, shards };
    let team = if shards == 1 { Team::ALONE } else { run.options.team() };
    let [records, log] = ["records", "log"].map(|name| Store::new(name, folder, team));
    let Run { members, sources, modules, inputs, .. } = run;
    let (settings, wants) = (&run.options.timeline, job.wants);
    let has_spare_thread = shards == 1 && run.options.threads() > 1;
    let prefetches = (has_spare_thread && inputs.coded.len() <= MOST_PREFETCHED_FILES)
        || team.threads >= 2 * members.len().div_ceil(team.size());
    let scan_one = |shard, importers: Vec<&dyn Importer>, sinks: Option<&mut Sinks>| {
        let (sums, streams) = (job.new_sums(Topics::ALL), Streams::new(&records));
        let mut keeper = Keeper { job: &job, sums, keeps_processes_apart: shards > 1, streams, sinks, passed_on: 0 };
        let topics = keeper.topics();
        let (mut outcome, dispatched) = pass::feed(&mut keeper, has_spare_thread, |consumer| {
            let pass = Pass { division, shard, settings, clocks: &clocks, wants, topics, consumer, log: &log };
            pass::play(pass, sources, &importers, modules, prefetches)
        })?;
        if keeper.sinks.is_none() {
            // No writer has seen a location yet, so each can be announced under its last name.
            for info in &mut outcome.declared.catalog.locations {
                (info.announced_name, info.announced_label) = (info.name.clone(), info.label.clone());
            }
        }
        let sums = keeper.sums.save(&outcome.declared.catalog)?;
        Ok(Shard { outcome, dispatched, sums, records: keeper.streams.finish()?, passed_on: keeper.passed_on })
    };
    inputs.pool.expect_open_together(if shards == 1 { 1.0 } else { team.threads as f64 / members.len() as f64 });
    let mut scans = run.with_progress(if sinks.is_some() { "converting" } else { "reading" }, &inputs.pool, || {
        if shards == 1 {
            return Ok(vec![scan_one(0, inputs.described.iter().map(|importer| &**importer).collect(), sinks)?]);
        }
        let divisible = Vec::from_iter(inputs.described.iter().filter_map(|importer| importer.as_divisible()));
        team.map(shards, |shard| scan_one(shard, divisible.iter().map(|&importer| importer as _).collect(), None))
    })?;

    let (mut declared, mut tables) = (Vec::new(), Vec::new());
    let mut logs = Vec::from_iter((0..shards).map(|_| Vec::new()));
    for (index, Shard { outcome, dispatched, .. }) in scans.iter_mut().enumerate() {
        if let Some(module) = dispatched.indivisible_for.as_ref().filter(|_| shards > 1) {
            return Ok(Err(format!("module {module} names what it found across all processes")));
        }
        declared.push(take(&mut outcome.declared));
        tables.append(&mut outcome.tables);
        for stream in take(&mut outcome.log) {
            let Address { source: process, reader } = stream.address;
            logs[reader as usize].push((Location(division.range(index).start as u32 + process), stream));
        }
    }
    let tables = if shards == 1 { Some(tables) } else { tracemill_modules::combine_tables(tables.into_iter()) };
    let Some(tables) = tables else { return Ok(Err("a module's table has no column `process`".into())) };
    scans[0].outcome.tables = tables;
    let (catalog, ids) = RunCatalog::of(declared)?;
    let (folder, shards, logs, matches) = (folder.clone(), scans, Some((log, logs)), None);
    Ok(Ok(Scanned { division, team, job, settings, clocks, folder, catalog, shards, ids, records, logs, matches }))
}
