//! One pass: the processes take turns, earliest event first, and the lower process on a tie.

use super::dispatch::{Cursor, Dispatcher};
use crate::run::{Run, Source};
use anyhow::Result;
use tracemill_model::ImportTimeline;
use tracemill_model::MergeQueue;
use tracemill_sdk::{Location, Nanos};
use tracemill_timeline::{Builder, Outcome, Pass};

/// Each costs a thread and a few megabytes.
const MOST_PREFETCHED_FILES: usize = 8;

/// The fewest events in a turn of a survey. Matching needs no exact order between processes, and a longer turn keeps one in the cache.
const SURVEY_TURN: usize = 32;

enum Turn<'a> {
    Coded(Cursor<'a>),
    Described { importer: usize, process: usize },
}

pub fn play<'a>(run: &'a Run, pass: Pass<'a>) -> Result<Outcome> {
    let clocks = pass.clocks;
    let needs_time_order = pass.consumer.is_some() || run.modules.entries.iter().any(|module| module.needs_time_order);
    let least = if needs_time_order { 0 } else { SURVEY_TURN };
    let mut timeline = Builder::new(&run.members, &run.options.timeline, pass);
    timeline.play(Location(0));
    timeline.anomalies().absorb(run.inputs.damage.clone());
    let prefetches = run.options.threads() > 1 && run.inputs.coded.len() <= MOST_PREFETCHED_FILES;
    let mut dispatcher = Dispatcher::new(&run.modules, prefetches, &mut timeline);

    let described = &run.inputs.described;
    let mut locations: Vec<_> =
        described.iter().map(|importer| vec![Location(0); importer.processes().len()]).collect();
    let mut turns = Vec::new();
    let mut queue = MergeQueue::new(run.members.len());
    let mut due = Vec::new();
    for (index, (source, member)) in run.sources.iter().zip(&run.members).enumerate() {
        let mut first = Some(member.info.first_time);
        turns.push(match *source {
            Source::Coded { ref process, ref dialects } => Turn::Coded(Cursor::new(process, dialects, member, index)),
            Source::Described { importer, process } => {
                locations[importer][process] = Location(index as u32);
                if described[importer].single_stream() {
                    let firsts = described[importer].processes().iter().map(|info| info.first_time);
                    first = (process == 0).then(|| firsts.min()).flatten();
                }
                Turn::Described { importer, process }
            }
        });
        queue.set(index, first.map(|time| clocks[index].apply(time)));
        due.push(first.unwrap_or(0));
    }
    let mut players = Vec::new();
    for (importer, locations) in described.iter().zip(&locations) {
        timeline.play(locations.first().copied().unwrap_or(Location(0)));
        players.push(importer.start(locations, &mut timeline)?);
    }

    let mut previous = None;
    while let Some((_, index)) = queue.first() {
        let location = Location(index as u32);
        let mut until = due[index];
        // Finding the runner-up only pays for a process that has several turns in a row.
        if previous.replace(index) == Some(index) {
            queue.set(index, None);
            let limit =
                |(time, rival): (Nanos, usize)| clocks[index].invert(time.saturating_sub((rival < index).into()));
            until = until.max(queue.first().map_or(Nanos::MAX, limit));
        }
        timeline.play(location);
        let (next, ending) = match &mut turns[index] {
            Turn::Coded(cursor) => {
                (dispatcher.play(cursor, until, least, &mut timeline)?, std::slice::from_ref(&location))
            }
            &mut Turn::Described { importer, process } if described[importer].single_stream() => {
                (players[importer].play(process, until, &mut timeline)?, &locations[importer][..])
            }
            &mut Turn::Described { importer, process } => {
                timeline.begin_process(location);
                (players[importer].play(process, until, &mut timeline)?, std::slice::from_ref(&location))
            }
        };
        timeline.check()?;
        queue.set(index, next.map(|time| clocks[index].apply(time)));
        match next {
            Some(time) => due[index] = time,
            None => ending.iter().for_each(|&process| timeline.end_process(process)),
        }
    }
    players.iter_mut().for_each(|player| player.finish(&mut timeline));
    dispatcher.finish(&mut timeline);
    timeline.finish()
}
