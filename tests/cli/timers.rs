//! Timers, counters and contexts, on traces with exact times.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;
use tracemill_codes::timers::*;

const MS: u64 = 1_000_000;

fn timers(definitions: &[[&str; 3]]) -> Recording {
    let mut trace = Recording::default();
    for (&[context, name, parent], id) in definitions.iter().zip(0..) {
        trace.event(0, 0, TIMER, &[id], &[context, name, "", parent]);
    }
    trace
}

/// Each timer runs on a thread of its own from 0 for that long.
fn run_each(trace: &mut Recording, lengths: &[u64]) {
    for (timer, &length) in lengths.iter().enumerate() {
        trace.event(timer, 0, START, &[timer as u64], &[]).event(timer, length, STOP, &[timer as u64], &[]);
    }
}

/// UProf's example of linked contexts.
fn linking_example(links: &[[&str; 2]]) -> Recording {
    let mut trace = timers(&[
        ["c0", "Full", ""],
        ["c0", "Loop0", "Full"],
        ["c0", "Sub0", "Loop0"],
        ["c1", "Top", ""],
        ["c1", "Loop1", "Full"],
        ["c1", "Sub1", "Loop1"],
    ]);
    trace.event(0, 0, COUNTER, &[10], &["c0", "Laps0", ""]).event(0, 0, COUNTER, &[11], &["c1", "Laps1", ""]);
    trace.event(0, 0, START, &[0], &[]);
    for lap in 0..6 {
        let start = lap * 750 * MS;
        let end = (lap + 1) * 750 * MS;
        let (counter, timer, inner) = if lap < 2 { (10, 1, 250 * MS) } else { (11, 4, 500 * MS) };
        if lap == 2 {
            trace.event(0, start, START, &[3], &[]);
        }
        trace.event(0, start, ADD, &[counter, 1], &[]).event(0, start, START, &[timer], &[]);
        trace.event(0, end - inner, START, &[timer + 1], &[]);
        trace.event(0, end, STOP, &[timer + 1], &[]).event(0, end, STOP, &[timer], &[]);
    }
    trace.event(0, 4500 * MS, STOP, &[3], &[]).event(0, 4500 * MS, STOP, &[0], &[]);
    links.iter().for_each(|link| _ = trace.event(0, 4500 * MS, LINK, &[], link));
    trace
}

fn report(trace: &Recording, options: &str) -> Tables {
    let sandbox = Sandbox::new();
    trace.save(&sandbox);
    sandbox.tables(&format!("convert trace.bin --stats=all {options}"), &[])
}

/// Each row as its indented name, count, total and self time in units, and percentage.
fn tree(tables: &Tables, unit: u64) -> Vec<String> {
    let line = |row: &serde_json::Value| {
        let [total, own] = ["total_ns", "self_ns"].map(|column| row[column].as_i64().unwrap() / unit as i64);
        let indent = ".".repeat(row["depth"].as_u64().unwrap() as usize);
        let name = row["timer"].as_str().unwrap();
        format!("{indent}{name} {} {total} {own} {:.3}", row["count"], 100.0 * row["share"].as_f64().unwrap())
    };
    tables.rows("timers").iter().map(line).collect()
}

fn counters(tables: &Tables) -> Vec<(&str, i64)> {
    let rows = tables.rows("counter_totals").iter();
    rows.map(|row| (row["counter"].as_str().unwrap(), row["total"].as_i64().unwrap())).collect()
}

#[test]
fn the_linking_example_and_its_variations() {
    let forth = ["c0", "c1"];
    let back = ["c1", "c0"];
    let whole = [
        "Full 1 4500 0 100.000",
        ".Loop1 4 3000 1000 66.667",
        "..Sub1 4 2000 2000 44.444",
        ".Loop0 2 1500 1000 33.333",
        "..Sub0 2 500 500 11.111",
        "Top 1 3000 3000 100.000",
    ];
    for (links, options) in
        [(&[forth][..], "--context c0"), (&[forth, back], "--context c0"), (&[forth, back], "--context c1"), (&[], "")]
    {
        let tables = report(&linking_example(links), options);
        assert_eq!(tree(&tables, MS), whole);
        assert_eq!((counters(&tables), tables.anomalies()), (vec![("Laps1", 4), ("Laps0", 2)], vec![]));
    }

    let tables = report(&linking_example(&[]), "--context c0");
    assert_eq!(tree(&tables, MS), ["Full 1 4500 3000 100.000", whole[3], whole[4]]);
    assert_eq!(counters(&tables), [("Laps0", 2)]);
    for links in [&[][..], &[forth]] {
        let tables = report(&linking_example(links), "--context c1");
        assert_eq!(tree(&tables, MS), ["Loop1 4 3000 1000 100.000", ".Sub1 4 2000 2000 66.667", whole[5]]);
        tables.row("timers", json!({"timer": "Loop1", "note": "parent Full is missing"}));
        assert_eq!(counters(&tables), [("Laps1", 4)]);
    }
    assert_eq!(report(&linking_example(&[]), "--context c2").anomalies(), [("unknown_context", 1)]);
}

#[test]
fn suspensions_nest_and_follow_links() {
    let mut trace = timers(&[["A", "t", ""], ["B", "u", ""], ["A", "v", ""]]);
    trace.event(0, 0, COUNTER, &[9], &["B", "c", ""]).event(0, 0, LINK, &[], &["A", "B"]);
    trace.event(0, 0, START, &[0], &[]).event(0, 10, SUSPEND, &[], &["A"]);
    trace.event(0, 30, SUSPEND, &[], &["A"]).event(0, 30, START, &[1], &[]).event(0, 30, ADD, &[9, 1], &[]);
    trace.event(0, 35, RESUME, &[], &["A"]).event(0, 35, START, &[2], &[]);
    trace.event(0, 40, STOP, &[2], &[]).event(0, 40, RESUME, &[], &["A"]).event(0, 40, ADD, &[9, 1], &[]);
    trace.event(0, 47, STOP, &[1], &[]).event(0, 47, STOP, &[0], &[]);
    let tables = report(&trace, "");
    assert_eq!(tree(&tables, 1), ["t 1 17 17 100.000", "u 1 7 7 100.000", "v 1 0 0 0.000"]);
    assert_eq!(counters(&tables), [("c", 1)]);
}

#[test]
fn recursion_resets_and_misuse() {
    let mut trace = timers(&[["A", "recursive", ""], ["B", "reset", ""], ["A", "endless", ""]]);
    for (time, code) in [(0, START), (10, START), (30, STOP), (35, STOP), (36, STOP)] {
        trace.event(0, time, code, &[0], &[]);
    }
    trace.event(1, 1, START, &[1], &[]).event(1, 5, STOP, &[1], &[]).event(1, 6, START, &[1], &[]);
    trace.event(1, 20, RESET, &[], &["B"]).event(1, 28, STOP, &[1], &[]).event(1, 29, RESUME, &[], &["B"]);
    trace.event(1, 30, START, &[2], &[]);
    let tables = report(&trace, "");
    assert_eq!(tree(&tables, 1), ["recursive 1 35 35 100.000", "reset 1 8 8 100.000", "endless 0 6 6 100.000"]);
    assert_eq!(tables.anomalies(), [("resume_without_suspend", 1), ("stop_without_start", 1), ("unfinished_span", 1)]);
}

#[test]
fn cycles_shared_names_and_long_children_stay_visible() {
    let mut trace = timers(&[
        ["A", "y", "x"],
        ["A", "x", "y"],
        ["B", "p", ""],
        ["C", "p", ""],
        ["C", "own", "p"],
        ["D", "other", "p"],
    ]);
    run_each(&mut trace, &[150, 100, 80, 40, 10, 20]);
    let tables = report(&trace, "");
    let expected = [
        "x 1 100 -50 100.000",
        ".y 1 150 150 150.000",
        "p 1 80 60 100.000",
        ".other 1 20 20 25.000",
        "p 1 40 30 100.000",
        ".own 1 10 10 25.000",
    ];
    assert_eq!(tree(&tables, 1), expected);
    tables.row("timers", json!({"timer": "x", "note": "its parents form a cycle; its children ran longer"}));
}

/// The names, depths and lap counts of the sample's program, and at least its sleeps.
fn check_player(sandbox: &Sandbox, trace: &std::path::Path) -> Tables {
    let tables = sandbox.tables("convert --stats=all --context player --strict", &[trace]);
    let rows = [
        ("Session", 0, 1, 450),
        ("Decode", 1, 4, 300),
        ("Filter", 2, 4, 200),
        ("Load", 1, 2, 150),
        ("Parse", 2, 2, 50),
        ("Codec active", 0, 1, 300),
    ];
    for (timer, depth, count, milliseconds) in rows {
        let row = tables.row("timers", json!({"timer": timer, "depth": depth, "count": count}));
        assert!(row["total_ns"].as_u64().unwrap() >= milliseconds * MS, "{row}");
    }
    assert_eq!(counters(&tables), [("Frames", 4), ("Files", 2)]);
    tables
}

#[test]
fn the_sample_reports_its_tree() {
    let sandbox = Sandbox::new();
    let sample = repository("samples/timers.bin");
    let tables = check_player(&sandbox, &sample);
    for (timer, ninths) in [("Decode", 6.0), ("Filter", 4.0), ("Load", 3.0), ("Parse", 1.0)] {
        assert!((tables.row("timers", json!({"timer": timer}))["share"].as_f64().unwrap() - ninths / 9.0).abs() < 0.02);
    }
    let text = sandbox.tracemill("convert --stats=timers", &[&sample]).ok();
    assert!(text.starts_with("Playing two files\n"), "{text}");
    assert!(
        ["\n      Filter ", "Smooths the frame", "█", "Frames decoded"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_samples_program_still_records_that_tree() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", "samples/timers.c");
    record(&sandbox, "./program").ok();
    check_player(&sandbox, "trace.bin".as_ref());
}

#[test]
fn timers_say_that_they_cover_every_rank() {
    let said =
        Sandbox::new().tracemill("convert --ranks 0 --stats=timers", &[&repository("samples/timers.bin")]).stderr;
    assert!(said.contains("covers the whole run"), "{said}");
}
