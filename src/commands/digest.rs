//! What the commands that read a whole run share: the passes, the tables and the warnings.

use crate::cli::RunOptions;
use crate::clocks::Clock;
use crate::engine::{Run, Sinks};
use crate::report::{self, Selection};
use crate::terminal;
use crate::timeline::{NeverMatched, Outcome};
use anyhow::{Context, Result, bail};
use tracemill_sdk::Table;
use tracemill_sdk::internal::{Anomalies, Sink};

/// Reads a run into a writer, if there is one, and returns the tables that were asked for.
pub fn digest(
    run: &Run,
    options: &RunOptions,
    writer: Option<(Box<dyn Sink>, String)>,
    selection: &Selection,
    analysis_options: &tracemill_analysis::Options,
) -> Result<Vec<Table>> {
    let offers = tracemill_analysis::OFFERS.iter().filter(|offer| selection.needs(offer));
    let mut sinks = Sinks { writer, analyses: offers.map(|offer| (offer.create)(analysis_options)).collect() };
    let corrections = vec![Clock::default(); run.members.len()];
    let Outcome { catalog, mut summary, tables: of_modules, .. } =
        run.play_into(&mut sinks, &corrections, &NeverMatched::default())?;

    let mut tables = Vec::new();
    for analysis in sinks.analyses {
        tables.extend(analysis.tables(&catalog, &mut summary));
    }
    if let Some((writer, name)) = sinks.writer {
        writer.finish(&catalog, &mut summary).with_context(|| format!("cannot write {name}"))?;
    }
    tables.insert(tables.len().min(1), report::anomalies_table(&summary.anomalies));
    let tables = selection.pick(tables, of_modules)?;
    if options.verbose {
        terminal::say(format_args!("read {} events", summary.events));
    }
    judge(&summary.anomalies, options.strict)?;
    Ok(tables)
}

/// Prints one warning for each kind of repair, and fails if none is allowed.
pub fn judge(anomalies: &Anomalies, strict: bool) -> Result<()> {
    for (kind, found) in anomalies.iter() {
        terminal::warn(format_args!("{kind} ({}, first at {}): {}", found.count, found.first, found.advice));
    }
    match anomalies.iter().next() {
        Some((kind, found)) if strict => bail!("{}: --strict allows no repair, and met {kind}", found.first),
        _ => Ok(()),
    }
}
