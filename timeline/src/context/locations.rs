//! The live state of every location, and the process and the clock that each belongs to.

use super::frame::{Frame, Membership};
use crate::settings::Member;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};
use tracemill_model::{Clock, PathId, SourceLine};
use tracemill_sdk::{At, Hold, Location, LocationKind, Nanos, State};

/// All times are the timeline's.
#[derive(Default)]
pub struct Track {
    process: u32,
    /// It has begun and not ended.
    pub alive: bool,
    pub begin: Option<Nanos>,
    pub end: Option<Nanos>,
    /// The time of its latest record, and of its latest change of stack.
    pub latest: Nanos,
    pub stack_time: Nanos,
    pub last_mpi_call_end: Option<Nanos>,
    pub stack: Vec<Frame>,
    /// How often each state is in the frames that are too deep to search.
    pub deep_states: FxHashMap<State, u32>,
    /// The teams whose body it is in, outermost first.
    pub teams: Vec<Membership>,
    /// What reaches the next state or fork.
    pub called_from: Option<PathId>,
    /// That of its next sample or state.
    pub line: Option<SourceLine>,
    /// Keeps open a stretch that its importer may yet find to be a wait.
    pub possible_wait: Option<Hold>,
    /// The start of a wait that no waiting state marks, while the fact that ends it is being reported.
    pub waiting_since: Option<Nanos>,
    /// Only for a thread that may be reported to have been blocked.
    pub quiet: Option<Quiet>,
    /// It has been a worker in an outermost region.
    pub is_pool_worker: bool,
    /// It has completed a send or a receive.
    pub has_communicated: bool,
    pub children: Vec<Location>,
    /// How many locations are above it.
    pub depth: usize,
    /// The system's id of a thread, or 0.
    pub tid: u64,
    /// With EZTrace's names, which use of that id this is, from 1.
    pub tid_use: Option<u32>,
    /// How many checkpoints the stream had passed when it began.
    pub checkpoints_before_begin: u64,
}

/// Keeps the stream open from a time on, for such a report.
#[derive(Clone, Copy)]
pub struct Quiet {
    pub hold: Hold,
    pub since: Nanos,
    pub latest_sample: Nanos,
}

impl Track {
    pub fn new(process: Location, depth: usize, tid: u64) -> Self {
        Self { process: process.0, depth, tid, ..Self::default() }
    }

    #[inline]
    pub fn process(&self) -> Location {
        Location(self.process)
    }
}

/// The bounds of a process's use of MPI.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Milestones {
    pub initialized: Option<Nanos>,
    pub finalizing: Option<Nanos>,
    pub last_call_end: Option<Nanos>,
}

pub struct Locations<'a> {
    /// These three are by process.
    pub members: &'a [Member],
    pub clocks: &'a [Clock],
    pub milestones: Vec<Milestones>,
    /// The process of the current event, and its own clock's reading of the stream's `now`.
    pub event: At,
    /// How many of each kind have begun in each process.
    pub begun: FxHashMap<(Location, LocationKind), u32>,
    /// How many threads of each process have had each id, since EZTrace's names hold nothing else.
    pub tid_uses: FxHashMap<(Location, u32), u32>,
    tracks: Vec<Track>,
    /// The process of each again, since a collective of thousands would miss the cache for every track.
    processes: Vec<Location>,
    by_number: FxHashMap<u32, Location>,
}

impl<'a> Locations<'a> {
    /// The value of `event` while no event is at the stream's `now`.
    pub const NO_EVENT: At = At { location: Location(u32::MAX), time: 0 };

    pub fn new(members: &'a [Member], clocks: &'a [Clock]) -> Self {
        Self {
            members,
            clocks,
            milestones: vec![Milestones::default(); members.len()],
            event: Self::NO_EVENT,
            begun: FxHashMap::default(),
            tid_uses: FxHashMap::default(),
            tracks: Vec::new(),
            processes: Vec::new(),
            by_number: members.iter().zip(0..).map(|(member, index)| (member.number, Location(index))).collect(),
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.tracks.len()
    }

    pub fn add(&mut self, track: Track) -> Location {
        self.processes.push(track.process());
        self.tracks.push(track);
        Location(self.tracks.len() as u32 - 1)
    }

    #[inline]
    pub fn get(&self, location: Location) -> Option<&Track> {
        self.tracks.get(location.index())
    }

    #[inline]
    pub fn get_mut(&mut self, location: Location) -> Option<&mut Track> {
        self.tracks.get_mut(location.index())
    }

    #[inline]
    pub fn process_of(&self, location: Location) -> Location {
        self.processes[location.index()]
    }

    #[inline]
    pub fn member_of(&self, location: Location) -> &'a Member {
        &self.members[self.process_of(location).index()]
    }

    #[inline]
    pub fn clock_of(&self, location: Location) -> &'a Clock {
        &self.clocks[self.process_of(location).index()]
    }

    /// The timeline's time for a reading of a location's clock.
    #[inline]
    pub fn time_on(&self, location: Location, time: Nanos) -> Nanos {
        self.clock_of(location).apply(time)
    }

    /// The number in tables of a rank, as a location of the same spawn group names it.
    pub fn number_of_rank(&self, location: Location, rank: u32) -> u32 {
        self.member_of(location).first_of_group.saturating_add(rank)
    }

    #[inline]
    pub fn process_numbered(&self, number: u32) -> Option<Location> {
        // With all ranks there, a number is a position.
        let is_position = self.members.get(number as usize).is_some_and(|member| member.number == number);
        if is_position { Some(Location(number)) } else { self.by_number.get(&number).copied() }
    }

    /// The process of this number, if it is in the run and may still have events.
    #[inline]
    pub fn live_process(&self, number: u32) -> Option<Location> {
        self.process_numbered(number).filter(|&process| self[process].end.is_none())
    }

    /// Those of a location's process.
    #[inline]
    pub fn milestones_of(&mut self, location: Location) -> &mut Milestones {
        let process = self.process_of(location).index();
        &mut self.milestones[process]
    }

    /// Each process's, on its own clock.
    pub fn recorded_milestones(&mut self) -> Vec<Milestones> {
        for track in &self.tracks {
            let last = &mut self.milestones[track.process().index()].last_call_end;
            *last = track.last_mpi_call_end.max(*last);
        }
        let recorded = self.milestones.iter().zip(self.clocks).map(|(own, clock)| {
            let [initialized, finalizing, last_call_end] =
                [own.initialized, own.finalizing, own.last_call_end].map(|time| Some(clock.invert(time?)));
            Milestones { initialized, finalizing, last_call_end }
        });
        recorded.collect()
    }

    pub fn lives(&self) -> Vec<[Option<Nanos>; 2]> {
        self.tracks.iter().map(|track| [track.begin, track.end]).collect()
    }

    #[inline]
    pub fn top_mut(&mut self, location: Location) -> Option<&mut Frame> {
        self[location].stack.last_mut()
    }

    /// The call that a fact belongs to. A fact inside plain work has none.
    pub fn open_call(&self, location: Location) -> Option<&Frame> {
        self[location].stack.last().filter(|top| !top.traits.works)
    }

    pub fn call_start(&self, at: At) -> Nanos {
        self.open_call(at.location).map_or(at.time, |call| call.start)
    }
}

impl Index<Location> for Locations<'_> {
    type Output = Track;

    #[inline]
    fn index(&self, location: Location) -> &Track {
        &self.tracks[location.index()]
    }
}

impl IndexMut<Location> for Locations<'_> {
    #[inline]
    fn index_mut(&mut self, location: Location) -> &mut Track {
        &mut self.tracks[location.index()]
    }
}
