//! Real programs with one planted cause each: is it named first, and is the gain of halving it predicted?

use crate::harness::Bench;
use serde_json::Value;

const RUNS: usize = 5;
const MOST_THREADS: usize = 4;
const MOST_MISSES: f64 = 0.02;
const MOST_ERROR: f64 = 0.05;

/// The programs of `benches/programs/planted`, and their cases. Every cause's name starts with `planted`.
const PLANTED: [(&str, &[&str]); 3] = [
    (
        "openmp",
        &[
            "early",
            "moving",
            "serial",
            "set-up",
            "lock",
            "sleeping",
            "scattered",
            "hiding",
            "short",
            "short-moving",
            "tasks",
        ],
    ),
    ("threads", &["early", "lock", "join", "pipeline", "short"]),
    ("mpi", &["early", "moving", "sleeping", "short", "chain", "halo", "hybrid"]),
];
const BALANCED: [&str; 2] = ["even", "short-even"];

fn record(bench: &Bench, program: &str, case: &str, factor: f64) {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, MOST_THREADS);
    let launcher = match program {
        "mpi" => {
            format!("OMP_WAIT_POLICY=passive mpirun --allow-run-as-root --oversubscribe --bind-to none -n {threads}")
        }
        _ => String::new(),
    };
    bench.output(&format!(
        "OMP_NUM_THREADS={threads} tracemill record -o trace.bin -- env {launcher} ./{program} {case} {factor}"
    ));
}

/// The length of the window, and what halving the cause is predicted to leave of it. MPI's start varies too much to count.
fn lengths(bench: &Bench) -> [f64; 2] {
    let report = bench.output("tracemill explain trace.bin --what-if 'planted*=0.5' --json");
    let tables = &serde_json::from_str::<Value>(&report).unwrap()["tables"];
    let cell = |table: &str, column: &str| tables[table][0][column].as_f64().unwrap();
    let window = cell("efficiency", "end_ns") - cell("efficiency", "begin_ns");
    [window, window - (cell("what_if", "duration_ns") - cell("what_if", "predicted_ns"))]
}

fn first_cause(bench: &Bench) -> Option<String> {
    bench.output("tracemill explain trace.bin").lines().find_map(|line| line.strip_prefix("1. ").map(String::from))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn run(bench: &mut Bench) {
    let mut runs = 0;
    let mut misses = 0;
    let mut false_claims = 0;
    for (program, cases) in PLANTED {
        let compiler = if program == "mpi" { "mpicc" } else { "cc" };
        let source = format!("{}/benches/programs/planted/{program}.c", env!("CARGO_MANIFEST_DIR"));
        bench.output(&format!("{compiler} -O2 -g -fopenmp -o {program} {source}"));
        for case in cases {
            let mut predicted = Vec::new();
            let mut real = Vec::new();
            for _ in 0..RUNS {
                record(bench, program, case, 1.0);
                let first = first_cause(bench);
                runs += 1;
                if !first.as_ref().is_some_and(|first| first.starts_with("planted")) {
                    misses += 1;
                    println!("  {program} {case}: the first cause is {}", first.as_deref().unwrap_or("missing"));
                }
                predicted.push(lengths(bench)[1]);
                record(bench, program, case, 0.5);
                real.push(lengths(bench)[0]);
            }
            let error = (median(predicted) / median(real) - 1.0).abs();
            bench.at_most(&format!("{program} {case}, error of the predicted length"), error, MOST_ERROR);
        }
        for case in BALANCED.iter().cycle().take(BALANCED.len() * RUNS) {
            record(bench, program, case, 1.0);
            if let Some(first) = first_cause(bench) {
                false_claims += 1;
                println!("  {program} {case}: a cause is claimed, {first}");
            }
        }
    }
    bench.at_most(
        &format!("share of {runs} runs whose cause is not first"),
        f64::from(misses) / f64::from(runs),
        MOST_MISSES,
    );
    bench.at_most("balanced runs with a cause", false_claims.into(), 0.0);
}
