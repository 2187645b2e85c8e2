//! Writes records as an archive.
//!
//! Process `i` of the run is rank `i`, and its first thread is location `i`: ViTE takes a rank for
//! a location's id. Other threads, queues and lanes follow.

mod contexts;
mod definitions;
mod encode;
mod requests;

use super::codes::{event::*, *};
use crate::shared::archive::{Parts, with_suffix};
use crate::shared::damage::report_changes;
use crate::shared::lanes::{Lanes, lane_name};
use crate::shared::recent::RecentCache;
use definitions::{Definitions, LocationDef};
use encode::{Chunks, Encode, SMALLEST_CHUNK};
use requests::{Direction, Requests};
use rustc_hash::FxHashMap;
use std::io;
use std::path::{Path, PathBuf};
use tracemill_model::*;
use tracemill_sdk::{Communicator, Counter, Location, LocationKind, PerLocation, Span, State};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "OTF2 cannot hold a NUL or a very long text, or an argument given twice, so these were changed. Perfetto keeps them.",
};

const TOO_MANY_LANES: Anomaly = Anomaly {
    kind: "too_many_lanes",
    advice: "In OTF2, spans that overlap each take two files. Past 256 on a location, each end of a span was written as an instant. Perfetto keeps them.",
};

const MOST_LANES: usize = 256;
/// A class counts its members in a byte.
const MOST_MEMBERS: usize = 255;

/// The samples of one location at one time, which make one event.
struct Samples {
    first: Record,
    counters: Vec<Counter>,
    values: Vec<f64>,
}

/// A writer of the archive with this anchor, none of whose files may exist yet.
pub fn writer(anchor: &Path, pool: &FilePool) -> Box<dyn Sink> {
    Box::new(Unstarted { anchor: anchor.into(), pool: pool.clone(), writer: None })
}

/// The size of a chunk of definitions depends on the number of processes, which comes with the catalog.
struct Unstarted {
    anchor: PathBuf,
    pool: FilePool,
    writer: Option<Writer>,
}

impl Unstarted {
    fn started(&mut self, catalog: &Catalog) -> io::Result<&mut Writer> {
        match &mut self.writer {
            Some(writer) => Ok(writer),
            none => Ok(none.insert(Writer::new(&self.anchor, &self.pool, catalog)?)),
        }
    }
}

impl Sink for Unstarted {
    fn wants(&self) -> Wants {
        Wants { samples: true, ..Wants::NOTHING }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        let writer = self.started(catalog)?;
        records.iter().try_for_each(|record| writer.record(catalog, record))
    }

    fn finish(mut self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        let anchor = self.started(catalog)?.finish(catalog, summary)?;
        std::fs::write(&self.anchor, anchor)
    }
}

struct Stream {
    file: Chunks,
    location: Location,
    lane: usize,
    closed: bool,
}

struct Writer {
    folder: PathBuf,
    parts: Parts,
    definitions: Definitions,
    definition_chunk: usize,
    /// By number in the run.
    ranks: FxHashMap<u32, u32>,
    /// For each communicator, its own rank of each of those.
    comm_ranks: FxHashMap<Communicator, FxHashMap<u32, u32>>,
    processes: usize,
    /// By id.
    streams: Vec<Option<Stream>>,
    lanes: Lanes,
    spans_without_lane: u64,
    requests: Requests,
    samples: Option<Samples>,
    recent_regions: RecentCache<u32>,
    /// The id of each lane.
    ids: PerLocation<Vec<usize>>,
}

impl Writer {
    fn new(anchor: &Path, pool: &FilePool, catalog: &Catalog) -> io::Result<Self> {
        let folder = anchor.with_extension("");
        std::fs::create_dir_all(&folder)?;
        let numbers =
            catalog.locations.iter().take_while(|location| location.parent.is_none()).map(|process| process.process);
        let processes = numbers.clone().count();
        let mut parts = Parts::new(pool, false);
        let definition_chunk = SMALLEST_CHUNK.max(1024 + 5 * processes);
        let definitions = Definitions::new(Chunks::new(&mut parts, with_suffix(&folder, ".def"), definition_chunk));
        let ranks = numbers.zip(0..).collect();
        let streams = (0..processes).map(|_| None).collect();
        Ok(Self {
            folder,
            parts,
            definitions,
            definition_chunk,
            ranks,
            comm_ranks: Default::default(),
            processes,
            streams,
            lanes: Default::default(),
            spans_without_lane: 0,
            requests: Requests::default(),
            samples: None,
            recent_regions: Default::default(),
            ids: Default::default(),
        })
    }

    fn stream(&mut self, id: usize, location: Location, lane: usize) -> &mut Stream {
        let parts = &mut self.parts;
        let folder = &self.folder;
        self.streams[id].get_or_insert_with(|| Stream {
            file: Chunks::new(parts, folder.join(format!("{id}.evt")), SMALLEST_CHUNK),
            location,
            lane,
            closed: false,
        })
    }

    #[cold]
    fn add_lanes(&mut self, catalog: &Catalog, location: Location, last: usize) -> usize {
        let info = &catalog[location];
        for lane in self.ids.of(location).len()..=last {
            let mut id = info.process_location.index();
            if lane > 0
                || self.streams[id].is_some()
                || !matches!(info.kind, LocationKind::Thread | LocationKind::Queue)
            {
                id = self.streams.len();
                self.streams.push(None);
            }
            self.stream(id, location, lane);
            self.ids.of(location).push(id);
        }
        self.ids.of(location)[last]
    }

    fn stream_id(&mut self, catalog: &Catalog, location: Location, lane: usize) -> usize {
        match self.ids.of(location).get(lane) {
            Some(&id) => id,
            None => self.add_lanes(catalog, location, lane),
        }
    }

    fn event(&mut self, catalog: &Catalog, record: &Record, lane: usize, args: &Args) -> io::Result<&mut Vec<u8>> {
        let id = self.stream_id(catalog, record.location, lane);
        let attributes = match args {
            Some(args) => self.definitions.attribute_list(&mut self.parts, args)?,
            None => Vec::new(),
        };
        let stream = self.streams[id].as_mut().ok_or(io::ErrorKind::NotFound)?;
        stream.file.event(&mut self.parts, record.time, &attributes, 0)
    }

    #[inline(always)]
    fn region_event(
        &mut self,
        catalog: &Catalog,
        record: &Record,
        id: u8,
        lane: usize,
        region: (State, bool),
        args: &Args,
    ) -> io::Result<()> {
        let key = u64::from(region.1) << 32 | u64::from(region.0.0);
        let region = match self.recent_regions.get(key) {
            Some(&known) => known,
            None => self.recent_regions.put(key, self.definitions.regions.of(region)),
        };
        if let (None, Some(&stream)) = (args, self.ids.of(record.location).get(lane))
            && let Some(stream) = &mut self.streams[stream]
        {
            return stream.file.region_event(&mut self.parts, record.time, id, region);
        }
        self.event(catalog, record, lane, args)?.byte(id).number(region);
        Ok(())
    }

    /// The id of a communicator that has both processes, and the rank of the second in it.
    fn comm_and_rank(&mut self, catalog: &Catalog, comm: Communicator, own: u32, other: u32) -> (u32, Option<u32>) {
        let members = self.comm_ranks.entry(comm).or_insert_with(|| {
            catalog[comm].processes.iter().copied().filter(|number| self.ranks.contains_key(number)).zip(0..).collect()
        });
        let absent = !self.ranks.contains_key(&other);
        if members.contains_key(&own) && (absent || members.contains_key(&other)) {
            (self.definitions.comms.of(Some(comm)), members.get(&other).copied())
        } else {
            (self.definitions.comms.of(None), self.ranks.get(&other).copied())
        }
    }

    #[inline(always)]
    fn record(&mut self, catalog: &Catalog, record: &Record) -> io::Result<()> {
        if self.samples.is_some() && !matches!(record.kind, Kind::Sample { .. }) {
            self.write_samples(catalog)?;
        }
        let (id, lane, state, args) = match &record.kind {
            Kind::Enter { state, args, .. } => (ENTER, self.lanes.of_stack(record.location), *state, args),
            Kind::Leave { state, .. } => (LEAVE, self.lanes.leave(record), *state, &None),
            _ => return self.other_record(catalog, record),
        };
        self.region_event(catalog, record, id, lane, (state, false), args)
    }

    /// `id` is that of an enter or of a leave.
    fn span(
        &mut self,
        catalog: &Catalog,
        record: &Record,
        id: u8,
        (span, state): (Span, State),
        args: &Args,
    ) -> io::Result<()> {
        match (Direction::of(&catalog[state]), id) {
            (Some(direction @ Direction::Send), ENTER) | (Some(direction @ Direction::Receive), LEAVE) => {
                self.requests.expect_message(record, direction, span);
            }
            (Some(Direction::Receive), _) => {
                _ = self.event(catalog, record, 0, &None)?.byte(IRECV_REQUEST).number(span.0)
            }
            (Some(Direction::Send), _) => {
                if self.requests.end_send(span) {
                    self.event(catalog, record, 0, &None)?.byte(ISEND_COMPLETE).number(span.0);
                }
            }
            (None, _) => {
                let lane = if id == ENTER {
                    self.lanes.begin(catalog, record.location, span)
                } else {
                    self.lanes.leave(record)
                };
                if lane <= MOST_LANES {
                    return self.region_event(catalog, record, id, lane, (state, true), args);
                }
                self.spans_without_lane += u64::from(id == ENTER);
                let name = format!("{} {}", catalog[state].name, if id == ENTER { "begins" } else { "ends" });
                self.instant(catalog, record, &name, args)?;
            }
        }
        Ok(())
    }

    fn instant(&mut self, catalog: &Catalog, record: &Record, name: &str, args: &Args) -> io::Result<()> {
        let name = self.definitions.string(&mut self.parts, name)?;
        self.definitions.has_instants = true;
        self.event(catalog, record, 0, args)?.record(PARAMETER_STRING, |out| out.number(0u8).number(name));
        Ok(())
    }

    /// Some readers take an archive's first class of metrics for its only one, so counters that are
    /// sampled together share a class.
    fn sample(&mut self, catalog: &Catalog, record: &Record, counter: Counter, value: f64) -> io::Result<()> {
        let belongs = |samples: &Samples| {
            (samples.first.location, samples.first.time) == (record.location, record.time)
                && samples.counters.len() < MOST_MEMBERS
                && !samples.counters.contains(&counter)
        };
        if !self.samples.as_ref().is_some_and(belongs) {
            self.write_samples(catalog)?;
        }
        let samples = self.samples.get_or_insert_with(|| Samples {
            first: record.clone(),
            counters: Vec::new(),
            values: Vec::new(),
        });
        samples.counters.push(counter);
        samples.values.push(value);
        Ok(())
    }

    fn write_samples(&mut self, catalog: &Catalog) -> io::Result<()> {
        const VALUE_BYTES: usize = 10;
        let Some(Samples { first, counters, values }) = self.samples.take() else { return Ok(()) };
        let id = self.stream_id(catalog, first.location, 0);
        let stream = self.streams[id].as_mut().ok_or(io::ErrorKind::NotFound)?;
        let members = if self.definitions.has_room_for_class(&counters) { counters.len() } else { 1 };
        for (counters, values) in counters.chunks(members).zip(values.chunks(members)) {
            let class = self.definitions.metric_class(counters);
            stream.file.event(&mut self.parts, first.time, &[], VALUE_BYTES * members)?.record(METRIC, |out| {
                values.iter().fold(out.number(class).byte(members as u8), |out, value| {
                    out.byte(TYPE_F64).number(value.to_bits())
                })
            });
        }
        Ok(())
    }

    fn other_record(&mut self, catalog: &Catalog, record: &Record) -> io::Result<()> {
        let here = &catalog[record.location];
        match record.kind {
            Kind::Begin if here.kind == LocationKind::Thread => drop(self.add_lanes(catalog, record.location, 0)),
            Kind::End => std::mem::take(self.ids.of(record.location))
                .into_iter()
                .try_for_each(|id| self.close(id, record.location))?,
            Kind::SpanBegin { id, state, ref args } => self.span(catalog, record, ENTER, (id, state), args)?,
            Kind::SpanEnd { id, state, .. } => self.span(catalog, record, LEAVE, (id, state), &None)?,
            Kind::Instant { name, ref args } => self.instant(catalog, record, &catalog[name], args)?,
            Kind::Sample { counter, value } => self.sample(catalog, record, counter, value)?,
            Kind::Send { to: peer, communicator, tag, bytes, .. }
            | Kind::Receive { from: peer, communicator, tag, bytes, .. } => {
                let (direction, blocking, requested) = match record.kind {
                    Kind::Send { .. } => (Direction::Send, SEND, ISEND),
                    _ => (Direction::Receive, RECV, IRECV),
                };
                let request = self.requests.of_message(record, direction);
                let id = if request.is_some() { requested } else { blocking };
                let (comm, peer) = self.comm_and_rank(catalog, communicator, here.process, catalog[peer].process);
                self.event(catalog, record, 0, &None)?.record(id, |out| {
                    out.number(peer.unwrap_or(0)).number(comm).number(tag as u32).number(bytes);
                    request.iter().fold(out, |out, request| out.number(request.0))
                });
            }
            Kind::StackSample { path } => {
                if let Some((context, distance)) = self.definitions.contexts.of_sample(catalog, record.location, path) {
                    let event = self.event(catalog, record, 0, &None)?;
                    event.record(CONTEXT_SAMPLE, |out| out.number(context).number(distance).number(0u8));
                }
            }
            Kind::CollectiveBegin { .. } => {
                self.event(catalog, record, 0, &None)?.record(COLLECTIVE_BEGIN, |out| out);
            }
            Kind::CollectiveEnd { communicator, operation, root, bytes, .. } => {
                const CREATE_HANDLE: usize = 17;
                let (comm, rank) =
                    self.comm_and_rank(catalog, communicator, here.process, root.unwrap_or(here.process));
                let root = root.and(rank).map_or(UNDEFINED, u64::from);
                let operation = OPERATIONS.iter().position(|&known| known == operation).unwrap_or(CREATE_HANDLE) as u8;
                self.event(catalog, record, 0, &None)?.record(COLLECTIVE_END, |out| {
                    out.byte(operation).number(comm).number(root).number(bytes).number(0u8)
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, id: usize, location: Location) -> io::Result<()> {
        self.stream(id, location, 0);
        if let Some(stream) = self.streams[id].as_mut().filter(|stream| !stream.closed) {
            stream.closed = true;
            stream.file.close(&mut self.parts)?;
            Chunks::new(&mut self.parts, self.folder.join(format!("{id}.def")), self.definition_chunk)
                .close(&mut self.parts)?;
        }
        Ok(())
    }

    /// Returns the anchor.
    fn finish(&mut self, catalog: &Catalog, summary: &mut Summary) -> io::Result<Vec<u8>> {
        self.write_samples(catalog)?;
        let mut locations = Vec::new();
        for id in 0..self.streams.len() {
            // A rank that has no thread still needs its location.
            self.close(id, Location(id as u32))?;
            let Stream { ref file, location, lane, .. } = *self.stream(id, Location(id as u32), 0);
            let info = &catalog[location];
            let kind = match info.kind {
                LocationKind::Thread => LOCATION_THREAD,
                LocationKind::Queue => LOCATION_STREAM,
                _ => LOCATION_METRIC,
            };
            let suffix = if info.parent.is_none() { crate::shared::own_names::WHOLE_PROCESS } else { "" };
            locations.push(LocationDef {
                name: lane_name(&format!("{}{suffix}", info.name), lane),
                kind,
                process: info.process_location.0,
                events: file.events,
            });
        }
        let members = |comm: Option<Communicator>| match comm {
            Some(comm) => catalog[comm].processes.iter().filter_map(|number| self.ranks.get(number).copied()).collect(),
            None => (0..self.processes as u32).collect(),
        };
        self.definitions.finish(
            &mut self.parts,
            catalog,
            (summary.begin, summary.end),
            (self.processes, &locations),
            members,
        )?;
        report_changes(summary, &[(ALTERED, self.definitions.altered), (TOO_MANY_LANES, self.spans_without_lane)]);

        let layout = 3;
        let format = 2;
        let version = [3, 0, 2];
        let plain_files = 1;
        let uncompressed = 1;
        let mut anchor = vec![CHUNK_START, LITTLE_ENDIAN];
        anchor.string("OTF2").byte(layout).byte(format).extend(version);
        anchor.fixed(SMALLEST_CHUNK as u64).fixed(self.definition_chunk as u64).byte(plain_files).byte(uncompressed);
        anchor.fixed(locations.len() as u64).fixed(self.definitions.records).string("").string(CREATOR).string("");
        // No properties, trace id, snapshots or thumbnails.
        anchor.extend([0; 20].into_iter().chain([END_OF_FILE, 1, 0]));
        Ok(anchor)
    }
}
