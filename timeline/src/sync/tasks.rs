//! Tasks: which threads run those that a task wait is waiting for.

use super::waits::CountedGates;
use crate::ledger::Ledger;
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// A wait for descendants sees this many generations.
const GENERATIONS: usize = 8;

/// An explicit task, or a member's part of a region.
#[derive(Clone, Copy, PartialEq)]
struct Family {
    children: Gate,
    descendants: Gate,
}

#[derive(Clone)]
struct Task {
    key: u64,
    own: Family,
    team: Option<Gate>,
    /// Nearest first.
    ancestors: Vec<Family>,
}

impl Task {
    fn gates(&self) -> impl Iterator<Item = Gate> {
        let parent = self.ancestors.first().map(|parent| parent.children);
        self.ancestors.iter().map(|ancestor| ancestor.descendants).chain(parent).chain(self.team)
    }
}

#[derive(Default)]
struct Runner {
    /// Each with the team that the thread was in when it took the task.
    running: Vec<(Task, Option<Gate>)>,
    /// Its own part at each level of regions.
    implicit: Vec<Family>,
}

#[derive(Default)]
pub struct Tasks {
    not_running: FxHashMap<(Location, u64), Task>,
    runners: PerLocation<Runner>,
}

fn new_family(ledger: &mut Ledger) -> Family {
    Family { children: Gate(ledger.fresh_id()), descendants: Gate(ledger.fresh_id()) }
}

impl Tasks {
    /// What a location is doing now, as the ancestors and the team of a task that it creates.
    fn lineage(&mut self, ledger: &mut Ledger, location: Location) -> (Vec<Family>, Option<Gate>) {
        let runner = self.runners.of(location);
        let teams = &ledger.tracks[location.index()].teams;
        let (level, team) = (teams.len(), teams.last().map(|membership| membership.gate));
        if let Some((task, _)) = runner.running.last().filter(|running| running.1 == team) {
            return (
                std::iter::once(task.own).chain(task.ancestors.iter().copied()).take(GENERATIONS).collect(),
                task.team,
            );
        }
        while runner.implicit.len() <= level {
            runner.implicit.push(new_family(ledger));
        }
        (vec![runner.implicit[level]], None)
    }

    pub fn create(&mut self, ledger: &mut Ledger, at: At, key: u64, team_around: Option<Gate>) {
        if ledger.log.within_limit(self.not_running.len(), limits::OPEN_THINGS, "pending tasks") {
            let (ancestors, team) = self.lineage(ledger, at.location);
            let task = Task { key, own: new_family(ledger), team: team.or(team_around), ancestors };
            self.not_running.insert((ledger.process_of(at.location), key), task);
        }
    }

    pub fn begin(&mut self, ledger: &mut Ledger, at: At, key: u64, gates: &mut CountedGates) {
        let running = &mut self.runners.of(at.location).running;
        if !ledger.log.within_limit(running.len(), limits::STACK_DEPTH, "nested tasks") {
            return;
        }
        let around = ledger.tracks[at.location.index()].teams.last().map(|membership| membership.gate);
        let known = self.not_running.remove(&(ledger.process_of(at.location), key));
        let task = known.unwrap_or_else(|| Task { key, own: new_family(ledger), team: around, ancestors: Vec::new() });
        task.gates().for_each(|gate| gates.join(ledger, at, gate));
        running.push((task, around));
    }

    pub fn end(&mut self, ledger: &mut Ledger, at: At, finished: bool, gates: &mut CountedGates) {
        let Some((task, _)) = self.runners.of(at.location).running.pop() else { return };
        task.gates().for_each(|gate| gates.leave(ledger, at, gate));
        if !finished {
            self.not_running.insert((ledger.process_of(at.location), task.key), task);
        }
    }

    pub fn end_all(&mut self, ledger: &mut Ledger, at: At, gates: &mut CountedGates) {
        for _ in 0..self.runners.of(at.location).running.len() {
            self.end(ledger, at, true, gates);
        }
    }

    pub fn wait(&mut self, ledger: &mut Ledger, at: At, descendants: bool) {
        let own = self.lineage(ledger, at.location).0[0];
        let gate = if descendants { own.descendants } else { own.children };
        ledger.wait_from_start(at, WaitKind::TaskWait, Culprit::Gate(gate));
    }
}
