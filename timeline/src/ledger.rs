//! What every part of the timeline shares: the locations, the catalog, the log and the way out.

use super::declarations::Declarations;
use super::locations::{Naming, Track};
use super::log::Log;
use super::stream::Stream;
use super::{Member, Milestones, Settings};
use rustc_hash::FxHashMap;
use tracemill_model::Clock;
use tracemill_model::Filters;
use tracemill_model::*;
use tracemill_sdk::*;

pub const TIME_BACKWARDS: Anomaly = Anomaly {
    kind: "time_backwards",
    advice: "Something is dated before what it follows, and was moved forward to that time. Durations near it are too short.",
};
const AFTER_END: Anomaly = Anomaly {
    kind: "event_after_end",
    advice: "Something happens on a location that has already ended, and was left out.",
};

const NO_EVENT: At = At { location: Location(u32::MAX), time: 0 };

pub struct Ledger<'a> {
    pub members: &'a [Member],
    pub clocks: &'a [Clock],
    pub wants: Wants,
    pub stream: Stream<'a>,
    pub declared: Declarations<'a>,
    pub log: Log,
    /// The process of the current event, and its own clock's reading of the stream's `now`.
    pub event: At,
    /// By [`Location`].
    pub tracks: Vec<Track>,
    pub naming: Naming,
    /// By process.
    pub milestones: Vec<Milestones>,
    filters: Option<&'a Filters>,
    by_number: FxHashMap<u32, Location>,
    last_id: u64,
    last_arrow: u64,
}

impl<'a> Ledger<'a> {
    pub fn new(
        members: &'a [Member],
        settings: &'a Settings,
        clocks: &'a [Clock],
        wants: Wants,
        stream: Stream<'a>,
    ) -> Self {
        let mut ledger = Self {
            members,
            clocks,
            wants,
            stream,
            declared: Declarations::new(settings),
            log: Log::new(members.iter().map(|member| member.info.file.clone()).collect()),
            event: NO_EVENT,
            tracks: Vec::new(),
            naming: Naming::new(settings.eztrace_names),
            milestones: vec![Milestones::default(); members.len()],
            filters: Some(&settings.filters).filter(|filters| filters.is_given()),
            by_number: members.iter().zip(0..).map(|(member, index)| (member.number, Location(index))).collect(),
            last_id: 0,
            last_arrow: 0,
        };
        ledger.add_processes();
        ledger
    }

    /// The timeline's time for a reading of a known location's clock.
    #[inline]
    pub fn time_on(&self, location: Location, time: Nanos) -> Nanos {
        self.clocks[self.tracks[location.index()].process.index()].apply(time)
    }

    #[cold]
    pub fn forget_event(&mut self) {
        self.event = NO_EVENT;
    }

    /// The usual case, and a short way for it: a living location, at the time of the current event.
    #[inline(always)]
    pub fn at_present(&mut self, at: At) -> Option<Nanos> {
        let (track, now) = (self.tracks.get_mut(at.location.index())?, self.stream.now());
        (track.alive && at.on(track.process) == self.event && track.latest <= now).then(|| {
            (track.latest, track.stack_time) = (now, now);
            now
        })
    }

    /// Checks a place and a time that a module gave, and returns the time on the timeline.
    #[inline]
    pub fn resolve(&mut self, at: At) -> Option<Nanos> {
        let Some(track) = self.tracks.get_mut(at.location.index()) else {
            self.log.bad_id("location");
            return None;
        };
        let time = self.clocks[track.process.index()].apply(at.time);
        if track.alive && time >= track.latest && time >= self.stream.released() {
            track.latest = time;
            return Some(time);
        }
        self.resolve_unusual(at.location, time)
    }

    #[cold]
    fn resolve_unusual(&mut self, location: Location, time: Nanos) -> Option<Nanos> {
        if self.tracks[location.index()].end.is_some() {
            self.log.count(AFTER_END);
            return None;
        }
        let earliest = self.wake(location, time).max(self.stream.released());
        if time < earliest {
            self.log.count(TIME_BACKWARDS);
        }
        let (track, time) = (&mut self.tracks[location.index()], time.max(earliest));
        track.latest = track.latest.max(time);
        Some(time)
    }

    #[inline]
    pub fn knows(&mut self, index: usize, count: usize, what: &'static str) -> bool {
        if index >= count {
            self.log.bad_id(what);
        }
        index < count
    }

    pub fn knows_location(&mut self, location: Location) -> bool {
        self.knows(location.index(), self.tracks.len(), "location")
    }

    #[inline]
    pub fn knows_state(&mut self, state: State) -> bool {
        self.knows(state.index(), self.declared.traits.len(), "state")
    }

    pub fn knows_name(&mut self, name: Name) -> bool {
        self.knows(name.index(), self.declared.catalog.names.len(), "name")
    }

    pub fn knows_communicator(&mut self, communicator: Communicator) -> bool {
        self.knows(communicator.index(), self.declared.catalog.communicators.len(), "communicator")
    }

    pub fn args(&mut self, args: &[Arg]) -> Args {
        (!args.is_empty() && self.stream.keeps_records() && args.iter().all(|arg| self.knows_name(arg.0)))
            .then(|| self.boxed(args.to_vec()))
    }

    /// For a part of a record.
    pub fn boxed<T>(&mut self, part: T) -> Box<T> {
        self.declared.catalog.has_boxes = true;
        Box::new(part)
    }

    #[inline]
    pub fn process_of(&self, location: Location) -> Location {
        self.tracks[location.index()].process
    }

    #[inline]
    pub fn member_of(&self, location: Location) -> &'a Member {
        &self.members[self.process_of(location).index()]
    }

    /// The number in tables of a rank, as a location of the same spawn group names it.
    pub fn number_of_rank(&self, location: Location, rank: u32) -> u32 {
        self.member_of(location).first_of_group.saturating_add(rank)
    }

    /// The process of this number, if it is in the run and may still have events.
    pub fn live_process(&self, number: u32) -> Option<Location> {
        self.by_number.get(&number).copied().filter(|process| self.tracks[process.index()].end.is_none())
    }

    /// A number that nothing else in this pass has.
    #[inline]
    pub fn fresh_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    #[inline]
    pub fn fresh_arrow(&mut self) -> u64 {
        self.last_arrow += 1;
        self.last_arrow
    }

    /// Whether the filters leave this end of an arrow in. Later on, nobody sees both ends at once.
    #[inline]
    pub fn shows(&self, at: At) -> bool {
        self.filters.is_none_or(|filters| filters.shows(self.member_of(at.location).number, at.time))
    }

    /// The milestones of a location's process, and a time on that process's own clock.
    pub fn milestone(&mut self, at: At) -> (&mut Milestones, Option<Nanos>) {
        let process = self.process_of(at.location).index();
        (&mut self.milestones[process], Some(self.clocks[process].invert(at.time)))
    }

    /// Draws an arrow between two held times, the first no later than the second.
    #[inline]
    pub fn arrow(&mut self, name: Name, from: At, to: At) {
        if !(self.shows(from) && self.shows(to)) {
            return;
        }
        let id = self.fresh_arrow();
        self.stream.emit(from.time, from.location, || Kind::ArrowBegin { id, name, to: to.location });
        self.stream.emit(to.time, to.location, || Kind::ArrowEnd { id, name, from: from.location });
    }

    /// Moves one end of a backward arrow to the time of the other, keeping both within the life
    /// of their locations. Says whether that was possible.
    pub fn straighten(&mut self, from: &mut At, to: &mut At) -> bool {
        if self.tracks[to.location.index()].end.is_none_or(|end| end >= from.time) {
            to.time = from.time;
            let track = &mut self.tracks[to.location.index()];
            track.latest = track.latest.max(to.time);
        } else if self.tracks[from.location.index()].begin.is_some_and(|begin| begin <= to.time) {
            from.time = to.time;
        }
        from.time == to.time
    }

    #[inline]
    pub fn release(&mut self, hold: Option<Hold>) {
        if let Some(hold) = hold {
            self.stream.release(hold);
        }
    }
}
