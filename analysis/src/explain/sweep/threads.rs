//! What the sweep knows of one location.

use super::calls::OpenCall;
use super::crews::Place;
use super::rests::{Stop, Stretch};
use crate::explain::accounts::{AccountId, NOBODY};
use crate::explain::items::{ItemId, UNATTRIBUTED};
use crate::explain::sets::{ChargedTo, Membership, SetId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{Culprit, PathId, WaitKind};
use tracemill_sdk::{Location, Nanos, Purpose};

/// What time counts as, unless it is waiting.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeClass {
    Useful,
    Overhead,
    Untraced,
    /// It is a wait of this kind, which has no culprit and does not count.
    Resting(WaitKind),
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub account: AccountId,
    pub path: PathId,
    /// The location with the frame's full path.
    pub item: ItemId,
    pub class: TimeClass,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub id: u64,
    pub depth: u32,
    /// That of its frame. The next frame may be entered in the instant that the wait ends, and before it does.
    pub path: PathId,
    pub kind: WaitKind,
    pub culprit: Culprit,
}

/// The wait that is in force.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub set: SetId,
    pub kind: WaitKind,
    /// It is a worker's loss. Other waits are only followed.
    pub counts: bool,
    /// The set's `blocked` when the location was last charged.
    pub blocked: Nanos,
    /// Likewise, when its steps were last written.
    pub traced: Nanos,
}

/// Several culprits of one frame, as in a wait for all of some messages.
pub struct MultipleCulprits {
    pub set: SetId,
    /// How many of the frame's waits name each.
    pub culprits: FxHashMap<Culprit, u32>,
    pub waits: FxHashMap<u64, Culprit>,
}

#[derive(Default)]
pub struct Thread {
    /// While it lives, the first frame is the empty path.
    pub stack: Vec<Frame>,
    pub life: Option<Range<Nanos>>,
    /// It has a state or a fact of its own.
    pub is_seen: bool,
    pub since: Nanos,
    /// The time of its last change, its end aside.
    pub active_until: Nanos,
    /// It is no thread, and so has no work of its own.
    pub is_queue: bool,
    /// The purpose of the command that it runs, and whether it has run any.
    pub command: Option<Purpose>,
    pub ran_commands: bool,
    /// Its command stood in line behind another collective, and has not waited yet.
    pub is_queued: bool,
    /// It launched a command, began a step of training or exchanged a message.
    pub drives: bool,
    /// Only if it is one of several tracks that make a worker.
    pub place: Option<Place>,
    /// One for each frame that has any, outermost first.
    pub waits: Vec<(Wait, Option<Box<MultipleCulprits>>)>,
    pub waiting: Option<Waiting>,
    /// Those that are not dormant, and when they were last charged.
    pub memberships: Vec<Membership>,
    pub blamed_at: Nanos,
    /// It has edges in the wait graph, and passes its root-cause blame on.
    pub is_intermediary: bool,
    pub passes_direct_blame: bool,
    /// Those edges may be out of date.
    pub is_stale: bool,
    /// The set that has it among its `awaited_waiters`.
    pub listed_in: Option<SetId>,
    /// When its steps were last written, and its group's serial time by then.
    pub traced_at: Nanos,
    pub serial_by_then: Nanos,
    pub group: u32,
    /// Its steps are being written, and wait for its culprit's.
    pub is_tracing: bool,
    pub has_work: bool,
    pub is_pool_worker: bool,
    pub is_in_team: bool,
    /// The workers that idle between its regions.
    pub pool: Vec<Location>,
    pub creator: Option<Location>,
    pub has_children: bool,
    pub samples: u64,
    /// Those in the start of Python, and its imports.
    pub samples_in_start: u64,
    /// It has a sample, or a state whose callers are known.
    pub has_stacks: bool,
    /// It is a thread that takes a core for itself, and no part of a crew.
    pub may_be_busy: bool,
    /// It works for a language's runtime.
    pub serves: bool,
    /// There is a sign that it runs, and is not just listed.
    pub is_known: bool,
    pub is_member: bool,
    /// The first is up to date, and the second as of the last instant that took time.
    pub is_busy: bool,
    pub busy_since: Option<Nanos>,
    /// Up to its last stop.
    pub busy_time: Nanos,
    pub stop: Stop,
    /// Its latest rest was a sleep between two looks round; and it counts among the busy pollers.
    pub is_poller: bool,
    pub is_busy_poller: bool,
    /// Its waiting since then that no thread ended.
    pub unexplained: Nanos,
    /// The core whose idleness is booked to its wait.
    pub idle_core: Option<usize>,
    /// Its top frame is no state, but stands for what samples have found.
    pub is_stalled: bool,
    pub has_spun: bool,
    pub stretch: Stretch,
    /// Its calls are counted.
    pub is_followed: bool,
    pub call: Option<OpenCall>,
}

impl Thread {
    /// Whatever a thread calls within a collective is a part of that.
    #[inline]
    pub fn time_class(&self) -> Option<TimeClass> {
        let top = self.stack.last()?;
        Some(if self.command == Some(Purpose::Communication) { TimeClass::Overhead } else { top.class })
    }

    /// That of its top frame, or of its command. With it comes the set of its culprits, if it has several.
    #[inline]
    pub fn wait_in_force(&self) -> Option<(Wait, Option<SetId>)> {
        let (wait, multiple) = self.waits.last()?;
        let is_on_top = wait.depth as usize + 1 == self.stack.len();
        (is_on_top || (self.command.is_some() && wait.kind.is_communication()))
            .then(|| (*wait, multiple.as_ref().map(|multiple| multiple.set)))
    }

    /// Why it does not run, if it does not.
    pub fn wait_kind(&self) -> Option<WaitKind> {
        match self.time_class()? {
            TimeClass::Resting(kind) => Some(kind),
            _ => self.waiting.map(|waiting| waiting.kind),
        }
    }

    #[inline]
    pub fn account(&self) -> AccountId {
        self.stack.last().map_or(NOBODY, |top| top.account)
    }

    #[inline]
    pub fn charged_to(&self) -> ChargedTo {
        let item = self.stack.last().map_or(UNATTRIBUTED, |top| top.item);
        ChargedTo {
            account: self.account(),
            item,
            is_root_cause: !self.is_intermediary,
            is_direct_cause: !self.passes_direct_blame,
        }
    }
}
