//! Runs whose losses are known exactly.

use super::{Measured, Scaling, write, write_page};
use std::ops::Range;
use tracemill_analysis::Options;
use tracemill_analysis::explain::{Explain, Reason};
use tracemill_sdk::{Fact, LockKind};
use tracemill_timeline::script::{Played, Script};

const MS: u64 = 1_000_000;

fn measured(run: &Script) -> Measured {
    let Played { catalog, records, mut summary } = run.play(Explain::WANTS);
    let mut explain = Explain::new(&Options { for_scaling: true, ..Options::default() });
    explain.add(&catalog, &records);
    let duration = summary.end;
    Measured::new("run".into(), explain.finish(&catalog, &mut summary, duration).unwrap()).unwrap()
}

/// Each rank runs these functions for so many milliseconds, and all meet after each.
fn ranks(count: u32, parts: &[(&str, &dyn Fn(u32) -> u64)]) -> Measured {
    let mut run = Script::default();
    let mut begin = 0;
    for (name, time_of) in parts {
        let end = begin + MS * (0..count).map(time_of).max().unwrap();
        for rank in 0..count {
            let ready = begin + MS * time_of(rank);
            run.rank(rank).work(name, begin..ready).barrier(ready..end);
        }
        begin = end;
    }
    measured(&run)
}

/// Those of the largest size, in milliseconds.
fn losses(runs: Vec<Measured>, is_weak: bool) -> Vec<(String, Reason, i64)> {
    let size = Scaling::new(runs, is_weak).unwrap().sizes.pop().unwrap();
    assert_eq!(size.losses.iter().map(|loss| loss.time).sum::<i64>(), size.length as i64 - size.ideal as i64);
    size.losses.into_iter().map(|loss| (loss.name, loss.reason, loss.time / MS as i64)).collect()
}

#[test]
fn each_loss_has_its_function_and_its_reason() {
    let one = ranks(1, &[("read", &|_| 400), ("solve", &|_| 800), ("tally", &|_| 400)]);
    let read = |rank| if rank == 0 { 400 } else { 0 };
    let solve = |rank| if rank == 3 { 320 } else { 160 };
    let four = ranks(4, &[("read", &read), ("solve", &solve), ("tally", &|_| 150)]);
    let expected = [("read", Reason::Serial, 300), ("solve", Reason::Imbalance, 120), ("tally", Reason::Work, 50)];
    assert_eq!(losses(vec![four, one], false), expected.map(|(name, reason, time)| (name.into(), reason, time)));
}

#[test]
fn waiting_for_a_lock_is_contention() {
    let (lock, kind) = (0x40, LockKind::Mutex);
    let insert = |run: &mut Script, waited: Range<u64>, held: u64| {
        let end = waited.end + held;
        run.wait("lock", waited.clone(), Some(Fact::LockWait { lock, kind }), Some(Fact::LockAcquire { lock, kind }));
        run.work("insert", waited.end..end).fact(end, Fact::LockRelease { lock, kind });
    };
    let mut one = Script::default();
    insert(&mut one, 0..0, 200 * MS);
    one.work("solve", 200 * MS..400 * MS);
    // The second thread gets the lock after 100 ms, by when the first has only its solving left.
    let mut two = Script::default();
    insert(two.thread(0), 0..0, 100 * MS);
    two.work("solve", 100 * MS..250 * MS);
    insert(two.thread(1), 0..100 * MS, 100 * MS);
    two.work("solve", 200 * MS..250 * MS);
    assert_eq!(losses(vec![measured(&one), measured(&two)], false), [("insert".into(), Reason::Contention, 50)]);
}

#[test]
fn runs_of_one_size_are_averaged_and_weak_scaling_keeps_the_length() {
    let runs = || Vec::from([(2, 100), (2, 120), (8, 137)].map(|(count, time)| ranks(count, &[("solve", &|_| time)])));
    assert_eq!(losses(runs(), true), [("solve".into(), Reason::Work, 27)]);
    let [scaling, _] = Scaling::new(runs(), false).unwrap().tables();
    assert_eq!(scaling.rows[1][..2], tracemill_sdk::row![8u64, 137 * MS]);
    assert_eq!(scaling.rows[1][2], (110.0 / 4.0 / 137.0 * 4.0).into());
}

#[test]
fn runs_of_one_size_or_of_two_programs_are_refused() {
    let error = |runs| Scaling::new(runs, false).err().unwrap().0;
    let run = |count, name| ranks(count, &[(name, &|_| 10)]);
    assert!(error(vec![run(2, "solve"), run(2, "solve")]).contains("all the runs have 2 workers"));
    assert!(error(vec![run(1, "solve"), run(2, "render")]).contains("mostly in solve, and the second in render"));
}

#[test]
fn work_that_only_more_ranks_have_is_a_loss() {
    let runs = vec![ranks(1, &[("solve", &|_| 100)]), ranks(2, &[("solve", &|_| 50), ("pack", &|_| 70)])];
    assert_eq!(losses(runs, false), [("pack".into(), Reason::Work, 70)]);
}

#[test]
fn two_commands_are_one_program_only_if_their_sources_are_the_same() {
    let run = |count, command: &str, file: &str| Measured {
        commands: [command.into()].into(),
        files: [("solve".into(), file.into())].into(),
        ..ranks(count, &[("solve", &|_| 10)])
    };
    assert!(Scaling::new(vec![run(1, "serial", "a.c"), run(2, "parallel", "a.c")], false).is_ok());
    assert!(Scaling::new(vec![run(1, "one", "a.c"), run(2, "other", "b.c")], false).is_err());
}

#[test]
fn a_name_stays_text() {
    let name = "<img src=x>\u{1b}[2J";
    let scaling = Scaling::new(vec![ranks(1, &[(name, &|_| 100)]), ranks(2, &[(name, &|_| 90)])], false).unwrap();
    let [mut text, mut page] = [Vec::new(), Vec::new()];
    write(&mut text, &scaling, None).unwrap();
    write_page(&mut page, &scaling).unwrap();
    let [text, page] = [text, page].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(text.contains("<img src=x>") && !text.contains('\u{1b}'), "{text}");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"), "{page}");
}
