//! What `explain` finds. The tables, the verdict and the page are views of this.

pub use super::activity::Counts;

use super::Role;
use super::devices::DeviceFindings;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use tracemill_model::{Catalog, Filters, WaitKind};
use tracemill_sdk::{CallPath, Location, LocationKind, LockKind, Nanos, Usage};

pub struct Explanation {
    pub efficiency: Efficiency,
    /// `None` if a temporary file failed, which is then an anomaly.
    pub causes: Option<Causes>,
    /// For `--what-if`.
    pub prediction: Option<Prediction>,
    pub diagnosis: Diagnosis,
    pub devices: DeviceFindings,
    /// The threads, devices and whole processes over which the efficiencies are taken, the most useful first.
    pub workers: Vec<ThreadTime>,
    /// The threads, and the queues of devices that are workers, likewise.
    pub threads: Vec<ThreadTime>,
    pub waits: Vec<WaitTime>,
    /// The largest root cause first.
    pub blame: Vec<Blame>,
    /// The longest first.
    pub critical_path: Vec<CriticalTime>,
    /// In order of time.
    pub critical_segments: Vec<Segment>,
    /// Depth first, if it was asked for.
    pub balance: Option<Vec<BalanceNode>>,
    /// For the page, if anyone waited.
    pub wait_map: Option<WaitMap>,
    /// For the page too, if the workers are cores: their idle time in equal stretches of the window.
    pub idle_cores: Option<Vec<(Range<Nanos>, Nanos)>>,
    pub trail: Option<super::Trail>,
    /// For a comparison with runs of other sizes.
    pub spending: Vec<Spending>,
}

impl Explanation {
    /// Drops what the filters hide. Blame and causes stay whole: a filter must never hide a culprit.
    pub fn apply(&mut self, filters: &Filters) {
        let shows_path = |path: &CallPath| path.outwards().next().is_none_or(|name| filters.shows_state(name));
        self.threads.retain(|thread| filters.shows_process(thread.who.process));
        self.workers.retain(|worker| filters.shows_process(worker.who.process));
        let shows_waiter = |wait: &WaitTime| wait.who.as_ref().is_none_or(|who| filters.shows_process(who.process));
        self.waits.retain(|wait| shows_waiter(wait) && shows_path(&wait.path));
        self.wait_map.iter_mut().for_each(|map| map.rows.retain(|row| filters.shows_process(row.0.process)));
        self.critical_path.retain(|time| shows_path(&time.path));
        self.critical_segments.retain(|segment| filters.shows_process(segment.who.process));
    }
}

/// A location, as a report names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Who {
    pub location: Location,
    pub process: u32,
    /// `None` for a queue, or anything else that is no thread.
    pub thread: Option<u32>,
    pub name: Arc<str>,
    pub label: Arc<str>,
    /// That of its process, such as the name of its command.
    pub process_label: Arc<str>,
}

impl Who {
    pub(super) fn new(catalog: &Catalog, location: Location) -> Self {
        let info = &catalog[location];
        let thread = (info.kind == LocationKind::Thread).then_some(info.number);
        let process_label = catalog[info.process_location].label.clone();
        Self {
            location,
            process: info.process,
            thread,
            name: info.name.clone(),
            label: info.label.clone(),
            process_label,
        }
    }

    /// By process, with its threads first.
    pub fn order(&self) -> (u32, u32) {
        (self.process, self.thread.unwrap_or(u32::MAX))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    pub useful: Nanos,
    pub overhead: Nanos,
    /// Outside any state, in a trace that does not show all the work.
    pub untraced: Nanos,
    /// The waiting that counts, and the part of it in which another track of the same worker was useful.
    pub wait: Nanos,
    pub hidden: Nanos,
    /// Waiting that is followed but is no worker's loss, such as a host's for its device.
    pub uncounted: Nanos,
}

pub struct Efficiency {
    /// The POP efficiencies, unless there is no thread or no time to take them from.
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub parallel: Option<f64>,
    /// The two factors of `communication`.
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
    pub workers: u64,
    /// Only if the workers are the cores that the run uses.
    pub idle_cores: Option<IdleCores>,
    pub threads: u64,
    /// Threads with no state or fact of their own.
    pub left_out: u64,
    pub window: Range<Nanos>,
    /// Of all workers together.
    pub total: Times,
    /// The workers' time in the window before they begin, and after they end.
    pub unstarted: Nanos,
    pub ended: Nanos,
    /// The length of the whole run.
    pub duration: Nanos,
    /// The window's length if all work were shared evenly among the workers.
    pub balanced: Option<Nanos>,
    /// The call path with the most overhead.
    pub overhead_in: Option<CallPath>,
}

pub struct IdleCores {
    /// It is part of the waiting.
    pub time: Nanos,
    /// The parts of it that were left by threads which spun or yielded, and which were blocked for an unknown reason.
    pub polling: Nanos,
    pub blocked: Nanos,
}

impl Efficiency {
    pub fn length(&self) -> Nanos {
        self.window.end - self.window.start
    }
}

#[derive(Clone)]
pub struct ThreadTime {
    pub who: Who,
    pub role: Role,
    pub times: Times,
    /// Within the window.
    pub life: Range<Nanos>,
}

pub struct WaitMap {
    pub columns: Vec<WaitColumn>,
    /// Each rank, or each thread of a lone process, with its waiting in each column where that is known.
    pub rows: Vec<(Who, Vec<Option<Nanos>>)>,
    /// The waiting that it leaves out, since it shows how ranks wait for each other.
    pub within_ranks: Nanos,
    /// Nearly all of the run's waiting is that of idle cores, so its rows would point at the wrong threads.
    pub is_minor: bool,
}

pub struct WaitColumn {
    /// `None` in a run that has no steps, and after the last step.
    pub steps: Option<RangeInclusive<u64>>,
    pub time: Range<Nanos>,
}

pub struct WaitTime {
    /// `None` for a core that was idle while no thread waited.
    pub who: Option<Who>,
    pub path: CallPath,
    pub kind: WaitKind,
    pub time: Nanos,
    pub uncounted: Nanos,
    /// Of all the waiting that counts.
    pub share: f64,
}

pub struct Blame {
    /// `None` for the waiting that is unattributed.
    pub culprit: Option<Blamed>,
    pub direct: Nanos,
    pub root_cause: Nanos,
    /// The part of `root_cause` that is workers' idleness between regions.
    pub serial: Nanos,
    /// `root_cause` as a share of all waiting.
    pub share: f64,
    /// `None` if it is the root cause of nothing.
    pub effect: Option<Effect>,
}

pub struct Blamed {
    pub who: Who,
    pub path: CallPath,
    pub source: Option<String>,
}

pub struct Effect {
    /// The most that waited at once.
    pub waiters: u64,
    /// How and where they mostly waited.
    pub kind: WaitKind,
    pub waited_in: CallPath,
    /// The stretch that cost the most.
    pub worst: Range<Nanos>,
}

pub struct CriticalTime {
    pub path: CallPath,
    pub time: Nanos,
    /// How much longer that is than the threads' mean time in the call path, waits aside.
    pub imbalance: Nanos,
    /// Of the whole critical path.
    pub share: f64,
}

pub struct Segment {
    pub who: Who,
    pub time: Range<Nanos>,
}

/// All times but `own_imbalance` include the callees'.
pub struct BalanceNode {
    pub path: CallPath,
    pub total: Nanos,
    pub work: Nanos,
    pub overhead: Nanos,
    pub idleness: Nanos,
    pub imbalance: Nanos,
    pub own_imbalance: Nanos,
    /// The coefficient of variation of its time between ranks.
    pub variation: f64,
}

/// The costs of `ranked`, `other` and `unattributed` add up to all the waiting.
#[derive(Default)]
pub struct Causes {
    /// The dearest first.
    pub ranked: Vec<Cause>,
    /// Of the call paths that are too cheap to be part of any cause.
    pub other: Nanos,
    pub unattributed: Nanos,
    /// The same costs by thread and call path, the dearest first.
    pub delays: Vec<Delay>,
    /// The threads' work on the empty call path, which may have a cost like any other.
    pub time_outside_calls: Nanos,
    /// How many share the work. A coordinator is not among them.
    pub workers: u64,
    /// Some dependencies were too far apart to be replayed, so gains may be too high.
    pub lost_dependencies: bool,
}

/// How a cause hurts workers that are devices or whole processes. One path can do both, and is then two causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// It makes its rank late for a collective or a message.
    LateToCollective,
    /// It runs while a device has nothing to do.
    IdleDevice,
}

impl Harm {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::LateToCollective => "late_to_collective",
            Self::IdleDevice => "idle_device",
        }
    }
}

pub struct Cause {
    /// `None` where the workers are threads.
    pub harm: Option<Harm>,
    pub path: CallPath,
    pub source: Option<String>,
    pub hottest_line: Option<super::HottestLine>,
    /// It mostly runs Python, in a process whose other workers do too.
    pub needs_gil: bool,
    /// It is part of Python's start, or of its imports.
    pub is_start: bool,
    /// It is the program's own work, and not time in a runtime or a waiting call.
    pub is_work: bool,
    /// It is the transfer of a collective, or of a message.
    pub is_communication: bool,
    /// It is more than "outside any call".
    pub is_named: bool,
    /// The waiting that it caused.
    pub cost: Nanos,
    /// How much shorter the run would be if it took no time. Where it delays some ranks, it is the gain
    /// of removing that delay.
    pub gain: Option<Nanos>,
    /// How much shorter it would be if the workers shared its work evenly. `None` for what cannot be shared.
    pub even_gain: Option<Nanos>,
    /// The most that it could gain if a pool then shared out its work anew. Only where the workers are cores.
    pub gain_if_shared_anew: Option<Nanos>,
    /// Most of its cost is the time of idle cores.
    pub leaves_cores_idle: bool,
    /// It is mostly sleeps that leave the cores idle; and those of threads that have little work.
    pub is_idle: bool,
    pub is_pause: bool,
    /// Of all threads in it, and of each that ran it, the longest first.
    pub time: Nanos,
    pub times_of_runners: Vec<Nanos>,
    /// The worst first, each with its part of the cost. There is at least one.
    pub culprits: Vec<(Who, Nanos)>,
    /// It is a cause of late ranks, some of which spend longer in it than the others do.
    pub is_delay: bool,
    /// Those ranks, or their devices if it is a command. Where none stands out, all the culprits.
    pub late: Vec<Who>,
    pub time_of_worst: Nanos,
    /// This and the next are of the other workers.
    pub mean_time_of_others: Nanos,
    /// How many more samples the worst thread has in it than they have on average.
    pub extra_samples: f64,
    /// It mostly costs by holding a lock, or as a device's command.
    pub holds_others_up: bool,
    pub while_holding: Nanos,
    /// The part of its cost for which the waiters did not run it at all.
    pub while_alone: Nanos,
    /// Where the others mostly waited for it otherwise, and the line of that call.
    pub waited_in: Option<CallPath>,
    pub waited_at: Option<super::HottestLine>,
    /// The dearest first, each with its part of the cost.
    pub largest_callees: Vec<(CallPath, Nanos)>,
    /// Only for the dearest causes, in a run that has steps.
    pub course: Option<Course>,
    pub samples: u64,
    /// It stands out from the noise of sampling.
    pub is_certain: bool,
    /// Unless it sleeps or holds a lock: its excess in wall time, and in samples, which count time on a core.
    pub excess_in_samples: Option<(Nanos, f64)>,
    /// For the page, if one stretch can be told.
    pub worst: Option<Occurrence>,
}

/// How a cause is spread over the steps of the program. They count from 0.
pub struct Course {
    /// The call that ends each.
    pub counted_by: CallPath,
    pub steps: u64,
    pub rise: Option<Rise>,
    /// It comes once in so many steps.
    pub period: Option<u64>,
    /// If the late worker changes, whether those are processes or threads.
    pub moves_between_processes: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub from_step: u64,
    /// It goes on growing, and does not just jump to a higher level.
    pub is_gradual: bool,
}

impl Rise {
    pub(super) fn times(self, stride: u64) -> Self {
        Self { from_step: self.from_step * stride, ..self }
    }
}

/// A stretch in which a cause made one location late, and another waited for it.
#[derive(Clone)]
pub struct Occurrence {
    /// That of the cause, if it is a function.
    pub path: Option<CallPath>,
    pub late: Who,
    /// `None` if the others had yet to start.
    pub waiter: Option<Who>,
    pub time: Range<Nanos>,
}

pub struct Delay {
    pub who: Who,
    pub path: CallPath,
    pub cost: Nanos,
}

pub struct Prediction {
    pub scenario: String,
    /// Of the whole run.
    pub duration: Nanos,
    pub predicted: Nanos,
}

/// The figures behind the usual reasons for a slow run. All are of the window, and of the threads that count.
pub struct Diagnosis {
    pub processes: u64,
    pub has_ranks: bool,
    /// Some fact says who waits for whom.
    pub knows_waits: bool,
    /// How many of the workers are devices or whole processes.
    pub crews: u64,
    /// Some loop is shared out while it runs.
    pub has_dynamic_schedule: bool,
    pub counts: Counts,
    pub samples: u64,
    /// Those of them that fell in a spin loop.
    pub polling_samples: u64,
    /// The time of all threads in the program's own code. Where they had to share cores, it is more than that of the cores.
    pub work: Nanos,
    /// All zero if the trace does not tell.
    pub usage: Usage,
    pub serial: Serial,
    /// Where most work is done.
    pub hotspots: Vec<Hotspot>,
    /// Likewise for the busiest worker.
    pub hotspots_of_busiest: Vec<Hotspot>,
    /// From 0 to 1, how far that thread's functions differ from the others'.
    pub unlikeness: f64,
    /// All the time in calls that sleep or block on files, and the largest of them.
    pub blocking: Option<(Nanos, Hotspot)>,
    /// If samples tell where the work was in the kernel.
    pub kernel: Option<KernelTime>,
    /// The worst first, in both.
    pub crowded_cpus: Vec<Crowding>,
    pub growing_memory: Vec<MemoryGrowth>,
    /// The object with the most work in functions that have no name, and that work.
    pub stripped: Option<(Arc<str>, Nanos)>,
    pub slowest_process: Option<SlowestProcess>,
    pub runtimes: super::Runtimes,
    /// The one with the most waiting, the GIL aside.
    pub lock: Option<ContendedLock>,
    /// The MPI calls in which the trace ends.
    pub unfinished: Vec<Unfinished>,
    /// The rest is of the whole run.
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub ending: tracemill_model::RunEnding,
    pub unseen: tracemill_sdk::UnseenTime,
    /// As [`tracemill_model::ProcessInfo::lacks`].
    pub lacks: String,
}

impl Diagnosis {
    pub fn exchanges_messages(&self) -> bool {
        self.counts.messages + self.counts.collectives > 0
    }
}

/// Work of one thread while the others of its process had none.
pub struct Serial {
    /// Summed over the processes that have several threads, and how many those are.
    pub time: Nanos,
    pub processes: u64,
    pub mostly: Option<Hotspot>,
}

pub struct Hotspot {
    pub is_start: bool,
    pub path: CallPath,
    pub source: Option<String>,
    pub hottest_line: Option<super::HottestLine>,
    pub time: Nanos,
}

/// The time that the work spent in the kernel.
pub struct KernelTime {
    /// How much shorter the run would be without it.
    pub gain: Nanos,
    /// Likewise, without the part that is for page faults and for freeing memory; and whether any is for the latter.
    pub gain_without_faults: Nanos,
    pub frees_memory: bool,
    /// The functions with the most of it, and those with the most page faults. The `time` of those is their faults.
    pub functions: Vec<Hotspot>,
    pub faulting: Vec<Hotspot>,
    pub time: Nanos,
    pub page_faults: u64,
    /// The most memory that the processes had, together.
    pub peak_bytes: u64,
}

/// Threads that are bound to the same CPUs, and are more than those.
pub struct Crowding {
    pub threads: Vec<Who>,
    pub cpus: Arc<str>,
    pub cpu_count: u64,
    pub cores_of_machine: u32,
    pub cpu_time: Nanos,
    pub preempted: Nanos,
}

/// A process whose memory grew all through its life in the window. All sizes are in bytes.
pub struct MemoryGrowth {
    pub process: u32,
    pub lifetime: Nanos,
    pub from: u64,
    pub to: u64,
    /// After the first quarter of that life.
    pub late_growth: u64,
}

/// What some of the workers' time went on. All of a run's add up to the window's length times the number of workers.
pub struct Spending {
    /// Of a function or a call, or a description in brackets.
    pub name: String,
    /// The name of the function's source, without its folder.
    pub file: Option<String>,
    pub reason: Reason,
    pub time: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// Others waited while a worker ran code that they do not run.
    Serial,
    /// They waited for one that had more of the same work.
    Imbalance,
    /// They waited for a lock, or for a core.
    Contention,
    /// They were in a runtime, or communicated.
    Overhead,
    Work,
}

/// The process with the most work. A ratio is its time over the others' mean.
pub struct SlowestProcess {
    pub process: u32,
    pub ratio: f64,
    /// Its time over that of the next.
    pub lead: f64,
    pub functions: Vec<SlowFunction>,
}

pub struct SlowFunction {
    /// Of that process's work.
    pub share: f64,
    pub ratio: f64,
}

pub struct ContendedLock {
    pub name: Option<String>,
    pub kind: LockKind,
    pub waited: Nanos,
}

/// As [`tracemill_model::UnfinishedCall`].
pub struct Unfinished {
    pub who: Who,
    pub path: CallPath,
    pub source: Option<String>,
    pub since: Nanos,
    pub awaited: Vec<u32>,
    pub awaited_count: usize,
    pub any_source: bool,
    pub is_lock: bool,
}
