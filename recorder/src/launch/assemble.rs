//! Turns the folder of parts into the trace.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracemill_codes as codes;
use tracemill_formats::recording::encode;

use super::definitions::Named;
use super::names::Exchange;
use super::opening::Opening;
use super::parts;
use super::plan::Plan;
use super::whole::{self, MOST_PROCESSES};
use super::{cost, definitions, ending, lineage, placing, warnings, worlds};
use crate::Error;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    is_written: bool,
    /// Why the trace could not be written, if there was one to write.
    failure: Option<String>,
    pub warnings: Vec<String>,
    /// An MPI world has more ranks than the trace.
    pub lacks_ranks: bool,
}

impl Report {
    pub fn trace(&self, plan: &Plan) -> Result<PathBuf, Error> {
        match &self.failure {
            Some(cause) => Err(super::cannot_write(plan.trace)(io::Error::other(cause.as_str()))),
            None if self.is_written => Ok(plan.trace.to_owned()),
            None if plan.obstacle.is_some() => Err(Error::Unrecordable),
            None => Err(Error::NothingRecorded),
        }
    }
}

/// Writes the trace and removes the folder. After an error, what was recorded is kept. `cpu_time` is that of the program
/// and its children.
pub fn assemble(plan: &Plan, status: ExitStatus, cpu_time: u64) -> Report {
    let mut report = Report::default();
    let result = match plan.folder.is_deleted() {
        true => Err(io::Error::other(format!(
            "the program deleted {}, which held the recording. Give -o a folder that it leaves alone",
            plan.folder.path().display()
        ))),
        false => write_trace(plan, status, cpu_time, &mut report),
    };
    report.failure = result.err().map(|cause| cause.to_string());
    if report.failure.is_some() && parts::paths(plan.folder.path()).is_ok_and(|paths| !paths.is_empty()) {
        report.warnings.push(format!("what was recorded is kept in {}", plan.folder.keep().display()));
    } else {
        plan.folder.remove();
    }
    // Whoever reads the trace next must not take an earlier run for this one.
    if !report.is_written
        && let Some(renamed) = placing::set_earlier_recording_aside(plan.trace).transpose()
    {
        let fate =
            renamed.map_or_else(|cause| format!("cannot be renamed: {cause}"), |name| format!("was renamed to {name}"));
        report.warnings.push(format!("{} is from an earlier run, and {fate}", plan.trace.display()));
    }
    report
}

fn write_trace(plan: &Plan, status: ExitStatus, cpu_time: u64, report: &mut Report) -> io::Result<()> {
    let warnings = &mut report.warnings;
    let at_end = plan.clock.with_wall_time();
    let session = plan.folder.read_session()?;
    plan.folder.give_up_spare_room();
    let mut parts = parts::read_all(plan.folder.path())?;
    warnings.extend(warnings::of_recording(&session, &parts, plan.obstacle));
    let launcher = session.launcher.load(Relaxed);
    let mut cut = ending::reason_for_cut(&session, &parts);
    let program_ending = ending::of_program(status, &session, &parts)?;
    let mut unrecorded = cost::of_unrecorded_programs(&session, &parts, cpu_time);
    // A trace in which nothing happens would hide that nothing could be seen. To have no sample is a finding, though.
    let has_content = parts.iter().any(|part| part.did_anything || part.is_sampled);
    parts.retain(|part| has_content && !part.threads.is_empty());
    lineage::settle(&mut parts)?;
    if let left_out @ 1.. = lineage::make_room(&mut parts) {
        warnings.push(format!(
            "a file holds {MOST_PROCESSES} processes, so {left_out} that did next to nothing are left out"
        ));
    }
    cut = cut.or((parts.len() > MOST_PROCESSES).then_some(codes::loss::STOPPED));
    parts.truncate(MOST_PROCESSES);
    // If the processes that were cut are not in the trace, the first one says so in their place.
    let mut untold_cut = cut.filter(|_| parts.iter().all(|part| ending::cut_of(part, launcher).is_none()));

    let exchange = plan.job.rank.map(|rank| Exchange::beside(plan.trace, plan.job.run, rank));
    let names = Named::find(&parts, exchange)?;
    let mut openings = Vec::new();
    let memberships = worlds::assign(&parts, plan.job, warnings);
    let dismissed = ending::dismissed_workers(&parts)?;
    let commands = lineage::Commands::of(&parts, at_end[0]);
    // SAFETY: the call only reads.
    let cores_of_machine = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(0) as u64;
    for (index, part) in parts.iter().enumerate() {
        let mut opening = Opening::at(part.started);
        let worlds::Membership { rank, world, world_size } = memberships[index];
        opening.words(codes::VERSION, &[codes::FORMAT_VERSION, part.pid, rank.unwrap_or(codes::NO_RANK)]);
        opening.words(
            codes::RUN,
            [[plan.job.run, plan.clock.host], [world, world_size], plan.clock.at_start, at_end].as_flattened(),
        );
        commands.define(&mut opening, part);
        let mut counts = part.counts()?;
        let short_waits = counts.remove(&(crate::part::TIME_IN_SHORT_WAITS, 0)).unwrap_or(0);
        opening.words(codes::ENDING, &program_ending);
        opening.words(codes::COST, &[cost::of_process(part, &counts), short_waits, std::mem::take(&mut unrecorded)]);
        let [read, written] = part.file_bytes.unwrap_or([codes::UNKNOWN; 2]);
        opening.words(codes::RESOURCES, &[cores_of_machine, part.peak_bytes.unwrap_or(codes::UNKNOWN), read, written]);
        if part.exited || dismissed.contains(&part.pid) {
            opening.words(codes::EXITS, &[]);
        }
        for loss in ending::losses(part, launcher).into_iter().chain(untold_cut.take().map(|reason| [reason, 1])) {
            opening.words(codes::LOSS, &loss);
        }
        definitions::add(&mut opening, part, &names, Duration::from_nanos(plan.clock.at_start[1]))?;
        for ((construct, site), count) in counts {
            opening.words(codes::COUNTED, &[construct, site, count]);
        }
        // Of the others we cannot say when they died, or ran another program.
        let is_program = part.parent == launcher && !part.ends_in_exec;
        if !part.exited && !part.outlived_program && part.stopped_by == 0 && (is_program || part.rank.is_some()) {
            opening.close(at_end[0], codes::PROCESS_GONE);
        }
        let mut blocks = Vec::new();
        encode(opening.events(), |block| {
            blocks.push(block);
            Ok(())
        })?;
        openings.push(blocks);
    }
    warnings.extend(warnings::of_changed_files(&names.changed_files()));

    let ranks = parts.iter().filter(|part| part.rank.is_some()).count() as u64;
    report.lacks_ranks = parts.iter().any(|part| part.world_size > ranks);

    if !parts.is_empty() {
        placing::put_in_place(&whole::write(plan.folder.path(), &parts, &openings)?, plan)?;
        report.is_written = true;
    }
    Ok(())
}
