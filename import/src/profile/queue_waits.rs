//! Turns a stream's waits for events into dependencies between its commands and other streams'.

use super::TrackId;
use std::collections::VecDeque;

/// Of a queue's commands and of its waits. A command that is further back has long since ended.
const REMEMBERED: usize = 256;

/// See [`super::What::QueueWait`].
pub struct QueueWait {
    pub call: u64,
    pub other: TrackId,
    pub recorded: u64,
}

#[derive(Default)]
pub struct QueueWaits {
    /// The launches of the commands that have started, in order.
    started: VecDeque<u64>,
    waits: VecDeque<QueueWait>,
}

impl QueueWaits {
    pub fn add(&mut self, wait: QueueWait) {
        self.waits.drain(..self.waits.len().saturating_sub(REMEMBERED));
        self.waits.push_back(wait);
    }

    /// Gives the waits that held this command back.
    pub fn start(&mut self, launch: u64) -> Vec<QueueWait> {
        self.started.drain(..self.started.len().saturating_sub(REMEMBERED));
        self.started.push_back(launch);
        let earlier = self.waits.iter().take_while(|wait| wait.call < launch).count();
        self.waits.drain(..earlier).collect()
    }

    pub fn last_launch_before(&self, call: u64) -> Option<u64> {
        self.started.iter().rev().copied().find(|&launch| launch < call)
    }
}
