//! Checks the clocks, from the shards' logs or else by passes over the whole run, which also find the messages that
//! never match.

use crate::observer::Observer;
use crate::options::ClockPolicy;
use crate::pass;
use crate::run::Run;
use crate::shards::Scanned;
use anyhow::Result;
use tracemill_formats::shared::units;
use tracemill_model::{Anomalies, Anomaly, Clock, Communication, Note, Place, Wants};
use tracemill_sdk::{Table, row};
use tracemill_timeline::clocks::{Evidence, aligned_by_wall_clock, first_guess, solve};
use tracemill_timeline::{Matching, Member, Milestones, NeverMatched, Pass, Stripe};

/// A collective gives only some of its pairs, so a repair is checked, and refined, by more passes.
const MOST_SURVEYS: usize = 5;

const UNSTEADY_CLOCK: Anomaly = Anomaly {
    kind: "unsteady_clock",
    advice: "A clock drifts at a rate that changes during the run, and only its mean rate was corrected. What is left of its error reads as waiting in collectives. Profile fewer steps.",
};

const UNCERTAIN_CLOCK: Anomaly = Anomaly {
    kind: "uncertain_clock",
    advice: "The clocks disagree, and only batches of sends and receives connect the ranks. Those cannot tell a wrong clock from a late rank. Add a barrier or an all-reduce to each step, and profile again.",
};

/// What the passes before the last have found.
pub struct Survey {
    pub corrections: Vec<Clock>,
    /// The corrections only put the hosts on the wall clock, which is no repair.
    trusts_wall_clock: bool,
    unsteady_clocks: u64,
    uncertain_clocks: u64,
    pub never_matched: NeverMatched,
    /// For each process, if there was a pass.
    pub milestones: Vec<Milestones>,
}

/// Surveys a run if its processes communicate, and either clocks to repair or a use for their milestones.
pub fn survey(run: &Run, needs_milestones: bool, mut scanned: Option<&mut Scanned>) -> Result<Survey> {
    let members = &run.members;
    let repairs = run.options.clocks == ClockPolicy::Repair && members.len() > 1;
    let by_wall_clock = aligned_by_wall_clock(members).filter(|_| repairs);
    let mut survey = Survey {
        trusts_wall_clock: by_wall_clock.is_some(),
        corrections: by_wall_clock.unwrap_or_else(|| vec![Clock::default(); members.len()]),
        unsteady_clocks: 0,
        uncertain_clocks: 0,
        never_matched: NeverMatched::default(),
        milestones: Vec::new(),
    };
    let communicates = |member: &Member| match member.info.communication {
        Communication::Unknown => member.info.rank.is_some(),
        known => known == Communication::Present,
    };
    if !members.iter().any(communicates) || !(repairs || needs_milestones) {
        return Ok(survey);
    }
    let mut evidence = Evidence::new(members);
    for round in 0..MOST_SURVEYS {
        let clocks = run.shifted_to_origin(&if round == 0 { first_guess(members) } else { survey.corrections.clone() });
        evidence.begin_pass(&clocks);
        let uses_recorded_clocks = round == 0 && !survey.trusts_wall_clock;
        match &mut scanned {
            Some(scanned) => {
                survey.milestones.clone_from(&scanned.milestones);
                if !repairs || !evidence.has_several_clocks() {
                    break;
                } else if uses_recorded_clocks {
                    scanned.gather_evidence(run.options.team(), &clocks, &mut evidence)?;
                } else {
                    scanned.try_clocks(run.options.team(), &clocks, &mut evidence)?;
                }
            }
            None => {
                let matching =
                    Matching::InPass { constraints: Some(&mut evidence), never_matched: &survey.never_matched };
                let pass =
                    Pass { wants: Wants::NOTHING, consumer: None, matching, clocks: &clocks, stripe: Stripe::WHOLE };
                let outcome = pass::play_whole(run, pass, "checking clocks")?;
                survey.never_matched = outcome.never_matched;
                survey.milestones = outcome.milestones;
            }
        }
        let is_refuted =
            if uses_recorded_clocks { evidence.refutes_recorded_clocks } else { evidence.refutes_this_pass };
        let by_process = evidence.estimates(members);
        let estimates = Vec::from_iter(by_process.iter().flatten());
        let is_overruled = round == 0 && estimates.iter().any(|estimate| estimate.overrules_recorded);
        if !repairs || !(is_refuted || is_overruled) {
            break;
        }
        survey.trusts_wall_clock = false;
        survey.unsteady_clocks = estimates.iter().filter(|estimate| estimate.is_unsteady).count() as u64;
        let unknown = members.iter().zip(&by_process).skip(1).filter(|(_, estimate)| estimate.is_none());
        survey.uncertain_clocks = unknown.filter(|(member, _)| member.info.exchanges_in_kernels).count() as u64;
        let (corrections, consistent) = solve(members, &mut evidence);
        survey.corrections = corrections;
        run.observer.note(Note::Detail(format!("repaired the clocks, in round {}", round + 1)));
        if !(consistent && evidence.is_partial) {
            break;
        }
    }
    Ok(survey)
}

impl Survey {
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
