//! One pass over an archive: merges the locations of each process, and tells the timeline.

mod archive;
mod calls;
mod contexts;
mod devices;
mod inferred_receives;
mod input_output;
mod locks;
mod marks;
mod mpi;
mod places;
mod posted_receives;
mod regions;
mod teams;

pub use archive::open;

use archive::{Archive, Recorder, Source};
use rustc_hash::FxHashMap;
use tracemill_formats::otf2::codes::event::*;
use tracemill_formats::otf2::read::{Event, Events};
use tracemill_formats::shared::damage::{TIME_GOES_BACK, TIME_TOO_LARGE};
use tracemill_formats::shared::recent::RecentCache;
use tracemill_model::{Anomaly, ImportTimeline, Importer, Place, Player, ProcessInfo, ReadError};
use tracemill_sdk::{At, Location, LocationKind, Nanos, Stack, State};
use tracemill_spill::MergeQueue;

const UNDEFINED_REFERENCE: Anomaly = Anomaly {
    kind: "undefined_reference",
    advice: "An event refers to something that the archive does not define. A region is shown by its number, and anything else is left out.",
};

/// A location of the archive.
struct Thread<'a> {
    archive: &'a Archive,
    source: &'a Source,
    /// The timeline's number for its file.
    file: usize,
    location: Location,
    /// It ends with the last stream that draws on it.
    ends_location: bool,
    events: Events<'a>,
    next: Event,
    open: regions::Open,
    teams: teams::OfThread,
    /// For a stream of an accelerator.
    queue: Option<devices::Queue>,
    receives: posted_receives::Receives<'a>,
}

impl<'a> Thread<'a> {
    /// Reads the next event. Returns its time, which is never before `now`.
    #[inline(always)]
    fn advance(&mut self, now: Nanos, timeline: &mut dyn ImportTimeline) -> Result<Option<Nanos>, ReadError> {
        if let Err(stop) = self.events.next(&mut self.next) {
            stop.report(self.source.file.name(), timeline.anomalies())?;
        }
        Ok((self.next.id != 0).then(|| self.next_time(now, timeline)))
    }

    #[inline]
    fn next_time(&self, now: Nanos, timeline: &mut dyn ImportTimeline) -> Nanos {
        let anomaly = match self.archive.nanos(self.next.ticks) {
            Some(time) if time >= now => return time,
            Some(_) => TIME_GOES_BACK,
            None => TIME_TOO_LARGE,
        };
        timeline.anomalies().record(anomaly, 1, self.source.file.name(), Place::Byte(self.next.offset));
        now
    }

    /// Takes the next event if neither it nor the one after it needs more than a push or a leave,
    /// as most do not. Returns its id and its state, and the time of the one after.
    #[inline]
    fn take_plain(
        &mut self,
        declared: &Declared,
        time: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Option<(u8, State, Nanos)> {
        let id @ (ENTER | LEAVE) = self.next.id else { return None };
        let state = declared.recent_regions.get(self.next.fields[0])?.plain_state()?;
        if !(self.next.attributes.is_empty()
            && self.queue.is_none()
            && self.open.reclassed.is_empty()
            && self.events.next_if_region(&mut self.next))
        {
            return None;
        }
        Some((id, state, self.next_time(time, timeline)))
    }

    /// The id, the fields and the ticks of the events to come, without those that can fall anywhere.
    /// A calling context stands as its region.
    ///
    /// There is no limit, so a search must end at the next event that would start the same search.
    fn timed_ahead(&self) -> impl Iterator<Item = (u8, [u64; 6], u64)> {
        let later = std::iter::once_with(|| self.events.ahead()).flatten();
        let all = std::iter::once((self.next.id, self.next.fields, self.next.ticks)).chain(later);
        all.filter_map(|event| self.as_seen_ahead(event))
    }

    #[inline(always)]
    fn as_seen_ahead(&self, (id, fields, ticks): (u8, [u64; 6], u64)) -> Option<(u8, [u64; 6], u64)> {
        match id {
            0 | BUFFER_FLUSH | REQUEST_TEST | METRIC | PARAMETER_STRING..=PARAMETER_UINT | CONTEXT_SAMPLE => None,
            CONTEXT_ENTER | CONTEXT_LEAVE => {
                let region = self.archive.definitions.contexts.get(&fields[0])?.region;
                Some((if id == CONTEXT_ENTER { ENTER } else { LEAVE }, [region; 6], ticks))
            }
            _ => Some((id, fields, ticks)),
        }
    }

    fn ahead(&self) -> impl Iterator<Item = (u8, [u64; 6])> {
        self.timed_ahead().map(|(id, fields, _)| (id, fields))
    }

    /// The id is 0 if there is none.
    #[inline(always)]
    fn next_record(&self) -> (u8, [u64; 6]) {
        match self.as_seen_ahead((self.next.id, self.next.fields, self.next.ticks)) {
            Some((id, fields, _)) => (id, fields),
            None => self.first_record_ahead(),
        }
    }

    #[inline(never)]
    fn first_record_ahead(&self) -> (u8, [u64; 6]) {
        self.ahead().next().unwrap_or_default()
    }
}

/// What the threads of a process share.
struct Process {
    location: Location,
    rank: u32,
    requests: mpi::Requests,
    teams: teams::OfProcess,
    locks: locks::OfProcess,
    devices: devices::OfProcess,
    transfers: input_output::Transfers,
}

struct Merge<'a> {
    process: Process,
    threads: Vec<Option<Thread<'a>>>,
    turns: MergeQueue,
    streams_left: FxHashMap<Location, usize>,
}

/// The ids that the timeline has given to definitions.
#[derive(Default)]
struct Declared {
    regions: FxHashMap<u64, regions::Region>,
    recent_regions: RecentCache<regions::Region>,
    /// By calling context.
    stacks: FxHashMap<u64, Stack>,
    comms: mpi::Comms,
    marks: marks::Names,
    has_streams: Option<bool>,
}

pub struct Pass<'a> {
    archive: &'a Archive,
    merges: Vec<Merge<'a>>,
    declared: Declared,
    event: Event,
}

/// One event, and all that it may touch. `thread.next` is the one after it.
struct Step<'s, 'a> {
    archive: &'a Archive,
    timeline: &'s mut dyn ImportTimeline,
    declared: &'s mut Declared,
    process: &'s mut Process,
    thread: &'s mut Thread<'a>,
    event: &'s Event,
    at: At,
}

impl Importer for Archive {
    fn processes(&self) -> &[ProcessInfo] {
        &self.processes
    }

    fn as_divisible(&self) -> Option<&(dyn Importer + Sync)> {
        Some(self)
    }

    fn start(
        &self,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        if processes.iter().any(|&(process, _)| process == 0) {
            timeline.anomalies().absorb(self.damage.clone());
        }
        Ok(Box::new(Pass::new(self, processes, timeline)?))
    }
}

impl<'a> Pass<'a> {
    fn new(
        archive: &'a Archive,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Self, ReadError> {
        let mut merges = Vec::new();
        for &(index, location) in processes {
            let sources = &archive.sources[index];
            let info = &archive.processes[index];
            let process = Process {
                location,
                rank: info.rank.unwrap_or(0),
                requests: Default::default(),
                teams: Default::default(),
                locks: Default::default(),
                devices: Default::default(),
                transfers: Default::default(),
            };
            let mut merge = Merge {
                process,
                threads: Vec::new(),
                turns: MergeQueue::new(sources.len()),
                streams_left: FxHashMap::default(),
            };
            let mut places = places::Places::new(archive, location);
            for (index, source) in sources.iter().enumerate() {
                let (location, kind) = places.of(source.id, timeline);
                let ends_location = kind == LocationKind::Thread;
                let mut thread = Thread {
                    archive,
                    source,
                    file: timeline.add_file(source.file.name()),
                    location,
                    ends_location,
                    events: archive.events(source),
                    next: Default::default(),
                    open: Default::default(),
                    teams: Default::default(),
                    queue: places
                        .foreign_device_of(source.id)
                        .map(|device| merge.process.devices.add_queue(device, location)),
                    receives: posted_receives::Receives::of(archive, source.id),
                };
                if let Some(time) = thread.advance(0, timeline)? {
                    merge.turns.set(index, Some(time));
                    *merge.streams_left.entry(location).or_default() += 1;
                }
                merge.threads.push(Some(thread));
            }
            merges.push(merge);
        }
        Ok(Self { archive, merges, declared: Declared::default(), event: Event::default() })
    }
}

impl Pass<'_> {
    /// Plays the next event of a thread, whatever it is. Returns the time of the one after.
    #[inline(always)]
    fn play_any(
        &mut self,
        (process, index): (usize, usize),
        time: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        let Merge { process, threads, streams_left, .. } = &mut self.merges[process];
        let Some(thread) = &mut threads[index] else { return Ok(None) };
        self.event.take_from(&mut thread.next);
        let next_time = thread.advance(time, timeline)?;
        let at = At { location: thread.location, time };
        let mut step = Step {
            archive: self.archive,
            timeline,
            declared: &mut self.declared,
            process,
            thread,
            event: &self.event,
            at,
        };
        step.dispatch();
        if next_time.is_none() {
            step.forget_open_regions(0);
            let left = streams_left.entry(at.location).or_insert(1);
            *left -= 1;
            if *left == 0 && thread.ends_location {
                timeline.end_location(at);
            }
            threads[index] = None;
        }
        Ok(next_time)
    }
}

impl Player for Pass<'_> {
    fn play(
        &mut self,
        process: usize,
        until: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Option<Nanos>, ReadError> {
        let mut merge = &mut self.merges[process];
        let mut file = None;
        while let Some((time, index)) = merge.turns.first() {
            let Some(thread) = merge.threads[index].as_mut().filter(|_| time <= until) else {
                return Ok(Some(time));
            };
            if file.replace(thread.file) != Some(thread.file) {
                timeline.reading(thread.file);
            }
            if !timeline.tick(time, Place::Byte(thread.next.offset)) {
                return Ok(Some(time));
            }
            if let Some((id, state, next_time)) = thread.take_plain(&self.declared, time, timeline) {
                merge.turns.set(index, Some(next_time));
                let at = At { location: thread.location, time };
                if id == ENTER { timeline.push(at, state) } else { timeline.leave(at, state) }
            } else {
                let next_time = self.play_any((process, index), time, timeline)?;
                merge = &mut self.merges[process];
                merge.turns.set(index, next_time);
            }
        }
        Ok(None)
    }
}

impl Step<'_, '_> {
    #[inline]
    fn dispatch(&mut self) {
        let first = self.event.fields[0];
        match self.event.id {
            ENTER => self.enter(first),
            LEAVE => self.leave(first),
            CONTEXT_ENTER | CONTEXT_LEAVE => self.enter_or_leave_context(first),
            CONTEXT_SAMPLE => self.sample(first),
            SEND..=COLLECTIVE_END | PROBE..=IMRECV => self.communicate(),
            ACQUIRE_LOCK | RELEASE_LOCK => self.lock_record(),
            FORK..=THREAD_END => self.thread_record(),
            FIRST_IO..=LAST_IO => self.input_output(),
            _ => self.mark(),
        }
    }

    fn fact(&mut self, fact: tracemill_sdk::Fact) {
        self.timeline.fact(self.at, fact);
    }

    fn count(&mut self, anomaly: Anomaly) {
        self.timeline.anomaly(anomaly.kind, anomaly.advice);
    }

    fn by_eztrace(&self) -> bool {
        self.archive.recorder == Recorder::Eztrace
    }
}
