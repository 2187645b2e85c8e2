//! Traces an unmodified program: samples of its stacks, MPI, threads, OpenCL, OpenMP, instrumented functions and annotations.
//!
//! [`record`] runs the program with a library injected (the `inject` folder). Each process writes a
//! *part* through shared mappings, which outlive a crash. When the program has ended, the parts
//! become one file of the events in [`tracemill_codes`].

#![allow(unsafe_code)]

#[cfg(can_record)]
mod launch;
#[cfg(can_record)]
mod shared;

#[cfg(can_record)]
use shared::{clock, identity, part};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// The C and C++ header for annotating a program.
pub const HEADER: &str = include_str!("../include/tracemill.h");

/// The size at which a recording stops, unless [`Options::max_size`] gives another.
pub const DEFAULT_MAX_SIZE: u64 = 1 << 30;

/// What to record.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The kinds of events to leave out.
    pub skip: Vec<Kind>,
    /// Recording stops before the trace would pass this many bytes.
    pub max_size: Option<u64>,
    /// Instrumented calls that take fewer nanoseconds are dropped.
    pub min_call: Option<u64>,
    /// So are those within this many others.
    pub max_depth: Option<u64>,
    /// Short constructs are recorded one by one, however often they fire.
    pub no_budget: bool,
    /// An earlier recording of the same name is renamed, and not replaced.
    pub keeps_earlier: bool,
}

/// A kind of events that can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Mpi,
    Threads,
    OpenMp,
    OpenCl,
    Calls,
    Blocking,
    Futexes,
    Yields,
    Pipes,
    Stdio,
    Children,
    Samples,
}

impl Kind {
    /// Each kind, with its name on the command line.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Mpi, "mpi"),
        (Self::Threads, "threads"),
        (Self::OpenMp, "openmp"),
        (Self::OpenCl, "opencl"),
        (Self::Calls, "calls"),
        (Self::Blocking, "blocking"),
        (Self::Futexes, "futexes"),
        (Self::Yields, "yields"),
        (Self::Pipes, "pipes"),
        (Self::Stdio, "stdio"),
        (Self::Children, "children"),
        (Self::Samples, "samples"),
    ];

    #[cfg(can_record)]
    fn bits(self) -> u64 {
        match self {
            Self::Mpi => part::kind::MPI,
            Self::Threads => part::kind::THREADS | part::kind::FUTEXES | part::kind::YIELDS,
            Self::OpenMp => part::kind::OPENMP,
            Self::OpenCl => part::kind::OPENCL,
            Self::Calls => part::kind::CALLS,
            Self::Blocking => part::kind::BLOCKING | part::kind::PIPES,
            Self::Futexes => part::kind::FUTEXES,
            Self::Yields => part::kind::YIELDS,
            Self::Pipes => part::kind::PIPES,
            Self::Stdio => part::kind::STDIO,
            Self::Children => part::kind::CHILDREN,
            Self::Samples => part::kind::SAMPLES,
        }
    }
}

/// How a recorded run went.
#[derive(Debug)]
pub struct Outcome {
    /// How the program ended.
    pub status: ExitStatus,
    /// The trace, or why the program ran but left none.
    pub trace: Result<PathBuf, Error>,
    /// What the user should know about the trace.
    pub warnings: Vec<String>,
    /// The trace is that of one rank, and other ranks have files of their own.
    pub has_other_ranks: bool,
}

/// Why there is no trace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This build has no recorder.
    #[error("recording needs 64-bit Linux with glibc")]
    Unsupported,
    /// The program could not be started.
    #[error("cannot run {}: {cause}", program.display())]
    Start {
        /// The program as it was named.
        program: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The program ran, but made no call that is traced.
    #[error(
        "nothing was recorded, so no trace was written. Either samples were off and the program used no MPI, threads, \
         OpenMP, annotation, -finstrument-functions or OpenCL loader with layers, or what it ran was linked statically"
    )]
    NothingRecorded,
    /// The program ran unrecorded, as [`record`] had warned that it would.
    #[error("the program cannot be recorded")]
    Unrecordable,
}

/// Runs `program` to its end and writes what it did to `trace`.
///
/// `warn` hears what can be told before the program starts. Under an MPI launcher the rank is added to the
/// file's name. Signals sent to this process are passed on to the program. Call it before starting any thread: it
/// forks, and blocks signals meanwhile.
pub fn record(
    program: &Path,
    arguments: &[OsString],
    trace: &Path,
    options: &Options,
    warn: impl FnOnce(String),
) -> Result<Outcome, Error> {
    #[cfg(can_record)]
    return launch::record(program, arguments, trace, options, warn);
    #[cfg(not(can_record))]
    {
        let _ = (program, arguments, trace, options, warn);
        Err(Error::Unsupported)
    }
}

/// The file that [`record`] writes when it is asked for `trace`.
pub fn trace_name(trace: &Path) -> PathBuf {
    #[cfg(can_record)]
    return launch::trace_name(trace);
    #[cfg(not(can_record))]
    trace.to_owned()
}

/// Ends this process as the program ended: with its exit code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    #[cfg(can_record)]
    launch::die_of_same_signal(status);
    std::process::exit(status.code().unwrap_or(1))
}
