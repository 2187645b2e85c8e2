//! One process: its launches, its commands and its steps.

use super::devices::{Device, Launched};
use super::host::{Doing, Host};
use super::lag::{Lag, Stretch};
use super::paths::{Costs, Episode, Node, Paths, Profile, keep_worst};
use super::result::{CollectiveWaits, DeviceBalance, GpuFindings, Step};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

/// A driver blocks its host long before that is this far ahead.
const RECENT_LAUNCHES: usize = 1 << 13;
const MOST_RUNNING_COLLECTIVES: usize = 1024;
const MOST_DEPENDENCIES: usize = 64;
/// Only the queues that ran something last are searched for what a command waited for.
const RECENT_QUEUES: usize = 16;

/// A process's start of its part in a collective.
pub struct Arrival {
    pub part: CollectivePart,
    /// The queue or the thread that it runs on, and the thread that launched it.
    pub location: Location,
    pub launcher: Option<Location>,
    pub time: Range<Nanos>,
    /// The position of the step that launched it.
    pub step: Option<usize>,
    /// `None` if its launch is not in the trace.
    pub host: Option<Stretch>,
    /// `None` if it runs on the host.
    pub device: Option<Stretch>,
}

#[derive(Clone, Copy)]
struct Launch {
    time: Nanos,
    thread: Location,
    step: Option<usize>,
}

/// A command that has started, and that no collective has followed yet.
struct Work {
    launch: Option<u64>,
    node: Node,
    time: Range<Nanos>,
    host_late: Nanos,
    is_before_trace: bool,
}

#[derive(Default)]
pub struct Process {
    host: Host,
    host_history: usize,
    first_host_time: Option<Nanos>,
    launches: BTreeMap<u64, Launch>,
    first_launch: Option<u64>,
    knows_launch_times: bool,
    /// The launches that each depends on.
    dependencies: BTreeMap<u64, Vec<u64>>,
    devices: BTreeMap<Location, Device>,
    queues: BTreeMap<Location, Device>,
    recent_queues: VecDeque<Location>,
    busy_until: Nanos,
    kernel_times: FxHashMap<State, Nanos>,
    work: VecDeque<Work>,
    /// The commands since the last collective that are no longer in `work`, and the latest end of any.
    earlier_work: Profile,
    earlier_work_end: Nanos,
    /// The latest end of anything that a command may have waited for.
    awaited_until: Nanos,
    communication_ends: Vec<Nanos>,
    has_arrived: bool,
    pub host_lag: Lag,
    pub device_lag: Lag,
    pub waits: CollectiveWaits,
    pub steps: Vec<Step>,
}

impl Process {
    pub fn new(host_history: usize) -> Self {
        Self { host_history, ..Self::default() }
    }

    pub fn move_to(&mut self, catalog: &Catalog, paths: &mut Paths, record: &Record, path: PathId) {
        let doing =
            catalog[path].state.map(|state| Doing { node: paths.of_path(catalog, path), class: catalog[state].class });
        self.first_host_time.get_or_insert(record.time);
        self.host.move_to(record.location, doing, record.time, self.busy_until);
        while let Some(piece) = self.host.forget_beyond(self.host_history) {
            for device in self.devices.values_mut() {
                if let Some(idle_since) = device.busy_until().filter(|&since| since < piece.time.end) {
                    *device.forgotten.entry(piece.node).or_default() +=
                        (piece.time.end - piece.time.start.max(idle_since)) as f64;
                }
            }
        }
    }

    pub fn launch(&mut self, launch: u64, thread: Location, time: Nanos) {
        self.host.launches();
        self.first_launch.get_or_insert(launch);
        let step = self.steps.last().filter(|step| time <= step.time.end).map(|_| self.steps.len() - 1);
        // A call of the runtime may be followed by one of the driver, with the same number.
        self.launches.entry(launch).or_insert(Launch { time, thread, step });
        if self.launches.len() > RECENT_LAUNCHES {
            self.launches.pop_first();
        }
    }

    pub fn depend(&mut self, launch: u64, after: u64) {
        let known = self.dependencies.entry(launch).or_default();
        known.drain(..known.len().saturating_sub(MOST_DEPENDENCIES));
        known.push(after);
        if self.dependencies.len() > RECENT_LAUNCHES {
            self.dependencies.pop_first();
        }
    }

    pub fn begin_step(&mut self, number: u64, time: Range<Nanos>) {
        self.steps.push(Step { process: 0, number, time, compute: None, wait: None });
    }

    fn launch_of(&self, launch: Option<u64>) -> Option<Launch> {
        self.launches.get(&launch?).copied()
    }

    fn host_stretch(&mut self, launch: Option<Launch>) -> Option<Stretch> {
        launch.map(|Launch { time, .. }| Stretch { work: self.host.take_work_until(time), end: time })
    }

    pub fn run_host_collective(
        &mut self,
        location: Location,
        start: Nanos,
        collective: &HostCollective,
    ) -> Option<Arrival> {
        self.host.runs_collective_until(collective.end);
        let launch = collective.launch.and_then(|launch| self.launches.remove(&launch));
        let part = collective.part?;
        let step = launch.and_then(|launch| launch.step);
        let launcher = launch.map(|launch| launch.thread);
        Some(Arrival {
            part,
            location,
            launcher,
            time: start..collective.end,
            step,
            host: self.host_stretch(launch),
            device: None,
        })
    }

    pub fn run_command(
        &mut self,
        catalog: &Catalog,
        paths: &mut Paths,
        record: &Record,
        command: &CommandRecord,
        window: &Range<Nanos>,
    ) -> Option<Arrival> {
        let time = record.time..command.end;
        let launch = self.launch_of(command.launch);
        let launched = match (launch.map(|launch| launch.time).or(command.queued), command.launch) {
            (Some(launch), _) => Launched::At(launch.min(time.start)),
            (None, Some(number)) if self.first_launch.is_none_or(|first| number < first) => Launched::BeforeTrace,
            (None, _) => Launched::Unknown,
        };
        self.knows_launch_times |= matches!(launched, Launched::At(_));
        let purpose = purpose_of(catalog, command);
        if time.start < window.end && time.end >= window.start {
            let clipped = time.start.max(window.start)..time.end.min(window.end);
            let computed = self.run_on_queue(catalog, record.location, clipped, command, purpose, launched);
            let longest = self.kernel_times.entry(command.state).or_default();
            *longest = longest.saturating_add(computed);
            if let Some(step) = launch.and_then(|launch| launch.step) {
                let sum = self.steps[step].compute.get_or_insert(0);
                *sum = sum.saturating_add(computed);
            }
        }
        self.busy_until = self.busy_until.max(time.end);

        let ended = self.communication_ends.extract_if(.., |end| *end <= time.start).max();
        self.awaited_until = self.awaited_until.max(ended.unwrap_or(0));
        let ready = self.awaited_until.max(self.first_host_time.unwrap_or(0));
        let host_late = launch.map_or(0, |launch| launch.time.saturating_sub(ready));
        if purpose != Purpose::Communication {
            self.awaited_until = self.awaited_until.max(time.end);
            let is_before_trace = matches!(launched, Launched::BeforeTrace);
            let node = paths.of_kernel(catalog, command.state);
            self.work.push_back(Work { launch: command.launch, node, time: time.clone(), host_late, is_before_trace });
            if self.work.len() > RECENT_LAUNCHES
                && let Some(oldest) = self.work.pop_front()
            {
                self.count_work(&oldest);
            }
        } else if self.communication_ends.len() < MOST_RUNNING_COLLECTIVES {
            self.communication_ends.push(time.end);
        }

        let part = command.part?;
        let device = self.device_stretch(command.launch, launch.map_or(0, |launch| launch.time), host_late);
        let device = Some(Stretch { end: device.end.min(time.start), ..device });
        Some(Arrival {
            part,
            location: record.location,
            launcher: launch.map(|launch| launch.thread),
            time,
            step: launch.and_then(|launch| launch.step),
            host: self.host_stretch(launch),
            device,
        })
    }

    /// Gives the time of computing that it adds.
    fn run_on_queue(
        &mut self,
        catalog: &Catalog,
        queue: Location,
        time: Range<Nanos>,
        command: &CommandRecord,
        purpose: Purpose,
        launched: Launched,
    ) -> Nanos {
        let after = command.launch.and_then(|launch| self.dependencies.remove(&launch)).unwrap_or_default();
        self.recent_queues.retain(|&other| other != queue);
        let others = self.recent_queues.iter().map(|other| &self.queues[other]);
        let awaited = others.filter_map(|other| other.end_of_awaited(&after, time.start)).max();
        self.recent_queues.truncate(RECENT_QUEUES);
        self.recent_queues.push_front(queue);
        let own = self.queues.entry(queue).or_default();
        own.idle_until(time.start, launched, awaited);
        own.run(time.clone(), purpose, command.launch);

        // While another of its own queues runs a device is not idle, so it can only wait for another device.
        let launcher = self.launch_of(command.launch).map(|launch| launch.thread);
        let device = self.devices.entry(catalog[queue].parent.unwrap_or(queue)).or_default();
        let late = device.idle_until(time.start, launched, awaited);
        let forgotten = std::mem::take(&mut device.forgotten);
        if !late.is_empty() {
            let share = ((late.end - late.start) as f64 / forgotten.values().sum::<f64>()).min(1.0);
            let mut late_in = forgotten;
            late_in.values_mut().for_each(|time| *time *= share);
            self.host.add_time_within(late.clone(), &mut late_in);
            for (node, cost) in late_in {
                let (sum, worst) = device.host_late_in.entry(node).or_default();
                *sum += cost;
                keep_worst(worst, Some(Episode { cost, launcher, waiter: queue, start: late.start, end: late.end }));
            }
        }
        device.run(time, purpose, command.launch)
    }

    fn count_work(&mut self, work: &Work) {
        self.earlier_work_end = self.earlier_work_end.max(work.time.end);
        // Each rank's trace begins at another point of what its device still had to do.
        if self.has_arrived || !work.is_before_trace {
            *self.earlier_work.entry(work.node).or_default() += (work.time.end - work.time.start) as f64;
            *self.earlier_work.entry(Node::LATE_LAUNCH).or_default() += work.host_late as f64;
        }
    }

    /// A collective follows the commands that were launched before it.
    fn device_stretch(&mut self, launch: Option<u64>, launch_time: Nanos, host_late: Nanos) -> Stretch {
        for work in std::mem::take(&mut self.work) {
            match work.launch.zip(launch).is_none_or(|(own, collective)| own <= collective) {
                true => self.count_work(&work),
                false => self.work.push_back(work),
            }
        }
        self.has_arrived = true;
        *self.earlier_work.entry(Node::LATE_LAUNCH).or_default() += host_late as f64;
        self.earlier_work_end = self.earlier_work_end.max(launch_time);
        // The next command's wait for the host is counted from here, or this one's would count twice.
        self.awaited_until = self.awaited_until.max(launch_time);
        Stretch { work: std::mem::take(&mut self.earlier_work), end: self.earlier_work_end }
    }

    pub fn report(
        &self,
        catalog: &Catalog,
        location: Location,
        window: &Range<Nanos>,
        findings: &mut GpuFindings,
        idle: &mut Costs,
    ) {
        let process = catalog[location].process;
        for (&own, device) in &self.devices {
            let balance = device.balance(self.knows_launch_times);
            findings.devices.push(DeviceBalance { process, device: catalog[own].short_name().into(), ..balance });
            for (&node, &(time, worst)) in &device.host_late_in {
                let sum = idle.entry((node, location)).or_default();
                sum.cost += time;
                sum.gain = sum.gain.max(time);
                sum.excess = f64::INFINITY;
                keep_worst(&mut sum.worst, worst);
            }
        }
        for (&own, queue) in &self.queues {
            let device = catalog[catalog[own].parent.unwrap_or(own)].short_name().into();
            let balance = DeviceBalance { process, device, ..queue.balance(self.knows_launch_times) };
            findings.queues.push((catalog[own].short_name().into(), balance));
        }
        let has_collectives = self.waits.collectives > 0;
        findings.waits.extend(has_collectives.then(|| CollectiveWaits { process, ..self.waits.clone() }));
        let steps = self.steps.iter().filter(|step| step.time.start < window.end && step.time.end >= window.start);
        findings.steps.extend(steps.map(|step| Step {
            process,
            compute: step.compute.or(self.knows_launch_times.then_some(0)),
            wait: step.wait.or(has_collectives.then_some(0)),
            ..step.clone()
        }));
        let kernels = self.kernel_times.iter().map(|(&state, &time)| (catalog[state].name.clone(), time));
        findings.longest_kernel =
            kernels.chain(findings.longest_kernel.take()).max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    }
}

/// OpenCL's commands have only a type.
fn purpose_of(catalog: &Catalog, command: &CommandRecord) -> Purpose {
    let is_kernel = command.kind.is_none_or(|kind| catalog[kind].contains("KERNEL") || &catalog[kind] == "TASK");
    command.purpose.unwrap_or(if is_kernel && command.bytes.is_none() { Purpose::Compute } else { Purpose::Copy })
}
