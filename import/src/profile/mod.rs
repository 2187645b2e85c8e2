//! What profilers write: slices and commands in no order, a file for each rank.
//!
//! ```text
//! reader ─► whole events ──────────┬─► `sorted` ─► `play` ─► timeline
//!        ├► halves ─► `pairing` ───┘                 ▲
//!        └► collectives ─► `alignment` ─ matches and clocks
//! ```

mod alignment;
mod event;
pub mod names;
mod own;
mod pairing;
mod play;
mod queue_waits;
mod ranks;

pub use alignment::Collective;
pub use event::*;
pub use own::track_kind;
pub use pairing::{Closes, Edge, FlowStep, key_of};

use pairing::Half;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_formats::shared::numbering::Numbering;
use tracemill_model::{Anomalies, Anomaly, Importer, InputFile, Place, ProcessInfo, ReadError, limits};
use tracemill_spill::Sorter;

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
    /// Events' positions are offsets in the file.
    pub has_offsets: bool,
    pub has_host_collectives: bool,
    /// It has events that say what its calls wait for.
    names_awaited: bool,
    pub collectives: Vec<Collective>,
    /// From its first event to the end of its last.
    extent: Option<(i64, i64)>,
}

/// The files of a run that have been read so far.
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

    fn note_failure(&mut self, outcome: std::io::Result<()>) {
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
        self.processes.push(Process { info, ..Process::default() });
        self.processes.len() - 1
    }

    pub(crate) fn add_track(&mut self, process: usize, kind: TrackKind, label: String) -> TrackId {
        self.limit(self.tracks.len(), limits::LOCATIONS, "locations");
        self.tracks.push(Track { process, kind, label });
        TrackId(self.tracks.len() as u32 - 1)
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
        let collective = names::collective_of_kernel(name).filter(|&operation| names::needs_all_members(operation));
        let collective = collective.map(|operation| self.add_collective(Collective::new(track, operation, true)));
        What::Command { purpose: Some(names::purpose_of_command(name)), launch, bytes, collective }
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

    pub(crate) fn add(&mut self, event: Event) {
        let index = self.track(event.track).process;
        let process = &mut self.processes[index];
        let extent = process.extent.get_or_insert((event.time, event.end));
        *extent = (extent.0.min(event.time), extent.1.max(event.end));
        match event.what {
            What::Command { collective: Some(position), .. }
            | What::Slice(Role::HostCollective { collective: Some(position), .. }) => {
                let collective = &mut process.collectives[position as usize];
                (collective.time, collective.end) = (event.time, event.end);
            }
            What::AwaitedBy(_) => process.names_awaited = true,
            What::Sample(_) => process.info.may_have_samples = true,
            _ => {}
        }
        if let What::Command { launch: Some(launch), .. } | What::Slice(Role::Launch { launch, .. }) = event.what {
            let edge = if matches!(event.what, What::Slice(_)) { Edge::Launch } else { Edge::Launched };
            self.add_half(event.point(What::ArrowTip), key_of(("launch", index, launch)), edge);
        }
        let outcome = self.events.push(index, event);
        self.note_failure(outcome);
    }

    /// Call it at the end of a file, whose processes are those from `first_process` on.
    pub(crate) fn end_file(&mut self, file: &InputFile, first_process: usize) -> Result<(), ReadError> {
        self.pair_halves(file, first_process)?;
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
