//! `explain` on worked examples and on real runs.

use crate::support::codes::*;
use crate::support::script::{Script, WORLD};
use crate::support::*;
use serde_json::{Value, json};

const FUNCTIONS: [&str; 20] = [
    "solve",
    "io",
    "read",
    "pack",
    "prep",
    "calc",
    "update",
    "rest",
    "insert",
    "a",
    "b",
    "main",
    "step",
    "compute",
    "output",
    "write",
    "poll",
    "MPI_Allreduce",
    "mpi_barrier_",
    "MPID_Progress_wait",
];
const BARRIER: u64 = MPI_BARRIER_BEGIN;

trait Calls {
    fn call_on(&mut self, tid: u64, name: &str, begin: u64, end: u64) -> &mut Self;
    fn call(&mut self, name: &str, begin: u64, end: u64) -> &mut Self {
        self.call_on(1, name, begin, end)
    }
}

fn address(name: &str) -> u64 {
    1 + FUNCTIONS.iter().position(|known| *known == name).unwrap() as u64
}

impl Calls for Script {
    fn call_on(&mut self, tid: u64, name: &str, begin: u64, end: u64) -> &mut Self {
        self.on(tid, begin, FUNCTION_ENTRY, &[address(name)]).on(tid, end, FUNCTION_EXIT, &[address(name)])
    }
}

fn ranks<const N: usize>() -> [Script; N] {
    std::array::from_fn(|rank| {
        let mut script = Script::rank(rank as u64, N as u64, 0);
        script.at(0, RECORDER_SETUP, &[]);
        script
    })
}

fn saved(processes: &[Script]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, script) in processes.iter().enumerate() {
        sandbox.write(&format!("run/{index}"), script.bytes("node", &FUNCTIONS.map(|name| (address(name), name))));
    }
    sandbox
}

/// Some columns of a table as text, a row to a line and with a path as its innermost state, sorted.
fn digest(tables: &Tables, table: &str, columns: &[&str]) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Array(path) => path.last().map_or("root".into(), |name| name.as_str().unwrap().into()),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => format!("{:.4}", number.as_f64().unwrap()),
        other => other.to_string(),
    };
    let mut rows = Vec::from_iter(
        tables.rows(table).iter().map(|row| Vec::from_iter(columns.iter().map(|column| cell(&row[column]))).join(" ")),
    );
    rows.sort();
    rows
}

const EFFICIENCIES: &[&str] = &["load_balance", "communication", "parallel"];
const PATH: &[&str] = &["path", "time_ns", "imbalance_ns"];

fn barrier_example() -> Sandbox {
    let mut all: [Script; 3] = ranks();
    all[0].call("solve", 0, 20).collective((20, 104), BARRIER, 0);
    all[1].call("solve", 0, 60).collective((60, 104), BARRIER, 0);
    all[2].call("solve", 0, 70).call("io", 70, 100).collective((100, 104), BARRIER, 0);
    saved(&all)
}

#[test]
fn a_barrier_is_blamed_on_those_who_are_absent() {
    let tables = barrier_example().tables("explain run --strict", &[]);
    assert_eq!(
        digest(&tables, "blame", &["process", "path", "direct_ns", "root_cause_ns"]),
        ["1 solve 20 20", "2 io 60 60", "2 solve 40 40"]
    );
    assert_eq!(digest(&tables, "waits", &["process", "kind", "wait_ns"]), ["0 barrier 80", "1 barrier 40"]);
    assert_eq!(
        digest(&tables, "thread_time", &["useful_ns", "overhead_ns", "wait_ns"]),
        ["100 4 0", "20 4 80", "60 4 40"]
    );
    assert_eq!(digest(&tables, "critical_path", PATH), ["MPI_Barrier 4 0", "io 30 20", "solve 70 20"]);
    assert_eq!(digest(&tables, "critical_segments", &["process", "begin_ns", "end_ns"]), ["0 100 104", "2 0 100"]);
    assert_eq!(digest(&tables, "efficiency", EFFICIENCIES), ["0.6000 0.9615 0.5769"]);
}

#[test]
fn filters_clip_and_hide_but_never_remove_a_culprit() {
    let sandbox = barrier_example();
    let tables = sandbox.tables("explain run --begin 50ns --end 80ns --hide-states io --min-duration 1s", &[]);
    assert_eq!(digest(&tables, "blame", &["process", "path", "direct_ns"]), ["1 solve 5", "2 io 20", "2 solve 25"]);
    assert_eq!(digest(&tables, "critical_path", &["path", "time_ns"]), ["solve 20"]);
    let tables = sandbox.tables("explain run --ranks 0", &[]);
    assert_eq!(digest(&tables, "waits", &["process", "wait_ns"]), ["0 80"]);
    let verdict = sandbox.tracemill("explain run --ranks 0", &[]).ok();
    let first = "1. io\n   Rank 2 alone spent 30 ns in it. That cost 60 ns of waiting (50.0% of all, summed over those who\n   waited), mostly in MPI_Barrier.";
    assert!(verdict.contains(first), "{verdict}");
}

#[test]
fn a_chain_of_late_senders_is_traced_to_its_root() {
    let mut all: [Script; 3] = ranks();
    all[0].call("read", 0, 30).call("pack", 30, 50).send((50, 52), 1, 0, 8);
    all[1].call("prep", 0, 10).receive((10, 55), 0, 0).call("calc", 55, 70).send((70, 72), 2, 0, 8);
    all[2].call("prep", 0, 20).receive((20, 75), 1, 0).call("calc", 75, 90);
    let sandbox = saved(&all);
    let tables = sandbox.tables("explain run --strict --end 90ns", &[]);
    let blame = digest(&tables, "blame", &["process", "path", "direct_ns", "root_cause_ns"]);
    assert_eq!(blame, ["0 pack 20 40", "0 read 20 30", "1 MPI_Recv 35 5", "1 calc 15 15"]);
    assert_eq!(digest(&tables, "waits", &["process", "kind", "wait_ns"]), ["1 late_sender 40", "2 late_sender 50"]);
    assert_eq!(digest(&tables, "critical_path", PATH), ["MPI_Recv 10 7", "calc 30 20", "pack 20 13", "read 30 20"]);
    assert_eq!(digest(&tables, "efficiency", EFFICIENCIES), ["0.7333 0.5556 0.4074"]);
    // By default the window ends with the last MPI call.
    sandbox.tables("explain run", &[]).row("efficiency", json!({"end_ns": 75}));
}

#[test]
fn a_lock_is_blamed_on_its_holder() {
    let mut script = Script::default();
    script
        .at(0, RECORDER_SETUP, &[])
        .at(0, MUTEX_TRYLOCK_SUCCEEDED, &[7])
        .call("update", 0, 40)
        .at(40, MUTEX_UNLOCK, &[7])
        .call("rest", 40, 60)
        .at(60, 0x2, &[]);
    for (tid, asks, gets, ends) in [(2, 10, 42, 62), (3, 30, 65, 75)] {
        script.call_on(tid, "prep", 0, asks).on(tid, asks, MUTEX_LOCK_BEGIN, &[7]).on(
            tid,
            gets,
            MUTEX_LOCK_END,
            &[7, 0],
        );
        script.call_on(tid, "insert", gets, ends).on(tid, ends, MUTEX_UNLOCK, &[7]).on(tid, ends, 0x2, &[]);
    }
    let tables = saved(&[script]).tables("explain run --strict", &[]);
    assert_eq!(digest(&tables, "blame", &["thread", "path", "direct_ns"]), ["0 update 40", "1 insert 20"]);
    assert_eq!(digest(&tables, "thread_time", &["thread", "overhead_ns", "wait_ns"]), ["0 0 0", "1 2 30", "2 5 30"]);
    assert_eq!(digest(&tables, "critical_path", PATH), ["insert 30 20", "pthread_mutex_lock 5 3", "update 40 27"]);
    assert_eq!(digest(&tables, "efficiency", EFFICIENCIES), ["0.7222 0.8000 0.5778"]);
}

#[test]
fn the_critical_path_finds_the_uneven_call_that_blame_misses() {
    let mut all: [Script; 2] = ranks();
    all[0].call("a", 0, 10).call("b", 10, 40).collective((40, 61), BARRIER, 0);
    all[1].call("a", 0, 30).call("b", 30, 60).collective((60, 61), BARRIER, 0);
    let tables = saved(&all).tables("explain run", &[]);
    assert_eq!(digest(&tables, "blame", &["process", "path", "direct_ns"]), ["1 b 20"]);
    assert_eq!(digest(&tables, "critical_path", PATH), ["MPI_Barrier 1 0", "a 30 10", "b 30 0"]);
}

#[test]
fn joins_signals_and_thread_barriers_name_who_ended_them() {
    let mut script = Script::default();
    script.at(0, RECORDER_SETUP, &[]).on(2, 0, 0x1, &[]).on(3, 0, 0x1, &[]).on(4, 0, 0x1, &[]);
    script.at(5, SEM_WAIT_BEGIN, &[9]).call_on(2, "prep", 0, 20).on(2, 20, SEM_POST, &[9]).at(
        22,
        SEM_WAIT_END,
        &[9, 0],
    );
    script
        .at(30, PTHREAD_BARRIER_BEGIN, &[8])
        .call_on(3, "calc", 0, 40)
        .on(3, 40, PTHREAD_BARRIER_BEGIN, &[8])
        .at(41, PTHREAD_BARRIER_END, &[8])
        .on(3, 42, PTHREAD_BARRIER_END, &[8]);
    script.at(50, 0x4, &[]).call_on(2, "io", 20, 70).on(2, 70, 0x2, &[]).at(73, 0x5, &[2, 0, 0]).call("poll", 80, 90);
    let tables = saved(&[script]).tables("explain run --strict --class wait:name=po?l", &[]);
    assert_eq!(
        digest(&tables, "waits", &["kind", "wait_ns"]),
        ["barrier 10", "idle_core 20", "signal 15", "thread_join 20", "unknown 10"]
    );
    tables.row("blame", json!({"thread": 2, "path": ["Working", "calc"], "root_cause_ns": 10}));
    // The core that thread 1 leaves is idle for the sake of the same calls as those that made the first thread wait.
    for (call, awaited) in [("io", 20), ("prep", 15)] {
        let blamed = tables.row("blame", json!({"thread": 1, "path": ["Working", call]}));
        assert!((awaited..awaited + 20).contains(&blamed["root_cause_ns"].as_u64().unwrap()), "{blamed}");
    }
    tables.row("efficiency", json!({"threads": 3, "left_out": 1}));
}

/// Each rank's times in compute, Allreduce, write and the barrier, and its span. The last rank to
/// enter a collective does so this long before all leave.
fn balance_example(times: [[u64; 5]; 4], arguments: &str) -> Vec<String> {
    let mut all: [Script; 4] = ranks();
    for (script, [compute, allreduce, write, barrier, span]) in all.iter_mut().zip(times) {
        // The ranks start apart, so that the waits come out as 4 and 2 short of the calls.
        let start = 100 - compute - allreduce;
        script.0.iter_mut().for_each(|event| event.0 = start);
        let [main, step, output] = ["main", "step", "output"].map(|name| [address(name)]);
        script.at(start, FUNCTION_ENTRY, &main).at(start, FUNCTION_ENTRY, &step).call(
            "compute",
            start,
            start + compute,
        );
        script
            .collective((start + compute, 100), MPI_ALLREDUCE_BEGIN, 0)
            .at(100, FUNCTION_EXIT, &step)
            .at(100, FUNCTION_ENTRY, &output)
            .call("write", 100, 100 + write);
        let end = 100 + write + barrier;
        script.collective((100 + write, end), BARRIER, 0).at(end, FUNCTION_EXIT, &output).at(
            start + span,
            FUNCTION_EXIT,
            &main,
        );
    }
    let tables = saved(&all).tables(&format!("explain run --begin 0 --end 1s {arguments}"), &[]);
    digest(&tables, "balance", &["path", "idleness_ns", "self_imbalance_ns", "imbalance_ns"])
}

#[test]
fn a_progress_engine_is_the_wait_inside_an_mpi_call() {
    let mut all: [Script; 4] = ranks();
    // The ends of compute, step, write and main, and the waits in the reduction and the barrier.
    let example =
        [[40, 80, 80, 100, 36, 18], [50, 80, 80, 100, 26, 18], [64, 84, 84, 110, 16, 24], [74, 84, 108, 110, 6, 0]];
    for (script, [computed, stepped, written, end, first_wait, second_wait]) in all.iter_mut().zip(example) {
        let calls = [
            ("main", 0, end),
            ("step", 0, stepped),
            ("compute", 0, computed),
            ("MPI_Allreduce", computed, stepped),
            ("MPID_Progress_wait", computed, computed + first_wait),
            ("output", stepped, end),
            ("write", stepped, written),
            ("mpi_barrier_", written, end),
            ("MPID_Progress_wait", written, written + second_wait),
        ];
        // The order of these events in the file is that of a walk round the tree.
        for step in [1, 2, 3, -3, 4, 5, -5, -4, -2, 6, 7, -7, 8, 9, -9, -8, -6, -1i32] {
            let (name, begin, end) = calls[step.unsigned_abs() as usize - 1];
            script.at(
                if step > 0 { begin } else { end },
                if step > 0 { FUNCTION_ENTRY } else { FUNCTION_EXIT },
                &[address(name)],
            );
        }
    }
    let tables = saved(&all).tables("explain run --strict", &[]);
    let rows = digest(&tables, "balance", &["path", "variation", "idleness_ns", "self_imbalance_ns", "imbalance_ns"]);
    for expected in [
        "main 0.0476 144 60 144",
        "step 0.0244 84 84 84",
        "compute 0.2281 0 0 0",
        "MPI_Allreduce 0.4472 84 0 0",
        "output 0.1304 60 0 0",
        "write 1.7321 0 0 0",
        "mpi_barrier_ 0.5294 60 0 0",
    ] {
        assert!(rows.contains(&expected.into()), "{expected} is not in {rows:#?}");
    }
}

#[test]
fn idleness_shifts_to_the_deepest_balanced_call() {
    // The last rank enters the barrier after two have left, so the calls are taken whole.
    let example = [[40, 40, 0, 20, 100], [50, 30, 0, 20, 100], [64, 20, 0, 26, 110], [74, 10, 24, 2, 110]];
    let rows = balance_example(example, "--clocks keep");
    let expected = [
        "MPI_Allreduce 100 0 0",
        "MPI_Barrier 68 0 0",
        "Working 168 0 168",
        "compute 0 0 0",
        "main 168 68 168",
        "output 68 0 0",
        "root 168 0 168",
        "step 100 100 100",
        "write 0 0 0",
    ];
    assert_eq!(rows, expected);

    let even = [[40, 40, 0, 20, 100], [50, 30, 0, 20, 100], [62, 20, 0, 18, 100], [72, 10, 16, 2, 100]];
    // Everyone waits for the last entries, at 90 and 116.
    let with_floor = balance_example(even, "");
    let without = balance_example(even, "--balance-floor 0");
    assert!(
        with_floor.contains(&"step 60 60 60".into()) && with_floor.contains(&"main 108 48 108".into()),
        "{with_floor:?}"
    );
    assert!(without.contains(&"main 108 108 108".into()), "{without:?}");
}

#[test]
fn time_in_the_runtime_is_overhead_until_it_calls_back() {
    let mut script = Script::default();
    let [main, compute, step] = ["main", "compute", "step"].map(|name| [address(name)]);
    script
        .at(0, RECORDER_SETUP, &[])
        .at(0, FUNCTION_ENTRY, &main)
        .at(10, FUNCTION_ENTRY, &compute)
        .at(70, MUTEX_LOCK_BEGIN, &[7])
        .at(75, MUTEX_LOCK_END, &[7, 1])
        .at(75, FUNCTION_EXIT, &compute);
    script.at(75, FUNCTION_ENTRY, &step).call("prep", 78, 100).at(100, FUNCTION_EXIT, &step).at(
        100,
        FUNCTION_EXIT,
        &main,
    );
    let sandbox = saved(&[script]);
    let split = |classes: &str| {
        digest(&sandbox.tables(&format!("explain run {classes}"), &[]), "balance", &["path", "work_ns", "overhead_ns"])
    };
    let rows = split("--class runtime:name=step --class runtime:name=prep");
    assert_eq!(
        rows[1..],
        ["compute 60 5", "main 70 30", "prep 0 22", "pthread_mutex_lock 0 5", "root 70 30", "step 0 25"]
    );
    assert!(split("--class runtime:name=step").contains(&"step 22 3".into()));
    assert!(
        sandbox
            .tracemill("explain run --class runtime:name=prep", &[])
            .ok()
            .contains("overhead is in main > step > prep.")
    );
}

#[test]
fn a_missing_rank_is_nobodys_fault_and_an_even_run_is_called_balanced() {
    let mut all: [Script; 3] = ranks();
    all.iter_mut().for_each(|script| _ = script.call("solve", 0, 1000).collective((1000, 1010), BARRIER, 0));
    let sandbox = saved(&all);
    assert!(sandbox.tracemill("explain run", &[]).ok().starts_with("The run is balanced"));
    all[0].at(1010, MPI_RECV_BEGIN, &[8, 2, 0, WORLD]).at(2000, MPI_RECV_END, &[]);
    let tables = saved(&all[..2]).tables("explain run", &[]);
    assert_eq!(digest(&tables, "blame", &["process", "direct_ns", "root_cause_ns"]), ["null 1010 1010"]);
}

fn top_cause(trace: &std::path::Path) -> Value {
    Sandbox::new().tables("explain", &[trace]).rows("blame")[0].clone()
}

#[test]
fn the_samples_blame_what_their_programs_delay() {
    let sample = |name: &str| repository("samples").join(name);
    let late_rank = top_cause(&sample("mpi-collectives"));
    assert_eq!((&late_rank["process"], &late_rank["waiters"]), (&json!(2), &json!(3)));
    assert!(late_rank["root_cause_ns"].as_u64().unwrap().abs_diff(450_000_000) < 10_000_000);
    assert_eq!(top_cause(&sample("opencl.bin"))["path"], json!(["simulate"]));
    assert!(top_cause(&sample("openmp.bin"))["location"].as_str().unwrap().contains("OpenMP thread 3"));
    let tables = Sandbox::new().tables("convert --stats=blame", &[&sample("openmp.bin")]);
    // Each holder sleeps 10 ms, while three, two, one and no others wait.
    let in_critical = tables
        .rows("blame")
        .iter()
        .filter(|row| row["path"][2] == "OpenMP critical" && row["direct_ns"].as_u64() > Some(9_000_000));
    assert_eq!(in_critical.count(), 4);
}

#[test]
#[ignore = "needs ../shared"]
fn the_late_rank_is_found_despite_its_clock() {
    assert_eq!(top_cause(&corpus("otf2/eztrace-mpi-late-rank"))["process"], 2);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a C compiler with OpenMP"]
fn a_recorded_program_is_blamed_by_function_and_line() {
    let sandbox = Sandbox::new();
    let source = repository("samples/uneven.c");
    finish(sandbox.command("cc").args(["-g", "-fopenmp", "-finstrument-functions", "-o", "uneven"]).arg(&source)).ok();
    sandbox.tracemill("record -o trace.bin -- ./uneven", &[]).ok();
    let line = 1 + std::fs::read_to_string(source)
        .unwrap()
        .lines()
        .position(|line| line.contains("void refine_mesh"))
        .unwrap();
    let verdict =
        sandbox.tracemill("explain trace.bin --strict", &[]).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(verdict.contains(&format!("1. refine_mesh (uneven.c:{line}), called from main > ")), "{verdict}");
}

#[test]
fn a_wait_that_the_critical_path_cannot_leave_is_no_imbalance() {
    let mut all: [Script; 2] = ranks();
    all[0].at(10, MPI_PROBE_BEGIN, &[]).at(90, MPI_PROBE_END, &[1, 0, 8]).receive((90, 100), 1, 0);
    all[1].send((85, 86), 0, 0, 8);
    let sandbox = saved(&all);
    assert!(digest(&sandbox.tables("explain run", &[]), "critical_path", PATH).contains(&"MPI_Probe 80 0".into()));
    assert!(!sandbox.tracemill("explain run", &[]).ok().contains("mean thread in MPI_Probe"));
}

#[test]
fn what_if_predicts_the_length_and_refuses_a_glob_that_matches_nothing() {
    let sandbox = barrier_example();
    // Rank 2 then enters at 35 + 15, and rank 1 at 30.
    let line = "explain run --what-if sol*=0.5 --what-if io=0.5";
    sandbox.tables(line, &[]).row("what_if", json!({"duration_ns": 104, "predicted_ns": 54}));
    assert!(sandbox.tracemill(line, &[]).ok().contains("the run would take 54 ns instead of 104 ns"));
    sandbox.tracemill("explain run --what-if regrid*=0.5", &[]).fails(2, &["regrid*", "matches nothing"]);
    sandbox.tracemill("explain run --what-if io=-1", &[]).fails(2, &["factor"]);
}

#[test]
fn a_page_can_be_written_beside_the_verdict() {
    let sandbox = barrier_example();
    let verdict = sandbox.tracemill("explain run", &[]).ok();
    assert_eq!(sandbox.tracemill("explain -o page.html run/0 run/1 run/2", &[]).ok(), verdict);
    assert!(sandbox.read("page.html").contains("Rank 2 alone spent 30 ns in it"));
    sandbox.tracemill("explain run -o out.pftrace", &[]).fails(2, &["report.html"]);
}
