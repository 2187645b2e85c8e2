//! One barrier or collective that everybody has left: who waited there for whom.

use super::waits::{self, WaitInterval};
use crate::context::Context;
use tracemill_model::*;
use tracemill_sdk::*;

/// One member's stay.
pub struct Part {
    pub location: Location,
    pub entered: Nanos,
    /// No arrow can start before this. It is only after `entered` if the entry was reported late, with no hold.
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

    pub fn leave(&mut self, context: &mut Context, at: At) {
        self.left = at.time;
        self.interval = waits::interval(context, at);
    }

    pub fn entry(&self) -> At {
        At { location: self.location, time: self.entered }
    }

    pub fn exit(&self) -> At {
        At { location: self.location, time: self.left }
    }
}

/// Each waiter waits for the awaited that have not entered yet. If some of those have no trace,
/// the rest of its stay is blamed on nobody.
pub fn wait_for<'a>(
    context: &mut Context,
    waiters: impl Iterator<Item = &'a Part> + Clone,
    awaited: impl Iterator<Item = &'a Part> + Clone,
    kind: WaitKind,
    some_missing: bool,
) {
    let intervals = waiters.filter_map(|part| part.interval);
    let Some(first) = intervals.clone().map(|interval| interval.from).min() else { return };
    let set = context.ids.fresh_set();
    let mut last = first;
    for part in awaited.filter(|part| part.entered > first) {
        waits::join_set(context, part.entry().when(first), set);
        waits::leave_set(context, part.entry(), set);
        last = last.max(part.entered);
    }
    for interval in intervals {
        waits::wait_within(context, &interval, 0, last, kind, Culprit::Set(set));
        if some_missing {
            waits::wait_within(context, &interval, last, Nanos::MAX, kind, Culprit::Unknown);
        }
    }
}

/// Releases what the parts hold, once their waits have been emitted.
pub fn release(context: &mut Context, parts: &[Part]) {
    parts.iter().for_each(|part| waits::drop_interval(context, part.interval));
}
