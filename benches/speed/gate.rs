//! `compare` as a gate in CI: does it pass a program against itself, and catch one that is a fifth slower?

use crate::harness::Bench;

const TRIALS: u32 = 20;
const RUNS: usize = 5;
/// In the case `early`, the function `planted` is a third of the run. This makes the run 20% longer.
const SLOWER: f64 = 1.6;

fn fails(bench: &Bench, side: &str) -> bool {
    let status = bench.output(&format!("tracemill compare old-* --to {side}-* --fail-above 10% >/dev/null; echo $?"));
    assert!(["0", "3"].contains(&status.trim()), "compare ended with status {status}");
    status.trim() == "3"
}

pub fn trials(bench: &mut Bench) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs/planted/openmp.c");
    bench.output(&format!("cc -O2 -g -fopenmp -o program {source}"));
    let mut false_alarms = 0;
    let mut caught = 0;
    for _ in 0..TRIALS {
        for run in 0..RUNS {
            for (side, factor) in [("old", 1.0), ("same", 1.0), ("slower", SLOWER)] {
                bench.output(&format!(
                    "OMP_NUM_THREADS=2 tracemill record -o {side}-{run}.bin -- ./program early {factor}"
                ));
            }
        }
        false_alarms += u32::from(fails(bench, "same"));
        caught += u32::from(fails(bench, "slower"));
    }
    bench.at_most(&format!("false alarms in {TRIALS} trials"), false_alarms.into(), 1.0);
    bench.at_most(&format!("slowdowns missed in {TRIALS} trials"), (TRIALS - caught).into(), 1.0);
}
