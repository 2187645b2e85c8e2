//! What part each thread plays in the run. Nothing else decides who is a worker.

use super::result::Times;
use std::ops::Range;
use tracemill_model::Workers;
use tracemill_sdk::{Location, Nanos};

/// A thread with no state of its own counts if it has these many samples, and this share of the most that any has.
const FEW_SAMPLES: u64 = 5;
const HELPERS_SHARE: f64 = 0.05;
/// With no samples at all, it counts if others waited for it during this share of its life.
const AWAITED_SHARE: f64 = 0.05;
/// A thread that has less than this share of the typical thread's work only directs the others, or serves them.
const COORDINATORS_SHARE: f64 = 0.05;
/// Ranks and members of teams are all the workers, unless their waits for other threads and the work of those come to this
/// share of their time.
const OUTSIDE_STRUCTURE: f64 = 0.005;

/// These two are of the window: a thread that is there, or busy, all along; and one that has a real part in the work.
const ALL_ALONG: f64 = 0.85;
const REAL_PART: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A thread, a device or a whole process that does the program's work.
    Worker,
    /// A rank or a thread that has next to no work, and yet a worker's place. It hands out work, or collects results.
    Master,
    /// A thread that starts the workers and waits for them, such as a shell's.
    Coordinator,
    /// A thread that feeds a worker which is a device, or is the main part of one which is a whole process.
    Host,
    /// A device's queue, or a thread that only runs collectives for its process.
    Queue,
    /// Any other thread, such as a watchdog.
    Helper,
}

impl Role {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Master | Self::Coordinator => "coordinator",
            Self::Host => "host",
            Self::Queue => "queue",
            Self::Helper => "helper",
        }
    }

    /// Whether it has a worker's place.
    pub fn is_measured(self) -> bool {
        matches!(self, Self::Worker | Self::Master)
    }
}

/// What the sweep has seen of a location.
pub struct Conduct {
    pub location: Location,
    pub is_thread: bool,
    pub workers_of_process: Workers,
    /// Within the window.
    pub life: Range<Nanos>,
    pub has_states_or_facts: bool,
    /// It is a rank, or meets others in regions or at barriers; and it runs parallel regions.
    pub is_member: bool,
    pub is_in_team: bool,
    /// It is the first thread of the run, or has started others.
    pub leads: bool,
    /// It launched a command, began a step of training or exchanged a message.
    pub drives: bool,
    /// It works for a language's runtime.
    pub serves: bool,
    pub ran_commands: bool,
    pub samples: u64,
    pub times: Times,
    /// The part of its uncounted waiting in which it slept.
    pub slept: Nanos,
    /// In which it was known to be running, or ready to.
    pub busy_time: Nanos,
    /// The others' waiting for it.
    pub awaited: Nanos,
}

impl Conduct {
    fn work(&self, workforce: Workforce) -> Nanos {
        self.times.useful + if self.is_member && workforce != Workforce::Cores { self.slept } else { 0 }
    }
}

/// What the sweep has seen of the whole run.
pub struct Structure {
    /// Threads start others, sleep, or wait for signals. A trace with none of that lists only workers.
    pub has_loose_waits: bool,
    pub has_crews: bool,
    /// Alive at once.
    pub most_members: usize,
    pub length: Nanos,
}

/// Who the workers of a run are.
#[derive(Clone, Copy, PartialEq)]
enum Workforce {
    AllThreads,
    Members,
    /// The threads that work at once, whichever those are.
    Cores,
}

impl Workforce {
    fn of(threads: &[Conduct], structure: &Structure) -> Self {
        if !structure.has_loose_waits || structure.has_crews {
            return Self::AllThreads;
        }
        let members = threads.iter().filter(|thread| thread.is_member).count();
        let outside =
            |thread: &Conduct| if thread.is_member { thread.times.uncounted - thread.slept } else { thread.busy_time };
        let outside: f64 = threads.iter().map(|thread| outside(thread) as f64).sum();
        let are_all = outside < OUTSIDE_STRUCTURE * members as f64 * structure.length as f64;
        if are_all && members <= structure.most_members { Self::Members } else { Self::Cores }
    }
}

/// What the whole run sets a thread against.
struct Standards {
    workforce: Workforce,
    has_samples: bool,
    enough_samples: u64,
    least_work: f64,
}

impl Standards {
    fn is_seen(&self, thread: &Conduct) -> bool {
        thread.has_states_or_facts
            || thread.times.wait > 0
            || thread.samples >= self.enough_samples
            || (self.workforce == Workforce::Cores && thread.busy_time > 0)
            || self.is_only_awaited(thread)
    }

    fn is_only_awaited(&self, thread: &Conduct) -> bool {
        let is_awaited = thread.awaited as f64 > AWAITED_SHARE * (thread.life.end - thread.life.start) as f64;
        thread.is_thread && !self.has_samples && !thread.has_states_or_facts && is_awaited
    }
}

/// The structure of the run comes first, and amounts of work only where that says nothing. `None` is for a location
/// that is left out.
fn role_of(thread: &Conduct, standards: &Standards) -> Option<Role> {
    if thread.ran_commands && !thread.is_thread {
        return Some(Role::Queue);
    }
    let has_place = thread.is_member || standards.workforce == Workforce::AllThreads;
    let works = thread.work(standards.workforce) as f64 >= standards.least_work;
    standards.is_seen(thread).then_some(match thread.workers_of_process {
        _ if thread.serves => Role::Helper,
        Workers::Threads if thread.is_in_team || (works && has_place) => Role::Worker,
        Workers::Threads if has_place => Role::Master,
        Workers::Threads if works && standards.workforce == Workforce::Cores => Role::Worker,
        Workers::Threads if thread.leads => Role::Coordinator,
        Workers::Threads => Role::Helper,
        _ if thread.drives => Role::Host,
        _ if thread.ran_commands => Role::Queue,
        _ => Role::Helper,
    })
}

/// `work` is sorted. Any number of idle threads may be among those of a pool, so there the typical thread is the one with
/// which half of all the work is reached.
fn typical_work(work: &[Nanos], workforce: Workforce) -> Nanos {
    let mut left = work.iter().map(|&time| u128::from(time)).sum::<u128>() / 2;
    let reaches_half = |&time: &Nanos| {
        left = left.saturating_sub(time.into());
        left == 0
    };
    match workforce {
        Workforce::Cores => work.iter().copied().find(reaches_half),
        _ => work.get(work.len().saturating_sub(1) / 2).copied(),
    }
    .unwrap_or(0)
}

pub fn has_real_part(work: Nanos, length: Nanos) -> bool {
    work as f64 >= REAL_PART * length as f64
}

/// Where one thread sets the pace, as the slow stage of a pipeline does, the others may never work at once. Each of them
/// could have a core, though.
fn paced_threads(threads: &[Conduct], length: Nanos) -> usize {
    let is_all_along = |time: Nanos| time as f64 >= ALL_ALONG * length as f64;
    let has_pacer = threads.iter().any(|thread| is_all_along(thread.busy_time));
    let lasting = threads.iter().filter(|thread| is_all_along(thread.life.end - thread.life.start));
    if has_pacer { lasting.filter(|thread| has_real_part(thread.busy_time, length)).count() } else { 0 }
}

pub struct Cast {
    /// In the order in which the locations were given.
    pub roles: Vec<Option<Role>>,
    /// The efficiencies are taken over the cores that the run uses, and not over its threads.
    pub workers_are_cores: bool,
    /// It could use at least this many.
    pub paced_threads: usize,
    /// Some thread is only known to have worked because others waited for it, so what ran alone is not known.
    pub has_unseen_work: bool,
}

pub fn assign(threads: &[Conduct], structure: &Structure) -> Cast {
    let workforce = Workforce::of(threads, structure);
    let most_samples = threads.iter().map(|thread| thread.samples).max().unwrap_or(0);
    let enough_samples = FEW_SAMPLES.max((most_samples as f64 * HELPERS_SHARE) as u64).min(most_samples.max(1));
    let mut standards = Standards { workforce, has_samples: most_samples > 0, enough_samples, least_work: 0.0 };
    let workers = threads.iter().filter(|thread| role_of(thread, &standards) == Some(Role::Worker));
    let mut work = Vec::from_iter(workers.map(|thread| thread.work(workforce)));
    work.sort_unstable();
    standards.least_work = COORDINATORS_SHARE * typical_work(&work, workforce) as f64;
    Cast {
        roles: threads.iter().map(|thread| role_of(thread, &standards)).collect(),
        workers_are_cores: workforce == Workforce::Cores,
        paced_threads: paced_threads(threads, structure.length),
        has_unseen_work: threads.iter().any(|thread| standards.is_only_awaited(thread)),
    }
}
