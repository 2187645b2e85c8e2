//! Which rank each process is, which of a rank's files is read, and how many ranks are missing.

use super::Process;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tracemill_model::{Anomalies, Anomaly, Place};

const OTHER_CYCLE: Anomaly = Anomaly {
    kind: "other_profiling_cycle",
    advice: "A rank has several files that follow each other in time. The last cycle that all ranks have is read, and the others are left out. To read another, name its files.",
};

impl Process {
    /// Its extent, with the base time.
    pub(super) fn wall_extent(&self) -> Option<[i128; 2]> {
        self.extent.map(|(first, last)| [first, last].map(|time| self.wall_time(time)))
    }
}

/// 3, from `report_rank3.sqlite` or `rank-3.json`.
fn rank_in_name(file: &str) -> Option<u32> {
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

/// The time between two cycles is not traced, and would count as idleness.
fn keep_one_cycle(processes: &[Process], order: &mut Vec<usize>, anomalies: &mut Anomalies) {
    let mut cycles = BTreeMap::<u32, Vec<usize>>::new();
    for &index in order.iter() {
        processes[index].info.rank.into_iter().for_each(|rank| cycles.entry(rank).or_default().push(index));
    }
    let follow = |pair: &[usize]| {
        let extents = processes[pair[0]].wall_extent().zip(processes[pair[1]].wall_extent());
        extents.is_some_and(|(earlier, later)| earlier[1] <= later[0])
    };
    if !cycles.values().all(|own| own.windows(2).all(follow)) {
        return;
    }
    let kept = cycles.values().map(Vec::len).min().unwrap_or(1) - 1;
    order.retain(|&index| {
        let info = &processes[index].info;
        let is_kept = info.rank.is_none_or(|rank| cycles[&rank][kept] == index);
        anomalies.record(OTHER_CYCLE, (!is_kept).into(), &info.file, Place::WholeFile);
        is_kept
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
pub fn arrange(processes: &mut [Process], anomalies: &mut Anomalies) -> Vec<usize> {
    let mut order = Vec::from_iter((0..processes.len()).filter(|&index| processes[index].extent.is_some()));
    take_ranks_from_names(processes, &order);
    let processes = &*processes;
    order.sort_by_key(|&index| {
        (processes[index].info.rank, processes[index].wall_extent(), &processes[index].info.file)
    });
    keep_one_cycle(processes, &mut order, anomalies);
    count_missing(processes, &order, anomalies);
    order
}
