//! Gathers the parts of each collective, until every member has brought its own or has ended.

use super::instance::{Instance, Neighbours};
use super::{Absence, Constraints};
use crate::context::Context;
use crate::process::communication::Contribution;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::{Numbered, SpillMap, budget};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstanceId {
    pub communicator: Communicator,
    pub index: u32,
}

impl Numbered for InstanceId {
    #[inline]
    fn number(self) -> usize {
        self.index as usize + self.communicator.index() * 11
    }
}

struct Group {
    /// By rank: one more than the highest instance that it has brought a part of.
    reached: Vec<u32>,
    /// The members whose process has not ended.
    live: usize,
    /// The most that any has reached.
    begun: u32,
}

pub struct Collectives {
    groups: FxHashMap<Communicator, Group>,
    /// With its rank in each.
    groups_of: PerLocation<Vec<(Communicator, u32)>>,
    open: SpillMap<InstanceId, Instance>,
    /// Of the open instances in which members wait only for some others; and how many pairs those are.
    neighbours: FxHashMap<InstanceId, Neighbours>,
    pairs: usize,
    stuck: FxHashMap<InstanceId, Vec<Location>>,
    pub absences: Vec<Absence>,
    /// The latest to be resolved, whose emptied lists serve the next.
    spare: Option<Instance>,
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
            spare: Default::default(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, context: &mut Context, constraints: &mut Constraints, process: Location, new: Contribution) {
        let Contribution { index, rank, call, part, arrow } = new;
        let id = InstanceId { communicator: call.communicator, index };
        context.diagnostics.within_limit(self.open.count(), limits::OPEN_THINGS, "open collectives");
        let group = match self.groups.get_mut(&call.communicator) {
            Some(group) => group,
            None => self.add_group(context, call.communicator, process),
        };
        let reached = &mut group.reached[rank as usize];
        *reached = index.saturating_add(1).max(*reached);
        group.begun = group.begun.max(*reached);
        let expected = group.live.max(1);
        let instance = match self.open.get(id) {
            Some(instance) => instance,
            None => {
                let (parts, calls) = self.spare.take().map(|spare| (spare.parts, spare.calls)).unwrap_or_default();
                self.open.insert(id, Instance { parts, calls, expected, arrow })
            }
        };
        instance.parts.push(part);
        instance.calls.push((call, rank));
        instance.expected -= 1;
        if instance.expected == 0 {
            self.resolve(context, constraints, id);
        }
    }

    /// `first` brings the first part, and so counts even if it has just ended.
    #[cold]
    fn add_group(&mut self, context: &Context, communicator: Communicator, first: Location) -> &mut Group {
        let numbers = &context.declared.catalog[communicator].processes;
        let mut live = 0;
        // A process that is listed twice takes part under its higher rank.
        for (rank, &number) in numbers.iter().enumerate().rev() {
            let is_live = |&member: &Location| member == first || context.locations[member].end.is_none();
            let Some(member) = context.locations.process_numbered(number).filter(is_live) else { continue };
            let groups = self.groups_of.of(member);
            if groups.last().is_none_or(|&(last, _)| last != communicator) {
                groups.push((communicator, rank as u32));
                live += 1;
            }
        }
        self.groups.entry(communicator).or_insert(Group { reached: vec![0; numbers.len()], live, begun: 0 })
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
        for (communicator, rank) in std::mem::take(self.groups_of.of(process)) {
            let Some(group) = self.groups.get_mut(&communicator) else { continue };
            group.live -= 1;
            for index in group.reached[rank as usize]..group.begun {
                let id = InstanceId { communicator, index };
                let Some(instance) = self.open.get(id) else { continue };
                instance.expected -= 1;
                if instance.expected == 0 {
                    self.resolve(context, constraints, id);
                }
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

    #[inline(never)]
    fn resolve(&mut self, context: &mut Context, constraints: &mut Constraints, id: InstanceId) {
        let Some(mut instance) = self.open.remove(id) else { return };
        match (self.pairs > 0).then(|| self.neighbours.remove(&id)).flatten() {
            Some(neighbours) => {
                self.pairs -= neighbours.values().map(Vec::len).sum::<usize>();
                instance.resolve_among(context, &neighbours);
            }
            None => instance.resolve(context, constraints),
        }
        if let Some(threads) = (!self.stuck.is_empty()).then(|| self.stuck.remove(&id)).flatten() {
            let processes = absent(context, id.communicator, &instance);
            self.absences.push(Absence { threads, processes, any_source: false });
        }
        instance.parts.clear();
        instance.calls.clear();
        self.spare = Some(instance);
    }

    /// Called before the thread's own part comes.
    pub fn note_stuck(&mut self, thread: Location, communicator: Communicator, index: u32) {
        self.stuck.entry(InstanceId { communicator, index }).or_default().push(thread);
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
