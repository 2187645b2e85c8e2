//! The critical path: from the end of the run backwards, moving to the culprit at every wait.

use super::accounts::{AccountId, NOBODY};
use super::blame::{is_between_commands, names_on};
use super::history::{Change, History};
use super::result::{CriticalTime, Segment, Who};
use super::sets::SetId;
use super::{Findings, Role, Trail, rank_of};
use crate::tally::share;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use tracemill_model::*;
use tracemill_sdk::*;

/// Past this many, short stretches of the path are merged with their neighbours.
const MOST_SEGMENTS: usize = 8192;

#[derive(Default)]
pub struct CriticalPath {
    /// By account.
    times: Vec<Nanos>,
    /// The part of each that is waiting with no culprit to move to. It is no work to spread.
    stuck: Vec<Nanos>,
    /// The latest first.
    segments: Vec<(Location, Range<Nanos>)>,
    shortest_segment: Nanos,
}

/// What is summed for one call path.
#[derive(Default)]
struct OnPath {
    time: Nanos,
    /// That time less its waiting.
    active: Nanos,
    /// All the workers' time in the call path, on the critical path or not.
    busy: u128,
}

/// Its place in the order of locations, and the location. An unknown culprit comes after all others.
type Member = (u32, Option<Location>);

/// The members of a set with how often each is in it. Most sets have one, kept apart.
#[derive(Default)]
struct Members {
    first: Option<Member>,
    others: BTreeMap<Member, u32>,
}

impl Members {
    fn lowest(&self) -> Option<Member> {
        self.first.into_iter().chain(self.others.keys().next().copied()).min()
    }

    fn change(&mut self, member: Member, enters: bool) {
        match self.first {
            None if enters => self.first = Some(member),
            _ if enters => *self.others.entry(member).or_default() += 1,
            Some(first) if first == member => self.first = None,
            _ if *self.others.entry(member).and_modify(|count| *count -= 1).or_default() == 0 => {
                _ = self.others.remove(&member)
            }
            _ => {}
        }
    }
}

/// The run, as it is wound back.
struct RunState<'a> {
    catalog: &'a Catalog,
    findings: &'a Findings,
    /// By location.
    states: Vec<(AccountId, Option<SetId>)>,
    sets: Vec<Members>,
    current: Option<Location>,
}

impl RunState<'_> {
    fn lives(&self, location: Location) -> bool {
        self.states[location.index()].0 != NOBODY
    }

    fn creator(&self, thread: Location) -> Option<Location> {
        let info = &self.catalog[thread];
        let tracks = &self.findings.tracks;
        let first_of_process =
            || tracks[tracks.partition_point(|other| self.catalog[other.location].process < info.process)..].first();
        let fallback = || {
            first_of_process().map(|first| first.location).filter(|&first| self.catalog[first].process == info.process)
        };
        let creator = info.creator.or(self.findings.creators.get(thread.index()).copied().flatten());
        creator.filter(|&creator| self.lives(creator)).or_else(fallback).filter(|&creator| self.lives(creator))
    }

    /// Moves to whoever is on the path now, and returns the account that it is in and whether it still waits.
    #[inline]
    fn step(&mut self) -> Option<(AccountId, bool)> {
        let start =
            self.current.and_then(|current| if self.lives(current) { Some(current) } else { self.creator(current) });
        self.current = start;
        let mut here = start?;
        let mut checkpoint = start?;
        for hops in 1usize.. {
            let (account, set) = self.states[here.index()];
            let culprit = set.and_then(|set| self.sets.get(set as usize)?.lowest());
            match culprit {
                Some((_, Some(next))) if self.lives(next) => here = next,
                _ => {
                    self.current = Some(here);
                    return Some((account, culprit.is_some()));
                }
            }
            if here == checkpoint {
                break;
            } else if hops.is_power_of_two() {
                checkpoint = here;
            }
        }
        // A cycle: the time counts as the wait of where the path was.
        Some((self.states[start?.index()].0, true))
    }
}

pub fn follow(
    catalog: &Catalog,
    findings: &Findings,
    history: History,
    mut trail: Option<&mut Trail>,
) -> io::Result<CriticalPath> {
    let zeros = vec![0; findings.accounts.all.len()];
    let mut path = CriticalPath { times: zeros.clone(), stuck: zeros, ..CriticalPath::default() };
    let Some(last) = findings.essential(catalog).min_by_key(|track| Reverse(track.needed_until)) else {
        return Ok(path);
    };
    let mut in_order: Vec<u32> = (0..catalog.locations.len() as u32).collect();
    in_order.sort_by_key(|&location| rank_of(catalog, Location(location)));
    let mut positions = vec![0; in_order.len()];
    in_order.into_iter().zip(0..).for_each(|(location, position)| positions[location as usize] = position);

    let mut state = RunState {
        catalog,
        findings,
        states: vec![(NOBODY, None); positions.len()],
        sets: Vec::new(),
        current: Some(last.location),
    };
    let mut later = last.needed_until;
    // The earliest stretch so far, which may still grow. A trail gets each whole, however many there are.
    let mut open: Option<(Location, Range<Nanos>)> = None;
    let mut go_back = |state: &mut RunState, time: Nanos| {
        if time < later {
            if let Some((account, waits)) = state.step() {
                path.stuck[account as usize] += if waits { later - time } else { 0 };
                path.add(findings, account, time..later);
                if let Some((trail, (location, _))) = trail.as_mut().zip(findings.accounts.all[account as usize].owner)
                {
                    let ended = open.take_if(|(owner, stretch)| *owner != location || stretch.start != later);
                    ended.into_iter().for_each(|stretch| trail.critical_path.push(stretch));
                    open.get_or_insert((location, time..later)).1.start = time;
                }
            }
            later = time;
        }
    };
    history.rewind(|time, change| {
        go_back(&mut state, time);
        match change {
            Change::Location { location, account, set } => state.states[location as usize] = (account, set),
            Change::Member { joins, set, member } => {
                let position = member.map_or(u32::MAX, |member| positions[member.index()]);
                slot(&mut state.sets, set as usize).change((position, member), !joins);
            }
        }
    })?;
    go_back(&mut state, findings.window.start);
    if let Some((trail, first)) = trail.zip(open) {
        trail.critical_path.push(first);
    }
    Ok(path)
}

impl CriticalPath {
    #[inline]
    fn add(&mut self, findings: &Findings, account: AccountId, stretch: Range<Nanos>) {
        self.times[account as usize] += stretch.end - stretch.start;
        let Some((location, _)) = findings.accounts.all[account as usize].owner else { return };
        self.extend(location, stretch);
        if self.segments.len() > MOST_SEGMENTS && self.shortest_segment == 0 {
            self.shortest_segment = (findings.window.end - findings.window.start) / MOST_SEGMENTS as u64 + 1;
            std::mem::take(&mut self.segments)
                .into_iter()
                .for_each(|(location, stretch)| self.extend(location, stretch));
        }
    }

    #[inline]
    fn extend(&mut self, location: Location, stretch: Range<Nanos>) {
        match self.segments.last_mut() {
            Some((owner, last)) if *owner == location || last.end - last.start < self.shortest_segment => {
                if stretch.end - stretch.start > last.end - last.start {
                    *owner = location;
                }
                last.start = stretch.start;
            }
            _ => self.segments.push((location, stretch)),
        }
    }

    pub fn profile(&self, catalog: &Catalog, findings: &Findings) -> Vec<CriticalTime> {
        let mut counts = findings.having(|role| findings.does_the_work(role) || !findings.crews.is_empty());
        let mut paths = BTreeMap::<(PathId, bool), (CallPath, OnPath)>::new();
        for ((account, &time), &stuck) in findings.accounts.all.iter().zip(&self.times).zip(&self.stuck) {
            let Some((location, path)) = account.owner else { continue };
            let named = || (names_on(catalog, location, path), OnPath::default());
            let (_, sums) = paths.entry((path, is_between_commands(catalog, location, path))).or_insert_with(named);
            sums.active += time - stuck;
            sums.time += time;
            sums.busy += if *counts.of(location) { u128::from(account.useful + account.overhead) } else { 0 };
        }
        let length = self.times.iter().sum();
        let threads = u128::from(findings.worker_count(Role::is_measured).max(1));
        let mut profile = Vec::new();
        for (path, OnPath { time, active, busy }) in paths.into_values().filter(|(_, sums)| sums.time > 0) {
            let imbalance = (((u128::from(active) * threads).saturating_sub(busy) + threads / 2) / threads) as Nanos;
            profile.push(CriticalTime { path, time, imbalance, share: share(time, length) });
        }
        profile.sort_by(|a, b| b.time.cmp(&a.time).then_with(|| a.path.cmp(&b.path)));
        profile
    }

    pub fn segments(self, catalog: &Catalog) -> Vec<Segment> {
        self.segments
            .into_iter()
            .rev()
            .map(|(location, time)| Segment { who: Who::new(catalog, location), time })
            .collect()
    }
}
