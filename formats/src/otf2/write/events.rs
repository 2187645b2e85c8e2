//! Writes the events of some processes into a folder: a file for each stream, with references of its own.

use super::encode::{Chunks, Encode, SMALLEST_CHUNK};
use super::references::{References, Stream as StreamSummary};
use super::requests::{Direction, Requests};
use super::{ALTERED, Ranks, events_file};
use crate::otf2::codes::{event::*, *};
use crate::shared::archive::Parts;
use crate::shared::damage::report_changes;
use crate::shared::lanes::Lanes;
use crate::shared::own_facts::milestone_name;
use crate::shared::recent::RecentCache;
use rustc_hash::FxHashMap;
use std::io;
use std::path::{Path, PathBuf};
use tracemill_model::*;
use tracemill_sdk::{Communicator, Counter, Location, LocationKind, PerLocation, Span, State};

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

struct Stream {
    file: Chunks,
    location: Location,
    lane: usize,
    closed: bool,
}

pub struct Writer {
    folder: PathBuf,
    parts: Parts,
    references: References,
    ranks: Ranks,
    /// For each communicator, its own rank of each of those.
    comm_ranks: FxHashMap<Communicator, FxHashMap<u32, u32>>,
    /// By id.
    streams: Vec<Stream>,
    lanes: Lanes,
    spans_without_lane: u64,
    requests: Requests,
    samples: Option<Samples>,
    recent_regions: RecentCache<u32>,
    /// The id of each lane.
    ids: PerLocation<Vec<usize>>,
}

impl Writer {
    pub fn new(folder: &Path, pool: &FilePool) -> io::Result<Self> {
        std::fs::create_dir(folder)?;
        Ok(Self {
            folder: folder.into(),
            parts: Parts::new(pool, false),
            references: References::new(folder)?,
            ranks: Ranks::default(),
            comm_ranks: Default::default(),
            streams: Vec::new(),
            lanes: Default::default(),
            spans_without_lane: 0,
            requests: Requests::default(),
            samples: None,
            recent_regions: Default::default(),
            ids: Default::default(),
        })
    }

    #[cold]
    fn add_lanes(&mut self, location: Location, last: usize) -> usize {
        for lane in self.ids.of(location).len()..=last {
            let id = self.streams.len();
            let file = Chunks::new(&mut self.parts, events_file(&self.folder, id), SMALLEST_CHUNK);
            self.streams.push(Stream { file, location, lane, closed: false });
            self.ids.of(location).push(id);
        }
        self.ids.of(location)[last]
    }

    fn stream_id(&mut self, location: Location, lane: usize) -> usize {
        match self.ids.of(location).get(lane) {
            Some(&id) => id,
            None => self.add_lanes(location, lane),
        }
    }

    fn event(&mut self, record: &Record, lane: usize, args: &Args) -> io::Result<&mut Vec<u8>> {
        let id = self.stream_id(record.location, lane);
        let attributes = match args {
            Some(args) => self.references.attribute_list(args)?,
            None => Vec::new(),
        };
        let stream = &mut self.streams[id];
        stream.file.event(&mut self.parts, record.time, &attributes, 0)
    }

    #[inline(always)]
    fn region_event(
        &mut self,
        record: &Record,
        id: u8,
        lane: usize,
        region: (State, bool),
        args: &Args,
    ) -> io::Result<()> {
        let key = u64::from(region.1) << 32 | u64::from(region.0.0);
        let region = match self.recent_regions.get(key) {
            Some(&known) => known,
            None => self.recent_regions.put(key, self.references.regions.of(region)),
        };
        if let (None, Some(&stream)) = (args, self.ids.of(record.location).get(lane)) {
            return self.streams[stream].file.region_event(&mut self.parts, record.time, id, region);
        }
        self.event(record, lane, args)?.byte(id).number(region);
        Ok(())
    }

    /// The id of a communicator that has both processes, and the rank of the second in it.
    fn comm_and_rank(&mut self, catalog: &Catalog, comm: Communicator, own: u32, other: u32) -> (u32, Option<u32>) {
        if self.ranks.is_empty() {
            self.ranks = super::ranks(catalog);
        }
        let members = self.comm_ranks.entry(comm).or_insert_with(|| {
            catalog[comm].processes.iter().copied().filter(|number| self.ranks.contains_key(number)).zip(0..).collect()
        });
        let absent = !self.ranks.contains_key(&other);
        if members.contains_key(&own) && (absent || members.contains_key(&other)) {
            (self.references.comms.of(Some(comm)), members.get(&other).copied())
        } else {
            (self.references.comms.of(None), self.ranks.get(&other).copied())
        }
    }

    #[inline(always)]
    fn record(&mut self, catalog: &Catalog, record: &Record) -> io::Result<()> {
        if self.samples.is_some() && !matches!(record.kind, Kind::Sample { .. }) {
            self.write_samples()?;
        }
        let (id, lane, state, args) = match &record.kind {
            Kind::Enter { state, args, .. } => (ENTER, self.lanes.of_stack(record.location), *state, args),
            Kind::Leave { state, .. } => (LEAVE, self.lanes.leave(record), *state, &None),
            _ => return self.other_record(catalog, record),
        };
        self.region_event(record, id, lane, (state, false), args)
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
            (Some(Direction::Receive), _) => _ = self.event(record, 0, &None)?.byte(IRECV_REQUEST).number(span.0),
            (Some(Direction::Send), _) => {
                if self.requests.end_send(span) {
                    self.event(record, 0, &None)?.byte(ISEND_COMPLETE).number(span.0);
                }
            }
            (None, _) => {
                let lane = if id == ENTER {
                    self.lanes.begin(catalog, record.location, span)
                } else {
                    self.lanes.leave(record)
                };
                if lane <= MOST_LANES {
                    return self.region_event(record, id, lane, (state, true), args);
                }
                self.spans_without_lane += u64::from(id == ENTER);
                let name = format!("{} {}", catalog[state].name, if id == ENTER { "begins" } else { "ends" });
                self.instant(record, &name, args)?;
            }
        }
        Ok(())
    }

    fn instant(&mut self, record: &Record, name: &str, args: &Args) -> io::Result<()> {
        let name = self.references.string(name)?;
        self.references.has_instants = true;
        self.event(record, 0, args)?.record(PARAMETER_STRING, |out| out.number(0u8).number(name));
        Ok(())
    }

    /// Some readers take an archive's first class of metrics for its only one, so counters that are
    /// sampled together share a class.
    fn sample(&mut self, record: &Record, counter: Counter, value: f64) -> io::Result<()> {
        let belongs = |samples: &Samples| {
            (samples.first.location, samples.first.time) == (record.location, record.time)
                && samples.counters.len() < MOST_MEMBERS
                && !samples.counters.contains(&counter)
        };
        if !self.samples.as_ref().is_some_and(belongs) {
            self.write_samples()?;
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

    fn write_samples(&mut self) -> io::Result<()> {
        const VALUE_BYTES: usize = 10;
        let Some(Samples { first, counters, values }) = self.samples.take() else { return Ok(()) };
        let id = self.stream_id(first.location, 0);
        let stream = &mut self.streams[id];
        let members = if self.references.has_room_for_class(&counters) { counters.len() } else { 1 };
        for (counters, values) in counters.chunks(members).zip(values.chunks(members)) {
            let class = self.references.metric_class(counters);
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
            Kind::Begin if here.kind == LocationKind::Thread => drop(self.add_lanes(record.location, 0)),
            Kind::End => std::mem::take(self.ids.of(record.location)).into_iter().try_for_each(|id| self.close(id))?,
            Kind::SpanBegin { id, state, ref args } => self.span(catalog, record, ENTER, (id, state), args)?,
            Kind::SpanEnd { id, state, .. } => self.span(catalog, record, LEAVE, (id, state), &None)?,
            Kind::Instant { name, ref args } => self.instant(record, &catalog[name], args)?,
            Kind::Initialized | Kind::Finalizing => {
                self.instant(record, milestone_name(&record.kind).unwrap_or_default(), &None)?
            }
            Kind::Sample { counter, value } => self.sample(record, counter, value)?,
            Kind::Send { to: peer, communicator, tag, bytes, .. }
            | Kind::Receive { from: peer, communicator, tag, bytes, .. } => {
                let (direction, blocking, requested) = match record.kind {
                    Kind::Send { .. } => (Direction::Send, SEND, ISEND),
                    _ => (Direction::Receive, RECV, IRECV),
                };
                let request = self.requests.of_message(record, direction);
                let id = if request.is_some() { requested } else { blocking };
                let (comm, peer) = self.comm_and_rank(catalog, communicator, here.process, catalog[peer].process);
                self.event(record, 0, &None)?.record(id, |out| {
                    out.number(peer.unwrap_or(0)).number(comm).number(tag as u32).number(bytes);
                    request.iter().fold(out, |out, request| out.number(request.0))
                });
            }
            Kind::StackSample { path, .. } => {
                if let Some((context, distance)) = self.references.contexts.of_sample(catalog, record.location, path) {
                    let event = self.event(record, 0, &None)?;
                    event.record(CONTEXT_SAMPLE, |out| out.number(context).number(distance).number(0u8));
                }
            }
            Kind::CollectiveBegin { .. } => {
                self.event(record, 0, &None)?.record(COLLECTIVE_BEGIN, |out| out);
            }
            Kind::CollectiveEnd { communicator, operation, root, bytes, .. } => {
                const CREATE_HANDLE: usize = 17;
                let (comm, rank) =
                    self.comm_and_rank(catalog, communicator, here.process, root.unwrap_or(here.process));
                let root = root.and(rank).map_or(UNDEFINED, u64::from);
                let operation = OPERATIONS.iter().position(|&known| known == operation).unwrap_or(CREATE_HANDLE) as u8;
                self.event(record, 0, &None)?.record(COLLECTIVE_END, |out| {
                    out.byte(operation).number(comm).number(root).number(bytes).number(0u8)
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, id: usize) -> io::Result<()> {
        let stream = &mut self.streams[id];
        if std::mem::replace(&mut stream.closed, true) { Ok(()) } else { stream.file.close(&mut self.parts) }
    }
}

impl Sink for Writer {
    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        records.iter().try_for_each(|record| self.record(catalog, record))
    }

    fn finish(mut self: Box<Self>, _: &Catalog, summary: &mut Summary) -> io::Result<()> {
        self.write_samples()?;
        (0..self.streams.len()).try_for_each(|id| self.close(id))?;
        report_changes(summary, &[(ALTERED, self.references.altered()), (TOO_MANY_LANES, self.spans_without_lane)]);
        let streams = self.streams.iter().map(|stream| StreamSummary {
            location: stream.location,
            lane: stream.lane,
            events: stream.file.events,
        });
        self.references.save(&self.folder, streams.collect())
    }
}
