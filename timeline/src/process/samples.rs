//! What a sampler adds to the recorded states.

use crate::context::Context;
use tracemill_model::{Kind, PathId};
use tracemill_sdk::{At, Class, Nanos, Stack, State, StateSpec, Usage};

/// A stack is a call path, so that recorded and sampled frames share one tree.
pub fn stack(context: &mut Context, caller: Stack, function: State) -> Stack {
    if !(context.knows_stack(caller) && context.knows_state(function) && context.wants.samples) {
        return Stack::EMPTY;
    }
    Stack(context.declared.path(PathId(caller.0), function, &mut context.diagnostics).0)
}

fn wanted_path(context: &mut Context, stack: Stack) -> Option<PathId> {
    (context.knows_stack(stack) && context.wants.samples).then_some(PathId(stack.0))
}

pub fn sample(context: &mut Context, at: At, stack: Stack) {
    if let Some(path) = wanted_path(context, stack) {
        context.stream.emit(at.time, at.location, || Kind::StackSample { path });
    }
}

pub fn called_from(context: &mut Context, at: At, stack: Stack) {
    context.locations[at.location].called_from = wanted_path(context, stack);
}

pub fn blocked(context: &mut Context, at: At, within: Stack, time: Nanos) {
    let state = context.declared.state(&StateSpec::new("(blocked)", Class::Work), &mut context.diagnostics);
    let blocked = stack(context, within, state);
    if let Some(path) = wanted_path(context, blocked) {
        context.stream.emit(at.time, at.location, || Kind::Blocked { path, time });
    }
}

pub fn usage(context: &mut Context, at: At, usage: Usage) {
    if context.wants.samples {
        let usage = context.declared.boxed(usage);
        context.stream.emit(at.time, at.location, || Kind::Usage(usage));
    }
}
