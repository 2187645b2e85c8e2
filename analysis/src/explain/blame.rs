//! Who waited, and who is blamed for it, in whole nanoseconds.

use super::Findings;
use super::accounts::{Account, Accounts, FRACTION_BITS, NOBODY, Site};
use super::result::{Blame, Blamed, Effect, WaitTime, Who};
use crate::tally::share;
use std::cmp::Reverse;
use tracemill_model::*;
use tracemill_sdk::*;

/// Rounds fixed-point shares by largest remainder, so that they add up to the whole exactly.
pub fn apportion(shares: impl Iterator<Item = u128>, whole: u128) -> Vec<Nanos> {
    let shares: Vec<u128> = shares.collect();
    let mut rounded: Vec<u128> = shares.iter().map(|share| share >> FRACTION_BITS).collect();
    let mut by_remainder: Vec<usize> = (0..shares.len()).filter(|&index| shares[index] > 0).collect();
    by_remainder.sort_by_key(|&index| Reverse(shares[index] % (1 << FRACTION_BITS)));
    let missing = whole.saturating_sub(rounded.iter().sum());
    by_remainder.into_iter().zip(0..missing).for_each(|(index, _)| rounded[index] += 1);
    rounded.into_iter().map(|time| time.try_into().unwrap_or(Nanos::MAX)).collect()
}

/// That of the innermost function of the program's own, which for a library's call is its caller. Where that function has no
/// source, its caller's would mislead.
pub fn source_of(catalog: &Catalog, path: PathId) -> Option<String> {
    let outwards = catalog.path_states(path).into_iter().rev().map(|state| &catalog[state]);
    let is_sampled_function = |state: &StateInfo| state.class == Class::Work && !state.object.is_empty();
    let mut own =
        outwards.filter(|state| !state.role.is_library && (!state.file.is_empty() || is_sampled_function(state)));
    own.next().filter(|function| !function.file.is_empty())?.source()
}

/// For where it stands beside the name of the path's innermost function, as if it were that one's.
pub fn own_source(catalog: &Catalog, path: PathId) -> Option<String> {
    source_of(catalog, path).filter(|_| catalog[path].state.is_some_and(|state| !catalog[state].role.is_library))
}

/// A queue has no code of its own, so its empty path is the time between its commands.
pub fn is_between_commands(catalog: &Catalog, location: Location, path: PathId) -> bool {
    path == PathId::ROOT && catalog[location].kind == LocationKind::Queue
}

pub fn names_on(catalog: &Catalog, location: Location, path: PathId) -> CallPath {
    if is_between_commands(catalog, location, path) {
        return CallPath::from_iter(["(between commands)"]);
    }
    catalog[path].names.clone()
}

pub fn waits(catalog: &Catalog, findings: &Findings) -> Vec<WaitTime> {
    let whole = findings.accounts.waiting().try_into().unwrap_or(Nanos::MAX);
    let mut waits = Vec::new();
    for (location, path, account) in findings.accounts.owned() {
        // Beside threads that do the work, a queue is idle most of the time, and that is not worth a row.
        if catalog[location].kind == LocationKind::Queue && catalog.workers_at(location) == Workers::Threads {
            continue;
        }
        for wait in account.waits.iter().filter(|wait| wait.counted > 0 || wait.uncounted > 0) {
            waits.push(WaitTime {
                who: Some(Who::new(catalog, location)),
                path: names_on(catalog, location, path),
                kind: wait.kind,
                time: wait.counted,
                uncounted: wait.uncounted,
                share: share(wait.counted, whole),
            });
        }
    }
    let unowned = findings.accounts.all[NOBODY as usize].waited();
    waits.extend((unowned > 0).then(|| WaitTime {
        who: None,
        path: CallPath::default(),
        kind: WaitKind::IdleCore,
        time: unowned,
        uncounted: 0,
        share: share(unowned, whole),
    }));
    waits
}

/// An idle core waits for no thread in particular, so its blame is what the causes found. `costs` is by item, and is empty
/// if they are not known.
pub fn for_idle_cores(findings: &mut Findings, costs: &[Nanos]) {
    let Some(mut left) = findings.occupancy.as_ref().map(|occupancy| occupancy.idle()) else { return };
    let mut blame = |accounts: &mut Accounts, id, cost: Nanos| {
        let amount = u128::from(cost.min(left)) << FRACTION_BITS;
        left -= cost.min(left);
        if amount > 0 {
            accounts.blame(id, (PathId::ROOT, WaitKind::IdleCore), amount, findings.window.clone());
        }
    };
    for (item, &cost) in findings.items.all.iter().zip(costs).skip(1).filter(|&(_, &cost)| cost > 0) {
        let id = findings.accounts.id(item.location, item.path);
        blame(&mut findings.accounts, id, cost);
    }
    blame(&mut findings.accounts, NOBODY, Nanos::MAX);
}

pub fn blame(catalog: &Catalog, findings: &Findings) -> Vec<Blame> {
    let accounts = &findings.accounts;
    let mut serial = vec![0; accounts.all.len()];
    let mut main_site = vec![None::<(bool, u128, Site)>; accounts.all.len()];
    for (&(account, site), &amount) in &accounts.by_site {
        let is_serial = site.1 == WaitKind::SerialIdleness;
        serial[account as usize] += if is_serial { amount } else { 0 };
        main_site[account as usize] = main_site[account as usize].max(Some((!is_serial, amount, site)));
    }
    let whole = findings.accounts.waiting();
    let direct = apportion(accounts.all.iter().map(|account| account.direct), whole);
    let root_cause = apportion(accounts.all.iter().map(|account| account.root_cause), whole);
    let blame_of = |(index, account): (usize, &Account)| Blame {
        culprit: account.owner.map(|(location, path)| Blamed {
            who: Who::new(catalog, location),
            path: names_on(catalog, location, path),
            source: source_of(catalog, path),
        }),
        direct: direct[index],
        root_cause: root_cause[index],
        serial: if serial[index] == account.root_cause {
            root_cause[index]
        } else {
            root_cause[index].min((serial[index] >> FRACTION_BITS) as Nanos)
        },
        share: share(root_cause[index], whole.try_into().unwrap_or(Nanos::MAX)),
        effect: main_site[index].map(|(_, _, (path, kind))| Effect {
            waiters: account.most_waiters.round() as u64,
            kind,
            waited_in: catalog[path].names.clone(),
            worst: account.worst.1.clone(),
        }),
    };
    let is_blamed = |&(index, _): &(usize, _)| direct[index] > 0 || root_cause[index] > 0;
    let mut all: Vec<_> = accounts.all.iter().enumerate().filter(is_blamed).map(blame_of).collect();
    all.sort_by_cached_key(|blame| {
        let culprit = blame.culprit.as_ref().map(|culprit| (culprit.who.order(), culprit.path.clone()));
        (Reverse(blame.root_cause), culprit.is_none(), culprit)
    });
    all
}
