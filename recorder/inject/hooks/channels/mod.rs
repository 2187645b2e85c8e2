//! Pipes, sockets and eventfds. A write wakes those who wait for data at the other end, and a read those who wait for
//! room.
//!
//! No process knows who waits in another, so a read or a write is recorded whenever it could have ended a wait that is
//! long enough to keep: after a pause. It is written before the call, since the thread that it wakes may end the process.

mod identity;
mod polls;
pub mod stdio;

use std::cell::Cell;

use tracemill_codes::channels::{CLOSE, READ, WRITE, awaited};

use super::blocking::{Awaited, Call, call_of};
use super::exports::hook;
use super::threads;
use crate::shared::part::kind;
use crate::stacks;
use crate::stream::resources::{FileUse, count_file_bytes};
use crate::stream::{self, Stream, process, storage};
use crate::system::per_thread::per_thread;
use crate::system::sys::{self, call};
use identity::{Direction, Identity};

/// A waiter for room is woken by one of many small reads, with no pause before it.
const LONGEST_UNRECORDED: u64 = 1_000_000;
const UNTIL_WORD: usize = 1;

/// A thread's latest calls in one direction on one descriptor.
#[derive(Clone, Copy)]
struct Latest {
    key: u64,
    began: u64,
    recorded: u64,
}

/// They are few, since glibc takes a thread's variables out of its stack.
const REMEMBERED: usize = 4;

per_thread!(fn latest_calls() -> [Cell<Latest>; REMEMBERED] = "latest_transfers");

#[derive(Clone, Copy)]
struct Transfer {
    descriptor: i32,
    direction: Direction,
}

/// Where a wake lies in the stream.
#[derive(Clone, Copy)]
struct Wake {
    position: u64,
    end: u64,
}

impl Transfer {
    #[inline]
    fn follows_a_pause(self, now: u64) -> bool {
        let key = (self.descriptor as u64) << 1 | self.direction as u64;
        let entry = &latest_calls()[key as usize % REMEMBERED];
        let latest = entry.get();
        let is_due = latest.key != key
            || now.wrapping_sub(latest.began) >= Call::SHORTEST_WAIT
            || now.wrapping_sub(latest.recorded) >= LONGEST_UNRECORDED;
        entry.set(Latest { key, began: now, recorded: if is_due { now } else { latest.recorded } });
        is_due
    }

    fn write_wake(self, stream: &Stream, identity: Identity, time: u64) -> Option<Wake> {
        let code = if self.direction == Direction::In { READ } else { WRITE };
        let channel = identity.channel(self.direction)?;
        stacks::end_work(stream, time);
        let position = stream.words(time, code, [channel, 0])?;
        Some(Wake { position, end: stream.end() })
    }

    #[inline(never)]
    fn announce(self, call: Call, time: u64) -> Option<Wake> {
        call.record(|stream| self.write_wake(stream, identity::of(self.descriptor, time), time))
    }

    /// Completes the wake, or takes it back if nothing was transferred. Gives what the call waited for, if it did.
    #[inline(never)]
    fn conclude(
        self,
        stream: &Stream,
        mut wake: Option<Wake>,
        [began, ended]: [u64; 2],
        result: isize,
    ) -> Option<Awaited> {
        let is_long = ended.saturating_sub(began) >= Call::SHORTEST_WAIT;
        // A long call is worth a fresh look, unless it only moved much of a file.
        let is_worth_a_look = identity::may_be_channel(self.descriptor, ended) || ended - began >= stacks::LONG_CALL;
        let identity = (is_long && is_worth_a_look).then(|| identity::of(self.descriptor, ended));
        if let Some(identity) = identity.filter(|_| wake.is_none() && result > 0) {
            wake = self.write_wake(stream, identity, began);
        }
        if let Some(wake) = wake {
            let is_taken_back = result <= 0 && stream.end() == wake.end && stream.take_back_event(wake.position);
            if !is_taken_back {
                stream.amend(wake.position, UNTIL_WORD, &[ended]);
            }
        }
        let identity = identity.filter(|&identity| identity != Identity::File && Call::has_slept())?;
        let Some(channel) = identity.channel(self.direction) else { return Some(Awaited::UNKNOWN) };
        let what = match (self.direction, result) {
            (Direction::In, 1..) => awaited::DATA,
            (Direction::Out, 1..) => awaited::ROOM,
            (Direction::In, 0) => awaited::END,
            _ if [sys::EPIPE, sys::ECONNRESET].contains(&sys::errno()) => awaited::END,
            _ => return Some(Awaited::UNKNOWN),
        };
        Some(Awaited { what, whom: channel })
    }

    /// Makes a call that gives how many bytes it has moved.
    #[inline]
    fn run(self, call: Call, real: impl FnOnce() -> usize) -> usize {
        if !process::records(kind::PIPES) {
            return call.time_on(self.descriptor, real);
        }
        let began = process::now();
        // A signal handler's wake would come before the start of the wait that it interrupts, and so cut that short.
        let may_wake = identity::may_be_channel(self.descriptor, began) && !call.interrupts_another();
        let wake = if may_wake && self.follows_a_pause(began) { self.announce(call, began) } else { None };
        let (result, ended) = call.make(began, real);
        if wake.is_some() || ended.saturating_sub(began) >= Call::SHORTEST_WAIT {
            call.conclude([began, ended], |stream| self.conclude(stream, wake, [began, ended], result as isize));
        }
        if identity::stores_bytes(self.descriptor) {
            count_file_bytes(if self.direction == Direction::In { FileUse::Read } else { FileUse::Write }, result);
        }
        result
    }
}

pub fn is_file(descriptor: i32) -> bool {
    identity::of(descriptor, process::now()) == Identity::File
}

/// Each row: the state's name, the functions, and their arguments, with the descriptor first.
macro_rules! transfers {
    ($($direction:ident $state:literal $($name:literal)|+ : $arguments:tt;)*) => {$($(
        transfers!(@one $direction $state $name $arguments);
    )+)*};
    (@one $direction:ident $state:literal $name:literal ($descriptor:ident $($argument:ident)*)) => {
        hook!($name, |real, $descriptor $(, $argument)*| {
            Transfer { descriptor: $descriptor as i32, direction: Direction::$direction }
                .run(call_of!($state), || call!(real, $descriptor $(, $argument)*))
        });
    };
}

transfers! {
    In "read" "read" | "__read_chk": (descriptor a b c);
    In "readv" "readv": (descriptor a b);
    In "recv" "recv" | "__recv_chk" | "recvfrom" | "recvmsg": (descriptor a b c d e);
    In "recv" "__recvfrom_chk": (descriptor a b c d e f);
    Out "write" "write": (descriptor a b);
    Out "writev" "writev": (descriptor a b);
    Out "send" "send" | "sendto" | "sendmsg": (descriptor a b c d e);
}

/// What it sends comes from a file.
#[inline]
fn send_file(descriptor: usize, real: impl FnOnce() -> usize) -> usize {
    let result = Transfer { descriptor: descriptor as i32, direction: Direction::Out }.run(call_of!("sendfile"), real);
    count_file_bytes(FileUse::Read, result);
    result
}

hook!("sendfile", |real, descriptor, a, b, c| send_file(descriptor, || call!(real, descriptor, a, b, c)));
hook!("sendfile64", |real, descriptor, a, b, c| send_file(descriptor, || call!(real, descriptor, a, b, c)));

/// These two give 0 for the eight bytes that they move, and else -1.
#[inline]
fn transfer_count(descriptor: usize, direction: Direction, call: Call, real: impl FnOnce() -> usize) -> usize {
    let moved = || if real() as i32 == 0 { size_of::<u64>() } else { usize::MAX };
    let result = Transfer { descriptor: descriptor as i32, direction }.run(call, moved);
    if result == usize::MAX { result } else { 0 }
}

hook!("eventfd_read", |real, descriptor, count| {
    transfer_count(descriptor, Direction::In, call_of!("read"), || call!(real, descriptor, count))
});
hook!("eventfd_write", |real, descriptor, count| {
    transfer_count(descriptor, Direction::Out, call_of!("write"), || call!(real, descriptor, count))
});

hook!("connect", |real, descriptor, address, length| {
    let call = call_of!("connect");
    if process::records(kind::PIPES) && !call.interrupts_another() {
        // The kernel has not checked the address yet, so it is named after the call, and the wake is dated before it.
        let began = process::now();
        let (result, ended) = call.make(began, || call!(real, descriptor, address, length));
        if result as i32 == 0 || sys::errno() == sys::EINPROGRESS {
            let channel = identity::listener_at(address, length as u32 as usize);
            call.record(|stream| stream.words(began, WRITE, [channel?, ended]));
        }
        call.conclude([began, ended], |_| None);
        return result;
    }
    call!(real, descriptor, address, length)
});

#[inline]
fn accept(listener: usize, call: Call, real: impl FnOnce() -> usize) -> usize {
    call.watch(kind::PIPES, real, |_| {
        let channel = identity::of(listener as i32, process::now()).channel(Direction::In);
        Some(channel.map_or(Awaited::UNKNOWN, |whom| Awaited { what: awaited::DATA, whom }))
    })
}

hook!("accept", |real, listener, a, b| accept(listener, call_of!("accept"), || call!(real, listener, a, b)));
hook!("accept4", |real, listener, a, b, c| accept(listener, call_of!("accept"), || call!(real, listener, a, b, c)));

fn write_closing(stream: &Stream, descriptor: i32) {
    let time = process::now();
    if let Identity::Channels([inward, outward]) = identity::of(descriptor, time) {
        stream.words(time, CLOSE, [inward]);
        if outward != inward {
            stream.words(time, CLOSE, [outward]);
        }
    }
}

/// A child that only sorts its descriptors before it runs another program has no part yet, and ends nobody's wait.
fn may_end_a_wait() -> bool {
    process::records(kind::PIPES) && storage::existing_head().is_some() && threads::is_programs()
}

/// Comes before the descriptor is closed, or is made to stand for something else.
pub fn before_closing(descriptor: i32) {
    if may_end_a_wait() && identity::may_be_channel(descriptor, process::now()) && stream::current().is_free() {
        stream::with(|stream| write_closing(stream, descriptor));
    }
    identity::forget(descriptor);
    // The next call on that number must look at it afresh, however soon it comes.
    for latest in latest_calls().iter().filter(|latest| latest.get().key >> 1 == descriptor as u64) {
        latest.set(Latest { began: 0, ..latest.get() });
    }
}

/// The kernel is about to close all that is open.
pub fn before_exit() {
    if may_end_a_wait() {
        stream::with(|stream| identity::for_each_open(|descriptor| write_closing(stream, descriptor)));
    }
}

hook!("close", |real, descriptor| {
    before_closing(descriptor as i32);
    call_of!("close").time(|| call!(real, descriptor))
});

hook!("shutdown", |real, descriptor, how| {
    before_closing(descriptor as i32);
    call!(real, descriptor, how)
});

#[inline]
fn duplicate(old: usize, new: usize, real: impl FnOnce() -> usize) -> usize {
    let result = real();
    if result as i32 >= 0 {
        identity::copy(old as i32, new as i32);
    }
    result
}

hook!("dup2", |real, old, new| duplicate(old, new, || call!(real, old, new)));
hook!("dup3", |real, old, new, flags| duplicate(old, new, || call!(real, old, new, flags)));

hook!("eventfd", |real, count, flags| {
    let descriptor = call!(real, count, flags);
    if process::records(kind::PIPES) {
        identity::note_eventfd(descriptor as i32);
    }
    descriptor
});

hook!("socketpair", |real, family, style, protocol, pair| {
    let result = call!(real, family, style, protocol, pair);
    if result as i32 == 0 && process::records(kind::PIPES) {
        identity::note_pair((pair as *const [i32; 2]).read_unaligned());
    }
    result
});
