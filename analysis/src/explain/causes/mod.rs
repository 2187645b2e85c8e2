//! What made threads late, and what fixing it would gain.
//!
//! ```text
//! steps ─► excess ─► costs ─► folding ─► rows ─► replay
//!          backwards,  of each    into a few       forwards, with each
//!          by site     path       causes           cause taken out
//! ```

mod authors;
mod callees;
mod costs;
mod course;
mod excess;
mod folding;
mod occurrences;
mod patterns;
mod pools;
mod replay;
mod rows;
mod steps;
mod surplus;
mod twins;
mod what_if;
mod whole_excess;

pub use folding::{Folding, Unit, is_placeholder};
pub use steps::{Brevity, Counter, CounterId, Mark, Release, Steps};
pub use what_if::WhatIf;

use super::Findings;
use super::result::{Causes, Harm, Prediction};
use super::runtimes::Gil;
use pools::Pools;
use std::io;
use tracemill_model::{Catalog, OptionError};
use tracemill_sdk::Nanos;

#[derive(Default)]
pub struct Found {
    pub causes: Causes,
    pub prediction: Option<Prediction>,
    /// How much shorter the window would be if there were no overhead, in nanoseconds.
    pub gain_without_overhead: Option<f64>,
    /// Likewise, if the work spent no time in the kernel.
    pub gain_without_kernel: f64,
    /// The part of that which is for page faults and for freeing memory.
    pub gain_without_faults: f64,
    /// By item, its time in nanoseconds.
    pub times: Vec<f64>,
    /// By item, the time of idle cores that it cost.
    pub of_idle_cores: Vec<Nanos>,
}

/// What the work that is left without a cause allows it to gain, in nanoseconds.
struct WorkLeft {
    /// It has to fit the cores of the machine.
    most_gain: f64,
    /// A pool may spread it over all the cores that it uses.
    gain_if_shared_anew: Option<f64>,
}

/// The replay gives each thread a core of its own, and keeps its tasks on it. `times` is by item.
fn work_left(catalog: &Catalog, findings: &Findings, times: &[f64], removal: &what_if::Removal) -> WorkLeft {
    let Some(occupancy) = &findings.occupancy else {
        return WorkLeft { most_gain: f64::MAX, gain_if_shared_anew: None };
    };
    let factors = what_if::without(catalog, &findings.items, removal);
    let mut is_listed = findings.having(|_| true);
    let mut work = 0.0;
    let mut kept = 0.0;
    for ((item, time), factor) in findings.items.all.iter().zip(times).zip(factors).skip(1) {
        if item.is_work(catalog) && *is_listed.of(item.location) {
            work += time;
            kept += time * f64::from(factor);
        }
    }
    // Where threads had to share cores, their time is more than that of the cores.
    let left = kept * (occupancy.occupied() as f64 / work).min(1.0);
    let gain_on = |cores: usize| ((findings.window.end - findings.window.start) as f64 - left / cores as f64).max(0.0);
    let machine = occupancy.available.map(|cores| cores.max(occupancy.cores));
    // Cores that are idle for other reasons stay so, which limits the gain to the work that is gone.
    let gain_if_shared_anew = Some(gain_on(occupancy.cores).min(work - kept));
    WorkLeft { most_gain: machine.map_or(f64::MAX, gain_on), gain_if_shared_anew }
}

/// The outer error is the user's, and the inner one the temporary file's.
pub fn find(
    folding: &Folding,
    findings: &mut Findings,
    mut steps: Steps,
    what_if: &[WhatIf],
    duration: Nanos,
    for_page: bool,
) -> Result<io::Result<Found>, OptionError> {
    let catalog = folding.catalog;
    let pools = Pools::new(catalog, &steps, &mut findings.items);
    let excesses = match excess::sum(&mut steps, &findings.items, &pools) {
        Ok(excesses) => excesses,
        Err(error) => return Ok(Err(error)),
    };
    let costs = costs::share_out(catalog, &mut findings.items, &steps, &excesses);
    let times = Vec::from_iter(excesses.runs.iter().map(|runs| runs.time));
    let gil = Gil::new(catalog, findings, &times);
    let (mut causes, removals) = rows::gather(folding, findings, &costs, &excesses.runs, &gil);
    causes.lost_dependencies = steps.lost_dependencies;
    if let Err(error) =
        course::find(catalog, findings, &mut steps, &pools, (&mut causes.ranked, &removals), causes.workers)
    {
        return Ok(Err(error));
    }
    if for_page
        && let Err(error) = occurrences::find(catalog, findings, &mut steps, &pools, &mut causes.ranked, &removals)
    {
        return Ok(Err(error));
    }

    let mut ran = vec![false; catalog.paths.len()];
    for (item, &time) in findings.items.all.iter().zip(&times) {
        ran[item.path.index()] |= time > 0.0;
    }
    for (_, path, account) in findings.accounts.owned() {
        ran[path.index()] |= account.waited() > 0 || account.uncounted() > 0 || account.direct > 0;
    }
    let items = &findings.items;
    let asked_for = what_if::asked_for(catalog, items, what_if, &ran)?;
    // The replay would let threads run Python side by side, wherever they had not met at the GIL.
    let length = (findings.window.end - findings.window.start) as f64;
    let within_gil = |gain: f64, factors: &[f32]| {
        let changed = times.iter().zip(factors).map(|(time, &factor)| time * f64::from(factor));
        let [before, after] = [
            gil.shortest_run(catalog, &items.all, times.iter().copied()),
            gil.shortest_run(catalog, &items.all, changed),
        ];
        if after > 0.0 { gain.min(length.max(before) - after) } else { gain }
    };
    let without_kernel = what_if::without_kernel(catalog, items, &times, |_| true);
    let without_faults = what_if::without_kernel(catalog, items, &times, |item| item.is_in_kernel_for_memory(catalog));
    let scenarios =
        [what_if::without_overhead(catalog, items), asked_for.clone(), without_kernel, without_faults].into_iter();
    let scenarios = scenarios.chain(removals.iter().map(|cause| what_if::without(catalog, items, cause)));
    Ok(replay::gains(catalog, findings, &mut steps, &pools, scenarios).map(|gains| {
        let shortened = |length: Nanos, gain: f64| length.saturating_add_signed(-gain.round() as i64);
        for ((cause, removal), &gain) in causes.ranked.iter_mut().zip(&removals).zip(&gains[4..]) {
            let gain = removal.delay.as_ref().map_or(gain, |delay| gain.min(delay.time));
            let left = work_left(catalog, findings, &times, removal);
            let factors = what_if::without(catalog, items, removal);
            cause.gain = Some(within_gil(gain.min(left.most_gain), &factors).round() as Nanos);
            // Shared evenly, it would make nobody wait, and each worker would get its part of that time back.
            let can_be_shared =
                cause.is_work && !cause.is_idle && !cause.needs_gil && cause.harm != Some(Harm::IdleDevice);
            cause.even_gain = cause.gain.min(Some(cause.cost / causes.workers.max(1))).filter(|_| can_be_shared);
            cause.gain_if_shared_anew =
                left.gain_if_shared_anew.map(|gain| within_gil(gain, &factors).round() as Nanos);
        }
        let scenario = Vec::from_iter(what_if.iter().map(WhatIf::to_string)).join(", ");
        let predicted = shortened(duration, within_gil(gains[1], &asked_for));
        Found {
            causes,
            prediction: (!what_if.is_empty()).then_some(Prediction { scenario, duration, predicted }),
            gain_without_overhead: Some(gains[0]),
            gain_without_kernel: gains[2],
            gain_without_faults: gains[3],
            times: times.clone(),
            of_idle_cores: costs.of_idle_cores.iter().map(|cost| cost.round() as Nanos).collect(),
        }
    }))
}
