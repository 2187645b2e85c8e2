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
