//! One pass over some processes: events go to modules and importers, and the timeline's records to the sinks.

mod dispatch;
mod fanout;
mod merge;
mod prefetch;
mod unclaimed;

pub use fanout::{Sinks, feed};
pub use merge::{Importers, Processes, play};
pub use unclaimed::Unclaimed;

use crate::run::Run;
use anyhow::Result;
use tracemill_model::Clock;
use tracemill_timeline::{Matching, NeverMatched, Outcome, Pass, Stripe};

/// Each costs a thread and a few megabytes.
const MOST_PREFETCHED_FILES: usize = 8;

pub fn play_whole<'a>(run: &'a Run, pass: Pass<'a>, activity: &'static str) -> Result<Outcome> {
    let processes = Processes {
        members: &run.members,
        sources: &run.sources,
        importers: Importers::Whole(&run.inputs.described),
        modules: &run.modules,
        settings: &run.options.timeline,
        prefetches: run.options.threads() > 1 && run.inputs.coded.len() <= MOST_PREFETCHED_FILES,
    };
    let (mut outcome, dispatched) = run.with_progress(activity, || play(processes, pass))?;
    dispatched.unclaimed.report(&mut outcome.summary.anomalies);
    Ok(outcome)
}

/// Reads the whole run once, into the sinks.
pub fn play_into(run: &Run, sinks: &mut Sinks, corrections: &[Clock], never_matched: &NeverMatched) -> Result<Outcome> {
    let wants = sinks.wants();
    let clocks = &run.shifted_to_origin(corrections);
    feed(sinks, run.options.threads(), |consumer| {
        let matching = Matching::InPass { constraints: None, never_matched };
        play_whole(run, Pass { wants, consumer: Some(consumer), matching, clocks, stripe: Stripe::WHOLE }, "converting")
    })
}
