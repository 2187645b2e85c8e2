//! Which rank each process is, which processes are of another run, and how many ranks are missing.

use super::{Process, Profiles};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use tracemill_model::{Anomalies, Anomaly, Place};

const OTHER_RUN: Anomaly = Anomaly {
    kind: "earlier_run",
    advice: "A profile had ended before another of the same rank, or in another folder, began. It is from an earlier run, and was left out. To read that run, name its files.",
};

impl Process {
    /// Its extent, with the base time.
    pub(super) fn wall_extent(&self) -> Option<[i128; 2]> {
        self.extent.map(|(first, last)| [first, last].map(|time| self.wall_time(time)))
    }
}

/// 3, from `report_rank3.sqlite` or `rank-3.json`.
pub fn rank_in_name(file: &str) -> Option<u32> {
    let name = Path::new(file).file_name()?.to_str()?.to_ascii_lowercase();
    let rest = name.rsplit_once("rank")?.1.trim_start_matches(['-', '_', '.']);
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// Only where no file states a rank, and the names tell all processes apart.
fn take_ranks_from_names(processes: &mut [Process], order: &[usize]) {
    let unstated =
        |&index: &usize| rank_in_name(&processes[index].info.file).filter(|_| processes[index].info.rank.is_none());
    let Some(ranks) = order.iter().map(unstated).collect::<Option<Vec<_>>>() else { return };
    if BTreeSet::from_iter(&ranks).len() == ranks.len() {
        order.iter().zip(ranks).for_each(|(&index, rank)| processes[index].info.rank = Some(rank));
    }
}

/// Ranks that are only guessed must tell all processes apart. Otherwise they go by host and process id.
fn settle_guessed_ranks(processes: &mut [Process], order: &[usize]) {
    let ranks = BTreeSet::from_iter(order.iter().filter_map(|&index| processes[index].info.rank));
    if order.len() < 2 || ranks.len() == order.len() || !order.iter().all(|&index| processes[index].is_rank_guessed) {
        return;
    }
    let mut order = order.to_vec();
    order.sort_by_key(|&index| (&processes[index].info.host, processes[index].pid));
    for (index, rank) in order.into_iter().zip(0..) {
        processes[index].info.rank = Some(rank);
        processes[index].world_size = None;
    }
}

/// A folder of results often holds several runs of a job, which would look like one with idle devices.
fn leave_out_earlier_runs(processes: &[Process], order: &mut Vec<usize>, anomalies: &mut Anomalies) {
    let place = |index: usize| {
        let info = &processes[index].info;
        (info.rank, info.rank.is_none().then_some(&info.host))
    };
    let mut latest = BTreeMap::new();
    for &index in order.iter().filter(|&&index| processes[index].pid.is_some()) {
        let known = latest.entry(place(index)).or_insert(index);
        *known = std::cmp::max_by_key(*known, index, |&index| processes[index].wall_extent());
    }
    order.retain(|&index| {
        let (own, Some(&latest)) = (&processes[index], latest.get(&place(index))) else { return true };
        let latest = &processes[latest];
        let folder = |process: &Process| Path::new(&*process.info.file).parent().map(Path::to_owned);
        let has_ended = own.wall_extent().zip(latest.wall_extent()).is_some_and(|(own, latest)| own[1] < latest[0]);
        let is_earlier = own.pid.is_some() && has_ended && (own.info.rank.is_some() || folder(own) != folder(latest));
        anomalies.record(OTHER_RUN, is_earlier.into(), &own.info.file, Place::WholeFile);
        !is_earlier
    });
}

fn count_missing(processes: &[Process], order: &[usize], anomalies: &mut Anomalies) {
    let ranked = || order.iter().map(|&index| &processes[index]).filter(|process| process.info.rank.is_some());
    let present = ranked().count() as u64;
    if let Some((size, first)) = ranked().filter_map(|process| process.world_size).max().zip(ranked().next()) {
        let advice = format!(
            "The trace has {present} of the job's {size} ranks. Waiting for the others is not seen, and the culprit may be among them. Give the files of all ranks."
        );
        let missing = u64::from(size).saturating_sub(present);
        anomalies.record(
            Anomaly { kind: "missing_ranks", advice: &advice },
            missing,
            &first.info.file,
            Place::WholeFile,
        );
    }
}

/// The processes that are played, in an order that does not depend on that of their files.
pub fn arrange(profiles: &mut Profiles) -> io::Result<Vec<usize>> {
    let processes = &profiles.processes;
    let mut order = Vec::from_iter((0..processes.len()).filter(|&index| processes[index].extent.is_some()));
    profiles.join_cycles(&mut order)?;
    let Profiles { processes, anomalies, .. } = profiles;
    take_ranks_from_names(processes, &order);
    leave_out_earlier_runs(processes, &mut order, anomalies);
    settle_guessed_ranks(processes, &order);
    let processes = &*processes;
    order.sort_by_key(|&index| {
        (processes[index].info.rank, processes[index].wall_extent(), &processes[index].info.file)
    });
    count_missing(processes, &order, anomalies);
    Ok(order)
}
