//! Puts the clocks of a run's processes on one time axis.
//!
//! A survey pass gathers what must be true between each pair of clocks. If the clocks as recorded
//! break none of it, they are left alone. Otherwise each gets an offset against the lowest rank's,
//! and a drift where no offsets are enough.
//!
//! ```text
//! A ──100───────────160──►     a message from A to B:  100 + offset(A) ≤ 20 + offset(B)
//!        ╲         ╱           and one back:            60 + offset(B) ≤ 160 + offset(A)
//! B ─────20───────60─────►     so, with offset(A) = 0:  80 ≤ offset(B) ≤ 100, and it gets 90
//!
//! evidence   keeps the few readings of each pair of clocks that can bind
//! ends       estimates offset and drift from kernels that end together, which is closer than any bounds
//! offsets    solves them as shortest paths; a negative cycle means that no offsets fit
//! drift      then changes the clocks' rates until no such cycle is left
//! ```

mod drift;
mod ends;
mod evidence;
mod hosts;
mod offsets;
#[cfg(test)]
mod tests;

pub(crate) use evidence::Constraint;
pub use evidence::Evidence;
pub use hosts::aligned_by_wall_clock;

use crate::settings::Member;
use std::collections::HashMap;
use tracemill_model::Clock;

/// By the wall clock, or else as if each rank finished initialising when the lowest of its group did.
pub fn first_guess(members: &[Member]) -> Vec<Clock> {
    aligned_by_wall_clock(members).unwrap_or_else(|| aligned_at_init(members))
}

fn aligned_at_init(members: &[Member]) -> Vec<Clock> {
    let mut references = HashMap::new();
    let aligned = members.iter().map(|member| {
        let own = member.info.sync_time.map(i128::from);
        let offset = own.map_or(0, |own| *references.entry(member.spawn).or_insert(own) - own);
        Clock { offset, drift: 0.0, pivot: member.info.first_time }
    });
    aligned.collect()
}

/// The corrections, and whether they satisfy all the evidence.
pub fn solve(members: &[Member], evidence: &mut Evidence) -> (Vec<Clock>, bool) {
    let estimates = evidence.estimates(members);
    let pairs = evidence.pairs();
    // The lowest process of each machine: those of one machine should share its clock.
    let mut firsts = HashMap::new();
    let hosts: Vec<usize> =
        members.iter().enumerate().map(|(index, member)| *firsts.entry(&member.info.host).or_insert(index)).collect();
    let mut clocks = first_guess(members);
    let priors: Vec<i128> = hosts.iter().map(|&first| clocks[first].offset).collect();
    for (clock, estimate) in clocks.iter_mut().zip(&estimates) {
        *clock = estimate.map_or(*clock, |estimate| estimate.clock);
    }
    let mut graph = offsets::Graph::new(&pairs, &clocks);
    let mut consistent = graph.contradiction().is_none();
    if !consistent {
        consistent = drift::fit(&pairs, &mut clocks);
        graph = offsets::Graph::new(&pairs, &clocks);
        if !consistent {
            graph.loosen(&clocks);
        }
    }
    for (clock, offset) in clocks.iter_mut().zip(graph.place(&priors, &hosts, &estimates)) {
        clock.offset = offset;
    }
    (hosts::first_with_same_clock(members).into_iter().map(|first| clocks[first]).collect(), consistent)
}
