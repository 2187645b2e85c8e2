//! What the runtimes of Python, Java and node mean for a run: the GIL, the time to start, and code without names.

use super::Findings;
use super::items::Item;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tracemill_model::{Catalog, Language, PathId, StateRole};
use tracemill_sdk::{Location, Nanos};

#[derive(Default)]
pub struct Runtimes {
    /// The waiting for the GIL: in all processes, and in those that have several workers.
    pub gil_waiting: Nanos,
    pub gil_waiting_of_workers: Nanos,
    pub start: Option<Start>,
    /// The work in generated code that no map names, and whose code most of that is.
    pub unmapped: Option<(Nanos, Language)>,
}

/// Imports, and the start and end of the interpreter.
pub struct Start {
    /// In the process that spends the most on it, and how many spend at least half as much.
    pub time: Nanos,
    pub processes: usize,
    /// The module whose import takes most of it, if one does.
    pub mostly: Option<Arc<str>>,
}

fn role_at(catalog: &Catalog, path: PathId) -> StateRole {
    catalog[path].state.map(|state| catalog[state].role).unwrap_or_default()
}

/// By path, the outermost frame that belongs to the start, unless a function of the user's runs beneath that.
#[derive(Default)]
pub struct Starts(Vec<Option<PathId>>);

impl Starts {
    pub fn of(&mut self, catalog: &Catalog, path: PathId) -> Option<PathId> {
        for index in self.0.len()..=path.index() {
            let own = PathId(index as u32);
            let role = role_at(catalog, own);
            let is_users = role.language == Language::Python && !role.is_library && !role.is_start;
            let inherited = self.0.get(catalog[own].parent.index()).copied().flatten().filter(|_| !is_users);
            self.0.push(inherited.or(role.is_start.then_some(own)));
        }
        self.0[path.index()]
    }
}

/// `times` is by item.
pub fn of_run(catalog: &Catalog, findings: &Findings, times: &[f64]) -> Runtimes {
    let work = Vec::from_iter(findings.items.all.iter().zip(times).skip(1).filter(|(item, _)| item.is_work(catalog)));
    let mut unmapped = BTreeMap::<Language, f64>::new();
    for &(item, time) in &work {
        let role = role_at(catalog, item.path);
        if role.is_unmapped {
            *unmapped.entry(role.language).or_default() += time;
        }
    }
    let gil = Gil::new(catalog, findings, times);
    let [mut gil_waiting, mut gil_waiting_of_workers]: [Nanos; 2] = [0; 2];
    for (&waited, lock) in findings.activity.lock_waits.iter().zip(&catalog.locks).filter(|(_, lock)| lock.is_gil) {
        gil_waiting = gil_waiting.saturating_add(waited);
        if gil.processes.contains(&lock.process) {
            gil_waiting_of_workers = gil_waiting_of_workers.saturating_add(waited);
        }
    }
    Runtimes {
        gil_waiting,
        gil_waiting_of_workers,
        start: start(catalog, &work),
        unmapped: largest(unmapped).map(|(language, time)| (time as Nanos, language)),
    }
}

fn largest<Key>(sums: BTreeMap<Key, f64>) -> Option<(Key, f64)> {
    sums.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
}

fn start(catalog: &Catalog, work: &[(&Item, &f64)]) -> Option<Start> {
    let mut starts = Starts::default();
    let mut by_process = BTreeMap::<Location, f64>::new();
    let mut by_module = BTreeMap::<&Arc<str>, f64>::new();
    for &(item, time) in work {
        let Some(start) = starts.of(catalog, item.path) else { continue };
        *by_process.entry(catalog[item.location].process_location).or_default() += time;
        let outwards = std::iter::successors(Some(item.path), |&path| Some(catalog[path].parent));
        let module = outwards.take_while(|&path| path != start).last().and_then(|path| catalog[path].state);
        if let Some(module) = module {
            *by_module.entry(&catalog[module].name).or_default() += time;
        }
    }
    let longest = by_process.values().copied().reduce(f64::max)?;
    let all: f64 = by_process.values().sum();
    Some(Start {
        time: longest as Nanos,
        processes: by_process.values().filter(|&&time| time >= longest / 2.0).count(),
        mostly: largest(by_module).filter(|&(_, time)| time > all / 2.0).map(|(module, _)| module.clone()),
    })
}

/// Which work cannot run beside other such work of its process.
pub struct Gil {
    /// Those in which several workers run Python, and have a GIL.
    processes: BTreeSet<Location>,
}

impl Gil {
    /// `times` is by item.
    pub fn new(catalog: &Catalog, findings: &Findings, times: &[f64]) -> Self {
        /// Of the busiest thread's work. One that only starts the others and joins them has less.
        const LEAST_WORK: f64 = 0.1;
        let mut starts = Starts::default();
        let mut runs_python = BTreeSet::new();
        let mut work = BTreeMap::<Location, BTreeMap<Location, f64>>::new();
        for (item, time) in findings.items.all.iter().zip(times).skip(1) {
            if role_at(catalog, item.path).language == Language::Python {
                runs_python.insert(item.location);
            }
            if item.is_work(catalog) && starts.of(catalog, item.path).is_none() {
                *work.entry(catalog[item.location].process_location).or_default().entry(item.location).or_default() +=
                    time;
            }
        }
        let has_several = |threads: &BTreeMap<Location, f64>| {
            let least = LEAST_WORK * threads.values().copied().fold(0.0, f64::max);
            threads.iter().filter(|&(thread, &time)| time > least && runs_python.contains(thread)).count() > 1
        };
        let with_gil = catalog.locks.iter().filter(|lock| lock.is_gil).map(|lock| lock.process);
        Self { processes: with_gil.filter(|process| work.get(process).is_some_and(has_several)).collect() }
    }

    /// Native code may hold the GIL too, but nothing shows that.
    pub fn binds(&self, catalog: &Catalog, item: &Item) -> bool {
        role_at(catalog, item.path).language == Language::Python
            && item.is_work(catalog)
            && self.processes.contains(&catalog[item.location].process_location)
    }

    /// No run with these times for its items can be shorter than this.
    pub fn shortest_run(&self, catalog: &Catalog, items: &[Item], times: impl Iterator<Item = f64>) -> f64 {
        let mut by_process = BTreeMap::<Location, f64>::new();
        for (item, time) in items.iter().zip(times).filter(|(item, _)| self.binds(catalog, item)) {
            *by_process.entry(catalog[item.location].process_location).or_default() += time;
        }
        by_process.into_values().fold(0.0, f64::max)
    }
}
