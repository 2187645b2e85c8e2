//! EZTrace's MPI events: ranks pass messages round a ring and meet in a reduction. Each rank's
//! clock is shifted, so every run needs its clocks repaired.

use crate::harness::Bench;

const WORLD: u64 = 0x77;
pub const EVENTS_IN_STEP: u64 = 9;

/// Rank 0 first sends a message that is never received.
pub fn generate(bench: &Bench, folder: &str, ranks: u64, steps: u64) {
    for rank in 0..ranks {
        let mut trace = bench.fxt(&format!("{folder}/{rank}.bin"));
        let mut random = fastrand::Rng::with_seed(rank);
        let (origin, previous, next) = (random.u64(1 << 30..1 << 40), (rank + ranks - 1) % ranks, (rank + 1) % ranks);
        let mut event = |time: u64, code: u64, params: &[u64]| _ = trace.event(origin + time, 1, code, params);
        event(0, 0x40010, &[rank, ranks, u64::MAX, u64::MAX, 0]);
        event(1, 0x40011, &[WORLD, WORLD + 1]);
        if rank == 0 {
            event(2, 0x40001, &[8, next, 99, WORLD]);
            event(3, 0x40002, &[next, 99, WORLD]);
        }
        for start in (1..=steps).map(|step| step * 100_000) {
            let mut after = |least: u64| start + least + random.u64(0..5_000);
            event(after(0), 0x41005, &[4096, previous, 1, 0xa0, WORLD]);
            event(after(10_000), 0x40001, &[4096, next, 1, WORLD]);
            event(after(15_000), 0x40002, &[next, 1, WORLD]);
            event(after(20_000), 0x42001, &[0xa0]);
            event(after(25_000), 0x42002, &[0xa0]);
            event(after(30_000), 0x42007, &[previous, 2]);
            event(after(40_000), 0x50001, &[0, 0]);
            event(after(60_000), 0x4300b, &[WORLD, ranks, rank]);
            event(after(70_000), 0x4301b, &[WORLD, ranks, rank]);
        }
        trace.close();
    }
}

pub fn length(bench: &mut Bench) {
    generate(bench, "short", 4, 1_000_000 / 4 / EVENTS_IN_STEP);
    generate(bench, "long", 4, 10_000_000 / 4 / EVENTS_IN_STEP);
    let [peer, short_paje, long_paje, short_stats, long_stats] = bench.in_turns(
        3,
        [
            "for file in long/*; do fxt_print -f $file; done",
            "tracemill convert short -o out.trace",
            "tracemill convert long -o out.trace",
            "tracemill convert short --stats",
            "tracemill convert long --stats",
        ],
    );
    for (job, short, long) in [("Paje", short_paje, long_paje), ("--stats", short_stats, long_stats)] {
        bench.at_most(&format!("{job}, 10 million events against 1 million"), long.seconds / short.seconds, 12.0);
        bench.at_most(&format!("{job} against fxt_print"), long.seconds / peer.seconds, 0.5);
        bench.at_most(&format!("{job}, MiB"), long.mebibytes, 64.0);
    }
}

pub fn width(bench: &mut Bench) {
    generate(bench, "run", 4096, 100);
    let cost = bench.once("ulimit -n 1024; tracemill convert run -o out.trace --stats");
    bench.at_most("4,096 ranks, MiB", cost.mebibytes, 512.0);
}
