//! `tracemill record` and `tracemill header`.

use crate::arguments::Record;
use crate::terminal;
use anyhow::Result;
use std::io::ErrorKind;
use std::process::ExitCode;
use tracemill_model::OptionError;
use tracemill_recorder::{Error, Kind, Options, Outcome};

/// Ends as the program did, or as a shell would if it could not be started.
pub fn run(Record { output, skip, no_samples, min_call, max_depth, max_size, command }: &Record) -> Result<ExitCode> {
    if output.as_os_str() == "-" {
        anyhow::bail!(OptionError("a recording cannot go to stdout; give -o a file".into()));
    }
    let skip = skip.iter().copied().chain(no_samples.then_some(Kind::Samples)).collect();
    let options =
        Options { skip, max_size: *max_size, min_call: *min_call, max_depth: *max_depth, ..Options::default() };
    let Outcome { status, trace, warnings, .. } =
        match tracemill_recorder::record(command[0].as_ref(), &command[1..], output, &options) {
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
    terminal::to_stdout(|out| out.write_all(tracemill_recorder::HEADER.as_bytes()))
}
