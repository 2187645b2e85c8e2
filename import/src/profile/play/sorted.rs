//! The profiles of a run once all are read: an importer that can be played any number of times.

use super::{Cursor, Declared, Playback};
use crate::profile::mpi::{self, Groups};
use crate::profile::pairs::{self, Pairs};
use crate::profile::{Process, Profiles, StackId, Text, TrackId, ranks};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracemill_model::{Communication, ImportTimeline, Importer, Place, Player, ProcessInfo, ReadError};
use tracemill_sdk::{Class, Location, Nanos, Stack, StateSpec};

pub struct Sorted {
    pub profiles: Profiles,
    /// By process.
    pairs: Vec<Pairs>,
    pub groups: Groups,
    /// A caller comes before its callees.
    stacks: Vec<(Option<StackId>, Text)>,
    /// The processes that have events, and what the engine is told of each.
    order: Vec<usize>,
    infos: Vec<ProcessInfo>,
    /// Added to all times, so that none is negative.
    pub shift: i128,
}

pub fn sort_error(process: &Process, error: std::io::Error) -> ReadError {
    ReadError { file: process.info.file.to_string(), place: Place::WholeFile, cause: error.to_string() }
}

pub fn importer(mut profiles: Profiles) -> Result<Box<dyn Importer>, ReadError> {
    profiles.events.finish().map_err(|error| sort_error(&profiles.processes[0], error))?;
    let order = ranks::arrange(&mut profiles.processes, &mut profiles.anomalies);
    let stacks = profiles.stacks.take().map(|(_, stack)| stack).collect();
    let processes = &profiles.processes;
    let pairs = pairs::find(processes, &profiles.tracks, &order, &mut profiles.anomalies);
    let groups = mpi::groups(processes, &order);
    let first_time = |index: usize| Some(processes[index].wall_extent()?[0]);
    let shift = -order.iter().filter_map(|&index| first_time(index)).fold(0, i128::min);
    let infos = Vec::from_iter(order.iter().map(|&index| {
        let process = &processes[index];
        let communicates = !pairs[index].is_empty() || process.has_mpi_calls;
        ProcessInfo {
            first_time: (first_time(index).unwrap_or(0) + shift) as Nanos,
            communication: if communicates { Communication::Present } else { Communication::Absent },
            exchanges_in_kernels: !pairs[index].of_kernels.is_empty(),
            // Samples show what a thread does outside its slices.
            has_untraced_time: !process.is_own && !process.info.may_have_samples,
            ..process.info.clone()
        }
    }));
    Ok(Box::new(Sorted { profiles, pairs, groups, stacks, order, infos, shift }))
}

impl Sorted {
    pub fn text(&self, text: Text) -> &str {
        &self.profiles.texts[text.0 as usize]
    }
}

impl Importer for Sorted {
    fn processes(&self) -> &[ProcessInfo] {
        &self.infos
    }

    fn start(
        &self,
        locations: &[Location],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        timeline.anomalies().absorb(self.profiles.anomalies.clone());
        let mut tracks = vec![Vec::new(); self.profiles.processes.len()];
        for (track, id) in self.profiles.tracks.iter().zip(0..).filter(|(track, _)| track.contents.first.is_some()) {
            tracks[track.process].push((TrackId(id), track));
        }
        let process_locations =
            Rc::new(FxHashMap::from_iter(self.order.iter().copied().zip(locations.iter().copied())));
        let mut cursors = Vec::new();
        for (&index, &location) in self.order.iter().zip(locations) {
            let mut unopened = std::mem::take(&mut tracks[index]);
            unopened.sort_by_key(|(_, track)| track.contents.first);
            cursors.push(Cursor {
                sorted: self,
                process: &self.profiles.processes[index],
                index,
                location,
                process_locations: process_locations.clone(),
                pairs: &self.pairs[index],
                events: self.profiles.events.read(index),
                endings: Default::default(),
                unopened,
                tracks: Default::default(),
                has_queues: false,
                skips_local_events: timeline.only_matches() && !self.profiles.processes[index].has_mpi_calls,
                queues: Vec::new(),
                awaited: Default::default(),
                stream_waits: Default::default(),
                autograd: Default::default(),
                enqueued: Default::default(),
                host_launches: 0,
                communicators: Default::default(),
                requests: Default::default(),
                persistent: Default::default(),
            });
        }
        let mut stacks = Vec::with_capacity(self.stacks.len());
        for &(caller, function) in &self.stacks {
            let function = timeline.state(&StateSpec::new(self.text(function), Class::Work));
            stacks.push(timeline.stack(caller.map_or(Stack::EMPTY, |caller| stacks[caller.0 as usize]), function));
        }
        Ok(Box::new(Playback { cursors, declared: Declared { states: Default::default(), stacks } }))
    }
}
