//! Finds times that cannot be right. A single one would otherwise set the length of the whole run.

use super::{Event, Profiles, TrackId, What};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use tracemill_model::limits::OPEN_THINGS;
use tracemill_model::{Anomaly, InputFile, Place};

const STRAY: Anomaly = Anomaly {
    kind: "implausible_time",
    advice: "An event lies very far from all others of its file, or lasts for over a year, and was left out. Profilers write such times for what they failed to measure.",
};
const OVERRUN: Anomaly = Anomaly {
    kind: "overrunning_command",
    advice: "A command is still running when several later ones of its stream have ended, which cannot be. It was cut where the next one starts. The profiler missed its end.",
};

const SECOND: i64 = 1_000_000_000;
const LONGEST_EVENT: i64 = 366 * 86_400 * SECOND;
/// An event is stray if it is this far from the rest, and many times as far as the rest is long. A time that was never set is
/// 0, so there less will do.
const FAR: i64 = 3600 * SECOND;
const FAR_FROM_ZERO: i64 = 60 * SECOND;
const TIMES_AS_FAR: i64 = 1000;
const BUCKET: i64 = 30 * SECOND;
/// A file that fills more is long by any measure.
const MOST_BUCKETS: usize = 1 << 16;
/// The commands of a stream overlap by microseconds at most.
pub const LONGEST_OVERLAP: i64 = 1_000_000;
const COVERED_COMMANDS: u32 = 2;

#[derive(Clone, Copy)]
struct Cluster {
    events: u64,
    first_start: i64,
    last_start: i64,
    last_end: i64,
}

impl Cluster {
    fn add(&mut self, other: Self) {
        self.events += other.events;
        self.first_start = self.first_start.min(other.first_start);
        self.last_start = self.last_start.max(other.last_start);
        self.last_end = self.last_end.max(other.last_end);
    }

    fn is_near(&self, other: &Self) -> bool {
        let gap = other.first_start.saturating_sub(self.last_end).max(self.first_start.saturating_sub(other.last_end));
        let far = if other.last_start == 0 { FAR_FROM_ZERO } else { FAR };
        gap <= far.max(self.last_end.saturating_sub(self.first_start).saturating_mul(TIMES_AS_FAR))
    }
}

/// Where in time the events of one file lie.
#[derive(Default)]
pub struct Spread {
    /// The bucket of the latest event is kept apart, since the next is nearly always in it too.
    latest: Option<(i64, Cluster)>,
    buckets: BTreeMap<i64, Cluster>,
    has_endless_event: bool,
}

fn is_endless(event: &Event) -> bool {
    event.end.saturating_sub(event.time) > LONGEST_EVENT
}

impl Spread {
    #[inline]
    pub fn note(&mut self, event: &Event) {
        if is_endless(event) {
            self.has_endless_event = true;
            return;
        }
        let own = Cluster { events: 1, first_start: event.time, last_start: event.time, last_end: event.end };
        let bucket = event.time.div_euclid(BUCKET);
        match &mut self.latest {
            Some((latest, cluster)) if *latest == bucket => cluster.add(own),
            _ => {
                self.put_latest_away();
                self.latest = Some((bucket, own));
            }
        }
    }

    fn put_latest_away(&mut self) {
        if let Some((bucket, own)) = self.latest.take().filter(|_| self.buckets.len() < MOST_BUCKETS) {
            self.buckets.entry(bucket).and_modify(|known| known.add(own)).or_insert(own);
        }
    }

    /// The starts that are plausible, unless all events are.
    fn plausible_starts(mut self) -> Option<RangeInclusive<i64>> {
        self.put_latest_away();
        let of_all = self.has_endless_event.then_some(i64::MIN..=i64::MAX);
        let clusters = Vec::from_iter(self.buckets.into_values());
        let Some(fullest) = (0..clusters.len()).max_by_key(|&index| clusters[index].events) else { return of_all };
        let mut body = clusters[fullest];
        let (mut first, mut last) = (fullest, fullest);
        loop {
            if first > 0 && body.is_near(&clusters[first - 1]) {
                first -= 1;
                body.add(clusters[first]);
            } else if clusters.get(last + 1).is_some_and(|next| body.is_near(next)) {
                last += 1;
                body.add(clusters[last]);
            } else {
                break;
            }
        }
        let mut strays = clusters[..first].iter().chain(&clusters[last + 1..]);
        let count: u64 = strays.clone().map(|stray| stray.events).sum();
        // A file may well be a few bursts of activity, hours apart.
        let are_few = count * 4 <= body.events || (count < body.events && strays.all(|stray| stray.last_start == 0));
        if count > 0 && are_few && clusters.len() < MOST_BUCKETS {
            Some(body.first_start..=body.last_start)
        } else {
            of_all
        }
    }
}

/// The command of a stream that reaches furthest so far.
struct Reach {
    position: u64,
    launch: u64,
    end: i64,
    next_start: Option<i64>,
    covered: u32,
}

impl Profiles {
    /// Call it once all events of a file are sorted.
    pub(super) fn repair_times(&mut self, file: &InputFile, first_process: usize) -> io::Result<()> {
        let plausible = std::mem::take(&mut self.spread).plausible_starts();
        let is_stray =
            |event: &Event| plausible.as_ref().is_some_and(|starts| is_endless(event) || !starts.contains(&event.time));
        // An arrow goes with either of its ends.
        let mut stray_arrows = FxHashSet::default();
        for index in (first_process..self.processes.len()).filter(|_| plausible.is_some()) {
            let mut events = self.read_events(index)?;
            while let Some(event) = events.pop()? {
                if let (What::Arrow { key, .. }, true) =
                    (event.what, is_stray(&event) && stray_arrows.len() < OPEN_THINGS)
                {
                    stray_arrows.insert(key);
                }
            }
        }
        for index in first_process..self.processes.len() {
            let process = &self.processes[index];
            let may_overrun = process.has_overlapping_commands && !process.is_own;
            if plausible.is_none() && !may_overrun {
                continue;
            }
            let has_offsets = process.has_offsets;
            let cuts = if may_overrun { self.find_overruns(index, is_stray)? } else { FxHashMap::default() };
            if plausible.is_none() && cuts.is_empty() {
                continue;
            }
            let mut events = self.take_events(index)?;
            while let Some(mut event) = events.pop()? {
                let place = if has_offsets { Place::Byte(event.position) } else { Place::WholeFile };
                if matches!(event.what, What::Arrow { key, .. } if stray_arrows.contains(&key)) {
                    continue;
                } else if is_stray(&event) {
                    self.leave_out(index, &event);
                    self.count(STRAY, file, place);
                    continue;
                }
                if let Some(&end) = cuts.get(&event.position).filter(|_| matches!(event.what, What::Command(_))) {
                    event.end = end;
                    self.count(OVERRUN, file, place);
                }
                self.store(event);
            }
        }
        Ok(())
    }

    /// By the position of each such command, where it must have ended. Only a command with a launch is known to be on a
    /// stream that keeps order.
    fn find_overruns(&mut self, process: usize, is_stray: impl Fn(&Event) -> bool) -> io::Result<FxHashMap<u64, i64>> {
        let mut events = self.read_events(process)?;
        let mut reaches = FxHashMap::<TrackId, Reach>::default();
        let mut cuts = FxHashMap::default();
        while let Some(event) = events.pop()? {
            let What::Command(command) = event.what else { continue };
            let Some(launch) = command.launch.filter(|_| !is_stray(&event)) else { continue };
            let own = Reach { position: event.position, launch, end: event.end, next_start: None, covered: 0 };
            let Some(reach) = reaches.get_mut(&event.track).filter(|reach| reach.end > event.end) else {
                reaches.insert(event.track, own);
                continue;
            };
            if reach.launch != launch && event.end.saturating_add(LONGEST_OVERLAP) < reach.end {
                let next_start = *reach.next_start.get_or_insert(event.time);
                reach.covered += 1;
                if reach.covered == COVERED_COMMANDS {
                    cuts.insert(reach.position, next_start);
                    self.limit(cuts.len(), OPEN_THINGS, "overrunning commands");
                    *reach = own;
                }
            }
        }
        Ok(cuts)
    }
}
