//! `tracemill convert`.

use super::origin::origin;
use crate::arguments::Convert;
use crate::terminal::Terminal;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use tracemill_analysis::Selection;
use tracemill_engine::{NamedWriter, Observer, Results, Run, Target, analyze};
use tracemill_model::{Note, OptionError};
use tracemill_report::html::{Contents, Page};
use tracemill_report::sort;

pub fn run(arguments: &Convert, command_line: &[OsString]) -> Result<()> {
    let Convert { traces, output, stats, tables: table_options, run: options } = arguments;
    if stats.is_some() && output.is_stdout() {
        bail!(OptionError("-o - and --stats would both write to stdout; give -o a file".into()));
    } else if stats.is_none() && table_options.is_given() {
        bail!(OptionError("--json, --csv, --sort and --top are about tables; add --stats".into()));
    }
    let selection = stats.as_ref().map_or(Ok(Selection::Nothing), |names| table_options.select(names))?;
    let terminal = Terminal::new(options.verbose);
    let run = Run::open(traces, options.options(), &terminal)?;
    let mut destination = None;
    let mut writer = None;
    let mut page = None;
    if stats.is_none() || output.is_given() {
        let (opened, target) = output.options(table_options.commands.filter()).open(&run)?;
        let sink = match target {
            Target::Timeline(sink) => sink,
            Target::Report(out) => {
                let (new_page, sink) = Page::new(out);
                page = Some(new_page);
                sink
            }
        };
        writer = Some(NamedWriter { sink, name: opened.name.clone() });
        destination = Some(opened);
    }

    let widened = page.as_ref().map(|_| selection.widened());
    let Results { mut tables, explanation, anomalies } =
        analyze(&run, writer, widened.as_ref().unwrap_or(&selection), &table_options.analysis())?;
    table_options.commands.warn_if_unmatched();
    if let Some((page, destination)) = page.zip(destination.as_ref()) {
        sort::arrange(&mut tables, &[], None)?;
        let explanation = explanation.as_ref().context("the page needs the run to be explained")?;
        let contents = Contents { tables: &tables, explanation, anomalies: &anomalies };
        page.write(&contents, &origin(traces, command_line)).with_context(|| destination.cannot_write())?;
        selection.narrow(&mut tables);
    }
    table_options.arrange(&mut tables)?;
    if let Some(destination) = destination {
        let written = format!("wrote {}", destination.name);
        destination.commit()?;
        terminal.note(Note::Detail(written));
    }
    if stats.is_some() { table_options.print(&tables, &selection) } else { Ok(()) }
}
