//! Hands each fact to the part that matches its kind of synchronisation.
//!
//! Times in here are the timeline's.

use crate::context::{Context, SyncRole};
use crate::log::Log;
use crate::process::communication::{
    self, Call, CommandPart, Entry, EntrySink, OpenCall, Outgoing, OwnCollectives, OwnMessages, Tip, Wake, Woken,
};
use crate::process::rendezvous::Part;
use crate::process::stacks::FrameListener;
use crate::process::{Barriers, Finalize, Locks, Queues, Signals, Tasks, Teams, samples, waits};
use tracemill_model::{Awaited, CommandRecord, Coupling, Culprit, Kind, Link, WaitKind};
use tracemill_sdk::{At, CollectivePart, Fact, Location, LocationKind, Name, Nanos};

pub struct Synchronisation<'a> {
    messages: OwnMessages,
    collectives: OwnCollectives,
    barriers: Barriers,
    teams: Teams,
    tasks: Tasks,
    locks: Locks,
    signals: Signals,
    finalize: Finalize,
    pub queues: Queues,
    pub open_calls: Vec<OpenCall>,
    pub log: Log<'a>,
}

impl<'a> Synchronisation<'a> {
    pub fn new(log: Log<'a>) -> Self {
        Self {
            messages: OwnMessages::default(),
            collectives: OwnCollectives::default(),
            barriers: Barriers::default(),
            teams: Teams::default(),
            tasks: Tasks::default(),
            locks: Locks::default(),
            signals: Signals::default(),
            finalize: Finalize::default(),
            queues: Queues::default(),
            open_calls: Vec::new(),
            log,
        }
    }

    pub fn arrow_tip(&mut self, context: &mut Context, at: At, name: Name, key: u64, begins: bool) {
        if context.knows_name(name) {
            let process = context.locations.process_of(at.location);
            self.log.take(context, process, Entry::Arrow(Tip { at, name, key, begins }));
        }
    }

    pub fn command(&mut self, context: &mut Context, at: At, command: &CommandRecord) {
        self.queues.command(context, at, command);
        if let Some(collective) = command.part {
            self.take_part(context, at, command.end, collective, Coupling::AllMembers);
        }
    }

    /// Tells the matcher of a command's part in a collective.
    pub fn take_part(
        &mut self,
        context: &mut Context,
        at: At,
        end: Nanos,
        collective: CollectivePart,
        coupling: Coupling,
    ) {
        let rooted = if let Coupling::Rooted(operation) = coupling { Some(operation) } else { None };
        if context.wants.launches && !matches!(coupling, Coupling::EndsOnly) {
            context.stream.emit(at.time, at.location, || Kind::Part { part: collective, rooted, end });
        }
        let is_kernel = context.declared.catalog[at.location].kind != LocationKind::Thread;
        let part = Part::lasting_until(context, at, end);
        let process = context.locations.process_of(at.location);
        self.log.take(context, process, Entry::Command(CommandPart { collective, coupling, is_kernel, part }));
    }

    /// A wait from `since` until `at` that no waiting state marks.
    pub fn waited(&mut self, context: &mut Context, since: Nanos, at: At, awaited: Awaited) {
        context.locations[at.location].waiting_since = Some(since);
        let mut wait_for = |kind, culprit| {
            if let Some(interval) = waits::interval(context, at) {
                waits::close_interval(context, interval, at.time, kind, culprit);
            }
        };
        match awaited {
            Awaited::Thread(thread) => wait_for(WaitKind::HandOff, Culprit::Location(thread)),
            Awaited::UnpairedMessage => wait_for(WaitKind::LateSender, Culprit::Unknown),
            Awaited::Request(request) => self.messages.complete(context, &mut self.log, at, Some(request), &None),
        }
        context.locations[at.location].waiting_since = None;
    }

    /// The commonest facts each jump to a function of their own.
    #[inline(always)]
    pub fn report(&mut self, context: &mut Context, at: At, fact: &Fact) {
        match *fact {
            Fact::TeamBegin { team, size } => self.teams.begin(context, at, team, size),
            Fact::TeamEnd { team } => self.teams.end(context, at, team),
            Fact::LockWait { lock, kind } => self.locks.wait(context, at, lock, kind),
            Fact::LockAcquire { lock, kind } => self.locks.acquire(context, at, lock, kind),
            Fact::LockRelease { lock, kind } => self.locks.release(context, at, lock, kind),
            Fact::Idle { primary } if !context.wants.waits && primary.index() < context.locations.count() => {}
            Fact::Send { .. } => self.send(context, at, fact),
            Fact::Post { request, ref envelope } => self.messages.post(context, &mut self.log, at, request, envelope),
            Fact::Complete { request: Some(request), .. }
                if self.collectives.complete(context, &mut self.log, at, request) => {}
            Fact::Complete { request, ref received } => {
                self.messages.complete(context, &mut self.log, at, request, received)
            }
            Fact::Collective { .. } => self.enter_collective(context, at, fact),
            Fact::CalledFrom { stack } => samples::called_from(context, at, stack),
            Fact::AtLine { file, line } => samples::at_line(context, at, file, line),
            _ => self.report_rarer(context, at, fact),
        }
    }

    #[inline(never)]
    fn send(&mut self, context: &mut Context, at: At, fact: &Fact) {
        let Fact::Send { request, envelope, bytes, stamped_late } = *fact else { return };
        let send = Outgoing { request, envelope, bytes, stamped_late };
        if let Some(role) = self.messages.send(context, &mut self.log, at, send) {
            self.set_role(context, at, role);
        }
    }

    #[inline(never)]
    fn enter_collective(&mut self, context: &mut Context, at: At, fact: &Fact) {
        let Fact::Collective { communicator, operation, root, bytes } = *fact else { return };
        self.set_role(context, at, SyncRole::None);
        let call = Call { communicator, operation, root, bytes, is_finished: true };
        if let Some(kept) = self.collectives.enter(context, at, call) {
            self.set_role(context, at, SyncRole::Collective(kept));
        }
    }

    #[inline(never)]
    fn report_rarer(&mut self, context: &mut Context, at: At, fact: &Fact) {
        match *fact {
            Fact::Fork { team, region } => self.teams.fork(context, at, team, region),
            Fact::Join { team } => {
                if let Some(set) = self.teams.join(context, at, team) {
                    self.barriers.end_team(context, set);
                }
            }
            Fact::Idle { primary } if !context.knows_location(primary) || primary == at.location => {}
            Fact::LockName { lock, kind, name } => self.locks.name(context, at, lock, kind, name),
            Fact::LockContended { lock, kind } => self.locks.contend(context, at, lock, kind),
            Fact::LockHeld { lock, kind } => self.locks.was_held(context, at, lock, kind),
            Fact::Initialized => self.finalize.initialized(context, at),
            Fact::Finalizing => self.finalize.finalizing(context, at),
            Fact::Sample { stack } => samples::sample(context, at, stack),
            Fact::InKernel { stack, time, page_faults } => samples::in_kernel(context, at, stack, time, page_faults),
            Fact::AllowedCpus { list } => samples::allowed_cpus(context, at, list),
            Fact::PeakMemory { bytes } => samples::peak_memory(context, at, bytes),
            Fact::Blocked { stack, time } => samples::blocked(context, at, stack, time),
            Fact::Usage(usage) => samples::usage(context, at, usage),
            Fact::Stopwatch { running } => context.stream.emit(at.time, at.location, || Kind::Stopwatch { running }),
            Fact::Cancel { request } if self.collectives.complete(context, &mut self.log, at, request) => {}
            Fact::Cancel { request } => self.messages.cancel(context, &mut self.log, at, request),
            Fact::CollectiveStart { request, communicator, operation, root, bytes } => {
                let call = Call { communicator, operation, root, bytes, is_finished: true };
                self.collectives.start(context, &mut self.log, at, request, call);
            }
            Fact::ThreadCreate { thread } => self.signals.create_thread(context, at, thread),
            Fact::ThreadBegin { thread } => self.signals.begin_thread(context, at, thread),
            Fact::DeviceWait { device } if !context.knows_location(device) => {}
            Fact::HostCollective { end, launch, part } => {
                let end = context.locations.time_on(at.location, end).max(at.time);
                self.queues.host_collective(context, at, end, launch);
                if let Some(collective) = part {
                    self.take_part(context, at, end, collective, Coupling::AllMembers);
                }
            }
            Fact::Step { number, end } if context.wants.launches => {
                let end = context.locations.time_on(at.location, end).max(at.time);
                context.stream.emit(at.time, at.location, || Kind::Step { number, end });
            }
            Fact::Launch { launch } if context.wants.launches => {
                if let Some(role) = self.queues.launch(context, at, launch) {
                    self.set_role(context, at, role);
                }
            }
            // The rest only says who waits for whom.
            _ if !context.wants.waits => {}
            Fact::Idle { primary } => {
                let may_block = samples::cannot_block(context, at.location);
                self.set_role(context, at, SyncRole::Idle { primary, may_block });
                waits::wait_from_start(context, at, WaitKind::SerialIdleness, Culprit::Location(primary));
            }
            Fact::TeamBarrier { team } => {
                if let Some(arrival) = self.teams.arrive(context, at, team) {
                    let role = self.barriers.enter_team(context, at, arrival);
                    self.set_role(context, at, role);
                }
            }
            Fact::Barrier { object } => {
                let role = self.barriers.enter_open(context, at, object);
                self.set_role(context, at, role);
            }
            Fact::Dependency { launch, after } => self.queues.depend(context, at, launch, after, true),
            Fact::Found { envelope } => self.messages.found(context, &mut self.log, at, envelope),
            Fact::ThreadJoin { thread } => self.signals.join_thread(context, at, thread),
            Fact::Signal { object, broadcast } => self.signals.signal(context, at, object, broadcast),
            Fact::Woken { object } => self.signals.wake(context, at, object),
            Fact::SharedSignal { object, until } => {
                waits::precede(context, at, waits::set_of_shared(object));
                let until = context.locations.time_on(at.location, until).max(at.time);
                let process = context.locations.process_of(at.location);
                self.log.take(context, process, Entry::Wake(Wake { at, object, until }));
            }
            Fact::SharedWoken { object, by_latest } => {
                let interval = waits::interval(context, at);
                let process = context.locations.process_of(at.location);
                self.log.take(context, process, Entry::Woken(Woken { object, by_latest, interval }));
            }
            Fact::Neighbour { communicator, rank } => {
                self.collectives.name_neighbour(context, &mut self.log, at, communicator, rank)
            }
            Fact::ProcessCreate { parent } => waits::precede(context, at, waits::set_of_births(parent)),
            Fact::ProcessBegin { parent } => waits::follow(context, at, waits::set_of_births(parent), Link::Creation),
            Fact::TaskCreate { task } => {
                self.tasks.create(context, at, task, self.teams.set_around(context, at.location))
            }
            Fact::TaskBegin { task } => self.tasks.begin(context, at, task, &mut self.teams.sets),
            Fact::TaskEnd { finished } => self.tasks.end(context, at, finished, &mut self.teams.sets),
            Fact::TaskWait { descendants } => self.tasks.wait(context, at, descendants),
            Fact::DeviceWait { device } => {
                self.queues.note_driver(context, at);
                waits::wait_from_start(context, at, WaitKind::Device, Culprit::Set(waits::set_of_device(device)))
            }
            _ => {}
        }
    }

    /// Gives the top frame a new role, which ends its old one. With no frame, the new one ends at once.
    #[inline(always)]
    fn set_role(&mut self, context: &mut Context, at: At, role: SyncRole) {
        if context.locations.top_mut(at.location).is_some_and(|top| !matches!(top.role, SyncRole::None)) {
            self.end_role_of_top(context, at);
        }
        match context.locations.top_mut(at.location) {
            Some(top) => top.role = role,
            None => self.end_role(context, at, role),
        }
    }

    #[inline(never)]
    fn end_role_of_top(&mut self, context: &mut Context, at: At) {
        if let Some(top) = context.locations.top_mut(at.location) {
            let role = std::mem::replace(&mut top.role, SyncRole::None);
            self.end_role(context, at, role);
        }
    }

    #[inline(always)]
    fn end_role(&mut self, context: &mut Context, at: At, role: SyncRole) {
        match role {
            SyncRole::None => {}
            SyncRole::Lock(lock) => _ = self.locks.stop_waiting(context, at.location, lock),
            SyncRole::BlockingSend { ordinal, to } => {
                let posted = context.locations.call_start(at);
                OwnMessages::end_send(context, &mut self.log, at, (ordinal, to), posted);
            }
            SyncRole::Collective(kept) => self.collectives.leave(context, &mut self.log, at, kept),
            SyncRole::Barrier { id, part } => self.barriers.leave(context, at, id, part),
            SyncRole::Launch(launch) => self.queues.launch_returns(context, at, launch),
            // From the fork on, the worker is waking up and no longer waits.
            SyncRole::Idle { primary, may_block } => {
                if may_block {
                    samples::may_block_from(context, at);
                }
                let start = context.locations.top_mut(at.location).map_or(0, |top| top.start);
                let fork = self.teams.open_fork_of(primary).filter(|fork| (start..=at.time).contains(fork));
                waits::end_open_wait(context, at.when(fork.unwrap_or(at.time)));
            }
        }
    }

    #[inline(never)]
    fn end_waits_of_top(context: &mut Context, at: At) {
        waits::end_open_wait(context, at);
        if context.locations.top_mut(at.location).is_some_and(|top| !top.explained)
            && let Some(interval) = waits::interval(context, at)
        {
            waits::close_interval(context, interval, at.time, WaitKind::Unknown, Culprit::Unknown);
        }
        let hold = context.locations.top_mut(at.location).and_then(|top| top.hold.take());
        context.stream.holds.release(hold);
    }

    /// Called before the stack of a location that ends is closed.
    pub fn note_unfinished(&mut self, context: &mut Context, at: At) {
        self.messages.tell_post(context, &mut self.log, context.locations.process_of(at.location));
        if let Some(SyncRole::Collective(kept)) = context.locations.top_mut(at.location).map(|top| top.role) {
            self.collectives.mark_unfinished(kept);
        }
        if context.wants.waits {
            let Self { messages, collectives, log, .. } = self;
            self.open_calls.extend(communication::open_call(context, log, at, messages, collectives));
        }
    }

    pub fn end_location(&mut self, context: &mut Context, at: At) {
        self.finalize.end_location(context, at);
        if context.locations[at.location].alive && context.declared.catalog[at.location].creator.is_some() {
            waits::precede(context, at, waits::set_of_thread_end(at.location));
        }
        self.locks.release_all(context, at);
        self.tasks.end_all(context, at, &mut self.teams.sets);
        for set in self.teams.end_location(context, at) {
            self.barriers.end_team(context, set);
        }
    }

    pub fn end_process(&mut self, context: &mut Context, process: Location) {
        self.collectives.end_process(context, &mut self.log, process);
        self.queues.end_process(context, process);
    }
}

impl FrameListener for Synchronisation<'_> {
    #[inline(always)]
    fn frame_ends(&mut self, context: &mut Context, at: At) {
        self.end_role_of_top(context, at);
        if context.wants.waits {
            Self::end_waits_of_top(context, at);
        }
    }
}
