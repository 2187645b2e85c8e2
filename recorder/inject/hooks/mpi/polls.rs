//! Folds failed polls, of which a loop makes tens of millions a second.
//!
//! ```text
//! polls    ||||||||||||        |||||||    |||||||||✓
//! events   POLLS       (pause) POLLS      POLLS    ENTER … LEAVE      one wait, which the last explains
//! ```
//!
//! A *run* is one event, updated in place, so that a hung program shows it. A pause ends it. The next run
//! carries on the same wait if the first was a real loop. Any event but a sample ends the wait.
//!
//! Work between polls may come in pieces that are too short for a pause. A run like that is written as if its polls had come
//! first, and all its pieces after them as one pause. Samples are taken in it, and each ends the run.

use std::cell::Cell;

use super::function::Function;
use crate::shared::clock;
use crate::stacks;
use crate::stream::{self, Stream, process};
use tracemill_codes::mpi::{ENTER, LEAVE, POLLS, ending};

const LONGEST_GAP: u64 = 10_000;
/// Fewer polls in a row are a look between two pieces of work.
const SHORTEST_LOOP: u64 = 8;

/// A loop that does nothing but poll takes less than this from one poll to the next, in Python too.
const BARE_GAP: u64 = 500;

const LAST_RETURN_WORD: usize = 1;
const ENDING_WORD: usize = 3;
const FRUITLESS_WORD: usize = 4;

pub struct Polls {
    /// The positions of the first and the latest run of the wait, or 0.
    first: Cell<u64>,
    latest: Cell<u64>,
    /// Where the stream ended after the latest.
    end: Cell<u64>,
    last_return: Cell<u64>,
    /// Of the latest run: its polls, and the time between them.
    count: Cell<u64>,
    gaps: Cell<u64>,
}

/// Records a poll that began at `entered`. `describe` is for one that succeeded.
#[inline]
pub fn record(function: &Function, entered: u64, describe: Option<impl FnOnce(&Stream, u64)>) {
    if describe.is_some() {
        clock::settle();
    }
    stream::with(|stream| {
        let polls = &super::state().polls;
        let returned = process::now();
        let extends_run = polls.link(stream, entered, describe.is_some());
        match describe {
            Some(describe) => {
                polls.forget();
                stacks::path(stream, entered);
                stream.words(entered, ENTER, [function.id(stream)?]);
                describe(stream, returned);
                stream.words(returned, LEAVE, []);
            }
            None if extends_run => polls.extend_run(stream, entered, returned),
            None => polls.begin_run(stream, function, entered, returned)?,
        }
        Some(())
    });
}

impl Polls {
    pub fn forget(&self) {
        self.first.set(0);
    }

    /// The time of the work in the latest run.
    #[inline]
    fn work(&self) -> u64 {
        if self.gaps.get() < BARE_GAP * self.count.get() { 0 } else { self.gaps.get() }
    }

    /// Up to when the thread's time is only that of polling, or 0.
    #[inline]
    pub fn running_until(&self) -> u64 {
        if self.first.get() == 0 || self.work() > 0 { 0 } else { self.last_return.get() + LONGEST_GAP }
    }

    /// Ends the wait, if there is one, with no poll having succeeded.
    #[inline]
    pub fn give_up(&self, stream: &Stream) {
        if self.first.get() != 0 {
            stream.amend(self.latest.get(), ENDING_WORD, &[ending::OTHER]);
            stream.amend(self.first.take(), FRUITLESS_WORD, &[1]);
        }
    }

    /// Settles how the latest run leads to a poll, and says whether that follows it at once.
    #[inline]
    fn link(&self, stream: &Stream, entered: u64, succeeds: bool) -> bool {
        let is_next_event = self.first.get() != 0 && stacks::has_only_samples_since(stream, self.end.get());
        let is_soon = entered.saturating_sub(self.last_return.get()) <= LONGEST_GAP;
        let needs_its_pause = self.work() > 0 && (succeeds || stream.end() != self.end.get());
        if is_next_event && is_soon && !needs_its_pause {
            return true;
        }
        if is_next_event && (self.count.get() >= SHORTEST_LOOP || self.first.get() != self.latest.get()) {
            stream.amend(self.latest.get(), ENDING_WORD, &[ending::PAUSE]);
        } else {
            self.give_up(stream);
        }
        false
    }

    #[inline]
    fn extend_run(&self, stream: &Stream, entered: u64, returned: u64) {
        self.count.set(self.count.get() + 1);
        self.gaps.set(self.gaps.get() + entered.saturating_sub(self.last_return.replace(returned)));
        stream.amend(self.latest.get(), LAST_RETURN_WORD, &[returned - self.work(), self.count.get()]);
    }

    fn begin_run(&self, stream: &Stream, function: &Function, entered: u64, returned: u64) -> Option<()> {
        if self.first.get() == 0 {
            stacks::path(stream, entered);
        }
        let position = stream.words(entered, POLLS, [function.id(stream)?, returned, 1, ending::NEXT_CALL, 0])?;
        if self.first.get() == 0 {
            self.first.set(position);
        }
        self.latest.set(position);
        self.end.set(stream.end());
        self.last_return.set(returned);
        self.count.set(1);
        self.gaps.set(0);
        Some(())
    }
}
