//! Writes records as Perfetto's track events.
//!
//! Tracks are plain named ones under one root, since only those keep ranks in numeric order.
//! A flow takes its direction from the starts of its slices, so each end of an arrow is an instant.

use super::Limits;
use super::wire::Wire;
use crate::buffer::{drain_if_full, whole};
use crate::lanes::Lanes;
use crate::numbering::Numbering;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use tracemill_sdk::internal::{Args, ArrowTip, Catalog, Kind, Record, Sink, Summary};
use tracemill_sdk::{Counter, Location, LocationKind, Name, Nanos, PerLocation, State, Value};

const TRACE_PACKET: u64 = 1;

mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK: u64 = 60;
    pub const STATE_CLEARED: u8 = 1;
    pub const NEEDS_STATE: u8 = 2;
}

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
    let (bytes, limits, lanes, tracks, counters, names) = Default::default();
    let mut writer = Writer { out, bytes, limits, lanes, tracks, counters, names, last_track: 0 };
    packet(&mut writer.bytes, |out| {
        out.uint(packet::FLAGS, packet::STATE_CLEARED).message(packet::INTERNED, |out| {
            (1u8..).zip(CATEGORIES).fold(out, |out, (id, name)| out.message(1, |out| out.uint(1, id).string(2, name)))
        })
    });
    writer.add_track("run", None, 0, |out| out);
    Box::new(writer)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Title {
    State(State),
    Name(Name),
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
    last_track: u64,
}

#[inline(always)]
fn packet(bytes: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    bytes.message(
        TRACE_PACKET,
        #[inline(always)]
        |out| content(out.uint(packet::SEQUENCE, 1u8)),
    );
}

#[inline(always)]
fn event(bytes: &mut Vec<u8>, time: Nanos, kind: u8, track: u64, rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
    packet(
        bytes,
        #[inline(always)]
        |out| {
            if matches!(kind, event::BEGIN | event::INSTANT) {
                out.uint(packet::FLAGS, packet::NEEDS_STATE);
            }
            out.uint(packet::TIMESTAMP, time).message(
                packet::EVENT,
                #[inline(always)]
                |out| rest(out.uint(event::TYPE, kind).uint(event::TRACK, track)),
            )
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

#[inline(always)]
fn annotations<'a>(out: &'a mut Vec<u8>, catalog: &Catalog, args: &Args) -> &'a mut Vec<u8> {
    match args {
        Some(args) => args.iter().fold(out, |out, (name, value)| annotation(out, &catalog[*name], value)),
        None => out,
    }
}

impl Writer {
    fn add_track(
        &mut self,
        name: &str,
        parent: Option<u64>,
        rank: u32,
        rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) -> u64 {
        self.last_track += 1;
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
            let name = if apart { format!("{} spans", info.name) } else { info.name.to_string() };
            let track = self.add_track(&name, Some(parent), 2 * position + u32::from(apart), |out| out);
            self.tracks.of(location).push(track);
        }
        self.tracks.of(location)[last]
    }

    #[inline(always)]
    fn name(&mut self, catalog: &Catalog, title: Title) -> u32 {
        let (index, is_new) = self.names.get_or_add(title);
        if is_new {
            self.intern(catalog, title, index + 1);
        }
        index + 1
    }

    #[cold]
    fn intern(&mut self, catalog: &Catalog, title: Title, id: u32) {
        let text = match title {
            Title::State(state) => &catalog[state].name,
            Title::Name(name) => &catalog[name],
            Title::Send => "send",
            Title::Receive => "receive",
        };
        // Perfetto takes an empty name for none.
        let text = if text.is_empty() { " " } else { text };
        packet(&mut self.bytes, |out| {
            out.uint(packet::FLAGS, packet::NEEDS_STATE)
                .message(packet::INTERNED, |out| out.message(2, |out| out.uint(1, id).string(2, text)))
        });
    }

    fn sample(&mut self, catalog: &Catalog, location: Location, time: Nanos, counter: Counter, value: f64) {
        let track = self.counters.get(&(location, counter)).copied().unwrap_or_else(|| {
            let (parent, info) = (self.track(catalog, location, 0), &catalog[counter]);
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
        let title = tip.name.map_or(if tip.begins { Title::Send } else { Title::Receive }, Title::Name);
        let (name, track) = (self.name(catalog, title), self.track(catalog, record.location, 0));
        event(&mut self.bytes, time, event::INSTANT, track, |out| {
            if let Kind::Send { tag, bytes, .. } | Kind::Receive { tag, bytes, .. } = record.kind {
                annotation(annotation(out, "bytes", &bytes.into()), "tag", &tag.into());
            }
            out.uint(event::NAME, name)
                .uint(event::CATEGORY, ARROW_CATEGORY)
                .fixed64(if tip.begins { event::FLOW } else { event::FLOW_END }, tip.id)
        });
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
        let (name, track) = (self.name(catalog, Title::State(state)), self.track(catalog, location, lane));
        let category = catalog[state].class as u8 + 1;
        event(
            &mut self.bytes,
            time,
            event::BEGIN,
            track,
            #[inline(always)]
            |out| annotations(out.uint(event::NAME, name).uint(event::CATEGORY, category), catalog, args),
        );
    }

    #[inline(always)]
    fn end(&mut self, catalog: &Catalog, location: Location, lane: usize, time: Nanos) {
        let track = self.track(catalog, location, lane);
        event(&mut self.bytes, time, event::END, track, |out| out);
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
                self.begin(catalog, (location, lane), time, *state, args);
            }
            Kind::Leave { .. } | Kind::SpanEnd { .. } => {
                let lane = self.lanes.leave(record);
                self.end(catalog, location, lane, time);
            }
            Kind::Instant { name, args } => {
                let (name, track) = (self.name(catalog, Title::Name(*name)), self.track(catalog, location, 0));
                event(&mut self.bytes, time, event::INSTANT, track, |out| {
                    annotations(out.uint(event::NAME, name).uint(event::CATEGORY, INSTANT_CATEGORY), catalog, args)
                });
            }
            Kind::Sample { counter, value } => self.sample(catalog, location, time, *counter, *value),
            Kind::Begin => drop(self.track(catalog, location, 0)),
            _ => record.arrow().into_iter().for_each(|tip| self.arrow(catalog, record, time, tip)),
        }
    }
}

impl Sink for Writer {
    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        for record in records {
            if let Some(time) = self.limits.admit(record) {
                self.record(catalog, record, time);
                drain_if_full(&mut self.bytes, &mut self.out)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _catalog: &Catalog, summary: &mut Summary) -> io::Result<()> {
        self.limits.report(summary);
        self.out.write_all(&self.bytes)?;
        self.out.flush()
    }
}
