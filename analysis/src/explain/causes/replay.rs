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
use tracemill_sdk::{Class, Location, PerLocation};

const LANES: usize = 8;

type Lanes = [f64; LANES];

/// By path, the factor of its time.
pub type Scenario = Vec<f32>;

#[derive(Clone, Copy, Default)]
struct Thread {
    clock: Lanes,
    /// The clock after its last work or dependency. Unless it is the first of its process, nobody needs it after that.
    needed_until: Lanes,
}

fn later(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
}

/// How much shorter each scenario makes the window, in nanoseconds.
pub fn gains(
    catalog: &Catalog,
    findings: &Findings,
    steps: &mut Steps,
    pools: &Pools,
    mut scenarios: impl Iterator<Item = Scenario>,
) -> io::Result<Vec<f64>> {
    let mut gains = Vec::new();
    loop {
        let batch = Vec::from_iter(scenarios.by_ref().take(LANES - 1));
        if batch.is_empty() {
            return Ok(gains);
        }
        // The last lane is the run as it was.
        let ends = replay(catalog, findings, steps, pools, &batch)?;
        gains.extend(ends[..batch.len()].iter().map(|end| ends[LANES - 1] - end));
    }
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
        let path = items[item as usize].path.index();
        std::array::from_fn(|lane| batch.get(lane).filter(|_| item != UNATTRIBUTED).map_or(1.0, |of| of[path].into()))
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
        let advanced =
            |time: u64, factors: &Lanes| std::array::from_fn(|lane| thread.clock[lane] + time as f64 * factors[lane]);
        let mut is_needed = true;
        thread.clock = match Step::decode(entry) {
            Step::Run { item, time, .. } => {
                is_needed = by_item[item as usize].1;
                advanced(time, &by_item[item as usize].0)
            }
            Step::RunPooled { group, time } => {
                is_needed = pools.item_without_samples(group).is_none();
                advanced(time, &by_group[group as usize])
            }
            Step::Mark { slot, fresh } => {
                let slot = &mut slots[slot as usize];
                *slot = if fresh { thread.clock } else { later(*slot, thread.clock) };
                return;
            }
            Step::Depend { slot } | Step::Resume { slot, .. } => later(thread.clock, slots[slot as usize]),
            Step::Restart { slot } => slots[slot as usize],
            Step::Sample { .. } | Step::Charge { .. } => return,
        };
        if is_needed {
            thread.needed_until = thread.clock;
        }
    })?;
    let mut end = Lanes::default();
    for process in findings.threads.chunk_by(|a, b| catalog[a.0].process == catalog[b.0].process) {
        let first_ends = process[0].1.end;
        for (index, (location, life)) in process.iter().enumerate() {
            let thread = threads.of(*location);
            end = later(end, if index > 0 && life.end == first_ends { thread.needed_until } else { thread.clock });
        }
    }
    Ok(end)
}
