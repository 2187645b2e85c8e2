//! Importers: inputs that describe themselves, and so speak to the timeline with no module.

use crate::{Anomalies, Place, ReadError, StateRole, Workers};
use std::sync::Arc;
use tracemill_sdk::{At, CollectivePart, Fact, Location, Nanos, Operation, State, Timeline};

/// What is known of a process before the first pass.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ProcessInfo {
    /// The file that messages name.
    pub file: Arc<str>,
    /// The name that the file gives it, or empty.
    pub label: String,
    pub rank: Option<u32>,
    /// The spawn group; 0 for the ranks that were launched.
    pub group: u64,
    /// The machine, or empty.
    pub host: String,
    /// The time of its first event, on its own clock.
    pub first_time: Nanos,
    /// A time that all ranks passed nearly together, such as the end of `MPI_Init`.
    pub sync_time: Option<Nanos>,
    /// A summary of the run should look for samples, which costs time.
    pub may_have_samples: bool,
    pub origin: tracemill_sdk::Origin,
    pub ending: Option<tracemill_sdk::Ending>,
    pub unseen: tracemill_sdk::UnseenTime,
    pub identity: tracemill_sdk::ProcessIdentity,
    pub communication: Communication,
    /// These two are as in [`crate::LocationInfo`].
    pub workers: Workers,
    pub has_untraced_time: bool,
    /// Kernels carry its messages. They last for as long as they wait, so they bound its clock only loosely.
    pub exchanges_in_kernels: bool,
    /// If we converted it from a trace that holds more, what its format leaves out. Otherwise empty.
    pub lacks: String,
}

/// Whether a process exchanges anything with the others. Only then is a pass to check the clocks worth its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Communication {
    /// It may, if it is a rank.
    #[default]
    Unknown,
    Present,
    Absent,
}

/// An opened input, which can be played any number of times.
pub trait Importer {
    fn processes(&self) -> &[ProcessInfo];

    /// All the processes share one clock and come in one stream. Only process 0 is played then,
    /// for all of them, and they end together.
    fn single_stream(&self) -> bool {
        false
    }

    /// For an input of which any processes can be played without the others, on several threads at once. A run that has
    /// any other input is converted as one shard.
    fn as_divisible(&self) -> Option<&(dyn Importer + Sync)> {
        None
    }

    /// Starts a pass over the processes at these positions of [`Self::processes`], which are all of them unless it is
    /// divisible. Its player knows each by its place in this list.
    fn start(
        &self,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError>;
}

/// One pass over an input. The engine takes turns between processes to merge them by time.
pub trait Player {
    /// Plays the events of a process, in order of time, up to and including `until` on its own
    /// clock. Returns the time of its next event, or `None` after its last; the timeline then
    /// closes what is still open in the process. It must return once [`ImportTimeline::tick`]
    /// has given `false`.
    fn play(
        &mut self,
        process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError>;

    /// Ends the pass, after the last event of every process.
    fn finish(&mut self, _timeline: &mut dyn ImportTimeline) {}
}

/// How the members of a collective depend on each other.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub enum Coupling {
    /// None can finish before all have started.
    AllMembers,
    /// Some may leave before others come.
    Rooted(Operation),
    /// Two kernels exchange messages with each other alone. Those say who waits, and this only that the kernels end together.
    EndsOnly,
}

/// What a thread or a queue waited for, in a stretch that no waiting state marks.
#[derive(Clone, Copy)]
pub enum Awaited {
    /// The send or the receive of this request, which is then complete.
    Request(u64),
    /// A message whose other side is not known.
    UnpairedMessage,
    /// Another thread of its process, which worked in its place.
    Thread(Location),
}

pub trait ImportTimeline: Timeline {
    /// Announces the next event of the process being played, before anything is said about it.
    /// This counts the event, and promises that nothing earlier follows, except under a hold.
    /// `false` means that the run has failed or was interrupted.
    fn tick(&mut self, time: Nanos, place: Place) -> bool;

    /// Makes a location appear though nothing happens on it.
    fn begin_location(&mut self, at: At) {
        // Any use of it will do, and where no task runs this one has no other effect.
        self.fact(at, Fact::TaskEnd { finished: false });
    }

    /// Whether anything reads who waits for whom. If not, an importer need not work that out.
    fn wants_waits(&self) -> bool;

    /// Gives a state that has just been declared its role. Call paths show `in_paths` in its place, so that states whose
    /// names differ only by a number can be compared.
    fn describe_state(&mut self, state: State, role: StateRole, in_paths: State);

    /// The location is a queue, or a thread that runs collectives. It is idle from now until its first command, and
    /// starts none after `last_start`.
    fn expect_commands(&mut self, at: At, last_start: Nanos);

    /// Like [`Fact::Dependency`], for one that is only a guess, and so does not rule out others.
    fn suspect_dependency(&mut self, at: At, launch: u64, after: u64);

    /// From now until `end`, the location takes part in something that is looser than the collective of a command's fact.
    fn take_part(&mut self, at: At, end: Nanos, part: CollectivePart, coupling: Coupling);

    /// Keeps the stretch of a location from this time on open for [`Self::waited`], in place of any earlier one.
    fn may_wait(&mut self, location: Location, since: Option<Nanos>);

    /// The location waited from `since` until `until`, in the state that it is in now.
    fn waited(&mut self, since: At, until: Nanos, awaited: Awaited);

    /// Gives a number to one of the files of a process that has several.
    fn add_file(&mut self, name: &Arc<str>) -> usize;

    /// Says which of those files the following places are in.
    fn reading(&mut self, file: usize);

    /// Names the reader plugin that was just called, in case it made a mistake.
    fn blame_reader(&mut self, _name: &dyn std::fmt::Display) {}

    /// For damage that is not at the current event.
    fn anomalies(&mut self) -> &mut Anomalies;
}
