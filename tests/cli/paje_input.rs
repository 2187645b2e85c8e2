//! Reading Paje.

use crate::support::*;
use serde_json::json;
use std::collections::BTreeMap;

/// With the old names of fields.
pub fn header() -> String {
    let events = [
        "DefineContainerType Alias ContainerType Name",
        "DefineStateType Alias ContainerType Name",
        "DefineEntityValue Alias EntityType Name",
        "CreateContainer Time Alias Type Container Name",
        "SetState Time Container Type Value",
        "PushState Time Container Type Value",
        "PopState Time Container Type",
        "DestroyContainer Time Name Type",
        "DefineEntityValue Alias Type Name Class",
        "DefineLinkType Alias ContainerType SourceContainerType DestContainerType Name",
        "StartLink Time Type Container SourceContainer Value Key",
        "EndLink Time Type Container DestContainer Value Key",
    ];
    let define = |(id, event): (usize, &str)| {
        let (name, fields) = event.split_once(' ').unwrap();
        format!(
            "%EventDef Paje{name} {id}\n{}%EndEventDef\n",
            fields.split(' ').map(|field| format!("%\t{field} string\n")).collect::<String>()
        )
    };
    events.into_iter().enumerate().map(define).collect()
}

const SETUP: &str =
    "0 P 0 Process\n0 T P Thread\n1 S T State\n1 U T Other\n2 a S \"solve #1\"\n3 0 p P 0 p\n3 0 t T p main\n";
const BODY: &str =
    "4 0 t S a\n5 1 t S inner\n6 1.5 t S\n5 2 t S inner\n4 3 t S idle\n5 1 t U a\n6 3.5 t U\n7 4e0 t T\n";

#[test]
fn a_set_ends_the_stack_and_each_type_has_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("in", header() + SETUP + BODY);
    let tables = sandbox.tables("convert in --strict --stats=states", &[]);
    tables.row("states", json!({"state": "solve #1", "total_ns": 3_000_000, "self_ns": 1_500_000}));
    tables.row("states", json!({"state": "inner", "count": 2, "total_ns": 1_500_000}));
    tables.row("states", json!({"state": "idle", "total_ns": 1_000_000, "class": "wait"}));
    // An alias belongs to its type.
    tables.row("states", json!({"state": "a", "total_ns": 2_500_000}));
    sandbox.tables("convert in --time-unit us --stats=run", &[]).row("run", json!({"duration_ns": 4000}));
    let refusal = sandbox.tracemill("convert in --time-unit hours", &[]);
    assert!(refusal.stderr.contains("s, ms, us, ns"), "{}", refusal.stderr);
    refusal.fails(2, &["hours"]);
}

#[test]
fn the_way_it_was_saved_does_not_matter() {
    let sandbox = Sandbox::new();
    let clean = header() + SETUP + BODY;
    let reversed = header() + &BODY.lines().rev().map(|line| format!("{line}\n")).collect::<String>() + SETUP;
    let banner = "# a long banner\n".repeat(400);
    let forms = [
        clean.clone(),
        clean.replace('\n', " \r\n\n"),
        format!("\u{feff}{clean}"),
        banner + &clean,
        clean.replace(" t ", "\tt\t"),
        clean.trim_end().into(),
        reversed,
    ];
    let results = forms.map(|form| {
        sandbox.write("in", form);
        sandbox.tables("convert in --strict --stats=run,states", &[])
    });
    results.iter().for_each(|result| assert_eq!(*result, results[0]));
}

#[test]
fn bad_lines_are_counted_and_a_cut_never_crashes() {
    let sandbox = Sandbox::new();
    let text =
        header() + SETUP + "5 1,5 t S x\n5 1 t S\n5 1 t S \"open\n99 1\n5 1 nobody S x\n" + BODY + "5 9 t S late\n";
    sandbox.write("in", &text);
    assert_eq!(
        sandbox.tables("convert in --stats=anomalies", &[]).anomalies(),
        [("invalid_line", 4), ("unknown_container", 2)]
    );
    for length in (0..text.len()).rev().step_by(3).take(90) {
        sandbox.write("in", &text[..length]);
        assert!(matches!(sandbox.tracemill("convert in --stats", &[]).status, Some(0 | 1)), "cut at {length}");
    }
}

#[test]
#[ignore = "needs the reference corpus and pj_dump"]
fn agrees_with_pj_dump_on_other_writers_files() {
    let sandbox = Sandbox::new();
    let summary = |file: &str| {
        let (states, links) = paje::states_and_links(&sandbox, file);
        let mut totals = BTreeMap::<_, (u64, u64)>::new();
        for state in states {
            let total = totals.entry(state.value).or_default();
            *total = (total.0 + 1, total.1 + state.end - state.start);
        }
        let mut lengths: Vec<_> = links.iter().map(|link| link.end - link.start).collect();
        lengths.sort();
        (totals, lengths)
    };
    for case in ["poti-links", "simgrid", "starpu"] {
        let original = corpus(&format!("paje/public-{case}/trace.paje"));
        sandbox.tracemill("convert -o ours.trace", &[&original]).ok();
        assert_eq!(summary("ours.trace"), summary(original.to_str().unwrap()), "{case}");
    }
}

#[test]
fn every_line_ending_and_encoding_gives_the_same_tables() {
    let sandbox = Sandbox::new();
    let [lf, crlf, cr] = ["\n", "\r\n", "\r"].map(|ending| {
        sandbox.write("in", (header() + SETUP + BODY).replace('\n', ending));
        sandbox.tracemill("convert in --strict --stats=run,states", &[]).ok()
    });
    assert_eq!([&crlf, &cr], [&lf, &lf]);
    let text = format!("\u{feff}{}{SETUP}{BODY}", header());
    sandbox.write("in", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(sandbox.tracemill("convert in --strict --stats=run,states", &[]).ok(), lf);
}

#[test]
fn times_with_decimal_commas_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", header() + &SETUP.replace("3 0 ", "3 0,5 "));
    sandbox.tracemill("convert in --stats", &[]).fails(1, &["in, line", "0,5"]);
}

#[test]
fn simgrid_counts_seconds_unless_told_otherwise() {
    let sandbox = Sandbox::new();
    let text = format!("#This file was generated using SimGrid-3.32.0\n{}{SETUP}{BODY}", header());
    for ending in ["\r", "\n"] {
        sandbox.write("in", text.replace('\n', ending));
        sandbox.tables("convert in --stats=run", &[]).row("run", json!({"duration_ns": 4_000_000_000u64}));
    }
    sandbox.tables("convert in --time-unit ms --stats=run", &[]).row("run", json!({"duration_ns": 4_000_000}));
}

#[test]
fn a_destroyed_container_may_be_in_any_field() {
    let sandbox = Sandbox::new();
    for field in ["Name", "Container", "Alias"] {
        let destroy = format!("%EventDef PajeDestroyContainer 9\n% Time date\n% {field} string\n%EndEventDef\n");
        sandbox.write("in", header() + &destroy + SETUP + "4 0 t S early\n9 2 t\n9 10 p\n");
        let tables = sandbox.tables("convert in --strict --stats=states", &[]);
        tables.row("states", json!({"state": "early", "total_ns": 2_000_000}));
    }
}

#[test]
fn containers_with_no_events_are_kept_and_events_in_other_files_are_reported() {
    let sandbox = Sandbox::new();
    let fields = ["Time", "Alias", "Type", "Container", "Name", "FileName"].map(|field| format!("% {field} string\n"));
    let create = format!("%EventDef PajeCreateContainer 9\n{}%EndEventDef\n", fields.concat());
    sandbox.write("in", header() + &create + SETUP + "9 1 u T p other other.trace\n");
    let tables = sandbox.tables("convert in -o out.trace --stats=run,anomalies", &[]);
    tables.row("run", json!({"threads": 2}));
    assert_eq!(tables.anomalies(), [("split_trace", 1)]);
    assert_eq!(
        paje::lines(&sandbox.read("out.trace")).iter().filter(|line| line.0 == "PajeCreateContainer").count(),
        3
    );
}

#[test]
fn eztraces_names_for_waits_are_known() {
    let sandbox = Sandbox::new();
    let body = "3 0 u T p other\n4 0 t S Working\n4 0 u S Working\n5 10 u S Receiving\n5 99 t S Sending\n6 100 t S\n6 100 u S\n";
    sandbox.write("in", header() + SETUP + body);
    sandbox.tables("explain in", &[]).row("efficiency", json!({"wait_ns": 90_000_000, "overhead_ns": 1_000_000}));
}

#[test]
#[ignore = "needs the reference corpus"]
fn a_run_is_classed_alike_from_fxt_and_from_its_own_tools_paje() {
    let sandbox = Sandbox::new();
    let mut compared = 0;
    for case in ["eztrace", "starpu"].iter().flat_map(|folder| entries(&corpus(folder))).filter(|case| case.is_dir()) {
        let recorded = sandbox.tables("convert --eztrace-names --stats=states", &[&case]);
        let Some(paje) = Some(case.join("expected.paje")).filter(|paje| paje.exists()) else { continue };
        for row in sandbox.tables("convert --stats=states", &[&paje]).rows("states") {
            for own in recorded.rows("states").iter().filter(|own| own["state"] == row["state"]) {
                assert_eq!(row["class"], own["class"], "{} in {}", row["state"], case.display());
                compared += 1;
            }
        }
    }
    assert!(compared > 80, "{compared}");
}

/// Nine hosts below one zone, each with a thread that works from its number on.
fn zone_of_hosts() -> String {
    let mut text = header() + "0 Z 0 Zone\n0 H Z Host\n0 T H Thread\n1 S T State\n3 0 z Z 0 zone\n";
    for host in 0..9 {
        text += &format!("3 0 h{host} H z host{host}\n3 0 t{host} T h{host} main\n4 {host} t{host} S work\n");
    }
    text
}

#[test]
fn a_container_above_the_processes_ends_them_all() {
    let sandbox = Sandbox::new();
    sandbox.write("in", zone_of_hosts() + "7 10 z Z\n4 12 t8 S late\n");
    assert!(sandbox.tracemill("convert in --stats=run -v", &[]).stderr.contains("scanned 9 shards"));
    let tables = sandbox.tables("convert in --stats=states,anomalies", &[]);
    tables.row("states", json!({"state": "work", "count": 9, "total_ns": (2..=10).sum::<u64>() * 1_000_000}));
    assert_eq!(tables.anomalies(), [("unknown_container", 1)]);
}

#[test]
fn the_processes_follow_from_the_whole_file() {
    let sandbox = Sandbox::new();
    let processes = |text: String| {
        sandbox.write("in", text);
        let tables = sandbox.tables("convert in --strict --stats=run,states", &[]);
        tables.row("states", json!({"state": "work", "count": 9}));
        tables.rows("run")[0]["processes"].as_u64()
    };
    assert_eq!(processes(zone_of_hosts() + "7 10 z Z\n"), Some(9));
    // With a second zone, the first no longer only groups the others.
    assert_eq!(processes(zone_of_hosts() + "3 9 y Z 0 other\n7 10 z Z\n"), Some(2));
}

#[test]
fn an_event_before_the_creation_of_its_process_keeps_its_time() {
    let sandbox = Sandbox::new();
    sandbox.write("in", zone_of_hosts() + "5 -5 t7 U early\n6 -1 t7 U\n7 10 z Z\n" + "1 U T Other\n");
    let tables = sandbox.tables("convert in --strict --stats=states", &[]);
    tables.row("states", json!({"state": "early", "total_ns": 4_000_000}));
}

#[test]
fn a_warning_names_the_first_line_of_any_process() {
    let sandbox = Sandbox::new();
    let sound = zone_of_hosts() + "1 U T Other\n";
    let first_fault = sound.lines().count() + 1;
    sandbox.write("in", sound + "6 8 t7 U\n6 9 t0 U\n7 10 z Z\n");
    let tables = sandbox.tables("convert in --stats=anomalies", &[]);
    tables.row(
        "anomalies",
        json!({"kind": "exit_without_entry", "count": 2, "first": format!("in, line {first_fault}")}),
    );
}

#[test]
fn links_that_share_a_key_at_one_instant_pair_in_the_order_of_their_lines() {
    let sandbox = Sandbox::new();
    let links = "10 1 L 0 t7 m k\n11 9 L 0 t5 m k\n10 9 L 0 t1 m k\n11 9 L 0 t0 m k\n";
    sandbox.write("in", zone_of_hosts() + "9 L 0 T T Link\n" + links + "7 10 z Z\n");
    let written = sandbox.tracemill("convert in --strict -t chrome -o -", &[]).ok();
    let written: serde_json::Value = serde_json::from_str(&written).unwrap();
    let mut ends_by_id = BTreeMap::<_, Vec<_>>::new();
    for event in written["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "arrow") {
        if event["ph"] == "s" || event["ph"] == "f" {
            // Chrome's processes count from 1.
            ends_by_id.entry(event["id"].as_u64()).or_default().push(event["pid"].as_u64().unwrap() - 1);
        }
    }
    let mut arrows = Vec::from_iter(ends_by_id.into_values());
    arrows.sort();
    assert_eq!(arrows, [[1, 0], [7, 5]]);
}

#[test]
fn our_own_file_keeps_its_messages_beside_a_process_that_is_no_rank() {
    let sandbox = Sandbox::new();
    script::save_run(&sandbox, &random_run::sound(1, 3, 20));
    let recorded = sandbox.tables("convert run -o run.paje --stats=messages", &[]);
    let written = std::fs::read_to_string(sandbox.path("run.paje")).unwrap();
    let first_rank = written.lines().find(|line| line.ends_with(" \"rank 0\"")).unwrap();
    let [event, time, _, of_type, ..] = Vec::from_iter(first_rank.split(' '))[..] else { panic!("{first_rank}") };
    sandbox.write("in", format!("{written}{event} {time} launcher {of_type} 0 \"process 3 (mpirun)\"\n"));
    assert!(!recorded.rows("messages").is_empty());
    assert_eq!(sandbox.tables("convert in --stats=messages", &[]).rows("messages"), recorded.rows("messages"));
}
