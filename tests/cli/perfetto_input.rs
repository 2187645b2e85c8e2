//! Perfetto's format as an input, as other writers use it. `chrome_input` reads back what we write.

use crate::support::*;
use serde_json::json;
use std::io::Write;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), varint(content.as_ref().len() as u64), content.as_ref().into()].concat()
}

fn message(field: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(field, fields.concat())
}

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
