//! Paraver's traces, as an input and as an output.

use crate::support::law::lawful;
use crate::support::paraver::*;
use crate::support::*;
use serde_json::json;
use std::path::Path;

fn records(steps: u64) -> String {
    let mut text = Vec::new();
    write(steps, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn with_trace(records: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.prv", records);
    sandbox.write("run.pcf", PCF);
    sandbox
}

fn tables_of(records: impl AsRef<[u8]>) -> Tables {
    with_trace(records).tables("convert run.prv --stats=all", &[])
}

#[test]
fn calls_messages_callers_and_counters_are_read() {
    let sandbox = with_trace(records(4));
    lawful(&sandbox, "run.prv --strict", &[])
        .row("waits", json!({"process": 0, "kind": "late_sender", "wait_ns": 4 * DELAY}));
    let tables = sandbox.tables("convert run.prv --stats=all", &[]);
    tables.row("states", json!({"state": "MPI_Allreduce", "class": "wait", "count": 8, "total_ns": 8 * 200}));
    tables.row("messages", json!({"from": 1, "to": 0, "count": 4, "bytes": 256}));
    tables.row("collectives", json!({"operation": "allreduce"}));
    tables.row("profile", json!({"path": ["__solver_MOD_step", "MPI_Recv"]}));
    tables.row("counters", json!({"counter": "PAPI_TOT_INS", "location": "rank 0 thread 0", "max": 40}));
    assert_eq!(tables.rows("states").len(), 3);
}

#[test]
fn the_way_in_which_it_was_saved_changes_nothing() {
    let text = records(3);
    let clean = tables_of(&text);
    let (header, body) = text.split_once('\n').unwrap();
    let (messages, others): (Vec<_>, Vec<_>) = body.lines().partition(|line| line.starts_with('3'));
    let in_utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(tables_of(in_utf16), clean);
    for saved in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\n\n# a note\n").replacen("\n\n# a note", "", 1),
        format!("\n{}", text.trim_end()),
        format!("{header}\n{}\n{}\n4:1:1:1:1:5:9:9:9:9\n", messages.join("\n"), others.join("\n")),
    ] {
        assert_eq!(tables_of(saved), clean);
    }
    assert_eq!(tables_of(text.replace("_ns", "")).sum("run", "duration_ns"), 1000 * 3 * STEP);
}

#[test]
fn a_file_of_states_alone_goes_by_their_names() {
    let tables = tables_of(
        "#Paraver (1/1/04 at 1:1):90:1:1:1(2:1)\n1:0:1:1:1:0:90:1\n1:0:1:1:2:0:10:1\n1:0:1:1:2:30:50:5\n1:0:1:1:2:50:90:12\n",
    );
    for (state, class, micros) in [("Idle", "wait", 20), ("Synchronization", "wait", 20), ("I/O", "runtime", 40)] {
        tables.row("states", json!({"state": state, "class": class, "total_ns": micros * 1000}));
    }
}

#[test]
fn teams_barriers_and_critical_sections_have_culprits() {
    let sandbox = with_trace(
        "#Paraver (1/1/26 at 1:1):1000_ns:1(2):1:1(2:1)
        1:1:1:1:1:0:1000:1\n1:2:1:1:2:0:100:2\n1:2:1:1:2:100:700:1
        2:1:1:1:1:90:60000001:3\n2:1:1:1:1:100:60000018:4\n2:2:1:1:2:100:60000018:4
        2:1:1:1:1:110:60000006:3\n2:1:1:1:1:110:60000006:6:60000032:77\n2:2:1:1:2:150:60000006:3
        2:1:1:1:1:300:60000006:5\n2:1:1:1:1:301:60000006:0\n2:2:1:1:2:300:60000006:6:60000032:77
        2:2:1:1:2:310:60000006:5\n2:2:1:1:2:311:60000006:0
        2:1:1:1:1:400:60000005:1\n2:2:1:1:2:600:60000005:1\n2:1:1:1:1:600:60000005:0\n2:2:1:1:2:600:60000005:0
        2:2:1:1:2:700:60000018:0\n2:1:1:1:1:950:60000018:0\n2:1:1:1:1:950:60000001:0\n",
    );
    let tables = lawful(&sandbox, "run.prv --strict", &[]);
    for (kind, wait) in [("lock", 150), ("barrier", 200), ("region_end", 250), ("serial_idleness", 50)] {
        tables.row("waits", json!({"kind": kind, "wait_ns": wait}));
    }
}

#[test]
fn damage_is_counted_or_refused_by_name() {
    let text = records(2);
    let more = "1:1:1:9:1:0:5:1\n2:1:1:1:1:7:42000050:1.5\n2:1:1:1:1:99999999999:42000050:1\n2:1:1:1:1:9:60000019:0\n1:1:1:1:1:12";
    let found = [("bad_record", 2), ("exit_without_entry", 1), ("record_past_end", 1), ("truncated_file", 1)];
    assert_eq!(tables_of(format!("{text}{more}")).anomalies(), found);
    let first_step = &text[..=text.find(":64:5\n").unwrap() + 5];
    assert_eq!(tables_of(first_step).anomalies(), [("truncated_file", 1)]);
    with_trace(text.repeat(2)).tracemill("explain run.prv", &[]).fails(1, &["a second header"]);
    let sandbox = Sandbox::new();
    sandbox.write("alone.prv", &text);
    let tables = sandbox.tables("convert alone.prv --stats", &[]);
    tables.row("states", json!({"state": "MPI_Recv"}));
    assert_eq!(tables.anomalies(), [("missing_pcf", 1)]);
    with_trace(text.replace("2(1:1,1:1)", "3(1:1,1:1)"))
        .tracemill("explain run.prv", &[])
        .fails(1, &["line 1", "list of tasks"]);
    with_trace(text.replace("2(1:1,", "2(4000000000:1,"))
        .tracemill("explain run.prv", &[])
        .fails(1, &["limit", "locations"]);
}

#[test]
fn a_cut_inside_a_collective_does_not_shift_those_that_follow() {
    // Rank 0 is inside the first when the trace begins, and rank 1 has yet to enter it.
    let enter = |task, time| format!("2:0:1:{task}:1:{time}:50000002:8:50100004:1\n");
    let leave = |time| format!("2:0:1:1:1:{time}:50000002:0\n2:0:1:2:1:{time}:50000002:0\n");
    let header = "#Paraver (1/1/26 at 1:1):900_ns:0:1:2(1:0,1:0)\n# CUTTER\n".to_owned();
    let sandbox = with_trace([header, enter(2, 90), leave(100), enter(1, 200), enter(2, 800), leave(810)].concat());
    lawful(&sandbox, "run.prv --strict", &[]).row("waits", json!({"process": 0, "kind": "barrier", "wait_ns": 600}));
}

/// The states and the messages of a run, each with its times.
fn timeline_of(sandbox: &Sandbox, trace: &Path) -> Vec<[String; 8]> {
    let rows =
        sandbox.csv_rows("convert", &[trace]).into_iter().filter(|row| matches!(&*row["kind"], "state" | "message"));
    let columns = ["kind", "name", "process", "start_ns", "end_ns", "class", "bytes", "tag"];
    let mut rows = Vec::from_iter(rows.map(|row| columns.map(|column| row[column].clone())));
    // The format has no communicator for a message.
    rows.iter_mut().filter(|row| row[0] == "message").for_each(|row| row[1].clear());
    rows.sort();
    rows
}

#[test]
fn our_output_reads_back_with_the_same_states_and_messages() {
    let sandbox = with_trace(records(3));
    let samples = ["halo.bin", "mpi-collectives", "openmp.bin"].map(|sample| repository("samples").join(sample));
    for trace in samples.into_iter().chain([sandbox.path("run.prv")]) {
        sandbox.tracemill("convert -t paraver -o out --strict", &[&trace]).ok();
        let original = timeline_of(&sandbox, &trace);
        assert!(
            !original.is_empty() && original == timeline_of(&sandbox, &sandbox.path("out.prv")),
            "{}",
            trace.display()
        );
    }
    assert_eq!(sandbox.listing(), ["out.pcf", "out.prv", "out.row", "run.pcf", "run.prv"]);
}

#[test]
fn a_receive_that_was_posted_before_its_call_keeps_that_time() {
    let sandbox = with_trace(records(1).replace(":1000:6100:64:5", ":400:6100:64:5"));
    sandbox.tracemill("convert run.prv -o out.prv", &[]).ok();
    assert!(std::fs::read_to_string(sandbox.path("out.prv")).unwrap().contains(":400:6100:64:5\n"));
}

#[test]
fn the_three_files_appear_together_and_replace_no_others() {
    let sandbox = with_trace(records(1));
    let sample = repository("samples/halo.bin");
    sandbox.tracemill("convert -o run.prv", &[&sample]).fails(1, &["run.prv", "did not write"]);
    sandbox.write("out.row", "another trace's rows");
    sandbox.tracemill("convert -o out.prv", &[&sample]).fails(1, &["out.row", "in the way"]);
    sandbox.tracemill("convert -t paraver -o -", &[&sample]).fails(2, &["many files"]);
    assert_eq!(sandbox.listing(), ["out.row", "run.pcf", "run.prv"]);
}

#[test]
#[ignore = "needs ../shared and pertalde"]
fn our_output_passes_pertalde_which_counts_the_same_calls() {
    let sandbox = Sandbox::new();
    let samples =
        entries(&repository("samples")).into_iter().filter(|path| path.extension().is_none_or(|own| own == "bin"));
    let others = ["paraver/public-epoch-4", "rocpd/made-two-ranks", "xplane/public-jax-8-mi300"].map(corpus);
    for trace in samples.chain(others) {
        sandbox.tracemill("convert -o out.prv", &[&trace]).ok();
        let checked = finish(sandbox.command("ptd").args(["comprovar", "-e", "out.prv"]));
        assert_eq!((checked.status, checked.stdout + &checked.stderr), (Some(0), String::new()), "{}", trace.display());
    }
    sandbox.tracemill("convert -o out.prv", &[&corpus("paraver/public-epoch-4")]).ok();
    let counts = finish(sandbox.command("ptd").args(["comptar", "--all", "out.prv"])).ok().replace(' ', "");
    // The case's `expected.json` has the first, and its own records the second.
    assert!(counts.contains("|SendReceive|5472|") && counts.contains("|MPIPoint-to-point|11232|"), "{counts}");
}

#[test]
#[ignore = "needs ../shared"]
fn every_trace_agrees_with_its_expected_figures() {
    let sandbox = Sandbox::new();
    for (case, expected) in corpus_cases("paraver") {
        let tables = sandbox.agreeing_tables(&case, &expected);
        let messages = ["count", "bytes"].map(|column| json!(tables.sum("messages", column)));
        assert_eq!(messages, ["count", "bytes"].map(|column| expected["messages"][column].clone()));
        if let Some(locks) = expected["locks"].as_object() {
            assert_eq!(
                [tables.sum("locks", "acquisitions"), tables.sum("locks", "wait_ns")].map(|sum| json!(sum)),
                [locks["count"].clone(), locks["acquiring_ns"].clone()]
            );
        }
        let whole = lawful(&sandbox, &format!("--begin 0ns --end {}ns", expected["duration_ns"]), &[&case]);
        let run = whole.row("efficiency", json!({"workers": expected["running"]["threads"]}));
        if !expected["exits_without_entry"].is_null() {
            assert_eq!((tables.anomalies(), &run["useful_ns"]), (Vec::new(), &expected["running"]["total_ns"]));
        }
        for (ours, theirs) in [("load_balance", "load_balance"), ("communication", "communication_efficiency")] {
            if let Some(figure) = expected["pop"][theirs].as_f64() {
                assert!((run[ours].as_f64().unwrap() - figure).abs() < 1e-7, "{run}");
            }
        }
        sandbox.tracemill("convert -o out.prv", &[&case]).ok();
        assert!(timeline_of(&sandbox, &case) == timeline_of(&sandbox, &sandbox.path("out.prv")), "{}", case.display());
    }
}
