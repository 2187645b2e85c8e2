//! Waits that one other thread ends: a join, a condition, a semaphore.

use super::waits::{self, WaitInterval};
use crate::context::Context;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::hash::Hash;
use tracemill_model::*;
use tracemill_sdk::*;

/// The signals remembered for each object.
const RECENT_SIGNALS: usize = 64;
const REMEMBERED_OBJECTS: usize = 1 << 14;

pub struct Signal {
    pub at: At,
    /// When the call that gave it returned.
    pub until: Nanos,
    /// The signal precedes this.
    pub sent: CulpritSet,
    pub broadcast: bool,
    pub taken: bool,
}

/// Those of one object, oldest first.
#[derive(Default)]
pub struct RecentSignals(VecDeque<Signal>);

impl RecentSignals {
    pub fn add(&mut self, signal: Signal) {
        if self.0.len() == RECENT_SIGNALS {
            self.0.pop_front();
        }
        self.0.push_back(signal);
    }

    pub fn take_all(&mut self) {
        self.0.iter_mut().rev().take_while(|signal| !signal.taken).for_each(|signal| signal.taken = true);
    }

    /// The wait was ended by the first signal during it that woke nobody else, or by the latest. If there was only an
    /// earlier one that was still under way or that nobody took, as with a free semaphore, there was no wait. Signals that
    /// were over before `earliest` do not count.
    pub fn end_wait(&mut self, context: &mut Context, interval: WaitInterval, by_latest: bool, earliest: Nanos) {
        let counts = |signal: &Signal| signal.until >= earliest && signal.at.time <= interval.until;
        let is_another = |signal: &Signal| signal.at.location != interval.location;
        let during = |signal: &Signal| counts(signal) && signal.at.time >= interval.from && is_another(signal);
        let was_there = |signal: &Signal| {
            let is_under_way = signal.until > interval.from && is_another(signal);
            counts(signal) && (is_under_way || !(signal.taken || signal.broadcast))
        };
        let chosen = (self.0.iter().position(|signal| during(signal) && !signal.taken).filter(|_| !by_latest))
            .or_else(|| self.0.iter().rposition(during))
            .or_else(|| self.0.iter().rposition(was_there));
        let Some(signal) = chosen.map(|index| &mut self.0[index]) else {
            return waits::close_interval(context, interval, interval.until, WaitKind::Signal, Culprit::Unknown);
        };
        signal.taken = !signal.broadcast;
        if signal.at.time <= interval.from {
            waits::follow(context, interval.start(), signal.sent, Link::OneOfMany);
        }
        waits::close_interval(
            context,
            interval,
            signal.at.time,
            WaitKind::Signal,
            Culprit::Location(signal.at.location),
        );
    }
}

/// Nothing says when an object is used for the last time, so those that had no signal among many others are forgotten.
pub struct SignalsByObject<Key> {
    recent: FxHashMap<Key, RecentSignals>,
    older: FxHashMap<Key, RecentSignals>,
}

impl<Key> Default for SignalsByObject<Key> {
    fn default() -> Self {
        Self { recent: FxHashMap::default(), older: FxHashMap::default() }
    }
}

impl<Key: Copy + Eq + Hash> SignalsByObject<Key> {
    pub fn of(&mut self, object: Key) -> &mut RecentSignals {
        if self.recent.len() >= REMEMBERED_OBJECTS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.entry(object).or_insert_with(|| self.older.remove(&object).unwrap_or_default())
    }
}

#[derive(Default)]
struct Thread {
    /// Who is starting it, and the set that this precedes.
    creator: Option<(Location, CulpritSet)>,
    /// A join can return after its id has gone to a new thread.
    latest: Option<Location>,
    previous: Option<Location>,
}

#[derive(Default)]
pub struct Signals {
    threads: FxHashMap<(Location, u64), Thread>,
    recent: SignalsByObject<(Location, u64)>,
}

impl Signals {
    fn thread(&mut self, context: &mut Context, at: At, key: u64) -> &mut Thread {
        context.diagnostics.within_limit(self.threads.len(), limits::OPEN_THINGS, "thread ids");
        self.threads.entry((context.locations.process_of(at.location), key)).or_default()
    }

    pub fn create_thread(&mut self, context: &mut Context, at: At, key: u64) {
        let thread = self.thread(context, at, key);
        match thread.latest.filter(|&latest| context.locations[latest].alive) {
            Some(running) => {
                context.declared.revise(running).creator = Some(at.location);
                waits::depend(context, at, at.on(running), Link::Creation);
            }
            None => {
                let created = context.ids.fresh_set();
                thread.creator = Some((at.location, created));
                waits::precede(context, at, created);
            }
        }
    }

    pub fn begin_thread(&mut self, context: &mut Context, at: At, key: u64) {
        let thread = self.thread(context, at, key);
        thread.previous = thread.latest.replace(at.location);
        if let Some((creator, created)) = thread.creator.take() {
            waits::follow(context, at, created, Link::Creation);
            context.declared.revise(at.location).creator = Some(creator);
        }
    }

    pub fn join_thread(&mut self, context: &mut Context, at: At, key: u64) {
        let Some(interval) = waits::interval(context, at) else { return };
        let thread = self.thread(context, at, key);
        let end_of = |location: Location| context.locations[location].end;
        let begun_meanwhile = |location: Location| context.locations[location].begin > Some(interval.from);
        let joined = match (thread.latest, thread.previous) {
            (Some(latest), Some(previous)) if end_of(latest).is_none() && begun_meanwhile(latest) => Some(previous),
            (latest, _) => latest,
        };
        let until = joined.and_then(end_of).unwrap_or(at.time);
        if let Some(joined) = joined.filter(|_| until <= interval.from) {
            waits::follow(context, interval.start(), waits::set_of_thread_end(joined), Link::Only);
        }
        waits::close_interval(
            context,
            interval,
            until,
            WaitKind::ThreadJoin,
            joined.map_or(Culprit::Unknown, Culprit::Location),
        );
    }

    pub fn signal(&mut self, context: &mut Context, at: At, object: u64, broadcast: bool) {
        let sent = context.ids.fresh_set();
        waits::precede(context, at, sent);
        let recent = self.recent.of((context.locations.process_of(at.location), object));
        recent.add(Signal { at, until: at.time, sent, broadcast, taken: false });
    }

    pub fn wake(&mut self, context: &mut Context, at: At, object: u64) {
        let Some(interval) = waits::interval(context, at) else { return };
        self.recent.of((context.locations.process_of(at.location), object)).end_wait(context, interval, false, 0);
    }
}
