//! Reads a run into a timeline or a page, which appears only if all goes well.

use anyhow::{Context, Result, bail};
use std::ffi::OsStr;
use std::path::Path;
use tracemill_analysis::{Options, Selection};
use tracemill_engine::{Destination, NamedWriter, OutputOptions, Results, Run, Safeguard, Target, analyze};
use tracemill_formats::{WriteOptions, Writer};
use tracemill_model::{Note, OptionError};
use tracemill_report::html::{Contents, Origin, Page};
use tracemill_report::sort;

/// An output that is whole, but not yet under its name.
#[must_use]
pub struct Written(Option<Destination>);

impl Written {
    pub fn commit(self, run: &Run) -> Result<()> {
        let Some(destination) = self.0 else { return Ok(()) };
        let wrote = format!("wrote {}", destination.name);
        destination.commit()?;
        run.observer.note(Note::Detail(wrote));
        Ok(())
    }
}

pub fn page_options(path: &Path, safeguard: Safeguard) -> Result<OutputOptions> {
    let writer = path.extension().and_then(OsStr::to_str).and_then(Writer::of_extension);
    if writer.is_some_and(|writer| writer.name != "html") || path == Path::new("-") {
        bail!(OptionError(format!(
            "-o {}: this command writes a file for a browser, such as report.html",
            path.display()
        )));
    }
    Ok(OutputOptions { path: path.into(), format: Some("html".into()), writing: WriteOptions::default(), safeguard })
}

pub fn analyze_and_write(
    run: &Run,
    output: Option<OutputOptions>,
    selection: &Selection,
    options: &Options,
    origin: impl FnOnce() -> Origin,
) -> Result<(Results, Written)> {
    let Some(output) = output else { return Ok((analyze(run, None, selection, options)?, Written(None))) };
    let (destination, target) = output.open(run)?;
    let named = |sink| destination.filled_by(sink);
    let results = match target {
        Target::Timeline(sink) => analyze(run, Some(named(sink)), selection, options)?,
        Target::Report(out) => {
            let (page, sink) = Page::new(out);
            let mut results = analyze_for_page(run, named(sink), selection, options)?;
            page.write(contents(&mut results)?, &origin()).with_context(|| destination.cannot_write())?;
            selection.narrow(&mut results.tables);
            results
        }
    };
    Ok((results, Written(Some(destination))))
}

/// Makes every table, and those of the selection that only come by name.
pub fn analyze_for_page(run: &Run, writer: NamedWriter, selection: &Selection, options: &Options) -> Result<Results> {
    let options = Options { for_page: true, ..options.clone() };
    let mut results = analyze(run, Some(writer), &selection.widened(), &options)?;
    sort::arrange(&mut results.tables, &[], None)?;
    Ok(results)
}

pub fn contents(results: &mut Results) -> Result<Contents<'_>> {
    let explanation = results.explanation.as_mut().context("the page needs the run to be explained")?;
    let trail = explanation.trail.take().unwrap_or_default();
    Ok(Contents { tables: &results.tables, explanation, anomalies: &results.anomalies, trail })
}
