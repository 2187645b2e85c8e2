//! POSIX threads under `record`.

use crate::support::mpi::Mpi;
use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};

const MILLISECOND: u64 = 1_000_000;

fn threads() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g", "tests/programs/threads.c");
    sandbox
}

fn total(tables: &Tables, table: &str, column: &str, keeps: impl Fn(&Value) -> bool) -> u64 {
    tables.rows(table).iter().filter(|row| keeps(row)).map(|row| row[column].as_u64().unwrap()).sum()
}

fn unattributed(tables: &Tables) -> u64 {
    total(tables, "blame", "direct_ns", |row| row["process"].is_null())
}

/// The time that a thread takes to start is nobody's fault, so this much may be unattributed.
fn time_without(tables: &Tables, thread: u64) -> u64 {
    let parts = ["useful_ns", "overhead_ns", "wait_ns", "uncounted_ns"];
    let life: u64 = parts.iter().map(|part| total(tables, "thread_time", part, |row| row["thread"] == thread)).sum();
    total(tables, "run", "duration_ns", |_| true) - life
}

#[test]
fn each_kind_of_wait_names_the_thread_that_caused_it() {
    let sandbox = threads();
    for (mode, state, kind) in [
        ("mutex", "pthread_mutex_lock", "lock"),
        ("timeout", "pthread_mutex_timedlock", "lock"),
        ("writer", "pthread_rwlock_rdlock", "lock"),
        ("reader", "pthread_rwlock_wrlock", "lock"),
        ("condition", "pthread_cond_wait", "signal"),
        ("retries", "pthread_cond_timedwait", "signal"),
        ("semaphore", "sem_wait", "signal"),
        ("barrier", "pthread_barrier_wait", "barrier"),
        ("join", "pthread_join", "thread_join"),
    ] {
        record(&sandbox, &format!("./program {mode}")).ok();
        let tables = all_tables(&sandbox);
        let stay = tables.row("thread_states", json!({"thread": 0, "state": state}))["total_ns"].as_u64().unwrap();
        let waited = total(&tables, "waits", "wait_ns", |row| row["kind"] == kind);
        let blamed = total(&tables, "blame", "direct_ns", |row| row["thread"] == 1);
        // A thread that loses its core between two tries makes two waits of them.
        let least = if mode == "retries" { stay / 4 } else { 80 * MILLISECOND };
        assert!(
            waited > least && blamed + unattributed(&tables) >= waited,
            "{mode}: {stay} ns in the call, {waited} waited, {blamed} blamed"
        );
        assert!(unattributed(&tables) <= time_without(&tables, 1), "{mode}");
        assert_eq!(tables.anomalies(), [], "{mode}");
    }
}

#[test]
fn a_contended_lock_has_its_name_but_no_count_of_acquisitions() {
    let sandbox = threads();
    record(&sandbox, "./program mutex").ok();
    let cells = json!({"lock": "ledger", "kind": "mutex", "contended": 1, "acquisitions": null, "hold_ns": null});
    all_tables(&sandbox).row("locks", cells);

    let skipped = record_with(&sandbox, "--skip threads,blocking,samples", "./program mutex");
    assert!(skipped.stderr.contains("nothing was recorded"), "{}", skipped.stderr);
}

#[test]
fn a_fight_over_a_lock_leaves_few_events() {
    let sandbox = threads();
    record(&sandbox, "./program fight").ok();
    let tables = all_tables(&sandbox);
    let run = tables.row("run", json!({"threads": 5}));
    // One release in 10 µs, and for each thread a wait of two events in 10 µs.
    assert!(run["events"].as_u64().unwrap() < 100 + 9 * run["duration_ns"].as_u64().unwrap() / 10_000, "{run}");
    assert_eq!(tables.anomalies(), []);
}

#[test]
fn threads_that_only_idle_or_sleep_are_no_workers() {
    let sandbox = threads();
    record(&sandbox, "./program background").ok();
    let tables = all_tables(&sandbox);
    tables.row("states", json!({"state": "sem_wait (idle)", "count": 1}));
    tables.row("states", json!({"state": "pthread_cond_timedwait (not signalled)", "class": "work"}));
    // The two that were started first.
    for thread in [1, 2] {
        tables.row("thread_time", json!({"thread": thread, "role": "helper"}));
    }
    assert!(unattributed(&tables) <= time_without(&tables, 3));
    assert_eq!(tables.anomalies(), []);
}

#[test]
fn a_deadlock_shows_until_the_program_is_killed() {
    let sandbox = threads();
    assert_eq!(record(&sandbox, "./program deadlock").status, None);
    let tables = all_tables(&sandbox);
    let stuck = tables.row("states", json!({"state": "pthread_mutex_lock", "count": 2}));
    assert!(stuck["min_ns"].as_u64().unwrap() > 300 * MILLISECOND, "{stuck}");
    assert!(total(&tables, "blame", "direct_ns", |row| row["thread"] == 0) > 300 * MILLISECOND);
    assert_eq!(tables.rows("unfinished").len(), 2);
}

#[test]
fn a_worker_that_is_joined_counts_though_it_has_no_state_and_no_sample() {
    let sandbox = threads();
    record_with(&sandbox, "--skip samples,blocking", "./program join").ok();
    let worker = all_tables(&sandbox).row("thread_time", json!({"thread": 1}))["useful_ns"].as_u64().unwrap();
    assert!(worker > 80 * MILLISECOND, "{worker}");
}

#[test]
fn cancellation_errors_and_robust_mutexes_work_as_they_would() {
    let sandbox = threads();
    finish(sandbox.command("./program").arg("results")).ok();
    record(&sandbox, "./program results").ok();
    assert_eq!(all_tables(&sandbox).anomalies(), []);
}

#[test]
#[ignore = "needs g++"]
fn the_threads_of_cpp() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "g++ -O2 -std=c++17", "tests/programs/std_threads.cpp");
    record(&sandbox, "./program").ok();
    let tables = all_tables(&sandbox);
    for state in ["pthread_mutex_clocklock", "pthread_cond_clockwait", "pthread_join"] {
        tables.row("thread_states", json!({"thread": 0, "state": state}));
    }
    assert!(total(&tables, "blame", "direct_ns", |row| row["thread"] == 1) > 200 * MILLISECOND);
}

#[test]
#[ignore = "needs Open MPI"]
fn blame_passes_from_mpi_through_openmp_to_a_thread() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mpicc -fopenmp", "tests/programs/hybrid.c");
    finish(&mut Mpi::Open.shell(&sandbox, "$RECORD -- $MPIRUN -n 2 ./program")).ok();
    let tables = all_tables(&sandbox);
    tables.row("processes", json!({"process": 2, "command": "mpirun"}));
    tables.row("efficiency", json!({"threads": 4}));
    // Both ranks wait for it. Its joiner has no core of its own.
    assert!(
        total(&tables, "blame", "root_cause_ns", |row| row["process"] == 1 && row["thread"] == 2) > 550 * MILLISECOND
    );
    assert_eq!(tables.anomalies(), []);
}

#[test]
#[ignore = "needs pigz"]
fn pigz_gives_its_usual_result() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(9);
    sandbox.write("data", Vec::from_iter((0..10_000_000).map(|_| random.u8(..16))));
    let plain = sandbox.command("pigz").args(["-p3", "-c", "data"]).output().unwrap();
    assert!(record_command(&sandbox, "pigz -p3 -c data").output().unwrap() == plain);
    let tables = all_tables(&sandbox);
    tables.row("run", json!({"threads": 5}));
    let waiting = tables.sum("waits", "wait_ns") + tables.sum("waits", "uncounted_ns");
    let starts = (1..5).map(|thread| time_without(&tables, thread)).max().unwrap();
    let share = unattributed(&tables).saturating_sub(starts) as f64 / waiting as f64;
    assert!(share < 0.02, "{share}");
    assert_eq!(tables.anomalies(), []);
}
