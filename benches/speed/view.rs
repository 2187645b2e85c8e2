//! `tracemill view` on 50 million events: the index, and how long a browser waits for each view.

use crate::harness::Bench;
use crate::{mpi, openmp};

fn check_views(bench: &mut Bench, trace: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/time_views.js");
    let printed = bench.output(&format!("node {script} {trace}"));
    let figures: serde_json::Value = serde_json::from_str(&printed).unwrap();
    println!("  {figures}");
    bench.at_most("the slowest view, ms", figures["slowestMs"].as_f64().unwrap(), 200.0);
}

pub fn length(bench: &mut Bench) {
    openmp::generate(bench, "trace.bin", 50_000_000);
    check_views(bench, "trace.bin");
}

pub fn width(bench: &mut Bench) {
    mpi::generate(bench, "run", 256, 50_000_000 / 256 / mpi::EVENTS_IN_STEP);
    check_views(bench, "run");
}
