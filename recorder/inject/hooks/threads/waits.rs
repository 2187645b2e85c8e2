//! The events around a call that blocks.

use std::cell::Cell;

use super::python;
use crate::hooks::waiters::{AT_LOCKS, FOR_SIGNALS, SHORTEST_KEPT_WAIT};
use crate::shared::clock;
use crate::stacks;
use crate::stream::{self, Stream, objects, process, sites};
use crate::system::{loader, sys};
use tracemill_codes::threads::*;

/// A loop that waits again this soon after a time-out is still in the same wait.
const LONGEST_RETRY: u64 = 100_000;
const OUTCOME_WORD: usize = 2;
const GIL: usize = function_number("GIL");

pub struct Waits {
    has_told_id: Cell<bool>,
    short_count: Cell<u64>,
    short_time: Cell<u64>,
    /// The latest wait, if it timed out or was for the GIL; and when, and where the stream ended then.
    timed_out: Cell<Begun>,
    timed_out_at: Cell<u64>,
    end_after_time_out: Cell<u64>,
}

#[derive(Clone, Copy)]
struct Begun {
    object: usize,
    time: u64,
    /// The position of its first word, and where the stream ended after it.
    position: u64,
    end: u64,
}

/// A call that is about to block.
pub struct Wait {
    /// Its number among the [`FUNCTIONS`].
    pub function: usize,
    pub object: usize,
    /// Where the hook returns to.
    pub caller: usize,
}

impl Wait {
    /// Makes the real call, and records it unless it is a runtime's own. `holder` reads a lock's holder, or gives the name
    /// that other processes have for a semaphore.
    #[inline(never)]
    pub fn around(&self, holder: impl Fn() -> u64, real: impl FnOnce() -> i32) -> i32 {
        let is_programs =
            |stream: &Stream| objects::containing(stream, self.caller).is_some_and(|object| object.runtime.is_none());
        if !super::is_recorded() || python::is_part_of_gil(self.object) || stream::with(is_programs) != Some(true) {
            return real();
        }
        let waits = &super::state().waits;
        let kind = FUNCTIONS[self.function].1;
        let waiters = match kind {
            Object::Mutex | Object::ReadLock | Object::WriteLock => Some(AT_LOCKS.at(self.object)),
            Object::Condition | Object::Semaphore => Some(FOR_SIGNALS.at(self.object)),
            Object::Barrier | Object::Thread | Object::Futex => None,
        };
        let time = process::now();
        // From here on the holder's release is recorded, so the holder is read after this.
        waiters.inspect(|waiters| _ = waiters.add());
        let begun = stream::with(|stream| {
            waits.resume(stream, self, time).or_else(|| waits.begin(stream, self, time, holder()))
        });
        let result = real();
        waiters.inspect(|waiters| _ = waiters.remove());
        if let Some(begun) = begun.flatten() {
            // One thread at a barrier gets -1, and so does a semaphore's call that fails.
            let succeeded = result == 0 || (kind == Object::Barrier && result == -1) || self.function == GIL;
            clock::settle();
            stream::with(|stream| waits.end(stream, begun, self.function, succeeded));
        }
        result
    }
}

impl Waits {
    pub fn forget(&self) {
        self.has_told_id.set(false);
        self.short_count.set(0);
        self.short_time.set(0);
        self.end_after_time_out.set(0);
    }

    /// The next wait is a new one, however soon it comes.
    pub fn end_retries(&self) {
        self.end_after_time_out.set(0);
    }

    pub fn introduce(&self, stream: &Stream, time: u64, id: u64) {
        if !self.has_told_id.replace(true) {
            stream.words(time, BEGIN, [id, sys::thread_id() as u64, sys::pthread_self() as u64]);
        }
    }

    pub fn report_short_ones(&self) {
        if self.short_count.get() > 0 {
            stream::emit(SHORT_WAITS, [self.short_count.take(), self.short_time.take()]);
        }
    }

    fn begin(&self, stream: &Stream, wait: &Wait, time: u64, holder: u64) -> Option<Begun> {
        self.introduce(stream, time, 0);
        let site = match FUNCTIONS[wait.function].1 {
            // A lock that is a variable has a name.
            Object::Mutex | Object::ReadLock | Object::WriteLock if wait.function != GIL => {
                let is_variable = loader::initial().any(|loaded| loaded.object.contains(wait.object));
                is_variable.then(|| sites::site_in(stream, wait.object)).flatten().unwrap_or(0)
            }
            Object::Semaphore => python::lock_behind(wait.object, wait.caller),
            _ => 0,
        };
        let words = [wait.function as u64, wait.object as u64, outcome::PENDING, holder, site];
        stacks::path(stream, time);
        let position = stream.words(time, WAIT, words)?;
        Some(Begun { object: wait.object, time, position, end: stream.end() })
    }

    fn resume(&self, stream: &Stream, wait: &Wait, time: u64) -> Option<Begun> {
        let former = self.timed_out.get();
        let is_next_event = self.end_after_time_out.take() == stream.end() && former.object == wait.object;
        let is_soon = time.saturating_sub(self.timed_out_at.get()) < LONGEST_RETRY;
        (is_next_event && is_soon && stream.take_back_to(former.end)).then(|| {
            stream.amend(former.position, OUTCOME_WORD, &[outcome::PENDING]);
            former
        })
    }

    fn end(&self, stream: &Stream, begun: Begun, function: usize, succeeded: bool) {
        let kind = FUNCTIONS[function].1;
        let time = process::now();
        let length = time.saturating_sub(begun.time);
        let is_last_event = stream.end() == begun.end;
        let is_always_kept = matches!(kind, Object::Condition | Object::Barrier | Object::Thread);
        if length < SHORTEST_KEPT_WAIT && !is_always_kept && is_last_event && stream.take_back_event(begun.position) {
            self.short_count.set(self.short_count.get() + 1);
            self.short_time.set(self.short_time.get() + length);
            return;
        }
        stream.amend(begun.position, OUTCOME_WORD, &[if succeeded { outcome::SUCCESS } else { outcome::GAVE_UP }]);
        stream.words(time, WAIT_END, []);
        // However its call ends, a thread only has the GIL if it does not call again.
        let may_retry = function == GIL || (!succeeded && matches!(kind, Object::Condition | Object::Semaphore));
        if may_retry && is_last_event {
            self.timed_out.set(begun);
            self.timed_out_at.set(time);
            self.end_after_time_out.set(stream.end());
        }
    }
}
