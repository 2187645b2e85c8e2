//! Blame, the critical path and the efficiencies.

use super::*;

/// The culprit, its direct blame and its root-cause blame.
fn blame(run: &Script) -> Vec<String> {
    let lines = explain(run).blame.into_iter().map(|blame| {
        let culprit = blame.culprit.unwrap();
        format!("{} in {}: {} {}", culprit.who.name, text(&culprit.path), blame.direct, blame.root_cause)
    });
    lines.collect()
}

fn critical_path(run: &Script) -> Vec<String> {
    explain(run).critical_path.iter().map(|call| format!("{} {}", text(&call.path), call.time)).collect()
}

#[test]
fn the_absent_share_a_barriers_waiting() {
    assert_eq!(
        blame(&barrier()),
        ["rank 2 thread 0 in io: 60 60", "rank 2 thread 0 in solve: 40 40", "rank 1 thread 0 in solve: 20 20"]
    );
    assert_eq!(critical_path(&barrier()), ["solve 70", "io 30", "barrier 4"]);
}

#[test]
fn a_sender_that_waits_passes_its_blame_on() {
    assert_eq!(
        blame(&chain()),
        [
            "rank 0 thread 0 in pack: 20 40",
            "rank 0 thread 0 in read: 20 30",
            "rank 1 thread 0 in calc: 15 15",
            "rank 1 thread 0 in recv: 35 5"
        ]
    );
    assert_eq!(critical_path(&chain()), ["calc 30", "read 30", "pack 20", "recv 10"]);
}

#[test]
fn a_lock_blames_its_holder_and_the_gap_between_holders_is_overhead() {
    assert_eq!(blame(&lock()), ["rank 0 thread 0 in update: 40 40", "rank 0 thread 1 in insert: 20 20"]);
    assert_eq!(critical_path(&lock()), ["update 40", "insert 30", "lock 5"]);
    assert_eq!(explain(&lock()).efficiency.total.overhead, 7);
}

#[test]
fn efficiencies_follow_from_useful_time() {
    let run = explain(&barrier()).efficiency;
    assert_eq!([run.load_balance, run.communication, run.parallel], [0.6, 100.0 / 104.0, 60.0 / 104.0].map(Some));
}

/// Each rank waits for the one before it, and then all meet.
#[test]
fn a_long_chain_passes_all_its_blame_to_its_head() {
    const RANKS: u32 = 300;
    let end = 1000 + u64::from(RANKS);
    let mut run = Script::default();
    run.rank(0).work("head", 0..1001).send(1, 1001..1001).barrier(1001..end);
    for rank in 1..RANKS {
        let turn = 1000 + u64::from(rank);
        run.rank(rank).receive(rank - 1, rank.into()..turn).work("link", turn..turn + 1);
        if rank + 1 < RANKS {
            run.send(rank + 1, turn + 1..turn + 1);
        }
        run.barrier(turn + 1..end);
    }
    let blame = explain(&run).blame;
    assert_eq!(blame[0].root_cause, (1..u64::from(RANKS)).map(|rank| 1001 - rank).sum::<u64>());
    assert!(blame[1..].iter().all(|blame| blame.root_cause == u64::from(RANKS) - 1 || blame.root_cause == 0));
}

#[test]
fn a_wide_scan_waits_for_the_last_of_the_lower_ranks() {
    let mut run = Script::default();
    for rank in 0..200 {
        let entry = if rank == 10 { 50 } else { 5 };
        run.rank(rank).work("solve", 0..entry).collective(Operation::Scan, None, entry..60);
    }
    assert_eq!(blame(&run), [format!("rank 10 thread 0 in solve: {0} {0}", 45 * 189)]);
}

#[test]
fn a_barrier_waits_for_the_tasks_that_run_in_it() {
    let team = 1;
    let mut run = Script::default();
    run.at(0, move |timeline, at| {
        let region = timeline.state(&StateSpec::new("region", Class::Work));
        timeline.fact(at, Fact::Fork { team, region });
    });
    for thread in [0, 1] {
        run.thread(thread).fact(0, Fact::TeamBegin { team, size: 2 });
        run.enter(0, "barrier", Class::Wait).fact(0, Fact::TeamBarrier { team });
    }
    run.fact(5, Fact::TaskBegin { task: 1 }).work("task", 5..95).fact(95, Fact::TaskEnd { finished: true });
    run.leave(100).thread(0).leave(100).fact(100, Fact::Join { team });
    assert_eq!(blame(&run), ["rank 0 thread 1 in barrier > task: 90 90"]);
}
