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
//! that are waiting too. Every change also goes to the `history`, for the critical path.
//!
//! Times are clamped to the window, so what lies outside it takes no time.

use super::accounts::{AccountId, Accounts, NOBODY};
use super::history::{Change, History};
use super::sets::{ChargedTo, Membership, SetId, Sets};
use super::threads::{Frame, MultipleCulprits, Role, Thread, Wait, Waiting};
use super::wait_graph::WaitGraph;
use super::{Findings, rank_of};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default)]
pub struct Sweep {
    window: Range<Nanos>,
    now: Nanos,
    /// By location.
    threads: Vec<Thread>,
    accounts: Accounts,
    sets: Sets,
    /// The set of each culprit that is in use, and the reverse. A location has one of its own
    /// while anyone waits for it alone.
    named: FxHashMap<Culprit, SetId>,
    names: Vec<Option<Culprit>>,
    /// Members that are no thread: running commands, and the one of the set of unknown culprits.
    fixed_members: FxHashMap<(SetId, AccountId), Vec<Membership>>,
    /// All who both wait and are members of a set, and some who no longer are.
    possible_intermediaries: Vec<u32>,
    graph: WaitGraph,
    former_intermediaries: Vec<(u32, SetId)>,
    graph_changed: bool,
    history: History,
}

impl Sweep {
    pub fn new(window: Range<Nanos>) -> Self {
        Self { now: window.start, window, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, catalog: &Catalog, record: &Record) {
        let time = record.time.clamp(self.window.start, self.window.end);
        if time > self.now {
            if std::mem::take(&mut self.graph_changed) && !self.possible_intermediaries.is_empty() {
                self.propagate_blame();
            }
            self.now = time;
        }
        if self.threads.len() < catalog.locations.len() {
            self.threads.resize_with(catalog.locations.len(), Thread::default);
        }
        let location = record.location;
        match record.kind {
            Kind::Begin => self.change(location, |sweep| {
                sweep.threads[location.index()].life = Some(time..time);
                sweep.push(location, PathId::ROOT, true);
            }),
            Kind::End => self.change(location, |sweep| {
                let thread = &mut sweep.threads[location.index()];
                thread.stack = Vec::new();
                thread.life.iter_mut().for_each(|life| life.end = time);
            }),
            Kind::Enter { state, path, .. } => self.change(location, |sweep| {
                sweep.threads[location.index()].counts |= !catalog[state].background;
                sweep.push(location, path, catalog[state].class == Class::Work);
            }),
            Kind::Leave { .. } => self.change(location, |sweep| _ = sweep.threads[location.index()].stack.pop()),
            Kind::WaitBegin { id, depth, kind, culprit } => {
                let frame = self.threads[location.index()].stack.get(depth as usize);
                let path = frame.map_or(PathId::ROOT, |frame| frame.path);
                self.change(location, |sweep| sweep.begin_wait(location, Wait { id, depth, path, kind, culprit }));
            }
            Kind::WaitEnd { id } => self.change(location, |sweep| sweep.end_wait(location, id)),
            Kind::JoinSet { set, context } => {
                let set = self.set_of(Culprit::Set(set));
                match context {
                    Some(path) => self.add_command(set, location, path),
                    None => self.add_member(set, location),
                }
            }
            Kind::LeaveSet { set, context } => {
                let Some(&set) = self.named.get(&Culprit::Set(set)) else { return };
                match context {
                    Some(path) => self.remove_command(set, location, path),
                    None => self.remove_member(set, location),
                }
                self.drop_if_unused(set);
            }
            Kind::Precede { .. }
            | Kind::Follow { .. }
            | Kind::StackSample { .. }
            | Kind::Blocked { .. }
            | Kind::Usage(_) => {}
            Kind::Instant { .. } | Kind::Sample { .. } | Kind::ArrowBegin { .. } | Kind::ArrowEnd { .. } => {}
            _ => self.threads[location.index()].counts |= catalog[location].kind == LocationKind::Thread,
        }
    }

    #[inline]
    fn push(&mut self, location: Location, path: PathId, is_work: bool) {
        let account = self.accounts.id(location, path);
        self.threads[location.index()].stack.push(Frame { account, path, is_work });
    }

    #[inline]
    fn remember(&mut self, change: Change) {
        if self.now > self.window.start {
            self.history.record(self.now, change);
        }
    }

    /// Charges a location up to now, changes its stack or its waits, and sees what it then waits for.
    #[inline]
    fn change(&mut self, location: Location, action: impl FnOnce(&mut Self)) {
        let thread = &self.threads[location.index()];
        let before = (thread.account(), thread.waiting.map(|waiting| waiting.set));
        // Of several changes at one instant, only what held before the first ever took time.
        let lasted = thread.since < self.now;
        if lasted {
            self.remember(Change::Location { location: location.0, account: before.0, set: before.1 });
            self.charge_time(location);
            self.charge_blame(location.index());
        }
        action(self);
        let thread = &self.threads[location.index()];
        if before.1.is_some() || !thread.waits.is_empty() {
            self.update_waiting(location);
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
            elapsed -= waited;
        }
        *if top.is_work { &mut account.useful } else { &mut account.overhead } += elapsed;
    }

    #[inline]
    fn charge_blame(&mut self, location: usize) {
        let thread = &mut self.threads[location];
        let charged_to = thread.charged_to();
        thread
            .memberships
            .iter_mut()
            .for_each(|membership| self.sets.charge(membership, charged_to, self.now, &mut self.accounts));
    }

    fn update_waiting(&mut self, location: Location) {
        let thread = &self.threads[location.index()];
        let in_force = thread.waits.last().filter(|(wait, _)| wait.depth as usize + 1 == thread.stack.len());
        let in_force = in_force.map(|(wait, multiple)| (*wait, multiple.as_ref().map(|multiple| multiple.set)));
        let new = in_force.map(|(wait, multiple)| {
            let id = multiple.unwrap_or_else(|| self.set_of(wait.culprit));
            let set = self.sets.at(id, self.now);
            set.waiters += 1;
            set.site = (wait.path, wait.kind);
            Waiting { set: id, kind: wait.kind, blocked: set.blocked }
        });
        if let Some(old) = std::mem::replace(&mut self.threads[location.index()].waiting, new) {
            self.sets.at(old.set, self.now).waiters -= 1;
            self.drop_if_unused(old.set);
        }
        self.note_change(location);
    }

    fn note_change(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        if !thread.listed && thread.waiting.is_some() && !thread.memberships.is_empty() {
            thread.listed = true;
            self.possible_intermediaries.push(location.0);
        }
        self.graph_changed = true;
    }

    fn new_set(&mut self, name: Option<Culprit>) -> SetId {
        let set = self.sets.open(self.now);
        *crate::tally::slot(&mut self.names, set as usize) = name;
        set
    }

    fn set_of(&mut self, culprit: Culprit) -> SetId {
        if let Some(&set) = self.named.get(&culprit) {
            return set;
        }
        let set = self.new_set(Some(culprit));
        self.named.insert(culprit, set);
        match culprit {
            Culprit::Location(location) => self.add_member(set, location),
            Culprit::Unknown => self.add_account(set, Location(0), NOBODY),
            Culprit::Set(_) => {}
        }
        set
    }

    /// Removes a named set that is no longer needed.
    fn drop_if_unused(&mut self, set: SetId) {
        let Some(name) = self.names[set as usize].filter(|_| self.sets.all[set as usize].waiters == 0) else {
            if self.names[set as usize].is_none() {
                self.sets.close_if_empty(set);
            }
            return;
        };
        match name {
            Culprit::Location(location) => self.remove_member(set, location),
            Culprit::Unknown => self.remove_account(set, Location(0), NOBODY),
            Culprit::Set(_) => {}
        }
        if self.sets.close_if_empty(set) {
            self.named.remove(&name);
        }
    }

    fn add_member(&mut self, set: SetId, location: Location) {
        self.threads[location.index()].memberships.push(self.sets.join(set, self.now));
        self.remember(Change::Member { joins: true, set, location: location.0, account: None });
        self.note_change(location);
    }

    fn remove_member(&mut self, set: SetId, location: Location) {
        let thread = &mut self.threads[location.index()];
        let Some(index) = thread.memberships.iter().rposition(|membership| membership.set == set) else { return };
        let mut membership = thread.memberships.swap_remove(index);
        let charged_to = thread.charged_to();
        self.end_membership(&mut membership, charged_to, location, None);
    }

    fn end_membership(
        &mut self,
        membership: &mut Membership,
        charged_to: ChargedTo,
        location: Location,
        account: Option<AccountId>,
    ) {
        self.sets.charge(membership, charged_to, self.now, &mut self.accounts);
        self.sets.all[membership.set as usize].members -= 1;
        self.remember(Change::Member { joins: false, set: membership.set, location: location.0, account });
        self.graph_changed = true;
    }

    fn add_command(&mut self, set: SetId, queue: Location, command: PathId) {
        let account = self.accounts.id(queue, command);
        self.add_account(set, queue, account);
    }

    fn remove_command(&mut self, set: SetId, queue: Location, command: PathId) {
        let account = self.accounts.id(queue, command);
        self.remove_account(set, queue, account);
    }

    fn add_account(&mut self, set: SetId, location: Location, account: AccountId) {
        self.fixed_members.entry((set, account)).or_default().push(self.sets.join(set, self.now));
        self.remember(Change::Member { joins: true, set, location: location.0, account: Some(account) });
        self.graph_changed = true;
    }

    fn remove_account(&mut self, set: SetId, location: Location, account: AccountId) {
        let Entry::Occupied(mut memberships) = self.fixed_members.entry((set, account)) else { return };
        let Some(mut membership) = memberships.get_mut().pop() else { return };
        if memberships.get().is_empty() {
            memberships.remove();
        }
        self.end_membership(
            &mut membership,
            ChargedTo { direct: account, root_cause: Some(account) },
            location,
            Some(account),
        );
    }

    fn begin_wait(&mut self, location: Location, wait: Wait) {
        let waits = &mut self.threads[location.index()].waits;
        let position = waits.partition_point(|other| other.0.depth < wait.depth);
        let Some((first, multiple)) = waits.get_mut(position).filter(|other| other.0.depth == wait.depth) else {
            return waits.insert(position, (wait, None));
        };
        // A set cannot be one culprit among others. Only at an instant's edge do they coincide.
        if matches!(wait.culprit, Culprit::Set(_)) || matches!(first.culprit, Culprit::Set(_)) {
            return waits.insert(waits.partition_point(|other| other.0.depth <= wait.depth), (wait, None));
        }
        let first = *first;
        let multiple = multiple.take();
        let mut multiple = multiple.unwrap_or_else(|| {
            let mut multiple = Box::new(MultipleCulprits {
                set: self.new_set(None),
                culprits: FxHashMap::default(),
                waits: FxHashMap::default(),
            });
            self.add_culprit(&mut multiple, first);
            multiple
        });
        self.add_culprit(&mut multiple, wait);
        // Waiting to receive says more than waiting to send.
        let kind = first.kind.min(wait.kind);
        self.threads[location.index()].waits[position] = (Wait { kind, ..first }, Some(multiple));
    }

    fn add_culprit(&mut self, multiple: &mut MultipleCulprits, wait: Wait) {
        multiple.waits.insert(wait.id, wait.culprit);
        match (*multiple.culprits.entry(wait.culprit).and_modify(|count| *count += 1).or_insert(1), wait.culprit) {
            (1, Culprit::Location(culprit)) => self.add_member(multiple.set, culprit),
            (1, _) => self.add_account(multiple.set, Location(0), NOBODY),
            _ => {}
        }
    }

    fn end_wait(&mut self, location: Location, id: u64) {
        let thread = &mut self.threads[location.index()];
        let has = |(wait, multiple): &(Wait, Option<Box<MultipleCulprits>>)| {
            multiple.as_ref().map_or(wait.id == id, |multiple| multiple.waits.contains_key(&id))
        };
        let Some(position) = thread.waits.iter().rposition(has) else { return };
        let Some(multiple) = &mut thread.waits[position].1 else { return drop(thread.waits.remove(position)) };
        let (set, Some(culprit)) = (multiple.set, multiple.waits.remove(&id)) else { return };
        let is_last = *multiple.culprits.entry(culprit).and_modify(|count| *count -= 1).or_default() == 0;
        let is_in_force = thread.waiting.is_some_and(|waiting| waiting.set == set);
        if multiple.waits.is_empty() {
            thread.waits.remove(position);
        }
        match culprit {
            _ if !is_last => {}
            Culprit::Location(culprit) => self.remove_member(set, culprit),
            _ => self.remove_account(set, Location(0), NOBODY),
        }
        if !is_in_force {
            self.drop_if_unused(set);
        }
    }

    /// Works out where root-cause blame flows, from now until the next change.
    fn propagate_blame(&mut self) {
        self.former_intermediaries.clear();
        self.former_intermediaries.extend(
            self.graph.intermediaries.iter().map(|intermediary| (intermediary.location, intermediary.waits_at)),
        );
        self.graph.clear(self.sets.all.len());
        self.possible_intermediaries.retain(|&location| {
            let thread = &mut self.threads[location as usize];
            let sets = &self.sets.all;
            if let Some(waiting) = thread.waiting.filter(|waiting| sets[waiting.set as usize].members > 0) {
                let awaited = thread
                    .memberships
                    .iter()
                    .map(|membership| membership.set)
                    .filter(|&set| sets[set as usize].waiters > 0);
                self.graph.add(location, waiting.set, awaited);
            }
            // A former intermediary stays until it has been reset.
            thread.listed = thread.role != Role::Cause || (thread.waiting.is_some() && !thread.memberships.is_empty());
            thread.listed
        });
        self.graph.solve(&self.sets);
        for index in 0..self.former_intermediaries.len() + self.graph.intermediaries.len() {
            let (location, set, role) = match index
                .checked_sub(self.former_intermediaries.len())
                .map(|index| &self.graph.intermediaries[index])
            {
                Some(intermediary) => (
                    intermediary.location,
                    intermediary.waits_at,
                    if intermediary.on_cycle { Role::OnCycle } else { Role::Intermediary },
                ),
                None => (self.former_intermediaries[index].0, self.former_intermediaries[index].1, Role::Cause),
            };
            self.sets.at(set, self.now).passed_on = self.graph.passed_on(set);
            self.charge_blame(location as usize);
            self.threads[location as usize].role = role;
        }
    }

    pub fn finish(self, catalog: &Catalog) -> (Findings, History) {
        let mut threads = Vec::new();
        let mut left_out = 0;
        for (location, thread) in (0..).map(Location).zip(self.threads) {
            match thread.life {
                Some(life) if thread.counts && (!life.is_empty() || self.now == self.window.start) => {
                    threads.push((location, life))
                }
                Some(life) => left_out += u64::from(!life.is_empty() && catalog[location].kind == LocationKind::Thread),
                None => {}
            }
        }
        threads.sort_by_key(|thread| rank_of(catalog, thread.0));
        (Findings { accounts: self.accounts, threads, left_out, window: self.window.start..self.now }, self.history)
    }
}
