//! One pass over a file: puts its events in order, and tells the timeline what pj_dump would see.

use super::dialects;
use super::{Trace, is_definition};
use crate::roles::{self, Role};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use tracemill_formats::paje::syntax::{BAD_LINE, Field, Line, Lines, Verb};
use tracemill_formats::shared::{own_facts, own_names};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::Reorder;

const LINES_IN_BATCH: usize = 2048;

/// Those calls have only so many spellings.
const MOST_MILESTONES: usize = 16;

const UNKNOWN: Anomaly = Anomaly {
    kind: "unknown_container",
    advice: "A line names a container or a type that does not exist, or no longer does. It was skipped.",
};

#[derive(Serialize, Deserialize)]
enum Action {
    Destroy,
    /// With `set`, it first ends the whole stack. A span is a state that we wrote in a lane.
    Push {
        state: State,
        set: bool,
        span: bool,
        args: Args,
    },
    Pop,
    Reset,
    Instant(Name, Args),
    /// The instant that we write for the start or the end of MPI.
    Milestone {
        is_start: bool,
    },
    Set(Counter, f64),
    Add(Counter, f64),
    Link {
        name: Name,
        key: u64,
        starts: bool,
        /// For the start of a message that we wrote.
        message: Option<Message>,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Message {
    to: u32,
    tag: i32,
    bytes: u64,
}

fn message(line: &Line) -> Option<Message> {
    let field = |wanted: &str| line.extras().find(|(name, ..)| *name == wanted).map(|(_, text, _)| text);
    Some(Message {
        to: field("Receiver")?.parse().ok()?,
        tag: field("Tag")?.parse().ok()?,
        bytes: field("Size")?.parse().ok()?,
    })
}

#[derive(Serialize, Deserialize)]
struct Step {
    time: Nanos,
    line: u64,
    container: usize,
    of_type: usize,
    action: Action,
}

impl Timed for Step {
    fn time(&self) -> Nanos {
        self.time
    }
}

enum Frame {
    /// A state that was set lasts until the next, so it is no fault if it never ends.
    State {
        state: State,
        set: bool,
    },
    Span(Span),
}

/// What a container is in the timeline.
struct Placement {
    location: Location,
    /// Where its states go: for a process, that is a thread made for them.
    drawn_on: Option<Location>,
    /// It is not a process or a lane, which end with other things.
    ends: bool,
    destroyed: bool,
    children: Vec<usize>,
    state_types: Vec<usize>,
}

pub struct Pass<'a> {
    trace: &'a Trace,
    lines: Option<Lines>,
    latest: Nanos,
    queue: Reorder<Step>,
    /// Last first.
    ready: Vec<Step>,
    placements: Vec<Placement>,
    /// By container and state type.
    stacks: FxHashMap<(usize, usize), (Location, Vec<Frame>)>,
    /// By value, with whether it is a span.
    states: FxHashMap<usize, (State, bool)>,
    sending: Option<State>,
    /// The states that are `MPI_Init` or `MPI_Finalize`.
    milestones: Vec<(State, Role)>,
    /// Only if all processes are ranks. The messages that are under way are by their keys.
    all_ranks: Option<Communicator>,
    messages: FxHashMap<u64, Envelope>,
}

fn placements(trace: &Trace, locations: &[Location], timeline: &mut dyn ImportTimeline) -> Vec<Placement> {
    let model = &trace.model;
    let processes: FxHashMap<_, _> = trace.process_containers.iter().copied().zip(locations.iter().copied()).collect();
    let mut by_name = FxHashMap::<&str, Location>::default();
    let mut placements: Vec<Placement> = Vec::new();
    // Containers above the processes go into the first one, beside its threads.
    let mut in_process = Vec::new();
    for (index, container) in model.containers.iter().enumerate() {
        let parent = container.parent.filter(|&parent| in_process[parent]).map(|parent| placements[parent].location);
        let lane_owner = by_name
            .get(own_names::lane_owner(&container.name))
            .filter(|_| trace.ours && model.type_name(index) == "Lane");
        let (location, ends) = match processes.get(&index).or(lane_owner) {
            Some(&location) => (location, false),
            None => {
                let kind = match model.type_name(index) {
                    "Queue" => LocationKind::Queue,
                    "Device" => LocationKind::Device,
                    _ if container.used || model.types[container.of_type].has_states => LocationKind::Thread,
                    _ => LocationKind::Device,
                };
                let label = if trace.ours { own_names::label(&container.name) } else { &container.name };
                (timeline.location(parent.unwrap_or(locations[0]), kind, label), true)
            }
        };
        by_name.insert(&container.name, location);
        in_process.push(parent.is_some() || processes.contains_key(&index));
        let drawn_on = (trace.ours || !processes.contains_key(&index)).then_some(location);
        placements.push(Placement {
            location,
            drawn_on,
            ends,
            destroyed: false,
            children: Vec::new(),
            state_types: Vec::new(),
        });
        container.parent.inspect(|&parent| placements[parent].children.push(index));
    }
    placements
}

fn arguments(line: &Line, timeline: &mut dyn ImportTimeline) -> Args {
    let number = |text: &str| text.parse().map(Value::Int).ok().or_else(|| text.parse().map(Value::Float).ok());
    let argument = |(name, text, numeric): (&str, &str, bool)| {
        (timeline.name(name), number(text).filter(|_| numeric).unwrap_or_else(|| text.into()))
    };
    let args: Vec<Arg> = line.extras().map(argument).collect();
    (!args.is_empty()).then(|| args.into())
}

impl<'a> Pass<'a> {
    pub fn new(trace: &'a Trace, locations: &[Location], timeline: &mut dyn ImportTimeline) -> Self {
        let ranks: Option<Vec<u32>> = trace.processes.iter().map(|process| process.rank).collect();
        Self {
            trace,
            lines: Some(Lines::new(&trace.file)),
            latest: 0,
            queue: Default::default(),
            ready: Default::default(),
            placements: placements(trace, locations, timeline),
            sending: None,
            milestones: Vec::new(),
            all_ranks: ranks.filter(|_| trace.ours).map(|ranks| timeline.communicator("all ranks", &ranks)),
            messages: Default::default(),
            stacks: Default::default(),
            states: Default::default(),
        }
    }

    fn state(
        &mut self,
        value: Option<usize>,
        name: &str,
        type_name: &str,
        timeline: &mut dyn ImportTimeline,
    ) -> (State, bool) {
        if let Some(&known) = value.and_then(|value| self.states.get(&value)) {
            return known;
        }
        let definition = value.map(|value| &self.trace.model.values[value]);
        let own = definition.and_then(|definition| own_names::state_of(name, &definition.class));
        let (mut spec, span) = own.unwrap_or_else(|| (dialects::state(name, type_name), false));
        spec.color = definition.and_then(|definition| definition.color);
        let state = timeline.state(&spec);
        if own.is_none() && name == dialects::SENDING {
            self.sending = Some(state);
        }
        if let (_, role @ (Role::MpiInit | Role::MpiFinalize)) = roles::by_name(name)
            && self.milestones.len() < MOST_MILESTONES
            && !self.milestones.contains(&(state, role))
        {
            self.milestones.push((state, role));
        }
        self.states.extend(value.map(|value| (value, (state, span))));
        (state, span)
    }

    fn parse(&mut self, line: &Line, timeline: &mut dyn ImportTimeline) -> Result<Step, Anomaly<'static>> {
        let model = &self.trace.model;
        let field = |field| line.get(field).ok_or(BAD_LINE);
        let time = self.trace.time(field(Field::Time)?).ok_or(BAD_LINE)?;
        let container = model.subject(line).ok_or(UNKNOWN)?;
        let of_type = if line.verb == Verb::Destroy { 0 } else { model.type_of(line).ok_or(UNKNOWN)? };
        let value = model.value(line, of_type);
        let name = value.map_or(field(Field::Value), |value| Ok(&model.values[value].name));
        let action = match line.verb {
            Verb::SetState | Verb::PushState => {
                let (state, span) = self.state(value, name?, &model.types[of_type].name, timeline);
                Action::Push { state, set: line.verb == Verb::SetState, span, args: arguments(line, timeline) }
            }
            Verb::PopState => Action::Pop,
            Verb::ResetState => Action::Reset,
            Verb::NewEvent if self.trace.ours && own_facts::milestone(name?).is_some() => {
                Action::Milestone { is_start: name? == own_facts::INITIALIZED }
            }
            // Free text is rarely the same twice, so it is an argument and not a name.
            Verb::NewEvent if value.is_none() && name?.contains('=') => {
                let mut args = arguments(line, timeline).unwrap_or_default();
                args.push((timeline.name("value"), name?.into()));
                Action::Instant(timeline.name(&model.types[of_type].name), Some(args))
            }
            Verb::NewEvent => Action::Instant(timeline.name(name?), arguments(line, timeline)),
            Verb::StartLink | Verb::EndLink => {
                let pairing = (of_type, model.container(line, Field::Container), field(Field::Key)?);
                let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(pairing);
                let name = if name?.contains('=') { &model.types[of_type].name } else { name? };
                Action::Link {
                    name: timeline.name(name),
                    key,
                    starts: line.verb == Verb::StartLink,
                    message: message(line),
                }
            }
            Verb::SetVariable | Verb::AddVariable | Verb::SubVariable => {
                let amount: f64 = field(Field::Value)?.parse().map_err(|_| BAD_LINE)?;
                let counter = timeline.counter(&model.types[of_type].name, "");
                match line.verb {
                    Verb::SetVariable => Action::Set(counter, amount),
                    verb => Action::Add(counter, if verb == Verb::AddVariable { amount } else { -amount }),
                }
            }
            _ => Action::Destroy,
        };
        Ok(Step { time, line: line.number, container, of_type, action })
    }

    /// Reads on until some steps are ready, or none are left.
    fn refill(&mut self, timeline: &mut dyn ImportTimeline) -> Result<(), ReadError> {
        let file = &self.trace.file;
        let cannot_sort = |error| file.error(Place::WholeFile, error);
        loop {
            let safe =
                if self.lines.is_some() { self.latest.checked_sub(self.trace.lateness) } else { Some(Nanos::MAX) };
            if let Some(safe) = safe {
                self.queue.release(safe, &mut self.ready).map_err(cannot_sort)?;
                self.ready.reverse();
            }
            let Some(mut lines) = self.lines.take_if(|_| self.ready.is_empty()) else { return Ok(()) };
            let mut count = 0;
            while count < LINES_IN_BATCH
                && let Some(line) = lines.next_line()?
            {
                count += 1;
                match line
                    .ok_or(BAD_LINE)
                    .and_then(|line| (!is_definition(line.verb)).then(|| self.parse(&line, timeline)).transpose())
                {
                    Ok(None) => {}
                    Ok(Some(step)) => {
                        self.latest = self.latest.max(step.time);
                        self.queue.push(step);
                    }
                    Err(anomaly) => {
                        timeline.anomalies().record(anomaly, 1, file.name(), Place::Line(lines.input.number))
                    }
                }
            }
            self.lines = (count == LINES_IN_BATCH).then_some(lines);
            self.queue.trim().map_err(cannot_sort)?;
        }
    }

    fn drawn_on(&mut self, container: usize, timeline: &mut dyn ImportTimeline) -> Location {
        let placement = &mut self.placements[container];
        *placement.drawn_on.get_or_insert_with(|| {
            timeline.location(placement.location, LocationKind::Thread, &self.trace.model.containers[container].name)
        })
    }

    /// Each state type has a stack of its own, so all but a container's first need another thread.
    fn stack(
        &mut self,
        container: usize,
        of_type: usize,
        timeline: &mut dyn ImportTimeline,
    ) -> &mut (Location, Vec<Frame>) {
        let mut location = self.drawn_on(container, timeline);
        self.stacks.entry((container, of_type)).or_insert_with(|| {
            let placement = &mut self.placements[container];
            let model = &self.trace.model;
            if !placement.state_types.is_empty() {
                let label = format!("{}: {}", model.containers[container].name, model.types[of_type].name);
                location = timeline.location(placement.location, LocationKind::Thread, &label);
            }
            placement.state_types.push(of_type);
            (location, Vec::new())
        })
    }

    fn destroy(&mut self, container: usize, time: Nanos, timeline: &mut dyn ImportTimeline) {
        let mut subtree = vec![container];
        let mut next = 0;
        while let Some(&container) = subtree.get(next) {
            let placement = &mut self.placements[container];
            // One that had no events appears only now, so that it takes no other's number.
            let is_lane = self.trace.ours && !placement.ends;
            if container != 0 && placement.children.is_empty() && !placement.destroyed && !is_lane {
                timeline.begin_location(At { location: placement.location, time });
            }
            subtree.append(&mut placement.children);
            next += 1;
        }
        for container in subtree.into_iter().rev() {
            let placement = &mut self.placements[container];
            for (location, frames) in
                placement.state_types.drain(..).filter_map(|of_type| self.stacks.remove(&(container, of_type)))
            {
                if let [Frame::State { state, set: true }] = frames[..] {
                    timeline.leave(At { location, time }, state);
                }
            }
            let own = placement.drawn_on.filter(|&location| placement.ends || location != placement.location);
            if let Some(location) = own.filter(|_| !std::mem::replace(&mut placement.destroyed, true)) {
                timeline.end_location(At { location, time });
            }
            placement.destroyed = true;
        }
    }

    fn apply(&mut self, Step { time, container, of_type, action, .. }: Step, timeline: &mut dyn ImportTimeline) {
        let at = |location| At { location, time };
        let leave = |location, frame, timeline: &mut dyn ImportTimeline| match frame {
            Some(Frame::State { state, .. }) => timeline.leave(at(location), state),
            Some(Frame::Span(span)) => timeline.span_end(time, span),
            None => timeline.pop(at(location)),
        };
        let args_of = |args: Args| args.map_or(Vec::new(), |args| *args);
        match action {
            Action::Destroy => self.destroy(container, time, timeline),
            _ if self.placements[container].destroyed => timeline.anomaly(UNKNOWN.kind, UNKNOWN.advice),
            Action::Push { .. } | Action::Pop | Action::Reset => {
                let sending = self.sending;
                let is_finalizing = matches!(action, Action::Push { state, .. } if self.milestones.contains(&(state, Role::MpiFinalize)));
                let &mut (location, ref frames) = self.stack(container, of_type, timeline);
                if let Some(&Frame::State { state, .. }) = frames.last()
                    && !matches!(action, Action::Push { set: false, .. })
                    && self.milestones.contains(&(state, Role::MpiInit))
                {
                    timeline.fact(at(location), Fact::Initialized);
                }
                let (_, frames) = self.stack(container, of_type, timeline);
                if matches!(action, Action::Push { set: true, .. } | Action::Reset) {
                    for frame in frames.drain(..).rev() {
                        leave(location, Some(frame), timeline);
                    }
                }
                match action {
                    Action::Push { state, span: true, args, .. } => {
                        frames.push(Frame::Span(timeline.span_begin(at(location), state, &args_of(args))))
                    }
                    Action::Push { state, set, args, .. } => {
                        timeline.push_with(at(location), state, &args_of(args));
                        frames.push(Frame::State { state, set });
                        if is_finalizing {
                            timeline.fact(at(location), Fact::Finalizing);
                        }
                        // As in any trace, a send that is not seen to wait for its receiver is overhead.
                        if Some(state) == sending {
                            timeline.fact(at(location), Fact::Complete { request: None, received: None });
                        }
                    }
                    Action::Pop => leave(location, frames.pop(), timeline),
                    _ => {}
                }
            }
            Action::Milestone { is_start } => {
                let fact = if is_start { Fact::Initialized } else { Fact::Finalizing };
                timeline.fact(at(self.placements[container].location), fact)
            }
            Action::Set(counter, value) => timeline.set(at(self.placements[container].location), counter, value),
            Action::Add(counter, amount) => timeline.add(at(self.placements[container].location), counter, amount),
            Action::Instant(name, args) => {
                timeline.instant(at(self.placements[container].location), name, &args_of(args))
            }
            Action::Link { name, key, starts, message } => {
                let at = at(self.drawn_on(container, timeline));
                match (message.zip(self.all_ranks), self.messages.remove(&key)) {
                    (Some((Message { to, tag, bytes }, communicator)), _)
                        if self.messages.len() < limits::OPEN_THINGS =>
                    {
                        let envelope = Envelope { communicator, peer: Some(to), tag: Some(tag) };
                        self.messages
                            .insert(key, Envelope { peer: Some(timeline.process_number(at.location)), ..envelope });
                        timeline.fact(at, Fact::Send { request: None, envelope, bytes, stamped_late: false });
                    }
                    (_, received @ Some(_)) => timeline.fact(at, Fact::Complete { request: None, received }),
                    _ if starts => timeline.arrow_begin(at, name, key),
                    _ => timeline.arrow_end(at, name, key),
                }
            }
        }
    }
}

impl Player for Pass<'_> {
    fn play(
        &mut self,
        _process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        loop {
            if self.ready.is_empty() {
                self.refill(timeline)?;
            }
            let Some(&Step { time, line, .. }) = self.ready.last() else {
                self.destroy(0, self.trace.end, timeline);
                return Ok(None);
            };
            match self.ready.pop_if(|_| time <= until && timeline.tick(time, Place::Line(line))) {
                Some(step) => self.apply(step, timeline),
                None => return Ok(Some(time)),
            }
        }
    }
}
