//! The constraints of a run, in memory that does not grow with its length.
//!
//! Corrections are straight lines, so of all the `(earlier, later)` readings of a pair of clocks
//! only those on the lower convex hull can ever bind.

use super::ends::{Ends, Estimate};
use crate::settings::Member;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tracemill_model::Clock;
use tracemill_sdk::{At, Location, Nanos};

const MOST_HULL_POINTS: usize = 128;
/// Past this many pairs, one that stands for many is only added if the current clocks get it wrong.
const PLENTY_OF_PAIRS: usize = 1 << 15;
const PLENTY_IN_A_SHARE: usize = 1 << 12;

/// A share keeps this many constraints as they come. After those it keeps only the tightest of each run of one pair.
const UNTHINNED: u32 = 1 << 12;
const RUN_LENGTH: u32 = 128;
const OPEN_RUNS: usize = 1 << 10;

/// What must be true of two processes' clocks: `earlier` is not after `later`. The locations are processes.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub earlier: At,
    pub later: At,
    /// It stands for many pairs of a collective, which other clocks might choose differently from.
    pub one_of_many: bool,
}

/// Some successive constraints on one pair of clocks, and the one of them that leaves the least room.
#[derive(Clone, Copy, Default)]
struct Run {
    /// The two processes, and whether it is one of many.
    key: u64,
    earlier: Nanos,
    room: i64,
    /// How many more it takes. It holds nothing if this is 0.
    left: u32,
}

impl Run {
    #[inline(always)]
    fn of(Constraint { earlier, later, one_of_many }: Constraint) -> Self {
        let key = u64::from(earlier.location.0) << 32 | u64::from(later.location.0) << 1 | u64::from(one_of_many);
        Self { key, earlier: earlier.time, room: later.time.wrapping_sub(earlier.time) as i64, left: RUN_LENGTH }
    }

    fn tightest(self) -> Option<Constraint> {
        let earlier = At { location: Location((self.key >> 32) as u32), time: self.earlier };
        let later = At { location: Location(self.key as u32 >> 1), time: self.earlier.wrapping_add_signed(self.room) };
        (self.left > 0).then_some(Constraint { earlier, later, one_of_many: self.key & 1 == 1 })
    }
}

type Point = (Nanos, Nanos);

/// Readings of the clock of `from` that were not after those of `to`.
pub struct Pair<'a> {
    pub from: usize,
    pub to: usize,
    pub points: &'a [Point],
}

impl Pair<'_> {
    /// The point with the least room if only the drifts of the clocks are applied, and that room.
    pub fn tightest(&self, from: &Clock, to: &Clock) -> (i128, Point) {
        let room = |&(earlier, later): &Point| (to.correct(later) - to.offset) - (from.correct(earlier) - from.offset);
        self.points.iter().map(|point| (room(point), *point)).min().unwrap_or_default()
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Hull {
    points: Vec<Point>,
    reduced: usize,
}

impl Hull {
    /// Says whether points that could bind had to go.
    fn reduce(&mut self) -> bool {
        self.points.sort_unstable();
        self.points.dedup_by_key(|point| point.0);
        let mut kept = 0;
        for index in 0..self.points.len() {
            let point = self.points[index];
            while kept >= 2 && !lies_below(self.points[kept - 2], self.points[kept - 1], point) {
                kept -= 1;
            }
            self.points[kept] = point;
            kept += 1;
        }
        self.points.truncate(kept);
        let too_many = kept > MOST_HULL_POINTS;
        if too_many {
            let mut positions = 0..;
            self.points.retain(|_| positions.next().is_some_and(|position| position % 2 == 0 || position == kept - 1));
        }
        self.reduced = self.points.len();
        too_many
    }
}

/// Whether `middle` is under the line from `left` to `right`.
fn lies_below(left: Point, middle: Point, right: Point) -> bool {
    let rise = |point: Point| i128::from(point.1) - i128::from(left.1);
    let run = |point: Point| i128::from(point.0 - left.0);
    rise(middle).saturating_mul(run(right)) < rise(right).saturating_mul(run(middle))
}

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    hulls: FxHashMap<(u32, u32), Hull>,
    ends: Ends,
    /// It is one of several shares, which together must not be much larger than a whole.
    is_share: bool,
    /// It has had a whole pass, and so holds what every pass finds alike.
    is_checking: bool,
    #[serde(skip)]
    clocks: Arc<[Clock]>,
    /// The process that stands for each, since those that read one clock get one correction.
    #[serde(skip)]
    representatives: Arc<[usize]>,
    #[serde(skip)]
    observed: u32,
    /// Each pair has its place here, which it may have to share.
    #[serde(skip)]
    runs: Vec<Run>,
    /// Constraints were left out that can only bind if a clock gets another rate than this pass gave it.
    pub is_thinned: bool,
    /// One clock contradicts itself, which no correction can help.
    pub is_beyond_repair: bool,
    pub refutes_recorded_clocks: bool,
    pub refutes_this_pass: bool,
    /// Clocks that satisfy all that is kept may still break something that is not.
    pub is_partial: bool,
}

impl Evidence {
    pub fn new(members: &[Member]) -> Self {
        Self { representatives: super::hosts::first_with_same_clock(members).into(), ..Self::default() }
    }

    pub fn begin_pass(&mut self, clocks: &[Clock]) {
        self.is_checking = !self.clocks.is_empty();
        self.clocks = clocks.into();
        self.refutes_this_pass = false;
    }

    /// Whether there are two clocks at all, which a message could contradict.
    pub fn has_several_clocks(&self) -> bool {
        self.representatives.iter().any(|&first| first != 0)
    }

    /// An empty one, for a share of the same pass.
    pub fn share(&self) -> Self {
        Self {
            is_share: true,
            is_checking: self.is_checking,
            clocks: self.clocks.clone(),
            representatives: self.representatives.clone(),
            ..Self::default()
        }
    }

    pub fn merge(&mut self, share: Self) {
        self.refutes_recorded_clocks |= share.refutes_recorded_clocks;
        self.refutes_this_pass |= share.refutes_this_pass;
        self.is_partial |= share.is_partial;
        self.is_thinned |= share.is_thinned;
        self.is_beyond_repair |= share.is_beyond_repair;
        self.ends.merge(share.ends);
        for (pair, more) in share.hulls {
            let hull = self.hulls.entry(pair).or_default();
            hull.points.extend(more.points);
            self.is_partial |= hull.reduce();
        }
    }

    /// By process, what the kernels that end together say of its clock.
    pub fn estimates(&self, members: &[Member]) -> Vec<Option<Estimate>> {
        self.ends.estimates(members)
    }

    /// Sorted by `from`, then `to`.
    pub fn pairs(&mut self) -> Vec<Pair<'_>> {
        self.hulls.values_mut().for_each(|hull| self.is_partial |= hull.reduce());
        let pairs = self.hulls.iter().map(|(&(from, to), hull)| Pair {
            from: from as usize,
            to: to as usize,
            points: &hull.points,
        });
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_key(|pair| (pair.from, pair.to));
        pairs
    }

    pub(crate) fn observe_ends(&mut self, reference: At, other: At) {
        if !self.is_checking {
            let [own_reference, own_other] =
                [reference, other].map(|at| self.clocks[at.location.index()].invert(at.time));
            self.ends.add((reference.location.index(), other.location.index()), own_reference, own_other);
        }
    }

    #[inline(always)]
    pub(crate) fn observe(&mut self, new: Constraint) {
        let place = (new.earlier.location.index() * 33 + new.later.location.index()) % OPEN_RUNS;
        let new = Run::of(new);
        match self.runs.get_mut(place) {
            Some(run) if run.key == new.key && run.left > 1 => {
                run.left -= 1;
                if new.room < run.room {
                    (run.earlier, run.room) = (new.earlier, new.room);
                }
            }
            _ => self.begin_run(place, new.key, new.earlier, new.room),
        }
    }

    #[inline(never)]
    fn begin_run(&mut self, place: usize, key: u64, earlier: Nanos, room: i64) {
        let mut ended = Run { key, earlier, room, left: RUN_LENGTH };
        if self.observed < UNTHINNED {
            self.observed += 1;
        } else {
            self.is_thinned = true;
            self.runs.resize(OPEN_RUNS, Run::default());
            std::mem::swap(&mut self.runs[place], &mut ended);
        }
        ended.tightest().into_iter().for_each(|tightest| self.keep(tightest));
    }

    /// Follows the last constraint of a share.
    pub(crate) fn end_runs(&mut self) {
        for tightest in std::mem::take(&mut self.runs).into_iter().filter_map(Run::tightest) {
            self.keep(tightest);
        }
    }

    fn keep(&mut self, Constraint { earlier, later, one_of_many }: Constraint) {
        let broken = earlier.time > later.time;
        if self.is_checking && !broken && !one_of_many {
            return;
        }
        let representative = |process: usize| self.representatives.get(process).map_or(process, |&first| first) as u32;
        let key = (representative(earlier.location.index()), representative(later.location.index()));
        if key.0 == key.1 {
            self.is_beyond_repair |= broken;
            return;
        }
        self.refutes_this_pass |= broken;
        self.is_partial |= one_of_many;
        let plenty = if self.is_share { PLENTY_IN_A_SHARE } else { PLENTY_OF_PAIRS };
        let is_spare = one_of_many && !broken && self.hulls.len() >= plenty;
        if is_spare && (self.is_checking || self.refutes_recorded_clocks) {
            return;
        }
        let [own_earlier, own_later] = [earlier, later].map(|at| self.clocks[at.location.index()].invert(at.time));
        self.refutes_recorded_clocks |= own_earlier > own_later;
        if is_spare {
            return;
        }
        let hull = self.hulls.entry(key).or_default();
        // A point above the line between its neighbours can go at once, and most do.
        let point = (own_earlier, own_later);
        while let [.., left, middle] = hull.points[..]
            && left.0 < middle.0
            && middle.0 < point.0
            && !lies_below(left, middle, point)
        {
            hull.points.pop();
        }
        hull.points.push(point);
        if hull.points.len() >= 2 * hull.reduced + 8 {
            self.is_partial |= hull.reduce();
        }
    }
}
