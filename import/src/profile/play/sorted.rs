//! The profiles of a run once all are read: an importer that can be played any number of times.

use super::{Cursor, Declared, Playback};
use crate::profile::mpi::{self, Groups};
use crate::profile::own::MISSING_FROM_OWN;
use crate::profile::pairs::{self, Pairs};
use crate::profile::{Process, Profiles, StackId, Text, ranks};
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
    let file = profiles.processes[0].info.file.to_string();
    let failed = |cause: String| ReadError { file: file.clone(), place: Place::WholeFile, cause };
    let order = ranks::arrange(&mut profiles).map_err(|error| failed(error.to_string()))?;
    for &index in &order {
        profiles.processes[index].crossing_frames =
            profiles.crossing_frames(index).map_err(|error| failed(error.to_string()))?;
    }
    profiles.events.finish().map_err(|error| failed(error.to_string()))?;
    profiles.failure.take().map_or(Ok(()), |cause| Err(failed(cause)))?;
    let stacks = profiles.stacks.take().map(|(_, stack)| stack).collect();
    let processes = &profiles.processes;
    let pairs = pairs::find(processes, &profiles.tracks, &order, &mut profiles.anomalies);
    let groups = mpi::groups(processes, &order, &profiles.texts);
    let first_time = |index: usize| Some(processes[index].wall_extent()?[0]);
    let shift = -order.iter().filter_map(|&index| first_time(index)).fold(0, i128::min);
    let infos = Vec::from_iter(order.iter().map(|&index| {
        let process = &processes[index];
        let communicates = !pairs[index].is_empty() || process.states_exchanges;
        ProcessInfo {
            first_time: (first_time(index).unwrap_or(0) + shift) as Nanos,
            communication: if communicates { Communication::Present } else { Communication::Absent },
            exchanges_in_kernels: !pairs[index].of_kernels.is_empty(),
            // Samples show what a thread does outside its slices.
            has_untraced_time: process.info.has_untraced_time || (!process.is_own && !process.info.may_have_samples),
            lacks: if process.is_own { MISSING_FROM_OWN.into() } else { String::new() },
            ..process.info.clone()
        }
    }));
    Ok(Box::new(Sorted { profiles, pairs, groups, stacks, order, infos, shift }))
}

impl Sorted {
    pub fn ranks(&self) -> Vec<u32> {
        self.infos.iter().filter_map(|info| info.rank).collect()
    }

    pub fn text(&self, text: Text) -> &str {
        &self.profiles.texts[text.0 as usize]
    }
}

impl Importer for Sorted {
    fn processes(&self) -> &[ProcessInfo] {
        &self.infos
    }

    /// A message names its peer by number, which only a rank tells without the others.
    fn as_divisible(&self) -> Option<&(dyn Importer + Sync)> {
        let names_peers = self.infos.iter().all(|info| info.rank.is_some()) || self.pairs.iter().all(Pairs::is_empty);
        names_peers.then_some(self)
    }

    fn start(
        &self,
        processes: &[(usize, Location)],
        timeline: &mut dyn ImportTimeline,
    ) -> Result<Box<dyn Player + '_>, ReadError> {
        if let [(0, _), ..] = processes {
            timeline.anomalies().absorb(self.profiles.anomalies.clone());
        }
        let processes = Vec::from_iter(processes.iter().map(|&(position, location)| (self.order[position], location)));
        let process_locations = Rc::new(FxHashMap::from_iter(processes.iter().copied()));
        let mut cursors = Vec::new();
        for (index, location) in processes {
            let tracks =
                self.profiles.processes[index].tracks.iter().map(|&id| (id, &self.profiles.tracks[id.0 as usize]));
            let mut unopened = Vec::from_iter(tracks.filter(|(_, track)| track.contents.first.is_some()));
            unopened.sort_by_key(|(id, track)| (track.contents.first, id.0));
            cursors.push(Cursor {
                sorted: self,
                process: &self.profiles.processes[index],
                index,
                location,
                process_locations: process_locations.clone(),
                pairs: &self.pairs[index],
                events: self.profiles.events_of(index),
                endings: Default::default(),
                unopened,
                tracks: Default::default(),
                has_queues: false,
                queues: Vec::new(),
                awaited: Default::default(),
                stream_waits: Default::default(),
                autograd: Default::default(),
                enqueued: Default::default(),
                host_launches: 0,
                latest_launch: 0,
                communicators: Default::default(),
                all_ranks: None,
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
