//! What barriers and markers make the commands of one queue wait for.

use std::collections::BTreeSet;

const MARKER: u64 = 0x11fe;
const BARRIER: u64 = 0x1205;
/// Each later command depends on all that a barrier with no event waits for, so only the latest of those are kept.
const MOST_AWAITED: usize = 64;

#[derive(Default)]
pub struct QueueOrder {
    /// What later commands wait for.
    barrier: BTreeSet<u64>,
    /// The commands that may still run, and that no marker or barrier waits for yet. An in-order queue needs none.
    unawaited: BTreeSet<u64>,
}

impl QueueOrder {
    /// Gives the commands that a new one waits for, besides its wait list and the order of an in-order queue.
    pub fn enqueue(&mut self, command: u64, kind: u64, has_wait_list: bool, in_order: bool) -> Vec<u64> {
        let mut awaited = Vec::from_iter(self.barrier.iter().copied());
        if in_order {
            self.barrier.clear();
            return awaited;
        } else if matches!(kind, MARKER | BARRIER) && !has_wait_list {
            awaited.extend(std::mem::take(&mut self.unawaited));
        }
        if kind == BARRIER {
            self.barrier = BTreeSet::from([command]);
        } else {
            self.unawaited.insert(command);
        }
        awaited
    }

    /// Later commands wait for this one, or with `None` for all earlier ones.
    pub fn wait_for(&mut self, command: Option<u64>) {
        match command {
            Some(command) => drop(self.barrier.insert(command)),
            None => self.barrier.extend(std::mem::take(&mut self.unawaited)),
        }
        while self.barrier.len() > MOST_AWAITED {
            self.barrier.pop_first();
        }
    }

    pub fn forget(&mut self, command: u64) {
        self.unawaited.remove(&command);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: u64 = 0x11f0;

    #[test]
    fn only_a_barrier_holds_back_the_later_commands_of_an_out_of_order_queue() {
        let mut queue = QueueOrder::default();
        let mut enqueue = |command, kind| queue.enqueue(command, kind, false, false);
        assert_eq!([enqueue(1, KERNEL), enqueue(2, KERNEL)], [[]; 2].map(Vec::<u64>::from));
        assert_eq!(enqueue(3, MARKER), [1, 2]);
        assert!(enqueue(4, KERNEL).is_empty());
        assert_eq!(enqueue(5, BARRIER), [3, 4]);
        assert_eq!([enqueue(6, KERNEL), enqueue(7, KERNEL)], [[5], [5]]);
        queue.wait_for(None);
        assert_eq!(queue.enqueue(8, KERNEL, false, false), [5, 6, 7]);
    }

    #[test]
    fn in_an_in_order_queue_only_the_next_command_needs_a_dependency() {
        let mut queue = QueueOrder::default();
        queue.wait_for(Some(1));
        assert_eq!(queue.enqueue(2, KERNEL, false, true), [1]);
        assert!(queue.enqueue(3, KERNEL, false, true).is_empty());
    }
}
