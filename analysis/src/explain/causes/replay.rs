//! How long the run would be if some code took another time.
//!
//! Each thread gets a second clock. Work advances it, scaled; waiting for a culprit does not; and at
//! every dependency it becomes the later of itself and the other side's. So removing one cause
//! uncovers the next. Several scenarios share a reading of the steps, with a clock each.

use super::Pools;
use super::folding::is_placeholder;
use super::steps::{Step, Steps};
use crate::explain::Findings;
use crate::explain::items::UNATTRIBUTED;
use std::io;
use tracemill_model::Catalog;
use tracemill_sdk::{Class, Location, Nanos, PerLocation};

const LANES: usize = 8;

type Lanes = [f64; LANES];

/// By item, the factor of its time.
pub type Scenario = Vec<f32>;

#[derive(Clone, Copy, Default)]
struct Thread {
    clock: Lanes,
    /// The clock after its last work or dependency. Unless it is the first of its process, nobody needs it after that.
    needed_until: Lanes,
}

#[inline(always)]
fn later(one: Lanes, other: Lanes) -> Lanes {
    std::array::from_fn(|lane| if one[lane] > other[lane] { one[lane] } else { other[lane] })
}

#[inline(always)]
fn advanced(clock: Lanes, time: Nanos, factors: &Lanes) -> Lanes {
    std::array::from_fn(|lane| clock[lane] + time as f64 * factors[lane])
}

/// How much shorter each scenario makes the window, in nanoseconds.
pub fn gains(
    catalog: &Catalog,
    findings: &Findings,
    steps: &mut Steps,
    pools: &Pools,
    scenarios: impl Iterator<Item = Scenario>,
) -> io::Result<Vec<f64>> {
    let mut gains = Vec::new();
    let mut batch = Vec::new();
    let mut positions = Vec::new();
    let mut scenarios = scenarios.peekable();
    while let Some(scenario) = scenarios.next() {
        // One that changes nothing gains nothing, and takes no lane.
        if scenario.iter().any(|&factor| factor != 1.0) {
            batch.push(scenario);
            positions.push(gains.len());
        }
        gains.push(0.0);
        // The last lane is the run as it was.
        if batch.len() == LANES - 1 || (scenarios.peek().is_none() && !batch.is_empty()) {
            let ends = replay(catalog, findings, steps, pools, &std::mem::take(&mut batch))?;
            for (position, end) in positions.drain(..).zip(ends) {
                gains[position] = ends[LANES - 1] - end;
            }
        }
    }
    Ok(gains)
}

fn replay(
    catalog: &Catalog,
    findings: &Findings,
    steps: &mut Steps,
    pools: &Pools,
    batch: &[Scenario],
) -> io::Result<Lanes> {
    let items = &findings.items.all;
    let factors_of = |item: u32| -> Lanes {
        std::array::from_fn(|lane| {
            batch.get(lane).filter(|_| item != UNATTRIBUTED).map_or(1.0, |of| of[item as usize].into())
        })
    };
    let by_item = Vec::from_iter((0..items.len() as u32).map(|item| {
        let path = items[item as usize].path;
        let is_work = catalog[path].state.is_some_and(|state| catalog[state].class == Class::Work);
        (factors_of(item), is_work && !is_placeholder(catalog, path.index()))
    }));
    let by_group = pools.mean_by_group(factors_of);
    let mut threads = PerLocation::<Thread>::default();
    let mut slots = vec![Lanes::default(); steps.slot_count()];
    steps.journal.read_forwards(|entry| {
        let thread = threads.of(Location(entry.location));
        let (clock, is_needed) = match Step::decode(entry) {
            Step::Run { item, time, .. } => {
                let (factors, is_needed) = &by_item[item as usize];
                (advanced(thread.clock, time, factors), *is_needed)
            }
            Step::RunPooled { group, time } => {
                (advanced(thread.clock, time, &by_group[group as usize]), pools.item_without_samples(group).is_none())
            }
            Step::Mark { slot, fresh: true } => return slots[slot as usize] = thread.clock,
            Step::Mark { slot, .. } => return slots[slot as usize] = later(slots[slot as usize], thread.clock),
            Step::Depend { slot } | Step::Resume { slot, .. } => (later(thread.clock, slots[slot as usize]), true),
            Step::Restart { slot } => (slots[slot as usize], true),
            Step::Sample { .. }
            | Step::Count { .. }
            | Step::Ready { .. }
            | Step::Charge { .. }
            | Step::Stops { .. }
            | Step::Starts { .. } => return,
        };
        thread.clock = clock;
        if is_needed {
            thread.needed_until = clock;
        }
    })?;
    let mut end = Lanes::default();
    let tracks = Vec::from_iter(findings.essential(catalog));
    for process in tracks.chunk_by(|a, b| catalog[a.location].process == catalog[b.location].process) {
        let first_ends = process[0].life.end;
        for (index, track) in process.iter().enumerate() {
            let thread = threads.of(track.location);
            let is_cut_off = !track.role.is_measured() || (index > 0 && track.life.end == first_ends);
            end = later(end, if is_cut_off { thread.needed_until } else { thread.clock });
        }
    }
    Ok(end)
}
