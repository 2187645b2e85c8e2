//! Repairs, counted by kind.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// A kind of repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anomaly<'a> {
    /// A `snake_case` name.
    pub kind: &'a str,
    /// What happened, what was done about it, and what the user can do.
    pub advice: &'a str,
}

/// A position in an input file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    #[default]
    WholeFile,
    Byte(u64),
    Line(u64),
    End,
}

impl Place {
    /// A number below 4 for its kind, and its own number or 0.
    #[inline]
    pub fn parts(self) -> (u8, u64) {
        match self {
            Self::WholeFile => (0, 0),
            Self::Byte(offset) => (1, offset),
            Self::Line(line) => (2, line),
            Self::End => (3, 0),
        }
    }

    #[inline]
    pub fn from_parts(kind: u8, number: u64) -> Self {
        match kind {
            0 => Self::WholeFile,
            1 => Self::Byte(number),
            2 => Self::Line(number),
            _ => Self::End,
        }
    }

    /// `trace.bin, byte 120`.
    pub fn within(self, file: &str) -> impl fmt::Display {
        match self {
            Self::WholeFile => file.to_owned(),
            Self::Byte(offset) => format!("{file}, byte {offset}"),
            Self::Line(line) => format!("{file}, line {line}"),
            Self::End => format!("{file}, at its end"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnomalyCount {
    pub count: u64,
    /// Those of the first one.
    file: String,
    place: Place,
    pub advice: String,
}

impl AnomalyCount {
    /// `trace.bin, byte 120`.
    pub fn first(&self) -> String {
        self.place.within(&self.file).to_string()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Anomalies(BTreeMap<String, AnomalyCount>);

impl Anomalies {
    #[cold]
    pub fn record(&mut self, anomaly: Anomaly, count: u64, file: &str, place: Place) {
        if let Some(known) = self.0.get_mut(anomaly.kind) {
            known.count = known.count.saturating_add(count);
        } else if count > 0 {
            let new = AnomalyCount { count, file: file.into(), place, advice: anomaly.advice.into() };
            self.0.insert(anomaly.kind.into(), new);
        }
    }

    /// Adds what was counted later, or elsewhere.
    pub fn absorb(&mut self, other: Self) {
        for (kind, more) in other.0 {
            match self.0.get_mut(&kind) {
                Some(known) => {
                    known.count = known.count.saturating_add(more.count);
                    // Several shards play the lines of one text file.
                    if let (Place::Line(line), Place::Line(other_line)) = (known.place, more.place)
                        && known.file == more.file
                    {
                        known.place = Place::Line(line.min(other_line));
                    }
                }
                None => drop(self.0.insert(kind, more)),
            }
        }
    }

    pub fn forget(&mut self, kind: &str) {
        self.0.remove(kind);
    }

    pub fn count(&self, kind: &str) -> u64 {
        self.0.get(kind).map_or(0, |known| known.count)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &AnomalyCount)> {
        self.0.iter().map(|(kind, count)| (kind.as_str(), count))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
