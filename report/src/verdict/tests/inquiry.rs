//! From a cause to its fix: its callees, when it comes, and what the machine has to do with it.

use super::{MS, says};
use tracemill_sdk::{Class, Fact, Stack, StateSpec, Timeline, Usage};
use tracemill_timeline::script::Script;

/// Three ranks meet after each of 60 steps. All solve for 10 ms, and `extra` gives a rank's further milliseconds in a step.
fn steps(name: &str, extra: impl Fn(u32, u64) -> u64) -> Script {
    let mut run = Script::default();
    let mut begin = 0;
    for step in 0..60 {
        let solved = begin + 10 * MS;
        let end = solved + MS * (0..3).map(|rank| extra(rank, step)).max().unwrap();
        for rank in 0..3 {
            let ready = solved + MS * extra(rank, step);
            run.rank(rank).work("solve", begin..solved).work(name, solved..ready).barrier(ready..end + 1000);
        }
        begin = end + 1000;
    }
    run
}

#[test]
fn a_cause_is_said_to_grow_to_recur_or_to_move_only_if_it_does() {
    let growing = steps("refine", |rank, step| if rank == 1 { step.saturating_sub(40) * 3 } else { 0 });
    says(&growing, &["1. refine", "It grows from step 40 on (of 60, counted by barrier)."], &["every", "moves"]);
    let recurring = steps("save", |rank, step| if rank == 0 && step % 10 == 9 { 50 } else { 0 });
    says(&recurring, &["1. save", "It comes every 10 steps"], &["grows", "moves"]);
    let moving = steps("refine", |rank, step| if u64::from(rank) == step / 20 { 8 } else { 0 });
    says(&moving, &["1. refine", "It moves between ranks."], &["grows", "every"]);
    let steady = steps("refine", |rank, _| if rank == 2 { 8 } else { 0 });
    says(&steady, &["1. refine", "summed over those who waited"], &["grows", "every", "moves"]);
}

/// Two ranks solve for 100 ms. Rank 0 then waits 100 ms for rank 1, whose calls inside `remesh` are those of `callees`.
fn remeshing(callees: impl FnOnce(&mut Script)) -> Script {
    let mut run = Script::default();
    for rank in [0, 1] {
        run.rank(rank).enter(0, "main", Class::Work).work("solve", 0..100 * MS);
    }
    run.rank(0).barrier(100 * MS..200 * MS).leave(200 * MS);
    callees(run.rank(1).enter(100 * MS, "remesh", Class::Work));
    run.leave(200 * MS).barrier(200 * MS..200 * MS).leave(200 * MS);
    run
}

#[test]
fn a_function_that_one_rank_runs_alone_is_one_cause_with_its_callees() {
    let run = remeshing(|run| {
        run.work("split", 100 * MS..150 * MS).work("smooth", 150 * MS..180 * MS).work("number", 180 * MS..200 * MS);
    });
    let entry = "1. remesh, called from main Rank 1 alone spent 100 ms in it. That cost 100 ms of waiting";
    says(&run, &[entry, "Its call of split is 50.0% of that, smooth 30.0% and number 20.0%."], &["2. "]);
}

#[test]
fn callees_that_lead_to_one_helper_keep_their_own_names() {
    let run = remeshing(|run| {
        for (callee, begin, end) in [("split", 100 * MS, 150 * MS), ("smooth", 150 * MS, 180 * MS)] {
            run.enter(begin, callee, Class::Work).work("sort", begin..end).leave(end);
        }
        run.work("number", 180 * MS..200 * MS);
    });
    says(&run, &["1. remesh", "Its call of split is 50.0% of that, smooth 30.0% and number 20.0%."], &["2. "]);
}

#[test]
fn a_function_that_is_all_of_its_threads_work_and_leads_to_one_callee_is_not_the_cause() {
    let mut run = Script::default();
    for (rank, role, callee, until) in [(0, "consume", "use", 20 * MS), (1, "produce", "make", 200 * MS)] {
        run.rank(rank).enter(0, "main", Class::Work).enter(0, role, Class::Work).work(callee, 0..until).leave(until);
        run.barrier(until..200 * MS).leave(200 * MS);
    }
    says(&run, &["1. make, called from main > produce"], &["2. "]);
}

/// One thread runs each of three functions for 400 ms, 400 ms and 200 ms. It is in the kernel for 300 ms of the first, which takes
/// the faults, and for all of the last, which is a function of the C library.
fn faulting(page_faults: u64, last: &'static str) -> Script {
    let mut run = Script::recorded_on(2);
    let stack_of = move |timeline: &mut dyn Timeline, name: &str| {
        let object = if name == last { "/lib/libc.so.6" } else { "program" };
        let [main, function] = [StateSpec::new("main", Class::Work), StateSpec::new(name, Class::Work).object(object)];
        let [main, function] = [main, function].map(|spec| timeline.state(&spec));
        let caller = timeline.stack(Stack::EMPTY, main);
        timeline.stack(caller, function)
    };
    for sample in 0..250 {
        run.at(sample * 4 * MS, move |timeline, at| {
            let stack = stack_of(timeline, ["fill", "solve", last][sample as usize / 100]);
            timeline.fact(at, Fact::Sample { stack });
        });
    }
    run.at(1000 * MS, move |timeline, at| {
        for (name, time, page_faults) in [("fill", 300 * MS, page_faults), (last, 200 * MS, 0)] {
            let stack = stack_of(timeline, name);
            timeline.fact(at, Fact::InKernel { stack, time, page_faults });
        }
        timeline.fact(at, Fact::PeakMemory { bytes: 40_960_000 });
        let mut usage = Usage::default();
        (usage.cpu, usage.system, usage.page_faults) = (1000 * MS, 500 * MS, page_faults);
        timeline.fact(at, Fact::Usage(usage));
    });
    run
}

#[test]
fn time_in_the_kernel_has_a_place_and_a_gain() {
    // A tenth of the faults would stay.
    let kept = ["100000 page faults: 100.0% in fill", "frees memory and allocates it again", "450 ms (45.0%) shorter"];
    says(&faulting(100_000, "munmap"), &kept, &[]);
    let without = ["That time is 60.0% in fill", "500 ms (50.0%) shorter"];
    says(&faulting(15_000, "munmap"), &without, &["frees memory"]);
    says(&faulting(100_000, "msync"), &without, &["frees memory"]);
}

#[test]
fn memory_is_said_to_grow_only_if_it_does_so_to_the_end() {
    let with_peaks = |mebibytes: fn(u64) -> u64| {
        let mut run = Script::default();
        run.enter(0, "solve", Class::Work);
        for tenth in 0..=10 {
            run.fact(tenth * 100 * MS, Fact::PeakMemory { bytes: mebibytes(tenth) << 20 });
        }
        run.leave(1000 * MS);
        run
    };
    says(&with_peaks(|tenth| 10 + 40 * tenth), &["keeps growing, by about 400 MiB to 410 MiB: a leak"], &[]);
    says(&with_peaks(|tenth| 10 + 100 * tenth.min(4)), &[], &["growing"]);
    says(&with_peaks(|tenth| 10 + tenth), &[], &["growing"]);
}
