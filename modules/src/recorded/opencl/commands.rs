//! The commands of one process. Their times come after they have run, so each holds the timeline open.

use super::clock::{CommandTimes, DeviceClock};
use super::names;
use super::order::QueueOrder;
use crate::recorded::damage::undefined;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_sdk::*;

#[derive(Clone, Copy)]
pub struct Queue {
    pub location: Location,
    pub device: Location,
    pub in_order: bool,
}

struct InFlight {
    queue: Queue,
    call: At,
    returned: Option<Nanos>,
    has_wait_list: bool,
    hold: Hold,
    state: State,
    kind: Name,
    /// Its `cl_command_type`.
    type_code: u64,
    bytes: u64,
    /// The composite that it opens, and the command that opens the one that it closes.
    opens: Option<State>,
    closes: Option<u64>,
}

/// A command that has run, on the host's clock.
#[derive(Clone, Copy)]
struct Placed {
    at: At,
    command: Command,
}

/// The half of a composite that ended first. It has no times if its command failed.
enum Half {
    First(Option<Placed>, Hold),
    Last(Option<Nanos>),
}

#[derive(Default)]
struct Device {
    clock: DeviceClock,
    in_flight: FxHashMap<Location, u64>,
}

#[derive(Default)]
pub struct Commands {
    pub labels: FxHashMap<u64, String>,
    pub queues: FxHashMap<u64, Queue>,
    devices: FxHashMap<Location, Device>,
    in_flight: BTreeMap<u64, InFlight>,
    orders: FxHashMap<Location, QueueOrder>,
    /// By the command that opens them.
    composites: BTreeMap<u64, Half>,
    /// The state and the type's name, by label and type.
    declared: FxHashMap<(u64, u64), (State, Name)>,
}

impl Commands {
    pub fn queue_of(&self, command: u64) -> Option<Location> {
        Some(self.in_flight.get(&command)?.queue.location)
    }

    pub fn enqueue(
        &mut self,
        process: Location,
        call: At,
        [id, queue, kind, bytes, label, opens, closes]: [u64; 7],
        timeline: &mut dyn Timeline,
    ) {
        // A queue whose definition was cut off gets a device of its own, since clocks are aligned by device.
        let queue = *self.queues.entry(queue).or_insert_with(|| {
            undefined(timeline);
            let device = timeline.location(process, LocationKind::Device, "unknown");
            Queue { location: timeline.location(device, LocationKind::Queue, ""), device, in_order: false }
        });
        if self.in_flight.contains_key(&id) {
            return undefined(timeline);
        }
        let opens = (opens != 0).then(|| self.declare(opens, kind, timeline).0);
        let type_code = kind;
        let (state, kind) = self.declare(label, kind, timeline);
        let hold = timeline.hold(call);
        let closes = Some(closes).filter(|&first| first != 0);
        *self.devices.entry(queue.device).or_default().in_flight.entry(queue.location).or_default() += 1;
        timeline.fact(call, Fact::Launch { launch: id });
        let returned = None;
        let has_wait_list = false;
        self.in_flight.insert(
            id,
            InFlight { queue, call, returned, has_wait_list, hold, state, kind, type_code, bytes, opens, closes },
        );
    }

    pub fn depend(&mut self, [id, after]: [u64; 2], timeline: &mut dyn Timeline) {
        let Some(command) = self.in_flight.get_mut(&id) else { return undefined(timeline) };
        command.has_wait_list = true;
        timeline.fact(command.call, Fact::Dependency { launch: id, after });
    }

    pub fn hold_queue(&mut self, [queue, awaited]: [u64; 2]) {
        if let Some(queue) = self.queues.get(&queue) {
            self.orders.entry(queue.location).or_default().wait_for(Some(awaited).filter(|&command| command != 0));
        }
    }

    fn declare(&mut self, label: u64, kind: u64, timeline: &mut dyn Timeline) -> (State, Name) {
        *self.declared.entry((label, kind)).or_insert_with(|| {
            let kind = names::command_type(kind);
            let text = self.labels.get(&label);
            if label != 0 && text.is_none() {
                undefined(timeline);
            }
            (timeline.state(&StateSpec::new(text.map_or(&*kind, |text| text), Class::Work)), timeline.name(&kind))
        })
    }

    pub fn call_returned(&mut self, at: At, [id, accepted]: [u64; 2], timeline: &mut dyn Timeline) {
        if accepted == 0 {
            if let Some(rejected) = self.take(id) {
                timeline.release(rejected.hold);
            }
        } else if let Some(command) = self.in_flight.get_mut(&id).filter(|command| command.returned.is_none()) {
            command.returned = Some(at.time);
            let (name, key) = arrow(id, command, timeline);
            timeline.arrow_begin(command.call, name, key);
            let order = self.orders.entry(command.queue.location).or_default();
            for after in order.enqueue(id, command.type_code, command.has_wait_list, command.queue.in_order) {
                timeline.fact(command.call, Fact::Dependency { launch: id, after });
            }
        }
    }

    fn take(&mut self, id: u64) -> Option<InFlight> {
        let command = self.in_flight.remove(&id)?;
        self.orders.get_mut(&command.queue.location).into_iter().for_each(|order| order.forget(id));
        let in_flight = &mut self.devices.get_mut(&command.queue.device)?.in_flight;
        let left = in_flight.remove(&command.queue.location)? - 1;
        in_flight.extend((left > 0).then_some((command.queue.location, left)));
        Some(command)
    }

    pub fn complete(&mut self, time: Nanos, [id, queued, submit, start, end]: [u64; 5], timeline: &mut dyn Timeline) {
        let Some(flight) = self.take(id) else { return undefined(timeline) };
        let Queue { location, device, in_order } = flight.queue;
        let device = self.devices.entry(device).or_default();
        let alone = device.in_flight.keys().all(|&busy| in_order && busy == location);
        let call_began = flight.call.time;
        let call_returned = flight.returned.unwrap_or(time);
        let times = CommandTimes { call_began, call_returned, seen_complete: time, queued, start, end };
        let offset = device.clock.offset(&times, alone);
        let on_host = |time: Nanos| (i128::from(time) + offset).clamp(0, Nanos::MAX.into()) as Nanos;

        let mut command = Command::new(flight.state, on_host(end));
        command.queued = (queued != 0).then(|| on_host(queued));
        command.submit = (submit != 0).then(|| on_host(submit));
        command.kind = Some(flight.kind);
        command.device_start = Some(start);
        command.launch = Some(id);
        command.bytes = Some(flight.bytes).filter(|&bytes| bytes > 0);
        let at = At { location, time: on_host(start) };
        if flight.opens.is_some() || flight.closes.is_some() {
            // A composite takes its place in the statistics, but it is still drawn.
            let span = timeline.span_begin(at, flight.state, &[]);
            timeline.span_end(command.end, span);
        } else {
            timeline.fact(at, Fact::Command(command));
        }
        self.retire(id, &flight, at, Some(Placed { at, command }), timeline);
    }

    pub fn fail(&mut self, time: Nanos, id: u64, timeline: &mut dyn Timeline) {
        let Some(flight) = self.take(id) else { return undefined(timeline) };
        timeline.anomaly(
            "command_without_times",
            "A command failed, or had not finished when its process ended. It has no times, and is in no statistic.",
        );
        let at = At { location: flight.queue.location, time };
        let name = timeline.name("Command without times");
        timeline.instant(at, name, &[]);
        self.retire(id, &flight, at, None, timeline);
    }

    /// Gives up on all that is still in flight.
    pub fn abandon(&mut self, time: Nanos, timeline: &mut dyn Timeline) {
        for id in self.in_flight.keys().copied().collect::<Vec<_>>() {
            self.fail(time, id, timeline);
        }
        for half in std::mem::take(&mut self.composites).into_values() {
            broken_composite(timeline);
            if let Half::First(_, hold) = half {
                timeline.release(hold);
            }
        }
    }

    fn retire(&mut self, id: u64, flight: &InFlight, at: At, placed: Option<Placed>, timeline: &mut dyn Timeline) {
        if flight.returned.is_some() {
            let (name, key) = arrow(id, flight, timeline);
            timeline.arrow_end(at, name, key);
        }
        if let Some(state) = flight.opens {
            let kind = Some(timeline.name("COMPOSITE"));
            let first = placed.map(|mut first| {
                first.command.state = state;
                first.command.kind = kind;
                first.command.bytes = None;
                first
            });
            self.add_half(id, Half::First(first, timeline.hold(flight.call)), timeline);
        }
        if let Some(first) = flight.closes {
            self.add_half(first, Half::Last(placed.map(|last| last.command.end)), timeline);
        }
        timeline.release(flight.hold);
    }

    fn add_half(&mut self, key: u64, half: Half, timeline: &mut dyn Timeline) {
        match (self.composites.remove(&key), half) {
            (Some(Half::First(first, hold)), Half::Last(end)) | (Some(Half::Last(end)), Half::First(first, hold)) => {
                match first.zip(end) {
                    Some((Placed { at, mut command }, end)) => {
                        command.end = end;
                        timeline.fact(at, Fact::Command(command));
                    }
                    None => broken_composite(timeline),
                }
                timeline.release(hold);
            }
            (replaced, half) => {
                if let Some(Half::First(_, hold)) = replaced {
                    timeline.release(hold);
                }
                self.composites.insert(key, half);
            }
        }
    }
}

/// Keys are matched across the run, so the queue's location is part of this one.
fn arrow(id: u64, command: &InFlight, timeline: &mut dyn Timeline) -> (Name, u64) {
    (timeline.name("enqueue"), (command.queue.location.index() as u64) << 40 ^ id)
}

fn broken_composite(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "composite_without_times",
        "One of a composite's two commands has no times, so all three are in no statistic.",
    );
}
