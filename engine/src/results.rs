//! Reads a whole run, and gathers what was asked of it.

use crate::filter::Filter;
use crate::observer::Observer;
use crate::pass::{self, NamedWriter, Sinks};
use crate::run::Run;
use crate::survey::{Survey, survey};
use anyhow::{Context, Result, bail};
use std::ops::Range;
use tracemill_analysis::Selection;
use tracemill_model::{Anomalies, Filters, Note};
use tracemill_sdk::{Nanos, Table, row};
use tracemill_timeline::{Milestones, Outcome};

/// Reads a run into a writer, if there is one, and returns the tables that were asked for.
pub fn analyze(
    run: &Run,
    writer: Option<NamedWriter>,
    selection: &Selection,
    analysis_options: &tracemill_analysis::Options,
) -> Result<Vec<Table>> {
    let options = &run.options.timeline;
    let offers = tracemill_analysis::OFFERS.iter().filter(|offer| selection.needs(offer));
    let explains = offers.clone().any(|offer| offer.tables == tracemill_analysis::EXPLAIN_TABLES);
    let survey = survey(run, explains)?;
    let window = Some(window_to_explain(run, &survey, &options.filters));
    let unread =
        offers.clone().flat_map(|offer| offer.tables).copied().filter(|table| !selection.keeps(table)).collect();
    let analysis_options = &tracemill_analysis::Options { window, unread, ..analysis_options.clone() };
    let mut sinks = Sinks {
        filter: Filter::new(&options.filters),
        writer,
        analyses: offers.map(|offer| (offer.create)(analysis_options)).collect(),
    };

    let Outcome { catalog, mut summary, tables: mut of_modules, .. } =
        pass::play_into(run, &mut sinks, &survey.corrections, &survey.never_matched)?;
    sinks.drain(&catalog)?;
    // Rules see a state's own name, which the catalog no longer has under the other names.
    for rule in options.classes.iter().filter(|_| !options.eztrace_names) {
        if !catalog.states.iter().any(|state| rule.applies_to(state)) {
            run.observer.note(Note::Warning(format!("--class with {} matches nothing", rule.pattern())));
        }
    }
    let mut clocks = survey.report(&run.members, &mut summary.anomalies, run.observer);
    if let Some(filter) = &sinks.filter {
        filter.conclude(&catalog, &mut summary, run.observer);
        of_modules.iter_mut().chain([&mut clocks]).for_each(|table| filter.hide_rows(table));
    }

    let mut tables = Vec::new();
    for analysis in sinks.analyses {
        let filter = sinks.filter.as_ref().filter(|_| analysis.wants().waits);
        for mut table in analysis.tables(&catalog, &mut summary) {
            filter.into_iter().for_each(|filter| filter.hide_rows(&mut table));
            tables.push(table);
        }
    }
    if let Some(NamedWriter { sink, name }) = sinks.writer {
        sink.finish(&catalog, &mut summary).with_context(|| format!("cannot write {name}"))?;
    }
    tables.insert(tables.len().min(1), anomalies_table(&summary.anomalies));
    tables.push(clocks);
    let ignores_a_filter = |table: &&Table| {
        let sums_processes = table.columns.iter().all(|column| column != "process");
        !table.rows.is_empty()
            && (options.filters.window().is_some() || (sums_processes && !options.filters.ranks.is_empty()))
    };
    let whole_run: Vec<String> = of_modules.iter().filter(ignores_a_filter).map(|table| table.name.clone()).collect();
    let tables = selection.pick(tables, of_modules)?;
    for table in tables.iter().filter(|table| whole_run.contains(&table.name)) {
        run.observer.note(Note::Remark(format!("table {} is its module's own, and covers the whole run", table.name)));
    }
    run.observer.note(Note::Detail(format!("read {} events", summary.events)));
    check_repairs(&summary.anomalies, run.options.strict, run.observer)?;
    Ok(tables)
}

/// For MPI, from the last initialisation to the first finalize, or else to the end of the last
/// call. `--begin` and `--end` each replace their own edge.
fn window_to_explain(run: &Run, survey: &Survey, filters: &Filters) -> Range<Nanos> {
    let clocks = run.shifted_to_origin(&survey.corrections);
    let times = |pick: fn(&Milestones) -> Option<Nanos>| {
        survey.milestones.iter().zip(&clocks).filter_map(move |(own, clock)| Some(clock.apply(pick(own)?)))
    };
    let begin = times(|own| own.initialized).max().unwrap_or(0);
    let end = times(|own| own.finalizing).min().or_else(|| times(|own| own.last_call_end).max()).unwrap_or(Nanos::MAX);
    let window = filters.begin.unwrap_or(begin)..filters.end.unwrap_or(end);
    if window.is_empty() { filters.window().unwrap_or(0..Nanos::MAX) } else { window }
}

/// Gives one warning for each kind of repair, and fails if none is allowed.
pub fn check_repairs(anomalies: &Anomalies, strict: bool, observer: &dyn Observer) -> Result<()> {
    for (kind, found) in anomalies.iter() {
        observer.note(Note::Warning(format!("{kind} ({}, first at {}): {}", found.count, found.first, found.advice)));
    }
    match anomalies.iter().next() {
        Some((kind, found)) if strict => bail!("{}: --strict allows no repair, and met {kind}", found.first),
        _ => Ok(()),
    }
}

fn anomalies_table(anomalies: &Anomalies) -> Table {
    let mut table = Table::new("anomalies", "Anomalies", &["kind", "count", "first", "advice"]).largest_first("count");
    table.rows = anomalies.iter().map(|(kind, found)| row![kind, found.count, &*found.first, &*found.advice]).collect();
    table
}
