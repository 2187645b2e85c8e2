//! Profiles that are easy to misread: with times that cannot be, with text left over, or in a writer's own dialect.

use crate::support::kineto::Job;
use crate::support::law::lawful;
use crate::support::*;
use serde_json::{Value, json};

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository("tests/fixtures/misread").join(name)).unwrap()
}

fn tables_of(text: impl AsRef<[u8]>) -> Tables {
    let sandbox = Sandbox::new();
    sandbox.write("trace", text);
    lawful(&sandbox, "trace", &[]);
    sandbox.tables("convert trace --stats=all", &[])
}

fn read(name: &str) -> Tables {
    Sandbox::new().tables("convert --stats=all", &[&repository("tests/fixtures/misread").join(name)])
}

#[test]
fn a_time_that_cannot_be_is_left_out_with_a_warning() {
    let text = fixture("zero-time.json");
    for bad in [
        r#""ts": 0, "dur": 0"#,
        r#""ts": 3400000000000000, "dur": 9"#,
        r#""ts": 1700000000000100, "dur": 1700000000000000"#,
    ] {
        let tables = tables_of(text.replace(r#""ts": 0, "dur": 0"#, bad));
        tables.row("run", json!({"duration_ns": 5_000_000}));
        assert_eq!(tables.anomalies(), [("implausible_time", 1)]);
    }
    let tables = read("overrun.json");
    tables.row("commands", json!({"command": "gemm", "total_ns": 9_000_000}));
    tables.row("commands", json!({"command": "scale", "total_ns": 90_000}));
    assert_eq!(tables.anomalies(), [("overrunning_command", 1)]);
}

#[test]
fn long_slices_and_bursts_that_are_hours_apart_are_kept() {
    let burst =
        |start: u64| Vec::from_iter((0..9).map(|nth| json!({"ph": "X", "name": "a", "ts": start + nth, "dur": 1})));
    let hours = 7_200_000_000u64;
    let enclosing = json!({"ph": "X", "name": "main", "ts": 0, "dur": hours + 10});
    for events in [[burst(0), burst(hours)].concat(), [vec![enclosing], burst(hours)].concat()] {
        let tables = tables_of(Value::from(events.clone()).to_string());
        assert_eq!((tables.sum("states", "count"), tables.anomalies()), (events.len() as u64, Vec::new()));
    }
}

#[test]
fn commas_backslashes_and_further_documents_are_read() {
    let tables = read("decimal-comma.json");
    tables.row("states", json!({"state": "relu", "total_ns": 8000}));
    assert_eq!(tables.anomalies(), [("decimal_comma", 10)]);
    assert_eq!(read("two-documents.json").sum("states", "count"), 3);
    read("backslash.json").row("states", json!({"state": r"torch\nn\functional.py(10): relu"}));
    let with_more =
        fixture("two-documents.json").replacen('{', r#"{"samples": [{"ts": 1}], "#, 1) + "done in 3 s\n{\"a\": 1}";
    let tables = tables_of(with_more);
    assert_eq!(
        (tables.sum("states", "count"), tables.anomalies()),
        (3, vec![("text_beside_events", 2), ("unread_member", 1)])
    );
    let lines = "{\"ph\":\"X\",\"ts\":0,\"dur\":1}\n{\"ph\":\"X\",\"ts\" 2\n{\"ph\":\"X\",\"ts\":5,\"dur\":1}\n";
    assert_eq!((tables_of(lines).sum("states", "count"), tables_of(lines).anomalies()), (2, vec![("bad_event", 1)]));
}

#[test]
fn cycles_are_one_gpu_and_an_earlier_run_is_left_out() {
    let tables = read("cycles");
    tables.row("device_balance", json!({"commands": 10, "busy_ns": 10_000_000, "unknown_ns": 0}));
    tables.row("causes", json!({"path": ["load_batch"], "cost_ns": 36_000_000, "gain_ns": 40_000_000}));
    let sandbox = Sandbox::new();
    sandbox.write("runs/monday/a.json", fixture("cycles/host_900.0.pt.trace.json").replace("900", "555"));
    sandbox.write("runs/tuesday/a.json", fixture("cycles/host_900.1.pt.trace.json"));
    let tables = sandbox.tables("explain runs", &[]);
    assert_eq!((tables.rows("device_balance").len(), tables.anomalies()), (1, vec![("earlier_run", 1)]));
}

#[test]
fn the_ranks_of_a_merged_file_are_told_apart() {
    read("merged.json").row("collective_waits", json!({"process": 1, "direct_ns": 31_500_000}));
    let job = Job::default();
    let sandbox = Sandbox::new();
    (0..job.ranks).for_each(|rank| _ = sandbox.write(&format!("run/{rank}.json"), job.file(rank)));
    let apart = sandbox.tables("convert run --stats=all", &[]);
    let joined = Vec::from_iter((0..job.ranks).flat_map(|rank| job.file(rank)));
    assert_eq!(tables_of(joined).rows("collective_waits"), apart.rows("collective_waits"));
    let events_of = |rank: u32| {
        let mut events: Value = serde_json::from_slice::<Value>(&job.file(rank)).unwrap()["traceEvents"].take();
        for event in events.as_array_mut().unwrap().iter_mut().filter(|event| event["cat"] != "kernel") {
            event["pid"] = json!(7000 + rank);
        }
        events.as_array().unwrap().clone()
    };
    let appended = Value::from_iter((0..job.ranks).flat_map(events_of));
    assert_eq!(tables_of(appended.to_string()).rows("collective_waits"), apart.rows("collective_waits"));
}

#[test]
fn each_writers_launches_lead_to_the_function() {
    for (name, function) in [
        ("annotation-in-frame.json", json!(["train.py(9): main", "load_batch"])),
        ("xla-launch.json", json!(["load_batch"])),
        ("xpu-launch.json", json!(["load_batch"])),
        ("rocprofv3-kernels.pftrace", json!(["prepare"])),
    ] {
        let tables = read(name);
        tables.row("device_balance", json!({"commands": 5, "unknown_ns": 0}));
        let cause = &tables.rows("causes")[0];
        assert!(
            cause["path"] == function && cause["cost_ns"].as_u64().unwrap().abs_diff(16_000_000) < 10_000,
            "{name}: {cause}"
        );
        assert_eq!(tables.anomalies(), [], "{name}");
    }
    let event =
        r#"[{"ph":"X","cat":"cuda_event","name":"cudaEvent","pid":0,"tid":7,"ts":1,"dur":1,"args":{"stream":7}},"#;
    tables_of(fixture("xpu-launch.json").replacen('[', event, 1)).row("run", json!({"processes": 1}));
}

#[test]
fn commands_and_waits_are_known_for_what_they_are() {
    read("expert-kernels.json").row("device_balance", json!({"communication_ns": 8_000_000, "compute_ns": 2_000_000}));
    read("copy-row.json").row("device_balance", json!({"commands": 3}));
    let second_gpu = r#"[{"ph":"M","name":"process_name","pid":9,"args":{"name":"GPU3"}},{"ph":"X","pid":9,"tid":1,"ts":0,"dur":5},"#;
    let tables = tables_of(fixture("copy-row.json").replacen('[', second_gpu, 1));
    assert_eq!((tables.rows("device_balance").len(), tables.sum("device_balance", "commands")), (2, 2));
    read("managed.sqlite").row("device_balance", json!({"commands": 11, "latency_ns": 0}));
    let tables = read("gomp-barrier.json");
    tables.row("causes", json!({"path": ["relax"], "cost_ns": 270_000_000}));
    let tables = read("described-twice.pftrace");
    assert_eq!((tables.sum("run", "threads"), tables.sum("states", "count")), (1, 2));
}

/// The expected values are those of Perfetto's engine.
#[test]
fn ids_pair_events_as_in_perfetto() {
    read("async_id.json").row("spans", json!({"span": "request", "total_ns": 10_000}));
    read("counter_id.json").row("counters", json!({"counter": "queue id: b length", "max": 50}));
    for (name, arrows) in [("flow_names.json", &[[10.0, 30.0], [20.0, 40.0]][..]), ("flow_v2.json", &[[0.0, 20.0]])] {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", fixture(name));
        let written: Value =
            serde_json::from_str(&sandbox.tracemill("convert in.json --strict -t chrome -o -", &[]).ok()).unwrap();
        let events = written["traceEvents"].as_array().unwrap();
        let end_of = |start: &Value| events.iter().find(|end| end["ph"] == "f" && end["id"] == start["id"]).unwrap();
        let starts = events.iter().filter(|event| event["ph"] == "s");
        assert_eq!(
            Vec::from_iter(starts.map(|start| [start, end_of(start)].map(|tip| tip["ts"].as_f64().unwrap()))),
            arrows
        );
    }
}

#[test]
fn the_columns_of_a_table_go_by_its_header() {
    let clean = tables_of("main\t10\t50\tsaxpy\nmain\t60\t90\tread\n");
    for text in [
        "name\tend\tstart\tqueue\nsaxpy\t50\t10\tmain\nread\t90\t60\tmain\n",
        "Start (ns);End (ns);Event name;Queue name\n10;50;saxpy;main\n60;90;read;main\n",
        "id,queue,name,start,end\n1,main,saxpy,10,50\n2,main,read,60,90\n",
    ] {
        assert_eq!(tables_of(text), clean, "{text}");
    }
}
