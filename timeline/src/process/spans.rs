//! What is drawn beside the stack: spans, device commands and counters.

use super::timing::{self, TIME_BACKWARDS};
use crate::context::Context;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

const UNFINISHED_SPAN: Anomaly = Anomaly {
    kind: "unfinished_span",
    advice: "A request, timer or held lock was still open when its thread or the trace ended, and was closed there.",
};
const REVERSED_COMMAND: Anomaly = Anomaly {
    kind: "reversed_command",
    advice: "A command ends before it starts, and counts as taking no time. The driver's timestamps are unreliable.",
};

#[derive(Default)]
pub struct Spans {
    open: BTreeMap<(Location, Span), (State, Nanos)>,
    issued: u64,
    totals: FxHashMap<(Location, Counter), f64>,
}

/// An id holds its location, so that one map serves both an end and the end of a location.
fn location_of(span: Span) -> Location {
    Location((span.0 % limits::LOCATIONS as u64) as u32)
}

/// The id of a span where each location has been given another.
#[inline]
pub fn span_among(ids: &Renumbering, span: Span) -> Span {
    let own = location_of(span);
    Span(span.0 - u64::from(own.0) + u64::from(ids[own].0))
}

impl Spans {
    /// A span that was never opened, and whose end does nothing.
    pub fn fresh(&mut self, location: Location) -> Span {
        self.issued += 1;
        Span(self.issued * limits::LOCATIONS as u64 + u64::from(location.0) % limits::LOCATIONS as u64)
    }

    pub fn begin(&mut self, context: &mut Context, at: At, state: State, args: Args) -> Span {
        let id = self.fresh(at.location);
        if context.knows_state(state)
            && context.diagnostics.within_limit(self.open.len(), limits::OPEN_THINGS, "open spans")
        {
            self.open.insert((at.location, id), (state, at.time));
            context.stream.emit(at.time, at.location, || Kind::SpanBegin { id, state, args });
        }
        id
    }

    pub fn end(&mut self, context: &mut Context, own_time: Nanos, id: Span) {
        let location = location_of(id);
        let Some((state, start)) = self.open.remove(&(location, id)) else {
            // The end of a location closes its spans, which a module cannot always know.
            if context.locations.get(location).is_none_or(|track| track.end.is_none()) {
                context.diagnostics.bad_id("span");
            }
            return;
        };
        let time = timing::resolve(context, At { location, time: own_time }).map_or(start, |at| at.time);
        if time < start {
            context.diagnostics.count(TIME_BACKWARDS);
        }
        context.stream.emit(time.max(start), location, || Kind::SpanEnd { id, state, start });
    }

    pub fn close_all(&mut self, context: &mut Context, location: Location, time: Nanos) {
        let all = (location, Span(0))..=(location, Span(u64::MAX));
        while let Some((&key, &(state, start))) = self.open.range(all.clone()).next() {
            self.open.remove(&key);
            context.diagnostics.count(UNFINISHED_SPAN);
            context.stream.emit(time, location, || Kind::SpanEnd { id: key.1, state, start });
        }
    }

    /// Draws a command, and gives it back with the timeline's times.
    pub fn command(&mut self, context: &mut Context, at: At, command: &Command) -> Option<CommandRecord> {
        let Command { state, kind, bytes, device_start, purpose, launch, part, .. } = *command;
        if !context.knows_state(state) || kind.is_some_and(|kind| !context.knows_name(kind)) {
            return None;
        }
        let At { location: queue, time: start } = at;
        let end = context.locations.time_on(queue, command.end);
        if end < start {
            context.diagnostics.count(REVERSED_COMMAND);
        }
        let id = self.fresh(queue);
        let end = end.max(start);
        let track = &mut context.locations[queue];
        track.latest = track.latest.max(end);
        let [queued, submit] =
            [command.queued, command.submit].map(|time| Some(context.locations.time_on(queue, time?)));
        let record = CommandRecord { state, kind, queued, submit, end, bytes, device_start, purpose, launch, part };
        let boxed = context.declared.boxed(record);
        context.stream.emit(start, queue, || Kind::SpanBegin { id, state, args: None });
        context.stream.emit(start, queue, || Kind::Command(boxed));
        context.stream.emit(end, queue, || Kind::SpanEnd { id, state, start });
        Some(record)
    }

    /// Gives a counter the value that `change` makes of its last one.
    pub fn sample(&mut self, context: &mut Context, at: At, counter: Counter, change: impl FnOnce(f64) -> f64) {
        if context.knows_counter(counter)
            && context.diagnostics.within_limit(self.totals.len(), limits::OPEN_THINGS, "counters on locations")
        {
            let value = self.totals.entry((at.location, counter)).or_default();
            *value = change(*value);
            context.stream.emit(at.time, at.location, || Kind::Sample { counter, value: *value });
        }
    }
}
