//! What profilers write: slices and commands in no order, a file for each rank.
//!
//! ```text
//! reader ─► whole events ──────────┬─► sorted on disk ─► `plausibility` ─► `cycles` ─► `play` ─► timeline
//!        ├► halves ─► `pairing` ───┘                                                     ▲
//!        └► collectives, sends and receives ─► `pairs` ──────────────────────────────────┘
//! ```

mod cycles;
mod event;
mod files;
mod mpi;
pub mod names;
mod nesting;
mod own;
mod pairing;
mod pairs;
mod plausibility;
mod play;
mod ranks;

pub use event::*;
pub use files::{ProfileReader, ReadProfile};
pub use mpi::{MpiCall, MpiCommunicator, MpiEnvelope, Transmission};
pub use own::track_kind;
pub use pairing::{Closes, Edge, FlowStep, key_of};
pub use pairs::{Collective, Side, Stage, Transfer};

use files::Events;
use pairing::Half;
use plausibility::{LONGEST_OVERLAP, Spread};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;
use std::sync::Arc;
use tracemill_formats::shared::numbering::Numbering;
use tracemill_model::{Anomalies, Anomaly, Importer, InputFile, Place, ProcessInfo, ReadError, Workers, limits};
use tracemill_sdk::{Operation, Purpose};
use tracemill_spill::{SortKey, Sortable, SortedStream, Sorter};

const MOST_COLLECTIVES: usize = 1 << 23;
const NO_EVENTS: Anomaly = Anomaly {
    kind: "empty_profile",
    advice: "A file holds no event with a time, and is left out. Check that its profiler was running.",
};

#[derive(Default)]
pub struct Process {
    pub info: ProcessInfo,
    /// The time from which those of its events count.
    pub base: i64,
    pub world_size: Option<u32>,
    /// Only from a profiler of accelerators, which may write several files for one process.
    pub pid: Option<i64>,
    /// Its file does not state a rank, so one that it has is a guess.
    pub is_rank_guessed: bool,
    tracks: Vec<TrackId>,
    /// Which of the sorter's streams has its events, unless they are still as its file left them.
    stream: usize,
    as_read: Option<(SortedStream<Event>, Arc<files::Ids>)>,
    has_overlapping_commands: bool,
    has_python_frames: bool,
    crossing_frames: FxHashSet<SortKey>,
    /// Events' positions are offsets in the file.
    pub has_offsets: bool,
    has_host_collectives: bool,
    /// It has events that say what its streams wait for.
    names_awaited: bool,
    /// We wrote its file, so that holds all the states of its threads.
    is_own: bool,
    pub collectives: Vec<Collective>,
    transfers: Vec<Transfer>,
    /// By the handles that its MPI calls use.
    pub communicators: FxHashMap<u64, MpiCommunicator>,
    /// It has calls of MPI, or collectives that were matched before it was written.
    states_exchanges: bool,
    /// From its first event to the end of its last.
    extent: Option<(i64, i64)>,
}

impl Process {
    /// A time of its file, on the wall clock.
    fn wall_time(&self, own: i64) -> i128 {
        i128::from(own) + i128::from(self.base)
    }

    fn note(&mut self, event: &Event) {
        let (first, last) = self.extent.unwrap_or((event.time, event.end));
        self.extent = Some((first.min(event.time), last.max(event.end)));
        if let Some(&mut position) = { event.what }.collective_mut() {
            let collective = &mut self.collectives[position as usize];
            (collective.time, collective.end) = (event.time, event.end);
        }
        if let What::Slice(Role::Posts(position) | Role::Completes(position)) = event.what {
            let transfer = &mut self.transfers[position as usize];
            (transfer.time, transfer.end) = (event.time, event.end);
        }
        match event.what {
            // A device that only copies does none of the program's work.
            What::Command(Command { purpose: Some(purpose), .. }) if purpose != Purpose::Copy => {
                self.info.workers = Workers::Devices
            }
            What::Slice(Role::HostCollective { .. } | Role::Completes(_)) => {
                self.has_host_collectives = true;
                self.info.workers = self.info.workers.max(Workers::WholeProcess);
            }
            What::AwaitedBy(_) | What::QueueWait { .. } => self.names_awaited = true,
            What::Slice(Role::Frame) => self.has_python_frames = true,
            What::Sample(_) => self.info.may_have_samples = true,
            What::Mpi(_) | What::Part { .. } => self.states_exchanges = true,
            _ => {}
        }
    }
}

impl Contents {
    fn note(&mut self, event: &Event) {
        if !matches!(event.what, What::AwaitedBy(_) | What::QueueWait { .. } | What::HandedWork { .. } | What::ArrowTip)
        {
            self.first = Some(self.first.map_or(event.key(), |first| first.min(event.key())));
        }
        self.slices += u64::from(matches!(event.what, What::Slice(_)));
        match event.what {
            What::Command(_) | What::Slice(Role::HostCollective { .. }) => {
                self.last_command = self.last_command.max(Some(event.time));
                self.busy_until = self.busy_until.max(Some(event.end));
            }
            What::Slice(Role::Step(_)) | What::Step(_) => self.has_steps = true,
            What::HandedWork { .. } => self.takes_work = true,
            What::Slice(Role::Autograd) => self.has_autograd = true,
            What::Slice(Role::Enqueue(_) | Role::Completes(_)) => self.communicates = true,
            _ => {}
        }
    }
}

/// One file, or those of a run that have been added so far.
#[derive(Default)]
pub struct Profiles {
    pub processes: Vec<Process>,
    pub anomalies: Anomalies,
    tracks: Vec<Track>,
    /// By process, device and stream.
    device_tracks: FxHashMap<(usize, Text, Option<Text>), TrackId>,
    /// The caller and the function of each.
    stacks: Numbering<(Option<StackId>, Text)>,
    texts: Vec<Arc<str>>,
    known_texts: FxHashMap<Arc<str>, Text>,
    text_bytes: usize,
    collectives: usize,
    arrows: u64,
    events: Sorter<Event>,
    streams: usize,
    /// These three are of the file that is being read.
    spread: Spread,
    halves: Sorter<Half>,
    latest_half: Option<i64>,
    failure: Option<String>,
}

impl Profiles {
    pub(crate) fn limit(&mut self, count: usize, limit: usize, what: &str) {
        if count > limit {
            self.failure.get_or_insert_with(|| format!("the trace passes the limit of {limit} {what}"));
        }
    }

    fn note_failure(&mut self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.failure.get_or_insert_with(|| error.to_string());
        }
    }

    /// Call it after each event: a limit may have been passed, or the temporary file may have failed.
    pub(crate) fn check(&mut self, file: &InputFile, place: Place) -> Result<(), ReadError> {
        self.failure.take().map_or(Ok(()), |cause| Err(file.error(place, cause)))
    }

    pub(crate) fn count(&mut self, anomaly: Anomaly, file: &InputFile, place: Place) {
        self.anomalies.record(anomaly, 1, file.name(), place);
    }

    pub(crate) fn text(&mut self, text: &str) -> Text {
        if let Some(&known) = self.known_texts.get(text) {
            return known;
        }
        self.text_bytes += text.len();
        self.limit(text.len(), limits::NAME_BYTES, "bytes in a name");
        self.limit(self.text_bytes, limits::ALL_NAME_BYTES, "bytes in all names");
        self.limit(self.texts.len(), limits::NAMES, "distinct names");
        let id = Text(self.texts.len() as u32);
        let text = Arc::<str>::from(text);
        self.texts.push(text.clone());
        self.known_texts.insert(text, id);
        id
    }

    pub(crate) fn spelling(&self, text: Text) -> Arc<str> {
        self.texts[text.0 as usize].clone()
    }

    pub(crate) fn add_process(&mut self, file: &InputFile) -> usize {
        self.limit(self.processes.len(), limits::LOCATIONS, "locations");
        let info = ProcessInfo { file: file.name().clone(), ..ProcessInfo::default() };
        self.processes.push(Process { info, stream: self.streams, ..Process::default() });
        self.streams += 1;
        self.processes.len() - 1
    }

    pub(crate) fn add_track(&mut self, process: usize, kind: TrackKind, label: String) -> TrackId {
        self.limit(self.tracks.len(), limits::LOCATIONS, "locations");
        let id = TrackId(self.tracks.len() as u32);
        self.tracks.push(Track { process, kind, label, contents: Contents::default() });
        self.processes[process].tracks.push(id);
        id
    }

    pub(crate) fn track(&mut self, track: TrackId) -> &mut Track {
        &mut self.tracks[track.0 as usize]
    }

    pub(crate) fn device(&mut self, process: usize, label: &str) -> TrackId {
        let key = (process, self.text(label), None);
        self.device_track(key, TrackKind::Device, label)
    }

    pub(crate) fn stream(&mut self, process: usize, device: &str, label: &str) -> TrackId {
        let key = (process, self.text(device), Some(self.text(label)));
        let device = Some(self.device(process, device));
        self.device_track(key, TrackKind::Queue { device }, label)
    }

    fn device_track(&mut self, key: (usize, Text, Option<Text>), kind: TrackKind, label: &str) -> TrackId {
        if let Some(&known) = self.device_tracks.get(&key) {
            return known;
        }
        let track = self.add_track(key.0, kind, label.into());
        self.device_tracks.insert(key, track);
        track
    }

    pub(crate) fn stack(&mut self, caller: Option<StackId>, function: Text) -> StackId {
        let number = self.stacks.of((caller, function));
        self.limit(number as usize, limits::CALL_PATHS, "call paths");
        StackId(number)
    }

    /// A command whose name is all that tells its purpose and its collective.
    pub(crate) fn command(&mut self, track: TrackId, name: &str, launch: Option<u64>, bytes: Option<u64>) -> What {
        let collective = names::collective_of_kernel(name);
        let collective = collective.map(|operation| self.add_collective(Collective::new(track, operation, true)));
        let purpose = Some(names::purpose_of_command(name));
        What::Command(Command { purpose, launch, bytes, collective, queued_before_end: None })
    }

    /// Its times come with its event. Gives its position among those of its process.
    pub(crate) fn add_collective(&mut self, collective: Collective) -> u32 {
        self.collectives += 1;
        self.limit(self.collectives, MOST_COLLECTIVES, "parts of collectives");
        let process = self.track(collective.track).process;
        let known = &mut self.processes[process].collectives;
        known.push(collective);
        known.len() as u32 - 1
    }

    /// Likewise.
    pub(crate) fn add_transfer(&mut self, track: TrackId, stage: Stage, side: Side) -> u32 {
        self.collectives += 1;
        self.limit(self.collectives, MOST_COLLECTIVES, "parts of collectives");
        let process = self.track(track).process;
        let known = &mut self.processes[process].transfers;
        known.push(Transfer { track, time: 0, end: 0, stage, side });
        known.len() as u32 - 1
    }

    pub(crate) fn add(&mut self, event: Event) {
        let index = self.track(event.track).process;
        let half = match event.what {
            What::Slice(Role::Launch { launch, .. }) | What::Launch(launch) => Some((launch, Edge::Launch)),
            What::Command(Command { launch: Some(launch), collective, .. }) => {
                Some((launch, Edge::Launched { collective }))
            }
            _ => None,
        };
        // Our own files have the arrows of their launches already.
        if let Some((launch, edge)) = half.filter(|_| !self.processes[index].is_own) {
            self.add_half(event.point(What::ArrowTip), key_of(("launch", index, launch)), edge);
        }
        self.spread.note(&event);
        self.store(event);
    }

    #[inline]
    fn store(&mut self, event: Event) {
        let track = &mut self.tracks[event.track.0 as usize];
        let process = &mut self.processes[track.process];
        process.has_overlapping_commands |= track.contents.busy_until
            > Some(event.time.saturating_add(LONGEST_OVERLAP))
            && matches!(event.what, What::Command(Command { launch: Some(_), .. }));
        process.note(&event);
        track.contents.note(&event);
        let outcome = self.events.push(process.stream, event);
        self.note_failure(outcome);
    }

    fn read_events(&mut self, process: usize) -> io::Result<Events> {
        self.events.finish()?;
        Ok(self.events_of(process))
    }

    /// Leaves a process with no events, so that they can be stored again with changes.
    fn take_events(&mut self, index: usize) -> io::Result<Events> {
        let events = self.read_events(index)?;
        let process = &mut self.processes[index];
        process.tracks.iter().for_each(|id| self.tracks[id.0 as usize].contents = Contents::default());
        process.extent = None;
        process.as_read = None;
        process.stream = self.streams;
        self.streams += 1;
        Ok(events)
    }

    /// Makes the commands of a queue spans, where it turns out to belong to no device.
    pub(crate) fn make_spans(&mut self, queue: TrackId) -> io::Result<()> {
        let process = self.track(queue).process;
        let mut events = self.take_events(process)?;
        while let Some(event) = events.pop()? {
            let is_command = event.track == queue && matches!(event.what, What::Command(_));
            self.store(if is_command { Event { what: What::Span, ..event } } else { event });
        }
        Ok(())
    }

    /// For an event that is not stored again.
    fn leave_out(&mut self, process: usize, event: &Event) {
        if let Some(&mut position) = { event.what }.collective_mut() {
            let part = &mut self.processes[process].collectives[position as usize];
            *part = Collective::new(part.track, Operation::Other, false);
        }
    }

    /// Call it at the end of a document, whose processes are those from `first_process` on.
    pub(crate) fn end_file(&mut self, file: &InputFile, first_process: usize) -> Result<(), ReadError> {
        self.pair_halves(file, first_process)?;
        self.repair_times(file, first_process).map_err(|error| file.error(Place::WholeFile, error))?;
        if self.processes[first_process..].iter().all(|process| process.extent.is_none()) {
            self.count(NO_EVENTS, file, Place::WholeFile);
        }
        self.check(file, Place::End)
    }

    /// `None` if its files hold no process.
    pub fn into_importer(self) -> Result<Option<Box<dyn Importer>>, ReadError> {
        if self.processes.is_empty() { Ok(None) } else { play::importer(self).map(Some) }
    }
}
