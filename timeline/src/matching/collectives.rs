//! Gathers the parts of each collective, until every member has brought its own or has ended.

use super::instance::{FEW_MEMBERS, Instance, Neighbours};
use super::{Absence, Constraints};
use crate::context::Context;
use crate::process::communication::Contribution;
use crate::process::rendezvous;
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::{SpillMap, budget};

type InstanceId = (Communicator, u32);

struct Group {
    /// By member: one more than the highest instance that it has brought a part of.
    reached: FxHashMap<Location, u32>,
    /// The members whose process has not ended.
    live: usize,
    /// The most that any has reached.
    begun: u32,
}

pub struct Collectives {
    groups: FxHashMap<Communicator, Group>,
    groups_of: PerLocation<Vec<Communicator>>,
    open: SpillMap<InstanceId, Instance>,
    /// Of the open instances in which members wait only for some others; and how many pairs those are.
    neighbours: FxHashMap<InstanceId, Neighbours>,
    pairs: usize,
    stuck: FxHashMap<InstanceId, Vec<Location>>,
    pub absences: Vec<Absence>,
}

impl Collectives {
    pub fn new(processes: usize) -> Self {
        Self {
            groups: FxHashMap::default(),
            groups_of: PerLocation::default(),
            open: SpillMap::new(budget::OPEN_COLLECTIVES + processes),
            neighbours: FxHashMap::default(),
            pairs: 0,
            stuck: FxHashMap::default(),
            absences: Vec::new(),
        }
    }

    pub fn add(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location, new: Contribution) {
        let Contribution { index, rank, call, part, arrow, hold } = new;
        let id = (call.communicator, index);
        context.diagnostics.within_limit(self.open.count(), limits::OPEN_THINGS, "open collectives");
        let group = self.groups.entry(call.communicator).or_insert_with(|| {
            let numbers = context.declared.catalog[call.communicator].processes.iter();
            let members = numbers.filter_map(|&number| context.locations.live_process(number)).chain([process]);
            let reached = FxHashMap::from_iter(members.map(|member| (member, 0)));
            reached.keys().for_each(|&member| self.groups_of.of(member).push(call.communicator));
            Group { live: reached.len(), reached, begun: 0 }
        });
        let reached = group.reached.entry(process).or_default();
        *reached = index.saturating_add(1).max(*reached);
        group.begun = group.begun.max(*reached);
        let instance = match self.open.get(id) {
            Some(instance) => {
                instance.hold.into_iter().for_each(|first| context.stream.holds.extend_to(first, part.entered));
                context.stream.holds.release(hold);
                instance
            }
            None => {
                let room = group.live.min(FEW_MEMBERS);
                let parts = Vec::with_capacity(room);
                let calls = Vec::with_capacity(room);
                self.open.insert(id, Instance { parts, calls, expected: group.live.max(1), arrow, hold })
            }
        };
        instance.parts.push(part);
        instance.calls.push((call, rank));
        self.expect_one_less(context, constraints, id);
    }

    pub fn add_neighbour(&mut self, context: &mut Context, id: InstanceId, process: Location, number: u32) {
        self.pairs += 1;
        if context.diagnostics.within_limit(self.pairs, limits::OPEN_THINGS, "neighbours in open collectives") {
            self.neighbours.entry(id).or_default().entry(process).or_default().push(number);
        }
    }

    pub fn end_process(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location) {
        if self.groups.is_empty() {
            return;
        }
        for communicator in std::mem::take(self.groups_of.of(process)) {
            let Some(group) = self.groups.get_mut(&communicator) else { continue };
            let Some(&reached) = group.reached.get(&process) else { continue };
            group.live -= 1;
            for index in reached..group.begun {
                self.expect_one_less(context, constraints, (communicator, index));
                context.bound_memory();
            }
        }
        context.diagnostics.check_spill(self.open.take_error());
    }

    pub fn take_error(&mut self) -> Option<std::io::Error> {
        self.open.take_error()
    }

    pub fn has_open(&self) -> bool {
        self.open.count() > 0
    }

    fn expect_one_less(&mut self, context: &mut Context, constraints: &mut Constraints, id: InstanceId) {
        let Some(instance) = self.open.get(id) else { return };
        instance.expected -= 1;
        if instance.expected == 0
            && let Some(instance) = self.open.remove(id)
        {
            match (self.pairs > 0).then(|| self.neighbours.remove(&id)).flatten() {
                Some(neighbours) => {
                    self.pairs -= neighbours.values().map(Vec::len).sum::<usize>();
                    instance.resolve_among(context, &neighbours);
                }
                None => instance.resolve(context, constraints),
            }
            rendezvous::release(context, &instance.parts);
            context.stream.holds.release(instance.hold);
            if let Some(threads) = self.stuck.remove(&id) {
                self.absences.push(Absence { threads, processes: absent(context, id.0, &instance), any_source: false });
            }
        }
    }

    /// Called before the thread's own part comes.
    pub fn note_stuck(&mut self, thread: Location, communicator: Communicator, index: u32) {
        self.stuck.entry((communicator, index)).or_default().push(thread);
    }
}

/// The numbers of the members that have no part in an instance.
fn absent(context: &Context, communicator: Communicator, instance: &Instance) -> Vec<u32> {
    let present = instance.parts.iter().map(|part| context.locations.member_of(part.location).number);
    let present = FxHashSet::from_iter(present);
    context.declared.catalog[communicator]
        .processes
        .iter()
        .copied()
        .filter(|number| !present.contains(number))
        .collect()
}
