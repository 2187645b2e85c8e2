//! Sampled stacks, as calling contexts.

use crate::shared::numbering::Numbering;
use rustc_hash::FxHashMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Location, PerLocation, State};

#[derive(Default)]
pub struct Contexts {
    /// Each comes after its parent.
    pub numbering: Numbering<PathId>,
    /// The contexts of each thread's previous sample, outermost first.
    previous: PerLocation<Vec<u32>>,
}

impl Contexts {
    /// The context of a sample, and its *unwind distance*: one more than the frames that are new.
    pub fn of_sample(&mut self, catalog: &Catalog, location: Location, path: PathId) -> Option<(u32, u32)> {
        let outward = std::iter::successors(Some(path), |&path| Some(catalog[path].parent));
        let paths = Vec::from_iter(outward.take_while(|&path| path != PathId::ROOT));
        let contexts = Vec::from_iter(paths.into_iter().rev().map(|path| self.numbering.of(path)));
        let innermost = *contexts.last()?;
        let previous = self.previous.of(location);
        let new = contexts.len() - contexts.iter().zip(&*previous).take_while(|(now, before)| now == before).count();
        *previous = contexts;
        Some((innermost, new as u32 + 1))
    }

    /// For each context, in order.
    pub fn regions_and_parents(
        &mut self,
        catalog: &Catalog,
        mut region: impl FnMut(State) -> u32,
    ) -> Vec<(u32, Option<u32>)> {
        let ids: FxHashMap<_, _> = self.numbering.take().map(|(id, path)| (path, id)).collect();
        let mut paths = Vec::from_iter(ids.keys().copied());
        paths.sort_unstable_by_key(|path| ids[path]);
        let define = |path: PathId| Some((region(catalog[path].state?), ids.get(&catalog[path].parent).copied()));
        paths.into_iter().filter_map(define).collect()
    }
}
