//! Launches, and the commands that queues run.

use super::Sweep;
use super::threads::{Frame, TimeClass};
use crate::explain::trail::Launch;
use tracemill_model::{Catalog, Kind, PathId, Record};
use tracemill_sdk::{Class, Location, LocationKind, Purpose};

impl Sweep {
    #[inline(never)]
    pub(super) fn add_of_queues(&mut self, catalog: &Catalog, record: &Record) {
        let location = record.location;
        let is_thread = catalog[location].kind == LocationKind::Thread;
        if is_thread {
            self.count_in(location);
        }
        match record.kind {
            Kind::Launch { set, .. } => {
                self.threads[location.index()].drives = true;
                self.precede(location, set, true);
            }
            Kind::Step { .. } => self.threads[location.index()].drives = true,
            Kind::Queued { set } => self.trace_queued(location, set),
            Kind::CommandBegin { path, purpose, .. } => {
                let thread = &mut self.threads[location.index()];
                thread.ran_commands = true;
                thread.is_queue = !is_thread;
                self.enlist(catalog, location);
                self.run_command(catalog, location, Some((path, purpose)));
            }
            Kind::CommandEnd { still_running } => {
                self.run_command(catalog, location, still_running);
                self.threads[location.index()].is_queued = false;
            }
            _ => {}
        }
        self.devices.note(catalog, record);
    }

    /// Pairs each command with its launch, for the trail.
    pub(super) fn follow_launches(&mut self, &Record { time, location, ref kind }: &Record) {
        let Some(trail) = &mut self.trail else { return };
        let process = self.process_of[location.index()];
        match *kind {
            Kind::Launch { number, .. } => {
                let frame = self.threads[location.index()].stack.last();
                let path = frame.map_or(PathId::ROOT, |frame| self.items.all[frame.item as usize].path);
                trail.add_launch(process, number, Launch { thread: location, time, path });
            }
            Kind::Command(ref command) if time < self.window.end && command.end >= self.window.start => {
                if let Some(number) = command.launch {
                    trail.add_command(process, number, location, time..command.end);
                }
            }
            _ => {}
        }
    }

    /// A queue's command takes the place of its outermost frame. A thread has frames of its own for what it runs.
    fn run_command(&mut self, catalog: &Catalog, location: Location, command: Option<(PathId, Purpose)>) {
        self.change(location, PathId::ROOT, |sweep| {
            let thread = &mut sweep.threads[location.index()];
            thread.command = command.map(|(_, purpose)| purpose);
            if !thread.is_queue {
                return;
            }
            let (path, purpose) = command.unwrap_or((PathId::ROOT, Purpose::Communication));
            let is_work = catalog[path].state.is_some_and(|state| catalog[state].class == Class::Work);
            let class =
                if is_work && purpose != Purpose::Communication { TimeClass::Useful } else { TimeClass::Overhead };
            let account = sweep.accounts.id(location, path);
            let item = sweep.item_of(account);
            sweep.items.get(item).is_queue_overhead = class == TimeClass::Overhead;
            if let Some(outermost) = sweep.threads[location.index()].stack.first_mut() {
                *outermost = Frame { account, path, item, class };
            }
        });
    }
}
