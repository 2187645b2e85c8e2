//! Makes each queue a track like a thread: it runs commands, and between them it waits.
//!
//! ```text
//! host       [ load_batch       ]^ launch
//! stream 1   [ a ]═══ for the host ═══ for b ═══[ latency ][ c ]     c is the next command of stream 1,
//! stream 2              [ b                    ]                     and depends on b
//! ```
//!
//! The threads on which Gloo runs its collectives are queues too. Whom a queue waits for is only known once its next
//! command starts, so each gap is held until then. OpenCL reports commands after they have run, and in any order. So what
//! is reported waits in a backlog, and is worked out in order of time once no module can add to the past.

mod gaps;
mod launches;
mod queue;

use super::waits::WaitInterval;
use crate::context::{Context, SyncRole};
use launches::Launches;
use queue::Queue;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use tracemill_model::{CommandRecord, Kind, PathId, Workers, limits};
use tracemill_sdk::*;

/// A command, or a host's collective.
#[derive(Clone, Copy)]
struct Start {
    at: At,
    end: Nanos,
    path: PathId,
    purpose: Purpose,
    launch: Option<u64>,
    /// When the driver says that it was enqueued.
    queued: Option<Nanos>,
}

enum Happening {
    CommandEnds { queue: Location, launch: Option<u64> },
    LaunchReturns { launch: u64, call: WaitInterval },
    WaitsForDevice(Location),
    CommandStarts(Start),
    ProcessEnds(Location),
}

impl Happening {
    /// Within one instant, what ends comes before what it lets start.
    fn precedence(&self) -> u8 {
        match self {
            Self::CommandEnds { .. } => 0,
            Self::LaunchReturns { .. } | Self::WaitsForDevice(_) => 1,
            Self::CommandStarts(_) => 2,
            Self::ProcessEnds(_) => 3,
        }
    }
}

#[derive(Default)]
struct Backlog {
    /// By time, precedence and order of reporting.
    happenings: BTreeMap<(Nanos, u8, u64), Happening>,
    reported: u64,
    /// It reaches back to the earliest of them.
    hold: Option<Hold>,
}

impl Backlog {
    fn add(&mut self, context: &mut Context, time: Nanos, happening: Happening) {
        context.diagnostics.within_limit(self.happenings.len(), limits::OPEN_THINGS, "commands in flight");
        let hold = *self.hold.get_or_insert_with(|| context.stream.holds.take(time));
        context.stream.holds.extend_to(hold, time);
        self.reported += 1;
        self.happenings.insert((time, happening.precedence(), self.reported), happening);
    }
}

/// What the queues of one process share.
#[derive(Default)]
struct Host {
    launches: Launches,
    queues: Vec<Location>,
    /// The queues of devices that started a command last, the latest first.
    recent_queues: VecDeque<Location>,
    /// The latest command of a device to have ended, with its launch.
    last_ended: Option<(At, Option<u64>)>,
    /// The thread that last waited for a device.
    driver: Option<Location>,
}

#[derive(Default)]
pub struct Queues {
    backlog: Backlog,
    hosts: FxHashMap<Location, Host>,
    queues: FxHashMap<Location, Queue>,
    /// By device, the latest end of any command that it has started.
    busy_until: FxHashMap<Location, Nanos>,
}

/// All in here only says who waits for whom.
fn is_wanted(context: &Context) -> bool {
    context.wants.waits
}

fn raise_workers(context: &mut Context, location: Location, workers: Workers) {
    let process = context.locations.process_of(location);
    if context.declared.catalog[process].workers < workers {
        context.declared.revise(process).workers = workers;
    }
}

/// OpenCL's commands have only a type.
fn purpose_of(context: &Context, command: &CommandRecord) -> Purpose {
    let kind = command.kind.map(|kind| &context.declared.catalog[kind]);
    let is_kernel = kind.is_none_or(|kind| kind.contains("KERNEL") || kind == "TASK");
    command.purpose.unwrap_or(if is_kernel && command.bytes.is_none() { Purpose::Compute } else { Purpose::Copy })
}

impl Queues {
    fn host_of(&mut self, context: &Context, location: Location) -> &mut Host {
        self.hosts.entry(context.locations.process_of(location)).or_default()
    }

    /// Gives the role of a call whose end matters.
    pub fn launch(&mut self, context: &mut Context, at: At, launch: u64) -> Option<SyncRole> {
        // A call of the runtime may be followed by one of the driver, with the same number.
        if self.host_of(context, at.location).launches.get(launch).is_some() {
            return None;
        }
        let set = context.ids.fresh_set();
        context.stream.emit(at.time, at.location, || Kind::Launch { number: launch, set });
        if !is_wanted(context) {
            return None;
        }
        self.host_of(context, at.location).launches.add(context, at, launch, set)
    }

    pub fn launch_returns(&mut self, context: &mut Context, at: At, launch: u64) {
        if let Some(call) = self.host_of(context, at.location).launches.returns(launch, at.time) {
            self.backlog.add(context, at.time, Happening::LaunchReturns { launch, call });
        }
    }

    /// `is_stated` says that the trace holds the dependency, and that it is no guess.
    pub fn depend(&mut self, context: &mut Context, at: At, launch: u64, after: u64, is_stated: bool) {
        if is_wanted(context) {
            self.host_of(context, at.location).launches.depend(launch, after, is_stated);
        }
    }

    pub fn note_driver(&mut self, context: &mut Context, at: At) {
        if is_wanted(context) {
            self.backlog.add(context, at.time, Happening::WaitsForDevice(at.location));
        }
    }

    pub fn expect_commands(&mut self, context: &mut Context, at: At, last_start: Nanos) {
        if is_wanted(context) {
            self.queue_at(context, at).last_start = last_start;
        }
    }

    /// A queue that is new has been idle since it began, as far back as that can still be said.
    fn queue_at(&mut self, context: &mut Context, at: At) -> &mut Queue {
        self.queues.entry(at.location).or_insert_with(|| {
            self.hosts.entry(context.locations.process_of(at.location)).or_default().queues.push(at.location);
            let began = context.locations[at.location].begin.unwrap_or(at.time);
            Queue::idle_since(context, at.when(began.max(context.stream.settled()).min(at.time)))
        })
    }

    pub fn command(&mut self, context: &mut Context, at: At, command: &CommandRecord) {
        // A device that only copies does none of the program's work.
        if command.purpose.is_some_and(|purpose| purpose != Purpose::Copy) {
            raise_workers(context, at.location, Workers::Devices);
        }
        if context.wants.waits {
            let path = context.declared.path(PathId::ROOT, command.state, &mut context.diagnostics);
            let CommandRecord { end, launch, queued, .. } = *command;
            self.add(context, Start { at, end, path, purpose: purpose_of(context, command), launch, queued });
        }
    }

    pub fn host_collective(&mut self, context: &mut Context, at: At, end: Nanos, launch: Option<u64>) {
        raise_workers(context, at.location, Workers::WholeProcess);
        let track = &mut context.locations[at.location];
        track.latest = track.latest.max(end);
        self.add(context, Start { at, end, path: PathId::ROOT, purpose: Purpose::Communication, launch, queued: None });
    }

    fn add(&mut self, context: &mut Context, start: Start) {
        if is_wanted(context) {
            self.queue_at(context, start.at);
            self.backlog.add(context, start.at.time, Happening::CommandStarts(start));
        }
    }

    pub fn end_process(&mut self, context: &mut Context, process: Location) {
        if let Some(end) = context.locations[process].end.filter(|_| self.hosts.contains_key(&process)) {
            self.backlog.add(context, end, Happening::ProcessEnds(process));
        }
    }

    /// Works out what happened before a time, of which nothing more can be reported.
    pub fn work_out_before(&mut self, context: &mut Context, time: Nanos) {
        self.work_out(context, Some(time));
    }

    pub fn finish(&mut self, context: &mut Context) {
        self.work_out(context, None);
    }

    fn work_out(&mut self, context: &mut Context, before: Option<Nanos>) {
        while let Some(entry) = self.backlog.happenings.first_entry() {
            let (time, ..) = *entry.key();
            if before.is_some_and(|before| time >= before) {
                break;
            }
            match entry.remove() {
                Happening::CommandStarts(start) => self.start_command(context, start),
                Happening::CommandEnds { queue, launch } => {
                    self.end_command(context, At { location: queue, time }, launch)
                }
                Happening::LaunchReturns { launch, call } => self.explain_launch(context, launch, call),
                Happening::WaitsForDevice(thread) => self.host_of(context, thread).driver = Some(thread),
                Happening::ProcessEnds(process) => self.forget_process(context, process),
            }
        }
        context.stream.holds.release(self.backlog.hold.take());
        let earliest = self.backlog.happenings.first_key_value();
        self.backlog.hold = earliest.map(|(&(time, ..), _)| context.stream.holds.take(time));
    }

    fn forget_process(&mut self, context: &mut Context, process: Location) {
        for location in self.hosts.remove(&process).unwrap_or_default().queues {
            if let Some(mut queue) = self.queues.remove(&location) {
                queue.forget_gap(context);
            }
        }
    }
}
