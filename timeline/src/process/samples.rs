//! What a sampler adds to the recorded states.

use crate::context::Context;
use tracemill_model::{Kind, PathId};
use tracemill_sdk::{At, Class, Location, Nanos, Stack, State, StateSpec, Usage};

/// A stack is a call path, so that recorded and sampled frames share one tree.
pub fn stack(context: &mut Context, caller: Stack, function: State) -> Stack {
    if !(context.knows_stack(caller) && context.knows_state(function) && context.wants.samples) {
        return Stack::EMPTY;
    }
    Stack(context.declared.path(PathId(caller.0), function, &mut context.diagnostics).0)
}

fn wanted_path(context: &mut Context, location: Location, stack: Stack) -> Option<PathId> {
    (context.knows_stack(stack) && context.wants.samples).then(|| under_annotations(context, location, PathId(stack.0)))
}

/// A recorder's stack lacks the states of the user's modules, so it is put under those that are open. A worker's
/// are those of its fork too, which keeps the paths of a team alike.
fn under_annotations(context: &mut Context, location: Location, sampled: PathId) -> PathId {
    let Context { declared, diagnostics, locations, .. } = context;
    let may_be_annotated = declared.has_annotations && !declared.hears_user_module;
    let Some(top) = locations[location].stack.last().filter(|_| may_be_annotated) else { return sampled };
    let outwards = std::iter::successors(Some(top.path), |&path| Some(declared.catalog[path].parent));
    let annotates = |state: &State| declared.traits[state.index()].annotates;
    let mut states = Vec::from_iter(outwards.map_while(|path| declared.catalog[path].state).filter(annotates));
    if states.is_empty() {
        return sampled;
    }
    states.reverse();
    states.extend(declared.catalog.path_states(sampled));
    states.into_iter().fold(PathId::ROOT, |caller, state| declared.path(caller, state, diagnostics))
}

pub fn sample(context: &mut Context, at: At, stack: Stack) {
    if let Some(path) = wanted_path(context, at.location, stack) {
        context.stream.emit(at.time, at.location, || Kind::StackSample { path });
    }
}

pub fn called_from(context: &mut Context, at: At, stack: Stack) {
    context.locations[at.location].called_from = wanted_path(context, at.location, stack);
}

pub fn blocked(context: &mut Context, at: At, within: Stack, time: Nanos) {
    let state = context.declared.state(&StateSpec::new("(blocked)", Class::Work), &mut context.diagnostics);
    let blocked = stack(context, within, state);
    if let Some(path) = wanted_path(context, at.location, blocked) {
        context.stream.emit(at.time, at.location, || Kind::Blocked { path, time });
    }
}

pub fn usage(context: &mut Context, at: At, usage: Usage) {
    if context.wants.samples {
        let usage = context.declared.boxed(usage);
        context.stream.emit(at.time, at.location, || Kind::Usage(usage));
    }
}
