//! The scoreboard's programs with one planted cause each: is it named first, and is the gain of halving it predicted?

use crate::harness::{Bench, is_chosen};
use serde_json::Value;

const RUNS: usize = 5;
const MOST_THREADS: usize = 4;
const MOST_MISSES: f64 = 0.02;
const MOST_ERROR: f64 = 0.05;

/// Some programs of `benches/programs/planted`. Every cause's name starts with `planted`.
struct Family {
    name: &'static str,
    /// Shell lines. The first has `$SOURCES`; the second `$CASE`, `$FACTOR` and `$OMP_NUM_THREADS`.
    build: &'static str,
    run: &'static str,
    planted: &'static str,
    balanced: &'static str,
}

const PROGRAM: &str = "./program $CASE $FACTOR";
const PROCESSES: &str = "cc -O2 -g -o processes $SOURCES/processes.c && cp $SOURCES/steps.mk .";

const FAMILIES: &[Family] = &[
    Family {
        name: "openmp",
        build: "cc -O2 -g -fopenmp -o program $SOURCES/openmp.c",
        run: PROGRAM,
        planted: "early moving serial set-up lock sleeping scattered hiding short short-moving tasks",
        balanced: "even short-even",
    },
    Family {
        name: "threads",
        build: "cc -O2 -g -pthread -o program $SOURCES/threads.c",
        run: PROGRAM,
        planted: "early lock join pipeline short",
        balanced: "even short-even",
    },
    Family {
        name: "mpi",
        build: "mpicc -O2 -g -fopenmp -o program $SOURCES/mpi.c",
        run: "env OMP_WAIT_POLICY=passive mpirun --allow-run-as-root --oversubscribe --bind-to none -n $OMP_NUM_THREADS \
              ./program $CASE $FACTOR",
        planted: "early moving sleeping short chain halo hybrid",
        balanced: "even short-even",
    },
    Family {
        name: "c++20",
        build: "c++ -std=c++20 -O2 -g -pthread -o program $SOURCES/futexes.cpp",
        run: PROGRAM,
        planted: "early sleeping futures latch semaphore",
        balanced: "even even-futures",
    },
    Family {
        name: "rust",
        build: "rustc --edition 2024 -O -g -o program $SOURCES/locks.rs",
        run: PROGRAM,
        planted: "barrier mutex channel",
        balanced: "even even-scopes",
    },
    Family {
        name: "tbb",
        build: "c++ -O2 -g -o program $SOURCES/tbb.cpp -ltbb",
        run: PROGRAM,
        planted: "item serial",
        balanced: "even",
    },
    Family {
        name: "spinning",
        build: "cc -O2 -g -pthread -o program $SOURCES/spinning.c",
        run: PROGRAM,
        planted: "early moving serial",
        balanced: "even",
    },
    Family {
        name: "forks",
        build: PROCESSES,
        run: "./processes $CASE $FACTOR",
        planted: "early serial waves",
        balanced: "even even-waves",
    },
    Family {
        name: "pipeline",
        build: PROCESSES,
        run: "sh -c './processes first-${CASE%,*}-stage $FACTOR | ./processes ${CASE#*,}-stage $FACTOR >/dev/null'",
        planted: "slow,plain plain,slow",
        balanced: "plain,plain",
    },
    Family {
        name: "make",
        build: PROCESSES,
        run: "make -s -f steps.mk -j $OMP_NUM_THREADS $CASE",
        planted: "long link",
        balanced: "even",
    },
];

fn record(bench: &Bench, family: &Family, case: &str, factor: f64) {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, MOST_THREADS);
    let variables = format!("OMP_NUM_THREADS={threads} CASE={case} FACTOR={factor}");
    bench.output(&format!("export {variables}; tracemill record -o trace.bin -- {}", family.run));
}

/// The length of the window, and what halving the cause is predicted to leave of it. MPI's start varies too much to count.
fn lengths(bench: &Bench) -> [f64; 2] {
    let report = bench.output("tracemill explain trace.bin --what-if '*planted*=0.5' --json");
    let tables = &serde_json::from_str::<Value>(&report).unwrap()["tables"];
    let cell = |table: &str, column: &str| tables[table][0][column].as_f64().unwrap();
    let window = cell("efficiency", "end_ns") - cell("efficiency", "begin_ns");
    [window, window - (cell("what_if", "duration_ns") - cell("what_if", "predicted_ns"))]
}

fn first_cause(bench: &Bench) -> Option<String> {
    bench.output("tracemill explain trace.bin").lines().find_map(|line| line.strip_prefix("1. ").map(String::from))
}

/// Rust's names begin with their crate's.
fn is_planted(heading: &str) -> bool {
    heading.trim_start_matches("locks::").starts_with("planted")
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[derive(Default)]
struct Score {
    planted_runs: u32,
    misses: u32,
    balanced_runs: u32,
    false_claims: u32,
}

fn try_planted(bench: &mut Bench, family: &Family, case: &str, score: &mut Score) {
    let mut predicted = Vec::new();
    let mut real = Vec::new();
    for _ in 0..RUNS {
        record(bench, family, case, 1.0);
        let first = first_cause(bench);
        score.planted_runs += 1;
        if !first.as_deref().is_some_and(is_planted) {
            score.misses += 1;
            println!("  {} {case}: the first cause is {}", family.name, first.as_deref().unwrap_or("missing"));
        }
        predicted.push(lengths(bench)[1]);
        record(bench, family, case, 0.5);
        real.push(lengths(bench)[0]);
    }
    let error = (median(predicted) / median(real) - 1.0).abs();
    bench.at_most(&format!("{} {case}, error of the predicted length", family.name), error, MOST_ERROR);
}

fn try_balanced(bench: &Bench, family: &Family, case: &str, score: &mut Score) {
    for _ in 0..RUNS {
        record(bench, family, case, 1.0);
        score.balanced_runs += 1;
        if let Some(first) = first_cause(bench) {
            score.false_claims += 1;
            println!("  {} {case}: a cause is claimed, {first}", family.name);
        }
    }
}

pub fn run(bench: &mut Bench) {
    let mut score = Score::default();
    for family in FAMILIES.iter().filter(|family| is_chosen(family.name)) {
        bench.output(&format!("SOURCES={}/benches/programs/planted; {}", env!("CARGO_MANIFEST_DIR"), family.build));
        family.planted.split(' ').for_each(|case| try_planted(bench, family, case, &mut score));
        family.balanced.split(' ').for_each(|case| try_balanced(bench, family, case, &mut score));
    }
    let missed = f64::from(score.misses) / f64::from(score.planted_runs);
    bench.at_most(&format!("share of {} runs whose cause is not first", score.planted_runs), missed, MOST_MISSES);
    bench.at_most(
        &format!("of {} balanced runs, those with a cause", score.balanced_runs),
        score.false_claims.into(),
        0.0,
    );
}
