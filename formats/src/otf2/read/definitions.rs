//! The global definitions. Ids are sparse and in any order, and the first definition of one wins.

use super::fields::Fields;
use super::records::Records;
use crate::otf2::codes::{definition::*, *};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_model::{Anomalies, InputFile, ReadError};

type ById<T> = FxHashMap<u64, T>;

pub struct GroupOfLocations {
    pub name: u64,
    pub node: u64,
    /// For an accelerator, the process that uses it. A process has none, whoever started it.
    pub owner: u64,
}

pub struct LocationDef {
    pub name: u64,
    pub kind: u8,
    pub group: u64,
}

pub struct RegionDef {
    pub name: u64,
    pub description: u64,
    pub file: u64,
    pub line: u32,
    pub role: u8,
    pub paradigm: u8,
}

pub struct Group {
    pub members: Vec<u64>,
    pub paradigm: u8,
    /// Ranks index all the locations of the paradigm, and not the members.
    pub global_ranks: bool,
}

pub struct Comm {
    pub name: u64,
    /// Two for an inter-communicator.
    pub groups: Vec<u64>,
}

pub struct Metric {
    pub name: u64,
    pub unit: u64,
    pub scale: f64,
    /// A value is the change since the previous one.
    pub relative: bool,
}

/// A kind of definition, and its id.
pub type Scope = (u8, u64);

struct MetricInstance {
    class: u64,
    recorder: u64,
    scope: Scope,
}

struct IoHandle {
    name: u64,
    file: u64,
    /// The handle of the library above, which does its work through this one.
    parent: Option<u64>,
}

#[derive(Default)]
pub struct Definitions {
    pub ticks_per_second: Option<u64>,
    pub strings: ById<String>,
    /// These three give the id of the name.
    pub attributes: ById<u64>,
    pub nodes: ById<u64>,
    pub parameters: ById<u64>,
    pub location_groups: ById<GroupOfLocations>,
    pub locations: BTreeMap<u64, LocationDef>,
    pub regions: ById<RegionDef>,
    /// By id and kind, since EZTrace gives two groups the same id.
    pub groups: FxHashMap<(u64, u8), Group>,
    /// The key of the group that lists all the ranks of a paradigm.
    pub worlds: FxHashMap<u8, (u64, u8)>,
    pub comms: ById<Comm>,
    pub metrics: ById<Metric>,
    metric_classes: ById<Vec<u64>>,
    metric_instances: ById<MetricInstance>,
    /// The scope of all that a location measures, or `None` if it has several.
    recorded_scopes: ById<Option<Scope>>,
    pub contexts: ById<CallingContext>,
    io_files: ById<u64>,
    io_handles: ById<IoHandle>,
}

#[derive(Clone, Copy)]
pub struct CallingContext {
    pub region: u64,
    pub parent: u64,
}

fn define<T>(map: &mut ById<T>, id: u64, value: T) {
    map.entry(id).or_insert(value);
}

impl Definitions {
    pub fn read(file: InputFile, chunk_size: u64, anomalies: &mut Anomalies) -> Result<Self, ReadError> {
        let mut definitions = Self::default();
        Records::new(&file, chunk_size).definitions(anomalies, |id, fields| definitions.add(id, fields))?;
        Ok(definitions)
    }

    fn add(&mut self, record: u8, mut fields: Fields) -> Option<()> {
        match record {
            CLOCK => self.ticks_per_second = self.ticks_per_second.or(Some(fields.number()?).filter(|&rate| rate > 0)),
            STRING => define(&mut self.strings, fields.number()?, fields.text()?),
            ATTRIBUTE => define(&mut self.attributes, fields.number()?, fields.number()?),
            NODE => define(&mut self.nodes, fields.number()?, fields.number()?),
            PARAMETER => define(&mut self.parameters, fields.number()?, fields.number()?),
            LOCATION_GROUP => {
                let [id, name] = fields.numbers()?;
                let kind = fields.byte()?;
                let node = fields.number()?;
                define(
                    &mut self.location_groups,
                    id,
                    GroupOfLocations {
                        name,
                        node,
                        owner: fields.number().filter(|_| kind != LOCATION_GROUP_PROCESS).unwrap_or(UNDEFINED),
                    },
                );
            }
            LOCATION => {
                let [id, name] = fields.numbers()?;
                let kind = fields.byte()?;
                let [_events, group] = fields.numbers()?;
                self.locations.entry(id).or_insert(LocationDef { name, kind, group });
            }
            REGION => {
                let [id, name, description] = fields.numbers()?;
                let _legacy = fields.byte()?;
                let [file, line, _last] = fields.numbers()?;
                let _canonical = fields.number();
                let role = fields.byte().unwrap_or(0);
                let paradigm = fields.byte().unwrap_or(0);
                let line = u32::try_from(line).unwrap_or(0);
                define(&mut self.regions, id, RegionDef { name, description, file, line, role, paradigm });
            }
            GROUP => {
                let [id, _name] = fields.numbers()?;
                let _legacy = fields.byte()?;
                let count = fields.number()?;
                let members = fields.list(count)?;
                let kind = fields.byte().unwrap_or(0);
                let paradigm = fields.byte().unwrap_or(0);
                let global_ranks = fields.number().is_some_and(|flags| flags & 1 == 1);
                self.groups.entry((id, kind)).or_insert(Group { members, paradigm, global_ranks });
                if matches!(kind, GROUP_COMM_LOCATIONS | GROUP_COMM_PROCESSES) {
                    self.worlds.entry(paradigm).or_insert((id, kind));
                }
            }
            METRIC_MEMBER => {
                let [id, name, _description] = fields.numbers()?;
                let _source = fields.byte()?;
                let mode = fields.byte()?;
                let _type = fields.byte()?;
                let base = fields.byte()?;
                let [exponent, unit] = fields.numbers()?;
                let scale = if base == 0 { 2f64 } else { 10f64 }.powi((exponent as i64).clamp(-2000, 2000) as i32);
                define(&mut self.metrics, id, Metric { name, unit, scale, relative: mode & 0xf == 2 });
            }
            METRIC_CLASS => {
                let id = fields.number()?;
                let count = fields.byte()?;
                define(&mut self.metric_classes, id, fields.list(count.into())?);
            }
            METRIC_INSTANCE => {
                let [id, class, recorder] = fields.numbers()?;
                let scope = (fields.byte()?, fields.number()?);
                self.recorded_scopes.entry(recorder).or_insert(Some(scope)).take_if(|known| *known != scope);
                define(&mut self.metric_instances, id, MetricInstance { class, recorder, scope });
            }
            COMM | INTER_COMM => {
                let [id, name] = fields.numbers()?;
                define(&mut self.comms, id, Comm { name, groups: fields.list(if record == COMM { 1 } else { 2 })? });
            }
            CALLING_CONTEXT => {
                let [id, region, _source, parent] = fields.numbers()?;
                define(&mut self.contexts, id, CallingContext { region, parent });
            }
            IO_FILE => define(&mut self.io_files, fields.number()?, fields.number()?),
            IO_HANDLE => {
                let [id, name, file] = fields.numbers()?;
                let parent = fields.byte().and_then(|_paradigm| fields.numbers()).map(|[_flags, _comm, parent]| parent);
                define(&mut self.io_handles, id, IoHandle { name, file, parent });
            }
            _ => {}
        }
        Some(())
    }

    /// Empty if it is not defined.
    pub fn text(&self, string: u64) -> &str {
        self.strings.get(&string).map_or("", String::as_str)
    }

    pub fn metric_members(&self, metric: u64) -> Option<&[u64]> {
        let class = self.metric_instances.get(&metric).map_or(metric, |instance| instance.class);
        self.metric_classes.get(&class).map(Vec::as_slice)
    }

    /// What a metric is measured on, if its recorder measures other things too.
    pub fn distinct_scope(&self, metric: u64) -> Option<Scope> {
        let instance = self.metric_instances.get(&metric)?;
        self.recorded_scopes.get(&instance.recorder)?.is_none().then_some(instance.scope)
    }

    pub fn scope_name(&self, (kind, id): Scope) -> Option<String> {
        let group_name = |group| Some(self.text(self.location_groups.get(&group)?.name));
        match kind {
            SCOPE_LOCATION => {
                let location = self.locations.get(&id)?;
                Some(format!("{} of {}", self.text(location.name), group_name(location.group)?))
            }
            SCOPE_LOCATION_GROUP => group_name(id).map(String::from),
            SCOPE_NODE => Some(self.text(*self.nodes.get(&id)?).into()),
            _ => None,
        }
    }

    pub fn handle_parent(&self, handle: u64) -> Option<u64> {
        self.io_handles.get(&handle)?.parent
    }

    pub fn region_name(&self, region: u64) -> &str {
        self.regions.get(&region).map_or("", |region| self.text(region.name))
    }

    pub fn file_name(&self, file: u64) -> &str {
        self.io_files.get(&file).map_or("", |&name| self.text(name))
    }

    /// The name of a handle's file, or else its own.
    pub fn handle_name(&self, handle: u64) -> &str {
        let names = self.io_handles.get(&handle).map(|handle| [self.file_name(handle.file), self.text(handle.name)]);
        names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default()
    }
}
