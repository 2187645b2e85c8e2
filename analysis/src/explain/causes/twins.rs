//! The same code under different callers.
//!
//! A main thread runs `main > work > step` while the threads that it started run `work > step`, and a
//! task's path depends on where its thread took it. Compared as they are, such common work would have
//! an excess on one side. So it is cancelled first, between the paths that end most alike.

use super::excess::Excess;
use std::collections::{BTreeMap, VecDeque};
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::State;

/// Callers further out than this do not help to tell paths apart.
const MOST_COMPARED_FRAMES: usize = 16;

struct Candidate {
    /// Innermost first.
    states: Vec<State>,
    /// `None` within a task, whose callers say nothing.
    root: Option<State>,
    path: PathId,
}

/// Adds each negative excess to a twin's positive one, and returns the pairs: the path that is gone, and its twin.
pub fn cancel(catalog: &Catalog, excesses: &mut BTreeMap<PathId, Excess>) -> Vec<(PathId, PathId)> {
    let candidate = |&path: &PathId| {
        let mut states = catalog.path_states(path);
        let is_task = |&state: &State| catalog[state].role.is_task;
        let root =
            states.iter().copied().find(|&state| !catalog[state].background).filter(|_| !states.iter().any(is_task));
        states.reverse();
        states.truncate(MOST_COMPARED_FRAMES);
        Candidate { states, root, path }
    };
    let mut candidates = Vec::from_iter(excesses.keys().map(candidate));
    candidates.sort_by(|a, b| a.states.cmp(&b.states));
    let mut pairs = Vec::new();
    for frames in (1..=MOST_COMPARED_FRAMES).rev() {
        let end_alike =
            |a: &Candidate, b: &Candidate| a.states.get(..frames).is_some_and(|end| b.states.starts_with(end));
        for group in candidates.chunk_by(end_alike).filter(|group| group.len() > 1) {
            if group.iter().any(|candidate| candidate.root.is_none() || candidate.root != group[0].root) {
                cancel_within(group, excesses, &mut pairs);
            }
        }
    }
    pairs
}

fn cancel_within(group: &[Candidate], excesses: &mut BTreeMap<PathId, Excess>, pairs: &mut Vec<(PathId, PathId)>) {
    let mut left = Vec::from_iter(
        group.iter().filter_map(|candidate| Some((excesses.get(&candidate.path)?.time, candidate.path))),
    );
    left.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = VecDeque::from(left);
    while let Some((_, lowest)) = left.pop_front().filter(|lowest| lowest.0 < 0.0)
        && let Some((_, highest)) = left.pop_back().filter(|highest| highest.0 > 0.0)
    {
        let negative = excesses.remove(&lowest).unwrap_or_default();
        let sum = excesses.entry(highest).or_default();
        sum.add(&negative);
        pairs.push((lowest, highest));
        if sum.time < 0.0 { left.push_front((sum.time, highest)) } else { left.push_back((sum.time, highest)) }
    }
}
