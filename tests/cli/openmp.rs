//! EZTrace's OpenMP events, with times chosen so that the results can be worked out by hand.

use crate::support::codes::*;
use crate::support::paje::picture;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

#[test]
fn the_sample_has_the_regions_that_eztrace_stats_counts() {
    let tables = Sandbox::new().tables("convert --strict --stats", &[&repository("samples/openmp.bin")]);
    let process = tables.row("process_regions", json!({"started": 5, "finished": 5, "depth": 1}));
    // eztrace_stats prints 63.118660 ms, from 32-bit floats.
    assert!(process["mean_ns"].as_u64().unwrap().abs_diff(63_118_660) < 50);
}

#[test]
fn a_worker_waits_at_the_join_and_then_idles() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    for (id, start) in [(0, 0), (1, 100)] {
        script.at(start, OMP_REGION_START, &[0x400, 0, 2, id]).on(2, start + 1, OMP_MEMBER_ENTERS, &[id, 1, 2]).at(
            start + 2,
            OMP_MEMBER_ENTERS,
            &[id, 0, 2],
        );
        script.on(2, start + 21, OMP_MEMBER_FINISHES, &[1]).at(start + 62, OMP_MEMBER_FINISHES, &[0]).at(
            start + 65,
            OMP_REGION_END,
            &[],
        );
    }
    script.save(&sandbox, "in.bin");
    let (states, links) = picture(&sandbox, "in.bin --strict");
    let worker = [
        "t1 1-21 OpenMP region 1",
        "t1 21-65 OpenMP join wait",
        "t1 65-101 OpenMP idle",
        "t1 101-121 OpenMP region 1",
        "t1 121-165 OpenMP join wait",
    ];
    assert!(states.ends_with(&worker.map(String::from)), "{states:#?}");
    assert_eq!(links, ["t0 0 > t1 1", "t0 100 > t1 101", "t1 21 > t0 65", "t1 121 > t0 165"]);
    // The bodies take 60 and 20, whose mean is 40.
    sandbox
        .tables("convert in.bin --stats", &[])
        .row("regions", json!({"count": 2, "threads": 2, "total_ns": 130, "imbalance_ns": 40}));
}

#[test]
fn concurrent_nested_regions_may_share_an_id() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, OMP_REGION_START, &[0x400, 0, 2, 0]);
    for (primary, worker, start) in [(1, 3, 10), (2, 4, 11)] {
        script.on(primary, primary, OMP_MEMBER_ENTERS, &[0, primary - 1, 2]).on(
            primary,
            start,
            OMP_REGION_START,
            &[0x500, 0, 2, 1],
        );
        script.on(primary, start + 2, OMP_MEMBER_ENTERS, &[1, 0, 2]).on(
            worker,
            start + 4,
            OMP_MEMBER_ENTERS,
            &[1, 1, 2],
        );
        script.on(worker, start + 10, OMP_MEMBER_FINISHES, &[1]).on(worker, start + 12, 0x2, &[]);
        script.on(primary, start + 14, OMP_MEMBER_FINISHES, &[0]).on(primary, start + 16, OMP_REGION_END, &[]).on(
            primary,
            40,
            OMP_MEMBER_FINISHES,
            &[primary - 1],
        );
    }
    script.at(50, OMP_REGION_END, &[]).on(3, 60, 0x1, &[]).save(&sandbox, "in.bin");
    let (states, links) = picture(&sandbox, "in.bin --strict");
    assert!(states.contains(&"t0 26-40 OpenMP region 1".into()), "{states:#?}");
    assert_eq!(
        links,
        ["t0 0 > t1 2", "t0 10 > t2 14", "t1 11 > t3 15", "t1 40 > t0 50", "t2 20 > t0 26", "t3 21 > t1 27"]
    );
    let tables = sandbox.tables("convert in.bin --stats", &[]);
    tables.row("regions", json!({"region": "OpenMP region 2", "count": 2, "depth": 2, "total_ns": 32}));
    tables.row("run", json!({"threads": 5}));
    tables.row("calls", json!({"path": ["Working", "OpenMP region 1", "OpenMP region 2"], "count": 4}));
}

#[test]
fn source_level_events_make_a_region_unless_the_runtime_does() {
    for with_runtime in [false, true] {
        let sandbox = Sandbox::new();
        let mut script = Script::default();
        script
            .at(0, POMP_FORK, &[0])
            .on(2, 5, POMP_PARALLEL_BEGIN, &[])
            .at(6, POMP_PARALLEL_BEGIN, &[])
            .on(2, 15, POMP_PARALLEL_END, &[])
            .at(36, POMP_PARALLEL_END, &[])
            .at(50, POMP_JOIN, &[]);
        if with_runtime {
            script.at(1, OMP_REGION_START, &[0x400, 0, 2, 1]).on(2, 3, OMP_MEMBER_ENTERS, &[1, 1, 2]).at(
                4,
                OMP_MEMBER_ENTERS,
                &[1, 0, 2],
            );
            script.on(2, 17, OMP_MEMBER_FINISHES, &[1]).at(38, OMP_MEMBER_FINISHES, &[0]).at(45, OMP_REGION_END, &[]);
        }
        script.save(&sandbox, "in.bin");
        let tables = sandbox.tables("convert in.bin --strict --stats", &[]);
        tables.row(
            "regions",
            json!({"count": 1, "threads": 2, "total_ns": if with_runtime { 44 } else { 50 }, "imbalance_ns": 10}),
        );
        tables.row("process_regions", json!({"started": 1}));
        let expected = if with_runtime { ["t0 1 > t1 3", "t1 17 > t0 45"] } else { ["t0 0 > t1 5", "t1 15 > t0 50"] };
        assert_eq!(picture(&sandbox, "in.bin").1, expected);
    }
}

#[test]
fn locks_need_not_be_released_in_order() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, POMP_LOCK_WAIT, &[0xa]).at(1, POMP_LOCK_ACQUIRED, &[0xa]).at(2, POMP_NESTED_LOCK_TESTED, &[0xb]).at(
        3,
        POMP_NESTED_LOCK_TESTED,
        &[0xb],
    );
    script
        .on(2, 4, POMP_LOCK_WAIT, &[0xa])
        .at(10, POMP_LOCK_RELEASED, &[0xa])
        .on(2, 11, POMP_LOCK_ACQUIRED, &[0xa])
        .on(2, 15, POMP_LOCK_RELEASED, &[0xa]);
    script.at(20, POMP_NESTED_LOCK_RELEASED, &[0xb]).at(22, POMP_NESTED_LOCK_RELEASED, &[0xb]).save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin --strict --stats", &[]);
    tables.row("locks", json!({"lock": "0xa", "acquisitions": 2, "contended": 1, "wait_ns": 8, "hold_ns": 13}));
    tables.row("locks", json!({"lock": "0xb", "kind": "nested_lock", "acquisitions": 2, "wait_ns": 0, "hold_ns": 20}));
}

#[test]
fn a_region_that_never_ends_keeps_its_order_through_the_disk() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    // The third member comes last, so everything waits for its arrow.
    script.at(0, OMP_REGION_START, &[0x400, 0, 3, 0]).at(1, OMP_MEMBER_ENTERS, &[0, 0, 3]).on(
        2,
        300_000,
        OMP_MEMBER_ENTERS,
        &[0, 1, 3],
    );
    (1..80_000).for_each(|lap| _ = script.at(2 * lap, POMP_LOOP_BEGIN, &[]).at(2 * lap + 1, POMP_LOOP_END, &[]));
    script.save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin --stats -o out.trace", &[]);
    tables.row("process_regions", json!({"started": 1, "finished": 0, "mean_ns": null}));
    assert_eq!(tables.anomalies(), [("unfinished_region", 1), ("unfinished_state", 2)]);
    let text = sandbox.read("out.trace");
    let times: Vec<f64> = text
        .lines()
        .filter_map(|line| line.split(' ').nth(1).filter(|word| word.contains('.'))?.parse().ok())
        .collect();
    assert!(times.len() > 160_000 && times.is_sorted());
}
