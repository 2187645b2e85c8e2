//! Against `../shared/tools/floor.rs`, which gets the same sums with the least work that could, and against a run's own length.

use crate::harness::{Bench, SHARED};
use crate::openmp;

const ROUNDS: usize = 7;

/// The targets are for `--stats`, Paje and `explain`.
fn against_floor(bench: &mut Bench, run: &str, files: &str, targets: [f64; 3]) {
    bench.output(&format!("rustc -O --edition 2021 -A warnings '{SHARED}/tools/floor.rs' -o floor"));
    let [floor_sums, stats, explain, floor_lines, paje] = bench.in_turns(
        ROUNDS,
        [
            format!("./floor - {files}"),
            format!("tracemill convert {run} --stats"),
            format!("tracemill explain {run}"),
            format!("./floor out.trace {files}"),
            format!("tracemill convert {run} -o out.trace"),
        ],
    );
    let peer = bench.once(&format!("for file in {files}; do fxt_print -f $file; done"));
    let jobs = [("--stats", stats, floor_sums), ("Paje", paje, floor_lines), ("explain", explain, floor_sums)];
    for ((job, ours, floor), target) in jobs.into_iter().zip(targets) {
        println!("  {job} against fxt_print: {:.3}", ours.seconds / peer.seconds);
        bench.at_most(&format!("{job} against the floor"), ours.seconds / floor.seconds, target);
        bench.at_most(&format!("{job}, MiB"), ours.mebibytes, 64.0);
    }
}

pub fn mpi(bench: &mut Bench) {
    // The generator takes the header of its files from the corpus, by a relative path.
    bench.output(&format!(
        "cc -O2 '{SHARED}/tools/gen.c' -o gen && here=$PWD && cd '{SHARED}' && $here/gen nodes 100000 $here/run"
    ));
    against_floor(bench, "run", "run/*", [4.0, 2.5, 16.0]);
}

pub fn openmp(bench: &mut Bench) {
    openmp::generate(bench, "trace.bin", 5_000_000);
    against_floor(bench, "trace.bin", "trace.bin", [1.5, 1.4, 7.0]);
}

/// Two ranks that do nothing but call MPI.
pub fn chatty(bench: &mut Bench) {
    const STEPS: u64 = 200_000;
    const CALLS: f64 = (2 * 6 * STEPS) as f64;
    bench.output(&format!("mpicc -O2 -g '{SHARED}/faults/programs/chatty.c' -o chatty"));
    let length_of_run = || {
        bench.output(&format!("tracemill record -o run.bin -- mpirun --allow-run-as-root -n 2 ./chatty {STEPS}"));
        let report: serde_json::Value =
            serde_json::from_str(&bench.output("tracemill convert run.bin --stats=run --json")).unwrap();
        report["tables"]["run"][0]["duration_ns"].as_f64().unwrap() / 1e9
    };
    let mut lengths = [(); 3].map(|()| length_of_run());
    lengths.sort_by(f64::total_cmp);
    println!("  the recorded run takes {:.2} s", lengths[1]);
    let [stats, explain] = bench.in_turns(3, ["tracemill convert run.bin --stats", "tracemill explain run.bin"]);
    let bytes = std::fs::metadata(bench.path("run.bin")).unwrap().len();
    bench.at_most("bytes for an MPI call", bytes as f64 / CALLS, 16.0);
    bench.at_most("--stats against the run's length", stats.seconds / lengths[1], 0.5);
    bench.at_most("explain against the run's length", explain.seconds / lengths[1], 1.2);
}
