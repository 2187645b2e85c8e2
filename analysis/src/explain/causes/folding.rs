//! Folds the costs of many call paths into a few causes.

use tracemill_model::{Catalog, Language, PathId};
use tracemill_sdk::Nature;

/// From the leaves up, a path becomes a cause once what no deeper cause has taken reaches such a share of the whole.
const THRESHOLDS: [f64; 3] = [0.15, 0.05, 0.01];

/// By path, the cause that takes its time, if any.
pub fn fold(catalog: &Catalog, amounts: impl Iterator<Item = (PathId, f64)>, whole: f64) -> Vec<Option<PathId>> {
    let count = catalog.paths.len();
    let parent = |index: usize| catalog.paths[index].parent.index();
    let state = |index: usize| catalog.paths[index].state.map(|state| &catalog[state]);
    let authors = super::authors::of_paths(catalog);
    // The inner functions of a stripped library are known by the one that it exports.
    let mut is_under_export = vec![false; count];
    for index in 1..count {
        is_under_export[index] = state(index).zip(state(parent(index))).is_some_and(|(callee, caller)| {
            let is_inner = callee.object.contains(".so") && callee.object == caller.object && callee.role.is_nameless;
            is_inner && (is_under_export[parent(index)] || !caller.role.is_nameless)
        });
    }
    // So are those of a stripped command by its name, and all of one that stands out from others of its kind.
    let mut is_under_command = vec![false; count];
    let mut is_in_outlier = vec![false; count];
    for index in 1..count {
        let caller = state(parent(index)).map(|caller| caller.role);
        is_in_outlier[index] =
            is_in_outlier[parent(index)] || caller.is_some_and(|caller| caller.nature == Nature::OutlyingCommand);
        is_under_command[index] = state(index).is_some_and(|callee| callee.role.is_nameless)
            && (is_under_command[parent(index)] || caller.is_some_and(|caller| caller.is_command()));
    }
    // That a program is Python says nothing of what it did.
    let mut is_interpreter = vec![false; count];
    for index in (1..count).filter(|&index| state(index).is_some_and(|state| state.role.language == Language::Python)) {
        is_interpreter[parent(index)] |=
            state(parent(index)).is_some_and(|caller| caller.role.nature == Nature::Command);
    }
    let is_merged = |index: usize| {
        is_under_export[index]
            || is_under_command[index]
            || is_interpreter[index]
            || is_in_outlier[index]
            || authors[index].is_merged
    };
    // These stand for no code in particular, and only take what nothing below them does.
    let is_vague = |index: usize| is_placeholder(catalog, index) || authors[index].is_library;

    let mut own = vec![0.0; count];
    amounts.for_each(|(path, amount)| own[path.index()] += amount);
    let mut is_cause = vec![false; count];
    let last = THRESHOLDS[THRESHOLDS.len() - 1];
    for (threshold, allows_vague) in THRESHOLDS.map(|threshold| (threshold, false)).into_iter().chain([(last, true)]) {
        let mut left = own.clone();
        for index in (0..count).rev() {
            let may_be_cause = !is_merged(index) && (allows_vague || !is_vague(index));
            // A placeholder is not named for its callees' sake.
            let amount = if is_placeholder(catalog, index) { own[index] } else { left[index] };
            // However short a start is, it is no part of the function that has the imports.
            let is_start = state(index).is_some_and(|state| state.role.is_start);
            is_cause[index] |= may_be_cause && amount > 0.0 && (amount >= threshold * whole || is_start);
            if !is_cause[index] && index > 0 {
                left[parent(index)] += left[index];
            }
        }
        // What a cause has taken is its own for good, so no later and deeper cause takes from it.
        let mut is_taken = is_cause.clone();
        for index in 1..count {
            is_taken[index] |= is_taken[parent(index)] && !is_placeholder(catalog, parent(index));
        }
        own.iter_mut().zip(is_taken).filter(|path| path.1).for_each(|path| *path.0 = 0.0);
    }
    let mut causes = vec![None; count];
    for index in 0..count {
        let inherited =
            causes[parent(index)].filter(|cause: &PathId| index > 0 && !is_placeholder(catalog, cause.index()));
        causes[index] = is_cause[index].then_some(PathId(index as u32)).or(inherited);
    }
    causes
}

/// The root, or a background state: as a cause it has its own time only.
pub fn is_placeholder(catalog: &Catalog, index: usize) -> bool {
    catalog.paths[index].state.is_none_or(|state| catalog[state].background && !catalog[state].role.is_command())
}
