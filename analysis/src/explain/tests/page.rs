//! What only the page shows: worst occurrences, and the map of waiting.

use super::*;
use std::ops::Range;

/// The late process and thread, the waiter's, and when.
fn worst(run: &Script, cause: &str) -> ((u32, u32), (u32, u32), Range<u64>) {
    let ranked = explain(run).causes.unwrap().ranked;
    let worst = ranked.into_iter().find(|other| text(&other.path) == cause).unwrap().worst.unwrap();
    (worst.late.order(), worst.waiter.unwrap().order(), worst.time)
}

/// Rank 1 is late in each step: by 10 and 50 for `regrid`, and in between by 90 for `write`.
fn three_steps() -> Script {
    let mut run = Script::default();
    run.rank(0).work("solve", 0..10).barrier(10..21).work("solve", 21..31).barrier(31..122);
    run.work("solve", 122..132).barrier(132..183);
    run.rank(1).work("regrid", 0..10).work("solve", 10..20).barrier(20..21);
    run.work("write", 21..111).work("solve", 111..121).barrier(121..122);
    run.work("regrid", 122..172).work("solve", 172..182).barrier(182..183);
    run
}

#[test]
fn each_cause_of_one_thread_has_its_own_worst_occurrence() {
    assert_eq!(worst(&three_steps(), "write"), ((1, 0), (0, 0), 21..121));
    assert_eq!(worst(&three_steps(), "regrid"), ((1, 0), (0, 0), 122..182));
}

#[test]
fn the_waiter_is_one_that_waited_for_the_late_thread_itself() {
    assert_eq!(worst(&chain(), "read"), ((0, 0), (1, 0), 0..50));
    assert_eq!(worst(&chain(), "calc"), ((1, 0), (2, 0), 20..70));
    let (late, waiter, _) = worst(&lock(), "update");
    assert_eq!([late, waiter], [(0, 0), (0, 1)]);
}

#[test]
fn the_map_has_each_ranks_waiting_in_each_step() {
    let map = explain(&three_steps()).wait_map.unwrap();
    assert_eq!(Vec::from_iter(map.rows.iter().map(|row| &row.1[..])), [[10, 90, 50].map(Some), [Some(0); 3]]);
    assert_eq!((&map.columns[1].steps, &map.columns[1].time), (&Some(1..=1), &(21..122)));
}

#[test]
fn the_map_holds_all_the_waiting_however_it_is_cut() {
    let mut long = Script::default();
    for start in (0..1000).map(|step| step * 100) {
        long.rank(0).work("solve", start..start + 10).barrier(start + 10..start + 100);
        long.rank(1).work("solve", start..start + 90).barrier(start + 90..start + 100);
    }
    for (run, has_steps) in [(long, true), (chain(), false), (lock(), false)] {
        let explanation = explain(&run);
        let map = explanation.wait_map.unwrap();
        assert!(map.columns.len() <= 128 && map.columns[0].steps.is_some() == has_steps);
        assert_eq!(map.rows.iter().flat_map(|row| &row.1).flatten().sum::<u64>(), explanation.efficiency.total.wait);
    }
}

#[test]
fn the_trail_leads_from_each_wait_to_its_end_and_has_the_whole_critical_path() {
    const STEPS: u64 = 10_000;
    let mut run = Script::default();
    for step in 0..STEPS {
        let [start, late] = [step * 100, step % 2];
        run.rank(late as u32).work("solve", start..start + 90).barrier(start + 90..start + 100);
        run.rank(1 - late as u32).work("solve", start..start + 10).barrier(start + 10..start + 100);
    }
    let trail = explain(&run).trail.unwrap();
    let mut ends = Vec::new();
    trail.jumps.read(|(waiter, jump)| ends.push((jump.start, jump.to_time, jump.to != waiter))).unwrap();
    assert_eq!(ends, Vec::from_iter((0..STEPS).map(|step| (step * 100 + 10, step * 100 + 90, true))));
    let mut stretches = Vec::new();
    trail.critical_path.read(|(_, time)| stretches.push(time)).unwrap();
    // It changes rank in every step, which is more often than the table of segments has room for.
    assert!(stretches.len() as u64 >= STEPS && stretches.windows(2).all(|pair| pair[1].end == pair[0].start));
}
