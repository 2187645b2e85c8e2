//! Finds the MPI request that a message belongs to.
//!
//! A pending request comes as a span, and OTF2 has records of its own for one. Its message leaves
//! as the span begins, or arrives as it ends.

use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use tracemill_model::{Record, StateInfo};
use tracemill_sdk::{Nanos, PerLocation, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Send,
    Receive,
}

impl Direction {
    /// `None` for a span that is no request.
    pub fn of(span: &StateInfo) -> Option<Self> {
        match &*span.name {
            "MPI send pending" => Some(Self::Send),
            "MPI receive pending" => Some(Self::Receive),
            _ => None,
        }
    }
}

/// The requests of one instant that still lack their message.
#[derive(Default)]
struct Expecting {
    time: Nanos,
    requests: VecDeque<Span>,
}

#[derive(Default)]
pub struct Requests {
    /// By direction.
    expecting: PerLocation<[Expecting; 2]>,
    sending: FxHashSet<Span>,
}

impl Requests {
    fn now(&mut self, record: &Record, direction: Direction) -> &mut VecDeque<Span> {
        let expecting = &mut self.expecting.of(record.location)[direction as usize];
        if std::mem::replace(&mut expecting.time, record.time) != record.time {
            expecting.requests.clear();
        }
        &mut expecting.requests
    }

    pub fn expect_message(&mut self, record: &Record, direction: Direction, request: Span) {
        self.now(record, direction).push_back(request);
    }

    /// `None` for the message of a blocking call.
    pub fn of_message(&mut self, record: &Record, direction: Direction) -> Option<Span> {
        let request = self.now(record, direction).pop_front()?;
        if direction == Direction::Send {
            self.sending.insert(request);
        }
        Some(request)
    }

    /// Says whether the send was written, and so has a completion to write.
    pub fn end_send(&mut self, request: Span) -> bool {
        self.sending.remove(&request)
    }
}
