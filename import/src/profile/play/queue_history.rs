//! What a queue has started lately, and the waits for events that hold its next command back.

use crate::profile::TrackId;
use std::collections::VecDeque;

/// Of a queue's commands and of its waits. A command that is further back has long since ended.
const REMEMBERED: usize = 256;

/// See [`crate::profile::What::QueueWait`].
pub struct QueueWait {
    pub call: u64,
    pub other: TrackId,
    pub recorded: u64,
}

#[derive(Clone, Copy)]
pub struct Started {
    pub launch: Option<u64>,
    pub end: i64,
    pub communicates: bool,
}

#[derive(Default)]
pub struct QueueHistory {
    /// In order of their starts.
    started: VecDeque<Started>,
    waits: VecDeque<QueueWait>,
}

impl QueueHistory {
    pub fn add_wait(&mut self, wait: QueueWait) {
        self.waits.drain(..self.waits.len().saturating_sub(REMEMBERED));
        self.waits.push_back(wait);
    }

    /// Gives the waits that held this command back.
    pub fn start(&mut self, command: Started) -> Vec<QueueWait> {
        self.started.drain(..self.started.len().saturating_sub(REMEMBERED));
        self.started.push_back(command);
        let earlier = self.waits.iter().take_while(|wait| Some(wait.call) < command.launch).count();
        self.waits.drain(..earlier).collect()
    }

    pub fn latest(&self) -> Option<Started> {
        self.started.back().copied()
    }

    /// The last command that had ended by a time.
    pub fn last_ended(&self, time: i64) -> Option<Started> {
        self.started.iter().rfind(|command| command.end <= time).copied()
    }

    /// The launch of the last command that was launched before a call, and had ended by a time.
    pub fn last_launch_before(&self, call: u64, time: i64) -> Option<u64> {
        let ended = self.started.iter().rev().filter(|command| command.end <= time);
        ended.filter_map(|command| command.launch).find(|&launch| launch < call)
    }
}
