//! In which lines of the source the samples fell.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::function_names::without_parameters;
use tracemill_model::{Catalog, PathId, SourceLine};
use tracemill_sdk::{Nanos, Table, row};

#[derive(Default, Serialize, Deserialize)]
pub struct LineSamples(FxHashMap<(PathId, SourceLine), u64>);

/// The line with the most samples in some code.
#[derive(Clone)]
pub struct HottestLine {
    /// `file:line`.
    pub source: String,
    /// Of those samples that have a line.
    pub share: f64,
}

fn source(catalog: &Catalog, line: SourceLine) -> String {
    format!("{}:{}", &catalog[line.file], line.number)
}

impl LineSamples {
    pub fn add(&mut self, path: PathId, line: Option<SourceLine>) {
        if let Some(line) = line {
            *self.0.entry((path, line)).or_default() += 1;
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (place, samples) in other.0 {
            *self.0.entry(place).or_default() += samples;
        }
    }

    pub fn hottest(&self, catalog: &Catalog, is_wanted: impl Fn(PathId) -> bool) -> Option<HottestLine> {
        let mut by_line = BTreeMap::<(&str, u32), (u64, SourceLine)>::new();
        for (&(_, line), samples) in self.0.iter().filter(|&(&(path, _), _)| is_wanted(path)) {
            by_line.entry((&catalog[line.file], line.number)).or_insert((0, line)).0 += samples;
        }
        let all: u64 = by_line.values().map(|&(samples, _)| samples).sum();
        let (samples, line) = by_line.into_values().max_by_key(|&(samples, _)| samples)?;
        Some(HottestLine { source: source(catalog, line), share: samples as f64 / all as f64 })
    }

    /// A sample weighs as much as any other of its path. `of_path` gives a path's own time and its samples.
    pub fn table(&self, catalog: &Catalog, whole: Nanos, of_path: impl Fn(PathId) -> (Nanos, u64)) -> Table {
        let mut sums = BTreeMap::<(&str, u32, String), (Nanos, u64, SourceLine)>::new();
        for (&(path, line), &samples) in &self.0 {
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
