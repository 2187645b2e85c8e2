//! Small runs, beside what is said of them.

mod inquiry;
mod machine;
mod simulated;

use super::{Verdict, write};
use tracemill_analysis::Options;
use tracemill_analysis::explain::{Explain, Explanation};
use tracemill_model::Anomalies;
use tracemill_sdk::{Class, Fact, LockKind, Nature, Operation, StateSpec, Usage};
use tracemill_timeline::script::{Played, Script, WORLD, envelope};

const MS: u64 = 1_000_000;

fn explained(run: &Script) -> (Explanation, Anomalies) {
    let Played { catalog, records, mut summary } = run.play(Explain::WANTS);
    let mut explain = Explain::new(&Options::default());
    explain.add(&catalog, &records);
    let duration = summary.end;
    (explain.finish(&catalog, &mut summary, duration).unwrap(), summary.anomalies)
}

fn verdict(run: &Script) -> String {
    let (explanation, anomalies) = explained(run);
    text_of(&explanation, &anomalies)
}

/// On one line.
fn text_of(explanation: &Explanation, anomalies: &Anomalies) -> String {
    let mut text = Vec::new();
    write(&mut text, &Verdict::new(explanation, anomalies)).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().count() <= 25, "{text}");
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn says(run: &Script, present: &[&str], absent: &[&str]) {
    let text = verdict(run);
    present.iter().for_each(|words| assert!(text.contains(words), "no `{words}` in: {text}"));
    absent.iter().for_each(|words| assert!(!text.contains(words), "`{words}` in: {text}"));
}

/// Each rank works for its time in milliseconds, and all meet.
fn ranks(times: &[u64]) -> Script {
    let mut run = Script::default();
    for (rank, &time) in (0..).zip(times) {
        run.rank(rank).work("solve", 0..time * MS).barrier(time * MS..times.iter().max().unwrap() * MS);
    }
    run
}

/// A region of two threads in which each works for `work`, and that takes `overhead` to start and to end.
fn region(run: &mut Script, fork: u64, work: u64, overhead: u64) -> u64 {
    let team = fork;
    run.thread(0).at(fork, move |timeline, at| {
        let region = timeline.state(&StateSpec::new("body", Class::Work));
        timeline.fact(at, Fact::Fork { team, region });
    });
    let begin = fork + overhead;
    let join = begin + work + overhead;
    for thread in [0, 1] {
        run.thread(thread).fact(begin, Fact::TeamBegin { team, size: 2 }).work("body", begin..begin + work);
        run.wait("join", begin + work..join, Some(Fact::TeamEnd { team }), None);
    }
    run.thread(0).fact(join, Fact::Join { team });
    join
}

#[test]
fn a_cause_comes_with_its_culprit_its_cost_and_its_gain() {
    let mut run = Script::default();
    run.rank(0).work("common", 0..30 * MS).barrier(30 * MS..100 * MS);
    run.rank(1).enter(0, "step", Class::Work).work("regrid", 0..70 * MS).leave(70 * MS);
    run.work("common", 70 * MS..100 * MS).barrier(100 * MS..100 * MS);
    let expected = "1. regrid, called from step Rank 1 alone spent 70.0 ms in it. That cost 70.0 ms of waiting (100.0% of \
                    all), mostly in barrier. With it shared evenly, the run would be about 35.0 ms (35.0%) shorter; \
                    without it, 70.0 ms (70.0%).";
    says(&run, &["With all work shared evenly, it would take 65.0 ms instead of 100 ms: 35.0% shorter."], &[]);
    says(&run, &[expected, "130 ms (65.0%) working, 70.0 ms (35.0%) waiting"], &["2. ", "balanced"]);
}

#[test]
fn a_culprit_has_its_label_unless_that_repeats_its_number() {
    for (label, named) in
        [("worker 5", "Thread 1 (worker 5) of rank 1 alone"), ("worker 1", "Thread 1 of rank 1 alone")]
    {
        let mut run = Script::default();
        run.rank(0).barrier(0..70 * MS).rank(1).work("start", 0..MS);
        run.at(MS, |timeline, at| timeline.end_location(at));
        run.thread(1).at(0, move |timeline, at| timeline.label(at.location, label));
        run.work("regrid", 0..70 * MS).barrier(70 * MS..70 * MS);
        says(&run, &[named], &[]);
    }
}

#[test]
fn a_run_is_balanced_only_if_its_waits_are_known() {
    says(&ranks(&[100, 101, 100]), &["The run is balanced"], &["1. "]);
    let mut run = Script::default();
    run.rank(0).work("solve", 0..10 * MS).work("spin", 10 * MS..100 * MS).rank(1).work("solve", 0..100 * MS);
    says(&run, &["cannot tell", "no wait that it recognises", "tracemill record"], &["balanced", "efficient"]);
}

#[test]
fn waiting_with_no_culprit_is_not_guessed_at() {
    let mut run = Script::default();
    run.rank(0)
        .work("solve", 0..10 * MS)
        .wait("poll", 10 * MS..100 * MS, None, None)
        .rank(1)
        .work("solve", 0..100 * MS);
    says(&run, &["cannot tell who caused 100.0%", "mostly in poll", "The busiest is rank 1"], &["balanced", "1. "]);
}

#[test]
fn serial_code_counts_before_the_workers_exist() {
    let mut run = Script::default();
    run.work("set_up", 0..900 * MS);
    region(&mut run, 900 * MS, 100 * MS, 0);
    let parts =
        "1.10 s (55.0%) working, 0 ns (0.0%) waiting, 0 ns (0.0%) in overhead and 900 ms (45.0%) not yet started";
    says(&run, &["90.0% of the run is serial, mostly in set_up", "1.2 times", parts], &["balanced"]);
    (0..200).for_each(|sample| _ = run.thread(0).sample(sample * 4 * MS, &["main", "read_mesh"]));
    says(&run, &["1. read_mesh, called from main", "without it, 900 ms (90.0%)", "90.0% of the run is serial"], &[]);
}

#[test]
fn tiny_regions_are_the_runtimes_overhead() {
    let mut run = Script::default();
    (0..2000).fold(0, |fork, _| region(&mut run, fork, 100, 1000));
    says(&run, &["parallel regions are too small", "there are 2000"], &["1. ", "serial", "balanced"]);
}

#[test]
fn a_function_of_the_openmp_runtime_is_no_cause() {
    let mut run = Script::default();
    run.rank(0).barrier(0..90 * MS).rank(1).at(0, |timeline, at| {
        let function = timeline.state(&StateSpec::new("GOMP_parallel", Class::Work).object("/lib/libgomp.so.1"));
        timeline.push(at, function);
    });
    run.leave(90 * MS).barrier(90 * MS..90 * MS);
    says(&run, &["inside GOMP_parallel: overhead"], &["1. "]);
}

#[test]
fn a_rank_that_is_slower_in_everything_is_called_slow() {
    let mut run = Script::default();
    for (rank, time) in [(0, 20 * MS), (1, 20 * MS), (2, 40 * MS)] {
        run.rank(rank).work("pack", 0..time).work("solve", time..3 * time).barrier(3 * time..120 * MS);
    }
    says(&run, &["Rank 2 is slow", "2.0 times as long in each of its 2 main functions"], &[]);
}

#[test]
fn a_contended_lock_comes_with_the_code_that_holds_it() {
    let lock = 0x40;
    let kind = LockKind::Mutex;
    let mut run = Script::default();
    for (thread, start) in [(0, 0), (1, 50 * MS)] {
        run.thread(thread).wait(
            "lock",
            0..start,
            Some(Fact::LockWait { lock, kind }),
            Some(Fact::LockAcquire { lock, kind }),
        );
        run.work("insert", start..start + 50 * MS).fact(start + 50 * MS, Fact::LockRelease { lock, kind });
    }
    says(
        &run,
        &["1. insert", "for a lock that it holds", "50.0 ms getting the mutex 0x40, held mostly in insert"],
        &[],
    );
}

#[test]
fn a_thread_that_lost_its_core_is_no_cause() {
    let mut run = Script::default();
    for (rank, end) in [(0, 200 * MS), (1, 400 * MS)] {
        run.rank(rank).at(0, |_, _| {});
        (0..50).for_each(|sample| _ = run.sample(sample * end / 50, &["solve"]));
        let mut usage = Usage::default();
        usage.cpu = 200 * MS;
        usage.system = 100 * MS;
        usage.preempted = end - 200 * MS;
        run.fact(end, Fact::Usage(usage)).barrier(end..400 * MS);
    }
    says(&run, &["more threads than cores", "33.3%", "50.0% of the CPU time was in the kernel"], &["1. "]);
}

#[test]
fn common_work_is_no_cause_where_each_loss_of_a_core_brings_a_sample() {
    let mut run = Script::default();
    for rank in [0, 1] {
        run.rank(rank).at(0, |_, _| {});
        for round in 0..200 {
            let start = round * 3 * MS;
            let is_late = round % 2 == u64::from(rank);
            if is_late {
                run.sample(start + MS, &["solve"]);
            }
            run.barrier(start + if is_late { 3 * MS } else { 2 * MS }..start + 3 * MS);
        }
        let mut usage = Usage::default();
        usage.cpu = 400 * MS;
        usage.preempted = 100 * MS;
        run.fact(600 * MS, Fact::Usage(usage));
    }
    says(&run, &["more threads than cores", "That is what made some of them late"], &["1. "]);
}

/// Thread 0 starts one thread for each of these rising times of work, and only joins them.
fn joined_workers(times: &[u64]) -> Script {
    let mut run = Script::default();
    let mut joined = 0;
    for (thread, &time) in (1..).zip(times) {
        run.thread(0).fact(0, Fact::ThreadCreate { thread });
        run.thread(thread).fact(0, Fact::ThreadBegin { thread }).work("solve", 0..time * MS);
        run.at(time * MS, |timeline, at| timeline.end_location(at));
        run.thread(0).wait("join", joined..time * MS, None, Some(Fact::ThreadJoin { thread }));
        joined = time * MS;
    }
    run
}

#[test]
fn a_thread_that_only_joins_is_not_counted_among_the_workers() {
    says(
        &joined_workers(&[100, 200]),
        &["and the others 100 ms each", "about 50.0 ms (25.0%) shorter"],
        &["next to no work"],
    );
    says(&joined_workers(&[100, 100, 100, 109]), &["small differences in solve"], &["1. ", "is balanced"]);
}

/// Two threads that are busy for 400 ms, and joined. The samples of each fall in these functions in turn.
fn busy_to_the_end(functions: [[&'static [&'static str]; 2]; 2]) -> Script {
    let mut run = Script::recorded_on(2);
    for (thread, functions) in (1..).zip(functions) {
        run.thread(0).fact(0, Fact::ThreadCreate { thread });
        run.thread(thread).fact(0, Fact::ThreadBegin { thread });
        for sample in 0..100 {
            run.sample((4 * sample + 2) * MS, functions[sample as usize / 5 % 2]);
        }
        run.at(400 * MS, |timeline, at| timeline.end_location(at));
        run.thread(0).wait("join", (thread - 1) * 400 * MS..400 * MS, None, Some(Fact::ThreadJoin { thread }));
    }
    run
}

#[test]
fn threads_that_never_meet_are_only_balanced_if_they_run_the_same_code() {
    let alike = busy_to_the_end([[&["solve"], &["pack"]], [&["pack"], &["solve"]]]);
    says(&alike, &["is balanced", "--class"], &[]);
    let unlike = busy_to_the_end([[&["solve"], &["refine"]], [&["solve"], &["count_turns"]]]);
    says(&unlike, &["cannot tell", "--class"], &["is balanced"]);
}

/// Thread 1 begins at time 0, and sleeps in this function.
fn begin_asleep(run: &mut Script, function: &'static str, until: u64) {
    run.thread(1).fact(0, Fact::ThreadBegin { thread: 1 }).at(0, move |timeline, at| {
        let sleep = timeline.state(&StateSpec::new(function, Class::Work).nature(Nature::Sleeps));
        timeline.push(at, sleep);
    });
    run.leave(until);
}

#[test]
fn a_serial_run_lists_its_work_and_its_sleeps_by_their_length() {
    let mut run = Script::recorded_on(2);
    run.fact(0, Fact::ThreadCreate { thread: 1 }).wait("join", 0..400 * MS, None, Some(Fact::ThreadJoin { thread: 1 }));
    begin_asleep(&mut run, "nap", 100 * MS);
    run.work("compress", 100 * MS..400 * MS).at(400 * MS, |timeline, at| timeline.end_location(at));
    says(&run, &["is serial", "1. compress", "2. nap"], &[]);
}

#[test]
fn a_thread_that_is_always_last_at_a_barrier_is_one_of_the_team() {
    let barrier = Some(Fact::Barrier { object: 1 });
    let mut run = Script::recorded_on(2);
    run.fact(0, Fact::ThreadCreate { thread: 1 }).work("step", 0..400 * MS);
    run.wait("barrier", 400 * MS..701 * MS, barrier, None);
    begin_asleep(&mut run, "load", 300 * MS);
    run.work("step", 300 * MS..700 * MS).wait("barrier", 700 * MS..701 * MS, barrier, None);
    // The threads work for 400 and 700 ms, whose mean is 78.6% of the longer.
    says(&run, &["load balance 78.6%", "2 threads spent", "1. load"], &["2. "]);
}

#[test]
fn equal_causes_in_different_calls_are_counted_and_have_no_main_site() {
    let mut run = Script::default();
    for (step, name) in (0..).zip(["read", "pack", "sort", "scan", "save"]) {
        let time = step * 100 * MS..(step + 1) * 100 * MS;
        run.rank(0).enter(time.start, name, Class::Work).barrier(time.clone()).leave(time.end);
        run.rank(1).work(name, time.start..time.end - 30 * MS).work("log", time.end - 30 * MS..time.end);
        run.barrier(time.end..time.end);
    }
    says(&run, &["1. log", "(30.0% of all). With it", "There are 6 causes that matter"], &[]);
}

#[test]
fn one_sample_is_too_few() {
    let mut run = Script::default();
    run.rank(0).work("prepare", 0..MS).barrier(MS..4 * MS);
    run.rank(1).at(0, |_, _| {}).sample(2 * MS, &["solve"]).barrier(4 * MS..4 * MS);
    says(&run, &["too few samples to tell"], &["1. "]);
}

#[test]
fn overhead_is_never_work_to_remove() {
    let mut run = Script::default();
    run.rank(0)
        .barrier(0..100 * MS)
        .rank(1)
        .enter(0, "MPI_Pack", Class::Runtime)
        .leave(100 * MS)
        .barrier(100 * MS..100 * MS);
    says(&run, &["inside MPI_Pack: overhead"], &["1. ", "ithout it"]);
}

#[test]
fn a_hung_job_says_where_each_rank_waits_and_for_whom() {
    let barrier = Fact::Collective { communicator: WORLD, operation: Operation::Barrier, root: None, bytes: 0 };
    let mut run = Script::default();
    for rank in [0, 1] {
        run.rank(rank).enter(MS, "MPI_Barrier", Class::Wait).fact(MS, barrier);
    }
    run.rank(2).enter(MS, "MPI_Recv", Class::Wait).fact(MS, Fact::Post { request: None, envelope: Some(envelope(3)) });
    run.rank(3).enter(MS, "MPI_Barrier", Class::Wait).fact(MS, barrier).leave(2 * MS).work("loop", 2 * MS..9 * MS);
    let expected = [
        "the job hung",
        "Rank 2 was waiting for rank 3 in MPI_Recv.",
        "Ranks 0 and 1 were waiting for rank 2 in MPI_Barrier.",
        "Rank 3 was not waiting in MPI",
    ];
    says(&run, &expected, &["balanced"]);
}

#[test]
fn a_deadlock_says_where_each_thread_waits() {
    let mut run = Script::default();
    for (thread, name) in [(1, "deposit"), (2, "withdraw")] {
        run.thread(thread).enter(0, name, Class::Work).enter(MS, "lock", Class::Wait);
        run.fact(MS, Fact::LockContended { lock: thread, kind: LockKind::Mutex });
    }
    run.thread(0).work("main", 0..9 * MS);
    says(&run, &["deadlocked", "for a lock in lock, called from deposit", "called from withdraw"], &["Record"]);

    let mut exit = Script::default();
    exit.thread(0).work("main", 0..90 * MS);
    exit.thread(1).work("serve", 0..89 * MS).enter(89 * MS, "lock", Class::Wait);
    exit.fact(89 * MS, Fact::LockContended { lock: 1, kind: LockKind::Mutex });
    says(&exit, &[], &["deadlocked"]);
}

#[test]
fn a_rank_that_only_waits_for_equal_workers_is_not_told_to_share_their_work() {
    says(&ranks(&[1, 100, 100]), &["Most of the waiting is that of rank 0, with next to no work"], &["evenly"]);
    says(&ranks(&[50, 100, 100]), &["shared evenly"], &["next to no work"]);
}

#[test]
fn sums_over_threads_may_pass_what_a_time_can_hold() {
    const CENTURIES: u64 = u64::MAX / 3;
    let mut run = Script::default();
    for rank in 0..8 {
        run.rank(rank).wait("poll", 0..CENTURIES, None, None).barrier(CENTURIES..2 * CENTURIES);
    }
    run.rank(8).enter(0, "step", Class::Work).work("pack", 0..CENTURIES).work("solve", CENTURIES..2 * CENTURIES);
    run.leave(2 * CENTURIES).barrier(2 * CENTURIES..2 * CENTURIES);
    says(&run, &["How far to trust this"], &["balanced"]);
}
