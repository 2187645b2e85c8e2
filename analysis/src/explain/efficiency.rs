//! Each thread's useful time, overhead and wait, and the POP efficiencies that follow.

use super::Findings;
use crate::tally::{place, share};
use tracemill_sdk::internal::*;
use tracemill_sdk::*;

pub fn tables(catalog: &Catalog, findings: &Findings) -> [Table; 2] {
    let mut times = PerLocation::<[Nanos; 3]>::default();
    for (location, _, account) in findings.accounts.owned() {
        let own = [account.useful, account.overhead, account.waited()];
        times.of(location).iter_mut().zip(own).for_each(|(sum, time)| *sum += time);
    }
    let length = findings.window.end - findings.window.start;
    let columns = ["process", "thread", "useful_ns", "overhead_ns", "wait_ns", "useful_share", "location"];
    let mut threads =
        Table::new("thread_time", "Time by thread", &columns).largest_first("useful_ns").bar("useful_share");
    threads.details = vec!["location".into()];
    let (mut totals, mut most_useful) = ([0u128; 3], 0);
    for &(location, _) in &findings.threads {
        let ([process, thread], own @ [useful, overhead, wait]) = (place(catalog, location), *times.of(location));
        threads.rows.push(row![
            process,
            thread,
            useful,
            overhead,
            wait,
            share(useful, length),
            &*catalog[location].name
        ]);
        totals.iter_mut().zip(own).for_each(|(sum, time)| *sum += u128::from(time));
        most_useful = most_useful.max(useful);
    }

    let columns = [
        "load_balance",
        "communication",
        "parallel",
        "threads",
        "left_out",
        "begin_ns",
        "end_ns",
        "useful_ns",
        "overhead_ns",
        "wait_ns",
    ];
    let mut efficiency = Table::new("efficiency", "Efficiency", &columns);
    let count = findings.threads.len() as u64;
    let ratio = |part: f64, whole: Nanos| (count > 0 && whole > 0).then(|| part / whole as f64);
    let mean = totals[0] as f64 / count as f64;
    let [useful, overhead, wait] = totals.map(|total| Nanos::try_from(total).unwrap_or(Nanos::MAX));
    let (balance, communication, parallel) =
        (ratio(mean, most_useful), ratio(most_useful as f64, length), ratio(mean, length));
    let (begin, end) = (findings.window.start, findings.window.end);
    efficiency.rows.push(row![
        balance,
        communication,
        parallel,
        count,
        findings.left_out,
        begin,
        end,
        useful,
        overhead,
        wait
    ]);
    [efficiency, threads]
}
