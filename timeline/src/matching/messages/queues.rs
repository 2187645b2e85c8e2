//! MPI's matching rule: the oldest send and the oldest receive that agree, wildcards allowed.

use super::Ordinal;
use crate::process::communication::Channel;
use std::io;
use tracemill_sdk::Communicator;
use tracemill_spill::SpillSet;

/// A number that rises with each send, and the send.
pub type QueuedSend = (u64, Ordinal);

const OLDEST_SEND: QueuedSend = (0, Ordinal::FIRST);

fn wildcards_in(channel: Channel) -> usize {
    usize::from(channel.from.is_none()) | usize::from(channel.tag.is_none()) << 1
}

fn with_wildcards(channel: Channel, wildcards: usize) -> Channel {
    let from = channel.from.filter(|_| wildcards & 1 == 0);
    let tag = channel.tag.filter(|_| wildcards & 2 == 0);
    Channel { from, tag, ..channel }
}

pub struct MatchQueues {
    /// A send is filed once for each kind of wildcard that the run has used so far.
    sends: SpillSet<(Channel, QueuedSend)>,
    receives: SpillSet<(Channel, Ordinal)>,
    used: [bool; 4],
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
        (0..4).filter(move |&kind| kind == 0 || used[kind]).map(move |kind| with_wildcards(channel, kind))
    }

    pub fn take_receive_for(&mut self, send: Channel) -> Option<Ordinal> {
        let patterns = self.patterns(send);
        let oldest = |pattern| self.receives.first_from((pattern, Ordinal::FIRST)).filter(|entry| entry.0 == pattern);
        let entry = patterns.filter_map(oldest).min_by_key(|entry| entry.1)?;
        self.receives.remove(entry);
        Some(entry.1)
    }

    /// The caller then withdraws that send.
    pub fn oldest_send_for(&mut self, receive: Channel) -> Option<QueuedSend> {
        let kind = wildcards_in(receive);
        if kind != 0 && !std::mem::replace(&mut self.used[kind], true) {
            let mut next = (Channel { to: 0, communicator: Communicator(0), from: None, tag: None }, OLDEST_SEND);
            while let Some((channel, send @ (age, _))) = self.sends.first_from(next) {
                if wildcards_in(channel) == 0 {
                    self.sends.insert((with_wildcards(channel, kind), send));
                }
                next = (channel, (age + 1, Ordinal::FIRST));
            }
        }
        self.sends.first_from((receive, OLDEST_SEND)).filter(|entry| entry.0 == receive).map(|entry| entry.1)
    }

    pub fn file_send(&mut self, channel: Channel, send: QueuedSend) {
        self.patterns(channel).for_each(|pattern| self.sends.insert((pattern, send)));
    }

    /// Says whether it was still waiting.
    pub fn withdraw_send(&mut self, channel: Channel, send: QueuedSend) -> bool {
        self.patterns(channel).filter(|&pattern| self.sends.remove((pattern, send))).count() > 0
    }

    pub fn file_receive(&mut self, channel: Channel, receive: Ordinal) {
        self.receives.insert((channel, receive));
    }

    pub fn withdraw_receive(&mut self, channel: Channel, receive: Ordinal) -> bool {
        self.receives.remove((channel, receive))
    }
}
