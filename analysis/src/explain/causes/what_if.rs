//! The scenarios that are replayed.

use super::folding::is_placeholder;
use super::replay::Scenario;
use super::surplus::peer_of;
use crate::explain::items::{Item, Items};
use crate::explain::runtimes::Starts;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use tracemill_model::function_names::without_parameters;
use tracemill_model::{Catalog, OptionError, PathId};
use tracemill_sdk::{Class, Location, State};
use wildmatch::WildMatch;

/// `GLOB=FACTOR`: every call path with a frame that matches takes that many times as long.
#[derive(Clone, Debug)]
pub struct WhatIf {
    glob: WildMatch,
    factor: f32,
}

impl FromStr for WhatIf {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (glob, factor) = text.rsplit_once('=').ok_or("write it as GLOB=FACTOR, as in 'regrid*=0.5'")?;
        let factor = factor.trim().parse().ok().filter(|factor| (0.0..=1e6).contains(factor));
        let factor = factor.ok_or("the factor is a number from 0 to a million: 0.5 halves the time")?;
        Ok(Self { glob: WildMatch::new(glob.trim()), factor })
    }
}

impl fmt::Display for WhatIf {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.glob, self.factor)
    }
}

/// What is taken out of the run to find the gain of a cause.
pub struct Removal {
    pub path: PathId,
    /// Without one, it is taken out everywhere.
    pub delay: Option<RankDelay>,
}

/// A cause is taken out on the ranks that it delays, so that the others set the pace. That cannot gain more than the delay.
pub struct RankDelay {
    /// As [`peer_of`] gives them.
    pub peers: BTreeSet<Location>,
    /// In nanoseconds, over all of them.
    pub time: f64,
}

/// All of them together. `ran` says by path whether any time was spent there.
pub fn asked_for(catalog: &Catalog, items: &Items, all: &[WhatIf], ran: &[bool]) -> Result<Scenario, OptionError> {
    let mut scenario = vec![1.0; items.all.len()];
    for what_if in all {
        let fits = |name: &str| what_if.glob.matches(name) || what_if.glob.matches(&without_parameters(name));
        let states = Vec::from_iter(catalog.states.iter().map(|state| fits(&state.name)));
        let matched = with_callees(catalog, |path| catalog[path].state.is_some_and(|state| states[state.index()]));
        if !matched.iter().zip(ran).any(|(&matches, &ran)| matches && ran) {
            let cause = "no function or state of that name ran in the window; --stats=functions lists them";
            return Err(OptionError(format!("--what-if {what_if} matches nothing: {cause}")));
        }
        for (factor, item) in scenario.iter_mut().zip(&items.all) {
            *factor *= if matched[item.path.index()] { what_if.factor } else { 1.0 };
        }
    }
    Ok(scenario)
}

/// A cause takes no time, and neither does anything that it calls.
pub fn without(catalog: &Catalog, items: &Items, cause: &Removal) -> Scenario {
    let removed = match is_placeholder(catalog, cause.path.index()) {
        true => (0..catalog.paths.len()).map(|index| index == cause.path.index()).collect(),
        false => with_callees(catalog, |path| path == cause.path),
    };
    // The imports that a function makes are a cause of their own.
    let mut starts = Starts::default();
    let is_start = starts.of(catalog, cause.path).is_some();
    let mut is_removed = |item: &Item| {
        if !is_start && starts.of(catalog, item.path).is_some() {
            return false;
        }
        let is_on_rank =
            cause.delay.as_ref().is_none_or(|delay| delay.peers.contains(&peer_of(catalog, item.location)));
        removed[item.path.index()] && is_on_rank && !item.is_queue_overhead
    };
    items.all.iter().map(|item| if is_removed(item) { 0.0 } else { 1.0 }).collect()
}

/// POP's ideal network: nothing but work and waiting takes time.
pub fn without_overhead(catalog: &Catalog, items: &Items) -> Scenario {
    let is_work = |state: State| catalog[state].class == Class::Work;
    let takes_time = |item: &Item| !item.is_queue_overhead && catalog[item.path].state.is_none_or(is_work);
    items.all.iter().map(|item| if takes_time(item) { 1.0 } else { 0.0 }).collect()
}

fn with_callees(catalog: &Catalog, is_chosen: impl Fn(PathId) -> bool) -> Vec<bool> {
    let mut chosen = vec![false; catalog.paths.len()];
    for (index, path) in catalog.paths.iter().enumerate() {
        chosen[index] = chosen[path.parent.index()] || is_chosen(PathId(index as u32));
    }
    chosen
}
