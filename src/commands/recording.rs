//! Runs the recorder, for `record` and for `explain -- PROGRAM`.

use crate::arguments::RecorderArguments;
use crate::{size_limit, terminal};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracemill_engine::Safeguard;
use tracemill_formats::shared::units;
use tracemill_recorder::{Error, Options, Outcome};

/// The statuses that a shell gives.
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;

/// A recording that is yet to be made.
pub struct Recording<'a> {
    /// The program, and its arguments.
    pub program: &'a [OsString],
    pub chosen_name: Option<&'a Path>,
    pub default_name: PathBuf,
    pub recorder: &'a RecorderArguments,
    pub safeguard: Safeguard,
}

pub struct Recorded {
    pub trace: PathBuf,
    /// It is one rank of a job, and the others have files of their own.
    pub has_other_ranks: bool,
}

impl Recording<'_> {
    /// Ends this process as the program ended, unless that succeeded and the recording or `then` did not.
    pub fn make(self, then: impl FnOnce(Recorded) -> Result<()>) -> Result<ExitCode> {
        let (program, arguments) = self.program.split_first().context("there is no program to record")?;
        let name = self.chosen_name.unwrap_or(&self.default_name);
        self.safeguard.check_recording(&tracemill_recorder::trace_name(name))?;
        // Whoever chose no name has not asked for anything to be replaced.
        let options = Options { keeps_earlier: self.chosen_name.is_none(), ..self.recorder.options() };
        let outcome = tracemill_recorder::record(program.as_ref(), arguments, name, &options, terminal::warn);
        size_limit::report_as_errors();
        let Outcome { status, trace, warnings, has_other_ranks, .. } = match outcome {
            Err(ref error @ Error::Start { ref cause, .. }) => {
                terminal::say(format_args!("error: {error}"));
                return Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_START }));
            }
            outcome => outcome?,
        };
        for warning in warnings {
            terminal::warn(warning);
        }
        let finished = match trace {
            Ok(trace) => then(Recorded { trace, has_other_ranks }),
            Err(nothing @ Error::NothingRecorded) => {
                terminal::say(nothing);
                Ok(())
            }
            // The warning before the run has said why.
            Err(Error::Unrecordable) => Ok(()),
            Err(error) => Err(error.into()),
        };
        match finished {
            Err(error) if status.success() => return Err(error),
            Err(error) => terminal::say(format_args!("error: {error:#}")),
            Ok(()) => {}
        }
        tracemill_recorder::exit_like(status)
    }
}

impl Recorded {
    /// Tells the user the file and its size.
    pub fn announce(&self) {
        let size = self.trace.metadata().map(|metadata| format!(" ({})", units::bytes(metadata.len() as f64)));
        terminal::say(format_args!("the trace is in {}{}", self.trace.display(), size.unwrap_or_default()));
    }
}
