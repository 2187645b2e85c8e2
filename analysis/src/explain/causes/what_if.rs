//! The scenarios that are replayed.

use super::replay::Scenario;
use super::surplus::peer_of;
use crate::explain::items::{Item, Items};
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use tracemill_model::function_names::{short_spellings, without_parameters};
use tracemill_model::{Catalog, OptionError, PathId, StateInfo};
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
    /// All that count for it. The other causes beneath it are not among them.
    pub paths: BTreeSet<PathId>,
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
        let matching = |spellings: fn(&str) -> Vec<String>| {
            let fits = |state: &StateInfo| spellings(&state.name).iter().any(|name| what_if.glob.matches(name));
            let states = Vec::from_iter(catalog.states.iter().map(fits));
            let matched = with_callees(catalog, |path| catalog[path].state.is_some_and(|state| states[state.index()]));
            matched.iter().zip(ran).any(|(&matches, &ran)| matches && ran).then_some(matched)
        };
        // A short spelling only counts where no name fits in full, so that `solve` need not mean `Mesh::solve` too.
        let Some(matched) = matching(full_spellings).or_else(|| matching(short_spellings)) else {
            return Err(matches_nothing(catalog, what_if, ran));
        };
        for (factor, item) in scenario.iter_mut().zip(&items.all) {
            *factor *= if matched[item.path.index()] { what_if.factor } else { 1.0 };
        }
    }
    Ok(scenario)
}

fn full_spellings(name: &str) -> Vec<String> {
    vec![name.into(), without_parameters(name)]
}

fn matches_nothing(catalog: &Catalog, what_if: &WhatIf, ran: &[bool]) -> OptionError {
    /// Of Jaro's similarity, from 0 to 1.
    const ALIKE: f64 = 0.8;
    let mut has_run = ran.to_vec();
    for (index, path) in catalog.paths.iter().enumerate().rev() {
        has_run[path.parent.index()] |= has_run[index];
    }
    let states = catalog.paths.iter().zip(has_run).filter_map(|(path, has_run)| path.state.filter(|_| has_run));
    let wanted = what_if.glob.to_string().replace(['*', '?'], "").to_lowercase();
    let likeness = |name: &str| {
        let spellings = short_spellings(name).into_iter();
        spellings.map(|spelling| strsim::jaro(&wanted, &spelling.to_lowercase())).fold(0.0, f64::max)
    };
    let names = BTreeSet::from_iter(states.map(|state| without_parameters(&catalog[state].name)));
    let nearest = names.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = match nearest {
        Some((likeness, name)) if likeness >= ALIKE => format!("the nearest is {name}, and "),
        _ => String::new(),
    };
    let cause = "no function or state of that name ran in the window";
    OptionError(format!("--what-if {what_if} matches nothing: {cause}; {hint}--stats=functions lists them"))
}

/// A cause takes no time.
pub fn without(catalog: &Catalog, items: &Items, cause: &Removal) -> Scenario {
    let is_removed = |item: &Item| {
        let is_on_rank =
            cause.delay.as_ref().is_none_or(|delay| delay.peers.contains(&peer_of(catalog, item.location)));
        cause.paths.contains(&item.path) && is_on_rank && !item.is_queue_overhead
    };
    items.all.iter().map(|item| if is_removed(item) { 0.0 } else { 1.0 }).collect()
}

/// The work spends no time in the kernel, in the items that `counts` picks. `times` is by item.
pub fn without_kernel(catalog: &Catalog, items: &Items, times: &[f64], counts: impl Fn(&Item) -> bool) -> Scenario {
    let factor = |(item, &time): (&Item, &f64)| match item.is_work(catalog) && time > 0.0 && counts(item) {
        true => (1.0 - item.in_kernel as f64 / time).max(0.0) as f32,
        false => 1.0,
    };
    items.all.iter().zip(times.iter().chain(std::iter::repeat(&0.0))).map(factor).collect()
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
