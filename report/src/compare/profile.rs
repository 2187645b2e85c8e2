//! One run of a comparison: its times by name, from a run's tables or from a saved report.

use crate::data::{FORMAT, json_value};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use tracemill_formats::shared::text::decoding;
use tracemill_model::function_names::without_parameters;
use tracemill_model::limits::ALL_NAME_BYTES;
use tracemill_model::{CUT_SHORT, RunEnding};
use tracemill_sdk::{Nanos, Table, Value as Cell};

/// A kind of thing that is compared, and where a report has it.
pub struct Kind {
    pub name: &'static str,
    pub table: &'static str,
    /// The columns that name one, outermost first.
    key: &'static [&'static str],
    time: &'static str,
    /// The column of `run` that counts what its time is summed over.
    summed_over: &'static str,
}

pub const STATE: &str = "state";
pub const FUNCTION: &str = "function";
pub const CAUSE: &str = "cause";
const BLAME: &str = "blame";

/// States, functions and timers count their own time only, so that a change shows where it is and not in every caller.
pub const KINDS: [Kind; 7] = [
    Kind { name: "region", table: "regions", key: &["region"], time: "total_ns", summed_over: "processes" },
    Kind { name: "command", table: "commands", key: &["command"], time: "total_ns", summed_over: "processes" },
    Kind {
        name: "timer",
        table: "timers",
        key: &["context", "parent", "timer"],
        time: "self_ns",
        summed_over: "processes",
    },
    Kind { name: STATE, table: "states", key: &["state"], time: "self_ns", summed_over: "threads" },
    Kind { name: BLAME, table: "blame", key: &["path"], time: "root_cause_ns", summed_over: "threads" },
    Kind { name: FUNCTION, table: "functions", key: &["function"], time: "self_ns", summed_over: "threads" },
    Kind { name: CAUSE, table: "causes", key: &["path"], time: "cost_ns", summed_over: "threads" },
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Amount {
    pub time: Nanos,
    /// Of a function, its samples.
    pub count: Option<u64>,
}

impl Amount {
    pub fn add(&mut self, other: Self) {
        self.time = self.time.saturating_add(other.time);
        self.count = other.count.map(|count| count.saturating_add(self.count.unwrap_or(0)));
    }
}

pub struct Entry {
    pub names: Vec<String>,
    pub amount: Amount,
    pub is_waiting: bool,
}

pub struct Times {
    pub entries: Vec<Entry>,
    /// The time that there was for them: the run's, on every process or thread.
    pub available: f64,
}

pub struct Profile {
    pub duration: Nanos,
    pub ending: RunEnding,
    /// Without those that have no doings of their own, if the report tells. At least 1.
    pub active_threads: u64,
    /// By position in [`KINDS`]. A saved report may lack some.
    pub times: Vec<Option<Times>>,
}

type Row = Map<String, Value>;

impl Profile {
    /// The names of the tables that one is made from.
    pub fn tables() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|kind| kind.table).chain(["run", "efficiency", "anomalies"])
    }

    pub fn times_of(&self, kind: &str) -> Option<&Times> {
        self.times[KINDS.iter().position(|other| other.name == kind)?].as_ref()
    }

    pub fn of_run(tables: &[Table]) -> Result<Self> {
        let mut bytes = 0;
        for cell in tables.iter().flat_map(|table| &table.rows).flatten() {
            if let Cell::Path(path) = cell {
                bytes += path.outwards().map(|name| size_of::<String>() + name.len()).sum::<usize>();
                ensure!(
                    bytes <= ALL_NAME_BYTES,
                    "the trace passes the limit of {ALL_NAME_BYTES} bytes in the call paths to compare"
                );
            }
        }
        Self::new(|name| {
            let rows = tables.iter().filter(move |table| table.name == name).flat_map(|table| {
                table.rows.iter().map(|row| table.columns.iter().cloned().zip(row.iter().map(json_value)).collect())
            });
            Ok(Some(rows))
        })
    }

    /// `None` if the path is no report, though it may be a trace in JSON.
    pub fn of_report(path: &Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let mut head = Vec::new();
        File::open(path)?.take(512).read_to_end(&mut head)?;
        if !tracemill_formats::saved_report::recognize(&head) {
            return Ok(None);
        }
        let text = BufReader::new(decoding(File::open(path)?));
        let SavedReport { format, tables } = serde_json::from_reader(text).context("not a report of --stats --json")?;
        ensure!((1..=FORMAT).contains(&format), "the report has format {format}; this tracemill reads up to {FORMAT}");
        let rows = |name: &str| {
            let rows = tables.get(name).map(|rows| serde_json::from_str::<Vec<Row>>(rows.get())).transpose();
            rows.with_context(|| format!("table {name}"))
        };
        Self::new(rows).map(Some)
    }

    fn new<Rows: IntoIterator<Item = Row>>(rows_of: impl Fn(&'static str) -> Result<Option<Rows>>) -> Result<Self> {
        let Some(run) = rows_of("run")?.and_then(|rows| rows.into_iter().last()) else {
            bail!("the report has no table run; save it with --stats=all --json");
        };
        let duration = whole(&run, "duration_ns").context("table run")?;
        let ending = ending(&run, rows_of("anomalies")?.into_iter().flatten());
        let efficiency = rows_of("efficiency")?.and_then(|rows| rows.into_iter().last());
        let active_threads = whole(efficiency.as_ref().unwrap_or(&run), "threads").context("table run")?.max(1);
        let states = rows_of("states")?.into_iter().flatten();
        let waits = states.filter(|row| row.get("class").is_some_and(|class| class == "wait"));
        let waits = BTreeSet::from_iter(waits.filter_map(|row| Some(without_parameters(row.get("state")?.as_str()?))));
        let mut times = Vec::new();
        for kind in &KINDS {
            let available = duration as f64 * whole(&run, kind.summed_over).context("table run")?.max(1) as f64;
            let entries = rows_of(kind.table)?.map(|rows| {
                let entries = rows.into_iter().zip(1..).map(|(row, number)| {
                    entry(kind, &row, &waits).with_context(|| format!("table {}, row {number}", kind.table))
                });
                entries.collect::<Result<_>>()
            });
            times.push(entries.transpose()?.map(|entries| Times { entries, available }));
        }
        Ok(Self { duration, ending, active_threads, times })
    }
}

#[derive(serde::Deserialize)]
struct SavedReport {
    format: u32,
    tables: BTreeMap<String, Box<serde_json::value::RawValue>>,
}

/// A report may lack the columns of the ending. Its anomalies then still say whether it was cut short.
fn ending(run: &Row, mut anomalies: impl Iterator<Item = Row>) -> RunEnding {
    let [name, status, signal, cut_short] = RunEnding::COLUMNS.map(|column| run.get(column));
    let number = |cell: Option<&Value>| cell?.as_u64()?.try_into().ok();
    let says_cut = |anomaly: Row| anomaly.get("kind").is_some_and(|kind| CUT_SHORT.iter().any(|cut| kind == cut));
    RunEnding {
        program: RunEnding::program_of_cells(
            name.and_then(Value::as_str).unwrap_or(""),
            number(status),
            number(signal),
        ),
        is_cut_short: number(cut_short) == Some(1) || anomalies.any(says_cut),
    }
}

fn whole(row: &Row, column: &str) -> Result<u64> {
    row.get(column).and_then(Value::as_u64).with_context(|| format!("{column} is not a whole number from 0 up"))
}

/// `waits` has the names of the waiting states.
fn entry(kind: &Kind, row: &Row, waits: &BTreeSet<String>) -> Result<Entry> {
    let mut names = Vec::new();
    for &column in kind.key {
        match row.get(column).with_context(|| format!("there is no {column}"))? {
            Value::Null if column == "path" => names.push("(unattributed)".into()),
            Value::Null if kind.key.len() > 1 => {}
            Value::String(name) => names.push(name.clone()),
            Value::Array(path) if path.is_empty() => names.push("(outside any traced call)".into()),
            path => names.extend(serde_json::from_value::<Vec<String>>(path.clone()).context(column)?),
        }
    }
    if kind.name == CAUSE {
        // As in `functions`, so that a function and the waiting that it causes have one name.
        names.iter_mut().for_each(|name| *name = without_parameters(name));
    }
    let is_waiting = match kind.name {
        STATE | FUNCTION => names.iter().any(|name| waits.contains(&without_parameters(name))),
        other => [BLAME, CAUSE].contains(&other),
    };
    let count = row.get(if kind.name == FUNCTION { "samples" } else { "count" }).and_then(Value::as_u64);
    Ok(Entry { names, amount: Amount { time: whole(row, kind.time)?, count }, is_waiting })
}
