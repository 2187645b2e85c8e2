//! The `tracemill` command. To extend it, see the `tracemill-sdk` crate; this one has no interface.

mod arguments;
mod commands;
mod progress;
mod size_limit;
mod terminal;

use anyhow::{Context, Result};
use clap::Parser;
use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use tracemill_model::OptionError;

/// Runs a command line. Only for the binary and the fuzzers.
#[doc(hidden)]
pub fn run(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let error = match parse_and_run(&Vec::from_iter(words)) {
        Ok(status) => return status,
        Err(error) => error,
    };
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    terminal::say(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<OptionError>() { 2 } else { 1 })
}

fn parse_and_run(command_line: &[OsString]) -> Result<ExitCode> {
    let parsed = arguments::Cli::try_parse_from(command_line);
    if !parsed.as_ref().is_ok_and(|cli| cli.command.runs_a_program()) {
        size_limit::report_as_errors();
    }
    match parsed {
        Ok(cli) => commands::run(cli.command, command_line),
        Err(help_or_mistake) => {
            let printed = help_or_mistake.print();
            if !help_or_mistake.use_stderr() {
                printed.context("cannot write to stdout")?;
            }
            Ok(ExitCode::from(help_or_mistake.exit_code() as u8))
        }
    }
}
