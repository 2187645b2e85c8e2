//! How much each cause delayed each step of the program, and on which thread.
//!
//! Samples are too few to tell a function's time in one short step, but a thread's whole work in it is exact. So a cause counts
//! for what its worst thread spent in it beyond the mean, and for no more than that thread's whole work is beyond the mean.

use super::patterns::{self, Delay};
use super::pools::Pools;
use super::steps::{Counter, Step, Steps};
use super::what_if::Removal;
use crate::explain::Findings;
use crate::explain::result::{Cause, Course};
use std::io;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, PerLocation};

/// Only the dearest causes are followed, and only if they cost this share of the workers' time.
const FOLLOWED: usize = 4;
const LEAST_COST: f64 = 0.005;
/// A cause with this share of all the waiting has each step's whole imbalance, which is exact.
const DOMINANT: f64 = 0.85;
/// Beyond this many steps, several count as one.
const MOST_POINTS: u64 = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Spent {
    work: f64,
    in_cause: [f64; FOLLOWED],
}

#[derive(Default)]
struct OpenStep {
    spent: PerLocation<Spent>,
    threads: Vec<Location>,
}

impl OpenStep {
    fn of(&mut self, thread: Location) -> &mut Spent {
        let spent = self.spent.of(thread);
        if spent.work == 0.0 {
            self.threads.push(thread);
        }
        spent
    }

    /// `is_first_dominant` is of the first cause.
    fn close(
        &mut self,
        workers: f64,
        is_first_dominant: bool,
        mut worker_of: impl FnMut(Location) -> Location,
        delays: &mut [Vec<Delay>],
    ) {
        let all = Vec::from_iter(self.threads.drain(..).map(|thread| (thread, std::mem::take(self.spent.of(thread)))));
        let mean_work = all.iter().map(|(_, spent)| spent.work).sum::<f64>() / workers;
        for (cause, delays) in delays.iter_mut().enumerate() {
            let time_in =
                |spent: &Spent| if cause == 0 && is_first_dominant { spent.work } else { spent.in_cause[cause] };
            let Some(&(late, worst)) = all.iter().max_by(|a, b| time_in(&a.1).total_cmp(&time_in(&b.1))) else {
                delays.push(Delay::default());
                continue;
            };
            let late = worker_of(late);
            let mean = all.iter().map(|(_, spent)| time_in(spent)).sum::<f64>() / workers;
            let others = all.iter().filter(|&&(thread, _)| worker_of(thread) != late);
            let next_work = others.map(|(_, spent)| spent.work).fold(0.0, f64::max);
            let time = (time_in(&worst) - mean).min(worst.work - mean_work).max(0.0);
            let lead = time.min(worst.work - next_work).max(0.0);
            delays.push(Delay { time, lead, late: late.0, work: mean_work });
        }
    }
}

/// Gives the dearest causes their courses. `removals` has the paths of each.
pub fn find(
    catalog: &Catalog,
    findings: &Findings,
    steps: &mut Steps,
    pools: &Pools,
    (causes, removals): (&mut [Cause], &[Removal]),
    workers: u64,
) -> io::Result<()> {
    let least_cost = LEAST_COST * workers as f64 * (findings.window.end - findings.window.start) as f64;
    let is_followed = |cause: &Cause| {
        cause.harm.is_none()
            && cause.is_named
            && cause.is_work
            && !cause.holds_others_up
            && cause.cost as f64 >= least_cost
    };
    let followed = Vec::from_iter((0..causes.len()).filter(|&index| is_followed(&causes[index])).take(FOLLOWED));
    let Some(Counter { id, path, steps: count }) = steps.counter.filter(|_| !followed.is_empty()) else {
        return Ok(());
    };

    let items = &findings.items.all;
    let cause_of = |path| followed.iter().position(|&index| removals[index].paths.contains(&path));
    let by_item = Vec::from_iter(
        items
            .iter()
            .enumerate()
            .map(|(index, item)| (index > 0 && (item.is_work(catalog) || item.is_sleep)).then(|| cause_of(item.path))),
    );
    // Where several ranks or processes work, it is those that a cause may move between.
    let first_process = findings.tracks.first().map(|track| catalog[track.location].process_location);
    let is_of_ranks = findings
        .tracks
        .iter()
        .any(|track| track.role.is_measured() && Some(catalog[track.location].process_location) != first_process);
    let worker_of = |thread: Location| if is_of_ranks { catalog[thread].process_location } else { thread };

    let is_first_dominant = causes[followed[0]].cost as f64 >= DOMINANT * findings.accounts.waiting() as f64;
    let stride = count.div_ceil(MOST_POINTS);
    let mut ended_steps = 0;
    let mut open = OpenStep::default();
    let mut delays = vec![Vec::new(); followed.len()];
    steps.journal.read_forwards(|entry| {
        let (item, work, sampled) = match Step::decode(entry) {
            Step::Run { item, time, .. } => (Some(item), time as f64, time as f64),
            Step::RunPooled { group, time } => (pools.item_without_samples(group), time as f64, time as f64),
            Step::Sample { item, pool } => (Some(item), 0.0, pools.weight(pool)),
            Step::Count { counter } if counter == id => {
                ended_steps += 1;
                if ended_steps % stride == 0 {
                    open.close(workers as f64, is_first_dominant, worker_of, &mut delays);
                }
                return;
            }
            _ => return,
        };
        let Some(cause) = item.map_or(Some(None), |item| by_item[item as usize]) else { return };
        let spent = open.of(Location(entry.location));
        spent.work += work;
        if let Some(cause) = cause {
            spent.in_cause[cause] += sampled;
        }
    })?;
    for (index, delays) in followed.into_iter().zip(delays) {
        causes[index].course = Some(Course {
            counted_by: catalog[path].names.clone(),
            steps: count,
            rise: patterns::rise(&delays).map(|rise| rise.times(stride)),
            period: patterns::period(&delays).filter(|_| stride == 1),
            moves_between_processes: patterns::moves(&delays).then_some(is_of_ranks),
        });
    }
    Ok(())
}
