//! OpenCL programs under `record`, on whatever platform comes first.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

fn clean_tables(sandbox: &Sandbox) -> Tables {
    let tables = sandbox.tables("convert trace.bin -o out.trace --stats=all,command_list --strict", &[]);
    assert_eq!(finish(sandbox.command("pj_dump").args(["-q", "out.trace"])).ok(), "");
    tables
}

#[test]
#[ignore = "needs PoCL, clpeak and pj_dump"]
fn every_kernel_of_clpeak_is_recorded() {
    let sandbox = Sandbox::new();
    assert!(record(&sandbox, "clpeak --kernel-latency -p 0 -d 0").ok().contains("Kernel launch latency"));
    let tables = clean_tables(&sandbox);
    tables.row("commands", json!({"command": "global_bandwidth_v1_local_offset", "count": 20_002}));
    // One in-order queue: aligning the clocks must not make its commands overlap.
    tables.row("device_time", json!({"scope": "run", "saved_ns": 0}));
}

#[test]
#[ignore = "needs PoCL, pyopencl and pj_dump"]
fn pyopencl_does_not_see_that_profiling_is_on() {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("tests/programs/launches.py"), sandbox.path("launches.py")).unwrap();
    assert_eq!(record(&sandbox, "/usr/bin/python3 launches.py").ok(), "no profile\n0 2560\n");
    let tables = clean_tables(&sandbox);
    tables.row("commands", json!({"command": "increment", "count": 10}));
    tables.row("commands", json!({"command": "READ_BUFFER", "count": 1, "bytes": 1024}));
}

#[test]
#[ignore = "needs PoCL and pj_dump"]
fn the_times_that_a_program_reads_from_its_events_equal_ours() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -lOpenCL", "samples/opencl.c");
    // With a cold cache PoCL starts a linker, which would be recorded too.
    finish(
        sandbox.command("./program").env("XDG_CACHE_HOME", sandbox.path("cache")).env("POCL_MAX_PTHREAD_COUNT", "2"),
    )
    .ok();
    let own = finish(record_command(&sandbox, "./program").env("POCL_MAX_PTHREAD_COUNT", "2")).ok();
    let exported = sandbox.tracemill("convert trace.bin -t cf4ocl --no-zero-start -o -", &[]).ok();
    let sorted = |table: &str| std::collections::BTreeSet::from_iter(table.lines().map(String::from));
    assert_eq!(sorted(&exported), sorted(&own));

    sandbox.write("own.tsv", own);
    let (ours, theirs) = (clean_tables(&sandbox), sandbox.tables("convert own.tsv --stats=all", &[]));
    assert!(ours.row("overlaps", json!({"a": "render", "b": "simulate"}))["overlap_ns"].as_u64() > Some(0));
    assert_eq!(ours.rows("overlaps"), theirs.rows("overlaps"));
    assert_eq!(ours.rows("device_time")[0]["effective_ns"], theirs.rows("device_time")[0]["effective_ns"]);
    ours.row("run", json!({"processes": 1, "threads": 1}));
}

#[test]
#[ignore = "needs PoCL"]
fn transfers_composites_and_commands_that_never_run() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -lOpenCL", "tests/programs/opencl_calls.c");
    assert_eq!(record(&sandbox, "./program").ok(), finish(&mut sandbox.command("./program")).ok());
    let tables = all_tables(&sandbox);
    let sizes = [
        ("FILL_BUFFER", 4096),
        ("WRITE_BUFFER", 1000),
        ("COPY_BUFFER", 2000),
        ("READ_BUFFER_RECT", 32),
        ("WRITE_IMAGE", 128),
    ];
    for (command, bytes) in sizes {
        tables.row("commands", json!({"command": command, "count": 1, "bytes": bytes}));
    }
    for command in ["BARRIER", "mapped"] {
        tables.row("commands", json!({"command": command, "count": 1, "bytes": null}));
    }
    assert_eq!(tables.rows("commands").len(), 7);
    tables.row("states", json!({"state": "clEnqueueMapBuffer", "class": "wait", "count": 1}));
    assert_eq!(tables.anomalies(), [("command_without_times", 1)]);
}

#[test]
#[ignore = "needs PoCL"]
fn wait_lists_and_barriers_are_recorded() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -lOpenCL", "tests/programs/opencl_order.c");
    assert_eq!(record(&sandbox, "./program").ok(), finish(&mut sandbox.command("./program")).ok());
    let events = sandbox.tracemill("dump trace.bin", &[]).ok();
    assert_eq!(["544d0119", "544d011a"].map(|code| events.matches(code).count()), [1, 1]);
    let tables = all_tables(&sandbox);
    let second = tables.row("queue_balance", json!({"commands": 3}));
    for column in ["dependency_ns", "host_late_ns"] {
        assert!(second[column].as_u64() > Some(190_000_000), "{second}");
    }
}
