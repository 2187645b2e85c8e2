//! How a recording's processes descend from each other, and what each is called.

use std::collections::{HashMap, HashSet};
use std::io;

use tracemill_codes::{self as codes, process};

use super::opening::Opening;
use super::parts::Part;
use super::whole::MOST_PROCESSES;
use crate::shared::launchers;

/// A command's file is named if it works this many times as long as that command's median, and for this share of the run.
const OUTLIER: u64 = 2;
const OUTLIERS_SHARE: f64 = 0.05;

/// Links each part to the one that it goes on from after `exec`, and dates each process from its birth.
pub fn settle(parts: &mut Vec<Part>) -> io::Result<()> {
    let earliest = parts.first().map_or(0, |first| first.started);
    let mut unfinished = HashMap::<u64, usize>::new();
    let mut is_wrapper = vec![false; parts.len()];
    for index in 0..parts.len() {
        let former = unfinished.remove(&parts[index].pid).filter(|_| !parts[index].is_forked);
        match former {
            // One such as `env` has done nothing but run the next program, which takes its place.
            Some(former) if parts[former].is_bystander && !parts[former].has_links => {
                is_wrapper[former] = true;
                parts[index].follows_exec = parts[former].follows_exec;
                let started = parts[former].started;
                parts[index].start_at(started)?;
            }
            Some(former) => {
                parts[former].ends_in_exec = true;
                parts[index].follows_exec = true;
            }
            // The kernel and the loader have worked for it since its birth.
            None => {
                let started = parts[index].started.saturating_sub(parts[index].earlier_time);
                parts[index].start_at(started.max(earliest))?;
            }
        }
        if !parts[index].exited {
            unfinished.insert(parts[index].pid, index);
        }
    }
    let mut is_wrapper = is_wrapper.into_iter();
    parts.retain(|_| is_wrapper.next() != Some(true));
    parts.sort_by_key(|part| part.started);
    Ok(())
}

/// Where a file cannot hold all processes, the latest of those that did next to nothing go first. Gives how many went so.
pub fn make_room(parts: &mut Vec<Part>) -> usize {
    let bystanders = parts.iter().filter(|part| part.is_bystander).count();
    let left_out = parts.len().saturating_sub(MOST_PROCESSES).min(bystanders);
    let mut seen = 0;
    parts.retain(|part| {
        seen += usize::from(part.is_bystander);
        !part.is_bystander || seen <= bystanders - left_out
    });
    left_out
}

pub struct Commands<'a> {
    /// The only program that did any work, perhaps in forked children too. Its call paths need no name before them.
    sole: Option<&'a str>,
    medians: HashMap<&'a str, u64>,
    /// The ids and commands of those that start their like, as Python starts its workers. They are no step of a build.
    parents_of_their_like: HashSet<(u64, &'a str)>,
    run_length: u64,
    cores: u64,
}

impl<'a> Commands<'a> {
    pub fn of(parts: &'a [Part], end: u64) -> Self {
        let busy = Vec::from_iter(parts.iter().filter(|part| !part.is_bystander));
        let first = busy.first().copied().or(parts.first());
        let is_its_child = |part: &&Part| part.is_forked && first.is_some_and(|first| first.command == part.command);
        let mut times = HashMap::<&str, Vec<u64>>::new();
        for part in parts {
            times.entry(&part.command).or_default().push(part.cpu_time);
        }
        let median = |mut times: Vec<u64>| {
            let middle = (times.len() - 1) / 2;
            *times.select_nth_unstable(middle).1
        };
        let mut commands = Self {
            sole: None,
            medians: times.into_iter().map(|(command, times)| (command, median(times))).collect(),
            parents_of_their_like: parts.iter().map(|part| (part.parent, part.command.as_str())).collect(),
            run_length: end.saturating_sub(parts.first().map_or(0, |first| first.started)),
            cores: std::thread::available_parallelism().map_or(0, |cores| cores.get() as u64),
        };
        // One that stands out is named, so the others of its command must be too.
        let sole = first.filter(|first| busy.iter().skip(1).all(is_its_child) && commands.file_of(first).is_empty());
        commands.sole = sole.map(|first| first.command.as_str());
        commands
    }

    /// What tells a process from the others of its command, if it takes far longer than they do.
    fn file_of<'p>(&self, part: &'p Part) -> &'p str {
        let stands_out = part.cpu_time >= OUTLIER * self.medians[part.command.as_str()]
            && part.cpu_time as f64 >= OUTLIERS_SHARE * self.run_length as f64
            && !self.parents_of_their_like.contains(&(part.pid, part.command.as_str()));
        if stands_out && !part.is_forked && part.rank.is_none() { part.first_file.as_str() } else { "" }
    }

    pub fn define(&self, opening: &mut Opening, part: &Part) {
        let file = self.file_of(part);
        let is_sole = self.sole == Some(&part.command) && file.is_empty();
        let bits = [
            (process::FOLLOWS_EXEC, part.follows_exec),
            (process::ENDS_IN_EXEC, part.ends_in_exec),
            (process::LAUNCHES_RANKS, launchers::role(part.command.as_bytes()).is_some()),
            (process::IS_SAMPLED, part.is_sampled),
            (process::NAMES_ITS_PATHS, !is_sole && part.rank.is_none()),
        ];
        let bits = bits.into_iter().filter(|&(_, holds)| holds).map(|(bit, _)| bit).sum();
        let mut payload = [part.parent, self.cores, bits].map(u64::to_le_bytes).concat();
        for text in [part.command.as_str(), file] {
            payload.extend(text.bytes().chain([0]));
        }
        opening.packed(codes::PROCESS, &payload);
    }
}
