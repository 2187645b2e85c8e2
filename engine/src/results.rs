//! Reads a whole run, and gathers what was asked of it.

use crate::filter::Filter;
use crate::observer::Observer;
use crate::output::NamedWriter;
use crate::pass::Sinks;
use crate::preparation::{Prepared, prepare};
use crate::run::{Run, processes};
use crate::scratch::Scratch;
use crate::shards::{Conversion, Job};
use crate::survey::Survey;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_analysis::explain::{self, Explain, Explanation};
use tracemill_analysis::{ANALYSES, Options, Selection};
use tracemill_model::{Anomalies, Catalog, Clock, Filters, Note, RunEnding, Workers};
use tracemill_sdk::{Nanos, Table, row};
use tracemill_timeline::Milestones;

pub struct Results {
    /// Those that were asked for.
    pub tables: Vec<Table>,
    /// If any of its tables was.
    pub explanation: Option<Explanation>,
    pub anomalies: Anomalies,
}

/// Reads a run into a writer, if there is one, and into the analyses that the selection needs.
pub fn analyze(run: &Run, writer: Option<NamedWriter>, selection: &Selection, options: &Options) -> Result<Results> {
    let filters = &run.options.timeline.filters;
    let may_have_samples = run.members.iter().any(|member| member.info.may_have_samples);
    let needed = ANALYSES.iter().enumerate().filter(|(_, analysis)| selection.needs(analysis, may_have_samples));
    let explains = needed.clone().any(|(_, analysis)| analysis.tables == explain::TABLES);
    let for_sums = options;
    let offered = needed.clone().flat_map(|(_, analysis)| analysis.tables).copied();
    let mut options = Options { unread: offered.filter(|table| !selection.keeps(table)).collect(), ..options.clone() };
    let (positions, analyses): (Vec<_>, _) =
        needed.filter_map(|(position, analysis)| Some((position, analysis.create?(&options)))).unzip();
    let mut sinks = Sinks { filter: Filter::new(filters), writer, analyses, ..Sinks::default() };

    let mut new_explain = |survey: &Survey| {
        options.window = Some(window_to_explain(run, survey, filters));
        explains.then(|| Explain::new(&options))
    };
    sinks.explain = new_explain(&Survey::new(run));
    let mut job = Job::for_sinks(&mut sinks, &positions);
    let _shared_folder = share_a_folder(run, &mut job)?;
    let Prepared { scanned, survey, clocks } =
        prepare(run, Some((job, &mut sinks)), for_sums)?.context("rank 0 has no work")?;
    // The sinks of a run that had to be examined have no record yet, so its milestones can still narrow the window.
    if !survey.milestones.is_empty() {
        sinks.explain = new_explain(&survey);
    }
    let Conversion { catalog, mut summary, tables: mut of_modules, parts: _parts } =
        scanned.merge(run, &clocks, &mut sinks)?;
    let found_later = std::mem::replace(&mut summary.anomalies, run.inputs.damage.clone());
    summary.anomalies.absorb(found_later);
    let processes = || run.members.iter().map(|member| &member.info);
    summary.ending = RunEnding::of(processes(), &summary.anomalies);
    summary.lacks = processes().map(|process| &process.lacks).max().cloned().unwrap_or_default();
    summary.unseen = processes().map(|process| process.unseen).sum();
    summary.read_bytes = processes().filter_map(|process| process.identity.read_bytes).fold(0, u64::saturating_add);
    summary.written_bytes =
        processes().filter_map(|process| process.identity.written_bytes).fold(0, u64::saturating_add);
    sinks.take(&catalog, &[], None)?;
    let duration = summary.end;
    warn_of_unused_class_rules(run, &catalog);
    let mut clocks = survey.report(&run.members, &mut summary.anomalies, run.observer);
    // A module of the user's may have a table of that name.
    let mut processes =
        of_modules.iter().all(|table| table.name != processes::NAME).then(|| processes::table(&run.members));
    if let Some(filter) = &sinks.filter {
        filter.conclude(&catalog, &mut summary, run.observer);
        of_modules.iter_mut().chain([&mut clocks]).chain(&mut processes).for_each(|table| filter.hide_rows(table));
    }

    let mut tables = Vec::new();
    for analysis in sinks.analyses.drain(..) {
        tables.extend(analysis.tables(&catalog, &mut summary));
    }
    let mut explanation =
        sinks.explain.take().map(|explain| explain.finish(&catalog, &mut summary, duration)).transpose()?;
    if let Some(explanation) = &mut explanation {
        explanation.apply(filters);
        tracemill_analysis::add_roles(&mut tables, &explanation.threads);
        let mut own = explanation.tables();
        let by_process =
            own.iter_mut().filter(|table| tracemill_analysis::explain::devices::TABLES.contains(&&*table.name));
        by_process.for_each(|table| sinks.filter.iter().for_each(|filter| filter.hide_rows(table)));
        tables.extend(own);
    }
    sinks.finish_writer(&catalog, &mut summary)?;
    tables.insert(tables.len().min(1), anomalies_table(&summary.anomalies));
    tables.push(clocks);
    tables.extend(processes);
    let unfiltered = Vec::from_iter(
        of_modules.iter().filter(|table| ignores_a_filter(table, filters)).map(|table| table.name.clone()),
    );
    let tables = selection.pick(tables, of_modules)?;
    for table in tables.iter().filter(|table| unfiltered.contains(&table.name)) {
        run.observer.note(Note::Remark(format!("table {} is its module's own, and covers the whole run", table.name)));
    }
    run.observer.note(Note::Detail(format!("read {} events", summary.events)));
    check_repairs(&summary.anomalies, run.options.strict, run.observer)?;
    Ok(Results { tables, explanation, anomalies: summary.anomalies })
}

/// What the other ranks of an MPI job do while rank 0 is in [`analyze`].
pub fn assist(run: &Run, options: &Options) -> Result<()> {
    let Some(Prepared { mut scanned, clocks, .. }) = prepare(run, None, options)? else { return Ok(()) };
    scanned.write_parts(run, &clocks, &scanned.folder.clone()).map(drop)
}

/// The ranks of an MPI job share the folder beside the output or, with no output, one in the current folder.
fn share_a_folder(run: &Run, job: &mut Job) -> Result<Option<Scratch>> {
    if run.options.team().cluster.is_none() || job.folder.is_some() {
        return Ok(None);
    }
    let scratch = std::env::current_dir().and_then(|current| Scratch::new_in(&current));
    let scratch = scratch.context("cannot make a temporary folder for the ranks to share in the current folder")?;
    job.folder = Some(scratch.path().into());
    Ok(Some(scratch))
}

fn warn_of_unused_class_rules(run: &Run, catalog: &Catalog) {
    let settings = &run.options.timeline;
    // Rules see a state's own name, which the catalog no longer has under the other names.
    for rule in settings.classes.iter().filter(|_| !settings.eztrace_names) {
        if !catalog.states.iter().any(|state| rule.applies_to(state)) {
            run.observer.note(Note::Warning(format!("--class with {} matches nothing", rule.pattern())));
        }
    }
}

/// Whether a module's table holds what a filter would have left out.
fn ignores_a_filter(table: &Table, filters: &Filters) -> bool {
    let sums_processes = table.column("process").is_none();
    !table.rows.is_empty() && (filters.window().is_some() || (sums_processes && !filters.ranks.is_empty()))
}

/// For MPI, from the first job's last initialisation to the last finalize. A rank with none counts until the end of its
/// last call. `--begin` and `--end` each replace their own edge.
fn window_to_explain(run: &Run, survey: &Survey, filters: &Filters) -> Range<Nanos> {
    // A profile is the part of a run that its user chose, and its devices work on after the last MPI call.
    if run.members.iter().all(|member| member.info.workers != Workers::Threads) {
        return filters.window().unwrap_or(0..Nanos::MAX);
    }
    let clocks = run.shifted_to_origin(&survey.corrections);
    // The worlds of a recording are jobs of their own, and none waits for another's start.
    let mut starts_of_jobs = BTreeMap::<u64, Nanos>::new();
    for ((member, own), clock) in run.members.iter().zip(&survey.milestones).zip(&clocks) {
        let job = if member.info.origin.run == 0 { 0 } else { member.info.group };
        if let Some(initialized) = own.initialized {
            let start = starts_of_jobs.entry(job).or_default();
            *start = clock.apply(initialized).max(*start);
        }
    }
    let begin = starts_of_jobs.into_values().min().unwrap_or(0);
    let end_of = |(own, clock): (&Milestones, &Clock)| Some(clock.apply(own.finalizing.or(own.last_call_end)?));
    let end = survey.milestones.iter().zip(&clocks).filter_map(end_of).max().unwrap_or(Nanos::MAX);
    let window = filters.begin.unwrap_or(begin)..filters.end.unwrap_or(end);
    if window.is_empty() { filters.window().unwrap_or(0..Nanos::MAX) } else { window }
}

/// Gives one warning for each kind of repair, and fails if none is allowed.
pub fn check_repairs(anomalies: &Anomalies, strict: bool, observer: &dyn Observer) -> Result<()> {
    for (kind, found) in anomalies.iter() {
        observer.note(Note::Warning(format!("{kind} ({}, first at {}): {}", found.count, found.first(), found.advice)));
    }
    match anomalies.iter().next() {
        Some((kind, found)) if strict => bail!("{}: --strict allows no repair, and met {kind}", found.first()),
        _ => Ok(()),
    }
}

fn anomalies_table(anomalies: &Anomalies) -> Table {
    let mut table = Table::new("anomalies", "Anomalies", &["kind", "count", "first", "advice"]).largest_first("count");
    table.rows = anomalies.iter().map(|(kind, found)| row![kind, found.count, found.first(), &*found.advice]).collect();
    table
}
