//! Waits that one other thread ends: a join, a condition, a semaphore.

use super::waits;
use crate::context::Context;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tracemill_model::*;
use tracemill_sdk::*;

/// The signals remembered for each object.
const RECENT_SIGNALS: usize = 64;

struct Signal {
    at: At,
    /// Only the signal precedes this.
    sent: CulpritSet,
    broadcast: bool,
    taken: bool,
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
    recent: FxHashMap<(Location, u64), VecDeque<Signal>>,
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
        context.diagnostics.within_limit(self.recent.len(), limits::NAMES, "conditions and semaphores");
        let recent = self.recent.entry((context.locations.process_of(at.location), object)).or_default();
        if recent.len() == RECENT_SIGNALS {
            recent.pop_front();
        }
        let sent = context.ids.fresh_set();
        waits::precede(context, at, sent);
        recent.push_back(Signal { at, sent, broadcast, taken: false });
    }

    /// The wait was ended by the first signal during it that woke nobody else. If there was only
    /// an earlier one that nobody took, as with a free semaphore, there was no wait.
    pub fn wake(&mut self, context: &mut Context, at: At, object: u64) {
        let Some(interval) = waits::interval(context, at) else { return };
        let Some(recent) = self.recent.get_mut(&(context.locations.process_of(at.location), object)) else {
            return waits::close_interval(context, interval, at.time, WaitKind::Signal, Culprit::Unknown);
        };
        let during = |signal: &Signal| signal.at.time >= interval.from && signal.at.location != at.location;
        let chosen = (recent.iter().position(|signal| during(signal) && !signal.taken))
            .or_else(|| recent.iter().rposition(during))
            .or_else(|| recent.iter().rposition(|signal| !signal.taken && !signal.broadcast));
        match chosen.map(|index| &mut recent[index]) {
            Some(signal) => {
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
            None => waits::close_interval(context, interval, at.time, WaitKind::Signal, Culprit::Unknown),
        }
    }
}
