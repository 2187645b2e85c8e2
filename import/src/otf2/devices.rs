//! The regions of an accelerator's streams are commands, and a host that synchronises waits for them.

use super::Step;
use super::regions::Region;
use std::collections::BTreeSet;
use tracemill_formats::otf2::codes::{event, role};
use tracemill_sdk::{Command, Fact, Location, Nanos, Span};

pub struct Queue {
    device: Location,
    /// The open regions, outermost first. A command has no span of ours to end.
    open: Vec<Option<Span>>,
}

/// Field order is sort order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CommandEnd {
    time: Nanos,
    queue: Location,
    device: Location,
}

#[derive(Default)]
pub struct OfProcess {
    running: BTreeSet<CommandEnd>,
    last_finished: Option<CommandEnd>,
}

impl OfProcess {
    pub fn add_queue(&mut self, device: Location, queue: Location) -> Queue {
        // A wait before the first command is then for an idle device, and not for an unknown one.
        self.last_finished.get_or_insert(CommandEnd { time: 0, queue, device });
        Queue { device, open: Vec::new() }
    }

    fn advance_to(&mut self, time: Nanos) {
        while self.running.first().is_some_and(|end| end.time <= time) {
            self.last_finished = self.running.pop_first();
        }
    }
}

impl Step<'_, '_> {
    /// The end of the region that has just been entered, unless the file ends first.
    fn end_of_region(&self) -> Option<Nanos> {
        let mut depth = 1u64;
        let (.., ticks) = self.thread.timed_ahead().find(|&(id, ..)| {
            depth = depth + u64::from(id == event::ENTER) - u64::from(id == event::LEAVE);
            depth == 0
        })?;
        self.archive.nanos(ticks)
    }

    /// What lies inside a command, and the idleness that Score-P can mark, are only drawn.
    pub fn enter_on_queue(&mut self, id: u64, region: Region) {
        let Some(Queue { device, ref open }) = self.thread.queue else { return };
        let is_idleness =
            self.archive.definitions.regions.get(&id).is_some_and(|region| region.role == role::ARTIFICIAL);
        let end = if open.is_empty() && !is_idleness { self.end_of_region() } else { None };
        let span = match end {
            Some(time) => {
                self.process.devices.advance_to(self.at.time);
                self.process.devices.running.insert(CommandEnd { time, queue: self.at.location, device });
                self.fact(Fact::Command(Command::new(region.state, time)));
                None
            }
            None => {
                let args = self.arguments();
                Some(self.timeline.span_begin(self.at, region.state, &args))
            }
        };
        if let Some(queue) = &mut self.thread.queue {
            queue.open.push(span);
        }
    }

    /// Says whether there was a region to leave.
    pub fn leave_on_queue(&mut self) -> bool {
        let left = self.thread.queue.as_mut().and_then(|queue| queue.open.pop());
        if let Some(Some(span)) = left {
            self.timeline.span_end(self.at.time, span);
        }
        left.is_some()
    }

    /// Nothing records what the call waited for. It is the command that ends nearest to its return,
    /// on either side, since the device's clock is only roughly the host's.
    pub fn end_device_wait(&mut self, whole_device: bool) {
        let devices = &mut self.process.devices;
        devices.advance_to(self.at.time);
        let candidates = devices.last_finished.iter().chain(devices.running.first());
        if let Some(&awaited) = candidates.min_by_key(|end| end.time.abs_diff(self.at.time)) {
            self.fact(Fact::DeviceWait { device: if whole_device { awaited.device } else { awaited.queue } });
        }
    }
}
