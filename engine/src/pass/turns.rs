//! One pass: the processes take turns, earliest event first, and the lower process on a tie.

use super::dispatch::{Cursor, Dispatched, Dispatcher};
use crate::modules::ModuleSet;
use crate::run::Source;
use anyhow::Result;
use tracemill_model::Importer;
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::MergeQueue;
use tracemill_timeline::{Builder, Outcome, Pass};

enum Turn<'a> {
    Coded(Cursor<'a>),
    /// `process` is a place among those that the importer plays in this pass.
    Described {
        importer: usize,
        process: usize,
    },
}

/// `sources` are those of the whole run. If it `prefetches`, each coded file is read on a thread of its own.
pub fn play(
    pass: Pass,
    sources: &[Source],
    importers: &[&dyn Importer],
    modules: &ModuleSet,
    prefetches: bool,
) -> Result<(Outcome, Dispatched)> {
    let own = pass.division.range(pass.shard);
    let (members, sources, clocks) = (&pass.division.members[own.clone()], &sources[own.clone()], &pass.clocks[own]);
    // The processes of a run that can be divided have nothing to do with each other until they are matched.
    let is_one_by_one = pass.division.shards > 1;
    let mut timeline = Builder::new(pass);
    timeline.play(Location(0));
    let mut dispatcher = Dispatcher::new(modules, prefetches, &mut timeline);

    let mut described = vec![Vec::new(); importers.len()];
    for (source, index) in sources.iter().zip(0..) {
        if let Source::Described { importer, process } = *source {
            described[importer].push((process, Location(index)));
        }
    }
    described.iter_mut().for_each(|processes| processes.sort_unstable());
    let mut turns = Vec::new();
    let mut queue = MergeQueue::new(members.len());
    let mut due = Vec::new();
    for (index, (source, member)) in sources.iter().zip(members).enumerate() {
        let (info, location) = (&member.info, Location(index as u32));
        let mut first = Some(info.first_time);
        turns.push(match *source {
            Source::Coded { process: ref source, ref dialects } => {
                Turn::Coded(Cursor { source, dialects, info, process: location, reading: None })
            }
            Source::Described { importer, process } => {
                if importers[importer].single_stream() {
                    let firsts = described[importer].iter().map(|(_, other)| members[other.index()].info.first_time);
                    first = (process == 0).then(|| firsts.min()).flatten();
                }
                Turn::Described {
                    importer,
                    process: described[importer].partition_point(|&(other, _)| other < process),
                }
            }
        });
        queue.set(index, first.map(|time| clocks[index].apply(time)));
        due.push(if is_one_by_one { Nanos::MAX } else { first.unwrap_or(0) });
    }
    let mut players = Vec::new();
    timeline.hear_module(false);
    for (importer, processes) in described.iter().enumerate() {
        timeline.play(processes.first().map_or(Location(0), |&(_, location)| location));
        players.push(importers[importer].start(processes, &mut timeline)?);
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
        let mut ends_with = &[(0, location)][..];
        let next = match &mut turns[index] {
            Turn::Coded(cursor) => dispatcher.play(cursor, until, &mut timeline)?,
            &mut Turn::Described { importer, process } => {
                timeline.hear_module(false);
                if importers[importer].single_stream() {
                    ends_with = &described[importer];
                } else {
                    timeline.begin_process(location);
                }
                players[importer].play(process, until, &mut timeline)?
            }
        };
        timeline.check()?;
        queue.set(index, next.map(|time| clocks[index].apply(time)));
        match next {
            Some(time) => due[index] = time,
            None => ends_with.iter().for_each(|&(_, process)| timeline.end_process(process)),
        }
        if is_one_by_one && next.is_none() {
            timeline.restart()?;
        }
    }
    players.iter_mut().for_each(|player| player.finish(&mut timeline));
    let dispatched = dispatcher.finish(&mut timeline);
    Ok((timeline.finish()?, dispatched))
}
