//! Small runs, beside the tables that they give.

use crate::{ANALYSES, Options};
use tracemill_sdk::{Class, Command, Fact, LocationKind, LockKind, Operation, Stack, StateSpec};
use tracemill_timeline::script::{Played, Script};

/// These columns of each row of a table, sorted.
fn rows(run: &Script, table: &str, columns: &[&str]) -> Vec<String> {
    let registration = ANALYSES.iter().find(|analysis| analysis.tables.contains(&table)).unwrap();
    let mut analysis = registration.create.unwrap()(&Options::default());
    let Played { catalog, records, mut summary } = run.play(analysis.wants());
    analysis.add(&catalog, &records);
    let tables = analysis.tables(&catalog, &mut summary);
    let table = tables.iter().find(|other| other.name == table).unwrap();
    let line = |row: &Vec<_>| {
        Vec::from_iter(columns.iter().map(|column| format!("{}", row[table.column(column).unwrap()]))).join(" ")
    };
    let mut lines = Vec::from_iter(table.rows.iter().map(line));
    lines.sort();
    lines
}

#[test]
fn recursion_counts_once_in_a_total_and_apart_in_call_paths() {
    let mut run = Script::default();
    run.enter(0, "walk", Class::Work).work("walk", 10..40).work("leaf", 50..60).leave(100);
    assert_eq!(rows(&run, "states", &["state", "count", "total_ns", "self_ns"]), ["leaf 1 10 10", "walk 2 100 90"]);
    assert_eq!(
        rows(&run, "calls", &["path", "total_ns", "self_ns"]),
        ["walk 100 60", "walk > leaf 10 10", "walk > walk 30 30"]
    );
    assert_eq!(rows(&run, "run", &["events", "threads", "duration_ns"]), ["6 1 100"]);
}

#[test]
fn a_lock_is_contended_when_another_held_it_during_the_wait() {
    let lock = 0x10;
    let kind = LockKind::Mutex;
    let mut run = Script::default();
    for (thread, wait, release) in [(0, 0..1, 40), (1, 10..42, 50)] {
        run.thread(thread);
        run.wait("lock", wait, Some(Fact::LockWait { lock, kind }), Some(Fact::LockAcquire { lock, kind }));
        run.fact(release, Fact::LockRelease { lock, kind });
    }
    assert_eq!(rows(&run, "locks", &["lock", "acquisitions", "contended", "wait_ns", "hold_ns"]), ["0x10 2 1 33 47"]);
}

#[test]
fn a_regions_imbalance_is_its_longest_body_less_the_mean() {
    let team = 1;
    let mut run = Script::default();
    run.thread(0).at(0, move |timeline, at| {
        let region = timeline.state(&StateSpec::new("region", Class::Work));
        timeline.fact(at, Fact::Fork { team, region });
    });
    for (thread, end) in [(0, 30), (1, 90)] {
        run.thread(thread).fact(10, Fact::TeamBegin { team, size: 2 }).fact(end, Fact::TeamEnd { team });
    }
    run.thread(0).fact(100, Fact::Join { team });
    assert_eq!(rows(&run, "regions", &["region", "threads", "total_ns", "imbalance_ns"]), ["region 2 100 30"]);
}

#[test]
fn messages_are_summed_by_pair_and_those_never_received_apart() {
    let mut run = Script::default();
    run.rank(0).send(1, 0..1).send(1, 2..3).send(1, 4..5);
    run.rank(1).receive(0, 0..5).receive(0, 6..7);
    assert_eq!(rows(&run, "messages", &["from", "to", "count", "bytes"]), ["0 1 2 16"]);
    assert_eq!(rows(&run, "unmatched_messages", &["from", "to", "count", "bytes"]), ["0 1 1 8"]);
}

#[test]
fn a_collective_counts_each_members_call() {
    let mut run = Script::default();
    run.rank(0).collective(Operation::Allreduce, None, 0..50);
    run.rank(1).collective(Operation::Allreduce, None, 40..50);
    assert_eq!(rows(&run, "collectives", &["operation", "count", "total_ns"]), ["allreduce 2 60"]);
}

#[test]
fn a_counter_keeps_its_range_and_its_last_value() {
    let mut run = Script::default();
    for (time, amount) in [(0, 5.0), (1, 4.0), (2, -7.0), (3, 1.0)] {
        run.at(time, move |timeline, at| {
            let counter = timeline.counter("memory", "");
            timeline.add(at, counter, amount);
        });
    }
    assert_eq!(rows(&run, "counters", &["counter", "min", "max", "last"]), ["memory 2 9 3"]);
}

#[test]
fn commands_overlap_while_both_run() {
    let mut run = Script::default();
    for (name, start, end) in [("copy", 0, 30), ("kernel", 20, 100)] {
        run.at(start, move |timeline, at| {
            let queue = timeline.location(at.location, LocationKind::Queue, name);
            let state = timeline.state(&StateSpec::new(name, Class::Work));
            timeline.fact(at.on(queue), Fact::Command(Command::new(state, end)));
        });
    }
    assert_eq!(rows(&run, "commands", &["command", "total_ns"]), ["copy 30", "kernel 80"]);
    assert_eq!(rows(&run, "overlaps", &["a", "b", "overlap_ns"]), ["copy kernel 10"]);
}

const MS: u64 = 1_000_000;

#[test]
fn samples_share_a_long_stretch_equally_and_those_in_a_wait_stand_for_nothing() {
    let mut run = Script::default();
    run.at(0, |_, _| {}).sample(MS, &["main", "read(char*)"]).sample(2 * MS, &["main", "solve"]);
    run.sample(80 * MS, &["main", "solve"]).called_from(90 * MS, &["main", "solve"]).barrier(90 * MS..100 * MS);
    run.sample(95 * MS, &["main", "solve", "spin"]);
    assert_eq!(
        rows(&run, "profile", &["path", "self_ns", "total_ns", "samples"]),
        [
            "main 0 100000000 0",
            "main > read(char*) 30000000 30000000 1",
            "main > solve 60000000 70000000 2",
            "main > solve > barrier 10000000 10000000 0"
        ]
    );
    assert!(rows(&run, "functions", &["function", "self_ns"]).contains(&"read 30000000".into()));
    assert_eq!(rows(&run, "calls", &["path"]), ["barrier"]);
}

#[test]
fn a_line_gets_only_the_time_that_its_samples_stand_for() {
    const MS: u64 = 1_000_000;
    let mut run = Script::default();
    run.enter(0, "main", Class::Work).at(10 * MS, |timeline, at| {
        let [main, fetch] = ["main", "fetch"].map(|name| timeline.state(&StateSpec::new(name, Class::Work)));
        let caller = timeline.stack(Stack::EMPTY, main);
        let stack = timeline.stack(caller, fetch);
        let file = timeline.name("fetch.c");
        timeline.fact(at, Fact::AtLine { file, line: 7 });
        timeline.fact(at, Fact::Sample { stack });
        timeline.fact(at, Fact::Blocked { stack, time: 900 * MS });
    });
    run.leave(1000 * MS);
    assert_eq!(rows(&run, "lines", &["source", "self_ns"]), ["fetch.c:7 100000000"]);
}

#[test]
fn short_stretches_share_their_samples() {
    let mut run = Script::default();
    run.sample(0, &["first"]).barrier(0..0);
    for round in 0..100 {
        run.barrier(round * 100 + 90..round * 100 + 100);
    }
    run.sample(1010, &["pack"]).sample(5010, &["solve"]);
    assert_eq!(
        rows(&run, "functions", &["function", "self_ns"]),
        ["barrier 1000", "first 3000", "pack 3000", "solve 3000"]
    );
}

#[test]
fn deep_recursion_is_folded_and_the_tree_still_adds_up() {
    let mut run = Script::default();
    for (time, name) in (0..).zip(["a", "b", "a", "b", "a", "b"]) {
        run.enter(10 * time, name, Class::Work);
    }
    (0..6).for_each(|level| _ = run.leave(100 + 10 * level));
    assert_eq!(
        rows(&run, "calls", &["path", "count", "total_ns", "self_ns"]),
        ["a 1 150 20", "a > b 1 130 20", "a > b > a 2 110 40", "a > b > a > b 2 70 70"]
    );
}
