//! Each worker's useful time, overhead and wait, and the POP efficiencies that follow.

use super::result::{Efficiency, ThreadTime, Times, Who};
use super::{Findings, Role, Track};
use crate::tally::slot;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::ops::Range;
use tracemill_model::{Catalog, PathId, Workers};
use tracemill_sdk::{CallPath, LocationKind, Nanos};

fn time_of(catalog: &Catalog, track: &Track) -> ThreadTime {
    ThreadTime {
        who: Who::new(catalog, track.location),
        role: track.role,
        times: track.times,
        life: track.life.clone(),
    }
}

fn most_useful_first(all: impl Iterator<Item = ThreadTime>) -> Vec<ThreadTime> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|own| (Reverse(own.times.useful), own.who.order(), own.who.location));
    all
}

pub fn thread_times(catalog: &Catalog, findings: &Findings) -> Vec<ThreadTime> {
    most_useful_first(findings.listed(catalog).map(|track| time_of(catalog, track)))
}

/// Those over which the efficiencies are taken.
pub fn workers(catalog: &Catalog, findings: &Findings) -> Vec<ThreadTime> {
    let threads = findings.tracks.iter().filter(|track| track.role.is_measured()).map(|track| time_of(catalog, track));
    most_useful_first(threads.chain(findings.crews.iter().cloned()))
}

/// Hosts begin before their devices have anything to do, so a run of devices is measured from its first command to its
/// last. Nor do queues that serve no worker, as in a profile of copies from another hour, lengthen a run.
fn window_of(catalog: &Catalog, findings: &Findings, workers: &[ThreadTime]) -> Range<Nanos> {
    let first = workers.iter().map(|worker| worker.life.start).min();
    let last = workers.iter().map(|worker| worker.life.end).max();
    let with_workers = FxHashSet::from_iter(workers.iter().map(|worker| worker.who.process));
    let is_stray =
        |track: &Track| track.role == Role::Queue && !with_workers.contains(&catalog[track.location].process);
    let lives = first.zip(last).filter(|_| !findings.crews.is_empty() || findings.tracks.iter().any(is_stray));
    lives.map_or(findings.window.clone(), |(first, last)| first..last)
}

pub fn of_run(
    catalog: &Catalog,
    findings: &Findings,
    workers: &[ThreadTime],
    gain_without_overhead: Option<f64>,
    duration: Nanos,
) -> Efficiency {
    let window = window_of(catalog, findings, workers);
    let length = window.end - window.start;
    let sum = |part: &dyn Fn(&ThreadTime) -> Nanos| workers.iter().map(|worker| u128::from(part(worker))).sum::<u128>();
    let narrowed = |time: u128| Nanos::try_from(time).unwrap_or(Nanos::MAX);
    let total = |part: &dyn Fn(&ThreadTime) -> Nanos| narrowed(sum(part));
    let ratio = |part: f64, whole: Nanos| (!workers.is_empty() && whole > 0).then(|| part / whole as f64);
    let mean_useful = sum(&|worker| worker.times.useful) as f64 / workers.len() as f64;
    let most_useful = workers.first().map_or(0, |worker| worker.times.useful);
    let ideal_length = gain_without_overhead.map(|gain| length.saturating_add_signed(-gain.round() as i64));
    Efficiency {
        load_balance: ratio(mean_useful, most_useful),
        communication: ratio(most_useful as f64, length),
        parallel: ratio(mean_useful, length),
        serialisation: ideal_length.and_then(|ideal| ratio(most_useful as f64, ideal)).map(|ratio| ratio.min(1.0)),
        transfer: ideal_length.and_then(|ideal| ratio(ideal as f64, length)),
        unstarted: total(&|worker| worker.life.start - window.start),
        // A worker's only wait that does not count is for work that never comes.
        ended: total(&|worker| window.end - worker.life.end + worker.times.uncounted),
        duration,
        workers: workers.len() as u64,
        threads: findings.threads(catalog).count() as u64,
        left_out: findings.left_out,
        total: Times {
            useful: total(&|worker| worker.times.useful),
            overhead: total(&|worker| worker.times.overhead),
            untraced: total(&|worker| worker.times.untraced),
            wait: narrowed(findings.accounts.waiting()),
            hidden: total(&|worker| worker.times.hidden),
            uncounted: narrowed(findings.listed(catalog).map(|track| u128::from(track.times.uncounted)).sum()),
        },
        overhead_in: costliest_overhead(catalog, findings),
        window,
    }
}

fn costliest_overhead(catalog: &Catalog, findings: &Findings) -> Option<CallPath> {
    let mut overheads = Vec::<u128>::new();
    for (location, path, account) in findings.accounts.owned() {
        let is_queue = catalog[location].kind == LocationKind::Queue;
        // Outside its commands a queue is mostly unused, which is nobody's overhead.
        let is_of_worker = match catalog.workers_at(location) {
            Workers::Devices => is_queue && path != PathId::ROOT,
            _ => !is_queue,
        };
        *slot(&mut overheads, path.index()) += if is_of_worker { u128::from(account.overhead) } else { 0 };
    }
    let costliest = (0..).map(PathId).zip(overheads).filter(|&(_, time)| time > 0).max_by_key(|&(_, time)| time);
    costliest.map(|(path, _)| catalog[path].names.clone())
}
