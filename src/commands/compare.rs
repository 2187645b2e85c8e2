//! `tracemill compare`.

use super::named_files::refuse_repeats;
use crate::arguments::Compare;
use crate::terminal::{self, Terminal, to_stdout};
use anyhow::{Context, Result, anyhow};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracemill_analysis::Selection;
use tracemill_engine::{NotATrace, Run, analyze};
use tracemill_formats::shared::units::percent;
use tracemill_model::RunEnding;
use tracemill_report::compare::{self, Comparison, Judgement, KINDS, Profile};
use tracemill_report::ending;
use tracemill_sdk::Ending;

const GATE_FAILS: u8 = 3;

pub fn run(arguments: &Compare) -> Result<ExitCode> {
    let sides = arguments.sides()?;
    sides.into_iter().try_for_each(|side| refuse_repeats(side, " on one side"))?;
    let paths = sides.concat();
    let runs: Vec<_> = paths.iter().map(|path| read(path, arguments)).collect::<Result<_>>()?;
    tell_of_missing_tables(&paths, &runs);
    let has_broken_run = tell_of_broken_runs(&paths, &runs);
    let options = &arguments.tables;
    options.commands.warn_if_unmatched();
    let (old, new) = runs.split_at(sides[0].len());
    let comparison = Comparison::new(old, new, arguments.gate())?;
    let mut tables = comparison.tables();
    options.arrange(&mut tables)?;
    let printed = match () {
        () if options.csv => options.print(&tables[1..2], &Selection::Standard),
        () if options.json || options.sorts() => options.print(&tables, &Selection::Standard),
        () => to_stdout(|out| {
            if has_broken_run {
                writeln!(
                    out,
                    "A run crashed, failed or was cut short, so these figures do not compare like with like."
                )?;
            }
            compare::write(out, &comparison, options.top)
        }),
    };

    let is_slower = arguments.fail_above.is_some_and(|limit| tell_of_slowdowns(&comparison, limit));
    if is_slower && paths.len() == 2 {
        terminal::note("with one run a side the noise is unknown, and may be all of this");
    }
    let refuses_run = has_broken_run && arguments.fail_above.is_some();
    if refuses_run {
        terminal::say("the gate fails, since it passes only whole runs");
    }
    // A closed pipe must not hide a slowdown.
    if is_slower || refuses_run { Ok(GATE_FAILS.into()) } else { printed.map(|()| ExitCode::SUCCESS) }
}

/// Says whether a run may have done less than the others.
fn tell_of_broken_runs(paths: &[PathBuf], runs: &[Profile]) -> bool {
    // A shell gives the statuses from here on for a program that it could not start, or that a signal ended.
    const FIRST_SHELL_STATUS: u32 = 126;
    // Some programs always end with a status other than 0, as `diff` does, and some scripts always stop a server.
    let is_usual = |ending: &RunEnding| {
        !ending.is_cut_short
            && matches!(ending.program, Some(Ending::Exited(status) | Ending::ChildKilled { status, .. }) if status < FIRST_SHELL_STATUS)
            && runs.iter().all(|run| run.ending.program == ending.program)
    };
    let mut has_broken_run = false;
    for (path, run) in paths.iter().zip(runs) {
        match ending::mishap(&run.ending) {
            None => {}
            Some(mishap) if is_usual(&run.ending) => {
                let doubt = match run.ending.program {
                    Some(Ending::ChildKilled { .. }) => "; compare cannot tell whether it was the same process",
                    _ => "",
                };
                terminal::note(format_args!("{}: {mishap}, as in every run{doubt}", path.display()));
            }
            Some(mishap) => {
                has_broken_run = true;
                terminal::warn(format_args!("{}: {mishap}", path.display()));
            }
        }
    }
    has_broken_run
}

fn tell_of_missing_tables(paths: &[PathBuf], runs: &[Profile]) {
    for kind in &KINDS {
        let has_rows = |run: &Profile| run.times_of(kind.name).is_some_and(|times| !times.entries.is_empty());
        if let Some(lacking) = runs.iter().position(|run| run.times_of(kind.name).is_none())
            && runs.iter().any(has_rows)
        {
            let file = paths[lacking].display();
            let table = kind.table;
            terminal::note(format_args!(
                "{file} has no table {table}, so that is not compared; --stats=all --json saves it"
            ));
        }
    }
}

/// Says whether the build fails.
fn tell_of_slowdowns(comparison: &Comparison, limit: f64) -> bool {
    let mut is_slower = false;
    for (change, judgement) in comparison.over(limit) {
        let what = format!("{} {}", change.kind, change.name());
        match judgement {
            Judgement::Slower(ratio) => {
                is_slower = true;
                terminal::say(format_args!("{what} slowed by more than {}: by {}", percent(limit), percent(ratio)));
            }
            Judgement::Unclear(ratio) => terminal::note(format_args!(
                "{what} took {} longer, but noise could explain that; more runs would tell",
                percent(ratio)
            )),
        }
    }
    is_slower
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
    let names = Profile::tables().map(String::from);
    let results = analyze(&run, None, &Selection::IfPresent(names.collect()), &arguments.tables.analysis())?;
    Profile::of_run(&results.tables).with_context(|| path.display().to_string())
}
