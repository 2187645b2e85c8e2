//! Matches one share of a run's communication from its logs alone.

use super::RunCatalog;
use crate::context::{Context, Ids, Stream, Track};
use crate::matching::clocks::Evidence;
use crate::matching::{Absence, CONTRADICTIONS, Conclusion, Matcher};
use crate::settings::{Member, Settings, Stripe};
use crate::stored::{Merged, Retiming};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracemill_model::{Anomalies, Clock, Record, Wants};
use tracemill_sdk::{Location, Nanos};

/// Among more logs than this, each gives several collectives in one turn. All of those are then open at once.
const LOGS_THAT_FIT_THE_CACHE: usize = 2048;
const LONG_TURN: usize = 8;

/// It knows every location of the run, so a thread keeps one for all its shares.
pub struct LogMatcher<'a> {
    context: Context<'a>,
    /// The end of each process, earliest first.
    ends: Vec<(Nanos, Location)>,
    records_in_batch: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Matched {
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
    /// Other clocks could change more than its times, even if they satisfy all the evidence.
    pub depends_on_clocks: bool,
}

impl Matched {
    /// For when other clocks have been found that satisfy all its evidence.
    pub fn forget_contradictions(&mut self) {
        CONTRADICTIONS.iter().for_each(|anomaly| self.anomalies.forget(anomaly.kind));
    }
}

impl<'a> LogMatcher<'a> {
    /// With no `wants`, it makes no records. Each retiming leads from the scan of a process to its clock here.
    pub fn new(
        run: &RunCatalog,
        members: &'a [Member],
        settings: &'a Settings,
        clocks: &'a [Clock],
        retimings: &[Retiming],
        wants: Option<Wants>,
        records_in_batch: usize,
    ) -> Self {
        let stream = if wants.is_some() { Stream::unordered() } else { Stream::new(None, 0) };
        let mut context = Context::new(members, settings, clocks, wants.unwrap_or_default(), stream, Stripe::WHOLE);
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
        Self { context, ends, records_in_batch }
    }

    /// `processes` has the process of each log. `take` gets batches of records that are in no order.
    pub fn run(
        &mut self,
        stripe: Stripe,
        mut logs: Merged,
        processes: &[Location],
        mut evidence: Option<&mut Evidence>,
        take: &mut dyn FnMut(&mut Vec<Record>) -> Result<()>,
    ) -> Result<Matched> {
        let (context, batch) = (&mut self.context, self.records_in_batch);
        context.ids = Ids::new(stripe);
        let mut matcher = Matcher::new(evidence.as_deref_mut(), 2 * self.ends.len() / stripe.count);
        let mut pass_on = |context: &mut Context, least: usize| {
            context.diagnostics.check()?;
            let records = context.stream.gathered();
            // Matching makes no record that owns memory, so none needs to be dropped.
            if records.len() >= least { take(records).map(|()| std::mem::forget(records.drain(..))) } else { Ok(()) }
        };
        let longest_turn = if processes.len() > LOGS_THAT_FIT_THE_CACHE { LONG_TURN } else { 1 };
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
            let mut turn = Some((now, log));
            let mut taken = 0;
            while let Some(own) = turn {
                logs.take_entry(
                    own,
                    #[inline(always)]
                    |position, entry| {
                        context.diagnostics.go_to(position);
                        matcher.take(context, process, entry);
                    },
                )?;
                taken += 1;
                turn = if taken < longest_turn { logs.turn_out_of_order(log)? } else { None };
            }
            if context.diagnostics.has_failed() || context.stream.gathered().len() >= batch {
                pass_on(context, batch)?;
            }
        }
        // Most shares have little to do with most processes, and going through all would cost more than their logs.
        while let [end, later @ ..] = ends
            && matcher.awaits_ends()
        {
            end_process(context, &mut matcher, *end);
            ends = later;
            pass_on(context, batch)?;
        }
        let ended = &self.ends[..self.ends.len() - ends.len()];
        context.diagnostics.at_end();
        while matcher.give_up_next(context) {
            pass_on(context, batch)?;
        }
        let Conclusion { absences, depends_on_clocks } = matcher.finish(context);
        evidence.into_iter().for_each(Evidence::end_runs);
        pass_on(context, 1)?;
        ended.iter().for_each(|&(_, process)| context.locations[process].end = None);
        Ok(Matched { anomalies: std::mem::take(&mut context.diagnostics.anomalies), absences, depends_on_clocks })
    }
}

fn end_process(context: &mut Context, matcher: &mut Matcher, (time, process): (Nanos, Location)) {
    context.locations[process].end = Some(time);
    context.diagnostics.at_end();
    matcher.end_process(context, process);
}
