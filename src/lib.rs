//! The `tracemill` command. To extend it, see the `tracemill-sdk` crate; this one has no interface.

mod arguments;
mod commands;
mod progress;
mod terminal;

use clap::Parser;
use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use tracemill_model::OptionError;

/// Runs a command line. Only for the binary and the fuzzers.
#[doc(hidden)]
pub fn run(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let command_line = Vec::from_iter(words);
    let command = match arguments::Cli::try_parse_from(&command_line) {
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
    ExitCode::from(if error.is::<OptionError>() { 2 } else { 1 })
}
