//! Writes records as Perfetto's track events.
//!
//! Tracks are plain named ones under one root, since only those keep ranks in numeric order.
//! A flow takes its direction from the starts of its slices, so each end of an arrow is an instant.

use super::stacks::Stacks;
use super::wire::{TRACE_PACKET, Wire, packet, put_varint};
use crate::OutputPart;
use crate::shared::buffer::{Append, Reserved, Short, drain_if_full, whole, with_reserved};
use crate::shared::lanes::Lanes;
use crate::shared::numbering::Numbering;
use crate::shared::own_facts::{self, Arguments, Facts};
use crate::shared::perfetto_limits::Limits;
use crate::shared::recent::RecentCache;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;
use tracemill_model::{Args, ArrowTip, Catalog, Kind, Record, Sink, Summary, Wants};
use tracemill_sdk::{Counter, Location, LocationKind, Name, Nanos, PerLocation, State, Value};

mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PARENT: u64 = 5;
    pub const COUNTER: u64 = 8;
    pub const CHILD_ORDERING: u64 = 11;
    pub const RANK: u64 = 12;
    pub const EXPLICIT_ORDER: u8 = 3;
    pub const UNIT: u64 = 3;
    pub const UNIT_NAME: u64 = 6;
}

mod event {
    pub const CATEGORY: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const CATEGORY_TEXT: u64 = 22;
    pub const NAME_TEXT: u64 = 23;
    pub const INTEGER: u64 = 30;
    pub const DOUBLE: u64 = 44;
    pub const FLOW: u64 = 47;
    pub const FLOW_END: u64 = 48;
    pub const BEGIN: u8 = 1;
    pub const END: u8 = 2;
    pub const INSTANT: u8 = 3;
    pub const COUNTER: u8 = 4;
}

const ROOT_TRACK: u64 = 1;
/// The classes come first, in their own order.
const CATEGORIES: [&str; 5] = ["work", "runtime", "wait", "instant", "arrow"];
const INSTANT_CATEGORY: u8 = 4;
const ARROW_CATEGORY: u8 = 5;

/// A writer of a Perfetto trace.
pub fn writer(out: Box<dyn Write + Send>) -> Box<dyn Sink> {
    let mut writer = Writer::new(out, 0, 1);
    writer.add_track("run", None, 0, |out| out);
    Box::new(writer)
}

/// Whether the first packet is the one in which we name our categories.
pub fn recognize_own(head: &[u8]) -> bool {
    head.starts_with(&Writer::new(Box::new(io::sink()), 0, 1).bytes)
}

/// A trace is any series of packets, so a part only needs names and tracks of its own.
pub fn part_writer(part: OutputPart) -> io::Result<Box<dyn Sink>> {
    let out = Box::new(File::create(part.path)?);
    Ok(Box::new(Writer::new(out, ROOT_TRACK + part.index as u64, part.count as u64)))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Title {
    State(State),
    Instant(Name),
    Arrow(Name),
    Send,
    Receive,
}

struct Writer {
    out: Box<dyn Write + Send>,
    bytes: Vec<u8>,
    limits: Limits,
    lanes: Lanes,
    /// By lane.
    tracks: PerLocation<Vec<u64>>,
    counters: FxHashMap<(Location, Counter), u64>,
    names: Numbering<Title>,
    recent_titles: RecentCache<Short<8>>,
    stacks: Stacks,
    facts: Facts,
    last_track: u64,
    track_step: u64,
}

fn event(bytes: &mut Vec<u8>, time: Nanos, kind: u8, track: u64, rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    packet(bytes, |out| {
        out.uint(packet::FLAGS, packet::NEEDS_STATE).uint(packet::TIMESTAMP, time);
        out.message(packet::EVENT, |out| rest(out.uint(event::TYPE, kind).uint(event::TRACK, track)))
    });
}

/// The same as [`event`], but faster, since each length is known to take one byte.
#[inline(always)]
fn short_event(bytes: &mut Vec<u8>, time: Nanos, kind: u8, track: u64, rest: impl FnOnce(&mut Reserved<64>)) {
    let number = |field: u64| (field << 3) as u8;
    let message = |field: u64| (field << 3) as u8 | 2;
    with_reserved(
        bytes,
        #[inline(always)]
        |room| {
            room.put(&[message(TRACE_PACKET), 0, number(packet::SEQUENCE), 1]);
            room.part(&[number(packet::FLAGS), packet::NEEDS_STATE], if kind == event::END { 0 } else { 2 });
            put_varint(room.put(&[number(packet::TIMESTAMP)]), time);
            let event = room.length + 2;
            put_varint(room.put(&[message(packet::EVENT), 0, number(event::TYPE), kind, number(event::TRACK)]), track);
            rest(room);
            room.set(event - 1, (room.length - event) as u8);
            room.set(1, (room.length - 2) as u8);
        },
    );
}

fn annotation<'a>(out: &'a mut Vec<u8>, name: &str, value: &Value) -> &'a mut Vec<u8> {
    out.message(event::ANNOTATION, |out| match value {
        // Perfetto shows the upper half of unsigned numbers as negative.
        Value::Uint(number) if *number <= i64::MAX as u64 => out.string(10, name).uint(3, *number),
        Value::Int(number) => out.string(10, name).uint(4, *number as u64),
        Value::Float(number) => out.string(10, name).fixed64(5, number.to_bits()),
        Value::Text(text) => out.string(10, name).string(6, text),
        other => out.string(10, name).string(6, &other.to_string()),
    })
}

fn annotations<'a>(out: &'a mut Vec<u8>, arguments: &Arguments) -> &'a mut Vec<u8> {
    arguments.iter().fold(out, |out, (name, value)| annotation(out, name, value))
}

impl Writer {
    fn new(out: Box<dyn Write + Send>, last_track: u64, track_step: u64) -> Self {
        let mut bytes = Vec::new();
        packet(&mut bytes, |out| {
            out.uint(packet::FLAGS, packet::STATE_CLEARED).message(packet::INTERNED, |out| {
                let categories = (1u8..).zip(CATEGORIES);
                categories.fold(out, |out, (id, name)| out.message(1, |out| out.uint(1, id).string(2, name)))
            })
        });
        Self {
            out,
            bytes,
            limits: Default::default(),
            lanes: Default::default(),
            tracks: Default::default(),
            counters: Default::default(),
            names: Default::default(),
            recent_titles: RecentCache::default(),
            stacks: Stacks::default(),
            facts: Facts::default(),
            last_track,
            track_step,
        }
    }

    fn add_track(
        &mut self,
        name: &str,
        parent: Option<u64>,
        rank: u32,
        rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) -> u64 {
        self.last_track += self.track_step;
        packet(&mut self.bytes, |out| {
            out.message(packet::TRACK, |out| {
                out.uint(track::UUID, self.last_track)
                    .string(track::NAME, name)
                    .uint(track::CHILD_ORDERING, track::EXPLICIT_ORDER);
                rest(
                    parent.into_iter().fold(out, |out, parent| out.uint(track::PARENT, parent).uint(track::RANK, rank)),
                )
            })
        });
        self.last_track
    }

    #[inline(always)]
    fn track(&mut self, catalog: &Catalog, location: Location, lane: usize) -> u64 {
        match self.tracks.of(location).get(lane) {
            Some(&track) => track,
            None => self.add_lanes(catalog, location, lane),
        }
    }

    /// The viewer stacks siblings of one name in a single row.
    #[cold]
    fn add_lanes(&mut self, catalog: &Catalog, location: Location, last: usize) -> u64 {
        let info = &catalog[location];
        let parent = info.parent.map_or(ROOT_TRACK, |parent| self.track(catalog, parent, 0));
        // Processes are in the catalog in order. Below them, threads come before devices.
        let position = if info.parent.is_none() { location.0 } else { (info.kind as u32) << 22 | info.number };
        for lane in self.tracks.of(location).len()..=last {
            let apart = lane > 0 && info.kind != LocationKind::Queue;
            let name = if apart { format!("{} spans", info.announced_name) } else { info.announced_name.to_string() };
            let track = self.add_track(&name, Some(parent), 2 * position + u32::from(apart), |out| out);
            self.tracks.of(location).push(track);
        }
        self.tracks.of(location)[last]
    }

    /// The fields of an event that give its name and its category.
    #[inline(always)]
    fn title(&mut self, catalog: &Catalog, title: Title) -> Short<8> {
        let key = match title {
            Title::State(state) => state.0.into(),
            Title::Instant(name) => 1 << 32 | u64::from(!name.0),
            Title::Arrow(name) => 2 << 32 | u64::from(!name.0),
            Title::Send => 3 << 32 | 512,
            Title::Receive => 3 << 32 | 513,
        };
        match self.recent_titles.get(key) {
            Some(&known) => known,
            None => self.intern(catalog, title, key),
        }
    }

    #[cold]
    fn intern(&mut self, catalog: &Catalog, title: Title, key: u64) -> Short<8> {
        let (text, category) = match title {
            Title::State(state) => (&*catalog[state].name, catalog[state].class as u8 + 1),
            Title::Instant(name) => (&catalog[name], INSTANT_CATEGORY),
            Title::Arrow(name) => (&catalog[name], ARROW_CATEGORY),
            Title::Send => ("send", ARROW_CATEGORY),
            Title::Receive => ("receive", ARROW_CATEGORY),
        };
        let (index, is_new) = self.names.get_or_add(title);
        if is_new {
            // Perfetto takes an empty name for none.
            let text = if text.is_empty() { " " } else { text };
            packet(&mut self.bytes, |out| {
                out.uint(packet::FLAGS, packet::NEEDS_STATE)
                    .message(packet::INTERNED, |out| out.message(2, |out| out.uint(1, index + 1).string(2, text)))
            });
        }
        self.recent_titles
            .put(key, Short::new(&[Vec::new().uint(event::NAME, index + 1).uint(event::CATEGORY, category)]))
    }

    fn sample(&mut self, catalog: &Catalog, location: Location, time: Nanos, counter: Counter, value: f64) {
        let track = self.counters.get(&(location, counter)).copied().unwrap_or_else(|| {
            let parent = self.track(catalog, location, 0);
            let info = &catalog[counter];
            let track = self.add_track(&info.name, Some(parent), 1 << 30 | counter.0, |out| {
                out.message(track::COUNTER, |out| match &*info.unit {
                    "" => out,
                    "ns" => out.uint(track::UNIT, 1u8),
                    "B" | "bytes" => out.uint(track::UNIT, 3u8),
                    unit => out.string(track::UNIT_NAME, unit),
                })
            });
            *self.counters.entry((location, counter)).or_insert(track)
        });
        event(&mut self.bytes, time, event::COUNTER, track, |out| match whole(value) {
            Some(whole) => out.uint(event::INTEGER, whole as u64),
            None => out.fixed64(event::DOUBLE, value.to_bits()),
        });
    }

    fn arrow(&mut self, catalog: &Catalog, record: &Record, time: Nanos, tip: ArrowTip) {
        let title = tip.name.map_or(if tip.begins { Title::Send } else { Title::Receive }, Title::Arrow);
        let title = self.title(catalog, title);
        let track = self.track(catalog, record.location, 0);
        let flow = if tip.begins { event::FLOW } else { event::FLOW_END };
        if let Kind::Send { tag, bytes, .. } | Kind::Receive { tag, bytes, .. } = record.kind {
            event(&mut self.bytes, time, event::INSTANT, track, |out| {
                annotation(
                    annotation(out.short(&title).fixed64(flow, tip.id), "bytes", &bytes.into()),
                    "tag",
                    &tag.into(),
                )
            });
        } else {
            short_event(
                &mut self.bytes,
                time,
                event::INSTANT,
                track,
                #[inline(always)]
                |room| {
                    put_varint(room.short(&title), flow << 3 | 1);
                    room.put(&tip.id.to_le_bytes());
                },
            );
        }
    }

    #[inline(always)]
    fn begin(
        &mut self,
        catalog: &Catalog,
        (location, lane): (Location, usize),
        time: Nanos,
        state: State,
        args: &Args,
    ) {
        let title = self.title(catalog, Title::State(state));
        let track = self.track(catalog, location, lane);
        self.titled_event(catalog, time, event::BEGIN, (track, title), args);
    }

    #[inline(always)]
    fn titled_event(&mut self, catalog: &Catalog, time: Nanos, kind: u8, (track, title): (u64, Short<8>), args: &Args) {
        match args {
            None => short_event(
                &mut self.bytes,
                time,
                kind,
                track,
                #[inline(always)]
                |room| {
                    room.short(&title);
                },
            ),
            Some(args) => event(&mut self.bytes, time, kind, track, |out| {
                args.iter().fold(out.short(&title), |out, (name, value)| annotation(out, &catalog[*name], value))
            }),
        }
    }

    #[inline(always)]
    fn record(&mut self, catalog: &Catalog, record: &Record, time: Nanos) {
        let location = record.location;
        match &record.kind {
            Kind::Enter { state, args, .. } => {
                let lane = self.lanes.of_stack(location);
                self.begin(catalog, (location, lane), time, *state, args);
            }
            Kind::SpanBegin { id, state, args } => {
                let lane = self.lanes.begin(catalog, location, *id);
                self.facts.span_begins(location, *id);
                self.begin(catalog, (location, lane), time, *state, args);
            }
            Kind::SpanEnd { id, .. } => {
                let lane = self.lanes.leave(record);
                let track = self.track(catalog, location, lane);
                let arguments = self.facts.span_ends(catalog, record, *id);
                event(&mut self.bytes, time, event::END, track, |out| annotations(out, &arguments));
            }
            Kind::Leave { .. } => {
                let lane = self.lanes.leave(record);
                let track = self.track(catalog, location, lane);
                short_event(&mut self.bytes, time, event::END, track, |_| {});
            }
            Kind::Instant { name, args } => {
                let title = self.title(catalog, Title::Instant(*name));
                let track = self.track(catalog, location, 0);
                self.titled_event(catalog, time, event::INSTANT, (track, title), args);
            }
            Kind::Sample { counter, value } => self.sample(catalog, location, time, *counter, *value),
            Kind::StackSample { path, .. } => self.stacks.write(&mut self.bytes, catalog, location, time, *path),
            _ => match record.arrow() {
                Some(tip) => self.arrow(catalog, record, time, tip),
                None => self.fact(catalog, record, time),
            },
        }
    }

    fn fact(&mut self, catalog: &Catalog, record: &Record, time: Nanos) {
        if matches!(record.kind, Kind::Begin) {
            self.track(catalog, record.location, 0);
        }
        if let Some((name, arguments)) = self.facts.of(catalog, record) {
            let track = self.track(catalog, record.location, 0);
            event(&mut self.bytes, time, event::INSTANT, track, |out| {
                annotations(
                    out.string(event::CATEGORY_TEXT, own_facts::CATEGORY).string(event::NAME_TEXT, name),
                    &arguments,
                )
            });
        }
    }
}

impl Sink for Writer {
    fn wants(&self) -> Wants {
        Wants { samples: true, launches: true, ..Wants::ARROWS }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            if let Some(time) = self.limits.admit(record) {
                self.record(catalog, record, time);
                drain_if_full(&mut self.bytes, &mut self.out)?;
            }
        }
        Ok(())
    }

    fn add_part(&mut self, part: &Path) -> io::Result<()> {
        self.out.write_all(&std::mem::take(&mut self.bytes))?;
        io::copy(&mut BufReader::with_capacity(1 << 18, File::open(part)?), &mut self.out)?;
        std::fs::remove_file(part)
    }

    fn finish(mut self: Box<Self>, _catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        self.limits.report(summary);
        self.out.write_all(&self.bytes)?;
        self.out.flush()
    }
}
