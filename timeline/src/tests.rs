//! What goes into the timeline, beside what comes out.

use crate::script::{Played, Script, WORLD, envelope};
use std::collections::BTreeMap;
use tracemill_model::{Culprit, CulpritSet, Kind, Wants};
use tracemill_sdk::{Class, Fact, Location, LocationKind, LockKind, Operation, StateSpec};

/// `rank.thread`.
fn who(played: &Played, location: Location) -> String {
    format!("{}.{}", played.catalog[location].process, played.catalog[location].number)
}

fn states(played: &Played) -> Vec<String> {
    let lines = played.records.iter().filter_map(|record| match record.kind {
        Kind::Leave { state, start, inner, .. } => {
            Some(format!("{} {start}..{}, {inner} inside", played.catalog[state].name, record.time))
        }
        _ => None,
    });
    lines.collect()
}

/// Each wait, and each stay in a set of culprits, in order of their ends.
fn waits(played: &Played) -> Vec<String> {
    let mut open_waits = BTreeMap::new();
    let mut members = BTreeMap::new();
    let mut lines = Vec::new();
    for record in &played.records {
        let here = who(played, record.location);
        match record.kind {
            Kind::WaitBegin { id, kind, culprit, .. } => _ = open_waits.insert(id, (record.time, kind, culprit)),
            Kind::WaitEnd { id } => {
                let (start, kind, culprit) = open_waits[&id];
                let culprit = match culprit {
                    Culprit::Location(location) => who(played, location),
                    Culprit::Set(_) => "the set".into(),
                    Culprit::Unknown => "nobody known".into(),
                };
                lines.push(format!("{here} {} {start}..{} for {culprit}", kind.name(), record.time));
            }
            Kind::JoinSet { set, .. } => _ = members.insert((set, record.location), record.time),
            Kind::LeaveSet { set, .. } => {
                lines.push(format!("{here} in the set {}..{}", members[&(set, record.location)], record.time));
            }
            _ => {}
        }
    }
    lines
}

fn anomalies(played: &Played) -> Vec<(&str, u64)> {
    played.summary.anomalies.iter().map(|(kind, found)| (kind, found.count)).collect()
}

#[test]
fn a_frame_knows_the_time_inside_it() {
    let mut run = Script::default();
    run.enter(0, "main", Class::Work).work("read", 10..30).work("solve", 30..70).leave(100);
    let played = run.play(Wants::NOTHING);
    assert_eq!(states(&played), ["read 10..30, 0 inside", "solve 30..70, 0 inside", "main 0..100, 60 inside"]);
    assert_eq!(anomalies(&played), []);
}

#[test]
fn a_damaged_stack_is_balanced_and_each_repair_is_counted() {
    let mut run = Script::default();
    run.leave(0).enter(10, "outer", Class::Work).enter(20, "inner", Class::Work);
    run.at(30, |timeline, at| {
        let outer = timeline.state(&StateSpec::new("outer", Class::Work));
        timeline.leave(at, outer);
    });
    run.enter(40, "cut", Class::Work).at(50, |_, _| {});
    let played = run.play(Wants::NOTHING);
    assert_eq!(states(&played), ["inner 20..30, 0 inside", "outer 10..30, 10 inside", "cut 40..50, 0 inside"]);
    assert_eq!(anomalies(&played), [("exit_without_entry", 1), ("missing_exit", 1), ("unfinished_state", 1)]);
}

#[test]
fn a_receive_waits_until_its_sender_enters() {
    let mut run = Script::default();
    run.rank(0).work("pack", 0..50).send(1, 50..52);
    run.rank(1).work("prepare", 0..10).receive(0, 10..55);
    assert_eq!(waits(&run.play(Wants::WAITS)), ["1.0 late_sender 10..50 for 0.0"]);
}

#[test]
fn a_blocking_send_waits_until_its_receiver_posts() {
    let mut run = Script::default();
    run.rank(0).send(1, 0..45);
    run.rank(1).work("prepare", 0..40).receive(0, 40..46);
    assert_eq!(waits(&run.play(Wants::WAITS)), ["0.0 late_receiver 0..40 for 1.0"]);
}

#[test]
fn a_receive_with_no_send_waits_for_nobody_known() {
    let mut run = Script::default();
    run.rank(0).work("solve", 0..60);
    run.rank(1).receive(0, 10..55);
    let played = run.play(Wants::WAITS);
    assert_eq!(waits(&played), ["1.0 late_sender 10..55 for nobody known"]);
    assert_eq!(anomalies(&played), [("unmatched_receive", 1)]);
}

#[test]
fn a_barrier_waits_for_all_who_have_not_entered() {
    let mut run = Script::default();
    for (rank, entry) in [(0, 20), (1, 60), (2, 100)] {
        run.rank(rank).work("solve", 0..entry).barrier(entry..104);
    }
    assert_eq!(
        waits(&run.play(Wants::WAITS)),
        [
            "1.0 in the set 20..60",
            "2.0 in the set 20..100",
            "0.0 barrier 20..100 for the set",
            "1.0 barrier 60..100 for the set"
        ]
    );
}

#[test]
fn a_broadcast_waits_for_its_root_alone() {
    let mut run = Script::default();
    for (rank, entry) in [(0, 10), (1, 30), (2, 50)] {
        run.rank(rank).work("solve", 0..entry).collective(Operation::Broadcast, Some(1), entry..55);
    }
    assert_eq!(waits(&run.play(Wants::WAITS)), ["1.0 in the set 10..30", "0.0 one_to_all 10..30 for the set"]);
}

#[test]
fn a_lock_is_waited_for_while_its_holder_is_in_the_set() {
    let lock = 7;
    let kind = LockKind::Mutex;
    let mut run = Script::default();
    run.thread(0).fact(0, Fact::LockAcquire { lock, kind }).fact(40, Fact::LockRelease { lock, kind });
    run.thread(1).wait("lock", 10..42, Some(Fact::LockWait { lock, kind }), Some(Fact::LockAcquire { lock, kind }));
    run.fact(60, Fact::LockRelease { lock, kind });
    assert_eq!(
        waits(&run.play(Wants::WAITS)),
        ["0.0 in the set 0..40", "0.1 lock 10..42 for the set", "0.1 in the set 42..60"]
    );
}

#[test]
fn a_reader_waits_for_writers_only() {
    let lock = 7;
    let [write, read] = [LockKind::ReadWrite, LockKind::Reading];
    let mut run = Script::default();
    run.thread(0).fact(0, Fact::LockAcquire { lock, kind: write }).fact(30, Fact::LockRelease { lock, kind: write });
    for (thread, acquired) in [(1, 30), (2, 50)] {
        let acquire = Fact::LockAcquire { lock, kind: read };
        run.thread(thread).wait("lock", 10..acquired, Some(Fact::LockWait { lock, kind: read }), Some(acquire));
        run.fact(60, Fact::LockRelease { lock, kind: write });
    }
    let played = run.play(Wants::WAITS);
    let sets_of = |pick: fn(&Kind) -> Option<CulpritSet>| {
        played.records.iter().filter_map(move |record| Some((pick(&record.kind)?, record.location)))
    };
    let awaited = Vec::from_iter(sets_of(|kind| match *kind {
        Kind::WaitBegin { culprit: Culprit::Set(set), .. } => Some(set),
        _ => None,
    }));
    let members = sets_of(|kind| if let Kind::JoinSet { set, .. } = *kind { Some(set) } else { None });
    let culprits = members.filter(|member| awaited.iter().any(|wait| wait.0 == member.0));
    assert_eq!(Vec::from_iter(culprits.map(|member| who(&played, member.1))), ["0.0"]);
    assert_eq!(played.catalog.locks.len(), 1);
}

#[test]
fn the_completion_of_a_collective_waits_for_those_who_have_not_started_it() {
    let start = Fact::CollectiveStart {
        request: 1,
        communicator: WORLD,
        operation: Operation::Allreduce,
        root: None,
        bytes: 8,
    };
    let complete = Some(Fact::Complete { request: Some(1), received: None });
    let mut run = Script::default();
    run.rank(0).fact(0, start).wait("wait", 20..75, None, complete);
    run.rank(1).work("solve", 0..70).fact(70, start).wait("wait", 90..91, None, complete);
    assert_eq!(waits(&run.play(Wants::WAITS)), ["1.0 in the set 20..70", "0.0 all_to_all 20..70 for the set"]);
}

#[test]
fn the_completion_of_a_send_waits_for_a_late_receiver() {
    for receive_ends in [44, 50] {
        let mut run = Script::default();
        run.rank(0).fact(0, Fact::Send { request: Some(1), envelope: envelope(1), bytes: 8, stamped_late: false });
        run.wait("wait", 10..45, None, Some(Fact::Complete { request: Some(1), received: None }));
        run.rank(1).work("solve", 0..40).receive(0, 40..receive_ends);
        assert_eq!(waits(&run.play(Wants::WAITS)), ["0.0 late_receiver 10..40 for 1.0"]);
    }
}

#[test]
fn a_hung_job_tells_for_whom_each_rank_waits() {
    let barrier = Fact::Collective { communicator: WORLD, operation: Operation::Barrier, root: None, bytes: 0 };
    let mut run = Script::default();
    run.rank(0).enter(10, "MPI_Barrier", Class::Wait).fact(10, barrier);
    run.rank(1).enter(20, "MPI_Barrier", Class::Wait).fact(20, barrier);
    run.rank(2).enter(30, "MPI_Recv", Class::Wait).fact(30, Fact::Post { request: None, envelope: Some(envelope(0)) });
    let played = run.play(Wants::WAITS);
    let calls = played.summary.unfinished_calls.iter().map(|call| (who(&played, call.location), call.awaited.clone()));
    assert_eq!(Vec::from_iter(calls), [("0.0".into(), vec![2]), ("1.0".into(), vec![2]), ("2.0".into(), vec![0])]);
}

#[test]
fn messages_and_collectives_match_however_many_are_open() {
    const COUNT: u64 = 20_000;
    let mut run = Script::default();
    for (rank, start) in [(0, 0), (1, 10 * COUNT)] {
        run.rank(rank);
        for time in (0..COUNT).map(|index| start + 4 * index) {
            run.collective(Operation::Reduce, Some(1), time..time + 1);
            if rank == 0 {
                run.send(1, time + 2..time + 3)
            } else {
                run.receive(0, time + 2..time + 3)
            };
        }
    }
    run.rank(1).at(0, |_, _| {}).rank(0).send(1, 5 * COUNT..5 * COUNT + 1).at(20 * COUNT, |_, _| {});
    let played = run.play(Wants::ARROWS);
    let mut sent = BTreeMap::new();
    let mut flights = BTreeMap::<_, u64>::new();
    for record in &played.records {
        let Some(tip) = record.arrow() else { continue };
        if let Some(start) = sent.insert(tip.id, record.time) {
            *flights.entry((tip.name.is_some(), record.time - start)).or_default() += 1;
        }
    }
    assert_eq!(Vec::from_iter(flights), [((false, 10 * COUNT + 1), COUNT), ((true, 10 * COUNT + 1), COUNT)]);
    assert_eq!(anomalies(&played), [("unmatched_send", 1)]);
}

/// A long wait holds the stream back only if waits are wanted.
#[test]
fn what_a_writer_sees_does_not_depend_on_what_else_is_wanted() {
    let mut run = Script::default();
    run.thread(0).wait("poll", 0..30_000, None, None);
    run.thread(1);
    (0..10_000).for_each(|step| _ = run.work("step", 2 * step..2 * step + 1));
    run.at(25_000, |timeline, at| {
        timeline.label(at.location, "late");
        let queue = timeline.location(at.location, LocationKind::Queue, "");
        let name = timeline.name("dated in the past");
        timeline.instant(at.on(queue).when(5), name, &[]);
    });
    let seen = |wants| {
        let played = run.play(wants);
        let names = Vec::from_iter(played.catalog.locations.iter().map(|info| info.announced_name.clone()));
        let drawn = played.records.iter().filter(|record| matches!(record.kind, Kind::Begin | Kind::Instant { .. }));
        (names, Vec::from_iter(drawn.map(|record| (record.time, record.location))))
    };
    assert_eq!(seen(Wants::ARROWS), seen(Wants::ARROWS.and(Wants::WAITS)));
}

#[test]
fn a_probe_waits_for_the_sender_of_the_message_that_is_received_after_it() {
    let mut run = Script::default();
    let found = Some(Fact::Found { envelope: envelope(1) });
    run.rank(0).wait("probe", 10..55, None, found).wait("probe", 56..58, None, found).receive(1, 60..70);
    run.rank(1).send(0, 50..52).work("rest", 52..80);
    assert_eq!(waits(&run.play(Wants::WAITS)), ["0.0 late_sender 10..50 for 1.0"]);
}

#[test]
fn a_cancelled_receive_leaves_its_message_to_the_next() {
    let mut run = Script::default();
    run.rank(0).fact(10, Fact::Post { request: Some(1), envelope: Some(envelope(1)) });
    run.fact(30, Fact::Cancel { request: 1 }).receive(1, 40..50);
    run.rank(1).send(0, 20..22).work("rest", 22..80);
    let played = run.play(Wants::WAITS);
    assert_eq!(played.records.iter().filter(|record| matches!(record.kind, Kind::Receive { .. })).count(), 1);
    assert_eq!(anomalies(&played), []);
}

#[test]
fn the_holders_of_a_contended_lock_are_named_afterwards() {
    let mut run = Script::default();
    let lock = 7;
    let kind = LockKind::Mutex;
    run.wait("lock", 10..65, Some(Fact::LockContended { lock, kind }), Some(Fact::LockAcquire { lock, kind }));
    run.thread(1).work("first", 0..70).fact(30, Fact::LockHeld { lock, kind });
    run.thread(2).work("second", 0..70).fact(60, Fact::LockHeld { lock, kind }).fact(68, Fact::LockHeld { lock, kind });
    let lines = waits(&run.play(Wants::WAITS));
    let [first, second, wait] = &lines[..] else { panic!("{lines:?}") };
    assert!(first.ends_with("in the set 10..30") && second.ends_with("in the set 30..60"), "{lines:?}");
    assert!(wait.ends_with("lock 10..65 for the set"), "{lines:?}");
}
