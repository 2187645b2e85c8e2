//! `tracemill explain`.

use super::distributed::with_run;
use super::origin::origin;
use super::written::analyze_and_write;
use crate::arguments::Explain;
use crate::terminal::{self, to_stdout};
use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracemill_analysis::{Options, Selection, explain};
use tracemill_engine::{OutputOptions, Results, Run};
use tracemill_formats::{WriteOptions, Writer};
use tracemill_model::OptionError;
use tracemill_recorder::{Error, Outcome};
use tracemill_report::html::Origin;
use tracemill_report::text;
use tracemill_report::verdict::{self, Verdict};

/// The tables that `--top` and `--sort` add to the verdict.
const EVIDENCE: [&str; 3] = ["causes", "blame", "critical_path"];
const ROWS: usize = 4;

pub fn run(arguments: &Explain, command_line: &[OsString]) -> Result<ExitCode> {
    let selection = selection(arguments)?;
    arguments.run.options().timeline.filters.check()?;
    match &arguments.program[..] {
        [program, words @ ..] if arguments.traces.is_empty() && !is_trace(program.as_ref()) => {
            record_and_explain(program, words, |trace| explain(&[trace], arguments, &selection, command_line))
        }
        more_traces => {
            let traces = Vec::from_iter(arguments.traces.iter().cloned().chain(more_traces.iter().map(PathBuf::from)));
            explain(&traces, arguments, &selection, command_line).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn selection(Explain { stats, tables, what_if, output, .. }: &Explain) -> Result<Selection> {
    if let Some(output) = output.as_ref().filter(|output| names_other_format(output) || *output == Path::new("-")) {
        bail!(OptionError(format!(
            "-o {}: explain writes a file for a browser, such as report.html",
            output.display()
        )));
    }
    let named = |names: &[&str]| Selection::Named(names.iter().map(|&name| name.into()).collect());
    Ok(match stats {
        Some(names) if !what_if.is_empty() && !tables.csv && !names.iter().any(|name| name == "what_if") => {
            tables.select(&[names, &["what_if".into()][..]].concat())?
        }
        Some(names) => tables.select(names)?,
        None if tables.csv => bail!(OptionError("--csv prints one table; name it, as in --stats=causes".into())),
        None if tables.json => named(&[&["run", "anomalies", "clocks"], explain::TABLES].concat()),
        None if tables.is_given() => named(&[&["anomalies", "efficiency"], &EVIDENCE[..]].concat()),
        None => named(&["anomalies", "efficiency"]),
    })
}

fn names_other_format(output: &Path) -> bool {
    let writer = output.extension().and_then(OsStr::to_str).and_then(Writer::of_extension);
    writer.is_some_and(|writer| writer.name != "html")
}

/// Anything that exists and is no executable or script. Permissions say nothing on some file systems.
fn is_trace(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_program = path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (start == *b"\x7fELF" || start.starts_with(b"#!"));
    path == Path::new("-") || (path.exists() && !is_program)
}

/// Ends as the program did, unless that succeeded and explaining it did not.
fn record_and_explain(
    program: &OsStr,
    words: &[OsString],
    explain: impl FnOnce(PathBuf) -> Result<()>,
) -> Result<ExitCode> {
    let program = Path::new(program);
    let wanted = PathBuf::from(format!("tracemill-{}.bin", program.file_name().unwrap_or_default().display()));
    let Outcome { status, trace, warnings, .. } =
        match tracemill_recorder::record(program, words, &wanted, &Default::default()) {
            Err(Error::Start { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                bail!("{}: no such trace, folder or program", program.display())
            }
            outcome => outcome?,
        };
    warnings.iter().for_each(terminal::warn);
    let explained = trace.map_err(anyhow::Error::from).and_then(|trace| {
        terminal::say(format_args!("the trace is in {}", trace.display()));
        if trace == wanted {
            return explain(trace);
        }
        terminal::note("that is one rank of a job; explain the files of all ranks together once it has ended");
        Ok(())
    });
    match explained {
        Err(error) if status.success() => return Err(error),
        Err(error) => terminal::say(format_args!("error: {error:#}")),
        Ok(()) => {}
    }
    tracemill_recorder::exit_like(status)
}

fn explain(traces: &[PathBuf], arguments: &Explain, selection: &Selection, command_line: &[OsString]) -> Result<()> {
    let options = &Options { what_if: arguments.what_if.clone(), ..arguments.tables.analysis() };
    with_run(traces, &arguments.run, arguments.distributed, options, |run| {
        explain_run(run, arguments, selection, options, || origin(traces, command_line))
    })
}

fn explain_run(
    run: &Run,
    arguments: &Explain,
    selection: &Selection,
    options: &Options,
    origin: impl FnOnce() -> Origin,
) -> Result<()> {
    let table_options = &arguments.tables;
    let page = arguments.output.clone().map(|path| OutputOptions {
        path,
        format: Some("html".into()),
        writing: WriteOptions::default(),
    });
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
