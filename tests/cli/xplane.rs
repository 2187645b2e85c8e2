//! The profiles of JAX and TensorFlow as an input.

use crate::support::law::lawful;
use crate::support::protobuf::*;
use crate::support::xplane::*;
use crate::support::*;
use serde_json::json;

fn with_file(content: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("host.xplane.pb", content);
    sandbox
}

#[test]
fn a_gpu_that_waits_for_its_host_names_the_function() {
    let sandbox = with_file(&training(5));
    let tables = lawful(&sandbox, "host.xplane.pb --strict", &[]);
    tables.row("device_balance", json!({"device": "GPU 0", "commands": 5, "busy_ns": 5 * KERNEL, "unknown_ns": 0}));
    tables.row("causes", json!({"path": ["train", "$steps.py:7 load_batch"], "cost_ns": 4 * LOAD}));
    tables.row("steps", json!({"step": 3, "compute_ns": KERNEL}));
    sandbox.tables("convert host.xplane.pb --stats=commands", &[]).row("commands", json!({"command": "fusion"}));
}

#[test]
fn of_a_log_folder_the_latest_run_is_read_and_not_its_json() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/events.out.tfevents", "\0\0");
    for (date, steps) in [("2026_01_05", 2), ("2026_01_06", 3)] {
        sandbox.write(&format!("logs/plugins/profile/{date}/host.xplane.pb"), training(steps));
        sandbox.write(&format!("logs/plugins/profile/{date}/host.trace.json"), r#"[{"ph":"X","ts":0,"dur":1}]"#);
    }
    sandbox.tables("explain logs", &[]).row("device_balance", json!({"commands": 3}));
    assert!(sandbox.tracemill("explain logs", &[]).stderr.contains("2026_01_05/host.xplane.pb: it is another run"));
}

#[test]
fn collectives_are_matched_between_the_gpus_of_several_hosts() {
    let sandbox = Sandbox::new();
    const DELAY: u64 = 700_000;
    for host in 0..2 {
        // The second began to profile a millisecond sooner, and its second GPU is always late.
        let lead = host * 1_000_000;
        let device = |gpu: u64| {
            let kernel = |step: u64| {
                let end = (step + 1) * 3_000_000 + step * step * 100_000;
                event(NAMES[5], [end - 1_000_000 + host * gpu * DELAY, end], &[])
            };
            plane(&format!("/device:GPU:{gpu}"), &[line("Stream #1", lead, &Vec::from_iter((0..6).flat_map(kernel)))])
        };
        let file =
            [device(0), device(1), environment(1_790_000_000_000_000_000 - lead), bytes(4, format!("host{host}"))];
        sandbox.write(&format!("run/host{host}.xplane.pb"), file.concat());
    }
    let tables = lawful(&sandbox, "run --strict", &[]);
    assert_eq!(tables.sum("collective_waits", "wait_ns"), 6 * 3 * DELAY);
}

#[test]
fn threads_meet_in_a_rendezvous_and_a_step_outranks_the_frame_that_it_begins_in() {
    let thread = |name, arrival| {
        let events = [event("matmul", [0, arrival], &[]), event("Rendezvous", [arrival, 9000], &[stat("name", 1)])];
        line(name, 0, &events.concat())
    };
    let python = [event(NAMES[8], [0, 20], &[]), event("train", [10, 9000], &[stat("step_num", 0)])].concat();
    let sandbox = with_file(&plane("/host:CPU", &[thread("a", 1000), thread("b", 8000), line("python", 0, &python)]));
    lawful(&sandbox, "host.xplane.pb --strict", &[]).row("waits", json!({"kind": "barrier", "wait_ns": 7000}));
    sandbox.tables("convert host.xplane.pb --stats", &[]).row("states", json!({"state": "train", "total_ns": 8990}));
}

#[test]
fn damage_is_counted_or_refused_by_name() {
    let summary = message(4, &[number(1, 1), number(5, 12)]);
    let nameless = message(4, &[number(1, 99), number(2, 5)]);
    let events = [event("matmul", [0, 10], &[]), summary, nameless].concat();
    let whole =
        [plane("/host:CPU", &[line("a", 0, &events)]), bytes(3, "CUPTI dropped 7 records"), training(2)].concat();
    let sandbox = with_file(&whole[..whole.len() - 9]);
    let found = [("bad_xplane_event", 1), ("profiler_warning", 1), ("summary_event", 1), ("truncated_file", 1)];
    assert_eq!(sandbox.tables("convert host.xplane.pb --stats", &[]).anomalies(), found);
    with_file(&whole[..60]).tracemill("explain host.xplane.pb", &[]).fails(1, &["host.xplane.pb", "first plane"]);
    with_file(&training(2).repeat(2)).tracemill("explain host.xplane.pb", &[]).fails(1, &["comes twice"]);
    let as_text = String::from_utf8_lossy(&training(9)).into_owned();
    with_file(as_text.as_bytes()).tracemill("explain host.xplane.pb", &[]).fails(1, &["saved as text"]);
}

#[test]
#[ignore = "needs ../shared"]
fn every_profile_agrees_with_its_expected_figures() {
    let sandbox = Sandbox::new();
    for (case, expected) in corpus_cases("xplane") {
        assert_eq!(sandbox.agreeing_tables(&case, &expected).anomalies(), []);
        let tables = lawful(&sandbox, "", &[&case]);
        if let Some(devices) = expected["collectives"].as_array() {
            let at_barriers = tables.rows("waits").iter().filter(|row| row["kind"] == "barrier");
            let sum = |waits: &mut dyn Iterator<Item = &serde_json::Value>| {
                waits.map(|row| row["wait_ns"].as_u64().unwrap()).sum::<u64>()
            };
            assert_eq!(sum(&mut { at_barriers }), sum(&mut devices.iter()));
        }
    }
    // The README of this case has the figure.
    let tables = sandbox.tables("explain", &[&corpus("xplane/public-jax-4-tpus")]);
    let longest = tables.rows("waits").iter().filter(|row| row["kind"] == "late_to_collective");
    assert!((340_900_000..400_000_000).contains(&longest.map(|row| row["wait_ns"].as_u64().unwrap()).max().unwrap()));
}
