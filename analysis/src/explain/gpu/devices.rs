//! How long a device, or one of its queues, computed, communicated and was idle.

use super::paths::{Episode, Node, Profile};
use super::result::DeviceBalance;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::Range;
use tracemill_sdk::{Nanos, Purpose};

/// A command that starts this soon after another has ended is taken to have waited for it.
const DEPENDS_WITHIN: Nanos = 10_000;
const LONG_LATENCY: Nanos = 1_000_000;
const RECENT_COMMANDS: usize = 256;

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

#[derive(Clone, Copy)]
pub enum Launched {
    At(Nanos),
    BeforeTrace,
    Unknown,
}

#[derive(Default)]
pub struct Device {
    balance: DeviceBalance,
    first_start: Option<Nanos>,
    busy: Union,
    compute: Union,
    communication: Union,
    either: Union,
    /// The launch and the end of each.
    recent: VecDeque<(Option<u64>, Nanos)>,
    /// What the host did while the device was idle for want of a launch, with the worst time of each.
    pub host_late_in: FxHashMap<Node, (f64, Option<Episode>)>,
    /// What it did since the device fell idle, where the host no longer remembers that.
    pub forgotten: Profile,
}

impl Device {
    /// `None` before its first command.
    pub fn busy_until(&self) -> Option<Nanos> {
        self.first_start.map(|_| self.busy.end)
    }

    /// When the commands here that another waited for ended. `after` has the launches that it is known to depend on.
    pub fn end_of_awaited(&self, after: &[u64], start: Nanos) -> Option<Nanos> {
        let newest_first = self.recent.iter().rev();
        if after.is_empty() {
            let end = newest_first.map(|command| command.1).find(|&end| end <= start)?;
            return (start - end <= DEPENDS_WITHIN).then_some(end);
        }
        let awaited = newest_first.filter(|command| command.0.is_some_and(|launch| after.contains(&launch)));
        awaited.map(|command| command.1).max()
    }

    /// Splits the gap before a command, and gives the part in which the host was late.
    pub fn idle_until(&mut self, start: Nanos, launched: Launched, awaited: Option<Nanos>) -> Range<Nanos> {
        let since = self.busy_until().unwrap_or(start).min(start);
        let launch = match launched {
            Launched::At(time) => time.clamp(since, start),
            Launched::BeforeTrace => since,
            Launched::Unknown => {
                self.balance.unknown += start - since;
                return since..since;
            }
        };
        let ready = awaited.unwrap_or(launch).clamp(launch, start);
        self.balance.host_late += launch - since;
        self.balance.dependency += ready - launch;
        self.balance.latency += start - ready;
        self.balance.long_latency += if start - ready >= LONG_LATENCY { start - ready } else { 0 };
        since..launch
    }

    /// Gives the time of computing that it adds.
    pub fn run(&mut self, time: Range<Nanos>, purpose: Purpose, launch: Option<u64>) -> Nanos {
        self.balance.commands += 1;
        self.first_start.get_or_insert(time.start);
        self.busy.add(&time);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_COMMANDS));
        self.recent.push_back((launch, time.end));
        if purpose != Purpose::Copy {
            self.either.add(&time);
        }
        if purpose == Purpose::Communication {
            self.communication.add(&time);
        }
        if purpose == Purpose::Compute { self.compute.add(&time) } else { 0 }
    }

    /// Without launches in the trace, nothing says that any came before it.
    pub fn balance(&self, has_launches: bool) -> DeviceBalance {
        let mut balance = DeviceBalance {
            span: self.busy.end - self.first_start.unwrap_or(0),
            busy: self.busy.length,
            compute: self.compute.length,
            communication: self.communication.length,
            overlap: self.compute.length - (self.either.length - self.communication.length),
            ..self.balance.clone()
        };
        if !has_launches {
            balance.unknown += std::mem::take(&mut balance.latency);
            balance.long_latency = 0;
        }
        balance
    }
}
