//! Collectives, and the bytes of a call. An argument that a call ignores may hold anything, so it is never read.

use super::call::{self, Call};
use super::function::{Amount, Collective, Peers, Spread};
use crate::stream::{self, process};
use tracemill_codes::mpi::*;

#[inline]
pub fn collective(call: &Call, collective: Collective) -> i32 {
    let group = call.handle_of_kind(collective.handle, collective.group);
    let root = if collective.has_root { call.library.rank_code(call.int(collective.group - 1)) } else { ANY };
    let words = [group, root.into(), UNKNOWN_BYTES, 0];
    let position = call::enter(call.function, |stream, time| stream.words(time, COLLECTIVE, words));
    let result = call.arguments.pass_on();

    // In the root's group of an intercommunicator, a rank has no block of its own.
    let has_block = result == 0 && root != NOBODY && root != THIS_ROOT;
    let bytes = if has_block { bytes(call, collective.amount, group) } else { 0 };
    call::leave(|stream, _| match position {
        Some(position) if result == 0 => stream.amend(position, 2, &[bytes, call.new_request()]),
        _ => call::mark_failed(stream, position),
    });
    result
}

pub fn transfer(call: &Call, amount: Amount) -> i32 {
    let position = stream::with(|stream| {
        super::state().polls.give_up(stream);
        let id = call.function.id(stream)?;
        stream.words(process::now(), ENTER, [id, 0])
    });
    let result = call.arguments.pass_on();
    let bytes = if result == 0 { bytes(call, amount, 0) } else { 0 };
    call::leave(|stream, _| position.flatten().into_iter().for_each(|position| stream.amend(position, 1, &[bytes])));
    result
}

#[inline]
fn bytes(call: &Call, amount: Amount, communicator: u64) -> u64 {
    let library = call.library;
    let is_in_place = |buffer| call.word(buffer) == library.abi.in_place;
    match amount {
        Amount::Nothing => 0,
        Amount::One(datatype) => library.bytes(1, call.handle(datatype)),
        Amount::Block(count) => call.block(count),
        Amount::BlockOr { buffer, other_count } => {
            call.block(if is_in_place(buffer) { other_count } else { buffer + 1 })
        }
        Amount::BlockOrOwnEntry { buffer, other_counts } if is_in_place(buffer) => {
            library.bytes(call.count_behind(other_counts, library.rank(communicator)), call.handle(other_counts + 2))
        }
        Amount::BlockOrOwnEntry { buffer, .. } => call.block(buffer + 1),
        Amount::Reduced(count) => call.block(count).saturating_mul(library.size(communicator) as u64),
        Amount::ReducedEntries(counts) => {
            library.bytes(total(call, counts, library.size(communicator)), call.handle(counts + 1))
        }
        Amount::ToEach(spread, peers) => {
            let peer_count = match peers {
                Peers::All => library.peer_count(communicator),
                Peers::Neighbours => library.degrees(communicator).map_or(0, |[_, targets]| targets),
            };
            to_each(call, spread, peer_count, is_in_place(0))
        }
    }
}

fn total(call: &Call, counts: usize, length: usize) -> u64 {
    (0..length).map(|index| call.count_behind(counts, index)).fold(0, u64::saturating_add)
}

/// Each side is a buffer, then `count, type` or `counts, displacements, types`.
fn to_each(call: &Call, spread: Spread, peer_count: usize, is_in_place: bool) -> u64 {
    let counts = if is_in_place { 5 } else { 1 };
    match spread {
        _ if peer_count == 0 => 0,
        Spread::Even => call.block(if is_in_place { 4 } else { 1 }).saturating_mul(peer_count as u64),
        Spread::Counts => call.library.bytes(total(call, counts, peer_count), call.handle(counts + 2)),
        Spread::CountsAndTypes => {
            let entry = |index| match call.count_behind(counts, index) {
                0 => 0,
                // SAFETY: the array has a type for each peer.
                count => call.library.bytes(count, unsafe { call.library.handle_at(call.word(counts + 2), index) }),
            };
            (0..peer_count).map(entry).fold(0, u64::saturating_add)
        }
    }
}
