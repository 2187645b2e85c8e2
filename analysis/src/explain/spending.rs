//! Divides all the workers' time among functions and reasons, with nothing left over.
//!
//! Work and overhead go to the function that ran, and waiting to its cause. The same division of a run on fewer workers, taken
//! from this one, leaves what the extra workers have lost.

use super::Findings;
use super::causes::{Folding, Found};
use super::items::Item;
use super::result::{Diagnosis, Efficiency, Harm, Reason, Spending};
use std::collections::BTreeMap;
use tracemill_model::function_names::without_parameters;
use tracemill_model::{Catalog, PathId, Workers};
use tracemill_sdk::{CallPath, LocationKind};

const NO_FUNCTION: &str = "(outside any traced call)";
/// A lock puts threads out of step, so that the last then runs alone. If this share of a function's cost is from holding one,
/// the rest follows from that.
const HELD: f64 = 0.2;

#[derive(Default)]
struct Ledger(BTreeMap<(String, Reason), f64>);

impl Ledger {
    fn add(&mut self, name: impl Into<String>, reason: Reason, time: f64) {
        if time != 0.0 {
            *self.0.entry((name.into(), reason)).or_default() += time;
        }
    }

    /// Adds another's entries, in such proportion that they come to `whole`. If it has none, the time goes to `or_else`.
    fn add_scaled(&mut self, other: Self, whole: f64, or_else: Reason) {
        let sum: f64 = other.0.values().sum();
        if sum <= 0.0 {
            return self.add(NO_FUNCTION, or_else, whole);
        }
        for ((name, reason), time) in other.0 {
            self.add(name, reason, time * whole / sum);
        }
    }
}

fn name_of(path: &CallPath) -> String {
    path.outwards().next().map_or_else(|| NO_FUNCTION.into(), without_parameters)
}

/// Whether a path runs through a library's function that takes a lock, beneath the function that it counts for.
fn takes_lock(catalog: &Catalog, path: PathId, function: Option<PathId>) -> bool {
    let outwards = std::iter::successors(Some(path), |&path| Some(catalog[path].parent));
    let beneath =
        outwards.take_while(|&path| path != PathId::ROOT && function.is_none_or(|own| catalog[own].parent != path));
    beneath.filter_map(|path| catalog[path].state).any(|state| catalog[state].role.takes_lock)
}

/// What the workers ran: their work, and their overhead.
fn running(folding: &Folding, findings: &Findings, times: &[f64]) -> [Ledger; 2] {
    let catalog = folding.catalog;
    let functions = folding.functions();
    let mut is_worker = findings.having(|role| findings.does_the_work(role));
    let mut counts = |item: &Item| match catalog.workers_at(item.location) {
        Workers::Threads => *is_worker.of(item.location),
        Workers::WholeProcess => true,
        Workers::Devices => catalog[item.location].kind == LocationKind::Queue && item.path != PathId::ROOT,
    };
    let [mut work, mut overhead] = [Ledger::default(), Ledger::default()];
    for (item, &time) in findings.items.all.iter().zip(times).skip(1).filter(|(item, _)| counts(item)) {
        let named = |function: Option<PathId>| name_of(&catalog[function.unwrap_or(PathId::ROOT)].names);
        let function = functions[item.path.index()];
        if item.is_work(catalog) && !item.is_queue_overhead {
            let reason = if takes_lock(catalog, item.path, function) { Reason::Contention } else { Reason::Work };
            work.add(named(function), reason, time);
        } else if item.is_lock_wait {
            overhead.add(named(functions[catalog[item.path].parent.index()].or(function)), Reason::Contention, time);
        } else if item.rested_since.is_none() {
            overhead.add(named(Some(item.path)), Reason::Overhead, time);
        }
    }
    [work, overhead]
}

fn waiting(found: &Found) -> Ledger {
    let mut ledger = Ledger::default();
    for cause in &found.causes.ranked {
        let name = name_of(&cause.path);
        let [cost, holding] = [cause.cost, cause.while_holding].map(|time| time as f64);
        let alone = (cause.while_alone as f64).min(cost - holding);
        if cause.harm == Some(Harm::IdleDevice) || !cause.is_work {
            ledger.add(name, Reason::Overhead, cost);
        } else if holding >= HELD * cost {
            ledger.add(name, Reason::Contention, cost);
        } else {
            ledger.add(&name, Reason::Contention, holding);
            ledger.add(&name, Reason::Serial, alone);
            ledger.add(name, Reason::Imbalance, cost - holding - alone);
        }
    }
    ledger.add("(other causes)", Reason::Imbalance, found.causes.other as f64);
    ledger.add("(unattributed waiting)", Reason::Imbalance, found.causes.unattributed as f64);
    ledger
}

pub fn of_run(
    folding: &Folding,
    findings: &Findings,
    found: &Found,
    run: &Efficiency,
    diagnosis: &Diagnosis,
) -> Vec<Spending> {
    let mut all = Ledger::default();
    let [work, overhead] = running(folding, findings, &found.times);
    // Two things read as work, and are none. Where the workers are cores, the first has been taken out already.
    let mut useful = run.total.useful as f64;
    let usage = &diagnosis.usage;
    if run.idle_cores.is_none() {
        let without_core = useful * usage.preempted as f64 / (usage.cpu as f64 + usage.preempted as f64).max(1.0);
        all.add("(no free core)", Reason::Contention, without_core);
        useful -= without_core;
    }
    let short_waits = (diagnosis.unseen.short_waits as f64).min(useful);
    all.add("(short waits for OpenMP locks)", Reason::Contention, short_waits);
    all.add_scaled(work, useful - short_waits, Reason::Work);
    all.add_scaled(overhead, run.total.overhead as f64, Reason::Overhead);
    all.add_scaled(waiting(found), (run.total.wait - run.total.hidden) as f64, Reason::Imbalance);
    all.add("(untraced)", Reason::Work, run.total.untraced as f64);
    all.add("(before the workers start)", Reason::Serial, run.unstarted as f64);
    all.add("(after workers have finished)", Reason::Serial, run.ended as f64);
    let with_files = folding.catalog.states.iter().filter(|state| !state.file.is_empty());
    let files = BTreeMap::from_iter(with_files.map(|state| (without_parameters(&state.name), &state.file)));
    let file_of = |name: &str| files.get(name).and_then(|file| file.rsplit('/').next()).map(String::from);
    all.0.into_iter().map(|((name, reason), time)| Spending { file: file_of(&name), name, reason, time }).collect()
}
