//! MPI's matching rule: the oldest send and the oldest receive that agree, wildcards allowed.

use super::Ordinal;
use crate::process::communication::Channel;
use std::io;
use tracemill_spill::SpillQueues;

/// A number that rises with each send, and the send.
pub type QueuedSend = (u64, Ordinal);

/// A channel in one number, which is quick to compare.
type Pattern = u128;

const ANY_SOURCE: Pattern = 1 << 126;
const ANY_TAG: Pattern = 1 << 127;

#[inline(always)]
fn pattern(Channel { to, communicator, from, tag }: Channel) -> Pattern {
    let from = from.map_or(ANY_SOURCE, Pattern::from);
    let tag = tag.map_or(ANY_TAG, |tag| Pattern::from(tag as u32) << 32);
    from | tag | Pattern::from(to) << 64 | Pattern::from(communicator.0) << 96
}

fn with_wildcards(pattern: Pattern, wildcards: Pattern) -> Pattern {
    let source = if wildcards & ANY_SOURCE == 0 { 0 } else { Pattern::from(u32::MAX) };
    let tag = if wildcards & ANY_TAG == 0 { 0 } else { Pattern::from(u32::MAX) << 32 };
    pattern & !(source | tag) | wildcards
}

const _: () = assert!(tracemill_model::limits::NAMES < 1 << 30, "a communicator must leave room for the wildcards");

pub struct MatchQueues {
    /// A send is filed as it is, and once more for each kind of wildcard that the run has used so far.
    sends: SpillQueues<Pattern, QueuedSend>,
    receives: SpillQueues<Pattern, Ordinal>,
    used: Vec<Pattern>,
}

impl MatchQueues {
    pub fn new(budget: usize) -> Self {
        Self { sends: SpillQueues::new(budget), receives: SpillQueues::new(budget), used: Vec::new() }
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.sends.take_error().or(self.receives.take_error())
    }

    #[inline(always)]
    pub fn take_receive_for(&mut self, send: Channel) -> Option<Ordinal> {
        let exact = pattern(send);
        let mut oldest = self.receives.front(exact).map(|receive| (receive, exact));
        for &wildcards in &self.used {
            let loose = with_wildcards(exact, wildcards);
            oldest = oldest.into_iter().chain(self.receives.front(loose).map(|receive| (receive, loose))).min();
        }
        let (receive, pattern) = oldest?;
        self.receives.remove(pattern, receive);
        Some(receive)
    }

    /// `channel_of` is only asked in a run that has wildcards.
    #[inline(always)]
    pub fn take_send_for(
        &mut self,
        receive: Channel,
        channel_of: impl FnOnce(Ordinal) -> Option<Channel>,
    ) -> Option<Ordinal> {
        let pattern = pattern(receive);
        let wildcards = pattern & (ANY_SOURCE | ANY_TAG);
        if wildcards != 0 && !self.used.contains(&wildcards) {
            self.file_sends_under(wildcards);
        }
        let queued @ (_, send) = self.sends.pop_front(pattern)?;
        if !self.used.is_empty() {
            self.withdraw_send(channel_of(send)?, queued);
        }
        Some(send)
    }

    #[cold]
    fn file_sends_under(&mut self, wildcards: Pattern) {
        self.used.push(wildcards);
        let mut next = Default::default();
        // Exact patterns are the lowest.
        while let Some((exact, send @ (age, _))) = self.sends.first_from(next).filter(|&(own, _)| own < ANY_SOURCE) {
            self.sends.insert(with_wildcards(exact, wildcards), send);
            next = (exact, (age + 1, Ordinal::FIRST));
        }
    }

    #[inline(always)]
    pub fn file_send(&mut self, channel: Channel, send: QueuedSend) {
        self.sends.insert(pattern(channel), send);
        for &wildcards in &self.used {
            self.sends.insert(with_wildcards(pattern(channel), wildcards), send);
        }
    }

    /// Says whether it was still waiting.
    pub fn withdraw_send(&mut self, channel: Channel, send: QueuedSend) -> bool {
        for &wildcards in &self.used {
            self.sends.remove(with_wildcards(pattern(channel), wildcards), send);
        }
        self.sends.remove(pattern(channel), send)
    }

    #[inline(always)]
    pub fn file_receive(&mut self, channel: Channel, receive: Ordinal) {
        self.receives.insert(pattern(channel), receive);
    }

    pub fn withdraw_receive(&mut self, channel: Channel, receive: Ordinal) -> bool {
        self.receives.remove(pattern(channel), receive)
    }
}
