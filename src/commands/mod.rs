//! A file for each subcommand.

mod convert;
mod digest;
mod dump;

use crate::cli::Command;
use anyhow::Result;
use std::process::ExitCode;

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Convert(arguments) => convert::run(&arguments)?,
        Command::Dump(arguments) => dump::run(&arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}
