//! `tracemill compare`.

use super::digest::digest;
use crate::cli::Compare;
use crate::compare::{Change, Comparison, KINDS, Profile};
use crate::engine::Run;
use crate::input::NotATrace;
use crate::report::units::{percent, time};
use crate::report::{Selection, text, to_stdout};
use crate::terminal::{self, printable};
use anyhow::{Context, Result, anyhow};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

const ROWS: usize = 20;
const NAME_WIDTH: usize = 56;
const SLOWER: u8 = 3;

pub fn run(arguments: &Compare) -> Result<ExitCode> {
    let paths = [&arguments.old, &arguments.new];
    let (old, new) = (read(paths[0], arguments)?, read(paths[1], arguments)?);
    for (kind, sides) in KINDS.iter().zip(old.times.iter().zip(&new.times)) {
        let lacking = match sides {
            (None, Some(times)) if !times.entries.is_empty() => paths[0],
            (Some(times), None) if !times.entries.is_empty() => paths[1],
            _ => continue,
        };
        let (file, table) = (lacking.display(), kind.table);
        terminal::note(format_args!(
            "{file} has no table {table}, so that is not compared; --stats=all --json saves it"
        ));
    }
    arguments.tables.commands.warn_if_unmatched();
    let comparison = Comparison::new(&old, &new);
    let options = &arguments.tables;
    let mut tables = comparison.tables();
    options.arrange(&mut tables)?;
    let printed = match () {
        () if options.json => options.print(&tables, &Selection::Standard),
        () if options.csv => options.print(&tables[1..], &Selection::Standard),
        () if options.sorts() => options.print(&tables, &Selection::Standard),
        () => to_stdout(|out| write(out, &comparison, options.top.unwrap_or(ROWS))),
    };

    let limit = arguments.fail_above.unwrap_or(f64::INFINITY);
    let slower: Vec<_> = comparison.slower_than(limit).collect();
    for change @ Change { kind, name, .. } in &slower {
        let (limit, ratio) = (percent(limit), percent(change.ratio().unwrap_or(0.0)));
        terminal::say(format_args!("{kind} {name} slowed by more than {limit}: by {ratio}"));
    }
    // A closed pipe must not hide a slowdown.
    if slower.is_empty() { printed.map(|()| ExitCode::SUCCESS) } else { Ok(SLOWER.into()) }
}

fn read(path: &Path, arguments: &Compare) -> Result<Profile> {
    if let Some(saved) = Profile::of_report(path).with_context(|| path.display().to_string())? {
        if arguments.run.filters.is_given() {
            terminal::note(format_args!("{} is a saved report, which the filters do not change", path.display()));
        }
        return Ok(saved);
    }
    let run = Run::open(&[path.into()], &arguments.run).map_err(|error| match error.is::<NotATrace>() {
        true => anyhow!("{error}, and no saved report, which is a plain file of JSON alone"),
        false => error,
    })?;
    let names = KINDS.iter().map(|kind| kind.table).chain(["run"]).map(String::from);
    let tables =
        digest(&run, &arguments.run, None, &Selection::IfPresent(names.collect()), &arguments.tables.analysis())?;
    Profile::of_run(&tables).with_context(|| path.display().to_string())
}

fn signed(value: f64, unit: fn(f64) -> String) -> String {
    format!("{}{}", if value > 0.0 && unit(value) != unit(0.0) { "+" } else { "" }, unit(value))
}

fn write(out: &mut dyn Write, Comparison { run, changes }: &Comparison, rows: usize) -> io::Result<()> {
    let times = |change: &Change| change.times().map(|nanos| nanos.map_or("-".into(), |nanos| time(nanos as f64)));
    let ratio = |change: &Change| change.ratio().map_or("-".into(), |ratio| signed(ratio, percent));
    let [old, new] = times(run);
    match run.difference() {
        0 if changes.is_empty() => return writeln!(out, "No change: both runs took {old}."),
        0 => writeln!(out, "Both runs took {old}.")?,
        difference => {
            writeln!(out, "The run went from {old} to {new}: {} ({}).", signed(difference as f64, time), ratio(run))?
        }
    }
    if changes.is_empty() {
        return Ok(());
    }
    let mut lines = vec![["kind", "name", "", "old", "new", "change", "by", "of the run"].map(String::from).to_vec()];
    for change in changes.iter().take(rows) {
        let (name, [old, new]) = (text::shortened(printable(&change.name), NAME_WIDTH), times(change));
        let (difference, share) = (signed(change.difference() as f64, time), signed(change.run_share, percent));
        lines.push(vec![change.kind.into(), name, change.status().into(), old, new, difference, ratio(change), share]);
    }
    writeln!(out, "\nChanges")?;
    text::aligned(out, lines, &[false, false, false, true, true, true, true, true])?;
    match changes.len().saturating_sub(rows) {
        0 => Ok(()),
        left_out => writeln!(out, "  … and {left_out} more (--top {} shows all)", changes.len()),
    }
}
