//! The stack of states of each location.

use super::Builder;
use super::declarations::Traits;
use super::ledger::TIME_BACKWARDS;
use super::sync::Tie;
use tracemill_model::*;
use tracemill_sdk::*;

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

#[derive(Clone, Copy)]
pub struct Frame {
    pub state: State,
    pub path: PathId,
    pub start: Nanos,
    inner: Nanos,
    recursive: bool,
    folded: bool,
    pub traits: Traits,
    /// A fact has said what it waits for.
    pub explained: bool,
    /// Keeps its start open, for a fact that names the culprit later.
    pub hold: Option<Hold>,
    pub tie: Tie,
    /// The id of a `WaitBegin` that lasts as long as the frame, or 0.
    pub open_wait: u64,
}

impl Frame {
    #[inline(always)]
    fn new(state: State, traits: Traits, start: Nanos, recursive: bool) -> Self {
        Self {
            state,
            path: PathId::ROOT,
            start,
            inner: 0,
            recursive,
            folded: false,
            traits,
            explained: false,
            hold: None,
            tie: Tie::None,
            open_wait: 0,
        }
    }

    /// Whether the matchers must hear of its end.
    #[inline(always)]
    fn is_tied(&self) -> bool {
        self.hold.is_some() || self.open_wait != 0 || !matches!(self.tie, Tie::None | Tie::Lock(_))
    }
}

impl Builder<'_> {
    /// Changes a stack at a time that a module gave. Any time but the current event's is handled out of line.
    #[inline(always)]
    pub(super) fn on_stack(&mut self, at: At, change: impl FnOnce(&mut Self, At)) {
        match self.ledger.at_present(at) {
            Some(time) => change(self, at.when(time)),
            None => self.on_stack_at_other_time(at, change),
        }
    }

    #[inline(never)]
    fn on_stack_at_other_time(&mut self, at: At, change: impl FnOnce(&mut Self, At)) {
        if let Some(time) = self.stack_time(at) {
            change(self, at.when(time));
        }
    }

    /// Like [`Ledger::resolve`](super::ledger::Ledger::resolve), but a stack never goes back in time.
    fn stack_time(&mut self, at: At) -> Option<Nanos> {
        let time = self.ledger.resolve(at)?;
        let track = &mut self.ledger.tracks[at.location.index()];
        if time < track.stack_time {
            self.ledger.log.count(TIME_BACKWARDS);
        }
        track.stack_time = track.stack_time.max(time);
        Some(track.stack_time)
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, at: At, state: State, args: Args) {
        let ledger = &mut self.ledger;
        let stack = &mut ledger.tracks[at.location.index()].stack;
        let is_plain = stack.len() < SEARCHED_FRAMES && stack.len() < stack.capacity() && !ledger.wants.paths;
        let Some(&traits) = ledger.declared.traits.get(state.index()).filter(|_| is_plain) else {
            return self.enter_in_general(at, state, args);
        };
        let recursive = stack.iter().any(|frame| frame.state == state);
        stack.push(Frame::new(state, traits, at.time, recursive));
        if ledger.wants.entries {
            ledger.stream.emit(at.time, at.location, || Kind::Enter { state, path: PathId::ROOT, args });
        }
    }

    #[inline(never)]
    fn enter_in_general(&mut self, At { location, time }: At, state: State, args: Args) {
        if !self.ledger.knows_state(state) {
            return;
        }
        let ledger = &mut self.ledger;
        let traits = ledger.declared.traits[state.index()];
        let track = &mut ledger.tracks[location.index()];
        let depth = track.stack.len();
        let mut recursive = track.stack.iter().take(SEARCHED_FRAMES).any(|frame| frame.state == state);
        if depth >= SEARCHED_FRAMES {
            if !ledger.log.within_limit(depth, limits::STACK_DEPTH, "frames in a stack") {
                return;
            }
            let count = track.deep_states.entry(state).or_default();
            recursive |= *count > 0;
            *count += 1;
        }
        let (mut path, mut folded, mut hold) = (PathId::ROOT, false, None);
        if ledger.wants.paths {
            let parent = match track.teams.last() {
                Some(team) if team.stack_depth == depth => team.fork_path,
                _ => track.stack.last().map_or(PathId::ROOT, |frame| frame.path),
            };
            let own = ledger.declared.path(parent, state, &mut ledger.log);
            (path, folded) = (own.unwrap_or(parent), own.is_none());
            hold = (traits.waits && ledger.wants.waits).then(|| ledger.stream.hold(time));
        }
        track.stack.extend(std::iter::once_with(|| Frame {
            path,
            folded,
            hold,
            ..Frame::new(state, traits, time, recursive)
        }));
        if ledger.wants.entries {
            ledger.stream.emit(time, location, || Kind::Enter { state, path, args });
        }
    }

    /// Leaves the top frame, whatever it is.
    #[inline(always)]
    fn leave_top(&mut self, at: At) {
        let stack = &self.ledger.tracks[at.location.index()].stack;
        match stack.last() {
            Some(top) if top.is_tied() || top.traits.mpi || stack.len() > SEARCHED_FRAMES => {
                self.leave_top_in_general(at)
            }
            _ => self.remove_top(at),
        }
    }

    #[inline(never)]
    fn leave_top_in_general(&mut self, at: At) {
        let track = &mut self.ledger.tracks[at.location.index()];
        let Some(top) = track.stack.last() else { return };
        let (is_tied, is_mpi) = (top.is_tied(), top.traits.mpi);
        if track.stack.len() > SEARCHED_FRAMES {
            track.deep_states.entry(top.state).and_modify(|count| *count -= 1);
        }
        if is_tied {
            self.sync.leave_frame(&mut self.ledger, at);
        }
        if is_mpi {
            let (milestones, time) = self.ledger.milestone(at);
            milestones.last_call_end = time;
        }
        self.remove_top(at);
    }

    #[inline(always)]
    fn remove_top(&mut self, At { location, time }: At) {
        let stack = &mut self.ledger.tracks[location.index()].stack;
        let Some(Frame { state, path, start, inner, recursive, folded, .. }) = stack.pop() else { return };
        if let Some(outer) = stack.last_mut() {
            outer.inner += time - start;
        }
        self.ledger.stream.emit(time, location, || Kind::Leave { state, path, start, inner, recursive, folded });
    }

    /// Leaves the top frame unless it is a background, and says whether it did.
    #[inline(always)]
    pub(super) fn try_pop(&mut self, at: At) -> bool {
        let poppable = self.ledger.tracks[at.location.index()].stack.last().is_some_and(|top| !top.traits.background);
        if poppable {
            self.leave_top(at);
        }
        poppable
    }

    #[inline(always)]
    pub(super) fn pop_at(&mut self, at: At) {
        if !self.try_pop(at) {
            self.ledger.log.count(EXIT_WITHOUT_ENTRY);
        }
    }

    #[inline(always)]
    pub(super) fn leave_state(&mut self, at: At, state: State) {
        match self.ledger.tracks[at.location.index()].stack.last() {
            Some(top) if top.state == state => self.leave_top(at),
            _ => self.leave_buried_state(at, state),
        }
    }

    #[cold]
    fn leave_buried_state(&mut self, at @ At { location, .. }: At, state: State) {
        if !self.ledger.knows_state(state) {
            return;
        }
        let track = &self.ledger.tracks[location.index()];
        let present = track.stack.iter().take(SEARCHED_FRAMES).any(|frame| frame.state == state)
            || track.deep_states.get(&state).is_some_and(|&count| count > 0);
        if !present {
            return self.ledger.log.count(EXIT_WITHOUT_ENTRY);
        }
        while let Some(top) = self.ledger.tracks[location.index()].stack.last().map(|top| top.state) {
            self.leave_top_in_general(at);
            if top == state {
                break;
            }
            self.ledger.log.count(MISSING_EXIT);
        }
    }

    pub(super) fn close_stack(&mut self, location: Location, time: Nanos) {
        while let Some(top) = self.ledger.tracks[location.index()].stack.last() {
            if !top.traits.background {
                self.ledger.log.count(UNFINISHED_STATE);
            }
            self.leave_top_in_general(At { location, time });
        }
    }
}
