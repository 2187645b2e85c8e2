//! `tracemill scale`.

use super::named_files::refuse_repeats;
use super::written::page_options;
use crate::arguments::Scale;
use crate::terminal::{self, Terminal, to_stdout};
use anyhow::{Context, Result, bail};
use std::path::PathBuf;
use tracemill_analysis::{Options, Selection};
use tracemill_engine::{Run, Target, analyze};
use tracemill_model::OptionError;
use tracemill_report::data;
use tracemill_report::scale::{self, Measured, Scaling};

pub fn run(arguments: &Scale) -> Result<()> {
    let Scale { runs, weak, output, force, json, top, run: options } = arguments;
    let [earlier @ .., last] = &runs[..] else { return Ok(()) };
    if earlier.is_empty() {
        bail!(OptionError("give runs of two sizes or more, each a trace or the folder that holds its files".into()));
    }
    refuse_repeats(runs, "")?;
    options.options().timeline.filters.check()?;
    let safeguard = force.safeguard([runs, options.module_files()].concat());
    let page = output.as_deref().map(|path| page_options(path, safeguard)).transpose()?;
    page.iter().try_for_each(|page| page.check_early(runs))?;

    let terminal = Terminal::new(options.verbose);
    let open = |path: &PathBuf| Run::open(std::slice::from_ref(path), options.options(), &terminal);
    let mut measured = Vec::new();
    for path in earlier {
        measured.push(measure(&open(path)?, path.display().to_string())?);
    }
    let last_run = open(last)?;
    measured.push(measure(&last_run, last.display().to_string())?);
    let scaling = Scaling::new(measured, *weak)?;
    for mishap in &scaling.mishaps {
        terminal::warn(format_args!("{mishap}, so it may have done less work than the others"));
    }

    if let Some((destination, Target::Report(mut out))) = page.map(|page| page.open(&last_run)).transpose()? {
        scale::write_page(&mut out, &scaling).with_context(|| destination.cannot_write())?;
        drop(out);
        destination.commit()?;
    }
    to_stdout(|out| if *json { data::json(out, &scaling.tables()) } else { scale::write(out, &scaling, *top) })
}

fn measure(run: &Run, name: String) -> Result<Measured> {
    let selection = Selection::Named(vec!["efficiency".into()]);
    let results = analyze(run, None, &selection, &Options { for_scaling: true, ..Options::default() })?;
    let explanation = results.explanation.with_context(|| format!("{name} could not be explained"))?;
    Measured::new(name, explanation)
}
