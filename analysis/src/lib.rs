//! The statistics of tracemill: records in, tables out.

mod calls;
mod collectives;
mod counters;
mod device;
mod explain;
mod locks;
mod messages;
mod regions;
mod run;
mod selection;
mod states;
mod tally;

pub use explain::TABLES as EXPLAIN_TABLES;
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
    /// Tables that are read only if they are part of the summary. An analysis may leave the others out, or empty.
    pub unread: Vec<&'static str>,
}

/// When an analysis runs without having been asked for by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// For any `--stats`.
    Summary,
    /// For `--stats --json` too.
    Standard,
    /// For `--stats=all` only.
    Costly,
    /// Never.
    ByName,
}

/// An analysis, and the tables that it makes.
pub struct Offer {
    pub tables: &'static [&'static str],
    pub tier: Tier,
    pub create: fn(&Options) -> Box<dyn Analysis>,
}

fn fresh<A: Analysis + Default + 'static>(_: &Options) -> Box<dyn Analysis> {
    Box::<A>::default()
}

/// In the order of the report.
pub const OFFERS: &[Offer] = &[
    Offer { tables: &["run"], tier: Tier::Summary, create: fresh::<run::Run> },
    Offer { tables: &["states", "thread_states", "spans"], tier: Tier::Summary, create: states::States::create },
    Offer { tables: &["calls"], tier: Tier::Standard, create: fresh::<calls::Calls> },
    Offer { tables: &["regions", "process_regions"], tier: Tier::Summary, create: fresh::<regions::Regions> },
    Offer { tables: &["locks"], tier: Tier::Summary, create: fresh::<locks::Locks> },
    Offer { tables: &["counters"], tier: Tier::Summary, create: fresh::<counters::Counters> },
    Offer {
        tables: &["messages", "unmatched_messages", "message_sizes", "process_messages"],
        tier: Tier::Summary,
        create: fresh::<messages::Messages>,
    },
    Offer { tables: &["collectives"], tier: Tier::Summary, create: fresh::<collectives::Collectives> },
    Offer { tables: &["commands"], tier: Tier::Summary, create: device::commands },
    Offer { tables: &["overlaps"], tier: Tier::Summary, create: device::overlaps },
    Offer { tables: &["device_time"], tier: Tier::Summary, create: device::time },
    Offer { tables: &["command_list"], tier: Tier::ByName, create: device::list },
    Offer { tables: &["command_instants"], tier: Tier::ByName, create: device::instants },
    Offer { tables: EXPLAIN_TABLES, tier: Tier::Costly, create: explain::Explain::create },
];
