//! What part each thread plays in the run. Nothing else decides who is a worker.

use super::result::Times;
use std::ops::Range;
use tracemill_model::Workers;
use tracemill_sdk::{Location, Nanos};

/// A thread with no state of its own counts if it has these many samples, and this share of the most that any has.
pub const FEW_SAMPLES: u64 = 5;
const HELPERS_SHARE: f64 = 0.05;
/// With no samples at all, it counts if others waited for it during this share of its life.
const AWAITED_SHARE: f64 = 0.05;
/// A thread that has less than this share of the median thread's work only directs the others.
const COORDINATORS_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A thread, a device or a whole process that does the program's work.
    Worker,
    /// A thread with next to no work beside workers, such as one that starts and joins them.
    Coordinator,
    /// A thread that feeds a worker which is a device, or is the main part of one which is a whole process.
    Host,
    /// A device's queue, or a thread that only runs collectives for its process.
    Queue,
    /// Any other thread beside those two, such as a watchdog.
    Helper,
}

impl Role {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Coordinator => "coordinator",
            Self::Host => "host",
            Self::Queue => "queue",
            Self::Helper => "helper",
        }
    }

    /// Whether the efficiencies are taken over it.
    pub fn is_measured(self) -> bool {
        matches!(self, Self::Worker | Self::Coordinator)
    }
}

/// What the sweep has seen of a location.
pub struct Conduct {
    pub location: Location,
    pub is_thread: bool,
    pub workers_of_process: Workers,
    /// Within the window.
    pub life: Range<Nanos>,
    /// The time of its last change.
    pub active_until: Nanos,
    pub has_states_or_facts: bool,
    pub is_in_team: bool,
    /// It launched a command, began a step of training or exchanged a message.
    pub drives: bool,
    pub ran_commands: bool,
    pub samples: u64,
    pub times: Times,
    /// The others' waiting for it.
    pub awaited: Nanos,
}

/// What the whole run sets a thread against.
struct Standards {
    has_samples: bool,
    enough_samples: u64,
    least_work: f64,
}

impl Standards {
    fn is_seen(&self, thread: &Conduct) -> bool {
        thread.has_states_or_facts
            || thread.times.wait > 0
            || thread.samples >= self.enough_samples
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
    standards.is_seen(thread).then_some(match thread.workers_of_process {
        Workers::Threads if thread.is_in_team || thread.times.useful as f64 >= standards.least_work => Role::Worker,
        Workers::Threads => Role::Coordinator,
        _ if thread.drives => Role::Host,
        _ if thread.ran_commands => Role::Queue,
        _ => Role::Helper,
    })
}

pub struct Cast {
    /// In the order in which the locations were given.
    pub roles: Vec<Option<Role>>,
    /// Some thread is only known to have worked because others waited for it, so what ran alone is not known.
    pub has_unseen_work: bool,
}

pub fn assign(threads: &[Conduct]) -> Cast {
    let most_samples = threads.iter().map(|thread| thread.samples).max().unwrap_or(0);
    let enough_samples = FEW_SAMPLES.max((most_samples as f64 * HELPERS_SHARE) as u64).min(most_samples.max(1));
    let mut standards = Standards { has_samples: most_samples > 0, enough_samples, least_work: 0.0 };
    let workers = threads.iter().filter(|thread| role_of(thread, &standards) == Some(Role::Worker));
    let mut work = Vec::from_iter(workers.map(|thread| thread.times.useful));
    work.sort_unstable();
    let median = work.get(work.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    standards.least_work = COORDINATORS_SHARE * median as f64;
    Cast {
        roles: threads.iter().map(|thread| role_of(thread, &standards)).collect(),
        has_unseen_work: threads.iter().any(|thread| standards.is_only_awaited(thread)),
    }
}
