//! Writes records as an archive.
//!
//! Process `i` of the run is rank `i`, and its first thread is location `i`: ViTE takes a rank for
//! a location's id. Other threads, queues and lanes follow.

mod definitions;
mod encode;

use super::codes::{event::*, *};
use crate::shared::archive::{Parts, with_suffix};
use crate::shared::damage::report_changes;
use crate::shared::lanes::{Lanes, lane_name};
use crate::shared::recent::RecentCache;
use definitions::{Definitions, LocationDef};
use encode::{Chunks, Encode, SMALLEST_CHUNK};
use rustc_hash::FxHashMap;
use std::io;
use std::path::{Path, PathBuf};
use tracemill_model::*;
use tracemill_sdk::{Communicator, Location, LocationKind, PerLocation, State};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "OTF2 cannot hold a NUL or a very long text, or an argument given twice, so these were changed. Perfetto keeps them.",
};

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
        Wants::NOTHING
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

    fn event(&mut self, catalog: &Catalog, record: &Record, lane: usize, args: &Args) -> io::Result<&mut Vec<u8>> {
        let id = match self.ids.of(record.location).get(lane) {
            Some(&id) => id,
            None => self.add_lanes(catalog, record.location, lane),
        };
        let attributes = match args {
            Some(args) => self.definitions.attribute_list(&mut self.parts, args)?,
            None => Vec::new(),
        };
        let stream = self.streams[id].as_mut().ok_or(io::ErrorKind::NotFound)?;
        stream.file.event(&mut self.parts, record.time, &attributes)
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
        let location = record.location;
        let (id, lane, region, args) = match &record.kind {
            Kind::Enter { state, args, .. } => (ENTER, self.lanes.of_stack(location), (*state, false), args),
            Kind::Leave { state, .. } => (LEAVE, self.lanes.leave(record), (*state, false), &None),
            Kind::SpanBegin { id, state, args } => {
                (ENTER, self.lanes.begin(catalog, location, *id), (*state, true), args)
            }
            Kind::SpanEnd { state, .. } => (LEAVE, self.lanes.leave(record), (*state, true), &None),
            _ => return self.other_record(catalog, record),
        };
        self.region_event(catalog, record, id, lane, region, args)
    }

    fn other_record(&mut self, catalog: &Catalog, record: &Record) -> io::Result<()> {
        let here = &catalog[record.location];
        match record.kind {
            Kind::Begin if here.kind == LocationKind::Thread => drop(self.add_lanes(catalog, record.location, 0)),
            Kind::End => std::mem::take(self.ids.of(record.location))
                .into_iter()
                .try_for_each(|id| self.close(id, record.location))?,
            Kind::Instant { name, ref args } => {
                let name = self.definitions.string(&mut self.parts, &catalog[name])?;
                self.definitions.has_instants = true;
                self.event(catalog, record, 0, args)?.record(PARAMETER_STRING, |out| out.number(0u8).number(name));
            }
            Kind::Sample { counter, value } => {
                let metric = self.definitions.metrics.of(counter);
                self.event(catalog, record, 0, &None)?
                    .record(METRIC, |out| out.number(metric).byte(1).byte(TYPE_F64).number(value.to_bits()));
            }
            Kind::Send { to: peer, communicator, tag, bytes, .. }
            | Kind::Receive { from: peer, communicator, tag, bytes, .. } => {
                let id = if matches!(record.kind, Kind::Send { .. }) { SEND } else { RECV };
                let (comm, peer) = self.comm_and_rank(catalog, communicator, here.process, catalog[peer].process);
                self.event(catalog, record, 0, &None)?
                    .record(id, |out| out.number(peer.unwrap_or(0)).number(comm).number(tag as u32).number(bytes));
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
        report_changes(summary, &[(ALTERED, self.definitions.altered)]);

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
