//! Checks the clocks against the shards' logs, and repairs them.

use crate::observer::Observer;
use crate::options::ClockPolicy;
use crate::run::Run;
use crate::shards::{Scanned, needs_final_clocks};
use anyhow::Result;
use tracemill_formats::shared::units;
use tracemill_model::{Anomalies, Anomaly, Clock, Communication, Note, Place};
use tracemill_sdk::{Table, row};
use tracemill_timeline::clocks::{Evidence, aligned_by_wall_clock, first_guess, solve};
use tracemill_timeline::{Member, Milestones};

/// A collective gives only some of its pairs, so a repair is checked, and refined, by more matchings.
const MOST_SURVEYS: usize = 5;

const SPREAD_OF_INITIALISATION: i128 = 10_000_000;

const UNSTEADY_CLOCK: Anomaly = Anomaly {
    kind: "unsteady_clock",
    advice: "A clock drifts at a rate that changes during the run, and only its mean rate was corrected. What is left of its error reads as waiting in collectives. Profile fewer steps.",
};

const UNCERTAIN_CLOCK: Anomaly = Anomaly {
    kind: "uncertain_clock",
    advice: "The clocks disagree, and only batches of sends and receives connect the ranks. Those cannot tell a wrong clock from a late rank. Add a barrier or an all-reduce to each step, and profile again.",
};

pub struct Survey {
    pub corrections: Vec<Clock>,
    /// The corrections only put the hosts on the wall clock, which is no repair.
    trusts_wall_clock: bool,
    unsteady_clocks: u64,
    uncertain_clocks: u64,
    /// For each process, if the run was examined.
    pub milestones: Vec<Milestones>,
}

fn repairs_clocks(run: &Run) -> bool {
    run.options.clocks == ClockPolicy::Repair && run.members.len() > 1
}

impl Survey {
    /// What is known before any event has been read.
    pub fn new(run: &Run) -> Self {
        let by_wall_clock = aligned_by_wall_clock(&run.members).filter(|_| repairs_clocks(run));
        Self {
            trusts_wall_clock: by_wall_clock.is_some(),
            corrections: by_wall_clock.unwrap_or_else(|| vec![Clock::default(); run.members.len()]),
            unsteady_clocks: 0,
            uncertain_clocks: 0,
            milestones: Vec::new(),
        }
    }

    /// Whether the run's processes communicate, and there are either clocks to repair or a use for their milestones.
    pub fn is_needed(&self, run: &Run, needs_milestones: bool) -> bool {
        let communicates = |member: &Member| match member.info.communication {
            Communication::Unknown => member.info.rank.is_some(),
            known => known == Communication::Present,
        };
        run.members.iter().any(communicates) && (repairs_clocks(run) || needs_milestones)
    }

    /// For the scan: those most likely to be final if it needs that, and else those that should come nearest.
    pub fn likely_corrections(&self, run: &Run, shards: usize) -> Vec<Clock> {
        let guesses = repairs_clocks(run) && !needs_final_clocks(run, shards);
        if guesses { self.first_trial(&run.members) } else { self.corrections.clone() }
    }

    /// Ranks that finish initialising at nearly one time by their own clocks may well share one.
    fn first_trial(&self, members: &[Member]) -> Vec<Clock> {
        let guess = first_guess(members);
        if guess.iter().all(|clock| clock.offset.abs() <= SPREAD_OF_INITIALISATION) {
            self.corrections.clone()
        } else {
            guess
        }
    }

    pub fn examine(&mut self, run: &Run, scanned: &mut Scanned) -> Result<()> {
        let members = &run.members;
        self.milestones = scanned.milestones();
        let mut evidence = Evidence::new(members);
        if !repairs_clocks(run) || !evidence.has_several_clocks() {
            return Ok(());
        }
        let mut tried = self.first_trial(members);
        for round in 0..MOST_SURVEYS {
            let clocks = run.shifted_to_origin(&tried);
            evidence.begin_pass(&clocks);
            let uses_recorded_clocks = round == 0 && !self.trusts_wall_clock;
            let may_be_final = Clock::all_agree(&tried, &self.corrections);
            scanned.try_clocks(&clocks, may_be_final, &mut evidence)?;
            let is_refuted =
                if uses_recorded_clocks { evidence.refutes_recorded_clocks } else { evidence.refutes_this_pass };
            let by_process = evidence.estimates(members);
            let estimates = Vec::from_iter(by_process.iter().flatten());
            let is_overruled = round == 0 && estimates.iter().any(|estimate| estimate.overrules_recorded);
            if is_refuted || is_overruled {
                self.trusts_wall_clock = false;
                self.unsteady_clocks = estimates.iter().filter(|estimate| estimate.is_unsteady).count() as u64;
                let unknown = members.iter().zip(&by_process).skip(1).filter(|(_, estimate)| estimate.is_none());
                self.uncertain_clocks = unknown.filter(|(member, _)| member.info.exchanges_in_kernels).count() as u64;
                let is_consistent;
                (self.corrections, is_consistent) = solve(members, &mut evidence);
                run.observer.note(Note::Detail(format!("repaired the clocks, in round {}", round + 1)));
                let has_new_rates = tried.iter().zip(&self.corrections).any(|(old, new)| old.drift != new.drift);
                if !is_consistent {
                    break;
                } else if evidence.is_partial || (evidence.is_thinned && has_new_rates) {
                    tried.clone_from(&self.corrections);
                    continue;
                }
            }
            if !evidence.is_beyond_repair {
                scanned.adopt_clocks(&run.shifted_to_origin(&self.corrections));
            }
            break;
        }
        Ok(())
    }

    /// Counts the repair, if there was one, and returns the `clocks` table.
    pub fn report(&self, members: &[Member], anomalies: &mut Anomalies, observer: &dyn Observer) -> Table {
        let mut table = Table::new("clocks", "Clock corrections", &["process", "offset_ns", "drift"]);
        let offset = |clock: &Clock| clock.offset.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let all = || members.iter().zip(&self.corrections);
        table.rows = all().map(|(member, clock)| row![member.number, offset(clock), clock.drift]).collect();
        if self.trusts_wall_clock {
            return table;
        }
        anomalies.record(UNSTEADY_CLOCK, self.unsteady_clocks, "the run", Place::WholeFile);
        anomalies.record(UNCERTAIN_CLOCK, self.uncertain_clocks, "the run", Place::WholeFile);
        let changed: Vec<_> = all().filter(|(_, clock)| clock.offset != 0 || clock.drift != 0.0).collect();
        if let Some((first, _)) = changed.first() {
            let largest = changed.iter().map(|(_, clock)| clock.offset.abs()).max().unwrap_or(0);
            let drift = changed.iter().map(|(_, clock)| clock.drift.abs()).fold(0.0, f64::max);
            let advice = format!(
                "The clocks contradicted the run's messages or collectives. They were shifted by up to {}{} to agree with process {}; see --stats=clocks, or turn this off with --clocks keep.",
                units::time(largest as f64),
                if drift > 0.0 { format!(" and rescaled by up to {:.3} ppm", drift * 1e6) } else { String::new() },
                members[0].number,
            );
            anomalies.record(
                Anomaly { kind: "clock_repair", advice: &advice },
                changed.len() as u64,
                &first.info.file,
                Place::WholeFile,
            );
        } else if let Some((early, late)) = self.far_apart(members) {
            observer.note(Note::Remark(format!(
                "by the clocks of their machines, process {} made its last MPI call before process {} began. Nothing in the run contradicts this, so the clocks are left alone; times across ranks, and explain, may mislead",
                early.number, late.number
            )));
        }
        table
    }

    /// Two launched ranks of different machines, of which one seems to be done before the other begins.
    fn far_apart<'a>(&self, members: &'a [Member]) -> Option<(&'a Member, &'a Member)> {
        let launched = || members.iter().zip(&self.milestones).filter(|(member, _)| member.spawn == members[0].spawn);
        let ends = launched().filter_map(|(member, own)| Some((own.last_call_end.or(own.initialized)?, member)));
        let (end, early) = ends.min_by_key(|(end, _)| *end)?;
        let others =
            launched().filter(|(member, own)| own.initialized.is_some() && member.info.host != early.info.host);
        let (late, _) = others.max_by_key(|(member, _)| member.info.first_time)?;
        (late.info.first_time > end).then_some((early, late))
    }
}
