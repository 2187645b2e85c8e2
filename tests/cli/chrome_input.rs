//! Trace Event JSON as an input, as it is really written.

use crate::support::*;
use serde_json::json;
use std::io::Write;

fn tables_of(text: impl AsRef<[u8]>) -> Tables {
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", text);
    sandbox.tables("convert trace.json --stats=all", &[])
}

const OUTER: &str = r#"{"ph":"X","name":"outer","pid":"a","tid":-5,"ts":1712195495505582.988,"dur":10.001}"#;
const INNER: &str =
    r#"{"args":null,"ph":"X","name":"inner","pid":"a","tid":-5,"ts":"1712195495505582.989","dur":2e-3}"#;

#[test]
fn every_container_gives_the_same_exact_times() {
    let clean = tables_of(format!("[{INNER},{OUTER}]"));
    clean.row("calls", json!({"path": ["outer", "inner"], "total_ns": 2}));
    clean.row("states", json!({"state": "outer", "total_ns": 10_001, "self_ns": 9999}));
    assert_eq!(clean.anomalies(), []);
    let large = "x".repeat(17 << 20);
    for text in [
        format!("[{OUTER},\r\n{{}},{INNER},"),
        format!("\u{feff} [{OUTER},{INNER},\n]"),
        format!(
            r#"{{"displayTimeUnit":"ms","before":[1,{{"a":"]"}}],"traceEvents":[{INNER},{OUTER}],"after":"{large}"}}"#
        ),
    ] {
        assert_eq!(tables_of(text), clean);
    }
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(packed, "[{INNER},{OUTER}]").unwrap();
    assert_eq!(tables_of(packed.finish().unwrap()), clean);
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_events() {
    let text = format!(r#"{{"traceEvents":[{OUTER},{INNER}],"later":1}}"#);
    let inner_end = text.find(INNER).unwrap() + INNER.len();
    for length in (text.find(INNER).unwrap()..text.len()).step_by(3) {
        let tables = tables_of(&text[..length]);
        assert_eq!(tables.rows("states").len(), 1 + usize::from(length >= inner_end), "{length}");
        assert_eq!(tables.anomalies(), [("truncated_file", 1)], "{length}");
    }
}

#[test]
fn what_is_not_json_is_read_leniently_or_skipped() {
    let named =
        |name: &[u8]| [br#"{"ph":"X","pid":1,"ts":0,"dur":1,"args":{"mean":1,5},"name":""#, name, br#""},"#].concat();
    let text =
        [&b"["[..], &named(b"bad \xff\x01"), &named(br#"say "hi" C:\dir"#), br#"{"ph":"X","ts" 5},"#, &named(b"last")];
    let tables = tables_of(text.concat());
    for state in ["bad \u{fffd}\u{1}", r#"say "hi" C:\dir"#, "last"] {
        tables.row("states", json!({ "state": state }));
    }
    assert_eq!(tables.anomalies(), [("bad_event", 1)]);
}

#[test]
fn each_phase_has_its_place_and_each_repair_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "trace.json",
        r#"[{"ph":"E","pid":1,"ts":4,"args":{"b":"two"}}, {"ph":"B","name":"pair","pid":1,"ts":-2,"args":{"a":1}},
        {"ph":"E","name":"other","pid":1,"ts":3}, {"ph":"B","name":"open","pid":1,"tid":2,"ts":8},
        {"ph":"X","name":"overlaps","pid":1,"ts":1,"dur":9}, {"ph":"X","name":"timeless","pid":1,"ts":1},
        {"ph":"i","name":"mark","pid":1,"ts":2,"s":"p"}, {"ph":"C","name":"heap","pid":1,"ts":2,"args":{"used":7.5,"free":1}},
        {"ph":"b","name":"load","cat":"c","id":"0x1","pid":1,"ts":0}, {"ph":"b","name":"load","cat":"c","id":2,"pid":1,"ts":1},
        {"ph":"e","name":"load","cat":"c","id":"0x1","pid":1,"ts":5}, {"ph":"e","name":"load","cat":"c","id":2,"pid":1,"ts":9},
        {"ph":"s","name":"hand","id":1,"pid":1,"ts":0}, {"ph":"f","name":"hand","id":1,"pid":1,"tid":2,"ts":9,"bp":"e"},
        {"ph":"f","name":"hand","id":2,"pid":1,"ts":9}, {"ph":"P","pid":1,"ts":9},
        {"ph":"M","name":"thread_name","pid":1,"tid":2,"args":{"name":"helper"}}]"#,
    );
    let tables = sandbox.tables("convert trace.json --stats=all -o out.trace", &[]);
    tables.row("states", json!({"state": "pair", "total_ns": 6000}));
    tables.row("states", json!({"state": "open", "total_ns": 2000}));
    tables.row("spans", json!({"span": "overlaps", "total_ns": 9000}));
    tables.row("spans", json!({"span": "load", "min_ns": 5000, "max_ns": 8000}));
    tables.row("counters", json!({"counter": "heap used", "last": 7.5}));
    let repairs =
        ["lone_flow", "overlapping_slice", "slice_without_duration", "stray_end", "unended_slice", "unread_phase"];
    assert_eq!(tables.anomalies(), repairs.map(|kind| (kind, 1)));
    let rows = sandbox.csv_rows("convert trace.json", &[]);
    let cell = |name: &str, column: &str| rows.iter().find(|row| row["name"] == name).unwrap()[column].clone();
    assert_eq!([cell("pair", "args"), cell("mark", "start_ns")], [r#"{"a":1,"b":"two"}"#, "4000"]);
    assert!(cell("open", "location").ends_with("(helper)") && sandbox.read("out.trace").contains("hand"));
}

#[test]
fn the_devices_of_xla_and_rocprof_are_known_by_their_names() {
    let tables = tables_of(
        r#"[{"ph":"M","name":"process_name","pid":1,"args":{"name":"/device:GPU:0"}},
        {"ph":"M","name":"thread_name","pid":1,"tid":13,"args":{"name":"Stream #13(Compute)"}},
        {"ph":"M","name":"thread_name","pid":1,"tid":14,"args":{"name":"XLA Ops"}},
        {"ph":"M","name":"process_name","pid":6,"args":{"name":"GPU2"}},
        {"ph":"X","name":"fusion","pid":1,"tid":13,"ts":0,"dur":4}, {"ph":"X","name":"fusion.1","pid":1,"tid":14,"ts":0,"dur":6},
        {"ph":"X","name":"vadd","pid":6,"tid":0,"ts":"1","dur":"2"},
        {"ph":"X","name":"train","pid":7,"tid":1,"ts":0,"dur":9,"args":{"step_num":"3"}}]"#,
    );
    tables.row("device_balance", json!({"device": "GPU:0", "commands": 1, "busy_ns": 4000}));
    tables.row("device_balance", json!({"device": "GPU2", "commands": 1, "busy_ns": 2000}));
    tables.row("steps", json!({"step": 3, "duration_ns": 9000}));
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("rocprof.json", r#"{"rocprofiler-sdk-tool":[{"metadata":{}}]}"#);
    sandbox.tracemill("explain rocprof.json", &[]).fails(1, &["rocprof.json", "rocprofv3", "rocpd"]);
    sandbox.write("run/empty.json", r#"{"traceEvents":[]}"#);
    sandbox.tracemill("explain run", &[]).fails(1, &["empty.json", "no events"]);
    sandbox.write("run/full.json", format!("[{OUTER}]"));
    assert_eq!(sandbox.tables("explain run", &[]).anomalies(), [("empty_profile", 1)]);
    sandbox.write("name.json", format!("[{}]", OUTER.replace("outer", &"n".repeat(70_000))));
    sandbox.tracemill("explain name.json", &[]).fails(1, &["name.json, byte 1", "limit of 65536"]);
    // Each of these seems to hold all that follow it.
    sandbox.write("endless.json", format!("[{OUTER},{}", r#"{"":[[0},"#.repeat(1 << 14)));
    sandbox.tracemill("explain endless.json", &[]).fails(1, &["endless.json", "not JSON"]);
}

#[test]
fn our_own_timelines_come_back_whole() {
    let sandbox = Sandbox::new();
    for sample in ["openmp.bin", "opencl.bin", "mpi-collectives", "starpu.bin", "timers.bin"] {
        let sample = repository("samples").join(sample);
        for (format, columns) in [("json", &[][..]), ("pftrace", &["unit"])] {
            let copy = sandbox.path("copy").with_extension(format);
            sandbox.tracemill(&format!("convert -o copy.{format}"), &[&sample]).ok();
            let [original, again] = [&sample, &copy].map(|path| {
                let mut rows = sandbox.csv_rows("convert", &[path]);
                rows.retain(|row| {
                    matches!(&*row["kind"], "state" | "span" | "instant")
                        || (row["kind"] == "counter" && format != "json")
                });
                let columns = [columns, &["kind", "name", "process", "duration_ns", "value", "args"]].concat();
                let mut rows = Vec::from_iter(
                    rows.iter().map(|row| Vec::from_iter(columns.iter().map(|&column| row[column].clone()))),
                );
                rows.sort();
                rows
            });
            let first_difference = original.iter().zip(&again).find(|(own, copied)| own != copied);
            assert_eq!((first_difference, original.len()), (None, again.len()), "{} as {format}", sample.display());
            assert_eq!(sandbox.tables("convert --stats=anomalies", &[&copy]).anomalies(), []);
        }
    }
}
