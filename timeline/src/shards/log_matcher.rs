//! Matches one share of a run's communication from its logs alone.

use super::RunCatalog;
use crate::context::{Context, Ids, Stream, Track};
use crate::matching::clocks::Evidence;
use crate::matching::{Matched, Matcher};
use crate::settings::{Member, Settings, Stripe};
use crate::stored::{Merged, Retiming};
use anyhow::Result;
use tracemill_model::{Clock, Record, Topics, Wants};
use tracemill_sdk::{Location, Nanos};

/// They stay in the second cache.
const RECORDS_IN_BATCH: usize = 1 << 12;

/// It knows every location of the run, so a thread keeps one for all its shares.
pub struct LogMatcher<'a> {
    context: Context<'a>,
    /// The end of each process, earliest first.
    ends: Vec<(Nanos, Location)>,
    topics: Topics,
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
        topics: Topics,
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
        Self { context, ends, topics }
    }

    /// `processes` has the process of each log. `take` gets batches of records that are in no order.
    pub fn run(
        &mut self,
        stripe: Stripe,
        mut logs: Merged,
        processes: &[Location],
        evidence: Option<&mut Evidence>,
        take: &mut dyn FnMut(&mut [Record]) -> Result<()>,
    ) -> Result<Matched> {
        let context = &mut self.context;
        (context.topics, context.stream.keeps_records) = (self.topics, self.topics != Topics::NONE);
        context.ids = Ids::new(stripe);
        let mut matcher = Matcher::new(evidence, 2 * self.ends.len() / stripe.count);
        let mut pass_on = |context: &mut Context, matcher: &Matcher, least: usize| {
            if context.diagnostics.has_failed() || context.stream.gathered().len() >= least {
                context.diagnostics.check()?;
                take(context.stream.gathered())?;
                // Matching makes no record that owns memory, so none needs to be dropped.
                std::mem::forget(context.stream.gathered().drain(..));
                // Sums of messages can do without the right clocks, but a timeline cannot.
                if context.topics.meet(Topics::STATES) && matcher.refutes_clocks() {
                    (context.topics, context.stream.keeps_records) = (Topics::NONE, false);
                }
            }
            anyhow::Ok(())
        };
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
            logs.take_entry(
                log,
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
        let matched = matcher.finish(context);
        ended.iter().for_each(|&(_, process)| context.locations[process].end = None);
        pass_on(context, &matcher, 1).map(|()| matched)
    }
}

fn end_process(context: &mut Context, matcher: &mut Matcher, (time, process): (Nanos, Location)) {
    context.locations[process].end = Some(time);
    context.diagnostics.at_end();
    matcher.end_process(context, process);
}
