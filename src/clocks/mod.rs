//! Puts the clocks of a run's processes on one time axis.
//!
//! A survey pass gathers what must be true between each pair of clocks. If the clocks as recorded
//! break none of it, they are left alone. Otherwise each gets an offset against the lowest rank's,
//! and a drift where no offsets are enough.

mod drift;
mod evidence;
mod offsets;

pub use tracemill_model::Clock;

use crate::engine::Run;
use crate::terminal;
use crate::timeline::{Member, Milestones, NeverMatched, Pass};
use anyhow::Result;
use clap::ValueEnum;
use evidence::Evidence;
use std::collections::HashMap;
use tracemill_model::{Anomalies, Anomaly, Place, Wants};
use tracemill_sdk::{Table, row};

/// A collective gives only some of its pairs, so a repair is checked, and refined, by more passes.
const MOST_SURVEYS: usize = 5;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ClockPolicy {
    /// Correct clocks that contradict the run's messages and collectives
    #[default]
    Repair,
    /// Leave the times as they were recorded
    Keep,
}

/// What the passes before the last have found.
pub struct Survey {
    pub corrections: Vec<Clock>,
    pub never_matched: NeverMatched,
    /// For each process, if there was a pass.
    pub milestones: Vec<Milestones>,
}

/// Surveys a run if it has ranks, and either clocks to repair or a use for their milestones.
pub fn survey(run: &Run, policy: ClockPolicy, needs_milestones: bool) -> Result<Survey> {
    let members = &run.members;
    let untouched = vec![Clock::default(); members.len()];
    let mut survey = Survey { corrections: untouched, never_matched: NeverMatched::default(), milestones: Vec::new() };
    let repairs = policy == ClockPolicy::Repair && members.len() > 1;
    if members[0].info.rank.is_none() || !(repairs || needs_milestones) {
        return Ok(survey);
    }
    let mut evidence = Evidence::default();
    for round in 0..MOST_SURVEYS {
        let clocks =
            run.shifted_to_origin(&if round == 0 { aligned_at_init(members) } else { survey.corrections.clone() });
        evidence.begin_pass(&clocks);
        let pass = Pass {
            wants: Wants::NOTHING,
            consumer: None,
            witness: Some(&mut evidence),
            never_matched: &survey.never_matched,
            clocks: &clocks,
        };
        let outcome = run.play(pass, "checking clocks")?;
        (survey.never_matched, survey.milestones) = (outcome.never_matched, outcome.milestones);
        if !repairs || !evidence.refutes_recorded_clocks || (round > 0 && !evidence.refutes_this_pass) {
            break;
        }
        let (corrections, consistent) = solve(members, &mut evidence);
        survey.corrections = corrections;
        if !(consistent && evidence.is_partial) {
            break;
        }
    }
    Ok(survey)
}

/// The first guess: each rank finished initialising when the lowest of its group did.
fn aligned_at_init(members: &[Member]) -> Vec<Clock> {
    let mut references = HashMap::new();
    let aligned = members.iter().map(|member| {
        let own = member.info.sync_time.map(i128::from);
        let offset = own.map_or(0, |own| *references.entry(member.spawn).or_insert(own) - own);
        Clock { offset, drift: 0.0, pivot: member.info.first_time }
    });
    aligned.collect()
}

/// The corrections, and whether they satisfy all the evidence.
fn solve(members: &[Member], evidence: &mut Evidence) -> (Vec<Clock>, bool) {
    let pairs = evidence.pairs();
    // The lowest process of each machine: those of one machine should share its clock.
    let mut firsts = HashMap::new();
    let hosts: Vec<usize> =
        members.iter().enumerate().map(|(index, member)| *firsts.entry(&member.info.host).or_insert(index)).collect();
    let mut clocks = aligned_at_init(members);
    let priors: Vec<i128> = hosts.iter().map(|&first| clocks[first].offset).collect();
    let mut graph = offsets::Graph::new(&pairs, &clocks);
    let mut consistent = graph.contradiction().is_none();
    if !consistent {
        consistent = drift::fit(&pairs, &mut clocks);
        graph = offsets::Graph::new(&pairs, &clocks);
        if !consistent {
            graph.loosen(&clocks);
        }
    }
    for (clock, offset) in clocks.iter_mut().zip(graph.place(&priors, &hosts)) {
        clock.offset = offset;
    }
    (clocks, consistent)
}

impl Survey {
    /// Counts the repair, if there was one, and returns the `clocks` table.
    pub fn report(&self, members: &[Member], anomalies: &mut Anomalies) -> Table {
        let mut table = Table::new("clocks", "Clock corrections", &["process", "offset_ns", "drift"]);
        let offset = |clock: &Clock| clock.offset.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let all = || members.iter().zip(&self.corrections);
        table.rows = all().map(|(member, clock)| row![member.number, offset(clock), clock.drift]).collect();
        let changed: Vec<_> = all().filter(|(_, clock)| clock.offset != 0 || clock.drift != 0.0).collect();
        if let Some((first, _)) = changed.first() {
            let largest = changed.iter().map(|(_, clock)| clock.offset.abs()).max().unwrap_or(0);
            let drift = changed.iter().map(|(_, clock)| clock.drift.abs()).fold(0.0, f64::max);
            let advice = format!(
                "The clocks contradicted the run's messages or collectives. They were shifted by up to {}{} to agree with process {}; see --stats=clocks, or turn this off with --clocks keep.",
                crate::report::units::time(largest as f64),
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
            terminal::note(format_args!(
                "by the clocks of their machines, process {} made its last MPI call before process {} began. Nothing in the run contradicts this, so the clocks are left alone; times across ranks, and explain, may mislead",
                early.number, late.number
            ));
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
