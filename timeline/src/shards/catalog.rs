//! The catalog of a whole run: all that its shards declared, in the order of the shards.

use super::Translation;
use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

/// What the scan of one shard declared, under ids of its own.
#[derive(Serialize, Deserialize)]
pub struct Declared {
    pub catalog: Catalog,
    /// When each location began and ended, on its own clock.
    pub lives: Vec<[Option<Nanos>; 2]>,
    pub files: Vec<Arc<str>>,
}

type StateKey = ((Arc<str>, Class), Arc<str>, u32, Arc<str>);

pub(super) fn state_key(state: &StateInfo) -> StateKey {
    (state.declared_as.clone(), state.file.clone(), state.line, state.object.clone())
}

#[derive(Default)]
pub struct RunCatalog {
    pub catalog: Catalog,
    pub(super) lives: Vec<[Option<Nanos>; 2]>,
    pub(super) files: Vec<Arc<str>>,
    /// For each process: itself, and then the others in it, in the order in which they were added.
    pub(super) locations_of: Vec<Vec<Location>>,
    pub(super) names: FxHashMap<Arc<str>, Name>,
    pub(super) states: FxHashMap<StateKey, State>,
    pub(super) counters: FxHashMap<(Arc<str>, Arc<str>), Counter>,
    pub(super) communicators: FxHashMap<(Arc<str>, Arc<[u32]>), Communicator>,
    pub(super) locks: FxHashMap<(Location, u64, LockKind), LockId>,
    pub(super) paths: FxHashMap<(PathId, Option<State>), PathId>,
}

fn intern<K: Hash + Eq, I: Copy, T>(
    ids: &mut FxHashMap<K, I>,
    list: &mut Vec<T>,
    id: fn(u32) -> I,
    key: K,
    info: impl FnOnce(&[T]) -> T,
) -> I {
    *ids.entry(key).or_insert_with(|| {
        list.push(info(list));
        id(list.len() as u32 - 1)
    })
}

impl RunCatalog {
    /// Also returns how each shard's ids become the run's.
    pub fn of(shards: Vec<Declared>) -> Result<(Self, Vec<Translation>)> {
        let mut run = Self::default();
        run.catalog.has_boxes = true;
        let mut translations = Vec::new();
        for shard in &shards {
            translations.push(Translation::new(run.locations_of.len(), run.files.len()));
            run.files.extend_from_slice(&shard.files);
            for (info, &life) in
                shard.catalog.locations.iter().zip(&shard.lives).take_while(|(info, _)| info.parent.is_none())
            {
                let process = Location(run.lives.len() as u32);
                run.locations_of.push(vec![process]);
                run.lives.push(life);
                run.catalog.locations.push(LocationInfo { process_location: process, ..info.clone() });
            }
        }
        for (shard, ids) in shards.into_iter().zip(&mut translations) {
            let file = shard.files.first().cloned().unwrap_or_default();
            run.add_locations(&shard, ids);
            run.add_declarations(shard.catalog, ids);
            let Catalog { locations, names, states, paths, .. } = &run.catalog;
            for (count, limit, what) in [
                (locations.len(), limits::LOCATIONS, "locations"),
                (names.len(), limits::NAMES, "distinct names"),
                (states.len(), limits::NAMES, "distinct states"),
                (paths.len(), limits::CALL_PATHS, "call paths"),
            ] {
                ensure!(count <= limit, "{file}: the trace passes the limit of {limit} {what}");
            }
        }
        Ok((run, translations))
    }

    fn add_locations(&mut self, shard: &Declared, ids: &mut Translation) {
        let mut next = self.lives.len() as u32..;
        for (index, info) in shard.catalog.locations.iter().enumerate() {
            let process = Location((ids.first_process + index) as u32);
            ids.locations.push(info.parent.and_then(|_| next.next()).map_or(process, Location));
        }
        for (info, &life) in shard.catalog.locations.iter().zip(&shard.lives).filter(|(info, _)| info.parent.is_some())
        {
            let process_location = ids.location(info.process_location);
            let [parent, creator] = [info.parent, info.creator].map(|other| other.map(|other| ids.location(other)));
            self.locations_of[process_location.index()].push(Location(self.lives.len() as u32));
            self.lives.push(life);
            self.catalog.locations.push(LocationInfo { process_location, parent, creator, ..info.clone() });
        }
    }

    fn add_declarations(&mut self, own: Catalog, ids: &mut Translation) {
        let all = &mut self.catalog;
        for name in own.names {
            ids.names.push(intern(&mut self.names, &mut all.names, Name, name.clone(), |_| name));
        }
        for state in own.states {
            ids.states.push(intern(&mut self.states, &mut all.states, State, state_key(&state), |_| state));
        }
        for counter in own.counters {
            let key = (counter.name.clone(), counter.unit.clone());
            ids.counters.push(intern(&mut self.counters, &mut all.counters, Counter, key, |_| counter));
        }
        for info in own.communicators {
            let key = (info.name.clone(), info.processes.clone());
            ids.communicators
                .push(intern(&mut self.communicators, &mut all.communicators, Communicator, key, |_| info));
        }
        for lock in own.locks {
            let process = ids.location(lock.process);
            let info = LockInfo { process, name: lock.name.map(|name| ids.names[name.index()]), ..lock };
            ids.locks
                .push(intern(&mut self.locks, &mut all.locks, LockId, (process, lock.address, lock.kind), |_| info));
        }
        for path in own.paths {
            let (parent, state) = ids.path_key(&path);
            let info = |known: &[PathInfo]| {
                let names =
                    state.map(|state| known[parent.index()].names.entering(all.states[state.index()].name.clone()));
                PathInfo { parent, state, names: names.unwrap_or_default() }
            };
            ids.paths.push(intern(&mut self.paths, &mut all.paths, PathId, (parent, state), info));
        }
    }
}
