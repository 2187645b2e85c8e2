//! One barrier or collective that everybody has left: who waited there for whom.

use super::waits::Window;
use crate::ledger::Ledger;
use tracemill_model::*;
use tracemill_sdk::*;

/// One member's stay.
pub struct Part {
    pub location: Location,
    pub entered: Nanos,
    pub left: Nanos,
    pub window: Option<Window>,
}

impl Part {
    pub fn entering(location: Location, entered: Nanos) -> Self {
        Self { location, entered, left: entered, window: None }
    }

    pub fn leave(&mut self, ledger: &mut Ledger, at: At) {
        (self.left, self.window) = (at.time, ledger.window(at));
    }

    pub fn entry(&self) -> At {
        At { location: self.location, time: self.entered }
    }

    pub fn exit(&self) -> At {
        At { location: self.location, time: self.left }
    }
}

/// Each waiter waits for the awaited that have not entered yet. If some of those have no trace,
/// the rest of its stay is blamed on nobody.
pub fn wait_for<'a>(
    ledger: &mut Ledger,
    waiters: impl Iterator<Item = &'a Part> + Clone,
    awaited: impl Iterator<Item = &'a Part> + Clone,
    kind: WaitKind,
    some_missing: bool,
) {
    let windows = waiters.filter_map(|part| part.window);
    let Some(first) = windows.clone().map(|window| window.from).min() else { return };
    let (gate, mut last) = (Gate(ledger.fresh_id()), first);
    for part in awaited.filter(|part| part.entered > first) {
        ledger.join_gate(part.entry().when(first), gate);
        ledger.leave_gate(part.entry(), gate);
        last = last.max(part.entered);
    }
    for window in windows {
        ledger.wait_within(&window, 0, last, kind, Culprit::Gate(gate));
        if some_missing {
            ledger.wait_within(&window, last, Nanos::MAX, kind, Culprit::Unknown);
        }
    }
}

pub fn adjourn(ledger: &mut Ledger, parts: &[Part]) {
    parts.iter().for_each(|part| ledger.drop_window(part.window));
}
