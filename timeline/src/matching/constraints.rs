//! What matching learns about the clocks.

use super::clocks::{Constraint, Evidence};
use super::instance::FEW_MEMBERS;
use crate::context::Context;
use crate::process::rendezvous::Part;
use tracemill_sdk::{At, Location};

/// The evidence of a matching, if it gathers any.
pub struct Constraints<'a> {
    evidence: Option<&'a mut Evidence>,
    /// Other clocks could change more than the times of its results, even if they satisfy all the evidence.
    pub depends_on_clocks: bool,
}

impl<'a> Constraints<'a> {
    pub fn new(evidence: Option<&'a mut Evidence>) -> Self {
        Self { evidence, depends_on_clocks: false }
    }

    pub fn finish(&mut self) {
        self.evidence.iter_mut().for_each(|evidence| evidence.end_runs());
    }

    pub fn are_wanted(&self) -> bool {
        self.evidence.is_some()
    }

    pub fn are_broken(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.refutes_this_pass)
    }

    /// For what is decided by the order of two processes' events, and tells nothing of that order.
    #[inline]
    pub fn note_dependence(&mut self) {
        self.depends_on_clocks = true;
    }

    #[inline(always)]
    pub fn observe(&mut self, context: &Context, earlier: At, later: At, one_of_many: bool) {
        let Some(evidence) = &mut self.evidence else { return };
        let earlier = earlier.on(context.locations.process_of(earlier.location));
        let later = later.on(context.locations.process_of(later.location));
        evidence.observe(Constraint { earlier, later, one_of_many });
    }

    /// None of these few can leave before all have entered.
    pub fn observe_all(&mut self, context: &Context, parts: &[Part]) {
        let Some(evidence) = &mut self.evidence else { return };
        let mut entries = [At { location: Location(0), time: 0 }; FEW_MEMBERS];
        for (entry, part) in entries.iter_mut().zip(parts) {
            *entry = part.entry().on(context.locations.process_of(part.location));
        }
        let entries = &entries[..parts.len()];
        for (member, part) in entries.iter().zip(parts) {
            for &earlier in entries {
                evidence.observe(Constraint { earlier, later: member.when(part.left), one_of_many: false });
            }
        }
    }

    /// Two processes' kernels of one collective ended at these times, and so at nearly one instant.
    pub fn observe_ends(&mut self, context: &Context, reference: At, other: At) {
        let Some(evidence) = &mut self.evidence else { return };
        let [reference, other] = [reference, other].map(|at| at.on(context.locations.process_of(at.location)));
        if reference.location != other.location {
            evidence.observe_ends(reference, other);
        }
    }
}
