//! One pass: the processes take turns, earliest event first, and the lower process on a tie.

use super::dispatch::{Dispatcher, Tape};
use super::progress::Progress;
use super::{Run, Source};
use crate::timeline::{Builder, Outcome, Pass};
use anyhow::Result;
use tracemill_model::ImportTimeline;
use tracemill_model::Tournament;
use tracemill_sdk::{Location, Nanos};

/// Each costs a thread and a few megabytes.
const MOST_PREFETCHED_FILES: usize = 8;

/// Matching needs no exact order between processes, and a longer turn keeps one in the cache.
const SURVEY_TURN: usize = 32;

enum Turn<'a> {
    Coded(Tape<'a>),
    Described { importer: usize, process: usize },
}

impl Run {
    pub fn play<'a>(&'a self, pass: Pass<'a>, activity: &'static str) -> Result<Outcome> {
        let _progress = Progress::show(&self.inputs.pool, activity);
        let (clocks, least) = (pass.clocks, if pass.consumer.is_some() { 0 } else { SURVEY_TURN });
        let mut timeline = Builder::new(&self.members, &self.settings, pass);
        timeline.play(Location(0));
        timeline.anomalies().absorb(self.inputs.damage.clone());
        let prefetches = self.threads > 1 && self.inputs.coded.len() <= MOST_PREFETCHED_FILES;
        let mut dispatcher = Dispatcher::new(&self.modules, prefetches, &mut timeline);

        let described = &self.inputs.described;
        let mut locations: Vec<_> =
            described.iter().map(|importer| vec![Location(0); importer.processes().len()]).collect();
        let (mut turns, mut queue, mut due) = (Vec::new(), Tournament::new(self.members.len()), Vec::new());
        for (index, (source, member)) in self.sources.iter().zip(&self.members).enumerate() {
            let mut first = Some(member.info.first_time);
            turns.push(match *source {
                Source::Coded { ref process, ref dialects } => Turn::Coded(Tape::new(process, dialects, member, index)),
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
            let (location, mut until) = (Location(index as u32), due[index]);
            // Finding the runner-up only pays for a process that has several turns in a row.
            if previous.replace(index) == Some(index) {
                queue.set(index, None);
                let limit =
                    |(time, rival): (Nanos, usize)| clocks[index].invert(time.saturating_sub((rival < index).into()));
                until = until.max(queue.first().map_or(Nanos::MAX, limit));
            }
            timeline.play(location);
            let (next, ending) = match &mut turns[index] {
                Turn::Coded(tape) => {
                    (dispatcher.play(tape, until, least, &mut timeline)?, std::slice::from_ref(&location))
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
}
