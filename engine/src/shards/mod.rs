//! Converts a run on many cores, or many machines.
//!
//! A *shard* is some consecutive processes. How a run is divided depends on the run alone, and every result is put
//! together in the order of the shards, so nothing depends on who does which. A run that cannot be divided is one shard.
//!
//! ```text
//! scan                           match                             merge
//! shard 0 ─► sums, records, log ╲ ╱─► share 0 ─► clock evidence,  ╲ ╱─► shard 0's part of the output
//!                                ╳               sums and records  ╳
//! shard 1 ─► sums, records, log ╱ ╲─► share 1 ─► likewise         ╱ ╲─► or one stream for the whole run
//! ```
//!
//! A share of the matching has the receives of one shard, the sends to them, and some of the collectives.

mod job;
mod keeper;
mod matching;
mod merge;
mod scan;
mod store;

pub use job::Job;
pub use merge::Conversion;
pub use scan::{Scanned, needs_final_clocks, scan};
pub use store::Folder;

use crate::run::Run;

/// Enough to keep a large machine busy.
const FEWEST_SHARDS: usize = 32;
/// Each has its own list of a communicator's members.
const MOST_SHARDS: usize = 1024;
const PROCESSES_IN_SHARD: usize = 64;
/// With no ranks there are no clocks to check, and a few processes are done sooner if their records need not be stored.
const FEWEST_PROCESSES_WITHOUT_RANKS: usize = 8;

/// The number of a run's shards, or else why it is one.
pub fn divide(run: &Run) -> Result<usize, String> {
    let members = &run.members[..];
    if members.len() < if members[0].info.rank.is_some() { 2 } else { FEWEST_PROCESSES_WITHOUT_RANKS } {
        return Err("it has too few processes".into());
    } else if let Some(module) = run.modules.entries.iter().find(|module| module.needs_whole_run) {
        return Err(format!("module {module} is not divisible"));
    } else if members.iter().any(|member| member.spawn > 0) {
        return Err("it has spawned processes".into());
    } else if run.options.timeline.for_modules.contains_key("context") {
        return Err("--context looks at all processes".into());
    } else if run.inputs.described.iter().any(|importer| importer.as_divisible().is_none())
        || run.inputs.coded.iter().any(|process| !process.is_independent())
    {
        return Err("its format is read as a whole".into());
    }
    Ok((members.len() / PROCESSES_IN_SHARD).clamp(FEWEST_SHARDS, MOST_SHARDS).min(members.len()))
}
