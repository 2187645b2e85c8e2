//! Partitioned transfers: persistent requests whose data becomes ready, and arrives, in parts.

use tracemill_codes::mpi::*;

use super::call::{self, Call};
use super::function::Partitions;
use super::polls;
use crate::stream::{Stream, process};

/// `buffer, partitions, count, type, peer, tag, communicator, info, request`
pub fn initialize(call: &Call, sends: bool) -> i32 {
    let [communicator, envelope] = [call.handle(6), call.library.envelope(call.int(4), call.int(5))];
    let partitions = call.int(1).max(0) as u64;
    call::enter(call.function, |_, _| Some(()));
    let result = call.arguments.pass_on();
    // The count has 64 bits here, though the function has no large form.
    let items = partitions.saturating_mul(call.word(2) as u64);
    let bytes = if result == 0 && sends { call.library.bytes(items, call.handle(3)) } else { 0 };
    call::leave(|stream, time| {
        if result == 0 {
            stream.words(time, PARTITIONED, [partitions]);
            match sends {
                true => stream.words(time, SEND, [communicator, envelope, bytes, call.new_request()]),
                false => stream.words(time, RECEIVE, [communicator, envelope, call.new_request()]),
            };
        }
    });
    result
}

/// The request is the last argument.
pub fn mark_ready(call: &Call, partitions: Partitions) -> i32 {
    let count = match partitions {
        Partitions::One => 1,
        Partitions::Range => i64::from(call.int(1)) - i64::from(call.int(0)) + 1,
        Partitions::List => call.int(0).into(),
    };
    call::enter(call.function, |stream, time| {
        stream.words(time, READY, [call.handle(call.last()), count.max(0) as u64])
    });
    let result = call.arguments.pass_on();
    call::leave(|_, _| {});
    result
}

/// `request, partition, flag`
pub fn poll_arrival(call: &Call) -> i32 {
    let entered = process::now();
    let result = call.arguments.pass_on();
    let describe = |stream: &Stream, time| _ = stream.words(time, ARRIVED, [call.handle(0)]);
    polls::record(call.function, entered, (result == 0 && call.int_behind(2, 0) != 0).then_some(describe));
    result
}
