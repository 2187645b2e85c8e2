//! The statistics of tracemill: records in, and results out of which tables are a view.

mod calls;
mod collectives;
mod counters;
mod cpu;
mod device;
pub mod explain;
mod lines;
mod locks;
mod messages;
mod profile;
mod regions;
mod run;
mod selection;
mod states;
mod stretches;
mod tally;
#[cfg(test)]
mod tests;

pub use cpu::add_roles;
pub use selection::Selection;

use std::ops::Range;
use tracemill_model::{Analysis, CommandFilter};
use tracemill_sdk::Nanos;

/// The choices of the command line that reach the analyses.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub commands: CommandFilter,
    pub commands_by_type: bool,
    /// What `explain` charges.
    pub window: Option<Range<Nanos>>,
    pub balance_floor: Option<f64>,
    pub what_if: Vec<explain::WhatIf>,
    /// Also find what only the page shows: the map of waiting, and each cause's worst occurrence.
    pub for_page: bool,
    /// Also find what each function's time went on, for a comparison with runs of other sizes.
    pub for_scaling: bool,
    /// Tables that are read only if they are part of the summary. An analysis may leave the others out, or empty.
    pub unread: Vec<&'static str>,
}

/// When an analysis runs without having been asked for by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// For any `--stats`.
    Summary,
    /// Likewise in a run that may have samples, and else as `Standard`.
    Sampled,
    /// For `--stats --json` too.
    Standard,
    /// For `--stats=all` only.
    Costly,
    /// Never.
    ByName,
}

type Create = fn(&Options) -> Box<dyn Analysis>;

/// An analysis, and the tables that it makes.
pub struct Registration {
    pub tables: &'static [&'static str],
    pub tier: Tier,
    /// `None` for [`explain::Explain`], which has a result of its own and is fed ahead of the filters.
    pub create: Option<Create>,
}

fn fresh<A: Analysis + Default + 'static>(_: &Options) -> Box<dyn Analysis> {
    Box::<A>::default()
}

/// In the order of the report.
pub const ANALYSES: &[Registration] = &[
    Registration { tables: &["run"], tier: Tier::Summary, create: Some(fresh::<run::Run>) },
    Registration {
        tables: &["states", "thread_states", "spans"],
        tier: Tier::Summary,
        create: Some(states::States::create),
    },
    Registration {
        tables: &["functions", "profile", "lines", "call_sites"],
        tier: Tier::Sampled,
        create: Some(fresh::<profile::Profile>),
    },
    Registration { tables: &["cpu"], tier: Tier::Sampled, create: Some(fresh::<cpu::Cpu>) },
    Registration { tables: &["calls"], tier: Tier::Standard, create: Some(fresh::<calls::Calls>) },
    Registration {
        tables: &["regions", "process_regions"],
        tier: Tier::Summary,
        create: Some(fresh::<regions::Regions>),
    },
    Registration { tables: &["locks"], tier: Tier::Summary, create: Some(fresh::<locks::Locks>) },
    Registration { tables: &["counters"], tier: Tier::Summary, create: Some(fresh::<counters::Counters>) },
    Registration {
        tables: &["messages", "unmatched_messages", "message_sizes", "process_messages"],
        tier: Tier::Summary,
        create: Some(fresh::<messages::Messages>),
    },
    Registration { tables: &["collectives"], tier: Tier::Summary, create: Some(fresh::<collectives::Collectives>) },
    Registration { tables: &["commands"], tier: Tier::Summary, create: Some(device::commands) },
    Registration { tables: &["overlaps"], tier: Tier::Summary, create: Some(device::overlaps) },
    Registration { tables: &["device_time"], tier: Tier::Summary, create: Some(device::time) },
    Registration { tables: &["command_list"], tier: Tier::ByName, create: Some(device::list) },
    Registration { tables: &["command_instants"], tier: Tier::ByName, create: Some(device::instants) },
    Registration { tables: explain::TABLES, tier: Tier::Costly, create: None },
];
