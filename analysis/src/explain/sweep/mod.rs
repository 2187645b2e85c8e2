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
//! Times are clamped to the window, so what lies outside it takes no time.

mod members;
mod serial;
mod threads;
mod tracing;
mod waiting;

use super::accounts::{AccountId, Accounts, NOBODY};
use super::activity::Activity;
use super::causes::Steps;
use super::history::{Change, History};
use super::items::{ItemId, Items, UNATTRIBUTED};
use super::sets::{SetId, Sets, fixed_point};
use super::wait_graph::WaitGraph;
use super::{Findings, rank_of, wait_map};
use rustc_hash::FxHashMap;
use serial::Process;
use std::ops::Range;
use threads::{Frame, Thread, Wait};
use tracemill_model::*;
use tracemill_sdk::*;

/// Outside the window no time passes, and sets must still be freed now and then.
const MOST_UNFREED_SETS: usize = 1024;
/// A thread with no state of its own counts if it has these many samples, and this share of the most that any has.
const FEW_SAMPLES: u64 = 5;
const HELPERS_SHARE: f64 = 0.05;
/// With no samples at all, it counts if others waited for it during this share of its life.
const AWAITED_SHARE: f64 = 0.05;

#[derive(Default)]
pub struct Sweep {
    window: Range<Nanos>,
    now: Nanos,
    /// These three are by location.
    threads: Vec<Thread>,
    processes: PerLocation<Process>,
    process_of: Vec<Location>,
    accounts: Accounts,
    items: Items,
    sets: Sets,
    /// The set of each culprit that is in use. A location has one of its own while anyone waits for it alone.
    named: FxHashMap<Culprit, SetId>,
    /// Most sets are small and never waited for. Those are only a list of who joined, and when.
    unawaited: FxHashMap<CulpritSet, members::FewMembers>,
    graph: WaitGraph,
    /// What the graph has yet to hear of: threads whose edges may have changed, and sets that are gone.
    stale: Vec<u32>,
    unused_sets: Vec<SetId>,
    /// Threads that have had no record while many sets came to wait for them. Only a charge lets those sets go.
    overdue: Vec<u32>,
    /// Only if the critical path is wanted.
    history: Option<History>,
    steps: Steps,
    activity: Activity,
    pub wait_map: Option<wait_map::Collector>,
}

impl Sweep {
    pub fn new(window: Range<Nanos>, history: Option<History>, wait_map: Option<wait_map::Collector>) -> Self {
        Self { now: window.start, window, history, wait_map, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, catalog: &Catalog, record: &Record) {
        let time = record.time.clamp(self.window.start, self.window.end);
        if time > self.now || self.unused_sets.len() > MOST_UNFREED_SETS {
            self.advance(time.max(self.now));
        }
        if self.threads.len() < catalog.locations.len() {
            self.process_of.extend(catalog.locations[self.threads.len()..].iter().map(|info| info.process_location));
            self.threads.resize_with(catalog.locations.len(), Thread::default);
        }
        let location = record.location;
        let is_in_window = time == record.time;
        match record.kind {
            Kind::Begin => self.change(location, PathId::ROOT, |sweep| {
                let thread = &mut sweep.threads[location.index()];
                thread.life = Some(time..time);
                sweep.push(location, [PathId::ROOT; 2], true);
                sweep.trace_begin(location);
                let info = &catalog[location];
                if info.kind == LocationKind::Thread && info.number == 0 {
                    sweep.set_has_work(location, true);
                }
            }),
            Kind::End => self.change(location, PathId::ROOT, |sweep| {
                sweep.trace_end(location);
                sweep.leave_pool(location);
                sweep.set_has_work(location, false);
                let thread = &mut sweep.threads[location.index()];
                thread.stack = Vec::new();
                thread.life.iter_mut().for_each(|life| life.end = time);
            }),
            Kind::Enter { state, path, full_path, .. } => self.change(location, full_path, |sweep| {
                if !catalog[state].background {
                    sweep.count_in(location);
                }
                sweep.push(location, [path, full_path], catalog[state].class == Class::Work);
            }),
            Kind::Leave { .. } => {
                self.change(location, PathId::ROOT, |sweep| _ = sweep.threads[location.index()].stack.pop());
            }
            Kind::WaitBegin { id, depth, kind, culprit } => {
                self.activity.note_wait(kind, culprit, is_in_window);
                let frame = self.threads[location.index()].stack.get(depth as usize);
                let wait = Wait { id, depth, path: frame.map_or(PathId::ROOT, |frame| frame.path), kind, culprit };
                self.change(location, PathId::ROOT, |sweep| sweep.begin_wait(location, wait));
                self.trace_wait_begin(location, culprit);
            }
            Kind::WaitEnd { id } => {
                self.trace_wait_end(location, id);
                self.change(location, PathId::ROOT, |sweep| sweep.end_wait(location, id));
            }
            Kind::JoinSet { set, context: None } => self.join(set, location),
            Kind::JoinSet { set, context: Some(command) } => self.add_command(set, location, command),
            Kind::LeaveSet { set, context: None } => {
                self.precede(location, set);
                self.leave(set, location);
            }
            Kind::LeaveSet { set, context: Some(command) } => self.remove_command(set, location, command),
            Kind::Precede { set } => self.precede(location, set),
            Kind::Follow { set, link } => {
                self.activity.note_dependency(link, is_in_window);
                self.follow(location, set, link);
            }
            Kind::StackSample { path } if is_in_window => self.add_sample(location, path),
            Kind::Blocked { path, time } if is_in_window => self.add_blocked(location, path, time),
            Kind::StackSample { .. } | Kind::Blocked { .. } | Kind::CutArrow { .. } => {}
            Kind::Instant { .. } | Kind::Sample { .. } | Kind::ArrowBegin { .. } | Kind::ArrowEnd { .. } => {}
            Kind::Usage(ref usage) => self.activity.note_usage(location, usage, is_in_window),
            ref kind => {
                if catalog[location].kind == LocationKind::Thread {
                    self.count_in(location);
                }
                if is_in_window {
                    self.activity.note(record.time, kind);
                }
            }
        }
        if let Some(map) = &mut self.wait_map {
            map.note(catalog, record);
        }
    }

    fn advance(&mut self, time: Nanos) {
        while let Some(thread) = self.overdue.pop() {
            self.charge_blame(thread);
        }
        self.update_graph();
        if self.graph.lost.all > 0.0 {
            let lost = self.graph.lost * (time - self.now) as f64;
            self.accounts.get(NOBODY).root_cause += fixed_point(lost.all);
            self.items.get(UNATTRIBUTED).held_up += lost.held_up;
        }
        self.now = time;
    }

    /// Notes that a thread has a state or a fact of its own.
    #[inline]
    fn count_in(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        if !thread.counts {
            thread.counts = true;
            let has_work = thread.waiting.is_none();
            self.set_has_work(location, has_work);
        }
    }

    #[inline]
    fn push(&mut self, location: Location, [path, full_path]: [PathId; 2], is_work: bool) {
        let account = self.accounts.id(location, path);
        let item = if full_path == path { self.item_of(account) } else { self.items.id(location, full_path) };
        let thread = &mut self.threads[location.index()];
        thread.has_stacks |= full_path != path;
        thread.stack.push(Frame { account, path, item, is_work });
    }

    #[inline]
    fn item_of(&mut self, account: AccountId) -> ItemId {
        let account = self.accounts.get(account);
        let Some((location, path)) = account.owner else { return UNATTRIBUTED };
        *account.item.get_or_insert_with(|| self.items.id(location, path))
    }

    #[inline]
    fn remember(&mut self, change: Change) {
        if let Some(history) = self.history.as_mut().filter(|_| self.now > self.window.start) {
            history.record(self.now, change);
        }
    }

    /// Charges a location up to now, changes its stack or its waits, and sees what it then waits for.
    /// `next` is the full path of the frame that it enters, if any.
    #[inline]
    fn change(&mut self, location: Location, next: PathId, action: impl FnOnce(&mut Self)) {
        self.charge(location, next);
        action(self);
        let thread = &self.threads[location.index()];
        if thread.waiting.is_some() || !thread.waits.is_empty() {
            self.update_waiting(location);
        }
    }

    #[inline]
    fn charge(&mut self, location: Location, next: PathId) {
        let thread = &self.threads[location.index()];
        // Of several changes at one instant, only what held before the first ever took time.
        if thread.since < self.now {
            let set = thread.waiting.map(|waiting| waiting.set);
            self.remember(Change::Location { location: location.0, account: thread.account(), set });
            self.trace(location, next, None);
            self.charge_time(location);
            self.charge_blame(location.0);
        }
    }

    #[inline]
    fn charge_time(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        let mut elapsed = self.now - std::mem::replace(&mut thread.since, self.now);
        let Some(top) = thread.stack.last() else { return };
        let account = self.accounts.get(top.account);
        if let Some(waiting) = &mut thread.waiting {
            let blocked = self.sets.at(waiting.set, self.now).blocked;
            let waited = blocked - std::mem::replace(&mut waiting.blocked, blocked);
            account.add_wait(waiting.kind, waited);
            if let Some(map) = &mut self.wait_map {
                let start = self.now - elapsed;
                map.add(location, start..start + waited);
            }
            elapsed -= waited;
        }
        *if top.is_work { &mut account.useful } else { &mut account.overhead } += elapsed;
    }

    pub fn finish(mut self, catalog: &Catalog) -> (Findings, Option<History>, Steps) {
        let most_samples = self.threads.iter().map(|thread| thread.samples).max().unwrap_or(0);
        let enough_samples = FEW_SAMPLES.max((most_samples as f64 * HELPERS_SHARE) as u64).min(most_samples.max(1));
        let mut threads = Vec::new();
        let mut left_out = 0;
        for (location, thread) in (0..).map(Location).zip(self.threads) {
            let blame: u128 =
                self.accounts.by_location.of(location).iter().map(|&id| self.accounts.all[id as usize].direct).sum();
            let is_awaited = |life: &Range<Nanos>| blame > fixed_point(AWAITED_SHARE * (life.end - life.start) as f64);
            let is_thread = catalog[location].kind == LocationKind::Thread;
            let is_only_awaited =
                is_thread && most_samples == 0 && !thread.counts && thread.life.as_ref().is_some_and(is_awaited);
            self.activity.has_unseen_work |= is_only_awaited;
            let counts = thread.counts || thread.samples >= enough_samples || is_only_awaited;
            match thread.life {
                Some(life) if counts && (!life.is_empty() || self.now == self.window.start) => {
                    threads.push((location, life));
                    self.activity.samples += thread.samples;
                }
                Some(life) => left_out += u64::from(!life.is_empty() && is_thread),
                None => {}
            }
        }
        threads.sort_by_key(|thread| rank_of(catalog, thread.0));
        let window = self.window.start..self.now;
        let findings =
            Findings { accounts: self.accounts, items: self.items, activity: self.activity, threads, left_out, window };
        (findings, self.history, self.steps)
    }
}
