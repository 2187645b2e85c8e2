//! Turns matched facts into the records that say who waits for whom.

use crate::context::Context;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::hash_map::Entry;
use tracemill_model::*;
use tracemill_sdk::*;

/// The high bits of a set that stands for something else, whose id is in the low half.
const OF_SHARED: u64 = 1 << 58;
const OF_BIRTHS: u64 = 1 << 59;
const OF_THREAD_END: u64 = 1 << 60;
const OF_GROUP: u64 = 1 << 61;
const OF_DEVICE: u64 = 1 << 62;
const OF_LOCK: u64 = 1 << 63;

/// A queue, or the queues of a device, while they run a command or hold one that waits for another queue.
pub fn set_of_device(device: Location) -> CulpritSet {
    CulpritSet(OF_DEVICE | u64::from(device.0))
}

/// The holders of a lock.
pub fn set_of_lock(lock: LockId) -> CulpritSet {
    CulpritSet(OF_LOCK | u64::from(lock.0))
}

/// Those that hold a read-write lock for writing.
pub fn set_of_writers(lock: LockId) -> CulpritSet {
    CulpritSet(OF_LOCK | 1 << 32 | u64::from(lock.0))
}

/// The ranks of a spawn group that have not begun to finalize.
pub fn set_of_group(spawn: u32) -> CulpritSet {
    CulpritSet(OF_GROUP | u64::from(spawn))
}

/// It has no members, and is only preceded by the end of the thread.
pub fn set_of_thread_end(thread: Location) -> CulpritSet {
    CulpritSet(OF_THREAD_END | u64::from(thread.0))
}

/// The signals of an object that all processes know precede it. Each works out the same set, so no matcher is needed.
pub fn set_of_shared(object: u64) -> CulpritSet {
    CulpritSet(OF_SHARED | object.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 6)
}

/// Likewise for the processes that one starts.
pub fn set_of_births(parent: u64) -> CulpritSet {
    CulpritSet(OF_BIRTHS | set_of_shared(parent).0)
}

/// The same set, where locations and locks have other ids.
#[inline]
pub fn renumbered(set: CulpritSet, ids: &Renumbering) -> CulpritSet {
    let id = set.0 as u32;
    let new_id = match set.0 {
        bits if bits & OF_LOCK != 0 => ids[LockId(id)].0,
        bits if bits & (OF_DEVICE | OF_THREAD_END) != 0 => ids[Location(id)].0,
        _ => id,
    };
    CulpritSet(set.0 - u64::from(id) + u64::from(new_id))
}

/// A stretch of a waiting frame, held open until its culprit is known.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WaitInterval {
    pub location: Location,
    pub from: Nanos,
    pub until: Nanos,
    pub depth: u32,
    pub hold: Hold,
}

impl WaitInterval {
    /// A stretch of a location whose stack is `depth` frames high.
    pub fn hold(context: &mut Context, start: At, until: Nanos, depth: u32) -> Self {
        Self { location: start.location, from: start.time, until, depth, hold: context.stream.holds.take(start.time) }
    }

    /// The same, in the frame that is on top now.
    pub fn hold_top(context: &mut Context, start: At, until: Nanos) -> Self {
        let depth = context.locations[start.location].stack.len() as u32;
        Self::hold(context, start, until, depth)
    }

    pub fn start(&self) -> At {
        At { location: self.location, time: self.from }
    }
}

/// The top frame from its start until now, if it is a wait and waits are wanted. The frame
/// then counts as explained.
#[inline(always)]
pub fn interval(context: &mut Context, at: At) -> Option<WaitInterval> {
    if !context.wants.waits {
        return None;
    }
    if let Some(since) = context.locations[at.location].waiting_since {
        return Some(WaitInterval::hold_top(context, at.when(since), at.time));
    }
    let stack = &mut context.locations[at.location].stack;
    let depth = stack.len() as u32;
    let top = stack.last_mut()?;
    top.explained = true;
    let from = if top.hold.is_some() { top.start } else { at.time };
    top.traits.waits.then(|| WaitInterval {
        location: at.location,
        from,
        until: at.time,
        depth,
        hold: context.stream.holds.take(from),
    })
}

/// Says that part of an interval was spent waiting for a culprit.
pub fn wait_within(
    context: &mut Context,
    interval: &WaitInterval,
    from: Nanos,
    until: Nanos,
    kind: WaitKind,
    culprit: Culprit,
) {
    let from = from.max(interval.from);
    let until = until.min(interval.until);
    if from < until && culprit != Culprit::Location(interval.location) {
        let id = context.ids.fresh();
        context.stream.emit(from, interval.location, || Kind::WaitBegin { id, depth: interval.depth, kind, culprit });
        context.stream.emit(until, interval.location, || Kind::WaitEnd { id });
    }
}

/// The interval was a wait for one culprit until that time, and overhead from then on.
pub fn close_interval(context: &mut Context, interval: WaitInterval, until: Nanos, kind: WaitKind, culprit: Culprit) {
    wait_within(context, &interval, 0, until, kind, culprit);
    drop_interval(context, Some(interval));
}

#[inline(always)]
pub fn drop_interval(context: &mut Context, interval: Option<WaitInterval>) {
    context.stream.holds.release(interval.map(|interval| interval.hold));
}

/// The top frame waits for a culprit that is already known, for as long as it lasts.
#[inline]
pub fn wait_from_start(context: &mut Context, at: At, kind: WaitKind, culprit: Culprit) {
    if context.wants.waits {
        open_wait(context, at, kind, culprit);
    }
}

#[inline(never)]
fn open_wait(context: &mut Context, at: At, kind: WaitKind, culprit: Culprit) {
    end_open_wait(context, at);
    let Some(interval) = interval(context, at) else { return };
    let id = context.ids.fresh();
    context.stream.emit(interval.from, at.location, || Kind::WaitBegin { id, depth: interval.depth, kind, culprit });
    let hold = context.locations.top_mut(at.location).and_then(|top| {
        top.open_wait = id;
        top.hold.take()
    });
    context.stream.holds.release(hold);
    drop_interval(context, Some(interval));
}

/// The call on top waits from now on, even if its class is `runtime`.
pub fn wait_from_now(context: &mut Context, at: At, kind: WaitKind, culprit: Culprit) {
    end_open_wait(context, at);
    let id = context.ids.fresh();
    let stack = &mut context.locations[at.location].stack;
    let depth = stack.len() as u32;
    let Some(top) = stack.last_mut().filter(|top| !top.traits.works) else { return };
    top.open_wait = id;
    top.explained = true;
    context.stream.emit(at.time, at.location, || Kind::WaitBegin { id, depth, kind, culprit });
}

pub fn end_open_wait(context: &mut Context, at: At) {
    let id = context.locations.top_mut(at.location).map_or(0, |top| std::mem::take(&mut top.open_wait));
    if id != 0 {
        context.stream.emit(at.time, at.location, || Kind::WaitEnd { id });
    }
}

#[inline]
pub fn join_set(context: &mut Context, at: At, set: CulpritSet) {
    if context.wants.waits {
        context.stream.emit(at.time, at.location, || Kind::JoinSet { set });
    }
}

#[inline]
pub fn leave_set(context: &mut Context, at: At, set: CulpritSet) {
    if context.wants.waits {
        context.stream.emit(at.time, at.location, || Kind::LeaveSet { set });
    }
}

#[inline]
pub fn precede(context: &mut Context, at: At, set: CulpritSet) {
    if context.wants.waits {
        context.stream.emit(at.time, at.location, || Kind::Precede { set, is_lasting: false });
    }
}

/// Like [`precede`], where what follows may come much later.
#[inline]
pub fn precede_lastingly(context: &mut Context, at: At, set: CulpritSet) {
    if context.wants.waits {
        context.stream.emit(at.time, at.location, || Kind::Precede { set, is_lasting: true });
    }
}

#[inline]
pub fn follow(context: &mut Context, at: At, set: CulpritSet, link: Link) {
    if context.wants.waits {
        context.stream.emit(at.time, at.location, || Kind::Follow { set, link });
    }
}

/// One dependency between two held times, unless it would run backwards.
#[inline(always)]
pub fn depend(context: &mut Context, earlier: At, later: At, link: Link) {
    if context.wants.waits && earlier.time <= later.time {
        let set = context.ids.fresh_set();
        let is_lasting = matches!(link, Link::Only | Link::Task);
        context.stream.emit(earlier.time, earlier.location, || Kind::Precede { set, is_lasting });
        follow(context, later, set, link);
    }
}

/// Sets that a location can be in for several reasons at once. Sinks only hear of the first
/// join and the last leave.
#[derive(Default)]
pub struct CountedSets(FxHashMap<(CulpritSet, Location), u32>);

impl CountedSets {
    #[inline]
    pub fn join(&mut self, context: &mut Context, at: At, set: CulpritSet) {
        if context.wants.waits {
            self.add_reason(context, at, set);
        }
    }

    #[inline]
    pub fn leave(&mut self, context: &mut Context, at: At, set: CulpritSet) {
        if context.wants.waits {
            self.remove_reason(context, at, set);
        }
    }

    fn add_reason(&mut self, context: &mut Context, at: At, set: CulpritSet) {
        let reasons = self.0.entry((set, at.location)).or_default();
        *reasons += 1;
        if *reasons == 1 {
            join_set(context, at, set);
        }
    }

    fn remove_reason(&mut self, context: &mut Context, at: At, set: CulpritSet) {
        if let Entry::Occupied(mut reasons) = self.0.entry((set, at.location)) {
            *reasons.get_mut() -= 1;
            if *reasons.get() == 0 {
                reasons.remove();
                leave_set(context, at, set);
            }
        }
    }
}
