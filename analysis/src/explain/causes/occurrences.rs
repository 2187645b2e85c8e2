//! The worst occurrence of each cause, and a thread that waited for it then.
//!
//! ```text
//! late       ──┬── a ──── cause ── b ──┤     The steps are read backwards. A wait is handed to its releaser,
//! waiter       └── a ── b ═════ wait ══┤     whose time in a cause since it last waited itself is one occurrence.
//! ```
//!
//! An occurrence counts for its own length or for that of the wait, whichever is less.
//!
//! A host that makes its GPU late to a collective ends no wait of another rank itself. For such a cause, the longest stretch that
//! the worst culprit spent in it stands in.

use super::pools::Pools;
use super::steps::{Release, Step, Steps};
use super::what_if::Removal;
use crate::explain::Findings;
use crate::explain::items::ItemId;
use crate::explain::result::{Cause, Harm, Occurrence, Who};
use rustc_hash::FxHashSet;
use std::io;
use std::ops::Range;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Nanos, PerLocation};

#[derive(Clone, Copy)]
struct Wait {
    /// `None` for an idle core, or a thread that did not exist yet.
    waiter: Option<Location>,
    length: Nanos,
    /// Only what ran during a wait for a lock is to blame for it.
    is_for_holder: bool,
}

/// A thread's time in one cause before one wait.
struct Candidate {
    cause: usize,
    time: Nanos,
    during: Range<Nanos>,
    /// Samples do not tell where in the stretch that time lies.
    is_sampled: bool,
}

#[derive(Default)]
struct Thread {
    began: Nanos,
    /// Where the step that is read ends.
    now: Nanos,
    /// The next wait that it ends, and when.
    releases: Option<(Wait, Nanos)>,
    candidates: Vec<Candidate>,
    /// The cause of the step that was read last, and when its unbroken stretch ends.
    stretch: Option<(usize, Nanos)>,
}

struct Search<'a> {
    catalog: &'a Catalog,
    /// By item, the cause that it is part of if its location is a culprit: for those who are held up, and for other waiters.
    holding: Vec<Option<usize>>,
    lateness: Vec<Option<usize>>,
    causes: &'a mut [Cause],
    /// By cause, what its worst occurrence so far counts for.
    worst: Vec<Nanos>,
    /// By cause, its longest stretch on one thread with no other cause in between.
    longest: Vec<Option<(Location, Range<Nanos>)>>,
}

/// `removals` has the paths of each cause.
pub fn find(
    catalog: &Catalog,
    findings: &Findings,
    steps: &mut Steps,
    pools: &Pools,
    causes: &mut [Cause],
    removals: &[Removal],
) -> io::Result<()> {
    let [holding, lateness] = [Harm::IdleDevice, Harm::LateToCollective]
        .map(|harm| causes_of_items(catalog, findings, causes, removals, harm));
    let mut search =
        Search { catalog, holding, lateness, worst: vec![0; causes.len()], longest: vec![None; causes.len()], causes };
    let mut threads = PerLocation::<Thread>::default();
    for track in &findings.tracks {
        *threads.of(track.location) = Thread { began: track.life.start, now: track.life.end, ..Thread::default() };
    }
    let mut slots = vec![None::<Wait>; steps.slot_count()];
    let cores = steps.cores;
    steps.journal.read_backwards(|entry| {
        let location = Location(entry.location);
        let thread = threads.of(location);
        let mut hand_on = |slot: u32, wait: Wait| {
            let longest = &mut slots[slot as usize];
            *longest = longest.filter(|other| other.length > wait.length).or(Some(wait));
        };
        match Step::decode(entry) {
            Step::Run { item, time, samples, .. } => {
                search.add(thread, item, time, samples > 0);
                search.extend_stretch(location, thread, item, time);
                thread.now = thread.now.saturating_sub(time);
            }
            Step::RunPooled { group, time } => {
                if let Some(item) = pools.item_without_samples(group) {
                    search.add(thread, item, time, false);
                    search.extend_stretch(location, thread, item, time);
                }
                thread.now = thread.now.saturating_sub(time);
            }
            Step::Sample { item, pool } => search.add(thread, item, pools.weight(pool) as Nanos, true),
            Step::Mark { slot, .. } => {
                slots[slot as usize].take().into_iter().for_each(|wait| search.release(location, thread, wait));
            }
            Step::Starts { core, idle, .. } if (core as usize) < cores => {
                search.release(location, thread, Wait { waiter: None, length: idle, is_for_holder: false });
            }
            Step::Charge { slot, waited } if cores == 0 => {
                hand_on(slot, Wait { waiter: None, length: waited, is_for_holder: false });
            }
            // A core that waited for a new thread waited for its creator.
            Step::Restart { slot } => thread.releases.into_iter().for_each(|(wait, _)| hand_on(slot, wait)),
            Step::Resume { slot, release, waited } => {
                let is_for_holder = matches!(release, Release::Holder);
                match (release, thread.releases) {
                    // Whoever waited for this thread waited for its releaser too.
                    (Release::Uncounted, Some((wait, end))) => {
                        let later = if wait.is_for_holder { end - thread.now } else { 0 };
                        hand_on(slot, Wait { length: wait.length.saturating_sub(later), ..wait });
                    }
                    (Release::Uncounted, _) => {}
                    _ => hand_on(slot, Wait { waiter: Some(location), length: waited, is_for_holder }),
                }
                search.close(location, thread);
                thread.now = thread.now.saturating_sub(waited);
            }
            Step::Depend { .. }
            | Step::Count { .. }
            | Step::Ready { .. }
            | Step::Charge { .. }
            | Step::Starts { .. }
            | Step::Stops { .. } => {}
        }
    })?;
    for track in &findings.tracks {
        search.close(track.location, threads.of(track.location));
    }
    for cause in 0..search.causes.len() {
        if let Some((late, time)) = search.longest[cause].take().filter(|_| search.worst[cause] == 0) {
            search.offer(cause, 1, late, None, time);
        }
    }
    Ok(())
}

/// Of the causes that do this harm, or no particular one.
fn causes_of_items(
    catalog: &Catalog,
    findings: &Findings,
    causes: &[Cause],
    removals: &[Removal],
    harm: Harm,
) -> Vec<Option<usize>> {
    let mut of_path = vec![None; catalog.paths.len()];
    let mut culprits = FxHashSet::default();
    for (index, cause) in causes.iter().enumerate().filter(|(_, cause)| cause.harm.is_none_or(|own| own == harm)) {
        removals[index].paths.iter().for_each(|path| of_path[path.index()] = Some(index));
        culprits.extend(cause.culprits.iter().map(|(who, _)| (index, who.location)));
    }
    let items = findings.items.all.iter();
    items.map(|item| of_path[item.path.index()].filter(|&cause| culprits.contains(&(cause, item.location)))).collect()
}

impl Search<'_> {
    /// Takes a step that ends at the thread's `now`.
    fn add(&mut self, thread: &mut Thread, item: ItemId, time: Nanos, is_sampled: bool) {
        let Some((wait, end)) = thread.releases else { return };
        let causes = if wait.is_for_holder { &self.holding } else { &self.lateness };
        let Some(cause) = causes[item as usize] else { return };
        let mut during = thread.now.saturating_sub(time)..thread.now;
        if wait.is_for_holder {
            during.start = during.start.max(end.saturating_sub(wait.length));
        }
        let time = during.end.saturating_sub(during.start);
        match thread.candidates.iter_mut().find(|candidate| candidate.cause == cause) {
            _ if time == 0 => {}
            Some(candidate) => {
                candidate.time = candidate.time.saturating_add(time);
                candidate.during.start = during.start;
                candidate.is_sampled |= is_sampled;
            }
            None => thread.candidates.push(Candidate { cause, time, during, is_sampled }),
        }
    }

    /// Takes a step that ends at the thread's `now` too.
    fn extend_stretch(&mut self, location: Location, thread: &mut Thread, item: ItemId, time: Nanos) {
        let earlier = thread.stretch.take();
        let is_worst = |&cause: &usize| self.causes[cause].culprits[0].0.process == self.catalog[location].process;
        let Some(cause) = self.lateness[item as usize].filter(is_worst) else { return };
        let end = earlier.filter(|&(other, _)| other == cause).map_or(thread.now, |(_, end)| end);
        thread.stretch = Some((cause, end));
        let start = thread.now.saturating_sub(time);
        if self.longest[cause].as_ref().is_none_or(|(_, longest)| longest.end - longest.start < end - start) {
            self.longest[cause] = Some((location, start..end));
        }
    }

    /// The thread ends a wait at its `now`.
    fn release(&mut self, location: Location, thread: &mut Thread, wait: Wait) {
        let outlasts = |(later, end): (Wait, Nanos)| later.length > wait.length + (end - thread.now);
        if !thread.releases.is_some_and(outlasts) {
            self.close(location, thread);
            thread.releases = Some((wait, thread.now));
        }
    }

    /// Ends the stretch before a wait.
    fn close(&mut self, location: Location, thread: &mut Thread) {
        let Some((wait, end)) = thread.releases.take() else { return };
        let wait_start = end.saturating_sub(wait.length);
        for Candidate { cause, time, during, is_sampled } in thread.candidates.drain(..) {
            let start = if is_sampled && !wait.is_for_holder { thread.now } else { during.start };
            self.offer(
                cause,
                time.min(end - start).min(wait.length),
                location,
                wait.waiter,
                start.min(wait_start).max(thread.began).min(end)..end,
            );
        }
    }

    fn offer(&mut self, cause: usize, weight: Nanos, late: Location, waiter: Option<Location>, time: Range<Nanos>) {
        if weight > 0 && weight >= self.worst[cause] {
            self.worst[cause] = weight;
            let who = |location| Who::new(self.catalog, location);
            let path = Some(self.causes[cause].path.clone()).filter(|_| self.causes[cause].is_named);
            self.causes[cause].worst = Some(Occurrence { path, late: who(late), waiter: waiter.map(who), time });
        }
    }
}
