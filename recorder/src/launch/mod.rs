//! Runs the program with the library injected, then makes one trace of what its processes left.

mod assemble;
mod library;
mod litl;
mod names;
mod parts;
mod supervise;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub use supervise::die_of_same_signal;

use crate::clock::Scale;
use crate::{Error, Outcome, part};

/// Set by Open MPI, PMIx, MPICH, MVAPICH and Cray's launcher.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"];

pub fn record(program: &Path, arguments: &[OsString], trace: &Path) -> Result<Outcome, Error> {
    let rank = rank();
    let trace = rank.map_or_else(|| trace.to_owned(), |rank| with_rank(trace, rank));
    let folder = make_folder(&trace, program).map_err(cannot_write(&trace))?;
    let library = library::install()?;

    let mut command = Command::new(program);
    command
        .args(arguments)
        .env(part::FOLDER_VARIABLE, folder.path())
        .env("LD_PRELOAD", prepended("LD_PRELOAD", library.path.as_os_str()))
        .env("OPENCL_LAYERS", prepended("OPENCL_LAYERS", library.path.as_os_str()))
        // A program built with AddressSanitizer would refuse to start behind another library.
        .env("ASAN_OPTIONS", prepended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    match Scale::measure() {
        Some(scale) => command.env(part::CLOCK_VARIABLE, scale.to_text()),
        None => command.env_remove(part::CLOCK_VARIABLE),
    };

    let mut warnings = Vec::new();
    let mut finish = || assemble::assemble(folder.path(), &trace, rank, &mut warnings);
    let cannot_start = |cause| Error::Start { program: program.to_owned(), cause };
    let understudy = supervise::Understudy::start(|| _ = finish()).map_err(cannot_start)?;
    let ended = supervise::run(command).map(|status| (status, finish()));
    understudy.dismiss();
    let (status, written) = ended.map_err(cannot_start)?;
    if matches!(written, Err(Error::Write { .. })) {
        warnings.push(format!("what was recorded is kept in {}", folder.keep().display()));
    }
    Ok(Outcome { status, trace: written.map(|()| trace), warnings })
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Write { path: path.to_owned(), cause }
}

/// The parts go beside the trace, so that one of them can become it without being copied.
fn make_folder(trace: &Path, program: &Path) -> io::Result<tempfile::TempDir> {
    if fs::metadata(trace).is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("a recording must go to a regular file"));
    }
    if fs::canonicalize(trace).is_ok_and(|trace| fs::canonicalize(program).is_ok_and(|path| path == trace)) {
        return Err(io::Error::other("it is the program to record"));
    }
    let trace = std::path::absolute(trace)?;
    let parent = fs::canonicalize(trace.parent().unwrap_or(&trace))?;
    let folder = tempfile::Builder::new().prefix(".tracemill-").tempdir_in(parent)?;
    assemble::reserve_room(folder.path());
    Ok(folder)
}

fn rank() -> Option<u64> {
    let number = |name: &str| env::var(name).ok()?.parse::<u64>().ok();
    // Slurm also sets a rank of 0 for a batch script, which is no step.
    let in_slurm_step = number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1);
    RANK_VARIABLES.into_iter().chain(in_slurm_step.then_some("SLURM_PROCID")).find_map(number)
}

/// `trace.bin` becomes `trace.rank3.bin`.
fn with_rank(trace: &Path, rank: u64) -> PathBuf {
    let mut name = trace.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".rank{rank}"));
    if let Some(extension) = trace.extension() {
        name.push(".");
        name.push(extension);
    }
    trace.with_file_name(name)
}

fn prepended(variable: &str, item: &OsStr) -> OsString {
    let mut list = item.to_owned();
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    list
}
