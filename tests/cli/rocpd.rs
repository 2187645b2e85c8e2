//! ROCm's database as an input.

use crate::support::law::lawful;
use crate::support::rocpd::*;
use crate::support::*;
use serde_json::json;

const DAY: i64 = 86_400_000_000_000;

/// The hosts were booted days apart.
fn two_ranks() -> Sandbox {
    let sandbox = Sandbox::new();
    for rank in 0..2 {
        write(&sandbox.write(&format!("run/node{rank}/results.db"), ""), rank, 20, DAY + rank * 3 * DAY);
    }
    sandbox
}

#[test]
fn ranks_in_subfolders_are_aligned_and_the_late_one_is_named() {
    let sandbox = two_ranks();
    let tables = lawful(&sandbox, "run", &[]);
    tables.row("collective_waits", json!({"process": 0, "collectives": 20, "wait_ns": 20 * DELAY}));
    tables.row("device_balance", json!({"process": 1, "device": "GPU 1", "commands": 40, "compute_ns": 20 * KERNEL}));
    assert_eq!(tables.rows("causes")[0]["path"], json!(["read_input"]));
    assert_eq!(tables.anomalies(), [("clock_repair", 1)]);
    sandbox.tables("convert run --stats=commands", &[]).row("commands", json!({"command": "relax", "count": 40}));
    assert_eq!(sandbox.tables("explain run/node1", &[]).anomalies(), [("missing_ranks", 1)]);
}

#[test]
fn nothing_private_reaches_an_output() {
    let sandbox = two_ranks();
    let formats = ["paje", "perfetto", "chrome", "csv", "html", "paraver", "otf2"];
    for line in formats.map(|format| format!("convert run -v -t {format} -o out --stats=all --json")) {
        let finished = sandbox.tracemill(&line, &[]);
        assert!(!finished.stderr.contains(SECRET) && !finished.ok().contains(SECRET));
    }
    let outputs = Vec::from_iter(sandbox.listing().into_iter().filter(|name| sandbox.path(name).is_file()));
    assert!(outputs.len() > formats.len() && outputs.iter().all(|name| !sandbox.read(name).contains(SECRET)));
}

#[test]
fn copies_and_marks_are_read_and_the_rest_is_named() {
    let sandbox = Sandbox::new();
    let more = r#"CREATE TABLE rocpd_memory_copy_a (pid, start, end, name_id, size, src_agent_id, dst_agent_id, stream_id);
        INSERT INTO rocpd_memory_copy_a VALUES (900, 10, 50, 8, 4096, 2, 0, 3), (900, 10, NULL, 8, 4096, 2, 0, 3),
            (900, 0, 86400000000000, 8, 4096, 2, 0, 3);
        CREATE TABLE rocpd_track_a (id, pid, tid); INSERT INTO rocpd_track_a VALUES (1, 900, 900);
        INSERT INTO rocpd_event_a VALUES (5000, 1, 0, '{"message": "checkpoint"}');
        CREATE TABLE rocpd_sample_a (track_id, timestamp, event_id); INSERT INTO rocpd_sample_a VALUES (1, 70, 5000);
        CREATE TABLE rocpd_pmc_event_a (id); INSERT INTO rocpd_pmc_event_a VALUES (1), (2);"#;
    write(&sandbox.path("a.db"), 0, 2, 0).execute_batch(more).unwrap();
    let tables = sandbox.tables("convert a.db --stats=all", &[]);
    tables.row("commands", json!({"command": "Memcpy DtoH", "bytes": 4096, "total_ns": 40}));
    assert_eq!(tables.anomalies(), [("incomplete_row", 2), ("missing_ranks", 1), ("unread_row", 2)]);
    assert!(
        sandbox.csv_rows("convert a.db", &[]).iter().any(|row| row["kind"] == "instant" && row["name"] == "checkpoint")
    );
}

#[test]
fn without_calls_the_gaps_are_unknown_and_the_verdict_says_how_to_get_them() {
    let sandbox = Sandbox::new();
    let only_kernels =
        "DELETE FROM rocpd_region_a; UPDATE rocpd_kernel_dispatch_a SET stream_id = 0, queue_id = kernel_id";
    write(&sandbox.path("a.db"), 1, 5, 0).execute_batch(only_kernels).unwrap();
    let tables = lawful(&sandbox, "a.db", &[]);
    tables.row("queue_balance", json!({"queue": "queue 2", "commands": 5}));
    tables.row("device_balance", json!({"host_late_ns": 0, "latency_ns": 0}));
    assert!(sandbox.tracemill("explain a.db", &[]).ok().replace('\n', " ").contains("rocprofv3 --runtime-trace"));
}

#[test]
fn another_schema_is_refused_by_its_number() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("a.db"), 0, 1, 0)
        .execute_batch("UPDATE rocpd_metadata_a SET value = '4' WHERE id = 1")
        .unwrap();
    sandbox.tracemill("explain a.db", &[]).fails(1, &["a.db", "schema is 4"]);
    write(&sandbox.path("a.rpd"), 0, 1, 0)
        .execute_batch("CREATE TABLE rocpd_op (id); CREATE TABLE rocpd_api (id)")
        .unwrap();
    sandbox.tracemill("explain a.rpd", &[]).fails(1, &["a.rpd", ".rpd file"]);
}

#[test]
#[ignore = "needs ../shared"]
fn every_database_agrees_with_its_expected_figures() {
    let sandbox = Sandbox::new();
    for (case, expected) in corpus_cases("rocpd") {
        assert_eq!(sandbox.agreeing_tables(&case, &expected).anomalies(), []);
        let tables = lawful(&sandbox, "", &[&case]);
        if let Some(waits) = expected["planted"]["wait_ns"].as_object() {
            for (rank, wait) in waits.values().enumerate() {
                tables.row(
                    "collective_waits",
                    json!({"process": rank, "wait_ns": wait, "collectives": expected["planted"]["instances"]}),
                );
            }
            assert_eq!(tables.rows("causes")[0]["path"], json!(["step", expected["planted"]["cause"]]));
        }
    }
}
