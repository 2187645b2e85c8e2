//! cf4ocl's table as an input and an output, and the laws of the statistics on it.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const TABLE: &str = "q0\t1000\t1100\tA\nq 1\t1020\t1080\tread, β\nq0\t1050\t1130\tC\n";

/// Queue, start, end and name.
type Row = (usize, u64, u64, String);

/// The statistics, in the form of the corpus's `expected.json`.
fn statistics(sandbox: &Sandbox, table: impl AsRef<[u8]>) -> Value {
    sandbox.write("in.tsv", table);
    let tables = sandbox.tables("convert in.tsv --stats=commands,overlaps,device_time --sort a --sort b", &[]);
    let total = |row: &Value| (row["command"].as_str().unwrap().to_owned(), row["total_ns"].clone());
    let aggregates: serde_json::Map<_, _> = tables.rows("commands").iter().map(total).collect();
    let overlaps: Vec<_> =
        tables.rows("overlaps").iter().map(|row| json!([row["a"], row["b"], row["overlap_ns"]])).collect();
    let run = &tables.rows("device_time")[0];
    assert_eq!(run["elapsed_ns"], Value::Null);
    json!({"total_ns": run["total_ns"], "effective_ns": run["effective_ns"], "aggregates": aggregates, "overlaps": overlaps})
}

fn brute_force(rows: &[Row]) -> Value {
    let mut aggregates = BTreeMap::<_, u64>::new();
    let mut overlaps = BTreeMap::<_, u64>::new();
    for (index, (_, start, end, name)) in rows.iter().enumerate() {
        *aggregates.entry(name).or_default() += end.saturating_sub(*start);
        for (_, other_start, other_end, other) in &rows[..index] {
            *overlaps.entry((name.min(other), name.max(other))).or_default() +=
                end.min(other_end).saturating_sub(*start.max(other_start));
        }
    }
    let effective = (0..400).filter(|time| rows.iter().any(|row| (row.1..row.2).contains(time))).count();
    let overlaps: Vec<_> =
        overlaps.iter().filter(|pair| *pair.1 > 0).map(|((a, b), time)| json!([a, b, time])).collect();
    json!({"total_ns": aggregates.values().sum::<u64>(), "effective_ns": effective, "aggregates": aggregates, "overlaps": overlaps})
}

fn text(rows: &[Row], shift: u64) -> String {
    rows.iter()
        .map(|(queue, start, end, name)| format!("q{queue}\t{}\t{}\t{name}\n", start + shift, end + shift))
        .collect()
}

#[test]
fn statistics_equal_a_brute_force_however_rows_are_shuffled_shifted_or_cut() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..40 {
        // The last round has more pairs than a table keeps at hand.
        let (count, names) = if round == 39 { (300, 100) } else { (random.usize(1..25), 4) };
        let mut rows = Vec::from_iter((0..count).map(|_| {
            let start = random.u64(5..300);
            (random.usize(..3), start, start + random.u64(..60) - 5, format!("n{}", random.usize(..names)))
        }));
        rows.sort_by_key(|row| row.1);
        let expected = brute_force(&rows);
        assert_eq!(statistics(&sandbox, text(&rows, 0)), expected);
        let streamed = sandbox.tables("convert in.tsv --stats=overlaps", &[]);
        assert_eq!(streamed, sandbox.tables("convert in.tsv --stats=overlaps --sort overlap_ns", &[]));

        let [total, effective] = ["total_ns", "effective_ns"].map(|name| expected[name].as_u64().unwrap());
        let overlap: u64 = streamed.rows("overlaps").iter().map(|row| row["overlap_ns"].as_u64().unwrap()).sum();
        let deep = (0..400).any(|time| rows.iter().filter(|row| (row.1..row.2).contains(&time)).count() > 2);
        assert!(effective <= total && rows.iter().all(|row| row.2.saturating_sub(row.1) <= effective));
        assert!(if deep { overlap > total - effective } else { overlap == total - effective });

        if let Some(row) = rows.iter_mut().find(|row| row.2 > row.1) {
            let cut = random.u64(row.1..=row.2);
            let second = (row.0, cut, std::mem::replace(&mut row.2, cut), row.3.clone());
            rows.push(second);
        }
        random.shuffle(&mut rows);
        assert_eq!(statistics(&sandbox, text(&rows, u64::MAX - 400)), expected);
    }
}

#[test]
fn a_table_as_people_save_it_gives_the_same_statistics() {
    let sandbox = Sandbox::new();
    let expected = statistics(&sandbox, TABLE);
    assert_eq!(expected["aggregates"]["read, β"], 60);
    let variants = [
        TABLE.replace('\t', ";"),
        TABLE.replace('\t', ","),
        TABLE.replace('\t', ",").replace("read, β", "\"read, β\"").replace("q0", "\"q0\"").replace('\n', "\r\n"),
        TABLE.replace('\n', "\r"),
        format!("\u{feff}My run\n\nQueue\tStart\tEnd\tEvent\r\n{}", TABLE.replace('\n', "\t\r\n\t\t\t\r\n\n")),
        TABLE.trim_end().into(),
        TABLE.replace("00\t", "00.0\t"),
        "name;start;end;queue\nA;1000;1100;q0\nread, β;1020;1080;q 1\nC;1050;1130;q0\n".into(),
    ];
    for variant in variants {
        assert_eq!(statistics(&sandbox, &variant), expected, "{variant:?}");
        sandbox.tracemill("convert in.tsv --stats --strict", &[]).ok();
    }
    let utf16: Vec<u8> = format!("\u{feff}{TABLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(statistics(&sandbox, utf16), expected);
}

#[test]
fn our_own_csv_is_not_taken_for_a_table_of_commands() {
    let sandbox = Sandbox::new();
    sandbox.tracemill("convert -o own.csv", &[&repository("samples/mpi-collectives")]).ok();
    sandbox.tracemill("convert own.csv --stats", &[]).fails(1, &["own.csv", "not a trace"]);
}

#[test]
fn a_bad_row_is_reported_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", "\nq0\t1.000\t1.2E+03\tA\n");
    sandbox.tracemill("convert in.tsv --stats", &[]).fails(1, &["in.tsv, line 2", "plain digits"]);
    for bad in
        ["q0\t12", "q0\t1.5\t2\tA", "q0\t1\t-2\tA", "q0\t1\t18446744073709551616\tA", "q0\t1\t2\tA\tB", "q0\t1\t2\t\"A"]
    {
        for newline in ["\n", "\r\n"] {
            sandbox.write("in.tsv", format!("{TABLE}\n\n{bad}\n{TABLE}").replace('\n', newline));
            sandbox.tracemill("convert in.tsv --stats --strict", &[]).fails(1, &["in.tsv, line 6"]);
        }
    }
}

#[test]
fn the_export_has_cf4ocls_options() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", TABLE);
    let export = |options: &str| sandbox.tracemill(&format!("convert in.tsv -t cf4ocl -o - {options}"), &[]).ok();
    assert_eq!(export("--no-zero-start"), TABLE);
    assert_eq!(export(""), "q0\t0\t100\tA\nq 1\t20\t80\tread, β\nq0\t50\t130\tC\n");
    assert_eq!(
        export(r"--queue q0 --separator ; --newline \r\n --queue-delimiter | --name-delimiter '"),
        "|q0|;0;100;'A'\r\n|q0|;50;130;'C'\r\n"
    );
    assert_eq!(export("--command r* --separator ,"), "q 1,0,60,\"read, β\"\n");
}

#[test]
fn lists_come_in_each_of_cf4ocls_orders() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", TABLE);
    let column = |table: &str, options: &str, column: &str| {
        let tables = sandbox.tables(&format!("convert in.tsv --stats={table} {options}"), &[]);
        tables.rows(table).iter().map(|row| &row[column].as_str().unwrap()[..1]).collect::<String>()
    };
    assert_eq!(column("commands", "", "command"), "ACr");
    assert_eq!(column("commands", "--sort total_ns:asc", "command"), "rCA");
    assert_eq!(column("overlaps", "", "b"), "rCr");
    assert_eq!(column("command_list", "", "command"), "ArC");
    assert_eq!(column("command_list", "--sort end:desc", "command"), "CAr");
    assert_eq!(column("command_list", "--sort queue", "command"), "rAC");
    assert_eq!(column("command_instants", "", "kind"), "ssseee");
    assert_eq!(column("command_instants", "--sort id:asc", "kind"), "sesese");
}

#[test]
#[ignore = "needs ../shared and pj_dump"]
fn each_case_of_the_corpus_gives_its_numbers_and_keeps_every_duration() {
    let cases = entries(&corpus("opencl"));
    assert_eq!(cases.len(), 12);
    for case in cases {
        let sandbox = Sandbox::new();
        let read = |name| std::fs::read_to_string(case.join(name)).unwrap();
        let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
        assert_eq!(statistics(&sandbox, read("events.tsv")), expected, "{case:?}");

        sandbox.tracemill("convert in.tsv -o out.trace", &[]).ok();
        assert_eq!(finish(sandbox.command("pj_dump").args(["-q", "out.trace"])).ok(), "");
        let dump = finish(sandbox.command("pj_dump").arg("out.trace")).ok();
        let states = dump.lines().filter(|line| line.starts_with("State"));
        let mut drawn: Vec<_> = states.map(|line| paje::nanos(line.split(", ").nth(5).unwrap())).collect();
        let time = |line: &str, field| line.split('\t').nth(field).unwrap().parse::<u64>().unwrap();
        let mut true_lengths: Vec<_> =
            read("events.tsv").lines().map(|line| time(line, 2).saturating_sub(time(line, 1))).collect();
        drawn.sort();
        true_lengths.sort();
        assert_eq!(drawn, true_lengths, "{case:?}");
    }
}

#[test]
fn a_pattern_that_matches_no_command_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", TABLE);
    for (options, warns) in [
        ("--stats=commands --queue q", true),
        ("--stats=commands --queue q0 --command read*", true),
        ("-o out.json --command A", true),
        ("--stats=commands --queue q0", false),
        ("-o out.tsv --command A", false),
    ] {
        let said = sandbox.tracemill(&format!("convert in.tsv {options}"), &[]).stderr;
        assert_eq!(said.contains("matches nothing"), warns, "{options}: {said}");
    }
}
