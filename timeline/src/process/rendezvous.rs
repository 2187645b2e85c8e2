//! One barrier or collective that everybody has left: who waited there for whom.

use super::waits::{self, WaitInterval};
use crate::context::Context;
use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

/// One member's stay.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part {
    pub location: Location,
    pub entered: Nanos,
    /// It is only after `entered` if the entry was reported late, with no hold.
    pub settled_at_entry: Nanos,
    pub left: Nanos,
    pub interval: Option<WaitInterval>,
}

impl Part {
    pub fn entering(context: &Context, at: At) -> Self {
        let entered = context.locations.call_start(at);
        Self {
            location: at.location,
            entered,
            settled_at_entry: context.stream.settled(),
            left: entered,
            interval: None,
        }
    }

    /// The part of a command, whose end is known from its start.
    pub fn lasting_until(context: &mut Context, at: At, end: Nanos) -> Self {
        Self {
            location: at.location,
            entered: at.time,
            settled_at_entry: context.stream.settled(),
            left: end,
            interval: context.wants.waits.then(|| WaitInterval::hold_top(context, at, end)),
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, context: &mut Context, at: At) {
        self.left = at.time;
        self.interval = waits::interval(context, at);
    }

    pub fn entry(&self) -> At {
        At { location: self.location, time: self.entered }
    }

    /// The entry, as early as a record can still be dated.
    pub fn held_entry(&self) -> At {
        self.entry().when(self.entered.max(self.settled_at_entry))
    }

    pub fn exit(&self) -> At {
        At { location: self.location, time: self.left }
    }
}

/// Who is awaited at a rendezvous, and how.
#[derive(Clone, Copy)]
pub struct Rendezvous {
    pub set: CulpritSet,
    pub kind: WaitKind,
    /// Some have no trace, so the rest of each waiter's stay is blamed on nobody.
    pub some_missing: bool,
    /// Members joined the set again while they ran tasks, so it can be waited for until the end.
    pub has_tasks: bool,
}

impl Rendezvous {
    pub fn new(context: &mut Context, kind: WaitKind, some_missing: bool) -> Self {
        Self { set: context.ids.fresh_set(), kind, some_missing, has_tasks: false }
    }

    /// Each waiter waits for the awaited that have not entered yet.
    pub fn emit<'a>(
        self,
        context: &mut Context,
        waiters: impl Iterator<Item = &'a Part> + Clone,
        awaited: impl Iterator<Item = &'a Part>,
    ) {
        if !context.wants.waits {
            return;
        }
        let Self { set, kind, some_missing, has_tasks } = self;
        let intervals = waiters.filter_map(|part| part.interval);
        let Some(first) = intervals.clone().map(|interval| interval.from).min() else { return };
        let mut last = first;
        for part in awaited {
            if part.entered > first {
                waits::join_set(context, part.entry().when(first), set);
                waits::leave_set(context, part.entry(), set);
                last = last.max(part.entered);
            } else {
                waits::precede(context, part.held_entry(), set);
            }
        }
        let until = if has_tasks && !some_missing { Nanos::MAX } else { last };
        let link = if kind == WaitKind::Barrier { Link::Barrier } else { Link::OneOfMany };
        for interval in intervals {
            if interval.from >= until {
                waits::follow(context, interval.start(), set, link);
            }
            waits::wait_within(context, &interval, 0, until, kind, Culprit::Set(set));
            if some_missing {
                waits::wait_within(context, &interval, last, Nanos::MAX, kind, Culprit::Unknown);
            }
        }
    }
}

/// Releases what the parts hold, once their waits have been emitted.
pub fn release(context: &mut Context, parts: &[Part]) {
    if context.wants.waits {
        parts.iter().for_each(|part| waits::drop_interval(context, part.interval));
    }
}
