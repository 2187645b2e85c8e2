//! `explain` against `--stats`, against itself on a longer run, and on wider barriers.

use crate::codes::*;
use crate::harness::Bench;
use crate::{mpi, openmp};

pub fn speed(bench: &mut Bench) {
    openmp::generate(bench, "short.bin", 500_000);
    openmp::generate(bench, "long.bin", 5_000_000);
    mpi::generate(bench, "ranks", 4, 2_000_000 / 4 / mpi::EVENTS_IN_STEP);
    let [short, long, stats, ranks, ranks_stats] = bench.in_turns(
        5,
        [
            "tracemill explain short.bin",
            "tracemill explain long.bin",
            "tracemill convert long.bin --stats",
            "tracemill explain ranks",
            "tracemill convert ranks --stats",
        ],
    );
    bench.at_most("explain against --stats, OpenMP", long.seconds / stats.seconds, 4.0);
    bench.at_most("explain against --stats, MPI", ranks.seconds / ranks_stats.seconds, 4.0);
    bench.at_most("time at 10 times the events", long.seconds / short.seconds, 12.0);
    bench.at_most("memory at 10 times the events", long.mebibytes / short.mebibytes, 1.1);
}

pub fn barriers(bench: &mut Bench) {
    const ARRIVALS: u64 = 1 << 21;
    let lines = [64, 4096].map(|ranks| {
        for rank in 0..ranks {
            let mut trace = bench.fxt(&format!("{ranks}/{rank}.bin"));
            let mut random = fastrand::Rng::with_seed(rank);
            trace.event(0, 1, MPI_INIT, &[rank, ranks, u64::MAX, u64::MAX, 0]).event(
                0,
                1,
                MPI_PREDEFINED_COMMUNICATORS,
                &[1, 2],
            );
            for start in (0..ARRIVALS / ranks).map(|barrier| barrier * 1_000_000) {
                trace.event(start + random.u64(1..900_000), 1, MPI_BARRIER_BEGIN, &[1, rank, ranks]);
                trace.event(start + random.u64(900_000..910_000), 1, MPI_BARRIER_END, &[1, rank, ranks]);
            }
            trace.close();
        }
        format!("tracemill explain {ranks} --strict")
    });
    let [narrow, wide] = bench.in_turns(3, lines);
    bench.at_most("an event at barriers of 4,096 against 64", wide.seconds / narrow.seconds, 2.0);
}
