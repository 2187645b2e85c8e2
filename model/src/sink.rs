//! Where records go: writers and analyses.

use crate::{Anomalies, Catalog, Kind, PathId, Record, Renumbering, Stored};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use tracemill_sdk::{Location, Nanos, Table};

/// What costs time, and so is only made for a sink that asks. A sink may get more than it asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wants {
    /// `ArrowBegin` and `ArrowEnd`. Messages always come.
    pub arrows: bool,
    pub cut_arrows: bool,
    pub paths: bool,
    /// `Enter`. Its `Leave` says all that a sum needs.
    pub entries: bool,
    /// The records of waits and of their sets of culprits.
    pub waits: bool,
    /// Sampled stacks, full paths and usage.
    pub samples: bool,
    /// `Launch`, `Part` and `Step`, which come with waits too.
    pub launches: bool,
}

impl Wants {
    pub const NOTHING: Self = Self {
        arrows: false,
        cut_arrows: false,
        paths: false,
        entries: false,
        waits: false,
        samples: false,
        launches: false,
    };
    pub const ARROWS: Self = Self { arrows: true, entries: true, ..Self::NOTHING };
    pub const PATHS: Self = Self { paths: true, ..Self::NOTHING };
    pub const SAMPLES: Self = Self { samples: true, entries: true, ..Self::PATHS };
    pub const WAITS: Self = Self { waits: true, launches: true, ..Self::SAMPLES };

    pub fn and(self, other: Self) -> Self {
        Self {
            arrows: self.arrows || other.arrows,
            cut_arrows: self.cut_arrows || other.cut_arrows,
            paths: self.paths || other.paths,
            entries: self.entries || other.entries,
            waits: self.waits || other.waits,
            samples: self.samples || other.samples,
            launches: self.launches || other.launches,
        }
    }
}

/// Sets of kinds of record. Only those that some sink reads are stored, and an analysis is spared the batches that lack its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topics(u16);

impl Topics {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u16::MAX);
    /// `Begin` and `End`.
    pub const LIVES: Self = Self(1);
    /// The two ends of a message, which only matching makes.
    pub const SENDS: Self = Self(2);
    pub const RECEIVES: Self = Self(2048);
    pub const MESSAGES: Self = Self::SENDS.and(Self::RECEIVES);
    /// `RequestDone`, of a send and of a receive.
    pub const ENDED_SENDS: Self = Self(4);
    pub const ENDED_RECEIVES: Self = Self(8);
    pub const BEGUN_COLLECTIVES: Self = Self(1024);
    pub const ENDED_COLLECTIVES: Self = Self(16);
    pub const COUNTERS: Self = Self(32);
    /// `Command` and `Stopwatch`.
    pub const DEVICES: Self = Self(64);
    pub const LOCKS: Self = Self(128);
    pub const REGIONS: Self = Self(256);
    /// States, spans, samples, arrows, waits, and whatever else has no topic of its own.
    pub const STATES: Self = Self(512).and(Self::LEFT_STATES);
    /// The fields of a `Leave`. A sink that does without this part of [`Self::STATES`] must take a `Pop` too.
    pub const LEFT_STATES: Self = Self(4096);
    /// What a picture of the run shows.
    pub const DRAWN: Self = Self::LIVES.and(Self::MESSAGES).and(Self::COUNTERS).and(Self::STATES);

    pub fn of(records: &[Record]) -> Self {
        records.iter().map(Self::of_one).fold(Self::NONE, Self::and)
    }

    #[inline]
    pub fn of_one(record: &Record) -> Self {
        match record.kind {
            Kind::Begin | Kind::End => Self::LIVES,
            Kind::Send { .. } | Kind::UndrawnSend { .. } => Self::SENDS,
            Kind::Receive { .. } | Kind::UndrawnReceive { .. } => Self::RECEIVES,
            // To tell the two apart would take a branch, where all else is found in a table.
            Kind::RequestDone { .. } => Self::ENDED_SENDS.and(Self::ENDED_RECEIVES),
            Kind::CollectiveBegin { .. } => Self::BEGUN_COLLECTIVES,
            Kind::CollectiveEnd { .. } => Self::ENDED_COLLECTIVES,
            Kind::Sample { .. } => Self::COUNTERS,
            Kind::Command(_) | Kind::Stopwatch { .. } => Self::DEVICES,
            Kind::LockAcquired { .. } | Kind::LockReleased { .. } => Self::LOCKS,
            Kind::Fork { .. } | Kind::Join { .. } => Self::REGIONS,
            _ => Self::STATES,
        }
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// What is known once the run has been read.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub events: u64,
    /// The part of the run that the sinks were given: all of it, unless a window cut it.
    pub begin: Nanos,
    pub end: Nanos,
    /// A sink adds what it had to clamp or leave out.
    pub anomalies: Anomalies,
    pub ending: crate::RunEnding,
    /// Of all processes together.
    pub unseen: tracemill_sdk::UnseenTime,
    /// What they read from files, and wrote to them, as far as that is known.
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// As [`crate::ProcessInfo::lacks`].
    pub lacks: String,
    /// Only if waits are wanted.
    pub unfinished_calls: Vec<UnfinishedCall>,
}

/// An MPI call, or a long wait for a lock, in which a thread was when its trace ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnfinishedCall {
    pub location: Location,
    /// Its full path.
    pub path: PathId,
    pub since: Nanos,
    /// The numbers of the processes that it was waiting for: the lowest few, and how many in all.
    pub awaited: Vec<u32>,
    pub awaited_count: usize,
    /// It would have taken a message from any of them.
    pub any_source: bool,
    pub is_lock: bool,
}

/// A writer of a timeline.
pub trait Sink: Send {
    fn wants(&self) -> Wants {
        Wants::ARROWS
    }

    fn topics(&self) -> Topics {
        Topics::ALL
    }

    /// Takes the next records. The catalog has every id in them.
    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()>;

    /// Takes in what the writer of one shard has left at this path, for a format that is written in parts.
    fn add_part(&mut self, _part: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Completes and flushes the output.
    fn finish(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> io::Result<()>;
}

/// Arithmetic on records.
pub trait Analysis: Send {
    fn wants(&self) -> Wants {
        Wants::NOTHING
    }

    fn topics(&self) -> Topics;

    /// Takes the next records. The catalog has every id in them.
    fn add(&mut self, catalog: &Catalog, records: &[Record]);

    /// Without this, it needs the records of all processes, in one order.
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        None
    }

    /// Every table that it makes, with rows or without.
    fn tables(self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> Vec<Table>;
}

/// An analysis that can work on some of the records, and be added to one that worked on others. It gets all of a process's
/// own records together and in order, on a clock that may be shifted, and messages in any order.
pub trait Merge: Stored {
    /// Called after the last record of its own processes.
    fn conclude(&mut self, _catalog: &Catalog) {}

    /// `ids` says what the other's ids are here.
    fn merge(&mut self, other: Self, ids: &Renumbering);
}

/// [`Merge`] by way of bytes, which may come from another machine.
pub trait Partial {
    fn save(&mut self, catalog: &Catalog) -> io::Result<Vec<u8>>;
    fn merge_saved(&mut self, saved: &[u8], ids: &Renumbering) -> io::Result<()>;
}

impl<T: Merge> Partial for T {
    fn save(&mut self, catalog: &Catalog) -> io::Result<Vec<u8>> {
        self.conclude(catalog);
        postcard::to_stdvec(self).map_err(io::Error::other)
    }

    fn merge_saved(&mut self, saved: &[u8], ids: &Renumbering) -> io::Result<()> {
        postcard::from_bytes(saved).map(|other| self.merge(other, ids)).map_err(io::Error::other)
    }
}
