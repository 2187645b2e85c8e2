//! One pass over a run: events go to modules and importers, and the timeline's records to the sinks.

mod dispatch;
mod fanout;
mod merge;
mod prefetch;

pub use fanout::{NamedWriter, Sinks};

use crate::run::Run;
use anyhow::Result;
use tracemill_model::Clock;
use tracemill_timeline::{NeverMatched, Outcome, Pass};

pub fn play<'a>(run: &'a Run, pass: Pass<'a>, activity: &'static str) -> Result<Outcome> {
    run.observer.pass_begins(activity, &run.inputs.pool);
    let outcome = merge::play(run, pass);
    run.observer.pass_ends();
    outcome
}

/// Reads the run once, into the sinks.
pub fn play_into(run: &Run, sinks: &mut Sinks, corrections: &[Clock], never_matched: &NeverMatched) -> Result<Outcome> {
    let wants = sinks.wants();
    let clocks = &run.shifted_to_origin(corrections);
    fanout::feed(sinks, run.options.threads(), |consumer| {
        play(run, Pass { wants, consumer: Some(consumer), constraints: None, never_matched, clocks }, "converting")
    })
}
