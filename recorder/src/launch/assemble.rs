//! Turns the folder of parts into the trace.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::definitions::Named;
use super::litl::{self, LIMIT, Opening};
use super::names::Exchange;
use super::parts::{self, Part};
use super::plan::Plan;
use super::{definitions, warnings, worlds};
use crate::Error;
use tracemill_codes::{self as codes, REPLACED_SUFFIX, loss};

pub struct Report {
    pub written: Result<(), Error>,
    pub warnings: Vec<String>,
}

/// Writes the trace and removes the folder, or leaves the folder as an error found it.
pub fn assemble(plan: &Plan) -> Report {
    let mut warnings = Vec::new();
    let result = match plan.folder.is_deleted() {
        true => Err(io::Error::other(format!(
            "the program deleted {}, which held the recording. Give -o a folder that it leaves alone",
            plan.folder.path().display()
        ))),
        false => write_trace(plan, &mut warnings),
    };
    if result.is_err() && parts::paths(plan.folder.path()).is_ok_and(|paths| !paths.is_empty()) {
        warnings.push(format!("what was recorded is kept in {}", plan.folder.path().display()));
        plan.folder.release_name();
    } else {
        plan.folder.remove();
    }
    let written = match result {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::NothingRecorded),
        Err(cause) => Err(super::cannot_write(plan.trace)(cause)),
    };
    if written.is_err() {
        warnings.extend(set_earlier_recording_aside(plan.trace));
    }
    Report { written, warnings }
}

/// Says whether there was anything to write.
fn write_trace(plan: &Plan, warnings: &mut Vec<String>) -> io::Result<bool> {
    let at_end = plan.clock.with_wall_time();
    let session = plan.folder.read_session()?;
    plan.folder.give_up_spare_room();
    let mut parts = parts::read_all(plan.folder.path())?;
    warnings.extend(warnings::of_recording(&session, &parts));
    parts.retain(|part| !part.threads.is_empty());
    leave_out_bystanders(&mut parts, session.launcher.load(Relaxed));
    parts.truncate(LIMIT);

    let exchange = plan.job.rank.map(|rank| Exchange::beside(plan.trace, plan.job.run, rank));
    let names = Named::find(&parts, exchange)?;
    let mut processes = Vec::new();
    let memberships = worlds::assign(&parts, plan.job, warnings);
    for (index, part) in parts.iter().enumerate() {
        let mut opening = Opening::at(part.started);
        let worlds::Membership { rank, world, world_size } = memberships[index];
        opening.words(codes::VERSION, &[codes::FORMAT_VERSION, part.pid, rank.unwrap_or(codes::NO_RANK)]);
        opening.words(
            codes::RUN,
            [[plan.job.run, plan.clock.host], [world, world_size], plan.clock.at_start, at_end].as_flattened(),
        );
        if part.exited {
            opening.words(codes::EXITS, &[]);
        }
        add_losses(&mut opening, part);
        definitions::add(&mut opening, part, &names)?;
        // Of the others we cannot say when they died, or ran another program.
        let is_program = part.parent == session.launcher.load(Relaxed)
            && parts[index + 1..].iter().all(|later| later.pid != part.pid);
        if !part.exited && part.stopped_by == 0 && (is_program || part.rank.is_some()) {
            opening.close(at_end[0], codes::PROCESS_GONE);
        }
        processes.push(litl::complete(part, &opening, format!("process-{index}"))?);
    }
    warnings.extend(warnings::of_changed_files(&names.changed_files()));

    let whole = match &parts[..] {
        [] => return Ok(false),
        [only] => only.path.clone(),
        _ => join(&parts, &processes, plan.folder.path())?,
    };
    // The folder's other files were made by us, under the user's `umask`.
    let usual = fs::metadata(plan.folder.path().join(crate::part::SESSION_FILE))?.permissions();
    let _ = fs::set_permissions(&whole, fs::Permissions::from_mode(usual.mode()));
    fs::rename(whole, plan.trace).map(|()| true)
}

/// A script's shell and its small commands would crowd the trace. If there is nothing else, the program stays.
fn leave_out_bystanders(parts: &mut Vec<Part>, launcher: u64) {
    let program = parts.iter().rfind(|part| part.parent == launcher).map(|part| part.path.clone());
    let stays = program.filter(|_| parts.iter().all(|part| part.is_bystander));
    parts.retain(|part| !part.is_bystander || stays.as_ref() == Some(&part.path));
}

fn add_losses(opening: &mut Opening, part: &Part) {
    let stopped = part.stopped_by != 0 || part.outlived_program || part.threads.len() >= LIMIT;
    let losses = [
        (loss::INTERRUPTED, part.interrupted),
        (loss::BAD_ANNOTATION, part.bad_annotations),
        (loss::STOPPED, stopped.into()),
    ];
    for (reason, count) in losses.into_iter().filter(|&(_, count)| count > 0) {
        opening.words(codes::LOSS, &[reason, count]);
    }
}

fn join(parts: &[Part], processes: &[litl::Process], folder: &Path) -> io::Result<PathBuf> {
    let archive = folder.join("archive");
    match litl::join(parts, processes, &mut File::create(&archive)?) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            litl::join_consuming(parts, processes, &File::create(&archive)?)?;
        }
        joined => joined.inspect_err(|_| _ = fs::remove_file(&archive))?,
    }
    Ok(archive)
}

/// Whoever reads the trace next must not take an earlier run for this one. Gives a warning.
fn set_earlier_recording_aside(trace: &Path) -> Option<String> {
    let mut start = [0; litl::VERSION.len()];
    File::open(trace).ok()?.read_exact(&mut start).ok().filter(|()| start == litl::VERSION.as_bytes())?;
    let mut aside = trace.as_os_str().to_owned();
    aside.push(REPLACED_SUFFIX);
    Some(match fs::rename(trace, &aside) {
        Ok(()) => format!("{} is from an earlier run, and was renamed to {}", trace.display(), aside.display()),
        Err(cause) => format!("{} is from an earlier run, and cannot be renamed: {cause}", trace.display()),
    })
}
