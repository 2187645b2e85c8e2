//! The lines of a host, which are its threads.

use super::plane::{Event, Plane, Reader};
use crate::profile::{self, Profiles, Role, TrackId, TrackKind, What, key_of, names};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_formats::xplane::Line;
use tracemill_model::{ReadError, limits};

/// ROCm's tracer puts a thread's launches on a line of their own, with no id in common with the thread's other events.
const LAUNCHES_APART: &str = "Host Threads/";
/// Of each such line, so many launches serve to find its thread.
const TELLING_LAUNCHES: usize = 32;
const MOST_LINES_OF_LAUNCHES: usize = 256;
/// It hands a program to a TPU.
const ENQUEUES_PROGRAM: &str = "DoEnqueueProgram";

/// Whether it is the frame in which the profiler starts or stops.
fn is_profilers(name: &str, function: &str) -> bool {
    name.starts_with("$profiler.py:") && name.ends_with(function)
}

/// A line of launches, and the line that seems to be the same thread.
struct Launcher<'a> {
    line: &'a Line,
    times: Vec<i64>,
    /// With the length of its events round those launches. The shortest is the nearest.
    caller: Option<(i128, TrackId)>,
}

#[derive(Default)]
struct Threads<'a> {
    roles: FxHashMap<profile::Text, Role>,
    launchers: Vec<Launcher<'a>>,
    /// TensorFlow has no event for a step. By their number, the first event of each and the end of its last.
    groups: FxHashMap<u64, profile::Event>,
    has_steps: bool,
}

impl Threads<'_> {
    fn what(&mut self, event: &Event) -> What {
        let name = &*event.name.spelling;
        let role = *self.roles.entry(event.name.text).or_insert_with(|| names::role_of_xla_event(name));
        What::Slice(match (event.correlation, event.produces, event.step) {
            (_, _, Some(number)) => Role::Step(Some(number)),
            (Some(call), ..) => names::role_of_xla_call(name, call),
            (_, Some(launch), _) if name == ENQUEUES_PROGRAM => Role::Launch { launch, waits: false },
            _ if event.time == event.end => return What::Instant,
            _ if name == "Rendezvous" => Role::Barrier(key_of(event.text("name"))),
            // It lies inside a rendezvous, which says whom it waits for.
            _ if name.starts_with("Wait: pending_threads") => return What::Span,
            _ => role,
        })
    }

    fn add(&mut self, profiles: &mut Profiles, event: &Event, track: TrackId, what: What) {
        let mut own = event.on(track, what);
        self.has_steps |= event.step.is_some();
        if let Some(number) = event.group {
            let step = self.groups.entry(number).or_insert_with(|| own.point(What::Step(number)));
            (step.time, step.end) = (step.time.min(own.time), step.end.max(own.end));
            profiles.limit(self.groups.len(), limits::LOCATIONS, "steps");
        }
        own.arguments = event.arguments(profiles);
        profiles.add(own);
        event.link(track, profiles);
    }
}

impl Reader<'_> {
    pub fn read_host(&mut self, plane: &Plane) -> Result<(), ReadError> {
        let mut threads = Threads::default();
        let (apart, others): (Vec<_>, Vec<_>) =
            plane.lines.iter().partition(|line| line.name.starts_with(LAUNCHES_APART));
        for &line in apart.iter().take(MOST_LINES_OF_LAUNCHES) {
            let mut times = Vec::new();
            self.preview_line(plane, line, |_, event| {
                times.extend((times.len() < TELLING_LAUNCHES).then_some(event.time))
            })?;
            times.sort_unstable();
            threads.launchers.push(Launcher { line, times, caller: None });
        }
        let mut python = None;
        for line in others {
            let track = self.read_thread(plane, line, &mut threads)?;
            python = python.or(line.name.starts_with("python").then_some(track));
        }
        for line in apart {
            let track = self.profiles.add_track(self.process, TrackKind::Thread, line.name.clone());
            let launcher = threads.launchers.iter().find(|launcher| std::ptr::eq(launcher.line, line));
            let caller = launcher.and_then(|launcher| Some(launcher.caller?.1)).or(python);
            self.read_line(plane, line, |profiles, event| match (threads.what(&event), caller) {
                (What::Slice(Role::Launch { launch, waits: false }), Some(caller)) => {
                    profiles.add(event.on(caller, What::ArrowTip).point(What::Launch(launch)));
                    threads.add(profiles, &event, track, What::Slice(Role::Runtime));
                }
                (what, _) => threads.add(profiles, &event, track, what),
            })?;
        }
        if !threads.has_steps {
            threads.groups.into_values().for_each(|step| self.profiles.add(step));
        }
        Ok(())
    }

    /// The time between the profiler's start and its stop, which can each take seconds.
    fn profiled_time(&mut self, plane: &Plane, line: &Line) -> Result<Range<i64>, ReadError> {
        let mut time = i64::MIN..i64::MAX;
        if line.name.starts_with("python") {
            self.preview_line(plane, line, |_, event| {
                if is_profilers(&event.name.spelling, " start_trace") {
                    time.start = event.end;
                } else if is_profilers(&event.name.spelling, " stop_trace") {
                    time.end = event.time;
                }
            })?;
        }
        Ok(if time.is_empty() { i64::MIN..i64::MAX } else { time })
    }

    fn read_thread(&mut self, plane: &Plane, line: &Line, threads: &mut Threads) -> Result<TrackId, ReadError> {
        let track = self.profiles.add_track(self.process, TrackKind::Thread, line.name.clone());
        let profiled = self.profiled_time(plane, line)?;
        // For each telling launch, the length of the shortest event round it.
        let mut enclosing = Vec::from_iter(threads.launchers.iter().map(|launcher| vec![None; launcher.times.len()]));
        self.read_line(plane, line, |profiles, mut event| {
            let what = threads.what(&event);
            if event.end <= profiled.start || event.time >= profiled.end {
                return;
            }
            (event.time, event.end) = (event.time.max(profiled.start), event.end.min(profiled.end));
            for (launcher, lengths) in threads.launchers.iter().zip(&mut enclosing) {
                let first = launcher.times.partition_point(|&time| time < event.time);
                let inside = launcher.times[first..].iter().take_while(|&&time| time <= event.end).count();
                for length in &mut lengths[first..first + inside] {
                    *length = Some((event.end - event.time).min(length.unwrap_or(i64::MAX)));
                }
            }
            threads.add(profiles, &event, track, what);
        })?;
        for (launcher, lengths) in threads.launchers.iter_mut().zip(enclosing) {
            let length: Option<i128> = lengths.into_iter().map(|length| length.map(i128::from)).sum();
            if let Some(length) = length.filter(|&length| launcher.caller.is_none_or(|(shortest, _)| length < shortest))
            {
                launcher.caller = Some((length, track));
            }
        }
        Ok(track)
    }
}
