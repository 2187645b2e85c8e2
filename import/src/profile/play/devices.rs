//! Commands, what they wait for on other streams, and what a host that synchronises waits for.
//!
//! PyTorch only records those with `enable_cuda_sync_events`, so most of them are inferred from the order of the calls.

use super::queue_history::Started;
use super::{Cursor, OpenSlice};
use crate::profile::{self, Event, Role, Scope, TrackId, TrackKind, names};
use tracemill_model::{Coupling, ImportTimeline};
use tracemill_sdk::{At, Command, Fact, Location, Purpose, State};

/// The device's clock is only roughly the host's, so a call may seem to return this long before its command ends.
const CLOCK_ERROR: i64 = 20_000;
/// A wait for a result that returns later than this after a command was for something else.
const LONGEST_WAKE_UP: i64 = 1_000_000;
/// Only so many of a process's queues are searched for what a call or a command waited for.
const SEARCHED_QUEUES: usize = 64;
const MOST_REMEMBERED_CALLS: usize = 4096;

impl Cursor<'_> {
    pub(super) fn begin_command(
        &mut self,
        event: &Event,
        own: profile::Command,
        at: At,
        state: State,
        timeline: &mut dyn ImportTimeline,
    ) {
        let profile::Command { purpose, launch, bytes, collective, queued_before_end } = own;
        let end = self.time(event.end);
        let part = collective.and_then(|position| self.pairs.parts.get(&position).copied());
        let operation = collective.map(|position| self.process.collectives[position as usize].operation);
        let rooted = operation.filter(|&operation| !names::needs_all_members(operation));
        let purpose = if part.is_some() { Some(Purpose::Communication) } else { purpose };
        if timeline.wants_waits() {
            let communicates = purpose == Some(Purpose::Communication);
            self.report_dependencies(event, at, Started { launch, end: event.end, communicates }, timeline);
        }
        let mut command = Command::new(state, end);
        command.part = part.filter(|_| rooted.is_none());
        command.kind = purpose.map(|purpose| timeline.name(purpose.name()));
        command.purpose = purpose;
        command.launch = launch;
        command.bytes = bytes;
        command.queued = queued_before_end.map(|before| end.saturating_sub(before));
        timeline.fact(at, Fact::Command(command));
        if let Some((part, operation)) = part.zip(rooted) {
            timeline.take_part(at, end, part, Coupling::Rooted(operation));
        }
        if let Some(position) = collective {
            self.begin_kernel_of_messages(event, position, at, timeline);
        }
    }

    fn report_dependencies(&mut self, event: &Event, at: At, command: Started, timeline: &mut dyn ImportTimeline) {
        let Some(track) = self.tracks.get_mut(&event.track) else { return };
        let previous = track.queue.latest();
        let waits = track.queue.start(command);
        if previous.is_none() && self.queues.len() < SEARCHED_QUEUES {
            self.queues.push(event.track);
        }
        let Some(launch) = command.launch else { return };
        for wait in waits {
            let other = self.tracks.get(&wait.other);
            if let Some(after) = other.and_then(|other| other.queue.last_launch_before(wait.recorded, i64::MAX)) {
                timeline.fact(at, Fact::Dependency { launch, after });
            }
        }
        // Nothing says which stream such a call was for, so each one's next command may wait for all the others.
        let earlier = self.stream_waits.partition_point(|&call| call < launch);
        let call = earlier.checked_sub(1).map(|index| self.stream_waits[index]);
        if let Some(call) = call.filter(|&call| previous.and_then(|previous| previous.launch) < Some(call)) {
            for other in self.queues.iter().filter(|&&other| other != event.track) {
                if let Some(after) = self.tracks[other].queue.last_launch_before(call, event.time) {
                    timeline.suspect_dependency(at, launch, after);
                }
            }
        }
    }

    pub(super) fn launch(&mut self, thread: TrackId, at: At, launch: u64, timeline: &mut dyn ImportTimeline) {
        timeline.fact(at, Fact::Launch { launch });
        self.latest_launch = launch;
        if let Some(track) = self.tracks.get_mut(&thread) {
            track.last_launch = Some(launch);
        }
    }

    pub(super) fn note_stream_wait(&mut self, call: u64) {
        // Our own files only number launches, and the call comes after the latest.
        let call = if self.process.is_own { self.latest_launch.saturating_add(1) } else { call };
        if !self.process.names_awaited {
            self.stream_waits.drain(..self.stream_waits.len().saturating_sub(MOST_REMEMBERED_CALLS));
            self.stream_waits.insert(self.stream_waits.partition_point(|&other| other < call), call);
        }
    }

    pub(super) fn note_synchronization(&mut self, call: u64) {
        self.awaited.insert(call, None);
        if self.awaited.len() > MOST_REMEMBERED_CALLS {
            self.awaited.pop_first();
        }
    }

    /// Called while the call is still on top.
    pub(super) fn end_synchronization(
        &mut self,
        thread: TrackId,
        call: &OpenSlice,
        at: At,
        timeline: &mut dyn ImportTimeline,
    ) {
        let (stated, scope) = match call.role {
            Role::DeviceWait { call, scope } => (call.and_then(|call| self.awaited.remove(&call)).flatten(), scope),
            Role::Launch { waits: true, .. } => (None, Scope::Stream),
            _ => return,
        };
        if !self.has_queues {
            return;
        }
        if scope == Scope::Result {
            let ended = self
                .queues
                .iter()
                .filter_map(|queue| Some((self.tracks[queue].queue.last_ended(call.end)?.end, queue.0)));
            let ends_it = |&(end, _): &(i64, u32)| end > call.start && call.end - end <= LONGEST_WAKE_UP;
            if let Some((_, queue)) = ended.max().filter(ends_it) {
                timeline.fact(at, Fact::DeviceWait { device: self.tracks[&TrackId(queue)].location });
            }
            return;
        }
        let inferred =
            || self.awaited_track(thread, call, scope).and_then(|track| Some(self.tracks.get(&track)?.location));
        // A thread runs no commands, so a call that found nothing to wait for is all overhead.
        let device: Location = stated.or_else(inferred).unwrap_or(at.location);
        timeline.fact(at, Fact::DeviceWait { device });
    }

    /// The stream of the thread's last launch if that has finished, or else the one whose command ended last.
    fn awaited_track(&self, thread: TrackId, call: &OpenSlice, scope: Scope) -> Option<TrackId> {
        let returned = call.end.saturating_add(CLOCK_ERROR);
        let last_launch = self.tracks.get(&thread)?.last_launch.filter(|_| scope != Scope::Event);
        let is_own = |latest: Started| last_launch.is_some() && latest.launch == last_launch && latest.end <= returned;
        let own = self.queues.iter().copied().find(|queue| self.tracks[queue].queue.latest().is_some_and(is_own));
        let last_ended = || {
            let ended =
                self.queues.iter().filter_map(|&queue| Some((queue, self.tracks[&queue].queue.last_ended(call.end)?)));
            let could_be_awaited = ended.filter(|(queue, ended)| {
                let is_idle = self.tracks[queue].queue.latest().is_some_and(|latest| latest.end <= returned);
                ended.end > call.start || (scope != Scope::Event && is_idle && !ended.communicates)
            });
            could_be_awaited.max_by_key(|(_, ended)| ended.end).map(|(queue, _)| queue)
        };
        let queue = own.or_else(last_ended)?;
        match self.sorted.profiles.tracks[queue.0 as usize].kind {
            TrackKind::Queue { device: Some(device) } if scope == Scope::Device => Some(device),
            _ => Some(queue),
        }
    }
}
