//! The usual reasons for a slow run, other than one function that is late.

use super::Findings;
use super::blame::source_of;
use super::causes::{Folding, Found, is_placeholder};
use super::hotspots::Hotspots;
use super::items::Item;
use super::result::{
    ContendedLock, Diagnosis, Hotspot, KernelTime, Serial, SlowFunction, SlowestProcess, Unfinished, Who,
};
use crate::cpu::add_usage;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_model::{Catalog, PathId, Summary};
use tracemill_sdk::{Location, Nanos, PerLocation, Usage};

pub fn of_run(folding: &Folding, findings: &Findings, found: &Found, summary: &Summary) -> Diagnosis {
    let catalog = folding.catalog;
    let times = &found.times;
    let hotspots = Hotspots::new(folding, findings);
    let activity = &findings.activity;
    let mut threads_in = BTreeMap::<Location, usize>::new();
    let mut group_of = PerLocation::<Option<Location>>::default();
    for thread in findings.tracks.iter().filter(|track| findings.does_the_work(track.role)) {
        *threads_in.entry(thread.group).or_default() += 1;
        *group_of.of(thread.location) = Some(thread.group);
    }
    let mut usage = Usage::default();
    let used = activity.usage.iter().filter(|thread| group_of.of(thread.0).is_some());
    used.for_each(|thread| add_usage(&mut usage, &thread.1.total));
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
            mostly: hotspots.among(&serial).into_iter().next(),
        },
        hotspots: hotspots.among(&by_path),
        hotspots_of_busiest: hotspots.among(&of_busiest),
        unlikeness: unlikeness(catalog, &of_busiest, &by_path),
        blocking: blocking_calls(catalog, &hotspots, &by_path),
        kernel: kernel_time(catalog, findings, &hotspots, &work, found),
        crowded_cpus: super::binding::crowded_cpus(catalog, findings),
        growing_memory: super::memory::steady_growth(catalog, findings),
        stripped: most_stripped(catalog, &by_path),
        read_bytes: summary.read_bytes,
        written_bytes: summary.written_bytes,
        slowest_process: slowest_process(folding, by_process.collect()),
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

/// `work` has the items that are work, each with its time.
fn kernel_time(
    catalog: &Catalog,
    findings: &Findings,
    hotspots: &Hotspots,
    work: &[(&Item, &f64)],
    found: &Found,
) -> Option<KernelTime> {
    let times = Vec::from_iter(work.iter().map(|&(item, time)| (item.path, time.min(item.in_kernel as f64))));
    let faults = Vec::from_iter(work.iter().map(|(item, _)| (item.path, item.page_faults as f64)));
    let [time, page_faults] = [&times, &faults].map(|amounts| amounts.iter().map(|&(_, own)| own).sum::<f64>() as u64);
    (time > 0).then(|| KernelTime {
        gain: found.gain_without_kernel.round() as Nanos,
        gain_without_faults: found.gain_without_faults.round() as Nanos,
        frees_memory: work.iter().any(|(item, _)| item.frees_memory(catalog)),
        functions: hotspots.among(&times),
        faulting: hotspots.among(&faults),
        time,
        page_faults,
        peak_bytes: findings.activity.peaks.together(),
    })
}

fn most_stripped(catalog: &Catalog, times: &[(PathId, f64)]) -> Option<(Arc<str>, Nanos)> {
    let mut by_object = BTreeMap::<&Arc<str>, f64>::new();
    for &(path, time) in times {
        let function = catalog[path].state.map(|state| &catalog[state]);
        if let Some(function) = function.filter(|function| function.role.is_nameless && !function.role.is_library) {
            *by_object.entry(&function.object).or_default() += time;
        }
    }
    let (object, time) =
        by_object.into_iter().filter(|(object, _)| !object.is_empty()).max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((object.clone(), time as Nanos))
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
fn blocking_calls(catalog: &Catalog, hotspots: &Hotspots, times: &[(PathId, f64)]) -> Option<(Nanos, Hotspot)> {
    let blocks = |path: PathId| catalog[path].state.is_some_and(|state| catalog[state].role.blocks);
    let mut sums = BTreeMap::<PathId, f64>::new();
    times.iter().filter(|path| blocks(path.0)).for_each(|&(path, time)| *sums.entry(path).or_default() += time);
    let (&path, &time) = sums.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some((sums.values().sum::<f64>() as Nanos, hotspots.at(path, time, &BTreeMap::from([(path, time as Nanos)]))))
}

fn slowest_process(folding: &Folding, times: Vec<(u32, PathId, f64)>) -> Option<SlowestProcess> {
    let catalog = folding.catalog;
    let mut totals = BTreeMap::<u32, f64>::new();
    for &(process, _, time) in &times {
        *totals.entry(process).or_default() += time;
    }
    let processes = totals.len();
    let (&slowest, &total) = totals.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).filter(|_| processes > 1)?;
    let of_others = || totals.iter().filter(|&(&process, _)| process != slowest).map(|(_, &time)| time);
    let others = (processes - 1) as f64;

    let of_slowest = times.iter().filter(|&&(process, ..)| process == slowest).map(|&(_, path, time)| (path, time));
    let cause_of = folding.causes(of_slowest, total, super::causes::Unit::Function { is_whole: &[] });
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
