//! The start and the end of MPI. A rank that finalizes waits for those that have not begun to.

use crate::context::Context;
use crate::process::waits;
use tracemill_model::{Culprit, Kind, WaitKind};
use tracemill_sdk::{At, Location, PerLocation};

/// By process, the thread that initialised it, until it finalizes.
#[derive(Default)]
pub struct Finalize(PerLocation<Option<Location>>);

impl Finalize {
    pub fn initialized(&mut self, context: &mut Context, at: At) {
        let milestones = context.locations.milestones_of(at.location);
        if milestones.initialized == Some(at.time) {
            return;
        }
        let is_first = milestones.initialized.is_none() && milestones.finalizing.is_none();
        milestones.initialized = milestones.initialized.or(Some(at.time));
        context.stream.emit(at.time, at.location, || Kind::Initialized);
        if is_first {
            *self.0.of(context.locations.process_of(at.location)) = Some(at.location);
            waits::join_set(context, at, waits::set_of_group(context.locations.member_of(at.location).spawn));
        }
    }

    pub fn finalizing(&mut self, context: &mut Context, at: At) {
        let milestones = context.locations.milestones_of(at.location);
        // A trace may say so both by a mark and by the name of a call.
        if milestones.finalizing == Some(at.time) {
            return;
        }
        milestones.finalizing = milestones.finalizing.or(Some(at.time));
        context.stream.emit(at.time, at.location, || Kind::Finalizing);
        let set = waits::set_of_group(context.locations.member_of(at.location).spawn);
        if let Some(thread) = self.0.of(context.locations.process_of(at.location)).take() {
            waits::leave_set(context, at.on(thread), set);
        }
        if context.wants.waits {
            waits::wait_from_now(context, at, WaitKind::Barrier, Culprit::Set(set));
        }
    }

    pub fn end_location(&mut self, context: &mut Context, at: At) {
        if self.0.of(context.locations.process_of(at.location)).take_if(|thread| *thread == at.location).is_some() {
            waits::leave_set(context, at, waits::set_of_group(context.locations.member_of(at.location).spawn));
        }
    }
}
