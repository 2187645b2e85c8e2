//! How long a device, or one of its queues, computed, communicated and was idle.

use super::result::DeviceBalance;
use std::ops::Range;
use tracemill_model::LaunchTime;
use tracemill_sdk::{Nanos, Purpose};

const LONG_LATENCY: Nanos = 1_000_000;

/// The length of stretches that come in order of their starts, with overlaps counted once.
#[derive(Default)]
struct Union {
    length: Nanos,
    end: Nanos,
}

impl Union {
    /// Gives what that adds.
    fn add(&mut self, time: &Range<Nanos>) -> Nanos {
        let added = time.end.saturating_sub(time.start.max(self.end));
        self.length += added;
        self.end = self.end.max(time.end);
        added
    }
}

/// As in [`tracemill_model::Kind::CommandBegin`].
#[derive(Clone)]
pub struct Command {
    pub time: Range<Nanos>,
    pub purpose: Purpose,
    pub launch: LaunchTime,
    pub launched: Nanos,
    pub ready: Nanos,
}

#[derive(Default)]
pub struct Balance {
    sums: DeviceBalance,
    first_start: Option<Nanos>,
    busy: Union,
    compute: Union,
    communication: Union,
    either: Union,
}

impl Balance {
    /// Gives the time of computing that it adds.
    pub fn add(&mut self, command: &Command) -> Nanos {
        let Command { time, purpose, .. } = command;
        if self.first_start.is_some() && self.busy.end < time.start {
            self.split_gap(self.busy.end..time.start, command);
        }
        self.sums.commands += 1;
        self.first_start.get_or_insert(time.start);
        self.busy.add(time);
        if *purpose != Purpose::Copy {
            self.either.add(time);
        }
        if *purpose == Purpose::Communication {
            self.communication.add(time);
        }
        if *purpose == Purpose::Compute { self.compute.add(time) } else { 0 }
    }

    fn split_gap(&mut self, gap: Range<Nanos>, next: &Command) {
        if next.launch == LaunchTime::Unknown {
            self.sums.unknown += gap.end - gap.start;
            return;
        }
        let launched = next.launched.clamp(gap.start, gap.end);
        let ready = next.ready.clamp(launched, gap.end);
        let latency = gap.end - ready;
        self.sums.host_late += launched - gap.start;
        self.sums.dependency += ready - launched;
        self.sums.latency += latency;
        self.sums.long_latency += if latency >= LONG_LATENCY { latency } else { 0 };
    }

    /// Without launches in the trace, nothing says that any came before it.
    pub fn sums(&self, has_launches: bool) -> DeviceBalance {
        let mut sums = DeviceBalance {
            span: self.busy.end - self.first_start.unwrap_or(0),
            busy: self.busy.length,
            compute: self.compute.length,
            communication: self.communication.length,
            overlap: self.compute.length - (self.either.length - self.communication.length),
            ..self.sums.clone()
        };
        if !has_launches {
            sums.unknown += std::mem::take(&mut sums.latency);
            sums.long_latency = 0;
        }
        sums
    }
}
