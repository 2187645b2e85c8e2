//! One pass over some processes: events go to modules and importers, and the timeline's records to the sinks.

mod dispatch;
mod fanout;
mod merge;
mod prefetch;
mod unclaimed;

pub use fanout::{Sinks, clear, feed};
pub use merge::{Importers, Processes, play};
pub use unclaimed::Unclaimed;

use crate::run::Run;
use anyhow::Result;
use tracemill_model::Clock;
use tracemill_timeline::{Outcome, Pass, Stripe};

/// Reads a whole run straight into the sinks, and matches it on the way. Its clocks must be known.
pub fn play_into(run: &Run, sinks: &mut Sinks, clocks: &[Clock]) -> Result<Outcome> {
    let (wants, topics) = (sinks.wants(), sinks.topics(false));
    run.inputs.pool.expect_open_together(1.0);
    feed(sinks, run.options.threads(), |consumer| {
        let pass = Pass { wants, topics, consumer, log: None, clocks, stripe: Stripe::WHOLE };
        let (mut outcome, dispatched) =
            run.with_progress("converting", &run.inputs.pool, || play(Processes::of_whole(run), pass))?;
        dispatched.unclaimed.report(&mut outcome.summary.anomalies);
        Ok(outcome)
    })
}
