//! The sums by device, by queue, by rank and by step of training. The sweep finds the waits, and they are only added up here.

mod balance;
mod result;
mod tables;

pub use result::*;

use super::accounts::{Accounts, FRACTION_BITS};
use balance::{Balance, Command};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

pub const TABLES: &[&str] = &["device_balance", "queue_balance", "collective_waits", "steps"];

#[derive(Default)]
struct ProcessSums {
    knows_launch_times: bool,
    devices: BTreeMap<Location, Balance>,
    queues: BTreeMap<Location, Balance>,
    waits: CollectiveWaits,
    /// In order of their starts.
    steps: Vec<Step>,
    /// The numbers of those that have a collective in the window. A GPU runs a step well after its host has.
    communicating_steps: FxHashSet<u64>,
}

impl ProcessSums {
    fn step_at(&mut self, time: Nanos) -> Option<&mut Step> {
        let begun = self.steps.partition_point(|step| step.time.start <= time);
        self.steps[..begun].last_mut().filter(|step| time <= step.time.end)
    }
}

#[derive(Default)]
pub struct Collector {
    window: Range<Nanos>,
    processes: BTreeMap<Location, ProcessSums>,
    /// By queue, when its latest command was launched. Its waiting belongs to the step of that time.
    launched: FxHashMap<Location, Option<Nanos>>,
    kernel_times: FxHashMap<PathId, Nanos>,
}

impl Collector {
    pub fn new(window: Range<Nanos>) -> Self {
        Self { window, ..Self::default() }
    }

    pub fn note(&mut self, catalog: &Catalog, record: &Record) {
        let Record { location, time, .. } = *record;
        let process = self.processes.entry(catalog[location].process_location).or_default();
        match record.kind {
            Kind::Step { number, end } => {
                process.steps.push(Step { process: 0, number, time: time..end, compute: None, wait: None });
            }
            Kind::Arrival { is_last } if self.window.contains(&time) => {
                process.waits.collectives += 1;
                process.waits.last += u64::from(is_last);
            }
            Kind::CommandBegin { path, purpose, launch, launched, ready, end } => {
                let is_known = launch == LaunchTime::Known;
                self.launched.insert(location, is_known.then_some(launched));
                if purpose == Purpose::Communication && self.window.contains(&time) {
                    let number = process.step_at(if is_known { launched } else { time }).map(|step| step.number);
                    process.communicating_steps.extend(number);
                }
                if path == PathId::ROOT {
                    return;
                }
                process.knows_launch_times |= is_known;
                if time >= self.window.end || end < self.window.start {
                    return;
                }
                let time = time.max(self.window.start)..end.min(self.window.end);
                let command = Command { time, purpose, launch, launched, ready };
                process.queues.entry(location).or_default().add(&command);
                let computed = process.devices.entry(device_of(catalog, location)).or_default().add(&command);
                let kernel_time = self.kernel_times.entry(path).or_default();
                *kernel_time = kernel_time.saturating_add(computed);
                if let Some(step) = process.step_at(launched).filter(|_| is_known) {
                    step.compute = Some(step.compute.unwrap_or(0).saturating_add(computed));
                }
            }
            _ => {}
        }
    }

    /// Takes a wait that counts, in a collective or for a message.
    pub fn add_wait(&mut self, process: Location, waiter: Location, kind: WaitKind, wait: Range<Nanos>) {
        let process = self.processes.entry(process).or_default();
        let waited = wait.end - wait.start;
        let sum = if kind == WaitKind::LateToCollective { &mut process.waits.wait } else { &mut process.waits.other };
        *sum = sum.saturating_add(waited);
        let asked_at = self.launched.get(&waiter).copied().unwrap_or(Some(wait.start));
        if let Some(step) = asked_at.and_then(|time| process.step_at(time)) {
            step.wait = Some(step.wait.unwrap_or(0).saturating_add(waited));
        }
    }

    pub fn finish(mut self, catalog: &Catalog, accounts: &Accounts, duration: Nanos) -> DeviceFindings {
        let mut blame = FxHashMap::<Location, u128>::default();
        for (location, _, account) in accounts.owned() {
            *blame.entry(catalog[location].process_location).or_default() += account.direct_in_collectives;
        }
        let kernels =
            self.kernel_times.iter().filter_map(|(&path, &time)| Some((time, &catalog[catalog[path].state?].name)));
        let mut findings = DeviceFindings {
            duration: duration.min(self.window.end).saturating_sub(self.window.start),
            longest_kernel: kernels.max().map(|(time, name)| (name.clone(), time)),
            ..DeviceFindings::default()
        };
        let some_communicate = self.processes.values().any(|sums| sums.waits.collectives > 0 || sums.waits.all() > 0);
        for (&location, sums) in &mut self.processes {
            // The rank that is always late never waits itself, and is one of those that communicate all the same.
            let communicates = some_communicate && catalog[location].workers != Workers::Threads;
            let half = 1 << (FRACTION_BITS - 1);
            sums.waits.direct = ((blame.get(&location).copied().unwrap_or(0) + half) >> FRACTION_BITS) as Nanos;
            report(catalog, location, sums, communicates, &mut findings);
            findings.steps.extend(steps_of(catalog[location].process, sums, communicates, &self.window, duration));
        }
        findings
    }
}

/// A queue that has no device above it belongs to its process.
pub fn device_of(catalog: &Catalog, queue: Location) -> Location {
    catalog[queue].parent.unwrap_or(queue)
}

fn report(
    catalog: &Catalog,
    location: Location,
    sums: &ProcessSums,
    communicates: bool,
    findings: &mut DeviceFindings,
) {
    let process = catalog[location].process;
    findings.processes.push((process, catalog[location].name.clone()));
    let balance_of = |device: Location, balance: &Balance| DeviceBalance {
        process,
        device: catalog[device].short_name().into(),
        ..balance.sums(sums.knows_launch_times)
    };
    for (&device, balance) in &sums.devices {
        findings.devices.push(balance_of(device, balance));
    }
    for (&queue, balance) in &sums.queues {
        findings.queues.push((catalog[queue].short_name().into(), balance_of(device_of(catalog, queue), balance)));
    }
    if communicates {
        findings.waits.push(CollectiveWaits { process, ..sums.waits.clone() });
    }
}

/// Those of which the window has a part, on the host or on its device. One whose collectives lie outside has no known waiting.
fn steps_of(process: u32, sums: &ProcessSums, communicates: bool, window: &Range<Nanos>, duration: Nanos) -> Vec<Step> {
    let mut steps = Vec::new();
    for step in &sums.steps {
        let has_collective = sums.communicating_steps.contains(&step.number);
        let is_on_host = step.time.start < window.end && step.time.end >= window.start;
        if is_on_host || has_collective || step.compute.is_some() || step.wait.is_some_and(|wait| wait > 0) {
            let is_whole = step.time.start >= window.start && window.end >= duration;
            let wait =
                step.wait.filter(|&wait| wait > 0).or((communicates && (has_collective || is_whole)).then_some(0));
            let compute = step.compute.or(sums.knows_launch_times.then_some(0));
            steps.push(Step { process, compute, wait, ..step.clone() });
        }
    }
    steps
}
