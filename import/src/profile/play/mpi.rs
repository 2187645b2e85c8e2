//! MPI calls, as facts of the timeline.

use super::Cursor;
use crate::profile::{MpiCall, MpiEnvelope, TrackId, Transmission};
use tracemill_model::{ImportTimeline, limits};
use tracemill_sdk::{At, Class, Communicator, Envelope, Fact};

impl Cursor<'_> {
    /// The communicator of a handle, and its members.
    fn communicator(&mut self, handle: u64, timeline: &mut dyn ImportTimeline) -> Option<(Communicator, &[u32])> {
        let groups = &self.sorted.groups;
        let position = *groups.of_handle.get(&(self.index, handle))?;
        let group = &groups.all[position];
        let declared =
            *self.communicators.entry(position).or_insert_with(|| timeline.communicator(&group.name, &group.ranks));
        Some((declared, &group.ranks))
    }

    fn envelope(&mut self, envelope: MpiEnvelope, timeline: &mut dyn ImportTimeline) -> Option<Envelope> {
        let (communicator, ranks) = self.communicator(envelope.handle, timeline)?;
        Some(Envelope { communicator, peer: Some(*ranks.get(envelope.peer as usize)?), tag: envelope.tag })
    }

    fn envelope_in_run(&mut self, peer: u32, tag: i32, timeline: &mut dyn ImportTimeline) -> Envelope {
        let communicator =
            *self.all_ranks.get_or_insert_with(|| timeline.communicator("all ranks", &self.sorted.ranks()));
        Envelope { communicator, peer: Some(peer), tag: Some(tag) }
    }

    /// Called at the start of the call. A call whose communicator is not known stays a wait with no culprit.
    pub(super) fn play_mpi(
        &mut self,
        thread: TrackId,
        at: At,
        call: MpiCall,
        timeline: &mut dyn ImportTimeline,
    ) -> Option<()> {
        let at_end = match call {
            MpiCall::Message { is_send, envelope, bytes, transmission } => {
                let request = match transmission {
                    Transmission::Blocking => None,
                    Transmission::Immediate { request } => Some(request),
                    Transmission::Persistent { request } if self.persistent.len() < limits::OPEN_THINGS => {
                        let transmission = Transmission::Immediate { request };
                        self.persistent.insert(request, MpiCall::Message { is_send, envelope, bytes, transmission });
                        return None;
                    }
                    Transmission::Persistent { .. } => return None,
                };
                let envelope = self.envelope(envelope, timeline)?;
                self.requests.extend(request.filter(|_| self.requests.len() < limits::OPEN_THINGS));
                if is_send {
                    timeline.fact(at, Fact::Send { request, envelope, bytes, stamped_late: false });
                    return None;
                }
                timeline.fact(at, Fact::Post { request, envelope: Some(envelope) });
                request.is_none().then_some(Fact::Complete { request: None, received: None })?
            }
            MpiCall::Collective { handle, operation, root, bytes, request } => {
                let is_own = self.process.is_own;
                // Our files do not say where a collective that does not block is waited for.
                if is_own && self.tracks.get(&thread)?.slices.last()?.role.class() != Class::Wait {
                    return None;
                }
                let (communicator, ranks) = self.communicator(handle, timeline)?;
                let root = if is_own { root } else { root.and_then(|root| ranks.get(root as usize).copied()) };
                self.requests.extend(request.filter(|_| self.requests.len() < limits::OPEN_THINGS));
                let fact = match request {
                    Some(request) => Fact::CollectiveStart { request, communicator, operation, root, bytes },
                    None => Fact::Collective { communicator, operation, root, bytes },
                };
                timeline.fact(at, fact);
                return None;
            }
            MpiCall::Starts { request } => return self.play_mpi(thread, at, *self.persistent.get(&request)?, timeline),
            MpiCall::Completes { request } => {
                Fact::Complete { request: Some(self.requests.take(&request)?), received: None }
            }
            MpiCall::Sent { to, tag, bytes } => {
                let envelope = self.envelope_in_run(to, tag, timeline);
                timeline.fact(at, Fact::Send { request: None, envelope, bytes, stamped_late: false });
                return None;
            }
            MpiCall::ReceivesNext { from, tag } => {
                let received = Some(self.envelope_in_run(from, tag, timeline));
                timeline.fact(at.when(at.time + 1), Fact::Complete { request: None, received });
                return None;
            }
        };
        // A call that took no time has ended already.
        match self.tracks.get_mut(&thread).and_then(|track| track.slices.last_mut()).filter(|top| top.begun == at.time)
        {
            Some(top) => top.facts_at_end.push(at_end),
            None => timeline.fact(at, at_end),
        }
        None
    }
}
