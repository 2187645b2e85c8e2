//! Threads that are bound to fewer CPUs than they need, on a machine that has more.

use super::Findings;
use super::result::{Crowding, Who};
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Nanos, Usage};

/// A thread that has less than this share of the busiest one's CPU time is in nobody's way.
const LEAST_WORK: f64 = 0.1;

/// The number of CPUs in a list such as `0-3,8`.
fn count_of(cpus: &str) -> Option<u64> {
    cpus.split(',').try_fold(0, |count, range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last] = [first.parse::<u32>().ok()?, last.parse().ok()?];
        Some(count + u64::from(last.checked_sub(first)?) + 1)
    })
}

/// Each set of CPUs that has more threads than it has CPUs. The one whose threads lost most time comes first.
pub fn crowded_cpus(catalog: &Catalog, findings: &Findings) -> Vec<Crowding> {
    let mut does_the_work = findings.having(|role| findings.does_the_work(role));
    let mut by_cpus = BTreeMap::<(u64, &Arc<str>), Vec<(Location, &Usage)>>::new();
    for (thread, usage) in findings.activity.usage.iter().filter(|&(thread, _)| *does_the_work.of(thread)) {
        if let Some(cpus) = usage.allowed_cpus() {
            let host = catalog[catalog[thread].process_location].host;
            by_cpus.entry((host, cpus)).or_default().push((thread, &usage.total));
        }
    }
    let mut crowded = Vec::new();
    for ((_, cpus), mut threads) in by_cpus {
        let most = threads.iter().map(|(_, usage)| usage.cpu).max().unwrap_or(0);
        threads.retain(|(_, usage)| usage.cpu as f64 >= LEAST_WORK * most as f64);
        let Some((count, &(first, _))) = count_of(cpus).zip(threads.first()) else { continue };
        let cores_of_machine = catalog[catalog[first].process_location].cores_of_machine;
        if count < threads.len() as u64 && count < cores_of_machine.into() {
            let sum =
                |part: fn(&Usage) -> Nanos| threads.iter().map(|(_, usage)| part(usage)).fold(0, Nanos::saturating_add);
            crowded.push(Crowding {
                cpus: cpus.clone(),
                cpu_count: count,
                cores_of_machine,
                cpu_time: sum(|usage| usage.cpu),
                preempted: sum(|usage| usage.preempted),
                threads: threads.iter().map(|&(thread, _)| Who::new(catalog, thread)).collect(),
            });
        }
    }
    crowded.sort_by_key(|crowding| std::cmp::Reverse(crowding.preempted));
    crowded
}
