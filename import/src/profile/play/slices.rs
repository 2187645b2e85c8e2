//! The slices of threads, and what each role of one adds.

use super::{Cursor, Ending, OpenSlice};
use crate::profile::{Event, Role, TrackId, names};
use std::cmp::Reverse;
use tracemill_model::{Anomaly, Coupling, ImportTimeline};
use tracemill_sdk::{At, Fact, Nanos, State};
use tracemill_spill::Sortable;

const OVERLAP: Anomaly = Anomaly {
    kind: "overlapping_slice",
    advice: "A slice begins inside another of its thread and outlasts it. It is kept as a span, and is in no call path.",
};

impl Cursor<'_> {
    pub(super) fn begin_span(&mut self, event: &Event, at: At, state: State, timeline: &mut dyn ImportTimeline) {
        let arguments = self.arguments(event, timeline);
        self.endings.push(Reverse((event.end, Ending::Span(timeline.span_begin(at, state, &arguments)))));
    }

    pub(super) fn begin_slice(
        &mut self,
        event: &Event,
        at: At,
        state: State,
        role: Role,
        timeline: &mut dyn ImportTimeline,
    ) {
        let outer_end = self.tracks.get(&event.track).and_then(|track| track.slices.last()).map(|outer| outer.end);
        match role {
            // A message of Gloo is in flight while its caller goes on, so it is no part of the stack.
            Role::Completes(position) => {
                self.begin_span(event, at, state, timeline);
                self.endings.push(Reverse((event.end, Ending::Transfer { thread: event.track.0, position })));
            }
            _ if role.is_python() && self.process.crossing_frames.contains(&event.key()) => {
                self.begin_span(event, at, state, timeline)
            }
            _ if outer_end.is_some_and(|outer_end| event.end > outer_end) => {
                timeline.anomaly(OVERLAP.kind, OVERLAP.advice);
                self.begin_span(event, at, state, timeline);
            }
            _ => {
                if outer_end.is_none() {
                    self.take_over(event.track, at.time, timeline);
                }
                self.push(event, at, state, role, timeline);
            }
        }
        self.play_role(event, at, role, timeline);
    }

    fn push(&mut self, event: &Event, at: At, state: State, role: Role, timeline: &mut dyn ImportTimeline) {
        self.end_stretch(event.track, at.time, timeline);
        let arguments = self.arguments(event, timeline);
        timeline.push_with(at, state, &arguments);
        self.endings.push(Reverse((event.end, Ending::Slice { thread: event.track.0 })));
        if let Some(track) = self.tracks.get_mut(&event.track) {
            let (start, end) = (event.time, event.end);
            track.slices.push(OpenSlice { state, role, start, end, begun: at.time, facts_at_end: Vec::new() });
        }
    }

    fn play_role(&mut self, event: &Event, at: At, role: Role, timeline: &mut dyn ImportTimeline) {
        let end = self.time(event.end);
        match role {
            Role::Launch { launch, .. } => self.launch(event.track, at, launch, timeline),
            Role::Barrier(object) => timeline.fact(at, Fact::Barrier { object }),
            Role::MpiFinalize => timeline.fact(at, Fact::Finalizing),
            Role::DeviceWait { call: Some(call), .. } => self.note_synchronization(call),
            Role::StreamWaitsForEvent { call } => self.note_stream_wait(call),
            Role::Step(Some(number)) => timeline.fact(at, Fact::Step { number, end }),
            Role::Enqueue(operation) if self.process.has_host_collectives => {
                self.enqueue(event.track, at, operation, timeline)
            }
            Role::TakenByNccl => drop(self.enqueued.pop_back()),
            Role::Posts(position) | Role::Completes(position) => {
                if let Some(&message) = self.pairs.posts.get(&position) {
                    self.post(at, message, timeline);
                }
            }
            Role::HostCollective { operation, collective } => {
                let launch = self.dequeue(at.location, end, operation);
                let part = collective.and_then(|position| self.pairs.parts.get(&position).copied());
                let needs_all = names::needs_all_members(operation);
                timeline.fact(at, Fact::HostCollective { end, launch, part: part.filter(|_| needs_all) });
                if let Some(part) = part.filter(|_| !needs_all) {
                    timeline.take_part(at, end, part, Coupling::Rooted(operation));
                }
            }
            _ => {}
        }
    }

    pub(super) fn end_slice(&mut self, thread: TrackId, time: Nanos, timeline: &mut dyn ImportTimeline) {
        self.end_stretch(thread, time, timeline);
        let Some(track) = self.tracks.get_mut(&thread) else { return };
        let at = At { location: track.location, time };
        let Some(slice) = track.slices.pop() else { return };
        if timeline.wants_waits() {
            self.end_synchronization(thread, &slice, at, timeline);
        }
        for fact in slice.facts_at_end.into_iter().chain((slice.role == Role::MpiInit).then_some(Fact::Initialized)) {
            timeline.fact(at, fact);
        }
        // A module may have declared the same state as a background, which `pop` would not end.
        timeline.leave(at, slice.state);
    }
}
