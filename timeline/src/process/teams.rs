//! Fork and join.
//!
//! ```text
//! primary   Fork ─ TeamBegin ── body ── TeamEnd ┄┄┄┄┄┄┄┄┄ Join
//!              ╲                                         ╱
//! worker        TeamBegin ────── body ────────── TeamEnd
//! ```

use super::arrows;
use super::barriers::Arrival;
use super::latest_first::LatestFirst;
use super::waits::{self, CountedSets};
use crate::context::{Context, Membership};
use tracemill_model::*;
use tracemill_sdk::*;

const UNKNOWN_TEAM: Anomaly = Anomaly {
    kind: "region_without_fork",
    advice: "An event belongs to a parallel region that is not open, and is in no region's statistics. Events were lost.",
};
const UNFINISHED_REGION: Anomaly = Anomaly {
    kind: "unfinished_region",
    advice: "A parallel region never ends: it counts as started, and has no duration. The run crashed, or the trace is cut.",
};

#[derive(Clone, Copy)]
struct Part {
    location: Location,
    begin: Nanos,
    end: Option<Nanos>,
}

struct Team {
    fork: At,
    region: State,
    nesting: u32,
    path: PathId,
    full_path: PathId,
    /// Only the fork precedes this.
    started: CulpritSet,
    set: CulpritSet,
    size: u32,
    /// From the fork until every member has begun, and from the first worker's end to the join.
    fork_hold: Option<Hold>,
    join_hold: Option<Hold>,
    parts: Vec<Part>,
}

#[derive(Default)]
pub struct Teams {
    pub sets: CountedSets,
    open: LatestFirst<(Location, u64), Team>,
    /// The key and the time of each open fork of a primary thread.
    forks: PerLocation<Vec<(u64, Nanos)>>,
    spare_parts: Vec<Vec<Part>>,
    arrow_names: Option<[Name; 2]>,
}

impl Teams {
    fn arrow_names(&mut self, context: &mut Context) -> [Name; 2] {
        *self
            .arrow_names
            .get_or_insert_with(|| ["fork", "join"].map(|name| context.declared.name(name, &mut context.diagnostics)))
    }

    pub fn open_fork_of(&mut self, primary: Location) -> Option<Nanos> {
        self.forks.of(primary).last().map(|fork| fork.1)
    }

    pub fn set_around(&self, context: &Context, location: Location) -> Option<CulpritSet> {
        context.locations[location].teams.last().map(|membership| membership.set)
    }

    pub fn fork(&mut self, context: &mut Context, at: At, key: u64, region: State) {
        if !context.knows_state(region)
            || !context.diagnostics.within_limit(self.open.count(), limits::OPEN_THINGS, "open regions")
        {
            return;
        }
        let track = &mut context.locations[at.location];
        let nesting = track.teams.last().map_or(0, |outer| outer.nesting) + 1;
        let path = track.stack.last().map_or(PathId::ROOT, |top| top.path);
        let full_path = track.called_from.take().or(track.stack.last().map(|top| top.full_path)).unwrap_or(path);
        let started = context.ids.fresh_set();
        let team = Team {
            fork: at,
            region,
            nesting,
            path,
            full_path,
            started,
            set: context.ids.fresh_set(),
            size: 0,
            fork_hold: (context.wants.arrows || context.wants.waits).then(|| context.stream.holds.take(at.time)),
            join_hold: None,
            parts: self.spare_parts.pop().unwrap_or_default(),
        };
        self.forks.of(at.location).push((key, at.time));
        if let Some(replaced) = self.open.insert((context.locations.process_of(at.location), key), team) {
            context.diagnostics.count(UNFINISHED_REGION);
            self.remove_team(context, key, replaced);
        }
        context.stream.emit(at.time, at.location, || Kind::Fork { region, depth: nesting });
        waits::precede(context, at, started);
    }

    #[inline(never)]
    pub fn begin(&mut self, context: &mut Context, at: At, key: u64, size: u32) {
        let [fork_name, _] = self.arrow_names(context);
        let Some(team) = self.open.get_mut((context.locations.process_of(at.location), key)) else {
            return context.diagnostics.count(UNKNOWN_TEAM);
        };
        let track = &mut context.locations[at.location];
        if !context.diagnostics.within_limit(
            track.teams.len().max(team.parts.len()),
            limits::STACK_DEPTH,
            "members or levels of a region",
        ) {
            return;
        }
        track.teams.push(Membership {
            stack_depth: track.stack.len(),
            fork_path: team.path,
            full_fork_path: team.full_path,
            set: team.set,
            key,
            index: team.parts.len(),
            nesting: team.nesting,
            barriers: 0,
            barrier: None,
            ran_task_in_barrier: false,
        });
        team.parts.push(Part { location: at.location, begin: at.time, end: None });
        team.size = team.size.max(size);
        let held = team.fork_hold.is_some() && team.fork.time <= at.time;
        if at.location != team.fork.location {
            if held && context.wants.arrows {
                arrows::draw(context, fork_name, team.fork, at);
            }
            if context.declared.catalog[at.location].creator.is_none() {
                context.declared.revise(at.location).creator = Some(team.fork.location);
                waits::follow(context, at, team.started, Link::Creation);
            }
            if context.wants.waits {
                let is_first =
                    team.nesting == 1 && !std::mem::replace(&mut context.locations[at.location].is_pool_worker, true);
                waits::follow(context, at, team.started, if is_first { Link::FirstRegion } else { Link::OneOfMany });
            }
        }
        self.sets.join(context, if held { at.when(team.fork.time) } else { at }, team.set);
        // An idle worker's wait is cut at the fork, so with waits the hold lasts until the join.
        if team.parts.len() == team.size as usize && !context.wants.waits {
            context.stream.holds.release(team.fork_hold.take());
        }
    }

    #[inline(never)]
    pub fn end(&mut self, context: &mut Context, at: At, key: u64) {
        let teams = &mut context.locations[at.location].teams;
        let Some(membership) = teams.pop_if(|membership| membership.key == key) else {
            return context.diagnostics.count(UNKNOWN_TEAM);
        };
        self.sets.leave(context, at, membership.set);
        waits::wait_from_start(context, at, WaitKind::RegionEnd, Culprit::Set(membership.set));
        let team = self.open.get_mut((context.locations.process_of(at.location), key));
        if let Some(team) = team.filter(|team| team.set == membership.set) {
            team.parts[membership.index].end = Some(at.time);
            if context.wants.arrows && at.location != team.fork.location && team.join_hold.is_none() {
                team.join_hold = Some(context.stream.holds.take(at.time));
            }
        }
    }

    /// The next barrier of a member.
    pub fn arrive(&mut self, context: &mut Context, at: At, key: u64) -> Option<Arrival> {
        let team = self.open.get_mut((context.locations.process_of(at.location), key))?;
        let teams = &mut context.locations[at.location].teams;
        let membership = teams.last_mut().filter(|membership| membership.set == team.set)?;
        membership.barriers += 1;
        Some(Arrival { team: team.set, nth: membership.barriers, size: team.size })
    }

    /// Returns the set of the team that is over.
    pub fn join(&mut self, context: &mut Context, at: At, key: u64) -> Option<CulpritSet> {
        let [_, join_name] = self.arrow_names(context);
        let Some(team) = self.open.remove((context.locations.process_of(at.location), key)) else {
            context.diagnostics.count(UNKNOWN_TEAM);
            return None;
        };
        let mut longest = 0;
        let mut sum = 0u128;
        for part in &team.parts {
            let in_body = part.end.unwrap_or(at.time).saturating_sub(part.begin);
            longest = longest.max(in_body);
            sum += u128::from(in_body);
            match part.end {
                Some(time) if team.join_hold.is_some() && part.location != at.location && time <= at.time => {
                    arrows::draw(context, join_name, At { location: part.location, time }, at);
                }
                Some(_) => {}
                None => self.remove_member(context, at.on(part.location), team.set),
            }
        }
        waits::follow(context, at, team.set, Link::OneOfMany);
        let threads = team.parts.len() as u32;
        let mean = u64::try_from(sum)
            .map_or_else(|_| (sum / u128::from(threads)) as u64, |sum| sum / u64::from(threads.max(1)));
        let region = team.region;
        let depth = team.nesting;
        let start = team.fork.time.min(at.time);
        context.stream.emit(at.time, at.location, || Kind::Join {
            region,
            depth,
            threads,
            start,
            imbalance: longest - mean,
        });
        Some(self.remove_team(context, key, team))
    }

    /// Takes a member that was never seen to finish out of a team that is over.
    fn remove_member(&mut self, context: &mut Context, at: At, set: CulpritSet) {
        if context.locations[at.location].teams.pop_if(|membership| membership.set == set).is_some() {
            self.sets.leave(context, at, set);
        }
    }

    fn remove_team(&mut self, context: &mut Context, key: u64, mut team: Team) -> CulpritSet {
        let forks = self.forks.of(team.fork.location);
        if let Some(distance) = forks.iter().rev().take(64).position(|&fork| fork == (key, team.fork.time)) {
            forks.remove(forks.len() - 1 - distance);
        }
        context.stream.holds.release(team.fork_hold);
        context.stream.holds.release(team.join_hold);
        team.parts.clear();
        self.spare_parts.push(team.parts);
        team.set
    }

    /// Returns the sets of the teams that this leaves without a primary thread.
    pub fn end_location(&mut self, context: &mut Context, at: At) -> Vec<CulpritSet> {
        while let Some(membership) = context.locations[at.location].teams.pop() {
            self.sets.leave(context, at, membership.set);
        }
        let mut sets = Vec::new();
        for (key, _) in std::mem::take(self.forks.of(at.location)) {
            if let Some(team) = self.open.remove((context.locations.process_of(at.location), key)) {
                context.diagnostics.count(UNFINISHED_REGION);
                sets.push(self.remove_team(context, key, team));
            }
        }
        sets
    }
}
