//! Teams and critical sections. Extrae has no event for a member that waits for its team, so those states are made here.

use super::names::IDLE_WORKER;
use super::play::Turn;
use tracemill_formats::paraver::codes::PARALLEL_FUNCTION;
use tracemill_sdk::{Class, Fact, LockKind, StateSpec};

/// Deeper regions and locks are not followed.
const DEEPEST: usize = 64;

struct Team {
    id: u64,
    primary: usize,
    /// Those that have finished the body.
    finished: Vec<usize>,
}

#[derive(Default)]
pub struct Teams {
    count: u64,
    open: Vec<Team>,
    latest_primary: Option<usize>,
}

impl Turn<'_> {
    /// Our own files have events for these.
    fn begin_unnamed(&mut self, name: &str, class: Class) {
        if !self.trace.is_own {
            let state = self.timeline.state(&StateSpec::new(name, class));
            self.begin_filler(state, None);
        }
    }

    pub fn fork(&mut self, function: Option<u64>) {
        if self.teams().open.len() >= DEEPEST * DEEPEST {
            return;
        }
        let region = match function {
            Some(function) => self.declared.frame(self.trace, (PARALLEL_FUNCTION, function), self.timeline).state,
            None => self.timeline.state(&StateSpec::new("parallel region", Class::Work)),
        };
        self.end_filler();
        let primary = self.thread;
        let teams = self.teams();
        teams.count += 1;
        let team = teams.count;
        teams.open.push(Team { id: team, primary, finished: Vec::new() });
        teams.latest_primary = teams.open.first().map(|outermost| outermost.primary);
        self.own().forks.push(team);
        self.fact(Fact::Fork { team, region });
    }

    /// The members of a team are those that enter its function while it is open.
    pub fn begin_body(&mut self) {
        let own = self.own();
        let forked = own.forks.last().copied().filter(|team| own.teams.last() != Some(team));
        let team = forked.or(self.teams().open.last().map(|team| team.id));
        // 0 is no team, as in a trace that was cut inside a region.
        self.own().teams.push(team.unwrap_or(0));
        team.into_iter().for_each(|team| self.fact(Fact::TeamBegin { team, size: 0 }));
    }

    pub fn end_body(&mut self) {
        let (Some(team), thread) = (self.own().teams.pop(), self.thread) else { return };
        let Some(open) = self.teams().open.iter_mut().rev().take(DEEPEST).find(|open| open.id == team) else { return };
        open.finished.extend((open.finished.len() < tracemill_model::limits::LOCATIONS).then_some(thread));
        self.begin_unnamed("OpenMP end of region", Class::Wait);
        self.fact(Fact::TeamEnd { team });
    }

    pub fn join(&mut self) {
        let (Some(team), primary) = (self.own().forks.pop(), self.thread) else { return };
        // The body may end at this very instant.
        if self.own().teams.last() == Some(&team) {
            self.end_body();
        }
        let open = &mut self.teams().open;
        let finished = open.iter().rposition(|open| open.id == team).map(|index| open.remove(index).finished);
        self.end_filler();
        self.fact(Fact::Join { team });
        for member in finished.into_iter().flatten().filter(|&member| member != primary) {
            self.thread = member;
            if self.own().filler.is_some_and(|filler| filler.end.is_none()) {
                self.begin_unnamed(IDLE_WORKER, Class::Wait);
                self.report_idleness();
            }
        }
        self.thread = primary;
    }

    pub fn report_idleness(&mut self) {
        if let Some(primary) = self.teams().latest_primary {
            let primary = self.location_of(primary);
            self.fact(Fact::Idle { primary });
        }
    }

    pub fn barrier(&mut self) {
        let team = self.own().teams.last().copied().filter(|&team| team != 0);
        // In our own files the barrier that ends a region comes after the body.
        let has_left_body = self.trace.is_own
            && !self.own().frames.iter().rev().take(DEEPEST).any(|open| open.of_type == PARALLEL_FUNCTION);
        match team {
            Some(_) if has_left_body => {}
            Some(team) => self.fact(Fact::TeamBarrier { team }),
            None => self.fact(Fact::Barrier { object: 0 }),
        }
    }

    pub fn ask_for_lock(&mut self, lock: u64) {
        self.begin_unnamed("OpenMP critical", Class::Wait);
        self.fact(Fact::LockWait { lock, kind: LockKind::Critical });
    }

    pub fn hold_lock(&mut self, lock: u64) {
        if self.own().locks.len() < DEEPEST * DEEPEST {
            self.own().locks.push(lock);
            self.fact(Fact::LockAcquire { lock, kind: LockKind::Critical });
        }
        self.end_filler();
    }

    /// A release has no address, so it is of the latest lock.
    pub fn release_lock(&mut self) {
        if let Some(lock) = self.own().locks.pop() {
            self.fact(Fact::LockRelease { lock, kind: LockKind::Critical });
        }
        self.begin_unnamed("OpenMP critical release", Class::Runtime);
    }
}
