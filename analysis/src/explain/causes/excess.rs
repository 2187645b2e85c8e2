//! What made each releaser late: its critical path, less that of the thread that waited for it.
//!
//! ```text
//! releaser   ── common ──┬── a 30 ──── b 30 ──┤         +1 on a 30 and b 30
//! waiter                 └── a 10 ── b 30 ═══ wait      -1 on a 10 and b 30: the excess is a 20
//! ```
//!
//! The steps are read backwards. A wait puts +1 on its releaser and -1 on its waiter, and each passes
//! its count on to whoever released it earlier. Where the two paths meet, the counts cancel. So no
//! path is ever stored, and all the waiters of a barrier cost one visit to its releaser.
//!
//! An idle core is a waiter too: +1 on the thread that takes it, and -1 on the one that left it.

use super::Pools;
use super::steps::{Brevity, Release, Step, Steps};
use crate::explain::items::{ItemId, Items, UNATTRIBUTED};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::io;
use tracemill_model::{PathId, slot};
use tracemill_sdk::{Location, Nanos, PerLocation};

/// The waits of one site that a stretch came before: how many more as a releaser's than as a waiter's, and their time.
#[derive(Clone, Copy)]
struct Count {
    site: PathId,
    waits: i64,
    waited: i64,
}

/// Sorted by site. One that has cancelled in full is dropped.
#[derive(Clone, Default)]
struct Counts(Vec<Count>);

impl Counts {
    fn add(&mut self, site: PathId, waits: i64, each: Nanos) {
        self.merge(Count { site, waits, waited: waits.wrapping_mul(each as i64) });
    }

    #[inline(always)]
    fn merge(&mut self, more: Count) {
        match self.0.binary_search_by_key(&more.site, |count| count.site) {
            Ok(index) => {
                let count = &mut self.0[index];
                count.waits += more.waits;
                count.waited = count.waited.wrapping_add(more.waited);
                if (count.waits, count.waited) == (0, 0) {
                    self.0.remove(index);
                }
            }
            Err(index) => self.0.insert(index, more),
        }
    }

    fn take_from(&mut self, other: &mut Self) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, other);
        }
        other.0.drain(..).for_each(|count| self.merge(count));
    }
}

/// Of one call path at one site, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Excess {
    pub time: f64,
    /// Its time on the releasers' side alone. That is no more than the excess if the waiters never ran it.
    pub gross: f64,
    /// From sampling. It is 0 for recorded states.
    pub variance: f64,
    /// The same excess in samples, which count time on a core.
    pub samples: f64,
}

impl Excess {
    pub fn add(&mut self, other: &Self) {
        self.time += other.time;
        self.gross += other.gross;
        self.variance += other.variance;
        self.samples += other.samples;
    }
}

/// What one item did, over all sites.
#[derive(Clone, Copy, Default)]
pub struct Runs {
    /// All its time and its samples.
    pub time: f64,
    pub samples: u64,
    /// Its time before others' waits, once for each of them, and how many waits those were.
    pub as_releaser: f64,
    pub releases: f64,
    pub as_waiter: f64,
    last_stretch: u64,
}

#[derive(Default)]
struct Thread {
    counts: Counts,
    /// That of a wait whose own path does not run through the commands before it.
    queued: Counts,
    /// Changes when the counts do.
    stretch: u64,
}

#[derive(Clone, Copy, Default)]
struct Core {
    /// That of the spell of idleness which is being read. Only the spell's end knows it.
    site: Option<PathId>,
    /// The thread that took it has had its +1, and the one that left it is yet to get its -1.
    is_compared: bool,
    idle: Nanos,
}

#[derive(Default)]
pub struct Excesses {
    /// By call path plus one, and at 0 for what is unattributed. Each list is sorted by site.
    by_path: Vec<Vec<(PathId, Excess)>>,
    /// By site. However long a stretch is, it cannot account for more than the waits that it came before.
    pub most_unattributed: FxHashMap<PathId, f64>,
    /// By site and item, at the sites where devices or whole processes waited.
    pub of_crews: FxHashMap<(PathId, ItemId), f64>,
    sites_of_crews: FxHashSet<PathId>,
    pub waited_at: FxHashMap<PathId, Nanos>,
    /// By item.
    pub runs: Vec<Runs>,
}

pub fn sum(steps: &mut Steps, items: &Items, pools: &Pools) -> io::Result<Excesses> {
    let mut found = Excesses { runs: vec![Runs::default(); items.all.len()], ..Excesses::default() };
    found.sites_of_crews = steps.sites_of_crews.clone();
    let mut threads = PerLocation::<Thread>::default();
    let mut slots = vec![Counts::default(); steps.slot_count()];
    let mut cores = vec![Core::default(); steps.cores];
    steps.journal.read_backwards(|entry| {
        let thread = threads.of(Location(entry.location));
        match Step::decode(entry) {
            Step::Run { item, time, samples, visits } => {
                found.add(items, thread, item, time as f64, samples, visits);
            }
            Step::RunPooled { group, time } => {
                if let Some(item) = pools.item_without_samples(group) {
                    found.add(items, thread, item, time as f64, 0, 0);
                }
            }
            Step::Sample { item, pool } => found.add(items, thread, item, pools.weight(pool), 1, 1),
            Step::Mark { slot, .. } if slots[slot as usize].0.is_empty() => {}
            Step::Mark { slot, .. } => {
                thread.stretch += u64::from(slots[slot as usize].0.iter().any(|count| count.waits != 0));
                thread.counts.take_from(&mut slots[slot as usize]);
            }
            Step::Depend { .. } | Step::Count { .. } => {}
            Step::Ready { slot } => slots[slot as usize].take_from(&mut thread.queued),
            Step::Restart { slot } => slots[slot as usize].take_from(&mut thread.counts),
            Step::Starts { core, idle, brevity } => {
                if let Some(core) = cores.get_mut(core as usize) {
                    let site = *core.site.get_or_insert(brevity.site());
                    found.add_wait(site, idle);
                    core.is_compared = site != Brevity::UNEXPLAINED.site();
                    if core.is_compared {
                        core.idle = idle;
                        thread.counts.add(site, 1, idle);
                        thread.stretch += 1;
                    }
                }
            }
            Step::Stops { core, resumes_spell } => {
                if let Some(core) = cores.get_mut(core as usize) {
                    if let Some(site) = core.site.filter(|_| core.is_compared) {
                        thread.counts.add(site, -1, core.idle);
                        thread.stretch += 1;
                    }
                    *core = Core { site: core.site.filter(|_| resumes_spell), ..Core::default() };
                }
            }
            Step::Charge { .. } if !cores.is_empty() => {}
            Step::Charge { slot, waited } => {
                slots[slot as usize].add(PathId::ROOT, 1, waited);
                found.add_wait(PathId::ROOT, waited);
            }
            Step::Resume { slot, release, waited } => {
                let releaser = &mut slots[slot as usize];
                releaser.take_from(&mut thread.counts);
                match release {
                    Release::Holder | Release::Uncounted => {}
                    Release::Queued(site) => {
                        releaser.add(site, 1, waited);
                        thread.queued.add(site, -1, waited);
                        found.add_wait(site, waited);
                    }
                    Release::Peer(site) => {
                        releaser.add(site, 1, waited);
                        thread.counts.add(site, -1, waited);
                        found.add_wait(site, waited);
                    }
                }
                thread.stretch += 1;
            }
        }
    })?;
    Ok(found)
}

impl Excesses {
    /// By site and call path; `None` is what is unattributed.
    pub fn by_site(&self) -> BTreeMap<PathId, BTreeMap<Option<PathId>, Excess>> {
        let mut by_site = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (at_sites, position) in self.by_path.iter().zip(0u32..) {
            for &(site, excess) in at_sites {
                by_site.entry(site).or_default().insert(position.checked_sub(1).map(PathId), excess);
            }
        }
        by_site
    }

    fn add_wait(&mut self, site: PathId, waited: Nanos) {
        let sum = self.waited_at.entry(site).or_default();
        *sum = sum.saturating_add(waited);
    }

    #[inline]
    fn add(&mut self, items: &Items, thread: &Thread, item: ItemId, time: f64, samples: u32, visits: u32) {
        let runs = &mut self.runs[item as usize];
        runs.time += time;
        runs.samples += u64::from(samples);
        let is_new_stretch = std::mem::replace(&mut runs.last_stretch, thread.stretch) != thread.stretch;
        let position = if item == UNATTRIBUTED { 0 } else { items.all[item as usize].path.index() + 1 };
        let at_sites = slot(&mut self.by_path, position);
        let mut index = 0;
        for &Count { site, waits, waited } in thread.counts.0.iter().filter(|count| count.waits != 0) {
            let count = waits as f64;
            if item == UNATTRIBUTED && waits > 0 {
                *self.most_unattributed.entry(site).or_default() += (count * time).min(waited.unsigned_abs() as f64);
            }
            // Both lists are sorted by site, so each search goes on from the one before.
            while at_sites.get(index).is_some_and(|&(other, _)| other < site) {
                index += 1;
            }
            if at_sites.get(index).is_none_or(|&(other, _)| other != site) {
                at_sites.insert(index, (site, Excess::default()));
            }
            let (_, excess) = &mut at_sites[index];
            excess.time += count * time;
            if !self.sites_of_crews.is_empty() && self.sites_of_crews.contains(&site) {
                *self.of_crews.entry((site, item)).or_default() += count * time;
            }
            if samples > 0 {
                // Each series of samples may be one too long or too short.
                excess.variance += (count * time / f64::from(samples)).powi(2) * f64::from(visits);
                excess.samples += count * f64::from(samples);
            }
            if count > 0.0 {
                excess.gross += count * time;
                runs.as_releaser += count * time;
                runs.releases += if is_new_stretch { count } else { 0.0 };
            } else {
                runs.as_waiter -= count * time;
            }
        }
    }
}
