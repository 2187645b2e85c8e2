//! Rebuilds, for the HTML report, the command that reads a run again.

use crate::arguments::{Cli, RunArguments};
use clap::parser::ValueSource;
use clap::{Args, Command, CommandFactory};
use std::ffi::OsString;
use std::path::PathBuf;
use tracemill_report::html::Origin;

const MOST_FILES: usize = 16;
/// The page sets the first two itself, and the others do not change what is drawn.
const NOT_REPEATED: [&str; 5] = ["begin", "distributed", "end", "jobs", "verbose"];

pub fn origin(traces: &[PathBuf], options: &RunArguments, shows_source: bool, command_line: &[OsString]) -> Origin {
    let mut files: Vec<_> = traces.iter().map(|path| path.display().to_string()).collect();
    files.sort();
    let first = files.first().cloned().unwrap_or_default();
    let title = if files.len() > 1 { format!("{first} and {} more", files.len() - 1) } else { first };
    if files.len() > MOST_FILES {
        files = vec!["TRACES".into()];
    }
    let words = files.into_iter().chain(reading_options(command_line));
    let quoted: Vec<_> = words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned()).collect();
    let files = traces.iter().chain(options.module_files()).map(|path| path.display().to_string()).collect();
    Origin { title, arguments: quoted.join(" "), files, shows_source }
}

fn reading_options(command_line: &[OsString]) -> Vec<String> {
    let matches = Cli::command().get_matches_from(command_line);
    let Some((_, given)) = matches.subcommand() else { return Vec::new() };
    let mut words = Vec::new();
    for option in RunArguments::augment_args(Command::new("")).get_arguments() {
        let id = option.get_id().as_str();
        let long = option.get_long().unwrap_or_default();
        if given.value_source(id) != Some(ValueSource::CommandLine) || NOT_REPEATED.contains(&id) {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            words.push(format!("--{long}"));
            words.extend(option.get_action().takes_values().then(|| value.to_string_lossy().into_owned()));
        }
    }
    words
}
