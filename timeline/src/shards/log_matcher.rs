//! Matches one share of a run's communication from its logs alone.

use super::RunCatalog;
use crate::builder::Logged;
use crate::context::{Context, Ids, Stream, Track};
use crate::matching::{Absence, ConstraintSink, Matcher, NeverMatched};
use crate::process::communication::EntrySink;
use crate::settings::{Member, Settings, Stripe};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracemill_model::{Anomalies, Clock, Record, Wants};
use tracemill_sdk::{Location, Nanos};

const RECORDS_IN_BATCH: usize = 1 << 15;

/// Takes an entry of a process, with a time before which no process has any left.
pub type AddEntry<'a> = dyn FnMut(Nanos, Location, &Logged) -> Result<()> + 'a;

/// It knows every location of the run, so a thread keeps one for all its shares.
pub struct LogMatcher<'a> {
    context: Context<'a>,
    /// The end of each process, earliest first.
    ends: Vec<(Nanos, Location)>,
}

#[derive(Serialize, Deserialize)]
pub struct Matched {
    pub anomalies: Anomalies,
    pub absences: Vec<Absence>,
}

impl<'a> LogMatcher<'a> {
    /// With no `wants`, it makes no records.
    pub fn new(
        run: &RunCatalog,
        members: &'a [Member],
        settings: &'a Settings,
        clocks: &'a [Clock],
        wants: Option<Wants>,
    ) -> Self {
        let stream = if wants.is_some() { Stream::unordered() } else { Stream::new(None, 0, Stripe::WHOLE) };
        let mut context = Context::new(members, settings, clocks, wants.unwrap_or_default(), stream, Stripe::WHOLE);
        context.declared.catalog.communicators = run.catalog.communicators.clone();
        context.diagnostics.files = run.files.clone();
        let mut ends = Vec::new();
        for (info, life) in run.catalog.locations.iter().zip(&run.lives) {
            let process = info.process_location;
            let mut track = Track::new(process, 0, 0);
            [track.begin, track.end] = life.map(|time| Some(clocks[process.index()].apply(time?)));
            if info.parent.is_none() {
                ends.push((track.end.take().unwrap_or(Nanos::MAX), process));
            }
            context.locations.add(track);
        }
        ends.sort_unstable();
        Self { context, ends }
    }

    /// `play` adds the translated entries in order of time. `take` gets batches of records that are in no order.
    pub fn run(
        &mut self,
        stripe: Stripe,
        constraints: Option<&mut dyn ConstraintSink>,
        play: impl FnOnce(&mut AddEntry) -> Result<()>,
        mut take: impl FnMut(&mut Vec<Record>) -> Result<()>,
    ) -> Result<Matched> {
        let context = &mut self.context;
        context.ids = Ids::new(stripe);
        let never_matched = NeverMatched::default();
        let constraints = constraints.map(|sink| sink as &mut dyn ConstraintSink);
        let mut matcher = Matcher::new(constraints, &never_matched, self.ends.len() / stripe.count);
        let mut pass_on = |context: &mut Context, least: usize| {
            context.diagnostics.check()?;
            let records = context.stream.gathered();
            if records.len() >= least { take(records).map(|()| records.clear()) } else { Ok(()) }
        };
        let mut ends = self.ends.iter().copied().peekable();
        play(&mut |now, process, &Logged { position, ref entry, .. }| {
            while let Some(end) = ends.next_if(|&end| end < (now, process) && end.1 != process) {
                end_process(context, &mut matcher, end);
            }
            context.diagnostics.go_to(position);
            matcher.take(context, process, *entry);
            pass_on(context, RECORDS_IN_BATCH)
        })?;
        // Most shares have little to do with most processes, and going through all would cost more than their logs.
        while let Some(end) = ends.next_if(|_| matcher.awaits_ends()) {
            end_process(context, &mut matcher, end);
            pass_on(context, RECORDS_IN_BATCH)?;
        }
        let ended = &self.ends[..self.ends.len() - ends.len()];
        context.diagnostics.at_end();
        while matcher.give_up_next(context) {
            pass_on(context, RECORDS_IN_BATCH)?;
        }
        let (_, absences) = matcher.finish(context);
        pass_on(context, 1)?;
        ended.iter().for_each(|&(_, process)| context.locations[process].end = None);
        Ok(Matched { anomalies: std::mem::take(&mut context.diagnostics.anomalies), absences })
    }
}

fn end_process(context: &mut Context, matcher: &mut Matcher, (time, process): (Nanos, Location)) {
    context.locations[process].end = Some(time);
    context.diagnostics.at_end();
    matcher.end_process(context, process);
}
