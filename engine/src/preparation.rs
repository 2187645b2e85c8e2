//! All that comes before the last matching: the scan of the shards, and the survey of the clocks.

use crate::pass::Sinks;
use crate::run::Run;
use crate::shards::{self, Folder, Job, Scanned};
use crate::survey::Survey;
use anyhow::{Context, Result, anyhow};
use std::sync::Arc;
use tracemill_analysis::Options;
use tracemill_model::{Clock, Note};

pub struct Prepared<'a> {
    pub scanned: Scanned<'a>,
    pub survey: Survey,
    /// From each process's own to the timeline's.
    pub clocks: Vec<Clock>,
}

/// Only rank 0 has the job and the sinks. The other ranks get nothing if the run is one shard, which leaves them no work.
pub fn prepare<'a>(run: &'a Run, asked: Option<(Job, &mut Sinks)>, options: &Options) -> Result<Option<Prepared<'a>>> {
    let team = run.options.team();
    let (job, sinks) = asked.unzip();
    let mut job = team.broadcast(job)?.context("rank 0 of this job runs another command")?;
    job.options = options.clone();
    let folder = &Arc::new(Folder::new(team.cluster.and(job.folder.clone())));
    let mut survey = Survey::new(run);
    let needs_survey = survey.is_needed(run, sinks.as_ref().is_some_and(|sinks| sinks.explain.is_some()));
    let scan = |shards: usize, job: &Job, corrections: &[Clock], sinks: Option<&mut Sinks>| {
        shards::scan(run, shards, job.clone(), run.shifted_to_origin(corrections), folder, sinks)
    };
    let mut shards = 1;
    let divided = match shards::divide(run) {
        Ok(count) => scan(count, &job, &survey.likely_corrections(run, count), None)?.inspect(|_| shards = count),
        Err(reason) => Err(reason),
    };
    let mut scanned = match divided {
        Ok(scanned) => {
            run.observer.note(Note::Detail(format!("scanned {shards} shards")));
            scanned
        }
        Err(reason) => {
            tell_why_undivided(run, &reason);
            let Some(sinks) = sinks else { return Ok(None) };
            job.drop_parts(sinks);
            scan(1, &job, &survey.corrections, (!needs_survey).then_some(sinks))?.map_err(|reason| anyhow!(reason))?
        }
    };
    if needs_survey {
        survey.examine(run, &mut scanned)?;
    }
    let clocks = run.shifted_to_origin(&survey.corrections);
    if !scanned.holds_for(run, &clocks) {
        run.observer.note(Note::Detail("reading the run again, by the corrected clocks".into()));
        drop(scanned);
        scanned = scan(shards, &job, &survey.corrections, None)?.map_err(|reason| anyhow!(reason))?;
    }
    Ok(Some(Prepared { scanned, survey, clocks }))
}

fn tell_why_undivided(run: &Run, reason: &str) {
    if run.options.team().cluster.is_some() {
        run.observer.note(Note::Remark(format!("rank 0 converts this run alone, since {reason}")));
    } else if run.members.len() > 1 {
        run.observer.note(Note::Detail(format!("this run is not divided into shards, since {reason}")));
    }
}
