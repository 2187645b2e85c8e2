//! A thread's open frames, with what opened each.

use super::call_path::CallPath;
use super::page_faults::PageFaults;
use tracemill_sdk::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    Function,
    /// A region's body. Its states belong to the fork and join logic.
    Body,
    /// A worksharing construct. Not every one has an event for its end, so anything may close it.
    Work,
    Wait,
    LockWait,
    Section,
    Task,
    /// A call of MPI.
    Call,
    /// The time between two runs of polls.
    Pause,
    /// A call of the C library that waits, or that takes long.
    Blocked,
}

#[derive(Default)]
pub struct Frames {
    open: Vec<(Frame, Option<State>)>,
    pub path: CallPath,
    /// The time of the thread's latest event, once it is known to be one of the program's.
    pub heard_at: Option<Nanos>,
    /// What ends its wait for a channel or a child.
    pub awaited: Option<Fact>,
    /// The stack of its latest sample, unless that found it idle.
    pub sampled: Option<Stack>,
    pub page_faults: PageFaults,
}

impl Frames {
    #[inline]
    pub fn enter(&mut self, timeline: &mut dyn Timeline, at: At, frame: Frame, state: State) {
        if matches!(frame, Frame::Call | Frame::Wait | Frame::Blocked) {
            self.path.announce(timeline, at);
        }
        self.open.push((frame, Some(state)));
        timeline.push(at, state);
    }

    /// Notes a frame whose state, if any, the caller has pushed.
    pub fn note(&mut self, frame: Frame, state: Option<State>) {
        self.open.push((frame, state));
    }

    /// The path of the call that the thread is in.
    pub fn stack_of_call(&mut self, timeline: &mut dyn Timeline) -> Option<Stack> {
        let &(_, call) = self.open.last()?;
        let caller = self.path.current(timeline)?;
        Some(timeline.stack(caller, call?))
    }

    /// Whether the thread is in no call that could explain its silence.
    pub fn is_in_no_call(&self) -> bool {
        self.open.last().is_none_or(|top| matches!(top.0, Frame::Function | Frame::Body | Frame::Work | Frame::Task))
    }

    pub fn leave_work(&mut self, timeline: &mut dyn Timeline, at: At) {
        self.leave_top_if(timeline, at, Frame::Work);
    }

    #[inline]
    pub fn leave(&mut self, timeline: &mut dyn Timeline, at: At, frame: Frame) {
        /// How far below the top a frame is looked for.
        const REACH: usize = 64;
        self.leave_work(timeline, at);
        let Some(above) = self.open.iter().rev().take(REACH).position(|open| open.0 == frame) else {
            return timeline.anomaly(
                "exit_without_entry",
                "A state is left that was never entered, and the event was skipped. Events were lost.",
            );
        };
        // The timeline closes and counts the frames above.
        self.open.truncate(self.open.len() - above);
        self.leave_top_if(timeline, at, frame);
    }

    pub fn leave_functions(&mut self, timeline: &mut dyn Timeline, at: At) {
        while self.leave_top_if(timeline, at, Frame::Function) || self.leave_top_if(timeline, at, Frame::Work) {}
    }

    #[inline]
    fn leave_top_if(&mut self, timeline: &mut dyn Timeline, at: At, frame: Frame) -> bool {
        let top = self.open.pop_if(|top| top.0 == frame);
        if let Some((_, Some(state))) = top {
            timeline.leave(at, state);
        }
        top.is_some()
    }
}
