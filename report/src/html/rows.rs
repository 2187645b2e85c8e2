//! Which locations get a row, when there are too many for all to have one.

use super::labels::Totals;
use super::overview::Overview;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use tracemill_analysis::explain::Explanation;
use tracemill_model::Catalog;
use tracemill_sdk::Location;

/// Every location with something to draw, by process.
pub fn all(overview: &Overview, catalog: &Catalog) -> Vec<Location> {
    let keys = overview.marks.lists.keys().chain(overview.levels.lists.keys()).chain(overview.arrows.lists.keys());
    let targets = overview.arrows.lists.values().flatten().map(|arrow| arrow.to);
    let mut rows = Vec::from_iter(keys.map(|key| key.0).chain(targets).collect::<FxHashSet<_>>());
    rows.sort_by_key(|&row| (catalog[row].process, catalog[row].kind, catalog[row].number, row));
    rows
}

/// Half the rows go to those that stand out, and the rest are spread evenly.
pub fn choose(
    all: &[Location],
    most: usize,
    overview: &Overview,
    totals: &Totals,
    explanation: &Explanation,
    wanted: &[Location],
) -> Vec<Location> {
    if all.len() <= most {
        return all.into();
    }
    let drawn = FxHashSet::from_iter(all.iter().copied());
    let culprits = explanation.blame.iter().filter_map(|blame| Some(blame.culprit.as_ref()?.who.location));
    let culprits = Vec::from_iter(wanted.iter().copied().chain(culprits).filter(|row| drawn.contains(row)));
    let threads = explanation.threads.iter().map(|thread| thread.who.location);
    let busiest = Vec::from_iter(threads.filter(|row| drawn.contains(row)));
    let idlest = busiest.iter().rev().copied().collect();
    let mut by_rarity = BTreeMap::new();
    for (&(location, _), marks) in &overview.marks.lists {
        for mark in marks {
            let first = by_rarity.entry((totals.counts[mark.label.index()], mark.label)).or_insert(location);
            *first = location.min(*first);
        }
    }
    let mut chosen = FxHashSet::default();
    for candidates in [culprits, busiest, idlest, by_rarity.into_values().collect()] {
        candidates.into_iter().filter(|&row| chosen.insert(row)).take(most / 8).for_each(drop);
    }
    let rest = most - chosen.len();
    let others: Vec<_> = all.iter().filter(|row| !chosen.contains(*row)).collect();
    chosen.extend((0..rest).map(|index| *others[index * others.len() / rest]));
    all.iter().copied().filter(|row| chosen.contains(row)).collect()
}
