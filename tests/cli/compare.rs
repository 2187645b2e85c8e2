//! `tracemill compare`.

use crate::support::codes::*;
use crate::support::script::Script;
use crate::support::*;
use serde_json::{Value, json};

/// Four threads run each region ten times. `base` is where the program was loaded.
fn regions(sandbox: &Sandbox, name: &str, base: u64, lengths: &[u64]) {
    let mut script = Script::default();
    let mut time = 0;
    for ((region, length), id) in (0..10).flat_map(|_| (0..).zip(lengths)).zip(0..) {
        script.at(time, OMP_REGION_START, &[base + 64 * region, 0, 4, id]);
        for member in 0..4 {
            script.on(member + 1, time, OMP_MEMBER_ENTERS, &[id, member, 4]).on(
                member + 1,
                time + length,
                OMP_MEMBER_FINISHES,
                &[member],
            );
        }
        script.at(time + length, OMP_REGION_END, &[]);
        time += length;
    }
    script.save(sandbox, name);
}

/// A report of a run of 1000 ns on one thread.
fn save_report(sandbox: &Sandbox, name: &str, mut tables: Value) {
    tables["run"] = json!([{"duration_ns": 1000, "processes": 1, "threads": 1}]);
    sandbox.write(name, json!({"format": 1, "tables": tables}).to_string());
}

fn states(times: &[(&str, u64)]) -> Value {
    json!({"states": Vec::from_iter(times.iter().map(|(name, time)| json!({"state": name, "self_ns": time})))})
}

fn changes(sandbox: &Sandbox) -> Vec<String> {
    let tables = sandbox.tables("compare old new", &[]);
    let line = |row: &Value| ["kind", "name", "status", "change_ns"].map(|column| row[column].to_string()).join(" ");
    tables.rows("changes").iter().map(|row| line(row).replace('"', "")).collect()
}

#[test]
fn a_planted_slowdown_comes_first_and_fails_the_build() {
    let sandbox = Sandbox::new();
    regions(&sandbox, "old", 0x4000, &[60_000, 20_000, 20_000]);
    regions(&sandbox, "new", 0x9000, &[60_100, 24_000, 19_900]);
    let tables = sandbox.tables("compare old new", &[]);
    let planted =
        json!({"kind": "region", "name": "OpenMP region 2", "old_ns": 200_000, "new_ns": 240_000, "ratio": 0.2});
    assert_eq!(tables.row("changes", planted), &tables.rows("changes")[0]);
    tables.row("duration", json!({"old_ns": 1_000_000, "change_ns": 40_000}));

    // The run itself is only 4% slower.
    let failed = sandbox.tracemill("compare old new --fail-above 10%", &[]);
    assert!(failed.status == Some(3) && failed.stderr.contains("region OpenMP region 2 slowed"), "{}", failed.stderr);
    let first = failed.stdout.lines().skip_while(|line| *line != "Changes").nth(2).unwrap();
    assert!(failed.stdout.contains("noise is unknown") && failed.stderr.contains("noise is unknown"));
    assert!(first.contains("OpenMP region 2") && first.contains("+20.0%"), "{}", failed.stdout);
    sandbox.tracemill("compare old new --fail-above 20%", &[]).ok();
    sandbox.tracemill("compare new old --fail-above 10%", &[]).ok();
    assert!(sandbox.tracemill("compare old new --fail-above 3%", &[]).stderr.contains("the run slowed"));
    assert!(sandbox.tracemill("compare old new --csv", &[]).ok().starts_with("kind,name,status,"));
    sandbox.tracemill("compare old new --fail-above 0.1", &[]).fails(2, &["10%"]);
}

#[test]
fn a_run_does_not_differ_from_itself_or_its_report() {
    let sandbox = Sandbox::new();
    for sample in ["openmp.bin", "opencl.bin", "timers.bin", "mpi-collectives"] {
        let trace = repository("samples").join(sample);
        let saved = sandbox.write("saved", sandbox.tracemill("convert --stats=all --json", &[&trace]).ok());
        for old in [&trace, &saved] {
            assert!(sandbox.tracemill("compare --fail-above 0%", &[old, &trace]).ok().starts_with("No change"));
        }
    }
}

#[test]
fn a_report_of_format_1_stays_readable() {
    let sandbox = Sandbox::new();
    let saved = repository("tests/fixtures/report-format-1.json");
    let compared = sandbox.tracemill("compare", &[&saved, &repository("samples/openmp.bin")]);
    let lacking = compared.stderr.lines().map(|line| line.split_once("has no table ").unwrap().1.split(',').next());
    assert_eq!(Vec::from_iter(lacking.flatten()), ["functions", "causes"]);
    assert!(compared.ok().starts_with("No change"));

    // As Windows' shells save it.
    let text = format!("\u{feff}{}", std::fs::read_to_string(&saved).unwrap().replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert!(sandbox.tracemill("compare", &[&saved, &sandbox.write("copy", bytes)]).ok().starts_with("No change"));
    }
}

#[test]
fn every_kind_is_compared_largest_first() {
    let sandbox = Sandbox::new();
    let tables = |state: &str, time: u64| {
        json!({
            "states": [{"state": state, "self_ns": 7}],
            "commands": [{"command": "kernel", "total_ns": 3 * time}],
            "timers": [{"timer": "inner", "parent": "outer", "context": "app", "self_ns": 500 - 2 * time}],
            "blame": [{"path": ["main", "f"], "root_cause_ns": time}, {"path": ["main", "f"], "root_cause_ns": 4}],
        })
    };
    save_report(&sandbox, "old", tables("before", 100));
    save_report(&sandbox, "new", tables("after", 110));
    let expected = [
        "command kernel grew 30",
        "timer app > outer > inner shrank -20",
        "blame main > f grew 10",
        "state after appeared 7",
        "state before vanished -7",
    ];
    assert_eq!(changes(&sandbox), expected);
}

#[test]
fn only_what_is_noticeable_fails() {
    let sandbox = Sandbox::new();
    save_report(&sandbox, "old", states(&[("f", 10)]));
    for (time, status) in [(49, 0), (50, 3)] {
        save_report(&sandbox, "new", states(&[("f", time), ("renamed", 900)]));
        assert_eq!(sandbox.tracemill("compare old new --fail-above 10%", &[]).status, Some(status));
    }
}

#[test]
fn addresses_do_not_tell_things_apart() {
    let sandbox = Sandbox::new();
    save_report(&sandbox, "old", states(&[("0xf0", 1), ("0x100", 20), ("main+0x10", 5), ("grid10x10", 3)]));
    save_report(
        &sandbox,
        "new",
        states(&[("0x7f0", 1), ("0x800", 30), ("main+0x20", 5), ("main+0x40", 4), ("grid10x20", 3)]),
    );
    let expected = [
        "state (address 2) grew 10",
        "state main+(any address) grew 4",
        "state grid10x10 vanished -3",
        "state grid10x20 appeared 3",
    ];
    assert_eq!(changes(&sandbox), expected);
}

#[test]
fn a_bad_or_partial_report_is_named() {
    let sandbox = Sandbox::new();
    save_report(&sandbox, "old", states(&[("f\u{1b}[2J", 10)]));
    for (content, cause) in [
        (r#"{"format": 1, "tables": {"run": ["#, "line 1"),
        ("```json\n{}", "no saved report"),
        (r#"{"format": "other"}"#, "not a report"),
        (r#"{"format": 99, "tables": {}}"#, "format 99"),
        (r#"{"format": 1, "tables": {}}"#, "no table run"),
    ] {
        sandbox.write("new", content);
        sandbox.tracemill("compare old new", &[]).fails(1, &["new", cause]);
    }
    save_report(&sandbox, "new", json!({"states": [{"state": "f", "self_ns": -1}]}));
    sandbox.tracemill("compare old new", &[]).fails(1, &["new", "table states, row 1", "self_ns"]);
    save_report(&sandbox, "new", json!({"regions": [{"region": null, "total_ns": 1}]}));
    sandbox.tracemill("compare old new", &[]).fails(1, &["new", "table regions, row 1", "region"]);
    save_report(&sandbox, "new", json!({}));
    assert!(sandbox.tracemill("compare old new", &[]).stderr.contains("new has no table states"));
    save_report(&sandbox, "new", states(&[]));
    assert!(sandbox.tracemill("compare old new", &[]).ok().contains("f\\u{1b}[2J"));
}

/// Reports `SIDE0`, `SIDE1`… of one thread, in which `solve` takes these times and `tiny` a hundredth of them.
/// Gives their names.
fn save_side(sandbox: &Sandbox, side: &str, solve_times: &[u64], rest: u64) -> String {
    let names = solve_times.iter().zip(0..).map(|(&solve, index)| {
        let mut tables = states(&[("solve", solve), ("tiny", solve / 100), ("rest", rest)]);
        tables["run"] = json!([{"duration_ns": solve + solve / 100 + rest, "processes": 1, "threads": 1}]);
        let name = format!("{side}{index}");
        sandbox.write(&name, json!({"format": 1, "tables": tables}).to_string());
        name
    });
    Vec::from_iter(names).join(" ")
}

fn gate(old: &[u64], new: &[u64], rest: u64, options: &str) -> Finished {
    let sandbox = Sandbox::new();
    let [old, new] = [("old", old), ("new", new)].map(|(side, times)| save_side(&sandbox, side, times, rest));
    sandbox.tracemill(&format!("compare {old} --to {new} --fail-above 10% {options}"), &[])
}

const STEADY: [u64; 5] = [10_000, 10_200, 9_900, 10_100, 9_800];
const SLOWER: [u64; 5] = [12_000, 12_200, 11_900, 12_100, 11_800];

#[test]
fn time_that_only_moves_to_a_caller_fails_no_build() {
    let sandbox = Sandbox::new();
    for (run, jitter) in [0, 2, 4].into_iter().enumerate() {
        save_report(&sandbox, &format!("old{run}"), states(&[("caller", 100 + jitter), ("inlined", 800)]));
        save_report(&sandbox, &format!("new{run}"), states(&[("caller", 700 + jitter)]));
        save_report(&sandbox, &format!("slow{run}"), states(&[("caller", 990 + jitter)]));
    }
    let status =
        |new: &str| sandbox.tracemill(&format!("compare old0 old1 old2 --to {new} --fail-above 10%"), &[]).status;
    assert_eq!([status("new0 new1 new2"), status("slow0 slow1 slow2")], [Some(0), Some(3)]);
}

#[test]
fn only_a_slowdown_beyond_the_noise_fails() {
    let failed = gate(&STEADY, &SLOWER, 0, "");
    assert!(failed.status == Some(3) && failed.stderr.contains("the run slowed by more than 10.0%: by 20.0%"));
    assert!(failed.stdout.contains("10.0 µs ± 158 ns  12.0 µs ± 158 ns"), "{}", failed.stdout);
    gate(&SLOWER, &STEADY, 0, "").ok();

    let noisy = gate(&STEADY, &[10_000, 19_000, 9_900, 14_000, 9_800], 0, "");
    assert!(noisy.stderr.contains("noise could explain") && noisy.ok().contains("within the noise"));
    // One disturbed run of the baseline hides nothing, and a baseline of several can judge a lone run.
    assert_eq!(gate(&[10_000, 10_200, 9_900, 10_100, 25_000], &SLOWER, 0, "").status, Some(3));
    assert_eq!([12_000, 10_300].map(|lone| gate(&STEADY, &[lone], 0, "").status), [Some(3), Some(0)]);
}

#[test]
fn the_gate_and_the_floor_choose_what_counts() {
    let status = |rest, options| gate(&STEADY, &SLOWER, rest, options).status.unwrap();
    assert_eq!(["", "--gate run", "--gate rest", "--gate sol*"].map(|options| status(100_000, options)), [3, 0, 0, 3]);
    assert_eq!(["", "--gate tiny", "--gate state:t*"].map(|options| status(1_000_000, options)), [0, 3, 3]);
    assert_eq!(["--floor 2us", "--floor 2.1us"].map(|options| status(0, options)), [3, 0]);
    assert!(!gate(&STEADY, &SLOWER, 0, "--floor 1us").stdout.contains("tiny"));
    gate(&STEADY, &SLOWER, 0, "--gate solv").fails(2, &["--gate solv", "matches nothing"]);
}

#[test]
fn the_sides_must_be_clear() {
    let sandbox = Sandbox::new();
    let runs = save_side(&sandbox, "old", &STEADY, 0);
    sandbox.tracemill(&format!("compare {runs}"), &[]).fails(2, &["--to"]);
    sandbox.tracemill("compare old0", &[]).fails(2, &["--to"]);
    sandbox.tracemill("compare old0 ./old0 --to old1", &[]).fails(2, &["old0", "twice"]);
}

/// Two threads run `solve`. One runs `regrid` too, while the other waits for it.
fn save_unbalanced(sandbox: &Sandbox, name: &str, solve: u64, regrid: u64) {
    let function = |name, time, samples| json!({"function": name, "self_ns": time, "samples": samples});
    let tables = json!({
        "run": [{"duration_ns": 70 + solve + regrid, "processes": 1, "threads": 2}],
        "states": [{"state": "barrier", "class": "wait", "self_ns": regrid}],
        "functions": [function("solve", 2 * solve, 9), function("regrid", regrid, 5), function("barrier", regrid, 0)],
        "causes": [{"path": ["main", "regrid(int)"], "cost_ns": regrid}],
    });
    sandbox.write(name, json!({"format": 1, "tables": tables}).to_string());
}

#[test]
fn a_function_is_charged_with_the_waiting_that_it_causes() {
    let sandbox = Sandbox::new();
    save_unbalanced(&sandbox, "old", 1000, 200);
    save_unbalanced(&sandbox, "new", 900, 600);
    assert_eq!(changes(&sandbox), ["state barrier grew 400", "function regrid grew 400", "function solve shrank -200"]);
    let tables = sandbox.tables("compare old new", &[]);
    tables.row("cause_changes", json!({"name": "main > regrid", "change_ns": 400}));
    tables.row("length", json!({"name": "regrid", "change_ns": 400, "in_waiting_ns": 200}));
    tables.row("length", json!({"name": "solve", "change_ns": -100}));
    assert_eq!(tables.rows("length").len(), 2);
}

#[test]
fn the_rows_add_up_to_the_change_in_length() {
    let sandbox = Sandbox::new();
    let samples = ["openmp.bin", "timers.bin", "mpi-collectives"].map(|name| repository("samples").join(name));
    for options in ["", "--floor 20ms"] {
        let line = format!("compare {options}");
        let tables = sandbox.tables(&line, &[&samples[0], &samples[1], "--to".as_ref(), &samples[2]]);
        let sum = |table| tables.rows(table).iter().map(|row| row["change_ns"].as_i64().unwrap()).sum::<i64>();
        assert!(tables.rows("length").len() > 3 && sum("duration") != 0);
        assert_eq!(sum("length"), sum("duration"));
    }
}
