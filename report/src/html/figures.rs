//! The verdict, the pictures and the tables as the page reads them: `Report` in `page/data.js`.

use super::{Contents, NAME_LENGTH, embedded, shortened};
use crate::data::json_value;
use crate::sort::number;
use crate::text::{inner_frames, top_rows};
use crate::verdict::Verdict;
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};
use std::collections::{BTreeMap, BTreeSet};
use tracemill_analysis::explain::{Explanation, ThreadTime};
use tracemill_model::Catalog;
use tracemill_model::units;
use tracemill_sdk::{Nanos, Table, Value};

const TABLE_ROWS: usize = 1000;
const FLAME_FRAMES: usize = 4000;
const THREAD_BARS: usize = 64;
const MATRIX_RANKS: usize = 64;
const MATRIX_COMMANDS: usize = 24;
/// The bytes of all tables, and of the flame graph.
const TABLE_ROOM: usize = 1_500_000;
const FLAME_ROOM: usize = 500_000;

fn named<'a>(tables: &'a [Table], name: &str) -> Option<&'a Table> {
    tables.iter().find(|table| table.name == name)
}

/// These columns of each row.
fn cells<'a, const N: usize>(table: &'a Table, names: [&str; N]) -> impl Iterator<Item = [&'a Value; N]> + use<'a, N> {
    let columns = names.map(|name| table.column(name));
    table.rows.iter().map(move |row| columns.map(|column| column.map_or(&Value::Null, |column| &row[column])))
}

fn real(value: &Value) -> f64 {
    number(value).unwrap_or(0.0)
}

pub fn report(contents: &Contents, catalog: &Catalog) -> Json {
    let tables = contents.tables;
    let filled = |name| named(tables, name).filter(|table| !table.rows.is_empty());
    let listed: Vec<_> = tables.iter().filter(|table| !table.rows.is_empty()).collect();
    json!({
        "verdict": verdict(contents),
        "threads": thread_time(contents.explanation),
        "flame": filled("calls").map(|calls| flame(calls, catalog)),
        "messages": filled("messages").map(messages),
        "overlaps": filled("overlaps").map(overlaps),
        "tables": Vec::from_iter(listed.iter().map(|listed_table| table(listed_table, TABLE_ROOM / listed.len()))),
    })
}

fn verdict(contents: &Contents) -> Json {
    let Verdict { overview, causes, remarks, trust } = Verdict::new(contents.explanation, contents.anomalies);
    let cut = |sentence: &String| super::shortened_to(sentence, 2000);
    let causes = causes.iter().map(|cause| {
        let text = cut(&format!("{}. {}", cause.heading, cause.details));
        let location = shortened(&cause.location);
        json!({"text": text, "location": location, "begin": cause.worst.start as f64, "end": cause.worst.end as f64})
    });
    let overview = Vec::from_iter(overview.iter().map(cut));
    let remarks = Vec::from_iter(remarks.iter().map(cut));
    json!({"overview": overview, "causes": Vec::from_iter(causes), "remarks": remarks, "trust": trust})
}

fn thread_time(explanation: &Explanation) -> Option<Json> {
    let mut threads = Vec::from_iter(&explanation.threads);
    if threads.len() > THREAD_BARS {
        threads.drain(THREAD_BARS / 2..threads.len() - THREAD_BARS / 2);
    } else {
        threads.sort_by_key(|thread| (thread.who.process, thread.who.thread.unwrap_or(0)));
    }
    let time = |time: Nanos| cell(&time.into());
    let bars = Vec::from_iter(threads.iter().map(|ThreadTime { who, times }| {
        json!([shortened(&who.name), time(times.useful), time(times.overhead), time(times.wait)])
    }));
    let window = &explanation.efficiency.window;
    let window = [window.start, window.end].map(time);
    (!bars.is_empty()).then(|| json!({"count": explanation.threads.len(), "bars": bars, "window": window}))
}

fn flame(calls: &Table, catalog: &Catalog) -> Json {
    let colors: FxHashMap<&str, u32> = catalog.states.iter().map(|state| (&*state.name, state.color.0)).collect();
    let rows: Vec<_> = cells(calls, ["path", "count", "total_ns", "self_ns"]).collect();
    let frame = |&[path, count, total, own]: &[&Value; 4]| {
        let Value::Path(path) = path else { return None };
        let name = path.outwards().next()?;
        Some(json!([shortened(name), colors.get(name), path.depth() - 1, cell(count), cell(total), cell(own)]))
    };
    let frames = largest_within(calls, FLAME_FRAMES, FLAME_ROOM, |row| frame(&rows[row]).unwrap_or_default());
    json!({"count": rows.len(), "frames": frames})
}

/// As many of a table's top rows as fit.
fn largest_within(table: &Table, most: usize, room: usize, encode: impl Fn(usize) -> Json) -> Json {
    let weight = table.order.as_ref().or(table.bar.as_ref()).and_then(|name| table.column(name));
    let mut count = most.min(table.rows.len());
    loop {
        let rows = Json::from_iter(top_rows(table, count, weight).into_iter().map(&encode));
        if count == 0 || embedded(&rows).len() <= room {
            return rows;
        }
        count = count * 2 / 3;
    }
}

/// Neighbouring ranks share a cell when there are many. Its shade is that of its largest pair.
fn messages(table: &Table) -> Json {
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
    json!({"names": Vec::from_iter(names), "cells": Vec::from_iter(cells), "note": note})
}

fn overlaps(table: &Table) -> Json {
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
    json!({"names": Vec::from_iter(names.into_iter().map(cell)), "cells": shown, "note": note})
}

fn table(table: &Table, room: usize) -> Json {
    let rows = largest_within(table, TABLE_ROWS, room, |row| table.rows[row].iter().map(cell).collect());
    let columns = Vec::from_iter(table.columns.iter().map(|column| shortened(column)));
    let name = shortened(&table.name);
    let title = shortened(&table.title);
    json!({"name": name, "title": title, "columns": columns, "count": table.row_count(), "rows": rows})
}

fn cell(value: &Value) -> Json {
    match *value {
        Value::Text(ref text) => shortened(text).into(),
        Value::Path(ref path) => shortened(&inner_frames(path, NAME_LENGTH)).into(),
        // JavaScript would round it.
        Value::Uint(whole) if whole > 1 << 53 => whole.to_string().into(),
        _ => json_value(value),
    }
}
