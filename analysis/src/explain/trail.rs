//! What a page lets its reader follow: from a wait to its end, between a command and its launch, and along the critical path.
//!
//! There is an entry for every wait and every command, so they are kept on disk.

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::ops::Range;
use tracemill_model::PathId;
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::{BlockFile, Extent, ValueFile, budget};

const ITEMS_IN_CHUNK: usize = 4096;
/// A launch is forgotten once between one and two times this many have followed it.
const REMEMBERED_LAUNCHES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum JumpKind {
    ToEndOfWait,
    ToLaunch,
    ToCommand,
}

/// It leads from a stretch of one location's time to an instant on another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jump {
    pub kind: JumpKind,
    pub start: Nanos,
    pub end: Nanos,
    pub to: Location,
    pub to_time: Nanos,
    /// The call path of a launch, and else the root.
    pub path: PathId,
}

pub struct ListOnDisk<T> {
    file: ValueFile,
    chunks: Vec<Extent>,
    latest: Vec<T>,
}

impl<T> Default for ListOnDisk<T> {
    fn default() -> Self {
        let file = ValueFile::new(BlockFile::default(), budget::INDEX_BUFFER_BYTES);
        Self { file, chunks: Vec::new(), latest: Vec::new() }
    }
}

impl<T: Serialize + DeserializeOwned> ListOnDisk<T> {
    pub(super) fn push(&mut self, item: T) {
        self.latest.push(item);
        if self.latest.len() == ITEMS_IN_CHUNK {
            self.chunks.push(self.file.append(&self.latest));
            self.latest.clear();
        }
    }

    pub fn read(mut self, mut take: impl FnMut(T)) -> io::Result<()> {
        self.file.flush()?;
        for chunk in self.chunks {
            self.file.read::<Vec<T>>(chunk)?.into_iter().for_each(&mut take);
        }
        self.latest.into_iter().for_each(take);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub thread: Location,
    pub time: Nanos,
    pub path: PathId,
}

#[derive(Default)]
pub struct Trail {
    /// Each with the location that it starts from.
    pub jumps: ListOnDisk<(Location, Jump)>,
    /// Every stretch of it, the latest first.
    pub critical_path: ListOnDisk<(Location, Range<Nanos>)>,
    /// By process and number: the recent launches, and those before them. One launch of a graph has many commands.
    launches: [FxHashMap<(Location, u64), Launch>; 2],
}

impl Trail {
    pub(super) fn add_wait(&mut self, waiter: Location, time: Range<Nanos>, releaser: Location, released_at: Nanos) {
        let (kind, path) = (JumpKind::ToEndOfWait, PathId::ROOT);
        let jump = Jump { kind, start: time.start, end: time.end, to: releaser, to_time: released_at, path };
        self.jumps.push((waiter, jump));
    }

    pub(super) fn add_launch(&mut self, process: Location, number: u64, launch: Launch) {
        if self.launches[0].len() == REMEMBERED_LAUNCHES {
            self.launches.swap(0, 1);
            self.launches[0].clear();
        }
        self.launches[0].insert((process, number), launch);
    }

    pub(super) fn add_command(&mut self, process: Location, number: u64, queue: Location, time: Range<Nanos>) {
        let Some(&launch) = self.launches.iter().find_map(|launches| launches.get(&(process, number))) else { return };
        let Launch { thread, time: launched, path } = launch;
        let to_launch =
            Jump { kind: JumpKind::ToLaunch, start: time.start, end: time.end, to: thread, to_time: launched, path };
        self.jumps.push((queue, to_launch));
        let (kind, path) = (JumpKind::ToCommand, PathId::ROOT);
        self.jumps.push((thread, Jump { kind, start: launched, end: launched, to: queue, to_time: time.start, path }));
    }
}
