//! An annotation begins inside one of Python's frames, such as `__enter__`, and ends inside another, so they do not nest.
//! The annotation is what the user knows. It keeps its place in the stack, and those frames become spans.

use super::{Profiles, Role, TrackId, What};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io;
use tracemill_model::limits;
use tracemill_spill::{SortKey, Sortable};

struct Open {
    key: SortKey,
    end: i64,
    is_python: bool,
}

impl Profiles {
    /// The keys of the frames of a process that cross the start or the end of another kind of slice.
    pub(super) fn crossing_frames(&mut self, process: usize) -> io::Result<FxHashSet<SortKey>> {
        let mut crossing = FxHashSet::default();
        if !self.processes[process].has_python_frames {
            return Ok(crossing);
        }
        let mut stacks = FxHashMap::<TrackId, Vec<Open>>::default();
        let mut events = self.read_events(process)?;
        while let Some(event) = events.pop()?.filter(|_| self.failure.is_none()) {
            let role = match event.what {
                What::Slice(Role::Completes(_)) => continue,
                What::Slice(role) => role,
                _ => continue,
            };
            let stack = stacks.entry(event.track).or_default();
            while stack.pop_if(|top| top.end <= event.time).is_some() {}
            while let Some(frame) = stack.pop_if(|top| top.is_python && !role.is_python() && top.end < event.end) {
                crossing.insert(frame.key);
            }
            match stack.last().filter(|outer| outer.end < event.end) {
                Some(outer) if role.is_python() && !outer.is_python => _ = crossing.insert(event.key()),
                // That is damage, which is counted when it is played.
                Some(_) => {}
                None => stack.push(Open { key: event.key(), end: event.end, is_python: role.is_python() }),
            }
            self.limit(stack.len(), limits::STACK_DEPTH, "frames in a stack");
            self.limit(crossing.len(), limits::OPEN_THINGS, "frames that cross an annotation");
        }
        Ok(crossing)
    }
}
