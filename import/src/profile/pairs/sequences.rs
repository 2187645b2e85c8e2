//! Finds which entries of two sequences belong together.
//!
//! Ranks begin to record at different points, so the k-th collective of one is not the k-th of another, and their clocks
//! may be hours apart, so the nearest in time is not either. Instead the two sequences are slid along each other:
//!
//! ```text
//! reference   [──a──]  [─b─]    [───c───]  [d]        At the right shift the operations agree, one offset of the clock
//! other                [─b─]      [──c──]  [d] [─e─]  makes every pair overlap, and the ends differ by the same amount.
//! ```
//!
//! The offset only serves to find the pairs. Repairing the clocks is left to the timeline.

use std::ops::RangeInclusive;
use tracemill_sdk::Operation;

/// By how much two parts of a collective may seem to miss each other, in nanoseconds.
const SLACK: i128 = 50_000;
/// That is 250 ppm, which is more than any working clock drifts.
const NANOS_PER_NANO_OF_DRIFT: i128 = 4000;
const LARGEST_SHIFT: usize = 4096;
/// A shift is judged on this many pairs, and must hold for the lesser number of them.
const JUDGED_PAIRS: usize = 64;
const ENOUGH_PAIRS: usize = 16;
/// Another shift is a rival unless its ends vary this many times as much.
const CLEARLY_WORSE: i128 = 2;
/// Kernels that are one collective end together, to within this time or this fraction of their length.
const KERNELS_END_WITHIN: i128 = 200_000;
const FRACTION_OF_LENGTH: i128 = 4;

pub struct Entry {
    /// Its place in the list that the sequence was made from.
    pub position: usize,
    pub time: i128,
    pub end: i128,
    pub operation: Operation,
    /// It may end before its partner starts, as the root of a broadcast does.
    pub may_leave_early: bool,
    pub size: Option<u64>,
    pub number: Option<u64>,
}

impl Entry {
    fn agrees_with(&self, other: &Self) -> bool {
        let agree = |own: Option<u64>, other: Option<u64>| own.zip(other).is_none_or(|(own, other)| own == other);
        self.operation == other.operation && agree(self.size, other.size) && agree(self.number, other.number)
    }

    /// The offsets of the other's clock at which the two overlap.
    fn overlapping_offsets(&self, other: &Self) -> RangeInclusive<i128> {
        if self.may_leave_early { ANY_OFFSET } else { self.time - other.end..=self.end - other.time }
    }
}

const ANY_OFFSET: RangeInclusive<i128> = i128::MIN / 2..=i128::MAX / 2;

/// How the ends of partners lie to each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    /// The kernels of a collective.
    Together,
    /// The kernels of messages, which may have other peers to wait for.
    MostlyTogether,
    /// What the threads of hosts do.
    Scattered,
}

pub struct Sequence {
    /// The trace says that it belongs with the sequences that it is compared with.
    pub is_named: bool,
    pub ends: Ends,
    /// In order of their starts. There is at least one.
    pub entries: Vec<Entry>,
}

impl Sequence {
    /// How many shifts a comparison tries on its account.
    pub fn shifts(&self) -> usize {
        self.entries.len().min(LARGEST_SHIFT)
    }
}

/// How another sequence lies against a reference.
pub struct Fit {
    /// The median difference of their ends, and the mean distance of the differences from that or from each other.
    pub difference: i128,
    pub deviation: i128,
    /// The offsets of the other's clock that make all pairs overlap, as of a time on the reference's.
    possible: RangeInclusive<i128>,
    judged_until: i128,
    first_pair: Pair,
}

/// Positions in the two sequences.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pair {
    reference: usize,
    other: usize,
}

impl Fit {
    pub fn allows(&self, offset: i128) -> bool {
        (self.possible.start() - SLACK..=self.possible.end() + SLACK).contains(&offset)
    }
}

/// The offsets that were possible some time ago and that a new pair allows too, or `None` if there are none. The clocks may
/// have drifted meanwhile.
fn narrowed(
    possible: &RangeInclusive<i128>,
    elapsed: i128,
    allowed: RangeInclusive<i128>,
) -> Option<RangeInclusive<i128>> {
    let drift = elapsed.abs() / NANOS_PER_NANO_OF_DRIFT;
    let start = (possible.start() - drift).max(*allowed.start());
    let end = (possible.end() + drift).min(*allowed.end());
    (start <= end + SLACK).then_some(start..=end)
}

fn fit_at(reference: &Sequence, other: &Sequence, first_pair: Pair) -> Option<Fit> {
    let pairs = reference.entries[first_pair.reference..].iter().zip(&other.entries[first_pair.other..]);
    let needed = pairs.len().min(ENOUGH_PAIRS);
    let mut possible = ANY_OFFSET;
    let mut differences = Vec::new();
    let mut distances = Vec::new();
    let mut length = 0;
    let mut previous_end = None;
    for (own, other) in pairs.take(JUDGED_PAIRS) {
        let narrowed = narrowed(&possible, own.end - previous_end.unwrap_or(own.end), own.overlapping_offsets(other));
        let Some(narrowed) = narrowed.filter(|_| own.agrees_with(other)) else { break };
        possible = narrowed;
        previous_end = Some(own.end);
        if own.may_leave_early {
            distances.push((own.end - other.end).abs());
        } else {
            differences.push(own.end - other.end);
            length += (own.end - own.time).min(other.end - other.time);
        }
    }
    let judged_until = previous_end?;
    if differences.len() + distances.len() < needed {
        return None;
    } else if differences.is_empty() {
        // Nothing here tells how the clocks differ, so they are trusted, and the nearest ends are the likeliest.
        let deviation = distances.iter().sum::<i128>() / distances.len().max(1) as i128;
        return Some(Fit { difference: 0, deviation, possible, judged_until, first_pair });
    }
    // From one pair to the next, drift adds next to nothing.
    let steps = differences.windows(2).map(|two| (two[1] - two[0]).abs());
    let mean_step = steps.sum::<i128>() / (differences.len() as i128 - 1).max(1);
    differences.sort_unstable();
    let count = differences.len() as i128;
    let difference = differences[differences.len() / 2];
    let spread = differences.iter().map(|own| (own - difference).abs()).sum::<i128>() / count;
    let deviation = if reference.ends == Ends::Scattered { spread } else { spread.min(mean_step) };
    let is_close = deviation <= KERNELS_END_WITHIN.max(length / count / FRACTION_OF_LENGTH);
    (is_close || reference.ends != Ends::Together).then_some(Fit {
        difference,
        deviation,
        possible,
        judged_until,
        first_pair,
    })
}

/// The first pair of a named group that have the same number.
fn first_numbered_pair(reference: &Sequence, other: &Sequence) -> Option<Pair> {
    let first_number = |sequence: &Sequence| sequence.entries.iter().find_map(|entry| entry.number);
    let number = first_number(reference)?.max(first_number(other)?);
    let position = |sequence: &Sequence| sequence.entries.iter().position(|entry| entry.number == Some(number));
    let (own, other) = position(reference).zip(position(other))?;
    let before = own.min(other);
    reference.is_named.then_some(Pair { reference: own - before, other: other - before })
}

/// The fit of two sequences of one length as they stand, if the clocks allow it.
pub fn unshifted_fit(reference: &Sequence, other: &Sequence) -> Option<Fit> {
    let is_whole = reference.entries.len() == other.entries.len();
    fit_at(reference, other, Pair::default()).filter(|fit| is_whole && fit.allows(0))
}

/// `None` if no shift fits, or nothing tells several apart.
pub fn best_fit(reference: &Sequence, other: &Sequence) -> Option<Fit> {
    if let Some(first_pair) = first_numbered_pair(reference, other) {
        return fit_at(reference, other, first_pair);
    }
    let lengths = [reference.entries.len(), other.entries.len()];
    let least_overlap = (lengths[0].min(lengths[1]) / 2 + 1).min(JUDGED_PAIRS);
    let [later_reference, later_other] = lengths.map(|length| 1..=(length - least_overlap).min(LARGEST_SHIFT));
    let shifts = later_reference.map(|reference| Pair { reference, other: 0 });
    let shifts = shifts.chain(later_other.map(|other| Pair { reference: 0, other })).chain([Pair::default()]);
    let mut fits = Vec::from_iter(shifts.filter_map(|first_pair| fit_at(reference, other, first_pair)));
    let least = fits.iter().map(|fit| fit.deviation).min()?;
    // The ends of collectives on hosts vary too much to overrule clocks that contradict nothing.
    fits.retain(|fit| fit.deviation <= CLEARLY_WORSE * least || (reference.ends == Ends::Scattered && fit.allows(0)));
    if fits.iter().any(|fit| fit.allows(0)) {
        fits.retain(|fit| fit.allows(0));
        return fits.into_iter().min_by_key(|fit| fit.deviation);
    } else if fits.len() > 1 {
        fits.retain(|fit| fit.first_pair == Pair::default() && lengths[0] == lengths[1]);
    }
    // Any two single collectives would fit.
    fits.pop().filter(|_| least_overlap > 1 || reference.is_named)
}

/// For each entry of the reference, the position of its partner, if it has one.
pub fn partners(reference: &Sequence, other: &Sequence, fit: &Fit) -> Vec<Option<usize>> {
    let mut found = vec![None; reference.entries.len()];
    let mut next = fit.first_pair;
    let mut possible = fit.possible.clone();
    let mut known_at = fit.judged_until;
    while let Some((own, partner)) = reference.entries.get(next.reference).zip(other.entries.get(next.other)) {
        let offset = fit.difference.max(*possible.start()).min(*possible.end());
        let narrowed = narrowed(&possible, own.end - known_at, own.overlapping_offsets(partner));
        if let Some(narrowed) = narrowed.filter(|_| own.agrees_with(partner)) {
            found[next.reference] = Some(partner.position);
            possible = narrowed;
            known_at = own.end;
            next.reference += 1;
            next.other += 1;
        } else if own.end < partner.end + offset {
            next.reference += 1;
        } else {
            next.other += 1;
        }
    }
    found
}
