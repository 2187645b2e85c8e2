//! What recordings say about their hosts: who reads the same clock, and how that stood to the wall clock.

use crate::settings::Member;
use std::collections::HashMap;
use tracemill_model::Clock;
use tracemill_sdk::{Nanos, Origin};

/// Over a shorter time, the readings' own error would outweigh the drift.
const SHORTEST_SPAN: Nanos = 1_000_000_000;
/// No time service slews faster. Beyond this, the wall clock was set during the run.
const LARGEST_DRIFT: f64 = 500e-6;

/// For each process, the first one that is known to read exactly the same clock.
pub fn first_with_same_clock(members: &[Member]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let first_of = |(index, member): (usize, &Member)| match member.info.origin.host {
        0 => index,
        host => *firsts.entry(host).or_insert(index),
    };
    members.iter().enumerate().map(first_of).collect()
}

/// Corrections to the first process's clock by way of the wall clock, if every process has read that.
pub fn aligned_by_wall_clock(members: &[Member]) -> Option<Vec<Clock>> {
    let reference = members.first()?.info.origin;
    let aligned = |first: usize| {
        let origin = members[first].info.origin;
        let wall_since_reference = i128::from(origin.wall_times[0]) - i128::from(reference.wall_times[0]);
        let offset = i128::from(reference.own_times[0]) + wall_since_reference - i128::from(origin.own_times[0]);
        let drift = wall_drift(&origin).zip(wall_drift(&reference)).map_or(0.0, |(own, reference)| own - reference);
        (origin.wall_times[0] != 0).then_some(Clock { offset, drift, pivot: origin.own_times[0] })
    };
    first_with_same_clock(members).into_iter().map(aligned).collect()
}

/// How much faster the wall clock ran.
fn wall_drift(origin: &Origin) -> Option<f64> {
    let [own, wall] = [origin.own_times, origin.wall_times].map(|[start, end]| end.saturating_sub(start));
    Some((wall as f64 - own as f64) / own as f64).filter(|drift| own >= SHORTEST_SPAN && drift.abs() <= LARGEST_DRIFT)
}
