//! The states of a parallel region, whichever recorder saw it.
//!
//! ```text
//!           fork   begin        end           join            begin
//! primary    ·     [ body       ][ join wait  ]
//! worker           [ body            ][ wait  ][ idle         ][ body …
//! ```

use super::openmp_states::{States, region};
use rustc_hash::FxHashMap;
use tracemill_sdk::*;

struct Team {
    primary: Location,
    region: State,
    /// The workers that have finished the body.
    waiting: Vec<Location>,
}

type TeamKey = (Location, u64);

/// Most events are of the newest team, which is found with no hashing. That saves `--stats` 3% of its instructions.
#[derive(Default)]
struct OpenTeams {
    newest: Option<(TeamKey, Team)>,
    others: FxHashMap<TeamKey, Team>,
}

impl OpenTeams {
    fn insert(&mut self, key: TeamKey, team: Team) {
        if let Some((older, team)) = self.newest.replace((key, team)) {
            self.others.insert(older, team);
        }
    }

    #[inline]
    fn get_mut(&mut self, key: TeamKey) -> Option<&mut Team> {
        match &mut self.newest {
            Some((newest, team)) if *newest == key => Some(team),
            _ => self.others.get_mut(&key),
        }
    }

    #[inline]
    fn remove(&mut self, key: TeamKey) -> Option<Team> {
        self.newest.take_if(|newest| newest.0 == key).map(|newest| newest.1).or_else(|| self.others.remove(&key))
    }
}

#[derive(Clone, Copy)]
struct Part {
    team: u64,
    region: State,
    finished: bool,
}

#[derive(Default)]
struct Thread {
    /// Outermost first. A primary thread's part lasts until its join.
    parts: Vec<Part>,
    /// The team at whose end a worker waits.
    waits_for: Option<u64>,
    idle: bool,
    labelled: bool,
}

pub struct ForkJoin {
    join_wait: State,
    idle: State,
    /// By process and team.
    teams: OpenTeams,
    threads: PerLocation<Thread>,
    spare_lists: Vec<Vec<Location>>,
}

impl ForkJoin {
    pub fn new(states: &States) -> Self {
        Self {
            join_wait: states.join_wait,
            idle: states.idle,
            teams: OpenTeams::default(),
            threads: PerLocation::default(),
            spare_lists: Vec::new(),
        }
    }

    /// The team whose body a thread is in.
    #[inline]
    pub fn current_team(&mut self, thread: Location) -> Option<u64> {
        self.threads.of(thread).parts.last().filter(|part| !part.finished).map(|part| part.team)
    }

    /// `team` must differ from every other that is open in the process.
    pub fn fork(&mut self, timeline: &mut dyn Timeline, process: Location, at: At, team: u64, region: State) {
        let waiting = self.spare_lists.pop().unwrap_or_default();
        self.teams.insert((process, team), Team { primary: at.location, region, waiting });
        timeline.fact(at, Fact::Fork { team, region });
    }

    /// `member` is the thread's number in the team, if known; `size` is 0 if not known.
    pub fn begin(
        &mut self,
        timeline: &mut dyn Timeline,
        process: Location,
        at: At,
        team: u64,
        member: Option<u32>,
        size: u32,
    ) {
        let thread = self.threads.of(at.location);
        if std::mem::take(&mut thread.idle) {
            timeline.leave(at, self.idle);
        } else if thread.waits_for.take_if(|_| timeline.top(at.location) == Some(self.join_wait)).is_some() {
            // With a task above the wait, this is a region that the task starts.
            timeline.leave(at, self.join_wait);
        }
        let known = self.teams.get_mut((process, team));
        if !std::mem::replace(&mut thread.labelled, true)
            && let Some(member) = member
        {
            timeline.label(at.location, &format!("OpenMP thread {member}"));
        }
        let region = known.map_or_else(|| timeline.state(&region("OpenMP region")), |team| team.region);
        thread.parts.push(Part { team, region, finished: false });
        timeline.fact(at, Fact::TeamBegin { team, size });
        timeline.push(at, region);
    }

    /// The thread has finished the body of its innermost region.
    pub fn end(&mut self, timeline: &mut dyn Timeline, process: Location, at: At) {
        let thread = self.threads.of(at.location);
        let Some(part) = thread.parts.last_mut().filter(|part| !part.finished) else {
            return outside_region(timeline);
        };
        part.finished = true;
        let Part { team, region, .. } = *part;
        timeline.leave(at, region);
        let known = self.teams.get_mut((process, team));
        if known.as_ref().is_none_or(|team| team.primary != at.location) {
            thread.parts.pop();
        }
        let Some(known) = known else { return timeline.fact(at, Fact::TeamEnd { team }) };
        if known.primary != at.location {
            known.waiting.push(at.location);
            thread.waits_for = Some(team);
        }
        timeline.push(at, self.join_wait);
        timeline.fact(at, Fact::TeamEnd { team });
    }

    /// The primary thread leaves the region, which also ends its workers' waits.
    pub fn join(&mut self, timeline: &mut dyn Timeline, process: Location, at: At, team: u64) {
        let Some(Team { mut waiting, .. }) = self.teams.remove((process, team)) else {
            return outside_region(timeline);
        };
        if let Some(part) = self.threads.of(at.location).parts.pop_if(|part| part.team == team) {
            timeline.leave(at, if part.finished { self.join_wait } else { part.region });
        }
        timeline.fact(at, Fact::Join { team });
        for worker in waiting.drain(..) {
            let thread = self.threads.of(worker);
            // One that has ended, or is in the middle of a flush, stays as it is.
            if thread.waits_for == Some(team) && timeline.top(worker) == Some(self.join_wait) {
                thread.waits_for = None;
                thread.idle = true;
                timeline.leave(at.on(worker), self.join_wait);
                timeline.push(at.on(worker), self.idle);
                timeline.fact(at.on(worker), Fact::Idle { primary: at.location });
            }
        }
        self.spare_lists.push(waiting);
    }
}

pub fn outside_region(timeline: &mut dyn Timeline) {
    timeline.anomaly(
        "region_without_fork",
        "An event belongs to a parallel region that is not open, and is in no region's statistics. Events were lost.",
    );
}
