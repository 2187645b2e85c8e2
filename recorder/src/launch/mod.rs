//! Runs the program with the library injected, then makes one trace of what its processes left.
//!
//! ```text
//! record ─┬─ the program        in record's process group
//!         ├─ the signal probe   in that group too, to tell which signals reached all of it
//!         └─ the finisher       in a session of its own: it compresses as the run goes on, and writes the trace even if record is killed
//! ```

mod assemble;
mod compression;
mod cost;
mod definitions;
mod ending;
mod finisher;
mod folder;
mod foresight;
mod host_clock;
mod job;
mod kernel;
mod library;
mod lineage;
mod names;
mod opening;
mod parts;
mod perf_map;
mod placing;
mod plan;
mod python;
mod signal_probe;
mod signal_set;
mod supervise;
mod warnings;
mod whole;
mod worlds;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, io};

pub use supervise::die_of_same_signal;

use crate::{Error, Options, Outcome, part};
use finisher::Finisher;
use folder::Folder;
use foresight::Obstacle;
use host_clock::HostClock;
use job::Job;
use plan::Plan;

pub fn record(
    program: &Path,
    arguments: &[OsString],
    trace: &Path,
    options: &Options,
    warn: impl FnOnce(String),
) -> Result<Outcome, Error> {
    let signals = supervise::Signals::take_over();
    let job = Job::from_environment();
    let trace = job.trace_name(trace);
    if let Some(folder) = trace.parent().filter(|_| job.rank.is_some()) {
        // Each host may need its own. If this fails, so does the next step, with a better message.
        let _ = std::fs::create_dir_all(folder);
    }
    let library = library::install()?;
    let clock = HostClock::share();
    let folder = Folder::create(&trace, options, &clock).map_err(cannot_write(&trace))?;

    let obstacle = Obstacle::of(program);
    if let Some(obstacle) = obstacle {
        warn(obstacle.warning(program));
    }
    let mut command = Command::new(program);
    command.args(arguments);
    if !obstacle.is_some_and(Obstacle::forbids_library) {
        command
            .env(part::FOLDER_VARIABLE, folder.path())
            .env("LD_PRELOAD", prepended("LD_PRELOAD", library.path.as_os_str()))
            .env("OPENCL_LAYERS", prepended("OPENCL_LAYERS", library.path.as_os_str()))
            // A program built with AddressSanitizer would refuse to start behind another library.
            .env("ASAN_OPTIONS", prepended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    }

    let keeps_earlier = options.keeps_earlier;
    let plan = Plan { trace: &trace, keeps_earlier, obstacle, folder: &folder, job: &job, clock: &clock };
    let cannot_start = |cause| Error::Start { program: program.to_owned(), cause };
    let finisher = Finisher::start(&plan).inspect_err(|_| folder.remove()).map_err(cannot_start)?;
    match signals.run(command, || folder.note_start()) {
        Ok(status) => {
            let report = finisher.finish(&plan, status);
            let has_other_ranks = job.has_other_ranks || (job.rank.is_some() && report.lacks_ranks);
            Ok(Outcome { status, trace: report.trace(&plan), warnings: report.warnings, has_other_ranks })
        }
        Err(cause) => {
            finisher.dismiss();
            folder.remove();
            Err(cannot_start(cause))
        }
    }
}

pub fn trace_name(trace: &Path) -> std::path::PathBuf {
    Job::from_environment().trace_name(trace)
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Write { path: path.to_owned(), cause }
}

fn prepended(variable: &str, item: &OsStr) -> OsString {
    let mut list = item.to_owned();
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    list
}
