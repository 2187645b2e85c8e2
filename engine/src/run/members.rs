//! Puts the processes of a run in an order that does not depend on the order of its files.

use super::earlier_runs::leave_out_earlier_runs;
use super::probe::probe;
use crate::input::Inputs;
use crate::modules::ModuleSet;
use crate::observer::Observer;
use crate::team::Team;
use anyhow::{Result, bail};
use std::sync::Arc;
use tracemill_model::{Anomalies, CodedProcess, EventBatch, Note, ProcessInfo, limits};
use tracemill_timeline::Member;

pub enum Source {
    Coded {
        process: Arc<dyn CodedProcess>,
        dialects: Vec<u64>,
    },
    /// The positions of an importer, and of one of its processes.
    Described {
        importer: usize,
        process: usize,
    },
}

pub fn list(
    inputs: &Inputs,
    modules: &ModuleSet,
    team: Team,
    observer: &dyn Observer,
) -> Result<(Vec<Member>, Vec<Source>)> {
    let mut found = Vec::new();
    let mut eventless = Vec::new();
    let coded = &inputs.coded;
    team.check_agreement(
        "files",
        (inputs.paths.len(), coded.iter().map(|process| process.file().size()).sum::<u64>()),
    )?;
    let is_divisible = !modules.needs_whole_run() && coded.iter().all(|process| process.is_independent());
    let team = if is_divisible { team } else { Team::ALONE };
    let probed = team.map(coded.len(), |index| probe(&coded[index], modules, coded.len() > 1))?;
    for (process, findings) in coded.iter().zip(probed) {
        match findings {
            Some(findings) => {
                found.push((findings.info, Source::Coded { process: process.clone(), dialects: findings.dialects }))
            }
            None => eventless.push(why_eventless(process.as_ref())?),
        }
    }
    for (importer, described) in inputs.described.iter().enumerate() {
        let processes = described.processes().iter().enumerate();
        found.extend(processes.map(|(process, info)| (info.clone(), Source::Described { importer, process })));
    }
    if found.is_empty() {
        let nothing = || format!("{}: it holds no events", inputs.paths.first().cloned().unwrap_or_default().display());
        bail!(eventless.into_iter().next().unwrap_or_else(nothing));
    } else if found.len() >= limits::LOCATIONS {
        bail!("{}: the run passes the limit of {} locations", found[0].0.file, limits::LOCATIONS);
    }
    eventless.into_iter().for_each(|cause| observer.note(Note::Warning(cause)));
    leave_out_earlier_runs(&mut found, observer);
    found.sort_by(|(a, _), (b, _)| order(a).cmp(&order(b)));
    if let Some([(first, _), (second, _)]) = found.windows(2).find(|pair| same_process(&pair[0], &pair[1])) {
        let process = first.rank.map_or("the same process".into(), |rank| format!("rank {rank}"));
        bail!("{} and {} both hold {process}; give the files of one run, each once", first.file, second.file);
    }
    let (infos, sources): (Vec<_>, _) = found.into_iter().unzip();
    Ok((number(infos), sources))
}

fn why_eventless(process: &dyn CodedProcess) -> Result<String> {
    let mut damage = Anomalies::default();
    process.read().next_batch(&mut EventBatch::default(), &mut damage)?;
    let cause = damage.iter().next().map_or(String::new(), |(kind, found)| format!(" ({kind}: {})", found.advice));
    Ok(format!("{}: it holds no events{cause}", process.file().name()))
}

fn order(info: &ProcessInfo) -> impl Ord {
    (info.rank.is_none(), info.group, info.rank, info.first_time, &info.host, &info.file)
}

fn same_process((a, a_source): &(ProcessInfo, Source), (b, b_source): &(ProcessInfo, Source)) -> bool {
    match (a_source, b_source) {
        _ if a.rank.is_some() => (a.group, a.rank) == (b.group, b.rank),
        (Source::Coded { process: one, .. }, Source::Coded { process: other, .. }) => {
            // The processes of one archive are different by construction.
            let one_archive = Arc::ptr_eq(one.file().name(), other.file().name());
            let length = one.file().size().min(other.file().size()).min(1 << 20) as usize;
            let start_of = |process: &Arc<dyn CodedProcess>| process.file().bytes_at(0, length).ok();
            let identity = |info: &ProcessInfo, process: &Arc<dyn CodedProcess>| (info.first_time, process.pid());
            !one_archive && identity(a, one) == identity(b, other) && start_of(one) == start_of(other)
        }
        _ => false,
    }
}

/// Launched ranks keep their numbers. Spawned groups follow, then the processes with no rank.
fn number(infos: Vec<ProcessInfo>) -> Vec<Member> {
    let mut next = 0u32;
    let mut first_of_group = 0u32;
    let mut group = 0;
    let mut spawn = 0;
    let numbered = infos.into_iter().map(|info| {
        if info.rank.is_none() {
            first_of_group = 0;
            spawn = 0;
        } else if info.group != group {
            first_of_group = next;
            group = info.group;
            spawn += 1;
        }
        let number = info.rank.map_or(next, |rank| first_of_group.saturating_add(rank));
        next = number.saturating_add(1);
        Member { info, number, first_of_group, spawn }
    });
    numbered.collect()
}
