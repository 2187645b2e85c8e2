//! What the threads that drive a process's devices have lately been doing.

use super::paths::{Node, Profile};
use std::collections::VecDeque;
use std::ops::Range;
use tracemill_sdk::{Class, Location, Nanos};

/// A launch that takes longer, while the device is busy, is blocked by a full queue or by its own copy.
const LONGEST_LAUNCH: Nanos = 100_000;
/// A thread that does nothing visible until this soon after a collective of its host has ended was waiting for it.
const LONGEST_WAKE_UP: Nanos = 10_000_000;
const MOST_THREADS: usize = 64;
const MOST_RUNNING_COLLECTIVES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub struct Doing {
    pub node: Node,
    pub class: Class,
}

pub struct Piece {
    pub time: Range<Nanos>,
    pub node: Node,
    waits: bool,
}

#[derive(Default)]
pub struct Host {
    /// Those that are inside a slice, the one that moved last at the end. It stands for the host: the main thread
    /// does nothing while the autograd thread runs.
    threads: Vec<(Location, Doing)>,
    since: Option<Nanos>,
    is_launching: bool,
    collective_ends: Vec<Nanos>,
    pieces: VecDeque<Piece>,
    /// Its work since the last collective's launch, where that is no longer among the pieces.
    earlier_work: Profile,
}

impl Host {
    /// `doing` is `None` outside any slice.
    pub fn move_to(&mut self, thread: Location, doing: Option<Doing>, now: Nanos, devices_busy_until: Nanos) {
        if let Some(since) = self.since.replace(now).filter(|&since| since < now) {
            self.close_piece(since..now, devices_busy_until);
        }
        self.is_launching = false;
        self.threads.retain(|other| other.0 != thread);
        self.threads.drain(..self.threads.len().saturating_sub(MOST_THREADS));
        self.threads.extend(doing.map(|doing| (thread, doing)));
    }

    pub fn launches(&mut self) {
        self.is_launching = true;
    }

    pub fn runs_collective_until(&mut self, end: Nanos) {
        if self.collective_ends.len() < MOST_RUNNING_COLLECTIVES {
            self.collective_ends.push(end);
        }
    }

    fn close_piece(&mut self, time: Range<Nanos>, devices_busy_until: Nanos) {
        let Doing { node, class } =
            self.threads.last().map_or(Doing { node: Node::HOST, class: Class::Work }, |last| last.1);
        let is_blocked = self.is_launching
            && class == Class::Runtime
            && time.end - time.start > LONGEST_LAUNCH
            && devices_busy_until.saturating_add(LONGEST_LAUNCH) >= time.end;
        let ended = self.collective_ends.extract_if(.., |end| *end <= time.end).max();
        let woken = ended.filter(|&end| end > time.start && time.end - end <= LONGEST_WAKE_UP);
        self.pieces.extend(woken.map(|end| Piece { time: time.start..end, node, waits: true }));
        let time = woken.unwrap_or(time.start)..time.end;
        self.pieces.push_back(Piece { time, node, waits: class == Class::Wait || is_blocked });
    }

    fn take_oldest(&mut self) -> Option<Piece> {
        let piece = self.pieces.pop_front()?;
        if !piece.waits {
            *self.earlier_work.entry(piece.node).or_default() += (piece.time.end - piece.time.start) as f64;
        }
        Some(piece)
    }

    /// Gives the oldest piece, if there are more than `most`.
    pub fn forget_beyond(&mut self, most: usize) -> Option<Piece> {
        if self.pieces.len() > most { self.take_oldest() } else { None }
    }

    /// Its work from the previous call's time to this one.
    pub fn take_work_until(&mut self, time: Nanos) -> Profile {
        while self.pieces.front().is_some_and(|piece| piece.time.end <= time) {
            self.take_oldest();
        }
        std::mem::take(&mut self.earlier_work)
    }

    pub fn add_time_within(&self, time: Range<Nanos>, profile: &mut Profile) {
        let first = self.pieces.partition_point(|piece| piece.time.end <= time.start);
        for piece in self.pieces.range(first..).take_while(|piece| piece.time.start < time.end) {
            *profile.entry(piece.node).or_default() +=
                (piece.time.end.min(time.end) - piece.time.start.max(time.start)) as f64;
        }
    }
}
