//! Matches one share of a run's communication from its logs alone.

use super::RunCatalog;
use crate::context::{Context, Ids, Stream, Track};
use crate::matching::clocks::Evidence;
use crate::matching::{Absence, CONTRADICTIONS, Conclusion, Matcher};
use crate::settings::{Member, Settings, Stripe};
use crate::stored::{Merged, Retiming};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracemill_model::{Anomalies, Clock, Record, Topics, Wants};
use tracemill_sdk::{Location, Nanos};

/// They stay in the second cache.
const RECORDS_IN_BATCH: usize = 1 << 12;
/// Among more logs than this, each gives several collectives in one turn. All of those are then open at once.
const LOGS_THAT_FIT_THE_CACHE: usize = 2048;
const LONG_TURN: usize = 4;

/// It knows every location of the run, so a thread keeps one for all its shares.
pub struct LogMatcher<'a> {
    context: Context<'a>,
    /// The end of each process, earliest first.
    ends: Vec<(Nanos, Location)>,
    making: Making,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Matched {
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
    /// Other clocks could change more than its times, even if they satisfy all the evidence.
    pub depends_on_clocks: bool,
}

/// What a matching makes beside its evidence.
#[derive(Clone, Copy, PartialEq)]
pub enum Making {
    Nothing,
    /// Records for sums, which can do without the right clocks.
    Sums,
    /// Records to be stored. If the evidence refutes the clocks they are useless, and some are left out.
    Stored,
}

impl Matched {
    /// For when other clocks have been found that satisfy all its evidence.
    pub fn forget_contradictions(&mut self) {
        CONTRADICTIONS.iter().for_each(|anomaly| self.anomalies.forget(anomaly.kind));
    }
}

impl<'a> LogMatcher<'a> {
    /// Each retiming leads from the scan of a process to its clock here.
    pub fn new(
        run: &RunCatalog,
        members: &'a [Member],
        settings: &'a Settings,
        clocks: &'a [Clock],
        retimings: &[Retiming],
        wants: Wants,
        making: Making,
    ) -> Self {
        let mut context = Context::new(members, settings, clocks, wants, Stream::new(None, 0), Stripe::WHOLE);
        context.declared.catalog.communicators = run.catalog.communicators.clone();
        context.diagnostics.files = run.files.clone();
        let mut ends = Vec::new();
        for (info, life) in run.catalog.locations.iter().zip(&run.lives) {
            let process = info.process_location;
            let mut track = Track::new(process, 0, 0);
            [track.begin, track.end] = life.map(|time| Some(retimings[process.index()].apply(time?)));
            if info.parent.is_none() {
                ends.push((track.end.take().unwrap_or(Nanos::MAX), process));
            }
            context.locations.add(track);
        }
        ends.sort_unstable();
        Self { context, ends, making }
    }

    /// `processes` has the process of each log. `take` gets batches of records that are in no order.
    pub fn run(
        &mut self,
        stripe: Stripe,
        mut logs: Merged,
        processes: &[Location],
        mut evidence: Option<&mut Evidence>,
        take: &mut dyn FnMut(&mut [Record]) -> Result<()>,
    ) -> Result<Matched> {
        let (context, making) = (&mut self.context, self.making);
        make_records(context, making != Making::Nothing);
        context.ids = Ids::new(stripe);
        let mut matcher = Matcher::new(evidence.as_deref_mut(), 2 * self.ends.len() / stripe.count);
        let mut pass_on = |context: &mut Context, matcher: &Matcher, least: usize| {
            if context.diagnostics.has_failed() || context.stream.gathered().len() >= least {
                context.diagnostics.check()?;
                take(context.stream.gathered())?;
                // Matching makes no record that owns memory, so none needs to be dropped.
                std::mem::forget(context.stream.gathered().drain(..));
                if making == Making::Stored && matcher.refutes_clocks() {
                    make_records(context, false);
                }
            }
            anyhow::Ok(())
        };
        let takes_long_turns = processes.len() > LOGS_THAT_FIT_THE_CACHE;
        let mut entries = 0;
        let mut ends = &self.ends[..];
        while let Some((now, log)) = logs.first() {
            let process = processes[log];
            while let [end @ (time, ended), later @ ..] = ends
                && *time <= now
                && *end < (now, process)
                && *ended != process
            {
                end_process(context, &mut matcher, *end);
                ends = later;
            }
            entries += 1;
            logs.take_entry(
                log,
                takes_long_turns && entries % LONG_TURN != 0,
                #[inline(always)]
                |entry, position| {
                    context.diagnostics.go_to(position);
                    matcher.take(context, process, entry);
                },
            )?;
            pass_on(context, &matcher, RECORDS_IN_BATCH)?;
        }
        // Most shares have little to do with most processes, and going through all would cost more than their logs.
        while let [end, later @ ..] = ends
            && matcher.awaits_ends()
        {
            end_process(context, &mut matcher, *end);
            ends = later;
            pass_on(context, &matcher, RECORDS_IN_BATCH)?;
        }
        let ended = &self.ends[..self.ends.len() - ends.len()];
        context.diagnostics.at_end();
        while matcher.give_up_next(context) {
            pass_on(context, &matcher, RECORDS_IN_BATCH)?;
        }
        let Conclusion { absences, depends_on_clocks } = matcher.finish(context);
        pass_on(context, &matcher, 1)?;
        evidence.into_iter().for_each(Evidence::end_runs);
        ended.iter().for_each(|&(_, process)| context.locations[process].end = None);
        Ok(Matched { anomalies: std::mem::take(&mut context.diagnostics.anomalies), absences, depends_on_clocks })
    }
}

fn end_process(context: &mut Context, matcher: &mut Matcher, (time, process): (Nanos, Location)) {
    context.locations[process].end = Some(time);
    context.diagnostics.at_end();
    matcher.end_process(context, process);
}

fn make_records(context: &mut Context, makes: bool) {
    context.stream.keeps_records = makes;
    context.topics = if makes { Topics::ALL } else { Topics::NONE };
}
