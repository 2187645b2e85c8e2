//! The lives of a process's requests.
//!
//! A handle is not unique: MPI gives one to all operations that are finished from the start, and reuses
//! others at once. So each has a queue, and a completion is that of the oldest.

use super::communicators::Group;
use super::functions::Row;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use tracemill_codes::mpi::CANCELLED;
use tracemill_sdk::*;

/// No request has this id. To complete it says that a call which might have waited had nobody to wait for.
const NOTHING: u64 = 0;

pub fn waits_for_nobody(at: At, timeline: &mut dyn Timeline) {
    timeline.fact(at, Fact::Complete { request: Some(NOTHING), received: None });
}

#[derive(Clone)]
pub enum Transfer {
    Send {
        envelope: Envelope,
        bytes: u64,
    },
    Receive {
        group: Rc<Group>,
        envelope: Envelope,
        trusts_status: bool,
    },
    Collective {
        group: Rc<Group>,
        operation: Operation,
        root: Option<u32>,
        bytes: u64,
        is_among_neighbours: bool,
    },
    /// Its peer is `MPI_PROC_NULL`.
    Void,
    /// Its communicator is not known, so neither is the culprit of a wait for it.
    Unmatched,
}

impl Transfer {
    pub fn begin(&self, at: At, request: Option<u64>, timeline: &mut dyn Timeline) {
        match *self {
            Self::Send { envelope, bytes } => {
                timeline.fact(at, Fact::Send { request, envelope, bytes, stamped_late: false })
            }
            Self::Receive { envelope, .. } => {
                // With a wildcard, the status will say which message it was.
                let envelope = Some(envelope).filter(|envelope| envelope.peer.is_some() && envelope.tag.is_some());
                timeline.fact(at, Fact::Post { request, envelope });
            }
            Self::Collective { ref group, operation, root, bytes, is_among_neighbours } => {
                let communicator = group.communicator;
                if is_among_neighbours {
                    group.neighbours().for_each(|rank| timeline.fact(at, Fact::Neighbour { communicator, rank }));
                }
                let blocking = Fact::Collective { communicator, operation, root, bytes };
                let immediate = |request| Fact::CollectiveStart { request, communicator, operation, root, bytes };
                timeline.fact(at, request.map_or(blocking, immediate));
            }
            Self::Void if request.is_none() => waits_for_nobody(at, timeline),
            _ => {}
        }
    }

    /// `status` is the envelope that the call reported.
    pub fn complete(&self, at: At, request: Option<u64>, status: u64, timeline: &mut dyn Timeline) {
        match self {
            Self::Receive { group, envelope, trusts_status } => {
                let reported = group.envelope(status).filter(|_| *trusts_status).unwrap_or(*envelope);
                let received =
                    Envelope { peer: envelope.peer.or(reported.peer), tag: envelope.tag.or(reported.tag), ..*envelope };
                timeline.fact(at, Fact::Complete { request, received: Some(received) });
            }
            Self::Send { .. } | Self::Collective { .. } => {
                timeline.fact(at, Fact::Complete { request, received: None })
            }
            Self::Void => waits_for_nobody(at, timeline),
            Self::Unmatched => {}
        }
    }

    /// The bytes that are known when it begins.
    pub fn bytes(&self) -> Option<u64> {
        match *self {
            Self::Send { bytes, .. } | Self::Collective { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

/// A transfer that has begun, under an id of its own.
pub struct Active {
    pub transfer: Transfer,
    pub id: u64,
    /// The function that its received bytes count for.
    pub row: Row,
}

#[derive(Default)]
struct Request {
    /// `MPI_Isendrecv` has two.
    active: [Option<Active>; 2],
    /// What each start of a persistent request does.
    plan: Option<Transfer>,
    is_cancelling: bool,
    /// For a partitioned send: how many partitions it has. It leaves with the last that is marked as ready.
    partitions: Option<u64>,
    /// Since its start: how many are still to be marked, and the function that started it.
    unready: Option<(u64, Row)>,
}

#[derive(Default)]
pub struct Requests {
    by_handle: FxHashMap<u64, VecDeque<Request>>,
    /// The messages that probes have taken, by their handles.
    taken: FxHashMap<u64, Active>,
    ids_given: u64,
}

impl Requests {
    pub fn begin(&mut self, at: At, transfer: Transfer, row: Row, timeline: &mut dyn Timeline) -> Active {
        self.ids_given += 1;
        transfer.begin(at, Some(self.ids_given), timeline);
        Active { transfer, id: self.ids_given, row }
    }

    pub fn add(&mut self, handle: u64, active: Active) {
        let request = Request { active: [Some(active), None], ..Request::default() };
        self.by_handle.entry(handle).or_default().push_back(request);
    }

    /// Adds the second half of the call that made the latest request with this handle.
    pub fn add_to_latest(&mut self, handle: u64, active: Active) {
        if let Some(request) = self.by_handle.get_mut(&handle).and_then(VecDeque::back_mut) {
            request.active[1] = Some(active);
        }
    }

    pub fn add_persistent(&mut self, handle: u64, plan: Transfer, partitions: Option<u64>) {
        let partitions = partitions.filter(|&count| count > 0 && matches!(plan, Transfer::Send { .. }));
        self.by_handle.entry(handle).or_default().push_back(Request {
            plan: Some(plan),
            partitions,
            ..Request::default()
        });
    }

    fn latest(&mut self, handle: u64) -> Option<&mut Request> {
        self.by_handle.get_mut(&handle)?.back_mut()
    }

    /// Gives the bytes that it sends.
    pub fn start(&mut self, at: At, handle: u64, row: Row, timeline: &mut dyn Timeline) -> Option<u64> {
        let request = self.latest(handle)?;
        let bytes = request.plan.as_ref()?.bytes();
        match request.partitions {
            Some(count) => request.unready = Some((count, row)),
            None => self.follow_plan(at, handle, row, timeline)?,
        }
        bytes
    }

    fn follow_plan(&mut self, at: At, handle: u64, row: Row, timeline: &mut dyn Timeline) -> Option<()> {
        let plan = self.latest(handle)?.plan.clone()?;
        let active = self.begin(at, plan, row, timeline);
        self.latest(handle)?.active[0] = Some(active);
        Some(())
    }

    pub fn mark_ready(&mut self, at: At, handle: u64, count: u64, timeline: &mut dyn Timeline) {
        let Some(request) = self.latest(handle) else { return };
        match request.unready.take() {
            Some((unready, row)) if unready > count => request.unready = Some((unready - count, row)),
            Some((_, row)) => _ = self.follow_plan(at, handle, row, timeline),
            None => {}
        }
    }

    /// A call has waited for a part of a receive's message, as a probe does for a whole one. The receive is posted
    /// anew behind that probe, which changes no match, since it has a channel of its own.
    pub fn note_arrival(&mut self, at: At, handle: u64, timeline: &mut dyn Timeline) {
        let Some(request) = self.latest(handle) else { return };
        match &request.active[0] {
            &Some(Active { transfer: Transfer::Receive { envelope, .. }, id, row }) => {
                timeline.fact(at, Fact::Cancel { request: id });
                timeline.fact(at, Fact::Found { envelope });
                self.follow_plan(at, handle, row, timeline);
            }
            Some(Active { transfer: Transfer::Unmatched, .. }) => {}
            _ => waits_for_nobody(at, timeline),
        }
    }

    pub fn replace(&mut self, old: u64, new: u64) {
        if let Some(request) = self.remove(old) {
            self.by_handle.entry(new).or_default().push_back(request);
        }
    }

    pub fn cancel(&mut self, handle: u64) {
        if let Some(request) = self.by_handle.get_mut(&handle).and_then(VecDeque::back_mut) {
            request.is_cancelling = true;
        }
    }

    /// A receive that is freed is never seen to end. If it was being cancelled, we take that to have worked.
    pub fn free(&mut self, at: At, handle: u64, timeline: &mut dyn Timeline) {
        let Some(request) = self.remove(handle) else { return };
        for Active { transfer, id, .. } in request.active.into_iter().flatten() {
            match transfer {
                Transfer::Send { .. } => transfer.complete(at, Some(id), 0, timeline),
                Transfer::Receive { .. } if request.is_cancelling => timeline.fact(at, Fact::Cancel { request: id }),
                _ => {}
            }
        }
    }

    /// Gives the function that has received bytes. `is_only_observed` leaves the request, with nothing more to wait for.
    pub fn complete(
        &mut self,
        at: At,
        [handle, status, bytes]: [u64; 3],
        is_only_observed: bool,
        timeline: &mut dyn Timeline,
    ) -> Option<Row> {
        // A wait for a request that we never saw made stays unattributed.
        let oldest = self.by_handle.get_mut(&handle)?.front_mut()?;
        let mut request = match oldest.plan.is_some() || is_only_observed {
            true => Request {
                active: std::mem::take(&mut oldest.active),
                is_cancelling: std::mem::take(&mut oldest.is_cancelling),
                ..Request::default()
            },
            false => self.remove(handle)?,
        };
        // Only a request that the program tried to cancel has a status that says whether it was.
        if request.is_cancelling && bytes == CANCELLED {
            for active in std::mem::take(&mut request.active).into_iter().flatten() {
                timeline.fact(at, Fact::Cancel { request: active.id });
            }
        }
        if request.active[0].is_none() {
            waits_for_nobody(at, timeline);
        }
        let mut receiver = None;
        for Active { transfer, id, row } in request.active.into_iter().flatten() {
            transfer.complete(at, Some(id), status, timeline);
            receiver = receiver.or(matches!(transfer, Transfer::Receive { trusts_status: true, .. }).then_some(row));
        }
        receiver.filter(|_| bytes != CANCELLED)
    }

    fn remove(&mut self, handle: u64) -> Option<Request> {
        let Entry::Occupied(mut queue) = self.by_handle.entry(handle) else { return None };
        let request = queue.get_mut().pop_front();
        if queue.get().is_empty() {
            queue.remove();
        }
        request
    }

    pub fn keep_taken(&mut self, message: u64, active: Active) {
        self.taken.insert(message, active);
    }

    pub fn claim_taken(&mut self, message: u64) -> Option<Active> {
        self.taken.remove(&message)
    }
}
