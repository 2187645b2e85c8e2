//! Causes and gains.

use super::*;

const MS: u64 = 1_000_000;

/// Each with its cost and its gain.
fn causes(run: &Script) -> Vec<String> {
    let ranked = explain(run).causes.unwrap().ranked;
    ranked.iter().map(|cause| format!("{} {} {}", text(&cause.path), cause.cost, cause.gain.unwrap())).collect()
}

#[test]
fn the_cause_is_what_made_a_thread_late_and_not_what_it_ran_meanwhile() {
    let mut run = Script::default();
    run.rank(0).work("a", 0..10).work("b", 10..40).barrier(40..61);
    run.rank(1).work("a", 0..30).work("b", 30..60).barrier(60..61);
    assert_eq!(text(&explain(&run).blame[0].culprit.as_ref().unwrap().path), "b");
    assert_eq!(causes(&run), ["a 20 30"]);
}

#[test]
fn a_barrier_and_a_chain_have_the_costs_and_gains_of_the_definitions() {
    assert_eq!(causes(&barrier()), ["io 60 30", "solve 60 70"]);
    // Exactly, calc costs 11.25 and recv 3.75.
    assert_eq!(causes(&chain()), ["read 45 30", "pack 30 20", "calc 11 30", "recv 4 10"]);
}

#[test]
fn a_lock_costs_what_its_holders_did_during_the_waits() {
    assert_eq!(causes(&lock()), ["update 40 30", "insert 20 15"]);
}

#[test]
fn a_long_wait_with_no_culprit_accounts_for_no_more_than_the_waiting_after_it() {
    let mut run = Script::default();
    run.rank(0).work("common", 0..1000).barrier(1000..1010).work("common", 1010..1020).barrier(1020..1110);
    run.rank(1).wait("outside", 0..1010, None, None).barrier(1010..1010);
    run.work("common", 1010..1020).work("late", 1020..1110).barrier(1110..1110);
    assert_eq!(causes(&run), ["late 90 90"]);
}

#[test]
fn a_moment_without_a_culprit_at_the_end_of_a_long_idleness_does_not_hide_its_cause() {
    let mut run = Script::recorded_on(2);
    run.thread(0).work("serial", 0..1000).fact(1000, Fact::ThreadCreate { thread: 1 }).work("common", 1000..2000);
    run.thread(1).fact(1000, Fact::ThreadBegin { thread: 1 }).work("common", 1000..1001);
    run.wait("semaphore", 1001..1003, None, Some(Fact::Woken { object: 9 })).work("common", 1003..2000);
    assert!(causes(&run)[0].starts_with("serial "), "{:?}", causes(&run));
}

#[test]
fn the_ideal_network_splits_communication_efficiency() {
    let run = explain(&chain()).efficiency;
    assert_eq!([run.serialisation, run.transfer], [Some(50.0 / 80.0), Some(80.0 / 90.0)]);
}

#[test]
fn removing_one_cause_uncovers_the_next() {
    let mut run = Script::default();
    run.rank(0).work("first", 0..100).send(2, 100..100);
    run.rank(1).work("second", 0..80).send(2, 80..80);
    run.rank(2).receive(0, 0..100).receive(1, 100..100).work("rest", 100..110);
    assert_eq!(causes(&run), ["first 100 20"]);
    let predicted = |what_if: &[&str]| explain_with(&run, what_if).prediction.unwrap().predicted;
    assert_eq!([predicted(&["f*=0.5"]), predicted(&["f*=0.5", "second=0.25"]), predicted(&["re?t=3"])], [90, 60, 130]);
}

#[test]
fn a_thread_that_only_joins_costs_nothing_until_a_core_is_idle() {
    let mut run = Script::default();
    for (thread, ends) in [(1, 100), (2, 130)] {
        run.thread(0).fact(0, Fact::ThreadCreate { thread });
        run.thread(thread)
            .fact(0, Fact::ThreadBegin { thread })
            .work("extra", 0..ends - 100)
            .work("common", ends - 100..ends);
        run.at(ends, |timeline, at| timeline.end_location(at));
    }
    run.thread(0).wait("join", 0..100, None, Some(Fact::ThreadJoin { thread: 1 }));
    run.wait("join", 100..130, None, Some(Fact::ThreadJoin { thread: 2 }));
    let efficiency = explain(&run).efficiency;
    assert_eq!([efficiency.workers, efficiency.total.wait, efficiency.total.uncounted], [2, 30, 100]);
    assert_eq!(causes(&run), ["extra 30 30"]);
}

#[test]
fn a_thread_that_only_exits_after_a_signal_is_no_worker() {
    let mut run = Script::default();
    run.thread(1).wait("condition", 0..100, None, Some(Fact::Woken { object: 1 }));
    run.thread(0).work("solve", 0..99).fact(99, Fact::Signal { object: 1, broadcast: false });
    let Explanation { efficiency, causes, .. } = explain(&run);
    assert_eq!([efficiency.workers, efficiency.total.wait, efficiency.total.uncounted], [1, 0, 99]);
    assert!(causes.unwrap().ranked.is_empty());
}

#[test]
fn many_small_callees_are_named_by_their_caller_and_a_library_by_its_user() {
    let mut run = Script::default();
    run.rank(0).barrier(0..300).rank(1).enter(0, "refine", Class::Work);
    (0..20).for_each(|index| _ = run.work(&format!("step{index}"), 10 * index..10 * index + 10));
    run.leave(200).enter(200, "pause", Class::Work).at(200, |timeline, at| {
        let sleep = timeline.state(&StateSpec::new("nanosleep", Class::Work).object("/lib/libc.so.6"));
        timeline.push(at, sleep);
    });
    run.leave(300).leave(300).barrier(300..300);
    assert_eq!(causes(&run), ["refine 200 200", "pause 100 100"]);
    assert_eq!(explain(&run).causes.unwrap().delays.len(), 21);
}

#[test]
fn the_inner_functions_of_a_stripped_library_are_named_by_its_export() {
    let mut run = Script::default();
    run.rank(0).barrier(0..200).rank(1);
    for (start, outer) in [(0, "deflate"), (100, "libz.so.1+0x100")] {
        for name in [outer, "libz.so.1+0x200", "libz.so.1+0x300"] {
            run.at(start, move |timeline, at| {
                let function = timeline.state(&StateSpec::new(name, Class::Work).object("/lib/libz.so.1"));
                timeline.push(at, function);
            });
        }
        (0..3).for_each(|_| _ = run.leave(start + 100));
    }
    run.barrier(200..200);
    let found = causes(&run);
    assert!(found.len() == 2 && found.contains(&"deflate 100 100".into()), "{found:?}");
    assert!(found.iter().any(|cause| cause.ends_with("libz.so.1+0x300 100 100")), "{found:?}");
}

/// Rounds of 0.3 ms, sampled every 4 ms or so. In each, another rank runs `extra` before the common work.
#[test]
fn a_cause_that_moves_between_threads_is_found_in_rounds_far_shorter_than_the_sampling_period() {
    const ROUNDS: u64 = 4000;
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut run = Script::default();
        for rank in 0..4 {
            run.rank(rank as u32).at(0, |_, _| {});
            let mut next_sample = random.u64(0..4 * MS);
            for round in 0..ROUNDS {
                let start = round * 300_000;
                let common = start + if round % 4 == rank { 100_000 } else { 0 };
                if next_sample < start + 300_000 {
                    run.sample(
                        next_sample,
                        if next_sample < common { &["main", "extra"] } else { &["main", "common"] },
                    );
                    next_sample += random.u64(3 * MS..5 * MS);
                }
                run.barrier(common + 200_000..start + 300_000);
            }
        }
        let first = explain(&run).causes.unwrap().ranked.remove(0);
        assert_eq!((text(&first.path).as_str(), first.culprits.len()), ("main > extra", 4), "seed {seed}");
        assert!(first.cost > 3 * ROUNDS * 100_000 * 2 / 3, "seed {seed}: {}", first.cost);
        let gain = first.gain.unwrap() as f64 / (ROUNDS * 100_000) as f64;
        assert!((0.75..1.05).contains(&gain), "seed {seed}: {gain}");
    }
}

#[test]
fn common_work_cancels_though_the_main_thread_reaches_it_through_main() {
    let barrier = Some(Fact::Barrier { object: 1 });
    let mut run = Script::default();
    run.enter(0, "main", Class::Work).enter(0, "work", Class::Work).work("step", 0..40);
    run.wait("barrier", 40..71, barrier, None).leave(71).leave(71);
    run.thread(1).enter(0, "work", Class::Work).enter(0, "load", Class::Work).work("step", 0..30).leave(30);
    run.work("step", 30..70).wait("barrier", 70..71, barrier, None).leave(71);
    assert_eq!(causes(&run), ["work > load 30 30"]);
}

/// The thread that sleeps is taken to poll for the one at the barrier, whose wait is therefore looked at midway.
#[test]
fn a_wait_for_a_sleeper_and_a_worker_is_attributed() {
    let barrier = Some(Fact::Barrier { object: 1 });
    let mut run = Script::default();
    run.rank(0).work("prepare", 0..10).wait("barrier", 10..104, barrier, None);
    run.thread(1).work("prepare", 0..20);
    for sleep in [20..40, 41..70] {
        run.at(sleep.start, |timeline, at| {
            let spec = StateSpec::new("usleep", Class::Work).background().nature(tracemill_sdk::Nature::Sleeps);
            let state = timeline.state(&spec);
            timeline.push(at, state);
        });
        run.at(sleep.end, |timeline, at| {
            let state = timeline.top(at.location).unwrap();
            timeline.leave(at, state);
        });
    }
    run.wait("barrier", 75..104, barrier, None);
    run.thread(2).work("solve", 0..100).wait("barrier", 100..104, barrier, None);
    assert_eq!(explain(&run).causes.unwrap().unattributed, 0);
}
