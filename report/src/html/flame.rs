//! The flame graph: the table `profile`, with the waiting that each path caused.

use super::shortened;
use super::tables::{cell, cells, largest_within};
use crate::sort::parents;
use crate::text::top_rows;
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use tracemill_analysis::explain::Explanation;
use tracemill_model::Catalog;
use tracemill_sdk::{CallPath, Nanos, Table, Value};

const MOST_FRAMES: usize = 4000;
const ROOM: usize = 500_000;

pub fn flame(profile: &Table, explanation: &Explanation, catalog: &Catalog) -> Json {
    let colors: FxHashMap<&str, u32> = catalog.states.iter().map(|state| (&*state.name, state.color.0)).collect();
    let rows = Vec::from_iter(cells(profile, ["path", "total_ns", "self_ns", "samples", "source"]));
    let paths = Vec::from_iter(rows.iter().map(|row| if let Value::Path(path) = row[0] { Some(path) } else { None }));
    let costs = costs(profile, &paths, explanation);
    let frame = |row: usize| {
        let [_, total, own, samples, source] = rows[row].map(cell);
        let name = paths[row]?.outwards().next()?;
        let depth = paths[row]?.depth() - 1;
        Some(json!([shortened(name), colors.get(name), depth, total, own, samples, source, costs[row]]))
    };
    let weight = profile.column("total_ns");
    let mut frames = largest_within(MOST_FRAMES.min(rows.len()), ROOM, |count| {
        top_rows(profile, count, weight).into_iter().filter_map(frame).collect()
    });
    let Some(causes) = &explanation.causes else {
        return json!({"count": rows.len(), "frames": frames, "elsewhere": 0});
    };
    // The profile has no row for the empty path, but a cause may lie there.
    let sum = |costs: &mut dyn Iterator<Item = Nanos>| costs.fold(0, Nanos::saturating_add);
    let outside = sum(&mut causes.delays.iter().filter(|delay| delay.path.depth() == 0).map(|delay| delay.cost));
    if let Some(frames) = frames.as_array_mut().filter(|_| outside > 0 && causes.time_outside_calls > 0) {
        let time = causes.time_outside_calls;
        frames.push(json!(["(outside any traced call)", null, 0, time, time, 0, null, outside]));
    }
    let outermost = frames.as_array().into_iter().flatten().filter(|frame| frame[2] == 0);
    let drawn = sum(&mut outermost.filter_map(|frame| frame[7].as_u64()));
    let elsewhere =
        sum(&mut causes.delays.iter().map(|delay| delay.cost).chain([causes.unattributed])).saturating_sub(drawn);
    json!({"count": rows.len(), "frames": frames, "elsewhere": elsewhere})
}

/// By row, the waiting that it and its callees caused.
fn costs(profile: &Table, paths: &[Option<&CallPath>], explanation: &Explanation) -> Vec<Nanos> {
    let mut costs = of_delays(paths, explanation);
    for (row, parent) in parents(profile).unwrap_or_default().into_iter().enumerate().rev() {
        if let Some(parent) = parent {
            costs[parent] = costs[parent].saturating_add(costs[row]);
        }
    }
    costs
}

fn of_delays(paths: &[Option<&CallPath>], explanation: &Explanation) -> Vec<Nanos> {
    let mut by_path = BTreeMap::<&CallPath, Nanos>::new();
    for delay in explanation.causes.iter().flat_map(|causes| &causes.delays) {
        let cost = by_path.entry(&delay.path).or_default();
        *cost = cost.saturating_add(delay.cost);
    }
    paths.iter().map(|path| path.and_then(|path| by_path.remove(path)).unwrap_or(0)).collect()
}
