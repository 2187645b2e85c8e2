//! Reads Perfetto's track events and sampled stacks.

mod rocprof;
mod sequence;
mod tracks;

use crate::profile::{Argument, Closes, Edge, Event, FlowStep, MOST_ARGUMENTS, Profiles, Text, What, key_of, names};
use rustc_hash::FxHashMap;
use sequence::{Clocks, Sequence, Table};
use std::io::{BufRead, BufReader, Read};
use std::rc::Rc;
use tracemill_formats::perfetto::framing::{Next, Packets};
use tracemill_formats::perfetto::messages::{Annotation, Packet, Sample, TrackEvent};
use tracemill_formats::shared::damage::CUT;
use tracemill_formats::shared::own_facts;
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};
use tracks::{Slices, Tracks};

const BAD_PACKET: Anomaly = Anomaly {
    kind: "bad_packet",
    advice: "A packet is malformed, is larger than 2 MiB, or refers to a clock, counter or stack that is not defined, and was skipped.",
};
const LOST_FRAMING: Anomaly = Anomaly {
    kind: "lost_packets",
    advice: "No packet begins where one should, so the rest of the file or of its compressed block was skipped. Copy the file again.",
};
const UNREAD_PACKET: Anomaly = Anomaly {
    kind: "unread_packet",
    advice: "Of a Perfetto trace, only track events and sampled stacks are read. Others were skipped, such as the kernel's events, a GPU's render stages and Chrome's legacy events.",
};
const OVERWRITTEN: Anomaly = Anomaly {
    kind: "overwritten_packets",
    advice: "The buffer wrapped or was full, and lost the clocks and names that these events need. They were skipped, as in Perfetto. Record with a larger buffer, or clear the incremental state more often.",
};
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const BEGIN: i32 = 1;
const END: i32 = 2;
const COUNTER: i32 = 4;

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    let mut reader = Reader {
        file,
        profiles,
        tracks: Tracks::new(file),
        sequences: Default::default(),
        sequence_bytes: 0,
        clocks: Default::default(),
        position: 0,
        reading: Reading::All,
        has_looked_ahead: false,
    };
    reader.read_file()?;
    reader.tracks.apply_labels(reader.profiles);
    for process in &mut profiles.processes {
        process.has_offsets = true;
    }
    profiles.end_file(file, 0)
}

struct Reader<'a> {
    file: &'a InputFile,
    profiles: &'a mut Profiles,
    tracks: Tracks<'a>,
    sequences: FxHashMap<u32, Sequence>,
    sequence_bytes: usize,
    clocks: Clocks,
    /// The offset of the packet in the file. Those in a compressed one count on from its offset, which keeps their order.
    position: u64,
    reading: Reading,
    has_looked_ahead: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    All,
    /// Writers flush their buffers in any order, so a track or a clock may be described after its events.
    Descriptions,
}

/// A name, or the id of one in a table of the sequence.
fn text_of(own: &Option<Vec<u8>>, id: Option<u64>, table: Table, sequence: &Sequence) -> Option<Rc<str>> {
    own.as_deref().map(|bytes| String::from_utf8_lossy(bytes).into()).or_else(|| sequence.text(table, id?))
}

/// `None` for a value that nests others.
fn argument(own: &Annotation, sequence: &Sequence) -> Option<Argument> {
    let text = || {
        let bytes = if own.text.is_some() { &own.text } else { &own.json };
        Some(Argument::text(&text_of(bytes, own.text_id, Table::AnnotationText, sequence)?))
    };
    let unsigned = own.unsigned.or(own.pointer).or(own.flag.map(u64::from));
    unsigned.map(Argument::Uint).or(own.signed.map(Argument::Int)).or(own.double.map(Argument::Float)).or_else(text)
}

impl Reader<'_> {
    fn count(&mut self, anomaly: Anomaly) {
        if self.reading == Reading::All {
            self.profiles.count(anomaly, self.file, Place::Byte(self.position));
        }
    }

    fn read_file(&mut self) -> Result<(), ReadError> {
        self.read_packets(&mut BufReader::with_capacity(1 << 16, self.file.reader()), false)
    }

    /// Reads all descriptions, the first time that one is missed.
    fn look_ahead(&mut self) -> Result<(), ReadError> {
        if std::mem::replace(&mut self.has_looked_ahead, true) {
            return Ok(());
        }
        let position = self.position;
        self.reading = Reading::Descriptions;
        self.read_file()?;
        (self.position, self.reading) = (position, Reading::All);
        Ok(())
    }

    fn read_packets(&mut self, input: &mut dyn BufRead, is_unpacked: bool) -> Result<(), ReadError> {
        let mut packets = Packets::new(input);
        loop {
            self.position = if is_unpacked { self.position + 1 } else { packets.offset.max(self.position) };
            match packets.next_packet() {
                Ok(Next::Packet(packet)) => {
                    if packet.event.is_none() && packets.has_unread_data() {
                        self.count(UNREAD_PACKET);
                    }
                    self.packet(*packet, is_unpacked)?
                }
                Ok(Next::Bad) => self.count(BAD_PACKET),
                Ok(Next::End) => return Ok(()),
                Err(error) if !is_unpacked => return Err(self.file.error(Place::Byte(self.position), error)),
                ending => {
                    self.count(if matches!(ending, Ok(Next::Cut)) && !is_unpacked { CUT } else { LOST_FRAMING });
                    return Ok(());
                }
            }
            self.profiles.check(self.file, Place::Byte(self.position))?;
        }
    }

    fn packet(&mut self, packet: Packet, is_unpacked: bool) -> Result<(), ReadError> {
        /// The most that deflate can give.
        const GROWTH: u64 = 1032;
        match (&packet.zlib_packets, &packet.zstd_packets) {
            (None, None) if self.reading == Reading::Descriptions => self.describe(&packet),
            (None, None) => self.plain_packet(packet)?,
            _ if is_unpacked => self.count(BAD_PACKET),
            (Some(packed), _) => {
                self.read_packets(&mut BufReader::new(flate2::bufread::ZlibDecoder::new(&packed[..])), true)?
            }
            (_, Some(packed)) => match ruzstd::decoding::StreamingDecoder::new(&packed[..]) {
                Ok(frame) => self.read_packets(&mut BufReader::new(frame.take(GROWTH * packed.len() as u64)), true)?,
                Err(_) => self.count(BAD_PACKET),
            },
        }
        Ok(())
    }

    fn describe(&mut self, packet: &Packet) {
        if let Some(track) = &packet.track {
            self.tracks.describe(track, self.profiles);
        }
        if let Some(snapshot) = packet.clock_snapshot.as_ref().filter(|_| self.reading == Reading::Descriptions) {
            Sequence::default().set_clocks(snapshot, &mut self.clocks);
        }
        for thread in packet.process_tree.iter().flat_map(|tree| &tree.threads) {
            if let Some(name) = &thread.name {
                self.tracks.name_sampled_thread(thread.tid, name, self.profiles);
            }
        }
    }

    fn plain_packet(&mut self, mut packet: Packet) -> Result<(), ReadError> {
        let id = packet.sequence.unwrap_or(0);
        let mut sequence = self.sequences.remove(&id).unwrap_or_default();
        self.sequence_bytes -= sequence.bytes;
        sequence.has_state &= !packet.follows_loss;
        if packet.state_cleared || packet.flags & STATE_CLEARED != 0 {
            sequence.clear();
        }
        if let Some(defaults) = packet.defaults.take() {
            sequence.set_defaults(defaults);
        }
        if let Some(snapshot) = &packet.clock_snapshot {
            sequence.set_clocks(snapshot, &mut self.clocks);
        }
        if let Some(interned) = &packet.interned {
            sequence.intern(interned, self.profiles);
        }
        self.describe(&packet);
        if !sequence.has_state && packet.flags & NEEDS_STATE != 0 {
            if packet.event.is_some() || packet.sample.is_some() {
                self.count(OVERWRITTEN);
            }
        } else {
            self.timed_packet(&packet, id, &mut sequence)?;
        }
        self.sequence_bytes += sequence.bytes;
        self.sequences.insert(id, sequence);
        self.profiles.limit(self.sequences.len(), limits::LOCATIONS, "sequences");
        self.profiles.limit(self.sequence_bytes, limits::ALL_NAME_BYTES, "bytes in all names");
        Ok(())
    }

    fn timed_packet(&mut self, packet: &Packet, id: u32, sequence: &mut Sequence) -> Result<(), ReadError> {
        let timestamp = packet.timestamp.filter(|_| packet.clock_snapshot.is_none());
        let uuid = packet.event.as_ref().and_then(|event| event.track.or(sequence.defaults.track));
        let lacks_clock = timestamp.is_some() && sequence.is_unrelated(packet.clock, &self.clocks);
        if !self.has_looked_ahead && (lacks_clock || uuid.is_some_and(|uuid| !self.tracks.is_described(uuid))) {
            self.look_ahead()?;
        }
        let time = timestamp.and_then(|timestamp| sequence.time(timestamp, packet.clock, &self.clocks));
        let outcome = match (&packet.event, &packet.sample) {
            (Some(event), _) if (BEGIN..=COUNTER).contains(&event.kind) => {
                // With no track of its own, an event is on that of its sequence.
                time.and_then(|time| self.event(event, time, uuid.unwrap_or_else(|| key_of(id)), sequence))
            }
            (_, Some(sample @ Sample { stack: Some(_), .. })) => {
                time.and_then(|time| self.sample(sample, time, sequence))
            }
            (None, _) => Some(()),
            _ => {
                self.count(UNREAD_PACKET);
                Some(())
            }
        };
        if outcome.is_none() {
            self.count(BAD_PACKET);
        }
        Ok(())
    }

    fn sample(&mut self, sample: &Sample, time: i64, sequence: &Sequence) -> Option<()> {
        let what = What::Sample(sequence.stack(sample.stack?)?);
        let track = self.tracks.sampled_thread(sample.pid, sample.tid, self.profiles);
        let name = self.profiles.text("");
        self.profiles.add(Event { track, time, end: time, position: self.position, name, what, arguments: Vec::new() });
        Some(())
    }

    fn arguments(&mut self, event: &TrackEvent, sequence: &Sequence) -> Vec<(Text, Argument)> {
        let named = |own: &Annotation| {
            let name = text_of(&own.name, own.name_id, Table::AnnotationName, sequence)?;
            Some((self.profiles.text(&name), argument(own, sequence)?))
        };
        event.annotations.iter().filter_map(named).take(MOST_ARGUMENTS).collect()
    }

    fn counter(&mut self, uuid: u64, value: f64, time: i64) -> Option<()> {
        let (track, name, what) = self.tracks.counter(uuid, value, self.profiles)?;
        self.profiles.add(Event { track, time, end: time, position: self.position, name, what, arguments: Vec::new() });
        Some(())
    }

    /// Any event may carry the values of counters. Says whether all of those are described.
    fn extra_counters(&mut self, own: &TrackEvent, time: i64, sequence: &Sequence) -> bool {
        let integers =
            if own.integer_counters.is_empty() { &sequence.defaults.integer_counters } else { &own.integer_counters };
        let doubles =
            if own.double_counters.is_empty() { &sequence.defaults.double_counters } else { &own.double_counters };
        let integers = integers.iter().zip(own.integers.iter().map(|&value| value as f64));
        let mut are_described = true;
        for (&uuid, value) in integers.chain(doubles.iter().zip(own.doubles.iter().copied())) {
            are_described &= self.counter(uuid, value, time).is_some();
        }
        are_described
    }

    fn event(&mut self, own: &TrackEvent, time: i64, uuid: u64, sequence: &Sequence) -> Option<()> {
        let has_all_counters = self.extra_counters(own, time, sequence);
        if own.kind == COUNTER {
            return self.counter(uuid, own.double.or(own.integer.map(|value| value as f64))?, time);
        }
        let tracks::Place { track, slices } = self.tracks.place(uuid, self.profiles);
        let text = text_of(&own.name, own.name_id, Table::EventName, sequence);
        let text = text.as_deref().unwrap_or("(unknown)");
        let category =
            text_of(&own.categories.first().cloned(), own.category_ids.first().copied(), Table::Category, sequence);
        let category = category.as_deref().unwrap_or_default();
        let is_own = matches!(slices, Slices::Own { .. });
        let is_tip = is_own && category == "arrow";
        let name = self.profiles.text(text);
        let arguments = self.arguments(own, sequence);
        let mut event = Event { track, time, end: time, position: self.position, name, what: What::Instant, arguments };

        let flows = own.flows.iter().chain(&own.old_flows).map(|id| (id, FlowStep::Through));
        let flows = flows.chain(own.flow_ends.iter().chain(&own.old_flow_ends).map(|id| (id, FlowStep::Finish)));
        if own.kind == BEGIN && rocprof::is_its_category(category) {
            self.place_rocprof_slice(&mut event, uuid, category, flows.map(|(&id, _)| id).next());
            self.profiles.add_half(event, key_of(uuid), Edge::Begin);
            return Some(());
        }
        let flow_name = if is_tip && matches!(text, "send" | "receive") { self.profiles.text("message") } else { name };
        for (id, step) in flows {
            let arguments = if is_tip { event.arguments.clone() } else { Vec::new() };
            let point = Event { name: flow_name, arguments, ..event.point(What::ArrowTip) };
            self.profiles.add_half(point, key_of(("flow", id)), Edge::Flow(step));
        }
        match own.kind {
            BEGIN => {
                let what = match slices {
                    Slices::Stack => What::Slice(names::role_of_function(text)),
                    Slices::Beside => What::Span,
                    Slices::Commands => self.profiles.command(track, text, None, None),
                    Slices::Own { is_beside } => self.profiles.own_slice(track, is_beside, text, category),
                };
                self.profiles.add_half(Event { what, ..event }, key_of(uuid), Edge::Begin);
            }
            END => self.profiles.add_half(event, key_of(uuid), Edge::End(Closes::Innermost)),
            _ if is_tip => {}
            _ if is_own && category == own_facts::CATEGORY => self.profiles.add_own_fact(event),
            _ => self.profiles.add(event),
        }
        has_all_counters.then_some(())
    }
}
