//! The waits of each thread, and which of them is in force.

use super::Sweep;
use super::threads::{MultipleCulprits, Wait, Waiting};
use crate::explain::sets::{Waiters, is_held_up};
use rustc_hash::FxHashMap;
use tracemill_model::{Culprit, WaitKind};
use tracemill_sdk::Location;

impl Sweep {
    /// Whether the wait in force is a worker's loss by itself. One for a signal or a join is only a loss if it leaves a core
    /// idle, since many a thread is there to wait.
    #[inline]
    pub(super) fn wait_counts(&self, location: Location) -> bool {
        let thread = &self.threads[location.index()];
        if let Some(place) = thread.place {
            return self.crews[place.crew].waiter == Some(location);
        }
        match thread.waits.last().map(|(wait, _)| (wait.kind, wait.culprit)) {
            _ if thread.is_queue => false,
            Some((WaitKind::Signal | WaitKind::ThreadJoin, _)) => false,
            Some((WaitKind::SerialIdleness, Culprit::Location(primary))) => {
                let primary = &self.threads[primary.index()];
                primary.is_busy || primary.stack.is_empty() || !primary.is_known
            }
            _ => true,
        }
    }

    pub(super) fn update_waiting(&mut self, location: Location) {
        let counts = self.wait_counts(location);
        let thread = &self.threads[location.index()];
        let new = thread.wait_in_force().map(|(wait, multiple)| {
            let id = multiple.unwrap_or_else(|| self.set_of(wait.culprit));
            let set = self.sets.at(id, self.now);
            let weight = Waiters::one(wait.kind, counts);
            set.waiters += 1;
            set.counted += weight;
            set.site = Some((wait.path, wait.kind));
            let blocked = set.blocked;
            self.graph.add_waiters(id, weight);
            self.activate_members(id);
            Waiting { set: id, kind: wait.kind, counts, blocked, traced: blocked }
        });
        let old = std::mem::replace(&mut self.threads[location.index()].waiting, new);
        if let Some(old) = old {
            let set = self.sets.at(old.set, self.now);
            let weight = Waiters::one(old.kind, old.counts) * -1.0;
            set.waiters -= 1;
            set.counted += weight;
            self.graph.add_waiters(old.set, weight);
            self.drop_if_unused(old.set);
        }
        if old.map(|old| (old.set, old.counts)) != new.map(|new| (new.set, new.counts)) {
            self.mark_stale(location.0);
        }
        if self.threads[location.index()].may_be_busy {
            let counted = |waiting: Option<Waiting>| usize::from(waiting.is_some_and(|waiting| waiting.counts));
            self.cores.waiting = self.cores.waiting + counted(new) - counted(old);
        }
    }

    pub(super) fn begin_wait(&mut self, location: Location, wait: Wait) {
        self.threads[location.index()].is_known = true;
        if !self.blames_all && is_held_up(wait.kind) {
            self.begin_blaming_all();
        }
        match wait.kind {
            WaitKind::Barrier | WaitKind::RegionEnd | WaitKind::SerialIdleness => self.make_member(location),
            WaitKind::Signal | WaitKind::ThreadJoin => self.activity.has_loose_waits = true,
            _ => {}
        }
        let waits = &mut self.threads[location.index()].waits;
        if waits.is_empty() {
            return waits.extend(std::iter::once_with(|| (wait, None)));
        }
        let position = waits.partition_point(|other| other.0.depth < wait.depth);
        let Some((first, multiple)) = waits.get_mut(position).filter(|other| other.0.depth == wait.depth) else {
            return waits.insert(position, (wait, None));
        };
        // A set cannot be one culprit among others. The wait for it takes over until it ends, whichever was matched first.
        if matches!(wait.culprit, Culprit::Set(_)) {
            return waits.insert(waits.partition_point(|other| other.0.depth <= wait.depth), (wait, None));
        } else if matches!(first.culprit, Culprit::Set(_)) {
            return waits.insert(position, (wait, None));
        }
        let first = *first;
        let multiple = multiple.take();
        let mut multiple = multiple.unwrap_or_else(|| {
            let mut multiple = Box::new(MultipleCulprits {
                set: self.open_set(None),
                culprits: FxHashMap::default(),
                waits: FxHashMap::default(),
            });
            self.add_culprit(&mut multiple, first);
            multiple
        });
        self.add_culprit(&mut multiple, wait);
        // Waiting to receive says more than waiting to send.
        let kind = first.kind.min(wait.kind);
        self.threads[location.index()].waits[position] = (Wait { kind, ..first }, Some(multiple));
    }

    fn add_culprit(&mut self, multiple: &mut MultipleCulprits, wait: Wait) {
        multiple.waits.insert(wait.id, wait.culprit);
        match (*multiple.culprits.entry(wait.culprit).and_modify(|count| *count += 1).or_insert(1), wait.culprit) {
            (1, Culprit::Location(culprit)) => self.add_member(multiple.set, culprit),
            (1, _) => self.add_unknown(multiple.set),
            _ => {}
        }
    }

    pub(super) fn end_wait(&mut self, location: Location, id: u64) {
        let thread = &mut self.threads[location.index()];
        let has = |(wait, multiple): &(Wait, Option<Box<MultipleCulprits>>)| {
            multiple.as_ref().map_or(wait.id == id, |multiple| multiple.waits.contains_key(&id))
        };
        let Some(position) = thread.waits.iter().rposition(has) else { return };
        let Some(multiple) = &mut thread.waits[position].1 else { return drop(thread.waits.remove(position)) };
        let (set, Some(culprit)) = (multiple.set, multiple.waits.remove(&id)) else { return };
        let is_last = *multiple.culprits.entry(culprit).and_modify(|count| *count -= 1).or_default() == 0;
        let is_in_force = thread.waiting.is_some_and(|waiting| waiting.set == set);
        if multiple.waits.is_empty() {
            thread.waits.remove(position);
        }
        match culprit {
            _ if !is_last => {}
            Culprit::Location(culprit) => self.remove_member(set, culprit),
            _ => self.remove_unknown(set),
        }
        if !is_in_force {
            self.drop_if_unused(set);
        }
    }
}
