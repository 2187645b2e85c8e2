//! Plays the steps of each process, and tells the timeline what pj_dump would see.

use super::containers::{Containers, Frame, Stack};
use super::scan::UNKNOWN;
use super::step::{Action, Extras, Link, Message, Named, Step};
use super::{Trace, dialects};
use crate::roles::{self, Role};
use rustc_hash::FxHashMap;
use tracemill_formats::shared::{own_facts, own_names};
use tracemill_model::{ImportTimeline, Place, Player, ReadError};
use tracemill_sdk::{Arg, At, Communicator, Envelope, Fact, Location, Name, Nanos, State};
use tracemill_spill::{SortKey, SortedItems};

/// Those calls have only so many spellings.
const MOST_MILESTONES: usize = 16;

struct Process<'a> {
    position: usize,
    location: Location,
    steps: SortedItems<Step>,
    containers: Containers<'a>,
    /// Until that has been played.
    destroyed_from_above: Option<SortKey>,
}

/// What the timeline has been told of the file's values.
#[derive(Default)]
struct Declared {
    /// By value. A span is a state that we wrote in a lane.
    states: FxHashMap<usize, (State, bool)>,
    names: FxHashMap<usize, Name>,
    sending: Option<State>,
    /// The states that are `MPI_Init` or `MPI_Finalize`.
    milestones: Vec<(State, Role)>,
    /// Only if we wrote the file, and it has ranks.
    all_ranks: Option<Communicator>,
}

pub struct Pass<'a> {
    trace: &'a Trace,
    processes: Vec<Process<'a>>,
    declared: Declared,
}

impl<'a> Pass<'a> {
    pub(super) fn new(trace: &'a Trace, played: &[(usize, Location)], timeline: &mut dyn ImportTimeline) -> Self {
        let mut processes = Vec::new();
        for &(position, location) in played {
            let family = &trace.families[position];
            processes.push(Process {
                position,
                location,
                steps: trace.steps.read(family.of_process),
                containers: Containers::new(trace, position, location, timeline),
                destroyed_from_above: family.destroyed_from_above,
            });
        }
        let ranks = Vec::from_iter(trace.processes.iter().filter_map(|process| process.rank));
        let all_ranks = (trace.ours && !ranks.is_empty()).then(|| timeline.communicator("all ranks", &ranks));
        Self { trace, processes, declared: Declared { all_ranks, ..Declared::default() } }
    }
}

impl Player for Pass<'_> {
    fn play(
        &mut self,
        process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        let Self { trace, processes, declared } = self;
        let Process { position, location, steps, containers, destroyed_from_above } = &mut processes[process];
        let topmost = trace.families[*position].containers[0];
        loop {
            let next = steps.next_key();
            if let Some((time, ..)) = destroyed_from_above.take_if(|key| next.is_none_or(|next| *key < next)) {
                containers.destroy(trace.families[*position].of_process, time.abs_diff(trace.origin), timeline);
            }
            let Some((time, _, line)) = next else {
                // The file does not say when a process ends, so all last as long as any.
                containers.destroy(topmost, trace.end, timeline);
                timeline.end_location(At { location: *location, time: trace.last_step });
                return Ok(None);
            };
            let time = time.abs_diff(trace.origin);
            if time > until || !timeline.tick(time, Place::Line(line)) {
                return Ok(Some(time));
            }
            if let Some(step) = steps.pop().map_err(|error| trace.file.error(Place::WholeFile, error))? {
                let (container, of_type) = (step.container as usize, step.of_type as usize);
                Turn { trace, timeline, declared, containers, time, line, container, of_type }.act(step.action);
            }
        }
    }
}

/// One step, and all that it may touch.
struct Turn<'t, 'a> {
    trace: &'a Trace,
    timeline: &'t mut dyn ImportTimeline,
    declared: &'t mut Declared,
    containers: &'t mut Containers<'a>,
    time: Nanos,
    line: u64,
    container: usize,
    of_type: usize,
}

impl<'a> Turn<'_, 'a> {
    fn act(&mut self, action: Action) {
        let at = At { location: self.containers.location(self.container), time: self.time };
        match action {
            Action::Destroy => self.containers.destroy(self.container, self.time, self.timeline),
            _ if self.containers.is_destroyed(self.container) => self.timeline.anomaly(UNKNOWN.kind, UNKNOWN.advice),
            Action::Push { value, set, extras } => self.push(&value, set, extras),
            Action::Pop => self.leave_frames(1),
            Action::Reset => self.leave_frames(usize::MAX),
            Action::Event { value, extras } => self.event(at, &value, extras),
            Action::Set(value) => {
                let counter = self.timeline.counter(self.type_name(), "");
                self.timeline.set(at, counter, value)
            }
            Action::Add(amount) => {
                let counter = self.timeline.counter(self.type_name(), "");
                self.timeline.add(at, counter, amount)
            }
            Action::Link(link) => self.link(link),
        }
    }

    fn type_name(&self) -> &'a str {
        &self.trace.model.types[self.of_type].name
    }

    /// The definition of a value, if it has one, and its name.
    fn resolve<'v>(&self, value: &'v Named) -> (Option<usize>, &'v str)
    where
        'a: 'v,
    {
        let model = &self.trace.model;
        let defined = match value {
            Named::Defined(value) => *value as usize,
            Named::Text(text) => match model.value(self.of_type, text, self.line) {
                Some(value) => value,
                None => return (None, text),
            },
        };
        (Some(defined), &model.values[defined].name)
    }

    fn arguments(&mut self, extras: Extras) -> Vec<Arg> {
        extras.into_iter().map(|(name, value)| (self.timeline.name(&name), value)).collect()
    }

    /// The state, and whether it is a span.
    fn state(&mut self, value: &Named) -> (State, bool) {
        let (value, name) = self.resolve(value);
        if let Some(&known) = value.and_then(|value| self.declared.states.get(&value)) {
            return known;
        }
        let definition = value.map(|value| &self.trace.model.values[value]);
        let own = definition.and_then(|definition| own_names::state_of(name, &definition.class));
        let (mut spec, is_span) = own.unwrap_or_else(|| (dialects::state(name, self.type_name()), false));
        spec.color = definition.and_then(|definition| definition.color);
        let state = self.timeline.state(&spec);
        let Declared { states, sending, milestones, .. } = self.declared;
        if own.is_none() && name == dialects::SENDING {
            *sending = Some(state);
        }
        if let (_, role @ (Role::MpiInit | Role::MpiFinalize)) = roles::by_name(name)
            && milestones.len() < MOST_MILESTONES
            && !milestones.contains(&(state, role))
        {
            milestones.push((state, role));
        }
        states.extend(value.map(|value| (value, (state, is_span))));
        (state, is_span)
    }

    fn push(&mut self, value: &Named, set: bool, extras: Extras) {
        let (state, is_span) = self.state(value);
        let args = self.arguments(extras);
        if set {
            self.leave_frames(usize::MAX);
        }
        let Stack { location, frames } = self.containers.stack(self.container, self.of_type, self.timeline);
        let at = At { location: *location, time: self.time };
        if is_span {
            return frames.push(Frame::Span(self.timeline.span_begin(at, state, &args)));
        }
        self.timeline.push_with(at, state, &args);
        frames.push(Frame::State { state, set });
        if self.declared.milestones.contains(&(state, Role::MpiFinalize)) {
            self.timeline.fact(at, Fact::Finalizing);
        }
        // As in any trace, a send that is not seen to wait for its receiver is overhead.
        if Some(state) == self.declared.sending {
            self.timeline.fact(at, Fact::Complete { request: None, received: None });
        }
    }

    /// Leaves the top frame, or all of them. To leave one where there is none is a fault of the file.
    fn leave_frames(&mut self, count: usize) {
        let Stack { location, frames } = self.containers.stack(self.container, self.of_type, self.timeline);
        let at = At { location: *location, time: self.time };
        match frames.last() {
            Some(&Frame::State { state, .. }) if self.declared.milestones.contains(&(state, Role::MpiInit)) => {
                self.timeline.fact(at, Fact::Initialized)
            }
            None if count == 1 => self.timeline.pop(at),
            _ => {}
        }
        for frame in frames.drain(frames.len().saturating_sub(count)..).rev() {
            match frame {
                Frame::State { state, .. } => self.timeline.leave(at, state),
                Frame::Span(span) => self.timeline.span_end(at.time, span),
            }
        }
    }

    fn event(&mut self, at: At, value: &Named, extras: Extras) {
        let (defined, text) = self.resolve(value);
        if self.trace.ours && own_facts::milestone(text).is_some() {
            let is_start = text == own_facts::INITIALIZED;
            return self.timeline.fact(at, if is_start { Fact::Initialized } else { Fact::Finalizing });
        }
        let mut args = self.arguments(extras);
        // Free text is rarely the same twice, so it is an argument and not a name.
        let is_free_text = defined.is_none() && text.contains('=');
        if is_free_text {
            args.push((self.timeline.name("value"), text.into()));
        }
        let name = self.timeline.name(if is_free_text { self.type_name() } else { text });
        self.timeline.instant(at, name, &args);
    }

    fn link(&mut self, Link { value, key, number, starts, message }: Link) {
        let key = if self.trace.links_are_numbered { number } else { key };
        let at = At { location: self.containers.drawn_on(self.container, self.timeline), time: self.time };
        match message.zip(self.declared.all_ranks) {
            Some((Message::Sent { to_rank, tag, bytes }, communicator)) => {
                let envelope = Envelope { communicator, peer: Some(to_rank), tag: Some(tag) };
                self.timeline.fact(at, Fact::Send { request: None, envelope, bytes, stamped_late: false });
            }
            Some((Message::Received { from_container, tag }, communicator)) => {
                let peer = self.trace.processes[self.trace.seats[from_container as usize].process].rank;
                let received = Some(Envelope { communicator, peer, tag: Some(tag) });
                self.timeline.fact(at, Fact::Complete { request: None, received });
            }
            None => {
                let name = self.name_of_link(&value);
                if starts { self.timeline.arrow_begin(at, name, key) } else { self.timeline.arrow_end(at, name, key) }
            }
        }
    }

    fn name_of_link(&mut self, value: &Named) -> Name {
        let (defined, text) = self.resolve(value);
        if let Some(&known) = defined.and_then(|value| self.declared.names.get(&value)) {
            return known;
        }
        let name = self.timeline.name(if text.contains('=') { self.type_name() } else { text });
        self.declared.names.extend(defined.map(|value| (value, name)));
        name
    }
}
