//! The pictures that are grids: messages, overlaps, and the map of waiting.

use super::rows::name_of;
use super::tables::{cell, cells};
use crate::sort::number;
use serde_json::{Value as Json, json};
use std::collections::{BTreeMap, BTreeSet};
use tracemill_analysis::explain::{WaitMap, Who};
use tracemill_formats::shared::units;
use tracemill_model::Catalog;
use tracemill_sdk::{Location, Nanos, Table, Value};

const MATRIX_RANKS: usize = 64;
const MATRIX_COMMANDS: usize = 24;
const MAP_ROWS: usize = 256;

fn real(value: &Value) -> f64 {
    number(value).unwrap_or(0.0)
}

/// Neighbouring ranks share a cell when there are many. Its shade is that of its largest pair.
pub fn messages(table: &Table) -> Json {
    let pairs = || cells(table, ["from", "to", "count", "bytes"]).map(|row| row.map(|value| real(value) as u64));
    let ranks = Vec::from_iter(pairs().flat_map(|[from, to, ..]| [from, to]).collect::<BTreeSet<_>>());
    let width = ranks.len().div_ceil(MATRIX_RANKS);
    let place = |rank| ranks.partition_point(|&other| other < rank) / width;
    let mut sums = BTreeMap::<_, (u64, u64, [u64; 3])>::new();
    for [from, to, count, bytes] in pairs() {
        let sum = sums.entry((place(from), place(to))).or_default();
        *sum = (sum.0.saturating_add(count), sum.1.saturating_add(bytes), sum.2.max([bytes, from, to]));
    }
    let size = |bytes| units::bytes(bytes as f64);
    let cells = sums.into_iter().map(|((row, column), (count, bytes, [most, from, to]))| {
        let mut text = units::counted(count, "message", "messages");
        if width > 1 {
            text += &format!("; the most from {from} to {to}, {}", size(most));
        }
        json!([row, column, most, size(bytes), text])
    });
    let names = ranks.chunks(width).map(|group| match group {
        [first, .., last] => format!("{first}–{last}"),
        _ => group[0].to_string(),
    });
    let note = (width > 1).then(|| format!("Summarised: {width} ranks to a cell, shaded by its largest pair."));
    json!({"names": Vec::from_iter(names), "unit": "bytes", "cells": Vec::from_iter(cells), "note": note})
}

pub fn overlaps(table: &Table) -> Json {
    let mut names = Vec::new();
    let mut shown = Vec::new();
    let mut pairs = 0;
    for [a, b, time] in cells(table, ["a", "b", "overlap_ns"]) {
        let mut place = |name| {
            if !names.contains(&name) && names.len() < MATRIX_COMMANDS {
                names.push(name);
            }
            names.iter().position(|other| *other == name)
        };
        if let (Some(a), Some(b)) = (place(a), place(b)) {
            let both = BTreeSet::from([(a, b), (b, a)]);
            shown.extend(
                both.iter().map(|(a, b)| json!([a, b, real(time), units::time(real(time)), "at the same time"])),
            );
            pairs += 1;
        }
    }
    let note = (pairs < table.row_count()).then(|| format!("Summarised: {pairs} of {} pairs.", table.row_count()));
    json!({"names": Vec::from_iter(names.into_iter().map(cell)), "unit": "_ns", "cells": shown, "note": note})
}

/// With many ranks, neighbours share a row. It shows the one with a `late` thread, or else the one that differs most from the mean.
pub fn waiting(map: &WaitMap, catalog: &Catalog, late: &[Location]) -> Json {
    let known = |cell: Option<Nanos>| cell.unwrap_or(0) as f64;
    let sums = (0..map.columns.len()).map(|column| map.rows.iter().map(|(_, cells)| known(cells[column])).sum::<f64>());
    let means = Vec::from_iter(sums.map(|sum| sum / map.rows.len() as f64));
    let is_late =
        |who: &Who| late.iter().any(|&thread| [thread, catalog[thread].process_location].contains(&who.location));
    let interest = |(who, cells): &&(Who, Vec<Option<Nanos>>)| {
        (is_late(who), cells.iter().zip(&means).map(|(&cell, mean)| (known(cell) - mean).abs()).sum::<f64>() as u128)
    };
    let groups = map.rows.chunks(map.rows.len().div_ceil(MAP_ROWS).max(1));
    let rows = groups.filter_map(|group| group.iter().max_by_key(interest));
    let rows = rows
        .map(|(who, cells)| json!({"name": name_of(catalog, who.location), "waits": cells, "isLate": is_late(who)}));
    let columns = map.columns.iter().map(|column| {
        let steps = column.steps.as_ref().map(|steps| [*steps.start(), *steps.end()]);
        json!({"steps": steps, "begin": column.time.start, "end": column.time.end})
    });
    json!({
        "count": map.rows.len(), "rows": Vec::from_iter(rows), "columns": Vec::from_iter(columns),
        "withinRanks": map.within_ranks, "isMinor": map.is_minor,
    })
}
