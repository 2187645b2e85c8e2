//! The collectives of NCCL and Gloo, whose parts are commands of a queue. Their source has numbered them.
//!
//! A kernel spins until the others have started theirs, so a member arrives when its command starts. It waits for every
//! member that arrives before it leaves. That needs no root, and holds for a reduction that waits for its root too.

use super::Constraints;
use super::instance::{NARROW_SCAN, for_telling_pairs};
use crate::context::Context;
use crate::process::communication::CommandPart;
use crate::process::rendezvous::{Part, Rendezvous};
use tracemill_model::*;
use tracemill_sdk::*;
use tracemill_spill::{SpillMap, budget};

const UNCOUNTED: Anomaly = Anomaly {
    kind: "uncounted_collective",
    advice: "A member ends its part of a collective before another starts, or a part is missing, so the waiting in it is not counted. The clocks disagree, or drift apart.",
};

/// A profiler's times for a kernel are only this exact, so two parts may seem to miss each other by as much.
const SLACK: Nanos = 50_000;

pub struct CommandCollectives {
    /// The parts so far, and whether any wait depends on them.
    open: SpillMap<u64, (Vec<Part>, bool)>,
}

impl CommandCollectives {
    pub fn new(processes: usize) -> Self {
        Self { open: SpillMap::new(budget::OPEN_COLLECTIVES + processes) }
    }

    pub fn add(&mut self, context: &mut Context, constraints: &mut Constraints, new: CommandPart) {
        context.diagnostics.within_limit(self.open.count(), limits::OPEN_THINGS, "open collectives");
        let CollectivePart { instance, members } = new.collective;
        constraints.note_dependence();
        let (mut parts, _) = self.open.remove(instance).unwrap_or_default();
        parts.push(new.part);
        if parts.len() < members as usize {
            self.open.insert(instance, (parts, !matches!(new.coupling, Coupling::EndsOnly)));
            return;
        }
        parts.sort_by_key(|part| (part.entered, context.locations.process_of(part.location)));
        match new.coupling {
            _ if parts.len() == 1 => {}
            Coupling::EndsOnly => observe_ends(context, constraints, &parts),
            Coupling::Rooted(operation) => wait_for_earlier_arrivals(context, &parts, operation),
            Coupling::AllMembers => {
                constrain(context, constraints, &parts, new.is_kernel);
                wait_for_all(context, &parts);
            }
        }
    }

    pub fn finish(&mut self, context: &mut Context) {
        while let Some((_, has_waits)) = self.open.first_from(0).and_then(|instance| self.open.remove(instance)) {
            if has_waits {
                context.diagnostics.count(UNCOUNTED);
            }
        }
        context.diagnostics.check_spill(self.open.take_error());
    }
}

/// In these functions there are two parts or more, in order of arrival.
fn constrain(context: &Context, constraints: &mut Constraints, parts: &[Part], are_kernels: bool) {
    if !constraints.are_wanted() {
        return;
    }
    let last = parts.len() - 1;
    let lowest = (0..=last).min_by_key(|&i| context.locations.process_of(parts[i].location)).unwrap_or(0);
    for_telling_pairs(context, parts, [last, last - 1, lowest], |member, on, one_of_many| {
        let exit = parts[member].exit().when(parts[member].left.saturating_add(SLACK));
        constraints.observe(context, parts[on].entry(), exit, one_of_many);
    });
    if are_kernels {
        observe_ends(context, constraints, parts);
    }
}

fn observe_ends(context: &Context, constraints: &mut Constraints, parts: &[Part]) {
    let Some(lowest) = parts.iter().min_by_key(|part| context.locations.process_of(part.location)) else { return };
    for part in parts {
        constraints.observe_ends(context, lowest.exit(), part.exit());
    }
}

fn wait_for_all(context: &mut Context, parts: &[Part]) {
    let last = parts.len() - 1;
    // The clocks may still be off by the slack, and the times by as much again.
    if parts.iter().any(|part| part.left.saturating_add(2 * SLACK) < parts[last].entered) {
        return context.diagnostics.count(UNCOUNTED);
    }
    if context.wants.waits {
        for (position, part) in parts.iter().enumerate() {
            context.stream.emit(part.entered, part.location, || Kind::Arrival { is_last: position == last });
        }
        Rendezvous::new(context, WaitKind::LateToCollective, false).emit(context, parts.iter(), parts.iter());
    }
}

fn wait_for_earlier_arrivals(context: &mut Context, parts: &[Part], operation: Operation) {
    let spreads = matches!(operation, Operation::Broadcast | Operation::Scatter);
    let kind = if spreads { WaitKind::OneToAll } else { WaitKind::AllToOne };
    let arrivals_before_exit = |part: &Part| parts.partition_point(|other| other.entered <= part.left);
    let mut by_exit = parts.to_vec();
    by_exit.sort_by_key(|part| part.left);
    for waiters in by_exit.chunk_by(|one, other| arrivals_before_exit(one) == arrivals_before_exit(other)) {
        let arrived = arrivals_before_exit(&waiters[0]);
        // A set for each early leaver would take the square of their number, so in a wide group those wait for one member.
        let first = if parts.len() > NARROW_SCAN && arrived < parts.len() { arrived - 1 } else { 0 };
        Rendezvous::new(context, kind, false).emit(context, waiters.iter(), parts[first..arrived].iter());
    }
}
