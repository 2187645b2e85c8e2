//! Matches collectives across ranks, and finds from them how the hosts' clocks differ.
//!
//! Ranks begin to record at different points, so the k-th collective of one is not the k-th of another. Two
//! sequences are slid along each other. At the right shift the operations agree, one offset of the clock makes every
//! pair overlap, and the differences of their ends vary least. None of that needs a common clock.

use super::{Process, Text, TrackId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use tracemill_model::{Anomalies, Anomaly, Place};
use tracemill_sdk::{CollectivePart, Operation};

const UNALIGNED: Anomaly = Anomaly {
    kind: "unaligned_collective",
    advice: "A collective was not found on all ranks of its group, and its waiting is not counted. A few are usual at the edges of a profile; record more steps if there are many.",
};

/// By how much two parts of a collective may seem to miss each other, in nanoseconds.
const SLACK: i128 = 50_000;
const LARGEST_SHIFT: usize = 4096;
/// A shift is judged on this many pairs, and must hold for the lesser number of them.
const JUDGED_PAIRS: usize = 64;
const ENOUGH_PAIRS: usize = 16;
/// Another shift is a rival unless its ends vary this many times as much.
const CLEARLY_WORSE: i128 = 2;
/// Kernels that are one collective end together, to within this time or this fraction of their length.
const KERNELS_END_WITHIN: i128 = 200_000;
const FRACTION_OF_LENGTH: i128 = 4;
/// Where nothing matches, each sequence would be tried against all others. The search ends after this many shifts, and
/// some more for each collective.
const SEARCHED_SHIFTS: usize = 1 << 23;
const SHIFTS_PER_COLLECTIVE: usize = 32;

#[derive(Clone, Copy)]
pub struct Collective {
    pub track: TrackId,
    pub time: i64,
    pub end: i64,
    pub operation: Operation,
    /// Its number of elements, where that is known and the same on all ranks.
    pub size: Option<u64>,
    /// Its name, which is the same on all its ranks.
    pub group: Option<Text>,
    /// Its position in its group, which is likewise.
    pub number: Option<u64>,
    pub is_kernel: bool,
}

impl Collective {
    pub fn new(track: TrackId, operation: Operation, is_kernel: bool) -> Self {
        Self { track, time: 0, end: 0, operation, size: None, group: None, number: None, is_kernel }
    }
}

pub struct Alignment {
    /// By process, and then as its collectives.
    pub parts: Vec<Vec<Option<CollectivePart>>>,
    pub clock_offsets: Vec<i64>,
}

struct Entry {
    position: usize,
    time: i128,
    end: i128,
    operation: Operation,
    size: Option<u64>,
    number: Option<u64>,
}

impl Entry {
    fn agrees_with(&self, other: &Self) -> bool {
        let agree = |own: Option<u64>, other: Option<u64>| own.zip(other).is_none_or(|(own, other)| own == other);
        self.operation == other.operation && agree(self.size, other.size) && agree(self.number, other.number)
    }

    /// The offsets of the other's clock at which the two overlap.
    fn overlapping_offsets(&self, other: &Self) -> RangeInclusive<i128> {
        self.time - other.end..=self.end - other.time
    }
}

/// The collectives of one process in one group, or on one stream if the group is not named.
struct Sequence {
    process: usize,
    group: Option<Text>,
    is_kernel: bool,
    entries: Vec<Entry>,
}

/// How another sequence lies against a reference.
#[derive(Clone)]
struct Fit {
    /// What makes its ends agree with the reference's, and what makes all pairs overlap.
    offset: i128,
    possible: RangeInclusive<i128>,
    deviation: i128,
    /// The first pair.
    firsts: (usize, usize),
}

fn sequences_of(index: usize, process: &Process) -> Vec<Sequence> {
    // A kernel that was launched before the profile began does not name its group.
    let mut only_group = FxHashMap::<TrackId, Option<Text>>::default();
    for (track, group) in process.collectives.iter().filter_map(|own| Some((own.track, own.group?))) {
        only_group.entry(track).or_insert(Some(group)).take_if(|known| *known != group);
    }
    let mut sequences = BTreeMap::new();
    for (position, own) in process.collectives.iter().enumerate() {
        let group = own.group.or_else(|| *only_group.get(&own.track)?);
        let key = (own.is_kernel, group.ok_or(own.track.0));
        let new = || Sequence { process: index, group, is_kernel: own.is_kernel, entries: Vec::new() };
        let [time, end] = [own.time, own.end].map(|time| i128::from(time) + i128::from(process.base));
        let entry = Entry { position, time, end, operation: own.operation, size: own.size, number: own.number };
        sequences.entry(key).or_insert_with(new).entries.push(entry);
    }
    let mut sequences = Vec::from_iter(sequences.into_values());
    sequences.iter_mut().for_each(|sequence| sequence.entries.sort_by_key(|entry| entry.time));
    sequences.sort_by_key(|sequence| sequence.entries[0].time);
    sequences
}

fn fit_at(reference: &Sequence, other: &Sequence, firsts: (usize, usize)) -> Option<Fit> {
    let pairs = reference.entries[firsts.0..].iter().zip(&other.entries[firsts.1..]);
    let overlap = pairs.len();
    let mut possible = i128::MIN..=i128::MAX;
    let mut differences = Vec::new();
    let mut length = 0;
    for (own, other) in pairs.take(JUDGED_PAIRS) {
        let offsets = own.overlapping_offsets(other);
        let narrowed = *possible.start().max(offsets.start())..=*possible.end().min(offsets.end());
        if !own.agrees_with(other) || *narrowed.start() > narrowed.end() + SLACK {
            break;
        }
        possible = narrowed;
        differences.push(own.end - other.end);
        length += (own.end - own.time).min(other.end - other.time);
    }
    if differences.len() < overlap.min(ENOUGH_PAIRS) {
        return None;
    }
    differences.sort_unstable();
    let count = differences.len() as i128;
    let median = differences[differences.len() / 2];
    let deviation = differences.iter().map(|difference| (difference - median).abs()).sum::<i128>() / count;
    let ends_together =
        !reference.is_kernel || deviation <= KERNELS_END_WITHIN.max(length / count / FRACTION_OF_LENGTH);
    let offset = median.max(*possible.start()).min(*possible.end());
    ends_together.then_some(Fit { offset, possible, deviation, firsts })
}

impl Fit {
    fn allows(&self, offset: i128) -> bool {
        (self.possible.start() - SLACK..=self.possible.end() + SLACK).contains(&offset)
    }
}

/// The first pair of a named group that have the same number.
fn first_numbered_pair(reference: &Sequence, other: &Sequence) -> Option<(usize, usize)> {
    reference.group?;
    let first_number = |sequence: &Sequence| sequence.entries.iter().find_map(|entry| entry.number);
    let number = first_number(reference)?.max(first_number(other)?);
    let position = |sequence: &Sequence| sequence.entries.iter().position(|entry| entry.number == Some(number));
    let (own, other) = position(reference).zip(position(other))?;
    Some((own - own.min(other), other - own.min(other)))
}

/// `None` if no shift fits, or nothing tells several apart.
fn best_fit(reference: &Sequence, other: &Sequence) -> Option<Fit> {
    if let Some(firsts) = first_numbered_pair(reference, other) {
        return fit_at(reference, other, firsts);
    }
    let lengths = [reference.entries.len(), other.entries.len()];
    let least_overlap = (lengths[0].min(lengths[1]) / 2 + 1).min(JUDGED_PAIRS);
    let [later_reference, later_other] = lengths.map(|length| 1..=(length - least_overlap).min(LARGEST_SHIFT));
    let shifts = later_reference.map(|first| (first, 0)).chain(later_other.map(|first| (0, first)));
    let mut fits = Vec::from_iter(shifts.chain([(0, 0)]).filter_map(|firsts| fit_at(reference, other, firsts)));
    let least = fits.iter().map(|fit| fit.deviation).min()?;
    // The ends of collectives on hosts vary too much to overrule clocks that contradict nothing.
    fits.retain(|fit| fit.deviation <= CLEARLY_WORSE * least || (!reference.is_kernel && fit.allows(0)));
    if fits.iter().any(|fit| fit.allows(0)) {
        fits.retain(|fit| fit.allows(0));
        return fits.into_iter().min_by_key(|fit| fit.deviation);
    } else if fits.len() > 1 {
        fits.retain(|fit| fit.firsts == (0, 0) && lengths[0] == lengths[1]);
    }
    // Any two single collectives would fit.
    fits.pop().filter(|_| least_overlap > 1 || reference.group.is_some())
}

/// For each entry of the reference, the position of its partner among the other process's collectives.
fn partners(reference: &Sequence, other: &Sequence, fit: &Fit) -> Vec<Option<usize>> {
    let mut found = vec![None; reference.entries.len()];
    let mut next = fit.firsts;
    let mut offset = fit.offset;
    while let Some((own, partner)) = reference.entries.get(next.0).zip(other.entries.get(next.1)) {
        let offsets = own.overlapping_offsets(partner);
        if own.agrees_with(partner) && (offsets.start() - SLACK..=offsets.end() + SLACK).contains(&offset) {
            found[next.0] = Some(partner.position);
            // This follows a clock that drifts.
            offset = offset.max(*offsets.start()).min(*offsets.end());
            next = (next.0 + 1, next.1 + 1);
        } else if own.end < partner.end + offset {
            next.0 += 1;
        } else {
            next.1 += 1;
        }
    }
    found
}

/// The sequences of later processes that are in the reference's group. One that is named but does not fit has no fit.
/// `None` once the budget of shifts is spent.
fn take_peers(
    reference: &Sequence,
    later: &mut [Vec<Sequence>],
    budget: &mut usize,
) -> Option<Vec<(Sequence, Option<Fit>)>> {
    let alike = |other: &Sequence| (other.group, other.is_kernel) == (reference.group, reference.is_kernel);
    let shifts = |sequence: &Sequence| sequence.entries.len().min(LARGEST_SHIFT);
    let mut peers = Vec::new();
    for sequences in later {
        let costs = sequences.iter().map(|other| if alike(other) { shifts(reference) + shifts(other) } else { 1 });
        let left = budget.checked_sub(1 + costs.sum::<usize>());
        *budget = left.unwrap_or(0);
        left?;
        let candidates = sequences.iter().enumerate().filter(|(_, other)| alike(other));
        let fits = candidates.map(|(index, other)| (index, best_fit(reference, other)));
        let fits = fits.filter(|(_, fit)| fit.is_some() || reference.group.is_some());
        let best = fits.min_by_key(|(_, fit)| fit.as_ref().map(|fit| fit.deviation));
        peers.extend(best.map(|(index, fit)| (sequences.remove(index), fit)));
    }
    Some(peers)
}

struct ClockLink {
    reference: usize,
    other: usize,
    fit: Fit,
    /// The ends tell the offset well, and nothing says that the two share a host.
    trusts_ends: bool,
}

/// A clock is left alone, or moved as its peer's was, unless the collectives contradict that.
fn clock_offsets(order: &[usize], links: &[ClockLink], processes: usize) -> Vec<i64> {
    let mut links_of = vec![Vec::new(); processes];
    for link in links {
        links_of[link.reference].push((link, link.other, 1));
        links_of[link.other].push((link, link.reference, -1));
    }
    let mut offsets = vec![None; processes];
    for &root in order {
        offsets[root].get_or_insert(0);
        let mut reached = vec![root];
        while let Some(known) = reached.pop() {
            let base: i128 = offsets[known].unwrap_or(0);
            for (link, other, sign) in std::mem::take(&mut links_of[known]) {
                let stands = |offset: &i128| {
                    let relative = sign * (offset - base);
                    link.fit.allows(relative) && (!link.trusts_ends || (relative - link.fit.offset).abs() <= SLACK)
                };
                if offsets[other].is_none() {
                    offsets[other] = Some([0, base].into_iter().find(stands).unwrap_or(base + sign * link.fit.offset));
                    reached.push(other);
                }
            }
        }
    }
    offsets.into_iter().map(|offset| offset.and_then(|offset| offset.try_into().ok()).unwrap_or(0)).collect()
}

/// `order` lists the processes that have events, whatever the order of their files.
pub fn align(processes: &[Process], order: &[usize], anomalies: &mut Anomalies) -> Alignment {
    let mut parts = Vec::from_iter(processes.iter().map(|process| vec![None; process.collectives.len()]));
    let mut sequences = Vec::from_iter(order.iter().map(|&index| sequences_of(index, &processes[index])));
    sequences.retain(|own| !own.is_empty());
    let has_peers = sequences.len() > 1;
    let mut links = Vec::new();
    let mut instance = 0;
    let mut budget = SEARCHED_SHIFTS + SHIFTS_PER_COLLECTIVE * parts.iter().map(Vec::len).sum::<usize>();
    for first in 0..sequences.len() {
        for reference in std::mem::take(&mut sequences[first]) {
            if budget == 0 {
                break;
            }
            let peers = take_peers(&reference, &mut sequences[first + 1..], &mut budget).unwrap_or_default();
            let fitted = peers.into_iter().map(|(peer, fit)| Some((peer, fit?)));
            let Some(peers) = fitted.collect::<Option<Vec<_>>>().filter(|peers| !peers.is_empty()) else { continue };
            let found = Vec::from_iter(peers.iter().map(|(peer, fit)| partners(&reference, peer, fit)));
            for (index, entry) in reference.entries.iter().enumerate() {
                let members = peers.iter().zip(&found).map(|((peer, _), found)| Some((peer.process, found[index]?)));
                let Some(members) = members.collect::<Option<Vec<_>>>() else { continue };
                instance += 1;
                let part = CollectivePart { instance, members: members.len() as u32 + 1 };
                for (process, position) in members.into_iter().chain([(reference.process, entry.position)]) {
                    parts[process][position] = Some(part);
                }
            }
            let host = &processes[reference.process].info.host;
            links.extend(peers.into_iter().map(|(peer, fit)| {
                let shares_host = !host.is_empty() && *host == processes[peer.process].info.host;
                let trusts_ends = reference.is_kernel
                    && !shares_host
                    && fit.deviation <= SLACK
                    && reference.entries.len() >= ENOUGH_PAIRS;
                ClockLink { reference: reference.process, other: peer.process, fit, trusts_ends }
            }));
        }
    }
    for &process in order.iter().filter(|_| has_peers) {
        let unaligned = parts[process].iter().filter(|part| part.is_none()).count();
        anomalies.record(UNALIGNED, unaligned as u64, &processes[process].info.file, Place::WholeFile);
    }
    Alignment { parts, clock_offsets: clock_offsets(order, &links, processes.len()) }
}
