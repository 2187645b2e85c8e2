//! A folder may still hold files of an earlier run, such as the upper ranks of a larger job.

use crate::observer::Observer;
use std::collections::BTreeSet;
use tracemill_model::{Note, ProcessInfo};

/// Keeps the run that began last. Programs without ranks that were recorded at the same time as it,
/// such as a client and its server, stay too.
pub fn leave_out_earlier_runs<T>(processes: &mut Vec<(ProcessInfo, T)>, observer: &dyn Observer) {
    let known = || processes.iter().map(|(info, _)| info).filter(|info| info.origin.run != 0);
    let Some(latest) = known().map(|info| info.origin).max_by_key(|origin| (origin.wall_times[0], origin.run)) else {
        return;
    };
    let ranked_runs: BTreeSet<u64> = known().filter(|info| info.rank.is_some()).map(|info| info.origin.run).collect();
    let mut left_out = BTreeSet::new();
    processes.retain(|(info, _)| {
        let run = info.origin.run;
        let is_other_job = ranked_runs.contains(&run) && ranked_runs.contains(&latest.run);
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
