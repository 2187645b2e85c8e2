//! The smallest input for each kind of anomaly that no other test provokes.

use crate::plugins::with_tour;
use crate::support::codes::*;
use crate::support::otf2::{Field::*, *};
use crate::support::recording::Recording;
use crate::support::script::{Script, WORLD, save_run};
use crate::support::*;
use serde_json::json;
use tracemill_codes::opencl;

const SECOND: u64 = 1_000_000_000;

/// `convert` with these arguments counts this kind so many times.
#[track_caller]
fn assert_counts(sandbox: &Sandbox, arguments: &str, kind: &str, count: u64) {
    let tables = sandbox.tables(&format!("convert {arguments} --stats=all"), &[]);
    tables.row("anomalies", json!({"kind": kind, "count": count}));
}

#[test]
fn events_that_make_no_sense_to_their_module() {
    type Events = &'static [(u64, &'static [u64])];
    let cases: [(&str, Events); 8] = [
        ("exit_without_entry", &[(FUNCTION_EXIT, &[1])]),
        ("free_without_allocation", &[(MALLOC, &[8, 1]), (FREE, &[9, 1])]),
        ("undeclared_counter", &[(PAPI_SAMPLE, &[0, 1, 1])]),
        ("region_without_fork", &[(OMP_REGION_END, &[])]),
        ("broken_mpi_record", &[(MPI_NEW_COMMUNICATOR, &[5, 2]), (MPI_TEST_SUCCEEDED, &[1])]),
        ("unknown_request", &[(MPI_START, &[1])]),
        ("request_reused", &[(MPI_ISEND, &[8, 0, 0, 1, WORLD]), (MPI_ISEND, &[8, 0, 0, 1, WORLD])]),
        ("unknown_worker", &[(starpu::TASK_STARTS, &[1, 0, 3, 0])]),
    ];
    let sandbox = Sandbox::new();
    for (kind, events) in cases {
        let mut script = Script::rank(0, 1, 0);
        (1..).zip(events).for_each(|(time, (code, params))| _ = script.at(time, *code, params));
        script.save(&sandbox, "in.bin");
        assert_counts(&sandbox, "in.bin", kind, 1);
    }
}

#[test]
fn a_thread_that_could_be_in_either_of_two_regions() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.on(1, 0, POMP_FORK, &[0]).on(2, 1, POMP_FORK, &[0]).on(3, 2, POMP_PARALLEL_BEGIN, &[]);
    script.save(&sandbox, "in.bin");
    assert_counts(&sandbox, "in.bin", "guessed_team", 1);
}

#[test]
fn ranks_that_disagree_about_a_collective() {
    let sandbox = Sandbox::new();
    for (kind, stay, code) in [
        ("mismatched_collective", (10, 20), MPI_ALLREDUCE_BEGIN),
        ("collective_left_early", (30, 40), MPI_BARRIER_BEGIN),
    ] {
        let mut ranks = [0, 1].map(|rank| Script::rank(rank, 2, 0));
        ranks[0].collective((10, 20), MPI_BARRIER_BEGIN, 0);
        ranks[1].collective(stay, code, 0);
        save_run(&sandbox, &ranks);
        assert_counts(&sandbox, "run --clocks keep -o out.trace", kind, 1);
    }
}

#[test]
fn arrows_that_point_back_or_nowhere() {
    let sandbox = Sandbox::new();
    let events = r#"<event code="0x701"><arrow-begin name="a" key="1"/></event><event code="0x702"><arrow-end name="a" key="1"/></event>"#;
    sandbox.write("arrows.xml", format!(r#"<module name="arrows" format="1">{events}</module>"#));
    Script::default().at(0, 0x702, &[]).at(5, 0x701, &[]).at(9, 0x701, &[]).save(&sandbox, "in.bin");
    for kind in ["backward_arrow", "unmatched_arrow"] {
        assert_counts(&sandbox, "in.bin -m arrows.xml -o out.trace", kind, 1);
    }
}

/// The mistake is made on a new queue, at the last event of each of two ranks.
#[test]
fn a_plugin_that_speaks_of_the_wrong_time() {
    let new_queue = "tracemill_at on = at; on.location = host->location(host, at.location, TRACEMILL_QUEUE, NULL)";
    for (kind, mistake) in [
        ("time_backwards", "on.time += 1; host->pop(host, on); on.time -= 1; host->pop(host, on)"),
        ("event_after_end", "host->end_location(host, on); host->pop(host, on)"),
    ] {
        assert_counts(
            &with_tour(&[&format!("-DMISTAKE=if (at.time == 400) {{ {new_queue}; {mistake}; }}")]),
            "run -m libtour.so",
            kind,
            2,
        );
    }
}

#[test]
fn a_damaged_table_of_symbols() {
    let sandbox = Sandbox::new();
    let mut bytes = Script::default().at(0, THREAD_START, &[]).bytes("node", &[(1, "symbol")]);
    let name = bytes.windows(6).position(|window| window == b"symbol").unwrap();
    // The last byte of the name's length.
    bytes[name - 1] = 0x7f;
    sandbox.write("in.bin", bytes);
    assert_counts(&sandbox, "in.bin", "damaged_symbols", 1);
}

#[test]
fn an_archive_that_is_damaged_or_that_an_output_cannot_hold() {
    const LATER_THAN_OTF2_3: u8 = 200;
    const DOUBLE: u8 = 10;
    const NONE: Field = Number(0);
    type Change = fn(&mut Archive);
    let cases: [(&str, &str, Change); 9] = [
        ("unknown_event", "", |archive| _ = archive.events[0].event(20, LATER_THAN_OTF2_3, &[])),
        ("undefined_reference", "", |archive| _ = archive.events[0].call(20, 30, 99)),
        ("damaged_file", "", |archive| _ = archive.events[0].event(20, event::SEND, &[])),
        ("time_goes_back", "", |archive| _ = archive.events[0].call(5, 30, 0)),
        ("time_out_of_range", "-o out.pftrace", |archive| {
            _ = archive.events[0].event(u64::MAX - 9, LATER_THAN_OTF2_3, &[])
        }),
        ("no_commands", "-o out.tsv", |_| {}),
        ("stack_too_deep", "-o out.pftrace", |archive| (0..511).for_each(|_| _ = archive.events[0].enter(20, 0))),
        ("message_size_clamped", "-o out.otf", |archive| {
            let message = [NONE, NONE, NONE, Number(1 << 32)];
            archive.events[0].event(20, event::SEND, &message).event(30, event::RECV, &message);
        }),
        ("sample_not_finite", "-o out.json", |archive| {
            archive.define(
                definition::METRIC_MEMBER,
                &[NONE, NONE, NONE, Byte(0), Byte(1), Byte(DOUBLE), Byte(1), NONE, NONE],
            );
            archive.define(definition::METRIC_CLASS, &[NONE, Byte(1), NONE, Byte(2)]);
            archive.events[0].event(20, event::METRIC, &[NONE, Byte(1), Byte(DOUBLE), Number(f64::INFINITY.to_bits())]);
        }),
    ];
    for (kind, output, change) in cases {
        let sandbox = Sandbox::new();
        let mut archive = Archive::new(SECOND, 1, 1);
        let work = archive.region("work", role::FUNCTION, paradigm::USER);
        archive.events[0].call(0, 10, work);
        change(&mut archive);
        archive.save(&sandbox.path("in.otf2"));
        // The thread and its process both end too late.
        let count = if kind == "time_out_of_range" { 2 } else { 1 };
        assert_counts(&sandbox, &format!("in.otf2 {output}"), kind, count);
    }
}

#[test]
fn an_archive_with_no_clock() {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(0, 1, 1);
    archive.events[0].call(0, 10, 0);
    archive.save(&sandbox.path("in.otf2"));
    assert_counts(&sandbox, "in.otf2", "missing_clock", 1);
}

#[test]
fn tables_of_commands_that_are_wrong_or_too_wide() {
    let sandbox = Sandbox::new();
    let all_at_once: String = (0..2050).map(|name| format!("queue\t0\t9\tkernel {name}\n")).collect();
    for (kind, rows) in
        [("bad_row", "queue\t5\n"), ("reversed_command", "queue\t9\t5\tb\n"), ("too_many_overlaps", &all_at_once)]
    {
        sandbox.write("in.tsv", format!("queue\t0\t5\ta\n{rows}"));
        assert_counts(&sandbox, "in.tsv", kind, 1);
    }
}

#[test]
fn a_name_that_a_table_of_commands_cannot_hold() {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(SECOND, 1, 1);
    let kernel = archive.region("two\nlines", role::FUNCTION, paradigm::CUDA);
    let stream = archive.add_group(2);
    archive.events[stream].call(0, 10, kernel);
    archive.save(&sandbox.path("in.otf2"));
    assert_counts(&sandbox, "in.otf2 -o out.tsv", "line_break_in_name", 1);
}

#[test]
fn a_stopwatch_that_never_started_and_a_composite_that_never_ends() {
    const KERNEL: u64 = 0x11f0;
    let sandbox = Sandbox::new();
    let mut trace = Recording::default();
    trace.event(0, 0, tracemill_codes::VERSION, &[1, 1, tracemill_codes::NO_RANK], &[]);
    trace.event(0, 0, opencl::DEVICE, &[1], &["Chip"]).event(0, 0, opencl::QUEUE, &[1, 1, 1], &[]);
    trace.event(0, 1, opencl::STOPWATCH_STOP, &[], &[]).event(0, 2, opencl::ENQUEUE, &[1, 1, KERNEL, 0, 0, 1, 0], &[]);
    trace.event(0, 3, opencl::ENQUEUED, &[1, 1], &[]).event(0, 9, opencl::COMPLETE, &[1, 2, 3, 4, 8], &[]);
    trace.save(&sandbox);
    for kind in ["stopwatch_misuse", "composite_without_times"] {
        assert_counts(&sandbox, "trace.bin", kind, 1);
    }
}

#[test]
#[cfg(unix)]
fn a_critical_path_with_nowhere_to_spill() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    (1..50_000).for_each(|call| _ = script.at(2 * call, FUNCTION_ENTRY, &[1]).at(2 * call + 1, FUNCTION_EXIT, &[1]));
    script.at(0, RECORDER_SETUP, &[]).save(&sandbox, "in.bin");
    let finished = finish(sandbox.tracemill_command("explain in.bin", &[]).env("TMPDIR", sandbox.path("absent")));
    assert!(finished.stderr.contains("no_critical_path"), "{}", finished.stderr);
    finished.ok();
}
