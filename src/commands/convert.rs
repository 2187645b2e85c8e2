//! `tracemill convert`.

use super::digest::digest;
use super::origin::origin;
use crate::cli::Convert;
use crate::engine::Run;
use crate::output::Opened;
use crate::report::{Selection, TableOptions};
use crate::{Usage, terminal};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;

pub fn run(arguments: &Convert, command_line: &[OsString]) -> Result<()> {
    let Convert { traces, output, stats, tables: table_options, run: options } = arguments;
    if stats.is_some() && output.is_stdout() {
        bail!(Usage("-o - and --stats would both write to stdout; give -o a file".into()));
    } else if stats.is_none() && table_options.is_given() {
        bail!(Usage("--json, --csv, --sort and --top are about tables; add --stats".into()));
    }
    let selection = stats.as_ref().map_or(Ok(Selection::Nothing), |names| table_options.select(names))?;
    let run = Run::open(traces, options)?;
    let opened = (stats.is_none() || output.is_given())
        .then(|| output.open(&run.inputs, table_options.commands.filter(), options.threads()))
        .transpose()?;
    let (destination, writer, page) = match opened {
        Some(Opened { destination, sink, page }) => {
            let name = destination.name.clone();
            (Some(destination), Some((sink, name)), page)
        }
        None => (None, None, None),
    };

    let widened = page.as_ref().map(|_| selection.widened());
    let mut tables = digest(&run, options, writer, widened.as_ref().unwrap_or(&selection), &table_options.analysis())?;
    table_options.commands.warn_if_unmatched();
    if let Some((page, destination)) = page.zip(destination.as_ref()) {
        TableOptions::default().arrange(&mut tables)?;
        page.write(&tables, &origin(traces, command_line)).with_context(|| destination.cannot_write())?;
        selection.narrow(&mut tables);
    }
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
