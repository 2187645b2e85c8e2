//! In which lines of the source the samples fell, and the recorded calls were made.

use crate::tally::share;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::function_names::without_parameters;
use tracemill_model::{Catalog, PathId, Renumbering, SourceLine, StateInfo};
use tracemill_sdk::{Nanos, Table, row};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Visits {
    count: u64,
    /// 1 for a sample, and its time for a call.
    weight: u64,
}

impl Visits {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.weight = self.weight.saturating_add(more.weight);
    }
}

/// By call path and line. A sample with no line is kept too, so that the others do not seem to be all there is.
#[derive(Default, Serialize, Deserialize)]
pub struct Lines(FxHashMap<PathId, FxHashMap<Option<SourceLine>, Visits>>);

/// The line with the most of some amount, such as the cost of a cause.
#[derive(Clone)]
pub struct HottestLine {
    /// `file:line`.
    pub source: String,
    pub share: f64,
}

fn source(catalog: &Catalog, line: SourceLine) -> String {
    format!("{}:{}", &catalog[line.file], line.number)
}

/// The function that the line of a path lies in: the innermost of the program's own, or failing that of a library.
fn function_with_line(catalog: &Catalog, path: PathId) -> String {
    let states = catalog.path_states(path);
    let outwards = || states.iter().rev().map(|&state| &catalog[state]);
    let has_file = |state: &&StateInfo| !state.file.is_empty();
    let own = outwards().filter(has_file).find(|state| !state.role.is_library);
    let function = own.or_else(|| outwards().find(has_file)).or_else(|| outwards().next());
    function.map(|function| without_parameters(&function.name)).unwrap_or_default()
}

impl Lines {
    pub fn add_sample(&mut self, path: PathId, line: Option<SourceLine>) {
        self.0.entry(path).or_default().entry(line).or_default().add(Visits { count: 1, weight: 1 });
    }

    /// The path ends with the call.
    pub fn add_call(&mut self, path: PathId, line: SourceLine, time: Nanos) {
        self.0.entry(path).or_default().entry(Some(line)).or_default().add(Visits { count: 1, weight: time });
    }

    pub fn merge(&mut self, other: Self, ids: &Renumbering) {
        for (path, lines) in other.0 {
            let own = self.0.entry(ids[path]).or_default();
            for (line, visits) in lines {
                own.entry(line.map(|line| SourceLine { file: ids[line.file], ..line })).or_default().add(visits);
            }
        }
    }

    /// Shares a path's amount among its lines, as its samples or its calls' time are.
    fn shared_out(&self, path: PathId, amount: Nanos) -> impl Iterator<Item = (SourceLine, Nanos, u64)> {
        let lines = self.0.get(&path).into_iter().flatten();
        let whole = lines.clone().map(|(_, visits)| u128::from(visits.weight)).sum::<u128>().max(1);
        lines.filter_map(move |(&line, visits)| {
            Some((line?, (u128::from(amount) * u128::from(visits.weight) / whole) as Nanos, visits.count))
        })
    }

    pub fn hottest(&self, catalog: &Catalog, amounts: &BTreeMap<PathId, Nanos>) -> Option<HottestLine> {
        let mut by_source = BTreeMap::<String, Nanos>::new();
        let mut whole: Nanos = 0;
        for (&path, &amount) in amounts {
            whole = whole.saturating_add(amount);
            for (line, own, _) in self.shared_out(path, amount) {
                let sum = by_source.entry(source(catalog, line)).or_default();
                *sum = sum.saturating_add(own);
            }
        }
        let (source, amount) = by_source.into_iter().max_by_key(|&(_, amount)| amount)?;
        (amount > 0).then(|| HottestLine { source, share: share(amount, whole) })
    }

    /// Of samples. `sampled_time` is what those of a path stand for. Shares are of the sampled work, as a profiler's are, so waiting does not dilute them.
    pub fn table_of_lines(&self, catalog: &Catalog, sampled_time: impl Fn(PathId) -> Nanos) -> Table {
        let whole = self.0.keys().map(|&path| sampled_time(path)).fold(0, Nanos::saturating_add);
        let mut sums = BTreeMap::<(String, String), Visits>::new();
        for &path in self.0.keys() {
            let function = function_with_line(catalog, path);
            for (line, time, count) in self.shared_out(path, sampled_time(path)) {
                sums.entry((source(catalog, line), function.clone())).or_default().add(Visits { count, weight: time });
            }
        }
        let columns = ["source", "function", "self_ns", "samples", "share"];
        let mut table = Table::new("lines", "Lines", &columns).largest_first("self_ns").bar("share");
        for ((source, function), Visits { count, weight: time }) in sums {
            table.rows.push(row![source, function, time, count, share(time, whole)]);
        }
        table.if_empty = Some("none; lines come from the samples of a program that was built with -g".into());
        table
    }

    /// Of calls.
    pub fn table_of_call_sites(&self, catalog: &Catalog, whole: Nanos) -> Table {
        let mut sums = BTreeMap::<(String, String, String), Visits>::new();
        for (&path, lines) in &self.0 {
            let Some(call) = catalog[path].state else { continue };
            let caller = function_with_line(catalog, catalog[path].parent);
            for (line, &visits) in lines.iter().filter_map(|(&line, visits)| Some((line?, visits))) {
                let key = (source(catalog, line), without_parameters(&catalog[call].name), caller.clone());
                sums.entry(key).or_default().add(visits);
            }
        }
        let columns = ["source", "call", "function", "count", "total_ns", "share"];
        let mut table = Table::new("call_sites", "Call sites", &columns).largest_first("total_ns").bar("share");
        for ((source, call, caller), Visits { count, weight: time }) in sums {
            table.rows.push(row![source, call, caller, count, time, share(time, whole)]);
        }
        table
    }
}
