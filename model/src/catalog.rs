//! What the ids in records stand for. It grows as the run is read, ahead of the records.

use crate::{LockId, PathId, WaitKind};
use serde::{Deserialize, Serialize};
use std::ops::Index;
use std::sync::Arc;
use tracemill_sdk::*;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// Processes come first, in numeric order. One that never has a `Begin` was not used.
    pub locations: Vec<LocationInfo>,
    /// Many are declared and never used.
    pub states: Vec<StateInfo>,
    pub counters: Vec<CounterInfo>,
    pub names: Vec<Arc<str>>,
    pub communicators: Vec<CommunicatorInfo>,
    pub locks: Vec<LockInfo>,
    /// A parent comes before its children. The first is the empty path.
    pub paths: Vec<PathInfo>,
    /// Whether any record so far [owns memory](crate::Record::owns_memory).
    pub has_boxes: bool,
    /// Whether a message or the like has begun, so that matching may yet put records among those from here on.
    pub awaits_matches: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocationInfo {
    pub kind: LocationKind,
    /// `None` for a process.
    pub parent: Option<Location>,
    /// The process that it is part of; itself for a process.
    pub process_location: Location,
    /// That process's number in tables: its rank, or else its position. Unique in the run.
    pub process: u32,
    /// Its position among the locations of its kind in the process, in order of first use.
    pub number: u32,
    /// Unique in the run, and with the label: `rank 2 thread 1 (OpenMP thread 1)`.
    pub name: Arc<str>,
    /// What a module or the file calls it, or empty.
    pub label: Arc<str>,
    /// The name and the label as they stood when its `Begin` was handed on. A writer that streams must use these:
    /// how soon it would see a later change depends on what else is asked of the run.
    pub announced_name: Arc<str>,
    pub announced_label: Arc<str>,
    /// The thread that started it, if a fact says so.
    pub creator: Option<Location>,
    /// This and the rest are only set for a process.
    pub workers: Workers,
    pub is_rank: bool,
    /// It is from our own recorder, which sees how threads and processes start and wait.
    pub is_recording: bool,
    /// How many cores it could use, or 0 if that is not known.
    pub cores: u32,
    /// How many its machine has, likewise; and a number for that machine.
    pub cores_of_machine: u32,
    pub host: u64,
    /// The trace shows only some of what its threads do, so their time outside any state is not known to be work.
    pub has_untraced_time: bool,
}

/// Who does the work of a process, and so whose waiting is a cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Workers {
    /// Each of its threads.
    #[default]
    Threads,
    /// All its threads together, since some only communicate on behalf of the others, as Gloo's do.
    WholeProcess,
    /// Each of its devices, with all its queues. The threads are only there to feed them.
    Devices,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateInfo {
    /// Two states may have the same.
    pub name: Arc<str>,
    pub class: Class,
    pub color: Color,
    /// Empty, or 0, where unknown.
    pub file: Arc<str>,
    pub line: u32,
    pub object: Arc<str>,
    pub background: bool,
    pub role: StateRole,
    /// The name and the class that its module gave, which options may have replaced.
    pub declared_as: (Arc<str>, Class),
}

/// What a state is, beyond its class. It is set when the state is declared, so that no analysis has to read names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRole {
    pub is_mpi_call: bool,
    /// It sleeps, or blocks on a file.
    pub blocks: bool,
    /// It belongs to a language's own library or headers, and the user knows it by its caller.
    pub is_library: bool,
    /// It is a function of an OpenMP runtime, which samples find between the states that the runtime reports.
    pub is_runtime: bool,
    /// It is known only by its place in a stripped object, as `libz.so.1+0x4970` is.
    pub is_nameless: bool,
    /// It is a construct of OpenMP, such as a region or a task, and no function that the user wrote.
    pub is_construct: bool,
    /// It is a library's function that takes a lock, or gives it back.
    pub takes_lock: bool,
    /// It is a library's function that gives memory back.
    pub frees_memory: bool,
    pub is_task: bool,
    /// It is a loop whose iterations may be shared out while it runs.
    pub is_dynamic_loop: bool,
    /// It is a step of training. That is no function, so full paths leave it out.
    pub is_step: bool,
    pub nature: Nature,
    pub language: Language,
    /// It is generated code that has no name, for want of a map.
    pub is_unmapped: bool,
    /// It is Python's `import`, or the interpreter outside any function.
    pub is_start: bool,
    /// It is a function of a Python library's that only passes a call on, as a decorator's does.
    pub is_wrapper: bool,
    /// A number for the installed package of Python's that it belongs to, or 0.
    pub package: u32,
}

/// What runs a function that is in no file of machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Language {
    #[default]
    Other,
    Python,
    Java,
    Node,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterInfo {
    pub name: Arc<str>,
    pub unit: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommunicatorInfo {
    pub name: Arc<str>,
    /// Its members in its own order, as [`LocationInfo::process`] numbers. Some may not be in the run.
    pub processes: Arc<[u32]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockInfo {
    pub process: Location,
    pub address: u64,
    pub kind: LockKind,
    /// It may be set after the entry was made, so only the final catalog is sure to have it.
    pub name: Option<Name>,
    /// Only its contended acquisitions were recorded.
    pub only_contended: bool,
    /// It is Python's. This comes with its name.
    pub is_gil: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathInfo {
    pub parent: PathId,
    /// `None` for the empty path.
    pub state: Option<State>,
    /// Left out when a catalog is sent elsewhere, since it follows from the rest.
    #[serde(skip)]
    pub names: CallPath,
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $info:ty,)*) => {$(
        impl Index<$id> for Catalog {
            type Output = $info;

            #[inline]
            fn index(&self, id: $id) -> &$info {
                &self.$field[id.index()]
            }
        }
    )*};
}

index_by! {
    Location => locations: LocationInfo,
    State => states: StateInfo,
    Counter => counters: CounterInfo,
    Name => names: str,
    Communicator => communicators: CommunicatorInfo,
    LockId => locks: LockInfo,
    PathId => paths: PathInfo,
}

impl Catalog {
    /// The states of a path, outermost first.
    pub fn path_states(&self, path: PathId) -> Vec<State> {
        let ancestors = std::iter::successors(Some(path), |&path| Some(self[path].parent));
        let mut states: Vec<_> = ancestors.map_while(|path| self[path].state).collect();
        states.reverse();
        states
    }

    /// Who does the work in the process of this location.
    #[inline]
    pub fn workers_at(&self, location: Location) -> Workers {
        self[self[location].process_location].workers
    }

    /// A path as a cell of a table.
    pub fn path_value(&self, path: PathId) -> Value {
        Value::Path(self[path].names.clone())
    }
}

impl StateRole {
    /// The kind of wait that time in it is, for a state that no fact has to explain.
    pub fn rests_as(self) -> Option<WaitKind> {
        match self.nature {
            Nature::Sleeps => Some(WaitKind::Sleep),
            Nature::Polls => Some(WaitKind::Polling),
            Nature::Blocks => Some(WaitKind::Blocked),
            Nature::Idles => Some(WaitKind::Signal),
            Nature::Plain | Nature::Command | Nature::OutlyingCommand => None,
        }
    }

    pub fn is_command(self) -> bool {
        matches!(self.nature, Nature::Command | Nature::OutlyingCommand)
    }
}

impl LocationInfo {
    /// Its label, or its name if it has none.
    pub fn short_name(&self) -> &str {
        if self.label.is_empty() { &self.name } else { &self.label }
    }

    /// Likewise, for a writer that streams.
    pub fn announced_short_name(&self) -> &str {
        if self.announced_label.is_empty() { &self.announced_name } else { &self.announced_label }
    }
}

impl StateInfo {
    /// `file:line`, the file alone, or else the object.
    pub fn source(&self) -> Option<String> {
        match (&*self.file, self.line, &*self.object) {
            ("", _, "") => None,
            ("", _, place) | (place, 0, _) => Some(place.into()),
            (file, line, _) => Some(format!("{file}:{line}")),
        }
    }
}
