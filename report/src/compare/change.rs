//! One thing's time in the old runs and in the new.

use super::noise::{self, Finding, Series};
use super::profile::Amount;
use tracemill_sdk::{Nanos, Value, row};

pub struct Change {
    pub kind: &'static str,
    /// Outermost first.
    pub names: Vec<String>,
    /// Old, then new. `None` if no run of the side has it; a run that lacks it otherwise counts as 0.
    sides: [Option<Amount>; 2],
    pub series: [Series; 2],
    /// The change as a part of the time that the old run had for its kind, and the new time likewise.
    pub run_share: f64,
    pub new_share: f64,
    pub is_waiting: bool,
    /// It grew by no more than what vanished, so the time may only have got another name.
    pub may_have_moved: bool,
    /// It stands out if noise alone would give it less often than this.
    pub tolerated_chance: f64,
}

fn mean(values: impl Iterator<Item = u64>, runs: usize) -> u64 {
    ((values.map(u128::from).sum::<u128>() + runs as u128 / 2) / runs as u128) as u64
}

impl Change {
    pub const COLUMNS: [&str; 4] = ["old_ns", "new_ns", "change_ns", "ratio"];
    pub const NOISE_COLUMNS: [&str; 3] = ["old_spread_ns", "new_spread_ns", "stands_out"];

    pub fn new(kind: &'static str, names: Vec<String>, runs: [&[Option<Amount>]; 2]) -> Self {
        let sides = runs.map(|runs| {
            let present = || runs.iter().flatten();
            let count = present().next()?.count.map(|_| mean(present().filter_map(|run| run.count), runs.len()));
            Some(Amount { time: mean(present().map(|run| run.time), runs.len()), count })
        });
        let series = runs.map(|runs| Series(runs.iter().map(|run| run.map_or(0.0, |run| run.time as f64)).collect()));
        Self {
            kind,
            names,
            sides,
            series,
            run_share: 0.0,
            new_share: 0.0,
            is_waiting: false,
            may_have_moved: false,
            tolerated_chance: 0.0,
        }
    }

    pub fn name(&self) -> String {
        self.names.join(" > ")
    }

    /// The mean of each side.
    pub fn times(&self) -> [Option<Nanos>; 2] {
        self.sides.map(|amount| Some(amount?.time))
    }

    pub fn counts(&self) -> [Option<u64>; 2] {
        self.sides.map(|amount| amount?.count)
    }

    pub fn difference(&self) -> i128 {
        let [old, new] = self.times().map(|time| i128::from(time.unwrap_or(0)));
        new - old
    }

    /// 0.2 for a fifth more. `None` with nothing to set it against.
    pub fn ratio(&self) -> Option<f64> {
        let old = self.sides[1].and(self.sides[0])?.time;
        (old > 0).then(|| self.difference() as f64 / old as f64)
    }

    pub fn status(&self) -> &'static str {
        match (self.sides, self.difference()) {
            ([None, _], _) => "appeared",
            ([_, None], _) => "vanished",
            (_, 0) => "same",
            (_, 1..) => "grew",
            _ => "shrank",
        }
    }

    /// The tests by which it stands out from the noise, or `None` if that is unknown.
    pub fn clear_findings(&self) -> Option<Vec<Finding>> {
        let findings = noise::findings(&self.series[0], &self.series[1]);
        let is_known = !findings.is_empty();
        is_known.then(|| findings.into_iter().filter(|finding| finding.chance < self.tolerated_chance).collect())
    }

    pub fn stands_out(&self) -> Option<bool> {
        self.clear_findings().map(|findings| !findings.is_empty())
    }

    pub fn cells(&self) -> Vec<Value> {
        let [old, new] = self.times();
        row![old, new, self.difference().clamp(i64::MIN.into(), i64::MAX.into()) as i64, self.ratio()]
    }

    pub fn noise_cells(&self) -> Vec<Value> {
        let [old, new] = self.series.each_ref().map(|series| series.spread().map(|spread| spread.round() as Nanos));
        row![old, new, self.stands_out().map(|stands_out| if stands_out { "yes" } else { "no" })]
    }
}
