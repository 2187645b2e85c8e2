//! Follows every location through the run, and charges each stretch of its time and of its blame.
//!
//! ```text
//!             0        30        60       100
//! thread 0    [ solve  ][═ barrier ════════]     From 30, thread 0 waits for the set {1, 2}, and from
//! thread 1    [ solve            ][═ bar. ═]     60 both wait for {2}. Each instant of a waiter is
//! thread 2    [ solve            ][ io     ]     shared among the members, in the call that each is in:
//!
//! the set     {0, 1, 2} {1, 2}    {2}            solve on 1: 30 / 2      solve on 2: 30 / 2
//! waiters     0         1         2              io on 2:    40 × 2
//! ```
//!
//! Records come in order of time, so the state of all locations is known at each instant. Only what
//! a record touches is brought up to date: see `sets` for the sharing, and `wait_graph` for culprits
//! that are waiting too. Every change also goes to the `history`, for the critical path, and
//! `tracing` writes the steps from which the causes and their gains are found.
//!
//! A device's queue is a track like a thread, whose one frame is the command that it runs. `crews` says which waits
//! count where a worker has several tracks. `cores` counts the threads that are busy, for runs in which no structure says
//! who the workers are.
//!
//! Times are clamped to the window, so what lies outside it takes no time.

mod calls;
mod commands;
mod conclusion;
mod cores;
mod crews;
mod members;
mod pools;
mod rests;
mod serial;
mod threads;
mod tracing;
mod waiting;

pub use conclusion::Swept;

use super::accounts::{AccountId, Accounts, NOBODY};
use super::activity::Activity;
use super::causes::Steps;
use super::history::{Change, History};
use super::items::{ItemId, Items, UNATTRIBUTED};
use super::sets::{SetId, Sets, fixed_point};
use super::wait_graph::{Flows, WaitGraph};
use super::{Trail, devices, wait_map};
use crate::Options;
use crews::Crew;
use rests::Stretch;
use rustc_hash::FxHashMap;
use std::ops::Range;
use threads::{Frame, Thread, TimeClass, Wait};
use tracemill_model::*;
use tracemill_sdk::*;

/// Outside the window no time passes, and sets must still be freed now and then.
const MOST_UNFREED_SETS: usize = 1024;

#[derive(Default)]
struct Process {
    pool_workers: u32,
    most_pool_workers: u32,
    first_device: Option<Location>,
}

#[derive(Default)]
pub struct Sweep {
    window: Range<Nanos>,
    now: Nanos,
    /// These three are by location.
    threads: Vec<Thread>,
    processes: PerLocation<Process>,
    process_of: Vec<Location>,
    groups: serial::Groups,
    cores: cores::Cores,
    rests: rests::Rests,
    counted_calls: calls::CountedCalls,
    starts: super::runtimes::Starts,
    late_starts: Vec<pools::LateStart>,
    crews: Vec<Crew>,
    /// By the location of a device or a process, the position of its crew.
    crew_at: FxHashMap<Location, usize>,
    accounts: Accounts,
    items: Items,
    sets: Sets,
    /// The set of each culprit that is in use. A location has one of its own while anyone waits for it alone.
    named: FxHashMap<Culprit, SetId>,
    /// Most sets are small and never waited for. Those are only a list of who joined, and when.
    unawaited: FxHashMap<CulpritSet, members::FewMembers>,
    /// Whether the members of every set are charged. A verdict needs that only for locks and devices, so unless the blame
    /// is read, it starts with the first of those.
    blames_all: bool,
    for_scaling: bool,
    graph: Flows,
    /// What the graph has yet to hear of: threads whose edges may have changed, and sets that are gone.
    stale: Vec<u32>,
    unused_sets: Vec<SetId>,
    /// Threads that have had no record while many sets came to wait for them. Only a charge lets those sets go.
    overdue: Vec<u32>,
    /// Only if the critical path is wanted.
    history: Option<History>,
    steps: Steps,
    activity: Activity,
    devices: devices::Collector,
    /// These two are only for a page.
    wait_map: Option<wait_map::Collector>,
    trail: Option<Trail>,
}

impl Sweep {
    pub fn new(window: Range<Nanos>, is_blame_read: bool, history: Option<History>, options: &Options) -> Self {
        Self {
            now: window.start,
            blames_all: is_blame_read,
            for_scaling: options.for_scaling,
            devices: devices::Collector::new(window.clone()),
            history,
            wait_map: options.for_page.then(|| wait_map::Collector::new(window.start)),
            trail: options.for_page.then(Trail::default),
            window,
            ..Self::default()
        }
    }

    pub fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        if self.threads.is_empty() {
            self.cores.learn_machine(catalog);
            let has_crews = catalog.locations.iter().any(|info| info.workers != Workers::Threads);
            self.blames_all |= has_crews;
            self.graph.direct = has_crews.then(WaitGraph::default);
        }
        self.process_of.extend(catalog.locations[self.threads.len()..].iter().map(|info| info.process_location));
        self.threads.resize_with(catalog.locations.len(), Thread::default);
        for record in records {
            self.add_one(catalog, record);
        }
    }

    #[inline(always)]
    fn add_one(&mut self, catalog: &Catalog, record: &Record) {
        if record.time > self.now || self.unused_sets.len() > MOST_UNFREED_SETS {
            self.advance(record.time.min(self.window.end).max(self.now));
        }
        let location = record.location;
        let is_in_window = record.time == self.now;
        if self.rests.has_stalls && self.threads[location.index()].is_stalled {
            self.end_stall_at(catalog, record);
        }
        match record.kind {
            Kind::Begin => self.begin_track(catalog, location),
            Kind::End => self.end_track(location),
            Kind::Enter { state, path, full_path, line, .. } => {
                self.enlist(catalog, location);
                self.change(location, full_path, |sweep| {
                    let info = &catalog[state];
                    let thread = &mut sweep.threads[location.index()];
                    thread.is_seen |= !info.background;
                    thread.is_known |= !info.background;
                    let class = match info.role.rests_as() {
                        // Its team waits for a member that sleeps, as it would if that worked.
                        Some(kind) if !(kind == WaitKind::Sleep && thread.is_member) => {
                            sweep.activity.has_loose_waits = true;
                            if kind == WaitKind::Sleep {
                                sweep.note_sleep(catalog, location, full_path);
                            }
                            TimeClass::Resting(kind)
                        }
                        _ if info.class == Class::Work => TimeClass::Useful,
                        _ => TimeClass::Overhead,
                    };
                    sweep.begin_stretch(location, [path, full_path], class);
                    sweep.begin_call(location, full_path, line, is_in_window && info.class == Class::Wait);
                });
            }
            Kind::Leave { .. } | Kind::Pop => {
                self.change(location, PathId::ROOT, |sweep| {
                    let thread = &mut sweep.threads[location.index()];
                    thread.stretch = Stretch { frame: thread.stack.pop().map_or(0, |left| left.item), has_left: true };
                });
                self.end_call(location);
            }
            Kind::WaitBegin { id, depth, kind, culprit } => {
                self.enlist(catalog, location);
                if !self.threads[location.index()].is_queue {
                    self.activity.note_wait(kind, culprit, is_in_window);
                }
                let frame = self.threads[location.index()].stack.get(depth as usize);
                let wait = Wait { id, depth, path: frame.map_or(PathId::ROOT, |frame| frame.path), kind, culprit };
                if let Some(frame) = frame.filter(|_| kind == WaitKind::Lock) {
                    self.items.get(frame.item).is_lock_wait = true;
                }
                self.note_meeting(location, kind);
                self.change(location, PathId::ROOT, |sweep| sweep.begin_wait(location, wait));
                self.trace_wait_begin(location, culprit);
            }
            Kind::WaitEnd { id } => {
                self.trace_wait_end(location, id);
                self.change(location, PathId::ROOT, |sweep| sweep.end_wait(location, id));
            }
            Kind::JoinSet { set } => self.join(set, location),
            Kind::LeaveSet { set } => {
                self.precede(location, set, false);
                self.leave(set, location);
            }
            Kind::Precede { set, is_lasting } => self.precede(location, set, is_lasting),
            Kind::Launch { .. }
            | Kind::Step { .. }
            | Kind::CommandBegin { .. }
            | Kind::CommandEnd { .. }
            | Kind::Queued { .. }
            | Kind::Arrival { .. } => self.add_of_queues(catalog, record),
            Kind::Follow { set, link } => {
                if !self.threads[location.index()].is_queue {
                    self.activity.note_dependency(link, is_in_window);
                }
                self.follow(location, set, link);
                if link == Link::Barrier {
                    self.make_member(location);
                }
                // Another tool lists the threads that MPI starts, and nothing of what they do.
                let process = &catalog[catalog[location].process_location];
                if link == Link::Creation && (process.is_recording || !process.is_rank) {
                    self.make_known(location);
                }
            }
            Kind::StackSample { path, line } if is_in_window => {
                self.activity.lines.add_sample(path, line);
                self.add_sample(catalog, location, path);
            }
            Kind::Serves => self.change(location, PathId::ROOT, |sweep| {
                let thread = &mut sweep.threads[location.index()];
                (thread.serves, thread.may_be_busy) = (true, false);
            }),
            Kind::StallBegin { path } => self.begin_stall(location, path, WaitKind::Blocked),
            Kind::StackSample { .. }
            | Kind::Blocked { .. }
            | Kind::StallEnd
            | Kind::CutArrow { .. }
            | Kind::CutMessage { .. } => {}
            Kind::Instant { .. } | Kind::Sample { .. } | Kind::ArrowBegin { .. } | Kind::ArrowEnd { .. } => {}
            Kind::Usage(ref usage) if is_in_window => self.activity.usage.of(location).add(usage),
            Kind::InKernel { path, time, page_faults } if is_in_window => {
                let item = self.items.id(location, path);
                let item = self.items.get(item);
                item.in_kernel = item.in_kernel.saturating_add(time);
                item.page_faults = item.page_faults.saturating_add(page_faults);
            }
            Kind::Usage(_) | Kind::InKernel { .. } => {}
            Kind::AllowedCpus { list } => self.activity.usage.of(location).allow(catalog, list),
            Kind::PeakMemory { bytes } => {
                self.activity.peaks.add(self.process_of[location.index()], record.time, bytes)
            }
            ref kind => {
                if catalog[location].kind == LocationKind::Thread {
                    self.count_in(location);
                }
                let thread = &mut self.threads[location.index()];
                thread.is_in_team |= matches!(kind, Kind::Fork { .. });
                thread.drives |= matches!(kind, Kind::Communicates | Kind::CollectiveBegin { .. });
                if thread.is_in_team || thread.drives {
                    self.make_member(location);
                }
                if is_in_window {
                    self.activity.note(record.time, kind);
                }
            }
        }
        if self.rests.has_stalls && self.threads[location.index()].has_spun {
            self.resume_spin(location);
        }
        if let Some(map) = &mut self.wait_map {
            map.note(catalog, record);
            self.follow_launches(record);
        }
    }

    fn begin_track(&mut self, catalog: &Catalog, location: Location) {
        let info = &catalog[location];
        if info.kind == LocationKind::Device {
            self.processes.of(info.process_location).first_device.get_or_insert(location);
        }
        self.change(location, PathId::ROOT, |sweep| {
            let thread = &mut sweep.threads[location.index()];
            thread.life = Some(sweep.now..sweep.now);
            thread.is_queue = info.kind == LocationKind::Queue;
            thread.group = sweep.groups.of(catalog, location).0;
            let is_thread = info.kind == LocationKind::Thread;
            thread.may_be_busy = is_thread && catalog.workers_at(location) == Workers::Threads;
            thread.is_known = is_thread && info.number == 0;
            let class = match info.kind {
                LocationKind::Queue => TimeClass::Overhead,
                _ if catalog[info.process_location].has_untraced_time => TimeClass::Untraced,
                _ => TimeClass::Useful,
            };
            sweep.begin_stretch(location, [PathId::ROOT; 2], class);
            sweep.trace_begin(location);
            if is_thread && info.number == 0 && catalog[info.process_location].is_rank {
                sweep.make_member(location);
            }
        });
    }

    fn end_track(&mut self, location: Location) {
        let active_until = self.threads[location.index()].active_until;
        self.change(location, PathId::ROOT, |sweep| {
            sweep.leave_pool(location);
            sweep.leave_cores(location);
            let thread = &mut sweep.threads[location.index()];
            thread.stack = Vec::new();
            thread.command = None;
            if let Some(life) = &mut thread.life {
                life.end = sweep.now;
            }
        });
        self.threads[location.index()].active_until = active_until;
    }

    #[inline]
    fn advance(&mut self, time: Nanos) {
        if time == self.now && self.unused_sets.len() <= MOST_UNFREED_SETS {
            return;
        }
        while let Some(thread) = self.overdue.pop() {
            self.charge_blame(thread);
        }
        self.update_graph();
        self.settle_cores();
        self.cores.pass(time - self.now);
        if self.graph.root_cause.lost.all > 0.0 {
            let lost = self.graph.root_cause.lost * (time - self.now) as f64;
            self.accounts.get(NOBODY).root_cause += fixed_point(lost.all);
            self.items.get(UNATTRIBUTED).held_up += lost.held_up;
        }
        if let Some(direct) = self.graph.direct.as_ref().filter(|direct| direct.lost.all > 0.0) {
            self.accounts.get(NOBODY).direct += fixed_point(direct.lost.all * (time - self.now) as f64);
        }
        self.now = time;
    }

    /// Notes that a thread has a state or a fact of its own.
    #[inline]
    fn count_in(&mut self, location: Location) {
        self.threads[location.index()].is_seen = true;
        self.make_known(location);
    }

    #[inline]
    fn make_known(&mut self, location: Location) {
        if !self.threads[location.index()].is_known {
            self.threads[location.index()].is_known = true;
            self.trace(location, PathId::ROOT, None);
            self.update_busy(location);
        }
    }

    #[inline]
    fn begin_stretch(&mut self, location: Location, paths: [PathId; 2], class: TimeClass) {
        let frame = self.push(location, paths, class);
        self.threads[location.index()].stretch = Stretch { frame, has_left: false };
    }

    #[inline(always)]
    fn push(&mut self, location: Location, [path, full_path]: [PathId; 2], class: TimeClass) -> ItemId {
        let account = self.accounts.id(location, path);
        let item = if full_path == path { self.item_of(account) } else { self.items.id(location, full_path) };
        let thread = &mut self.threads[location.index()];
        thread.has_stacks |= full_path != path;
        thread.stack.push(Frame { account, path, item, class });
        item
    }

    #[inline]
    fn item_of(&mut self, account: AccountId) -> ItemId {
        let account = self.accounts.get(account);
        let Some((location, path)) = account.owner else { return UNATTRIBUTED };
        *account.item.get_or_insert_with(|| self.items.id(location, path))
    }

    #[inline(always)]
    fn remember(&mut self, change: Change) {
        if let Some(history) = &mut self.history
            && self.now > self.window.start
        {
            history.record(self.now, change);
        }
    }

    /// Charges a location up to now, changes its stack or its waits, and sees what it then waits for.
    /// `next` is the full path of the frame that it enters, if any.
    #[inline]
    fn change(&mut self, location: Location, next: PathId, action: impl FnOnce(&mut Self)) {
        self.charge(location, next);
        action(self);
        let thread = &mut self.threads[location.index()];
        thread.active_until = self.now;
        if let Some(place) = thread.place {
            self.update_crew(location, place);
        }
        let thread = &self.threads[location.index()];
        if thread.waiting.is_some() || !thread.waits.is_empty() {
            self.update_waiting(location);
        }
        self.update_busy(location);
    }

    #[inline(always)]
    fn charge(&mut self, location: Location, next: PathId) {
        // Of several changes at one instant, only what held before the first ever took time.
        if self.threads[location.index()].since < self.now {
            self.charge_elapsed(location, next);
        }
    }

    fn charge_elapsed(&mut self, location: Location, next: PathId) {
        let thread = &mut self.threads[location.index()];
        if let Some(history) = self.history.as_mut().filter(|_| self.now > self.window.start) {
            let set = thread.waiting.map(|waiting| waiting.set);
            history.record(self.now, Change::Location { location: location.0, account: thread.account(), set });
        }
        let mut elapsed = self.now - std::mem::replace(&mut thread.since, self.now);
        if let Some((class, &top)) = thread.time_class().zip(thread.stack.last()) {
            let account = self.accounts.get(top.account);
            if let Some(waiting) = &mut thread.waiting {
                let blocked = self.sets.at(waiting.set, self.now).blocked;
                let waited = blocked - std::mem::replace(&mut waiting.blocked, blocked);
                let start = self.now - elapsed;
                account.add_wait(waiting.kind, waited, waiting.counts);
                if let Some(map) = self.wait_map.as_mut().filter(|_| waiting.counts) {
                    map.add(location, waiting.kind, start..start + waited);
                }
                if thread.place.is_some() && waiting.counts && waiting.kind.is_communication() {
                    self.devices.add_wait(
                        self.process_of[location.index()],
                        location,
                        waiting.kind,
                        start..start + waited,
                    );
                }
                elapsed -= waited;
            }
            match class {
                TimeClass::Useful => account.useful += elapsed,
                TimeClass::Overhead => account.overhead += elapsed,
                TimeClass::Untraced => account.untraced += elapsed,
                TimeClass::Resting(kind) => account.add_wait(kind, elapsed, false),
            }
            if thread.traced_at < self.now {
                self.write_steps(location, top, next, None, 0);
            }
        }
        self.charge_blame(location.0);
    }
}
