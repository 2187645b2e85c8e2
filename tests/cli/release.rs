//! What was written against release 0.1 still works: its flags parse, and its samples give its tables.
//!
//! The fixtures were made by that release, and are never made again. A result that was wrong in it
//! is listed in `CHANGELOG.md`, and left out here.

use crate::support::*;
use serde_json::{Value, json};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// Each line of the file has some commands, and then flags that all of them take.
#[test]
fn the_released_flags_still_parse() {
    let sandbox = Sandbox::new();
    // `--help` ends the command, but only after all that comes before it has been accepted.
    let status = |command: &str, flag: &str| sandbox.tracemill(&format!("{command} {flag} --help"), &[]).status;
    assert_eq!([status("convert", "--never"), status("convert", "--clocks never")], [Some(2); 2]);
    for line in read("tests/fixtures/release-0.1/flags.txt").lines() {
        let (commands, flags) = line.split_once(": ").unwrap();
        for command in commands.split(", ") {
            flags.split(" | ").for_each(|flag| assert_eq!(status(command, flag), Some(0), "{command} {flag}"));
        }
    }
}

/// The words in backquotes in the last column of the list: `CASE.TABLE` or `CASE.TABLE.COLUMN`.
fn corrected() -> Vec<String> {
    let page = read("CHANGELOG.md");
    let last_cells = page.lines().filter_map(|line| line.strip_suffix('|')?.rsplit('|').next());
    last_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

/// Tables and columns may have been added. `name` is `CASE.TABLE`.
fn differences(name: &str, released: &[Value], current: &[Value], corrected: &[String]) -> Vec<String> {
    if released.len() != current.len() {
        return vec![format!("{name}: {} rows became {}", released.len(), current.len())];
    }
    let mut found = Vec::new();
    for (index, (released, current)) in released.iter().zip(current).enumerate() {
        for (column, value) in released.as_object().unwrap() {
            let name = format!("{name}.{column}");
            if current.get(column) != Some(value) && !corrected.contains(&name) {
                found.push(format!("{name}, row {index}: {value} became {}", current[column]));
            }
        }
    }
    found
}

#[test]
fn the_samples_still_give_the_released_tables() {
    let sandbox = Sandbox::new();
    let corrected = corrected();
    let mut found = Vec::new();
    for line in read("tests/fixtures/release-0.1/commands.txt").lines() {
        let (case, arguments) = line.split_once(' ').unwrap();
        let released: Value = serde_json::from_str(&read(&format!("tests/fixtures/release-0.1/{case}.json"))).unwrap();
        let printed = finish(sandbox.tracemill_command(arguments, &[]).arg("--json").current_dir(repository(""))).ok();
        let current = Tables(serde_json::from_str::<Value>(&printed).unwrap()["tables"].take());
        for (table, rows) in released["tables"].as_object().unwrap() {
            let name = format!("{case}.{table}");
            let current_rows = current.rows(table);
            if !corrected.contains(&name) {
                found.extend(differences(&name, rows.as_array().unwrap(), current_rows, &corrected));
            }
        }
    }
    assert!(found.is_empty(), "if the release was wrong, list these in CHANGELOG.md:\n{}", found.join("\n"));
}

/// It is of `tests/programs/annotated.c`.
#[test]
fn a_recording_in_format_2_opens_whole() {
    let tables =
        Sandbox::new().tables("convert --stats=all", &[&repository("tests/fixtures/recording-2/annotated.bin")]);
    tables.row("timers", json!({"timer": "Descent", "count": 400}));
    tables.row("counter_totals", json!({"counter": "Visits", "total": 1200}));
    assert_eq!(tables.anomalies(), [("bad_annotation", 1), ("unclaimed_code", 1)]);
}

/// The recording and its report were made by release 5a857d5, from `hybrid.c` beside them.
#[test]
fn a_released_recording_of_samples_threads_and_mpi_opens_whole() {
    let recording = repository("tests/fixtures/recording-1/hybrid.bin");
    let current = Sandbox::new().tables("convert --stats=all --strict", &[&recording]);
    current.row("mpi_calls", json!({"call": "MPI_Isend", "count": 10, "bytes": 40}));
    current.row("states", json!({"state": "pthread_join", "count": 5}));
    let refine = current.row("functions", json!({"function": "refine"}));
    assert!((190_000_000..220_000_000).contains(&refine["total_ns"].as_u64().unwrap()), "{refine}");

    let released: Value = serde_json::from_str(&read("tests/fixtures/recording-1/hybrid.json")).unwrap();
    for table in ["run", "states", "thread_states", "functions", "profile", "cpu", "mpi_calls", "messages"] {
        let rows = released["tables"][table].as_array().unwrap();
        assert_eq!(differences(table, rows, current.rows(table), &[]), Vec::<String>::new());
    }
    // The release counted all of a join, even while the joined thread used the rank's core.
    let waits = released["tables"]["waits"].as_array().unwrap();
    assert_eq!(waits.len(), current.rows("waits").len());
    for wait in waits {
        let cells = ["process", "thread", "path", "kind"].map(|column| (column.to_owned(), wait[column].clone()));
        let now = current.row("waits", Value::Object(cells.into_iter().collect()));
        let [counted, uncounted] = ["wait_ns", "uncounted_ns"].map(|column| now[column].as_u64().unwrap());
        assert_eq!(counted + uncounted, wait["wait_ns"], "{now}");
        assert!(uncounted == 0 || wait["kind"] == "thread_join", "{now}");
    }
}
