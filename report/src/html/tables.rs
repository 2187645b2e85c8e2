//! The tables as the page reads them, cut to what fits.

use super::{NAME_LENGTH, embedded, shortened};
use crate::data::json_value;
use crate::sort::number;
use crate::text::{inner_frames, top_rows};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;
use tracemill_sdk::{Table, Value};

/// These columns of each row.
pub fn cells<'a, const N: usize>(
    table: &'a Table,
    names: [&str; N],
) -> impl Iterator<Item = [&'a Value; N]> + use<'a, N> {
    let columns = names.map(|name| table.column(name));
    table.rows.iter().map(move |row| columns.map(|column| column.map_or(&Value::Null, |column| &row[column])))
}

/// The list of as many rows as fit in `room` bytes.
pub fn largest_within(most: usize, room: usize, list: impl Fn(usize) -> Json) -> Json {
    let mut count = most;
    loop {
        let rows = list(count);
        if count == 0 || embedded(&rows).len() <= room {
            return rows;
        }
        count = count * 2 / 3;
    }
}

pub fn table(table: &Table, most_rows: usize, room: usize) -> Json {
    let depth = table.tree.as_ref().and_then(|name| table.column(name));
    let encode = |row: usize| {
        let cells = table.rows[row].iter().enumerate().map(|(column, value)| match value {
            Value::Path(path) if column == 0 && depth.is_some() && path.depth() > 0 => {
                path.outwards().next().map(shortened).into()
            }
            _ => cell(value),
        });
        Json::from_iter(cells)
    };
    let rows = largest_within(most_rows.min(table.rows.len()), room, |count| {
        let weight = table.order.as_ref().or(table.bar.as_ref()).and_then(|name| table.column(name));
        let kept = if depth.is_some() { top_rows(table, count, weight) } else { top_and_extremes(table, count) };
        kept.into_iter().map(encode).collect()
    });
    json!({
        "name": shortened(&table.name), "title": shortened(&table.title), "count": table.row_count(), "depth": depth,
        "columns": Vec::from_iter(table.columns.iter().map(|column| shortened(column))), "rows": rows,
    })
}

/// Up to half are the least and the greatest of each column, so that any sort begins with the true rows.
fn top_and_extremes(table: &Table, count: usize) -> Vec<usize> {
    let mut kept = BTreeSet::new();
    let at_each_end = count / 4 / table.columns.len().max(1);
    for column in (0..table.columns.len()).filter(|_| count < table.rows.len()) {
        let numbers = table.rows.iter().enumerate().filter_map(|(row, cells)| Some((number(&cells[column])?, row)));
        let mut numbers = Vec::from_iter(numbers);
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        kept.extend(numbers.iter().take(at_each_end).chain(numbers.iter().rev().take(at_each_end)).map(|cell| cell.1));
    }
    for row in 0..table.rows.len() {
        if kept.len() < count {
            kept.insert(row);
        }
    }
    kept.into_iter().collect()
}

pub fn cell(value: &Value) -> Json {
    match *value {
        Value::Text(ref text) => shortened(text).into(),
        Value::Path(ref path) if path.depth() == 0 => "(outside any traced call)".into(),
        Value::Path(ref path) => shortened(&inner_frames(path, NAME_LENGTH)).into(),
        // JavaScript would round it.
        Value::Uint(whole) if whole > 1 << 53 => whole.to_string().into(),
        _ => json_value(value),
    }
}
