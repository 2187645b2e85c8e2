//! Rates for clocks that no offsets can reconcile.

use super::evidence::Pair;
use super::offsets::Graph;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use tracemill_model::Clock;

/// Real oscillators differ by a tenth of this at most, so more is a wrong match and no drift.
pub const MOST_DRIFT: f64 = 1e-3;
/// Bounds the search, in points looked at.
const WORK: usize = 100_000_000;
const MOST_STEPS: usize = 20_000;

/// Sets the drifts, and says whether offsets can now satisfy every pair.
pub fn fit(pairs: &[Pair], clocks: &mut [Clock]) -> bool {
    along_best_pairs(pairs, clocks);
    let start = clocks.to_vec();
    let points: usize = pairs.iter().map(|pair| pair.points.len()).sum();
    for _ in 0..(WORK / (points + clocks.len())).clamp(1, MOST_STEPS) {
        match Graph::new(pairs, clocks).contradiction() {
            None => return true,
            Some(cycle) if ease(cycle.iter().map(|&index| &pairs[index]), clocks) => {}
            Some(_) => break,
        }
    }
    clocks.copy_from_slice(&start);
    false
}

/// Works outwards from the first process, along the exchanges with the shortest round trips.
fn along_best_pairs(pairs: &[Pair], clocks: &mut [Clock]) {
    let mut done = vec![false; clocks.len()];
    let find =
        |from, to| pairs.binary_search_by_key(&(from, to), |pair| (pair.from, pair.to)).ok().map(|index| &pairs[index]);
    for root in 0..clocks.len() {
        let mut nearest = BinaryHeap::from([(Reverse(0), root, 0f64.to_bits())]);
        while let Some((Reverse(distance), known, drift)) = nearest.pop() {
            if std::mem::replace(&mut done[known], true) {
                continue;
            }
            clocks[known].drift = f64::from_bits(drift);
            let outward =
                pairs[pairs.partition_point(|pair| pair.from < known)..].iter().take_while(|pair| pair.from == known);
            for there in outward.filter(|pair| !done[pair.to]) {
                let exchange =
                    find(there.to, known).and_then(|back| best_drift(there, back, &clocks[known], &clocks[there.to]));
                nearest.extend(
                    exchange.map(|(drift, round_trip)| (Reverse(distance + round_trip), there.to, drift.to_bits())),
                );
            }
        }
    }
}

/// The drift of the other clock that leaves the most room in both directions, and that room.
fn best_drift(there: &Pair, back: &Pair, known: &Clock, other: &Clock) -> Option<(f64, i128)> {
    let room = |drift: f64| {
        let other = Clock { drift, ..*other };
        there.tightest(known, &other).0 + back.tightest(&other, known).0
    };
    // Room is concave in the drift.
    let mut low = -MOST_DRIFT;
    let mut high = MOST_DRIFT;
    for _ in 0..60 {
        let left = low + (high - low) / 3.0;
        let right = high - (high - low) / 3.0;
        if room(left) < room(right) { low = left } else { high = right }
    }
    let is_peak = low.abs() < 0.99 * MOST_DRIFT;
    match (room(known.drift), room(low)) {
        (as_it_is @ 0.., widest) => Some((known.drift, as_it_is.max(widest))),
        (_, widest @ 0..) if is_peak => Some((low, widest)),
        _ => None,
    }
}

/// Changes the drifts as little as makes room in a cycle, and half as much again. Offsets cancel
/// round a cycle, so its room is linear in the drifts. Says whether the result is plausible.
fn ease<'a>(cycle: impl Iterator<Item = &'a Pair<'a>>, clocks: &mut [Clock]) -> bool {
    let mut room = 0;
    let mut slopes = BTreeMap::<usize, i128>::new();
    for pair in cycle {
        let (own_room, (earlier, later)) = pair.tightest(&clocks[pair.from], &clocks[pair.to]);
        room += own_room;
        *slopes.entry(pair.to).or_default() += i128::from(later);
        *slopes.entry(pair.from).or_default() -= i128::from(earlier);
    }
    slopes.remove(&0);
    let norm: f64 = slopes.values().map(|&slope| (slope as f64).powi(2)).sum();
    let step = (1.5 * -(room as f64) + 2.0) / norm;
    norm > 0.0
        && slopes.into_iter().all(|(process, slope)| {
            clocks[process].drift += step * slope as f64;
            clocks[process].drift.abs() <= MOST_DRIFT
        })
}
