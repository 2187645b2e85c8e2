//! `tracemill record` and `tracemill header`.

use crate::{report, terminal};
use anyhow::Result;
use clap::Args;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use tracemill_recorder::{Error, Outcome};

#[derive(Args)]
pub struct Record {
    /// Where the recording goes; under an MPI launcher, the rank is added to the name
    #[arg(short, long, value_name = "TRACE", default_value = "trace.bin")]
    output: PathBuf,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Ends as the program did, or as a shell would if it could not be started.
pub fn run(Record { output, command }: &Record) -> Result<ExitCode> {
    if output.as_os_str() == "-" {
        anyhow::bail!(crate::Usage("a recording cannot go to stdout; give -o a file".into()));
    }
    let Outcome { status, trace, warnings } =
        match tracemill_recorder::record(command[0].as_ref(), &command[1..], output) {
            Err(ref error @ Error::Start { ref cause, .. }) => {
                terminal::say(format_args!("error: {error}"));
                return Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 }));
            }
            outcome => outcome?,
        };
    warnings.iter().for_each(terminal::warn);
    match trace {
        Ok(_) => {}
        Err(nothing @ Error::NothingRecorded) => nothing.to_string().lines().for_each(terminal::say),
        Err(error) if status.success() => return Err(error.into()),
        Err(error) => terminal::say(format_args!("error: {error}")),
    }
    tracemill_recorder::exit_like(status)
}

pub fn header() -> Result<()> {
    report::to_stdout(|out| out.write_all(tracemill_recorder::HEADER.as_bytes()))
}
