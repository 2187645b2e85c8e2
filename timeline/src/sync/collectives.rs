//! Collectives: the n-th on a communicator is one instance on all its members.

use super::instance::{Call, FEW_MEMBERS, Instance, MISMATCHED};
use super::meeting::{self, Part};
use super::{Testimony, Tie};
use crate::ledger::Ledger;
use rustc_hash::FxHashMap;
use tracemill_model::*;
use tracemill_sdk::*;

struct Seat {
    rank: u32,
    /// How many collectives it has entered.
    entered: u32,
}

#[derive(Default)]
struct Group {
    seats: FxHashMap<Location, Seat>,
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
    pub fn enter(&mut self, ledger: &mut Ledger, at: At, mut call: Call) -> Option<Tie> {
        let Call { communicator, operation, bytes, .. } = call;
        if !ledger.knows_communicator(communicator)
            || !ledger.log.within_limit(self.open, limits::OPEN_THINGS, "open collectives")
        {
            return None;
        }
        let group = self.groups.entry(communicator).or_insert_with(|| {
            let members = ledger.declared.catalog[communicator].processes.iter().zip(0..);
            let seats =
                members.filter_map(|(&number, rank)| Some((ledger.live_process(number)?, Seat { rank, entered: 0 })));
            let seats: FxHashMap<_, _> = seats.collect();
            seats.keys().for_each(|&process| self.groups_of.of(process).push(communicator));
            Group { seats, ..Group::default() }
        });
        let expected = group.seats.len();
        let Some(seat) = group.seats.get_mut(&ledger.process_of(at.location)) else {
            ledger.log.count(MISMATCHED);
            return None;
        };
        let index = seat.entered;
        seat.entered = index.wrapping_add(1);
        group.begun = group.begun.max(seat.entered);
        let entered = ledger.call_start(at);
        let instance = group.open.entry(index).or_insert_with(|| {
            self.open += 1;
            let (hold, room) = (ledger.wants.arrows.then(|| ledger.stream.hold(entered)), expected.min(FEW_MEMBERS));
            Instance { parts: Vec::with_capacity(room), calls: Vec::with_capacity(room), expected, hold }
        });
        // A member that reports at its exit may have entered before the first one that reported.
        if let Some(hold) = instance.hold {
            ledger.stream.hold_from(hold, entered);
        }
        call.root = call.root.map(|root| ledger.number_of_rank(at.location, root));
        instance.parts.push(Part::entering(at.location, entered));
        instance.calls.push((call, seat.rank));
        ledger.stream.emit(at.time, at.location, || Kind::CollectiveBegin {
            communicator,
            operation,
            root: call.root,
            bytes,
        });
        Some(Tie::Collective { communicator, instance: index, part: instance.parts.len() as u32 - 1 })
    }

    pub fn leave(
        &mut self,
        ledger: &mut Ledger,
        witness: &mut Testimony,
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
        part.leave(ledger, at);
        ledger.stream.emit(at.time, at.location, || Kind::CollectiveEnd {
            communicator,
            operation,
            root,
            start: part.entered,
            bytes,
        });
        self.expect_one_less(ledger, witness, communicator, index);
    }

    pub fn end_process(&mut self, ledger: &mut Ledger, witness: &mut Testimony, process: Location) {
        for communicator in std::mem::take(self.groups_of.of(process)) {
            let Some(group) = self.groups.get_mut(&communicator) else { continue };
            let Some(seat) = group.seats.remove(&process) else { continue };
            for index in seat.entered..group.begun {
                self.expect_one_less(ledger, witness, communicator, index);
            }
        }
    }

    fn expect_one_less(
        &mut self,
        ledger: &mut Ledger,
        witness: &mut Testimony,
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
            instance.resolve(ledger, witness);
            meeting::adjourn(ledger, &instance.parts);
            ledger.release(instance.hold);
        }
    }
}
