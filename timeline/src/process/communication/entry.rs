//! What a process has to tell a matcher. Sends and receives are known by their ordinal: a count from 1 in each process.

use crate::context::Context;
use crate::process::rendezvous::Part;
use crate::process::waits::{self, WaitInterval};
use serde::{Deserialize, Serialize};
use tracemill_model::Coupling;
use tracemill_sdk::*;

/// Successive collectives that are matched in one place, so that a log has few pieces.
const COLLECTIVES_TOGETHER: u32 = 16;

pub trait EntrySink {
    fn take(&mut self, context: &mut Context, process: Location, entry: Entry);
}

/// Processes are their numbers in tables. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Channel {
    pub to: u32,
    pub communicator: Communicator,
    pub from: Option<u32>,
    pub tag: Option<i32>,
}

#[derive(Clone, Copy)]
pub enum Entry {
    Send(Sent),
    /// Its call has returned, or its request is gone.
    SendEnds {
        ordinal: u64,
        to: u32,
        interval: Option<WaitInterval>,
    },
    CancelSend {
        ordinal: u64,
        to: u32,
    },
    Post {
        ordinal: u64,
        posted: At,
        channel: Option<Channel>,
    },
    /// It has a channel if its post had none. One that says when it was `posted` has had no `Post`.
    Complete {
        ordinal: u64,
        posted: Option<At>,
        at: At,
        channel: Option<Channel>,
        interval: Option<WaitInterval>,
    },
    CancelReceive {
        ordinal: u64,
    },
    /// A receive will never be seen to complete.
    Abandon {
        ordinal: u64,
    },
    /// A probe has waited for a message, which a receive with a higher ordinal will take.
    Found {
        ordinal: u64,
        channel: Channel,
        interval: WaitInterval,
    },
    Collective(Contribution),
    /// In a collective whose part is yet to come, the process waits for the one of this number, among others.
    Neighbour {
        communicator: Communicator,
        index: u32,
        number: u32,
    },
    Command(CommandPart),
    Arrow(Tip),
    Wake(Wake),
    Woken(Woken),
    /// The trace of a thread ends while it waits for this.
    Stuck {
        thread: Location,
        on: Awaiting,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sent {
    pub ordinal: u64,
    pub at: At,
    /// The start of its call.
    pub entered: Nanos,
    pub channel: Channel,
    pub bytes: u64,
    pub stamped_late: bool,
    /// A `SendEnds` or a `CancelSend` may follow.
    pub is_open: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Call {
    pub communicator: Communicator,
    pub operation: Operation,
    pub root: Option<u32>,
    pub bytes: u64,
    /// It was seen to end.
    pub is_finished: bool,
}

/// A member's whole part in a collective.
#[derive(Clone, Copy)]
pub struct Contribution {
    /// How many came before it on its communicator.
    pub index: u32,
    pub rank: u32,
    pub call: Call,
    pub part: Part,
    /// What its arrows are called, if they are wanted.
    pub arrow: Option<Name>,
}

/// The part of a command, or of a host's collective, in a collective that its source has numbered.
#[derive(Clone, Copy)]
pub struct CommandPart {
    pub collective: CollectivePart,
    pub coupling: Coupling,
    /// The kernels of one collective end together, which the threads of hosts do not.
    pub is_kernel: bool,
    pub part: Part,
}

/// One end of an arrow that is matched by a key.
#[derive(Clone, Copy)]
pub struct Tip {
    pub at: At,
    pub name: Name,
    pub key: u64,
    pub begins: bool,
}

/// These two are as the facts about shared signals.
#[derive(Clone, Copy)]
pub struct Wake {
    pub at: At,
    pub object: u64,
    pub until: Nanos,
}

#[derive(Clone, Copy)]
pub struct Woken {
    pub object: u64,
    pub by_latest: bool,
    pub interval: Option<WaitInterval>,
}

#[derive(Clone, Copy)]
pub enum Awaiting {
    Send { ordinal: u64, to: u32 },
    Receive { ordinal: u64 },
    Collective { communicator: Communicator, index: u32 },
}

/// Entries that must meet have the same route.
pub enum Route {
    /// With the receives of the entry's own process.
    Own,
    /// With those of the process of this number.
    Receiver(u32),
    Keyed(u64),
}

impl Entry {
    #[inline(always)]
    pub fn route(&self, context: &Context) -> Route {
        let of_collective = |communicator: Communicator, index: u32| {
            let first_member = context.declared.catalog[communicator].processes.first().copied().unwrap_or(0);
            Route::Keyed(u64::from(first_member) + u64::from(index / COLLECTIVES_TOGETHER))
        };
        match *self {
            Self::Send(Sent { channel: Channel { to, .. }, .. })
            | Self::SendEnds { to, .. }
            | Self::CancelSend { to, .. }
            | Self::Stuck { on: Awaiting::Send { to, .. }, .. } => Route::Receiver(to),
            Self::Collective(Contribution { index, call: Call { communicator, .. }, .. })
            | Self::Neighbour { communicator, index, .. }
            | Self::Stuck { on: Awaiting::Collective { communicator, index }, .. } => {
                of_collective(communicator, index)
            }
            Self::Command(command) => Route::Keyed(command.collective.instance / u64::from(COLLECTIVES_TOGETHER)),
            Self::Arrow(Tip { key, .. })
            | Self::Wake(Wake { object: key, .. })
            | Self::Woken(Woken { object: key, .. }) => Route::Keyed(key),
            _ => Route::Own,
        }
    }

    /// Lets the stream pass an entry that has been logged.
    #[inline(always)]
    pub fn release_holds(self, context: &mut Context) {
        let interval = match self {
            Self::SendEnds { interval, .. } | Self::Complete { interval, .. } | Self::Woken(Woken { interval, .. }) => {
                interval
            }
            Self::Found { interval, .. } => Some(interval),
            Self::Collective(Contribution { part, .. }) | Self::Command(CommandPart { part, .. }) => part.interval,
            _ => return,
        };
        waits::drop_interval(context, interval);
    }
}
