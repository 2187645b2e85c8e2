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
//! Work between polls may come in pieces that are too short for a pause. There the samples decide: one that finds the
//! thread in the program begins a pause, which lasts until the timer next finds it in a poll.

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
const LONGEST_SAMPLE: u64 = 100_000;

const LAST_RETURN_WORD: usize = 1;
const COUNT_WORD: usize = 2;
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

/// How a poll follows the one before.
enum Sequel {
    InRun,
    InPause,
    Apart,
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
        let sequel = polls.link(stream, entered);
        match (describe, sequel) {
            (Some(describe), _) => {
                polls.forget();
                stacks::path(stream, entered);
                stream.words(entered, ENTER, [function.id(stream)?]);
                describe(stream, returned);
                stream.words(returned, LEAVE, []);
            }
            (None, Sequel::InRun) => {
                polls.count_poll(entered, returned);
                stream.amend(polls.latest.get(), LAST_RETURN_WORD, &[returned, polls.count.get()]);
            }
            (None, Sequel::InPause) => {
                polls.count_poll(entered, returned);
                stream.amend(polls.latest.get(), COUNT_WORD, &[polls.count.get()]);
            }
            (None, Sequel::Apart) => polls.begin_run(stream, function, entered, returned)?,
        }
        Some(())
    });
}

impl Polls {
    pub fn forget(&self) {
        self.first.set(0);
    }

    /// Up to when the thread's time is only that of polling, or 0.
    #[inline]
    pub fn running_until(&self) -> u64 {
        let is_bare = self.gaps.get() < BARE_GAP * self.count.get();
        if self.first.get() != 0 && is_bare { self.last_return.get() + LONGEST_GAP } else { 0 }
    }

    /// Ends the wait, if there is one, with no poll having succeeded.
    #[inline]
    pub fn give_up(&self, stream: &Stream) {
        if self.first.get() != 0 {
            stream.amend(self.latest.get(), ENDING_WORD, &[ending::OTHER]);
            stream.amend(self.first.take(), FRUITLESS_WORD, &[1]);
        }
    }

    /// Settles how the latest run leads to a poll.
    #[inline]
    fn link(&self, stream: &Stream, entered: u64) -> Sequel {
        let is_next_event = self.first.get() != 0 && stacks::has_only_samples_since(stream, self.end.get());
        let is_soon = entered.saturating_sub(self.last_return.get()) <= LONGEST_GAP;
        if is_next_event && is_soon && stream.end() == self.end.get() {
            return Sequel::InRun;
        }
        if !is_next_event || (self.count.get() < SHORTEST_LOOP && self.first.get() == self.latest.get()) {
            self.give_up(stream);
            return Sequel::Apart;
        }
        stream.amend(self.latest.get(), ENDING_WORD, &[ending::PAUSE]);
        // A sample takes a while itself, and so hides how soon the poll after it came.
        let has_short_pieces = (BARE_GAP..LONGEST_GAP).contains(&(self.gaps.get() / self.count.get()));
        let is_sampled = stream.end() != self.end.get() && stacks::was_in_program();
        let is_near = entered.saturating_sub(self.last_return.get()) <= LONGEST_SAMPLE;
        if has_short_pieces && is_sampled && is_near { Sequel::InPause } else { Sequel::Apart }
    }

    #[inline]
    fn count_poll(&self, entered: u64, returned: u64) {
        self.count.set(self.count.get() + 1);
        self.gaps.set(self.gaps.get() + entered.saturating_sub(self.last_return.replace(returned)));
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
