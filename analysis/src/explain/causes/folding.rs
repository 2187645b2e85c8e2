//! Folds the costs of many call paths into a few causes, and their times into functions.

use super::authors::{self, Authorship};
use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, Language, PathId};
use tracemill_sdk::{Nature, State};

/// From the leaves up, a path becomes a cause once what no deeper cause has taken reaches such a share of the whole.
const THRESHOLDS: [f64; 3] = [0.15, 0.05, 0.01];

/// What one cause is.
#[derive(Clone, Copy)]
pub enum Unit<'a> {
    /// A function, whoever called it. Nothing beneath a path that `is_whole` becomes a cause by itself.
    Function { is_whole: &'a [bool] },
    /// One call path. In a profile of a GPU's host, the name of an operator or of a compiled graph stands for other work under
    /// each caller.
    Path,
}

impl Unit<'_> {
    /// It is the same for the paths that are one cause.
    fn key(self, catalog: &Catalog, path: PathId) -> (Option<State>, Option<PathId>) {
        (catalog[path].state, matches!(self, Self::Path).then_some(path))
    }
}

pub struct Folding<'a> {
    pub catalog: &'a Catalog,
    /// These two are by path. One that is merged is only named as part of a caller.
    authors: Vec<Authorship>,
    is_merged: Vec<bool>,
}

fn merged_paths(catalog: &Catalog, authors: &[Authorship]) -> Vec<bool> {
    let count = catalog.paths.len();
    let parent = |index: usize| catalog.paths[index].parent.index();
    let state = |index: usize| catalog.paths[index].state.map(|state| &catalog[state]);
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
    (0..count).map(is_merged).collect()
}

impl<'a> Folding<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let authors = authors::of_paths(catalog);
        Self { catalog, is_merged: merged_paths(catalog, &authors), authors }
    }

    /// These stand for no code in particular, and only take what nothing below them does.
    fn is_vague(&self, index: usize) -> bool {
        is_placeholder(self.catalog, index) || self.authors[index].is_library
    }

    /// Whether a path ends in a function that the user wrote, or at least knows by name.
    pub fn is_own_function(&self, path: PathId) -> bool {
        !self.is_merged[path.index()] && !self.is_vague(path.index())
    }

    /// By path, the innermost function on it that is named for its own sake, if any.
    pub fn functions(&self) -> Vec<Option<PathId>> {
        self.functions_among(&self.is_merged)
    }

    fn functions_among(&self, is_merged: &[bool]) -> Vec<Option<PathId>> {
        let mut functions = vec![None; is_merged.len()];
        for (index, path) in self.catalog.paths.iter().enumerate().skip(1) {
            let is_named = !is_merged[index] && !is_placeholder(self.catalog, index);
            functions[index] = if is_named { Some(PathId(index as u32)) } else { functions[path.parent.index()] };
        }
        functions
    }

    /// By path, the cause that takes its amount, if any. A function has the path under which its amount is largest.
    pub fn causes(&self, amounts: impl Iterator<Item = (PathId, f64)>, whole: f64, unit: Unit) -> Vec<Option<PathId>> {
        let catalog = self.catalog;
        let count = catalog.paths.len();
        let mut own = vec![0.0; count];
        amounts.for_each(|(path, amount)| own[path.index()] += amount);
        let is_cause = self.choose(own.clone(), whole, unit);

        let mut causes = vec![None; count];
        let mut sums = vec![0.0; count];
        for (index, path) in catalog.paths.iter().enumerate() {
            let inherited =
                causes[path.parent.index()].filter(|cause: &PathId| !is_placeholder(catalog, cause.index()));
            causes[index] = is_cause[index].then_some(PathId(index as u32)).or(inherited);
            causes[index].into_iter().for_each(|cause| sums[cause.index()] += own[index]);
        }
        let mut dearest = FxHashMap::default();
        for path in (0..count as u32).map(PathId).filter(|path| is_cause[path.index()]) {
            let other = dearest.entry(unit.key(catalog, path)).or_insert(path);
            if sums[path.index()] > sums[other.index()] {
                *other = path;
            }
        }
        causes.into_iter().map(|cause| Some(dearest[&unit.key(catalog, cause?)])).collect()
    }

    /// However short a start is, it is no part of the function that has the imports.
    fn is_start(&self, index: usize) -> bool {
        self.catalog.paths[index].state.is_some_and(|state| self.catalog[state].role.is_start)
    }

    fn merged_within(&self, is_whole: &[bool]) -> Vec<bool> {
        let mut is_within = vec![false; self.is_merged.len()];
        for (index, path) in self.catalog.paths.iter().enumerate().skip(1) {
            let parent = path.parent.index();
            is_within[index] = (is_within[parent] || is_whole.get(parent) == Some(&true)) && !self.is_start(index);
        }
        is_within.into_iter().zip(&self.is_merged).map(|(is_within, &is_merged)| is_within || is_merged).collect()
    }

    /// By path, whether it is a cause. `own` is the amount of each.
    fn choose(&self, mut own: Vec<f64>, whole: f64, unit: Unit) -> Vec<bool> {
        let catalog = self.catalog;
        let is_merged = &self.merged_within(if let Unit::Function { is_whole } = unit { is_whole } else { &[] });
        let parent = |index: usize| catalog.paths[index].parent.index();
        let mut by_function = FxHashMap::<_, f64>::default();
        for (function, amount) in self.functions_among(is_merged).into_iter().zip(&own) {
            function.into_iter().for_each(|path| *by_function.entry(unit.key(catalog, path)).or_default() += amount);
        }
        let mut is_cause = vec![false; own.len()];
        let last = THRESHOLDS[THRESHOLDS.len() - 1];
        for (threshold, allows_vague) in
            THRESHOLDS.map(|threshold| (threshold, false)).into_iter().chain([(last, true)])
        {
            let mut left = own.clone();
            for index in (0..own.len()).rev() {
                let may_be_cause = !is_merged[index] && (allows_vague || !self.is_vague(index));
                // A placeholder is not named for its callees' sake.
                let amount = if is_placeholder(catalog, index) { own[index] } else { left[index] };
                let under_all_callers =
                    by_function.get(&unit.key(catalog, PathId(index as u32))).copied().unwrap_or(0.0);
                let is_enough = amount.max(under_all_callers) >= threshold * whole || self.is_start(index);
                is_cause[index] |= may_be_cause && amount > 0.0 && is_enough;
                if !is_cause[index] && index > 0 {
                    left[parent(index)] += left[index];
                }
            }
            // What a cause has taken is its own for good, so no later and deeper cause takes from it.
            let mut is_taken = is_cause.clone();
            for index in 1..own.len() {
                is_taken[index] |= is_taken[parent(index)] && !is_placeholder(catalog, parent(index));
            }
            own.iter_mut().zip(is_taken).filter(|path| path.1).for_each(|path| *path.0 = 0.0);
        }
        is_cause
    }
}

/// The root, or a background state: as a cause it has its own time only.
pub fn is_placeholder(catalog: &Catalog, index: usize) -> bool {
    catalog.paths[index].state.is_none_or(|state| catalog[state].background && !catalog[state].role.is_command())
}
