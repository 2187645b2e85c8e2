//! Each worker's useful time, overhead and wait, and the POP efficiencies that follow.

use super::causes::Found;
use super::idle_cores::Occupancy;
use super::result::{Efficiency, IdleCores, ThreadTime, Times, Who};
use super::{Findings, Role, Track};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::ops::Range;
use tracemill_model::{Catalog, PathId, WaitKind, Workers, slot};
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
    let is_cut = !findings.crews.is_empty() || (findings.occupancy.is_none() && findings.tracks.iter().any(is_stray));
    let lives = first.zip(last).filter(|_| is_cut);
    lives.map_or(findings.window.clone(), |(first, last)| first..last)
}

/// What became of the workers' time.
struct Shares {
    total: Times,
    mean_useful: f64,
    most_useful: Nanos,
    unstarted: Nanos,
    ended: Nanos,
}

fn narrowed(time: u128) -> Nanos {
    time.try_into().unwrap_or(Nanos::MAX)
}

fn of_workers(workers: &[ThreadTime], window: &Range<Nanos>, waiting: Nanos) -> Shares {
    let sum = |part: &dyn Fn(&ThreadTime) -> Nanos| workers.iter().map(|worker| u128::from(part(worker))).sum::<u128>();
    let total = |part: &dyn Fn(&ThreadTime) -> Nanos| narrowed(sum(part));
    // A helper's wait for a lock takes no worker's time.
    let of_others = waiting.saturating_sub(total(&|worker| worker.times.wait));
    Shares {
        total: Times {
            useful: total(&|worker| worker.times.useful),
            overhead: total(&|worker| worker.times.overhead),
            untraced: total(&|worker| worker.times.untraced),
            wait: waiting,
            hidden: total(&|worker| worker.times.hidden).saturating_add(of_others),
            uncounted: 0,
        },
        mean_useful: sum(&|worker| worker.times.useful) as f64 / workers.len() as f64,
        most_useful: workers.first().map_or(0, |worker| worker.times.useful),
        unstarted: total(&|worker| worker.life.start - window.start),
        // Were a worker's waits for signals more than a trifle, the workers would be cores.
        ended: total(&|worker| window.end - worker.life.end + worker.times.uncounted),
    }
}

fn of_cores(
    catalog: &Catalog,
    findings: &Findings,
    occupancy: &Occupancy,
    workers: &[ThreadTime],
    waiting: Nanos,
) -> Shares {
    let sum = |part: fn(&Times) -> Nanos| {
        narrowed(findings.threads(catalog).map(|track| u128::from(part(&track.times))).sum())
    };
    let of_threads = Times {
        overhead: sum(|times| times.overhead),
        untraced: sum(|times| times.untraced),
        wait: waiting,
        ..Times::default()
    };
    let total = occupancy.fit(of_threads);
    let mean_useful = total.useful as f64 / occupancy.cores as f64;
    // Where threads take turns, the busiest worker is the core that runs whenever any does.
    let of_first_core = occupancy.time_with_any() as f64 * total.useful as f64 / occupancy.occupied().max(1) as f64;
    let of_busiest = workers.first().map_or(0, |worker| worker.times.useful).min(total.useful) as f64;
    let most_useful = of_busiest.max(if workers.len() > occupancy.cores { of_first_core } else { mean_useful });
    Shares { total, mean_useful, most_useful: most_useful.ceil() as Nanos, unstarted: 0, ended: 0 }
}

fn idle_cores(occupancy: &Occupancy) -> IdleCores {
    let left_by = |kind: WaitKind| {
        narrowed(occupancy.idleness.iter().filter(|idle| idle.kind == kind).map(|idle| u128::from(idle.time)).sum())
    };
    IdleCores { time: occupancy.idle(), polling: left_by(WaitKind::Polling), blocked: left_by(WaitKind::Blocked) }
}

pub fn of_run(
    catalog: &Catalog,
    findings: &Findings,
    workers: &[ThreadTime],
    found: &Found,
    duration: Nanos,
) -> Efficiency {
    let window = window_of(catalog, findings, workers);
    let length = window.end - window.start;
    let count = findings.worker_count(Role::is_measured);
    let waiting = narrowed(findings.accounts.waiting());
    let uncounted = narrowed(findings.listed(catalog).map(|track| u128::from(track.times.uncounted)).sum());
    let shares = match &findings.occupancy {
        Some(occupancy) => of_cores(catalog, findings, occupancy, workers, waiting),
        None => of_workers(workers, &window, waiting),
    };
    let ratio = |part: f64, whole: Nanos| (count > 0 && whole > 0).then(|| (part / whole as f64).min(1.0));
    let Shares { total, mean_useful, most_useful, unstarted, ended } = shares;
    let ideal_length = found.gain_without_overhead.map(|gain| length.saturating_add_signed(-gain.round() as i64));
    Efficiency {
        load_balance: ratio(mean_useful, most_useful),
        communication: ratio(most_useful as f64, length),
        parallel: ratio(mean_useful, length),
        serialisation: ideal_length.and_then(|ideal| ratio(most_useful as f64, ideal)),
        transfer: ideal_length.and_then(|ideal| ratio(ideal as f64, length)),
        unstarted,
        ended,
        duration,
        workers: count,
        idle_cores: findings.occupancy.as_ref().map(idle_cores),
        threads: findings.threads(catalog).count() as u64,
        left_out: findings.left_out,
        total: Times { uncounted, ..total },
        balanced: balanced_length(findings, found, total, count).map(|balanced| balanced.min(length)),
        overhead_in: costliest_overhead(catalog, findings),
        window,
    }
}

/// Each worker then has its part of the work, and of the waiting that no sharing ends. The overhead that held up the run stays too.
fn balanced_length(findings: &Findings, found: &Found, total: Times, workers: u64) -> Option<Nanos> {
    let on_critical_path = found.gain_without_overhead.filter(|_| workers > 0)?;
    // A replay without overhead says little of a device, whose communication runs beside its work.
    let overhead = if findings.crews.is_empty() { on_critical_path } else { total.overhead as f64 / workers as f64 };
    let not_shared =
        found.causes.ranked.iter().filter(|cause| cause.even_gain.is_none() && (cause.is_work || cause.is_idle));
    let lasting_waits = not_shared.map(|cause| cause.cost as f64).sum::<f64>() + found.causes.unattributed as f64;
    let not_hidden = 1.0 - total.hidden as f64 / total.wait.max(1) as f64;
    let of_all = total.useful as f64 + total.untraced as f64 + lasting_waits * not_hidden;
    Some((of_all / workers as f64 + overhead).round() as Nanos)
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
