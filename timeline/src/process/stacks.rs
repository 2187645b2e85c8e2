//! The stack of states of each location.

use crate::context::{Context, Frame};
use rustc_hash::FxHashMap;
use tracemill_model::{Anomaly, Args, Kind, PathId, Topics, limits};
use tracemill_sdk::{At, State};

const EXIT_WITHOUT_ENTRY: Anomaly = Anomaly {
    kind: "exit_without_entry",
    advice: "A state ends that never began, and the event was skipped. Events were lost, or recording began inside it.",
};
const MISSING_EXIT: Anomaly = Anomaly {
    kind: "missing_exit",
    advice: "A state was still open when an outer one ended, and was closed there. Its duration may be too long.",
};
const UNFINISHED_STATE: Anomaly = Anomaly {
    kind: "unfinished_state",
    advice: "A state was still open when its thread or the trace ended, and was closed there. The run crashed, or the trace is cut.",
};

/// Up to this depth, a state is looked for by walking the stack.
const SEARCHED_FRAMES: usize = 16;

/// Hears of the end of a frame that [synchronises](Frame::synchronises), while it is still on top.
pub trait FrameListener {
    fn frame_ends(&mut self, context: &mut Context, at: At);
}

#[inline(always)]
pub fn enter(context: &mut Context, at: At, state: State, args: Args) {
    // The usual frame has a path of its own here, which calls nothing. That saves `--stats` 3% of its instructions.
    let stack = &mut context.locations[at.location].stack;
    let is_usual = stack.len() < SEARCHED_FRAMES && stack.len() < stack.capacity() && !context.wants.paths;
    let Some(&traits) = context.declared.traits.get(state.index()).filter(|_| is_usual) else {
        return enter_in_general(context, at, state, args);
    };
    let recursive = stack.iter().any(|frame| frame.state == state);
    stack.push(Frame::new(state, traits, at.time, recursive));
    if context.wants.entries {
        let path = PathId::ROOT;
        context.stream.emit(at.time, at.location, || Kind::Enter { state, path, full_path: path, line: None, args });
    }
}

#[inline(never)]
fn enter_in_general(context: &mut Context, at: At, state: State, args: Args) {
    if !context.knows_state(state) {
        return;
    }
    let traits = context.declared.traits[state.index()];
    let stack = &mut context.locations[at.location].stack;
    let recursive = stack.iter().take(SEARCHED_FRAMES).any(|frame| frame.state == state);
    stack.push(Frame::new(state, traits, at.time, recursive));
    if stack.len() > SEARCHED_FRAMES && !count_deep_frame(context, at, state) {
        return;
    }
    let (path, full_path) = if context.wants.paths { find_paths(context, at) } else { (PathId::ROOT, PathId::ROOT) };
    if context.wants.entries {
        let line = context.locations[at.location].line.take();
        context.stream.emit(at.time, at.location, || Kind::Enter { state, path, full_path, line, args });
    }
}

/// Notes a new top frame that is too deep to search, or takes it back if it passes the limit.
#[cold]
fn count_deep_frame(context: &mut Context, at: At, state: State) -> bool {
    let track = &mut context.locations[at.location];
    let depth = track.stack.len() - 1;
    if !context.diagnostics.within_limit(depth, limits::STACK_DEPTH, "frames in a stack") {
        track.stack.pop();
        return false;
    }
    let count = track.deep_states.entry(state).or_default();
    track.stack[depth].recursive |= *count > 0;
    *count += 1;
    true
}

/// Gives the new top frame its path and its full path, and a hold if it may turn out to be a wait.
fn find_paths(context: &mut Context, at: At) -> (PathId, PathId) {
    let track = &mut context.locations[at.location];
    let Some((top, below)) = track.stack.split_last_mut() else { return (PathId::ROOT, PathId::ROOT) };
    let [parent, full_parent] = match track.teams.last() {
        Some(team) if team.stack_depth == below.len() => [team.fork_path, team.full_fork_path],
        _ => below.last().map_or([PathId::ROOT; 2], |frame| [frame.path, frame.full_path]),
    };
    let mut entering = |parent| context.declared.path(parent, top.state, &mut context.diagnostics);
    let path = entering(parent);
    let full_parent = track.called_from.take().unwrap_or(full_parent);
    let entered = if full_parent == parent { path } else { entering(full_parent) };
    let full_path = if context.declared.catalog[top.state].role.is_step { full_parent } else { entered };
    // A path comes after its parent.
    if path <= parent {
        top.folded_from = parent;
    }
    top.hold = (top.traits.waits && context.wants.waits).then(|| context.stream.holds.take(at.time));
    (top.path, top.full_path) = (path, full_path);
    (path, full_path)
}

/// Leaves the top frame, whatever it is.
#[inline(always)]
fn leave_top(context: &mut Context, listener: &mut impl FrameListener, at: At) {
    let At { location, time } = at;
    let track = &mut context.locations[location];
    let Some(top) = track.stack.last() else { return };
    if top.traits.mpi {
        track.last_mpi_call_end = Some(time);
    }
    if track.stack.len() > SEARCHED_FRAMES {
        uncount_deep_frame(&mut track.deep_states, top.state);
    }
    if top.synchronises() {
        listener.frame_ends(context, at);
    }
    let stack = &mut context.locations[location].stack;
    let Some(Frame { state, path, start, inner, recursive, folded_from, .. }) = stack.pop() else { return };
    if let Some(outer) = stack.last_mut() {
        outer.inner += time - start;
    }
    if context.topics.meet(Topics::LEFT_STATES) {
        context.stream.emit(time, location, || Kind::Leave { state, path, start, inner, recursive, folded_from });
    } else {
        context.stream.emit(time, location, || Kind::Pop);
    }
}

#[cold]
fn uncount_deep_frame(deep_states: &mut FxHashMap<State, u32>, state: State) {
    deep_states.entry(state).and_modify(|count| *count -= 1);
}

/// Leaves the top frame unless it is a background, and says whether it did.
#[inline(always)]
pub fn try_pop(context: &mut Context, listener: &mut impl FrameListener, at: At) -> bool {
    let poppable = context.locations[at.location].stack.last().is_some_and(|top| !top.traits.background);
    if poppable {
        leave_top(context, listener, at);
    }
    poppable
}

#[inline(always)]
pub fn pop(context: &mut Context, listener: &mut impl FrameListener, at: At) {
    if !try_pop(context, listener, at) {
        context.diagnostics.count(EXIT_WITHOUT_ENTRY);
    }
}

#[inline(always)]
pub fn leave(context: &mut Context, listener: &mut impl FrameListener, at: At, state: State) {
    match context.locations[at.location].stack.last() {
        Some(top) if top.state == state => leave_top(context, listener, at),
        _ => leave_outer_state(context, listener, at, state),
    }
}

#[cold]
fn leave_outer_state(context: &mut Context, listener: &mut impl FrameListener, at: At, state: State) {
    if !context.knows_state(state) {
        return;
    }
    let track = &context.locations[at.location];
    let present = track.stack.iter().take(SEARCHED_FRAMES).any(|frame| frame.state == state)
        || track.deep_states.get(&state).is_some_and(|&count| count > 0);
    if !present {
        return context.diagnostics.count(EXIT_WITHOUT_ENTRY);
    }
    while let Some(top) = context.locations[at.location].stack.last().map(|top| top.state) {
        leave_top(context, listener, at);
        if top == state {
            break;
        }
        context.diagnostics.count(MISSING_EXIT);
    }
}

/// Leaves every frame of a location that ends.
pub fn close(context: &mut Context, listener: &mut impl FrameListener, at: At) {
    while let Some(top) = context.locations[at.location].stack.last() {
        if !top.traits.background {
            context.diagnostics.count(UNFINISHED_STATE);
        }
        leave_top(context, listener, at);
    }
}
