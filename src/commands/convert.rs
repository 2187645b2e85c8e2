//! `tracemill convert`.

use super::distributed::with_run;
use super::origin::origin;
use super::written::analyze_and_write;
use crate::arguments::Convert;
use anyhow::{Result, bail};
use std::ffi::OsString;
use tracemill_analysis::Selection;
use tracemill_engine::Results;
use tracemill_model::OptionError;

pub fn run(arguments: &Convert, command_line: &[OsString]) -> Result<()> {
    let Convert { traces, distributed, output, source, force, stats, tables: table_options, run: options } = arguments;
    if stats.is_some() && output.is_stdout() {
        bail!(OptionError("-o - and --stats would both write to stdout; give -o a file".into()));
    } else if stats.is_none() && table_options.is_given() {
        bail!(OptionError("--json, --csv, --sort and --top are about tables; add --stats".into()));
    }
    let selection = stats.as_ref().map_or(Ok(Selection::Nothing), |names| table_options.select(names))?;
    let analysis = &table_options.analysis();
    let safeguard = force.safeguard(options.module_files().to_vec());
    let output =
        (stats.is_none() || output.is_given()).then(|| output.options(table_options.commands.filter(), safeguard));
    // In a job only rank 0 may speak, and no rank knows yet which it is.
    if let Some(output) = output.as_ref().filter(|_| !distributed) {
        output.check_early(traces)?;
    }
    with_run(traces, options, *distributed, analysis, |run| {
        let (Results { mut tables, .. }, written) =
            analyze_and_write(run, output, &selection, analysis, || origin(traces, options, *source, command_line))?;
        table_options.commands.warn_if_unmatched();
        table_options.arrange(&mut tables)?;
        written.commit(run)?;
        if stats.is_some() { table_options.print(&tables, &selection) } else { Ok(()) }
    })
}
