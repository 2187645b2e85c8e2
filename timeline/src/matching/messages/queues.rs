//! MPI's matching rule: the oldest send and the oldest receive that agree, wildcards allowed.

use serde::{Deserialize, Serialize};
use std::io;
use tracemill_model::SpillSet;
use tracemill_sdk::Communicator;

/// Processes are their numbers in tables. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Channel {
    pub to: u32,
    pub communicator: Communicator,
    pub from: Option<u32>,
    pub tag: Option<i32>,
}

impl Channel {
    fn wildcards(self) -> usize {
        usize::from(self.from.is_none()) | usize::from(self.tag.is_none()) << 1
    }

    fn with_wildcards(self, wildcards: usize) -> Self {
        Self { from: self.from.filter(|_| wildcards & 1 == 0), tag: self.tag.filter(|_| wildcards & 2 == 0), ..self }
    }
}

/// Ids rise with age.
pub struct MatchQueues {
    /// A send is filed once for each kind of wildcard that the run has used so far.
    sends: SpillSet<(Channel, u64)>,
    receives: SpillSet<(Channel, u64)>,
    used: [bool; 4],
}

fn oldest(set: &mut SpillSet<(Channel, u64)>, channel: Channel) -> Option<(Channel, u64)> {
    set.first_from((channel, 0)).filter(|entry| entry.0 == channel)
}

impl MatchQueues {
    pub fn new(budget: usize) -> Self {
        Self { sends: SpillSet::new(budget), receives: SpillSet::new(budget), used: [false; 4] }
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.sends.take_error().or(self.receives.take_error())
    }

    fn patterns(&self, channel: Channel) -> impl Iterator<Item = Channel> + use<> {
        let used = self.used;
        (0..4).filter(move |&kind| kind == 0 || used[kind]).map(move |kind| channel.with_wildcards(kind))
    }

    pub fn take_receive_for(&mut self, send: Channel) -> Option<u64> {
        let entry = self
            .patterns(send)
            .filter_map(|pattern| oldest(&mut self.receives, pattern))
            .min_by_key(|entry| entry.1)?;
        self.receives.remove(entry);
        Some(entry.1)
    }

    /// The caller then withdraws that send.
    pub fn oldest_send_for(&mut self, receive: Channel) -> Option<u64> {
        let kind = receive.wildcards();
        if kind != 0 && !std::mem::replace(&mut self.used[kind], true) {
            let mut next = (Channel { to: 0, communicator: Communicator(0), from: None, tag: None }, 0);
            while let Some((channel, id)) = self.sends.first_from(next) {
                if channel.wildcards() == 0 {
                    self.sends.insert((channel.with_wildcards(kind), id));
                }
                next = (channel, id + 1);
            }
        }
        oldest(&mut self.sends, receive).map(|entry| entry.1)
    }

    pub fn file_send(&mut self, channel: Channel, id: u64) {
        self.patterns(channel).for_each(|pattern| self.sends.insert((pattern, id)));
    }

    /// Says whether it was still waiting.
    pub fn withdraw_send(&mut self, channel: Channel, id: u64) -> bool {
        self.patterns(channel).filter(|&pattern| self.sends.remove((pattern, id))).count() > 0
    }

    pub fn file_receive(&mut self, channel: Channel, id: u64) {
        self.receives.insert((channel, id));
    }

    pub fn withdraw_receive(&mut self, channel: Channel, id: u64) -> bool {
        self.receives.remove((channel, id))
    }
}
