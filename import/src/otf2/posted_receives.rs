//! Posts and completes the receives whose envelopes EZTrace 2.0 leaves out.

use super::Step;
use super::archive::Archive;
use super::inferred_receives::PostedReceives;
use super::regions::AtLeave;
use crate::roles::{self, Role};
use tracemill_formats::otf2::codes::event::*;
use tracemill_model::Anomaly;
use tracemill_sdk::{Envelope, Fact};

const UNPAIRED: Anomaly = Anomaly {
    kind: "unpaired_receive",
    advice: "EZTrace 2.0 records neither what MPI_Irecv asks for nor when it completes, and here that cannot be worked out. The wait for it is unattributed. Record with a tool that keeps completions, such as Score-P.",
};

/// A wait stands for those after it if they end within this part of its length.
const NEGLIGIBLE_SHARE: u64 = 100;

#[derive(Default)]
pub struct Receives<'a> {
    /// The sender's rank, the communicator and the tag of each receive still to be posted.
    envelopes: Option<Box<dyn Iterator<Item = (u32, u64, u64)> + 'a>>,
    open: Vec<u64>,
    /// How many more waits begin before the one that completes them.
    waits_to_skip: Option<usize>,
}

impl<'a> Receives<'a> {
    pub fn of(archive: &'a Archive, location: u64) -> Self {
        let PostedReceives::Inferred(pairings) = &archive.posted_receives else { return Self::default() };
        let Some(pairing) = pairings.get(&location) else { return Self::default() };
        let envelopes = pairing.messages(archive).map(|(comm, tag)| (pairing.sender_rank, comm, tag));
        Self { envelopes: Some(Box::new(envelopes)), ..Self::default() }
    }
}

impl Step<'_, '_> {
    pub fn post_undescribed_receive(&mut self, request: u64) {
        if matches!(self.archive.posted_receives, PostedReceives::Recorded) {
            return;
        }
        let Some((sender, comm, tag)) = self.thread.receives.envelopes.as_mut().and_then(Iterator::next) else {
            return self.count(UNPAIRED);
        };
        let Some(communicator) = self.communicator(comm) else { return };
        // The address of a request may be that of a variable which several are copied from.
        let request = self.open_request(request ^ (self.thread.receives.open.len() as u64).rotate_right(16));
        self.thread.receives.open.extend(request);
        let envelope = Envelope { communicator, peer: Some(sender), tag: Some(tag as i32) };
        self.fact(Fact::Post { request, envelope: Some(envelope) });
    }

    /// Which of the waits before the next post is for the receives, counted from the one just entered.
    /// They are surely complete after the last.
    fn completing_wait(&self) -> usize {
        let is_wait = |region| match self.declared.regions.get(&region) {
            Some(known) => matches!(known.role, Role::RequestWait { .. }),
            None => {
                matches!(roles::by_name(self.archive.definitions.region_name(region)), (_, Role::RequestWait { .. }))
            }
        };
        let mut waits = Vec::new();
        let mut entered = self.event.ticks;
        for (id, [region, ..], ticks) in self.thread.timed_ahead() {
            match id {
                ISEND | IRECV_REQUEST => break,
                ENTER => entered = ticks,
                LEAVE if is_wait(region) => waits.push((ticks.saturating_sub(entered), ticks)),
                _ => {}
            }
        }
        let last_end = waits.last().map_or(0, |&(_, end)| end);
        waits.iter().position(|&(length, end)| last_end.saturating_sub(end) <= length / NEGLIGIBLE_SHARE).unwrap_or(0)
    }

    pub fn begin_request_wait(&mut self) -> AtLeave {
        if self.thread.receives.open.is_empty() {
            return AtLeave::Nothing;
        }
        let to_skip = self.thread.receives.waits_to_skip.unwrap_or_else(|| self.completing_wait());
        self.thread.receives.waits_to_skip = to_skip.checked_sub(1);
        if to_skip == 0 { AtLeave::RequestWait } else { AtLeave::Nothing }
    }

    pub fn complete_posted_receives(&mut self) {
        for request in std::mem::take(&mut self.thread.receives.open) {
            self.fact(Fact::Complete { request: Some(request), received: None });
        }
    }
}
