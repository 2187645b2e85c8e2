//! Writes each thread's time as steps: what it ran, whom it depended on, and who ended each wait.

use super::Sweep;
use super::threads::{Frame, TimeClass, Waiting};
use crate::explain::causes::{Mark, Release};
use crate::explain::items::UNATTRIBUTED;
use crate::explain::sets::{SetId, is_held_up};
use tracemill_model::{Catalog, Culprit, CulpritSet, Link, PathId};
use tracemill_sdk::{Location, Nanos};

/// A wait seldom ends while its culprit still waits. Past this many in a chain, it is unattributed.
const LONGEST_UNFINISHED_CHAIN: u32 = 64;
/// A wait that ends before its set is empty looks at so many members for one to stand for the rest.
const COMPARED_MEMBERS: usize = 64;
/// A creation may be reported this long after the thread began. An older thread was only put to a new use.
const LATE_REPORT: Nanos = 1_000_000;

impl Sweep {
    pub(super) fn trace_begin(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        thread.traced_at = self.now;
        thread.serial_by_then = self.groups.serial_time(Location(thread.group), self.now);
        self.steps.run(location, UNATTRIBUTED, self.now - self.window.start);
    }

    pub(super) fn precede(&mut self, location: Location, set: CulpritSet, is_lasting: bool) {
        if self.trace(location, PathId::ROOT, None) {
            self.steps.mark(location, set, self.now, is_lasting);
        }
    }

    /// A collective that stood in line behind another has a path through whoever released that one, so the work that all
    /// ranks have in common would not cancel. Its wait is measured from where it was ready instead.
    pub(super) fn trace_queued(&mut self, location: Location, set: CulpritSet) {
        if let Some(mark) = self.steps.find(set, Link::OneOfMany)
            && self.trace(location, PathId::ROOT, None)
        {
            self.steps.was_ready(location, mark);
            self.threads[location.index()].is_queued = true;
        }
    }

    pub(super) fn follow(&mut self, location: Location, set: CulpritSet, link: Link) {
        let Some(mark) = self.steps.find(set, link) else { return };
        if !self.trace(location, PathId::ROOT, None) {
            return;
        }
        let thread = &self.threads[location.index()];
        let has_own_past = thread.is_seen
            && thread.life.as_ref().is_some_and(|life| mark.time.saturating_sub(life.start) > LATE_REPORT);
        match link {
            Link::Creation if has_own_past => self.steps.depend(location, mark),
            Link::Creation => {
                self.threads[location.index()].creator.get_or_insert(mark.location);
                self.threads[mark.location.index()].has_children = true;
                self.activity.has_loose_waits = true;
                self.steps.stretches.note_new_thread(location, self.process_of[location.index()]);
                self.steps.restart(location, mark);
                self.steps.run(location, UNATTRIBUTED, self.now - mark.time);
            }
            Link::FirstRegion => {
                let waited = self.join_pool(location, mark.location);
                self.steps.charge(mark, waited);
                self.steps.depend(location, mark);
            }
            Link::Task | Link::Only | Link::Barrier | Link::OneOfMany => self.steps.depend(location, mark),
        }
    }

    /// With nobody left to wait for, a call still comes after those who were there.
    pub(super) fn trace_wait_begin(&mut self, location: Location, culprit: Culprit) {
        let waiting = self.threads[location.index()].waiting;
        if let Culprit::Set(set) = culprit
            && waiting.is_some_and(|waiting| self.sets.get(waiting.set).members == 0)
        {
            self.follow(location, set, Link::OneOfMany);
        }
    }

    /// The end of a wait is a dependency on its culprit, even if the wait took no time.
    pub(super) fn trace_wait_end(&mut self, location: Location, id: u64) {
        let thread = &self.threads[location.index()];
        let culprit = thread.waits.iter().rev().find_map(|(wait, multiple)| match multiple {
            Some(multiple) => multiple.waits.get(&id).copied(),
            None => (wait.id == id).then_some(wait.culprit),
        });
        let is_in_force = |&culprit: &Culprit| {
            let set = thread.waiting.map(|waiting| self.sets.get(waiting.set));
            set.is_some_and(|set| set.name.is_none_or(|name| name == culprit))
        };
        let ending = culprit.filter(is_in_force);
        let takes_time = thread.traced_at < self.now;
        self.trace(location, PathId::ROOT, ending);
        match culprit {
            Some(Culprit::Set(set)) => self.follow(location, set, Link::OneOfMany),
            Some(Culprit::Location(other)) if !(takes_time && ending.is_some()) => {
                self.snapshot(other, 0).into_iter().for_each(|mark| self.steps.depend(location, mark));
            }
            _ => {}
        }
    }

    pub(super) fn add_sample(&mut self, catalog: &Catalog, location: Location, path: PathId) {
        self.make_known(location);
        self.steps.stretches.note_sampled(self.process_of[location.index()]);
        let thread = &mut self.threads[location.index()];
        thread.samples += 1;
        thread.samples_in_start += u64::from(self.starts.of(catalog, path).is_some());
        thread.has_stacks = true;
        let spins = self.is_waiting_sample(catalog, location, path);
        self.note_sample(location, spins.then_some(path));
        if spins {
            return;
        }
        let thread = &self.threads[location.index()];
        let Some(&Frame { item, class: TimeClass::Useful | TimeClass::Untraced, .. }) = thread.stack.last() else {
            return;
        };
        let held_up = thread.memberships.iter().map(|membership| self.sets.get(membership.set).held_up_by_each()).sum();
        if self.steps.add_sample(location, item, path, held_up) {
            self.trace(location, PathId::ROOT, None);
        }
    }

    /// Writes a thread's steps up to now, and says whether it is alive. `next` is the frame that it
    /// enters, and `ending` the culprit whose wait ends.
    #[inline(always)]
    pub(super) fn trace(&mut self, location: Location, next: PathId, ending: Option<Culprit>) -> bool {
        self.trace_within(location, next, ending, 0)
    }

    #[inline(always)]
    fn trace_within(&mut self, location: Location, next: PathId, ending: Option<Culprit>, depth: u32) -> bool {
        let thread = &self.threads[location.index()];
        let is_alive = !thread.stack.is_empty();
        if is_alive && thread.traced_at < self.now {
            self.catch_up(location, next, ending, depth);
        }
        is_alive
    }

    #[inline(never)]
    fn catch_up(&mut self, location: Location, next: PathId, ending: Option<Culprit>, depth: u32) {
        if let Some(&top) = self.threads[location.index()].stack.last() {
            self.write_steps(location, top, next, ending, depth);
        }
    }

    #[inline(always)]
    pub(super) fn write_steps(
        &mut self,
        location: Location,
        top: Frame,
        next: PathId,
        ending: Option<Culprit>,
        depth: u32,
    ) {
        let thread = &mut self.threads[location.index()];
        let elapsed = self.now - std::mem::replace(&mut thread.traced_at, self.now);
        let serial_time = self.groups.serial_time(Location(thread.group), self.now);
        let serial = serial_time - std::mem::replace(&mut thread.serial_by_then, serial_time);
        let waited = thread.waiting.as_mut().map_or(0, |waiting| {
            let blocked = self.sets.at(waiting.set, self.now).blocked;
            blocked - std::mem::replace(&mut waiting.traced, blocked)
        });
        match thread.waiting {
            Some(waiting) if waited > 0 => {
                thread.is_tracing = true;
                self.trace_wait(location, top, waiting, [waited, elapsed - waited], ending, depth);
                self.threads[location.index()].is_tracing = false;
            }
            _ => match top.class {
                TimeClass::Overhead => self.steps.run(location, top.item, elapsed),
                TimeClass::Resting(kind) => self.trace_rest(location, top, kind, elapsed, depth),
                class => {
                    let serial = if thread.has_work && class == TimeClass::Useful { serial } else { 0 };
                    self.steps.work(&mut self.items, top.item, next, elapsed, serial);
                }
            },
        }
    }

    #[inline(never)]
    fn trace_wait(
        &mut self,
        location: Location,
        top: Frame,
        waiting: Waiting,
        [waited, overhead]: [Nanos; 2],
        ending: Option<Culprit>,
        depth: u32,
    ) {
        let mark = self.releaser(location, waiting.set, ending, depth);
        if let Some((trail, mark)) = self.trail.as_mut().zip(mark) {
            trail.add_wait(location, self.now - waited - overhead..self.now, mark.location, mark.time);
        }
        let since_release = mark.map_or(0, |mark| self.now - mark.time).min(overhead);
        self.steps.run(location, top.item, overhead - since_release);
        let site = self.items.get(top.item).path;
        match (mark, waiting.kind) {
            (None, kind) => {
                self.threads[location.index()].unexplained += waited;
                self.steps.run(location, UNATTRIBUTED, waited);
                self.steps.unattributed += if waiting.counts && !is_held_up(kind) { waited as f64 } else { 0.0 };
            }
            (Some(mark), _) if !waiting.counts => {
                self.note_waking(mark.location, location);
                self.steps.resume(location, mark, Release::Uncounted, waited);
            }
            (Some(mark), kind) if is_held_up(kind) => self.steps.resume(location, mark, Release::Holder, waited),
            (Some(mark), _) => {
                let thread = &mut self.threads[location.index()];
                if thread.place.is_some() {
                    self.steps.sites_of_crews.insert(site);
                }
                let release =
                    if std::mem::take(&mut thread.is_queued) { Release::Queued(site) } else { Release::Peer(site) };
                self.steps.resume(location, mark, release, waited);
            }
        }
        self.steps.run(location, top.item, since_release);
    }

    /// Where the thread that ended a wait was at that moment.
    fn releaser(&mut self, waiter: Location, id: SetId, ending: Option<Culprit>, depth: u32) -> Option<Mark> {
        let set = self.sets.get(id);
        let culprit = match ending {
            Some(Culprit::Location(culprit)) => culprit,
            Some(Culprit::Unknown) => return None,
            _ => match (self.remaining_member(waiter, id), set.name) {
                (Some(member), Some(Culprit::Set(_))) if set.filled_at < self.now => member,
                (_, Some(Culprit::Set(name))) => return self.steps.find(name, Link::OneOfMany),
                (member, _) => member?,
            },
        };
        self.snapshot(culprit, depth)
    }

    /// One that stands for all whom a wait is still for. The next holders of a lock count as holding it from the release on,
    /// so those that wait for the set themselves are left out. One whose steps are being written has no mark to give.
    /// Members that joined at one instant come in no fixed order, so the lowest is taken.
    fn remaining_member(&self, waiter: Location, id: SetId) -> Option<Location> {
        let is_culprit = |member: &Location| {
            *member != waiter && self.threads[member.index()].waiting.is_none_or(|waiting| waiting.set != id)
        };
        let members = self.sets.get(id).threads.iter().take(COMPARED_MEMBERS).map(Location);
        members
            .filter(is_culprit)
            .min_by_key(|member| (self.threads[member.index()].is_tracing, self.process_of[member.index()], *member))
    }

    #[inline(never)]
    pub(super) fn snapshot(&mut self, culprit: Location, depth: u32) -> Option<Mark> {
        let is_reachable = depth < LONGEST_UNFINISHED_CHAIN && !self.threads[culprit.index()].is_tracing;
        (is_reachable && self.trace_within(culprit, PathId::ROOT, None, depth + 1))
            .then(|| self.steps.snapshot(culprit, self.now))
    }
}
