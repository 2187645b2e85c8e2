//! Nsight Systems' export as an input.

use crate::support::law::lawful;
use crate::support::*;
use serde_json::json;

/// The global ids of process 20 and of its thread 21.
const PID: u64 = 1 << 48 | 20 << 24;
const TID: u64 = PID | 21;

/// Its second kernel starts after a range `prepare` of this many nanoseconds. The session began at `epoch`.
fn export(sandbox: &Sandbox, name: &str, epoch: u64, prepare: u64) {
    let launch = 2000 + prepare;
    let script = format!(
        "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        INSERT INTO StringIds VALUES (1, 'saxpy'), (2, 'cudaLaunchKernel_ptsz_v7000'), (3, 'cudaStreamSynchronize_v3020'), (4, 'poll');
        CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
        INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES ({epoch});
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (shortName, start, added, end, globalPid, deviceId, streamId, correlationId);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, {launch} + 50, 0, {launch} + 550, {PID}, 3, 7, 9), (1, 0, 0, 1990, {PID}, 3, 7, 5);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, deviceId, streamId, bytes, copyKind);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (100, 900, {PID}, 3, 8, 4096, 2);
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId, eventClass);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (-50, -20, {TID}, 2, 5, 0), (-51, -19, {TID}, 2, 5, 67),
            (10, 2000, {TID}, 3, 6, 0), ({launch}, {launch} + 30, {TID}, 2, 9, 0);
        CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, globalPid, deviceId, streamId, correlationId, syncType);
        INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (12, 1995, {PID}, 3, 7, 6, 2);
        CREATE TABLE NVTX_EVENTS (start, end, globalTid, eventType, text);
        INSERT INTO NVTX_EVENTS VALUES (2000, {launch}, {TID}, 59, 'prepare, op_id = 4'), (5, NULL, {TID}, 59, 'open'),
            (0, NULL, {TID}, 39, 'trainer'), (20, 4000, {TID}, 60, 'epoch');
        CREATE TABLE OSRT_API (start, end, globalTid, nameId);
        INSERT INTO OSRT_API VALUES (0, 9000, {TID} + 1, 4);"
    );
    rusqlite::Connection::open(sandbox.path(name)).unwrap().execute_batch(&script).unwrap();
}

#[test]
fn commands_calls_and_ranges_are_joined() {
    let sandbox = Sandbox::new();
    export(&sandbox, "report.sqlite", 0, 3000);
    let tables = sandbox.tables("convert report.sqlite --stats=all", &[]);
    tables.row("run", json!({"threads": 1}));
    tables.row("states", json!({"state": "cudaLaunchKernel", "count": 2, "total_ns": 60}));
    tables.row("spans", json!({"span": "epoch", "total_ns": 3980}));
    tables.row("commands", json!({"command": "Memcpy DtoH", "bytes": 4096}));
    tables.row(
        "device_balance",
        json!({"device": "GPU 3", "commands": 3, "busy_ns": 2490, "host_late_ns": 3010, "latency_ns": 50}),
    );
    tables.row("causes", json!({"path": ["prepare"], "cost_ns": 3000}));
    tables.row("waits", json!({"path": ["cudaStreamSynchronize"], "wait_ns": 0, "uncounted_ns": 1980}));
    tables.row("thread_time", json!({"location": "process 0 thread 0 (trainer)"}));
    assert_eq!(tables.anomalies(), [("incomplete_row", 1)]);
}

#[test]
fn reports_are_merged_by_their_wall_clocks_and_ranked_by_their_names() {
    let sandbox = Sandbox::new();
    export(&sandbox, "job_rank4.sqlite", 1_790_000_000_000_000_000, 3000);
    export(&sandbox, "job_rank2.sqlite", 1_790_000_000_000_100_000, 1000);
    sandbox.write("job_rank2.nsys-rep", "NVIDIA Tegra Profiler Report");
    let tables = sandbox.tables("explain .", &[]);
    tables.row("run", json!({"duration_ns": 104_050}));
    tables.row("device_balance", json!({"process": 2, "host_late_ns": 1010}));
    tables.row("device_balance", json!({"process": 4, "host_late_ns": 3010}));
}

#[test]
fn other_files_are_refused_with_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.write("run/a.nsys-rep", "NVIDIA Tegra Profiler Report");
    for input in ["run", "run/a.nsys-rep"] {
        let without_nsys =
            finish(sandbox.tracemill_command(&format!("explain {input}"), &[]).env("PATH", sandbox.path("")));
        without_nsys.fails(1, &["nsys export --type sqlite 'run/a.nsys-rep'"]);
    }
    for (table, words) in [("rocpd_metadata_0a", "version of its schema"), ("customers", "not a trace")] {
        let database = rusqlite::Connection::open(sandbox.path(table)).unwrap();
        database.execute_batch(&format!("CREATE TABLE {table} (id)")).unwrap();
        sandbox.tracemill(&format!("explain {table}"), &[]).fails(1, &[table, words]);
    }
    export(&sandbox, "whole.sqlite", 0, 3000);
    sandbox.write("cut.sqlite", &std::fs::read(sandbox.path("whole.sqlite")).unwrap()[..9000]);
    sandbox.tracemill("explain cut.sqlite", &[]).fails(1, &["cut.sqlite", "export it again"]);
}

#[test]
fn another_database_beside_an_export_is_skipped() {
    let sandbox = Sandbox::new();
    export(&sandbox, "report.sqlite", 0, 3000);
    rusqlite::Connection::open(sandbox.path("metrics.db")).unwrap().execute_batch("CREATE TABLE runs (id)").unwrap();
    let finished = sandbox.tracemill("explain .", &[]);
    assert!(finished.stderr.contains("metrics.db: not a trace"), "{}", finished.stderr);
    assert!(finished.ok().contains("1. prepare"));
}

/// An export with rows for these tables. Each row's first cell is a name, and its second a rank, whose thread it is on.
fn export_of(sandbox: &Sandbox, file: &str, rows: &[(&str, &str, u64, String)]) {
    let mut script = "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value); INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'node');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (shortName, globalPid, start, end, deviceId, streamId);
        CREATE TABLE NVTX_EVENTS (textId, globalTid, start, end, eventType);
        CREATE TABLE OSRT_API (nameId, globalTid, start, end);
        CREATE TABLE MPI_P2P_EVENTS (textId, globalTid, start, end, commHandle, remoteRank, tag, size, requestHandle);
        CREATE TABLE MPI_START_WAIT_EVENTS (textId, globalTid, start, end, requestHandle);
        CREATE TABLE MPI_COLLECTIVES_EVENTS (textId, globalTid, start, end, commHandle, rootRank, size);"
        .to_owned();
    for (id, (table, name, rank, cells)) in rows.iter().enumerate() {
        let process = (100 + rank) << 24;
        let owner = if table.ends_with("KERNEL") { process } else { process | (100 + rank) };
        script += &format!(
            "INSERT INTO StringIds VALUES ({id}, '{name}'); INSERT INTO {table} VALUES ({id}, {owner}, {cells});"
        );
    }
    rusqlite::Connection::open(sandbox.path(file)).unwrap().execute_batch(&format!("BEGIN; {script} COMMIT;")).unwrap();
}

#[test]
fn mpi_calls_are_matched_between_reports() {
    let sandbox = Sandbox::new();
    for rank in 0..2 {
        let mut rows = Vec::new();
        for start in (0..10).map(|step| step * 100_000) {
            let times = |from: u64, to: u64| format!("{}, {}", start + from, start + to);
            // Rank 1 is 30 µs late with its message, and then 20 µs late for the collective.
            if rank == 0 {
                rows.push(("NVTX_EVENTS", "pack", rank, times(0, 10_000) + ", 59"));
                rows.push(("MPI_P2P_EVENTS", "MPI_Irecv", rank, times(10_000, 11_000) + ", 7, 1, 5, 64, -9"));
                rows.push(("MPI_START_WAIT_EVENTS", "MPI_Wait", rank, times(11_000, 45_000) + ", -9"));
            } else {
                rows.push(("NVTX_EVENTS", "pack", rank, times(0, 41_000) + ", 59"));
                rows.push(("MPI_P2P_EVENTS", "MPI_Send", rank, times(41_000, 45_000) + ", 7, 0, 5, 64, NULL"));
            }
            let arrival = 60_000 + rank * 20_000;
            rows.push(("NVTX_EVENTS", "solve", rank, times(45_000, arrival) + ", 59"));
            rows.push(("MPI_COLLECTIVES_EVENTS", "MPI_Allreduce", rank, times(arrival, 100_000) + ", 7, NULL, 8"));
        }
        export_of(&sandbox, &format!("job_rank{rank}.sqlite"), &rows);
    }
    let tables = lawful(&sandbox, ". --strict", &[]);
    tables.row("waits", json!({"process": 0, "path": ["MPI_Wait"], "kind": "late_sender", "wait_ns": 300_000}));
    tables.row("waits", json!({"process": 0, "path": ["MPI_Allreduce"], "wait_ns": 200_000}));
    tables.row("causes", json!({"process": 1, "path": ["pack"], "cost_ns": 300_000}));
    tables.row("blame", json!({"process": 1, "path": ["solve"], "direct_ns": 200_000}));
}

/// Only process 1 is slow, and the second pair's kernels end 300 µs after the first pair's.
#[test]
fn groups_that_run_side_by_side_are_not_merged() {
    let mut rows = Vec::new();
    let mut random = fastrand::Rng::with_seed(1);
    for step in 0..40 {
        for pair in 0..2 {
            let start = step * 6_000_000 + pair * 1_300_000 + random.u64(0..40_000);
            let ready = |rank| start + if rank == 1 { 5_000_000 } else { 4_000_000 };
            for rank in [2 * pair, 2 * pair + 1] {
                let table = "CUPTI_ACTIVITY_KIND_KERNEL";
                let end = ready(2 * pair + 1) + 500_000;
                rows.push((table, "gemm", rank, format!("{start}, {}, {rank}, 7", ready(rank))));
                rows.push((table, "ncclDevKernel_AllReduce", rank, format!("{}, {end}, {rank}, 7", ready(rank))));
            }
        }
    }
    let sandbox = Sandbox::new();
    export_of(&sandbox, "report.sqlite", &rows);
    let tables = lawful(&sandbox, "report.sqlite --strict", &[]);
    tables.row("collective_waits", json!({"process": 1, "direct_ns": 40_000_000}));
    assert_eq!(tables.sum("collective_waits", "wait_ns"), 40_000_000);
}

#[test]
fn a_join_or_a_lock_of_the_system_is_a_wait_and_a_read_is_work() {
    let calls = ["pthread_join", "pthread_mutex_lock", "futex", "read"].into_iter().zip(0..);
    let rows = calls.map(|(name, index)| ("OSRT_API", name, 0, format!("{}, {}", index * 1000, (index + 1) * 1000)));
    let sandbox = Sandbox::new();
    export_of(&sandbox, "report.sqlite", &Vec::from_iter(rows));
    lawful(&sandbox, "report.sqlite", &[]).row("efficiency", json!({"wait_ns": 3000, "useful_ns": 1000}));
}

#[test]
#[cfg(unix)]
fn a_report_is_exported_by_nsys_into_a_temporary_folder() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    export(&sandbox, "export.sqlite", 0, 3000);
    // The stand-in takes a report for its own export, and fails on one that is none.
    let script = "#!/bin/sh
        [ \"$1 $2 $3 $4\" = 'export --type sqlite --output' ] || exit 9
        echo 'Processing [====100%]'
        grep -q StringIds \"$6\" || { echo 'Exportation error: the report is damaged' >&2; exit 1; }
        tail -c +8 \"$6\" >\"$5\"";
    std::fs::set_permissions(sandbox.write("bin/nsys", script), PermissionsExt::from_mode(0o755)).unwrap();
    let report = [b"report:".to_vec(), std::fs::read(sandbox.path("export.sqlite")).unwrap()].concat();
    sandbox.write("run/-a.nsys-rep", report);
    sandbox.write("bad.nsys-rep", "NVIDIA Tegra Profiler Report");
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let with_nsys = |line: &str| {
        let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        finish(sandbox.tracemill_command(line, &[]).env("PATH", path).env("TMPDIR", sandbox.path("tmp")))
    };
    let expected = sandbox.tracemill("convert --stats=commands --json export.sqlite", &[]).ok();
    for input in ["run", "run/-a.nsys-rep"] {
        let finished = with_nsys(&format!("convert --stats=commands --json {input}"));
        assert!(
            finished.stderr.contains("running `nsys export --type sqlite` on run/-a.nsys-rep"),
            "{}",
            finished.stderr
        );
        assert_eq!(finished.ok(), expected);
    }
    with_nsys("explain bad.nsys-rep").fails(1, &["bad.nsys-rep", "the report is damaged"]);
    assert_eq!((entries(&sandbox.path("run")).len(), entries(&sandbox.path("tmp")).len()), (1, 0));
}
