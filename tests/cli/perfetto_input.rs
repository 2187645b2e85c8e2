//! Perfetto's format as an input, as other writers use it. `chrome_input` reads back what we write.

use crate::support::protobuf::*;
use crate::support::*;
use serde_json::json;
use std::io::Write;

fn packet(fields: &[Vec<u8>]) -> Vec<u8> {
    message(1, &[number(10, 3), fields.concat()])
}

fn event(delta: u64, kind: u64, rest: &[Vec<u8>]) -> Vec<u8> {
    packet(&[number(8, delta), message(11, &[number(9, kind), rest.concat()])])
}

/// As Perfetto's SDK writes: interned names, a default track, and times that are differences, here in microseconds.
fn of_sdk() -> Vec<u8> {
    let own_clock = message(1, &[number(1, 64), number(2, 7), number(3, 1), number(4, 1000)]);
    [
        packet(&[
            number(13, 1),
            message(59, &[number(58, 64), message(11, &[number(11, 20)])]),
            message(6, &[message(1, &[number(1, 6), number(2, 5_000_000)]), own_clock]),
            message(12, &[message(2, &[number(1, 1), bytes(2, "draw")])]),
        ]),
        packet(&[message(60, &[number(1, 20), message(4, &[number(1, 8), number(2, 9), bytes(5, "render")])])]),
        packet(&[message(60, &[number(1, 21), number(5, 20), bytes(2, "requests")])]),
        packet(&[message(
            60,
            &[number(1, 22), number(5, 20), bytes(2, "sent"), message(8, &[number(3, 3), number(5, 1)])],
        )]),
        event(1, 1, &[number(10, 1), message(4, &[bytes(10, "frame"), number(4, 12)])]),
        event(2, 1, &[bytes(23, "fetch"), number(11, 21)]),
        event(3, 2, &[]),
        event(0, 4, &[number(11, 22), number(30, 5)]),
        event(0, 4, &[number(11, 22), number(30, 6)]),
        packet(&[number(8, 5_010_000), number(58, 6), message(11, &[number(9, 2), number(11, 21)])]),
    ]
    .concat()
}

fn tables_of(trace: &[u8]) -> Tables {
    let sandbox = Sandbox::new();
    sandbox.write("trace", trace);
    sandbox.tables("convert trace --stats=all", &[])
}

#[test]
fn defaults_clocks_and_interned_names_are_applied() {
    let tables = tables_of(&of_sdk());
    tables.row("states", json!({"state": "draw", "total_ns": 5000}));
    tables.row("spans", json!({"span": "fetch", "total_ns": 7000}));
    tables.row(
        "counters",
        json!({"counter": "sent", "last": 11, "unit": "B", "location": "process 0 thread 0 (render)"}),
    );
    assert_eq!(tables.anomalies(), []);

    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&of_sdk()).unwrap();
    assert_eq!(tables_of(&message(1, &[bytes(50, packed.finish().unwrap())])), tables);
}

#[test]
fn damage_is_counted_and_the_rest_is_kept() {
    for (ending, kind) in [
        (event(1, 3, &[])[..4].to_vec(), "truncated_file"),
        (b"\xffgarbage".to_vec(), "lost_packets"),
        (bytes(1, [0x5a, 0x7f]), "bad_packet"),
        (event(1, 4, &[number(11, 99), number(30, 1)]), "bad_packet"),
        (packet(&[message(1, &[])]), "unread_packet"),
    ] {
        let tables = tables_of(&[of_sdk(), ending].concat());
        assert_eq!((tables.anomalies(), tables.rows("states").len()), (vec![(kind, 1)], 1));
    }
}

#[test]
fn our_arrows_devices_and_samples_come_back() {
    let sandbox = Sandbox::new();
    for (sample, table) in [("opencl.bin", "overlaps"), ("openmp.bin", "thread_states"), ("halo.bin", "run")] {
        let sample = repository("samples").join(sample);
        sandbox.tracemill("convert -o first.pftrace", &[&sample]).ok();
        sandbox.tracemill("convert -o first.json", &[&sample]).ok();
        sandbox.tracemill("convert first.pftrace -o second.json --strict", &[]).ok();
        let flows = ["first.json", "second.json"].map(|file| sandbox.read(file).matches(r#""ph":"f""#).count());
        assert!(flows[0] > 0 && flows[0] == flows[1], "{flows:?}");
        let [original, again] =
            [sample, sandbox.path("first.pftrace")].map(|path| sandbox.tables("convert --stats=all", &[&path]));
        assert_eq!(original.rows(table).len(), again.rows(table).len());
        assert_eq!(original.rows("device_balance").len(), again.rows("device_balance").len());
        let samples =
            |tables: &Tables| tables.rows("functions").iter().filter_map(|row| row["samples"].as_u64()).sum::<u64>();
        assert_eq!(samples(&original), samples(&again));
    }
}

fn track(uuid: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    packet(&[message(60, &[number(1, uuid), fields.concat()])])
}

fn slice(uuid: u64, name: &str, [start, end]: [u64; 2], clock: u64) -> Vec<u8> {
    let edge = |time, kind| {
        packet(&[
            number(8, time),
            number(58, clock),
            message(11, &[number(9, kind), number(11, uuid), bytes(23, name)]),
        ])
    };
    [edge(start, 1), edge(end, 2)].concat()
}

const HOUR: u64 = 3_600_000_000_000;
const BOOT_TIME: u64 = 6;

fn process_and_thread() -> Vec<u8> {
    let thread = message(4, &[number(1, 10), number(2, 11), bytes(5, "worker")]);
    [track(1, &[message(3, &[number(1, 10), bytes(6, "app")])]), track(5, &[thread])].concat()
}

fn locations_of(trace: &[u8]) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("trace", trace);
    let rows = sandbox.csv_rows("convert trace --strict", &[]);
    rows.iter()
        .map(|row| format!("{} {} on {} at {}", row["kind"], row["name"], row["location"], row["start_ns"]))
        .collect()
}

#[test]
fn tracks_and_clocks_may_be_described_late_or_twice() {
    let clock = |id, time| message(1, &[number(1, id), number(2, time)]);
    let snapshot = packet(&[message(6, &[clock(BOOT_TIME, HOUR), clock(0x8000_1234, 5000)])]);
    let events =
        [slice(5, "host", [HOUR, HOUR + 10], BOOT_TIME), slice(2, "device", [5000, 5020], 0x8000_1234)].concat();
    let descriptions =
        [process_and_thread(), track(5, &[number(5, 1)]), track(2, &[number(5, 1), bytes(2, "QUEUE 0")]), snapshot]
            .concat();
    for trace in [[&descriptions[..], &events].concat(), [&events[..], &descriptions].concat()] {
        let mut found = locations_of(&trace);
        found.sort();
        assert_eq!(
            found,
            ["span device on process 0 queue 0 (QUEUE 0) at 0", "state host on process 0 thread 0 (worker) at 0"]
        );
    }
}

#[test]
fn counters_keep_their_groups_and_may_ride_on_other_events() {
    let mut trace = process_and_thread();
    for gpu in 0..2 {
        trace.extend(track(20 + gpu, &[number(5, 1), bytes(2, format!("GPU {gpu}"))]));
        trace.extend(track(30 + gpu, &[number(5, 20 + gpu), bytes(2, "power"), bytes(8, "")]));
    }
    trace.extend(packet(&[number(8, 7), message(11, &[number(9, 4), number(11, 30), number(30, 100)])]));
    trace.extend(packet(&[number(8, 9), message(11, &[number(9, 3), number(11, 5), number(31, 31), number(12, 300)])]));
    let tables = tables_of(&trace);
    tables.row("counters", json!({"counter": "GPU 0 power", "max": 100}));
    tables.row("counters", json!({"counter": "GPU 1 power", "max": 300}));
}

#[test]
fn what_a_ring_buffer_overwrote_and_what_is_not_read_are_counted() {
    let needing_state =
        |delta, kind| packet(&[number(8, delta), number(13, 2), message(11, &[number(9, kind), bytes(23, "step")])]);
    let steps = [needing_state(1000, 1), needing_state(9000, 2)].concat().repeat(3);
    let clocks =
        [message(1, &[number(1, 6), number(2, HOUR)]), message(1, &[number(1, 64), number(2, HOUR), number(3, 1)])];
    let defaults = message(59, &[number(58, 64), message(11, &[number(11, 5)])]);
    let reset = [packet(&[number(13, 1), defaults, message(6, &clocks)]), process_and_thread()].concat();
    let render_stage = packet(&[number(8, HOUR), number(58, BOOT_TIME), message(53, &[number(1, 1)])]);
    let tables = tables_of(&[&steps[..], &reset, &steps, &packet(&[number(42, 1)]), &steps, &render_stage].concat());
    tables.row("run", json!({"duration_ns": 29_000}));
    assert_eq!(tables.anomalies(), [("overwritten_packets", 12), ("unread_packet", 1)]);
}
