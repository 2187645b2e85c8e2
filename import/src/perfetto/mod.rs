//! Reads Perfetto's track events and sampled stacks.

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
    advice: "Of a Perfetto trace, only track events and sampled stacks are read. Kernel events and Chrome's legacy events were skipped.",
};
const STATE_CLEARED: u32 = 1;
const BEGIN: i32 = 1;
const END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    let first_process = profiles.processes.len();
    let mut reader = Reader {
        file,
        profiles,
        tracks: Tracks::new(file),
        sequences: Default::default(),
        sequence_bytes: 0,
        clocks: Default::default(),
        position: 0,
    };
    reader.read_packets(&mut BufReader::with_capacity(1 << 16, file.reader()), false)?;
    reader.tracks.apply_labels(reader.profiles);
    for process in &mut profiles.processes[first_process..] {
        process.has_offsets = true;
    }
    profiles.end_file(file, first_process)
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
        self.profiles.count(anomaly, self.file, Place::Byte(self.position));
    }

    fn read_packets(&mut self, input: &mut dyn BufRead, is_unpacked: bool) -> Result<(), ReadError> {
        let mut packets = Packets::new(input);
        loop {
            self.position = if is_unpacked { self.position + 1 } else { packets.offset.max(self.position) };
            match packets.next_packet() {
                Ok(Next::Packet(packet)) => self.packet(&packet, is_unpacked)?,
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

    fn packet(&mut self, packet: &Packet, is_unpacked: bool) -> Result<(), ReadError> {
        /// The most that deflate can give.
        const GROWTH: u64 = 1032;
        match (&packet.zlib_packets, &packet.zstd_packets) {
            (None, None) => self.plain_packet(packet),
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

    fn plain_packet(&mut self, packet: &Packet) {
        let id = packet.sequence.unwrap_or(0);
        let mut sequence = self.sequences.remove(&id).unwrap_or_default();
        self.sequence_bytes -= sequence.bytes;
        if packet.state_cleared || packet.flags & STATE_CLEARED != 0 {
            sequence.clear();
        }
        if let Some(defaults) = &packet.defaults {
            sequence.set_defaults(defaults);
        }
        if let Some(snapshot) = &packet.clock_snapshot {
            sequence.set_clocks(snapshot, &mut self.clocks);
        }
        if let Some(interned) = &packet.interned {
            sequence.intern(interned, self.profiles);
        }
        if let Some(track) = &packet.track {
            self.tracks.describe(track, self.profiles);
        }
        for thread in packet.process_tree.iter().flat_map(|tree| &tree.threads) {
            if let Some(name) = &thread.name {
                self.tracks.name_sampled_thread(thread.tid, name, self.profiles);
            }
        }
        let timestamp = packet.timestamp.filter(|_| packet.clock_snapshot.is_none());
        let time = timestamp.and_then(|timestamp| sequence.time(timestamp, packet.clock, &self.clocks));
        let outcome = match (&packet.event, &packet.sample) {
            (Some(event), _) if (BEGIN..=COUNTER).contains(&event.kind) => {
                time.and_then(|time| self.event(event, time, id, &sequence))
            }
            (_, Some(sample @ Sample { stack: Some(_), .. })) => {
                time.and_then(|time| self.sample(sample, time, &sequence))
            }
            (None, _) if packet.kernel_events.is_none() => Some(()),
            _ => {
                self.count(UNREAD_PACKET);
                Some(())
            }
        };
        if outcome.is_none() {
            self.count(BAD_PACKET);
        }
        self.sequence_bytes += sequence.bytes;
        self.sequences.insert(id, sequence);
        self.profiles.limit(self.sequences.len(), limits::LOCATIONS, "sequences");
        self.profiles.limit(self.sequence_bytes, limits::ALL_NAME_BYTES, "bytes in all names");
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

    fn event(&mut self, own: &TrackEvent, time: i64, sequence_id: u32, sequence: &Sequence) -> Option<()> {
        // With no track of its own, an event is on that of its sequence.
        let uuid = own.track.or(sequence.default_track).unwrap_or_else(|| key_of(sequence_id));
        let tracks::Place { track, slices } = self.tracks.place(uuid, self.profiles);
        let text = text_of(&own.name, own.name_id, Table::EventName, sequence);
        let text = text.as_deref().unwrap_or("(unknown)");
        let category = own.category_ids.first().and_then(|&id| sequence.text(Table::Category, id));
        let category = category.as_deref().unwrap_or_default();
        let is_tip = matches!(slices, Slices::Own { .. }) && category == "arrow";
        let name = self.profiles.text(text);
        let arguments = self.arguments(own, sequence);
        let event = Event { track, time, end: time, position: self.position, name, what: What::Instant, arguments };

        let flow_name = if is_tip && matches!(text, "send" | "receive") { self.profiles.text("message") } else { name };
        let flows = own.flows.iter().chain(&own.old_flows).map(|id| (id, FlowStep::Through));
        for (id, step) in flows.chain(own.flow_ends.iter().chain(&own.old_flow_ends).map(|id| (id, FlowStep::Finish))) {
            let point = Event { name: flow_name, ..event.point(What::ArrowTip) };
            self.profiles.add_half(point, key_of(("flow", id)), Edge::Flow(step));
        }
        match own.kind {
            BEGIN => {
                let what = match slices {
                    Slices::Stack => What::Slice(names::role_of_function(text)),
                    Slices::Beside => What::Span,
                    Slices::Own { is_beside } => self.profiles.own_slice(track, is_beside, text, category),
                };
                self.profiles.add_half(Event { what, ..event }, key_of(uuid), Edge::Begin);
            }
            END => self.profiles.add_half(event, key_of(uuid), Edge::End(Closes::Innermost)),
            INSTANT if is_tip => {}
            INSTANT => self.profiles.add(event),
            _ => {
                let (name, what) = self.tracks.counter(uuid, own.double.or(own.integer.map(|value| value as f64))?)?;
                self.profiles.add(Event { name, ..event.point(what) });
            }
        }
        Some(())
    }
}
