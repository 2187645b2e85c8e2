//! Time in which a thread does no work, and waits for nobody that a fact names: it sleeps, polls, spins or is blocked.
//!
//! A *stall* is such a time that no state marks, and that samples have found. It lasts until the thread is next heard of.
//!
//! A spin between two events may be shorter than the samples' period. So a sample speaks for every stretch that follows the
//! same event, until the next sample falls in one of those.

use super::Sweep;
use super::cores::LAST_TO_STOP;
use super::threads::{Frame, TimeClass};
use crate::explain::causes::{Mark, Release};
use crate::explain::items::{ItemId, UNATTRIBUTED};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_model::{Catalog, Kind, Link, PathId, Record, WaitKind};
use tracemill_sdk::{Class, Location, Nanos};

/// A thread that works for less than this share of the wait after it is no worker.
const WAITERS_WORK: f64 = 0.05;

/// What a thread did before it last stopped being busy.
#[derive(Clone, Copy, Default)]
pub struct Stop {
    time: Nanos,
    after_work: Nanos,
    /// It sleeps. The stop before was a sleep too, and it has woken no worker since.
    is_sleep: bool,
    follows_sleep: bool,
}

#[derive(Default)]
pub struct Rests {
    /// Some thread has stalled or spun. Until then, no record has to be looked at for that.
    pub has_stalls: bool,
    /// By path, whether it has a state of the class `wait`.
    has_wait: Vec<bool>,
    /// The paths that end in such a state, by their caller and its name.
    waits: FxHashMap<(PathId, Arc<str>), PathId>,
    latest_sleeper: Option<Location>,
    /// The stretches whose latest sample was spinning, and where.
    spinning: FxHashMap<Stretch, PathId>,
}

/// What a thread does after it has entered a frame, or left it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stretch {
    pub frame: ItemId,
    pub has_left: bool,
}

impl Rests {
    fn learn_paths(&mut self, catalog: &Catalog) {
        for info in &catalog.paths[self.has_wait.len()..] {
            let wait = info.state.map(|state| &catalog[state]).filter(|state| state.class == Class::Wait);
            if let Some(wait) = wait {
                self.waits.entry((info.parent, wait.name.clone())).or_insert(PathId(self.has_wait.len() as u32));
            }
            self.has_wait.push(wait.is_some() || self.has_wait.get(info.parent.index()) == Some(&true));
        }
    }

    fn has_wait(&mut self, catalog: &Catalog, path: PathId) -> bool {
        self.learn_paths(catalog);
        self.has_wait[path.index()]
    }
}

impl Sweep {
    /// For a sleep that the thread is about to enter.
    pub(super) fn note_sleep(&mut self, catalog: &Catalog, location: Location, path: PathId) {
        self.rests.learn_paths(catalog);
        let call = catalog[path].state.map(|state| (catalog[path].parent, catalog[state].name.clone()));
        if call.and_then(|call| self.rests.waits.get(&call)).is_some_and(|&wait| self.items.has(location, wait)) {
            let item = self.items.id(location, path);
            self.items.get(item).is_time_out = true;
        }
    }

    /// Whether a sample found the thread in a spin loop, or in a function that the user has called a wait.
    pub(super) fn is_waiting_sample(&mut self, catalog: &Catalog, location: Location, path: PathId) -> bool {
        let is_in_state = |frame: &Frame| self.items.all[frame.item as usize].path;
        let thread = &self.threads[location.index()];
        let Some(frame) = thread.stack.iter().rev().nth(usize::from(thread.is_stalled)).map(is_in_state) else {
            return false;
        };
        self.rests.has_wait(catalog, path) && !self.rests.has_wait(catalog, frame)
    }

    /// `spin` is the sample's path, if it was a wait.
    pub(super) fn note_sample(&mut self, location: Location, spin: Option<PathId>) {
        let thread = &mut self.threads[location.index()];
        match spin {
            Some(path) => {
                thread.has_spun = true;
                self.activity.polling_samples += 1;
                self.rests.spinning.insert(thread.stretch, path);
                self.begin_stall(location, path, WaitKind::Polling);
            }
            None if thread.has_spun => _ = self.rests.spinning.remove(&thread.stretch),
            None => {}
        }
    }

    /// After a record of a thread that has been found spinning.
    #[inline(never)]
    pub(super) fn resume_spin(&mut self, location: Location) {
        if let Some(&path) = self.rests.spinning.get(&self.threads[location.index()].stretch) {
            self.begin_stall(location, path, WaitKind::Polling);
        }
    }

    pub(super) fn begin_stall(&mut self, location: Location, path: PathId, kind: WaitKind) {
        self.rests.has_stalls = true;
        let thread = &self.threads[location.index()];
        let seems_to_work = matches!(thread.time_class(), Some(TimeClass::Useful | TimeClass::Untraced));
        if seems_to_work && thread.may_be_busy && thread.waiting.is_none() {
            self.activity.has_loose_waits = true;
            self.change(location, PathId::ROOT, |sweep| {
                sweep.push(location, [path; 2], TimeClass::Resting(kind));
                sweep.threads[location.index()].is_stalled = true;
            });
        }
    }

    /// For a record of a thread that is stalled.
    #[inline(never)]
    pub(super) fn end_stall_at(&mut self, catalog: &Catalog, record: &Record) {
        let location = record.location;
        let spins = self.threads[location.index()].time_class() == Some(TimeClass::Resting(WaitKind::Polling));
        let ends = match record.kind {
            Kind::StackSample { path, .. } => !(spins && self.is_waiting_sample(catalog, location, path)),
            Kind::StallEnd => !spins,
            Kind::Enter { .. } | Kind::Leave { .. } | Kind::Pop | Kind::End => true,
            Kind::WaitBegin { .. } | Kind::StallBegin { .. } => true,
            Kind::Precede { .. } | Kind::Follow { .. } | Kind::Fork { .. } => true,
            _ => false,
        };
        if ends {
            self.change(location, PathId::ROOT, |sweep| {
                let thread = &mut sweep.threads[location.index()];
                thread.stack.pop();
                thread.is_stalled = false;
            });
        }
    }

    pub(super) fn note_stop(&mut self, location: Location, after_work: Nanos) {
        let thread = &mut self.threads[location.index()];
        let is_sleep = thread.wait_kind() == Some(WaitKind::Sleep);
        thread.stop = Stop { time: self.now, after_work, is_sleep, follows_sleep: thread.stop.is_sleep };
        if is_sleep && !thread.stop.follows_sleep {
            self.rests.latest_sleeper = Some(location);
        }
    }

    /// A thread that wakes a worker after each sleep sets that one's pace, and is no poller.
    pub(super) fn note_waking(&mut self, waker: Location, waiter: Location) {
        let Stop { time, after_work, .. } = self.threads[waiter.index()].stop;
        if after_work as f64 >= WAITERS_WORK * (self.now - time) as f64 {
            self.threads[waker.index()].stop.is_sleep = false;
        }
    }

    /// Whether a thread sleeps at one place again and again, and for longer than it works between.
    fn polls(&self, location: Location, place: ItemId) -> bool {
        let Stop { time, after_work, follows_sleep, .. } = self.threads[location.index()].stop;
        let has_slept_there = self.items.all[place as usize].rested_since.is_some_and(|first| first < time);
        let is_time_out = self.items.all[place as usize].is_time_out;
        (is_time_out || (follows_sleep && has_slept_there)) && after_work < self.now - time
    }

    /// A thread is only known to be one of a team once it meets the others. Its sleeps before that were work too.
    pub(super) fn count_sleeps_of_members_as_work(&mut self) {
        let is_member = |location: Location| self.threads[location.index()].is_member;
        for account in &mut self.accounts.all {
            let is_of_member = account.owner.is_some_and(|(location, _)| is_member(location));
            for sleep in account.waits.iter_mut().filter(|wait| is_of_member && wait.kind == WaitKind::Sleep) {
                account.useful += std::mem::take(&mut sleep.uncounted);
            }
        }
        for item in self.items.all.iter_mut().skip(1).filter(|item| is_member(item.location)) {
            let is_sleep = item.is_sleep;
            item.rested_since.take_if(|_| is_sleep);
        }
    }

    /// Nothing says what a thread that polls is waiting for. Our guess is whoever has been busy longest, or else a thread
    /// that sleeps, or else the last to stop.
    fn polled_for(&mut self, location: Location, kind: WaitKind, depth: u32) -> Option<Mark> {
        let still_sleeps = |&other: &Location| {
            kind == WaitKind::Polling && self.threads[other.index()].wait_kind() == Some(WaitKind::Sleep)
        };
        let other = self.cores.longest_busy(location).or(self.rests.latest_sleeper.filter(still_sleeps));
        self.threads[location.index()].is_tracing = true;
        let mark = other.and_then(|other| self.snapshot(other, depth));
        self.threads[location.index()].is_tracing = false;
        mark.or_else(|| self.steps.find(LAST_TO_STOP, Link::OneOfMany))
    }

    /// A sleep stands on its thread's path under its own name. Time that is blocked for an unknown reason is unattributed.
    #[inline(never)]
    pub(super) fn trace_rest(&mut self, location: Location, top: Frame, kind: WaitKind, time: Nanos, depth: u32) {
        let serves = self.threads[location.index()].serves;
        let polls =
            kind == WaitKind::Polling || (kind == WaitKind::Sleep && (serves || self.polls(location, top.item)));
        self.threads[location.index()].is_poller = polls && kind == WaitKind::Sleep;
        let mark = if polls { self.polled_for(location, kind, depth) } else { None };
        let waited = mark.map_or(0, |mark| mark.time.saturating_sub(self.now - time));
        if let Some(mark) = mark.filter(|_| waited > 0) {
            self.steps.resume(location, mark, Release::Uncounted, waited);
        }
        if kind == WaitKind::Blocked {
            self.threads[location.index()].unexplained += time;
        }
        let item = self.items.get(top.item);
        item.rested_since.get_or_insert(self.now - time);
        item.is_sleep = kind == WaitKind::Sleep;
        self.steps.run(location, if kind == WaitKind::Sleep { top.item } else { UNATTRIBUTED }, time - waited);
    }
}
