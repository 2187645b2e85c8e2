//! `tracemill compare`.

use crate::arguments::Compare;
use crate::terminal::{self, Terminal, to_stdout};
use anyhow::{Context, Result, anyhow};
use std::path::Path;
use std::process::ExitCode;
use tracemill_analysis::Selection;
use tracemill_engine::{NotATrace, Run, analyze};
use tracemill_model::units::percent;
use tracemill_report::compare::{self, Change, Comparison, KINDS, Profile};

const ROWS: usize = 20;
const SLOWER: u8 = 3;

pub fn run(arguments: &Compare) -> Result<ExitCode> {
    let paths = [&arguments.old, &arguments.new];
    let old = read(paths[0], arguments)?;
    let new = read(paths[1], arguments)?;
    for (kind, sides) in KINDS.iter().zip(old.times.iter().zip(&new.times)) {
        let lacking = match sides {
            (None, Some(times)) if !times.entries.is_empty() => paths[0],
            (Some(times), None) if !times.entries.is_empty() => paths[1],
            _ => continue,
        };
        let file = lacking.display();
        let table = kind.table;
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
        () => to_stdout(|out| compare::write(out, &comparison, options.top.unwrap_or(ROWS))),
    };

    let limit = arguments.fail_above.unwrap_or(f64::INFINITY);
    let slower: Vec<_> = comparison.slower_than(limit).collect();
    for change @ Change { kind, name, .. } in &slower {
        let limit = percent(limit);
        let ratio = percent(change.ratio().unwrap_or(0.0));
        terminal::say(format_args!("{kind} {name} slowed by more than {limit}: by {ratio}"));
    }
    // A closed pipe must not hide a slowdown.
    if slower.is_empty() { printed.map(|()| ExitCode::SUCCESS) } else { Ok(SLOWER.into()) }
}

fn read(path: &Path, arguments: &Compare) -> Result<Profile> {
    let options = arguments.run.options();
    if let Some(saved) = Profile::of_report(path).with_context(|| path.display().to_string())? {
        if options.timeline.filters.is_given() {
            terminal::note(format_args!("{} is a saved report, which the filters do not change", path.display()));
        }
        return Ok(saved);
    }
    let terminal = Terminal::new(arguments.run.verbose);
    let run = Run::open(&[path.into()], options, &terminal).map_err(|error| match error.is::<NotATrace>() {
        true => anyhow!("{error}, and no saved report, which is a plain file of JSON alone"),
        false => error,
    })?;
    let names = KINDS.iter().map(|kind| kind.table).chain(["run"]).map(String::from);
    let results = analyze(&run, None, &Selection::IfPresent(names.collect()), &arguments.tables.analysis())?;
    Profile::of_run(&results.tables).with_context(|| path.display().to_string())
}
