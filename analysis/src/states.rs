//! Time in each state, on the stack and in spans.

use crate::Options;
use crate::tally::{Tally, place, share};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

const COLUMNS: [&str; 10] =
    ["state", "class", "count", "total_ns", "self_ns", "min_ns", "mean_ns", "max_ns", "source", "share"];

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Time {
    durations: Tally,
    /// Without the frames that lie inside another of the same state.
    total: Nanos,
    own: Nanos,
}

impl Time {
    fn cells(&self, state: &StateInfo, whole: Nanos) -> Vec<Value> {
        let [min, mean, max] = self.durations.spread();
        let class = state.class.name();
        let count = self.durations.count;
        row![&*state.name, class, count, self.total, self.own, min, mean, max, state.source(), share(self.own, whole)]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct States {
    by_thread: bool,
    on_stack: FxHashMap<(Location, State), Time>,
    spans: FxHashMap<State, Tally>,
}

impl States {
    pub fn create(options: &Options) -> Box<dyn Analysis> {
        Box::new(Self { by_thread: !options.unread.contains(&"thread_states"), ..Self::default() })
    }
}

impl Merge for States {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        for ((location, state), time) in other.on_stack {
            self.on_stack.insert((ids[location], ids[state]), time);
        }
        for (state, tally) in other.spans {
            self.spans.entry(ids[state]).or_default().merge(&tally);
        }
    }
}

impl Analysis for States {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn topics(&self) -> Topics {
        Topics::STATES
    }

    fn add(&mut self, _: &Catalog, records: &[Record]) {
        for record in records {
            match record.kind {
                Kind::Leave { state, start, inner, recursive, .. } => {
                    let time = self.on_stack.entry((record.location, state)).or_default();
                    let duration = record.time - start;
                    time.durations.add(duration);
                    time.total += if recursive { 0 } else { duration };
                    time.own += duration - inner;
                }
                Kind::SpanEnd { state, start, .. } => self.spans.entry(state).or_default().add(record.time - start),
                _ => {}
            }
        }
    }

    fn tables(self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let mut by_state = BTreeMap::<State, Time>::new();
        let mut by_location = PerLocation::<Nanos>::default();
        let mut whole: Nanos = 0;
        for (&(location, state), time) in &self.on_stack {
            let sum = by_state.entry(state).or_default();
            sum.durations.merge(&time.durations);
            sum.total = sum.total.saturating_add(time.total);
            sum.own = sum.own.saturating_add(time.own);
            *by_location.of(location) += time.own;
            whole = whole.saturating_add(time.own);
        }
        let mut states = Table::new("states", "States", &COLUMNS).largest_first("total_ns").bar("share").in_summary();
        states.rows = by_state.iter().map(|(&state, time)| time.cells(&catalog[state], whole)).collect();

        let columns = [&["process", "thread"], &COLUMNS[..]].concat();
        let mut threads =
            Table::new("thread_states", "States by thread", &columns).largest_first("total_ns").bar("share");
        for (&(location, state), time) in self.on_stack.iter().filter(|_| self.by_thread) {
            threads.rows.push(
                [place(catalog, location).into(), time.cells(&catalog[state], *by_location.of(location))].concat(),
            );
        }

        let columns = ["span", "count", "total_ns", "min_ns", "mean_ns", "max_ns"];
        let mut spans = Table::new("spans", "Spans", &columns).largest_first("total_ns");
        for (&state, tally) in &self.spans {
            let [min, mean, max] = tally.spread();
            spans.rows.push(row![&*catalog[state].name, tally.count, tally.total(), min, mean, max]);
        }
        vec![states, threads, spans]
    }
}
