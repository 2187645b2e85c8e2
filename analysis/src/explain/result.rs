//! What `explain` finds. The tables, the verdict and the page are views of this.

use std::ops::Range;
use std::sync::Arc;
use tracemill_model::{Catalog, Filters, WaitKind};
use tracemill_sdk::{CallPath, Location, LocationKind, Nanos};

pub struct Explanation {
    pub efficiency: Efficiency,
    /// The most useful first.
    pub threads: Vec<ThreadTime>,
    pub waits: Vec<WaitTime>,
    /// The largest root cause first.
    pub blame: Vec<Blame>,
    /// The longest first.
    pub critical_path: Vec<CriticalTime>,
    /// In order of time.
    pub critical_segments: Vec<Segment>,
    /// Depth first, if it was asked for.
    pub balance: Option<Vec<BalanceNode>>,
}

impl Explanation {
    /// Drops what the filters hide. Blame stays whole: a filter must never hide a culprit.
    pub fn apply(&mut self, filters: &Filters) {
        let shows_path = |path: &CallPath| path.outwards().next().is_none_or(|name| filters.shows_state(name));
        self.threads.retain(|thread| filters.shows_process(thread.who.process));
        self.waits.retain(|wait| filters.shows_process(wait.who.process) && shows_path(&wait.path));
        self.critical_path.retain(|time| shows_path(&time.path));
        self.critical_segments.retain(|segment| filters.shows_process(segment.who.process));
    }
}

/// A location, as a report names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Who {
    pub location: Location,
    pub process: u32,
    /// `None` for a queue, or anything else that is no thread.
    pub thread: Option<u32>,
    pub name: Arc<str>,
}

impl Who {
    pub(super) fn new(catalog: &Catalog, location: Location) -> Self {
        let info = &catalog[location];
        let thread = (info.kind == LocationKind::Thread).then_some(info.number);
        Self { location, process: info.process, thread, name: info.name.clone() }
    }

    /// By process, with its threads first.
    pub fn order(&self) -> (u32, u32) {
        (self.process, self.thread.unwrap_or(u32::MAX))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    pub useful: Nanos,
    pub overhead: Nanos,
    pub wait: Nanos,
}

pub struct Efficiency {
    /// The POP efficiencies, unless there is no thread or no time to take them from.
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub parallel: Option<f64>,
    pub threads: u64,
    /// Threads with no state or fact of their own.
    pub left_out: u64,
    pub window: Range<Nanos>,
    /// Of all threads together.
    pub total: Times,
    /// The call path with the most overhead.
    pub overhead_in: Option<CallPath>,
}

impl Efficiency {
    pub fn length(&self) -> Nanos {
        self.window.end - self.window.start
    }
}

pub struct ThreadTime {
    pub who: Who,
    pub times: Times,
}

pub struct WaitTime {
    pub who: Who,
    pub path: CallPath,
    pub kind: WaitKind,
    pub time: Nanos,
    /// Of all waiting.
    pub share: f64,
}

pub struct Blame {
    /// `None` for the waiting that is unattributed.
    pub culprit: Option<Blamed>,
    pub direct: Nanos,
    pub root_cause: Nanos,
    /// The part of `root_cause` that is workers' idleness between regions.
    pub serial: Nanos,
    /// `root_cause` as a share of all waiting.
    pub share: f64,
    /// `None` if it is the root cause of nothing.
    pub effect: Option<Effect>,
}

pub struct Blamed {
    pub who: Who,
    pub path: CallPath,
    pub source: Option<String>,
}

pub struct Effect {
    /// The most that waited at once.
    pub waiters: u64,
    /// How and where they mostly waited.
    pub kind: WaitKind,
    pub waited_in: CallPath,
    /// The stretch that cost the most.
    pub worst: Range<Nanos>,
}

pub struct CriticalTime {
    pub path: CallPath,
    pub time: Nanos,
    /// How much longer that is than the threads' mean time in the call path, waits aside.
    pub imbalance: Nanos,
    /// Of the whole critical path.
    pub share: f64,
}

pub struct Segment {
    pub who: Who,
    pub time: Range<Nanos>,
}

/// All times but `own_imbalance` include the callees'.
pub struct BalanceNode {
    pub path: CallPath,
    pub total: Nanos,
    pub work: Nanos,
    pub overhead: Nanos,
    pub idleness: Nanos,
    pub imbalance: Nanos,
    pub own_imbalance: Nanos,
    /// The coefficient of variation of its time between ranks.
    pub variation: f64,
}
