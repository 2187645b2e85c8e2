//! Calling contexts: the stacks of samples, and of the regions that were entered with unwinding on.

use super::archive::Recorder;
use super::{Step, UNDEFINED_REFERENCE};
use tracemill_formats::otf2::codes::UNDEFINED;
use tracemill_formats::otf2::codes::event::CONTEXT_ENTER;
use tracemill_sdk::{Fact, Stack};

impl Step<'_, '_> {
    pub fn sample(&mut self, id: u64) {
        if self.archive.definitions.contexts.contains_key(&id) {
            let stack = self.stack(id);
            self.fact(Fact::Sample { stack });
        }
        // Other tools' samples also show in the formats that have no stacks.
        if self.archive.recorder != Recorder::Tracemill {
            self.mark();
        }
    }

    pub fn enter_or_leave_context(&mut self, id: u64) {
        let Some(&context) = self.archive.definitions.contexts.get(&id) else {
            return self.count(UNDEFINED_REFERENCE);
        };
        if self.event.id != CONTEXT_ENTER {
            return self.leave(context.region);
        }
        if self.thread.queue.is_none() && context.parent != UNDEFINED {
            let stack = self.stack(context.parent);
            self.fact(Fact::CalledFrom { stack });
        }
        self.enter(context.region);
    }

    fn stack(&mut self, mut id: u64) -> Stack {
        let mut new = Vec::new();
        // Marking each context on the way ends a circle of parents.
        while id != UNDEFINED && !self.declared.stacks.contains_key(&id) {
            self.declared.stacks.insert(id, Stack::EMPTY);
            match self.archive.definitions.contexts.get(&id) {
                Some(context) => new.push((std::mem::replace(&mut id, context.parent), context.region)),
                None => self.count(UNDEFINED_REFERENCE),
            }
        }
        let mut stack = self.declared.stacks.get(&id).copied().unwrap_or(Stack::EMPTY);
        for (id, region) in new.into_iter().rev() {
            let state = self.region(region).state;
            stack = self.timeline.stack(stack, state);
            self.declared.stacks.insert(id, stack);
        }
        stack
    }
}
