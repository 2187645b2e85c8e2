//! Where a pass sends what its processes have to tell a matcher.

use crate::context::Context;
use crate::log::Log;
use crate::matching::Matcher;
use crate::process::communication::{Entry, EntrySink};
use tracemill_sdk::Location;

pub enum Counterparts<'a> {
    Matcher(Box<Matcher<'a>>),
    Log(Box<Log<'a>>),
}

impl<'a> Counterparts<'a> {
    pub fn new(log: Option<Log<'a>>, processes: usize) -> Self {
        match log {
            Some(log) => Self::Log(Box::new(log)),
            None => Self::Matcher(Box::new(Matcher::new(None, processes))),
        }
    }

    /// Fails the run if the log could not be stored.
    pub fn check(&mut self, context: &mut Context) {
        if let Self::Log(log) = self {
            context.diagnostics.check_spill(log.check().err());
        }
    }
}

impl EntrySink for Counterparts<'_> {
    /// Each caller makes one kind of entry, and so keeps only the code for that kind.
    #[inline(always)]
    fn take(&mut self, context: &mut Context, process: Location, entry: Entry) {
        match self {
            Self::Matcher(matcher) => match_now(matcher, context, process, entry),
            Self::Log(log) => {
                log.add(context, process, entry);
                entry.release_holds(context);
            }
        }
    }
}

#[inline(never)]
fn match_now(matcher: &mut Matcher, context: &mut Context, process: Location, entry: Entry) {
    matcher.take(context, process, entry);
}
