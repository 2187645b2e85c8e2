//! What the table says of an MPI function. Numbers in these types are positions of arguments.

use std::sync::atomic::AtomicU64;

use crate::stream::{Stream, sites};
use tracemill_codes::mpi::{FUNCTION, class, mode, operation};

pub struct Function {
    pub name: &'static str,
    pub mode: u64,
    pub shape: Shape,
    pub id: AtomicU64,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Init,
    InitSession,
    Finalize,
    FinalizeSession,
    /// Only a state, of this class.
    State(u64),
    /// A state of this class, with the bytes that it moves.
    Transfer(u64, Amount),

    /// `buffer, count, type, peer, tag, communicator`; it never waits if it is buffered.
    Send {
        is_buffered: bool,
    },
    Receive,
    SendReceive,
    SendReceiveReplace,
    /// `peer, tag, communicator`, then a flag if it polls, a message if it takes one, and a status.
    Probe {
        polls: bool,
        takes: bool,
    },
    ReceiveFound,

    Start,
    StartAll,
    Cancel,
    FreeRequest,
    Wait(Quantity),
    Test(Quantity),
    /// Like a test, but it completes nothing. One request is passed as itself.
    Observe(Quantity),
    Partitioned {
        sends: bool,
    },
    MarkReady(Partitions),
    PollArrival,
    /// A poll of which we only read the flag.
    Poll {
        flag: usize,
    },

    Collective(Collective),
    /// A collective that gives a communicator, a window or a file.
    Create(Creation),
    Free(Handle),
}

/// Which of its requests a call completes.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    One,
    All,
    Any,
    Some,
}

/// How a call names the partitions that it marks as ready.
#[derive(Clone, Copy)]
pub enum Partitions {
    One,
    Range,
    List,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Handle {
    Communicator,
    Window,
    File,
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub operation: u64,
    pub handle: Handle,
    pub group: usize,
    /// The root is the argument before the group.
    pub has_root: bool,
    pub amount: Amount,
}

#[derive(Clone, Copy)]
pub struct Creation {
    pub handle: Handle,
    pub parent: Option<usize>,
    pub result: usize,
    pub members: Members,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Members {
    OfParent,
    /// All of the parent's call, and some may get nothing.
    Chosen,
    /// Only they call, and they may use a tag to tell their calls apart.
    Callers {
        tag: Option<usize>,
    },
}

/// The bytes that a rank has of its own in a call.
#[derive(Clone, Copy)]
pub enum Amount {
    Nothing,
    /// One item of this type.
    One(usize),
    /// A count, followed by its type.
    Block(usize),
    /// A buffer, a count and a type; or, if the buffer is `MPI_IN_PLACE`, the other side's count and type.
    BlockOr {
        buffer: usize,
        other_count: usize,
    },
    /// The same, where the other side has an array of counts, displacements and a type.
    BlockOrOwnEntry {
        buffer: usize,
        other_counts: usize,
    },
    /// `count, type` for each member of the own group.
    Reduced(usize),
    /// `counts, type`, with an entry for each member of the own group.
    ReducedEntries(usize),
    /// An all-to-all call's send side, or its receive side if it works in place.
    ToEach(Spread, Peers),
}

#[derive(Clone, Copy)]
pub enum Spread {
    Even,
    Counts,
    CountsAndTypes,
}

#[derive(Clone, Copy)]
pub enum Peers {
    All,
    Neighbours,
}

impl Function {
    #[inline]
    pub fn id(&self, stream: &Stream) -> Option<u64> {
        sites::cached_id(&self.id, |id| self.define(stream, id))
    }

    #[cold]
    fn define(&self, stream: &Stream, id: u64) -> Option<()> {
        stream.define(FUNCTION, &[id, self.class(), self.mode, self.operation()], &[self.name.as_bytes()])
    }

    fn class(&self) -> u64 {
        use Shape::*;
        match self.shape {
            State(class) | Transfer(class, _) => class,
            _ if self.mode != mode::BLOCKING => class::RUNTIME,
            Init | InitSession | Finalize | FinalizeSession | Start | StartAll | Cancel | FreeRequest
            | MarkReady(_) => class::RUNTIME,
            Send { is_buffered: true } | Free(Handle::Communicator) => class::RUNTIME,
            _ => class::WAIT,
        }
    }

    fn operation(&self) -> u64 {
        match self.shape {
            Shape::Collective(collective) => collective.operation,
            Shape::Create(Creation { members: Members::Callers { .. }, .. }) => operation::OVER_RESULT,
            Shape::Create(_) | Shape::Free(_) => operation::OTHER,
            _ => 0,
        }
    }
}
