//! Waits on futexes, pipes, sockets and children under `record`, each with the thread that ends it.

use crate::support::law::lawful;
use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};

const SOURCE: &str = "tests/programs/wakes.c";
const MILLISECOND: u64 = 1_000_000;

/// Each case, the state in which its first thread waits, and what `--skip` calls the hook.
const CASES: [(&str, &str, &str); 22] = [
    ("private_futex", "futex", "futexes"),
    ("shared_futex", "futex", "futexes"),
    ("requeue", "futex", "futexes"),
    ("yields", "sched_yield", "yields"),
    ("shared_semaphore", "sem_wait", "threads"),
    ("shared_barrier", "pthread_barrier_wait", "threads"),
    ("shared_mutex", "pthread_mutex_lock", "threads"),
    ("data", "read", "pipes"),
    ("room", "write", "pipes"),
    ("end_of_file", "read", "pipes"),
    ("socket_pair", "recv", "pipes"),
    ("unix_socket", "read", "pipes"),
    ("tcp", "read", "pipes"),
    ("event_counter", "read", "pipes"),
    ("polling", "poll", "pipes"),
    ("selecting", "select", "pipes"),
    ("epolling", "epoll_wait", "pipes"),
    ("formatted", "read", "stdio"),
    ("reaping", "wait", "children"),
    ("spawning", "wait", "children"),
    ("shell", "system", "children"),
    ("suspended", "sigsuspend", "children"),
];

fn wakes() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O1 -g", SOURCE);
    sandbox
}

fn has_frame(row: &Value, name: &str) -> bool {
    row["path"].as_array().is_some_and(|path| path.contains(&json!(name)))
}

/// The first thread's waiting in a state, whether it counts or not, if that is of a kind with a culprit.
fn waited_in(tables: &Tables, state: &str) -> u64 {
    let has_culprit = |row: &Value| ["signal", "thread_join", "polling"].iter().any(|kind| row["kind"] == *kind);
    let is_wanted =
        |row: &&Value| row["process"] == 0 && row["thread"] == 0 && has_frame(row, state) && has_culprit(row);
    let rows = tables.rows("waits").iter().filter(is_wanted);
    rows.map(|row| row["wait_ns"].as_u64().unwrap() + row["uncounted_ns"].as_u64().unwrap()).sum()
}

#[test]
fn each_wait_leads_to_the_function_that_kept_it() {
    let sandbox = &wakes();
    assert_eq!(cases_of(SOURCE), CASES.map(|(case, ..)| case));
    for (case, state, _) in CASES {
        assert_eq!(record(sandbox, &format!("./program {case}")).ok(), format!("{case}\n"));
        let tables = lawful(sandbox, "trace.bin --what-if slow=0", &[]);
        assert!(waited_in(&tables, state) > 50 * MILLISECOND, "{case}: {:?}", tables.rows("waits"));
        // Only a wait that is known to end with `slow` gets shorter without it.
        let gain = tables.sum("what_if", "duration_ns") - tables.sum("what_if", "predicted_ns");
        assert!(gain > 100 * MILLISECOND || case == "yields", "{case}: {gain} ns");
        assert_eq!(tables.anomalies(), [], "{case}");
    }
}

#[test]
fn each_hook_can_be_skipped() {
    let sandbox = wakes();
    for kind in ["futexes", "yields", "threads", "pipes", "stdio", "children"] {
        let (case, state, _) = CASES.iter().find(|(.., skipped)| *skipped == kind).unwrap();
        record_with(&sandbox, &format!("--skip {kind}"), &format!("./program {case}")).ok();
        let dump = sandbox.tracemill("dump trace.bin", &[]).ok();
        let is_gone = match kind {
            // The wait stays, since it is no work, but the write that ends it does not.
            "pipes" => !dump.contains(&format!("{:#x}", tracemill_codes::channels::WRITE)),
            _ => waited_in(&all_tables(&sandbox), state) == 0,
        };
        assert!(is_gone, "{kind}");
    }
}

#[test]
fn every_case_behaves_as_it_does_alone_under_many_samples() {
    let sandbox = wakes();
    let line = format!("for case in {}; do $RECORD ./program $case || echo failed; done", cases_of(SOURCE).join(" "));
    assert!(!as_alone(&sandbox, HIGH_SAMPLE_RATE, &line).stdout.contains("failed"));
}

#[test]
fn stdio_with_our_functions_in_its_tables_behaves_as_it_does_alone() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -O1 -g", "tests/programs/streams.c");
    for rate in SAMPLE_RATES {
        assert!(as_alone(&sandbox, rate, "$RECORD ./program").ok().ends_with("done\n"));
    }
}

#[test]
fn processes_and_threads_have_their_names_and_a_shell_is_no_worker() {
    let sandbox = wakes();
    sandbox.write("script", "./program private_futex\n./program reaping | cat\n");
    record(&sandbox, "sh script").ok();
    let tables = all_tables(&sandbox);
    let named = |command: &str| Vec::from_iter(tables.rows("processes").iter().filter(|row| row["command"] == command));
    assert_eq!(["sh", "program", "cat"].map(|command| named(command).len()), [1, 3, 1]);
    tables.row("processes", json!({"process": 0, "command": "sh", "parent": null}));
    tables.row("processes", json!({"command": "cat", "parent": 0}));
    assert_eq!(named("program").iter().filter(|row| row["parent"] == 0).count(), 2);
    tables.row("thread_time", json!({"process": 0, "role": "coordinator"}));
    let late = tables.row("thread_time", json!({"process": 1, "thread": 1, "role": "worker"}));
    assert!(late["location"].as_str().unwrap().contains("latecomer"), "{late}");
}

#[test]
fn a_wait_that_no_hook_sees_is_never_work() {
    let sandbox = wakes();
    record_with(&sandbox, "--skip futexes", "./program private_futex").ok();
    let tables = all_tables(&sandbox);
    let first = tables.row("thread_time", json!({"thread": 0}));
    let resting = first["wait_ns"].as_u64().unwrap() + first["uncounted_ns"].as_u64().unwrap();
    assert!(resting > 150 * MILLISECOND, "{first}");
    assert!(!sandbox.tracemill("explain trace.bin", &[]).ok().contains("is balanced"));
}

#[test]
fn a_wait_for_a_pipe_that_is_not_followed_is_no_work() {
    let sandbox = wakes();
    sandbox.write("script", "./program data | sed s/a/b/");
    for kind in ["pipes", "stdio"] {
        record_with(&sandbox, &format!("--skip {kind}"), "sh script").ok();
        let tables = all_tables(&sandbox);
        let sed = &tables.row("processes", json!({"command": "sed"}))["process"];
        let of_sed = tables.row("thread_time", json!({"process": sed}));
        let [useful, wait, uncounted] =
            ["useful_ns", "wait_ns", "uncounted_ns"].map(|time| of_sed[time].as_u64().unwrap());
        assert!(useful < wait + uncounted, "{kind}: {of_sed}");
    }
}

#[test]
fn a_sampled_function_can_be_called_a_wait() {
    let sandbox = wakes();
    record(&sandbox, "./program slow").ok();
    let useful =
        |options: &str| sandbox.tables(&format!("explain trace.bin {options}"), &[]).sum("efficiency", "useful_ns");
    let tables = lawful(&sandbox, "trace.bin --class wait:name=slow", &[]);
    assert!(useful("") > 200 * MILLISECOND && tables.sum("efficiency", "useful_ns") < useful("") / 2);
    assert!(tables.sum("efficiency", "wait_ns") > useful("") / 2);
}

#[test]
#[ignore = "needs g++"]
fn a_function_of_cpp_can_be_called_a_wait_without_its_parameters() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "turns.cpp",
        "void turn(long n) { for (volatile long i = 0; i < n; i = i + 1); } int main() { turn(100000000); }",
    );
    finish(sandbox.command("g++").args(["turns.cpp", "-o", "program"])).ok();
    record(&sandbox, "./program").ok();
    let tables = lawful(&sandbox, "trace.bin --class wait:name=turn", &[]);
    assert!(tables.sum("efficiency", "wait_ns") > tables.sum("efficiency", "useful_ns"));
}

#[test]
fn the_work_of_a_program_that_ran_unrecorded_forbids_a_verdict() {
    let sandbox = wakes();
    compile_as(&sandbox, "cc -O1 -static", SOURCE, "static");
    sandbox.write("script", "./static slow & ./static slow & ./program slow; wait");
    record(&sandbox, "sh script").ok();
    let verdict = sandbox.tracemill("explain trace.bin", &[]).ok();
    assert!(verdict.starts_with("tracemill cannot tell") && !verdict.contains("1. "), "{verdict}");
}

#[test]
#[ignore = "needs Go"]
fn of_go_the_verdict_cannot_tell_and_names_the_busiest_functions() {
    let sandbox = Sandbox::new();
    let mut build = sandbox.command("go");
    build
        .args(["build", "-ldflags=-linkmode=external", "-o", "program"])
        .arg(repository("tests/programs/straggler/main.go"));
    finish(build.env("GOCACHE", sandbox.path("cache"))).ok();
    record(&sandbox, "./program").ok();
    let verdict = Vec::from_iter(sandbox.tracemill("explain trace.bin", &[]).ok().split_whitespace()).join(" ");
    assert!(verdict.starts_with("tracemill cannot tell") || verdict.contains("cannot see"), "{verdict}");
    assert!(verdict.contains("main.late") && !verdict.contains("is balanced"), "{verdict}");
}
