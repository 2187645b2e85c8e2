//! Collectives: the n-th on a communicator is one instance on all its members.

use super::Constraints;
use super::instance::{Call, FEW_MEMBERS, Instance, MISMATCHED};
use crate::context::{Context, SyncRole};
use crate::process::rendezvous::{self, Part};
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

struct Participant {
    rank: u32,
    /// How many collectives it has entered.
    entered: u32,
}

#[derive(Default)]
struct Group {
    participants: FxHashMap<Location, Participant>,
    /// One more than the latest instance.
    begun: u32,
    open: FxHashMap<u32, Instance>,
}

#[derive(Default)]
pub struct Collectives {
    groups: FxHashMap<Communicator, Group>,
    groups_of: PerLocation<Vec<Communicator>>,
    open: usize,
}

impl Collectives {
    pub fn enter(&mut self, context: &mut Context, at: At, mut call: Call) -> Option<SyncRole> {
        let Call { communicator, operation, bytes, .. } = call;
        if !context.knows_communicator(communicator)
            || !context.diagnostics.within_limit(self.open, limits::OPEN_THINGS, "open collectives")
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
            Group { participants, ..Group::default() }
        });
        let expected = group.participants.len();
        let Some(participant) = group.participants.get_mut(&context.locations.process_of(at.location)) else {
            context.diagnostics.count(MISMATCHED);
            return None;
        };
        let index = participant.entered;
        participant.entered = index.wrapping_add(1);
        group.begun = group.begun.max(participant.entered);
        let entered = context.locations.call_start(at);
        let instance = group.open.entry(index).or_insert_with(|| {
            self.open += 1;
            let hold = context.wants.arrows.then(|| context.stream.holds.take(entered));
            let room = expected.min(FEW_MEMBERS);
            Instance { parts: Vec::with_capacity(room), calls: Vec::with_capacity(room), expected, hold }
        });
        // A member that reports at its exit may have entered before the first one that reported.
        if let Some(hold) = instance.hold {
            context.stream.holds.extend_to(hold, entered);
        }
        call.root = call.root.map(|root| context.locations.number_of_rank(at.location, root));
        instance.parts.push(Part::entering(context, at));
        instance.calls.push((call, participant.rank));
        context.stream.emit(at.time, at.location, || Kind::CollectiveBegin {
            communicator,
            operation,
            root: call.root,
            bytes,
        });
        Some(SyncRole::Collective { communicator, instance: index, part: instance.parts.len() as u32 - 1 })
    }

    pub fn leave(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        at: At,
        communicator: Communicator,
        index: u32,
        part: u32,
    ) {
        let Some(instance) = self.groups.get_mut(&communicator).and_then(|group| group.open.get_mut(&index)) else {
            return;
        };
        let (Call { operation, root, bytes, .. }, _) = instance.calls[part as usize];
        let part = &mut instance.parts[part as usize];
        part.leave(context, at);
        context.stream.emit(at.time, at.location, || Kind::CollectiveEnd {
            communicator,
            operation,
            root,
            start: part.entered,
            bytes,
        });
        self.expect_one_less(context, constraints, communicator, index);
    }

    pub fn end_process(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location) {
        for communicator in std::mem::take(self.groups_of.of(process)) {
            let Some(group) = self.groups.get_mut(&communicator) else { continue };
            let Some(participant) = group.participants.remove(&process) else { continue };
            for index in participant.entered..group.begun {
                self.expect_one_less(context, constraints, communicator, index);
            }
        }
    }

    fn expect_one_less(
        &mut self,
        context: &mut Context,
        constraints: &mut Constraints,
        communicator: Communicator,
        index: u32,
    ) {
        let Some(group) = self.groups.get_mut(&communicator) else { return };
        let Some(instance) = group.open.get_mut(&index) else { return };
        instance.expected -= 1;
        if instance.expected == 0
            && let Some(instance) = group.open.remove(&index)
        {
            self.open -= 1;
            instance.resolve(context, constraints);
            rendezvous::release(context, &instance.parts);
            context.stream.holds.release(instance.hold);
        }
    }
}
