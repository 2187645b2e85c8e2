//! Which process and location each of a trace's tracks stands for.

use crate::profile::{Profiles, Text, TrackId, TrackKind, What};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;
use tracemill_formats::perfetto::messages::{CounterDescriptor, TrackDescriptor};
use tracemill_formats::shared::own_names;
use tracemill_model::{InputFile, limits};

const MOST_ANCESTORS: usize = 64;
/// Ends the name of the tracks that we write beside a location's own.
const SPANS: &str = " spans";

#[derive(Clone, Copy, PartialEq)]
pub enum Slices {
    /// They are the states of a thread.
    Stack,
    /// They are spans, of the thread above or of a location that bears the track's name.
    Beside,
    Commands,
    /// We wrote them.
    Own {
        is_beside: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Place {
    pub track: TrackId,
    pub slices: Slices,
}

struct Counter {
    unit: Option<Text>,
    multiplier: f64,
    /// Only if its values are differences.
    total: Option<f64>,
    /// Its location and its whole name, once it has had a value.
    placed: Option<(TrackId, Text)>,
}

struct Described {
    name: Text,
    parent: Option<u64>,
    pid: Option<i32>,
    tid: Option<i64>,
    counter: Option<Counter>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// With no pid, the process of the tracks that belong to none.
    Process(Option<i32>),
    Thread(i32, i64),
    Plain(u64),
    /// The tracks of one name below a process are one.
    Named(usize, Text),
    /// Our lanes of one location have one name.
    Own(Text),
}

pub struct Tracks<'a> {
    file: &'a InputFile,
    described: FxHashMap<u64, Described>,
    places: FxHashMap<u64, Place>,
    tracks: FxHashMap<Key, TrackId>,
    labels: FxHashMap<Key, Text>,
}

fn text(bytes: &Option<Vec<u8>>) -> Option<Cow<'_, str>> {
    bytes.as_deref().map(String::from_utf8_lossy)
}

impl Counter {
    fn new(descriptor: &CounterDescriptor, profiles: &mut Profiles) -> Self {
        let unit = match descriptor.unit {
            1 => Some("ns".into()),
            3 => Some("B".into()),
            _ => text(&descriptor.unit_name),
        };
        Self {
            unit: unit.map(|unit| profiles.text(&unit)),
            multiplier: descriptor.multiplier.unwrap_or(1) as f64,
            total: descriptor.is_incremental.then_some(0.0),
            placed: None,
        }
    }
}

impl<'a> Tracks<'a> {
    pub fn new(file: &'a InputFile) -> Self {
        let (described, places, tracks, labels) = Default::default();
        Self { file, described, places, tracks, labels }
    }

    pub fn describe(&mut self, track: &TrackDescriptor, profiles: &mut Profiles) {
        let built_in = track.counter.as_ref().map_or("", |counter| match counter.built_in {
            1 => "thread time",
            2 => "thread instructions",
            _ => "",
        });
        let name = text(&track.name).or(text(&track.static_name)).unwrap_or(built_in.into());
        let (key, label) = match (&track.thread, &track.process) {
            (Some(thread), _) => (Key::Thread(thread.pid, thread.tid), text(&thread.name)),
            (_, Some(process)) => (Key::Process(Some(process.pid)), text(&process.name)),
            _ => (Key::Plain(track.uuid), None),
        };
        self.labels.extend(label.map(|label| (key, profiles.text(&label))));
        // A track may be described again, with only some of its fields.
        let new = Described { name: profiles.text(""), parent: None, pid: None, tid: None, counter: None };
        let described = self.described.entry(track.uuid).or_insert(new);
        if !name.is_empty() {
            described.name = profiles.text(&name);
        }
        let pid = track.thread.as_ref().map(|thread| thread.pid).or(track.process.as_ref().map(|process| process.pid));
        described.parent = track.parent.or(described.parent);
        described.pid = pid.or(described.pid);
        described.tid = track.thread.as_ref().map(|thread| thread.tid).or(described.tid);
        if let Some(counter) = &track.counter {
            // A writer describes a counter anew when it starts its differences from 0 again.
            described.counter = Some(Counter::new(counter, profiles));
        }
        self.check(profiles);
    }

    fn check(&self, profiles: &mut Profiles) {
        profiles.limit(self.described.len().max(self.places.len()).max(self.labels.len()), limits::LOCATIONS, "tracks");
    }

    /// Our samples are of made-up thread ids, which bear the names of their locations.
    pub fn name_sampled_thread(&mut self, tid: i32, name: &[u8], profiles: &mut Profiles) {
        self.labels.insert(Key::Thread(0, tid.into()), profiles.text(&String::from_utf8_lossy(name)));
        self.check(profiles);
    }

    pub fn sampled_thread(&mut self, pid: u32, tid: u32, profiles: &mut Profiles) -> TrackId {
        let name = self.labels.get(&Key::Thread(0, tid.into()));
        let own = name.and_then(|&name| self.tracks.get(&Key::Own(name))).copied();
        own.unwrap_or_else(|| self.track(Key::Thread(pid as i32, tid.into()), profiles))
    }

    /// Along with all the tracks above it.
    pub fn is_described(&self, uuid: u64) -> bool {
        let ancestors = std::iter::successors(Some(uuid), |uuid| self.described.get(uuid)?.parent);
        self.places.contains_key(&uuid) || ancestors.take(MOST_ANCESTORS).all(|uuid| self.described.contains_key(&uuid))
    }

    pub fn name_of(&self, uuid: u64, profiles: &Profiles) -> Arc<str> {
        self.described.get(&uuid).map(|own| profiles.spelling(own.name)).unwrap_or_default()
    }

    /// The location and the name of a counter's track, and what a value on it means.
    pub fn counter(&mut self, uuid: u64, value: f64, profiles: &mut Profiles) -> Option<(TrackId, Text, What)> {
        let placed = self.described.get(&uuid)?.counter.as_ref()?.placed;
        let (track, name) = placed.unwrap_or_else(|| self.place_counter(uuid, profiles));
        let counter = self.described.get_mut(&uuid)?.counter.as_mut()?;
        counter.placed = Some((track, name));
        counter.total = counter.total.map(|total| total + value);
        let value = counter.total.unwrap_or(value) * counter.multiplier;
        Some((track, name, What::Counter { value, unit: counter.unit }))
    }

    /// A track that only groups others is no location, so its name goes into those of its counters.
    fn place_counter(&mut self, uuid: u64, profiles: &mut Profiles) -> (TrackId, Text) {
        let mut name = self.name_of(uuid, profiles).to_string();
        let mut owner = self.described.get(&uuid).and_then(|own| own.parent);
        for _ in 0..MOST_ANCESTORS {
            let group = owner.and_then(|owner| self.described.get(&owner)).filter(|group| group.pid.is_none());
            let Some((group, title)) = group.map(|group| (group, profiles.spelling(group.name))) else { break };
            if own_names::is_process(&title) || name.len() > limits::NAME_BYTES {
                break;
            }
            name = format!("{title} {name}").trim_start().into();
            owner = group.parent;
        }
        let track = match owner {
            Some(owner) => self.place(owner, profiles).track,
            None => self.track(Key::Process(None), profiles),
        };
        (track, profiles.text(&name))
    }

    /// A location for a track below a process, with the track's name.
    pub fn as_thread(&mut self, uuid: u64, process: usize, profiles: &mut Profiles) -> TrackId {
        let name = self.name_of(uuid, profiles);
        let key = Key::Named(process, profiles.text(&name));
        *self.tracks.entry(key).or_insert_with(|| profiles.add_track(process, TrackKind::Thread, name.to_string()))
    }

    /// ROCm's tools give threads and queues no descriptors, and tell them by their names.
    fn place_in_process(&mut self, uuid: u64, name: &str, process: usize, profiles: &mut Profiles) -> Place {
        if ["QUEUE ", "STREAM ", "COMPUTE ", "COPY to "].iter().any(|start| name.starts_with(start)) {
            let device = format!("GPU {}", super::rocprof::number_after("AGENT", name).unwrap_or(0));
            return Place { track: profiles.stream(process, &device, name.trim()), slices: Slices::Commands };
        }
        let slices = if name.starts_with("THREAD ") { Slices::Stack } else { Slices::Beside };
        Place { track: self.as_thread(uuid, process, profiles), slices }
    }

    pub fn place(&mut self, uuid: u64, profiles: &mut Profiles) -> Place {
        self.place_within(uuid, MOST_ANCESTORS, profiles)
    }

    fn place_within(&mut self, uuid: u64, ancestors: usize, profiles: &mut Profiles) -> Place {
        if let Some(&known) = self.places.get(&uuid) {
            return known;
        }
        let mut at = |tracks: &mut Self, key, slices| Place { track: tracks.track(key, profiles), slices };
        let place = match self.described.get(&uuid).filter(|_| ancestors > 0) {
            Some(&Described { pid: Some(pid), tid: Some(tid), .. }) => at(self, Key::Thread(pid, tid), Slices::Stack),
            Some(&Described { pid: Some(pid), .. }) => at(self, Key::Process(Some(pid)), Slices::Beside),
            Some(&Described { parent: Some(parent), .. }) => self.place_below(uuid, parent, ancestors - 1, profiles),
            _ => at(self, Key::Plain(uuid), Slices::Stack),
        };
        self.places.insert(uuid, place);
        self.check(profiles);
        place
    }

    fn place_below(&mut self, uuid: u64, parent: u64, ancestors: usize, profiles: &mut Profiles) -> Place {
        let name = self.name_of(uuid, profiles);
        let is_top = self.described.get(&parent).is_some_and(|parent| parent.parent.is_none() && parent.pid.is_none());
        if is_top && own_names::is_process(&name) {
            return self.own_place(&name, None, profiles);
        }
        let above = self.place_within(parent, ancestors, profiles);
        match above.slices {
            Slices::Own { .. } => self.own_place(&name, Some(above.track), profiles),
            // With no pid above it, a track is all that its writer has for a thread.
            _ if self.tracks.get(&Key::Plain(parent)) == Some(&above.track) => {
                Place { track: self.track(Key::Plain(uuid), profiles), slices: Slices::Stack }
            }
            _ if self.described.get(&parent).is_some_and(|parent| parent.tid.is_none()) && !name.is_empty() => {
                let process = profiles.track(above.track).process;
                self.place_in_process(uuid, &name, process, profiles)
            }
            _ => Place { track: above.track, slices: Slices::Beside },
        }
    }

    fn own_place(&mut self, name: &str, parent: Option<TrackId>, profiles: &mut Profiles) -> Place {
        let owner = name.strip_suffix(SPANS).unwrap_or(name);
        let track = *self.tracks.entry(Key::Own(profiles.text(owner))).or_insert_with(|| {
            let Some(parent) = parent else {
                let process = profiles.add_process(self.file);
                profiles.name_process(process, owner);
                return profiles.add_track(process, TrackKind::Process, String::new());
            };
            let kind = match (crate::profile::track_kind(owner), profiles.track(parent).kind) {
                (TrackKind::Queue { .. }, TrackKind::Device) => TrackKind::Queue { device: Some(parent) },
                (kind, _) => kind,
            };
            let process = profiles.track(parent).process;
            profiles.add_track(process, kind, own_names::label(owner).into())
        });
        Place { track, slices: Slices::Own { is_beside: owner != name } }
    }

    fn track(&mut self, key: Key, profiles: &mut Profiles) -> TrackId {
        if let Some(&known) = self.tracks.get(&key) {
            return known;
        }
        let (pid, label) = match key {
            Key::Thread(pid, tid) => (Some(pid), tid.to_string()),
            Key::Plain(uuid) => {
                (None, self.described.get(&uuid).map(|own| profiles.spelling(own.name).to_string()).unwrap_or_default())
            }
            Key::Process(_) | Key::Own(_) | Key::Named(..) => {
                let process = profiles.add_process(self.file);
                let track = profiles.add_track(process, TrackKind::Process, String::new());
                return *self.tracks.entry(key).or_insert(track);
            }
        };
        let parent = self.track(Key::Process(pid), profiles);
        let process = profiles.track(parent).process;
        *self.tracks.entry(key).or_insert(profiles.add_track(process, TrackKind::Thread, label))
    }

    /// A name may come after the events of its thread or process.
    pub fn apply_labels(&self, profiles: &mut Profiles) {
        for (key, &track) in &self.tracks {
            let Some(label) = self.labels.get(key).map(|&label| profiles.spelling(label).to_string()) else { continue };
            let track = profiles.track(track);
            match (track.kind, track.process) {
                (TrackKind::Process, process) => profiles.processes[process].info.label = label,
                _ => track.label = label,
            }
        }
    }
}
