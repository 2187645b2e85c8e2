//! A process's parts in collectives: the n-th on a communicator is one instance on all its members.

use super::entry::{Awaiting, Call, Contribution, Entry, EntrySink};
use crate::context::Context;
use crate::process::rendezvous::Part;
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::BTreeMap;
use tracemill_model::{Anomaly, Kind, Topics, limits, slot};
use tracemill_sdk::*;

struct Participant {
    rank: u32,
    /// How many collectives it has entered.
    entered: u32,
}

#[derive(Default)]
pub struct OwnCollectives {
    /// By communicator.
    used: Vec<bool>,
    arrow_names: [Option<Name>; Operation::ALL.len()],
    participants: Vec<Participant>,
    positions: FxHashMap<(Communicator, Location), usize>,
    /// The entry of `positions` that was used last.
    latest: Option<((Communicator, Location), usize)>,
    open: Slab<Contribution>,
    /// Those that do not block, by process and request.
    requests: BTreeMap<(Location, u64), usize>,
}

impl OwnCollectives {
    pub const MISMATCHED: Anomaly<'static> = Anomaly {
        kind: "mismatched_collective",
        advice: "Members disagree about a collective, or one is not in its communicator, so it is not matched. Events were lost.",
    };

    /// Returns the number under which the part is kept until it ends.
    #[inline(always)]
    pub fn enter(&mut self, context: &mut Context, at: At, mut call: Call) -> Option<usize> {
        let Call { communicator, operation, bytes, .. } = call;
        if !context.knows_communicator(communicator)
            || !context.diagnostics.within_limit(self.open.len(), limits::OPEN_THINGS, "open collectives")
        {
            return None;
        }
        let Some(participant) = self.participant(context, communicator, at.location) else {
            context.diagnostics.count(Self::MISMATCHED);
            return None;
        };
        let Participant { rank, entered: index } = *participant;
        participant.entered = index.wrapping_add(1);
        let part = Part::entering(context, at);
        // Its part is only logged when it ends, but an arrow may begin here.
        context.declared.catalog.awaits_matches = true;
        let arrow = context.wants.arrows.then(|| self.arrow_name(context, operation));
        let root = call.root.map(|root| context.locations.number_of_rank(at.location, root));
        call.root = root;
        if context.topics.meet(Topics::BEGUN_COLLECTIVES) {
            context.stream.emit(at.time, at.location, || Kind::CollectiveBegin {
                communicator,
                operation,
                root,
                bytes,
            });
        }
        Some(self.open.insert(Contribution { index, rank, call, part, arrow }))
    }

    pub fn name_neighbour(
        &mut self,
        context: &mut Context,
        out: &mut impl EntrySink,
        at: At,
        communicator: Communicator,
        rank: u32,
    ) {
        if context.knows_communicator(communicator)
            && let Some(&mut Participant { entered: index, .. }) = self.participant(context, communicator, at.location)
        {
            let number = context.locations.number_of_rank(at.location, rank);
            let process = context.locations.process_of(at.location);
            out.take(context, process, Entry::Neighbour { communicator, index, number });
        }
    }

    #[inline(always)]
    fn participant(&mut self, context: &Context, communicator: Communicator, of: Location) -> Option<&mut Participant> {
        let key = (communicator, context.locations.process_of(of));
        if self.latest.is_none_or(|(latest, _)| latest != key) {
            if self.used.get(communicator.index()) != Some(&true) {
                self.add_participants(context, communicator);
            }
            self.latest = Some((key, *self.positions.get(&key)?));
        }
        self.participants.get_mut(self.latest?.1)
    }

    #[cold]
    fn add_participants(&mut self, context: &Context, communicator: Communicator) {
        *slot(&mut self.used, communicator.index()) = true;
        for (&number, rank) in context.declared.catalog[communicator].processes.iter().zip(0..) {
            if let Some(process) = context.locations.process_numbered(number) {
                self.positions.insert((communicator, process), self.participants.len());
                self.participants.push(Participant { rank, entered: 0 });
            }
        }
    }

    #[inline(always)]
    fn arrow_name(&mut self, context: &mut Context, operation: Operation) -> Name {
        let declare = || context.declared.name(operation.name(), &mut context.diagnostics);
        *self.arrow_names[operation as usize].get_or_insert_with(declare)
    }

    #[inline(always)]
    pub fn leave(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, kept: usize) {
        self.emit_end(context, at, kept);
        self.end(context, out, at, kept);
    }

    /// A collective that is waited for later. Tables and timelines show it in the call that starts it.
    pub fn start(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, request: u64, call: Call) {
        let Some(kept) = self.enter(context, at, call) else { return };
        self.emit_end(context, at, kept);
        if let Some(replaced) = self.requests.insert((context.locations.process_of(at.location), request), kept) {
            self.abandon(context, out, at.time, replaced);
        }
    }

    /// Says whether the request was a collective's.
    #[inline]
    pub fn complete(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, request: u64) -> bool {
        if self.requests.is_empty() {
            return false;
        }
        let kept = self.requests.remove(&(context.locations.process_of(at.location), request));
        kept.map(|kept| self.end(context, out, at, kept)).is_some()
    }

    #[inline(always)]
    fn emit_end(&self, context: &mut Context, at: At, kept: usize) {
        let Call { communicator, operation, root, bytes, .. } = self.open[kept].call;
        let start = self.open[kept].part.entered;
        let end = || Kind::CollectiveEnd { communicator, operation, root, start, bytes };
        if context.topics.meet(Topics::ENDED_COLLECTIVES) {
            context.stream.emit(at.time, at.location, end);
        }
    }

    #[inline(always)]
    fn end(&mut self, context: &mut Context, out: &mut impl EntrySink, at: At, kept: usize) {
        let mut contribution = self.open.remove(kept);
        contribution.part.leave(context, at);
        out.take(context, context.locations.process_of(contribution.part.location), Entry::Collective(contribution));
    }

    /// Ends a part whose completion is never seen, and so says nothing of waits or clocks.
    fn abandon(&mut self, context: &mut Context, out: &mut impl EntrySink, time: Nanos, kept: usize) {
        self.mark_unfinished(kept);
        let mut contribution = self.open.remove(kept);
        contribution.part.left = time;
        out.take(context, context.locations.process_of(contribution.part.location), Entry::Collective(contribution));
    }

    /// A call that only ends with its trace says nothing of the clocks either.
    pub fn mark_unfinished(&mut self, kept: usize) {
        self.open[kept].call.is_finished = false;
    }

    pub fn end_process(&mut self, context: &mut Context, out: &mut impl EntrySink, process: Location) {
        while let Some((&key, &kept)) = self.requests.range((process, 0)..=(process, u64::MAX)).next() {
            self.requests.remove(&key);
            self.abandon(context, out, context.stream.now(), kept);
        }
    }

    pub fn awaiting(&self, kept: usize) -> Awaiting {
        let contribution = &self.open[kept];
        Awaiting::Collective { communicator: contribution.call.communicator, index: contribution.index }
    }

    pub fn open_requests(&self, process: Location) -> impl Iterator<Item = Awaiting> {
        self.requests.range((process, 0)..=(process, u64::MAX)).map(|(_, &kept)| self.awaiting(kept))
    }
}
