//! Each thread's useful time, overhead and wait, and the POP efficiencies that follow.

use super::Findings;
use super::result::{Efficiency, ThreadTime, Times, Who};
use crate::tally::slot;
use std::cmp::Reverse;
use std::ops::Range;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Nanos, PerLocation};

pub fn thread_times(catalog: &Catalog, findings: &Findings) -> Vec<ThreadTime> {
    let mut times = PerLocation::<Times>::default();
    for (location, _, account) in findings.accounts.owned() {
        let sum = times.of(location);
        sum.useful += account.useful;
        sum.overhead += account.overhead;
        sum.wait += account.waited();
    }
    let of_thread = |(location, life): &(_, Range<Nanos>)| ThreadTime {
        who: Who::new(catalog, *location),
        times: *times.of(*location),
        life: life.clone(),
    };
    let mut threads: Vec<_> = findings.threads.iter().map(of_thread).collect();
    threads.sort_by_key(|thread| (Reverse(thread.times.useful), thread.who.order()));
    threads
}

pub fn of_run(
    catalog: &Catalog,
    findings: &Findings,
    threads: &[ThreadTime],
    ideal_length: Option<Nanos>,
    duration: Nanos,
) -> Efficiency {
    let sum = |part: fn(&Times) -> Nanos| threads.iter().map(|thread| u128::from(part(&thread.times))).sum::<u128>();
    let total = |part| Nanos::try_from(sum(part)).unwrap_or(Nanos::MAX);
    let ratio = |part: f64, whole: Nanos| (!threads.is_empty() && whole > 0).then(|| part / whole as f64);
    let length = findings.window.end - findings.window.start;
    let mean_useful = sum(|times| times.useful) as f64 / threads.len() as f64;
    let most_useful = threads.first().map_or(0, |thread| thread.times.useful);

    let outside_life = |gap: fn(&Range<Nanos>, &Range<Nanos>) -> Nanos| {
        findings.threads.iter().map(|(_, life)| gap(life, &findings.window)).fold(0, Nanos::saturating_add)
    };

    let mut overheads = Vec::<u128>::new();
    for (_, path, account) in findings.accounts.owned() {
        *slot(&mut overheads, path.index()) += u128::from(account.overhead);
    }
    let costliest = (0..).map(PathId).zip(overheads).filter(|path| path.1 > 0).max_by_key(|path| path.1);
    Efficiency {
        load_balance: ratio(mean_useful, most_useful),
        communication: ratio(most_useful as f64, length),
        parallel: ratio(mean_useful, length),
        serialisation: ideal_length.and_then(|ideal| ratio(most_useful as f64, ideal)).map(|ratio| ratio.min(1.0)),
        transfer: ideal_length.and_then(|ideal| ratio(ideal as f64, length)),
        unstarted: outside_life(|life, window| life.start - window.start),
        ended: outside_life(|life, window| window.end - life.end),
        duration,
        threads: threads.len() as u64,
        left_out: findings.left_out,
        window: findings.window.clone(),
        total: Times {
            useful: total(|times| times.useful),
            overhead: total(|times| times.overhead),
            wait: total(|times| times.wait),
        },
        overhead_in: costliest.map(|(path, _)| catalog[path].names.clone()),
    }
}
