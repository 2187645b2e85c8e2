//! Times tracemill beside its peers, and checks the ratios and the memory against their targets.
//!
//! `cargo bench` runs every case; `cargo bench -- openmp mpi` those whose names have these words.

mod budget;
#[path = "../../tests/cli/support/codes.rs"]
mod codes;
mod explain;
mod floor;
mod formats;
#[path = "../../tests/cli/support/fxt.rs"]
mod fxt;
mod gate;
mod gpu;
mod growth;
mod harness;
mod html;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/kineto.rs"]
mod kineto;
mod many_files;
mod modules;
mod mpi;
mod openmp;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/otf2.rs"]
mod otf2;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/paraver.rs"]
mod paraver;
mod planted;
#[path = "../../tests/cli/support/protobuf.rs"]
mod protobuf;
mod readers;
mod real;
mod recording;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/rocpd.rs"]
mod rocpd;
mod runtimes;
mod sampling;
mod view;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/xplane.rs"]
mod xplane;

use harness::Bench;
use std::process::ExitCode;

type Case = (&'static str, fn(&mut Bench));

const ONLY_BY_NAME: &str = "billion";

const CASES: &[Case] = &[
    ("floor-mpi", floor::mpi),
    ("floor-openmp", floor::openmp),
    ("chatty", floor::chatty),
    ("openmp-formats", openmp::formats),
    ("long-trace", openmp::memory),
    ("modules", modules::speed),
    ("plugin-formats", modules::formats),
    ("mpi", mpi::length),
    ("mpi-otf2", mpi::in_otf2),
    ("cores", mpi::cores),
    ("serial-share", mpi::serial_share),
    ("many-ranks", mpi::width),
    ("widest", mpi::widest),
    (ONLY_BY_NAME, mpi::longest),
    ("pending-requests", many_files::pending_requests),
    ("few-handles", many_files::few_handles),
    ("explain", explain::speed),
    ("barriers", explain::barriers),
    ("growth-recursion", growth::recursion),
    ("growth-messages", growth::open_messages),
    ("growth-waits", growth::waits),
    ("scoreboard-planted", planted::run),
    ("scoreboard-real", real::run),
    ("scoreboard-runtimes", runtimes::scoreboard),
    ("gate", gate::trials),
    ("gpu-hta", gpu::against_hta),
    ("gpu-cores", gpu::cores),
    ("gpu-large", gpu::large_profile),
    ("html-long", html::length),
    ("html-wide", html::width),
    ("view-long", view::length),
    ("view-wide", view::width),
    ("formats", formats::speed),
    ("readers", readers::speed),
    ("large-inputs", readers::memory),
    ("device-statistics", recording::statistics),
    ("record-critical", recording::openmp),
    ("record-mpi-call", recording::mpi_call),
    ("record-lammps", recording::lammps),
    ("record-free-lock", recording::free_lock),
    ("record-quick-calls", recording::quick_calls),
    ("record-pipeline", recording::pipeline),
    ("record-make", recording::make),
    ("record-rates", budget::rates),
    ("record-waitany", budget::wait_any),
    ("record-short-threads", budget::short_threads),
    ("record-samples", sampling::cost),
    ("record-python", runtimes::cost),
    ("record-py-spy", runtimes::against_py_spy),
    ("record-perf", sampling::against_perf),
    ("record-kernels", recording::opencl),
    ("record-annotation", recording::annotation),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut missed = 0;
    let is_wanted =
        |name: &str| wanted.iter().any(|word| name.contains(word)) || (wanted.is_empty() && name != ONLY_BY_NAME);
    for (name, case) in CASES.iter().filter(|case| is_wanted(case.0)) {
        println!("\n{name}");
        let mut bench = Bench::new();
        case(&mut bench);
        missed += bench.missed;
    }
    println!("\n{missed} targets missed");
    ExitCode::from(u8::from(missed > 0))
}
