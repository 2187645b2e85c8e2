//! Which locations get a row, when there are too many for all to have one.

use super::figures::{cells, named};
use super::overview::Overview;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Table};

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
    catalog: &Catalog,
    tables: &[Table],
) -> Vec<Location> {
    if all.len() <= most {
        return all.into();
    }
    let by_name: FxHashMap<&str, Location> = all.iter().map(|&row| (&*catalog[row].name, row)).collect();
    let listed = |table| -> Vec<Location> {
        let rows = named(tables, table).into_iter().flat_map(|table| cells(table, ["location"]));
        rows.filter_map(|[name]| by_name.get(&*name.to_string()).copied()).collect()
    };
    let busiest = listed("thread_time");
    let idlest = busiest.iter().rev().copied().collect();
    let mut by_rarity = BTreeMap::new();
    for (&(location, _), marks) in &overview.marks.lists {
        for mark in marks {
            let first = by_rarity.entry((overview.counts[mark.label.0 as usize], mark.label)).or_insert(location);
            *first = location.min(*first);
        }
    }
    let mut chosen = FxHashSet::default();
    for candidates in [listed("blame"), busiest, idlest, by_rarity.into_values().collect()] {
        candidates.into_iter().filter(|&row| chosen.insert(row)).take(most / 8).for_each(drop);
    }
    let rest = most - chosen.len();
    let others: Vec<_> = all.iter().filter(|row| !chosen.contains(*row)).collect();
    chosen.extend((0..rest).map(|index| *others[index * others.len() / rest]));
    all.iter().copied().filter(|row| chosen.contains(row)).collect()
}
