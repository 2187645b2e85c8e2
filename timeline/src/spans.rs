//! What is drawn beside the stack: spans, device commands and counters.

use super::ledger::{Ledger, TIME_BACKWARDS};
use super::sync::gate_of_device;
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

impl Spans {
    /// A span that was never opened, and whose end does nothing.
    pub fn fresh(&mut self, location: Location) -> Span {
        self.issued += 1;
        Span(self.issued * limits::LOCATIONS as u64 + u64::from(location.0) % limits::LOCATIONS as u64)
    }

    pub fn begin(&mut self, ledger: &mut Ledger, at: At, state: State, args: Args) -> Span {
        let id = self.fresh(at.location);
        if ledger.knows_state(state) && ledger.log.within_limit(self.open.len(), limits::OPEN_THINGS, "open spans") {
            self.open.insert((at.location, id), (state, at.time));
            ledger.stream.emit(at.time, at.location, || Kind::SpanBegin { id, state, args });
        }
        id
    }

    pub fn end(&mut self, ledger: &mut Ledger, own_time: Nanos, id: Span) {
        let location = location_of(id);
        let Some((state, start)) = self.open.remove(&(location, id)) else {
            // The end of a location closes its spans, which a module cannot always know.
            if ledger.tracks.get(location.index()).is_none_or(|track| track.end.is_none()) {
                ledger.log.bad_id("span");
            }
            return;
        };
        let time = ledger.resolve(At { location, time: own_time }).unwrap_or(start);
        if time < start {
            ledger.log.count(TIME_BACKWARDS);
        }
        ledger.stream.emit(time.max(start), location, || Kind::SpanEnd { id, state, start });
    }

    pub fn close_all(&mut self, ledger: &mut Ledger, location: Location, time: Nanos) {
        let all = (location, Span(0))..=(location, Span(u64::MAX));
        while let Some((&key, &(state, start))) = self.open.range(all.clone()).next() {
            self.open.remove(&key);
            ledger.log.count(UNFINISHED_SPAN);
            ledger.stream.emit(time, location, || Kind::SpanEnd { id: key.1, state, start });
        }
    }

    pub fn command(&mut self, ledger: &mut Ledger, at: At, command: &Command) {
        let Command { state, kind, bytes, device_start, .. } = *command;
        if !ledger.knows_state(state) || kind.is_some_and(|kind| !ledger.knows_name(kind)) {
            return;
        }
        let At { location: queue, time: start } = at;
        let end = ledger.time_on(queue, command.end);
        if end < start {
            ledger.log.count(REVERSED_COMMAND);
        }
        let (id, end) = (self.fresh(queue), end.max(start));
        let track = &mut ledger.tracks[queue.index()];
        track.latest = track.latest.max(end);
        let [queued, submit] = [command.queued, command.submit].map(|time| Some(ledger.time_on(queue, time?)));
        let record = ledger.boxed(CommandRecord { state, kind, queued, submit, end, bytes, device_start });
        ledger.stream.emit(start, queue, || Kind::SpanBegin { id, state, args: None });
        ledger.stream.emit(start, queue, || Kind::Command(record));
        ledger.stream.emit(end, queue, || Kind::SpanEnd { id, state, start });
        if ledger.wants.waits && end > start {
            let context = ledger.declared.path(PathId::ROOT, state, &mut ledger.log);
            for gate in [Some(queue), ledger.declared.catalog[queue].parent].into_iter().flatten().map(gate_of_device) {
                ledger.stream.emit(start, queue, || Kind::GateJoin { gate, context });
                ledger.stream.emit(end, queue, || Kind::GateLeave { gate, context });
            }
        }
    }

    /// Gives a counter the value that `change` makes of its last one.
    pub fn sample(&mut self, ledger: &mut Ledger, at: At, counter: Counter, change: impl FnOnce(f64) -> f64) {
        if ledger.knows(counter.index(), ledger.declared.catalog.counters.len(), "counter")
            && ledger.stream.keeps_records()
            && ledger.log.within_limit(self.totals.len(), limits::OPEN_THINGS, "counters on locations")
        {
            let value = self.totals.entry((at.location, counter)).or_default();
            *value = change(*value);
            ledger.stream.emit(at.time, at.location, || Kind::Sample { counter, value: *value });
        }
    }
}
