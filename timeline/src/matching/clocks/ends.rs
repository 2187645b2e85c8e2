//! Clocks from kernels that end together.
//!
//! A collective only says that nobody leaves before all have come, which leaves a clock free by as much as the transfer
//! takes. An error of that size would read as waiting in every collective. But NCCL's kernels end within some
//! microseconds of each other, so the differences of their ends lie on a line: its height is the offset between two clocks,
//! and its slope the drift. A few ends are far off, so the line goes through medians, and is no least-squares fit.

use crate::settings::Member;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::Clock;
use tracemill_sdk::Nanos;

const MOST_READINGS: usize = 512;
/// Ends alone move a clock only if there are this many, and they agree on an error of more than `NOISE` nanoseconds.
const ENOUGH_READINGS: usize = 16;
const NOISE: f64 = 50_000.0;
/// A slope is believed if the line moves by this many times the usual distance of a reading from it.
const CLEAR_SLOPE: f64 = 5.0;
const FITTING_ROUNDS: usize = 3;

/// One instant, on the clocks of two processes.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reading {
    reference: Nanos,
    other: Nanos,
}

/// A sample that is spread evenly over the run: when it is full, every other reading goes.
#[derive(Default, Serialize, Deserialize)]
struct Readings {
    kept: Vec<Reading>,
    seen: u64,
    halvings: u32,
}

impl Readings {
    fn add(&mut self, reading: Reading) {
        if self.seen.trailing_zeros() >= self.halvings {
            self.kept.push(reading);
        }
        self.seen += 1;
        if self.kept.len() >= MOST_READINGS {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}

/// By the positions of the reference and of the other process.
#[derive(Default, Serialize, Deserialize)]
pub struct Ends(BTreeMap<(usize, usize), Readings>);

/// What the ends say of one process's clock.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub clock: Clock,
    /// The clock as recorded is surely wrong, even if it contradicts nothing.
    pub overrules_recorded: bool,
    /// It drifts, and not at one rate, so a part of its error remains.
    pub is_unsteady: bool,
}

/// From the other's clock to the reference's.
struct Line {
    clock: Clock,
    /// The median distance of a reading from it.
    scatter: f64,
}

impl Ends {
    pub fn add(&mut self, processes: (usize, usize), reference: Nanos, other: Nanos) {
        self.0.entry(processes).or_default().add(Reading { reference, other });
    }

    pub fn merge(&mut self, more: Self) {
        for (processes, readings) in more.0 {
            let own = self.0.entry(processes).or_default();
            for reading in readings.kept {
                own.add(reading);
            }
        }
    }

    /// By process. A reference is always the lower of two, so its own estimate is made before it is needed.
    pub fn estimates(&self, members: &[Member]) -> Vec<Option<Estimate>> {
        let mut estimates = vec![None::<Estimate>; members.len()];
        for (&(reference, other), readings) in &self.0 {
            if estimates[other].is_some() {
                continue;
            }
            let pivot = members[other].info.first_time;
            let line = fit(&readings.kept, pivot);
            let base = estimates[reference].map_or(Clock::default(), |estimate| estimate.clock);
            let offset = base.correct(line.clock.apply(pivot)) - i128::from(pivot);
            let clock = Clock { offset, drift: base.drift + line.clock.drift, pivot };
            let host = &members[other].info.host;
            let shares_host = !host.is_empty() && *host == members[reference].info.host;
            let is_precise = readings.kept.len() >= ENOUGH_READINGS && line.scatter <= NOISE;
            let is_off = clock.drift != 0.0 || (is_precise && offset.abs() as f64 > NOISE);
            estimates[other] = Some(Estimate {
                clock: if shares_host { Clock { drift: base.drift, ..clock } } else { clock },
                overrules_recorded: is_off && !shares_host,
                is_unsteady: !shares_host && line.clock.drift != 0.0 && line.scatter > NOISE,
            });
        }
        estimates
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// There is at least one reading.
fn fit(readings: &[Reading], pivot: Nanos) -> Line {
    // Floating point could not hold an offset of years to the nanosecond, so it only gets the differences from this one.
    let difference = |reading: &Reading| i128::from(reading.reference) - i128::from(reading.other);
    let first = difference(&readings[0]);
    let point = |reading: &Reading| (reading.other.saturating_sub(pivot) as f64, (difference(reading) - first) as f64);
    let mut points = Vec::from_iter(readings.iter().map(point));
    points.sort_by(|(one, _), (other, _)| one.total_cmp(other));

    let height = |points: &[(f64, f64)], slope: f64| median(points.iter().map(|(time, gap)| gap - slope * time));
    let with_slope = |slope: f64| {
        let height = height(&points, slope);
        let scatter = median(points.iter().map(|(time, gap)| (gap - slope * time - height).abs()));
        Line { clock: Clock { offset: first + height.round() as i128, drift: slope, pivot }, scatter }
    };
    if points.len() < ENOUGH_READINGS {
        return with_slope(0.0);
    }
    let third = points.len() / 3;
    let (early, late) = (&points[..third], &points[points.len() - third..]);
    let [early_time, late_time] = [early, late].map(|points| median(points.iter().map(|&(time, _)| time)));
    let mut slope = 0.0;
    for _ in 0..FITTING_ROUNDS {
        slope += (height(late, slope) - height(early, slope)) / (late_time - early_time).max(1.0);
    }
    let line = with_slope(slope);
    let ((start, _), (end, _)) = (points[0], points[points.len() - 1]);
    let is_clear = slope.abs() * (end - start) > NOISE.max(CLEAR_SLOPE * line.scatter);
    if is_clear && slope.abs() <= super::drift::MOST_DRIFT * 2.0 { line } else { with_slope(0.0) }
}
