//! What the sweep knows of one location.

use super::accounts::{AccountId, NOBODY};
use super::sets::{ChargedTo, Membership, SetId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{Culprit, PathId, WaitKind};
use tracemill_sdk::Nanos;

#[derive(Clone, Copy)]
pub struct Frame {
    pub account: AccountId,
    pub path: PathId,
    pub is_work: bool,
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
    /// The set's `blocked` when the location was last charged.
    pub blocked: Nanos,
}

/// What becomes of the root-cause blame that reaches a location.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Cause,
    Intermediary,
    OnCycle,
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
    pub counts: bool,
    pub since: Nanos,
    /// One for each frame that has any, outermost first.
    pub waits: Vec<(Wait, Option<Box<MultipleCulprits>>)>,
    pub waiting: Option<Waiting>,
    pub memberships: Vec<Membership>,
    pub role: Role,
    /// It is in the sweep's list of possible intermediaries.
    pub listed: bool,
}

impl Thread {
    #[inline]
    pub fn account(&self) -> AccountId {
        self.stack.last().map_or(NOBODY, |top| top.account)
    }

    #[inline]
    pub fn charged_to(&self) -> ChargedTo {
        let direct = self.account();
        let root_cause = match self.role {
            Role::Cause => Some(direct),
            Role::Intermediary => None,
            Role::OnCycle => Some(NOBODY),
        };
        ChargedTo { direct, root_cause }
    }
}
