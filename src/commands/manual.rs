//! Shell completions and man pages, from the same definitions as `--help`.

use crate::arguments::Cli;
use crate::terminal::to_stdout;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use std::fs;
use std::path::Path;
use tracemill_engine::{Destination, Safeguard};

pub fn completions(shell: Shell) -> Result<()> {
    let mut command = Cli::command().bin_name("tracemill");
    command.build();
    let mut script = Vec::new();
    shell.generate(&command, &mut script);
    to_stdout(|out| out.write_all(&script))
}

/// The pages appear only once all of them are whole.
pub fn pages(folder: &Path, safeguard: &Safeguard) -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    fs::create_dir_all(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    let mut written = Vec::new();
    write_pages(&command, folder, safeguard, &mut written)?;
    written.into_iter().try_for_each(Destination::commit)
}

fn write_pages(command: &Command, folder: &Path, safeguard: &Safeguard, written: &mut Vec<Destination>) -> Result<()> {
    let man = Man::new(command.clone()).source(concat!("tracemill ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    man.render(&mut roff)?;
    // The library has no section for examples.
    let page = ["Examples:", "Example:"].iter().fold(String::from_utf8_lossy(&roff).into_owned(), |page, heading| {
        page.replace(&format!(".SH EXTRA\n{heading}"), ".SH EXAMPLES")
    });
    let path = folder.join(man.get_filename());
    // Every man page begins with a request, and so with a dot.
    safeguard.check_file(&path, |head| head.starts_with(b"."))?;
    let (destination, mut out) = Destination::file(&path)?;
    out.write_all(page.as_bytes()).with_context(|| destination.cannot_write())?;
    written.push(destination);
    command.get_subcommands().try_for_each(|command| write_pages(command, folder, safeguard, written))
}
