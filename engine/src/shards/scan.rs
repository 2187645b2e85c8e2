//! The first pass over each shard, on its processes' own clocks: what it declares, and what it communicates.

use super::log::{LogWriter, Piece};
use super::matching::MatchedRecords;
use super::store::{Block, Folder, Store};
use super::{Job, MOST_OPEN_PROCESSES, Shards};
use crate::pass;
use crate::run::Run;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tracemill_model::{Clock, Wants};
use tracemill_sdk::Table;
use tracemill_timeline::shards::{Declared, RunCatalog, Translation};
use tracemill_timeline::{Matching, Milestones, Pass};

#[derive(Serialize, Deserialize)]
struct Scan {
    declared: Declared,
    milestones: Vec<Milestones>,
    tables: Vec<Table>,
    log: Vec<Piece>,
    indivisible_for: Option<String>,
}

/// What one process has for one share of the matching.
pub struct ProcessLog {
    pub process: u32,
    pub blocks: Vec<Block>,
}

pub struct Logs {
    pub store: Store,
    /// By share, and then in the order of the processes.
    pub pieces: Vec<Vec<ProcessLog>>,
}

pub struct Scanned<'a> {
    pub(super) shards: Shards<'a>,
    pub(super) job: Job,
    /// For all that is stored between steps.
    pub(super) folder: Arc<Folder>,
    pub(super) catalog: RunCatalog,
    /// By shard.
    pub(super) translations: Vec<Translation>,
    /// Until the matching is done.
    pub(super) logs: Option<Logs>,
    /// The records of the last clocks that were tried, and how often records have been made.
    pub(super) tried: Option<MatchedRecords>,
    pub(super) tries: usize,
    /// The modules' own.
    pub(super) tables: Vec<Table>,
    /// By process.
    pub milestones: Vec<Milestones>,
}

impl Scanned<'_> {
    pub fn shard_count(&self) -> usize {
        self.shards.count
    }
}

/// Else says why the run turns out to be needed whole.
pub fn scan<'a>(run: &Run, shards: Shards<'a>, job: Job) -> Result<Result<Scanned<'a>, String>> {
    let team = run.options.team();
    let folder = Arc::new(Folder::new(team.cluster.and(job.folder.clone())));
    let store = Store::new("log", &folder, team);
    run.inputs.pool.expect_open_together(MOST_OPEN_PROCESSES as f64 / run.members.len() as f64);
    let scans =
        run.with_progress("scanning", || team.map(shards.count, |shard| scan_one(&shards, shard, job.wants, &store)))?;

    if let Some(module) = scans.iter().find_map(|scan| scan.indivisible_for.as_ref()) {
        return Ok(Err(format!("module {module} names what it found across all processes")));
    }

    let mut declared = Vec::new();
    let mut milestones = Vec::new();
    let mut tables = Vec::new();
    let mut pieces: Vec<Vec<ProcessLog>> = (0..shards.count).map(|_| Vec::new()).collect();
    for mut scan in scans {
        declared.push(scan.declared);
        milestones.extend(scan.milestones);
        tables.extend(scan.tables);
        scan.log.sort_by_key(|piece| piece.process);
        for Piece { process, share, block } in scan.log {
            match pieces[share as usize].last_mut().filter(|last| last.process == process) {
                Some(last) => last.blocks.push(block),
                None => pieces[share as usize].push(ProcessLog { process, blocks: vec![block] }),
            }
        }
    }
    let Some(tables) = tracemill_modules::combine_tables(tables.into_iter()) else {
        return Ok(Err("a module's table has no column `process`".into()));
    };
    let (catalog, translations) = RunCatalog::of(declared)?;
    let logs = Some(Logs { store, pieces });
    Ok(Ok(Scanned { shards, job, folder, catalog, translations, logs, tried: None, tries: 0, tables, milestones }))
}

/// It is told all that the conversion wants, so that it declares the same.
fn scan_one(shards: &Shards, shard: usize, wants: Wants, store: &Store) -> Result<Scan> {
    let mut log = LogWriter::new(shards, shard, store);
    let clocks = &vec![Clock::default(); shards.range(shard).len()];
    let stripe = shards.stripe_of_shard(shard);
    let pass = Pass { wants, consumer: None, matching: Matching::Later(&mut log), clocks, stripe };
    let (outcome, dispatched) = pass::play(shards.processes(shard), pass)?;
    Ok(Scan {
        declared: Declared { catalog: outcome.catalog, lives: outcome.lives, files: outcome.files },
        milestones: outcome.milestones,
        tables: outcome.tables,
        log: log.finish()?,
        indivisible_for: dispatched.indivisible_for,
    })
}
