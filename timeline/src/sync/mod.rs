//! Matches the two sides of each synchronisation, and says who waits for whom.
//!
//! Times in here are the timeline's.

mod barriers;
mod collectives;
mod instance;
mod locks;
mod meeting;
mod messages;
mod signals;
mod tasks;
mod teams;
mod waits;

pub use messages::NeverMatched;
pub use teams::Membership;
pub use waits::gate_of_device;

use super::ledger::Ledger;
use tracemill_model::{Culprit, Kind, LockId, WaitKind};
use tracemill_sdk::{At, Communicator, Fact, Location};

/// What must be true of two processes' clocks: `earlier` is not after `later`. The locations are
/// processes.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub earlier: At,
    pub later: At,
    /// It stands for many pairs of a collective, which other clocks might choose differently from.
    pub one_of_many: bool,
}

/// Gathers the constraints of a pass.
pub trait Witness {
    fn observe(&mut self, constraint: Constraint);
}

/// What has to be told when a frame ends.
#[derive(Clone, Copy)]
pub enum Tie {
    None,
    Lock(LockId),
    BlockingSend(u64),
    Collective { communicator: Communicator, instance: u32, part: u32 },
    Barrier { id: u64, part: u32 },
    Idle(Location),
}

pub struct Matchers<'a> {
    messages: messages::Messages<'a>,
    collectives: collectives::Collectives,
    barriers: barriers::Barriers,
    teams: teams::Teams,
    tasks: tasks::Tasks,
    locks: locks::Locks,
    signals: signals::Signals,
    witness: Testimony<'a>,
}

/// The witness of a pass, if it has one.
struct Testimony<'a>(Option<&'a mut dyn Witness>);

impl Testimony<'_> {
    fn is_present(&self) -> bool {
        self.0.is_some()
    }

    fn observe(&mut self, ledger: &Ledger, earlier: At, later: At, one_of_many: bool) {
        let Some(witness) = &mut self.0 else { return };
        let [earlier, later] = [earlier, later].map(|at| at.on(ledger.process_of(at.location)));
        if earlier.location != later.location {
            witness.observe(Constraint { earlier, later, one_of_many });
        }
    }
}

impl<'a> Matchers<'a> {
    pub fn new(witness: Option<&'a mut dyn Witness>, never_matched: &'a NeverMatched) -> Self {
        Self {
            messages: messages::Messages::new(never_matched),
            collectives: collectives::Collectives::default(),
            barriers: barriers::Barriers::default(),
            teams: teams::Teams::default(),
            tasks: tasks::Tasks::default(),
            locks: locks::Locks::default(),
            signals: signals::Signals::default(),
            witness: Testimony(witness),
        }
    }

    /// The commonest facts each jump to a function of their own.
    #[inline(always)]
    pub fn report(&mut self, ledger: &mut Ledger, at: At, fact: &Fact) {
        match *fact {
            Fact::TeamBegin { team, size } => self.teams.begin(ledger, at, team, size),
            Fact::TeamEnd { team } => self.teams.end(ledger, at, team),
            Fact::LockWait { lock, kind } => self.locks.wait(ledger, at, lock, kind),
            Fact::LockAcquire { lock, kind } => self.locks.acquire(ledger, at, lock, kind),
            Fact::LockRelease { lock, kind } => self.locks.release(ledger, at, lock, kind),
            Fact::Idle { primary } if !ledger.wants.waits && primary.index() < ledger.tracks.len() => {}
            _ => self.report_rarer(ledger, at, fact),
        }
    }

    #[inline(never)]
    fn report_rarer(&mut self, ledger: &mut Ledger, at: At, fact: &Fact) {
        match *fact {
            Fact::Fork { team, region } => self.teams.fork(ledger, at, team, region),
            Fact::Join { team } => {
                if let Some(gate) = self.teams.join(ledger, at, team) {
                    self.barriers.disband(ledger, gate);
                }
            }
            Fact::Idle { primary } if !ledger.knows_location(primary) || primary == at.location => {}
            Fact::LockName { lock, kind, name } => self.locks.name(ledger, at, lock, kind, name),
            Fact::Initialized => {
                let (milestones, time) = ledger.milestone(at);
                milestones.initialized = milestones.initialized.or(time);
                ledger.stream.emit(at.time, at.location, || Kind::Initialized);
            }
            Fact::Finalizing => {
                let (milestones, time) = ledger.milestone(at);
                milestones.finalizing = milestones.finalizing.or(time);
                ledger.stream.emit(at.time, at.location, || Kind::Finalizing);
            }
            Fact::Stopwatch { running } => ledger.stream.emit(at.time, at.location, || Kind::Stopwatch { running }),
            Fact::Send { request, envelope, bytes, stamped_late } => {
                let send = messages::Outgoing { request, envelope, bytes, stamped_late };
                if let Some(id) = self.messages.send(ledger, &mut self.witness, at, send) {
                    self.retie(ledger, at, Tie::BlockingSend(id));
                }
            }
            Fact::Post { request, envelope } => self.messages.post(ledger, &mut self.witness, at, request, envelope),
            Fact::Complete { request, received } => {
                self.messages.complete(ledger, &mut self.witness, at, request, received)
            }
            Fact::Cancel { request } => self.messages.cancel(ledger, &mut self.witness, at, request),
            Fact::Collective { communicator, operation, root, bytes } => {
                self.retie(ledger, at, Tie::None);
                let call = instance::Call { communicator, operation, root, bytes };
                if let Some(tie) = self.collectives.enter(ledger, at, call) {
                    self.retie(ledger, at, tie);
                }
            }
            Fact::ThreadCreate { thread } => self.signals.create_thread(ledger, at, thread),
            Fact::ThreadBegin { thread } => self.signals.begin_thread(ledger, at, thread),
            Fact::DeviceWait { device } if !ledger.knows_location(device) => {}
            // The rest only says who waits for whom.
            _ if !ledger.wants.waits => {}
            Fact::Idle { primary } => {
                self.retie(ledger, at, Tie::Idle(primary));
                ledger.wait_from_start(at, WaitKind::SerialIdleness, Culprit::Location(primary));
            }
            Fact::TeamBarrier { team } => {
                if let Some(arrival) = self.teams.arrive(ledger, at, team) {
                    let tie = self.barriers.enter_team(ledger, at, arrival);
                    self.retie(ledger, at, tie);
                }
            }
            Fact::Barrier { object } => {
                let tie = self.barriers.enter_open(ledger, at, object);
                self.retie(ledger, at, tie);
            }
            Fact::ThreadJoin { thread } => self.signals.join_thread(ledger, at, thread),
            Fact::Signal { object, broadcast } => self.signals.signal(ledger, at, object, broadcast),
            Fact::Woken { object } => self.signals.wake(ledger, at, object),
            Fact::TaskCreate { task } => {
                self.tasks.create(ledger, at, task, self.teams.gate_around(ledger, at.location))
            }
            Fact::TaskBegin { task } => self.tasks.begin(ledger, at, task, &mut self.teams.gates),
            Fact::TaskEnd { finished } => self.tasks.end(ledger, at, finished, &mut self.teams.gates),
            Fact::TaskWait { descendants } => self.tasks.wait(ledger, at, descendants),
            Fact::DeviceWait { device } => {
                ledger.wait_from_start(at, WaitKind::Device, Culprit::Gate(gate_of_device(device)))
            }
            _ => {}
        }
    }

    /// Ties the top frame to something new, which ends what it was tied to. With no frame, the
    /// new thing ends at once.
    fn retie(&mut self, ledger: &mut Ledger, at: At, tie: Tie) {
        let ended = ledger.top_mut(at.location).map_or(tie, |top| std::mem::replace(&mut top.tie, tie));
        self.untie(ledger, at, ended);
    }

    fn untie(&mut self, ledger: &mut Ledger, at: At, tie: Tie) {
        match tie {
            Tie::None | Tie::Lock(_) => {}
            Tie::BlockingSend(id) => self.messages.send_returns(ledger, at, id),
            Tie::Collective { communicator, instance, part } => {
                self.collectives.leave(ledger, &mut self.witness, at, communicator, instance, part);
            }
            Tie::Barrier { id, part } => self.barriers.leave(ledger, at, id, part),
            // From the fork on, the worker is waking up and no longer waits.
            Tie::Idle(primary) => {
                let start = ledger.top_mut(at.location).map_or(0, |top| top.start);
                let fork = self.teams.open_fork_of(primary).filter(|fork| (start..=at.time).contains(fork));
                ledger.end_open_wait(at.when(fork.unwrap_or(at.time)));
            }
        }
    }

    /// Called while the frame that ends is still on top.
    pub fn leave_frame(&mut self, ledger: &mut Ledger, at: At) {
        self.retie(ledger, at, Tie::None);
        ledger.end_open_wait(at);
        if ledger.top_mut(at.location).is_some_and(|top| !top.explained)
            && let Some(window) = ledger.window(at)
        {
            ledger.close_window(window, at.time, WaitKind::Unknown, Culprit::Unknown);
        }
        let hold = ledger.top_mut(at.location).and_then(|top| top.hold.take());
        ledger.release(hold);
    }

    pub fn end_location(&mut self, ledger: &mut Ledger, location: Location, time: u64) {
        let at = At { location, time };
        self.locks.release_all(ledger, at);
        self.tasks.end_all(ledger, at, &mut self.teams.gates);
        for gate in self.teams.end_location(ledger, at) {
            self.barriers.disband(ledger, gate);
        }
    }

    pub fn end_process(&mut self, ledger: &mut Ledger, process: Location) {
        self.messages.end_process(ledger, &mut self.witness, process);
        self.collectives.end_process(ledger, &mut self.witness, process);
    }

    pub fn finish(&mut self, ledger: &mut Ledger) -> NeverMatched {
        self.messages.finish(ledger)
    }
}
