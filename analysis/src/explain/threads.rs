//! What the sweep knows of one location.

use super::accounts::{AccountId, NOBODY};
use super::gates::{GateId, Payer, Seat};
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
    pub kind: WaitKind,
    pub culprit: Culprit,
}

/// The wait that is in force.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub gate: GateId,
    pub kind: WaitKind,
    /// The gate's `shut` when the location was last charged.
    pub shut: Nanos,
}

/// What becomes of the root-cause blame that reaches a location.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Cause,
    Relay,
    OnCycle,
}

/// Several culprits of one frame, as in a wait for all of some messages.
pub struct Crowd {
    pub gate: GateId,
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
    pub waits: Vec<(Wait, Option<Box<Crowd>>)>,
    pub waiting: Option<Waiting>,
    pub seats: Vec<Seat>,
    pub role: Role,
    /// It is in the sweep's list of possible relays.
    pub listed: bool,
}

impl Thread {
    #[inline]
    pub fn account(&self) -> AccountId {
        self.stack.last().map_or(NOBODY, |top| top.account)
    }

    #[inline]
    pub fn payer(&self) -> Payer {
        let direct = self.account();
        let root_cause = match self.role {
            Role::Cause => Some(direct),
            Role::Relay => None,
            Role::OnCycle => Some(NOBODY),
        };
        Payer { direct, root_cause }
    }
}
