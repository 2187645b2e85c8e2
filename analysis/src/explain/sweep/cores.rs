//! How many threads are busy at each instant, and so which cores are idle.
//!
//! ```text
//! main       [ load ]══════ join ══════════[ save ]       Core n is idle while fewer than n threads are busy.
//! thread 1           [ solve ]                            How many cores the program uses is only known at the
//! thread 2           [ solve ][ refine     ]              end, so each is followed.
//!
//! core 1     ███████████████████████████████████████
//! core 2     ········█████████······················      It idles for `load`, for `refine` and for `save`.
//! ```
//!
//! A thread is busy if it runs or is ready to. So is one whose wait counts, as at a lock or a barrier: that waiting has
//! causes of its own. Changes take effect when time moves on, so those that last no time leave no trace.

use super::Sweep;
use super::threads::{Thread, TimeClass};
use crate::explain::accounts::{AccountId, NOBODY};
use crate::explain::causes::Brevity;
use crate::explain::idle_cores::{Idleness, Occupancy};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use tracemill_model::{Catalog, CulpritSet, WaitKind, slot};
use tracemill_sdk::{Location, Nanos};

/// The idleness of any further cores belongs to no thread, which bounds the memory for it.
const MOST_OWNED_CORES: usize = 1024;
/// The timeline uses no such id. The thread that stopped last precedes it.
pub const LAST_TO_STOP: CulpritSet = CulpritSet(1 << 57);

/// A use of a core that is shorter than this share of its idleness before does not end the spell, as when a thread polls.
const PASSING_USE: f64 = 0.05;

#[derive(Clone, Copy)]
struct Core {
    /// When it last became idle, or was taken.
    since: Nanos,
    /// Its latest spell of idleness: how long that is so far, and for how long the thread that began it had been busy.
    spell: Nanos,
    after_work: Nanos,
    /// The part of that spell which ended after waits with no known cause.
    unexplained: Nanos,
    /// The thread whose wait it is booked to, and that wait, from a time on.
    owner: Option<Location>,
    wait: (AccountId, WaitKind),
    owned_since: Nanos,
}

#[derive(Default)]
pub struct Cores {
    /// Of the machine, if the trace says.
    available: Option<usize>,
    /// Members of teams and ranks that are alive, and the most that were. Each has a core, however few there are.
    members: usize,
    pub most_members: usize,
    /// The busy threads, by when they started; and how many of them are in a wait.
    busy: BTreeSet<(Nanos, Location)>,
    pub waiting: usize,
    /// Those that may have started or stopped at this instant.
    changed: Vec<Location>,
    /// The first is core 1.
    all: Vec<Core>,
    /// By the number of busy threads; and by that less the pollers, which claim no core of their own.
    time_with: Vec<Nanos>,
    time_with_workers: Vec<Nanos>,
    pollers: usize,
    /// Waiting while other threads had all the cores.
    hidden: Nanos,
    /// By wait and core.
    idleness: FxHashMap<((AccountId, WaitKind), usize), Nanos>,
    last_to_end: Option<(Nanos, Reverse<Location>)>,
}

impl Cores {
    /// A rank may have a machine of its own. Other processes share theirs.
    pub fn learn_machine(&mut self, catalog: &Catalog) {
        let processes = || catalog.locations.iter().take_while(|info| info.parent.is_none());
        let of_ranks: usize = processes().filter(|info| info.is_rank).map(|info| info.cores as usize).sum();
        let of_others = processes().map(|info| info.cores as usize).max().unwrap_or(0);
        self.available = Some(of_ranks.max(of_others)).filter(|&cores| cores > 0);
    }

    /// One that has never been used is idle since the window's start.
    fn at(&mut self, core: usize, start: Nanos) -> Core {
        let wait = (NOBODY, WaitKind::IdleCore);
        let unused =
            Core { since: start, spell: 0, after_work: 0, unexplained: 0, owner: None, wait, owned_since: start };
        self.all.resize(self.all.len().max(core + 1), unused);
        self.all[core]
    }

    fn limit(&self) -> usize {
        self.available.map_or(usize::MAX, |cores| cores.max(self.most_members))
    }

    /// The thread that has been busy longest without a break, this one aside.
    pub fn longest_busy(&self, but: Location) -> Option<Location> {
        self.busy.iter().map(|&(_, thread)| thread).find(|&thread| thread != but)
    }

    #[inline]
    pub fn pass(&mut self, time: Nanos) {
        *slot(&mut self.time_with, self.busy.len()) += time;
        *slot(&mut self.time_with_workers, self.busy.len() - self.pollers) += time;
        if self.busy.len() > self.limit() {
            let without_core = self.waiting.min(self.busy.len() - self.limit()) as u64;
            self.hidden = self.hidden.saturating_add(time.saturating_mul(without_core));
        }
    }
}

impl Sweep {
    /// Makes a thread one of the workers that the structure of the run gives: a rank, or a member of a team.
    #[inline]
    pub(super) fn make_member(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        if !thread.is_member && thread.may_be_busy && !thread.stack.is_empty() {
            thread.is_member = true;
            self.cores.members += 1;
            self.cores.most_members = self.cores.most_members.max(self.cores.members);
        }
    }

    pub(super) fn leave_cores(&mut self, location: Location) {
        let thread = &self.threads[location.index()];
        self.cores.members -= usize::from(thread.is_member && !thread.stack.is_empty());
        // When a process ends, its first thread has ended the others.
        if thread.is_known && thread.may_be_busy {
            self.cores.last_to_end = self.cores.last_to_end.max(Some((self.now, Reverse(location))));
        }
    }

    /// Called after any change to a thread. Its steps must be written up to now.
    #[inline(always)]
    pub(super) fn update_busy(&mut self, location: Location) {
        let thread = &self.threads[location.index()];
        let is_up = thread.is_known && thread.time_class().is_some_and(|class| !matches!(class, TimeClass::Resting(_)));
        let is_busy = is_up && thread.may_be_busy && thread.waiting.is_none_or(|waiting| waiting.counts);
        let is_idle = |kind| matches!(kind, WaitKind::SerialIdleness | WaitKind::Unknown);
        let has_work = is_busy && thread.waiting.is_none_or(|waiting| !is_idle(waiting.kind));
        if has_work != thread.has_work || is_busy != thread.is_busy || thread.idle_core.is_some() {
            self.set_busy(location, is_busy, has_work);
        }
    }

    #[inline(never)]
    fn set_busy(&mut self, location: Location, is_busy: bool, has_work: bool) {
        if has_work != self.threads[location.index()].has_work {
            self.set_has_work(location, has_work);
        }
        let thread = &mut self.threads[location.index()];
        if is_busy != thread.is_busy || thread.idle_core.is_some() {
            let has_changed = std::mem::replace(&mut thread.is_busy, is_busy) != is_busy;
            self.cores.changed.push(location);
            if has_changed {
                self.update_pool_of(location);
            }
        }
    }

    /// Called before time moves on.
    #[inline]
    pub(super) fn settle_cores(&mut self) {
        if !self.cores.changed.is_empty() {
            self.apply_changes();
        }
    }

    /// Those that stop come first. One that hands over to another then leaves the core idle for no time.
    #[inline(never)]
    fn apply_changes(&mut self) {
        let mut changed = std::mem::take(&mut self.cores.changed);
        for &location in &changed {
            let thread = &self.threads[location.index()];
            match (thread.is_busy, thread.busy_since, thread.idle_core) {
                (false, Some(since), _) => self.stop(location, since),
                (false, None, Some(core)) => self.book_idleness_to(core, Some(location)),
                _ => {}
            }
        }
        for &location in &changed {
            let thread = &self.threads[location.index()];
            if thread.is_busy && thread.busy_since.is_none() {
                self.start(location);
            }
        }
        changed.drain(..).for_each(|location| self.adopt_idle_core(location));
        self.cores.changed = changed;
    }

    fn stop(&mut self, location: Location, since: Nanos) {
        self.cores.busy.remove(&(since, location));
        let core = self.cores.busy.len();
        let thread = &mut self.threads[location.index()];
        thread.busy_since = None;
        thread.unexplained = 0;
        let has_polled = std::mem::take(&mut thread.is_busy_poller);
        self.cores.pollers -= usize::from(has_polled);
        let polls_on = has_polled && thread.wait_kind() == Some(WaitKind::Sleep);
        thread.busy_time += self.now - since;
        let ended = thread.stack.is_empty();
        let creator = thread.creator;
        self.note_stop(location, self.now - since);
        let state = &mut self.cores.all[core];
        let resumes_spell = polls_on || ((self.now - state.since) as f64) < PASSING_USE * state.spell as f64;
        if !resumes_spell {
            (state.spell, state.unexplained) = (0, 0);
            state.after_work = self.now - since;
        }
        state.since = self.now;
        state.owned_since = self.now;
        // The thread that started one which ends is the likeliest to be waiting for it.
        let is_free = |&other: &Location| {
            let other = &self.threads[other.index()];
            !other.is_busy && other.busy_since.is_none()
        };
        let owner = if ended { creator.filter(is_free) } else { Some(location) };
        if let Some(higher_core) = owner.and_then(|owner| self.threads[owner.index()].idle_core) {
            self.book_idleness_to(higher_core, None);
        }
        self.book_idleness_to(core, owner);
        self.steps.stops(location, core, resumes_spell);
        self.steps.forget(LAST_TO_STOP);
        self.steps.mark(location, LAST_TO_STOP, self.now, false);
    }

    /// For a thread that waits from the moment at which it is first heard of.
    fn adopt_idle_core(&mut self, location: Location) {
        let core = self.cores.busy.len();
        let thread = &self.threads[location.index()];
        let is_free = !thread.is_busy && thread.waiting.is_some() && thread.idle_core.is_none();
        if is_free && self.cores.at(core, self.window.start).owner.is_none() {
            self.book_idleness_to(core, Some(location));
        }
    }

    fn start(&mut self, location: Location) {
        let core = self.cores.busy.len();
        self.cores.busy.insert((self.now, location));
        let thread = &mut self.threads[location.index()];
        thread.busy_since = Some(self.now);
        thread.is_busy_poller = std::mem::take(&mut thread.is_poller);
        self.cores.pollers += usize::from(thread.is_busy_poller);
        let former_owner = self.end_idleness(core, location);
        if let Some(still_idle) = self.threads[location.index()].idle_core {
            self.book_idleness_to(still_idle, former_owner);
        }
    }

    /// The path of `taker` is what the core has waited for. Gives the thread that its idleness was booked to.
    fn end_idleness(&mut self, core: usize, taker: Location) -> Option<Location> {
        let Core { since, spell, after_work, mut unexplained, owner, .. } = self.cores.at(core, self.window.start);
        self.book_idleness_to(core, None);
        let spell = spell + (self.now - since);
        if std::mem::take(&mut self.threads[taker.index()].unexplained) > (self.now - since) / 2 {
            unexplained += self.now - since;
        }
        self.cores.all[core] = Core { since: self.now, spell, unexplained, ..self.cores.all[core] };
        let brevity = if unexplained > spell / 2 { Brevity::UNEXPLAINED } else { Brevity::of(spell, after_work) };
        self.steps.starts(taker, core, self.now - since, brevity);
        if let Some(map) = self.wait_map.as_mut().filter(|_| core < MOST_OWNED_CORES) {
            map.add_idle_core(core, since..self.now);
        }
        owner
    }

    /// Closes what was booked so far, and books the core's further idleness to a thread's present wait.
    fn book_idleness_to(&mut self, core: usize, owner: Option<Location>) {
        let Core { owner: former, wait, owned_since, .. } = self.cores.all[core];
        if let Some(former) = former {
            self.threads[former.index()].idle_core = None;
            *self.cores.idleness.entry((wait, core)).or_default() += self.now - owned_since;
        }
        let may_be_owned = core < self.cores.limit().min(MOST_OWNED_CORES);
        let owner = owner.filter(|owner| may_be_owned && !self.threads[owner.index()].stack.is_empty());
        let wait = owner.map_or(wait, |owner| {
            let thread = &mut self.threads[owner.index()];
            thread.idle_core = Some(core);
            (thread.account(), thread.wait_kind().unwrap_or(WaitKind::Unknown))
        });
        self.cores.all[core] = Core { owner, wait, owned_since: self.now, ..self.cores.all[core] };
    }

    /// For a run whose workers are the cores that it uses. Those that are idle at the end have waited for all that is left.
    pub(super) fn finish_cores(&mut self, fewest: usize) -> Occupancy {
        let time_with = std::mem::take(&mut self.cores.time_with);
        let in_start = |thread: &Thread| {
            let busy_time = thread.busy_time + thread.busy_since.map_or(0, |since| self.now - since);
            busy_time as f64 * thread.samples_in_start as f64 / thread.samples.max(1) as f64
        };
        let start = self.threads.iter().map(in_start).fold(0.0, f64::max);
        let cores = Occupancy::cores_in_use(&self.cores.time_with_workers, start, self.for_scaling)
            .max(fewest)
            .min(self.cores.limit());
        let last_to_end = self.cores.last_to_end.map(|(_, Reverse(thread))| thread);
        let busy = || self.cores.busy.iter().map(|&(_, thread)| thread);
        let last = busy().find(|&thread| Some(thread) == last_to_end).or(busy().next()).or(last_to_end);
        for core in self.cores.busy.len()..cores {
            last.into_iter().for_each(|last| _ = self.end_idleness(core, last));
        }
        self.steps.cores = cores;
        let mut idleness = Vec::new();
        for (((account, kind), core), time) in self.cores.idleness.drain() {
            if core < cores && time > 0 {
                idleness.push(Idleness { account, kind, time });
            }
        }
        idleness.sort_by_key(|idle| (idle.account, idle.kind, idle.time));
        Occupancy { cores, available: self.cores.available, time_with, hidden: self.cores.hidden, idleness }
    }
}
