//! What a location is inside of: the frames of its stack, and its teams.

use super::declarations::Traits;
use tracemill_model::{CulpritSet, LockId, PathId};
use tracemill_sdk::{Hold, Location, Nanos, State};

#[derive(Clone, Copy)]
pub struct Frame {
    pub state: State,
    pub path: PathId,
    pub full_path: PathId,
    pub start: Nanos,
    /// These three are as in [`tracemill_model::Kind::Leave`].
    pub inner: Nanos,
    pub recursive: bool,
    pub folded_from: PathId,
    pub traits: Traits,
    /// A fact has said what it waits for.
    pub explained: bool,
    /// Keeps its start open, for a fact that names the culprit later.
    pub hold: Option<Hold>,
    pub role: SyncRole,
    /// The id of a `WaitBegin` that lasts as long as the frame, or 0.
    pub open_wait: u64,
}

impl Frame {
    #[inline]
    pub fn new(state: State, traits: Traits, start: Nanos, recursive: bool) -> Self {
        Self {
            state,
            path: PathId::ROOT,
            full_path: PathId::ROOT,
            start,
            inner: 0,
            recursive,
            folded_from: PathId::ROOT,
            traits,
            explained: false,
            hold: None,
            role: SyncRole::None,
            open_wait: 0,
        }
    }

    /// Whether its end also ends a wait or a synchronisation.
    #[inline]
    pub fn synchronises(&self) -> bool {
        self.hold.is_some() || self.open_wait != 0 || !matches!(self.role, SyncRole::None | SyncRole::Lock(_))
    }
}

/// A frame's part in a synchronisation, which ends with it.
#[derive(Clone, Copy)]
pub enum SyncRole {
    None,
    Lock(LockId),
    BlockingSend {
        ordinal: u64,
        to: u32,
    },
    /// The number under which its part is kept.
    Collective(usize),
    Barrier {
        id: u64,
        part: u32,
    },
    /// `may_block` says that the thread may be reported to have been blocked, once this is over.
    Idle {
        primary: Location,
        may_block: bool,
    },
    /// The number of the launch that the call makes.
    Launch(u64),
}

/// A location's part in a team whose body it is in.
pub struct Membership {
    /// Frames pushed at this depth continue the path of the fork.
    pub stack_depth: usize,
    pub fork_path: PathId,
    pub full_fork_path: PathId,
    /// It tells one execution from all others, and holds the members that are still at work.
    pub set: CulpritSet,
    /// The module's number for the team.
    pub key: u64,
    /// Its position among the members.
    pub index: usize,
    pub nesting: u32,
    /// How many of the team's barriers it has reached.
    pub barriers: u64,
    /// Those who keep the barrier that it is in from ending, and whether it has run a task there.
    pub barrier: Option<CulpritSet>,
    pub ran_task_in_barrier: bool,
}
