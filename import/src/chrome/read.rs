//! Reads a file's processes, threads and names. `events` reads what happens on them.

use super::hosts::Hosts;
use super::kineto::Distributed;
use crate::profile::{Profiles, Role, Text, TrackId, TrackKind};
use memchr::memmem;
use rustc_hash::FxHashMap;
use tracemill_formats::chrome::document::{self, Fields, Visitor};
use tracemill_formats::chrome::json::Raw;
use tracemill_formats::shared::own_names;
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};

/// The key with which rocprofv3 begins its own JSON.
const ROCPROFV3: &str = "rocprofiler-sdk-tool";

/// It has one for each GPU at most.
const MOST_ROWS_OF_COPIES: usize = 64;

const UNREAD_MEMBER: Anomaly = Anomaly {
    kind: "unread_member",
    advice: "Beside its events the file has samples, or the text of a kernel's trace. Those are not read, and were skipped.",
};

/// A profile that is cut before its events still has one of these keys.
pub fn is_trace(file: &InputFile) -> bool {
    document::has_events(file, &["deviceProperties", "distributedInfo", "displayTimeUnit", ROCPROFV3])
}

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    if memmem::find(&file.bytes_at(0, 2 * ROCPROFV3.len())?, ROCPROFV3.as_bytes()).is_some() {
        let cause = "rocprofv3's own JSON is not Trace Event JSON; record with `--output-format rocpd`";
        return Err(file.error(Place::WholeFile, cause));
    }
    let mut reader = Reader::new(file, profiles);
    let damage = document::walk(file, &mut reader)?;
    reader.profiles.anomalies.absorb(damage);
    // What follows the last document may have been none.
    if reader.main > 0 && reader.tracks.is_empty() { Ok(()) } else { reader.finish() }
}

/// A `pid`, and the `tid` within it if there is one.
pub type Ids = (Text, Option<Text>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Row {
    Process,
    Thread,
    Device,
    Stream,
}

pub struct Reader<'a> {
    pub file: &'a InputFile,
    pub profiles: &'a mut Profiles,
    /// The process of the first `pid` that is no device. Unless the document is a merger, its devices and its rank
    /// are this one's.
    pub main: usize,
    pub hosts: Hosts,
    pub processes: FxHashMap<Text, usize>,
    pub tracks: FxHashMap<(Ids, Row), TrackId>,
    labels: FxHashMap<Ids, String>,
    /// In our own files, the name of each queue's device.
    devices_of_queues: FxHashMap<Text, Text>,
    /// What was made of a name, by a function that it is not worth calling again.
    pub roles: FxHashMap<(Text, u8), Role>,
    base: i64,
    host: String,
    distributed: Option<Distributed>,
}

impl<'a> Reader<'a> {
    fn new(file: &'a InputFile, profiles: &'a mut Profiles) -> Self {
        Self {
            file,
            main: profiles.add_process(file),
            profiles,
            hosts: Hosts::default(),
            processes: Default::default(),
            tracks: Default::default(),
            labels: Default::default(),
            devices_of_queues: Default::default(),
            roles: Default::default(),
            base: 0,
            host: String::new(),
            distributed: None,
        }
    }

    pub fn ids(&mut self, fields: &Fields) -> Ids {
        let pid = self.profiles.text(&fields.pid.id());
        (pid, Some(if fields.tid.is_absent() { pid } else { self.profiles.text(&fields.tid.id()) }))
    }

    pub fn label(&self, ids: Ids) -> &str {
        self.labels.get(&ids).map_or("", String::as_str)
    }

    pub fn process(&mut self, pid: Text) -> usize {
        let is_first = self.processes.is_empty();
        *self
            .processes
            .entry(pid)
            .or_insert_with(|| if is_first { self.main } else { self.profiles.add_process(self.file) })
    }

    pub fn track(&mut self, fields: &Fields, ids: Ids, row: Row) -> TrackId {
        let ids = if matches!(row, Row::Process | Row::Device) { (ids.0, None) } else { ids };
        if let Some(&known) = self.tracks.get(&(ids, row)) {
            return known;
        }
        let track = match row {
            Row::Device => {
                let owner = self.owner(fields, ids.0);
                self.profiles.device(owner, &self.device_name(ids))
            }
            Row::Stream => self.stream(fields, ids, fields.tid.id().trim_start_matches("stream ")),
            Row::Process | Row::Thread => {
                let process = self.process(ids.0);
                let kind = if row == Row::Process { TrackKind::Process } else { TrackKind::Thread };
                self.profiles.add_track(process, kind, fields.tid.id().into())
            }
        };
        self.tracks.insert((ids, row), track);
        track
    }

    /// By the names that XLA and rocprof give to the processes that they make up.
    pub fn is_device(&self, ids: Ids) -> bool {
        let name = self.label((ids.0, None));
        let is_numbered = name.strip_prefix("GPU").is_some_and(|number| number.parse::<u32>().is_ok());
        is_numbered || name == "COPY" || name.starts_with("/device:GPU")
    }

    fn device_name(&self, ids: Ids) -> String {
        match self.is_device(ids) {
            true => self.label((ids.0, None)).trim_start_matches("/device:").into(),
            false => format!("GPU {}", self.device_number(ids.0)),
        }
    }

    /// A stream of the event's device.
    pub fn stream(&mut self, fields: &Fields, ids: Ids, number: &str) -> TrackId {
        let owner = self.owner(fields, ids.0);
        self.profiles.stream(owner, &self.device_name(ids), &format!("stream {number}"))
    }

    /// Our writer gives a location a thread for each of its lanes, and names them after it.
    pub fn own_track(&mut self, ids: Ids) -> (TrackId, bool) {
        let name = self.label(ids).to_owned();
        let owner = own_names::lane_owner(&name);
        (self.own_location(ids.0, owner), owner != name)
    }

    fn own_location(&mut self, pid: Text, name: &str) -> TrackId {
        let text = self.profiles.text(name);
        let key = ((pid, Some(text)), Row::Process);
        if let Some(&known) = self.tracks.get(&key) {
            return known;
        }
        let kind = match (crate::profile::track_kind(name), self.devices_of_queues.get(&text)) {
            (TrackKind::Queue { .. }, Some(&device)) => {
                TrackKind::Queue { device: Some(self.own_location(pid, &self.profiles.spelling(device))) }
            }
            (kind, _) => kind,
        };
        let process = self.process(pid);
        *self.tracks.entry(key).or_insert(self.profiles.add_track(process, kind, own_names::label(name).into()))
    }

    pub fn is_own(&self, ids: Ids) -> bool {
        let process = self.label((ids.0, None));
        own_names::is_process(process) && self.label(ids).starts_with(process.split(" (").next().unwrap_or(process))
    }

    pub fn metadata(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError> {
        let ids = match fields.name.bare() {
            b"process_name" => (self.ids(fields).0, None),
            b"thread_name" => self.ids(fields),
            b"process_device" => {
                let [queue, device] = fields.args.members(["queue", "name"]).map(Raw::text);
                if crate::profile::track_kind(&device) == TrackKind::Device {
                    self.devices_of_queues.insert(self.profiles.text(&queue), self.profiles.text(&device));
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        let [name] = fields.args.members(["name"]);
        if self.labels.len() >= limits::LOCATIONS || name.0.len() > limits::NAME_BYTES {
            let cause = format!(
                "the trace passes the limit of {} names of threads, of {} bytes each",
                limits::LOCATIONS,
                limits::NAME_BYTES
            );
            return Err(self.file.error(Place::Byte(offset), cause));
        }
        self.labels.entry(ids).or_insert_with(|| name.text().trim().into());
        Ok(())
    }

    /// rocprof 1 puts the copies of all GPUs on one row, which is no GPU itself.
    fn place_copies(&mut self) -> std::io::Result<()> {
        let streams = Vec::from_iter(self.tracks.iter().filter(|((_, row), _)| *row == Row::Stream));
        let (copies, kernels): (Vec<_>, Vec<_>) =
            streams.into_iter().partition(|((ids, _), _)| self.label((ids.0, None)) == "COPY");
        let gpus = Vec::from_iter(kernels.iter().map(|&(_, &queue)| self.profiles.track(queue).kind));
        for (_, &queue) in copies.into_iter().take(MOST_ROWS_OF_COPIES) {
            match gpus.split_first() {
                Some((&first, others)) if others.iter().all(|&other| other == first) => {
                    let track = self.profiles.track(queue);
                    (track.kind, track.label) = (first, track.label.replace("stream", "copies"));
                }
                Some(_) => self.profiles.make_spans(queue)?,
                None => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), ReadError> {
        let mut threads = Vec::new();
        for (&((pid, tid), _), &track) in self.tracks.iter().filter(|((_, row), _)| *row == Row::Thread) {
            let known = self.profiles.track(track);
            threads.extend(known.label.parse::<i64>().ok().map(|tid| (tid, track)));
            // uftrace puts a thread's id in the `pid` of its metadata.
            let label = self.labels.get(&(pid, tid)).or_else(|| self.labels.get(&(tid?, tid)));
            label.into_iter().for_each(|label| known.label.clone_from(label));
        }
        for (&pid, &index) in &self.processes {
            self.labels.get(&(pid, None)).into_iter().for_each(|name| self.profiles.name_process(index, name));
        }
        self.place_copies().map_err(|error| self.file.error(Place::WholeFile, error))?;
        for process in &mut self.profiles.processes[self.main..] {
            process.base = self.base;
            process.has_offsets = true;
            process.info.host.clone_from(&self.host);
        }
        let is_merger = self.number_merged_ranks();
        match self.distributed.take() {
            Some(distributed) if is_merger => self.profiles.processes[self.main].world_size = distributed.world_size,
            Some(distributed) => distributed.apply(self.profiles, self.main, threads),
            None => {}
        }
        self.profiles.end_file(self.file, self.main)
    }
}

impl Visitor for Reader<'_> {
    fn event(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError> {
        match fields.phase.bare() {
            b"M" => self.metadata(fields, offset)?,
            _ => self.timed_event(fields, offset),
        }
        self.profiles.check(self.file, Place::Byte(offset))
    }

    fn member(&mut self, key: &[u8], value: Raw) {
        let in_range = |base: Option<i64>| base.filter(|base| (0..=LATEST_TIME).contains(base)).unwrap_or(0);
        match key {
            b"baseTimeNanoseconds" => self.base = in_range(value.number()),
            b"beginningOfTime" => self.base = in_range(value.nanos()),
            b"viztracer_metadata" => self.base = in_range(value.members(["baseTimeNanoseconds"])[0].number()),
            b"host_name" => self.host = value.text().into(),
            b"distributedInfo" => self.distributed = Distributed::read(value),
            b"samples" | b"systemTraceEvents" if value.0.is_empty() || value.0.iter().any(u8::is_ascii_digit) => {
                self.profiles.count(UNREAD_MEMBER, self.file, Place::WholeFile)
            }
            _ => {}
        }
    }

    fn next_document(&mut self) -> Result<(), ReadError> {
        self.finish()?;
        self.main = self.profiles.add_process(self.file);
        (self.hosts, self.processes, self.tracks, self.labels, self.base, self.host) = Default::default();
        Ok(())
    }
}
