//! The part of an excess that one rank has and the others do not.
//!
//! A late rank's critical path runs through its host while the others' run through their kernels, and the stages of a
//! pipeline take turns. So the work that all ranks have in common does not cancel, and the plain excess names it. But a rank
//! that spends ten times as long in a function as the others do has nine tenths of that excess to itself. That surplus
//! takes its share of a site's waiting first.

use super::excess::Excesses;
use crate::explain::devices::device_of;
use crate::explain::items::{ItemId, Items, UNATTRIBUTED};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_model::{Catalog, PathId, Workers};
use tracemill_sdk::{Location, LocationKind};

/// By site, the surplus of each item that has one, in nanoseconds.
pub fn by_site(catalog: &Catalog, items: &Items, excesses: &Excesses) -> BTreeMap<PathId, Vec<(ItemId, f64)>> {
    let mut surpluses = BTreeMap::<PathId, Vec<(ItemId, f64)>>::new();
    if excesses.of_crews.is_empty() {
        return surpluses;
    }
    let shares = own_shares(catalog, items, excesses);
    for (&(site, id), &excess) in &excesses.of_crews {
        let item = &items.all[id as usize];
        let share = shares.get(&(item.path, peer_of(catalog, item.location))).copied().unwrap_or(0.0);
        if id != UNATTRIBUTED && !item.is_queue_overhead && excess > 0.0 && share > 0.0 {
            surpluses.entry(site).or_default().push((id, excess * share));
        }
    }
    for of_site in surpluses.values_mut() {
        of_site.sort_by_key(|&(item, _)| item);
    }
    surpluses
}

/// What a track's time is summed under where crews are compared: a queue's device, or else its process.
pub fn peer_of(catalog: &Catalog, track: Location) -> Location {
    match catalog[track].kind {
        LocationKind::Queue => device_of(catalog, track),
        _ => catalog[track].process_location,
    }
}

/// By path and peer, the share of its time there that is above the median of the other devices, or of the other ranks.
fn own_shares(catalog: &Catalog, items: &Items, excesses: &Excesses) -> FxHashMap<(PathId, Location), f64> {
    let mut peers = BTreeMap::<LocationKind, BTreeSet<Location>>::new();
    let mut times = BTreeMap::<(PathId, LocationKind), BTreeMap<Location, f64>>::new();
    for (item, runs) in items.all.iter().zip(&excesses.runs).skip(1) {
        // Outside any call, a rank's threads are mostly idle, so their time there cannot be compared.
        if catalog.workers_at(item.location) != Workers::Threads && item.path != PathId::ROOT {
            let peer = peer_of(catalog, item.location);
            let kind = catalog[peer].kind;
            peers.entry(kind).or_default().insert(peer);
            *times.entry((item.path, kind)).or_default().entry(peer).or_default() += runs.time;
        }
    }
    let mut shares = FxHashMap::default();
    for ((path, kind), by_peer) in times {
        let count = peers[&kind].len();
        if count < 2 {
            continue;
        }
        let mut sorted = Vec::from_iter(by_peer);
        sorted.sort_by(|(_, one), (_, other)| one.total_cmp(other));
        // Those that never ran the path come first, with no time.
        let absent = count - sorted.len();
        let time_at = |position: usize| position.checked_sub(absent).map_or(0.0, |index| sorted[index].1);
        for (position, &(peer, time)) in (absent..).zip(&sorted) {
            let of_others = |middle: usize| time_at(middle + usize::from(middle >= position));
            let median = (of_others((count - 2) / 2) + of_others((count - 1) / 2)) / 2.0;
            if time > median {
                shares.insert((path, peer), 1.0 - median / time);
            }
        }
    }
    shares
}
