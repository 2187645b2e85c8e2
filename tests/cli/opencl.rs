//! The statistics of device commands, from recordings with exact times.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;
use tracemill_codes::sampling::{BLOCKING_BEGIN, BLOCKING_END, blocking_number};
use tracemill_codes::{self as codes, opencl::*};

/// The device's clock is this far ahead of the host's.
const AHEAD: u64 = 1 << 60;
const KERNEL: u64 = 0x11f0;

/// A device and two queues.
fn definitions() -> Recording {
    let mut trace = Recording::default();
    trace.event(0, 0, codes::VERSION, &[1, 1, codes::NO_RANK], &[]).event(0, 0, DEVICE, &[1], &["Chip"]);
    trace.event(0, 0, QUEUE, &[1, 1, 1], &[]).event(0, 0, QUEUE, &[2, 1, 1], &[]);
    for (name, label) in ["A", "B", "C", "side"].into_iter().zip(1..) {
        trace.event(0, 0, LABEL, &[label], &[name]);
    }
    trace.event(0, 0, QUEUE_NAME, &[2, 4], &[]);
    trace
}

/// A process that lives from 0 to 280. Its commands are each a queue, a type, bytes, a label, a composite's two words,
/// and a start and an end.
fn recording(commands: &[[u64; 8]]) -> Recording {
    let mut trace = definitions();
    trace.event(0, 280, codes::PROCESS_END, &[], &[]);
    let mut completions = Vec::new();
    for (&[queue, kind, bytes, label, opens, closes, start, end], id) in commands.iter().zip(1..) {
        trace.event(1, 0, ENQUEUE, &[id, queue, kind, bytes, label, opens, closes], &[]).event(
            1,
            0,
            ENQUEUED,
            &[id, 1],
            &[],
        );
        completions.push((end + 1, [id, AHEAD, AHEAD, AHEAD + start, AHEAD + end]));
    }
    completions.sort();
    completions.iter().for_each(|(time, words)| _ = trace.event(2, *time, COMPLETE, words, &[]));
    trace
}

#[test]
fn commands_of_a_queue_whose_definition_is_lost_are_kept() {
    let sandbox = Sandbox::new();
    recording(&[[9, KERNEL, 0, 1, 0, 0, 0, 100], [9, KERNEL, 0, 1, 0, 0, 150, 170]]).save(&sandbox);
    let tables = all_tables(&sandbox);
    tables.row("commands", json!({"command": "A", "count": 2, "total_ns": 120}));
    assert_eq!(tables.anomalies(), [("undefined_id", 1)]);
}

fn three_way() -> Recording {
    recording(&[
        [1, KERNEL, 0, 1, 0, 0, 0, 100],
        [1, KERNEL, 0, 2, 0, 0, 20, 80],
        [2, 0x11f3, 4000, 3, 0, 0, 50, 130],
        [1, KERNEL, 0, 1, 0, 0, 200, 210],
    ])
}

#[test]
fn the_worked_example_by_name_by_type_and_narrowed() {
    let sandbox = Sandbox::new();
    three_way().save(&sandbox);
    let tables = sandbox.tables("convert trace.bin --stats=all,command_list --strict", &[]);
    tables.row("run", json!({"threads": 1}));
    tables.row("commands", json!({"command": "A", "count": 2, "total_ns": 110, "share": 0.44, "queued_ns": 200}));
    tables.row("commands", json!({"command": "C", "bytes": 4000, "bytes_per_s": 5e10}));
    let run = json!({"scope": "run", "total_ns": 250, "effective_ns": 140, "saved_ns": 110, "elapsed_ns": 280, "device_share": 0.5});
    assert_eq!(tables.row("device_time", run), &tables.rows("device_time")[0]);
    tables.row("device_time", json!({"scope": "Chip", "effective_ns": 140}));
    tables.row("device_time", json!({"scope": "side", "effective_ns": 80}));
    tables.row("command_list", json!({"command": "C", "type": "READ_BUFFER", "queue": "side", "queued": AHEAD, "end": AHEAD + 130, "start_ns": 50}));

    let tables = sandbox.tables("convert trace.bin --stats=all --group-by type", &[]);
    tables.row("commands", json!({"command": "NDRANGE_KERNEL", "count": 3, "total_ns": 170}));
    tables.row("overlaps", json!({"a": "NDRANGE_KERNEL", "b": "NDRANGE_KERNEL", "overlap_ns": 60}));
    tables.row("overlaps", json!({"a": "NDRANGE_KERNEL", "b": "READ_BUFFER", "overlap_ns": 80}));

    let tables = sandbox.tables("convert trace.bin --stats=all --command A --command C", &[]);
    assert_eq!(tables.rows("overlaps"), [json!({"a": "A", "b": "C", "overlap_ns": 50})]);
    assert_eq!(sandbox.tracemill("convert trace.bin -t cf4ocl -o - --queue si*", &[]).ok(), "side\t0\t80\tC\n");
}

#[test]
fn the_stopwatch_clips_the_devices_share() {
    let sandbox = Sandbox::new();
    three_way().event(1, 90, STOPWATCH_START, &[], &[]).event(1, 250, STOPWATCH_STOP, &[], &[]).save(&sandbox);
    let run =
        json!({"scope": "run", "effective_ns": 140, "elapsed_ns": 160, "device_share": 0.3125, "host_share": 0.6875});
    all_tables(&sandbox).row("device_time", run);
    for (window, elapsed, share) in [("--begin 200ns", 50, 0.2), ("--begin 120ns --end 160ns", 40, 0.25)] {
        let tables = sandbox.tables(&format!("convert trace.bin --stats=device_time {window}"), &[]);
        tables.row("device_time", json!({"scope": "run", "elapsed_ns": elapsed, "device_share": share}));
    }
}

#[test]
fn a_composite_replaces_its_parts_and_an_unknown_type_keeps_its_number() {
    let sandbox = Sandbox::new();
    recording(&[[1, 0x11fb, 0, 0, 3, 0, 10, 12], [1, 0x11fd, 0, 0, 0, 1, 50, 53], [1, 0x7777, 0, 0, 0, 0, 60, 61]])
        .save(&sandbox);
    let tables = all_tables(&sandbox);
    tables.row("commands", json!({"command": "C", "total_ns": 43}));
    tables.row("commands", json!({"command": "COMMAND_0x7777", "total_ns": 1}));
    assert_eq!((tables.rows("commands").len(), tables.anomalies()), (2, vec![]));
}

#[test]
fn a_queue_is_idle_for_its_wait_lists_its_barriers_and_its_launches() {
    const MICRO: u64 = 1000;
    for link in [(DEPENDS, [3, 1]), (QUEUE_WAITS, [2, 1])] {
        let mut trace = definitions();
        let mut enqueue = |time, id, queue, link: Option<(u32, [u64; 2])>| {
            let (in_call, before): (Vec<_>, Vec<_>) = link.into_iter().partition(|link| link.0 == DEPENDS);
            before.iter().for_each(|(code, words)| _ = trace.event(1, time, *code, words, &[]));
            trace.event(1, time, ENQUEUE, &[id, queue, KERNEL, 0, id, 0, 0], &[]);
            in_call.iter().for_each(|(code, words)| _ = trace.event(1, time, *code, words, &[]));
            trace.event(1, time, ENQUEUED, &[id, 1], &[]);
        };
        enqueue(0, 1, 1, None);
        enqueue(0, 2, 2, None);
        enqueue(30 * MICRO, 3, 2, Some(link));
        for [id, queued, start, end] in [[2, 0, 0, 10], [1, 0, 0, 100], [3, 30, 150, 160]] {
            let [queued, start, end] = [queued, start, end].map(|time| time * MICRO);
            trace.event(2, end + 1, COMPLETE, &[id, AHEAD + queued, AHEAD + queued, AHEAD + start, AHEAD + end], &[]);
        }
        let sandbox = Sandbox::new();
        trace.event(0, 200 * MICRO, codes::PROCESS_END, &[], &[]).save(&sandbox);
        let idle = json!({"queue": "side", "host_late_ns": 20_000, "dependency_ns": 70_000, "latency_ns": 50_000});
        sandbox.tables("explain trace.bin", &[]).row("queue_balance", idle);
    }
}

#[test]
fn a_later_format_is_refused() {
    let sandbox = Sandbox::new();
    Recording::default().event(0, 0, codes::VERSION, &[3, 1, 0], &[]).save(&sandbox);
    sandbox.tracemill("convert trace.bin --stats", &[]).fails(1, &["trace.bin", "format 3", "upgrade"]);
}

#[test]
fn random_events_of_the_recorder_never_break_the_converter() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(6);
    let ranges = [0x1..=0x4, 0x10..=0x11, 0x20..=0x2e, 0x100..=0x103, 0x110..=0x11a, 0x200..=0x201, 0x210..=0x218];
    let known: Vec<u32> = ranges.into_iter().flatten().map(|code| codes::VERSION + code).collect();
    for _ in 0..30 {
        let mut trace = three_way();
        for time in 300..2000 {
            let word = |_| [0, 1, 1, 2, 3, u64::MAX, 3 << 56, 1 << 56][random.usize(..8)];
            let words = Vec::from_iter((0..7).map(word));
            let texts = [["a", "b"], ["b", "a"]][random.usize(..2)];
            trace.event(
                random.usize(..3),
                time,
                known[random.usize(..known.len())],
                &words[..random.usize(..20).min(7)],
                &texts,
            );
        }
        trace.save(&sandbox);
        sandbox.tracemill("convert trace.bin -o out.trace --stats=all,command_instants", &[]).ok();
    }
}

/// Recordings of format 1 as the recorder really wrote them. Every release must read them; never remake them.
#[test]
fn recordings_of_format_1_still_open() {
    let sandbox = Sandbox::new();
    let fixture = |name| repository("tests/fixtures/recording-1").join(name);
    let exported = sandbox.tracemill("convert -t cf4ocl --no-zero-start -o - --strict", &[&fixture("opencl.bin")]).ok();
    let own = std::fs::read_to_string(fixture("opencl.tsv")).unwrap();
    assert!(exported.lines().count() == 18 && exported.lines().all(|line| own.contains(line)));

    let tables = sandbox.tables("convert --stats=all --strict", &[&fixture("constructs.bin")]);
    tables.row("process_regions", json!({"started": 16, "finished": 16}));
    tables.row("states", json!({"state": "fibonacci", "count": 25}));
}

#[test]
fn the_sample_has_real_overlap() {
    let tables = Sandbox::new().tables("convert --stats=all --strict", &[&repository("samples/opencl.bin")]);
    assert_eq!([&tables.rows("overlaps")[0]["a"], &tables.rows("overlaps")[0]["b"]], ["render", "simulate"]);
    tables.row("commands", json!({"command": "upload", "count": 6, "bytes": 6 << 20}));
    tables.row("states", json!({"state": "clBuildProgram", "class": "runtime", "count": 1}));
}

#[test]
fn host_code_that_overlaps_a_command_gains_only_what_outlasts_it() {
    const MICRO: u64 = 1000;
    const FINISH: u64 = 47;
    for (host_ends, gain) in [(60, 0), (130, 30)] {
        let mut trace = definitions();
        trace.event(1, 0, ENQUEUE, &[1, 1, KERNEL, 0, 1, 0, 0], &[]).event(1, 0, ENQUEUED, &[1, 1], &[]);
        trace.event(1, 0, BLOCKING_BEGIN, &[blocking_number("fsync")], &[]);
        trace.event(1, host_ends * MICRO, BLOCKING_END, &[], &[]);
        let end = host_ends.max(100) * MICRO;
        trace.event(1, host_ends * MICRO, CALL_BEGIN, &[FINISH, 1], &[]).event(1, end + 1, CALL_END, &[], &[]);
        trace.event(2, 100 * MICRO + 1, COMPLETE, &[1, AHEAD, AHEAD, AHEAD, AHEAD + 100 * MICRO], &[]);
        let sandbox = Sandbox::new();
        trace.event(0, end + 2, codes::PROCESS_END, &[], &[]).save(&sandbox);
        let tables = sandbox.tables("explain trace.bin --what-if fsync=0", &[]);
        let predicted = tables.sum("what_if", "duration_ns") - tables.sum("what_if", "predicted_ns");
        assert!(predicted.abs_diff(gain * MICRO) < MICRO, "{predicted} ns, if the host ends at {host_ends} µs");
    }
}
