//! A file for each subcommand.

mod compare;
mod convert;
mod distributed;
mod dump;
mod explain;
mod manual;
mod modules;
mod named_files;
mod origin;
mod record;
mod recording;
mod scale;
mod view;
mod written;

use crate::arguments::Command;
use anyhow::Result;
use std::ffi::OsString;
use std::process::ExitCode;

pub fn run(command: Command, command_line: &[OsString]) -> Result<ExitCode> {
    match command {
        Command::Convert(arguments) => convert::run(&arguments, command_line)?,
        Command::Compare(arguments) => return compare::run(&arguments),
        Command::Scale(arguments) => scale::run(&arguments)?,
        Command::Record(arguments) => return record::run(&arguments),
        Command::Header => record::header()?,
        Command::Dump(arguments) => dump::run(&arguments)?,
        Command::Completions { shell } => manual::completions(shell)?,
        Command::Manual { folder, force } => manual::pages(&folder, &force.safeguard(Vec::new()))?,
        Command::Explain(arguments) => return explain::run(&arguments, command_line),
        Command::View(arguments) => view::run(&arguments, command_line)?,
        Command::Modules(arguments) => modules::run(&arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}
