//! What recording costs programs that do something small very often.

use crate::harness::Bench;
use crate::recording::{compile, shell};

fn size_of_recording(bench: &Bench) -> f64 {
    bench.path("out.bin").metadata().unwrap().len() as f64
}

fn test_program(name: &str) -> String {
    format!("'{}/tests/programs/{name}.c'", env!("CARGO_MANIFEST_DIR"))
}

/// Two threads that fight for a section settle into one of several rhythms, so the median counts, and not the best.
pub fn rates(bench: &mut Bench) {
    const SECONDS: f64 = 0.5;
    compile(bench, "rates", "-fopenmp");
    for construct in ["lock", "critical"] {
        let mut costs = [Vec::new(), Vec::new()];
        for _ in 0..9 {
            for (tool, costs) in ["", "\"$TRACEMILL\" record -o out.bin --"].iter().zip(&mut costs) {
                costs.push(shell(bench, &format!("{tool} ./rates {construct}")).trim().parse::<f64>().unwrap());
            }
        }
        let [plain, recorded] = costs.map(|mut costs| {
            costs.sort_by(f64::total_cmp);
            costs[costs.len() / 2]
        });
        println!("  a {construct} takes {plain:.1} ns, and {recorded:.1} ns when recorded");
        bench.at_most(&format!("time of a {construct} when recorded"), recorded / plain, 3.0);
        bench.at_most("MB of recording a second", size_of_recording(bench) / 1e6 / SECONDS, 50.0);
    }
}

pub fn wait_any(bench: &mut Bench) {
    shell(bench, &format!("mpicc -O2 {} -o requests", test_program("mpi_requests")));
    let [few, many] = [3000, 20_000].map(|requests| {
        let program = format!("mpirun --allow-run-as-root -n 1 ./requests waitany {requests}");
        shell(bench, &format!("\"$TRACEMILL\" record -o out.bin -- {program}"));
        size_of_recording(bench) / f64::from(requests)
    });
    println!("  a request takes {few:.0} bytes among 3,000, and {many:.0} among 20,000");
    bench.at_most("bytes for a request among 20,000, against 3,000", many / few, 1.25);
}

pub fn short_threads(bench: &mut Bench) {
    const THREADS: f64 = 10_000.0;
    shell(bench, &format!("cc -O2 -pthread {} -o threads", test_program("confined")));
    let lines = ["", "tracemill record -o out.bin --"].map(|tool| format!("{tool} ./threads short_threads {THREADS}"));
    let [plain, recorded] = bench.in_turns(7, lines);
    bench.at_most("microseconds added to a thread", (recorded.seconds - plain.seconds) * 1e6 / THREADS, 80.0);
    bench.at_most("bytes for a thread", size_of_recording(bench) / THREADS, 500.0);
}
