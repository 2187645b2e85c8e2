//! In which lines of the source the samples fell.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::function_names::without_parameters;
use tracemill_model::{Catalog, PathId, Renumbering, SourceLine};
use tracemill_sdk::{Nanos, Table, row};

#[derive(Default, Serialize, Deserialize)]
pub struct LineSamples(FxHashMap<PathId, FxHashMap<SourceLine, u64>>);

/// The line with the most of some amount, such as the cost of a cause.
#[derive(Clone)]
pub struct HottestLine {
    /// `file:line`.
    pub source: String,
    /// Of the part that has lines.
    pub share: f64,
}

fn source(catalog: &Catalog, line: SourceLine) -> String {
    format!("{}:{}", &catalog[line.file], line.number)
}

impl LineSamples {
    pub fn add(&mut self, path: PathId, line: Option<SourceLine>) {
        if let Some(line) = line {
            *self.0.entry(path).or_default().entry(line).or_default() += 1;
        }
    }

    pub fn merge(&mut self, other: Self, ids: &Renumbering) {
        for (path, lines) in other.0 {
            let own = self.0.entry(ids[path]).or_default();
            for (line, samples) in lines {
                *own.entry(SourceLine { function: ids[line.function], file: ids[line.file], ..line }).or_default() +=
                    samples;
            }
        }
    }

    /// A path's amount is shared among its lines as its samples are.
    pub fn hottest(&self, catalog: &Catalog, amounts: &BTreeMap<PathId, Nanos>) -> Option<HottestLine> {
        let mut by_line = BTreeMap::<(&str, u32), (u128, SourceLine)>::new();
        for (lines, &amount) in amounts.iter().filter_map(|(path, amount)| Some((self.0.get(path)?, amount))) {
            let all: u64 = lines.values().sum();
            for (&line, &samples) in lines {
                let own = u128::from(amount) * u128::from(samples) / u128::from(all);
                by_line.entry((&catalog[line.file], line.number)).or_insert((0, line)).0 += own;
            }
        }
        let all: u128 = by_line.values().map(|&(amount, _)| amount).sum();
        let (amount, line) = by_line.into_values().max_by_key(|&(amount, _)| amount).filter(|_| all > 0)?;
        Some(HottestLine { source: source(catalog, line), share: amount as f64 / all as f64 })
    }

    /// A sample weighs as much as any other of its path. `of_path` gives a path's own time and its samples.
    pub fn table(&self, catalog: &Catalog, whole: Nanos, of_path: impl Fn(PathId) -> (Nanos, u64)) -> Table {
        let mut sums = BTreeMap::<(&str, u32, String), (Nanos, u64, SourceLine)>::new();
        let all =
            self.0.iter().flat_map(|(&path, lines)| lines.iter().map(move |(&line, &samples)| (path, line, samples)));
        for (path, line, samples) in all {
            let (path_time, path_samples) = of_path(path);
            let function = without_parameters(&catalog[line.function].name);
            let (time, count, _) = sums.entry((&catalog[line.file], line.number, function)).or_insert((0, 0, line));
            let own = u128::from(path_time) * u128::from(samples) / u128::from(path_samples.max(samples));
            *time = time.saturating_add(own as Nanos);
            *count += samples;
        }
        let columns = ["source", "function", "self_ns", "samples", "share"];
        let mut table = Table::new("lines", "Lines", &columns).largest_first("self_ns").bar("share");
        for ((_, _, function), (time, samples, line)) in sums {
            table.rows.push(row![source(catalog, line), function, time, samples, crate::tally::share(time, whole)]);
        }
        table
    }
}
