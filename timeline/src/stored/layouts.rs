//! How each field of a record and of an entry is stored. The compiler checks that none is left out.

use super::coding::{Coding, Dropped, Fresh, Reader, Time, Usual, Varying, Writer};
use crate::context::SourcePosition;
use crate::process::communication::*;
use crate::process::rendezvous::Part;
use crate::process::waits::WaitInterval;
use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

macro_rules! how {
    () => {
        Usual
    };
    ($how:ident) => {
        $how
    };
}

macro_rules! structs {
    ($($type:ident { $($field:ident $(: $how:ident)?),* })*) => {$(
        impl Coding<$type> for Usual {
            #[inline(always)]
            fn put($type { $($field),* }: &$type, out: &mut Writer) {
                $(<how!($($how)?)>::put($field, out);)*
            }

            #[inline(always)]
            fn get($type { $($field),* }: &$type, from: &mut Reader) -> $type {
                $type { $($field: <how!($($how)?)>::get($field, from)),* }
            }

            fn renumber($type { $($field),* }: &mut $type, ids: &Renumbering) {
                $(<how!($($how)?)>::renumber($field, ids);)*
            }
        }
    )*};
}

/// `$tags` becomes an enum that numbers the variants.
macro_rules! variants {
    ($type:ident, $tags:ident:
        $($variant:ident $(($inner:ident $(: $way:ident)?))? $({ $($field:ident $(: $how:ident)?),* })?,)*
    ) => {
        enum $tags {
            $($variant),*
        }

        impl Coding<$type> for Usual {
            #[inline(always)]
            fn put(value: &$type, out: &mut Writer) {
                match value {
                    $($type::$variant $(($inner))? $({ $($field),* })? => {
                        $(<how!($($way)?)>::put($inner, out);)?
                        $($(<how!($($how)?)>::put($field, out);)*)?
                        out.choice($tags::$variant as u8, 6);
                    })*
                }
            }

            #[inline(always)]
            fn get(form: &$type, from: &mut Reader) -> $type {
                form.get_with(from, |value| value)
            }

            fn renumber(form: &mut $type, ids: &Renumbering) {
                match form {
                    $($type::$variant $(($inner))? $({ $($field),* })? => {
                        $(<how!($($way)?)>::renumber($inner, ids);)?
                        $($(<how!($($how)?)>::renumber($field, ids);)*)?
                    })*
                }
            }
        }

        impl Variants for $type {
            #[inline(always)]
            fn get_with<R>(&self, from: &mut Reader, take: impl FnOnce(Self) -> R) -> R {
                match self {
                    $($type::$variant $(($inner))? $({ $($field),* })? => take($type::$variant
                        $((<how!($($way)?)>::get($inner, from)))?
                        $({ $($field: <how!($($how)?)>::get($field, from)),* })?
                    ),)*
                }
            }
        }
    };
}

pub trait Variants: Sized {
    /// As [`Coding::get`], but each variant gets its own copy of `take`, which therefore need not ask again which it is.
    fn get_with<R>(&self, from: &mut Reader, take: impl FnOnce(Self) -> R) -> R;
}

/// An entry, and the place of the event at which it was made.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Logged {
    pub(crate) position: SourcePosition,
    pub(crate) entry: Entry,
}

variants! {
    Kind, KindTag:
    Begin,
    End,
    Enter { state, path, full_path, line, args },
    Leave { state, path, start: Time, inner, recursive, folded_from },
    SpanBegin { id, state, args },
    SpanEnd { id, state, start: Time },
    Instant { name, args },
    Sample { counter, value },
    ArrowBegin { id: Fresh, name, to: Varying },
    ArrowEnd { id: Fresh, name, from: Varying },
    CutArrow { name, start: Time, to, end: Time },
    CutMessage { bytes, start: Time, to, end: Time },
    Send { id: Fresh, to: Varying, communicator, tag: Varying, bytes },
    Receive { id: Fresh, from: Varying, communicator, tag: Varying, bytes },
    Departure { id: Fresh },
    UndrawnSend { to: Varying, bytes, matched },
    UndrawnReceive { bytes },
    RequestDone { send, total, waited },
    CollectiveBegin { communicator, operation, root, bytes },
    CollectiveEnd { communicator, operation, root, start: Time, bytes },
    Fork { region, depth },
    Join { region, depth, threads, start: Time, imbalance },
    LockAcquired { lock, waited, contended },
    LockReleased { lock, held },
    Command(command),
    Initialized,
    Finalizing,
    Serves,
    Stopwatch { running },
    StackSample { path, line },
    Blocked { path, time },
    Usage(usage),
    InKernel { path, time, page_faults },
    AllowedCpus { list },
    PeakMemory { bytes },
    Step { number, end: Time },
    Part { part, rooted, end: Time },
    Launch { number, set },
    CommandBegin { path, purpose, launch, launched: Time, ready: Time, end: Time },
    CommandEnd { still_running },
    Queued { set },
    Arrival { is_last },
    WaitBegin { id: Fresh, depth, kind, culprit },
    WaitEnd { id: Fresh },
    StallBegin { path },
    StallEnd,
    JoinSet { set },
    LeaveSet { set },
    Precede { set, is_lasting },
    Follow { set, link },
}

variants! {
    Culprit, CulpritTag:
    Location(location: Varying),
    Set(set),
    Unknown,
}

variants! {
    Entry, EntryTag:
    Send(sent),
    SendEnds { ordinal: Fresh, to, interval },
    CancelSend { ordinal: Fresh, to },
    Post { ordinal: Fresh, posted, channel },
    Complete { ordinal: Fresh, posted, at, channel, interval },
    CancelReceive { ordinal: Fresh },
    Abandon { ordinal: Fresh },
    Found { ordinal: Fresh, channel, interval },
    Collective(contribution),
    Neighbour { communicator, index: Varying, number: Varying },
    Command(command),
    Arrow(tip),
    Wake(wake),
    Woken(woken),
    Stuck { thread, on },
}

variants! {
    Awaiting, AwaitingTag:
    Send { ordinal, to },
    Receive { ordinal },
    Collective { communicator, index: Varying },
}

variants! {
    Coupling, CouplingTag:
    AllMembers,
    Rooted(operation),
    EndsOnly,
}

structs! {
    Logged { position, entry }
    CollectivePart { instance, members }
    At { location, time: Time }
    SourceLine { file, number: Varying }
    CommandRecord {
        state, kind, queued: Time, submit: Time, end: Time, bytes, device_start, purpose, launch, part
    }
    Channel { to, communicator, from, tag: Varying }
    Sent { ordinal: Fresh, at, entered: Time, channel, bytes, stamped_late, is_open }
    Call { communicator, operation, root, bytes, is_finished }
    Contribution { index: Fresh, rank, call, part, arrow }
    CommandPart { collective, coupling, is_kernel, part }
    Part { location, entered: Time, settled_at_entry: Dropped, left: Time, interval }
    WaitInterval { location, from: Time, until: Time, depth, hold: Dropped }
    Tip { at, name, key, begins }
    Wake { at, object, until: Time }
    Woken { object, by_latest, interval }
}

impl Coding<Box<CommandRecord>> for Usual {
    #[inline(always)]
    fn put(command: &Box<CommandRecord>, out: &mut Writer) {
        Self::put(&**command, out);
    }

    #[inline(always)]
    fn get(form: &Box<CommandRecord>, from: &mut Reader) -> Box<CommandRecord> {
        Box::new(Self::get(&**form, from))
    }

    fn renumber(form: &mut Box<CommandRecord>, ids: &Renumbering) {
        Self::renumber(&mut **form, ids);
    }
}

impl Coding<(PathId, Purpose)> for Usual {
    #[inline(always)]
    fn put((path, purpose): &(PathId, Purpose), out: &mut Writer) {
        Self::put(path, out);
        Self::put(purpose, out);
    }

    #[inline(always)]
    fn get(&form: &(PathId, Purpose), _: &mut Reader) -> (PathId, Purpose) {
        form
    }

    fn renumber((path, _): &mut (PathId, Purpose), ids: &Renumbering) {
        Self::renumber(path, ids);
    }
}
