//! One queue: what it runs, and what it ran lately.

use super::Start;
use crate::context::Context;
use crate::process::waits::{self, WaitInterval, set_of_device};
use std::collections::VecDeque;
use tracemill_model::{CulpritSet, Kind};
use tracemill_sdk::{At, Location, Nanos, Purpose};

/// A command that is further back has long since ended, and holds nothing up.
const REMEMBERED: usize = 256;
/// Where more commands overlap, the oldest count as having ended.
const MOST_RUNNING: usize = 64;

/// A command that has ended, and the set that its end precedes.
#[derive(Clone, Copy)]
pub struct Ended {
    pub at: At,
    pub launch: Option<u64>,
    pub set: CulpritSet,
}

pub struct Queue {
    /// From the end of its last command on, while it runs none and may start another.
    pub gap: Option<WaitInterval>,
    /// No command starts after this time.
    pub last_start: Nanos,
    /// That of the command that started last.
    pub last_purpose: Option<Purpose>,
    /// In order of their starts.
    running: Vec<Start>,
    /// The latest is last.
    pub ended: VecDeque<Ended>,
}

/// The sets that a host waits for when it synchronises with this queue, or with its device.
pub fn awaited_sets(context: &Context, queue: Location) -> impl Iterator<Item = CulpritSet> + use<> {
    let device = context.declared.catalog[queue].parent;
    [Some(queue), device].into_iter().flatten().map(set_of_device)
}

impl Queue {
    pub fn idle_since(context: &mut Context, at: At) -> Self {
        Self {
            gap: Some(WaitInterval::hold(context, at, Nanos::MAX, 0)),
            last_start: Nanos::MAX,
            last_purpose: None,
            running: Vec::new(),
            ended: VecDeque::new(),
        }
    }

    pub fn forget_gap(&mut self, context: &mut Context) {
        waits::drop_interval(context, self.gap.take());
    }

    pub fn start(&mut self, context: &mut Context, command: Start) {
        self.forget_gap(context);
        if self.running.is_empty() {
            for set in awaited_sets(context, command.at.location) {
                waits::join_set(context, command.at, set);
            }
        }
        self.running.drain(..self.running.len().saturating_sub(MOST_RUNNING));
        self.running.push(command);
        self.last_purpose = Some(command.purpose);
    }

    pub fn end(&mut self, context: &mut Context, at: At, launch: Option<u64>) {
        // The sets are used in turn, so a queue keeps a fixed number of dependencies open.
        let oldest = (self.ended.len() == REMEMBERED).then(|| self.ended.pop_front()).flatten();
        let set = oldest.map_or_else(|| context.ids.fresh_set(), |oldest| oldest.set);
        waits::precede_lastingly(context, at, set);
        self.ended.push_back(Ended { at, launch, set });

        let before = self.running.len();
        self.running.retain(|command| command.end > at.time);
        if self.running.len() == before {
            return;
        }
        let still_running = self.running.last().map(|command| (command.path, command.purpose));
        context.stream.emit(at.time, at.location, || Kind::CommandEnd { still_running });
        if self.running.is_empty() {
            for set in awaited_sets(context, at.location) {
                waits::leave_set(context, at, set);
            }
            self.gap = (at.time <= self.last_start).then(|| WaitInterval::hold(context, at, Nanos::MAX, 0));
        }
    }
}
