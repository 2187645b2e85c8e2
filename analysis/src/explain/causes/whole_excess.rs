//! The functions that are nearly all excess: the late thread ran them, and those who waited for it did not.
//!
//! Such a function is one cause, however many callees share its time, since whoever fixes it will fix it as a whole.

use super::costs::{Costs, NEARLY_ALL};
use super::excess::Runs;
use super::folding::{Folding, is_placeholder};
use crate::explain::items::Item;
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_model::{Catalog, PathId, StateInfo};
use tracemill_sdk::{Class, Location, Nature, State};

/// This share of its time must come before a wait.
const MOSTLY: f64 = 0.8;
/// A function that has this share of its threads' time, and leaves as much of its own to one callee, only leads there.
const ALL: f64 = 0.98;

/// Of a path and all beneath it.
#[derive(Clone, Copy, Default)]
struct Totals {
    time: f64,
    as_releaser: f64,
    as_waiter: f64,
    lateness: f64,
    holding: f64,
    /// Its threads meet others in it, so it is a part of the program's structure, and no piece of work.
    synchronises: bool,
}

impl Totals {
    fn add(&mut self, more: Self) {
        self.time += more.time;
        self.as_releaser += more.as_releaser;
        self.as_waiter += more.as_waiter;
        self.lateness += more.lateness;
        self.holding += more.holding;
        self.synchronises |= more.synchronises;
    }

    fn is_nearly_all_excess(&self) -> bool {
        self.as_releaser - self.as_waiter >= NEARLY_ALL * self.as_releaser
            && self.as_releaser >= MOSTLY * self.time
            && self.lateness > self.holding
            && !self.synchronises
    }
}

/// By path. All else is by item.
pub fn paths(folding: &Folding, items: &[Item], runs: &[Runs], costs: &Costs) -> Vec<bool> {
    let catalog = folding.catalog;
    let mut by_path = vec![Totals::default(); catalog.paths.len()];
    for (index, (item, runs)) in items.iter().zip(runs).enumerate().skip(1) {
        let is_meeting = |state: &StateInfo| state.class == Class::Wait && state.role.nature != Nature::Blocks;
        by_path[item.path.index()].add(Totals {
            time: runs.time,
            as_releaser: runs.as_releaser,
            as_waiter: runs.as_waiter,
            lateness: costs.of_lateness[index],
            holding: costs.of_holding[index],
            synchronises: catalog[item.path].state.is_some_and(|state| is_meeting(&catalog[state]))
                && !item.is_lock_wait,
        });
    }
    let mut of_largest_callee = vec![0.0f64; by_path.len()];
    for (index, path) in catalog.paths.iter().enumerate().skip(1).rev() {
        let own = by_path[index];
        by_path[path.parent.index()].add(own);
        // A library's function, such as an iterator's, only passes on to the program's own.
        let callee = if folding.is_own_function(PathId(index as u32)) { own.time } else { of_largest_callee[index] };
        of_largest_callee[path.parent.index()] = of_largest_callee[path.parent.index()].max(callee);
    }
    // The same function may be common work under other callers, as it is between threads that start in different functions.
    let mut by_function = FxHashMap::<Option<State>, Totals>::default();
    for (path, &totals) in catalog.paths.iter().zip(&by_path) {
        by_function.entry(path.state).or_default().add(totals);
    }

    let is_trunk = trunks(catalog, &by_path, &of_largest_callee, &times_of_threads(catalog, items, runs));
    let is_whole = |(index, path): (usize, &tracemill_model::PathInfo)| {
        folding.is_own_function(PathId(index as u32))
            && !is_trunk[index]
            && path.state.is_some_and(|state| !catalog[state].role.is_construct && !catalog[state].role.is_nameless)
            && by_function[&path.state].is_nearly_all_excess()
    };
    catalog.paths.iter().enumerate().map(is_whole).collect()
}

/// By path, the whole time of the threads that run it, whatever they ran.
fn times_of_threads(catalog: &Catalog, items: &[Item], runs: &[Runs]) -> Vec<f64> {
    let mut by_thread = FxHashMap::<Location, f64>::default();
    for (item, runs) in items.iter().zip(runs).skip(1) {
        *by_thread.entry(item.location).or_default() += runs.time;
    }
    let mut by_path = vec![0.0; catalog.paths.len()];
    let mut counted = FxHashSet::default();
    for item in items.iter().skip(1) {
        let mut path = item.path;
        while path != PathId::ROOT && counted.insert((item.location, path)) {
            by_path[path.index()] += by_thread[&item.location];
            path = catalog[path].parent;
        }
    }
    by_path
}

/// By path, whether it is all that its threads do, as `main` is. To name that would say nothing.
fn trunks(catalog: &Catalog, totals: &[Totals], of_largest_callee: &[f64], of_threads: &[f64]) -> Vec<bool> {
    let mut is_above_functions = vec![true; totals.len()];
    let mut is_trunk = vec![true; totals.len()];
    for (index, path) in catalog.paths.iter().enumerate().skip(1) {
        let parent = path.parent.index();
        let is_no_function =
            is_placeholder(catalog, index) || path.state.is_some_and(|state| catalog[state].role.is_command());
        is_above_functions[index] = is_above_functions[parent] && is_no_function;
        let time = totals[index].time;
        let only_leads = time >= ALL * of_threads[index] && of_largest_callee[index] >= ALL * time;
        is_trunk[index] = is_above_functions[parent] || only_leads;
    }
    is_trunk
}
