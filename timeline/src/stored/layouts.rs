//! How each field of a record and of an entry is stored. The compiler checks that none is left out.

use super::coding::{Coding, Dropped, Fresh, Time, Usual};
use super::numbers::{Reader, Writer};
use crate::process::communication::*;
use crate::process::rendezvous::Part;
use crate::process::waits::WaitInterval;
use tracemill_model::*;
use tracemill_sdk::*;

/// The way that a field names, or else the usual one.
type Way<Named = Usual> = Named;

macro_rules! structs {
    ($($type:ident { $($field:ident $(: $how:ident)?),* })*) => {$(
        impl Coding<$type> for Usual {
            #[inline(always)]
            fn put($type { $($field),* }: &$type, out: &mut Writer) {
                $(<Way<$($how)?>>::put($field, out);)*
            }

            #[inline(always)]
            fn get(from: &mut Reader) -> $type {
                $type { $($field: <Way<$($how)?>>::get(from)),* }
            }
        }
    )*};
}

/// `$tags` becomes an enum that numbers the variants.
macro_rules! variants {
    ($type:ident, $tags:ident: $($variant:ident $(($inner:ident))? $({ $($field:ident $(: $how:ident)?),* })?,)*) => {
        pub enum $tags {
            $($variant),*
        }

        impl $tags {
            /// Each variant gets its own copy of `take`, which therefore need not ask again which it is.
            #[inline(always)]
            pub fn read<R>(from: &mut Reader, take: impl FnOnce($type) -> R) -> R {
                match from.byte() {
                    $(tag if tag == Self::$variant as u8 => {
                        $(let $inner = Usual::get(from);)?
                        take($type::$variant $(($inner))? $({ $($field: <Way<$($how)?>>::get(from)),* })?)
                    })*
                    _ => unreachable!("a stream has only the tags that were written"),
                }
            }
        }

        impl Coding<$type> for Usual {
            #[inline(always)]
            fn put(value: &$type, out: &mut Writer) {
                match value {
                    $($type::$variant $(($inner))? $({ $($field),* })? => {
                        out.byte($tags::$variant as u8);
                        $(Usual::put($inner, out);)?
                        $($(<Way<$($how)?>>::put($field, out);)*)?
                    })*
                }
            }

            #[inline(always)]
            fn get(from: &mut Reader) -> $type {
                $tags::read(from, |value| value)
            }
        }
    };
}

variants! {
    Kind, KindTag:
    Begin,
    End,
    Enter { state, path, full_path, line, args: Dropped },
    Leave { state, path, start: Time, inner, recursive, folded_from },
    Pop,
    SpanBegin { id, state, args: Dropped },
    SpanEnd { id, state, start: Time },
    Instant { name, args: Dropped },
    Sample { counter, value },
    ArrowBegin { id: Fresh, name, to },
    ArrowEnd { id: Fresh, name, from },
    CutArrow { name, start: Time, to, end: Time },
    CutMessage { bytes, start: Time, to, end: Time },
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
    Communicates,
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
    Neighbour { communicator, index, number },
    Command(command),
    Arrow(tip),
    Wake(wake),
    Woken(woken),
    Stuck { thread, on },
}

variants! { Culprit, CulpritTag: Location(location), Set(set), Unknown, }
variants! { Awaiting, AwaitingTag: Send { ordinal, to }, Receive { ordinal }, Collective { communicator, index }, }
variants! { Coupling, CouplingTag: AllMembers, Rooted(operation), EndsOnly, }

structs! {
    CollectivePart { instance, members }
    At { location, time: Time }
    SourceLine { file, number }
    CommandRecord { state, kind, queued: Time, submit: Time, end: Time, bytes, device_start, purpose, launch, part }
    Channel { to, communicator, from, tag }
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
