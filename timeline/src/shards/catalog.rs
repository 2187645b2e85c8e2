//! The catalog of a whole run: all that its shards declared, in the order of the shards.

use crate::Declared;
use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

type StateKey = ((Arc<str>, Class), Arc<str>, u32, Arc<str>);

fn state_key(state: &StateInfo) -> StateKey {
    (state.declared_as.clone(), state.file.clone(), state.line, state.object.clone())
}

#[derive(Default)]
pub struct RunCatalog {
    pub catalog: Catalog,
    pub lives: Vec<[Option<Nanos>; 2]>,
    pub(super) files: Vec<Arc<str>>,
    names: FxHashMap<Arc<str>, Name>,
    states: FxHashMap<StateKey, State>,
    counters: FxHashMap<(Arc<str>, Arc<str>), Counter>,
    communicators: FxHashMap<(Arc<str>, Arc<[u32]>), Communicator>,
    locks: FxHashMap<(Location, u64, LockKind), LockId>,
    paths: FxHashMap<(PathId, Option<State>), PathId>,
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
    pub fn of(mut shards: Vec<Declared>) -> Result<(Self, Vec<Renumbering>)> {
        // The sinks may already have some records of a run's only shard, which therefore keeps its ids.
        let count = shards.len();
        if let Some(Declared { catalog, lives, files }) = shards.pop_if(|_| count == 1) {
            let ids = Renumbering::unchanged(&catalog);
            return Ok((Self { catalog, lives, files, ..Self::default() }, vec![ids]));
        }
        let mut run = Self::default();
        let mut renumberings = Vec::new();
        for shard in &shards {
            let mut ids = Renumbering { first_file: run.files.len(), ..Renumbering::default() };
            run.files.extend_from_slice(&shard.files);
            run.catalog.has_boxes |= shard.catalog.has_boxes;
            // A shard lists its processes first, and so does the run.
            let processes = shard.catalog.locations.iter().take_while(|info| info.parent.is_none());
            ids.locations.extend((run.lives.len() as u32..).map(Location).take(processes.count()));
            run.add_locations(shard, 0, &ids);
            renumberings.push(ids);
        }
        for (shard, ids) in shards.into_iter().zip(&mut renumberings) {
            let file = shard.files.first().cloned().unwrap_or_default();
            let processes = ids.locations.len();
            ids.locations.extend((run.lives.len() as u32..).map(Location).take(shard.lives.len() - processes));
            run.add_locations(&shard, processes, ids);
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
        Ok((run, renumberings))
    }

    /// Adds those that have been given an id, from this one on.
    fn add_locations(&mut self, shard: &Declared, first: usize, ids: &Renumbering) {
        for (info, &life) in shard.catalog.locations[first..ids.locations.len()].iter().zip(&shard.lives[first..]) {
            self.lives.push(life);
            self.catalog.locations.push(LocationInfo {
                process_location: ids[info.process_location],
                parent: info.parent.map(|parent| ids[parent]),
                creator: info.creator.filter(|_| info.parent.is_some()).map(|creator| ids[creator]),
                ..info.clone()
            });
        }
    }

    fn add_declarations(&mut self, own: Catalog, ids: &mut Renumbering) {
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
            let process = ids[lock.process];
            let info = LockInfo { process, name: lock.name.map(|name| ids.names[name.index()]), ..lock };
            ids.locks
                .push(intern(&mut self.locks, &mut all.locks, LockId, (process, lock.address, lock.kind), |_| info));
        }
        for path in own.paths {
            let state = path.state.map(|state| ids[state]);
            let parent = if state.is_some() { ids[path.parent] } else { PathId::ROOT };
            let info = |known: &[PathInfo]| {
                let names =
                    state.map(|state| known[parent.index()].names.entering(all.states[state.index()].name.clone()));
                PathInfo { parent, state, names: names.unwrap_or_default() }
            };
            ids.paths.push(intern(&mut self.paths, &mut all.paths, PathId, (parent, state), info));
        }
    }
}
