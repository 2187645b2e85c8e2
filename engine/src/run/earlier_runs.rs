//! A folder may still hold files of an earlier run, such as the upper ranks of a larger job.

use crate::observer::Observer;
use std::collections::BTreeSet;
use tracemill_model::{Note, ProcessInfo};

/// Keeps the run that began last. Those that were recorded at the same time stay too, unless both have one of the
/// ranks: a client and its server, or the parts of a job to which a batch system has given ids of their own.
pub fn leave_out_earlier_runs<T>(processes: &mut Vec<(ProcessInfo, T)>, observer: &dyn Observer) {
    let known = || processes.iter().map(|(info, _)| info).filter(|info| info.origin.run != 0);
    let Some(latest) = known().map(|info| info.origin).max_by_key(|origin| (origin.wall_times[0], origin.run)) else {
        return;
    };
    let of_latest = known().filter(|info| info.origin.run == latest.run);
    let latest_ranks: BTreeSet<u32> = of_latest.filter_map(|info| info.rank).collect();
    let rivals = known().filter(|info| info.rank.is_some_and(|rank| latest_ranks.contains(&rank)));
    let other_jobs: BTreeSet<u64> = rivals.map(|info| info.origin.run).collect();
    let mut left_out = BTreeSet::new();
    processes.retain(|(info, _)| {
        let run = info.origin.run;
        let is_other_job = other_jobs.contains(&run);
        let is_earlier =
            run != 0 && run != latest.run && (is_other_job || info.origin.wall_times[1] < latest.wall_times[0]);
        if is_earlier {
            left_out.insert(info.file.clone());
        }
        !is_earlier
    });
    if let Some(first) = left_out.first() {
        let others = if left_out.len() > 1 { format!(" and {} more", left_out.len() - 1) } else { String::new() };
        let warning = format!("left out {first}{others}: recorded in an earlier run than the other files");
        observer.note(Note::Warning(warning));
    }
}
