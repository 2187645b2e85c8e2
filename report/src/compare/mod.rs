//! What changed between two runs.

mod addresses;
mod profile;
mod text;

pub use profile::{KINDS, Profile};
pub use text::write;

use addresses::Addresses;
use profile::Amount;
use std::collections::BTreeMap;
use tracemill_sdk::{Nanos, Table, Value, row};

/// What takes less of the new run than this cannot fail it.
const NOTICEABLE: f64 = 0.05;

pub struct Change {
    pub kind: &'static str,
    pub name: String,
    old: Option<Amount>,
    new: Option<Amount>,
    /// The change as a part of the time that the old run had for its kind.
    pub run_share: f64,
    is_noticeable: bool,
}

impl Change {
    pub fn times(&self) -> [Option<Nanos>; 2] {
        [self.old, self.new].map(|amount| Some(amount?.time))
    }

    pub fn difference(&self) -> i128 {
        let [old, new] = self.times().map(|time| i128::from(time.unwrap_or(0)));
        new - old
    }

    /// 0.2 for a fifth more. `None` with nothing to set it against.
    pub fn ratio(&self) -> Option<f64> {
        let old = self.new.and(self.old)?.time;
        (old > 0).then(|| self.difference() as f64 / old as f64)
    }

    pub fn status(&self) -> &'static str {
        match (self.old, self.new, self.difference()) {
            (None, ..) => "appeared",
            (_, None, _) => "vanished",
            (.., 0) => "same",
            (.., 1..) => "grew",
            _ => "shrank",
        }
    }

    fn cells(&self) -> Vec<Value> {
        let [old, new] = self.times();
        row![old, new, self.difference().clamp(i64::MIN.into(), i64::MAX.into()) as i64, self.ratio()]
    }
}

pub struct Comparison {
    pub run: Change,
    /// The largest first.
    pub changes: Vec<Change>,
}

impl Comparison {
    pub fn new(old: &Profile, new: &Profile) -> Self {
        let addresses = Addresses::of([old, new]);
        let mut changes = Vec::new();
        for (kind, sides) in KINDS.iter().zip(old.times.iter().zip(&new.times)) {
            let (Some(old), Some(new)) = sides else { continue };
            let mut by_name = BTreeMap::<Vec<String>, [Option<Amount>; 2]>::new();
            for (side, times) in [old, new].into_iter().enumerate() {
                for (names, amount) in &times.entries {
                    let names = names.iter().map(|name| addresses.removed_from(name, side)).collect();
                    let sum = by_name.entry(names).or_default()[side].get_or_insert_default();
                    sum.time = sum.time.saturating_add(amount.time);
                    sum.count = amount.count.map(|count| count.saturating_add(sum.count.unwrap_or(0)));
                }
            }
            for (names, [before, after]) in by_name {
                let is_noticeable = after.is_some_and(|after| after.time as f64 >= NOTICEABLE * new.available);
                let name = names.join(" > ");
                let change = Change { kind: kind.name, name, old: before, new: after, run_share: 0.0, is_noticeable };
                changes.push(Change { run_share: change.difference() as f64 / old.available.max(1.0), ..change });
            }
        }
        changes.retain(|change| change.status() != "same");
        changes.sort_by(|a, b| b.run_share.abs().total_cmp(&a.run_share.abs()));
        let [old, new] = [old, new].map(|profile| Some(Amount { time: profile.duration, count: None }));
        let run = Change { kind: "the", name: "run".into(), old, new, run_share: 0.0, is_noticeable: true };
        Self { run, changes }
    }

    /// The run, and whatever is noticeable in it, that slowed by more than this ratio.
    pub fn slower_than(&self, limit: f64) -> impl Iterator<Item = &Change> {
        let all = std::iter::once(&self.run).chain(&self.changes);
        all.filter(move |change| change.is_noticeable && change.ratio().is_some_and(|ratio| ratio > limit))
    }

    pub fn tables(&self) -> [Table; 2] {
        const TIMES: [&str; 4] = ["old_ns", "new_ns", "change_ns", "ratio"];
        let mut run = Table::new("duration", "Duration", &TIMES);
        run.rows.push(self.run.cells());
        let columns = [&["kind", "name", "status"][..], &TIMES, &["run_share", "old_count", "new_count"]].concat();
        let mut changes = Table::new("changes", "Changes", &columns);
        for change in &self.changes {
            let [old_count, new_count] = [change.old, change.new].map(|amount| amount?.count);
            let what = row![change.kind, change.name.as_str(), change.status()];
            changes.rows.push([what, change.cells(), row![change.run_share, old_count, new_count]].concat());
        }
        [run, changes]
    }
}
