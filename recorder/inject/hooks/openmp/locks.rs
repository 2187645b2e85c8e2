//! OpenMP's locks and critical sections, for both runtimes.
//!
//! Within the budget, each is *recorded*: wanted, acquired and released. Past it, they are *counted*, and treated as
//! pthread locks always are. Only a wait of 10 µs or more leaves events, with the releases that happen meanwhile.

use std::cell::Cell;

use tracemill_codes::openmp::*;

use crate::hooks::waiters::{AT_LOCKS, IN_SECTIONS, SHORTEST_KEPT_WAIT};
use crate::shared::{clock, part};
use crate::stacks;
use crate::stream::budget::Budget;
use crate::stream::{self, Stream, process, sites};
use crate::system::per_thread::per_thread;

/// A recorded lock that takes this long to get was contended, and its wait gets a call path.
const CONTENDED: u64 = 2_000;
const MOST_NAMED_HOLDS: usize = 8;

#[derive(Clone, Copy)]
pub struct Lock {
    /// What its events call it.
    word: u64,
    /// What all threads know it by, for as long as it exists. A site will not do: threads that race to define one get
    /// an id each, and so does every address after a library was unloaded.
    key: usize,
}

impl Lock {
    #[inline]
    pub fn at(kind: u64, address: usize) -> Self {
        let word = lock(kind, address as u64);
        Self { word, key: word as usize }
    }

    /// A critical section, which is called after the variable at this address.
    #[inline]
    pub fn named_by(address: usize) -> Self {
        Self { word: lock(CRITICAL, sites::site(address)), ..Self::at(CRITICAL, address) }
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Attempt {
    /// The lock is counted, and nobody else has it.
    Free = 0,
    /// It is counted, and the thread has to wait.
    Contended,
    Recorded,
}

struct Locks {
    attempt: Cell<Attempt>,
    /// Where the stream ended before and after the event of that attempt.
    event: Cell<[u64; 2]>,
    /// The recorded locks that the thread holds, whose releases must be recorded too; and how many more there are.
    holds: [Cell<usize>; MOST_NAMED_HOLDS],
    hold_count: Cell<usize>,
    unnamed_holds: Cell<usize>,
}

per_thread!(fn state() -> Locks = "openmp_locks");

impl Locks {
    #[inline]
    fn are_counted(&self) -> bool {
        Budget::Locks.is_spent() && self.unnamed_holds.get() == 0
    }

    #[inline]
    fn add_hold(&self, lock: Lock) {
        match self.holds.get(self.hold_count.get()) {
            Some(place) => {
                place.set(lock.key);
                self.hold_count.set(self.hold_count.get() + 1);
            }
            None => self.unnamed_holds.set(self.unnamed_holds.get() + 1),
        }
    }

    /// Says whether the release of this lock is to be recorded.
    #[inline]
    fn remove_hold(&self, lock: Lock) -> bool {
        let holds = &self.holds[..self.hold_count.get().min(MOST_NAMED_HOLDS)];
        if let (Some(hold), Some(last)) = (holds.iter().rfind(|hold| hold.get() == lock.key), holds.last()) {
            hold.set(last.get());
            self.hold_count.set(holds.len() - 1);
            return true;
        }
        let is_recorded = !self.are_counted();
        self.unnamed_holds.set(self.unnamed_holds.get().saturating_sub(1));
        is_recorded
    }
}

pub fn forget_parent() {
    state().hold_count.set(0);
    state().unnamed_holds.set(0);
}

/// Before a critical, atomic or ordered section. Those cannot be tried, so we count the threads that are at one.
#[inline]
pub fn want_section(lock: Lock) {
    let others = IN_SECTIONS.at(lock.key).add();
    match state().are_counted() {
        false => want(lock, Attempt::Recorded),
        // An ordered section may wait for a thread that is not there yet.
        true if others > 0 || lock_parts(lock.word).0 == ORDERED => want(lock, Attempt::Contended),
        true => state().attempt.set(Attempt::Free),
    }
}

/// `is_late` says that the next thread may have the section already.
#[inline]
pub fn release_section(lock: Lock, is_late: bool) {
    let others = IN_SECTIONS.at(lock.key).remove();
    if state().remove_hold(lock) {
        stream::emit_lock(LOCK_RELEASED, lock.word);
    } else if others > 0 && !is_late {
        record_holding(lock);
    }
}

/// Comes before such a late release, while the thread still has the section.
pub fn before_late_release(lock: Lock) {
    if state().are_counted() && IN_SECTIONS.at(lock.key).has_several() {
        record_holding(lock);
    }
}

/// Takes an `omp_lock_t` or an `omp_nest_lock_t`. `test` tries it, and `set` waits for it.
#[inline]
pub fn set(lock: Lock, test: impl FnOnce() -> bool, set: impl FnOnce()) {
    let is_counted = state().are_counted();
    if is_counted && test() {
        return count(lock);
    }
    let waiters = is_counted.then(|| AT_LOCKS.at(lock.key));
    waiters.inspect(|waiters| _ = waiters.add());
    want(lock, if is_counted { Attempt::Contended } else { Attempt::Recorded });
    set();
    waiters.inspect(|waiters| _ = waiters.remove());
    acquire(lock);
}

/// After the program's own try has succeeded.
pub fn took_at_once(lock: Lock) {
    if state().are_counted() {
        return count(lock);
    }
    clock::settle();
    stream::emit_lock(LOCK_WAIT, lock.word);
    stream::emit(LOCK_ACQUIRED, []);
    state().add_hold(lock);
    Budget::Locks.charge();
}

#[inline]
pub fn unset(lock: Lock) {
    if state().remove_hold(lock) {
        stream::emit_lock(LOCK_RELEASED, lock.word);
    } else if AT_LOCKS.at(lock.key).has_any() {
        record_holding(lock);
    }
}

#[inline(never)]
fn want(lock: Lock, attempt: Attempt) {
    stacks::enter_wait();
    state().attempt.set(attempt);
    stream::with(|stream| {
        let before = stream.end();
        match attempt {
            Attempt::Recorded => stream.lock_event(process::now(), LOCK_WAIT, lock.word),
            _ => _ = stream.words(process::now(), LOCK_CONTENDED, [lock.word]),
        }
        state().event.set([before, stream.end()]);
    });
}

/// After the thread has got the lock that it wanted.
#[inline]
pub fn acquire(lock: Lock) {
    match state().attempt.get() {
        Attempt::Free => count(lock),
        attempt => end_wait(lock, attempt),
    }
}

/// A walk of the stack would cost more than a free lock does, so the path is put in afterwards.
#[inline(never)]
fn end_wait(lock: Lock, attempt: Attempt) {
    clock::settle();
    stream::with(|stream| {
        let time = process::now();
        let wanted = stream.latest();
        let waited = time.saturating_sub(wanted);
        let [before, after] = state().event.get();
        let take_back = || stream.end() == after && stream.take_back_to(before);
        let (begin, end, shortest_with_path) = match attempt {
            Attempt::Recorded => (LOCK_WAIT, LOCK_ACQUIRED, CONTENDED),
            _ => (LOCK_CONTENDED, LOCK_OBTAINED, SHORTEST_KEPT_WAIT),
        };
        if waited >= shortest_with_path && take_back() {
            stacks::caller(stream, wanted);
            stream.words(wanted, begin, [lock.word]);
        } else if attempt != Attempt::Recorded && take_back() {
            stream.count(part::TIME_IN_SHORT_WAITS, 0, waited);
            return count_in(stream, lock);
        }
        stream.words(time, end, []);
    });
    stacks::leave_call();
    if attempt == Attempt::Recorded {
        state().add_hold(lock);
        Budget::Locks.charge();
    }
}

#[inline]
fn count(lock: Lock) {
    stream::with(|stream| count_in(stream, lock));
}

#[inline]
fn count_in(stream: &Stream, lock: Lock) {
    let (kind, identity) = lock_parts(lock.word);
    stream.count(kind, if kind == CRITICAL { identity } else { 0 }, 1);
}

#[inline(never)]
fn record_holding(lock: Lock) {
    let time = process::now();
    if AT_LOCKS.at(lock.key).admits_release(lock.key, time) {
        stream::with(|stream| stream.words(time, LOCK_HELD, [lock.word]));
    }
}
