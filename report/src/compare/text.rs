//! A comparison for people.

use super::length::Part;
use super::noise::Series;
use super::{Change, Comparison};
use crate::text::{self, printable};
use std::io::{self, Write};
use tracemill_formats::shared::units::{counted, percent, time};

const NAME_WIDTH: usize = 48;
const ROWS: usize = 12;
const FEW_ROWS: usize = 5;

fn signed(value: f64, unit: fn(f64) -> String) -> String {
    format!("{}{}", if value > 0.0 && unit(value) != unit(0.0) { "+" } else { "" }, unit(value))
}

fn with_spread(mean: f64, series: &Series) -> String {
    time(mean) + &series.spread().map_or(String::new(), |spread| format!(" ± {}", time(spread.round())))
}

fn times(change: &Change) -> [String; 2] {
    [0, 1].map(|side| change.times()[side].map_or("-".into(), |mean| with_spread(mean as f64, &change.series[side])))
}

fn ratio(change: &Change) -> String {
    change.ratio().map_or("-".into(), |ratio| signed(ratio, percent))
}

fn name(name: &str) -> String {
    text::shortened(printable(name), NAME_WIDTH)
}

/// `top` is the number of rows in each table.
pub fn write(out: &mut dyn Write, comparison: &Comparison, top: Option<usize>) -> io::Result<()> {
    let run = &comparison.run;
    let [causes, others] = [true, false].map(|causes| Vec::from_iter(comparison.listed(causes)));
    let [old, new] = times(run);
    match run.difference() {
        0 if causes.is_empty() && others.is_empty() => return writeln!(out, "No change: both runs took {old}."),
        0 if old == new => writeln!(out, "Both runs took {old}.")?,
        difference => {
            writeln!(out, "The run went from {old} to {new}: {} ({}).", signed(difference as f64, time), ratio(run))?
        }
    }
    let [old_runs, new_runs] = run.series.each_ref().map(|series| series.0.len() as u64);
    let runs = format!("{old_runs} old and {}", counted(new_runs, "new run", "new runs"));
    match run.stands_out() {
        None => writeln!(out, "With one run a side, the noise is unknown. Give several: compare OLD… --to NEW…")?,
        Some(true) => writeln!(out, "That stands out from the noise of {runs} (mean ± standard deviation).")?,
        Some(false) => writeln!(out, "That is within the noise of {runs} (mean ± standard deviation).")?,
    }
    length(out, &comparison.length, top.unwrap_or(FEW_ROWS))?;
    changes(out, "Changes in the causes of waiting", causes, top.unwrap_or(FEW_ROWS))?;
    changes(out, "Changes", others, top.unwrap_or(ROWS))
}

/// The rows that are left out are summed, so that the column still adds up.
fn length(out: &mut dyn Write, parts: &[Part], rows: usize) -> io::Result<()> {
    if parts.is_empty() {
        return Ok(());
    }
    let (shown, rest) = parts.split_at(if parts.len() <= rows.saturating_add(1) { parts.len() } else { rows });
    let mut lines = vec![["name", "old", "new", "change", "in others' waiting"].map(String::from).to_vec()];
    for part in shown {
        let [old, new] = [0, 1].map(|side| with_spread(part.times[side] as f64, &part.series[side]));
        let in_waiting = if part.in_waiting == 0.0 { "-".into() } else { signed(part.in_waiting.round(), time) };
        lines.push(vec![name(&part.name), old, new, signed(part.difference() as f64, time), in_waiting]);
    }
    if !rest.is_empty() {
        let change = signed(rest.iter().map(|part| part.difference() as f64).sum(), time);
        lines.push(vec![format!("({} more)", rest.len()), String::new(), String::new(), change]);
    }
    writeln!(out, "\nWhere the run's length changed")?;
    text::aligned(out, lines, &[false, true, true, true, true])
}

/// What stands out from the noise comes first.
fn changes(out: &mut dyn Write, title: &str, mut changes: Vec<&Change>, rows: usize) -> io::Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    changes.sort_by_cached_key(|change| change.stands_out() == Some(false));
    let mut lines = vec![["kind", "name", "", "old", "new", "change", "by", "of the run"].map(String::from).to_vec()];
    for change in changes.iter().take(rows) {
        let status = if change.stands_out() == Some(false) { "in noise" } else { change.status() };
        let [old, new] = times(change);
        let difference = signed(change.difference() as f64, time);
        let share = signed(change.run_share, percent);
        lines.push(vec![
            change.kind.into(),
            name(&change.name()),
            status.into(),
            old,
            new,
            difference,
            ratio(change),
            share,
        ]);
    }
    writeln!(out, "\n{title}")?;
    text::aligned(out, lines, &[false, false, false, true, true, true, true, true])?;
    match changes.len().saturating_sub(rows) {
        0 => Ok(()),
        left_out => writeln!(out, "  … and {left_out} more (--top {} shows all)", changes.len()),
    }
}
