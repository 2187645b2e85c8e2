//! What the events of one part refer to, each kind numbered from 0 in order of first use.

use super::contexts::Contexts;
use super::encode::Encode;
use super::strings::Strings;
use crate::otf2::codes::*;
use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use tracemill_model::PathId;
use tracemill_sdk::{Arg, Communicator, Counter, Location, Name, State, Value};

/// Keeps an attribute list within a chunk.
const MOST_ARGUMENTS: usize = 4096;
/// Past this, new sets of counters are written one counter at a time.
const MOST_METRIC_CLASSES: usize = 4096;

/// Each text ends with a NUL.
const TEXTS_FILE: &str = "texts";
const CONTENTS_FILE: &str = "contents";

pub struct References {
    texts: BufWriter<File>,
    strings: Strings,
    altered_lists: u64,
    /// The flag marks a span.
    pub regions: Numbering<(State, bool)>,
    /// By their members.
    metric_classes: FxHashMap<Vec<Counter>, u32>,
    /// `None` has every rank, for messages between two groups.
    pub comms: Numbering<Option<Communicator>>,
    /// By name and type.
    attributes: Numbering<(Name, u8)>,
    pub contexts: Contexts,
    pub has_instants: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stream {
    pub location: Location,
    pub lane: usize,
    pub events: u64,
}

/// What a finished part holds. Each list is in the order of its numbers.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub streams: Vec<Stream>,
    pub strings: u32,
    pub regions: Vec<(State, bool)>,
    pub metric_classes: Vec<Vec<Counter>>,
    pub comms: Vec<Option<Communicator>>,
    pub attributes: Vec<(Name, u8)>,
    pub contexts: Vec<PathId>,
    pub has_instants: bool,
}

impl Contents {
    pub fn load(part: &Path) -> io::Result<Self> {
        postcard::from_bytes(&fs::read(part.join(CONTENTS_FILE))?).map_err(io::Error::other)
    }

    pub fn texts(part: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        Ok(BufReader::new(File::open(part.join(TEXTS_FILE))?).split(0))
    }
}

pub fn in_order(classes: FxHashMap<Vec<Counter>, u32>) -> Vec<Vec<Counter>> {
    let mut classes = Vec::from_iter(classes);
    classes.sort_unstable_by_key(|&(_, id)| id);
    classes.into_iter().map(|(counters, _)| counters).collect()
}

impl References {
    pub fn new(part: &Path) -> io::Result<Self> {
        Ok(Self {
            texts: BufWriter::new(File::create(part.join(TEXTS_FILE))?),
            strings: Strings::default(),
            altered_lists: 0,
            regions: Default::default(),
            metric_classes: Default::default(),
            comms: Default::default(),
            attributes: Default::default(),
            contexts: Contexts::default(),
            has_instants: false,
        })
    }

    pub fn string(&mut self, text: &str) -> io::Result<u32> {
        let (id, new) = self.strings.number(text)?;
        new.into_iter().try_for_each(|text| self.texts.write_all(Vec::new().string(text)))?;
        Ok(id)
    }

    /// How many texts or lists of arguments had to be changed.
    pub fn altered(&self) -> u64 {
        self.strings.altered + self.altered_lists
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
    pub fn attribute_list(&mut self, args: &[Arg]) -> io::Result<Vec<u8>> {
        let mut list = Vec::new();
        for (name, value) in args {
            let (of_type, bits) = match value {
                Value::Null => continue,
                Value::Uint(number) => (TYPE_U64, *number),
                Value::Int(number) => (TYPE_I64, *number as u64),
                Value::Float(number) => (TYPE_F64, number.to_bits()),
                text => (TYPE_STRING, self.string(&text.to_string())?.into()),
            };
            list.push((self.attributes.of((*name, of_type)), of_type, bits));
        }
        let given = list.len();
        list.sort_by_key(|attribute| attribute.0);
        list.dedup_by_key(|attribute| attribute.0);
        list.truncate(MOST_ARGUMENTS);
        self.altered_lists += u64::from(list.len() < given);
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

    pub fn save(mut self, part: &Path, streams: Vec<Stream>) -> io::Result<()> {
        self.texts.flush()?;
        let contents = Contents {
            streams,
            strings: self.strings.count,
            regions: self.regions.into_items(),
            metric_classes: in_order(self.metric_classes),
            comms: self.comms.into_items(),
            attributes: self.attributes.into_items(),
            contexts: self.contexts.numbering.into_items(),
            has_instants: self.has_instants,
        };
        fs::write(part.join(CONTENTS_FILE), postcard::to_stdvec(&contents).map_err(io::Error::other)?)
    }
}
