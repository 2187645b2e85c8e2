//! What the figures are enough to claim. Only this module sets them against a threshold.

mod devices;
mod doubts;
mod machine;
mod remarks;
mod thresholds;

pub use devices::is_worth_naming;
pub use doubts::Doubt;
pub use remarks::is_within;
pub use thresholds::MOST_CAUSES;

use thresholds::*;
use tracemill_analysis::explain::{Cause, Explanation, Harm, Role, ThreadTime};
use tracemill_model::{Anomalies, WaitKind};
use tracemill_sdk::Nanos;

/// The anomalies for parts of NCCL's and Gloo's communication whose other side was not found.
pub const UNMATCHED_PARTS: [&str; 3] = ["unaligned_collective", "uncounted_collective", "unpaired_transfer"];

#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    /// One thread, with nobody to wait for.
    Alone,
    /// Several threads, of which one works at a time.
    Serial,
    NoKnownWaits,
    /// Threads run different code and never meet, yet all are busy to the end. Some may spin in a way that we miss.
    HiddenWaits,
    /// Programs that could not be recorded did much of the work.
    PartlyUnrecorded,
    MostlyUnattributed,
    Balanced,
    Uneven,
    /// All workers are devices or whole processes. Their waiting is judged by its kind, since ranks may be missing.
    OnlyCrews,
}

/// What there is too much of for the work in it.
#[derive(Clone, Copy)]
pub struct FineGrain {
    pub what: &'static str,
    pub count: u64,
    /// There were more, which the recorder only counted.
    pub is_incomplete: bool,
    /// The work of one thread in each.
    pub work: f64,
    pub remedy: &'static str,
}

pub struct Judgement<'a> {
    pub explanation: &'a Explanation,
    pub anomalies: &'a Anomalies,
    /// The window's length, times the number of workers.
    pub available: f64,
    /// The waiting, less that of threads which would have found no core anyway.
    pub costly_waiting: Nanos,
    pub unattributed: Nanos,
    pub finding: Finding,
    pub fine_grain: Option<FineGrain>,
    /// Of the window, where that is worth a sentence.
    pub serial_share: Option<f64>,
    /// The dearest few, of so many.
    pub claimed: Vec<&'a Cause>,
    pub cause_count: usize,
    pub doubted: Vec<(&'a Cause, Doubt)>,
}

impl<'a> Judgement<'a> {
    pub fn new(explanation: &'a Explanation, anomalies: &'a Anomalies) -> Self {
        let run = &explanation.efficiency;
        let causes = explanation.causes.as_ref();
        let fine_grain = fine_grain(explanation, anomalies);
        let mut judgement = Self {
            explanation,
            anomalies,
            available: run.workers as f64 * run.length() as f64,
            costly_waiting: run.total.wait - if run.idle_cores.is_some() { run.total.hidden } else { 0 },
            unattributed: causes.map_or(run.total.wait, |causes| causes.unattributed),
            finding: Finding::Uneven,
            fine_grain,
            serial_share: serial_share(explanation, fine_grain),
            claimed: Vec::new(),
            cause_count: 0,
            doubted: Vec::new(),
        };
        judgement.finding = judgement.find();
        // A long start has a sentence of its own, and the causes are those of the rest.
        let ranked = causes.into_iter().flat_map(|causes| &causes.ranked);
        let (of_start, others): (Vec<_>, Vec<_>) =
            ranked.partition(|cause| cause.is_start && judgement.long_start().is_some());
        let cost_of_start = of_start.iter().map(|cause| cause.cost as f64).sum();
        for cause in others {
            judgement.consider(cause, cost_of_start);
        }
        judgement.set_pauses_aside();
        judgement.cause_count = judgement.claimed.len();
        judgement.claimed.truncate(MOST_CAUSES);
        judgement
    }

    fn consider(&mut self, cause: &'a Cause, cost_of_start: f64) {
        if !self.matters(cause, cost_of_start) {
            return;
        }
        let doubt = cause.harm.map_or_else(|| self.doubt(cause), |harm| self.doubt_of_harm(cause, harm));
        // A path that does both kinds of harm is named once. That it makes a rank late says more.
        let other_harm = self.claimed.iter_mut().find(|other| other.path == cause.path && other.harm != cause.harm);
        match (doubt, other_harm) {
            (Some(doubt), _) => self.doubted.push((cause, doubt)),
            (None, Some(other)) if cause.harm == Some(Harm::LateToCollective) => *other = cause,
            (None, Some(_)) => {}
            (None, None) => self.claimed.push(cause),
        }
    }

    fn matters(&self, cause: &Cause, cost_of_start: f64) -> bool {
        let of_all = if cause.leaves_cores_idle { SMALLEST_IDLENESS } else { NEGLIGIBLE };
        let least = (of_all * (self.available - cost_of_start))
            .max(SMALLEST_CAUSE * (self.costly_waiting as f64 - cost_of_start));
        match cause.harm {
            Some(harm) => self.harm_matters(cause, harm),
            None => self.has_much_waiting() && cause.cost as f64 >= least,
        }
    }

    /// In a serial run, that is the time in which not even one thread works.
    fn has_much_waiting(&self) -> bool {
        let is_much = self.costly_waiting as f64 >= LITTLE_WAITING * self.available;
        self.finding == Finding::Uneven || (self.finding == Finding::Serial && is_much)
    }

    /// Whether the workers are the cores that the run uses, and its threads take turns on them.
    pub fn threads_take_turns(&self) -> bool {
        let run = &self.explanation.efficiency;
        let with_work = self.explanation.workers.iter().filter(|worker| worker.role == Role::Worker);
        run.idle_cores.is_some() && with_work.count() as u64 != run.workers
    }

    /// Whether some workers are devices or whole processes.
    pub fn has_crews(&self) -> bool {
        self.explanation.diagnosis.crews > 0
    }

    pub fn unattributed_share(&self) -> f64 {
        self.unattributed as f64 / self.explanation.efficiency.total.wait.max(1) as f64
    }

    /// The threads with next to no work, if most of the costly waiting is theirs and serial code is not the reason.
    pub fn coordinators(&self) -> Vec<&'a ThreadTime> {
        let (coordinators, workers): (Vec<_>, Vec<_>) =
            self.explanation.workers.iter().partition(|worker| worker.role == Role::Master);
        // Workers that finish early are uneven too, though it is their joiner who waits.
        let ended = self.explanation.efficiency.ended;
        let of_workers = workers.iter().fold(ended, |sum, worker| sum.saturating_add(worker.times.wait));
        let matters = self.finding == Finding::Uneven && self.serial_share.is_none() && workers.len() > 1;
        if matters && of_workers < self.costly_waiting / 2 { coordinators } else { Vec::new() }
    }

    /// A large share of the CPU time can be nothing to a program that mostly sleeps.
    fn is_part_of_the_work(&self, time: Nanos) -> bool {
        time > 0 && time as f64 >= LITTLE_WAITING * self.explanation.efficiency.total.useful as f64
    }

    /// Of the time in which the threads could have run.
    pub fn preempted_share(&self) -> f64 {
        let usage = &self.explanation.diagnosis.usage;
        usage.preempted as f64 / (usage.cpu as f64 + usage.preempted as f64).max(1.0)
    }

    /// Whether the workers are lasting threads whose only known waits are joins.
    pub fn never_meet(&self) -> bool {
        let is_meeting = |kind| !matches!(kind, WaitKind::ThreadJoin | WaitKind::IdleCore | WaitKind::Blocked);
        self.explanation.efficiency.idle_cores.is_some()
            && self.explanation.diagnosis.processes == 1
            && self.explanation.diagnosis.samples > 0
            && !self.threads_take_turns()
            && !self.explanation.waits.iter().any(|wait| is_meeting(wait.kind))
    }

    fn is_partly_unrecorded(&self) -> bool {
        let unrecorded = self.explanation.diagnosis.unseen.unrecorded as f64;
        unrecorded > 0.0 && unrecorded >= NOTICEABLE * self.available
    }

    fn find(&self) -> Finding {
        let run = &self.explanation.efficiency;
        let of_all = |time: Nanos| time as f64 / self.available;
        let lost = self.costly_waiting as f64 + run.unstarted as f64 + run.ended as f64 + run.total.untraced as f64;
        let is_even = lost < LITTLE_WAITING * self.available
            && run.load_balance > Some(1.0 - LITTLE_WAITING)
            && of_all(run.total.overhead) < MUCH_OVERHEAD
            && self.share_of_short_waits().is_none();
        // Where cores are the workers, all their time is accounted for, so a little that is unattributed changes nothing.
        let are_cores = run.idle_cores.is_some();
        let least_unknown = if are_cores { LITTLE_WAITING } else { NEGLIGIBLE };
        let is_mostly_unknown = self.unattributed > run.total.wait / 2
            && of_all(if are_cores { self.costly_waiting } else { self.unattributed }) >= least_unknown;
        if self.has_crews() && self.explanation.diagnosis.crews == run.workers {
            Finding::OnlyCrews
        } else if self.is_partly_unrecorded() {
            Finding::PartlyUnrecorded
        } else if are_cores && run.threads == 1 {
            Finding::Alone
        } else if is_mostly_unknown {
            Finding::MostlyUnattributed
        } else if are_cores && run.workers == 1 {
            Finding::Serial
        } else if run.workers == 1 && of_all(self.costly_waiting) < NEGLIGIBLE {
            Finding::Alone
        } else if !self.explanation.diagnosis.knows_waits && self.polling().is_none() && (is_even || !are_cores) {
            Finding::NoKnownWaits
        } else if is_even && self.never_meet() && self.explanation.diagnosis.unlikeness >= UNLIKE {
            Finding::HiddenWaits
        } else if is_even && self.serial_share.is_none() && self.fine_grain.is_none() {
            Finding::Balanced
        } else {
            Finding::Uneven
        }
    }

    /// The waits for counted locks, which read as work, if they are too many for a balanced run.
    pub fn share_of_short_waits(&self) -> Option<f64> {
        let share = share_of_run(self.explanation, self.explanation.diagnosis.unseen.short_waits);
        (share >= LITTLE_WAITING).then_some(share)
    }

    pub fn workers(&self) -> u64 {
        self.explanation.causes.as_ref().map_or(1, |causes| causes.workers.max(1))
    }
}

/// A time of the whole run, as a share of the threads' time. Outside the window, we take all threads to have run.
fn share_of_run(explanation: &Explanation, time: Nanos) -> f64 {
    let run = &explanation.efficiency;
    let inside = run.total.useful as f64 + run.total.overhead as f64 + run.total.wait as f64;
    let outside = run.duration.saturating_sub(run.length()) as f64 * run.workers as f64;
    (time as f64 / (inside + outside).max(run.duration as f64).max(1.0)).min(1.0)
}

fn fine_grain(explanation: &Explanation, anomalies: &Anomalies) -> Option<FineGrain> {
    let run = Some(&explanation.efficiency).filter(|_| explanation.diagnosis.crews == 0)?;
    let counts = &explanation.diagnosis.counts;
    let processes = explanation.diagnosis.processes.max(1);
    let work = run.total.useful.saturating_sub(explanation.diagnosis.serial.time) as f64;
    let team = run.workers as f64 / processes as f64;
    let is_inefficient = run.parallel < Some(INEFFICIENT);
    // What a runtime spends on a task is mostly inside the task's own state, where it looks like work.
    let kinds = [
        (
            "parallel regions",
            counts.regions,
            team,
            is_inefficient || counts.region_time > run.length() / 2,
            "Give each more work, or put one region round the loop",
        ),
        ("tasks", counts.tasks, 1.0, true, "Stop making tasks below some size"),
        ("messages", counts.messages, 1.0, is_inefficient, "Send fewer and larger ones"),
        ("steps between collectives", counts.collectives, 1.0, is_inefficient, "Combine some of the collectives"),
        ("steps between barriers", counts.barriers, 1.0, is_inefficient, "Do more between two barriers"),
    ];
    kinds.into_iter().find_map(|(what, count, threads_in_each, matters, remedy)| {
        let work = work / (count as f64 * threads_in_each);
        let is_incomplete = what == "tasks" && anomalies.count("tasks_counted") > 0;
        (matters && count >= MANY && work < FINE_GRAIN).then_some(FineGrain {
            what,
            count,
            is_incomplete,
            work,
            remedy,
        })
    })
}

/// The moments between tiny regions are the runtime's, and no serial code.
fn serial_share(explanation: &Explanation, fine_grain: Option<FineGrain>) -> Option<f64> {
    let serial = &explanation.diagnosis.serial;
    let share = serial.time as f64 / (serial.processes.max(1) as f64 * explanation.efficiency.length() as f64);
    let is_overhead = fine_grain.is_some_and(|grain| (serial.time as f64) < FINE_GRAIN * grain.count as f64);
    (share >= NOTICEABLE && !is_overhead && explanation.efficiency.workers > 1).then_some(share.min(1.0))
}
