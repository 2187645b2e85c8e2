//! The `tracemill` command. To extend it, see the `tracemill-sdk` crate; this one has no interface.

mod cli;
mod clocks;
mod commands;
mod compare;
mod device_options;
mod engine;
mod filter;
mod html;
mod input;
mod modules;
mod output;
mod report;
mod scratch;
mod terminal;
mod timeline;

use clap::Parser;
use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

/// A mistake in the command line that only shows once it has been parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs a command line. Only for the binary and the fuzzers.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let command_line = Vec::from_iter(arguments);
    let command = match cli::Cli::try_parse_from(&command_line) {
        Ok(cli) => cli.command,
        Err(help_or_mistake) => {
            let _ = help_or_mistake.print();
            return ExitCode::from(help_or_mistake.exit_code() as u8);
        }
    };
    let error = match commands::run(command, &command_line) {
        Ok(status) => return status,
        Err(error) => error,
    };
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    terminal::say(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
