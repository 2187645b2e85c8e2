//! Plays the sorted events of each process.

mod devices;
mod hand_offs;
mod messages;
mod mpi;
mod queue_history;
mod slices;
mod sorted;

pub use sorted::importer;

use super::files::Events;
use super::pairs::Pairs;
use super::{Argument, Event, MpiCall, Process, Role, Text, Track, TrackId, TrackKind, What, names};
use hand_offs::{Autograd, Enqueued, Running};
use queue_history::{QueueHistory, QueueWait};
use rustc_hash::{FxHashMap, FxHashSet};
use sorted::{Sorted, sort_error};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::rc::Rc;
use tracemill_model::*;
use tracemill_sdk::*;

struct Declared {
    states: FxHashMap<(Text, Class), State>,
    stacks: Vec<Stack>,
}

struct Playback<'a> {
    cursors: Vec<Cursor<'a>>,
    declared: Declared,
}

/// Of those at one instant, a message is complete before the slice round it ends.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Transfer { thread: u32, position: u32 },
    Kernel { position: u32 },
    Slice { thread: u32 },
    Span(Span),
}

struct OpenSlice {
    state: State,
    role: Role,
    /// These two are the file's times, and `begun` is the timeline's.
    start: i64,
    end: i64,
    begun: Nanos,
    facts_at_end: Vec<Fact>,
}

struct OpenTrack {
    location: Location,
    slices: Vec<OpenSlice>,
    /// The time of its last event, and whether the stretch since then may turn out to be a wait.
    stretch_start: Nanos,
    may_wait: bool,
    /// The collectives that it has asked for, until their ends have passed.
    collectives: Vec<Running>,
    last_launch: Option<u64>,
    queue: QueueHistory,
    /// How many are running on it.
    kernels_of_messages: u32,
}

struct Cursor<'a> {
    sorted: &'a Sorted,
    /// The process, and its position among those of the profiles.
    process: &'a Process,
    index: usize,
    location: Location,
    /// Of those that this pass plays, by their positions.
    process_locations: Rc<FxHashMap<usize, Location>>,
    pairs: &'a Pairs,
    events: Events,
    endings: BinaryHeap<Reverse<(i64, Ending)>>,
    /// Its tracks, until its first event.
    unopened: Vec<(TrackId, &'a Track)>,
    tracks: FxHashMap<TrackId, OpenTrack>,
    has_queues: bool,
    /// Those that have started a command.
    queues: Vec<TrackId>,
    /// By the correlation id of each open call that synchronises, what a later event says that it waits for.
    awaited: BTreeMap<u64, Option<Location>>,
    /// The correlation ids of the latest calls that made a stream wait for an event, in order.
    stream_waits: VecDeque<u64>,
    autograd: Autograd,
    enqueued: VecDeque<Enqueued>,
    host_launches: u64,
    latest_launch: u64,
    /// These are of MPI. Communicators are by their positions in the run.
    communicators: FxHashMap<usize, Communicator>,
    all_ranks: Option<Communicator>,
    requests: FxHashSet<u64>,
    persistent: FxHashMap<u64, MpiCall>,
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

impl Declared {
    fn state(&mut self, event: &Event, name: &str, timeline: &mut dyn ImportTimeline) -> State {
        let role = if let What::Slice(role) = event.what { role } else { Role::Work };
        let class = role.class();
        *self.states.entry((event.name, class)).or_insert_with(|| {
            let state = timeline.state(&StateSpec::new(name, class));
            let in_paths = timeline.state(&StateSpec::new(&names::in_paths(name), class));
            let is_step = matches!(role, Role::Step(_)) && in_paths != state;
            let is_library = matches!(role, Role::BuiltIn { .. });
            let is_runtime = matches!(role, Role::Enqueue(_) | Role::Posts(_));
            if in_paths != state || is_library || is_runtime {
                let role = StateRole { is_step, is_library, is_runtime, ..StateRole::default() };
                timeline.describe_state(state, role, in_paths);
            }
            state
        })
    }
}

impl Cursor<'_> {
    fn time(&self, own: i64) -> Nanos {
        (self.process.wall_time(own) + self.sorted.shift) as Nanos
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
        let open = OpenTrack {
            location,
            slices: Vec::new(),
            stretch_start: 0,
            may_wait: false,
            collectives: Vec::new(),
            last_launch: None,
            queue: QueueHistory::default(),
            kernels_of_messages: 0,
        };
        self.tracks.insert(id, open);
        location
    }

    /// Another rank may wait for a stream or a thread of Gloo before that has run anything, so all begin with their process.
    fn open_tracks(&mut self, time: Nanos, timeline: &mut dyn ImportTimeline) {
        let tracks = std::mem::take(&mut self.unopened);
        self.has_queues = tracks.iter().any(|(_, track)| matches!(track.kind, TrackKind::Queue { .. }));
        if self.process.info.workers == Workers::Threads {
            return;
        }
        self.autograd = Autograd::among(&tracks, self.process.info.workers);
        for (id, track) in tracks {
            let at = At { location: self.location_of(id, timeline), time };
            match track.contents.last_command {
                Some(last_start) => timeline.expect_commands(at, self.time(last_start)),
                None => timeline.begin_location(at),
            }
            let calls_gloo = track.contents.communicates && self.process.has_host_collectives;
            if let Some(open) = self.tracks.get_mut(&id) {
                open.stretch_start = time;
                open.may_wait =
                    timeline.wants_waits() && (calls_gloo || track.contents.takes_work || self.autograd.involves(id));
                timeline.may_wait(at.location, open.may_wait.then_some(time));
            }
        }
    }

    fn end_next(&mut self, time: Nanos, timeline: &mut dyn ImportTimeline) -> bool {
        let Some(Reverse((_, ending))) = self.endings.pop() else { return true };
        let goes_on = timeline.tick(time, Place::WholeFile);
        match ending {
            Ending::Transfer { thread, position } => self.complete_in_gloo(TrackId(thread), position, time, timeline),
            Ending::Kernel { position } => self.end_kernel_of_messages(position, time, timeline),
            Ending::Slice { thread } => self.end_slice(TrackId(thread), time, timeline),
            Ending::Span(span) => timeline.span_end(time, span),
        }
        goes_on
    }

    fn begin(&mut self, event: &Event, declared: &mut Declared, timeline: &mut dyn ImportTimeline) -> bool {
        let time = self.time(event.time);
        let place = if self.process.has_offsets { Place::Byte(event.position) } else { Place::WholeFile };
        if !timeline.tick(time, place) {
            return false;
        }
        if !self.unopened.is_empty() {
            self.open_tracks(time, timeline);
        }
        let at = At { location: self.location_of(event.track, timeline), time };
        let name = self.sorted.text(event.name);
        match event.what {
            What::Slice(role) => self.begin_slice(event, at, declared.state(event, name, timeline), role, timeline),
            What::Span => self.begin_span(event, at, declared.state(event, name, timeline), timeline),
            What::Command(command) => {
                self.begin_command(event, command, at, declared.state(event, name, timeline), timeline)
            }
            What::Meeting(position) => {
                self.begin_span(event, at, declared.state(event, name, timeline), timeline);
                if let Some(&part) = self.pairs.parts.get(&position) {
                    timeline.take_part(at, self.time(event.end), part, Coupling::AllMembers);
                }
            }
            What::Launch(launch) => self.launch(event.track, at, launch, timeline),
            What::Step(number) => timeline.fact(at, Fact::Step { number, end: self.time(event.end) }),
            What::Part { part, rooted } => timeline.take_part(
                at,
                self.time(event.end),
                part,
                rooted.map_or(Coupling::AllMembers, Coupling::Rooted),
            ),
            What::Initialized => timeline.fact(at, Fact::Initialized),
            What::Finalizing => timeline.fact(at, Fact::Finalizing),
            What::Begins => timeline.begin_location(at),
            What::Ends => timeline.end_location(at),
            What::HandedWork { by } => self.take_work(event.track, by, time, timeline),
            What::AwaitedBy(call) => {
                if let Some(awaited) = self.awaited.get_mut(&call) {
                    *awaited = Some(at.location);
                }
            }
            What::QueueWait { call, other, recorded } => {
                if let Some(track) = self.tracks.get_mut(&event.track) {
                    track.queue.add_wait(QueueWait { call, other, recorded });
                }
            }
            What::Mpi(call) => drop(self.play_mpi(event.track, at, call, timeline)),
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
}
