//! Plays the sorted events of each process.

use super::alignment::{Alignment, align};
use super::queue_waits::{QueueWait, QueueWaits};
use super::{Argument, Event, Process, Profiles, Role, StackId, Text, TrackId, TrackKind, What, ranks};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::SortedItems;

const OVERLAP: Anomaly = Anomaly {
    kind: "overlapping_slice",
    advice: "A slice begins inside another of its thread and outlasts it. It is kept as a span, and is in no call path.",
};
/// Requests for collectives that no thread of Gloo has taken yet. Older ones are forgotten.
const MOST_ENQUEUED: usize = 1024;
const MOST_WAITING_CALLS: usize = 1024;

struct Sorted {
    profiles: Profiles,
    alignment: Alignment,
    /// A caller comes before its callees.
    stacks: Vec<(Option<StackId>, Text)>,
    /// The processes that have events, and what the engine is told of each.
    order: Vec<usize>,
    infos: Vec<ProcessInfo>,
    /// Added to all times, so that none is negative.
    shift: i128,
}

fn sort_error(process: &Process, error: std::io::Error) -> ReadError {
    ReadError { file: process.info.file.to_string(), place: Place::WholeFile, cause: error.to_string() }
}

pub fn importer(mut profiles: Profiles) -> Result<Box<dyn Importer>, ReadError> {
    profiles.events.finish().map_err(|error| sort_error(&profiles.processes[0], error))?;
    let order = ranks::arrange(&mut profiles.processes, &mut profiles.anomalies);
    let stacks = profiles.stacks.take().map(|(_, stack)| stack).collect();
    let processes = &profiles.processes;
    let first_time = |index: usize| Some(processes[index].wall_extent()?[0]);
    let alignment = align(processes, &order, &mut profiles.anomalies);
    let shift = -order.iter().filter_map(|&index| first_time(index)).fold(0, i128::min);
    let infos = Vec::from_iter(order.iter().map(|&index| ProcessInfo {
        first_time: (first_time(index).unwrap_or(0) + shift) as Nanos,
        clock_offset: Some(alignment.clock_offsets[index]),
        ..processes[index].info.clone()
    }));
    Ok(Box::new(Sorted { profiles, alignment, stacks, order, infos, shift }))
}

impl Importer for Sorted {
    fn processes(&self) -> &[ProcessInfo] {
        &self.infos
    }

    fn start(
        &self,
        locations: &[Location],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        timeline.anomalies().absorb(self.profiles.anomalies.clone());
        let mut devices = vec![Vec::new(); self.profiles.processes.len()];
        for (track, id) in self.profiles.tracks.iter().zip(0..).filter(|(track, _)| track.kind == TrackKind::Device) {
            devices[track.process].push(TrackId(id));
        }
        let mut cursors = Vec::new();
        for (&index, &location) in self.order.iter().zip(locations) {
            let process = &self.profiles.processes[index];
            cursors.push(Cursor {
                sorted: self,
                process,
                parts: &self.alignment.parts[index],
                location,
                events: self.profiles.events.read(index),
                only_device: devices[index].first().copied().filter(|_| devices[index].len() == 1),
                waiting_calls: Default::default(),
                tracks: Default::default(),
                endings: Default::default(),
                enqueued: Default::default(),
                last_launch: 0,
            });
        }
        let mut stacks = Vec::with_capacity(self.stacks.len());
        for &(caller, function) in &self.stacks {
            let function = timeline.state(&StateSpec::new(self.text(function), Class::Work));
            stacks.push(timeline.stack(caller.map_or(Stack::EMPTY, |caller| stacks[caller.0 as usize]), function));
        }
        Ok(Box::new(Playback { cursors, declared: Declared { states: Default::default(), stacks } }))
    }
}

impl Sorted {
    fn text(&self, text: Text) -> &str {
        &self.profiles.texts[text.0 as usize]
    }
}

struct Declared {
    states: FxHashMap<(Text, Class), State>,
    stacks: Vec<Stack>,
}

struct Playback<'a> {
    cursors: Vec<Cursor<'a>>,
    declared: Declared,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Frame(u32),
    Span(Span),
}

struct OpenTrack {
    location: Location,
    /// The state and the end of each slice on its stack.
    frames: Vec<(State, i64)>,
    queue: QueueWaits,
}

struct Cursor<'a> {
    sorted: &'a Sorted,
    process: &'a Process,
    parts: &'a [Option<CollectivePart>],
    location: Location,
    events: SortedItems<Event>,
    /// With several devices, a call does not say which it waits for.
    only_device: Option<TrackId>,
    /// The thread and the end of each call that a later event will say more of, by its correlation id.
    waiting_calls: BTreeMap<u64, (Location, i64)>,
    tracks: FxHashMap<TrackId, OpenTrack>,
    endings: BinaryHeap<Reverse<(i64, Ending)>>,
    enqueued: VecDeque<(Operation, u64)>,
    last_launch: u64,
}

impl Player for Playback<'_> {
    fn play(
        &mut self,
        process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        let cursor = &mut self.cursors[process];
        loop {
            let ending = cursor.endings.peek().map(|Reverse((time, _))| *time);
            let Some(next) = ending.into_iter().chain(cursor.events.next_time()).min() else { return Ok(None) };
            let time = cursor.time(next);
            let goes_on = if time > until {
                false
            } else if ending == Some(next) {
                cursor.end_next(time, timeline)
            } else {
                let event = cursor.events.pop().map_err(|error| sort_error(cursor.process, error))?;
                event.is_some_and(|event| cursor.begin(&event, &mut self.declared, timeline))
            };
            if !goes_on {
                return Ok(Some(time));
            }
        }
    }
}

fn class_of(what: What) -> Class {
    match what {
        What::Slice(Role::Wait | Role::DeviceWait { .. } | Role::Launch { waits: true, .. }) => Class::Wait,
        What::Slice(Role::Runtime | Role::Launch { .. } | Role::HostCollective { .. }) => Class::Runtime,
        _ => Class::Work,
    }
}

/// Gloo's launches are numbered apart from CUDA's correlation ids.
const FIRST_HOST_LAUNCH: u64 = 1 << 63;

impl Cursor<'_> {
    fn time(&self, own: i64) -> Nanos {
        (i128::from(own) + i128::from(self.process.base) + self.sorted.shift) as Nanos
    }

    fn location_of(&mut self, id: TrackId, timeline: &mut dyn ImportTimeline) -> Location {
        if let Some(open) = self.tracks.get(&id) {
            return open.location;
        }
        let track = &self.sorted.profiles.tracks[id.0 as usize];
        let location = match track.kind {
            TrackKind::Process => self.location,
            TrackKind::Thread => timeline.location(self.location, LocationKind::Thread, &track.label),
            TrackKind::Device => timeline.location(self.location, LocationKind::Device, &track.label),
            TrackKind::Queue { device } => {
                let parent = device.map_or(self.location, |device| self.location_of(device, timeline));
                timeline.location(parent, LocationKind::Queue, &track.label)
            }
        };
        self.tracks.insert(id, OpenTrack { location, frames: Vec::new(), queue: QueueWaits::default() });
        location
    }

    fn end_next(&mut self, time: Nanos, timeline: &mut dyn ImportTimeline) -> bool {
        let goes_on = timeline.tick(time, Place::WholeFile);
        match self.endings.pop() {
            Some(Reverse((_, Ending::Span(span)))) => timeline.span_end(time, span),
            Some(Reverse((_, Ending::Frame(track)))) => {
                // A module may have declared the same state as a background, which `pop` would not end.
                if let Some(open) = self.tracks.get_mut(&TrackId(track))
                    && let Some((state, _)) = open.frames.pop()
                {
                    timeline.leave(At { location: open.location, time }, state);
                }
            }
            None => {}
        }
        goes_on
    }

    fn begin(&mut self, event: &Event, declared: &mut Declared, timeline: &mut dyn ImportTimeline) -> bool {
        let time = self.time(event.time);
        let place = if self.process.has_offsets { Place::Byte(event.position) } else { Place::WholeFile };
        if !timeline.tick(time, place) {
            return false;
        }
        let at = At { location: self.location_of(event.track, timeline), time };
        let name = self.sorted.text(event.name);
        let mut state = |timeline: &mut dyn ImportTimeline| {
            let class = class_of(event.what);
            *declared.states.entry((event.name, class)).or_insert_with(|| timeline.state(&StateSpec::new(name, class)))
        };
        match event.what {
            What::Slice(role) => {
                let state = state(timeline);
                self.begin_slice(event, at, state, role, timeline);
            }
            What::Span => {
                let state = state(timeline);
                self.begin_span(event, at, state, timeline);
            }
            What::Command { purpose, launch, bytes, collective } => {
                let mut command = Command::new(state(timeline), self.time(event.end));
                command.part = collective.and_then(|position| self.parts[position as usize]);
                let purpose = if command.part.is_some() { Some(Purpose::Communication) } else { purpose };
                command.kind = purpose.map(|purpose| timeline.name(purpose.name()));
                command.purpose = purpose;
                command.launch = launch;
                command.bytes = bytes;
                launch.into_iter().for_each(|launch| self.report_dependencies(event.track, at, launch, timeline));
                timeline.fact(at, Fact::Command(command));
            }
            What::AwaitedBy(call) => {
                if let Some((thread, _)) = self.waiting_calls.remove(&call).filter(|(_, end)| event.time < *end) {
                    timeline.fact(at.on(thread), Fact::DeviceWait { device: at.location });
                }
            }
            What::QueueWait { call, other, recorded } => {
                if let Some(track) = self.tracks.get_mut(&event.track) {
                    track.queue.add(QueueWait { call, other, recorded });
                }
            }
            What::Sample(stack) => timeline.fact(at, Fact::Sample { stack: declared.stacks[stack.0 as usize] }),
            What::ArrowTip => {}
            What::Instant => {
                let name = timeline.name(name);
                let arguments = self.arguments(event, timeline);
                timeline.instant(at, name, &arguments);
            }
            What::Counter { value, unit } => {
                let counter = timeline.counter(name, unit.map_or("", |unit| self.sorted.text(unit)));
                timeline.set(at, counter, value);
            }
            What::Arrow { key, begins } => {
                let name = timeline.name(name);
                if begins { timeline.arrow_begin(at, name, key) } else { timeline.arrow_end(at, name, key) }
            }
        }
        true
    }

    fn arguments(&self, event: &Event, timeline: &mut dyn ImportTimeline) -> Vec<Arg> {
        let value = |argument: &Argument| match argument {
            &Argument::Int(number) => Value::Int(number),
            &Argument::Uint(number) => Value::Uint(number),
            &Argument::Float(number) => Value::Float(number),
            Argument::Text(text) => Value::Text(text.clone()),
        };
        event.arguments.iter().map(|(name, own)| (timeline.name(self.sorted.text(*name)), value(own))).collect()
    }

    fn report_dependencies(&mut self, queue: TrackId, at: At, launch: u64, timeline: &mut dyn ImportTimeline) {
        for wait in self.tracks.get_mut(&queue).map(|track| track.queue.start(launch)).unwrap_or_default() {
            let awaited = self.tracks.get(&wait.other).and_then(|other| other.queue.last_launch_before(wait.recorded));
            awaited.into_iter().for_each(|after| timeline.fact(at, Fact::Dependency { launch, after }));
        }
    }

    fn wait_for_device(&mut self, event: &Event, at: At, role: Role, timeline: &mut dyn ImportTimeline) {
        match (role, self.only_device) {
            (Role::DeviceWait { call: Some(call) }, _) if self.process.names_awaited => {
                self.waiting_calls.insert(call, (at.location, event.end));
                if self.waiting_calls.len() > MOST_WAITING_CALLS {
                    self.waiting_calls.pop_first();
                }
            }
            (Role::DeviceWait { .. } | Role::Launch { waits: true, .. }, Some(device)) => {
                let device = self.location_of(device, timeline);
                timeline.fact(at, Fact::DeviceWait { device });
            }
            _ => {}
        }
    }

    fn begin_span(&mut self, event: &Event, at: At, state: State, timeline: &mut dyn ImportTimeline) {
        let arguments = self.arguments(event, timeline);
        self.endings.push(Reverse((event.end, Ending::Span(timeline.span_begin(at, state, &arguments)))));
    }

    fn begin_slice(&mut self, event: &Event, at: At, state: State, role: Role, timeline: &mut dyn ImportTimeline) {
        let track = self.tracks.get_mut(&event.track);
        match track.filter(|track| track.frames.last().is_none_or(|&(_, outer)| event.end <= outer)) {
            Some(track) => {
                track.frames.push((state, event.end));
                let arguments = self.arguments(event, timeline);
                timeline.push_with(at, state, &arguments);
                self.endings.push(Reverse((event.end, Ending::Frame(event.track.0))));
                self.wait_for_device(event, at, role, timeline);
            }
            None => {
                timeline.anomaly(OVERLAP.kind, OVERLAP.advice);
                self.begin_span(event, at, state, timeline);
            }
        }
        let end = self.time(event.end);
        match role {
            Role::Launch { launch, .. } => timeline.fact(at, Fact::Launch { launch }),
            Role::Step(number) => timeline.fact(at, Fact::Step { number, end }),
            Role::Enqueue(operation) if self.process.has_host_collectives => {
                self.last_launch += 1;
                let launch = FIRST_HOST_LAUNCH + self.last_launch;
                self.enqueued.drain(..self.enqueued.len().saturating_sub(MOST_ENQUEUED));
                self.enqueued.push_back((operation, launch));
                timeline.fact(at, Fact::Launch { launch });
            }
            Role::TakenByNccl => drop(self.enqueued.pop_back()),
            Role::HostCollective { operation, collective } => {
                let request = self.enqueued.iter().position(|request| request.0 == operation);
                let launch = request.and_then(|request| self.enqueued.remove(request)).map(|request| request.1);
                let part = collective.and_then(|position| self.parts[position as usize]);
                timeline.fact(at, Fact::HostCollective { end, launch, part });
            }
            _ => {}
        }
    }
}
