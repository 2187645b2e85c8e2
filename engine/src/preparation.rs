//! All that comes before the sinks get their first record: the scan of the shards, and the survey of the clocks.

use crate::run::Run;
use crate::shards::{self, Folder, Job, Scanned};
use crate::survey::Survey;
use anyhow::{Context, Result, anyhow};
use std::sync::Arc;
use tracemill_analysis::Options;
use tracemill_model::{Clock, Note};

pub struct Prepared<'a> {
    /// There is none if nothing had to be known beforehand, or if this rank has no more to do.
    pub scanned: Option<Scanned<'a>>,
    pub survey: Survey,
    /// From each process's own to the timeline's.
    pub clocks: Vec<Clock>,
}

/// Only rank 0 has the job.
pub fn prepare<'a>(run: &'a Run, job: Option<Job>, needs_milestones: bool, options: &Options) -> Result<Prepared<'a>> {
    let team = run.options.team();
    let mut job = team.broadcast(job)?.context("rank 0 of this job runs another command")?;
    let folder = &Arc::new(Folder::new(team.cluster.and(job.folder.clone())));
    let mut survey = Survey::new(run);
    let scan = |shards: usize, job: &Job, corrections: &[Clock]| {
        shards::scan(run, shards, job.clone(), options, run.shifted_to_origin(corrections), folder)
    };
    let mut shards = 1;
    let divided = match shards::divide(run) {
        Ok(count) => scan(count, &job, &survey.likely_corrections(run, count))?.inspect(|_| shards = count),
        Err(reason) => Err(reason),
    };
    let mut scanned = match divided {
        Ok(scanned) => {
            run.observer.note(Note::Detail(format!("scanned {shards} shards")));
            Some(scanned)
        }
        Err(reason) => {
            tell_why_undivided(run, &reason);
            job = job.without_parts();
            let is_needed = team.rank() == 0 && survey.is_needed(run, needs_milestones);
            is_needed.then(|| scan(1, &job, &survey.corrections)?.map_err(|reason| anyhow!(reason))).transpose()?
        }
    };
    if let Some(scanned) = scanned.as_mut().filter(|_| survey.is_needed(run, needs_milestones)) {
        survey.examine(run, scanned)?;
    }
    let clocks = run.shifted_to_origin(&survey.corrections);
    if scanned.take_if(|scanned| !scanned.holds_for(run, &clocks)).is_some() {
        run.observer.note(Note::Detail("reading the run again, by the corrected clocks".into()));
        scanned = Some(scan(shards, &job, &survey.corrections)?.map_err(|reason| anyhow!(reason))?);
    }
    Ok(Prepared { scanned, survey, clocks })
}

fn tell_why_undivided(run: &Run, reason: &str) {
    if run.options.team().cluster.is_some() {
        run.observer.note(Note::Remark(format!("rank 0 converts this run alone, since {reason}")));
    } else if run.members.len() > 1 {
        run.observer.note(Note::Detail(format!("this run is not divided into shards, since {reason}")));
    }
}
