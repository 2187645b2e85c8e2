//! Divides the change in the run's length among functions, with nothing left over.
//!
//! A run lasts as long as its average thread, if the time before that starts and after it ends is counted too.
//! So each function has its own time and the waiting that it caused, over the number of threads.

use super::Runs;
use super::change::Change;
use super::noise::Series;
use super::profile::{CAUSE, FUNCTION, STATE};
use std::collections::BTreeMap;
use tracemill_sdk::Nanos;

const OTHER_WAITING: &str = "(overhead of waiting calls)";
const ELSEWHERE: &str = "(threads not running, or in no known function)";
const BELOW_FLOOR: &str = "(changes below the floor)";

pub struct Part {
    pub name: String,
    /// Old, then new.
    pub series: [Series; 2],
    /// How much of the change is other threads' waiting.
    pub in_waiting: f64,
    /// The means, in whole nanoseconds that add up to the run's.
    pub times: [i64; 2],
}

impl Part {
    pub fn difference(&self) -> i64 {
        self.times[1].saturating_sub(self.times[0])
    }

    fn add(&mut self, series: &[Series; 2], weight: impl Fn(usize, usize) -> f64) {
        for (side, (sums, times)) in self.series.iter_mut().zip(series).enumerate() {
            (sums.0.iter_mut().zip(&times.0).enumerate())
                .for_each(|(run, (sum, time))| *sum += time * weight(side, run));
        }
    }

    fn mean_change(&self) -> f64 {
        self.series[1].mean() - self.series[0].mean()
    }
}

/// The largest change first. `changes` is everything that was compared, changed or not.
pub fn parts(runs: &Runs, run: &Change, changes: &[Change], floor: Nanos) -> Vec<Part> {
    let empty = |name: &str| Part {
        name: name.into(),
        series: runs.sides.map(|side| Series(vec![0.0; side.len()])),
        in_waiting: 0.0,
        times: [0; 2],
    };
    let per_thread = |side: usize, run: usize| 1.0 / runs.sides[side][run].active_threads as f64;
    let own_kind = if runs.all_have(FUNCTION) { FUNCTION } else { STATE };
    let mut by_name = BTreeMap::<&str, Part>::new();
    let mut other_waiting = empty(OTHER_WAITING);
    for change in changes.iter().filter(|change| [own_kind, CAUSE].contains(&change.kind)) {
        if change.kind == own_kind && change.is_waiting && runs.all_have(CAUSE) {
            other_waiting.add(&change.series, per_thread);
            continue;
        }
        let name = change.names.last().map_or("", String::as_str);
        let part = by_name.entry(name).or_insert_with(|| empty(name));
        let before = part.mean_change();
        part.add(&change.series, per_thread);
        if change.kind == CAUSE {
            part.in_waiting += part.mean_change() - before;
            other_waiting.add(&change.series, |side, run| -per_thread(side, run));
        }
    }

    let all = by_name.into_values().chain([other_waiting]);
    let (small, mut parts): (Vec<_>, Vec<_>) = all.partition(|part| part.mean_change().abs() < floor as f64);
    let mut below_floor = empty(BELOW_FLOOR);
    for part in small {
        below_floor.add(&part.series, |_, _| 1.0);
        below_floor.in_waiting += part.in_waiting;
    }
    parts.push(below_floor);

    let mut elsewhere = empty(ELSEWHERE);
    elsewhere.add(&run.series, |_, _| 1.0);
    elsewhere.times = run.times().map(|time| time.unwrap_or(0).try_into().unwrap_or(i64::MAX));
    for part in &mut parts {
        part.times = part.series.each_ref().map(|series| series.mean().round() as i64);
        elsewhere.add(&part.series, |_, _| -1.0);
        elsewhere.times = [0, 1].map(|side| elsewhere.times[side].saturating_sub(part.times[side]));
    }
    parts.push(elsewhere);
    parts.retain(|part| part.difference() != 0);
    parts.sort_by_key(|part| std::cmp::Reverse(part.difference().unsigned_abs()));
    parts
}
