//! Tasks: which threads run those that a task wait is waiting for.

use super::waits::{self, CountedSets};
use crate::context::Context;
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// A wait for descendants sees this many generations.
const GENERATIONS: usize = 8;

/// Who runs the children, and all the descendants, of an explicit task or of a member's part of a region.
#[derive(Clone, Copy, PartialEq)]
struct TaskSets {
    children: CulpritSet,
    descendants: CulpritSet,
}

#[derive(Clone)]
struct Task {
    key: u64,
    own: TaskSets,
    team: Option<CulpritSet>,
    /// While it runs, the barrier in which its thread took it.
    barrier: Option<CulpritSet>,
    /// Its creation, or its suspension, precedes this.
    ready: CulpritSet,
    /// Nearest first.
    ancestors: Vec<TaskSets>,
}

impl Task {
    fn new(context: &mut Context, key: u64, team: Option<CulpritSet>, ancestors: Vec<TaskSets>) -> Self {
        Self { key, own: new_sets(context), team, barrier: None, ready: context.ids.fresh_set(), ancestors }
    }

    fn sets(&self) -> impl Iterator<Item = CulpritSet> {
        let parent = self.ancestors.first().map(|parent| parent.children);
        self.ancestors.iter().map(|ancestor| ancestor.descendants).chain(parent).chain(self.team).chain(self.barrier)
    }
}

#[derive(Default)]
struct ThreadTasks {
    /// Each with the team that the thread was in when it took the task.
    running: Vec<(Task, Option<CulpritSet>)>,
    /// Its own part at each level of regions.
    implicit: Vec<TaskSets>,
}

#[derive(Default)]
pub struct Tasks {
    not_running: FxHashMap<(Location, u64), Task>,
    threads: PerLocation<ThreadTasks>,
}

fn new_sets(context: &mut Context) -> TaskSets {
    TaskSets { children: context.ids.fresh_set(), descendants: context.ids.fresh_set() }
}

impl Tasks {
    /// What a location is doing now, as the ancestors and the team of a task that it creates.
    fn lineage(&mut self, context: &mut Context, location: Location) -> (Vec<TaskSets>, Option<CulpritSet>) {
        let thread = self.threads.of(location);
        let teams = &context.locations[location].teams;
        let level = teams.len();
        let team = teams.last().map(|membership| membership.set);
        if let Some((task, _)) = thread.running.last().filter(|running| running.1 == team) {
            return (
                std::iter::once(task.own).chain(task.ancestors.iter().copied()).take(GENERATIONS).collect(),
                task.team,
            );
        }
        while thread.implicit.len() <= level {
            thread.implicit.push(new_sets(context));
        }
        (vec![thread.implicit[level]], None)
    }

    pub fn create(&mut self, context: &mut Context, at: At, key: u64, team_around: Option<CulpritSet>) {
        if context.diagnostics.within_limit(self.not_running.len(), limits::OPEN_THINGS, "pending tasks") {
            let (ancestors, team) = self.lineage(context, at.location);
            let task = Task::new(context, key, team.or(team_around), ancestors);
            waits::precede(context, at, task.ready);
            self.not_running.insert((context.locations.process_of(at.location), key), task);
        }
    }

    pub fn begin(&mut self, context: &mut Context, at: At, key: u64, sets: &mut CountedSets) {
        let running = &mut self.threads.of(at.location).running;
        if !context.diagnostics.within_limit(running.len(), limits::STACK_DEPTH, "nested tasks") {
            return;
        }
        let around = context.locations[at.location].teams.last().map(|membership| membership.set);
        let known = self.not_running.remove(&(context.locations.process_of(at.location), key));
        let mut task = known.unwrap_or_else(|| Task::new(context, key, around, Vec::new()));
        let membership = context.locations[at.location].teams.last_mut();
        task.barrier = membership.and_then(|membership| {
            membership.ran_task_in_barrier |= membership.barrier.is_some();
            membership.barrier
        });
        waits::follow(context, at, task.ready, Link::Task);
        task.sets().for_each(|set| sets.join(context, at, set));
        running.push((task, around));
    }

    pub fn end(&mut self, context: &mut Context, at: At, finished: bool, sets: &mut CountedSets) {
        let Some((task, _)) = self.threads.of(at.location).running.pop() else { return };
        task.sets().for_each(|set| sets.leave(context, at, set));
        if !finished {
            waits::precede(context, at, task.ready);
            self.not_running.insert((context.locations.process_of(at.location), task.key), task);
        }
    }

    pub fn end_all(&mut self, context: &mut Context, at: At, sets: &mut CountedSets) {
        for _ in 0..self.threads.of(at.location).running.len() {
            self.end(context, at, true, sets);
        }
    }

    pub fn wait(&mut self, context: &mut Context, at: At, descendants: bool) {
        let own = self.lineage(context, at.location).0[0];
        let set = if descendants { own.descendants } else { own.children };
        waits::wait_from_start(context, at, WaitKind::TaskWait, Culprit::Set(set));
    }
}
