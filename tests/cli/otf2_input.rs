//! Reading OTF2.

use crate::support::otf2::{Field::*, *};
use crate::support::*;
use serde_json::json;
use std::collections::BTreeMap;

const SECOND: u64 = 1_000_000_000;

fn tables(archive: Archive, names: &str) -> Tables {
    let sandbox = Sandbox::new();
    archive.save(&sandbox.path("a.otf2"));
    sandbox.tables(&format!("convert a.otf2 --strict --stats={names}"), &[])
}

/// Three ranks, each with calls of 100 ns at 0 and at 200.
fn three_ranks(sandbox: &Sandbox) {
    let mut archive = Archive::new(SECOND, 3, 1);
    let work = archive.region("work", role::FUNCTION, paradigm::USER);
    for events in &mut archive.events {
        events.call(0, 100, work).call(200, 300, work);
    }
    archive.save(&sandbox.path("run/a.otf2"));
}

#[test]
fn an_archive_is_given_by_its_anchor_or_either_folder() {
    let sandbox = Sandbox::new();
    three_ranks(&sandbox);
    for path in ["run/a.otf2", "run", "run/a"] {
        let finished = sandbox.tracemill(&format!("convert {path} --stats=run --csv"), &[]);
        assert_eq!(finished.stderr, "");
        assert!(finished.ok().contains("12,3,3,300"));
    }
}

#[test]
fn a_missing_or_cut_file_costs_only_its_location() {
    let sandbox = Sandbox::new();
    three_ranks(&sandbox);
    let whole = std::fs::read(sandbox.path("run/a/1.evt")).unwrap();
    std::fs::remove_file(sandbox.path("run/a/0.evt")).unwrap();
    // After a header of 18 bytes each event takes 11, and the end mark is the first of two more.
    for length in 0..whole.len() - 1 {
        sandbox.write("run/a/1.evt", &whole[..length]);
        let tables = sandbox.tables("convert run --stats=run,thread_states,anomalies", &[]);
        assert_eq!(tables.row("thread_states", json!({"process": 2}))["total_ns"], 200);
        assert_eq!(tables.rows("run")[0]["events"], 4 + length.saturating_sub(18) / 11);
        assert!(
            tables.anomalies().contains(&("missing_location", 1))
                && tables.anomalies().contains(&("truncated_file", 1))
        );
    }
}

#[test]
fn no_damage_makes_it_crash() {
    let sandbox = Sandbox::new();
    sandbox.tracemill("convert -o a.otf2", &[&repository("samples/openmp.bin")]).ok();
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["a.otf2", "a.def", "a/0.evt"].repeat(40) {
        let whole = std::fs::read(sandbox.path(name)).unwrap();
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[random.usize(..whole.len())] = [0xff, random.u8(..93)][random.usize(..2)]);
        sandbox.write(name, bytes);
        let finished = sandbox.tracemill("convert a.otf2 -o out.otf2 --stats=all", &[]);
        assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
        sandbox.write(name, whole);
    }
}

#[test]
fn mapping_tables_and_clock_offsets_apply() {
    let mut archive = Archive::new(SECOND, 1, 2);
    let [first, second] = ["first", "second"].map(|name| archive.region(name, role::FUNCTION, paradigm::USER));
    archive.local[0].define(definition::MAPPING, &[Byte(3), Number(2), Byte(0), Number(second), Number(first)]);
    archive.local[1].define(definition::MAPPING, &[Byte(3), Number(1), Byte(1), Number(77), Number(first)]);
    // The clock loses a tenth, also past the last offset.
    for (time, offset) in [(1000, 0), (2000, 100)] {
        archive.local[1].define(definition::CLOCK_OFFSET, &[Fixed(time), Number(offset), Fixed(0)]);
    }
    archive.events[0].call(0, 50, 0);
    archive.events[1].call(1000, 3000, 77);
    let tables = tables(archive, "states");
    assert_eq!(tables.row("states", json!({"state": "second"}))["total_ns"], 50);
    assert_eq!(tables.row("states", json!({"state": "first"}))["total_ns"], 2200);
}

#[test]
fn teams_and_locks_fill_their_tables() {
    let mut archive = Archive::new(SECOND, 1, 2);
    let [body, critical, block, barrier] = [
        ("body", role::PARALLEL),
        ("crit", role::CRITICAL),
        ("block", role::CRITICAL_BLOCK),
        ("end", role::IMPLICIT_BARRIER),
    ]
    .map(|(name, role)| archive.region(name, role, paradigm::OPENMP));
    let team = [Number(0)];
    let lock = [Byte(3), Number(9), Number(1)];
    archive.events[0].event(100, event::FORK, &[Byte(3), Number(2)]);
    for (events, [taken, freed, done]) in archive.events.iter_mut().zip([[200, 300, 400], [300, 450, 800]]) {
        events
            .event(110, event::TEAM_BEGIN, &team)
            .enter(110, body)
            .enter(200, critical)
            .event(taken, event::ACQUIRE_LOCK, &lock)
            .call(taken, freed, block);
        events
            .event(freed, event::RELEASE_LOCK, &lock)
            .leave(freed, critical)
            .call(done, 810, barrier)
            .leave(810, body)
            .event(810, event::TEAM_END, &team);
    }
    archive.events[0].event(820, event::JOIN, &[Byte(3)]);
    let tables = tables(archive, "regions,locks,states");
    // Members work for 290 and 690.
    tables.row("regions", json!({"region": "body", "count": 1, "threads": 2, "total_ns": 720, "imbalance_ns": 200}));
    tables.row("locks", json!({"kind": "critical", "acquisitions": 2, "wait_ns": 100, "hold_ns": 250}));
    tables.row("states", json!({"state": "end", "class": "wait"}));
}

#[test]
fn a_critical_region_without_records_is_split_into_wait_and_body() {
    let mut archive = Archive::new(SECOND, 1, 2);
    let critical = archive.region("OpenMP critical", role::FUNCTION, paradigm::USER);
    archive.events[0].call(0, 500, critical);
    archive.events[1].call(10, 200, critical);
    tables(archive, "locks").row("locks", json!({"acquisitions": 2, "wait_ns": 200, "hold_ns": 490}));
}

/// For each region of `otf2-print`'s output: how often it was entered, and the ticks in its calls.
/// A region that is ever closed by another, or never, has no ticks.
fn calls_in(printed: &str) -> BTreeMap<&str, (u64, Option<u64>)> {
    let mut calls = BTreeMap::<_, (u64, Option<u64>)>::new();
    let mut stacks = BTreeMap::<_, Vec<(&str, u64)>>::new();
    for line in printed.lines().filter(|line| line.starts_with("ENTER") || line.starts_with("LEAVE")) {
        let words = line.split_whitespace().collect::<Vec<_>>();
        let name = line.split('"').nth(1).unwrap();
        let stack = stacks.entry(words[1]).or_default();
        let time = words[2].parse::<u64>().unwrap();
        if words[0] == "ENTER" {
            calls.entry(name).or_insert((0, Some(0))).0 += 1;
            stack.push((name, time));
        } else if let Some(depth) = stack.iter().rposition(|frame| frame.0 == name) {
            stack.drain(depth + 1..).for_each(|(closed, _)| calls.get_mut(closed).unwrap().1 = None);
            let start = stack.pop().unwrap().1;
            let is_recursive = stack.iter().any(|frame| frame.0 == name);
            calls
                .get_mut(name)
                .unwrap()
                .1
                .iter_mut()
                .filter(|_| !is_recursive)
                .for_each(|ticks| *ticks += time - start);
        }
    }
    stacks.values().flatten().for_each(|(open, _)| calls.get_mut(open).unwrap().1 = None);
    calls
}

#[test]
#[ignore = "needs the reference corpus and otf2-print"]
fn agrees_with_otf2_print_on_the_corpus() {
    let sandbox = Sandbox::new();
    for case in entries(&corpus("otf2")) {
        let anchor = entries(&case)
            .into_iter()
            .find(|path| path.extension().is_some_and(|extension| extension == "otf2"))
            .unwrap();
        let print = |options: &[&str]| finish(sandbox.command("otf2-print").args(options).arg(&anchor)).stdout;
        let printed = std::fs::read_to_string(case.join("expected.txt")).unwrap_or_else(|_| print(&[]));
        let rate: f64 =
            print(&["-G"]).split("Ticks per Seconds: ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
        let tables = sandbox.tables("convert --stats=run,states,messages", &[&case]);

        let is_event = |line: &&str| line.split_whitespace().nth(2).is_some_and(|time| time.parse::<u64>().is_ok());
        assert_eq!(tables.rows("run")[0]["events"], printed.lines().filter(is_event).count(), "{}", case.display());
        let calls = calls_in(&printed);
        assert_eq!(tables.rows("states").len(), calls.len());
        for (name, (count, ticks)) in calls {
            let total = tables.row("states", json!({"state": name, "count": count}))["total_ns"].as_f64().unwrap();
            let slack = if rate > 1e9 { count as f64 } else { 0.5 };
            assert!(
                ticks.is_none_or(|ticks| (total - ticks as f64 * 1e9 / rate).abs() <= slack),
                "{name} in {}",
                case.display()
            );
        }
        // EZTrace records no completions, but in its run every MPI_Isend has an MPI_Irecv.
        let requested = if printed.contains("EZTrace finalize") { "MPI_ISEND " } else { "MPI_IRECV " };
        let receives = printed.lines().filter(|line| line.starts_with("MPI_RECV ") || line.starts_with(requested));
        let received: u64 = receives
            .map(|line| line.split("Length: ").nth(1).unwrap().split(',').next().unwrap().parse::<u64>().unwrap())
            .sum();
        assert_eq!(tables.rows("messages").iter().map(|row| row["bytes"].as_u64().unwrap()).sum::<u64>(), received);
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn eztrace_archives_give_regions_and_locks() {
    let tables = |case: &str| {
        Sandbox::new().tables("convert --stats=regions,locks", &[&corpus(&format!("otf2/eztrace-{case}"))])
    };
    for case in ["openmp", "openmp-gomp", "ompt"] {
        tables(case).row("regions", json!({"count": 5, "threads": 4}));
        tables(case).row("locks", json!({"acquisitions": 20}));
    }
    assert_eq!(tables("pthread").row("locks", json!({"kind": "mutex"}))["acquisitions"], 40);
}

#[test]
fn one_location_that_measures_two_things_gives_two_counters() {
    const ABSOLUTE: u8 = 0x11;
    const INTEGER: u8 = 4;
    const OF_LOCATION: u8 = 0;
    let mut archive = Archive::new(SECOND, 1, 2);
    let name = archive.string(b"load");
    let none = Number(0);
    archive.define(
        definition::METRIC_MEMBER,
        &[none, name, none, Byte(0), Byte(ABSOLUTE), Byte(INTEGER), Byte(1), none, none],
    );
    archive.define(definition::METRIC_CLASS, &[none, Byte(1), none, Byte(2)]);
    for scope in 0..2 {
        archive.define(definition::METRIC_INSTANCE, &[Number(1 + scope), none, none, Byte(OF_LOCATION), Number(scope)]);
    }
    for (time, instance, value) in [(10, 1, 5), (20, 2, 700), (30, 1, 6), (40, 2, 800)] {
        archive.events[0].event(time, event::METRIC, &[Number(instance), Byte(1), Byte(INTEGER), Number(value)]);
    }
    let tables = tables(archive, "counters");
    tables.row("counters", json!({"min": 5, "max": 6}));
    tables.row("counters", json!({"min": 700, "max": 800}));
}

#[test]
fn bytes_are_counted_once_for_each_thread_and_once_for_all_layers() {
    const WRITE: u8 = 1;
    // The handle and the thread of two writes that overlap. Handle 1 is below handle 0.
    for (writes, written) in [([(0, 0), (0, 1)], 2000), ([(0, 0), (1, 0)], 1000), ([(1, 0), (1, 1)], 2000)] {
        let mut archive = Archive::new(SECOND, 1, 2);
        let none = Number(0);
        for (handle, parent) in [(0, UNDEFINED), (1, 0)] {
            archive.define(definition::IO_HANDLE, &[Number(handle), none, none, Byte(0), none, none, Number(parent)]);
        }
        for (time, (handle, thread)) in (0..).zip(writes) {
            archive.events[thread].event(
                time,
                event::IO_BEGIN,
                &[Number(handle), Byte(WRITE), none, Number(1000), none],
            );
        }
        for (time, (handle, thread)) in (10..).zip(writes.into_iter().rev()) {
            archive.events[thread].event(time, event::IO_COMPLETE, &[Number(handle), Number(1000), none]);
        }
        tables(archive, "counters").row("counters", json!({"counter": "Bytes written", "last": written}));
    }
}

#[test]
fn a_process_that_another_started_is_a_process() {
    let mut archive = Archive::new(SECOND, 1, 1);
    let main = archive.region("main", role::FUNCTION, paradigm::USER);
    archive.add_group(1);
    archive.events.iter_mut().for_each(|events| _ = events.call(0, 10, main));
    tables(archive, "run").row("run", json!({"processes": 2, "threads": 2}));
}

#[test]
#[ignore = "needs Python's otf2"]
fn calling_contexts_give_a_profile() {
    let sandbox = Sandbox::new();
    finish(sandbox.command("python3").arg(repository("tests/programs/sampled_archive.py"))).ok();
    let tables = sandbox.tables("convert sampled --stats=all", &[]);
    tables.row("profile", json!({"path": ["main", "solve", "kernel"], "self_ns": 36_000_000, "samples": 3}));
    tables.row("profile", json!({"path": ["main", "checkpoint", "write"], "self_ns": 7_000_000}));
    tables.row("functions", json!({"function": "solve", "self_ns": 12_000_000, "total_ns": 48_000_000}));
    tables.row("calls", json!({"path": ["main", "write"]}));
    assert_eq!(tables.anomalies(), []);
}
