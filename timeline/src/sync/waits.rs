//! Turns matched facts into the records that say who waits for whom.

use crate::ledger::Ledger;
use crate::stacks::Frame;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use tracemill_model::*;
use tracemill_sdk::*;

/// The commands that run on a device or a queue.
pub fn gate_of_device(device: Location) -> Gate {
    Gate(1 << 62 | u64::from(device.0))
}

/// The holders of a lock.
pub fn gate_of_lock(lock: LockId) -> Gate {
    Gate(1 << 63 | u64::from(lock.0))
}

/// A stretch of a waiting frame, held open until its culprit is known.
#[derive(Clone, Copy)]
pub struct Window {
    pub location: Location,
    pub from: Nanos,
    pub until: Nanos,
    depth: u32,
    hold: Hold,
}

impl Ledger<'_> {
    #[inline]
    pub(super) fn top_mut(&mut self, location: Location) -> Option<&mut Frame> {
        self.tracks[location.index()].stack.last_mut()
    }

    /// The call that a fact is tied to. A fact inside plain work has none.
    pub(super) fn open_call(&self, location: Location) -> Option<&Frame> {
        self.tracks[location.index()].stack.last().filter(|top| !top.traits.works)
    }

    pub(super) fn call_start(&self, at: At) -> Nanos {
        self.open_call(at.location).map_or(at.time, |call| call.start)
    }

    /// The top frame from its start until now, if it is a wait and waits are wanted. The frame
    /// then counts as explained.
    pub(super) fn window(&mut self, at: At) -> Option<Window> {
        let stack = &mut self.tracks[at.location.index()].stack;
        let depth = stack.len() as u32;
        let top = stack.last_mut()?;
        top.explained = true;
        let from = if top.hold.is_some() { top.start } else { at.time };
        (top.traits.waits && self.wants.waits).then(|| Window {
            location: at.location,
            from,
            until: at.time,
            depth,
            hold: self.stream.hold(from),
        })
    }

    /// Says that part of a window was spent waiting for a culprit.
    pub(super) fn wait_within(&mut self, window: &Window, from: Nanos, until: Nanos, kind: WaitKind, culprit: Culprit) {
        let (from, until) = (from.max(window.from), until.min(window.until));
        if from < until && culprit != Culprit::Location(window.location) {
            let id = self.fresh_id();
            self.stream.emit(from, window.location, || Kind::WaitBegin { id, depth: window.depth, kind, culprit });
            self.stream.emit(until, window.location, || Kind::WaitEnd { id });
        }
    }

    /// The window was a wait for one culprit until that time, and overhead from then on.
    pub(super) fn close_window(&mut self, window: Window, until: Nanos, kind: WaitKind, culprit: Culprit) {
        self.wait_within(&window, 0, until, kind, culprit);
        self.drop_window(Some(window));
    }

    pub(super) fn drop_window(&mut self, window: Option<Window>) {
        self.release(window.map(|window| window.hold));
    }

    /// The top frame waits for a culprit that is already known, for as long as it lasts.
    #[inline]
    pub(super) fn wait_from_start(&mut self, at: At, kind: WaitKind, culprit: Culprit) {
        if self.wants.waits {
            self.open_wait(at, kind, culprit);
        }
    }

    #[inline(never)]
    fn open_wait(&mut self, at: At, kind: WaitKind, culprit: Culprit) {
        self.end_open_wait(at);
        let Some(window) = self.window(at) else { return };
        let id = self.fresh_id();
        self.stream.emit(window.from, at.location, || Kind::WaitBegin { id, depth: window.depth, kind, culprit });
        let hold = self.top_mut(at.location).and_then(|top| {
            top.open_wait = id;
            top.hold.take()
        });
        self.release(hold);
        self.drop_window(Some(window));
    }

    pub(super) fn end_open_wait(&mut self, at: At) {
        let id = self.top_mut(at.location).map_or(0, |top| std::mem::take(&mut top.open_wait));
        if id != 0 {
            self.stream.emit(at.time, at.location, || Kind::WaitEnd { id });
        }
    }

    #[inline]
    pub(super) fn join_gate(&mut self, at: At, gate: Gate) {
        if self.wants.waits {
            self.stream.emit(at.time, at.location, || Kind::GateJoin { gate, context: None });
        }
    }

    #[inline]
    pub(super) fn leave_gate(&mut self, at: At, gate: Gate) {
        if self.wants.waits {
            self.stream.emit(at.time, at.location, || Kind::GateLeave { gate, context: None });
        }
    }
}

/// Gates that a location can be in for several reasons at once. Sinks only hear of the first
/// join and the last leave.
#[derive(Default)]
pub struct CountedGates(FxHashMap<(Gate, Location), u32>);

impl CountedGates {
    #[inline(always)]
    pub fn join(&mut self, ledger: &mut Ledger, at: At, gate: Gate) {
        if ledger.wants.waits {
            self.add_reason(ledger, at, gate);
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, ledger: &mut Ledger, at: At, gate: Gate) {
        if ledger.wants.waits {
            self.remove_reason(ledger, at, gate);
        }
    }

    fn add_reason(&mut self, ledger: &mut Ledger, at: At, gate: Gate) {
        let reasons = self.0.entry((gate, at.location)).or_default();
        *reasons += 1;
        if *reasons == 1 {
            ledger.join_gate(at, gate);
        }
    }

    fn remove_reason(&mut self, ledger: &mut Ledger, at: At, gate: Gate) {
        if let Entry::Occupied(mut reasons) = self.0.entry((gate, at.location)) {
            *reasons.get_mut() -= 1;
            if *reasons.get() == 0 {
                reasons.remove();
                ledger.leave_gate(at, gate);
            }
        }
    }
}
