//! The calls on requests. Completing one nulls its handle, so the handles are copied first.

use std::vec::Vec;

use super::abi::{Status, UNDEFINED};
use super::call::{self, Call};
use super::function::Quantity;
use super::polls;
use crate::stream::{Stream, process};
use tracemill_codes::mpi::*;

/// This many requests need no heap.
const FEW: usize = 8;

/// Runs `work` with room for a number of values.
#[inline]
fn with_room<T: Copy + Default, R>(count: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let mut few = [T::default(); FEW];
    let mut many = Vec::new();
    if count > FEW {
        many.resize(count, T::default());
    }
    work(if count > FEW { &mut many } else { &mut few[..count] })
}

/// An array of requests that the program has passed.
#[derive(Clone, Copy)]
struct Requests<'a> {
    call: &'a Call<'a>,
    position: usize,
    /// The argument is one request, and no array.
    is_by_value: bool,
}

impl Requests<'_> {
    #[inline]
    fn get(self, index: usize) -> u64 {
        if self.is_by_value {
            return self.call.handle(self.position);
        }
        // SAFETY: the program has said that the array has this many entries, and it is not null.
        unsafe { self.call.library.handle_at(self.call.word(self.position), index) }
    }

    #[inline]
    fn copy_to(self, handles: &mut [u64]) {
        handles.iter_mut().enumerate().for_each(|(index, handle)| *handle = self.get(index));
    }
}

#[inline]
fn length(call: &Call, count: i32, position: usize) -> usize {
    if call.word(position) == 0 { 0 } else { count.max(0) as usize }
}

pub fn start(call: &Call, count: i32, position: usize) -> i32 {
    let requests = Requests { call, position, is_by_value: false };
    with_room(length(call, count, position), |handles| {
        requests.copy_to(handles);
        call::enter(call.function, |stream, time| {
            handles.iter().try_for_each(|&handle| stream.words(time, START, [handle]).map(drop))
        });
        let result = call.arguments.pass_on();
        call::leave(|stream, time| {
            for (index, &handle) in handles.iter().enumerate().filter(|&(index, &old)| requests.get(index) != old) {
                stream.words(time, REPLACED, [handle, requests.get(index)]);
            }
        });
        result
    })
}

/// Records a call with an event that names its one request.
pub fn name_request(call: &Call, code: u32) -> i32 {
    call::enter(call.function, |stream, time| stream.words(time, code, [call.request_behind(0)]));
    let result = call.arguments.pass_on();
    call::leave(|_, _| {});
    result
}

pub fn poll_flag(call: &Call, flag: usize) -> i32 {
    let entered = process::now();
    let result = call.arguments.pass_on();
    polls::record(call.function, entered, (result == 0 && call.int_behind(flag, 0) != 0).then_some(|_: &Stream, _| {}));
    result
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Wait,
    Test,
    /// A test that leaves the requests as they are.
    Observe,
}

/// ```text
/// One    request,                        [flag],  status
/// All    count, requests,                [flag],  statuses
/// Any    count, requests, index,         [flag],  status
/// Some   count, requests, done, indices,          statuses
/// ```
#[inline]
pub fn complete(mut call: Call, quantity: Quantity, manner: Manner) -> i32 {
    let polls = manner != Manner::Wait;
    let is_by_value = manner == Manner::Observe && quantity == Quantity::One;
    let code = if manner == Manner::Observe { OBSERVED } else { COMPLETED };
    let position = usize::from(quantity != Quantity::One);
    let count = length(&call, if quantity == Quantity::One { 1 } else { call.int(0) }, position);
    let status_count = if matches!(quantity, Quantity::All | Quantity::Some) { count } else { 1 };
    with_room(if call.ignores_status() { status_count } else { 0 }, |our_statuses: &mut [Status]| {
        let statuses = if count == 0 { 0 } else { call.provide_status(our_statuses.as_mut_ptr()) };
        with_room(count, |handles| {
            let requests = Requests { call: &call, position, is_by_value };
            requests.copy_to(handles);
            let entered = if polls { process::now() } else { announce_wait(&call) };
            let result = call.arguments.pass_on();

            let outcome = Outcome { requests, handles, statuses, quantity, polls, result };
            let describe = |stream: &Stream, time| {
                for [request, envelope, bytes] in outcome.completions() {
                    stream.words(time, code, [request, envelope, bytes]);
                }
            };
            match polls {
                true => polls::record(call.function, entered, outcome.done().next().map(|_| describe)),
                false => call::leave(describe),
            }
            result
        })
    })
}

/// Gives the time.
#[inline]
fn announce_wait(call: &Call) -> u64 {
    call::enter(call.function, |stream, time| stream.words(time, AWAITS, []).map(|_| time)).unwrap_or(0)
}

struct Outcome<'a> {
    requests: Requests<'a>,
    /// As they were before the call.
    handles: &'a [u64],
    statuses: usize,
    quantity: Quantity,
    polls: bool,
    result: i32,
}

impl Outcome<'_> {
    /// The index of each status that the call has filled, and the request that it is for.
    #[inline]
    fn done(&self) -> impl Iterator<Item = (usize, u64)> {
        let call = self.requests.call;
        let no_request = call.library.abi.no_request;
        let has_flag = self.polls && self.quantity != Quantity::Some;
        let count = match self.quantity {
            _ if self.statuses == 0 || (has_flag && self.result == 0 && call.int_behind(call.last() - 1, 0) == 0) => 0,
            Quantity::One | Quantity::All => self.handles.len(),
            Quantity::Any => usize::from(call.int_behind(2, 0) != UNDEFINED),
            Quantity::Some => (call.int_behind(2, 0).max(0) as usize).min(self.handles.len()),
        };
        (0..count).filter_map(move |nth| {
            let index = match self.quantity {
                Quantity::One | Quantity::All => nth,
                Quantity::Any => call.int_behind(2, 0) as usize,
                Quantity::Some => call.int_behind(3, nth) as usize,
            };
            let handle = *self.handles.get(index).filter(|&&handle| handle != no_request)?;
            // After an error, only a handle that was nulled is sure to be done.
            (self.result == 0 || self.requests.get(index) == no_request).then_some((nth, handle))
        })
    }

    #[inline]
    fn completions(&self) -> impl Iterator<Item = [u64; 3]> {
        let library = self.requests.call.library;
        self.done().map(move |(nth, request)| {
            // SAFETY: the call had room for this status.
            let [envelope, bytes] = unsafe { library.read_status(self.statuses + nth * library.abi.status_size) };
            [request, envelope, bytes]
        })
    }
}
