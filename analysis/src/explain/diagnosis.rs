//! The usual reasons for a slow run, other than one function that is late.

use super::Findings;
use super::blame::source_of;
use super::causes::{fold, is_placeholder};
use super::items::Item;
use super::result::{ContendedLock, Diagnosis, Hotspot, Serial, SlowFunction, SlowestProcess, Unfinished, Who};
use crate::cpu::add_usage;
use std::collections::BTreeMap;
use tracemill_model::{Catalog, PathId, Summary};
use tracemill_sdk::{Location, Nanos, PerLocation, Usage};

const MOST_HOTSPOTS: usize = 3;

/// `times` is by item, and empty if it is not known.
pub fn of_run(catalog: &Catalog, findings: &Findings, times: &[f64], summary: &Summary) -> Diagnosis {
    let activity = &findings.activity;
    let mut threads_in = BTreeMap::<Location, usize>::new();
    let mut group_of = PerLocation::<Option<Location>>::default();
    for thread in findings.tracks.iter().filter(|track| findings.does_the_work(track.role)) {
        *threads_in.entry(thread.group).or_default() += 1;
        *group_of.of(thread.location) = Some(thread.group);
    }
    let mut usage = Usage::default();
    let used = activity.usage.iter().filter(|thread| group_of.of(thread.0).is_some());
    used.for_each(|thread| add_usage(&mut usage, thread.1));
    let items = findings.items.all.iter().zip(times).skip(1);
    // The sleeps of a thread that is alone are what it does. Those of a helper among others are nothing.
    let is_alone = findings.tracks.len() == 1;
    let is_work = |item: &Item| item.is_work(catalog) || (is_alone && item.rested_since.is_some());
    let work = Vec::from_iter(items.filter(|(item, _)| group_of.of(item.location).is_some() && is_work(item)));
    let busiest =
        findings.tracks.iter().filter(|track| track.role.is_measured()).max_by_key(|track| track.times.useful);
    let of_busiest = work.iter().filter(|(item, _)| busiest.is_some_and(|track| track.location == item.location));
    let of_busiest = Vec::from_iter(of_busiest.map(|(item, time)| (item.path, **time)));

    let is_threaded = |group: Location| threads_in[&group] > 1 && !activity.has_unseen_work;
    let serial = work.iter().filter(|(item, _)| group_of.of(item.location).is_some_and(is_threaded));
    let serial = Vec::from_iter(serial.map(|(item, _)| (item.path, item.serial)));
    let by_path = Vec::from_iter(work.iter().map(|(item, time)| (item.path, **time)));
    // Processes that share out the cores among them do different jobs, and are not set against each other.
    let is_peer =
        |item: &Item| findings.occupancy.is_none() || catalog[catalog[item.location].process_location].is_rank;
    let by_process = work
        .iter()
        .filter(|(item, _)| is_peer(item))
        .map(|(item, time)| (catalog[item.location].process, item.path, **time));
    let mut unfinished = Vec::from_iter(&summary.unfinished_calls);
    unfinished.sort_by_key(|call| super::rank_of(catalog, call.location));
    let lock = activity
        .lock_waits
        .iter()
        .zip(&catalog.locks)
        .filter(|(waited, lock)| **waited > 0 && !lock.is_gil)
        .max_by_key(|lock| lock.0);
    Diagnosis {
        processes: findings.tracks.chunk_by(|a, b| catalog[a.location].process == catalog[b.location].process).count()
            as u64,
        has_ranks: catalog.locations.first().is_some_and(|process| process.is_rank),
        knows_waits: activity.knows_waits,
        crews: findings.crews.len() as u64,
        has_dynamic_schedule: catalog
            .paths
            .iter()
            .filter_map(|path| path.state)
            .any(|state| catalog[state].role.is_dynamic_loop),
        counts: activity.counts,
        samples: activity.samples,
        polling_samples: activity.polling_samples,
        work: by_path.iter().map(|path| path.1).sum::<f64>() as Nanos,
        ending: summary.ending,
        unseen: summary.unseen,
        lacks: summary.lacks.clone(),
        usage,
        serial: Serial {
            time: serial.iter().map(|path| path.1).sum::<f64>() as Nanos,
            processes: threads_in.keys().filter(|&&group| is_threaded(group)).count() as u64,
            mostly: hotspots(catalog, &serial).into_iter().next(),
        },
        hotspots: hotspots(catalog, &by_path),
        hotspots_of_busiest: hotspots(catalog, &of_busiest),
        unlikeness: unlikeness(catalog, &of_busiest, &by_path),
        blocking: blocking_calls(catalog, &by_path),
        slowest_process: slowest_process(catalog, by_process.collect()),
        runtimes: super::runtimes::of_run(catalog, findings, times),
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
    let is_start = catalog[path].state.is_some_and(|state| catalog[state].role.is_start);
    Hotspot { is_start, path: catalog[path].names.clone(), source: source_of(catalog, path), time: time as Nanos }
}

/// The functions with the most time, folded as causes are. Each has the call path under which it took the most.
fn hotspots(catalog: &Catalog, times: &[(PathId, f64)]) -> Vec<Hotspot> {
    let cause_of = fold(catalog, times.iter().copied(), times.iter().map(|path| path.1).sum());
    let mut by_path = BTreeMap::<PathId, f64>::new();
    for &(path, time) in times {
        let named = cause_of[path.index()].filter(|cause| !is_placeholder(catalog, cause.index()));
        named.into_iter().for_each(|cause| *by_path.entry(cause).or_default() += time);
    }
    let mut by_function = BTreeMap::<_, (PathId, f64)>::new();
    for (path, time) in longest_first(by_path) {
        by_function.entry(catalog[path].state).or_insert((path, 0.0)).1 += time;
    }
    let longest = longest_first(by_function.into_values()).into_iter().take(MOST_HOTSPOTS);
    longest.map(|(path, time)| hotspot(catalog, path, time)).collect()
}

fn longest_first(times: impl IntoIterator<Item = (PathId, f64)>) -> Vec<(PathId, f64)> {
    let mut times = Vec::from_iter(times);
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    times
}

/// The share of one thread's time that would have to go to other functions to give it the profile of all the rest.
fn unlikeness(catalog: &Catalog, of_one: &[(PathId, f64)], of_all: &[(PathId, f64)]) -> f64 {
    let [own, all] = [of_one, of_all].map(|times| times.iter().map(|&(_, time)| time).sum::<f64>());
    let mut by_function = BTreeMap::<_, [f64; 2]>::new();
    for (side, times) in [of_one, of_all].into_iter().enumerate() {
        times.iter().for_each(|&(path, time)| by_function.entry(catalog[path].state).or_default()[side] += time);
    }
    let surplus = |[of_one, of_all]: [f64; 2]| (of_one / own - (of_all - of_one) / (all - own)).max(0.0);
    if own > 0.0 && all > own { by_function.into_values().map(surplus).sum() } else { 0.0 }
}

/// The time in calls that block on files or sleep, and the path with the most.
fn blocking_calls(catalog: &Catalog, times: &[(PathId, f64)]) -> Option<(Nanos, Hotspot)> {
    let blocks = |path: PathId| catalog[path].state.is_some_and(|state| catalog[state].role.blocks);
    let mut sums = BTreeMap::<PathId, f64>::new();
    times.iter().filter(|path| blocks(path.0)).for_each(|&(path, time)| *sums.entry(path).or_default() += time);
    let (&path, &time) = sums.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some((sums.values().sum::<f64>() as Nanos, hotspot(catalog, path, time)))
}

fn slowest_process(catalog: &Catalog, times: Vec<(u32, PathId, f64)>) -> Option<SlowestProcess> {
    let mut totals = BTreeMap::<u32, f64>::new();
    for &(process, _, time) in &times {
        *totals.entry(process).or_default() += time;
    }
    let processes = totals.len();
    let (&slowest, &total) = totals.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).filter(|_| processes > 1)?;
    let of_others = || totals.iter().filter(|&(&process, _)| process != slowest).map(|(_, &time)| time);
    let others = (processes - 1) as f64;

    let of_slowest = times.iter().filter(|&&(process, ..)| process == slowest).map(|&(_, path, time)| (path, time));
    let cause_of = fold(catalog, of_slowest, total);
    let mut by_function = BTreeMap::<PathId, (f64, f64)>::new();
    for &(process, path, time) in &times {
        if let Some(function) = cause_of[path.index()].filter(|cause| !is_placeholder(catalog, cause.index())) {
            let (own, rest) = by_function.entry(function).or_default();
            *if process == slowest { own } else { rest } += time;
        }
    }
    let function = |(own, rest): (f64, f64)| SlowFunction { share: own / total, ratio: own / (rest / others) };
    Some(SlowestProcess {
        process: slowest,
        ratio: total / (of_others().sum::<f64>() / others),
        lead: total / of_others().fold(0.0, f64::max),
        functions: by_function.into_values().map(function).collect(),
    })
}
