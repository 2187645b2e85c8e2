//! Shell completions and man pages, from the same definitions as `--help`.

use crate::arguments::Cli;
use crate::terminal::to_stdout;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use std::path::Path;
use std::{fs, io};

pub fn completions(shell: Shell) -> Result<()> {
    let mut command = Cli::command().bin_name("tracemill");
    command.build();
    let mut script = Vec::new();
    shell.generate(&command, &mut script);
    to_stdout(|out| out.write_all(&script))
}

pub fn pages(folder: &Path) -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let written = fs::create_dir_all(folder).and_then(|()| write_pages(&command, folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let man = Man::new(command.clone()).source(concat!("tracemill ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    man.render(&mut roff)?;
    // The library has no section for examples.
    let page = ["Examples:", "Example:"].iter().fold(String::from_utf8_lossy(&roff).into_owned(), |page, heading| {
        page.replace(&format!(".SH EXTRA\n{heading}"), ".SH EXAMPLES")
    });
    fs::write(folder.join(man.get_filename()), page)?;
    command.get_subcommands().try_for_each(|command| write_pages(command, folder))
}
