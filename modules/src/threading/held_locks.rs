//! Held locks as spans: they need not be released in the order of a stack.

use std::collections::BTreeMap;
use tracemill_sdk::*;

/// By thread, lock and order of acquisition.
#[derive(Default)]
pub struct HeldLocks {
    spans: BTreeMap<(Location, u64, u64), Span>,
    acquisitions: u64,
}

impl HeldLocks {
    /// Call it while the state that waited for the lock, if any, is still on top.
    pub fn acquire(&mut self, timeline: &mut dyn Timeline, at: At, lock: u64, kind: LockKind, held: State) {
        timeline.fact(at, Fact::LockAcquire { lock, kind });
        self.acquisitions += 1;
        self.spans.insert((at.location, lock, self.acquisitions), timeline.span_begin(at, held, &[]));
    }

    pub fn release(&mut self, timeline: &mut dyn Timeline, at: At, lock: u64, kind: LockKind) {
        let latest = self.spans.range((at.location, lock, 0)..=(at.location, lock, u64::MAX)).next_back();
        if let Some((&key, &span)) = latest {
            self.spans.remove(&key);
            timeline.span_end(at.time, span);
        }
        timeline.fact(at, Fact::LockRelease { lock, kind });
    }
}
