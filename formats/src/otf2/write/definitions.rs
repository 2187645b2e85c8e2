//! The global definitions: the parts' strings, and then each kind numbered from 0, after all that it refers to.

use super::contexts::Contexts;
use super::encode::{Chunks, Encode};
use super::references::{Contents, in_order};
use super::strings::Strings;
use crate::otf2::codes::{definition::*, *};
use crate::shared::archive::Parts;
use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use std::io;
use std::path::Path;
use tracemill_model::Catalog;
use tracemill_sdk::{Communicator, Counter, Name, State};

pub struct LocationDef {
    pub name: String,
    pub kind: u8,
    pub process: u32,
    pub events: u64,
}

pub struct Definitions {
    file: Chunks,
    pending: Vec<u8>,
    pub records: u64,
    pub strings: Strings,
    /// These are as in a part's references.
    regions: Numbering<(State, bool)>,
    metric_classes: FxHashMap<Vec<Counter>, u32>,
    comms: Numbering<Option<Communicator>>,
    attributes: Numbering<(Name, u8)>,
    contexts: Contexts,
    has_instants: bool,
    metrics: Numbering<Counter>,
}

impl Definitions {
    pub fn new(file: Chunks) -> Self {
        Self {
            file,
            pending: Default::default(),
            records: 0,
            strings: Default::default(),
            regions: Default::default(),
            metrics: Default::default(),
            metric_classes: Default::default(),
            comms: Default::default(),
            attributes: Default::default(),
            contexts: Contexts::default(),
            has_instants: false,
        }
    }

    fn define(
        &mut self,
        parts: &mut Parts,
        id: u8,
        fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) -> io::Result<()> {
        self.pending.clear();
        self.pending.record(id, fields);
        self.records += 1;
        self.file.make_room(parts, self.pending.len())?.extend_from_slice(&self.pending);
        Ok(())
    }

    fn string(&mut self, parts: &mut Parts, text: &str) -> io::Result<u32> {
        let (id, new) = self.strings.number(text)?;
        new.into_iter().try_for_each(|text| self.define(parts, STRING, |out| out.number(id).string(text)))?;
        Ok(id)
    }

    /// Gives the archive's numbers to what a part refers to. Returns the records that tell a reader so.
    pub fn adopt(&mut self, parts: &mut Parts, part: &Path, contents: &Contents) -> io::Result<Vec<Vec<u8>>> {
        let first_string = self.strings.count;
        for text in Contents::texts(part)? {
            let text = text?;
            let id = self.strings.unused_number()?;
            self.define(parts, STRING, |out| {
                out.number(id).extend(text);
                out.byte(0)
            })?;
        }
        self.has_instants |= contents.has_instants;
        let class = |counters: &Vec<Counter>| {
            let next = self.metric_classes.len() as u32;
            *self.metric_classes.entry(counters.clone()).or_insert(next)
        };
        let records = [
            mapping(STRING_IDS, first_string..self.strings.count),
            mapping(ATTRIBUTE_IDS, contents.attributes.iter().map(|&attribute| self.attributes.of(attribute))),
            mapping(REGION_IDS, contents.regions.iter().map(|&region| self.regions.of(region))),
            mapping(METRIC_IDS, contents.metric_classes.iter().map(class)),
            mapping(COMM_IDS, contents.comms.iter().map(|&comm| self.comms.of(comm))),
            mapping(CONTEXT_IDS, contents.contexts.iter().map(|&path| self.contexts.numbering.of(path))),
        ];
        Ok(records.into_iter().flatten().collect())
    }

    /// `members` gives the ranks of a communicator.
    pub fn finish(
        &mut self,
        parts: &mut Parts,
        catalog: &Catalog,
        (begin, end): (u64, u64),
        (processes, locations): (usize, &[LocationDef]),
        members: impl Fn(Option<Communicator>) -> Vec<u32>,
    ) -> io::Result<()> {
        self.define(parts, CLOCK, |out| {
            out.number(1_000_000_000u64).number(begin).number(end.saturating_sub(begin)).number(UNDEFINED)
        })?;
        let empty = self.string(parts, "")?;
        let machine = self.string(parts, "machine")?;
        self.define(parts, NODE, |out| out.number(0u8).number(machine).number(machine).number(UNDEFINED))?;
        for (id, process) in (0u32..).zip(&catalog.locations[..processes]) {
            let name = self.string(parts, &process.name)?;
            self.define(parts, LOCATION_GROUP, |out| {
                out.number(id).number(name).byte(1).number(0u8).number(UNDEFINED)
            })?;
        }
        for (id, location) in (0u32..).zip(locations) {
            let name = self.string(parts, &location.name)?;
            self.define(parts, LOCATION, |out| {
                out.number(id).number(name).byte(location.kind).number(location.events).number(location.process)
            })?;
        }
        let contexts = self.contexts.regions_and_parents(catalog, |state| self.regions.of((state, false)));
        for (id, (state, is_span)) in self.regions.take() {
            self.region(parts, id, &catalog[state], is_span)?;
        }
        self.calling_contexts(parts, &contexts)?;
        for (id, (name, of_type)) in self.attributes.take() {
            let name = self.string(parts, &catalog[name])?;
            self.define(parts, ATTRIBUTE, |out| out.number(id).number(name).byte(of_type).number(empty))?;
        }
        if self.has_instants {
            let name = self.string(parts, INSTANT_PARAMETER)?;
            self.define(parts, PARAMETER, |out| out.number(0u8).number(name).byte(0))?;
        }
        let comms: Vec<_> = self.comms.take().collect();
        if !comms.is_empty() {
            self.group(parts, 0, empty, GROUP_COMM_LOCATIONS, &members(None))?;
        }
        for (id, comm) in comms {
            let name = self.string(parts, comm.map_or("all ranks", |comm| &catalog[comm].name))?;
            self.group(parts, id + 1, name, GROUP_COMM, &members(comm))?;
            self.define(parts, COMM, |out| out.number(id).number(name).number(id + 1).number(UNDEFINED).number(0u8))?;
        }
        for (id, counters) in (0u32..).zip(in_order(std::mem::take(&mut self.metric_classes))) {
            const AT_ANY_TIME: u8 = 2;
            let members = counters.iter().map(|&counter| self.metric_member(parts, catalog, counter));
            let members = members.collect::<io::Result<Vec<_>>>()?;
            self.define(parts, METRIC_CLASS, |out| {
                out.number(id).byte(members.len() as u8);
                members.iter().fold(out, |out, &member| out.number(member)).byte(AT_ANY_TIME).byte(0)
            })?;
        }
        self.file.close(parts)
    }

    fn calling_contexts(&mut self, parts: &mut Parts, contexts: &[(u32, Option<u32>)]) -> io::Result<()> {
        const BY_TIME: u8 = 0;
        const DECIMAL: u8 = 1;
        const MILLI: i64 = -3;
        for (id, &(region, parent)) in (0u32..).zip(contexts) {
            self.define(parts, CALLING_CONTEXT, |out| {
                out.number(id).number(region).number(UNDEFINED).number(parent.map_or(UNDEFINED, u64::from))
            })?;
        }
        if contexts.is_empty() {
            return Ok(());
        }
        let name = self.string(parts, "samples, at most this often")?;
        self.define(parts, INTERRUPT_GENERATOR, |out| {
            out.number(0u8).number(name).byte(BY_TIME).byte(DECIMAL).byte(8).fixed(MILLI as u64).number(1u8)
        })
    }

    /// Defines it at its first use.
    fn metric_member(&mut self, parts: &mut Parts, catalog: &Catalog, counter: Counter) -> io::Result<u32> {
        const BY_USER: u8 = 3;
        const ABSOLUTE_UNTIL_NEXT: u8 = 0x31;
        const DECIMAL: u8 = 1;
        let (id, is_new) = self.metrics.get_or_add(counter);
        if is_new {
            let name = self.string(parts, &catalog[counter].name)?;
            let unit = self.string(parts, &catalog[counter].unit)?;
            let description = self.string(parts, "")?;
            self.define(parts, METRIC_MEMBER, |out| {
                out.number(id).number(name).number(description).byte(BY_USER).byte(ABSOLUTE_UNTIL_NEXT);
                out.byte(TYPE_F64).byte(DECIMAL).number(0u8).number(unit)
            })?;
        }
        Ok(id)
    }

    fn region(
        &mut self,
        parts: &mut Parts,
        id: u32,
        state: &tracemill_model::StateInfo,
        is_span: bool,
    ) -> io::Result<()> {
        const FUNCTION: u8 = 1;
        let name = self.string(parts, &state.name)?;
        let file = self.string(parts, &state.file)?;
        let description = self.string(parts, &crate::shared::own_names::class_word(state, is_span))?;
        let paradigm = match state.name.split([' ', '_']).next() {
            Some("MPI") => PARADIGM_MPI,
            Some("OpenMP") => PARADIGM_OPENMP,
            _ => PARADIGM_USER,
        };
        self.define(parts, REGION, |out| {
            out.number(id).number(name).number(description).byte(0).number(file).number(state.line).number(state.line);
            out.number(name).byte(FUNCTION).byte(paradigm).number(0u8)
        })
    }

    fn group(&mut self, parts: &mut Parts, id: u32, name: u32, kind: u8, members: &[u32]) -> io::Result<()> {
        self.define(parts, GROUP, |out| {
            out.number(id).number(name).byte(0).number(members.len() as u64);
            members.iter().fold(out, |out, &member| out.number(member)).byte(kind).byte(PARADIGM_MPI).number(0u8)
        })
    }
}

/// The record that maps a location's numbers of one kind to these, unless they are the same.
fn mapping(kind: u8, ids: impl Iterator<Item = u32>) -> Option<Vec<u8>> {
    const DENSE: u8 = 0;
    let ids = Vec::from_iter(ids);
    (0..).zip(&ids).any(|(own, &id)| own != id).then(|| {
        let mut record = Vec::new();
        record.record(MAPPING, |out| {
            ids.iter().fold(out.byte(kind).number(ids.len() as u64).byte(DENSE), |out, &id| out.number(id))
        });
        record
    })
}
