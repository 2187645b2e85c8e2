//! Converts a run of many processes on many cores, or many machines.
//!
//! A *shard* is some consecutive processes. How a run is divided depends on the run alone, and every result is put
//! together in the order of the shards, so nothing depends on who does which.
//!
//! ```text
//! scan                      match                           convert
//! shard 0 ─► catalog, log ╲ ╱─► share 0 ─► clock evidence,  ╲ ╱─► shard 0 ─► part, partial tables ─┐
//!                          ╳               and then records  ╳                                     ├─► output
//! shard 1 ─► catalog, log ╱ ╲─► share 1 ─► likewise         ╱ ╲─► shard 1 ─► or one ordered stream ┘
//! ```
//!
//! A share of the matching has the receives of one shard, the sends to them, and some of the collectives.

mod convert;
mod job;
mod log;
mod matching;
mod ordered;
mod permits;
mod scan;
mod store;

pub use convert::{Conversion, assist, convert};
pub use job::Job;
pub use scan::{Scanned, scan};

use crate::modules::ModuleSet;
use crate::pass::{Importers, Processes};
use crate::run::{Run, Source};
use std::ops::Range;
use tracemill_model::Divisible;
use tracemill_timeline::{Member, Settings, Stripe};

/// Enough to keep a large machine busy.
const FEWEST_SHARDS: usize = 32;
/// Each has its own list of a communicator's members.
const MOST_SHARDS: usize = 1024;
/// They take turns event by event, and more would not fit the cache.
const PROCESSES_IN_SHARD: usize = 64;
/// The shards of a wider run are never all open at once, so that each file keeps a buffer worth reading.
const MOST_OPEN_PROCESSES: usize = 4096;
/// With no ranks there are no clocks to check, and a few processes are done sooner in one pass than in two.
const FEWEST_PROCESSES_WITHOUT_RANKS: usize = 8;

/// What the threads that work on a run share of it.
pub struct Shards<'a> {
    members: &'a [Member],
    sources: &'a [Source],
    importers: Vec<&'a dyn Divisible>,
    modules: &'a ModuleSet,
    settings: &'a Settings,
    count: usize,
    prefetches: bool,
}

impl<'a> Shards<'a> {
    /// Else says why the run must be converted whole.
    pub fn of(run: &'a Run) -> Result<Self, String> {
        let members = &run.members[..];
        if members.len() < if members[0].info.rank.is_some() { 2 } else { FEWEST_PROCESSES_WITHOUT_RANKS } {
            return Err("it has too few processes".into());
        } else if let Some(module) = run.modules.entries.iter().find(|module| module.needs_whole_run) {
            return Err(format!("module {module} is not divisible"));
        } else if members.iter().any(|member| member.spawn > 0) {
            return Err("it has spawned processes".into());
        } else if run.options.timeline.for_modules.contains_key("context") {
            return Err("--context looks at all processes".into());
        }
        let importers = run.inputs.described.iter().map(|importer| importer.as_divisible()).collect::<Option<_>>();
        let importers = importers.filter(|_| run.inputs.coded.iter().all(|process| process.is_independent()));
        let count = (members.len() / PROCESSES_IN_SHARD).clamp(FEWEST_SHARDS, MOST_SHARDS).min(members.len());
        Ok(Self {
            members,
            sources: &run.sources,
            importers: importers.ok_or("its format is read as a whole")?,
            modules: &run.modules,
            settings: &run.options.timeline,
            count,
            prefetches: run.options.threads() >= 2 * members.len().div_ceil(run.options.team().size()),
        })
    }

    /// The positions of a shard's processes in the run.
    fn range(&self, shard: usize) -> Range<usize> {
        let first = |shard: usize| (shard * self.members.len()).div_ceil(self.count);
        first(shard)..first(shard + 1)
    }

    #[inline]
    fn shard_of(&self, process: usize) -> usize {
        process * self.count / self.members.len()
    }

    fn processes(&self, shard: usize) -> Processes<'_> {
        Processes {
            members: &self.members[self.range(shard)],
            sources: &self.sources[self.range(shard)],
            importers: Importers::Divided(&self.importers),
            modules: self.modules,
            settings: self.settings,
            prefetches: self.prefetches,
        }
    }

    /// Shards and shares of the matching both give out ids.
    fn stripe_of_shard(&self, shard: usize) -> Stripe {
        Stripe { index: shard, count: 2 * self.count }
    }

    fn stripe_of_share(&self, share: usize) -> Stripe {
        Stripe { index: self.count + share, count: 2 * self.count }
    }
}
