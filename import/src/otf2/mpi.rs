//! Messages and collectives.

use super::archive::Recorder;
use super::{Step, Thread, UNDEFINED_REFERENCE};
use crate::roles::Role;
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_formats::otf2::codes::{GROUP_SELF, OPERATIONS, UNDEFINED, event::*};
use tracemill_sdk::{Communicator, Envelope, Fact, Operation};

/// How the root marks itself on an inter-communicator.
const ROOT_IS_SELF: u32 = u32::MAX - 1;

struct Comm {
    communicator: Communicator,
    /// The rank in the run of each rank that its events name.
    peers: Vec<u32>,
}

#[derive(Default)]
pub struct Comms {
    all: Vec<Comm>,
    /// Positions in `all`. The key has the process too, for those that each sees differently.
    known: FxHashMap<(u64, Option<u32>), Option<usize>>,
    /// The id and the process of the latest look-up, and what it found.
    latest: Option<((u64, u32), Option<usize>)>,
    /// The lowest id of each name. Names need not be unique, but the timeline knows a communicator by its name.
    first_named: FxHashMap<String, u64>,
    /// Where the collectives that have no records meet, once that has been looked for.
    unrecorded: Option<Option<Communicator>>,
}

/// A request's number is its location's own, but another thread may complete it.
#[derive(Default)]
pub struct Requests {
    open: FxHashSet<u64>,
    latest: FxHashMap<u64, u64>,
    probed: FxHashMap<u64, Envelope>,
}

impl Thread<'_> {
    /// The fields of the next end of a collective, unless more than `skip` begin before it.
    fn end_of_collective(&self, mut skip: usize) -> Option<[u64; 6]> {
        match self.next.id {
            COLLECTIVE_END => return Some(self.next.fields),
            COLLECTIVE_BEGIN => skip = skip.checked_sub(1)?,
            _ => {}
        }
        for (id, fields, _) in self.events.ahead() {
            match id {
                COLLECTIVE_END => return Some(fields),
                COLLECTIVE_BEGIN => skip = skip.checked_sub(1)?,
                _ => {}
            }
        }
        None
    }
}

impl Step<'_, '_> {
    pub fn communicator(&mut self, id: u64) -> Option<Communicator> {
        Some(self.comm(id)?.communicator)
    }

    fn comm(&mut self, id: u64) -> Option<&Comm> {
        let position = self.position_of_comm(id);
        if position.is_none() {
            self.count(UNDEFINED_REFERENCE);
        }
        Some(&self.declared.comms.all[position?])
    }

    #[inline(always)]
    fn position_of_comm(&mut self, id: u64) -> Option<usize> {
        let key = (id, self.process.rank);
        match self.declared.comms.latest {
            Some((latest, position)) if latest == key => position,
            _ => {
                let position = self.look_up_comm(id);
                self.declared.comms.latest = Some((key, position));
                position
            }
        }
    }

    #[inline(never)]
    fn look_up_comm(&mut self, id: u64) -> Option<usize> {
        let known = &self.declared.comms.known;
        if let Some(&position) = known.get(&(id, None)).or_else(|| known.get(&(id, Some(self.process.rank)))) {
            return position;
        }
        let definitions = &self.archive.definitions;
        let groups = definitions.comms.get(&id).map_or(&[][..], |comm| &comm.groups);
        let personal = !matches!(groups, [group] if !definitions.groups.contains_key(&(*group, GROUP_SELF)));
        let comm = self.declare_comm(id);
        let Comms { all, known, .. } = &mut self.declared.comms;
        let position = comm.is_some().then_some(all.len());
        all.extend(comm);
        known.insert((id, personal.then_some(self.process.rank)), position);
        position
    }

    #[cold]
    fn declare_comm(&mut self, id: u64) -> Option<Comm> {
        let definitions = &self.archive.definitions;
        let rank = self.process.rank;
        let comm = definitions.comms.get(&id)?;
        let (mut peers, members) = self.archive.ranks_of_group(comm.groups[0], rank)?;
        let mut members = members.unwrap_or_else(|| peers.clone());
        if let Some(&other) = comm.groups.get(1) {
            let (other_peers, other_members) = self.archive.ranks_of_group(other, rank)?;
            let is_in_first = members.contains(&rank);
            members.extend(other_members.as_ref().unwrap_or(&other_peers));
            if is_in_first {
                peers = other_peers;
            }
        }
        let mut name = definitions.text(comm.name).to_owned();
        let first_named = &mut self.declared.comms.first_named;
        if first_named.is_empty() {
            for (&id, comm) in &definitions.comms {
                let lowest = first_named.entry(definitions.text(comm.name).into()).or_insert(id);
                *lowest = id.min(*lowest);
            }
        }
        if name.is_empty() || first_named[&name] != id {
            name = format!("{} {id}", if name.is_empty() { "communicator" } else { &name });
        }
        if definitions.groups.contains_key(&(comm.groups[0], GROUP_SELF)) {
            name = format!("{name} of rank {rank}");
        }
        Some(Comm { communicator: self.timeline.communicator(&name, &members), peers })
    }

    /// From the first three fields of a send or a receive.
    #[inline(always)]
    fn envelope_in(&mut self, [peer, comm, tag, ..]: [u64; 6]) -> Option<Envelope> {
        let position = self.position_of_comm(comm)?;
        let comm = &self.declared.comms.all[position];
        let &peer = comm.peers.get(usize::try_from(peer).ok()?)?;
        Some(Envelope { communicator: comm.communicator, peer: Some(peer), tag: Some(tag as i32) })
    }

    #[inline(always)]
    fn envelope(&mut self) -> Option<Envelope> {
        let envelope = self.envelope_in(self.event.fields);
        if envelope.is_none() {
            self.count(UNDEFINED_REFERENCE);
        }
        envelope
    }

    /// A blocking receive is posted as its call begins. Its record, which has these fields, only comes at the end.
    pub fn post_blocking_receive(&mut self, fields: [u64; 6]) {
        let envelope = self.envelope_in(fields);
        self.fact(Fact::Post { request: None, envelope });
    }

    fn own_key(&self, request: u64) -> u64 {
        request ^ u64::from(self.at.location.0).rotate_left(44)
    }

    pub fn open_request(&mut self, request: u64) -> Option<u64> {
        let key = self.own_key(request);
        self.process.requests.open.insert(key);
        self.process.requests.latest.insert(request, key);
        Some(key)
    }

    fn close_request(&mut self, request: u64) -> Option<u64> {
        let own = self.own_key(request);
        let requests = &mut self.process.requests;
        let latest = requests.latest.remove(&request);
        [Some(own), latest].into_iter().flatten().find(|key| requests.open.remove(key))
    }

    pub fn communicate(&mut self) {
        let [first, second, _, fourth, fifth, _] = self.event.fields;
        match self.event.id {
            SEND | ISEND => {
                let Some(envelope) = self.envelope() else { return };
                let request = if self.event.id == ISEND { self.open_request(fifth) } else { None };
                self.fact(Fact::Send { request, envelope, bytes: fourth, stamped_late: false });
            }
            IRECV_REQUEST if self.by_eztrace() => self.post_undescribed_receive(first),
            IRECV_REQUEST | IMRECV_REQUEST => {
                let (request, envelope) = match self.event.id {
                    IRECV_REQUEST => (first, None),
                    _ => (second, self.process.requests.probed.remove(&first)),
                };
                let request = self.open_request(request);
                self.fact(Fact::Post { request, envelope });
            }
            RECV | IRECV | MRECV => {
                let received =
                    if self.event.id == MRECV { self.process.requests.probed.remove(&first) } else { self.envelope() };
                let request = if self.event.id == IRECV { self.close_request(fifth) } else { None };
                self.fact(Fact::Complete { request, received });
            }
            ISEND_COMPLETE | IMRECV | REQUEST_CANCELLED => match self.close_request(first) {
                Some(request) if self.event.id == REQUEST_CANCELLED => self.fact(Fact::Cancel { request }),
                Some(request) => self.fact(Fact::Complete { request: Some(request), received: None }),
                None => self.count(UNDEFINED_REFERENCE),
            },
            PROBE if fourth != UNDEFINED => {
                let envelope = self.envelope();
                self.process.requests.probed.extend(envelope.map(|envelope| (fourth, envelope)));
            }
            COLLECTIVE_BEGIN if !std::mem::take(&mut self.thread.open.collective_reported) => self.begin_collective(0),
            _ => {}
        }
    }

    /// Its communicator is not known, which does not matter where every communicator has every rank.
    /// EZTrace does not define them all.
    pub fn collective_without_records(&mut self) {
        let communicator = *self.declared.comms.unrecorded.get_or_insert_with(|| {
            let size = self.archive.size_of_every_comm().filter(|_| self.archive.recorder != Recorder::Eztrace)?;
            Some(self.timeline.communicator("all ranks, inferred", &Vec::from_iter(0..size)))
        });
        if let Some(communicator) = communicator {
            self.fact(Fact::Collective { communicator, operation: Operation::Other, root: None, bytes: 0 });
        }
    }

    /// Only the end of a collective says what it is. `skip` passes its begin, if that is still to come.
    pub fn begin_collective(&mut self, skip: usize) {
        let Some([operation, comm, root, bytes, ..]) = self.thread.end_of_collective(skip) else { return };
        // Its record names an operation in which everybody waits for everybody, which is not so.
        let among_neighbors =
            self.thread.open.regions.last().is_some_and(|(region, _)| region.role == Role::NeighborCollective);
        let operation =
            OPERATIONS.get(operation as usize).copied().filter(|_| !among_neighbors).unwrap_or(Operation::Other);
        let rank = self.process.rank;
        let Some(&Comm { communicator, ref peers }) = self.comm(comm) else { return };
        let root = match root as u32 {
            ROOT_IS_SELF => Some(rank),
            root => peers.get(root as usize).copied(),
        };
        self.fact(Fact::Collective { communicator, operation, root, bytes });
    }
}
