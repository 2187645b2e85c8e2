//! `tracemill record` and `tracemill header`.

use super::named_files::named_files;
use super::recording::Recording;
use crate::arguments::Record;
use crate::terminal;
use anyhow::{Result, bail};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use tracemill_model::OptionError;

pub fn run(Record { output, force, recorder, program }: &Record) -> Result<ExitCode> {
    if output.as_deref() == Some(Path::new("-")) {
        bail!(OptionError("a recording cannot go to stdout; give -o a file".into()));
    }
    let recording = Recording {
        program,
        chosen_name: output.as_deref(),
        default_name: "trace.bin".into(),
        recorder,
        safeguard: force.safeguard(named_files(program)),
    };
    recording.make(|recorded| {
        // In a script or a log, stderr holds what the program wrote and no more.
        if io::stderr().is_terminal() {
            recorded.announce();
        }
        Ok(())
    })
}

pub fn header() -> Result<()> {
    terminal::to_stdout(|out| out.write_all(tracemill_recorder::HEADER.as_bytes()))
}
