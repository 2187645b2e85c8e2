//! Shell completions and man pages, from the same definitions as `--help`.

use crate::cli::Cli;
use crate::report::to_stdout;
use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use std::path::Path;

pub fn completions(shell: Shell) -> Result<()> {
    let mut command = Cli::command().bin_name("tracemill");
    command.build();
    let mut script = Vec::new();
    shell.generate(&command, &mut script);
    to_stdout(|out| out.write_all(&script))
}

pub fn pages(folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}
