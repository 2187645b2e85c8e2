//! Collectives: the n-th on a communicator is one instance on all its members.

use super::meeting::{self, Part};
use super::{Testimony, Tie};
use crate::timeline::ledger::Ledger;
use rustc_hash::FxHashMap;
use tracemill_sdk::internal::*;
use tracemill_sdk::*;

const INCOMPLETE: Anomaly = Anomaly {
    kind: "incomplete_collective",
    advice: "Some members of a collective are not in the trace, so part of the wait there is unattributed. Give the files of all ranks.",
};
const MISMATCHED: Anomaly = Anomaly {
    kind: "mismatched_collective",
    advice: "Members disagree about a collective, or one is not in its communicator, so it is not matched. Events were lost.",
};
const LEFT_EARLY: Anomaly = Anomaly {
    kind: "collective_left_early",
    advice: "A rank leaves a collective before one that it depends on has entered, so its arrow is left out. The clocks disagree.",
};

#[derive(Clone, Copy)]
pub struct Call {
    pub communicator: Communicator,
    pub operation: Operation,
    pub root: Option<u32>,
    pub bytes: u64,
}

#[derive(Default)]
struct Instance {
    parts: Vec<Part>,
    /// For each part, what it called and its rank in the communicator.
    calls: Vec<(Call, u32)>,
    /// The members that may still enter, and those inside.
    expected: usize,
    hold: Option<Hold>,
}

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
            Instance { expected, hold: ledger.wants.arrows.then(|| ledger.stream.hold(entered)), ..Instance::default() }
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

fn recorded_entry(ledger: &Ledger, part: &Part) -> Nanos {
    ledger.clocks[ledger.process_of(part.location).index()].invert(part.entered)
}

impl Instance {
    fn resolve(&self, ledger: &mut Ledger, witness: &mut Testimony) {
        use Operation::*;
        let (parts, (call, _)) = (&self.parts, self.calls[0]);
        let missing = parts.len() < ledger.declared.catalog[call.communicator].processes.len();
        if missing {
            ledger.log.count(INCOMPLETE);
        }
        if self.calls.iter().any(|other| other.0.operation != call.operation) {
            ledger.log.count(MISMATCHED);
            return meeting::wait_for(ledger, parts.iter(), [].iter(), WaitKind::Unknown, true);
        }
        let root_number = self.calls.iter().find_map(|call| call.0.root);
        let root = parts.iter().position(|part| Some(ledger.member_of(part.location).number) == root_number);
        let latest_but =
            |except: Option<usize>| (0..parts.len()).filter(|&i| Some(i) != except).max_by_key(|&i| parts[i].entered);
        let mut depends =
            |ledger: &mut Ledger, member: usize, on: usize, draw: bool| self.depend(ledger, witness, member, on, draw);
        match call.operation {
            Broadcast | Scatter | Scatterv => {
                let others = parts.iter().enumerate().filter(|part| Some(part.0) != root);
                let root_part = root.map(|root| &parts[root]).into_iter();
                meeting::wait_for(
                    ledger,
                    others.clone().map(|part| part.1),
                    root_part,
                    WaitKind::OneToAll,
                    root.is_none(),
                );
                others.for_each(|(member, _)| root.into_iter().for_each(|root| depends(ledger, member, root, true)));
            }
            Gather | Gatherv | Reduce => {
                // With no root on record, it is the one that stayed longest for the last to come.
                let last_entry = latest_but(None).map_or(0, |last| parts[last].entered);
                let stayed = (0..parts.len()).filter(|&i| parts[i].left >= last_entry && root_number.is_none());
                let Some(waiter) = root.or(stayed.min_by_key(|&i| parts[i].entered)) else { return };
                meeting::wait_for(ledger, parts[waiter..=waiter].iter(), parts.iter(), WaitKind::AllToOne, missing);
                let latest = latest_but(root);
                for other in (0..parts.len()).filter(|&other| root.is_some() && other != waiter) {
                    depends(ledger, waiter, other, Some(other) == latest);
                }
            }
            Scan | Exscan => {
                let mut by_rank: Vec<usize> = (0..parts.len()).collect();
                by_rank.sort_by_key(|&i| self.calls[i].1);
                let (mut latest, mut latest_as_recorded) = (by_rank[0], by_rank[0]);
                for (position, &member) in by_rank.iter().enumerate() {
                    let lower = by_rank[..position].iter().map(|&i| &parts[i]);
                    let lower_missing = position < self.calls[member].1 as usize;
                    meeting::wait_for(ledger, parts[member..=member].iter(), lower, WaitKind::Scan, lower_missing);
                    if position > 0 {
                        depends(ledger, member, latest, true);
                        depends(ledger, member, latest_as_recorded, false);
                    }
                    latest = std::cmp::max_by_key(latest, member, |&i| parts[i].entered);
                    latest_as_recorded =
                        std::cmp::max_by_key(latest_as_recorded, member, |&i| recorded_entry(ledger, &parts[i]));
                }
            }
            operation => {
                let kind = if operation == Barrier { WaitKind::Barrier } else { WaitKind::AllToAll };
                meeting::wait_for(ledger, parts.iter(), parts.iter(), kind, missing);
                let (Some(last), Some(lowest)) = (latest_but(None), (0..parts.len()).min_by_key(|&i| self.calls[i].1))
                else {
                    return;
                };
                let last_but_one = latest_but(Some(last));
                let last_as_recorded =
                    (0..parts.len()).max_by_key(|&i| recorded_entry(ledger, &parts[i])).filter(|&i| i != last);
                for member in 0..parts.len() {
                    if let Some(on) = if member == last { last_but_one } else { Some(last) } {
                        depends(ledger, member, on, true);
                    }
                    // Every pair would be too many. This one tells whether the clocks as recorded
                    // hold, and the next two tie each clock to one reference.
                    last_as_recorded.into_iter().for_each(|on| depends(ledger, member, on, false));
                    if member != lowest {
                        depends(ledger, member, lowest, false);
                        depends(ledger, lowest, member, false);
                    }
                }
            }
        }
    }

    /// `member` cannot leave before `on` has entered, provided that data passes between them.
    fn depend(&self, ledger: &mut Ledger, witness: &mut Testimony, member: usize, on: usize, draw: bool) {
        use Operation::*;
        let (entry, exit) = (self.parts[on].entry(), self.parts[member].exit());
        let (own, other) = (self.calls[member].0, self.calls[on].0);
        let certain = match own.operation {
            Alltoallv | Alltoallw | Other => false,
            Broadcast | Scatter | Gather | Allgather => own.bytes > 0 || other.bytes > 0,
            Scatterv => own.bytes > 0,
            Gatherv | Allgatherv => other.bytes > 0,
            _ => true,
        };
        if certain {
            let rooted = matches!(own.operation, Broadcast | Scatter | Scatterv | Gather | Gatherv | Reduce);
            witness.observe(ledger, entry, exit, !rooted && self.parts.len() > 2);
        }
        if draw && entry.time > exit.time && certain {
            ledger.log.count(LEFT_EARLY);
        } else if draw && entry.time <= exit.time && self.hold.is_some() {
            let name = ledger.declared.name(own.operation.name(), &mut ledger.log);
            ledger.arrow(name, entry, exit);
        }
    }
}
