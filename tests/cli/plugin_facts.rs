//! Every kind of fact in the C header, sent by a C plugin or by an XML module, has its effect on the tables.

use crate::plugins::compile;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;
use std::collections::BTreeSet;

// The codes of `facts.c`.
const ENTER: u64 = 0x700;
const LEAVE: u64 = 0x701;
const FACT: u64 = 0x702;
const RANK: u64 = 0x703;

// Values from the header.
const HAS_REQUEST: u64 = 1;
const HAS_ENVELOPE: u64 = 2;
const MUTEX: u64 = 5;

/// The header's kinds of fact, in order and without their prefix.
fn kinds() -> Vec<&'static str> {
    let header = include_str!("../../sdk/include/tracemill_module.h");
    let kinds = header[header.find("TRACEMILL_INITIALIZED").unwrap()..].split("};").next().unwrap();
    let words = kinds.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter_map(|word| word.strip_prefix("TRACEMILL_")).collect()
}

/// A thread, by its rank and its id.
type Thread = (usize, u64);

#[derive(Default)]
struct Run {
    ranks: [Script; 2],
    sent: BTreeSet<&'static str>,
}

impl Run {
    /// `fields` are the flags, the detail, the id and the peer.
    fn send(&mut self, (rank, tid): Thread, time: u64, kind: &'static str, fields: [u64; 4]) -> &mut Self {
        let number = kinds().iter().position(|&known| known == kind).unwrap() as u64 + 1;
        self.ranks[rank].on(tid, time, FACT, &[&[number], &fields[..]].concat());
        self.sent.insert(kind);
        self
    }

    fn fact(&mut self, thread: Thread, time: u64, kind: &'static str, id: u64) -> &mut Self {
        self.send(thread, time, kind, [0, 0, id, 0])
    }

    fn enter(&mut self, (rank, tid): Thread, time: u64) -> &mut Self {
        self.ranks[rank].on(tid, time, ENTER, &[]);
        self
    }

    fn leave(&mut self, (rank, tid): Thread, time: u64) -> &mut Self {
        self.ranks[rank].on(tid, time, LEAVE, &[]);
        self
    }
}

/// Each paragraph makes one kind of wait, of a length that no other has.
fn every_synchronisation() -> Run {
    const MAIN: Thread = (0, 1);
    const WORKER: Thread = (0, 2);
    const HOLDER: Thread = (0, 3);
    const PEER: Thread = (1, 1);
    let mut run = Run::default();
    for (rank, script) in (0..).zip(&mut run.ranks) {
        script.at(0, RANK, &[rank]);
    }
    run.fact(MAIN, 10, "INITIALIZED", 0).fact(PEER, 10, "INITIALIZED", 0);
    run.fact(MAIN, 20, "THREAD_CREATE", 2).fact(WORKER, 30, "THREAD_BEGIN", 2);

    // Were it not cancelled, the first receive would take the message.
    run.send(PEER, 90, "POST", [HAS_REQUEST | HAS_ENVELOPE, 0, 1, 0]).fact(PEER, 91, "CANCEL", 1);
    run.enter(PEER, 100).send(PEER, 100, "POST", [HAS_ENVELOPE, 0, 0, 0]);
    run.send(MAIN, 111, "SEND", [HAS_ENVELOPE, 0, 0, 1]).fact(PEER, 120, "COMPLETE", 0).leave(PEER, 120);

    for (thread, time) in [(MAIN, 200), (PEER, 212)] {
        run.enter(thread, time).fact(thread, time, "COLLECTIVE", 0).leave(thread, 220);
    }

    // A rank that is its own only neighbour waits for nobody.
    run.send(MAIN, 240, "NEIGHBOUR", [0; 4]);
    for (thread, time) in [(MAIN, 240), (PEER, 265)] {
        run.enter(thread, time).fact(thread, time, "COLLECTIVE", 0).leave(thread, 270);
    }

    run.fact(MAIN, 300, "FORK", 1);
    for (thread, barrier, end) in [(MAIN, 310, 364), (WORKER, 323, 350)] {
        run.send(thread, 300, "TEAM_BEGIN", [0, 2, 1, 0]);
        run.enter(thread, barrier).fact(thread, barrier, "TEAM_BARRIER", 1).leave(thread, 330);
        run.enter(thread, end).fact(thread, end, "TEAM_END", 1).leave(thread, 370);
    }
    run.fact(MAIN, 370, "JOIN", 1).enter(WORKER, 370).fact(WORKER, 370, "IDLE", 0).leave(WORKER, 385);

    for (thread, time) in [(MAIN, 400), (WORKER, 416)] {
        run.enter(thread, time).fact(thread, time, "BARRIER", 7).leave(thread, 420);
    }

    run.fact(MAIN, 500, "TASK_CREATE", 1).fact(WORKER, 501, "TASK_BEGIN", 1).fact(WORKER, 527, "TASK_END", 0);
    run.enter(MAIN, 510).fact(MAIN, 510, "TASK_WAIT", 0).leave(MAIN, 530);

    let lock = [0, MUTEX, 8, 0];
    run.send(WORKER, 600, "LOCK_NAME", lock).send(WORKER, 600, "LOCK_ACQUIRE", lock);
    run.enter(MAIN, 610).send(MAIN, 610, "LOCK_WAIT", lock).send(WORKER, 628, "LOCK_RELEASE", lock);
    run.send(MAIN, 630, "LOCK_ACQUIRE", lock).leave(MAIN, 630).send(MAIN, 640, "LOCK_RELEASE", lock);

    run.enter(MAIN, 700).fact(WORKER, 719, "SIGNAL", 9).fact(MAIN, 730, "WOKEN", 9).leave(MAIN, 730);

    run.enter(MAIN, 800).fact(WORKER, 820, "STOPWATCH_START", 0);
    run.ranks[0].on(WORKER.1, 820, codes::THREAD_END, &[]);
    run.fact(MAIN, 830, "THREAD_JOIN", 2).leave(MAIN, 830);

    run.fact(MAIN, 900, "COMMAND", 21).enter(MAIN, 900).fact(MAIN, 900, "DEVICE_WAIT", 0).leave(MAIN, 930);
    run.fact(MAIN, 940, "STOPWATCH_STOP", 0);

    run.fact(MAIN, 945, "COLLECTIVE_START", 3).fact(PEER, 972, "COLLECTIVE_START", 3);
    for thread in [MAIN, PEER] {
        run.enter(thread, if thread == MAIN { 950 } else { 974 });
        run.send(thread, 975, "COMPLETE", [HAS_REQUEST, 0, 3, 0]).leave(thread, 975);
    }

    run.fact(PEER, 980, "BLOCKED", 4)
        .fact(PEER, 981, "AT_LINE", 12)
        .fact(PEER, 981, "SAMPLE", 0)
        .fact(PEER, 981, "IN_KERNEL", 2)
        .fact(PEER, 982, "ALLOWED_CPUS", 0)
        .fact(PEER, 982, "PEAK_MEMORY", 4096)
        .fact(PEER, 982, "USAGE", 23);
    run.fact(PEER, 990, "CALLED_FROM", 0).enter(PEER, 990).fact(PEER, 990, "BARRIER", 7).leave(PEER, 995);

    run.enter(MAIN, 1001).fact(PEER, 1025, "SHARED_SIGNAL", 5).fact(MAIN, 1030, "SHARED_WOKEN", 5).leave(MAIN, 1030);
    run.fact(MAIN, 1031, "PROCESS_CREATE", 6).fact((1, 2), 1032, "PROCESS_BEGIN", 6);
    run.ranks[1].on(2, 1033, codes::THREAD_END, &[]);

    run.enter(PEER, 1040).send(MAIN, 1062, "SEND", [HAS_ENVELOPE, 0, 0, 1]);
    run.send(PEER, 1070, "FOUND", [HAS_ENVELOPE, 0, 0, 0]).leave(PEER, 1070);
    run.send(PEER, 1071, "COMPLETE", [HAS_ENVELOPE, 0, 0, 0]);

    let contended = [0, MUTEX, 9, 0];
    run.fact(HOLDER, 1064, "THREAD_BEGIN", 3).enter(MAIN, 1065).send(MAIN, 1065, "LOCK_CONTENDED", contended);
    run.send(HOLDER, 1088, "LOCK_HELD", contended).send(MAIN, 1090, "LOCK_ACQUIRE", contended).leave(MAIN, 1090);

    run.fact(PEER, 1095, "STEP", 3).fact(PEER, 1096, "LAUNCH", 1).fact(PEER, 1096, "DEPENDENCY", 1);
    run.fact(PEER, 1097, "HOST_COLLECTIVE", 1);

    run.fact(MAIN, 1100, "FINALIZING", 0).fact(PEER, 1100, "FINALIZING", 0);
    for (rank, script) in (0..).zip(&mut run.ranks) {
        script.at(1200, RANK, &[rank]);
    }
    run
}

#[test]
fn every_kind_of_fact_crosses_the_c_interface() {
    let run = every_synchronisation();
    assert_eq!(run.sent, BTreeSet::from_iter(kinds()), "a new kind of fact needs a paragraph above");

    let sandbox = Sandbox::new();
    compile(&sandbox, "facts", &repository("tests/programs/facts.c"), &[]);
    script::save_run(&sandbox, &run.ranks);
    assert_every_effect(&sandbox.tables("convert run -m libfacts.so --strict --stats=all", &[]));
}

#[test]
fn every_kind_of_fact_can_be_reported_in_xml() {
    let module = repository("tests/programs/facts.xml");
    let text = std::fs::read_to_string(&module).unwrap();
    let manual = std::fs::read_to_string(repository("docs/xml.md")).unwrap();
    for kind in kinds() {
        let element = kind.to_lowercase().replace('_', "-");
        let element = if element.starts_with("stopwatch") { "stopwatch" } else { &element };
        assert!(text.contains(&format!("<{element}")) && manual.contains(&format!("`{element}`")), "{element}");
    }
    let sandbox = Sandbox::new();
    script::save_run(&sandbox, &every_synchronisation().ranks);
    assert_every_effect(&sandbox.tables("convert run --strict --stats=all -m", &[&module]));
}

fn assert_every_effect(tables: &Tables) {
    let waited = |kind: &str| {
        let rows = tables.rows("waits").iter().filter(|row| row["kind"] == kind);
        rows.map(|row| row["wait_ns"].as_u64().unwrap()).sum::<u64>()
    };
    for (kind, nanos) in [
        ("late_sender", 11 + 22),
        ("barrier", 12 + 13 + 16 + 22),
        ("region_end", 14),
        ("serial_idleness", 15),
        ("task_wait", 17),
        ("lock", 18 + 23),
        ("device", 21),
        ("unknown", 0),
    ] {
        assert_eq!(waited(kind), nanos, "{kind}");
    }
    // Waits for signals and joins count only as far as they leave a core idle.
    for (kind, nanos) in [("signal", 19 + 24), ("thread_join", 20)] {
        let rows = tables.rows("waits").iter().filter(|row| row["kind"] == kind);
        let uncounted = rows.map(|row| row["uncounted_ns"].as_u64().unwrap()).sum::<u64>();
        assert_eq!(waited(kind) + uncounted, nanos, "{kind}");
    }
    tables.row("profile", json!({"path": ["caller"], "samples": 1}));
    tables.row("lines", json!({"source": "caller.c:12", "function": "caller", "samples": 1}));
    tables.row("functions", json!({"function": "caller", "system_ns": 2, "page_faults": 4}));
    tables.row("cpu", json!({"process": 1, "allowed_cpus": "2-3"}));
    tables.row("profile", json!({"path": ["caller", "(blocked)"], "self_ns": 4}));
    tables.row("profile", json!({"path": ["caller", "waiting"], "self_ns": 5}));
    tables.row(
        "cpu",
        json!({"process": 1, "cpu_ns": 23, "system_ns": 1, "preempted_ns": 2, "blocked_ns": 3, "page_faults": 4}),
    );
    tables.row("messages", json!({"from": 0, "to": 1, "count": 2, "bytes": 128}));
    tables.row("regions", json!({"region": "region", "threads": 2, "total_ns": 70}));
    tables.row("locks", json!({"lock": "the lock", "acquisitions": 2, "hold_ns": 38}));
    tables.row("locks", json!({"lock": "0x9", "acquisitions": null, "contended": 1, "wait_ns": 25, "hold_ns": null}));
    tables.row("commands", json!({"command": "kernel", "total_ns": 21}));
    tables.row("device_time", json!({"scope": "run", "elapsed_ns": 120}));
}
