//! Follows every location through the run, and charges each stretch of its time and of its blame.
//!
//! Times are clamped to the window, so what lies outside it takes no time.

use super::accounts::{AccountId, Accounts, NOBODY};
use super::gates::{GateId, Gates, Payer, Seat};
use super::history::{Change, History};
use super::relay::Network;
use super::threads::{Crowd, Frame, Role, Thread, Wait, Waiting};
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
    gates: Gates,
    /// The gate of each culprit that is in use, and the reverse. A location has one of its own
    /// while anyone waits for it alone.
    named: FxHashMap<Culprit, GateId>,
    names: Vec<Option<Culprit>>,
    /// Members that are no thread: running commands, and the one of the gate of unknown culprits.
    fixed_seats: FxHashMap<(GateId, AccountId), Vec<Seat>>,
    /// All who both wait and are members of a gate, and some who no longer are.
    possible_relays: Vec<u32>,
    network: Network,
    former_relays: Vec<(u32, GateId)>,
    relays_changed: bool,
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
            if std::mem::take(&mut self.relays_changed) && !self.possible_relays.is_empty() {
                self.trace_relays();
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
                self.change(location, |sweep| sweep.begin_wait(location, Wait { id, depth, kind, culprit }));
            }
            Kind::WaitEnd { id } => self.change(location, |sweep| sweep.end_wait(location, id)),
            Kind::GateJoin { gate, context } => {
                let gate = self.gate_of(Culprit::Gate(gate));
                match context {
                    Some(path) => self.seat_fixed(gate, location, path),
                    None => self.seat(gate, location),
                }
            }
            Kind::GateLeave { gate, context } => {
                let Some(&gate) = self.named.get(&Culprit::Gate(gate)) else { return };
                match context {
                    Some(path) => self.unseat_fixed(gate, location, path),
                    None => self.unseat(gate, location),
                }
                self.tidy(gate);
            }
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
        let before = (thread.account(), thread.waiting.map(|waiting| waiting.gate));
        // Of several changes at one instant, only what held before the first ever took time.
        let lasted = thread.since < self.now;
        if lasted {
            self.remember(Change::Location { location: location.0, account: before.0, gate: before.1 });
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
            let shut = self.gates.at(waiting.gate, self.now).shut;
            let waited = shut - std::mem::replace(&mut waiting.shut, shut);
            account.add_wait(waiting.kind, waited);
            elapsed -= waited;
        }
        *if top.is_work { &mut account.useful } else { &mut account.overhead } += elapsed;
    }

    #[inline]
    fn charge_blame(&mut self, location: usize) {
        let thread = &mut self.threads[location];
        let payer = thread.payer();
        thread.seats.iter_mut().for_each(|seat| self.gates.charge(seat, payer, self.now, &mut self.accounts));
    }

    fn update_waiting(&mut self, location: Location) {
        let thread = &self.threads[location.index()];
        let in_force = thread.waits.last().filter(|(wait, _)| wait.depth as usize + 1 == thread.stack.len());
        let in_force = in_force.map(|(wait, crowd)| (*wait, crowd.as_ref().map(|crowd| crowd.gate)));
        let path = thread.stack.last().map_or(PathId::ROOT, |top| top.path);
        let new = in_force.map(|(wait, crowd)| {
            let id = crowd.unwrap_or_else(|| self.gate_of(wait.culprit));
            let gate = self.gates.at(id, self.now);
            (gate.waiters, gate.site) = (gate.waiters + 1, (path, wait.kind));
            Waiting { gate: id, kind: wait.kind, shut: gate.shut }
        });
        if let Some(old) = std::mem::replace(&mut self.threads[location.index()].waiting, new) {
            self.gates.at(old.gate, self.now).waiters -= 1;
            self.tidy(old.gate);
        }
        self.note_change(location);
    }

    fn note_change(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        if !thread.listed && thread.waiting.is_some() && !thread.seats.is_empty() {
            thread.listed = true;
            self.possible_relays.push(location.0);
        }
        self.relays_changed = true;
    }

    fn new_gate(&mut self, name: Option<Culprit>) -> GateId {
        let gate = self.gates.open(self.now);
        *crate::tally::slot(&mut self.names, gate as usize) = name;
        gate
    }

    fn gate_of(&mut self, culprit: Culprit) -> GateId {
        if let Some(&gate) = self.named.get(&culprit) {
            return gate;
        }
        let gate = self.new_gate(Some(culprit));
        self.named.insert(culprit, gate);
        match culprit {
            Culprit::Location(location) => self.seat(gate, location),
            Culprit::Unknown => self.seat_account(gate, Location(0), NOBODY),
            Culprit::Gate(_) => {}
        }
        gate
    }

    /// Removes a named gate that is no longer needed.
    fn tidy(&mut self, gate: GateId) {
        let Some(name) = self.names[gate as usize].filter(|_| self.gates.all[gate as usize].waiters == 0) else {
            if self.names[gate as usize].is_none() {
                self.gates.close_if_empty(gate);
            }
            return;
        };
        match name {
            Culprit::Location(location) => self.unseat(gate, location),
            Culprit::Unknown => self.unseat_account(gate, Location(0), NOBODY),
            Culprit::Gate(_) => {}
        }
        if self.gates.close_if_empty(gate) {
            self.named.remove(&name);
        }
    }

    fn seat(&mut self, gate: GateId, location: Location) {
        self.threads[location.index()].seats.push(self.gates.join(gate, self.now));
        self.remember(Change::Member { joins: true, gate, location: location.0, account: None });
        self.note_change(location);
    }

    fn unseat(&mut self, gate: GateId, location: Location) {
        let thread = &mut self.threads[location.index()];
        let Some(index) = thread.seats.iter().rposition(|seat| seat.gate == gate) else { return };
        let (mut seat, payer) = (thread.seats.swap_remove(index), thread.payer());
        self.vacate(&mut seat, payer, location, None);
    }

    fn vacate(&mut self, seat: &mut Seat, payer: Payer, location: Location, account: Option<AccountId>) {
        self.gates.charge(seat, payer, self.now, &mut self.accounts);
        self.gates.all[seat.gate as usize].members -= 1;
        self.remember(Change::Member { joins: false, gate: seat.gate, location: location.0, account });
        self.relays_changed = true;
    }

    fn seat_fixed(&mut self, gate: GateId, queue: Location, command: PathId) {
        let account = self.accounts.id(queue, command);
        self.seat_account(gate, queue, account);
    }

    fn unseat_fixed(&mut self, gate: GateId, queue: Location, command: PathId) {
        let account = self.accounts.id(queue, command);
        self.unseat_account(gate, queue, account);
    }

    fn seat_account(&mut self, gate: GateId, location: Location, account: AccountId) {
        self.fixed_seats.entry((gate, account)).or_default().push(self.gates.join(gate, self.now));
        self.remember(Change::Member { joins: true, gate, location: location.0, account: Some(account) });
        self.relays_changed = true;
    }

    fn unseat_account(&mut self, gate: GateId, location: Location, account: AccountId) {
        let Entry::Occupied(mut seats) = self.fixed_seats.entry((gate, account)) else { return };
        let Some(mut seat) = seats.get_mut().pop() else { return };
        if seats.get().is_empty() {
            seats.remove();
        }
        self.vacate(&mut seat, Payer { direct: account, root_cause: Some(account) }, location, Some(account));
    }

    fn begin_wait(&mut self, location: Location, wait: Wait) {
        let waits = &mut self.threads[location.index()].waits;
        let position = waits.partition_point(|other| other.0.depth < wait.depth);
        let Some((first, crowd)) = waits.get_mut(position).filter(|other| other.0.depth == wait.depth) else {
            return waits.insert(position, (wait, None));
        };
        // A gate cannot be one culprit among others. Only at an instant's edge do they coincide.
        if matches!(wait.culprit, Culprit::Gate(_)) || matches!(first.culprit, Culprit::Gate(_)) {
            return waits.insert(waits.partition_point(|other| other.0.depth <= wait.depth), (wait, None));
        }
        let (first, crowd) = (*first, crowd.take());
        let mut crowd = crowd.unwrap_or_else(|| {
            let mut crowd = Box::new(Crowd {
                gate: self.new_gate(None),
                culprits: FxHashMap::default(),
                waits: FxHashMap::default(),
            });
            self.add_to_crowd(&mut crowd, first);
            crowd
        });
        self.add_to_crowd(&mut crowd, wait);
        // Waiting to receive says more than waiting to send.
        let kind = first.kind.min(wait.kind);
        self.threads[location.index()].waits[position] = (Wait { kind, ..first }, Some(crowd));
    }

    fn add_to_crowd(&mut self, crowd: &mut Crowd, wait: Wait) {
        crowd.waits.insert(wait.id, wait.culprit);
        match (*crowd.culprits.entry(wait.culprit).and_modify(|count| *count += 1).or_insert(1), wait.culprit) {
            (1, Culprit::Location(culprit)) => self.seat(crowd.gate, culprit),
            (1, _) => self.seat_account(crowd.gate, Location(0), NOBODY),
            _ => {}
        }
    }

    fn end_wait(&mut self, location: Location, id: u64) {
        let thread = &mut self.threads[location.index()];
        let has = |(wait, crowd): &(Wait, Option<Box<Crowd>>)| {
            crowd.as_ref().map_or(wait.id == id, |crowd| crowd.waits.contains_key(&id))
        };
        let Some(position) = thread.waits.iter().rposition(has) else { return };
        let Some(crowd) = &mut thread.waits[position].1 else { return drop(thread.waits.remove(position)) };
        let (gate, Some(culprit)) = (crowd.gate, crowd.waits.remove(&id)) else { return };
        let is_last = *crowd.culprits.entry(culprit).and_modify(|count| *count -= 1).or_default() == 0;
        let is_in_force = thread.waiting.is_some_and(|waiting| waiting.gate == gate);
        if crowd.waits.is_empty() {
            thread.waits.remove(position);
        }
        match culprit {
            _ if !is_last => {}
            Culprit::Location(culprit) => self.unseat(gate, culprit),
            _ => self.unseat_account(gate, Location(0), NOBODY),
        }
        if !is_in_force {
            self.tidy(gate);
        }
    }

    /// Works out where root-cause blame flows, from now until the next change.
    fn trace_relays(&mut self) {
        self.former_relays.clear();
        self.former_relays.extend(self.network.relays.iter().map(|relay| (relay.location, relay.waits_at)));
        self.network.clear(self.gates.all.len());
        self.possible_relays.retain(|&location| {
            let (thread, gates) = (&mut self.threads[location as usize], &self.gates.all);
            if let Some(waiting) = thread.waiting.filter(|waiting| gates[waiting.gate as usize].members > 0) {
                let awaited =
                    thread.seats.iter().map(|seat| seat.gate).filter(|&gate| gates[gate as usize].waiters > 0);
                self.network.add(location, waiting.gate, awaited);
            }
            // A former relay stays until it has been reset.
            thread.listed = thread.role != Role::Cause || (thread.waiting.is_some() && !thread.seats.is_empty());
            thread.listed
        });
        self.network.solve(&self.gates);
        for index in 0..self.former_relays.len() + self.network.relays.len() {
            let (location, gate, role) =
                match index.checked_sub(self.former_relays.len()).map(|index| &self.network.relays[index]) {
                    Some(relay) => {
                        (relay.location, relay.waits_at, if relay.on_cycle { Role::OnCycle } else { Role::Relay })
                    }
                    None => (self.former_relays[index].0, self.former_relays[index].1, Role::Cause),
                };
            self.gates.at(gate, self.now).relayed = self.network.relayed(gate);
            self.charge_blame(location as usize);
            self.threads[location as usize].role = role;
        }
    }

    pub fn finish(self, catalog: &Catalog) -> (Findings, History) {
        let (mut threads, mut left_out) = (Vec::new(), 0);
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
