//! The interface of a module, built in or not.

use crate::{At, Event, Location, Nanos, Timeline};
use std::ops::RangeInclusive;

/// An error ends the run. Damage in a trace is no error: count it with [`Timeline::anomaly`].
pub type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Gives meaning to event codes.
///
/// A run may be read several times, and each pass makes a fresh module. One module sees all the
/// processes of the run, merged by time; [`PerLocation`](crate::PerLocation) keeps them apart.
#[allow(unused_variables)]
pub trait Module: Sized {
    /// Its name and its codes.
    fn describe() -> Description;

    /// Looks at the first claimed events of each file, before any pass. They have no location yet.
    fn probe(event: &Event, probe: &mut Probe) {}

    /// Begins a pass. Declare states and counters here.
    fn new(timeline: &mut dyn Timeline) -> Self;

    /// A process begins, in a container in which the module claims codes.
    fn process_start(&mut self, process: &Process, timeline: &mut dyn Timeline) {}

    /// A thread of such a process has its first event, of any code.
    fn thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {}

    /// Handles an event with a claimed code.
    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome;

    /// The process at `at.location` has had its last event.
    fn process_end(&mut self, at: At, timeline: &mut dyn Timeline) {}

    /// Ends a pass. Add tables here.
    fn finish(&mut self, timeline: &mut dyn Timeline) {}

    /// For a built-in module: it has met something that it names or sums across processes.
    #[doc(hidden)]
    fn needs_whole_run(&self) -> bool {
        false
    }
}

/// A file format that holds coded events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Container {
    Fxt,
    Litl,
}

/// The containers in which a claim holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Containers {
    Fxt,
    Litl,
    Both,
}

impl Containers {
    /// Whether that container is one of them.
    pub fn contains(self, container: Container) -> bool {
        matches!((self, container), (Self::Both, _) | (Self::Fxt, Container::Fxt) | (Self::Litl, Container::Litl))
    }
}

/// Codes that a module handles.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// Where the codes have this meaning.
    pub containers: Containers,
    /// The codes.
    pub codes: RangeInclusive<u64>,
}

/// What `tracemill modules list` shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The name that `--disable` takes.
    pub name: String,
    /// One line on what it is for.
    pub summary: String,
    /// No two modules may claim one code.
    pub claims: Vec<Claim>,
    /// See [`Self::passive`].
    pub passive: Vec<RangeInclusive<u64>>,
    /// See [`Self::divisible`].
    pub is_divisible: bool,
}

impl Description {
    /// A description with no claims yet.
    pub fn new(name: &str, summary: &str) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            claims: Vec::new(),
            passive: Vec::new(),
            is_divisible: false,
        }
    }

    /// Says that what the module makes of a process depends on that process alone, so that a run of many can use
    /// all cores. Several instances may then run at once, each on its own thread and with some of the processes,
    /// and `probe` may too. The rows of their tables are put together, if those have a column `process`.
    pub fn divisible(mut self) -> Self {
        self.is_divisible = true;
        self
    }

    /// Marks claimed codes that say nothing about the thread that recorded them, such as a driver's
    /// reports. A thread that starts with one appears only if something is put on it.
    pub fn passive(mut self, codes: RangeInclusive<u64>) -> Self {
        self.passive.push(codes);
        self
    }

    /// Adds a claim.
    pub fn claim(mut self, containers: Containers, codes: RangeInclusive<u64>) -> Self {
        self.claims.push(Claim { containers, codes });
        self
    }
}

/// What a module finds out about a file before the first pass.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Probe {
    /// The last part of the file's path.
    pub file_name: String,
    /// The rank of its process.
    pub rank: Option<u32>,
    /// 0 for the ranks that were launched; for spawned ones, any number that their group shares.
    pub group: u64,
    /// A time that all ranks passed nearly together: a first guess at how their clocks differ.
    pub sync_time: Option<Nanos>,
    /// The module's own note, which comes back as [`Process::dialect`].
    pub dialect: u64,
    /// While this is set, the probe goes on past the file's first 65,536 events.
    pub wants_more: bool,
    /// The run and the host that the process belongs to.
    pub origin: Origin,
    /// How the program ended, if the file says. This and the rest do not cross the plugin ABI.
    #[doc(hidden)]
    pub ending: Option<Ending>,
    #[doc(hidden)]
    pub unseen: UnseenTime,
    #[doc(hidden)]
    pub identity: ProcessIdentity,
}

/// Who a recorded process was. Zeroes and an empty name say nothing.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub struct ProcessIdentity {
    pub command: String,
    pub id: u64,
    pub parent_id: u64,
    /// How many cores it could use.
    pub cores: u32,
    /// How many its machine has.
    pub cores_of_machine: u32,
    /// The most memory that it had, and what it read from files and wrote to them.
    pub peak_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
}

/// Time of a process's threads that has no events, and so reads as whatever surrounds it. 0 is not known.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub struct UnseenTime {
    /// Roughly what it took to be recorded.
    pub recording: Nanos,
    /// In waits for locks that were too short to record.
    pub short_waits: Nanos,
    /// On a core, of programs that it started and that could not be recorded.
    pub unrecorded: Nanos,
}

impl std::iter::Sum for UnseenTime {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::default(), |sum, time| Self {
            recording: sum.recording.saturating_add(time.recording),
            short_waits: sum.short_waits.saturating_add(time.short_waits),
            unrecorded: sum.unrecorded.saturating_add(time.unrecorded),
        })
    }
}

/// How a traced program ended. Signals have Linux's numbers.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
pub enum Ending {
    /// With this status.
    Exited(u32),
    /// By this signal.
    Killed(u32),
    /// With a status, after one of its processes had crashed by a signal.
    ChildCrashed { signal: u32, status: u32 },
    /// With a status, after one of its processes had started MPI and ended without finalising it.
    Unfinalized { status: u32 },
    /// With a status, after a signal had killed one of its processes. That may have been meant.
    ChildKilled { signal: u32, status: u32 },
}

/// Where and when a process was recorded. Zeroes say nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Origin {
    /// Any number that the files of one run share. Those of an earlier run are left out.
    pub run: u64,
    /// Any number that processes share if they read exactly the same clock.
    pub host: u64,
    /// That clock at the start of the recording, and at its end.
    pub own_times: [Nanos; 2],
    /// The wall clock at the same two instants, since 1970: a first guess at how hosts differ.
    pub wall_times: [Nanos; 2],
}

/// A process of the run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Process {
    /// Its location, and the time of its first event.
    pub at: At,
    /// The format of its file.
    pub container: Container,
    /// Its rank, if a probe found one.
    pub rank: Option<u32>,
    /// What this module's probe left in [`Probe::dialect`].
    pub dialect: u64,
}

impl Process {
    #[doc(hidden)]
    pub fn new(location: Location, time: Nanos, container: Container, rank: Option<u32>, dialect: u64) -> Self {
        Self { at: At { location, time }, container, rank, dialect }
    }
}
