//! Nsight Systems' export as an input.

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
    tables.row("blame", json!({"path": ["saxpy"], "direct_ns": 1980}));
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
        sandbox.tracemill(&format!("explain {input}"), &[]).fails(1, &["nsys export --type sqlite run/a.nsys-rep"]);
    }
    for (table, words) in [("rocpd_string_0a", "rocprofv3"), ("customers", "not a trace")] {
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
