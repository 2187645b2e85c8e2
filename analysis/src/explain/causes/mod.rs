//! What made threads late, and what fixing it would gain.
//!
//! ```text
//! steps ─► excess ─► costs ─► folding ─► rows ─► replay
//!          backwards,  of each    into a few       forwards, with each
//!          by site     path       causes           cause taken out
//! ```

mod costs;
mod excess;
mod folding;
mod occurrences;
mod pools;
mod replay;
mod rows;
mod steps;
mod surplus;
mod twins;
mod what_if;

pub use folding::{fold, is_placeholder};
pub use steps::{Mark, Release, Steps};
pub use what_if::WhatIf;

use super::Findings;
use super::result::{Causes, Prediction};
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
    /// By item, its time in nanoseconds.
    pub times: Vec<f64>,
}

/// The outer error is the user's, and the inner one the temporary file's.
pub fn find(
    catalog: &Catalog,
    findings: &mut Findings,
    mut steps: Steps,
    what_if: &[WhatIf],
    duration: Nanos,
    for_page: bool,
) -> Result<io::Result<Found>, OptionError> {
    let pools = Pools::new(catalog, &steps, &mut findings.items);
    let excesses = match excess::sum(&mut steps, &findings.items, &pools) {
        Ok(excesses) => excesses,
        Err(error) => return Ok(Err(error)),
    };
    let costs = costs::share_out(catalog, &mut findings.items, &steps, &excesses);
    let (mut causes, removals) = rows::gather(catalog, findings, &costs, &excesses.runs, excesses.idle);
    causes.lost_dependencies = steps.lost_dependencies;
    if for_page
        && let Err(error) = occurrences::find(catalog, findings, &mut steps, &pools, &mut causes.ranked, &removals)
    {
        return Ok(Err(error));
    }
    let times = Vec::from_iter(excesses.runs.iter().map(|runs| runs.time));

    let mut ran = vec![false; catalog.paths.len()];
    for (item, &time) in findings.items.all.iter().zip(&times) {
        ran[item.path.index()] |= time > 0.0;
    }
    for (_, path, account) in findings.accounts.owned() {
        ran[path.index()] |= account.waited() > 0 || account.uncounted() > 0 || account.direct > 0;
    }
    let items = &findings.items;
    let asked_for = what_if::asked_for(catalog, items, what_if, &ran)?;
    let scenarios = [what_if::without_overhead(catalog, items), asked_for].into_iter();
    let scenarios = scenarios.chain(removals.iter().map(|cause| what_if::without(catalog, items, cause)));
    Ok(replay::gains(catalog, findings, &mut steps, &pools, scenarios).map(|gains| {
        let shortened = |length: Nanos, gain: f64| length.saturating_add_signed(-gain.round() as i64);
        for ((cause, removal), &gain) in causes.ranked.iter_mut().zip(&removals).zip(&gains[2..]) {
            let gain = removal.delay.as_ref().map_or(gain, |delay| gain.min(delay.time));
            cause.gain = Some(gain.round() as Nanos);
        }
        let scenario = Vec::from_iter(what_if.iter().map(WhatIf::to_string)).join(", ");
        Found {
            causes,
            prediction: (!what_if.is_empty()).then(|| Prediction {
                scenario,
                duration,
                predicted: shortened(duration, gains[1]),
            }),
            gain_without_overhead: Some(gains[0]),
            times,
        }
    }))
}
