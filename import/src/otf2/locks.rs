//! Locks: from their records where there are some, and else from the regions round them.

use super::Step;
use super::regions::{AtLeave, Region};
use crate::roles::Role;
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_formats::otf2::codes::{PARADIGM_PTHREAD, event};
use tracemill_formats::shared::numbering::Numbering;
use tracemill_sdk::{Fact, LockKind, Nanos, State};

#[derive(Default)]
pub struct OfProcess {
    /// A release does not say what kind of lock it is. By paradigm and id.
    kinds: FxHashMap<(u64, u64), LockKind>,
    /// Of the locks that only regions tell of.
    held: FxHashSet<u64>,
    /// When each critical section that has no records was last left.
    left: FxHashMap<u64, Nanos>,
    criticals: Numbering<State>,
}

impl Step<'_, '_> {
    fn kind_of_recorded(&mut self, paradigm: u64, lock: u64, role: Option<Role>) -> LockKind {
        *self.process.locks.kinds.entry((paradigm, lock)).or_insert(match role {
            Some(Role::Critical) => LockKind::Critical,
            Some(Role::Lock(kind) | Role::TryLock(kind)) => kind,
            _ if paradigm == u64::from(PARADIGM_PTHREAD) => LockKind::Mutex,
            _ => LockKind::Lock,
        })
    }

    pub fn lock_record(&mut self) {
        let [paradigm, lock, ..] = self.event.fields;
        let inside = self.thread.open.regions.last().copied();
        let kind = self.kind_of_recorded(paradigm, lock, inside.map(|(region, _)| region.role));
        match inside {
            _ if self.event.id == event::RELEASE_LOCK => self.fact(Fact::LockRelease { lock, kind }),
            Some((_, AtLeave::Acquire(..))) => {}
            Some((region, _)) if region.role == Role::ConditionWait => {
                self.thread.open.retaken_mutex = Some((lock, kind))
            }
            _ => self.fact(Fact::LockAcquire { lock, kind }),
        }
    }

    /// `object` is the region's first attribute, which is the address of what it works on.
    pub fn begin_locking(&mut self, region: Region, object: Option<u64>) -> AtLeave {
        let (next, [first, second, ..]) = self.thread.next_record();
        if matches!(next, event::ACQUIRE_LOCK | event::RELEASE_LOCK) {
            if next == event::ACQUIRE_LOCK && matches!(region.role, Role::Lock(_) | Role::Critical) {
                let kind = self.kind_of_recorded(first, second, Some(region.role));
                self.fact(Fact::LockWait { lock: second, kind });
                // EZTrace writes the record when the wait begins.
                if self.by_eztrace() && region.role != Role::Critical {
                    return AtLeave::Acquire(second, kind);
                }
            }
            return AtLeave::Nothing;
        }
        match (region.role, object) {
            // While it starts up, EZTrace records locks of its own, and not their release.
            (Role::Lock(LockKind::Mutex), _) if self.by_eztrace() && !self.thread.teams.begun => AtLeave::Nothing,
            (Role::Critical, _) => {
                let lock = self.process.locks.criticals.of(region.state).into();
                self.fact(Fact::LockWait { lock, kind: LockKind::Critical });
                if next == event::ENTER && self.region(first).role == Role::CriticalBody {
                    AtLeave::Release(lock, LockKind::Critical)
                } else {
                    AtLeave::WholeCritical { lock, start: self.at.time, hold: self.timeline.hold(self.at) }
                }
            }
            (Role::Lock(kind), _) => {
                let lock = object.unwrap_or(0);
                self.fact(Fact::LockWait { lock, kind });
                AtLeave::Acquire(lock, kind)
            }
            (Role::TryLock(kind), Some(lock)) => AtLeave::TryAcquire(lock, kind),
            (Role::Unlock(kind), _) => {
                self.release(object.unwrap_or(0), kind);
                AtLeave::Nothing
            }
            (Role::ConditionWait, Some(condition)) => {
                let mutex = self.event.attributes.get(1).map(|attribute| attribute.bits);
                mutex.inspect(|&mutex| self.release(mutex, LockKind::Mutex));
                self.thread.open.retaken_mutex = mutex.map(|mutex| (mutex, LockKind::Mutex));
                AtLeave::Wake(condition, LockKind::Condition)
            }
            _ => AtLeave::Nothing,
        }
    }

    /// Called just before the body of a critical section is entered, while its wait is on top.
    pub fn begin_critical_body(&mut self) {
        if let Some(&(_, AtLeave::Release(lock, kind))) = self.thread.open.regions.last() {
            self.acquire(lock, kind);
        }
    }

    pub fn end_locking(&mut self, at_leave: AtLeave) {
        match at_leave {
            AtLeave::Acquire(lock, kind) => self.acquire(lock, kind),
            AtLeave::Release(lock, kind) => self.release(lock, kind),
            AtLeave::TryAcquire(lock, kind) => {
                let returned = self.event.attributes.first().map(|attribute| attribute.bits == 0);
                if returned.unwrap_or(!self.process.locks.held.contains(&lock)) {
                    self.acquire(lock, kind);
                }
            }
            AtLeave::Wake(object, kind) => {
                self.fact(Fact::Woken { object });
                self.fact(Fact::LockAcquire { lock: object, kind });
            }
            // Only one thread is in the body at a time, so it began when the previous one left.
            AtLeave::WholeCritical { lock, start, .. } => {
                let taken = self.process.locks.left.insert(lock, self.at.time).unwrap_or(0).max(start);
                self.timeline.fact(self.at.when(taken), Fact::LockAcquire { lock, kind: LockKind::Critical });
                self.fact(Fact::LockRelease { lock, kind: LockKind::Critical });
            }
            _ => {}
        }
    }

    pub fn retake_mutex(&mut self) {
        if let Some((mutex, kind)) = self.thread.open.retaken_mutex.take() {
            self.acquire(mutex, kind);
        }
    }

    fn acquire(&mut self, lock: u64, kind: LockKind) {
        self.process.locks.held.insert(lock);
        self.fact(Fact::LockAcquire { lock, kind });
    }

    fn release(&mut self, lock: u64, kind: LockKind) {
        self.process.locks.held.remove(&lock);
        self.fact(Fact::LockRelease { lock, kind });
    }
}
