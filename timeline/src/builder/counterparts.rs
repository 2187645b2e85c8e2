//! Where a pass sends what its processes have to tell a matcher.

use crate::context::{Context, SourcePosition};
use crate::matching::{ConstraintSink, Matcher, NeverMatched};
use crate::process::communication::{Entry, EntrySink, Route};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracemill_model::Clock;
use tracemill_sdk::{Location, Nanos};

pub enum Matching<'a> {
    /// In the pass itself, which must have all the processes of the run.
    InPass { constraints: Option<&'a mut dyn ConstraintSink>, never_matched: &'a NeverMatched },
    /// Later, from a log.
    Later(&'a mut dyn Log),
    /// It was done before, and the caller adds its records.
    Done,
}

pub trait Log {
    fn add(&mut self, process: Location, route: Route, entry: &Logged) -> Result<()>;
}

/// An entry, and the event at which it was made.
#[derive(Serialize, Deserialize)]
pub struct Logged {
    pub(crate) time: Nanos,
    pub(crate) position: SourcePosition,
    /// Until [`Self::put_on`], its times say how long before `time` they are, which takes fewer bytes.
    pub(crate) entry: Entry,
}

impl Logged {
    #[inline]
    fn new(time: Nanos, position: SourcePosition, entry: Entry) -> Self {
        let mut logged = Self { time, position, entry };
        logged.entry.change_times(|own| time.wrapping_sub(own));
        logged
    }

    /// Whether it matches the same if it comes before earlier entries of other processes.
    #[inline]
    pub fn needs_no_order(&self) -> bool {
        matches!(self.entry, Entry::Collective(_) | Entry::Neighbour { .. })
    }

    /// Gives it the timeline's times, by the clock of its process.
    #[inline]
    pub(crate) fn put_on(&mut self, clock: &Clock) {
        let time = self.time;
        self.time = clock.apply(time);
        self.entry.change_times(|before| clock.apply(time.wrapping_sub(before)));
    }
}

impl tracemill_model::Timed for Logged {
    #[inline]
    fn time(&self) -> Nanos {
        self.time
    }
}

pub enum Counterparts<'a> {
    Matcher(Box<Matcher<'a>>),
    Log(&'a mut dyn Log),
    Nobody,
}

impl<'a> Counterparts<'a> {
    pub fn new(matching: Matching<'a>, processes: usize) -> Self {
        match matching {
            Matching::InPass { constraints, never_matched } => {
                Self::Matcher(Box::new(Matcher::new(constraints, never_matched, processes)))
            }
            Matching::Later(log) => Self::Log(log),
            Matching::Done => Self::Nobody,
        }
    }
}

impl EntrySink for Counterparts<'_> {
    #[inline]
    fn take(&mut self, context: &mut Context, process: Location, entry: Entry) {
        match self {
            Self::Matcher(matcher) => matcher.take(context, process, entry),
            Self::Log(log) => {
                let route = entry.route(context);
                let logged = Logged::new(context.stream.now(), context.diagnostics.position(), entry);
                log.add(process, route, &logged).unwrap_or_else(|error| context.diagnostics.fail_with(error));
            }
            Self::Nobody => entry.release_holds(context),
        }
    }
}
