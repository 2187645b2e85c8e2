//! The global definitions. Strings go to the file as they come, and the rest follows at the end,
//! each kind numbered from 0 and after all that it refers to.

use super::contexts::Contexts;
use super::encode::{Chunks, Encode};
use crate::otf2::codes::{definition::*, *};
use crate::shared::archive::Parts;
use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use std::io;
use tracemill_model::{Catalog, limits};
use tracemill_sdk::{Arg, Communicator, Counter, Name, State, Value};

/// Past this, repeated texts are defined again instead of being remembered.
const REMEMBERED_TEXT: usize = 4 << 20;
/// Keeps an attribute list within a chunk.
const MOST_ARGUMENTS: usize = 4096;

/// Past this, new sets of counters are written one counter at a time.
const MOST_METRIC_CLASSES: usize = 4096;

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
    /// How many texts or lists of arguments had to be changed.
    pub altered: u64,
    strings: FxHashMap<Box<str>, u32>,
    string_count: u32,
    string_bytes: usize,
    /// The flag marks a span.
    pub regions: Numbering<(State, bool)>,
    metrics: Numbering<Counter>,
    /// By their members.
    metric_classes: FxHashMap<Vec<Counter>, u32>,
    /// `None` has every rank, for messages between two groups.
    pub comms: Numbering<Option<Communicator>>,
    /// By name and type.
    attributes: Numbering<(Name, u8)>,
    pub contexts: Contexts,
    pub has_instants: bool,
}

impl Definitions {
    pub fn new(file: Chunks) -> Self {
        Self {
            file,
            pending: Default::default(),
            records: 0,
            altered: 0,
            strings: Default::default(),
            string_count: 0,
            string_bytes: 0,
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

    pub fn string(&mut self, parts: &mut Parts, text: &str) -> io::Result<u32> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.string_count;
        let kept = crate::shared::buffer::shortened(text, 2 * limits::NAME_BYTES);
        self.string_count =
            id.checked_add(1).ok_or_else(|| io::Error::other("more different texts than OTF2 can number"))?;
        self.altered += u64::from(kept.len() < text.len() || text.contains('\0'));
        self.define(parts, STRING, |out| out.number(id).string(kept))?;
        self.string_bytes += text.len() + 48;
        if self.string_bytes > REMEMBERED_TEXT {
            self.strings = Default::default();
            self.string_bytes = Default::default();
        }
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    pub fn has_room_for_class(&self, counters: &[Counter]) -> bool {
        self.metric_classes.len() < MOST_METRIC_CLASSES || self.metric_classes.contains_key(counters)
    }

    pub fn metric_class(&mut self, counters: &[Counter]) -> u32 {
        if let Some(&known) = self.metric_classes.get(counters) {
            return known;
        }
        let id = self.metric_classes.len() as u32;
        self.metric_classes.insert(counters.into(), id);
        id
    }

    /// An attribute list, which may hold each attribute once.
    pub fn attribute_list(&mut self, parts: &mut Parts, args: &[Arg]) -> io::Result<Vec<u8>> {
        let mut list = Vec::new();
        for (name, value) in args {
            let (of_type, bits) = match value {
                Value::Null => continue,
                Value::Uint(number) => (TYPE_U64, *number),
                Value::Int(number) => (TYPE_I64, *number as u64),
                Value::Float(number) => (TYPE_F64, number.to_bits()),
                text => (TYPE_STRING, self.string(parts, &text.to_string())?.into()),
            };
            list.push((self.attributes.of((*name, of_type)), of_type, bits));
        }
        let given = list.len();
        list.sort_by_key(|attribute| attribute.0);
        list.dedup_by_key(|attribute| attribute.0);
        list.truncate(MOST_ARGUMENTS);
        self.altered += u64::from(list.len() < given);
        let mut bytes = Vec::new();
        if !list.is_empty() {
            bytes.record(event::ATTRIBUTES, |out| {
                list.iter().fold(out.number(list.len() as u64), |out, &(id, of_type, bits)| match of_type {
                    TYPE_F64 => out.number(id).byte(of_type).fixed(bits),
                    // Signed values have no short form for all ones.
                    TYPE_I64 if (bits as i64) < 0 => out.number(id).byte(of_type).byte(8).fixed(bits),
                    _ => out.number(id).byte(of_type).number(bits),
                })
            });
        }
        Ok(bytes)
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
        let mut classes = Vec::from_iter(std::mem::take(&mut self.metric_classes));
        classes.sort_unstable_by_key(|&(_, id)| id);
        for (counters, id) in classes {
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
