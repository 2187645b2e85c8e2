//! What changed between some runs and some later ones.

mod addresses;
mod change;
mod gate;
mod length;
mod noise;
mod profile;
mod text;

pub use change::Change;
pub use gate::{Gate, Judgement};
pub use profile::{KINDS, Profile};
pub use text::write;

use addresses::Addresses;
use anyhow::{Result, bail};
use length::Part;
use profile::{Amount, CAUSE, FUNCTION, Kind, STATE, Times};
use std::collections::{BTreeMap, BTreeSet};
use tracemill_model::OptionError;
use tracemill_model::function_names::without_parameters;
use tracemill_sdk::{Nanos, Table, row};

/// How often noise alone may make the run seem slower, and how often any of the parts that count.
const FALSE_ALARMS: f64 = 0.01;

struct Runs<'a> {
    /// Old, then new. Neither is empty.
    sides: [&'a [Profile]; 2],
}

impl<'a> Runs<'a> {
    fn all(&self) -> impl Iterator<Item = &'a Profile> + use<'a> {
        self.sides.into_iter().flatten()
    }

    fn all_have(&self, kind: &str) -> bool {
        self.all().all(|run| run.times_of(kind).is_some())
    }

    /// Everything of one kind, unless a run lacks its table.
    fn changes(&self, kind: &Kind, addresses: &Addresses) -> Option<Vec<Change>> {
        let runs: Vec<&Times> = self.all().map(|run| run.times_of(kind.name)).collect::<Option<_>>()?;
        let mut by_name = BTreeMap::<Vec<String>, (Vec<Option<Amount>>, bool)>::new();
        for (run, times) in runs.iter().enumerate() {
            for entry in &times.entries {
                let names = entry.names.iter().map(|name| addresses.removed_from(name, run)).collect();
                let (amounts, is_waiting) = by_name.entry(names).or_insert_with(|| (vec![None; runs.len()], false));
                amounts[run].get_or_insert_default().add(entry.amount);
                *is_waiting |= entry.is_waiting;
            }
        }
        let old_runs = self.sides[0].len();
        let [old_available, new_available] = [&runs[..old_runs], &runs[old_runs..]]
            .map(|side| (side.iter().map(|times| times.available).sum::<f64>() / side.len() as f64).max(1.0));
        let changes = by_name.into_iter().map(|(names, (amounts, is_waiting))| {
            let mut change = Change::new(kind.name, names, amounts.split_at(old_runs).into());
            change.run_share = change.difference() as f64 / old_available;
            change.new_share = change.times()[1].unwrap_or(0) as f64 / new_available;
            change.is_waiting = is_waiting;
            change
        });
        Some(changes.collect())
    }

    fn duration(&self) -> Change {
        let amount = |run: &Profile| Some(Amount { time: run.duration, count: None });
        let [old, new] = self.sides.map(|side| Vec::from_iter(side.iter().map(amount)));
        let mut run = Change::new("the", vec!["run".into()], [&old, &new]);
        run.new_share = 1.0;
        run.tolerated_chance = FALSE_ALARMS;
        run
    }
}

pub struct Comparison {
    run: Change,
    /// The largest first, with those that stayed the same.
    changes: Vec<Change>,
    length: Vec<Part>,
    gate: Gate,
}

impl Comparison {
    /// Neither side may be empty. It fails if a glob of the gate matches nothing.
    pub fn new(old: &[Profile], new: &[Profile], gate: Gate) -> Result<Self> {
        let runs = Runs { sides: [old, new] };
        let addresses = Addresses::of(&Vec::from_iter(runs.all()));
        let mut changes = Vec::from_iter(KINDS.iter().filter_map(|kind| runs.changes(kind, &addresses)).flatten());
        let run = runs.duration();
        let length = length::parts(&runs, &run, &changes, gate.floor);
        drop_functions_that_are_states(&mut changes);
        gate::mark_moved_time(&mut changes);
        for glob in &gate.chosen {
            if !changes.iter().chain([&run]).any(|change| gate::matches(glob, change)) {
                bail!(OptionError(format!("--gate {glob} matches nothing in any of the runs")));
            }
        }
        let counted = changes.iter().filter(|change| gate.counts(change)).count().max(1);
        changes.iter_mut().for_each(|change| change.tolerated_chance = FALSE_ALARMS / counted as f64);
        changes.sort_by(|a, b| b.run_share.abs().total_cmp(&a.run_share.abs()));
        Ok(Self { run, changes, length, gate })
    }

    /// What counts and is over this ratio, the run first.
    pub fn over(&self, limit: f64) -> impl Iterator<Item = (&Change, Judgement)> {
        let all = std::iter::once(&self.run).chain(&self.changes);
        all.filter_map(move |change| Some((change, self.gate.judge(change, limit)?)))
    }

    /// What is worth listing: either the causes, or all else.
    fn listed(&self, causes: bool) -> impl Iterator<Item = &Change> {
        let changed =
            self.changes.iter().filter(|change| change.status() != "same" && !self.gate.is_below_floor(change));
        changed.filter(move |change| (change.kind == CAUSE) == causes)
    }

    /// `duration`, `changes`, `cause_changes` and `length`.
    pub fn tables(&self) -> [Table; 4] {
        let columns = [&Change::COLUMNS[..], &Change::NOISE_COLUMNS, &["old_runs", "new_runs"]].concat();
        let mut run = Table::new("duration", "Duration", &columns);
        let [old_runs, new_runs] = self.run.series.each_ref().map(|series| series.0.len() as u64);
        run.rows.push([self.run.cells(), self.run.noise_cells(), row![old_runs, new_runs]].concat());
        [
            run,
            changes_table("changes", "Changes", self.listed(false)),
            changes_table("cause_changes", "Changes in the causes of waiting", self.listed(true)),
            length_table(&self.length),
        ]
    }
}

/// With no sample in it, a recorded function has the time of its state, and would be listed twice.
fn drop_functions_that_are_states(changes: &mut Vec<Change>) {
    let states = changes.iter().filter(|change| change.kind == STATE);
    let states = BTreeSet::from_iter(states.map(|state| without_parameters(&state.name())));
    changes.retain(|change| {
        let has_samples = change.counts().iter().any(|&samples| samples > Some(0));
        let has_time = change.times().iter().any(|&time| time > Some(0));
        change.kind != FUNCTION || has_samples || (has_time && !states.contains(&change.name()))
    });
}

fn changes_table<'a>(name: &str, title: &str, changes: impl Iterator<Item = &'a Change>) -> Table {
    let counts = ["run_share", "old_count", "new_count"];
    let columns = [&["kind", "name", "status"][..], &Change::COLUMNS, &counts, &Change::NOISE_COLUMNS].concat();
    let mut table = Table::new(name, title, &columns);
    for change in changes {
        let [old_count, new_count] = change.counts();
        let what = row![change.kind, change.name(), change.status()];
        let counts = row![change.run_share, old_count, new_count];
        table.rows.push([what, change.cells(), counts, change.noise_cells()].concat());
    }
    table
}

fn length_table(parts: &[Part]) -> Table {
    let columns = ["name", "old_ns", "new_ns", "change_ns", "in_waiting_ns", "old_spread_ns", "new_spread_ns"];
    let mut table = Table::new("length", "Where the run's length changed", &columns);
    for part in parts {
        let [old, new] = part.times;
        let [old_spread, new_spread] =
            part.series.each_ref().map(|series| series.spread().map(|spread| spread.round() as Nanos));
        let in_waiting = part.in_waiting.round() as i64;
        table.rows.push(row![&*part.name, old, new, part.difference(), in_waiting, old_spread, new_spread]);
    }
    table
}
