//! One pass: the processes take turns, earliest event first, and the lower process on a tie.

use super::dispatch::{Dispatcher, Tape};
use super::progress::Progress;
use super::{Run, Source};
use crate::timeline::{Builder, Outcome, Pass};
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use tracemill_sdk::internal::ImportTimeline;
use tracemill_sdk::{Location, Nanos};

enum Turn<'a> {
    Coded(Tape<'a>),
    Described { importer: usize, process: usize },
}

impl Run {
    pub fn play<'a>(&'a self, pass: Pass<'a>, activity: &'static str) -> Result<Outcome> {
        let _progress = Progress::show(&self.inputs.pool, activity);
        let clocks = pass.clocks;
        let mut timeline = Builder::new(&self.members, &self.settings, pass);
        timeline.play(Location(0));
        timeline.anomalies().absorb(self.inputs.damage.clone());
        let mut dispatcher = Dispatcher::new(&self.modules, &mut timeline);

        let described = &self.inputs.described;
        let mut locations: Vec<_> =
            described.iter().map(|importer| vec![Location(0); importer.processes().len()]).collect();
        let (mut turns, mut queue) = (Vec::new(), BinaryHeap::new());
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
            queue.extend(first.map(|time| Reverse((clocks[index].apply(time), index, time))));
        }
        let mut players = Vec::new();
        for (importer, locations) in described.iter().zip(&locations) {
            timeline.play(locations.first().copied().unwrap_or(Location(0)));
            players.push(importer.start(locations, &mut timeline)?);
        }

        let mut current = queue.pop();
        while let Some(Reverse((_, index, due))) = current {
            let location = Location(index as u32);
            let until = queue.peek().map_or(Nanos::MAX, |&Reverse((time, rival, _))| {
                clocks[index].invert(if rival < index { time.saturating_sub(1) } else { time }).max(due)
            });
            timeline.play(location);
            let (next, ending) = match &mut turns[index] {
                Turn::Coded(tape) => (dispatcher.play(tape, until, &mut timeline)?, std::slice::from_ref(&location)),
                &mut Turn::Described { importer, process } if described[importer].single_stream() => {
                    (players[importer].play(process, until, &mut timeline)?, &locations[importer][..])
                }
                &mut Turn::Described { importer, process } => {
                    timeline.begin_process(location);
                    (players[importer].play(process, until, &mut timeline)?, std::slice::from_ref(&location))
                }
            };
            timeline.check()?;
            current = match next.map(|time| Reverse((clocks[index].apply(time), index, time))) {
                Some(mut entry) => {
                    if let Some(mut rival) = queue.peek_mut().filter(|rival: &PeekMut<_>| **rival > entry) {
                        std::mem::swap(&mut *rival, &mut entry);
                    }
                    Some(entry)
                }
                None => {
                    ending.iter().for_each(|&process| timeline.end_process(process));
                    queue.pop()
                }
            };
        }
        players.iter_mut().for_each(|player| player.finish(&mut timeline));
        dispatcher.finish(&mut timeline);
        timeline.finish()
    }
}
