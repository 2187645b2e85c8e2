//! The lines of each function: the table `lines`, and if the user asks, the source around them.

use super::shortened;
use super::tables::{cells, largest_within};
use serde_json::{Value as Json, json};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use tracemill_sdk::{Nanos, Table, Value};

const MOST_FUNCTIONS: usize = 200;
const MOST_LINES_IN_FUNCTION: usize = 40;
const ROOM: usize = 400_000;
/// So many lines of source are shown before a sampled one, and after it.
const CONTEXT: usize = 2;
const LARGEST_SOURCE: u64 = 16 << 20;

struct Line<'a> {
    file: &'a str,
    number: usize,
    time: Nanos,
    samples: u64,
}

/// The largest first: functions, and the lines of each.
fn by_function(table: &Table) -> Vec<(&str, Nanos, Vec<Line<'_>>)> {
    let mut by_name = BTreeMap::<&str, Vec<Line>>::new();
    for row in cells(table, ["function", "source", "self_ns", "samples"]) {
        if let [Value::Text(function), Value::Text(source), &Value::Uint(time), &Value::Uint(samples)] = row
            && let Some((file, number)) = source.rsplit_once(':')
        {
            by_name.entry(function).or_default().push(Line {
                file,
                number: number.parse().unwrap_or(0),
                time,
                samples,
            });
        }
    }
    let mut functions = Vec::new();
    for (name, mut lines) in by_name {
        lines.sort_by_key(|line| Reverse(line.time));
        functions.push((name, lines.iter().fold(0, |sum: Nanos, line| sum.saturating_add(line.time)), lines));
    }
    functions.sort_by_key(|&(_, time, _)| Reverse(time));
    functions
}

/// `Lines` in `page/data.js`.
pub fn lines(table: &Table) -> Json {
    let functions = by_function(table);
    let encode = |(name, time, lines): &(&str, Nanos, Vec<Line>)| {
        let kept = lines.iter().take(MOST_LINES_IN_FUNCTION);
        let kept = kept.map(|line| json!([shortened(line.file), line.number, line.time, line.samples]));
        json!({"name": shortened(name), "time": time, "count": lines.len(), "lines": Json::from_iter(kept)})
    };
    let most = MOST_FUNCTIONS.min(functions.len());
    let kept = largest_within(most, ROOM, |count| functions[..count].iter().map(encode).collect());
    json!({"count": functions.len(), "functions": kept})
}

/// Empty for a file that is gone. The trace may name anything, so a device or a pipe is not opened.
fn read_source(path: &Path) -> Vec<String> {
    let is_fit = path.metadata().is_ok_and(|status| status.is_file() && status.len() <= LARGEST_SOURCE);
    let bytes = if is_fit { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).lines().map(|line| line.replace('\t', "    ")).collect()
}

/// For each line of each function in [`lines`]: the number at which its source begins, and the text from there.
pub fn sources(table: &Table) -> Json {
    let functions = by_function(table);
    let functions = &functions[..functions.len().min(MOST_FUNCTIONS)];
    let mut files = BTreeMap::new();
    for line in functions.iter().flat_map(|(.., lines)| lines.iter().take(MOST_LINES_IN_FUNCTION)) {
        files.entry(line.file).or_insert_with(|| read_source(line.file.as_ref()));
    }
    let around = |line: &Line| {
        let first = line.number.saturating_sub(CONTEXT).max(1);
        let text = files[line.file].iter().take(line.number.saturating_add(CONTEXT)).skip(first - 1);
        json!([first, Json::from_iter(text.map(|text| shortened(text)))])
    };
    let of_function = |lines: &[Line]| Json::from_iter(lines.iter().take(MOST_LINES_IN_FUNCTION).map(around));
    largest_within(functions.len(), 2 * ROOM, |count| {
        functions[..count].iter().map(|(.., lines)| of_function(lines)).collect()
    })
}
