//! Locks and critical sections: who holds each, and who waits for it.

use super::waits::{self, set_of_lock, set_of_writers};
use crate::context::{Context, SyncRole};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use tracemill_model::*;
use tracemill_sdk::*;

const RELEASE_WITHOUT_ACQUIRE: Anomaly = Anomaly {
    kind: "release_without_acquire",
    advice: "A thread releases a lock that it was not seen to take, so that holding time is missing. Some ways of locking are not recorded.",
};

#[derive(Clone, Copy)]
struct Holding {
    since: Nanos,
    times: u32,
    /// It is a read-write lock, held for writing.
    writes: bool,
}

#[derive(Default)]
struct Lock {
    holders: u32,
    last_release: Option<At>,
    contention: Option<Contention>,
}

/// The waiting at a lock whose holders are only reported afterwards.
struct Contention {
    /// A thread whose hold will be reported in full may wait beside them, as when the recorder's budget has just run out.
    waiters: FxHashSet<Location>,
    /// Nobody has been named as the holder from this time on.
    since: Nanos,
    hold: Hold,
}

type LockKey = (Location, u64, LockKind);

#[derive(Default)]
pub struct Locks {
    ids: FxHashMap<LockKey, LockId>,
    last_used: Option<(LockKey, LockId)>,
    locks: Vec<Lock>,
    /// The first lock that each location holds is kept apart: most hold one at a time.
    first: PerLocation<Option<(LockId, Holding)>>,
    others: BTreeMap<(Location, LockId), Holding>,
}

/// The holders that keep a lock from being taken in this way.
fn excluders(lock: LockId, kind: LockKind) -> CulpritSet {
    if kind == LockKind::Reading { set_of_writers(lock) } else { set_of_lock(lock) }
}

impl Locks {
    #[inline]
    fn id(&mut self, context: &mut Context, location: Location, address: u64, kind: LockKind) -> LockId {
        let process = context.locations.process_of(location);
        let kind = if kind == LockKind::Reading { LockKind::ReadWrite } else { kind };
        match self.last_used {
            Some((key, id)) if key == (process, address, kind) => id,
            _ => self.look_up(context, process, address, kind),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, context: &mut Context, process: Location, address: u64, kind: LockKind) -> LockId {
        let key = (process, address, kind);
        context.diagnostics.within_limit(self.locks.len(), limits::NAMES, "distinct locks");
        let id = *self.ids.entry(key).or_insert_with(|| {
            context.declared.catalog.locks.push(LockInfo {
                process,
                address,
                kind,
                name: None,
                only_contended: false,
                is_gil: false,
            });
            self.locks.push(Lock::default());
            LockId(self.locks.len() as u32 - 1)
        });
        self.last_used = Some((key, id));
        id
    }

    #[inline]
    fn holding(&mut self, location: Location, lock: LockId) -> Option<&mut Holding> {
        match self.first.of(location) {
            Some((first, holding)) if *first == lock => Some(holding),
            _ if self.others.is_empty() => None,
            _ => self.others.get_mut(&(location, lock)),
        }
    }

    pub fn name(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind, name: Name) {
        let lock = self.id(context, at.location, address, kind);
        let name = context.knows_name(name).then_some(name);
        let is_gil = name.is_some_and(|name| context.declared.catalog[name] == *"GIL");
        let info = &mut context.declared.catalog.locks[lock.index()];
        (info.name, info.is_gil) = (name, is_gil);
    }

    #[inline(never)]
    pub fn wait(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind) {
        let lock = self.id(context, at.location, address, kind);
        if context.wants.waits && self.holding(at.location, lock).is_none() {
            waits::wait_from_start(context, at, WaitKind::Lock, Culprit::Set(excluders(lock, kind)));
        }
        if let Some(top) = context.locations.top_mut(at.location).filter(|top| matches!(top.role, SyncRole::None)) {
            top.role = SyncRole::Lock(lock);
            top.explained = true;
        }
    }

    pub fn contend(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind) {
        let lock = self.id(context, at.location, address, kind);
        context.declared.catalog.locks[lock.index()].only_contended = true;
        if context.locations.top_mut(at.location).is_some_and(|top| matches!(top.role, SyncRole::None)) {
            let begin = || Contention {
                waiters: FxHashSet::default(),
                since: at.time,
                hold: context.stream.holds.take(at.time),
            };
            self.locks[lock.index()].contention.get_or_insert_with(begin).waiters.insert(at.location);
        }
        self.wait(context, at, address, kind);
    }

    pub fn was_held(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind) {
        let whole_kind = if kind == LockKind::Reading { LockKind::ReadWrite } else { kind };
        let Some(&lock) = self.ids.get(&(context.locations.process_of(at.location), address, whole_kind)) else {
            return;
        };
        let Some(contention) = &mut self.locks[lock.index()].contention else { return };
        let since = contention.since.max(context.locations[at.location].begin.unwrap_or(0));
        if since < at.time {
            for set in
                [set_of_lock(lock)].into_iter().chain((kind == LockKind::ReadWrite).then(|| set_of_writers(lock)))
            {
                waits::join_set(context, at.when(since), set);
                waits::leave_set(context, at, set);
            }
            contention.since = at.time;
            let former = std::mem::replace(&mut contention.hold, context.stream.holds.take(at.time));
            context.stream.holds.release(Some(former));
        }
    }

    /// Says whether the thread was one of the contention's waiters.
    pub fn stop_waiting(&mut self, context: &mut Context, thread: Location, lock: LockId) -> bool {
        let contention = &mut self.locks[lock.index()].contention;
        let was_waiter = contention.as_mut().is_some_and(|contention| contention.waiters.remove(&thread));
        let over = contention.take_if(|contention| contention.waiters.is_empty());
        context.stream.holds.release(over.map(|contention| contention.hold));
        was_waiter
    }

    #[inline(never)]
    pub fn acquire(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind) {
        let lock = self.id(context, at.location, address, kind);
        if !kind.is_held() {
            let waited = at.time - context.locations.call_start(at);
            return context.stream.emit(at.time, at.location, || Kind::LockAcquired { lock, waited, contended: false });
        }
        if context.locations.top_mut(at.location).is_some_and(|top| top.traits.waits && !top.explained) {
            self.wait(context, at, address, kind);
        }
        let mut waited = 0;
        let mut ends_wait = false;
        if let Some(top) =
            context.locations.top_mut(at.location).filter(|top| matches!(top.role, SyncRole::Lock(id) if id == lock))
        {
            top.role = SyncRole::None;
            waited = at.time - top.start;
            ends_wait = top.open_wait != 0;
            if ends_wait {
                waits::end_open_wait(context, at);
            }
            if self.stop_waiting(context, at.location, lock) {
                return context.stream.emit(at.time, at.location, || Kind::LockAcquired {
                    lock,
                    waited,
                    contended: true,
                });
            }
        }
        let mut contended = false;
        if let Some(holding) = self.holding(at.location, lock) {
            holding.times = holding.times.saturating_add(1);
        } else {
            let state = &mut self.locks[lock.index()];
            let released_meanwhile = |last: At| last.location != at.location && last.time > at.time - waited;
            let held = state.holders > 0 && !matches!(kind, LockKind::ReadWrite | LockKind::Reading);
            contended = waited > 0 && (held || state.last_release.is_some_and(released_meanwhile));
            state.holders += 1;
            let holding = Holding { since: at.time, times: 1, writes: kind == LockKind::ReadWrite };
            match self.first.of(at.location) {
                first @ None => *first = Some((lock, holding)),
                Some(_) => drop(self.others.insert((at.location, lock), holding)),
            }
            if !ends_wait {
                waits::follow(context, at, excluders(lock, kind), Link::OneOfMany);
            }
            waits::join_set(context, at, set_of_lock(lock));
            if holding.writes {
                waits::join_set(context, at, set_of_writers(lock));
            }
        }
        context.stream.emit(at.time, at.location, || Kind::LockAcquired { lock, waited, contended });
    }

    #[inline(never)]
    pub fn release(&mut self, context: &mut Context, at: At, address: u64, kind: LockKind) {
        let lock = self.id(context, at.location, address, kind);
        let Some(holding) = self.holding(at.location, lock) else {
            return context.diagnostics.count(RELEASE_WITHOUT_ACQUIRE);
        };
        holding.times -= 1;
        if let holding @ Holding { times: 0, .. } = *holding {
            if self.first.of(at.location).take_if(|first| first.0 == lock).is_none() {
                self.others.remove(&(at.location, lock));
            }
            self.end_holding(context, at, lock, holding);
        }
    }

    pub fn release_all(&mut self, context: &mut Context, at: At) {
        let others = self.others.range((at.location, LockId(0))..=(at.location, LockId(u32::MAX)));
        let held: Vec<_> =
            others.map(|(key, &holding)| (key.1, holding)).chain(self.first.of(at.location).take()).collect();
        for (lock, holding) in held {
            self.others.remove(&(at.location, lock));
            self.end_holding(context, at, lock, holding);
        }
    }

    #[inline]
    fn end_holding(&mut self, context: &mut Context, at: At, lock: LockId, holding: Holding) {
        let state = &mut self.locks[lock.index()];
        state.holders -= 1;
        state.last_release = Some(at);
        waits::leave_set(context, at, set_of_lock(lock));
        if holding.writes {
            waits::leave_set(context, at, set_of_writers(lock));
        }
        context.stream.emit(at.time, at.location, || Kind::LockReleased { lock, held: at.time - holding.since });
    }
}
