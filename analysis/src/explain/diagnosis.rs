//! The usual reasons for a slow run, other than one function that is late.

use super::{Findings, Role};
use super::blame::source_of;
use super::causes::{fold, is_placeholder};
use super::result::{ContendedLock, Diagnosis, Hotspot, Serial, SlowProcess, Unfinished, Who};
use crate::cpu::add_usage;
use std::collections::BTreeMap;
use tracemill_model::{Catalog, PathId, Summary};
use tracemill_sdk::{Class, Nanos, Usage};

const MOST_HOTSPOTS: usize = 3;
/// A process is slow if its work takes this many times the others' mean, and each function that
/// has a noticeable share of it does too, give or take.
const SLOW: f64 = 1.15;
const NOTICEABLE_FUNCTION: f64 = 0.1;
const TOLERANCE: f64 = 1.25;

/// `times` is by item, and empty if it is not known.
pub fn of_run(catalog: &Catalog, findings: &Findings, times: &[f64], summary: &Summary) -> Diagnosis {
    let activity = &findings.activity;
    let mut threads_in = BTreeMap::<u32, usize>::new();
    let mut counts = findings.having(Role::is_measured);
    for thread in findings.tracks.iter().filter(|track| track.role.is_measured()) {
        *threads_in.entry(catalog[thread.location].process).or_default() += 1;
    }
    let mut usage = Usage::default();
    activity.usage.iter().filter(|thread| *counts.of(thread.0)).for_each(|thread| add_usage(&mut usage, thread.1));
    let is_work = |path: PathId| catalog[path].state.is_none_or(|state| catalog[state].class == Class::Work);
    let items = findings.items.all.iter().zip(times).skip(1);
    let work = Vec::from_iter(items.filter(|(item, _)| *counts.of(item.location) && is_work(item.path)));

    let is_threaded = |process: u32| threads_in[&process] > 1 && !activity.has_unseen_work;
    let serial = work.iter().filter(|(item, _)| is_threaded(catalog[item.location].process));
    let serial = Vec::from_iter(serial.map(|(item, _)| (item.path, item.serial)));
    let by_path = Vec::from_iter(work.iter().map(|(item, time)| (item.path, **time)));
    let by_process = work.iter().map(|(item, time)| (catalog[item.location].process, item.path, **time));
    let mut unfinished = Vec::from_iter(&summary.unfinished_calls);
    unfinished.sort_by_key(|call| super::rank_of(catalog, call.location));
    let lock = activity.lock_waits.iter().zip(&catalog.locks).filter(|lock| *lock.0 > 0).max_by_key(|lock| lock.0);
    Diagnosis {
        processes: findings.tracks.chunk_by(|a, b| catalog[a.location].process == catalog[b.location].process).count() as u64,
        has_ranks: catalog.locations.first().is_some_and(|process| process.name.starts_with("rank")),
        knows_waits: activity.knows_waits,
        crews: findings.crews.len() as u64,
        has_dynamic_schedule: catalog.paths.iter().filter_map(|path| path.state).any(|state| catalog[state].role.is_dynamic_loop),
        counts: activity.counts,
        samples: activity.samples,
        ending: summary.ending,
        unseen: summary.unseen,
        usage,
        serial: Serial {
            time: serial.iter().map(|path| path.1).sum::<f64>() as Nanos,
            processes: threads_in.keys().filter(|&&process| is_threaded(process)).count() as u64,
            mostly: hotspots(catalog, &serial).into_iter().next(),
        },
        hotspots: hotspots(catalog, &by_path),
        blocking: blocking_calls(catalog, &by_path),
        slow_process: slow_process(catalog, by_process.collect(), threads_in.len()),
        lock: lock.map(|(&waited, info)| ContendedLock {
            name: info
                .name
                .map(|name| catalog[name].into())
                .or((info.address != 0).then(|| format!("{:#x}", info.address))),
            kind: info.kind,
            waited,
        }),
        unfinished: Vec::from_iter(unfinished.into_iter().map(|call| Unfinished {
            who: Who::new(catalog, call.location),
            path: catalog[call.path].names.clone(),
            source: source_of(catalog, call.path),
            since: call.since,
            awaited: call.awaited.clone(),
            awaited_count: call.awaited_count,
            any_source: call.any_source,
            is_lock: call.is_lock,
        })),
    }
}

fn hotspot(catalog: &Catalog, path: PathId, time: f64) -> Hotspot {
    Hotspot { path: catalog[path].names.clone(), source: source_of(catalog, path), time: time as Nanos }
}

/// The named call paths with the most time, folded as causes are.
fn hotspots(catalog: &Catalog, times: &[(PathId, f64)]) -> Vec<Hotspot> {
    let cause_of = fold(catalog, times.iter().copied(), times.iter().map(|path| path.1).sum());
    let mut sums = BTreeMap::<PathId, f64>::new();
    for &(path, time) in times {
        let named = cause_of[path.index()].filter(|cause| !is_placeholder(catalog, cause.index()));
        named.into_iter().for_each(|cause| *sums.entry(cause).or_default() += time);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums.into_iter().take(MOST_HOTSPOTS).map(|(path, time)| hotspot(catalog, path, time)).collect()
}

/// The time in calls that block on files or sleep, and the path with the most.
fn blocking_calls(catalog: &Catalog, times: &[(PathId, f64)]) -> Option<(Nanos, Hotspot)> {
    let blocks = |path: PathId| catalog[path].state.is_some_and(|state| catalog[state].role.blocks);
    let mut sums = BTreeMap::<PathId, f64>::new();
    times.iter().filter(|path| blocks(path.0)).for_each(|&(path, time)| *sums.entry(path).or_default() += time);
    let (&path, &time) = sums.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some((sums.values().sum::<f64>() as Nanos, hotspot(catalog, path, time)))
}

/// One process that takes longer than the rest over all its main functions alike.
fn slow_process(catalog: &Catalog, times: Vec<(u32, PathId, f64)>, processes: usize) -> Option<SlowProcess> {
    let mut totals = BTreeMap::<u32, f64>::new();
    times.iter().for_each(|&(process, _, time)| *totals.entry(process).or_default() += time);
    let (&slowest, &total) = totals.iter().max_by(|a, b| a.1.total_cmp(b.1)).filter(|_| processes > 1)?;
    let second = totals.iter().filter(|other| *other.0 != slowest).map(|other| *other.1).fold(0.0, f64::max);
    let others = (processes - 1) as f64;
    let ratio = total / ((totals.values().sum::<f64>() - total) / others);

    let of_slowest = times.iter().filter(|time| time.0 == slowest).map(|&(_, path, time)| (path, time));
    let cause_of = fold(catalog, of_slowest, total);
    let mut functions = BTreeMap::<PathId, [f64; 2]>::new();
    for &(process, path, time) in &times {
        let named = cause_of[path.index()].filter(|cause| !is_placeholder(catalog, cause.index()));
        named
            .into_iter()
            .for_each(|cause| functions.entry(cause).or_default()[usize::from(process != slowest)] += time);
    }
    let main = Vec::from_iter(functions.values().filter(|[own, _]| *own >= NOTICEABLE_FUNCTION * total));
    let is_alike = |[own, rest]: &&[f64; 2]| (ratio / TOLERANCE..ratio * TOLERANCE).contains(&(own / (rest / others)));
    let is_slower = |[own, rest]: &&[f64; 2]| *own > rest / others * SLOW.sqrt();
    (total >= SLOW * second && !main.is_empty() && main.iter().all(|times| is_alike(times) && is_slower(times)))
        .then_some(SlowProcess { process: slowest, ratio, functions: main.len() })
}
