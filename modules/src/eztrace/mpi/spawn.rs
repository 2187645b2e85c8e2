//! Arrows from `MPI_Comm_spawn` to the processes that it started.
//!
//! The parent's record is made when the call has returned, often after the child's. The arrow
//! then ends at the child's next MPI event.

use rustc_hash::FxHashMap;
use tracemill_sdk::*;

struct Parent {
    process: Location,
    at: At,
    hold: Hold,
    children: u64,
}

#[derive(Default)]
pub struct Spawns {
    /// By pid.
    parents: FxHashMap<u64, Parent>,
    /// The parent's pid, for each child that has no arrow yet.
    children_without_arrow: FxHashMap<Location, u64>,
}

impl Spawns {
    pub fn parent(&mut self, timeline: &mut dyn Timeline, event: &Event, [pid, children]: [u64; 2]) {
        let parent =
            Parent { process: event.process, at: event.at.on(event.process), hold: timeline.hold(event.at), children };
        if let Some(earlier) = self.parents.insert(pid, parent) {
            timeline.release(earlier.hold);
        }
    }

    pub fn child(&mut self, process: Location, pid: u64) {
        self.children_without_arrow.insert(process, pid);
    }

    /// Draws the arrow of a child, at `at`, once its parent is known.
    #[inline]
    pub fn draw_arrow(&mut self, timeline: &mut dyn Timeline, at: At) {
        let Some(&pid) = self.children_without_arrow.get(&at.location) else { return };
        let Some(parent) = self.parents.get_mut(&pid) else { return };
        self.children_without_arrow.remove(&at.location);
        let name = timeline.name("spawn");
        timeline.arrow_begin(parent.at, name, pid);
        timeline.arrow_end(at, name, pid);
        parent.children = parent.children.saturating_sub(1);
        if parent.children == 0 {
            timeline.release(parent.hold);
            self.parents.remove(&pid);
        }
    }

    pub fn end_process(&mut self, timeline: &mut dyn Timeline, at: At) {
        self.draw_arrow(timeline, at);
        self.parents
            .extract_if(|_, parent| parent.process == at.location)
            .for_each(|(_, parent)| timeline.release(parent.hold));
    }
}
