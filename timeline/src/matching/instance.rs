//! One collective that every member has left: its waits, its arrows, and what it says of the clocks.

use super::Constraints;
use crate::context::Context;
use crate::process::arrows;
use crate::process::communication::{Call, OwnCollectives};
use crate::process::rendezvous::{Part, Rendezvous};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

const INCOMPLETE: Anomaly = Anomaly {
    kind: "incomplete_collective",
    advice: "Some members are not seen to enter a collective, so part of the wait there is unattributed. The job hung or ended there, or the files of some ranks are missing.",
};

pub const LEFT_EARLY: Anomaly = Anomaly {
    kind: "collective_left_early",
    advice: "A rank leaves a collective before one that it depends on has entered, so its arrow is left out. The clocks disagree.",
};

/// Up to this many members, every pair constrains the clocks, and a repair needs no checking.
pub const FEW_MEMBERS: usize = 8;

/// Up to this many members, each in a scan waits for all the lower ranks. Beyond, that would take the
/// square of their number, and it waits for the last of them to enter.
pub const NARROW_SCAN: usize = 128;

/// By process, the numbers of those that it waits for.
pub type Neighbours = FxHashMap<Location, Vec<u32>>;

#[derive(Serialize, Deserialize)]
pub struct Instance {
    pub parts: Vec<Part>,
    /// For each part, what it called and its rank in the communicator.
    pub calls: Vec<(Call, u32)>,
    /// The members whose parts may still come.
    pub expected: usize,
    pub arrow: Option<Name>,
}

fn recorded_entry(context: &Context, part: &Part) -> Nanos {
    context.locations.clock_of(part.location).invert(part.entered)
}

/// Where everybody depends on everybody, chooses the pairs that tell most about the clocks. `constrain` is given a member,
/// one that it depends on, and whether the pair stands for many.
#[inline(always)]
pub fn for_telling_pairs(
    context: &Context,
    parts: &[Part],
    [last, last_but_one, lowest]: [usize; 3],
    mut constrain: impl FnMut(usize, usize, bool),
) {
    let members = 0..parts.len();
    if members.len() <= FEW_MEMBERS {
        for member in members.clone() {
            for on in members.clone().filter(|&on| on != member) {
                constrain(member, on, false);
            }
        }
        return;
    }
    // Every pair would be too many. The last to enter, by this pass's clocks and by those
    // recorded, tell whether each holds; the lowest rank ties every clock to one reference.
    let last_as_recorded = members.clone().max_by_key(|&i| recorded_entry(context, &parts[i])).filter(|&i| i != last);
    for member in members {
        constrain(member, if member == last { last_but_one } else { last }, true);
        if let Some(on) = last_as_recorded {
            constrain(member, on, true);
        }
        constrain(member, lowest, false);
        constrain(lowest, member, false);
    }
}

impl Instance {
    pub fn resolve(&self, context: &mut Context, constraints: &mut Constraints) {
        use Operation::*;
        let parts = &self.parts;
        let (call, _) = self.calls[0];
        let missing = parts.len() < context.declared.catalog[call.communicator].processes.len();
        if missing {
            context.diagnostics.count(INCOMPLETE);
        }
        if self.calls.iter().any(|other| other.0.operation != call.operation) {
            context.diagnostics.count(OwnCollectives::MISMATCHED);
            return Rendezvous::new(context, WaitKind::Unknown, true).emit(context, parts.iter(), [].iter());
        }
        let root_number = self.calls.iter().find_map(|call| call.0.root);
        let is_numbered = |part: &Part, number| context.locations.member_of(part.location).number == number;
        let root = root_number.and_then(|number| parts.iter().position(|part| is_numbered(part, number)));
        // Parts come in the order in which they end, which must not break a tie.
        let entry = |&i: &usize| (parts[i].entered, context.locations.process_of(parts[i].location));
        let (mut last, mut last_but_one) = (None, None);
        for member in 0..parts.len() {
            let own = Some((entry(&member), member));
            (last, last_but_one) = if own > last { (own, last) } else { (last, last_but_one.max(own)) };
        }
        let [last, last_but_one] = [last, last_but_one].map(|latest| latest.map(|(_, member)| member));
        let latest_but = |except: Option<usize>| if except == last { last_but_one } else { last };
        let depends = |context: &mut Context, member: usize, on: usize| self.draw(context, member, on);
        match call.operation {
            Broadcast | Scatter | Scatterv => {
                let others = parts.iter().enumerate().filter(|part| Some(part.0) != root);
                let root_part = root.map(|root| &parts[root]).into_iter();
                let waiters = others.clone().map(|part| part.1);
                Rendezvous::new(context, WaitKind::OneToAll, root.is_none()).emit(context, waiters, root_part);
                for (member, root) in others.filter_map(|(member, _)| Some((member, root?))) {
                    depends(context, member, root);
                    self.constrain(context, constraints, member, root, false);
                }
            }
            Gather | Gatherv | Reduce => {
                // With no root on record, it is the one that stayed longest for the last to come.
                let last_entry = last.map_or(0, |last| parts[last].entered);
                let stayed = (0..parts.len()).filter(|&i| parts[i].left >= last_entry && root_number.is_none());
                let Some(waiter) = root.or(stayed.min_by_key(entry)) else { return };
                let waiters = parts[waiter..=waiter].iter();
                Rendezvous::new(context, WaitKind::AllToOne, missing).emit(context, waiters, parts.iter());
                if let Some((root, latest)) = root.zip(latest_but(root)) {
                    depends(context, root, latest);
                    (0..parts.len()).for_each(|other| self.constrain(context, constraints, root, other, false));
                }
            }
            Scan | Exscan => {
                let mut by_rank: Vec<usize> = (0..parts.len()).collect();
                by_rank.sort_by_key(|&i| self.calls[i].1);
                let mut latest = by_rank[0];
                let mut latest_as_recorded = by_rank[0];
                for (position, &member) in by_rank.iter().enumerate() {
                    let lower =
                        if parts.len() <= NARROW_SCAN || position == 0 { &by_rank[..position] } else { &[latest] };
                    let lower = lower.iter().map(|&i| &parts[i]);
                    let lower_missing = position < self.calls[member].1 as usize;
                    let waiters = parts[member..=member].iter();
                    Rendezvous::new(context, WaitKind::Scan, lower_missing).emit(context, waiters, lower);
                    if position > 0 {
                        depends(context, member, latest);
                        [latest, latest_as_recorded]
                            .into_iter()
                            .for_each(|on| self.constrain(context, constraints, member, on, position > 1));
                    }
                    latest = std::cmp::max_by_key(latest, member, |&i| parts[i].entered);
                    latest_as_recorded =
                        std::cmp::max_by_key(latest_as_recorded, member, |&i| recorded_entry(context, &parts[i]));
                }
            }
            operation => {
                let kind = if operation == Barrier { WaitKind::Barrier } else { WaitKind::AllToAll };
                Rendezvous::new(context, kind, missing).emit(context, parts.iter(), parts.iter());
                if let Some((last, last_but_one)) = last.zip(last_but_one) {
                    (0..parts.len())
                        .for_each(|member| depends(context, member, if member == last { last_but_one } else { last }));
                    if parts.len() <= FEW_MEMBERS && (0..parts.len()).all(|member| self.surely_depends(member, member))
                    {
                        constraints.observe_all(context, parts);
                    } else if constraints.are_wanted() {
                        let lowest = (0..parts.len()).min_by_key(|&i| self.calls[i].1).unwrap_or(0);
                        for_telling_pairs(context, parts, [last, last_but_one, lowest], |member, on, one_of_many| {
                            self.constrain(context, constraints, member, on, one_of_many)
                        });
                    }
                }
            }
        }
    }

    /// A member may have nothing to exchange with a neighbour, so this says nothing of the clocks.
    pub fn resolve_among(&self, context: &mut Context, neighbours: &Neighbours) {
        let number_of = |part: &Part| context.locations.member_of(part.location).number;
        let by_number = FxHashMap::from_iter(self.parts.iter().map(number_of).zip(0..));
        let everybody = context.declared.catalog[self.calls[0].0.communicator].processes.clone();
        if self.parts.len() < everybody.len() {
            context.diagnostics.count(INCOMPLETE);
        }
        for (member, part) in self.parts.iter().enumerate() {
            let own = neighbours.get(&context.locations.process_of(part.location));
            let numbers = own.map_or(&everybody[..], Vec::as_slice);
            let mut awaited: Vec<usize> = numbers.iter().filter_map(|number| by_number.get(number).copied()).collect();
            let some_missing = awaited.len() < numbers.len();
            awaited.retain(|&other| other != member);
            awaited.sort_unstable();
            awaited.dedup();
            let parts = awaited.iter().map(|&other| &self.parts[other]);
            Rendezvous::new(context, WaitKind::AllToAll, some_missing).emit(context, std::iter::once(part), parts);
            if let Some(&last) = awaited.iter().max_by_key(|&&other| self.parts[other].entered) {
                self.draw(context, member, last);
            }
        }
    }

    #[inline(always)]
    fn constrain(&self, context: &Context, constraints: &mut Constraints, member: usize, on: usize, one_of_many: bool) {
        if constraints.are_wanted() && self.surely_depends(member, on) {
            constraints.observe(context, self.parts[on].entry(), self.parts[member].exit(), one_of_many);
        }
    }

    #[inline(always)]
    fn draw(&self, context: &mut Context, member: usize, on: usize) {
        let entry = self.parts[on].entry();
        let exit = self.parts[member].exit();
        match self.arrow {
            _ if entry.time > exit.time && self.surely_depends(member, on) => context.diagnostics.count(LEFT_EARLY),
            Some(name) if entry.time <= exit.time => arrows::draw(context, name, entry, exit),
            _ => {}
        }
    }

    /// `member` cannot leave before `on` has entered, provided that data passes between them.
    #[inline(always)]
    fn surely_depends(&self, member: usize, on: usize) -> bool {
        use Operation::*;
        let own = self.calls[member].0;
        let other = self.calls[on].0;
        match own.operation {
            _ if !own.is_finished => false,
            Alltoallv | Alltoallw | Other => false,
            Broadcast | Scatter | Gather | Allgather => own.bytes > 0 || other.bytes > 0,
            Scatterv => own.bytes > 0,
            Gatherv | Allgatherv => other.bytes > 0,
            _ => true,
        }
    }
}
