//! The launches of one process, from their calls until their commands have started.

use crate::context::{Context, SyncRole};
use crate::process::waits::WaitInterval;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use tracemill_model::CulpritSet;
use tracemill_sdk::{At, Nanos};

/// A driver blocks its host long before that is this far ahead, so older launches have no command in the trace.
const MOST_OPEN: usize = 1 << 14;
/// A graph has many commands, so a launch is kept for a while after its first one.
const KEPT_AFTER_USE: usize = 256;
const MOST_DEPENDENCIES: usize = 64;
/// A call that takes longer is loading a kernel, or is blocked. Either way it hands its command over late.
pub const LONG_CALL: Nanos = 100_000;

pub struct Launch {
    /// The start of its call.
    pub called: At,
    /// How many launches of the process came before it.
    pub position: u64,
    pub set: CulpritSet,
    /// One of its commands has started, and has followed its set.
    pub is_used: bool,
    /// The end of its command, if that is a copy.
    pub copy_ends: Option<At>,
    call: Call,
}

enum Call {
    /// The launch is in no call, or in one that is known to wait.
    Untimed,
    Open(WaitInterval),
    Returned(Nanos),
}

impl Launch {
    /// When a command that starts at this time was handed to the device.
    pub fn handed_over(&self, start: Nanos) -> Nanos {
        let returned = match self.call {
            Call::Untimed => self.called.time,
            Call::Open(_) => start,
            Call::Returned(time) => time,
        };
        let is_long = returned.saturating_sub(self.called.time) > LONG_CALL;
        start.min(if is_long { returned } else { self.called.time })
    }
}

/// The launches whose commands must end before those of another can start.
#[derive(Default)]
pub struct Dependencies {
    pub after: Vec<u64>,
    /// The trace states some, so no others need to be guessed.
    pub are_stated: bool,
}

#[derive(Default)]
pub struct Launches {
    by_number: FxHashMap<u64, Launch>,
    count: u64,
    /// The number of the earliest.
    pub first: Option<u64>,
    used: VecDeque<u64>,
    dependencies: BTreeMap<u64, Dependencies>,
}

impl Launches {
    /// Gives the role of a call whose end matters.
    pub fn add(&mut self, context: &mut Context, at: At, number: u64, set: CulpritSet) -> Option<SyncRole> {
        if self.by_number.len() >= MOST_OPEN {
            let oldest_kept = self.count - MOST_OPEN as u64 / 2;
            self.by_number.retain(|_, launch| launch.position >= oldest_kept || matches!(launch.call, Call::Open(_)));
        }
        self.first.get_or_insert(number);
        let top = context.locations.open_call(at.location);
        let is_timed = top.is_some_and(|top| !top.traits.waits && matches!(top.role, SyncRole::None));
        let call = if is_timed { Call::Open(WaitInterval::hold_top(context, at, at.time)) } else { Call::Untimed };
        let launch = Launch { called: at, position: self.count, set, is_used: false, copy_ends: None, call };
        self.by_number.insert(number, launch);
        self.count += 1;
        is_timed.then_some(SyncRole::Launch(number))
    }

    /// Gives the whole call, which is still held.
    pub fn returns(&mut self, number: u64, time: Nanos) -> Option<WaitInterval> {
        let launch = self.by_number.get_mut(&number)?;
        let Call::Open(mut call) = std::mem::replace(&mut launch.call, Call::Returned(time)) else { return None };
        call.until = time;
        Some(call)
    }

    pub fn get(&mut self, number: u64) -> Option<&mut Launch> {
        self.by_number.get_mut(&number)
    }

    /// Notes that a command of the launch has started.
    pub fn mark_used(&mut self, number: u64) {
        let Some(launch) = self.by_number.get_mut(&number).filter(|launch| !launch.is_used) else { return };
        launch.is_used = true;
        self.used.push_back(number);
        if self.used.len() > KEPT_AFTER_USE
            && let Some(oldest) = self.used.pop_front()
            && self.by_number.get(&oldest).is_some_and(|launch| !matches!(launch.call, Call::Open(_)))
        {
            self.by_number.remove(&oldest);
        }
    }

    pub fn depend(&mut self, number: u64, after: u64, is_stated: bool) {
        let known = self.dependencies.entry(number).or_default();
        known.after.drain(..known.after.len().saturating_sub(MOST_DEPENDENCIES));
        known.after.push(after);
        known.are_stated |= is_stated;
        if self.dependencies.len() > MOST_OPEN {
            self.dependencies.pop_first();
        }
    }

    pub fn take_dependencies(&mut self, number: u64) -> Dependencies {
        self.dependencies.remove(&number).unwrap_or_default()
    }
}
