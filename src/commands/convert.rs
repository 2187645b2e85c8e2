//! `tracemill convert`.

use super::digest::digest;
use crate::cli::Convert;
use crate::engine::Run;
use crate::report::Selection;
use crate::{Usage, terminal};
use anyhow::{Result, bail};

pub fn run(arguments: &Convert) -> Result<()> {
    let Convert { traces, output, stats, tables: table_options, run: options } = arguments;
    if stats.is_some() && output.is_stdout() {
        bail!(Usage("-o - and --stats would both write to stdout; give -o a file".into()));
    } else if stats.is_none() && table_options.is_given() {
        bail!(Usage("--json, --csv, --sort and --top are about tables; add --stats".into()));
    }
    let selection = stats.as_ref().map_or(Ok(Selection::Nothing), |names| table_options.select(names))?;
    let run = Run::open(traces, options)?;
    let opened = (stats.is_none() || output.is_given())
        .then(|| output.open(&run.inputs, table_options.commands.filter()))
        .transpose()?;
    let (destination, writer) = opened.unzip();
    let writer = writer.zip(destination.as_ref().map(|destination| destination.name.clone()));

    let mut tables = digest(&run, options, writer, &selection, &table_options.analysis())?;
    table_options.commands.warn_if_unmatched();
    table_options.arrange(&mut tables)?;
    if let Some(destination) = destination {
        let name = destination.name.clone();
        destination.commit()?;
        if options.verbose {
            terminal::say(format_args!("wrote {name}"));
        }
    }
    if stats.is_some() { table_options.print(&tables, &selection) } else { Ok(()) }
}
