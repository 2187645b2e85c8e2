//! The rows of the timeline: which locations share one, and which get one when there are too many.
//!
//! ```text
//! cc1, 5 processes   [ 3 ][ 5      ][ 9 ]       Short-lived threads of one name are folded into as many rows as
//! cc1, 4 processes     [ 4    ][ 6 ][ 8 ]       were alive at once.
//! ```

use super::labels::Totals;
use super::overview::Overview;
use super::shortened;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;
use tracemill_analysis::explain::Explanation;
use tracemill_formats::shared::units::counted;
use tracemill_model::{Catalog, slot};
use tracemill_sdk::{Location, LocationKind, Nanos, PerLocation};

/// What lives for less than this part of the run is short-lived, and is folded if it has so many of its kind.
const SHORT_LIFE: u64 = 4;
const FEWEST_FOLDED: usize = 8;

pub struct Member {
    pub location: Location,
    life: Range<Nanos>,
}

pub struct Row {
    /// At least one. No two of them are alive at once.
    pub members: Vec<Member>,
    pub name: String,
    /// What it stands under.
    process: String,
}

impl Row {
    /// `RowNames` in `page/data.js`.
    pub fn names(&self, catalog: &Catalog) -> Value {
        let folded = self.members.iter().filter(|_| self.members.len() > 1);
        let members = folded.map(|member| json!([name_of(catalog, member.location), member.life.start]));
        json!({"name": self.name, "process": self.process, "members": Value::from_iter(members)})
    }
}

/// With the name of its process's command: `process 3 (cc1) thread 0`.
pub fn name_of(catalog: &Catalog, location: Location) -> String {
    let info = &catalog[location];
    let process = &catalog[info.process_location].name;
    let numbered = process.split(" (").next().unwrap_or(process);
    match info.name.strip_prefix(numbered).filter(|_| info.parent.is_some()) {
        Some(own) => shortened(&format!("{process}{own}")),
        None => shortened(&info.name),
    }
}

pub fn places<'a>(rows: impl IntoIterator<Item = &'a Row>) -> FxHashMap<Location, usize> {
    rows.into_iter()
        .zip(0..)
        .flat_map(|(row, place)| row.members.iter().map(move |member| (member.location, place)))
        .collect()
}

/// Those that may share rows have the same of this.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kin {
    /// `None` where whole processes are short-lived.
    process: Option<Location>,
    /// The command, or the thread's name without its number.
    label: String,
}

/// Each goes to the row that has been free the longest.
fn fold(catalog: &Catalog, kin: &Kin, mut members: Vec<Member>) -> Vec<Row> {
    members.sort_by_key(|member| member.life.start);
    let mut tracks = Vec::<Vec<Member>>::new();
    let mut free_from = BinaryHeap::<Reverse<(Nanos, usize)>>::new();
    for member in members {
        let is_free = free_from.peek().is_some_and(|&Reverse((end, _))| end < member.life.start);
        let track = if is_free && let Some(Reverse((_, track))) = free_from.pop() { track } else { tracks.len() };
        free_from.push(Reverse((member.life.end, track)));
        slot(&mut tracks, track).push(member);
    }
    let row = |members: Vec<Member>| {
        let count = counted(members.len() as u64, "thread", "threads");
        let process = kin.process.map_or("short-lived processes".into(), |process| name_of(catalog, process));
        let name = match &*kin.label {
            _ if members.len() == 1 => name_of(catalog, members[0].location),
            "" => format!("{count} in turn"),
            label => shortened(&format!("{label}: {count} in turn")),
        };
        Row { members, name, process }
    };
    tracks.into_iter().map(row).collect()
}

/// Every location with something to draw, by process. Those that are `wanted` keep rows of their own.
pub fn all(
    overview: &Overview,
    catalog: &Catalog,
    lives: &mut PerLocation<Range<Nanos>>,
    window: &Range<Nanos>,
    wanted: &[Location],
) -> Vec<Row> {
    let keys = overview.marks.lists.keys().chain(overview.levels.lists.keys()).chain(overview.arrows.lists.keys());
    let targets = overview.arrows.lists.values().flatten().map(|arrow| arrow.to);
    let with_counters = FxHashSet::from_iter(overview.levels.lists.keys().map(|key| key.0));
    let is_short = |life: &Range<Nanos>| life.end - life.start < (window.end - window.start) / SHORT_LIFE;
    let mut by_kin = BTreeMap::<Option<Kin>, Vec<Member>>::new();
    for location in keys.map(|key| key.0).chain(targets).collect::<BTreeSet<_>>() {
        let info = &catalog[location];
        let process = &catalog[info.process_location];
        let life = lives.of(location).clone();
        let may_share =
            info.kind == LocationKind::Thread && !wanted.contains(&location) && !with_counters.contains(&location);
        let kin = (may_share && is_short(&life)).then(|| {
            match is_short(lives.of(info.process_location)) && !process.is_rank {
                true => Kin { process: None, label: process.label.split(' ').next().unwrap_or_default().into() },
                false => Kin {
                    process: Some(info.process_location),
                    label: info.label.trim_end_matches(|last: char| !last.is_alphabetic()).into(),
                },
            }
        });
        by_kin.entry(kin).or_default().push(Member { location, life });
    }
    let mut rows = Vec::new();
    for (kin, members) in by_kin {
        match kin.filter(|_| members.len() >= FEWEST_FOLDED) {
            Some(kin) => rows.extend(fold(catalog, &kin, members).into_iter().map(|row| (kin.process.is_none(), row))),
            None => rows.extend(members.into_iter().map(|member| {
                let process = name_of(catalog, catalog[member.location].process_location);
                (false, Row { name: name_of(catalog, member.location), process, members: vec![member] })
            })),
        }
    }
    // Short-lived processes come last, and stay by name.
    rows.sort_by_key(|&(is_last, ref row)| {
        let first = row.members[0].location;
        (is_last, (!is_last).then_some((catalog[first].process, catalog[first].kind, catalog[first].number, first)))
    });
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Half the rows go to those that stand out, and the rest are spread evenly.
pub fn choose<'a>(
    all: &[&'a Row],
    most: usize,
    overview: &Overview,
    totals: &Totals,
    explanation: &Explanation,
    wanted: &[Location],
) -> Vec<&'a Row> {
    if all.len() <= most {
        return all.into();
    }
    let places = places(all.iter().copied());
    let place_of = |location: Location| places.get(&location).copied();
    let culprits = explanation.blame.iter().filter_map(|blame| Some(blame.culprit.as_ref()?.who.location));
    let culprits = Vec::from_iter(wanted.iter().copied().chain(culprits).filter_map(place_of));
    let busiest = Vec::from_iter(explanation.threads.iter().filter_map(|thread| place_of(thread.who.location)));
    let idlest = busiest.iter().rev().copied().collect();
    let mut by_rarity = BTreeMap::new();
    for (&(location, _), marks) in &overview.marks.lists {
        for mark in marks {
            let first = by_rarity.entry((totals.counts[mark.label.index()], mark.label)).or_insert(location);
            *first = location.min(*first);
        }
    }
    let mut chosen = BTreeSet::new();
    for candidates in [culprits, busiest, idlest, by_rarity.into_values().filter_map(place_of).collect()] {
        candidates.into_iter().filter(|&place| chosen.insert(place)).take(most / 8).for_each(drop);
    }
    let rest = most - chosen.len();
    let others = Vec::from_iter((0..all.len()).filter(|place| !chosen.contains(place)));
    chosen.extend((0..rest).map(|index| others[index * others.len() / rest]));
    chosen.into_iter().map(|place| all[place]).collect()
}
