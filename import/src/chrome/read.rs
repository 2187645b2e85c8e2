//! Reads a file's processes, threads and names. `events` reads what happens on them.

use super::kineto::Distributed;
use crate::profile::{Profiles, Role, Text, TrackId, TrackKind};
use memchr::memmem;
use rustc_hash::FxHashMap;
use tracemill_formats::chrome::document::{self, Fields, Visitor};
use tracemill_formats::chrome::json::Raw;
use tracemill_formats::shared::own_names;
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{InputFile, Place, ReadError, limits};

/// The key with which rocprofv3 begins its own JSON.
const ROCPROFV3: &str = "rocprofiler-sdk-tool";

pub fn recognize(head: &[u8]) -> bool {
    let has = |key: &str| memmem::find(head, format!("\"{key}\"").as_bytes()).is_some();
    match tracemill_formats::shared::text::decoded(head).trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{") && has("ph"),
        [b'{', ..] => {
            ["traceEvents", "deviceProperties", "distributedInfo", "displayTimeUnit", ROCPROFV3].into_iter().any(has)
        }
        _ => false,
    }
}

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    if memmem::find(&file.bytes_at(0, 2 * ROCPROFV3.len())?, ROCPROFV3.as_bytes()).is_some() {
        let cause = "rocprofv3's own JSON is not Trace Event JSON; record with `--output-format otf2` or `pftrace`";
        return Err(file.error(Place::WholeFile, cause));
    }
    let main = profiles.add_process(file);
    let mut reader = Reader {
        file,
        profiles,
        main,
        processes: Default::default(),
        tracks: Default::default(),
        labels: Default::default(),
        roles: Default::default(),
        base: 0,
        host: String::new(),
        distributed: None,
    };
    let damage = document::walk(file, &mut reader)?;
    reader.profiles.anomalies.absorb(damage);
    reader.finish()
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
    /// The process of the first `pid` that is no device. The file's devices and its rank are this one's.
    pub main: usize,
    processes: FxHashMap<Text, usize>,
    tracks: FxHashMap<(Ids, Row), TrackId>,
    labels: FxHashMap<Ids, String>,
    /// What was made of a name, by a function that it is not worth calling again.
    pub roles: FxHashMap<(Text, u8), Role>,
    base: i64,
    host: String,
    distributed: Option<Distributed>,
}

impl Reader<'_> {
    pub fn ids(&mut self, fields: &Fields) -> Ids {
        let pid = self.profiles.text(&fields.pid.text());
        (pid, Some(if fields.tid.is_absent() { pid } else { self.profiles.text(&fields.tid.text()) }))
    }

    pub fn label(&self, ids: Ids) -> &str {
        self.labels.get(&ids).map_or("", String::as_str)
    }

    fn process(&mut self, pid: Text) -> usize {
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
            Row::Device => self.profiles.device(self.main, &self.device_name(fields, ids)),
            Row::Stream => self.stream(fields, ids, fields.tid.text().trim_start_matches("stream ")),
            Row::Process | Row::Thread => {
                let process = self.process(ids.0);
                let kind = if row == Row::Process { TrackKind::Process } else { TrackKind::Thread };
                self.profiles.add_track(process, kind, fields.tid.text().into())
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

    fn device_name(&self, fields: &Fields, ids: Ids) -> String {
        match self.is_device(ids) {
            true => self.label((ids.0, None)).trim_start_matches("/device:").into(),
            false => format!("GPU {}", fields.pid.text()),
        }
    }

    /// A stream of the event's device.
    pub fn stream(&mut self, fields: &Fields, ids: Ids, number: &str) -> TrackId {
        self.profiles.stream(self.main, &self.device_name(fields, ids), &format!("stream {number}"))
    }

    /// Our writer gives a location a thread for each of its lanes, and names them after it.
    pub fn own_track(&mut self, ids: Ids) -> (TrackId, bool) {
        let name = self.label(ids).to_owned();
        let owner = own_names::lane_owner(&name);
        let key = ((ids.0, Some(self.profiles.text(owner))), Row::Process);
        let process = self.process(ids.0);
        let kind = crate::profile::track_kind(owner);
        let new = || self.profiles.add_track(process, kind, own_names::label(owner).into());
        (*self.tracks.entry(key).or_insert_with(new), owner != name)
    }

    pub fn is_own(&self, ids: Ids) -> bool {
        let process = self.label((ids.0, None));
        own_names::is_process(process) && self.label(ids).starts_with(process.split(" (").next().unwrap_or(process))
    }

    pub fn metadata(&mut self, fields: &Fields, offset: u64) -> Result<(), ReadError> {
        let ids = match fields.name.bare() {
            b"process_name" => (self.ids(fields).0, None),
            b"thread_name" => self.ids(fields),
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

    fn finish(mut self) -> Result<(), ReadError> {
        let mut threads = Vec::new();
        for (&((pid, tid), _), &track) in self.tracks.iter().filter(|((_, row), _)| *row == Row::Thread) {
            let known = self.profiles.track(track);
            threads.extend(known.label.parse::<i64>().ok().map(|tid| (tid, track)));
            // uftrace puts a thread's id in the `pid` of its metadata.
            let label = self.labels.get(&(pid, tid)).or_else(|| self.labels.get(&(tid?, tid)));
            label.into_iter().for_each(|label| known.label.clone_from(label));
        }
        for (&pid, &index) in &self.processes {
            self.profiles.name_process(index, self.labels.get(&(pid, None)).map_or("", String::as_str));
        }
        for process in &mut self.profiles.processes[self.main..] {
            process.base = self.base;
            process.has_offsets = true;
            process.info.host.clone_from(&self.host);
        }
        if let Some(distributed) = self.distributed.take() {
            distributed.apply(self.profiles, self.main, threads);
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
            _ => {}
        }
    }
}
