//! Waits that have no slice: those of a thread for Gloo or for work, and between the main thread and autograd's.
//!
//! ```text
//! main       [ forward ]═══════════════════════[ step ]^ enqueue ══════════[ next ]
//! autograd   ═══════════[ node ] [ node ][ node ]
//! Gloo                                                  [ gloo:all_reduce ]
//! ```
//!
//! Each lies within one stretch of the waiter, between two of its events, so it is judged when that stretch ends.

use super::Cursor;
use crate::profile::{Role, Track, TrackId, TrackKind};
use tracemill_model::{Awaited, ImportTimeline, Workers};
use tracemill_sdk::{At, Fact, Location, Nanos, Operation};

/// A thread that does nothing visible until this soon after a collective has ended was waiting for it.
const LONGEST_WAKE_UP: Nanos = 10_000_000;
/// Requests for collectives that no thread of Gloo has taken yet, and collectives that run at once. Older ones are forgotten.
const MOST_ENQUEUED: usize = 1024;
/// Gloo's launches are numbered apart from CUDA's correlation ids.
const FIRST_HOST_LAUNCH: u64 = 1 << 63;

pub struct Enqueued {
    operation: Operation,
    launch: u64,
    caller: TrackId,
}

/// A collective that a thread has asked for, and that another runs.
pub struct Running {
    runner: Location,
    end: Nanos,
}

/// The main thread of a process, and those that run the backward pass for its devices.
#[derive(Default)]
pub struct Autograd {
    main: Option<TrackId>,
    /// Each with the time at which the main thread handed over to it, while that is still waiting.
    threads: Vec<(TrackId, Option<Nanos>)>,
}

impl Autograd {
    /// Without a device, the backward pass runs on the main thread itself.
    pub fn among(tracks: &[(TrackId, &Track)], workers: Workers) -> Self {
        let threads =
            tracks.iter().filter(|(_, track)| track.kind == TrackKind::Thread && track.contents.last_command.is_none());
        let likeliest = threads.clone().max_by_key(|(_, track)| {
            let contents = &track.contents;
            (contents.has_steps, !contents.has_autograd, contents.slices)
        });
        let main = likeliest.map(|&(id, _)| id).filter(|_| workers == Workers::Devices);
        let others = threads.filter(|&&(id, track)| track.contents.has_autograd && main.is_some_and(|main| main != id));
        Self { main, threads: others.take(MOST_ENQUEUED).map(|&(id, _)| (id, None)).collect() }
    }

    pub fn involves(&self, track: TrackId) -> bool {
        self.threads.iter().any(|&(thread, _)| thread == track || self.main == Some(track))
    }
}

impl Cursor<'_> {
    /// Called before each event of a thread.
    pub(super) fn end_stretch(&mut self, id: TrackId, now: Nanos, timeline: &mut dyn ImportTimeline) {
        let Some(track) = self.tracks.get_mut(&id) else { return };
        let since = At { location: track.location, time: std::mem::replace(&mut track.stretch_start, now) };
        if !track.may_wait || since.time >= now {
            return;
        }
        let role = track.slices.last().map(|top| top.role);
        for Running { runner, end } in track.collectives.extract_if(.., |running| running.end <= now) {
            let waited = end.saturating_sub(since.time);
            let was_waiting = match role {
                Some(Role::BuiltIn { waits: true }) => true,
                Some(Role::Operator | Role::Autograd) => false,
                _ => now - end < LONGEST_WAKE_UP.max(waited),
            };
            if was_waiting && waited > 0 {
                timeline.waited(since, end, Awaited::Thread(runner));
            }
        }
        if self.autograd.main == Some(id) {
            for (thread, handed_over) in &mut self.autograd.threads {
                let is_done = self.tracks.get(thread).filter(|autograd| autograd.slices.is_empty());
                if let Some((start, autograd)) = handed_over.take().zip(is_done) {
                    timeline.waited(since.when(start), autograd.stretch_start, Awaited::Thread(autograd.location));
                }
            }
        }
        timeline.may_wait(since.location, Some(now));
    }

    /// Called before the stretch that an outermost slice of a thread ends.
    pub(super) fn take_over(&mut self, id: TrackId, now: Nanos, timeline: &mut dyn ImportTimeline) {
        let Some((_, handed_over @ None)) = self.autograd.threads.iter_mut().find(|(thread, _)| *thread == id) else {
            return;
        };
        let main = self.autograd.main.and_then(|main| self.tracks.get(&main));
        let is_in_operator = |role: Role| matches!(role, Role::Operator | Role::Autograd);
        let Some(main) = main.filter(|main| !main.slices.last().is_some_and(|top| is_in_operator(top.role))) else {
            return;
        };
        if let Some(own) = self.tracks.get(&id).filter(|own| own.may_wait) {
            *handed_over = Some(now);
            timeline.waited(
                At { location: own.location, time: own.stretch_start },
                now,
                Awaited::Thread(main.location),
            );
        }
    }

    pub(super) fn take_work(&mut self, id: TrackId, giver: TrackId, now: Nanos, timeline: &mut dyn ImportTimeline) {
        let idle = self.tracks.get(&id).filter(|own| own.may_wait && own.slices.is_empty() && own.stretch_start < now);
        if let Some((own, giver)) = idle.zip(self.tracks.get(&giver)) {
            timeline.waited(
                At { location: own.location, time: own.stretch_start },
                now,
                Awaited::Thread(giver.location),
            );
            self.end_stretch(id, now, timeline);
        }
    }

    pub(super) fn enqueue(&mut self, caller: TrackId, at: At, operation: Operation, timeline: &mut dyn ImportTimeline) {
        self.host_launches += 1;
        let launch = FIRST_HOST_LAUNCH + self.host_launches;
        self.enqueued.drain(..self.enqueued.len().saturating_sub(MOST_ENQUEUED));
        self.enqueued.push_back(Enqueued { operation, launch, caller });
        timeline.fact(at, Fact::Launch { launch });
    }

    /// Gives the launch of a collective that a thread of Gloo begins.
    pub(super) fn dequeue(&mut self, runner: Location, end: Nanos, operation: Operation) -> Option<u64> {
        let position = self.enqueued.iter().position(|request| request.operation == operation)?;
        let request = self.enqueued.remove(position)?;
        if let Some(caller) = self.tracks.get_mut(&request.caller).filter(|caller| caller.may_wait) {
            caller.collectives.drain(..caller.collectives.len().saturating_sub(MOST_ENQUEUED));
            caller.collectives.push(Running { runner, end });
        }
        Some(request.launch)
    }
}
