//! A plane's names and lines, and the events of a line with the stats that mean something.

use crate::profile::{self, Argument, Edge, MOST_ARGUMENTS, Profiles, Text, TrackId, What, key_of};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;
use tracemill_formats::xplane::messages::{self, Entry, Stat};
use tracemill_formats::xplane::{Extent, Line, Space};
use tracemill_model::limits::{self, LATEST_TIME};
use tracemill_model::{Anomaly, InputFile, Place, ReadError};

const BAD_MESSAGE: Anomaly = Anomaly {
    kind: "bad_xplane_event",
    advice: "An event or a name of an XPlane file is malformed, is larger than 2 MiB or has no usable time, and was skipped. So was the rest of its line or plane, if its end is not known.",
};
const SUMMARY: Anomaly = Anomaly {
    kind: "summary_event",
    advice: "An event of an XPlane file has a count in place of a time, and was skipped. Give the profile itself, and not one that was aggregated.",
};
/// It holds compiled programs, which can be most of a file.
const PROGRAMS: &str = "/host:metadata";

pub struct Reader<'a> {
    pub file: &'a InputFile,
    pub space: Space<'a>,
    pub profiles: &'a mut Profiles,
    pub process: usize,
}

pub struct Name {
    pub text: Text,
    pub spelling: Arc<str>,
    /// What kind of operation it is, on a TPU.
    pub category: Rc<str>,
}

#[derive(Default)]
pub struct Plane {
    pub name: String,
    /// On the wall clock.
    pub start_time: Option<i64>,
    pub lines: Vec<Line>,
    pub names: FxHashMap<i64, Name>,
    stat_names: FxHashMap<i64, Rc<str>>,
}

pub struct Event<'a> {
    plane: &'a Plane,
    pub name: &'a Name,
    pub time: i64,
    pub end: i64,
    position: u64,
    stats: Vec<Stat>,
    pub correlation: Option<u64>,
    /// The key that ties a producer to its consumers.
    pub produces: Option<u64>,
    pub consumes: Option<u64>,
    pub step: Option<u64>,
    pub group: Option<u64>,
}

impl Plane {
    pub fn read(reader: &mut Reader, extent: Extent) -> Result<Self, ReadError> {
        let mut plane = Self::default();
        let mut rest = extent.clone();
        let mut name_bytes = 0;
        while let Some(field) = reader.space.next_field(&mut rest)? {
            match field.number {
                2 => plane.name = reader.space.text(field.content)?,
                _ if plane.name == PROGRAMS => return Ok(plane),
                3 => {
                    let line = reader.space.line(field.content)?;
                    name_bytes += line.name.len();
                    plane.lines.push(line);
                }
                5 => {
                    if let Some(Entry { id, metadata: Some(metadata) }) = reader.message(field.content)? {
                        name_bytes += metadata.name.len();
                        plane.stat_names.insert(id, String::from_utf8_lossy(&metadata.name).into());
                    }
                }
                _ => {}
            }
            reader.profiles.limit(plane.lines.len(), limits::LOCATIONS, "lines");
            reader.profiles.limit(plane.stat_names.len(), limits::NAMES, "distinct names");
            reader.profiles.limit(name_bytes, limits::ALL_NAME_BYTES, "bytes in all names");
            reader.profiles.check(reader.file, Place::Byte(rest.start))?;
        }
        reader.check_end(&rest);
        // These need the names of the stats.
        let mut rest = extent;
        while let Some(field) = reader.space.next_field(&mut rest)? {
            match field.number {
                4 if !plane.lines.is_empty() => {
                    reader.message(field.content)?.into_iter().for_each(|entry| plane.add_name(entry, reader.profiles))
                }
                6 => {
                    let stat: Option<Stat> = reader.space.message(field.content)?;
                    if let Some(stat) = stat.filter(|stat| plane.name_of(stat) == "profile_start_time") {
                        plane.start_time =
                            number(&stat).map(|time| time as i64).filter(|time| (0..=LATEST_TIME).contains(time));
                    }
                }
                _ => {}
            }
            reader.profiles.check(reader.file, Place::Byte(rest.start))?;
        }
        Ok(plane)
    }

    fn add_name(&mut self, Entry { id, metadata }: Entry, profiles: &mut Profiles) {
        let Some(metadata) = metadata else { return };
        // On a TPU the name is the whole instruction.
        let is_instruction = metadata.name.starts_with(b"%") || self.name.starts_with("/device:TPU");
        let prefers_display = (is_instruction || metadata.name.is_empty()) && !metadata.display_name.is_empty();
        let spelling = String::from_utf8_lossy(if prefers_display { &metadata.display_name } else { &metadata.name });
        let text = profiles.text(spelling.trim_end_matches(".kd").trim_end_matches(" [clone .kd]"));
        let category = metadata.stats.iter().find(|stat| self.name_of(stat) == "hlo_category");
        let category = category.and_then(|stat| self.text_of(stat)).filter(|text| text.len() < 64).unwrap_or_default();
        self.names.insert(id, Name { text, spelling: profiles.spelling(text), category: category.into() });
        profiles.limit(self.names.len(), limits::NAMES, "distinct names");
    }

    fn name_of(&self, stat: &Stat) -> &str {
        self.stat_names.get(&stat.metadata).map_or("", |name| name)
    }

    fn text_of<'a>(&'a self, stat: &'a Stat) -> Option<Cow<'a, str>> {
        let referred = || Some(Cow::from(&**self.stat_names.get(&(stat.reference? as i64))?));
        stat.text.as_deref().map(String::from_utf8_lossy).or_else(referred)
    }

    fn event<'a>(&'a self, line: &Line, own: messages::Event, position: u64) -> Option<Event<'a>> {
        const PICOS: i64 = 1000;
        let time = line.start_ns.checked_add(own.offset_ps.div_euclid(PICOS))?;
        let end = line.start_ns.checked_add(own.offset_ps.checked_add(own.duration_ps)?.div_euclid(PICOS))?;
        if time < -LATEST_TIME || end < time || end > LATEST_TIME {
            return None;
        }
        let [mut correlation, mut step, mut group, mut produces, mut consumes] = [None; 5];
        let [mut produced_kind, mut consumed_kind] = [None; 2];
        for stat in &own.stats {
            let known = match self.name_of(stat) {
                "correlation_id" => &mut correlation,
                "step_num" => &mut step,
                "group_id" => &mut group,
                "_p" => &mut produces,
                "_pt" => &mut produced_kind,
                "_c" => &mut consumes,
                "_ct" => &mut consumed_kind,
                _ => continue,
            };
            *known = number(stat).or_else(|| self.text_of(stat)?.parse().ok());
        }
        // Half of all numbers are left to the launches of Gloo.
        let key = |kind: Option<u64>, id: Option<u64>| Some(key_of((kind.unwrap_or(0), id?)) >> 1);
        let (produces, consumes) = (key(produced_kind, produces), key(consumed_kind, consumes));
        let name = self.names.get(&own.metadata)?;
        Some(Event {
            plane: self,
            name,
            time,
            end,
            position,
            stats: own.stats,
            correlation,
            produces,
            consumes,
            step,
            group,
        })
    }
}

fn number(stat: &Stat) -> Option<u64> {
    stat.unsigned.or(stat.signed.map(i64::cast_unsigned))
}

impl Event<'_> {
    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.plane.text_of(self.stats.iter().find(|stat| self.plane.name_of(stat) == name)?)
    }

    pub fn on(&self, track: TrackId, what: What) -> profile::Event {
        let Self { time, end, position, name, .. } = *self;
        profile::Event { track, time, end, position, name: name.text, what, arguments: Vec::new() }
    }

    /// The stats whose names begin with `_` are the profiler's own.
    pub fn arguments(&self, profiles: &mut Profiles) -> Vec<(Text, Argument)> {
        let argument = |stat: &Stat| {
            let name = Some(self.plane.name_of(stat)).filter(|name| !name.is_empty() && !name.starts_with('_'))?;
            let number = stat
                .unsigned
                .map(Argument::Uint)
                .or(stat.signed.map(Argument::Int))
                .or(stat.double.map(Argument::Float));
            let value = number.or_else(|| Some(Argument::text(&self.plane.text_of(stat)?)))?;
            Some((profiles.text(name), value))
        };
        self.stats.iter().filter_map(argument).take(MOST_ARGUMENTS).collect()
    }

    /// Adds its ends of the arrows from producers to consumers.
    pub fn link(&self, track: TrackId, profiles: &mut Profiles) {
        for (key, edge) in [(self.produces, Edge::Produces), (self.consumes, Edge::Consumes)] {
            if let Some(key) = key {
                profiles.add_half(self.on(track, What::ArrowTip).point(What::ArrowTip), key, edge);
            }
        }
    }
}

impl Reader<'_> {
    fn message<T: messages::Message + Default>(&mut self, content: Extent) -> Result<Option<T>, ReadError> {
        let place = Place::Byte(content.start);
        let message = self.space.message(content)?;
        self.profiles.anomalies.record(BAD_MESSAGE, message.is_none().into(), self.file.name(), place);
        Ok(message)
    }

    fn check_end(&mut self, rest: &Extent) {
        self.profiles.anomalies.record(
            BAD_MESSAGE,
            (!rest.is_empty()).into(),
            self.file.name(),
            Place::Byte(rest.start),
        );
    }

    /// Looks at a line's events without counting its damage, which [`Self::read_line`] does.
    pub fn preview_line(
        &mut self,
        plane: &Plane,
        line: &Line,
        visit: impl FnMut(&mut Profiles, Event),
    ) -> Result<(), ReadError> {
        let counted = std::mem::take(&mut self.profiles.anomalies);
        let outcome = self.read_line(plane, line, visit);
        self.profiles.anomalies = counted;
        outcome
    }

    pub fn read_line(
        &mut self,
        plane: &Plane,
        line: &Line,
        mut visit: impl FnMut(&mut Profiles, Event),
    ) -> Result<(), ReadError> {
        let mut rest = line.extent.clone();
        while let Some(field) = self.space.next_field(&mut rest)? {
            let position = field.content.start;
            let own: Option<messages::Event> =
                if field.number == 4 { self.space.message(field.content)? } else { continue };
            if own.as_ref().is_some_and(|own| own.occurrences.is_some()) {
                self.profiles.count(SUMMARY, self.file, Place::Byte(position));
                continue;
            }
            match own.and_then(|own| plane.event(line, own, position)) {
                Some(event) => visit(self.profiles, event),
                None => self.profiles.count(BAD_MESSAGE, self.file, Place::Byte(position)),
            }
            self.profiles.check(self.file, Place::Byte(position))?;
        }
        self.check_end(&rest);
        Ok(())
    }
}
