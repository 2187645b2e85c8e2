//! The stack of states of each location.

use super::Builder;
use super::ledger::TIME_BACKWARDS;
use super::sync::Tie;
use tracemill_sdk::internal::*;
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
    background: bool,
    mpi: bool,
    /// Its class is `wait`.
    pub waits: bool,
    /// A fact has said what it waits for.
    pub explained: bool,
    /// Keeps its start open, for a fact that names the culprit later.
    pub hold: Option<Hold>,
    pub tie: Tie,
    /// The id of a `WaitBegin` that lasts as long as the frame, or 0.
    pub open_wait: u64,
}

impl Builder<'_> {
    /// Like [`Ledger::resolve`](super::ledger::Ledger::resolve), but a stack never goes back in time.
    #[inline(always)]
    pub(super) fn stack_time(&mut self, at: At) -> Option<Nanos> {
        self.ledger.at_present(at).or_else(|| self.other_stack_time(at))
    }

    #[inline(never)]
    fn other_stack_time(&mut self, at: At) -> Option<Nanos> {
        let time = self.ledger.resolve(at)?;
        let track = &mut self.ledger.tracks[at.location.index()];
        if time < track.stack_time {
            self.ledger.log.count(TIME_BACKWARDS);
        }
        track.stack_time = track.stack_time.max(time);
        Some(track.stack_time)
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, location: Location, time: Nanos, state: State, args: Args) {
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
            state,
            path,
            start: time,
            inner: 0,
            recursive,
            folded,
            background: traits.background,
            mpi: traits.mpi,
            waits: traits.waits,
            explained: false,
            hold,
            tie: Tie::None,
            open_wait: 0,
        }));
        if ledger.wants.entries {
            ledger.stream.emit(time, location, || Kind::Enter { state, path, args });
        }
    }

    /// Leaves the top frame, whatever it is.
    #[inline(always)]
    fn leave_top(&mut self, location: Location, time: Nanos) {
        let Some(top) = self.ledger.tracks[location.index()].stack.last() else { return };
        if top.hold.is_some() || top.open_wait != 0 || !matches!(top.tie, Tie::None | Tie::Lock(_)) {
            self.sync.leave_frame(&mut self.ledger, At { location, time });
        }
        let track = &mut self.ledger.tracks[location.index()];
        let Some(&Frame { state, path, start, inner, recursive, folded, mpi, .. }) = track.stack.last() else { return };
        track.stack.truncate(track.stack.len() - 1);
        if track.stack.len() >= SEARCHED_FRAMES {
            track.deep_states.entry(state).and_modify(|count| *count -= 1);
        }
        if let Some(outer) = track.stack.last_mut() {
            outer.inner += time - start;
        }
        if mpi {
            let (milestones, time) = self.ledger.milestone(At { location, time });
            milestones.last_call_end = time;
        }
        self.ledger.stream.emit(time, location, || Kind::Leave { state, path, start, inner, recursive, folded });
    }

    /// Leaves the top frame unless it is a background, and says whether it did.
    #[inline]
    pub(super) fn try_pop(&mut self, location: Location, time: Nanos) -> bool {
        let poppable = self.ledger.tracks[location.index()].stack.last().is_some_and(|top| !top.background);
        if poppable {
            self.leave_top(location, time);
        }
        poppable
    }

    #[inline]
    pub(super) fn pop_at(&mut self, location: Location, time: Nanos) {
        if !self.try_pop(location, time) {
            self.ledger.log.count(EXIT_WITHOUT_ENTRY);
        }
    }

    #[inline]
    pub(super) fn leave_state(&mut self, location: Location, time: Nanos, state: State) {
        match self.ledger.tracks[location.index()].stack.last() {
            Some(top) if top.state == state => self.leave_top(location, time),
            _ => self.leave_buried_state(location, time, state),
        }
    }

    #[cold]
    fn leave_buried_state(&mut self, location: Location, time: Nanos, state: State) {
        let track = &self.ledger.tracks[location.index()];
        let present = track.stack.iter().take(SEARCHED_FRAMES).any(|frame| frame.state == state)
            || track.deep_states.get(&state).is_some_and(|&count| count > 0);
        if !present {
            return self.ledger.log.count(EXIT_WITHOUT_ENTRY);
        }
        while let Some(top) = self.ledger.tracks[location.index()].stack.last().map(|top| top.state) {
            self.leave_top(location, time);
            if top == state {
                break;
            }
            self.ledger.log.count(MISSING_EXIT);
        }
    }

    pub(super) fn close_stack(&mut self, location: Location, time: Nanos) {
        while let Some(top) = self.ledger.tracks[location.index()].stack.last() {
            if !top.background {
                self.ledger.log.count(UNFINISHED_STATE);
            }
            self.leave_top(location, time);
        }
    }
}
