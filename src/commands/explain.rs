//! `tracemill explain`.

use super::distributed::with_run;
use super::named_files::named_files;
use super::origin::origin;
use super::recording::Recording;
use super::written::{analyze_and_write, page_options};
use crate::arguments::Explain;
use crate::terminal::{self, to_stdout};
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracemill_analysis::{Options, Selection, explain};
use tracemill_engine::{OutputOptions, Results, Run};
use tracemill_model::OptionError;
use tracemill_report::html::Origin;
use tracemill_report::text;
use tracemill_report::verdict::{self, Verdict};

/// The tables that `--top` and `--sort` add to the verdict.
const EVIDENCE: [&str; 3] = ["causes", "blame", "critical_path"];
const ROWS: usize = 4;

pub fn run(arguments: &Explain, command_line: &[OsString]) -> Result<ExitCode> {
    let Explain { traces, program, output, recorder, .. } = arguments;
    if !traces.is_empty() && !program.is_empty() {
        bail!(OptionError("give either traces or a program; what follows -- is always a program".into()));
    } else if program.is_empty() && recorder.is_given() {
        bail!(OptionError(
            "--skip, --no-samples, --min-call, --max-depth, --max-size and --no-budget are about recording; \
             give a program after --"
                .into()
        ));
    }
    let selection = selection(arguments)?;
    arguments.run.options().timeline.filters.check()?;
    let safeguard = arguments.force.safeguard([&named_files(program), arguments.run.module_files()].concat());
    let chosen_name = output.as_deref().filter(|output| !program.is_empty() && names_recording(output));
    let page = match output {
        Some(path) if chosen_name.is_none() => Some(page_options(path, safeguard.clone())?),
        _ => None,
    };
    // In a job only rank 0 may speak, and no rank knows yet which it is.
    if let Some(page) = page.as_ref().filter(|_| !arguments.distributed) {
        page.check_early(traces)?;
    }
    let Some(executable) = program.first() else {
        return explain(traces, page, arguments, &selection, command_line).map(|()| ExitCode::SUCCESS);
    };
    let default_name = format!("tracemill-{}.bin", Path::new(executable).file_name().unwrap_or_default().display());
    Recording { program, chosen_name, default_name: default_name.into(), recorder, safeguard }.make(|recorded| {
        recorded.announce();
        if recorded.has_other_ranks {
            terminal::note("that is one rank of a job; explain the files of all ranks together once it has ended");
            return Ok(());
        }
        explain(&[recorded.trace], page, arguments, &selection, command_line)
    })
}

fn names_recording(output: &Path) -> bool {
    output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin"))
}

fn selection(Explain { stats, tables, what_if, .. }: &Explain) -> Result<Selection> {
    let named = |names: &[&str]| Selection::Named(names.iter().map(|&name| name.into()).collect());
    Ok(match stats {
        Some(names) if !what_if.is_empty() && !tables.csv && !names.iter().any(|name| name == "what_if") => {
            tables.select(&[names, &["what_if".into()][..]].concat())?
        }
        Some(names) => tables.select(names)?,
        None if tables.csv => bail!(OptionError("--csv prints one table; name it, as in --stats=causes".into())),
        None if tables.json => named(&[&["run", "anomalies", "clocks", "processes"], explain::TABLES].concat()),
        None if tables.is_given() => named(&[&["anomalies", "efficiency"], &EVIDENCE[..]].concat()),
        None => named(&["anomalies", "efficiency"]),
    })
}

fn explain(
    traces: &[PathBuf],
    page: Option<OutputOptions>,
    arguments: &Explain,
    selection: &Selection,
    command_line: &[OsString],
) -> Result<()> {
    let options = &Options { what_if: arguments.what_if.clone(), ..arguments.tables.analysis() };
    with_run(traces, &arguments.run, arguments.distributed, options, |run| {
        explain_run(run, page, arguments, selection, options, || {
            origin(traces, &arguments.run, arguments.source, command_line)
        })
    })
}

fn explain_run(
    run: &Run,
    page: Option<OutputOptions>,
    arguments: &Explain,
    selection: &Selection,
    options: &Options,
    origin: impl FnOnce() -> Origin,
) -> Result<()> {
    let table_options = &arguments.tables;
    let (Results { mut tables, explanation, anomalies }, written) =
        analyze_and_write(run, page, selection, options, origin)?;
    table_options.arrange(&mut tables)?;
    written.commit(run)?;
    let Some(explanation) = explanation.filter(|_| arguments.stats.is_none() && !table_options.json) else {
        return table_options.print(&tables, selection);
    };
    tables.retain(|table| EVIDENCE.contains(&&*table.name) && !table.rows.is_empty());
    to_stdout(|out| {
        verdict::write(out, &Verdict::new(&explanation, &anomalies))?;
        for table in &mut tables {
            table.details.extend(["serial_ns", "waiters"].map(String::from));
            writeln!(out)?;
            text::one_table(out, table, table_options.top.unwrap_or(ROWS), true)?;
        }
        Ok(())
    })
}
