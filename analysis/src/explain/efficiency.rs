//! Each thread's useful time, overhead and wait, and the POP efficiencies that follow.

use super::Findings;
use crate::tally::{place, share, slot};
use tracemill_model::*;
use tracemill_sdk::*;

pub fn tables(catalog: &Catalog, findings: &Findings) -> [Table; 2] {
    let (mut times, mut overheads) = (PerLocation::<[Nanos; 3]>::default(), Vec::<u128>::new());
    for (location, path, account) in findings.accounts.owned() {
        *slot(&mut overheads, path.index()) += u128::from(account.overhead);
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
        "overhead_in",
    ];
    let mut efficiency = Table::new("efficiency", "Efficiency", &columns);
    let count = findings.threads.len() as u64;
    let ratio = |part: f64, whole: Nanos| (count > 0 && whole > 0).then(|| part / whole as f64);
    let mean = totals[0] as f64 / count as f64;
    let [useful, overhead, wait] = totals.map(|total| Nanos::try_from(total).unwrap_or(Nanos::MAX));
    let (balance, communication, parallel) =
        (ratio(mean, most_useful), ratio(most_useful as f64, length), ratio(mean, length));
    let costliest = (0..).map(PathId).zip(overheads).filter(|path| path.1 > 0).max_by_key(|path| path.1);
    let overhead_in = costliest.map(|path| catalog.path_value(path.0));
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
        wait,
        overhead_in
    ]);
    [efficiency, threads]
}
