//! HPCToolkit's metric components: work against overhead, and MPI's idleness shifted to the
//! deepest call that all ranks spend about equally long in.

use super::result::BalanceNode;
use super::{Findings, Track};
use crate::calls::depth_first;
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

pub const DEFAULT_FLOOR: f64 = 0.05;
/// A balance point may vary this much more between ranks than the whole run does.
const TOLERANCE: f64 = 1.2;

#[derive(Clone, Default)]
struct Node {
    work: u128,
    overhead: u128,
    idleness: u128,
    imbalance: u128,
    own_imbalance: u128,
    /// The inclusive time of each rank that has the node.
    by_rank: Vec<u128>,
}

/// The coefficient of variation over all ranks, of which those not listed have 0.
fn variation(values: &[u128], ranks: usize) -> f64 {
    let sum: u128 = values.iter().sum();
    // Each distance from the mean is scaled by the number of ranks, and so is a whole number.
    let square = |value: u128| ((value * ranks as u128).abs_diff(sum) as f64).powi(2);
    let squares = values.iter().map(|&value| square(value)).sum::<f64>() + (ranks - values.len()) as f64 * square(0);
    if sum == 0 { 0.0 } else { (squares / ranks as f64).sqrt() / sum as f64 }
}

/// With `whole_calls`, matched times cannot be trusted, and all of a blocking call is idleness.
pub fn nodes(catalog: &Catalog, findings: &Findings, floor: f64, whole_calls: bool) -> Vec<BalanceNode> {
    let mut counts = findings.counted(catalog);
    let mut spans = BTreeMap::<u32, Range<Nanos>>::new();
    for Track { location, life, .. } in findings.threads(catalog) {
        let span = spans.entry(catalog[*location].process).or_insert(life.clone());
        *span = span.start.min(life.start)..span.end.max(life.end);
    }
    let state_of = |path: PathId| catalog[path].state.map(|state| &catalog[state]);
    let mut in_mpi = vec![false; catalog.paths.len()];
    for (index, path) in catalog.paths.iter().enumerate() {
        in_mpi[index] = in_mpi[path.parent.index()] || path.state.is_some_and(|state| catalog[state].role.is_mpi_call);
    }

    let mut nodes = vec![Node::default(); catalog.paths.len()];
    let mut times = BTreeMap::<(PathId, u32), u128>::new();
    for (location, path, account) in findings.accounts.owned().filter(|owned| *counts.of(owned.0)) {
        let node = &mut nodes[path.index()];
        let not_useful = account.overhead + account.waited() + account.uncounted();
        node.work += u128::from(account.useful);
        node.overhead += u128::from(not_useful);
        node.idleness += u128::from(match in_mpi[path.index()] {
            true if whole_calls && state_of(path).is_some_and(|state| state.class == Class::Wait) => not_useful,
            true => account.waited(),
            false => account
                .waits
                .iter()
                .filter(|wait| wait.kind == WaitKind::Unknown && spans.len() > 1)
                .map(|wait| wait.counted)
                .sum(),
        });
        *times.entry((path, catalog[location].process)).or_default() += u128::from(account.useful + not_useful);
    }
    while let Some(((path, rank), time)) = times.pop_last().filter(|entry| entry.0.0 != PathId::ROOT) {
        nodes[path.index()].by_rank.push(time);
        *times.entry((catalog[path].parent, rank)).or_default() += time;
    }
    nodes[0].by_rank = spans.values().map(|span| (span.end - span.start).into()).collect();

    let threshold = floor.max(TOLERANCE * variation(&nodes[0].by_rank, spans.len()));
    let mut nearest_point = vec![0; nodes.len()];
    for (index, path) in catalog.paths.iter().enumerate() {
        let may_be_point =
            path.state.is_some_and(|state| !catalog[state].role.is_mpi_call && catalog[state].class != Class::Wait);
        let is_point = may_be_point && variation(&nodes[index].by_rank, spans.len()) <= threshold;
        nearest_point[index] = if is_point { index } else { nearest_point[path.parent.index()] };
        nodes[nearest_point[index]].own_imbalance += nodes[index].idleness;
    }
    for (index, path) in catalog.paths.iter().enumerate().rev() {
        nodes[index].imbalance += nodes[index].own_imbalance;
        let Node { work, overhead, idleness, imbalance, .. } = nodes[index];
        if let Some(parent) = nodes[..index].get_mut(path.parent.index()) {
            parent.work += work;
            parent.overhead += overhead;
            parent.idleness += idleness;
            parent.imbalance += imbalance;
        }
    }

    let is_used = |path: PathId| nodes[path.index()].work + nodes[path.index()].overhead > 0;
    let nanos = |time: u128| Nanos::try_from(time).unwrap_or(Nanos::MAX);
    let result = |path: PathId| {
        let node = &nodes[path.index()];
        BalanceNode {
            path: catalog[path].names.clone(),
            total: nanos(node.work + node.overhead),
            work: nanos(node.work),
            overhead: nanos(node.overhead),
            idleness: nanos(node.idleness),
            imbalance: nanos(node.imbalance),
            own_imbalance: nanos(node.own_imbalance),
            variation: variation(&node.by_rank, spans.len()),
        }
    };
    depth_first(catalog, is_used).into_iter().filter(|&path| is_used(path)).map(result).collect()
}
