//! What readers make of a profile's events, whatever its format.

use super::MpiCall;
use serde::{Deserialize, Serialize};
use tracemill_sdk::{Class, CollectivePart, Operation, Purpose};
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    /// The latest end of a command.
    pub busy_until: Option<i64>,
    pub slices: u64,
    pub has_steps: bool,
    pub has_autograd: bool,
    /// It asks for collectives or exchanges messages.
    pub communicates: bool,
    /// Other threads hand it its work.
    pub takes_work: bool,
}

/// What a call that synchronises waits for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    Device,
    Stream,
    Event,
    /// A value, which a device may be computing or another thread moving.
    Result,
}

/// What a slice of a thread does, and so what its time counts as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Work,
    /// One of PyTorch's operators, which computes and never waits for Gloo.
    Operator,
    /// A node of the backward pass.
    Autograd,
    /// A function that is written in Python.
    Frame,
    /// A function of Python's that is written in C. `waits` says that it is the `wait` of a collective's handle.
    BuiltIn {
        waits: bool,
    },
    Runtime,
    /// For something that the trace does not name.
    Wait,
    /// The threads that are in it together have met there. The number tells it from other barriers.
    Barrier(u64),
    MpiInit,
    MpiFinalize,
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
    /// With no number, a [`What::Step`] says which it is.
    Step(Option<u64>),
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

impl Role {
    pub fn class(self) -> Class {
        match self {
            Self::Wait | Self::Barrier(_) | Self::DeviceWait { .. } | Self::Launch { waits: true, .. } => Class::Wait,
            Self::Runtime | Self::MpiInit | Self::MpiFinalize | Self::Launch { .. } => Class::Runtime,
            Self::StreamWaitsForEvent { .. } | Self::HostCollective { .. } => Class::Runtime,
            _ => Class::Work,
        }
    }

    /// The role of one call, given that of a call of the same name that had some correlation id.
    pub fn of_call(self, correlation: Option<u64>) -> Self {
        match (self, correlation) {
            (Self::Launch { waits, .. }, Some(launch)) => Self::Launch { launch, waits },
            (Self::Launch { waits: true, .. }, None) => Self::DeviceWait { call: None, scope: Scope::Device },
            (Self::StreamWaitsForEvent { .. }, Some(call)) => Self::StreamWaitsForEvent { call },
            (Self::Launch { .. } | Self::StreamWaitsForEvent { .. }, None) => Self::Runtime,
            (Self::DeviceWait { scope, .. }, call) => Self::DeviceWait { call, scope },
            (other, _) => other,
        }
    }

    pub fn is_python(self) -> bool {
        matches!(self, Self::Frame | Self::BuiltIn { .. })
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub purpose: Option<Purpose>,
    pub launch: Option<u64>,
    pub bytes: Option<u64>,
    /// A position among the collectives of the process.
    pub collective: Option<u32>,
    /// How long before its end the driver says that it was enqueued.
    pub queued_before_end: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum What {
    Slice(Role),
    Span,
    Command(Command),
    /// A span in which a queue runs no command, and waits for the other members of the collective at this position.
    Meeting(u32),
    /// These are the facts of the same names, where no slice stands for them.
    Launch(u64),
    Step(u64),
    Part {
        part: CollectivePart,
        rooted: Option<Operation>,
    },
    Initialized,
    Finalizing,
    Begins,
    Ends,
    /// The event's thread is given work by another, and has waited for that if it is idle.
    HandedWork {
        by: TrackId,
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
    pub fn correlations_mut(&mut self) -> [Option<&mut u64>; 2] {
        match self {
            Self::Slice(Role::Launch { launch: id, .. } | Role::StreamWaitsForEvent { call: id })
            | Self::Launch(id)
            | Self::AwaitedBy(id) => [Some(id), None],
            Self::Slice(Role::DeviceWait { call: id, .. }) | Self::Command(Command { launch: id, .. }) => {
                [id.as_mut(), None]
            }
            Self::QueueWait { call, recorded, .. } => [Some(call), Some(recorded)],
            _ => [None, None],
        }
    }

    /// Its position among the collectives of its process.
    pub fn collective_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::Command(Command { collective, .. }) | Self::Slice(Role::HostCollective { collective, .. }) => {
                collective.as_mut()
            }
            Self::Meeting(position) => Some(position),
            _ => None,
        }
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

    pub fn number(&self) -> Option<u64> {
        match *self {
            Self::Uint(number) => Some(number),
            Self::Int(number) => number.try_into().ok(),
            Self::Text(ref text) => text.parse().ok(),
            Self::Float(_) => None,
        }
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
