//! Sends, receives and probes.

use super::abi::{Family, Status};
use super::call::{self, Call};
use super::polls;
use crate::stream::{Stream, process};
use tracemill_codes::mpi::*;

/// The positions of one side's arguments. Its tag follows its peer, and what is sent is always at 1 and 2.
#[derive(Clone, Copy)]
pub struct Side {
    peer: usize,
    communicator: usize,
}

pub const ONE_WAY: Side = Side { peer: 3, communicator: 5 };
pub const SENT_FIRST: Side = Side { peer: 3, communicator: 10 };
pub const RECEIVED_SECOND: Side = Side { peer: 8, communicator: 10 };
pub const SENT_IN_PLACE: Side = Side { peer: 3, communicator: 7 };
pub const RECEIVED_IN_PLACE: Side = Side { peer: 5, communicator: 7 };
const PROBED: Side = Side { peer: 0, communicator: 2 };

impl Side {
    /// The communicator and the envelope.
    #[inline]
    fn address(self, call: &Call) -> [u64; 2] {
        [call.handle(self.communicator), call.library.envelope(call.int(self.peer), call.int(self.peer + 1))]
    }
}

#[inline]
pub fn exchange(mut call: Call, sent: Option<Side>, received: Option<Side>) -> i32 {
    let mut our_status = Status::default();
    let blocks = call.function.mode == mode::BLOCKING;
    let status = (blocks && received.is_some()).then(|| call.provide_status(&raw mut our_status));
    let positions = call::enter(call.function, |stream, time| {
        // MPICH completes an `MPI_Isendrecv` with a status that names rank 0 and tag 0, whatever came.
        if !blocks && sent.is_some() && received.is_some() && call.library.abi.family != Family::OpenMpi {
            stream.words(time, BLANK_STATUS, []);
        }
        let receive = received.map(|side| side.address(&call));
        let send = sent.map(|side| side.address(&call));
        let receive = receive.and_then(|[communicator, from]| stream.words(time, RECEIVE, [communicator, from, 0]));
        let send = send.and_then(|[communicator, to]| stream.words(time, SEND, [communicator, to, UNKNOWN_BYTES, 0]));
        Some([send, receive])
    });
    let [send, receive] = positions.unwrap_or_default();
    let result = call.arguments.pass_on();

    if result != 0 && !(status.is_some() && call.library.has_received(result)) {
        call::leave(|stream, _| [send, receive].into_iter().for_each(|event| call::mark_failed(stream, event)));
        return result;
    }
    let request = call.new_request();
    let bytes = sent.filter(|side| call.int(side.peer) != call.library.abi.nobody).map_or(0, |_| call.block(1));
    let arrival = status.and_then(|status| read_status(&call, status));
    call::leave(|stream, time| {
        if let Some(send) = send {
            stream.amend(send, 2, &[bytes, request]);
        }
        match (arrival, receive) {
            (Some(arrival), _) => _ = stream.words(time, RECEIVED, arrival),
            (None, Some(receive)) => stream.amend(receive, 2, &[request]),
            (None, None) => {}
        }
    });
    result
}

#[inline]
fn read_status(call: &Call, status: usize) -> Option<[u64; 2]> {
    // SAFETY: the call has just filled this status.
    (status != 0).then(|| unsafe { call.library.read_status(status) })
}

pub fn probe(mut call: Call, polls: bool, takes: bool) -> i32 {
    const FLAG: usize = 3;
    let mut our_status = Status::default();
    let status = call.provide_status(&raw mut our_status);
    let address = PROBED.address(&call);
    let entered = process::now();
    if !polls {
        call::enter(call.function, |stream, time| stream.words(time, PROBE, address));
    }
    let result = call.arguments.pass_on();

    let has_found = result == 0 && (!polls || call.int_behind(FLAG, 0) != 0);
    let found = has_found.then(|| read_status(&call, status)).flatten();
    let describe = found.map(|[envelope, _]| {
        let message = if takes { call.request_behind(call.last() - 1) } else { 0 };
        move |stream: &Stream, time| {
            if polls {
                stream.words(entered, PROBE, address);
            }
            stream.words(time, FOUND, [envelope, message]);
        }
    });
    match polls {
        true => polls::record(call.function, entered, describe),
        false => call::leave(|stream, time| describe.into_iter().for_each(|describe| describe(stream, time))),
    }
    result
}

pub fn receive_found(mut call: Call) -> i32 {
    const MESSAGE: usize = 3;
    let mut our_status = Status::default();
    let status = (call.function.mode == mode::BLOCKING).then(|| call.provide_status(&raw mut our_status));
    let message = call.request_behind(MESSAGE);
    let position = call::enter(call.function, |stream, time| stream.words(time, RECEIVE_FOUND, [message, 0]));
    let result = call.arguments.pass_on();

    let has_received = call.library.has_received(result);
    let arrival = status.filter(|_| has_received).and_then(|status| read_status(&call, status));
    call::leave(|stream, time| match (arrival, position) {
        (Some(arrival), _) => _ = stream.words(time, RECEIVED, arrival),
        (None, Some(position)) if has_received => stream.amend(position, 1, &[call.new_request()]),
        _ => call::mark_failed(stream, position),
    });
    result
}
