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
mod twins;
mod what_if;

pub use folding::{fold, is_library, is_placeholder};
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
    /// The length of the window if there were no overhead.
    pub ideal_length: Option<Nanos>,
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
    let (mut causes, paths) = rows::gather(catalog, findings, &costs, &excesses.roles, excesses.idle);
    causes.lost_dependencies = steps.lost_dependencies;
    if for_page && let Err(error) = occurrences::find(catalog, findings, &mut steps, &pools, &mut causes.ranked, &paths)
    {
        return Ok(Err(error));
    }
    let times = Vec::from_iter(excesses.roles.iter().map(|role| role.time));

    let mut ran = vec![false; catalog.paths.len()];
    findings.items.all.iter().zip(&times).for_each(|(item, &time)| ran[item.path.index()] |= time > 0.0);
    findings
        .accounts
        .owned()
        .for_each(|(_, path, account)| ran[path.index()] |= account.waited() > 0 || account.direct > 0);
    let asked_for = what_if::asked_for(catalog, what_if, &ran)?;
    let scenarios = [what_if::without_overhead(catalog), asked_for].into_iter();
    let scenarios = scenarios.chain(paths.iter().map(|&path| what_if::without(catalog, path)));
    Ok(replay::gains(catalog, findings, &mut steps, &pools, scenarios).map(|gains| {
        let shortened = |length: Nanos, gain: f64| length.saturating_add_signed(-gain.round() as i64);
        causes.ranked.iter_mut().zip(&gains[2..]).for_each(|(cause, gain)| cause.gain = Some(gain.round() as Nanos));
        let scenario = Vec::from_iter(what_if.iter().map(WhatIf::to_string)).join(", ");
        Found {
            causes,
            prediction: (!what_if.is_empty()).then(|| Prediction {
                scenario,
                duration,
                predicted: shortened(duration, gains[1]),
            }),
            ideal_length: Some(shortened(findings.window.end - findings.window.start, gains[0])),
            times,
        }
    }))
}
