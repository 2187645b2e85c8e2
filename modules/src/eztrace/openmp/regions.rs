//! Tells which parallel region each of EZTrace's events belongs to.
//!
//! The runtime's events carry an id that concurrent regions can share. Source-level events carry
//! none, and in an instrumented program they surround the runtime's, which then win:
//!
//! ```text
//! source fork   start   enter   source begin … source end   finish   end   source join
//! ```

use crate::threading::{ForkJoin, States, outside_region, region};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_sdk::*;

/// How many open regions are weighed when a worker's is not recorded.
const CANDIDATES: usize = 64;
const PAGE_OFFSET: u64 = 0xfff;

/// A region that the runtime started and that still lacks members.
struct IncompleteTeam {
    id: u32,
    team: u64,
    primary: Location,
    /// A bit for each of the first member numbers.
    taken: u64,
    entered: u32,
}

struct SourceRegion {
    fork: At,
    /// Until it is clear that the runtime will not describe it.
    unconfirmed: Option<Hold>,
    workers: u32,
}

#[derive(Default)]
struct InProcess {
    incomplete: Vec<IncompleteTeam>,
    source_regions: BTreeMap<u64, SourceRegion>,
    regions: FxHashMap<u64, State>,
    /// How many functions have been seen at each offset within a page.
    offsets: FxHashMap<u64, u32>,
}

#[derive(Default)]
struct InThread {
    runtime_forks: Vec<u64>,
    /// `None` where the runtime took over.
    source_forks: Vec<Option<u64>>,
    /// The runtime's team that it has entered, until the source-level begin that repeats it.
    unrepeated: Option<u64>,
    /// For each source-level begin, whether it was such a repeat.
    source_begins: Vec<bool>,
    last_primary: Option<Location>,
}

pub struct Regions {
    pub fork_join: ForkJoin,
    processes: PerLocation<InProcess>,
    threads: PerLocation<InThread>,
    /// Addresses differ between processes, but not their offsets within a page.
    named: FxHashMap<(u64, u32), State>,
    last_team: u64,
}

impl Regions {
    pub fn new(states: &States) -> Self {
        Self {
            fork_join: ForkJoin::new(states),
            processes: Default::default(),
            threads: Default::default(),
            named: Default::default(),
            last_team: 0,
        }
    }

    /// A region is named by the first process of the run to execute it.
    pub fn has_named_any(&self) -> bool {
        !self.named.is_empty()
    }

    /// Regions are numbered in order of first execution, a name that a rerun gives them again.
    fn region_at(&mut self, timeline: &mut dyn Timeline, process: Location, function: u64) -> State {
        let process = self.processes.of(process);
        *process.regions.entry(function).or_insert_with(|| {
            let nth = process.offsets.entry(function & PAGE_OFFSET).or_default();
            *nth += 1;
            let number = self.named.len() + 1;
            *self.named.entry((function & PAGE_OFFSET, *nth)).or_insert_with(|| {
                let name = format!("OpenMP region {}", timeline.symbol(function).unwrap_or(number.to_string()));
                timeline.state(&region(&name).object(&format!("{function:#x}")))
            })
        })
    }

    pub fn start(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let Some([function, _, _, id]) = event.words() else { return timeline.short_event() };
        let region = self.region_at(timeline, event.process, function);
        let process = self.processes.of(event.process);
        let thread = self.threads.of(event.at.location);
        if let Some(fork) = thread.source_forks.last_mut()
            && let Some(team) = *fork
            && let Some(hold) = process.source_regions.get(&team).and_then(|region| region.unconfirmed)
        {
            *fork = None;
            process.source_regions.remove(&team);
            timeline.release(hold);
        }
        self.last_team += 1;
        thread.runtime_forks.push(self.last_team);
        process.incomplete.push(IncompleteTeam {
            id: id as u32,
            team: self.last_team,
            primary: event.at.location,
            taken: 0,
            entered: 0,
        });
        self.fork_join.fork(timeline, event.process, event.at, self.last_team, region);
    }

    pub fn enter(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let Some([id, member, size]) = event.words() else { return timeline.short_event() };
        let id = id as u32;
        let member = member as u32;
        let size = size as u32;
        let here = event.at.location;
        let incomplete = &mut self.processes.of(event.process).incomplete;
        let thread = self.threads.of(here);
        let member_bit = 1u64.checked_shl(member).unwrap_or(0);
        let recent = incomplete.iter().enumerate().rev().take(CANDIDATES * CANDIDATES);
        let fitting = recent.filter(|(_, open)| {
            open.id == id && open.taken & member_bit == 0 && (open.primary == here) == (member == 0)
        });
        let chosen = fitting.min_by_key(|(index, open)| (Some(open.primary) != thread.last_primary, *index));
        let team = match chosen.map(|(index, _)| index) {
            Some(index) => {
                let open = &mut incomplete[index];
                open.taken |= member_bit;
                open.entered += 1;
                thread.last_primary = Some(open.primary).filter(|_| member != 0).or(thread.last_primary);
                if open.entered >= size { incomplete.remove(index).team } else { open.team }
            }
            None => 0,
        };
        thread.unrepeated = Some(team);
        self.fork_join.begin(timeline, event.process, event.at, team, Some(member), size);
    }

    pub fn finish(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.threads.of(event.at.location).unrepeated = None;
        self.fork_join.end(timeline, event.process, event.at);
    }

    pub fn end(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let Some(team) = self.threads.of(event.at.location).runtime_forks.pop() else {
            return outside_region(timeline);
        };
        let incomplete = &mut self.processes.of(event.process).incomplete;
        if let Ok(index) = incomplete.binary_search_by_key(&team, |open| open.team) {
            incomplete.remove(index);
        }
        self.fork_join.join(timeline, event.process, event.at, team);
    }

    pub fn source_fork(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.last_team += 1;
        let region = SourceRegion { fork: event.at, unconfirmed: Some(timeline.hold(event.at)), workers: 0 };
        self.processes.of(event.process).source_regions.insert(self.last_team, region);
        self.threads.of(event.at.location).source_forks.push(Some(self.last_team));
    }

    fn confirm(&mut self, timeline: &mut dyn Timeline, process: Location, team: u64) {
        let Some(open) = self.processes.of(process).source_regions.get_mut(&team) else { return };
        if let Some(hold) = open.unconfirmed.take() {
            let region = timeline.state(&region("OpenMP region"));
            self.fork_join.fork(timeline, process, open.fork, team, region);
            timeline.release(hold);
        }
    }

    pub fn source_begin(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        let here = event.at.location;
        let current = self.fork_join.current_team(here);
        let thread = self.threads.of(here);
        let own_fork = thread.source_forks.last().copied().flatten().filter(|&team| Some(team) != current);
        let repeats = own_fork.is_none() && thread.unrepeated.take().is_some();
        thread.source_begins.push(repeats);
        if repeats {
            return;
        }
        let team = own_fork.unwrap_or_else(|| {
            let open = &mut self.processes.of(event.process).source_regions;
            let rank = |region: &SourceRegion| (Some(region.fork.location) != thread.last_primary, region.workers);
            let ranked = open.iter().rev().take(CANDIDATES).map(|(&team, region)| (rank(region), team));
            let Some((best, team)) = ranked.clone().min() else { return 0 };
            if ranked.filter(|candidate| candidate.0 == best).count() > 1 {
                timeline.anomaly(
                    "guessed_team",
                    "Source-level events do not say which of several open regions a thread joins, so it was put in the oldest.",
                );
            }
            open.entry(team).and_modify(|region| {
                region.workers += 1;
                thread.last_primary = Some(region.fork.location);
            });
            team
        });
        self.confirm(timeline, event.process, team);
        self.fork_join.begin(timeline, event.process, event.at, team, None, 0);
    }

    pub fn source_end(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        match self.threads.of(event.at.location).source_begins.pop() {
            Some(true) => {}
            Some(false) => self.fork_join.end(timeline, event.process, event.at),
            None => outside_region(timeline),
        }
    }

    pub fn source_join(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        match self.threads.of(event.at.location).source_forks.pop() {
            Some(None) => {}
            Some(Some(team)) => {
                self.confirm(timeline, event.process, team);
                self.processes.of(event.process).source_regions.remove(&team);
                self.fork_join.join(timeline, event.process, event.at, team);
            }
            None => outside_region(timeline),
        }
    }

    pub fn end_process(&mut self, timeline: &mut dyn Timeline, process: Location) {
        let open = std::mem::take(self.processes.of(process)).source_regions;
        open.into_values().filter_map(|region| region.unconfirmed).for_each(|hold| timeline.release(hold));
    }
}
