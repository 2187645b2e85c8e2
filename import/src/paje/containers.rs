//! What the containers of one process are in the timeline, and their stacks.

use super::Trace;
use rustc_hash::FxHashMap;
use tracemill_formats::shared::own_names;
use tracemill_model::ImportTimeline;
use tracemill_sdk::{At, Location, LocationKind, Nanos, Span, State};

pub enum Frame {
    /// A state that was set lasts until the next, so it is no fault if it never ends.
    State {
        state: State,
        set: bool,
    },
    Span(Span),
}

pub struct Stack {
    pub location: Location,
    pub frames: Vec<Frame>,
}

struct Placement {
    location: Location,
    /// Where its states go: for a process, that is a thread made for them.
    drawn_on: Option<Location>,
    /// It is not a process or a lane, which end with other things.
    ends: bool,
    destroyed: bool,
    /// Those in the same process.
    children: Vec<usize>,
    state_types: Vec<usize>,
}

pub struct Containers<'a> {
    trace: &'a Trace,
    /// By the position of a container's seat.
    placements: Vec<Placement>,
    /// By container and state type.
    stacks: FxHashMap<(usize, usize), Stack>,
}

impl<'a> Containers<'a> {
    pub(super) fn new(trace: &'a Trace, process: usize, own: Location, timeline: &mut dyn ImportTimeline) -> Self {
        let (model, family) = (&trace.model, &trace.families[process]);
        let mut by_name = FxHashMap::<&str, Location>::default();
        let mut all = Self { trace, placements: Vec::new(), stacks: FxHashMap::default() };
        for &index in &family.containers {
            let container = &model.containers[index];
            let parent = container.parent.filter(|&parent| trace.seats[parent].process == process);
            let is_lane = trace.ours && model.type_name(index) == "Lane";
            let lane_owner = by_name.get(own_names::lane_owner(&container.name)).copied().filter(|_| is_lane);
            let is_process = index == family.of_process;
            let shared = if is_process { Some(own) } else { lane_owner };
            let location = shared.unwrap_or_else(|| {
                let kind = match model.type_name(index) {
                    "Queue" => LocationKind::Queue,
                    "Device" => LocationKind::Device,
                    _ if container.used || model.types[container.of_type].has_states => LocationKind::Thread,
                    _ => LocationKind::Device,
                };
                let label = if trace.ours { own_names::label(&container.name) } else { &container.name };
                let within_process = parent.filter(|&parent| model.process_of(parent).is_some());
                timeline.location(within_process.map_or(own, |parent| all.location(parent)), kind, label)
            });
            by_name.insert(&container.name, location);
            all.placements.push(Placement {
                location,
                drawn_on: (trace.ours || !is_process).then_some(location),
                ends: shared.is_none(),
                destroyed: false,
                children: Vec::new(),
                state_types: Vec::new(),
            });
            if let Some(parent) = parent {
                all.placement(parent).children.push(index);
            }
        }
        all
    }

    fn placement(&mut self, container: usize) -> &mut Placement {
        &mut self.placements[self.trace.seats[container].position]
    }

    pub fn location(&mut self, container: usize) -> Location {
        self.placement(container).location
    }

    pub fn is_destroyed(&mut self, container: usize) -> bool {
        self.placement(container).destroyed
    }

    pub fn drawn_on(&mut self, container: usize, timeline: &mut dyn ImportTimeline) -> Location {
        let name = &self.trace.model.containers[container].name;
        let placement = self.placement(container);
        *placement.drawn_on.get_or_insert_with(|| timeline.location(placement.location, LocationKind::Thread, name))
    }

    /// Each state type has a stack of its own, so all but a container's first need another thread.
    pub fn stack(&mut self, container: usize, of_type: usize, timeline: &mut dyn ImportTimeline) -> &mut Stack {
        let mut location = self.drawn_on(container, timeline);
        self.stacks.entry((container, of_type)).or_insert_with(|| {
            let placement = &mut self.placements[self.trace.seats[container].position];
            let model = &self.trace.model;
            if !placement.state_types.is_empty() {
                let label = format!("{}: {}", model.containers[container].name, model.types[of_type].name);
                location = timeline.location(placement.location, LocationKind::Thread, &label);
            }
            placement.state_types.push(of_type);
            Stack { location, frames: Vec::new() }
        })
    }

    pub fn destroy(&mut self, container: usize, time: Nanos, timeline: &mut dyn ImportTimeline) {
        let ours = self.trace.ours;
        let mut subtree = vec![container];
        let mut next = 0;
        while let Some(&container) = subtree.get(next) {
            let is_leaf = container != 0 && !self.trace.model.containers[container].has_children;
            let placement = self.placement(container);
            // One that had no events appears only now, so that it takes no other's number.
            let is_lane = ours && !placement.ends;
            if is_leaf && !placement.destroyed && !is_lane {
                timeline.begin_location(At { location: placement.location, time });
            }
            subtree.append(&mut placement.children);
            next += 1;
        }
        for container in subtree.into_iter().rev() {
            let placement = &mut self.placements[self.trace.seats[container].position];
            for of_type in placement.state_types.drain(..) {
                if let Some(Stack { location, frames }) = self.stacks.remove(&(container, of_type))
                    && let [Frame::State { state, set: true }] = frames[..]
                {
                    timeline.leave(At { location, time }, state);
                }
            }
            let own = placement.drawn_on.filter(|&location| placement.ends || location != placement.location);
            if let Some(location) = own.filter(|_| !placement.destroyed) {
                timeline.end_location(At { location, time });
            }
            placement.destroyed = true;
        }
    }
}
