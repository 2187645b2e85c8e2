//! PyTorch profiles: a real one beside Holistic Trace Analysis, and a large one.

use crate::harness::{Bench, SHARED};
use crate::kineto::Job;
use std::fs::File;
use std::io::{BufWriter, Write};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn copy_nanogpt(bench: &Bench) {
    bench.output(&format!("mkdir run && cp '{SHARED}'/corpus/chrome/public-nanogpt-8-ranks/*.gz run"));
}

pub fn cores(bench: &mut Bench) {
    copy_nanogpt(bench);
    let [one, two] = bench.in_turns(9, ["tracemill explain run -j 1", "tracemill explain run -j 2"]);
    bench.at_most("time on 2 cores against 1", two.seconds / one.seconds, 0.6);
}

pub fn against_hta(bench: &mut Bench) {
    copy_nanogpt(bench);
    let peer = format!("python3 '{REPOSITORY}/benches/programs/run_hta.py' run");
    let [own, hta] = bench.in_turns(3, ["tracemill explain run", &peer]);
    println!("  CPU time: {:.2} s against {:.2} s", own.cpu_seconds, hta.cpu_seconds);
    bench.at_most("CPU time of explain against HTA", own.cpu_seconds / hta.cpu_seconds, 0.1);
}

pub fn large_profile(bench: &mut Bench) {
    let job = Job { ranks: 1, steps: 0..4700, kernels_in_step: 1000, ..Job::default() };
    let mut out = BufWriter::new(File::create(bench.path("trace.json")).unwrap());
    job.write(0, &mut out);
    out.flush().unwrap();
    let bytes = out.get_ref().metadata().unwrap().len();
    assert!(bytes >= 2_000_000_000, "{bytes}");
    println!("  {:.2} GB", bytes as f64 / 1e9);
    for job in ["explain", "convert -t perfetto"] {
        let cost = bench.once(&format!("tracemill {job} trace.json --strict"));
        bench.at_most(&format!("{job}, MiB"), cost.mebibytes, 256.0);
    }
}
