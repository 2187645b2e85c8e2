//! The sends and receives of NCCL and Gloo, as ordinary messages.

use super::{Cursor, Ending};
use crate::profile::pairs::Message;
use crate::profile::{Event, TrackId};
use std::cmp::Reverse;
use tracemill_model::{Awaited, Coupling, ImportTimeline};
use tracemill_sdk::{At, Envelope, Fact, Nanos};

impl Cursor<'_> {
    pub(super) fn post(&mut self, at: At, message: Message, timeline: &mut dyn ImportTimeline) {
        let Message { request, is_send, is_kernel, peer, tag, bytes, .. } = message;
        let played = self.process_locations.get(&peer).map(|&location| timeline.process_number(location));
        let Some(peer) = played.or(self.sorted.profiles.processes[peer].info.rank) else { return };
        let mut ranks = [timeline.process_number(self.location), peer];
        let peer = Some(peer);
        // The profile does not say in which group the message travels, so each two ranks have one of their own.
        ranks.sort_unstable();
        let communicator = timeline.communicator(if is_kernel { "NCCL" } else { "Gloo" }, &ranks);
        let envelope = Envelope { communicator, peer, tag: Some(tag) };
        let request = Some(request);
        let fact = match is_send {
            true => Fact::Send { request, envelope, bytes, stamped_late: false },
            false => Fact::Post { request, envelope: Some(envelope) },
        };
        timeline.fact(at, fact);
    }

    /// The caller has waited for the message since its last event.
    pub(super) fn complete_in_gloo(
        &mut self,
        thread: TrackId,
        transfer: u32,
        now: Nanos,
        timeline: &mut dyn ImportTimeline,
    ) {
        let Some(track) = self.tracks.get_mut(&thread) else { return };
        let message = self.pairs.completions.get(&transfer);
        let awaited = message.map_or(Awaited::UnpairedMessage, |message| Awaited::Request(message.request));
        timeline.waited(At { location: track.location, time: track.stretch_start }, now, awaited);
        self.end_stretch(thread, now, timeline);
    }

    /// The kernel posts all its messages when it starts, and waits for all of them.
    pub(super) fn begin_kernel_of_messages(
        &mut self,
        event: &Event,
        position: u32,
        at: At,
        timeline: &mut dyn ImportTimeline,
    ) {
        let Some(messages) = self.pairs.of_kernels.get(&position) else { return };
        for &message in messages {
            self.post(at, message, timeline);
            if let Some(part) = message.ends_with_peer {
                timeline.take_part(at, self.time(event.end), part, Coupling::EndsOnly);
            }
        }
        self.endings.push(Reverse((event.end, Ending::Kernel { position })));
        if let Some(queue) = self.tracks.get_mut(&event.track) {
            // Kernels of one stream may overlap a little, and the earlier one's start must stay open.
            if queue.kernels_of_messages == 0 {
                timeline.may_wait(at.location, Some(at.time));
            }
            queue.kernels_of_messages += 1;
        }
    }

    pub(super) fn end_kernel_of_messages(&mut self, position: u32, now: Nanos, timeline: &mut dyn ImportTimeline) {
        let kernel = &self.process.collectives[position as usize];
        let start = self.time(kernel.time);
        let Some(queue) = self.tracks.get_mut(&kernel.track) else { return };
        for message in self.pairs.of_kernels.get(&position).into_iter().flatten() {
            timeline.waited(At { location: queue.location, time: start }, now, Awaited::Request(message.request));
        }
        queue.kernels_of_messages -= 1;
        if queue.kernels_of_messages == 0 {
            timeline.may_wait(queue.location, None);
        }
    }
}
