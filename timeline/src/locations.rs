//! The tree of locations: their births, names and ends.

use super::ledger::Ledger;
use super::stacks::Frame;
use super::sync::Membership;
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

/// Deeper trees only come from damage, and writers need a type for each level.
const TREE_DEPTH: usize = 64;

/// The live state of a location. All times are the timeline's.
pub struct Track {
    pub process: Location,
    /// It has begun and not ended.
    pub alive: bool,
    pub begin: Option<Nanos>,
    pub end: Option<Nanos>,
    /// The time of its latest record, and of its latest change of stack.
    pub latest: Nanos,
    pub stack_time: Nanos,
    pub stack: Vec<Frame>,
    /// How often each state is in the frames that are too deep to search.
    pub deep_states: FxHashMap<State, u32>,
    /// The teams whose body it is in, outermost first.
    pub teams: Vec<Membership>,
    pub children: Vec<Location>,
    tid: u64,
    depth: usize,
}

pub struct Naming {
    eztrace: bool,
    /// How many of each kind have begun in each process.
    begun: FxHashMap<(Location, LocationKind), u32>,
    /// Which use of a thread id each location is, since EZTrace's names hold nothing else.
    tid_uses: FxHashMap<(Location, u32), u32>,
    reuse: FxHashMap<Location, u32>,
}

impl Naming {
    pub fn new(eztrace: bool) -> Self {
        Self { eztrace, begun: FxHashMap::default(), tid_uses: FxHashMap::default(), reuse: FxHashMap::default() }
    }
}

impl Ledger<'_> {
    pub(super) fn add_processes(&mut self) {
        for member in self.members {
            let process = Location(self.tracks.len() as u32);
            self.push_location(process, None, LocationKind::Process, 0);
            self.declared.catalog.locations[process.index()].number = member.number;
            self.set_label(process, &member.info.label);
        }
    }

    pub fn add_location(&mut self, parent: Location, kind: LocationKind, label: &str, tid: u64) -> Location {
        if !(self.knows_location(parent)
            && self.log.within_limit(self.tracks.len(), limits::LOCATIONS, "locations")
            && self.log.within_limit(self.tracks[parent.index()].depth, TREE_DEPTH, "levels of locations"))
        {
            return Location(0);
        }
        let location = Location(self.tracks.len() as u32);
        let kind = if kind == LocationKind::Process { LocationKind::Thread } else { kind };
        self.push_location(self.process_of(parent), Some(parent), kind, tid);
        self.tracks[location.index()].end = self.tracks[parent.index()].end;
        self.tracks[parent.index()].children.push(location);
        self.set_label(location, label);
        location
    }

    fn push_location(&mut self, process: Location, parent: Option<Location>, kind: LocationKind, tid: u64) {
        self.tracks.push(Track {
            process,
            alive: false,
            begin: None,
            end: None,
            latest: 0,
            stack_time: 0,
            stack: Vec::new(),
            deep_states: FxHashMap::default(),
            teams: Vec::new(),
            children: Vec::new(),
            tid,
            depth: parent.map_or(0, |parent| self.tracks[parent.index()].depth + 1),
        });
        let empty = self.declared.text(Name(0));
        self.declared.catalog.locations.push(LocationInfo {
            kind,
            parent,
            process_location: process,
            process: self.members[process.index()].number,
            number: 0,
            name: empty.clone(),
            label: empty,
            creator: None,
        });
    }

    pub fn set_label(&mut self, location: Location, label: &str) {
        let info = &self.declared.catalog[location];
        if *info.label != *label || info.name.is_empty() {
            let label = self.declared.name(label, &mut self.log);
            self.declared.revise(location).label = self.declared.text(label);
            self.rename(location);
        }
    }

    fn rename(&mut self, location: Location) {
        let (info, member) = (&self.declared.catalog[location], self.member_of(location));
        let process = match (member.info.rank, member.spawn) {
            _ if self.naming.eztrace => format!("P#{}", member.number),
            (Some(rank), 0) => format!("rank {rank}"),
            (Some(rank), spawn) => format!("spawn {spawn} rank {rank}"),
            (None, _) => format!("process {}", member.number),
        };
        let tid = self.tracks[location.index()].tid as u32;
        let plain = match (info.kind, self.naming.reuse.get(&location)) {
            (LocationKind::Process, _) => process,
            (LocationKind::Device, _) => format!("{process} device {}", info.number),
            (LocationKind::Queue, _) => format!("{process} queue {}", info.number),
            (_, Some(1)) => format!("{process}_T#{tid}"),
            (_, Some(nth)) => format!("{process}_T#{tid}_{nth}"),
            (_, None) => format!("{process} thread {}", info.number),
        };
        let bare = info.label.is_empty() || *info.label == *plain || self.naming.reuse.contains_key(&location);
        let name = if bare { plain } else { format!("{plain} ({})", info.label) };
        self.declared.revise(location).name = name.into();
    }

    /// Begins a location, and those above it, unless it has begun. Returns when it began.
    pub fn wake(&mut self, location: Location, time: Nanos) -> Nanos {
        if let Some(begin) = self.tracks[location.index()].begin {
            return begin;
        }
        let info = &self.declared.catalog[location];
        let (kind, parent, process) = (info.kind, info.parent, info.process_location);
        let floor = parent.map_or(0, |parent| self.wake(parent, time)).max(self.stream.released());
        let begin = match kind {
            LocationKind::Process => time.min(self.time_on(location, self.member_of(location).info.first_time)),
            LocationKind::Thread => time,
            // Commands are reported out of order, so the first one seen may not be the earliest.
            _ => floor,
        };
        let (track, begin) = (&mut self.tracks[location.index()], begin.max(floor));
        (track.alive, track.begin, track.latest) = (true, Some(begin), begin);
        if self.naming.eztrace && track.tid != 0 {
            let uses = self.naming.tid_uses.entry((process, track.tid as u32)).or_default();
            *uses += 1;
            self.naming.reuse.insert(location, *uses);
        }
        if kind != LocationKind::Process {
            let begun = self.naming.begun.entry((process, kind)).or_default();
            self.declared.revise(location).number = *begun;
            *begun += 1;
            self.rename(location);
        }
        self.stream.emit(begin, location, || Kind::Begin);
        begin
    }

    pub fn end(&mut self, location: Location, time: Nanos) {
        let track = &mut self.tracks[location.index()];
        let time = time.max(self.stream.released());
        (track.end, track.stack, track.teams) = (Some(time), Vec::new(), Vec::new());
        if std::mem::take(&mut track.alive) {
            self.stream.emit_end(time, location);
            if let Some(parent) = self.declared.catalog[location].parent {
                let parent = &mut self.tracks[parent.index()];
                parent.latest = parent.latest.max(time);
            }
        }
    }
}
