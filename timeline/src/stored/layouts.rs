//! How each field of a record and of an entry is stored. The compiler checks that none is left out.

use super::coding::{Coding, Dropped, Fresh, Reader, Time, Usual, Verbatim, Writer};
use crate::process::communication::*;
use crate::process::rendezvous::Part;
use crate::process::waits::WaitInterval;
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
            fn get(from: &mut Reader) -> Option<$type> {
                Some($type { $($field: <how!($($how)?)>::get(from)?),* })
            }
        }
    )*};
}

/// `$tags` becomes an enum of the first byte of each variant.
macro_rules! variants {
    ($type:ident, $tags:ident: $($variant:ident $(($inner:ident))? $({ $($field:ident $(: $how:ident)?),* })?,)*) => {
        pub enum $tags {
            $($variant),*
        }

        impl Coding<$type> for Usual {
            #[inline(always)]
            fn put(value: &$type, out: &mut Writer) {
                match value {
                    $($type::$variant $(($inner))? $({ $($field),* })? => {
                        out.byte($tags::$variant as u8);
                        $(Usual::put($inner, out);)?
                        $($(<how!($($how)?)>::put($field, out);)*)?
                    })*
                }
            }

            #[inline(always)]
            fn get(from: &mut Reader) -> Option<$type> {
                $type::get_with(from, |value| value)
            }
        }

        impl Variants for $type {
            #[inline(always)]
            fn get_with<R>(from: &mut Reader, take: impl FnOnce(Self) -> R) -> Option<R> {
                match from.byte() {
                    $(tag if tag == $tags::$variant as u8 => {
                        $(let $inner = Usual::get(from)?;)?
                        Some(take($type::$variant $(($inner))? $({ $($field: <how!($($how)?)>::get(from)?),* })?))
                    })*
                    _ => None,
                }
            }
        }
    };
}

pub trait Variants: Sized {
    /// Each variant gets its own copy of `take`, which therefore need not ask again which it is.
    fn get_with<R>(from: &mut Reader, take: impl FnOnce(Self) -> R) -> Option<R>;
}

variants! {
    Kind, KindTag:
    Begin,
    End,
    Enter { state, path, full_path, args },
    Leave { state, path, start: Time, inner, recursive, folded_from },
    SpanBegin { id, state, args },
    SpanEnd { id, state, start: Time },
    Instant { name, args },
    Sample { counter, value: Verbatim },
    ArrowBegin { id: Fresh, name, to },
    ArrowEnd { id: Fresh, name, from },
    CutArrow { name, start: Time, to, end: Time },
    Send { id: Fresh, to, communicator, tag, bytes },
    Receive { id: Fresh, from, communicator, tag, bytes },
    Departure { id: Fresh },
    UndrawnSend { to, bytes, matched },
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
    Step { number, end: Time },
    Part { part: Verbatim, rooted: Verbatim, end: Time },
    Launch { number, set },
    CommandBegin { path, purpose: Verbatim, launch: Verbatim, launched: Time, ready: Time, end: Time },
    CommandEnd { still_running },
    Queued { set },
    Arrival { is_last },
    WaitBegin { id: Fresh, depth, kind: Verbatim, culprit },
    WaitEnd { id: Fresh },
    StallBegin { path },
    StallEnd,
    JoinSet { set },
    LeaveSet { set },
    Precede { set, is_lasting },
    Follow { set, link: Verbatim },
}

variants! {
    Culprit, CulpritTag:
    Location(location),
    Set(set),
    Unknown,
}

variants! {
    Entry, EntryTag:
    Send(sent),
    SendEnds { ordinal: Fresh, to, interval },
    CancelSend { ordinal: Fresh, to },
    Post { ordinal: Fresh, posted, channel },
    Complete { ordinal: Fresh, at, channel, interval, hold: Dropped },
    CancelReceive { ordinal: Fresh },
    Abandon { ordinal: Fresh },
    Found { ordinal: Fresh, channel, interval },
    Collective(contribution),
    Neighbour { communicator, index, number },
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
    Collective { communicator, index },
}

structs! {
    At { location, time: Time }
    SourceLine { function, file, number }
    CommandRecord {
        state, kind, queued: Time, submit: Time, end: Time, bytes, device_start, purpose: Verbatim, launch, part: Verbatim
    }
    Channel { to, communicator, from, tag }
    Sent { ordinal: Fresh, at, entered: Time, channel, bytes, stamped_late, is_open, hold: Dropped }
    Call { communicator, operation, root, bytes, is_finished }
    Contribution { index, rank, call, part, arrow, hold: Dropped }
    CommandPart { collective: Verbatim, coupling: Verbatim, is_kernel, part }
    Part { location, entered: Time, settled_at_entry: Dropped, left: Time, interval }
    WaitInterval { location, from: Time, until: Time, depth, hold: Dropped }
    Tip { at, name, key, begins, hold: Dropped }
    Wake { at, object, until: Time }
    Woken { object, by_latest, interval }
}

impl Coding<Box<CommandRecord>> for Usual {
    fn put(command: &Box<CommandRecord>, out: &mut Writer) {
        Self::put(&**command, out);
    }

    fn get(from: &mut Reader) -> Option<Box<CommandRecord>> {
        Self::get(from).map(Box::<CommandRecord>::new)
    }
}

impl Coding<Box<Usage>> for Usual {
    fn put(usage: &Box<Usage>, out: &mut Writer) {
        Verbatim::put(usage, out);
    }

    fn get(from: &mut Reader) -> Option<Box<Usage>> {
        Verbatim::get(from)
    }
}

impl Coding<(PathId, Purpose)> for Usual {
    fn put((path, purpose): &(PathId, Purpose), out: &mut Writer) {
        Self::put(path, out);
        Verbatim::put(purpose, out);
    }

    fn get(from: &mut Reader) -> Option<(PathId, Purpose)> {
        Some((Self::get(from)?, Verbatim::get(from)?))
    }
}
