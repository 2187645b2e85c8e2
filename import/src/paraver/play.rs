//! One pass over the steps of some tasks.
//!
//! Extrae's states are coarse, and its calls are in the events. So a state is only shown where no call explains it.

use super::Trace;
use super::names::{Declared, Frame, STATE_RECORD};
use super::openmp::Teams;
use super::step::{Action, Collective, Pair, Step};
use crate::roles::Role;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use tracemill_formats::paraver::codes::*;
use tracemill_model::{ImportTimeline, Place, Player, ReadError};
use tracemill_sdk::*;
use tracemill_spill::SortedItems;

/// How far down a stack an exit looks for its entry.
const SEARCHED_FRAMES: usize = 64;
/// Older sends that do not block are taken to be complete.
const MOST_OPEN_SENDS: usize = 4096;
/// The requests of receives are the numbers of their lines.
const FIRST_SEND_REQUEST: u64 = 1 << 63;

/// A state that stands for what no event names. It is on top of the stack, and ends before anything else is entered or left.
#[derive(Clone, Copy)]
pub struct Filler {
    pub state: State,
    /// With none, it is a wait of a team's and lasts until the thread runs again.
    pub end: Option<Nanos>,
}

#[derive(Default)]
pub struct Thread {
    location: Option<Location>,
    /// Its frames are spans.
    is_queue: bool,
    created: Nanos,
    pub frames: Vec<Frame>,
    pub filler: Option<Filler>,
    /// By type of event.
    spans: BTreeMap<u32, Span>,
    open_sends: VecDeque<u64>,
    /// A receive has completed in the call that it is in.
    has_received: bool,
    /// The teams that it has forked, those that it is a member of, and the locks that it holds.
    pub forks: Vec<u64>,
    pub teams: Vec<u64>,
    pub locks: Vec<u64>,
}

struct TaskCursor {
    index: usize,
    location: Location,
    steps: SortedItems<Step>,
    threads: Vec<Thread>,
    /// Those of the fillers, each with its thread.
    endings: BinaryHeap<Reverse<(Nanos, u32)>>,
    teams: Teams,
    sends: u64,
}

#[derive(Default)]
struct Communicators {
    of_messages: Option<Communicator>,
    of_collectives: FxHashMap<(usize, u64), Communicator>,
}

pub struct Pass<'a> {
    trace: &'a Trace,
    tasks: Vec<TaskCursor>,
    declared: Declared,
    communicators: Communicators,
}

/// One step, and all that it may touch.
pub struct Turn<'a> {
    pub trace: &'a Trace,
    pub timeline: &'a mut dyn ImportTimeline,
    pub declared: &'a mut Declared,
    communicators: &'a mut Communicators,
    task: &'a mut TaskCursor,
    pub thread: usize,
    pub time: Nanos,
}

impl<'a> Pass<'a> {
    pub fn new(trace: &'a Trace, processes: &[(usize, Location)]) -> Self {
        let thread = |row: usize| Thread { is_queue: trace.kind_of(row) == LocationKind::Queue, ..Thread::default() };
        let cursor = |&(index, location): &(usize, Location)| TaskCursor {
            index,
            location,
            steps: trace.steps.read(index),
            threads: trace.tasks[index].threads.clone().map(thread).collect(),
            endings: BinaryHeap::new(),
            teams: Teams::default(),
            sends: 0,
        };
        Self {
            trace,
            tasks: processes.iter().map(cursor).collect(),
            declared: Default::default(),
            communicators: Default::default(),
        }
    }
}

impl Player for Pass<'_> {
    fn play(
        &mut self,
        process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        let Self { trace, tasks, declared, communicators } = self;
        let mut turn = Turn { trace, timeline, declared, communicators, task: &mut tasks[process], thread: 0, time: 0 };
        loop {
            let ending = turn.task.endings.peek().map(|&Reverse(ending)| ending);
            let next_step = turn.task.steps.next_time().map(|time| time as Nanos);
            let Some(time) = ending.map(|(time, _)| time).into_iter().chain(next_step).min() else { return Ok(None) };
            if time > until {
                return Ok(Some(time));
            }
            turn.time = time;
            if let Some((_, thread)) = ending.filter(|&(own, _)| own == time) {
                if !turn.timeline.tick(time, Place::WholeFile) {
                    return Ok(Some(time));
                }
                turn.task.endings.pop();
                turn.thread = thread as usize;
                if turn.own().filler.is_some_and(|filler| filler.end == Some(time)) {
                    turn.end_filler();
                }
            } else if let Some(step) =
                turn.task.steps.pop().map_err(|error| trace.file.error(Place::WholeFile, error))?
            {
                if !turn.timeline.tick(time, Place::Line(step.line)) {
                    return Ok(Some(time));
                }
                turn.thread = step.thread as usize;
                turn.act(step.action);
                if turn.task.steps.next_time().is_none() {
                    turn.end_all_fillers();
                }
            }
        }
    }
}

impl Turn<'_> {
    pub fn own(&mut self) -> &mut Thread {
        &mut self.task.threads[self.thread]
    }

    pub fn teams(&mut self) -> &mut Teams {
        &mut self.task.teams
    }

    pub fn location_of(&mut self, thread: usize) -> Location {
        if let Some(known) = self.task.threads[thread].location {
            return known;
        }
        let row = self.trace.tasks[self.task.index].threads.start + thread;
        let label = self.trace.label_of(row);
        let location = match self.trace.kind_of(row) {
            LocationKind::Process => self.task.location,
            kind => self.timeline.location(self.task.location, kind, label),
        };
        *self.task.threads[thread].location.insert(location)
    }

    pub fn at(&mut self) -> At {
        At { location: self.location_of(self.thread), time: self.time }
    }

    pub fn fact(&mut self, fact: Fact) {
        let at = self.at();
        self.timeline.fact(at, fact);
    }

    fn act(&mut self, action: Action) {
        let is_queue = self.own().is_queue;
        match action {
            Action::State { .. } if is_queue => {}
            Action::Enter { frame, .. } if is_queue => self.value(frame),
            Action::Leave { of_type } if is_queue => self.value((of_type, 0)),
            Action::State { number, end } => self.state(number, end),
            Action::Enter { frame, callers, collective } => self.enter(frame, &callers, collective),
            Action::Leave { of_type } => self.leave(of_type),
            Action::Fork { function } => self.fork(function),
            Action::Join => self.join(),
            Action::EndsBody => self.end_body(),
            Action::Asks { lock } => self.ask_for_lock(lock),
            Action::Holds { lock } => self.hold_lock(lock),
            Action::Releases => self.release_lock(),
            Action::HasReleased if self.trace.is_own => {}
            Action::HasReleased => self.end_filler(),
            // Samples would make a worker of a task that only reads counters.
            Action::Sample(functions) if !self.trace.tasks[self.task.index].runs => {
                let (of_type, value) = functions[0];
                let name = self.timeline.name(self.trace.labels.value_name(of_type, value).unwrap_or("sample"));
                let at = self.at();
                self.timeline.instant(at, name, &[]);
            }
            Action::Sample(functions) => {
                let stack = self.declared.stack(self.trace, &functions, self.timeline);
                self.fact(Fact::Sample { stack });
            }
            Action::Values(pairs) => pairs.into_iter().for_each(|pair| self.value(pair)),
            Action::Send { to, tag, bytes } => self.send(to, tag, bytes),
            Action::Post { from, tag, request } => {
                if let Some(envelope) = self.envelope(from, tag) {
                    self.fact(Fact::Post { request: Some(request), envelope: Some(envelope) });
                }
            }
            Action::Complete { request } => {
                self.own().has_received = true;
                self.fact(Fact::Complete { request: Some(request), received: None });
            }
            Action::End => self.end_thread(),
        }
    }

    pub fn begin_filler(&mut self, state: State, end: Option<Nanos>) {
        self.end_filler();
        let at = self.at();
        self.timeline.push(at, state);
        self.own().filler = Some(Filler { state, end });
        self.task.endings.extend(end.map(|end| Reverse((end, self.thread as u32))));
    }

    pub fn end_filler(&mut self) {
        if let Some(filler) = self.own().filler.take() {
            let at = self.at();
            self.timeline.leave(at, filler.state);
        }
    }

    fn end_all_fillers(&mut self) {
        for thread in 0..self.task.threads.len() {
            self.thread = thread;
            self.end_filler();
        }
    }

    fn state(&mut self, number: u64, end: Nanos) {
        if number == u64::from(NOT_CREATED) {
            self.own().created = end;
            return;
        }
        let at = self.at();
        self.timeline.begin_location(at);
        let is_in_call = self.own().frames.last().is_some_and(|top| top.class != Class::Work);
        let is_explained =
            self.trace.is_own || is_in_call || self.own().filler.is_some_and(|filler| filler.end.is_none());
        if number == u64::from(RUNNING) && end > self.time {
            self.end_filler();
        } else if !is_explained && end > self.time {
            let frame = self.declared.frame(self.trace, (STATE_RECORD, number), self.timeline);
            self.begin_filler(frame.state, Some(end));
        }
    }

    fn enter(&mut self, pair: Pair, callers: &[Pair], collective: Collective) {
        self.end_filler();
        let frame = self.declared.frame(self.trace, pair, self.timeline);
        let is_in_same_type = self.own().frames.iter().rev().take(2).any(|open| open.of_type == pair.0);
        // Only functions nest, and what we wrote.
        if is_in_same_type && MPI.contains(&pair.0) && !self.trace.is_own {
            self.leave(pair.0);
        }
        if pair.0 == PARALLEL_FUNCTION {
            self.begin_body();
        }
        if !callers.is_empty() {
            let stack = self.declared.stack(self.trace, callers, self.timeline);
            self.fact(Fact::CalledFrom { stack });
        }
        let at = self.at();
        self.timeline.push(at, frame.state);
        self.own().frames.push(frame);
        self.own().has_received = false;
        match frame.role {
            Role::MpiFinalize => self.fact(Fact::Finalizing),
            _ if matches!(pair.0, BARRIER | END_OF_WORKSHARING) && frame.class == Class::Wait => self.barrier(),
            _ if frame.is_idleness => self.report_idleness(),
            _ => _ = self.collective(frame, collective),
        }
    }

    fn leave(&mut self, of_type: u32) {
        self.end_filler();
        let frames = &self.own().frames;
        let Some(above) = frames.iter().rev().take(SEARCHED_FRAMES).position(|open| open.of_type == of_type) else {
            if !self.trace.is_cut {
                self.timeline.anomaly("exit_without_entry", "A Paraver event leaves a call that was not entered, and was skipped. Events were lost, or the trace was cut.");
            }
            return;
        };
        let depth = frames.len() - 1 - above;
        let frame = frames[depth];
        self.own().frames.truncate(depth);
        // Nothing ties a wait to a send. One in which no receive completes can only be waiting for sends.
        let awaited = match frame.role {
            Role::RequestWait { all: true } => usize::MAX,
            Role::RequestWait { all: false } if !self.own().has_received => 1,
            _ => 0,
        };
        if !self.own().has_received {
            self.complete_sends(awaited);
        }
        if frame.role == Role::MpiInit {
            self.fact(Fact::Initialized);
        }
        let at = self.at();
        self.timeline.leave(at, frame.state);
        if self.own().has_received {
            self.complete_sends(awaited);
        }
    }

    fn complete_sends(&mut self, count: usize) {
        for _ in 0..count {
            let Some(request) = self.own().open_sends.pop_front() else { return };
            self.fact(Fact::Complete { request: Some(request), received: None });
        }
    }

    fn envelope(&mut self, task: u32, tag: i32) -> Option<Envelope> {
        let processes = &self.trace.processes;
        let peer = processes[task as usize].rank.filter(|_| processes[self.task.index].rank.is_some())?;
        let communicator = *self.communicators.of_messages.get_or_insert_with(|| {
            self.timeline.communicator("all ranks", &Vec::from_iter(processes.iter().filter_map(|info| info.rank)))
        });
        Some(Envelope { communicator, peer: Some(peer), tag: Some(tag) })
    }

    fn send(&mut self, to: u32, tag: i32, bytes: u64) {
        let Some(envelope) = self.envelope(to, tag) else { return };
        self.task.sends += 1;
        let is_immediate = self.own().frames.last().is_some_and(|top| top.is_immediate_send);
        let request = is_immediate.then_some(FIRST_SEND_REQUEST + self.task.sends);
        self.fact(Fact::Send { request, envelope, bytes, stamped_late: false });
        self.own().open_sends.extend(request);
        let surplus = self.own().open_sends.len().saturating_sub(MOST_OPEN_SENDS);
        self.complete_sends(surplus);
    }

    fn collective(&mut self, frame: Frame, Collective { communicator, bytes, is_root }: Collective) -> Option<()> {
        let trace = self.trace;
        let operation = frame.operation.filter(|_| self.time >= trace.first_whole_collective)?;
        let key = (trace.tasks[self.task.index].application, communicator?);
        let rank = trace.processes[self.task.index].rank?;
        let members = trace.communicators.get(&key)?;
        let communicator = *self.communicators.of_collectives.entry(key).or_insert_with(|| {
            let ranks = Vec::from_iter(members.iter().filter_map(|&task| trace.processes[task].rank));
            let application = if key.0 > 0 { format!(" of application {}", key.0 + 1) } else { String::new() };
            self.timeline.communicator(&format!("communicator {}{application}", key.1), &ranks)
        });
        self.fact(Fact::Collective { communicator, operation, root: is_root.then_some(rank), bytes });
        Some(())
    }

    /// An event whose values have names is a span until the next, and any other is a counter.
    fn value(&mut self, (of_type, value): Pair) {
        let trace = self.trace;
        let is_created = self.time >= self.own().created;
        let at = if is_created { self.at() } else { At { location: self.task.location, time: self.time } };
        if trace.is_own && of_type == MILESTONES {
            self.timeline.fact(at, if value == 1 { Fact::Initialized } else { Fact::Finalizing });
        } else if trace.is_own && of_type == INSTANTS {
            let name = self.timeline.name(trace.labels.value_name(of_type, value).unwrap_or_default());
            self.timeline.instant(at, name, &[]);
        } else if HARDWARE_COUNTERS.contains(&of_type) {
            let counter = self.declared.counter(trace, of_type, self.timeline);
            self.timeline.add(at, counter, value as i64 as f64);
        } else if trace.labels.has_values(of_type) {
            if let Some(span) = self.own().spans.remove(&of_type) {
                self.timeline.span_end(at.time, span);
            }
            if value != 0 {
                let state = self.declared.frame(trace, (of_type, value), self.timeline).state;
                let span = self.timeline.span_begin(at, state, &[]);
                self.own().spans.insert(of_type, span);
            }
        } else {
            let counter = self.declared.counter(trace, of_type, self.timeline);
            self.timeline.set(at, counter, value as i64 as f64);
        }
    }

    fn end_thread(&mut self) {
        for span in std::mem::take(&mut self.own().spans).into_values() {
            self.timeline.span_end(self.time, span);
        }
        // A worker of OpenMP's has no records while it waits for its team.
        if self.own().location.is_none() || self.own().filler.is_some_and(|filler| filler.end.is_none()) {
            return;
        }
        self.end_filler();
        let at = self.at();
        while let Some(frame) = self.own().frames.pop().filter(|_| self.trace.is_cut) {
            self.timeline.leave(at, frame.state);
        }
        if at.location != self.task.location {
            self.timeline.end_location(at);
        }
    }
}
