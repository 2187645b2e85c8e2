//! The finest timeline that fits in a file: `Timeline` in `page/data.js`.

use super::encoder::{self, Encoder, Numbered};
use super::labels::{Label, Totals};
use super::overview::{Overview, RARE};
use super::private_paths::PrivatePaths;
use super::{Gathered, embedded, rows};
use rustc_hash::FxHashMap;
use tracemill_analysis::explain::Explanation;
use tracemill_sdk::Location;

const MOST_ROWS: usize = 256;
const MOST_MARKS: usize = 200_000;
/// Below this, a timeline that is still too large loses rows as well as detail.
const FEW_MARKS: usize = 30_000;
const COUNTERS_IN_ROW: usize = 12;
/// So that a search can tell what was left out, this many marks make room for the name of one such thing.
const MARKS_FOR_ABSENT_NAME: usize = 40;

/// `wanted` are rows to keep if any are kept.
pub fn within(
    room: usize,
    gathered: Gathered<Overview>,
    explanation: &Explanation,
    wanted: &[Location],
    paths: &PrivatePaths,
) -> String {
    let Gathered { store: mut overview, totals, catalog, window, mut lives } = gathered;
    let all = rows::all(&overview, &catalog, &mut lives, &window, wanted);
    let counter_count = overview.levels.lists.len();
    let mut shown = Vec::from_iter(&all);
    let mut most_rows = MOST_ROWS;
    let mut most_marks = MOST_MARKS;
    loop {
        shown = rows::choose(&shown, most_rows, &overview, &totals, explanation, wanted);
        let places = rows::places(shown.iter().copied());
        keep_only(&mut overview, &totals, &places, most_marks);
        let mut labels = Numbered::starting_with(Label::OTHERS);
        let mut timeline = Encoder::new(&overview, &catalog, &mut labels).drawing(&shown, &places);
        let most_absent = most_marks / MARKS_FOR_ABSENT_NAME;
        let most_labels = labels.items.len() + most_absent;
        let lacks_labels = totals.labels().any(|label| labels.number(label) >= most_labels);
        let absent_rows = all.iter().filter(|row| !places.contains_key(&row.members[0].location)).take(most_absent);
        timeline["absentRows"] = absent_rows.map(|row| row.name.clone()).collect();
        timeline["names"] = shown.iter().map(|row| row.names(&catalog)).collect();
        timeline["labels"] = labels.items.iter().map(|&label| encoder::label(label, &catalog, &totals)).collect();
        timeline["lacksLabels"] = lacks_labels.into();
        timeline["lacksDetails"] = overview.lacks_details.into();
        timeline["lacksJumps"] = (overview.jumps.slice() > 0).into();
        timeline["begin"] = window.start.into();
        timeline["end"] = window.end.into();
        timeline["rowCount"] = all.len().into();
        timeline["counterCount"] = counter_count.into();
        timeline["isServed"] = false.into();
        paths.hide_in(&mut timeline);
        let text = embedded(&timeline);
        if text.len() <= room || (shown.is_empty() && most_absent == 0) {
            return text;
        }
        most_marks = most_marks * 2 / 3;
        if most_marks < FEW_MARKS && (shown.len() > 1 || most_marks == 0) {
            most_rows = shown.len() / 2;
        }
    }
}

fn keep_only(overview: &mut Overview, totals: &Totals, rows: &FxHashMap<Location, usize>, most_marks: usize) {
    let mut counters: Vec<_> = overview.levels.lists.keys().copied().filter(|key| rows.contains_key(&key.0)).collect();
    counters.sort();
    let by_row = counters.chunk_by(|a, b| a.0 == b.0);
    let counters: Vec<_> = by_row.flat_map(|row| row.iter().take(COUNTERS_IN_ROW).copied()).collect();
    overview.marks.retain(|key, marks| {
        for mark in marks {
            mark.is_spared &= totals.counts[mark.label.index()] <= RARE && most_marks >= 2 * FEW_MARKS;
        }
        rows.contains_key(&key.0)
    });
    overview.levels.retain(|key, _| counters.binary_search(&key).is_ok());
    overview.arrows.retain(|key, arrows| {
        arrows.retain(|arrow| rows.contains_key(&arrow.to));
        rows.contains_key(&key.0)
    });
    overview.jumps.retain(|key, _| rows.contains_key(&key.0));
    overview.critical_path.retain(|key, _| rows.contains_key(&key.0));
    overview.jumps.shrink_to(most_marks / 2, &[]);
    overview.critical_path.shrink_to(most_marks / 8, &[]);
    overview.marks.shrink_to(most_marks, &totals.counts);
    overview.levels.shrink_to(most_marks / 8, &[]);
    overview.arrows.shrink_to(most_marks / 10, &[]);
}
