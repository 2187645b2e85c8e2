//! Where in the timeline's tree each location of a process draws.

use super::archive::{Archive, Recorder};
use rustc_hash::FxHashMap;
use tracemill_formats::otf2::codes::{LOCATION_METRIC, LOCATION_STREAM};
use tracemill_formats::shared::own_names;
use tracemill_model::ImportTimeline;
use tracemill_sdk::{Location, LocationKind};

pub struct Places<'a> {
    archive: &'a Archive,
    process: Location,
    /// By location group.
    devices: FxHashMap<u64, Location>,
    /// In our own archives, a location and its lanes are one.
    by_name: FxHashMap<&'a str, (Location, LocationKind)>,
}

impl<'a> Places<'a> {
    pub fn new(archive: &'a Archive, process: Location) -> Self {
        Self { archive, process, devices: FxHashMap::default(), by_name: FxHashMap::default() }
    }

    /// The device of a stream that has been placed, unless we wrote it: our own hold spans, not commands.
    pub fn foreign_device_of(&self, id: u64) -> Option<Location> {
        let location = &self.archive.definitions.locations[&id];
        let is_foreign_stream = location.kind == LOCATION_STREAM && self.archive.recorder != Recorder::Tracemill;
        self.devices.get(&location.group).copied().filter(|_| is_foreign_stream)
    }

    pub fn of(&mut self, id: u64, timeline: &mut dyn ImportTimeline) -> (Location, LocationKind) {
        let definitions = &self.archive.definitions;
        let location = &definitions.locations[&id];
        let group_name =
            definitions.location_groups.get(&location.group).map_or("", |group| definitions.text(group.name));
        let name = definitions.text(location.name);
        let ours = self.archive.recorder == Recorder::Tracemill;
        let (name, label) = if ours {
            (own_names::lane_owner(name), own_names::label(own_names::lane_owner(name)))
        } else {
            (name, name)
        };
        if let Some(&known) = self.by_name.get(name).filter(|_| ours) {
            return known;
        }
        let place = match location.kind {
            LOCATION_METRIC if ours && name.strip_suffix(own_names::WHOLE_PROCESS) == Some(group_name) => {
                (self.process, LocationKind::Process)
            }
            LOCATION_METRIC => (timeline.location(self.process, LocationKind::Device, label), LocationKind::Device),
            LOCATION_STREAM => {
                let add_device =
                    || timeline.location(self.process, LocationKind::Device, if ours { "" } else { group_name });
                let device = *self.devices.entry(location.group).or_insert_with(add_device);
                (timeline.location(device, LocationKind::Queue, label), LocationKind::Queue)
            }
            _ => (timeline.location(self.process, LocationKind::Thread, label), LocationKind::Thread),
        };
        self.by_name.insert(name, place);
        place
    }
}
