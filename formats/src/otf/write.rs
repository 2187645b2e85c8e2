//! Writes records as the lines of event files.

use super::definitions::{Definitions, Token};
use crate::shared::archive::{Part, Parts, with_suffix};
use crate::shared::buffer::{Append, arguments_text, hexadecimal, with_reserved};
use crate::shared::damage::report_changes;
use crate::shared::lanes::Lanes;
use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tracemill_model::*;
use tracemill_sdk::{Communicator, Location, LocationKind, Name, Nanos, PerLocation, State};

const ALTERED: Anomaly = Anomaly {
    kind: "name_altered",
    advice: "OTF cannot hold double quotes, control characters or very long names, so these were changed. Other formats keep them.",
};
const TOO_LONG: Anomaly = Anomaly {
    kind: "message_size_clamped",
    advice: "OTF cannot hold a message size of 4 GiB or more, so the largest that it can was written. OTF2 keeps it.",
};

/// A writer of the archive with this master file, none of whose files may exist yet.
pub fn writer(master: &Path, pool: &FilePool, compress: bool) -> Box<dyn Sink> {
    let master = master.into();
    let parts = Parts::new(pool, compress);
    Box::new(Writer {
        master,
        parts,
        definitions: Default::default(),
        streams: Default::default(),
        ids: Default::default(),
        lanes: Default::default(),
        markers: Default::default(),
        marker_types: Default::default(),
        first_threads: Default::default(),
        collectives: Default::default(),
        clamped: 0,
    })
}

struct Stream {
    part: Part,
    members: Vec<u32>,
    /// The time and the process that the file has set.
    current: Option<(Nanos, u32)>,
}

struct Writer {
    master: PathBuf,
    parts: Parts,
    definitions: Definitions,
    /// By process of the run.
    streams: PerLocation<Option<Stream>>,
    /// The id of each lane that has begun.
    ids: PerLocation<Vec<u32>>,
    lanes: Lanes,
    markers: Option<Part>,
    marker_types: Numbering<Name>,
    /// What stands for a rank as the root of a collective.
    first_threads: FxHashMap<u32, Location>,
    /// How many collectives each location has begun.
    collectives: PerLocation<u64>,
    clamped: u64,
}

trait Hex {
    /// A keyword and its number.
    fn field(&mut self, keyword: &str, value: impl Into<u64>) -> &mut Self;
}

impl Hex for Vec<u8> {
    #[inline(always)]
    fn field(&mut self, keyword: &str, value: impl Into<u64>) -> &mut Self {
        let (digits, length) = hexadecimal(value.into());
        with_reserved::<16>(self.text(keyword), |room| {
            room.part(&digits, length);
        });
        self
    }
}

impl Writer {
    fn path(&self, stream: u32, kind: &str) -> PathBuf {
        with_suffix(&self.master.with_extension(""), &format!(".{stream:x}.{kind}"))
    }

    fn id(&mut self, location: Location, lane: usize) -> u32 {
        self.definitions.tokens.of(Token::Lane(location, lane)) + 1
    }

    fn stream(&mut self, process: Location) -> &mut Stream {
        let part = self.streams.of(process).is_none().then(|| self.parts.open(self.path(process.0 + 1, "events")));
        self.streams.of(process).get_or_insert_with(|| Stream {
            part: part.unwrap_or_default(),
            members: Vec::new(),
            current: None,
        })
    }

    #[inline]
    fn line_of(&mut self, process: Location, time: Nanos, id: u32) -> &mut Vec<u8> {
        let stream = self.stream(process);
        match stream.current.replace((time, id)) {
            Some(current) if current == (time, id) => &mut stream.part.bytes,
            Some((current, _)) if current == time => stream.part.bytes.field("*", id).text("\n"),
            _ => stream.part.bytes.field("", time).field("\n*", id).text("\n"),
        }
    }

    /// Begins the lanes of a location up to this one, and returns its id.
    #[inline]
    fn begun(&mut self, catalog: &Catalog, record: &Record, lane: usize) -> u32 {
        let process = catalog[record.location].process_location;
        for lane in self.ids.of(record.location).len()..=lane {
            let id = self.id(record.location, lane);
            self.ids.of(record.location).push(id);
            self.stream(process).members.push(id);
            self.line_of(process, record.time, id).text("PB\n");
        }
        self.ids.of(record.location)[lane]
    }

    #[inline]
    fn line(&mut self, catalog: &Catalog, record: &Record, lane: usize) -> &mut Vec<u8> {
        let id = self.begun(catalog, record, lane);
        self.line_of(catalog[record.location].process_location, record.time, id)
    }

    fn call(&mut self, catalog: &Catalog, record: &Record, keyword: &str, state: State, lane: usize) {
        let function = self.definitions.functions.of(state) + 1;
        self.line(catalog, record, lane).field(keyword, function).text("\n");
    }

    fn group(&mut self, comm: Communicator, member: Location) -> u32 {
        let group = self.definitions.tokens.of(Token::Group(comm)) + 1;
        let member = self.id(member, 0);
        self.definitions.members.entry(group).or_default().insert(member);
        group
    }

    fn marker(&mut self, catalog: &Catalog, record: &Record, name: Name, args: &Args) -> io::Result<()> {
        let id = self.begun(catalog, record, 0);
        let (index, is_new) = self.marker_types.get_or_add(name);
        let path = self.path(0, "marker");
        let part = self.markers.get_or_insert_with(|| self.parts.open(path));
        if is_new {
            part.bytes.field("MD", index + 1).text("NM").text(self.definitions.quoted(&catalog[name])).text("Y3\n");
        }
        let text = args.as_ref().map_or_else(
            || catalog[name].into(),
            |args| format!("{} {}", &catalog[name], arguments_text(catalog, args)),
        );
        part.bytes
            .field("MS", index + 1)
            .field("T", record.time)
            .field("P", id)
            .text("V")
            .text(self.definitions.quoted(&text))
            .text("\n");
        self.parts.flush_if_full(part)
    }

    fn record(&mut self, catalog: &Catalog, record: &Record) -> io::Result<()> {
        let location = record.location;
        let here = &catalog[record.location];
        match record.kind {
            Kind::Enter { state, .. } => {
                let lane = self.lanes.of_stack(location);
                self.call(catalog, record, "E", state, lane);
            }
            Kind::SpanBegin { id, state, .. } => {
                let lane = self.lanes.begin(catalog, location, id);
                self.call(catalog, record, "E", state, lane);
            }
            Kind::Leave { state, .. } | Kind::SpanEnd { state, .. } => {
                let lane = self.lanes.leave(record);
                self.call(catalog, record, "L", state, lane);
            }
            Kind::Begin if here.kind == LocationKind::Thread => {
                self.first_threads.entry(here.process).or_insert(location);
                self.begun(catalog, record, 0);
            }
            Kind::Begin => drop(self.id(location, 0)),
            Kind::End => {
                for id in std::mem::take(self.ids.of(location)) {
                    self.line_of(here.process_location, record.time, id).text("PE\n");
                }
            }
            Kind::Instant { name, ref args } => self.marker(catalog, record, name, args)?,
            Kind::Sample { counter, value } => {
                let counter = self.definitions.counters.of(counter) + 1;
                self.line(catalog, record, 0).field("CNT", counter).field("V", value.to_bits()).text("\n");
            }
            Kind::Send { to: peer, communicator, tag, bytes, .. }
            | Kind::Receive { from: peer, communicator, tag, bytes, .. } => {
                let sends = matches!(record.kind, Kind::Send { .. });
                let length = bytes.min(u32::MAX.into());
                self.clamped += u64::from(sends && length < bytes);
                let peer = self.id(peer, 0);
                let group = self.group(communicator, location);
                self.line(catalog, record, 0)
                    .field(if sends { "S" } else { "R" }, peer)
                    .field("L", length)
                    .field("T", tag as u32)
                    .field("C", group)
                    .text("\n");
            }
            Kind::CollectiveBegin { communicator, operation, root, bytes } => {
                let operation = self.definitions.operations.of(operation) + 1;
                let group = self.group(communicator, location);
                let process = |root| {
                    catalog
                        .locations
                        .binary_search_by_key(&(false, root), |info| (info.parent.is_some(), info.process))
                        .ok()
                };
                let root = root.and_then(|root| {
                    self.first_threads.get(&root).copied().or_else(|| Some(Location(process(root)? as u32)))
                });
                let root = root.map_or(0, |root| self.id(root, 0));
                *self.collectives.of(location) += 1;
                let nth = *self.collectives.of(location);
                self.line(catalog, record, 0)
                    .field("COPB", operation)
                    .field("H", nth)
                    .field("C", group)
                    .field("RT", root)
                    .field("S", bytes)
                    .text("R0\n");
            }
            Kind::CollectiveEnd { .. } => {
                let nth = *self.collectives.of(location);
                self.line(catalog, record, 0).field("COPE", nth).text("\n");
            }
            _ => {}
        }
        self.streams
            .of(here.process_location)
            .as_mut()
            .map_or(Ok(()), |stream| self.parts.flush_if_full(&mut stream.part))
    }
}

impl Sink for Writer {
    fn wants(&self) -> Wants {
        Wants::NOTHING
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        records.iter().try_for_each(|record| self.record(catalog, record))
    }

    fn finish(mut self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        // Readers refuse an archive without a stream.
        if self.streams.iter().all(|(_, stream)| stream.is_none()) && !catalog.locations.is_empty() {
            self.begun(catalog, &Record { time: summary.begin, location: Location(0), kind: Kind::Begin }, 0);
        }
        let mut master = Vec::new();
        for process in (0..self.streams.iter().count() as u32).map(Location) {
            if let Some(mut stream) = self.streams.of(process).take() {
                let members: Vec<_> = stream.members.iter().map(|member| format!("{member:x}")).collect();
                writeln!(master, "{:x}:{}", process.0 + 1, members.join(","))?;
                self.parts.close(&mut stream.part)?;
            }
        }
        let mut definitions = self.parts.open(self.path(0, "def"));
        self.definitions.write(catalog, summary, &mut definitions.bytes)?;
        self.markers.iter_mut().chain([&mut definitions]).try_for_each(|part| self.parts.close(part))?;
        report_changes(summary, &[(ALTERED, self.definitions.altered), (TOO_LONG, self.clamped)]);
        std::fs::write(&self.master, master)
    }
}
