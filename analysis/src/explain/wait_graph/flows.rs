//! The two flows of blame.
//!
//! Root-cause blame passes through every wait. Direct blame stops at the first worker that is waited for, so it only passes
//! through the waits that do not count: otherwise it would name a stream that is idle for want of a launch, and not the host.

use super::WaitGraph;
use crate::explain::sets::{SetId, Sets, Waiters};
use tracemill_sdk::Nanos;

#[derive(Default)]
pub struct Flows {
    pub root_cause: WaitGraph,
    /// Only in a run whose workers have several tracks.
    pub direct: Option<WaitGraph>,
}

impl Flows {
    #[inline]
    fn for_both(&mut self, change: impl Fn(&mut WaitGraph)) {
        change(&mut self.root_cause);
        if let Some(direct) = &mut self.direct {
            change(direct);
        }
    }

    pub fn add_set(&mut self, set: SetId) {
        self.for_both(|graph| graph.add_set(set));
    }

    pub fn remove_set(&mut self, set: SetId) {
        self.for_both(|graph| graph.remove_set(set));
    }

    /// Through a closure the waiters would go by way of memory, which stalls the processor at every wait.
    #[inline]
    pub fn add_waiters(&mut self, set: SetId, waiters: Waiters) {
        self.root_cause.add_waiters(set, waiters);
        if let Some(direct) = &mut self.direct {
            direct.add_waiters(set, waiters);
        }
    }

    #[inline]
    pub fn members_change(&mut self, set: SetId) {
        self.for_both(|graph| graph.members_change(set));
    }

    /// The threads that are taken to be the only member of a set.
    #[inline]
    pub fn sole_waiting_members(&self, set: SetId) -> [Option<u32>; 2] {
        [
            self.root_cause.sole_waiting_member(set),
            self.direct.as_ref().and_then(|graph| graph.sole_waiting_member(set)),
        ]
    }

    pub fn remove_thread(&mut self, thread: u32) {
        self.for_both(|graph| graph.remove_thread(thread));
    }

    #[inline]
    pub fn solve(&mut self, sets: &mut Sets, now: Nanos) {
        self.root_cause.solve(sets, now, |set| &mut set.passed_on);
        if let Some(direct) = &mut self.direct {
            direct.solve(sets, now, |set| &mut set.passed_on_directly);
        }
    }
}
