//! Fork and join.
//!
//! ```text
//! primary   Fork ─ TeamBegin ── body ── TeamEnd ┄┄┄┄┄┄┄┄┄ Join
//!              ╲                                         ╱
//! worker        TeamBegin ────── body ────────── TeamEnd
//! ```

use super::barriers::Arrival;
use super::waits::CountedGates;
use crate::ledger::Ledger;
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

/// A location's part in a team whose body it is in.
pub struct Membership {
    /// Frames pushed at this depth continue the path of the fork.
    pub stack_depth: usize,
    pub fork_path: PathId,
    /// It tells one execution from all others, and holds the members that are still at work.
    pub gate: Gate,
    key: u64,
    index: usize,
    nesting: u32,
    barriers: u64,
}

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
    gate: Gate,
    size: u32,
    /// From the fork until every member has begun, and from the first worker's end to the join.
    fork_hold: Option<Hold>,
    join_hold: Option<Hold>,
    parts: Vec<Part>,
}

#[derive(Default)]
pub struct Teams {
    pub gates: CountedGates,
    open: LatestFirst<(Location, u64), Team>,
    /// The key and the time of each open fork of a primary thread.
    forks: PerLocation<Vec<(u64, Nanos)>>,
    spare_parts: Vec<Vec<Part>>,
    arrow_names: Option<[Name; 2]>,
}

impl Teams {
    fn arrow_names(&mut self, ledger: &mut Ledger) -> [Name; 2] {
        *self
            .arrow_names
            .get_or_insert_with(|| ["fork", "join"].map(|name| ledger.declared.name(name, &mut ledger.log)))
    }

    pub fn open_fork_of(&mut self, primary: Location) -> Option<Nanos> {
        self.forks.of(primary).last().map(|fork| fork.1)
    }

    pub fn gate_around(&self, ledger: &Ledger, location: Location) -> Option<Gate> {
        ledger.tracks[location.index()].teams.last().map(|membership| membership.gate)
    }

    pub fn fork(&mut self, ledger: &mut Ledger, at: At, key: u64, region: State) {
        if !ledger.knows_state(region)
            || !ledger.log.within_limit(self.open.count(), limits::OPEN_THINGS, "open regions")
        {
            return;
        }
        let track = &ledger.tracks[at.location.index()];
        let nesting = track.teams.last().map_or(0, |outer| outer.nesting) + 1;
        let path = track.stack.last().map_or(PathId::ROOT, |top| top.path);
        let team = Team {
            fork: at,
            region,
            nesting,
            path,
            gate: Gate(ledger.fresh_id()),
            size: 0,
            fork_hold: (ledger.wants.arrows || ledger.wants.waits).then(|| ledger.stream.hold(at.time)),
            join_hold: None,
            parts: self.spare_parts.pop().unwrap_or_default(),
        };
        self.forks.of(at.location).push((key, at.time));
        if let Some(replaced) = self.open.insert((ledger.process_of(at.location), key), team) {
            ledger.log.count(UNFINISHED_REGION);
            self.retire(ledger, key, replaced);
        }
        ledger.stream.emit(at.time, at.location, || Kind::Fork { region, depth: nesting });
    }

    #[inline(never)]
    pub fn begin(&mut self, ledger: &mut Ledger, at: At, key: u64, size: u32) {
        let [fork_name, _] = self.arrow_names(ledger);
        let Some(team) = self.open.get_mut((ledger.process_of(at.location), key)) else {
            return ledger.log.count(UNKNOWN_TEAM);
        };
        let track = &mut ledger.tracks[at.location.index()];
        if !ledger.log.within_limit(
            track.teams.len().max(team.parts.len()),
            limits::STACK_DEPTH,
            "members or levels of a region",
        ) {
            return;
        }
        track.teams.push(Membership {
            stack_depth: track.stack.len(),
            fork_path: team.path,
            gate: team.gate,
            key,
            index: team.parts.len(),
            nesting: team.nesting,
            barriers: 0,
        });
        team.parts.push(Part { location: at.location, begin: at.time, end: None });
        team.size = team.size.max(size);
        let held = team.fork_hold.is_some() && team.fork.time <= at.time;
        if at.location != team.fork.location {
            if held && ledger.wants.arrows {
                ledger.arrow(fork_name, team.fork, at);
            }
            if ledger.declared.catalog[at.location].creator.is_none() {
                ledger.declared.revise(at.location).creator = Some(team.fork.location);
            }
        }
        self.gates.join(ledger, if held { at.when(team.fork.time) } else { at }, team.gate);
        // An idle worker's wait is cut at the fork, so with waits the hold lasts until the join.
        if team.parts.len() == team.size as usize && !ledger.wants.waits {
            ledger.release(team.fork_hold.take());
        }
    }

    #[inline(never)]
    pub fn end(&mut self, ledger: &mut Ledger, at: At, key: u64) {
        let teams = &mut ledger.tracks[at.location.index()].teams;
        let Some(membership) = teams.pop_if(|membership| membership.key == key) else {
            return ledger.log.count(UNKNOWN_TEAM);
        };
        self.gates.leave(ledger, at, membership.gate);
        ledger.wait_from_start(at, WaitKind::RegionEnd, Culprit::Gate(membership.gate));
        let team = self.open.get_mut((ledger.process_of(at.location), key));
        if let Some(team) = team.filter(|team| team.gate == membership.gate) {
            team.parts[membership.index].end = Some(at.time);
            if ledger.wants.arrows && at.location != team.fork.location && team.join_hold.is_none() {
                team.join_hold = Some(ledger.stream.hold(at.time));
            }
        }
    }

    /// The next barrier of a member.
    pub fn arrive(&mut self, ledger: &mut Ledger, at: At, key: u64) -> Option<Arrival> {
        let team = self.open.get_mut((ledger.process_of(at.location), key))?;
        let teams = &mut ledger.tracks[at.location.index()].teams;
        let membership = teams.last_mut().filter(|membership| membership.gate == team.gate)?;
        membership.barriers += 1;
        Some(Arrival { team: team.gate, nth: membership.barriers, size: team.size })
    }

    /// Returns the gate of the team that is over.
    pub fn join(&mut self, ledger: &mut Ledger, at: At, key: u64) -> Option<Gate> {
        let [_, join_name] = self.arrow_names(ledger);
        let Some(team) = self.open.remove((ledger.process_of(at.location), key)) else {
            ledger.log.count(UNKNOWN_TEAM);
            return None;
        };
        let (mut longest, mut sum) = (0, 0u128);
        for part in &team.parts {
            let in_body = part.end.unwrap_or(at.time).saturating_sub(part.begin);
            (longest, sum) = (longest.max(in_body), sum + u128::from(in_body));
            match part.end {
                Some(time) if team.join_hold.is_some() && part.location != at.location && time <= at.time => {
                    ledger.arrow(join_name, At { location: part.location, time }, at);
                }
                Some(_) => {}
                None => self.expel(ledger, at.on(part.location), team.gate),
            }
        }
        let threads = team.parts.len() as u32;
        let mean = u64::try_from(sum)
            .map_or_else(|_| (sum / u128::from(threads)) as u64, |sum| sum / u64::from(threads.max(1)));
        let (region, depth, start) = (team.region, team.nesting, team.fork.time.min(at.time));
        ledger.stream.emit(at.time, at.location, || Kind::Join {
            region,
            depth,
            threads,
            start,
            imbalance: longest - mean,
        });
        Some(self.retire(ledger, key, team))
    }

    /// Takes a member that was never seen to finish out of a team that is over.
    fn expel(&mut self, ledger: &mut Ledger, at: At, gate: Gate) {
        if ledger.tracks[at.location.index()].teams.pop_if(|membership| membership.gate == gate).is_some() {
            self.gates.leave(ledger, at, gate);
        }
    }

    fn retire(&mut self, ledger: &mut Ledger, key: u64, mut team: Team) -> Gate {
        let forks = self.forks.of(team.fork.location);
        if let Some(distance) = forks.iter().rev().take(64).position(|&fork| fork == (key, team.fork.time)) {
            forks.remove(forks.len() - 1 - distance);
        }
        ledger.release(team.fork_hold);
        ledger.release(team.join_hold);
        team.parts.clear();
        self.spare_parts.push(team.parts);
        team.gate
    }

    /// Returns the gates of the teams that this leaves without a primary thread.
    pub fn end_location(&mut self, ledger: &mut Ledger, at: At) -> Vec<Gate> {
        while let Some(membership) = ledger.tracks[at.location.index()].teams.pop() {
            self.gates.leave(ledger, at, membership.gate);
        }
        let mut gates = Vec::new();
        for (key, _) in std::mem::take(self.forks.of(at.location)) {
            if let Some(team) = self.open.remove((ledger.process_of(at.location), key)) {
                ledger.log.count(UNFINISHED_REGION);
                gates.push(self.retire(ledger, key, team));
            }
        }
        gates
    }
}
