//! The callees that have most of a cause's cost.

use super::folding::Folding;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracemill_model::{Catalog, Language, PathId};
use tracemill_sdk::{CallPath, Nanos, State};

const MOST_CALLEES: usize = 3;
/// A callee that leaves this share of its cost to one of its own is known by that one, unless other callees run it too.
const PASSES_ON: f64 = 0.97;

/// The frames of a path beneath a cause, outermost first, and its cost.
#[derive(Clone, Copy)]
struct Branch<'a> {
    frames: &'a [PathId],
    cost: Nanos,
}

fn cost_of(branches: &[Branch]) -> Nanos {
    branches.iter().fold(0, |sum, branch| sum.saturating_add(branch.cost))
}

/// A wrapper is known by the function that it leads to.
fn frames_beneath(catalog: &Catalog, cause: Option<State>, path: PathId) -> Vec<PathId> {
    let outwards = std::iter::successors(Some(path), |&path| Some(catalog[path].parent));
    let mut frames = Vec::from_iter(outwards.take_while(|&path| path != PathId::ROOT && catalog[path].state != cause));
    frames.reverse();
    let role = |path: &PathId| catalog[*path].state.map(|state| catalog[state].role).unwrap_or_default();
    let is_wrapped = |path: &PathId| role(path).language == Language::Python && !role(path).is_wrapper;
    if frames.first().is_some_and(|first| role(first).is_wrapper) {
        frames.drain(..frames.iter().position(is_wrapped).unwrap_or(0));
    }
    frames
}

/// Those that begin with one function go together, and the dearest come first.
fn by_function<'a>(catalog: &Catalog, branches: impl Iterator<Item = Branch<'a>>) -> Vec<Vec<Branch<'a>>> {
    let mut groups = BTreeMap::<Option<State>, Vec<Branch>>::new();
    for branch in branches.filter(|branch| !branch.frames.is_empty()) {
        groups.entry(catalog[branch.frames[0]].state).or_default().push(branch);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_cached_key(|group| Reverse(cost_of(group)));
    groups
}

/// The dearest first, each with its part of the cost. A function that has no name is left out.
pub fn largest(folding: &Folding, cause: PathId, cost_by_path: &BTreeMap<PathId, Nanos>) -> Vec<(CallPath, Nanos)> {
    let catalog = folding.catalog;
    let frames = Vec::from_iter(cost_by_path.keys().map(|&path| frames_beneath(catalog, catalog[cause].state, path)));
    let branches = frames.iter().zip(cost_by_path.values()).map(|(frames, &cost)| Branch { frames, cost });
    let is_nameless = |path: PathId| catalog[path].state.is_some_and(|state| catalog[state].role.is_nameless);
    let mut callees = Vec::new();
    let mut groups = by_function(catalog, branches);
    groups.truncate(MOST_CALLEES);
    let runs = |group: &[Branch], function: PathId| {
        group.iter().flat_map(|branch| branch.frames).any(|&frame| catalog[frame].state == catalog[function].state)
    };
    for mut group in groups.iter().cloned() {
        let least = PASSES_ON * cost_of(&group) as f64;
        loop {
            let beneath = group.iter().map(|branch| Branch { frames: &branch.frames[1..], ..*branch });
            let Some(next) = by_function(catalog, beneath).into_iter().next() else { break };
            let callee = next[0].frames[0];
            let is_common = groups.iter().filter(|group| runs(group, callee)).count() > 1;
            if (cost_of(&next) as f64) < least || is_common || !folding.is_own_function(callee) || is_nameless(callee) {
                break;
            }
            group = next;
        }
        let callee = group[0].frames[0];
        if !is_nameless(callee) {
            callees.push((catalog[callee].names.clone(), cost_of(&group)));
        }
    }
    callees
}
