//! How a program scales: runs of it on more and more workers, and what each size loses against the smallest.
//!
//! ```text
//! 1 worker    [ read ][ solve                    ]
//! 2 workers   [ read ][ solve      ]                   The ideal length is half of the first. What is lost is what the
//!             ░░░░░░░░[ solve      ]                   workers spent beyond that one's time, shared among them.
//! ideal       [               ]
//! ```

mod page;
#[cfg(test)]
mod tests;
mod text;

pub use page::write_page;
pub use text::write;

use anyhow::{Result, bail};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_analysis::explain::{Explanation, Reason};
use tracemill_model::OptionError;
use tracemill_sdk::{Nanos, Table, row};

/// Two runs are of one program if they have this share of their work in functions that the other ran too.
const SHARED_WORK: f64 = 0.5;

/// The workers' time, by function and reason.
type Spent = BTreeMap<(String, Reason), f64>;

/// What is kept of one run.
pub struct Measured {
    /// What messages call it.
    name: String,
    workers: u64,
    length: Nanos,
    /// It leaves out some of the run, as it does MPI's start and end.
    has_window: bool,
    spent: Spent,
    /// By function, its source file.
    files: BTreeMap<String, String>,
    commands: BTreeSet<String>,
    /// What went wrong with it, if anything.
    mishap: Option<String>,
}

impl Measured {
    pub fn new(name: String, explanation: Explanation) -> Result<Self> {
        let run = &explanation.efficiency;
        if run.workers == 0 || run.length() == 0 {
            bail!("{name}: no thread has a state or a synchronisation in this window, so it has no workers to count");
        }
        let commands = explanation.workers.iter().map(|worker| worker.who.process_label.to_string());
        Ok(Self {
            mishap: crate::ending::mishap(&explanation.diagnosis.ending).map(|mishap| format!("{name}: {mishap}")),
            files: explanation.spending.iter().filter_map(|own| Some((own.name.clone(), own.file.clone()?))).collect(),
            name,
            workers: run.workers,
            length: run.length(),
            has_window: run.length() < run.duration,
            commands: commands.filter(|command| !command.is_empty()).collect(),
            spent: explanation.spending.into_iter().map(|own| ((own.name, own.reason), own.time)).collect(),
        })
    }

    /// Names in brackets stand for no function.
    fn work_by_function(&self) -> impl Iterator<Item = (&str, f64)> {
        let work = self.spent.iter().filter(|((name, reason), _)| *reason == Reason::Work && !name.starts_with('('));
        work.map(|((name, _), &time)| (name.as_str(), time))
    }

    /// The share of its work that is in functions which another run has too, if it has any that are known.
    fn work_shared_with(&self, other: &Self, is_same: impl Fn(&str) -> bool) -> Option<f64> {
        let theirs = BTreeSet::from_iter(other.spent.keys().map(|(name, _)| name.as_str()));
        let all: f64 = self.work_by_function().map(|(_, time)| time).sum();
        let shared = self.work_by_function().filter(|(name, _)| theirs.contains(name) && is_same(name));
        (all > 0.0).then(|| shared.map(|(_, time)| time).sum::<f64>() / all)
    }

    /// Under one command, more workers may bring new work, such as packing halos. Under two, as for two builds, both must run
    /// mostly the same functions of the same files. Every program has a `main`.
    fn require_same_program(&self, other: &Self) -> Result<(), OptionError> {
        let commands = [self, other].map(|run| run.commands.first());
        let have_two_commands = commands.iter().all(Option::is_some) && self.commands.is_disjoint(&other.commands);
        let is_same = |name: &str| match (self.files.get(name), other.files.get(name)) {
            _ if !have_two_commands => true,
            (Some(one), Some(another)) => one == another,
            _ => !name.contains("main"),
        };
        let main_function = |run: &Self| {
            run.work_by_function().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(String::new(), |(name, _)| name.into())
        };
        let shares = self.work_shared_with(other, is_same).zip(other.work_shared_with(self, is_same));
        let why = match (shares, commands) {
            (Some((one, another)), _) if one.min(another) >= SHARED_WORK => return Ok(()),
            (_, [Some(one), Some(another)]) if have_two_commands => {
                format!("they ran {one} and {another}, with other code")
            }
            (Some((one, another)), _) if one.max(another) < SHARED_WORK => {
                format!("the first works mostly in {}, and the second in {}", main_function(self), main_function(other))
            }
            _ => return Ok(()),
        };
        Err(OptionError(format!("{} and {} are not runs of one program: {why}", self.name, other.name)))
    }
}

/// The runs on one number of workers. Its times are their means.
struct Size {
    workers: u64,
    runs: u64,
    length: Nanos,
    /// The standard deviation of the length, if there are several runs.
    spread: Option<Nanos>,
    ideal: Nanos,
    speed_up: f64,
    efficiency: f64,
    /// The dearest first. They add up to the length less the ideal one, and are negative where something has become cheaper.
    losses: Vec<Loss>,
}

struct Loss {
    name: String,
    reason: Reason,
    time: i64,
}

pub struct Scaling {
    /// The smallest first. There are at least two.
    sizes: Vec<Size>,
    /// Each worker has as much work at every size. Otherwise they share the same work.
    is_weak: bool,
    has_window: bool,
    /// Of each run that crashed, failed or was cut short.
    pub mishaps: Vec<String>,
    /// Two of them, if the runs are not all of one command.
    commands: Option<[String; 2]>,
}

fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::Serial => "serial",
        Reason::Imbalance => "imbalance",
        Reason::Contention => "contention",
        Reason::Overhead => "overhead",
        Reason::Work => "more_work",
    }
}

fn mean_length(runs: &[Measured]) -> f64 {
    runs.iter().map(|run| run.length as f64).sum::<f64>() / runs.len() as f64
}

/// `scale` is the ideal length as a part of the smallest size's.
fn losses(runs: &[Measured], smallest: &[Measured], scale: f64, whole: i64) -> Vec<Loss> {
    let mut lost = Spent::new();
    for (runs, factor) in [(runs, 1.0), (smallest, -scale)] {
        for run in runs {
            for (key, time) in &run.spent {
                *lost.entry(key.clone()).or_default() += factor * time / run.workers as f64 / runs.len() as f64;
            }
        }
    }
    let mut losses =
        Vec::from_iter(lost.into_iter().map(|((name, reason), time)| Loss { name, reason, time: time.round() as i64 }));
    let rounding = losses.iter().fold(whole, |rest, loss| rest.saturating_sub(loss.time));
    if let Some(largest) = losses.iter_mut().max_by_key(|loss| loss.time.unsigned_abs()) {
        largest.time = largest.time.saturating_add(rounding);
    }
    losses.retain(|loss| loss.time != 0);
    losses.sort_by_key(|loss| Reverse(loss.time));
    losses
}

impl Size {
    fn new(runs: &[Measured], smallest: &[Measured], is_weak: bool) -> Self {
        let workers = runs[0].workers;
        let growth = workers as f64 / smallest[0].workers as f64;
        let scale = if is_weak { 1.0 } else { 1.0 / growth };
        let [length, ideal] = [mean_length(runs), scale * mean_length(smallest)];
        let squares: f64 = runs.iter().map(|run| (run.length as f64 - length).powi(2)).sum();
        let efficiency = ideal / length;
        Self {
            workers,
            runs: runs.len() as u64,
            length: length.round() as Nanos,
            spread: (runs.len() > 1).then(|| (squares / (runs.len() - 1) as f64).sqrt().round() as Nanos),
            ideal: ideal.round() as Nanos,
            speed_up: efficiency * growth,
            efficiency,
            losses: losses(runs, smallest, scale, (length.round() as i64).saturating_sub(ideal.round() as i64)),
        }
    }
}

impl Scaling {
    pub fn new(mut runs: Vec<Measured>, is_weak: bool) -> Result<Self, OptionError> {
        runs.sort_by_key(|run| run.workers);
        for run in runs.iter().skip(1) {
            runs[0].require_same_program(run)?;
        }
        let by_size = Vec::from_iter(runs.chunk_by(|one, other| one.workers == other.workers));
        if let [only] = by_size[..] {
            let count = tracemill_formats::shared::units::counted(only[0].workers, "worker", "workers");
            return Err(OptionError(format!(
                "all the runs have {count}; give runs of two sizes or more, such as on 1, 2 and 4 threads or ranks"
            )));
        }
        let sizes = by_size.iter().map(|runs| Size::new(runs, by_size[0], is_weak)).collect();
        let mishaps = runs.iter().filter_map(|run| run.mishap.clone()).collect();
        let other = runs.iter().find(|run| run.commands.is_disjoint(&runs[0].commands));
        let commands =
            other.and_then(|other| Some([runs[0].commands.first()?.clone(), other.commands.first()?.clone()]));
        Ok(Self { commands, sizes, is_weak, has_window: runs.iter().any(|run| run.has_window), mishaps })
    }

    /// `scaling` and `scaling_losses`.
    pub fn tables(&self) -> [Table; 2] {
        let columns = ["workers", "duration_ns", "speed_up", "efficiency", "ideal_ns", "runs", "spread_ns"];
        let mut scaling = Table::new("scaling", "Scaling", &columns);
        let mut losses = Table::new("scaling_losses", "Losses", &["workers", "name", "reason", "lost_ns"]);
        for size in &self.sizes {
            scaling.rows.push(row![
                size.workers,
                size.length,
                size.speed_up,
                size.efficiency,
                size.ideal,
                size.runs,
                size.spread
            ]);
        }
        for size in &self.sizes[1..] {
            for loss in &size.losses {
                losses.rows.push(row![size.workers, &*loss.name, reason_name(loss.reason), loss.time]);
            }
        }
        [scaling, losses]
    }
}
