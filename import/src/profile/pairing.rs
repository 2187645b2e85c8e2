//! Joins the begins and ends of one file, and the points of its flows, by sorting them by a key and then by time.

use super::{Event, MOST_ARGUMENTS, Profiles, Text, TrackKind, What};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};
use tracemill_spill::{SortKey, Sortable};

const STRAY_END: Anomaly = Anomaly {
    kind: "stray_end",
    advice: "A slice ends that never began, and the end was ignored. It probably began before the recording did.",
};
const UNENDED: Anomaly = Anomaly {
    kind: "unended_slice",
    advice: "A slice begins and never ends, and was closed at the last event of its file. The recording probably stopped inside it.",
};
const LONE_FLOW: Anomaly =
    Anomaly { kind: "lone_flow", advice: "A flow has only one point in its file, and is not drawn." };
/// How far down a stack an end looks for the slice that it names.
const SEARCHED_FRAMES: usize = 64;

/// The bytes of the arguments of the slices that are open on one stack.
const OPEN_ARGUMENT_BYTES: usize = 64 << 20;

/// Ids may be numbers or strings of any length, and are only ever compared.
pub fn key_of(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum FlowStep {
    Start,
    Through,
    Finish,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Closes {
    Innermost,
    ItsName,
    ItsNameOrInnermost,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Edge {
    Begin,
    End(Closes),
    Flow(FlowStep),
    /// A producer and any number of consumers, any of which may be alone.
    Produces,
    Consumes,
    /// A call, and a command of its correlation id. Either is often alone at the edges of a profile.
    Launch,
    /// `collective` is the command's position among those of its process.
    Launched {
        collective: Option<u32>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Half {
    event: Event,
    key: u64,
    edge: Edge,
}

impl Sortable for Half {
    fn key(&self) -> SortKey {
        (self.key as i64, self.event.time, self.event.position)
    }

    fn heap_bytes(&self) -> usize {
        self.event.heap_bytes()
    }
}

/// How many there are, and the position of the first in the file.
#[derive(Default)]
struct Faults(u64, u64);

impl Faults {
    fn add(&mut self, event: &Event) {
        self.1 = if self.0 == 0 { event.position } else { self.1.min(event.position) };
        self.0 += 1;
    }
}

/// Pairs the halves of one key after another.
#[derive(Default)]
struct Pairer {
    key: u64,
    open: Vec<Event>,
    open_bytes: usize,
    flow: Option<(Event, FlowStep)>,
    launch: Option<Event>,
    last_time: i64,
    stray_ends: Faults,
    unended: Faults,
    lone_flows: Faults,
}

impl Pairer {
    fn add(&mut self, Half { event, key, edge }: Half, profiles: &mut Profiles) {
        if std::mem::replace(&mut self.key, key) != key {
            self.end_key(profiles);
        }
        match edge {
            Edge::Begin => {
                self.open_bytes += event.heap_bytes();
                self.open.push(event);
                profiles.limit(self.open.len(), limits::STACK_DEPTH, "frames in a stack");
                profiles.limit(self.open_bytes, OPEN_ARGUMENT_BYTES, "bytes in the arguments of a stack");
            }
            Edge::End(closes) => self.close(event, closes, profiles),
            Edge::Flow(step) => self.follow_flow(event, step, profiles),
            Edge::Launch => drop(self.launch.get_or_insert(event)),
            Edge::Produces => self.launch = Some(event),
            Edge::Consumes => {
                if let Some(producer) = self.launch.as_ref().filter(|producer| producer.track != event.track) {
                    profiles.hand_over(producer, &event);
                }
            }
            Edge::Launched { collective } => {
                if let Some(launch) = self.launch.take() {
                    if let Some(position) = collective {
                        let process = profiles.track(event.track).process;
                        profiles.processes[process].collectives[position as usize].launched = Some(launch.time);
                    }
                    let name = profiles.text("launch");
                    profiles.add_arrow(name, &launch, &event);
                }
            }
        }
    }

    fn close(&mut self, end: Event, closes: Closes, profiles: &mut Profiles) {
        let named = || self.open.iter().rev().take(SEARCHED_FRAMES).position(|begin| begin.name == end.name);
        let depth = match closes {
            Closes::Innermost => Some(0),
            Closes::ItsName => named(),
            Closes::ItsNameOrInnermost => named().or(Some(0)),
        };
        let Some(position) = depth.and_then(|depth| self.open.len().checked_sub(depth + 1)) else {
            return self.stray_ends.add(&end);
        };
        let mut slice = self.open.remove(position);
        self.open_bytes -= slice.heap_bytes();
        slice.end = end.time;
        slice.arguments.retain(|own| end.arguments.iter().all(|later| later.0 != own.0));
        slice.arguments.extend(end.arguments);
        slice.arguments.truncate(MOST_ARGUMENTS);
        profiles.add_paired(slice);
    }

    fn follow_flow(&mut self, point: Event, step: FlowStep, profiles: &mut Profiles) {
        match (self.flow.take(), step) {
            (Some((lone, FlowStep::Start)), FlowStep::Start) => self.lone_flows.add(&lone),
            (None, FlowStep::Finish) => self.lone_flows.add(&point),
            (Some((from, _)), FlowStep::Finish) if profiles.restore_arrow(&from, &point) => {}
            (Some((from, _)), FlowStep::Through | FlowStep::Finish) => profiles.add_arrow(from.name, &from, &point),
            _ => {}
        }
        self.flow = (step != FlowStep::Finish).then_some((point, step));
    }

    fn end_key(&mut self, profiles: &mut Profiles) {
        for begin in self.open.drain(..) {
            self.unended.add(&begin);
            profiles.add_paired(Event { end: self.last_time, ..begin });
        }
        if let Some((lone, FlowStep::Start)) = self.flow.take() {
            self.lone_flows.add(&lone);
        }
        self.open_bytes = 0;
        self.launch = None;
    }
}

impl Profiles {
    /// The halves of one key are one stack, or one flow.
    pub(crate) fn add_half(&mut self, event: Event, key: u64, edge: Edge) {
        self.latest_half = self.latest_half.max(Some(event.time));
        let outcome = self.halves.push(0, Half { event, key, edge });
        self.note_failure(outcome);
    }

    pub(super) fn pair_halves(&mut self, file: &InputFile, first_process: usize) -> Result<(), ReadError> {
        let failed = |error| file.error(Place::WholeFile, error);
        let ends = self.processes[first_process..].iter().filter_map(|process| Some(process.extent?.1));
        let last_time = ends.chain(self.latest_half).max().unwrap_or(0);
        let mut pairer = Pairer { last_time, ..Pairer::default() };
        // A launch or a command that is itself made of halves adds more, for a second round.
        while self.latest_half.take().is_some() {
            let mut halves = std::mem::take(&mut self.halves);
            halves.finish().map_err(failed)?;
            let mut halves = halves.read(0);
            while let Some(half) = halves.pop().map_err(failed)? {
                let place = Place::Byte(half.event.position);
                pairer.add(half, self);
                self.check(file, place)?;
            }
            pairer.end_key(self);
        }
        for (anomaly, Faults(count, first)) in
            [(STRAY_END, pairer.stray_ends), (UNENDED, pairer.unended), (LONE_FLOW, pairer.lone_flows)]
        {
            self.anomalies.record(anomaly, count, file.name(), Place::Byte(first));
        }
        Ok(())
    }

    fn add_paired(&mut self, mut slice: Event) {
        let process = self.track(slice.track).process;
        if self.processes[process].is_own {
            self.restore_command(&mut slice);
        }
        self.add(slice);
    }

    fn hand_over(&mut self, producer: &Event, consumer: &Event) {
        self.add_arrow(producer.name, producer, consumer);
        if [producer, consumer].iter().all(|own| self.track(own.track).kind == TrackKind::Thread) {
            self.add(Event { track: consumer.track, ..producer.point(What::HandedWork { by: producer.track }) });
        }
    }

    fn add_arrow(&mut self, name: Text, from: &Event, to: &Event) {
        self.arrows += 1;
        for (tip, begins) in [(from, true), (to, false)] {
            self.add(Event { name, ..tip.point(What::Arrow { key: self.arrows, begins }) });
        }
    }
}
