//! Finds each collective on all the members of its group.

use super::sequences::{self, Ends, Entry, Fit, Sequence};
use super::{Pairs, Run};
use crate::profile::{Text, TrackId, names};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tracemill_model::{Anomalies, Anomaly, Place};
use tracemill_sdk::{CollectivePart, Operation};

const UNALIGNED: Anomaly = Anomaly {
    kind: "unaligned_collective",
    advice: "A collective was not found on all ranks of its group, and its waiting is not counted. A few are usual at the edges of a profile; record more steps if there are many.",
};

/// On one host, kernels whose ends are this far apart in the median belong to two groups that run side by side. From a second
/// on, it is rather the files that count from different times.
const APART_ON_ONE_CLOCK: std::ops::Range<i128> = 100_000..1_000_000_000;

/// The collectives of one member in one group, or on one stream if the group is not named.
struct Series {
    process: usize,
    group: Option<Text>,
    sequence: Sequence,
}

/// A process's Gloo threads, or one of its devices, which has at most one part in each collective.
struct Member {
    is_device: bool,
    series: Vec<Series>,
}

fn members_of(run: &Run, index: usize, kernels_of_messages: &FxHashSet<(usize, u32)>) -> Vec<Member> {
    let process = &run.processes[index];
    // A kernel that was launched before the profile began does not name its group.
    let mut only_group = FxHashMap::<TrackId, Option<Text>>::default();
    for (track, group) in process.collectives.iter().filter_map(|own| Some((own.track, own.group?))) {
        only_group.entry(track).or_insert(Some(group)).take_if(|known| *known != group);
    }
    let mut members = BTreeMap::<_, BTreeMap<_, Series>>::new();
    for (position, own) in process.collectives.iter().enumerate() {
        if own.operation == Operation::Other || kernels_of_messages.contains(&(index, position as u32)) {
            continue;
        }
        let group = own.group.or_else(|| *only_group.get(&own.track)?);
        let member = members.entry((own.is_kernel, run.device_of(own.track))).or_default();
        let series = member.entry(group.ok_or(own.track.0)).or_insert_with(|| Series {
            process: index,
            group,
            sequence: Sequence {
                is_named: group.is_some(),
                ends: if own.is_kernel { Ends::Together } else { Ends::Scattered },
                entries: Vec::new(),
            },
        });
        let [time, end] = [own.time, own.end].map(|time| process.wall_time(time));
        let may_leave_early = !names::needs_all_members(own.operation);
        let (operation, size, number) = (own.operation, own.size, own.number);
        series.sequence.entries.push(Entry { position, time, end, operation, may_leave_early, size, number });
    }
    let in_order = |((is_device, _), series): (_, BTreeMap<_, Series>)| {
        let mut series = Vec::from_iter(series.into_values());
        for own in &mut series {
            own.sequence.entries.sort_by_key(|entry| entry.time);
        }
        series.sort_by_key(|own| own.sequence.entries[0].time);
        Member { is_device, series }
    };
    members.into_iter().map(in_order).collect()
}

fn fit_of(run: &Run, reference: &Series, other: &Series) -> Option<Fit> {
    let [own, others] = [reference, other].map(|series| &run.processes[series.process].info);
    let shares_clock = own.file == others.file || (!own.host.is_empty() && own.host == others.host);
    let must_end_together = shares_clock && reference.sequence.ends == Ends::Together && reference.group.is_none();
    let fit = sequences::best_fit(&reference.sequence, &other.sequence)?;
    (!must_end_together || !APART_ON_ONE_CLOCK.contains(&fit.difference.abs())).then_some(fit)
}

/// Takes the series of later members that are in the reference's group. `None` if one that is named does not fit, or the
/// search has gone on for too long.
fn take_peers(run: &mut Run, reference: &Series, later: &mut [Member]) -> Option<Vec<(Series, Fit)>> {
    let mut peers = Vec::new();
    let mut all_fit = true;
    for member in later {
        let is_alike =
            |other: &Series| other.group == reference.group && other.sequence.ends == reference.sequence.ends;
        let cost =
            |other: &Series| if is_alike(other) { reference.sequence.shifts() + other.sequence.shifts() } else { 1 };
        if !run.spend(1 + member.series.iter().map(cost).sum::<usize>()) {
            return None;
        }
        let candidates = member.series.iter().enumerate().filter(|(_, other)| is_alike(other));
        let fits = candidates.map(|(index, other)| (index, fit_of(run, reference, other)));
        let fits = fits.filter(|(_, fit)| fit.is_some() || reference.group.is_some());
        if let Some((index, fit)) = fits.min_by_key(|(_, fit)| fit.as_ref().map(|fit| fit.deviation)) {
            let series = member.series.remove(index);
            all_fit &= fit.is_some();
            peers.extend(fit.map(|fit| (series, fit)));
        }
    }
    all_fit.then_some(peers)
}

/// `kernels_of_messages` has the processes and positions of the kernels that are no collectives.
pub fn pair(
    run: &mut Run,
    kernels_of_messages: &FxHashSet<(usize, u32)>,
    pairs: &mut [Pairs],
    anomalies: &mut Anomalies,
) {
    let mut members = Vec::from_iter(run.order.iter().flat_map(|&index| members_of(run, index, kernels_of_messages)));
    let devices = members.iter().filter(|member| member.is_device).count();
    let hosts = members.len() - devices;
    members.retain(|member| if member.is_device { devices > 1 } else { hosts > 1 });
    let mut unaligned = vec![0; pairs.len()];
    for series in members.iter().flat_map(|member| &member.series) {
        unaligned[series.process] += series.sequence.entries.len() as u64;
    }
    let mut instance = 0;
    for first in 0..members.len() {
        for reference in std::mem::take(&mut members[first].series) {
            let peers = take_peers(run, &reference, &mut members[first + 1..]).unwrap_or_default();
            let partners_of = |(peer, fit): &(Series, Fit)| {
                (peer.process, sequences::partners(&reference.sequence, &peer.sequence, fit))
            };
            let partners = Vec::from_iter(peers.iter().map(partners_of));
            for (index, entry) in reference.sequence.entries.iter().enumerate() {
                let others = partners.iter().map(|(process, found)| Some((*process, found[index]?)));
                let Some(others) = others.collect::<Option<Vec<_>>>().filter(|others| !others.is_empty()) else {
                    continue;
                };
                instance += 1;
                let part = CollectivePart { instance, members: others.len() as u32 + 1 };
                for (process, position) in others.into_iter().chain([(reference.process, entry.position)]) {
                    pairs[process].parts.insert(position as u32, part);
                    unaligned[process] -= 1;
                }
            }
        }
    }
    for &process in run.order {
        anomalies.record(UNALIGNED, unaligned[process], &run.processes[process].info.file, Place::WholeFile);
    }
}
