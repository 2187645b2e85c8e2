//! What readers make of a profile's events, whatever its format.

use super::MpiCall;
use serde::{Deserialize, Serialize};
use tracemill_sdk::{Operation, Purpose};
use tracemill_spill::{SortKey, Sortable};

/// An event keeps this many arguments, and this many characters of each.
pub const MOST_ARGUMENTS: usize = 32;
const ARGUMENT_CHARACTERS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TrackId(pub(super) u32);

/// A sampled stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackId(pub(super) u32);

#[derive(Clone, Copy, PartialEq)]
pub enum TrackKind {
    Process,
    Thread,
    Device,
    Queue { device: Option<TrackId> },
}

pub struct Track {
    pub process: usize,
    pub kind: TrackKind,
    pub label: String,
    pub contents: Contents,
}

/// What a track's events are, as far as that must be known before they are played.
#[derive(Default)]
pub struct Contents {
    /// That of its first event.
    pub first: Option<SortKey>,
    /// The start of its last command, or of the last collective that it runs for its process.
    pub last_command: Option<i64>,
    pub slices: u64,
    pub has_steps: bool,
    pub has_autograd: bool,
    /// It asks for collectives or exchanges messages.
    pub communicates: bool,
}

/// What a call that synchronises waits for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    Device,
    Stream,
    Event,
}

/// What a slice of a thread does, and so what its time counts as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Work,
    /// One of PyTorch's operators, which computes and never waits for Gloo.
    Operator,
    /// A node of the backward pass.
    Autograd,
    /// A function of Python's that is written in C. `waits` says that it is the `wait` of a collective's handle.
    BuiltIn {
        waits: bool,
    },
    Runtime,
    /// For something that the trace does not name.
    Wait,
    /// `call` is its correlation id.
    DeviceWait {
        call: Option<u64>,
        scope: Scope,
    },
    /// It makes some stream wait for an event.
    StreamWaitsForEvent {
        call: u64,
    },
    Launch {
        launch: u64,
        waits: bool,
    },
    Step(u64),
    /// It asks for a collective. NCCL takes that within the call, and Gloo later, on a thread of its own.
    Enqueue(Operation),
    TakenByNccl,
    /// It posts a send or a receive, or lasts until one is complete. The number is a position among the process's transfers.
    Posts(u32),
    Completes(u32),
    /// `collective` is a position among those of the process.
    HostCollective {
        operation: Operation,
        collective: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum What {
    Slice(Role),
    Span,
    Command {
        purpose: Option<Purpose>,
        launch: Option<u64>,
        bytes: Option<u64>,
        collective: Option<u32>,
    },
    /// The call with this correlation id waits for the event's track, a queue or a device.
    AwaitedBy(u64),
    /// The first command launched on the event's track after `call` waits for the last one launched on `other`
    /// before `recorded`.
    QueueWait {
        call: u64,
        other: TrackId,
        recorded: u64,
    },
    /// Something that the MPI call on top of the stack does.
    Mpi(MpiCall),
    Instant,
    Counter {
        value: f64,
        unit: Option<Text>,
    },
    Sample(StackId),
    Arrow {
        key: u64,
        begins: bool,
    },
    /// A slice that only gives an arrow something to point at.
    ArrowTip,
}

impl What {
    pub fn may_communicate(self) -> bool {
        matches!(
            self,
            Self::Slice(Role::Posts(_) | Role::Completes(_) | Role::HostCollective { .. })
                | Self::Command { collective: Some(_), .. }
                | Self::Mpi(_)
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(String),
}

impl Argument {
    pub fn text(text: &str) -> Self {
        Self::Text(text.chars().take(ARGUMENT_CHARACTERS).collect())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub track: TrackId,
    pub time: i64,
    pub end: i64,
    /// Where it is in its file. This orders events that begin and end together.
    pub position: u64,
    pub name: Text,
    pub what: What,
    pub arguments: Vec<(Text, Argument)>,
}

impl Event {
    /// The same start, as a point in time with no arguments.
    pub fn point(&self, what: What) -> Self {
        Self { end: self.time, what, arguments: Vec::new(), ..*self }
    }
}

impl Sortable for Event {
    fn key(&self) -> SortKey {
        (self.time, -self.end, self.position)
    }

    fn heap_bytes(&self) -> usize {
        let text_bytes = |(_, argument): &(Text, Argument)| match argument {
            Argument::Text(text) => text.capacity(),
            _ => 0,
        };
        self.arguments.capacity() * size_of::<(Text, Argument)>() + self.arguments.iter().map(text_bytes).sum::<usize>()
    }
}
