//! Follows the recorded calls for two ends: the lines at which they spend their time, and the steps of the program.
//!
//! Few programs say where their steps end. But a step mostly ends in a call at which the workers meet, so the calls of a few
//! threads are counted, and the outermost that is made all through the run stands for the step.

use super::Sweep;
use crate::explain::causes::{Counter, CounterId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{Catalog, PathId, SourceLine, WaitKind};
use tracemill_sdk::{Location, Nanos};

/// One may be a helper, and one may be too late ever to wait.
const FOLLOWED_THREADS: usize = 4;
const MOST_CALL_SITES: usize = 1024;
const FEWEST_STEPS: u64 = 8;

/// The innermost call of a thread that has a line, or is counted.
#[derive(Clone, Copy)]
pub struct OpenCall {
    depth: usize,
    since: Nanos,
    path: PathId,
    line: Option<SourceLine>,
    counter: Option<CounterId>,
}

/// The better sign of a step's end comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meeting {
    None,
    OfTwo,
    OfAll,
}

struct CallSite {
    path: PathId,
    meeting: Meeting,
    calls: u64,
    time: Range<Nanos>,
}

#[derive(Default)]
pub struct CountedCalls {
    followed_threads: usize,
    ids: FxHashMap<(Location, PathId, Option<SourceLine>), CounterId>,
    sites: Vec<CallSite>,
}

impl CountedCalls {
    #[inline]
    fn counter_for(
        &mut self,
        thread: Location,
        path: PathId,
        line: Option<SourceLine>,
        now: Nanos,
    ) -> Option<CounterId> {
        if let Some(&known) = self.ids.get(&(thread, path, line)) {
            return Some(known);
        }
        let id = (self.sites.len() < MOST_CALL_SITES).then_some(self.sites.len() as CounterId)?;
        self.sites.push(CallSite { path, meeting: Meeting::None, calls: 0, time: now..now });
        self.ids.insert((thread, path, line), id);
        Some(id)
    }

    /// `length` is that of the window.
    pub fn of_steps(&self, catalog: &Catalog, length: Nanos) -> Option<Counter> {
        let marks_steps = |site: &CallSite| {
            site.meeting != Meeting::None && site.calls >= FEWEST_STEPS && site.time.end - site.time.start >= length / 2
        };
        let fit = (0..).zip(&self.sites).filter(|(_, site)| marks_steps(site));
        let depth = |site: &CallSite| std::cmp::Reverse(catalog[site.path].names.depth());
        let (id, site) = fit.max_by_key(|(_, site)| (site.meeting, depth(site), site.calls))?;
        Some(Counter { id, path: site.path, steps: site.calls })
    }
}

impl Sweep {
    /// Follows the push of its frame.
    #[inline]
    pub(super) fn begin_call(
        &mut self,
        location: Location,
        path: PathId,
        line: Option<SourceLine>,
        may_be_meeting: bool,
    ) {
        let thread = &mut self.threads[location.index()];
        if may_be_meeting && !thread.is_followed && self.counted_calls.followed_threads < FOLLOWED_THREADS {
            self.counted_calls.followed_threads += 1;
            thread.is_followed = true;
        }
        let is_counted = may_be_meeting && thread.is_followed;
        let counter = if is_counted { self.counted_calls.counter_for(location, path, line, self.now) } else { None };
        if line.is_some() || counter.is_some() {
            thread.call = Some(OpenCall { depth: thread.stack.len(), since: self.now, path, line, counter });
        }
    }

    /// Follows the pop of any frame.
    #[inline]
    pub(super) fn end_call(&mut self, location: Location) {
        let thread = &mut self.threads[location.index()];
        let Some(call) = thread.call.take_if(|call| call.depth > thread.stack.len()) else { return };
        if let Some(line) = call.line {
            self.activity.lines.add_call(call.path, line, self.now - call.since);
        }
        if let Some(counter) = call.counter.filter(|_| self.now < self.window.end) {
            let site = &mut self.counted_calls.sites[counter as usize];
            site.calls += 1;
            site.time.end = self.now;
            self.steps.count(location, counter);
        }
    }

    /// For a wait in the thread's open call.
    #[inline]
    pub(super) fn note_meeting(&mut self, location: Location, kind: WaitKind) {
        let Some(counter) = self.threads[location.index()].call.and_then(|call| call.counter) else { return };
        let meeting = match kind {
            WaitKind::LateSender | WaitKind::LateReceiver => Meeting::OfTwo,
            WaitKind::RegionEnd => Meeting::OfAll,
            _ if kind.is_communication() => Meeting::OfAll,
            _ => Meeting::None,
        };
        let site = &mut self.counted_calls.sites[counter as usize];
        site.meeting = site.meeting.max(meeting);
    }
}
