//! Constructs that fire too often are counted, and a recording has a largest size.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

const SOURCE: &str = "tests/programs/often.c";
const MILLISECOND: u64 = 1_000_000;

fn built_with(compiler: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, compiler, SOURCE);
    sandbox
}

/// Records a case that passes its budget, even on a busy machine.
#[track_caller]
fn counted(sandbox: &Sandbox, case: &str, anomaly: &str) -> Tables {
    as_alone(sandbox, "0", &format!("OMP_WAIT_POLICY=passive $RECORD ./program {case}")).ok();
    let tables = sandbox.tables("convert trace.bin --stats=counted,states,functions,waits,blame,anomalies", &[]);
    assert_eq!(Vec::from_iter(tables.anomalies().iter().map(|found| found.0)), [anomaly], "{case}");
    tables
}

/// Those that were recorded, and those that were counted.
fn occurrences(tables: &Tables, state: &str, construct: &str) -> u64 {
    sum(tables, "states", ("state", state), "count") + sum(tables, "counted", ("construct", construct), "count")
}

/// The wait of 300 ms that follows has its culprit, though the budget is spent by then.
#[track_caller]
fn blames_slow(tables: &Tables) {
    let is_slow = |row: &&serde_json::Value| row["path"].as_array().is_some_and(|path| path.contains(&json!("usleep")));
    let blamed: u64 =
        tables.rows("blame").iter().filter(is_slow).map(|row| row["root_cause_ns"].as_u64().unwrap()).sum();
    assert!(blamed > 150 * MILLISECOND, "{blamed} ns: {:#}", tables.0["blame"]);
}

fn check_locks(compiler: &str) {
    let sandbox = built_with(compiler);
    let tables = counted(&sandbox, "locks 4000000", "locks_counted");
    assert_eq!(occurrences(&tables, "OpenMP lock wait", "OpenMP lock"), 4_000_002);
    blames_slow(&tables);

    let tables = counted(&sandbox, "sections 3000000", "locks_counted");
    assert_eq!(occurrences(&tables, "OpenMP critical wait", "OpenMP critical"), 3_000_003);
    blames_slow(&tables);
    let verdict = sandbox.tracemill("explain trace.bin", &[]).ok().replace('\n', " ");
    assert!(verdict.contains("critical sections came too often to be recorded, and were counted"), "{verdict}");
}

fn check_tasks(compiler: &str) {
    let sandbox = built_with(compiler);
    let tables = counted(&sandbox, "tasks 600000", "tasks_counted");
    let [tasks, waits] = ["OpenMP task", "OpenMP task wait"].map(|name| occurrences(&tables, name, name));
    assert_eq!([tasks - waits, waits], [600_001, 2]);
    blames_slow(&tables);
    // The samples in counted tasks still name their function.
    let [in_function, unnamed] =
        ["small", "OpenMP short tasks"].map(|name| sum(&tables, "functions", ("function", name), "samples"));
    assert!(in_function > 4 * unnamed, "{in_function} samples against {unnamed}");
    // So does their time, if any sample falls in them. On a busy machine, the tick that takes a sample at the usual rate
    // takes the core too, and that task then lasts too long to be counted.
    as_alone(&sandbox, HIGH_SAMPLE_RATE, "OMP_WAIT_POLICY=passive $RECORD ./program tasks 600000").ok();
    let tables = sandbox.tables("convert trace.bin --stats=functions", &[]);
    let [in_function, unnamed] =
        ["small", "OpenMP short tasks"].map(|name| sum(&tables, "functions", ("function", name), "self_ns"));
    assert!(in_function > 4 * unnamed, "{in_function} ns against {unnamed}");

    // The 28th number takes F(29) - 1 calls that make two tasks and wait for them.
    let tables = counted(&sandbox, "recursion 28", "tasks_counted");
    let [tasks, waits] = ["OpenMP task", "OpenMP task wait"].map(|name| occurrences(&tables, name, name));
    assert_eq!([tasks - waits, waits], [2 * 514_228, 514_228]);
    // On a busy machine the tasks may not seem small, but the verdict must never give those that it saw as all.
    let verdict = sandbox.tracemill("explain trace.bin", &[]).ok().replace('\n', " ");
    assert_eq!(verdict.contains("tasks are too small"), verdict.contains("there are more than"), "{verdict}");
}

#[test]
fn locks_are_counted_and_a_long_wait_keeps_its_culprit() {
    check_locks("cc -O1 -g -fopenmp");
}

#[test]
fn tasks_are_counted_and_keep_their_time_and_their_functions() {
    check_tasks("cc -O1 -g -fopenmp");
}

#[test]
#[ignore = "needs clang and libomp"]
fn the_same_is_counted_under_libomp() {
    check_locks("clang -O1 -g -fopenmp");
    check_tasks("clang -O1 -g -fopenmp");
}

#[test]
fn loops_are_counted_and_barriers_never() {
    let sandbox = built_with("cc -O1 -g -fopenmp");
    let tables = counted(&sandbox, "loops 3000000", "worksharing_counted");
    assert_eq!(occurrences(&tables, "OpenMP loop", "OpenMP worksharing"), 3_000_000);

    record(&sandbox, "./program barriers 600000").ok();
    let tables = sandbox.tables("convert trace.bin --stats=states --strict", &[]);
    tables.row("states", json!({"state": "OpenMP barrier", "count": 600_000}));
}

#[test]
fn frequent_calls_are_counted_and_rare_or_long_ones_recorded() {
    let sandbox = built_with("cc -O1 -g -fopenmp -finstrument-functions");
    let tables = counted(&sandbox, "calls 3000000", "calls_counted");
    for function in ["outer", "inner"] {
        let counted = tables.row("counted", json!({"name": function}))["count"].as_u64().unwrap();
        assert_eq!(counted + sum(&tables, "states", ("state", function), "count"), 3_000_000);
    }
    for function in ["rare", "slow"] {
        tables.row("states", json!({"state": function, "count": 1}));
    }
    assert!(std::fs::metadata(sandbox.path("trace.bin")).unwrap().len() < 3_000_000 * 2 * 36 / 3);

    record_with(&sandbox, "--no-budget", "./program calls 400000").ok();
    let tables = sandbox.tables("convert trace.bin --stats=states,counted --strict", &[]);
    tables.row("states", json!({"state": "inner", "count": 400_000}));
    assert!(tables.rows("counted").is_empty());
}

#[test]
fn the_verdict_says_when_recording_was_a_large_cost_or_short_waits_were_many() {
    use tracemill_codes::{self as codes, openmp::*};
    let sandbox = Sandbox::new();
    let verdict = |cost: u64, short_waits: u64| {
        let mut trace = Recording::default();
        trace.event(0, 0, codes::VERSION, &[1, 1, codes::NO_RANK], &[]).event(
            0,
            0,
            codes::COST,
            &[cost, short_waits],
            &[],
        );
        trace.event(1, 0, FORK, &[1, 0], &[]);
        for thread in [1, 2] {
            trace.event(thread, 0, BODY_BEGIN, &[1, thread as u64 - 1, 2, thread as u64], &[]);
            trace.event(thread, 100 * MILLISECOND, BODY_END, &[], &[]);
        }
        trace.event(1, 100 * MILLISECOND + 1000, JOIN, &[1], &[]).save(&sandbox);
        sandbox.tracemill("explain trace.bin", &[]).ok().replace('\n', " ")
    };
    let cheap = verdict(MILLISECOND, MILLISECOND);
    assert!(cheap.contains("is balanced") && !cheap.contains("Recording") && !cheap.contains("short waits"), "{cheap}");
    let dear = verdict(60 * MILLISECOND, 50 * MILLISECOND);
    assert!(dear.contains("a large cost, roughly 30%") && dear.contains("another 50.0 ms (25.0%"), "{dear}");
    assert!(!dear.contains("is balanced"), "{dear}");
}

/// The budget runs out while one thread waits, so that its hold is recorded and the other thread's wait is not.
#[test]
fn a_recorded_wait_and_a_counted_one_may_overlap() {
    use tracemill_codes::{self as codes, openmp::*};
    let sandbox = Sandbox::new();
    for kind in [CRITICAL, ATOMIC, LOCK, NEST_LOCK] {
        let wanted = [lock(kind, 0)];
        let mut trace = Recording::default();
        trace.event(0, 0, codes::VERSION, &[1, 1, codes::NO_RANK], &[]);
        trace.event(1, 1000, LOCK_WAIT, &wanted, &[]).event(2, 2000, LOCK_CONTENDED, &wanted, &[]);
        trace.event(1, 3000, LOCK_ACQUIRED, &[], &[]).event(1, 50_000, LOCK_RELEASED, &wanted, &[]);
        trace.event(2, 51_000, LOCK_OBTAINED, &[], &[]).save(&sandbox);
        let tables = sandbox.tables("convert trace.bin --stats=locks,anomalies", &[]);
        assert_eq!(tables.anomalies(), []);
        tables.row("locks", json!({"wait_ns": 2000 + 49_000}));
    }
}

#[test]
#[ignore = "writes a gigabyte"]
fn a_recording_stops_at_a_gibibyte_and_says_how_to_raise_that() {
    let sandbox = built_with("cc -O1 -g -fopenmp");
    let finished = record(&sandbox, "./program noise 1200000");
    assert!(finished.stderr.contains("1 GiB unless you raise it, as in --max-size"), "{}", finished.stderr);
    finished.ok();
    let size = std::fs::metadata(sandbox.path("trace.bin")).unwrap().len();
    assert!((900 << 20..=1 << 30).contains(&size), "{size}");
}

/// A program that only sleeps has no thread that counts, and so no time to set the cost against but its length.
#[test]
fn a_small_cost_is_not_large_beside_a_sleep() {
    let sandbox = Sandbox::new();
    record(&sandbox, "sleep 1").ok();
    let verdict = sandbox.tracemill("explain trace.bin", &[]).ok();
    assert!(!verdict.contains("Recording was"), "{verdict}");
}
