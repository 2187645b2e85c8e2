//! What matching learns about the clocks.

use crate::context::Context;
use tracemill_sdk::At;

/// What must be true of two processes' clocks: `earlier` is not after `later`. The locations are
/// processes.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub earlier: At,
    pub later: At,
    /// It stands for many pairs of a collective, which other clocks might choose differently from.
    pub one_of_many: bool,
}

/// Gathers the constraints of a pass.
pub trait ConstraintSink {
    fn observe(&mut self, constraint: Constraint);

    /// Two processes' kernels of one collective ended at these times, and so at nearly one instant.
    fn observe_ends(&mut self, reference: At, other: At);
}

/// The sink of a pass, if it has one.
pub struct Constraints<'a>(Option<&'a mut dyn ConstraintSink>);

impl<'a> Constraints<'a> {
    pub fn new(sink: Option<&'a mut dyn ConstraintSink>) -> Self {
        Self(sink)
    }

    pub fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub fn observe(&mut self, context: &Context, earlier: At, later: At, one_of_many: bool) {
        let Some(sink) = &mut self.0 else { return };
        let [earlier, later] = [earlier, later].map(|at| at.on(context.locations.process_of(at.location)));
        if earlier.location != later.location {
            sink.observe(Constraint { earlier, later, one_of_many });
        }
    }

    pub fn observe_ends(&mut self, context: &Context, reference: At, other: At) {
        let Some(sink) = &mut self.0 else { return };
        let [reference, other] = [reference, other].map(|at| at.on(context.locations.process_of(at.location)));
        if reference.location != other.location {
            sink.observe_ends(reference, other);
        }
    }
}
