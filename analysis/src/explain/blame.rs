//! The tables `blame` and `waits`.

use super::Findings;
use super::accounts::{Account, FRACTION_BITS, Site};
use crate::tally::{place, share};
use std::cmp::Reverse;
use tracemill_model::*;
use tracemill_sdk::*;

/// Rounds fixed-point shares by largest remainder, so that they add up to the whole exactly.
fn apportion(shares: impl Iterator<Item = u128>, whole: u128) -> Vec<Nanos> {
    let shares: Vec<u128> = shares.collect();
    let mut rounded: Vec<u128> = shares.iter().map(|share| share >> FRACTION_BITS).collect();
    let mut by_remainder: Vec<usize> = (0..shares.len()).filter(|&index| shares[index] > 0).collect();
    by_remainder.sort_by_key(|&index| Reverse(shares[index] % (1 << FRACTION_BITS)));
    let missing = whole.saturating_sub(rounded.iter().sum());
    by_remainder.into_iter().zip(0..missing).for_each(|(index, _)| rounded[index] += 1);
    rounded.into_iter().map(|time| time.try_into().unwrap_or(Nanos::MAX)).collect()
}

/// That of the innermost frame that has a source file.
fn source_of(catalog: &Catalog, path: PathId) -> Option<String> {
    catalog
        .path_states(path)
        .into_iter()
        .rev()
        .map(|state| &catalog[state])
        .find(|state| !state.file.is_empty())?
        .source()
}

pub fn tables(catalog: &Catalog, findings: &Findings) -> [Table; 2] {
    let accounts = &findings.accounts;
    let whole: u128 = accounts.all.iter().map(|account| u128::from(account.waited())).sum();
    let all_waiting = whole.try_into().unwrap_or(Nanos::MAX);

    let columns = ["process", "thread", "path", "kind", "wait_ns", "share"];
    let mut waits = Table::new("waits", "Waits", &columns).largest_first("wait_ns").bar("share");
    for (location, path, account) in accounts.owned() {
        for &(kind, time) in account.waits.iter().filter(|wait| wait.1 > 0) {
            let [process, thread] = place(catalog, location);
            waits.rows.push(row![
                process,
                thread,
                catalog.path_value(path),
                kind.name(),
                time,
                share(time, all_waiting)
            ]);
        }
    }

    let (mut serial, mut main_site) =
        (vec![0; accounts.all.len()], vec![None::<(bool, u128, Site)>; accounts.all.len()]);
    for (&(account, site), &amount) in &accounts.by_site {
        let is_serial = site.1 == WaitKind::SerialIdleness;
        serial[account as usize] += if is_serial { amount } else { 0 };
        main_site[account as usize] = main_site[account as usize].max(Some((!is_serial, amount, site)));
    }
    let direct = apportion(accounts.all.iter().map(|account| account.direct), whole);
    let root_cause = apportion(accounts.all.iter().map(|account| account.root_cause), whole);
    let columns = [
        "process",
        "thread",
        "path",
        "direct_ns",
        "root_cause_ns",
        "serial_ns",
        "share",
        "location",
        "source",
        "waiters",
        "kind",
        "waited_in",
        "worst_begin_ns",
        "worst_end_ns",
    ];
    let mut blame = Table::new("blame", "Blame", &columns).largest_first("root_cause_ns").bar("share");
    blame.details = ["kind", "waited_in", "worst_begin_ns", "worst_end_ns"].map(String::from).into();
    if accounts
        .owned()
        .all(|(location, _, account)| account.direct == 0 || catalog[location].kind == LocationKind::Thread)
    {
        blame.details.push("location".into());
    }
    for (index, account) in
        accounts.all.iter().enumerate().filter(|&(index, _)| direct[index] > 0 || root_cause[index] > 0)
    {
        let Account { owner, most_waiters, worst: (_, worst), .. } = account;
        let [process, thread] = owner.map_or([Value::Null, Value::Null], |owner| place(catalog, owner.0));
        let (site, caused) = (main_site[index].map(|site| site.2), root_cause[index]);
        let serial = if serial[index] == account.root_cause {
            caused
        } else {
            caused.min((serial[index] >> FRACTION_BITS) as Nanos)
        };
        blame.rows.push(row![
            process,
            thread,
            owner.map(|owner| catalog.path_value(owner.1)),
            direct[index],
            caused,
            serial,
            share(caused, all_waiting),
            owner.map(|owner| &*catalog[owner.0].name),
            owner.and_then(|owner| source_of(catalog, owner.1)),
            site.map(|_| most_waiters.round() as u64),
            site.map(|site| site.1.name()),
            site.map(|site| catalog.path_value(site.0)),
            site.map(|_| worst.start),
            site.map(|_| worst.end),
        ]);
    }
    [blame, waits]
}
