//! MPI calls, as facts of the timeline.

use super::Cursor;
use crate::profile::{MpiCall, MpiEnvelope, TrackId, Transmission};
use tracemill_model::{ImportTimeline, limits};
use tracemill_sdk::{At, Communicator, Envelope, Fact};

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
                let (communicator, ranks) = self.communicator(handle, timeline)?;
                let root = root.and_then(|root| ranks.get(root as usize).copied());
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
            MpiCall::Initializes => Fact::Initialized,
            MpiCall::Finalizes => {
                timeline.fact(at, Fact::Finalizing);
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
