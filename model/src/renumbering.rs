//! From the ids of one shard of a run to those of the whole.

use crate::{Catalog, LockId, PathId};
use tracemill_sdk::{Communicator, Counter, Location, Name, State};

/// Each list has the run's id for each of the shard's own.
#[derive(Default)]
pub struct Renumbering {
    /// How many files other shards have listed before this one's.
    pub first_file: usize,
    pub locations: Vec<Location>,
    pub names: Vec<Name>,
    pub states: Vec<State>,
    pub counters: Vec<Counter>,
    pub communicators: Vec<Communicator>,
    pub locks: Vec<LockId>,
    pub paths: Vec<PathId>,
}

impl Renumbering {
    /// For what already has the ids of this catalog.
    pub fn unchanged(catalog: &Catalog) -> Self {
        fn ids<I>(count: usize, id: fn(u32) -> I) -> Vec<I> {
            (0..count as u32).map(id).collect()
        }
        Self {
            first_file: 0,
            locations: ids(catalog.locations.len(), Location),
            names: ids(catalog.names.len(), Name),
            states: ids(catalog.states.len(), State),
            counters: ids(catalog.counters.len(), Counter),
            communicators: ids(catalog.communicators.len(), Communicator),
            locks: ids(catalog.locks.len(), LockId),
            paths: ids(catalog.paths.len(), PathId),
        }
    }
}

macro_rules! indexed_by {
    ($($id:ty => $list:ident,)*) => {$(
        impl std::ops::Index<$id> for Renumbering {
            type Output = $id;

            #[inline]
            fn index(&self, own: $id) -> &$id {
                &self.$list[own.index()]
            }
        }
    )*};
}

indexed_by! {
    Location => locations,
    Name => names,
    State => states,
    Counter => counters,
    Communicator => communicators,
    LockId => locks,
    PathId => paths,
}
