//! What a sampler adds to the recorded states.

use crate::context::{Context, Quiet};
use std::num::NonZeroU32;
use tracemill_model::{Kind, PathId, SourceLine};
use tracemill_sdk::{At, Class, Location, Name, Nanos, Nature, Stack, State, StateSpec, Usage};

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

#[inline]
pub fn at_line(context: &mut Context, at: At, file: Name, number: u32) {
    if context.knows_name(file) && context.wants.samples {
        context.locations[at.location].line = NonZeroU32::new(number).map(|number| SourceLine { file, number });
    }
}

pub fn sample(context: &mut Context, at: At, stack: Stack) {
    let line = context.locations[at.location].line.take();
    if let Some(path) = wanted_path(context, at.location, stack) {
        context.stream.emit(at.time, at.location, || Kind::StackSample { path, line });
        may_block_from(context, at);
    }
}

/// That a thread was blocked is only reported after the sample that follows, so the time since the one before stays open.
pub fn may_block_from(context: &mut Context, at: At) {
    if !context.wants.waits {
        return;
    }
    let quiet = &mut context.locations[at.location].quiet;
    let former = quiet.take();
    let since = former.map_or(at.time, |former| former.latest_sample);
    *quiet = Some(Quiet { hold: context.stream.holds.take(since), since, latest_sample: at.time });
    context.stream.holds.release(former.map(|former| former.hold));
}

/// For a thread that ends, or that begins a wait which may be long. Says whether it could have been blocked.
pub fn cannot_block(context: &mut Context, location: Location) -> bool {
    let quiet = context.locations[location].quiet.take();
    context.stream.holds.release(quiet.map(|quiet| quiet.hold));
    quiet.is_some()
}

pub fn called_from(context: &mut Context, at: At, stack: Stack) {
    context.locations[at.location].called_from = wanted_path(context, at.location, stack);
}

pub fn blocked(context: &mut Context, at: At, within: Stack, time: Nanos) {
    let spec = StateSpec::new("(blocked)", Class::Wait).nature(Nature::Blocks);
    let state = context.declared.state(&spec, &mut context.diagnostics);
    let blocked = stack(context, within, state);
    let Some(path) = wanted_path(context, at.location, blocked) else { return };
    context.stream.emit(at.time, at.location, || Kind::Blocked { path, time });
    let is_wait = context.declared.catalog[state].class == Class::Wait;
    if let Some(quiet) = context.locations[at.location].quiet.filter(|_| is_wait) {
        let start = at.time.saturating_sub(time).max(quiet.since);
        context.stream.emit(start, at.location, || Kind::StallBegin { path });
        context.stream.emit(at.time, at.location, || Kind::StallEnd);
    }
    may_block_from(context, at);
}

pub fn usage(context: &mut Context, at: At, usage: Usage) {
    if context.wants.samples {
        let usage = context.declared.boxed(usage);
        context.stream.emit(at.time, at.location, || Kind::Usage(usage));
    }
}

pub fn in_kernel(context: &mut Context, at: At, stack: Stack, time: Nanos, page_faults: u64) {
    if let Some(path) = wanted_path(context, at.location, stack) {
        context.stream.emit(at.time, at.location, || Kind::InKernel { path, time, page_faults });
    }
}

pub fn allowed_cpus(context: &mut Context, at: At, list: Name) {
    if context.knows_name(list) && context.wants.samples {
        context.stream.emit(at.time, at.location, || Kind::AllowedCpus { list });
    }
}

pub fn peak_memory(context: &mut Context, at: At, bytes: u64) {
    if context.wants.samples {
        context.stream.emit(at.time, at.location, || Kind::PeakMemory { bytes });
    }
}
