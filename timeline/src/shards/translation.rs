//! From the ids of one pass over a shard to those of the run.

use super::catalog::{RunCatalog, state_key};
use crate::builder::Logged;
use crate::process::communication::{Awaiting, Channel, Entry, OpenCall};
use crate::process::span_on;
use crate::process::waits::{self, WaitInterval};
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Default)]
pub struct Translation {
    pub(super) first_process: usize,
    first_file: usize,
    /// How many locations each process has had so far.
    added: FxHashMap<Location, usize>,
    pub(super) locations: Vec<Location>,
    pub(super) names: Vec<Name>,
    pub(super) states: Vec<State>,
    pub(super) counters: Vec<Counter>,
    pub(super) communicators: Vec<Communicator>,
    pub(super) locks: Vec<LockId>,
    pub(super) paths: Vec<PathId>,
}

impl Translation {
    pub(super) fn new(first_process: usize, first_file: usize) -> Self {
        Self { first_process, first_file, ..Self::default() }
    }

    /// An empty one for another pass over the same shard, which may declare the same things in another order.
    pub fn for_next_pass(&self) -> Self {
        Self::new(self.first_process, self.first_file)
    }

    /// Looks up what the shard's catalog has gained.
    pub fn extend(&mut self, run: &RunCatalog, own: &Catalog) -> Result<()> {
        self.look_up(run, own).with_context(|| {
            format!("{}: this file or one beside it changed while it was being read", run.files[self.first_file])
        })
    }

    fn look_up(&mut self, run: &RunCatalog, own: &Catalog) -> Option<()> {
        for info in &own.locations[self.locations.len()..] {
            let added = self.added.entry(info.process_location).or_default();
            self.locations.push(*run.locations_of[self.first_process + info.process_location.index()].get(*added)?);
            *added += 1;
        }
        for name in &own.names[self.names.len()..] {
            self.names.push(*run.names.get(name)?);
        }
        for state in &own.states[self.states.len()..] {
            self.states.push(*run.states.get(&state_key(state))?);
        }
        for counter in &own.counters[self.counters.len()..] {
            self.counters.push(*run.counters.get(&(counter.name.clone(), counter.unit.clone()))?);
        }
        for info in &own.communicators[self.communicators.len()..] {
            self.communicators.push(*run.communicators.get(&(info.name.clone(), info.processes.clone()))?);
        }
        for lock in &own.locks[self.locks.len()..] {
            self.locks.push(*run.locks.get(&(self.location(lock.process), lock.address, lock.kind))?);
        }
        for path in &own.paths[self.paths.len()..] {
            self.paths.push(*run.paths.get(&self.path_key(path))?);
        }
        Some(())
    }

    pub(super) fn path_key(&self, path: &PathInfo) -> (PathId, Option<State>) {
        match path.state {
            Some(state) => (self.paths[path.parent.index()], Some(self.states[state.index()])),
            None => (PathId::ROOT, None),
        }
    }

    #[inline]
    pub fn location(&self, own: Location) -> Location {
        self.locations[own.index()]
    }

    pub fn open_call(&self, OpenCall { call, .. }: &mut OpenCall) {
        call.location = self.location(call.location);
        call.path = self.paths[call.path.index()];
    }

    #[inline]
    pub fn record(&self, record: &mut Record) {
        let location = |id: &mut Location| *id = self.locations[id.index()];
        let state = |id: &mut State| *id = self.states[id.index()];
        let name = |id: &mut Name| *id = self.names[id.index()];
        let path = |id: &mut PathId| *id = self.paths[id.index()];
        let set = |id: &mut CulpritSet| *id = waits::renumbered(*id, &self.locations, &self.locks);
        let arguments = |args: &mut Args| args.iter_mut().flat_map(|args| &mut **args).for_each(|arg| name(&mut arg.0));
        location(&mut record.location);
        match &mut record.kind {
            Kind::Enter { state: entered, path: own_path, full_path, args } => {
                state(entered);
                path(own_path);
                path(full_path);
                arguments(args);
            }
            Kind::Leave { state: left, path: own_path, folded_from, .. } => {
                state(left);
                path(own_path);
                path(folded_from);
            }
            Kind::SpanBegin { id, state: begun, args } => {
                *id = span_on(record.location, *id);
                state(begun);
                arguments(args);
            }
            Kind::SpanEnd { id, state: ended, .. } => {
                *id = span_on(record.location, *id);
                state(ended);
            }
            Kind::Instant { name: title, args } => {
                name(title);
                arguments(args);
            }
            Kind::Sample { counter, .. } => *counter = self.counters[counter.index()],
            Kind::ArrowBegin { name: title, to: other, .. } | Kind::ArrowEnd { name: title, from: other, .. } => {
                name(title);
                location(other);
            }
            Kind::CutArrow { name: title, to, .. } => {
                title.iter_mut().for_each(name);
                location(to);
            }
            Kind::Send { to: other, communicator, .. } | Kind::Receive { from: other, communicator, .. } => {
                location(other);
                self.communicator(communicator);
            }
            Kind::CollectiveBegin { communicator, .. } | Kind::CollectiveEnd { communicator, .. } => {
                self.communicator(communicator)
            }
            Kind::Fork { region, .. } | Kind::Join { region, .. } => state(region),
            Kind::LockAcquired { lock, .. } | Kind::LockReleased { lock, .. } => *lock = self.locks[lock.index()],
            Kind::Command(command) => {
                state(&mut command.state);
                command.kind.iter_mut().for_each(name);
            }
            Kind::StackSample { path: sampled, line } => {
                path(sampled);
                if let Some(line) = line {
                    state(&mut line.function);
                    name(&mut line.file);
                }
            }
            Kind::Blocked { path: sampled, .. } | Kind::StallBegin { path: sampled } => path(sampled),
            Kind::WaitBegin { culprit, .. } => match culprit {
                Culprit::Location(awaited) => location(awaited),
                Culprit::Set(awaited) => set(awaited),
                Culprit::Unknown => {}
            },
            Kind::JoinSet { set: id }
            | Kind::LeaveSet { set: id }
            | Kind::Precede { set: id, .. }
            | Kind::Follow { set: id, .. }
            | Kind::Launch { set: id, .. }
            | Kind::Queued { set: id } => set(id),
            Kind::CommandBegin { path: command, .. } | Kind::CommandEnd { still_running: Some((command, _)) } => {
                path(command)
            }
            Kind::Begin
            | Kind::End
            | Kind::Departure { .. }
            | Kind::UndrawnSend { .. }
            | Kind::UndrawnReceive { .. }
            | Kind::RequestDone { .. }
            | Kind::Initialized
            | Kind::Finalizing
            | Kind::Serves
            | Kind::Stopwatch { .. }
            | Kind::Usage(_)
            | Kind::CommandEnd { still_running: None }
            | Kind::Arrival { .. }
            | Kind::Step { .. }
            | Kind::Part { .. }
            | Kind::StallEnd
            | Kind::WaitEnd { .. } => {}
        }
    }

    #[inline]
    fn communicator(&self, id: &mut Communicator) {
        *id = self.communicators[id.index()];
    }

    /// Also corrects its times by the clock of its process.
    #[inline]
    pub fn logged(&self, logged: &mut Logged, clock: &Clock) {
        let place = |at: &mut At| at.location = self.location(at.location);
        let route = |channel: &mut Channel| self.communicator(&mut channel.communicator);
        let stretch = |interval: &mut WaitInterval| interval.location = self.location(interval.location);
        logged.put_on(clock);
        logged.position = logged.position.after_files(self.first_file);
        match &mut logged.entry {
            Entry::Send(sent) => {
                place(&mut sent.at);
                route(&mut sent.channel);
            }
            Entry::SendEnds { interval, .. } => interval.iter_mut().for_each(stretch),
            Entry::Post { posted, channel, .. } => {
                place(posted);
                channel.iter_mut().for_each(route);
            }
            Entry::Complete { at, channel, interval, .. } => {
                place(at);
                channel.iter_mut().for_each(route);
                interval.iter_mut().for_each(stretch);
            }
            Entry::Found { channel, interval, .. } => {
                route(channel);
                stretch(interval);
            }
            Entry::Collective(contribution) => {
                self.communicator(&mut contribution.call.communicator);
                contribution.part.location = self.location(contribution.part.location);
                contribution.part.interval.iter_mut().for_each(stretch);
                contribution.arrow = contribution.arrow.map(|name| self.names[name.index()]);
            }
            Entry::Neighbour { communicator, .. } => self.communicator(communicator),
            Entry::Command(command) => {
                command.part.location = self.location(command.part.location);
                command.part.interval.iter_mut().for_each(stretch);
            }
            Entry::Arrow(tip) => {
                place(&mut tip.at);
                tip.name = self.names[tip.name.index()];
            }
            Entry::Wake(wake) => place(&mut wake.at),
            Entry::Woken(woken) => woken.interval.iter_mut().for_each(stretch),
            Entry::Stuck { thread, on } => {
                *thread = self.location(*thread);
                if let Awaiting::Collective { communicator, .. } = on {
                    self.communicator(communicator);
                }
            }
            Entry::CancelSend { .. } | Entry::CancelReceive { .. } | Entry::Abandon { .. } => {}
        }
    }
}
