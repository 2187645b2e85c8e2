//! Collectives: the n-th on a communicator is one instance on all its members.

use super::Constraints;
use super::instance::{Call, FEW_MEMBERS, Instance, MISMATCHED};
use super::unfinished::Counterpart;
use crate::context::{Context, SyncRole};
use crate::process::rendezvous::{self, Part};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_model::*;
use tracemill_sdk::*;

/// Beyond one for each process. Ranks that need not wait can run any number of collectives ahead.
const INSTANCES_IN_MEMORY: usize = 4096;

struct Participant {
    rank: u32,
    /// How many collectives it has entered.
    entered: u32,
}

struct Group {
    participants: FxHashMap<Location, Participant>,
    /// Those whose process has not ended.
    live: usize,
    /// One more than the latest instance.
    begun: u32,
}

/// One member's part in one instance.
#[derive(Clone, Copy)]
pub struct PartId {
    pub communicator: Communicator,
    pub instance: u32,
    pub part: u32,
}

pub struct Collectives {
    groups: FxHashMap<Communicator, Group>,
    groups_of: PerLocation<Vec<Communicator>>,
    open: SpillMap<(Communicator, u32), Instance>,
    /// Those that do not block, by process and request.
    requests: BTreeMap<(Location, u64), PartId>,
}

impl Collectives {
    pub fn new(processes: usize) -> Self {
        Self {
            groups: FxHashMap::default(),
            groups_of: PerLocation::default(),
            open: SpillMap::new(INSTANCES_IN_MEMORY + processes),
            requests: BTreeMap::new(),
        }
    }

    /// A collective that lasts as long as the top frame.
    pub fn enter(&mut self, context: &mut Context, at: At, call: Call) -> Option<SyncRole> {
        let PartId { communicator, instance, part } = self.add_part(context, at, call)?;
        Some(SyncRole::Collective { communicator, instance, part })
    }

    pub fn leave(&mut self, context: &mut Context, constraints: &mut Constraints, at: At, id: PartId) {
        self.emit_end(context, at, id);
        self.end_part(context, constraints, at, id);
    }

    /// A collective that is waited for later. Tables and timelines show it in the call that starts it.
    pub fn start(&mut self, context: &mut Context, constraints: &mut Constraints, at: At, request: u64, call: Call) {
        let Some(id) = self.add_part(context, at, call) else { return };
        self.emit_end(context, at, id);
        if let Some(abandoned) = self.requests.insert((context.locations.process_of(at.location), request), id) {
            self.abandon(context, constraints, at.time, abandoned);
        }
    }

    /// Says whether the request was a collective's.
    #[inline]
    pub fn complete(&mut self, context: &mut Context, constraints: &mut Constraints, at: At, request: u64) -> bool {
        let id = self.requests.remove(&(context.locations.process_of(at.location), request));
        id.map(|id| self.end_part(context, constraints, at, id)).is_some()
    }

    fn add_part(&mut self, context: &mut Context, at: At, mut call: Call) -> Option<PartId> {
        let Call { communicator, operation, bytes, .. } = call;
        if !context.knows_communicator(communicator)
            || !context.diagnostics.within_limit(self.open.count(), limits::OPEN_THINGS, "open collectives")
        {
            return None;
        }
        let group = self.groups.entry(communicator).or_insert_with(|| {
            let members = context.declared.catalog[communicator].processes.iter().zip(0..);
            let participants = members.filter_map(|(&number, rank)| {
                Some((context.locations.live_process(number)?, Participant { rank, entered: 0 }))
            });
            let participants: FxHashMap<_, _> = participants.collect();
            participants.keys().for_each(|&process| self.groups_of.of(process).push(communicator));
            Group { live: participants.len(), participants, begun: 0 }
        });
        let Some(participant) = group.participants.get_mut(&context.locations.process_of(at.location)) else {
            context.diagnostics.count(MISMATCHED);
            return None;
        };
        let index = participant.entered;
        participant.entered = index.wrapping_add(1);
        let part = Part::entering(context, at);
        let instance = if index < group.begun {
            self.open.get((communicator, index))?
        } else {
            group.begun = participant.entered;
            let hold = (context.wants.arrows || context.wants.waits).then(|| context.stream.holds.take(part.entered));
            let room = group.live.min(FEW_MEMBERS);
            let instance = Instance {
                parts: Vec::with_capacity(room),
                calls: Vec::with_capacity(room),
                expected: group.live,
                hold,
            };
            self.open.insert((communicator, index), instance)
        };
        // A member that reports at its exit may have entered before the first one that reported.
        if let Some(hold) = instance.hold {
            context.stream.holds.extend_to(hold, part.entered);
        }
        let root = call.root.map(|root| context.locations.number_of_rank(at.location, root));
        call.root = root;
        instance.parts.push(part);
        instance.calls.push((call, participant.rank));
        context.stream.emit(at.time, at.location, || Kind::CollectiveBegin { communicator, operation, root, bytes });
        Some(PartId { communicator, instance: index, part: instance.parts.len() as u32 - 1 })
    }

    fn emit_end(&mut self, context: &mut Context, at: At, id: PartId) {
        let Some(instance) = self.open.get((id.communicator, id.instance)) else { return };
        let (Call { communicator, operation, root, bytes, .. }, _) = instance.calls[id.part as usize];
        let start = instance.parts[id.part as usize].entered;
        context.stream.emit(at.time, at.location, || Kind::CollectiveEnd {
            communicator,
            operation,
            root,
            start,
            bytes,
        });
    }

    fn end_part(&mut self, context: &mut Context, constraints: &mut Constraints, at: At, id: PartId) {
        let Some(instance) = self.open.get((id.communicator, id.instance)) else { return };
        instance.parts[id.part as usize].leave(context, at);
        self.expect_one_less(context, constraints, id.communicator, id.instance);
    }

    /// Ends a part whose completion is never seen, and so says nothing of waits or clocks.
    fn abandon(&mut self, context: &mut Context, constraints: &mut Constraints, time: Nanos, id: PartId) {
        let Some(instance) = self.open.get((id.communicator, id.instance)) else { return };
        instance.parts[id.part as usize].left = time;
        instance.calls[id.part as usize].0.is_finished = false;
        self.expect_one_less(context, constraints, id.communicator, id.instance);
    }

    /// A call that only ends with its trace says nothing of the clocks either.
    pub fn mark_unfinished(&mut self, id: PartId) {
        if let Some(instance) = self.open.get((id.communicator, id.instance)) {
            instance.calls[id.part as usize].0.is_finished = false;
        }
    }

    pub fn end_process(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location) {
        while let Some((&key, &id)) = self.requests.range((process, 0)..=(process, u64::MAX)).next() {
            self.requests.remove(&key);
            self.abandon(context, constraints, context.stream.now(), id);
        }
        for communicator in std::mem::take(self.groups_of.of(process)) {
            let Some(group) = self.groups.get_mut(&communicator) else { continue };
            let Some(participant) = group.participants.get(&process) else { continue };
            group.live -= 1;
            for index in participant.entered..group.begun {
                self.expect_one_less(context, constraints, communicator, index);
                context.bound_memory();
            }
        }
        context.diagnostics.check_spill(self.open.take_error());
    }

    fn expect_one_less(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        communicator: Communicator,
        index: u32,
    ) {
        let Some(instance) = self.open.get((communicator, index)) else { return };
        instance.expected -= 1;
        if instance.expected == 0
            && let Some(instance) = self.open.remove((communicator, index))
        {
            instance.resolve(context, constraints);
            rendezvous::release(context, &instance.parts);
            context.stream.holds.release(instance.hold);
        }
    }

    pub fn open_requests(&self, process: Location) -> impl Iterator<Item = Counterpart> {
        let open = self.requests.range((process, 0)..=(process, u64::MAX));
        open.map(|(_, id)| Counterpart::Collective(id.communicator, id.instance))
    }

    /// The numbers of the members that have not entered an instance.
    pub fn absent_from(&self, context: &Context, communicator: Communicator, index: u32) -> BTreeSet<u32> {
        let mut absent = BTreeSet::from_iter(context.declared.catalog[communicator].processes.iter().copied());
        let participants = self.groups.get(&communicator).into_iter().flat_map(|group| &group.participants);
        for (&process, _) in participants.filter(|(_, participant)| participant.entered > index) {
            absent.remove(&context.locations.member_of(process).number);
        }
        absent
    }
}
