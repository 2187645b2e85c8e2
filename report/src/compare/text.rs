//! A comparison for people.

use super::{Change, Comparison};
use crate::text::{self, printable};
use std::io::{self, Write};
use tracemill_model::units::{percent, time};

const NAME_WIDTH: usize = 56;

fn signed(value: f64, unit: fn(f64) -> String) -> String {
    format!("{}{}", if value > 0.0 && unit(value) != unit(0.0) { "+" } else { "" }, unit(value))
}

pub fn write(out: &mut dyn Write, Comparison { run, changes }: &Comparison, rows: usize) -> io::Result<()> {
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
        let name = text::shortened(printable(&change.name), NAME_WIDTH);
        let [old, new] = times(change);
        let difference = signed(change.difference() as f64, time);
        let share = signed(change.run_share, percent);
        lines.push(vec![change.kind.into(), name, change.status().into(), old, new, difference, ratio(change), share]);
    }
    writeln!(out, "\nChanges")?;
    text::aligned(out, lines, &[false, false, false, true, true, true, true, true])?;
    match changes.len().saturating_sub(rows) {
        0 => Ok(()),
        left_out => writeln!(out, "  … and {left_out} more (--top {} shows all)", changes.len()),
    }
}
