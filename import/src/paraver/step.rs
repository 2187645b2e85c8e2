//! What one thread does at one time.

use serde::{Deserialize, Serialize};
use tracemill_sdk::Nanos;
use tracemill_spill::{SortKey, Sortable};

/// A type of event and its value.
pub type Pair = (u32, u64);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Collective {
    pub communicator: Option<u64>,
    pub bytes: u64,
    pub is_root: bool,
}

/// Tasks are given by their positions among all.
#[derive(Serialize, Deserialize)]
pub enum Action {
    State {
        number: u64,
        end: Nanos,
    },
    /// A call, a function or one of OpenMP's waits. Its callers are by their levels.
    Enter {
        frame: Pair,
        callers: Vec<Pair>,
        collective: Collective,
    },
    Leave {
        of_type: u32,
    },
    /// With the function of its region, if that is known.
    Fork {
        function: Option<u64>,
    },
    Join,
    /// After all events of the instant at which it left its region's function.
    EndsBody,
    Asks {
        lock: u64,
    },
    Holds {
        lock: u64,
    },
    Releases,
    HasReleased,
    Sample(Vec<Pair>),
    /// Counters, and events of any other type.
    Values(Vec<Pair>),
    Send {
        to: u32,
        tag: i32,
        bytes: u64,
    },
    Post {
        from: u32,
        tag: i32,
        request: u64,
    },
    Complete {
        request: u64,
    },
    End,
}

/// The order within an instant. A message arrives before its call ends, and is sent or posted after its call has begun.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Phase {
    BeforeEvents,
    Events,
    AfterEvents,
    Last,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub time: Nanos,
    pub phase: Phase,
    pub line: u64,
    pub thread: u32,
    pub action: Action,
}

impl Sortable for Step {
    fn key(&self) -> SortKey {
        (self.time as i64, self.phase as i64, self.line)
    }

    fn heap_bytes(&self) -> usize {
        match &self.action {
            Action::Enter { callers: pairs, .. } | Action::Sample(pairs) | Action::Values(pairs) => {
                pairs.capacity() * size_of::<Pair>()
            }
            _ => 0,
        }
    }
}
