//! EZTrace's MPI events: ranks pass messages round a ring and meet in a reduction. Each rank's
//! clock is shifted, so every run needs its clocks repaired.

use crate::codes::*;
use crate::harness::Bench;

const WORLD: u64 = 0x77;
pub const EVENTS_IN_STEP: u64 = 9;

/// Rank 0 first sends a message that is never received.
pub fn generate(bench: &Bench, folder: &str, ranks: u64, steps: u64) {
    for rank in 0..ranks {
        let mut trace = bench.fxt(&format!("{folder}/{rank}.bin"));
        let mut random = fastrand::Rng::with_seed(rank);
        let origin = random.u64(1 << 30..1 << 40);
        let previous = (rank + ranks - 1) % ranks;
        let next = (rank + 1) % ranks;
        let mut event = |time: u64, code: u64, params: &[u64]| _ = trace.event(origin + time, 1, code, params);
        event(0, MPI_INIT, &[rank, ranks, u64::MAX, u64::MAX, 0]);
        event(1, MPI_PREDEFINED_COMMUNICATORS, &[WORLD, WORLD + 1]);
        if rank == 0 {
            event(2, MPI_SEND_BEGIN, &[8, next, 99, WORLD]);
            event(3, MPI_SEND_END, &[next, 99, WORLD]);
        }
        for start in (1..=steps).map(|step| step * 100_000) {
            let mut after = |least: u64| start + least + random.u64(0..5_000);
            event(after(0), MPI_IRECV, &[4096, previous, 1, 0xa0, WORLD]);
            event(after(10_000), MPI_SEND_BEGIN, &[4096, next, 1, WORLD]);
            event(after(15_000), MPI_SEND_END, &[next, 1, WORLD]);
            event(after(20_000), MPI_WAIT_BEGIN, &[0xa0]);
            event(after(25_000), MPI_WAIT_END, &[0xa0]);
            event(after(30_000), MPI_IPROBE_FOUND_NOTHING, &[previous, 2]);
            event(after(40_000), MALLOC, &[0, 0]);
            event(after(60_000), MPI_ALLREDUCE_BEGIN, &[WORLD, ranks, rank]);
            event(after(70_000), collective_end(MPI_ALLREDUCE_BEGIN), &[WORLD, ranks, rank]);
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
    for (job, short, long, target) in [("Paje", short_paje, long_paje, 0.2), ("--stats", short_stats, long_stats, 0.12)]
    {
        bench.at_most(&format!("{job}, 10 million events against 1 million"), long.seconds / short.seconds, 12.0);
        bench.at_most(&format!("{job} against fxt_print"), long.seconds / peer.seconds, target);
        bench.at_most(&format!("{job}, MiB"), long.mebibytes, 64.0);
    }
}

pub fn in_otf2(bench: &mut Bench) {
    generate(bench, "run", 8, 5_000_000 / 8 / EVENTS_IN_STEP);
    bench.output("tracemill convert run -o trace.otf2");
    let [peer, stats] = bench.in_turns(5, ["otf2-print --silent trace.otf2", "tracemill convert trace.otf2 --stats"]);
    bench.at_most("--stats against otf2-print --silent", stats.seconds / peer.seconds, 0.5);
}

pub fn width(bench: &mut Bench) {
    generate(bench, "run", 4096, 100);
    let cost = bench.once("ulimit -n 1024; tracemill convert run -o out.trace --stats");
    bench.at_most("4,096 ranks, MiB", cost.mebibytes, 512.0);
}

pub fn cores(bench: &mut Bench) {
    generate(bench, "run", 32, 10_000_000 / 32 / EVENTS_IN_STEP);
    for job in ["--stats", "-o out.otf2", "-o out.pftrace", "-o out.trace", "-o out.csv"] {
        let [one, two] = bench.in_turns(3, [1, 2].map(|cores| format!("tracemill convert run {job} -j {cores}")));
        bench.at_most(&format!("{job}, time on 2 cores against 1"), two.seconds / one.seconds, 1.0 / 1.7);
    }
}

/// tracemill samples itself on one core. All that it would share out among more is under `on_threads`.
pub fn serial_share(bench: &mut Bench) {
    /// By Amdahl's law, this allows 10 times the speed on 16 cores.
    const MOST: f64 = 0.04;
    generate(bench, "run", 32, 10_000_000 / 32 / EVENTS_IN_STEP);
    for job in ["--stats", "-o out.otf2", "-o out.parquet", "-o out.pftrace"] {
        bench.output(&format!("tracemill record -o own.bin -- tracemill convert run {job} -j 1"));
        let report = bench.output("tracemill convert own.bin --stats=functions --json");
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let time_under = |name: &str| {
            let rows = report["tables"]["functions"].as_array().unwrap().iter();
            let named = rows.filter(|row| row["function"].as_str().unwrap().contains(name));
            named.map(|row| row["total_ns"].as_f64().unwrap()).fold(0.0, f64::max)
        };
        let serial = 1.0 - time_under("on_threads") / time_under("main");
        bench.at_most(&format!("{job}, serial share of the work"), serial, MOST);
    }
}

/// The same number of events, from 4 ranks and from 65,536.
pub fn widest(bench: &mut Bench) {
    const STEPS: u64 = 100;
    generate(bench, "narrow", 4, STEPS * 65_536 / 4);
    generate(bench, "wide", 65_536, STEPS);
    for job in ["--stats", "-o out.pftrace"] {
        let lines = ["narrow", "wide"].map(|run| format!("ulimit -n 1024; tracemill convert {run} {job}"));
        let [narrow, wide] = bench.in_turns(1, lines);
        bench.at_most(&format!("{job}, an event of 65,536 ranks against 4"), wide.seconds / narrow.seconds, 2.0);
        bench.at_most(&format!("{job}, MiB"), wide.mebibytes, 2048.0);
    }
}

/// It needs 75 GB in `TMPDIR`.
pub fn longest(bench: &mut Bench) {
    generate(bench, "short", 4, 10_000_000 / 4 / EVENTS_IN_STEP);
    generate(bench, "long", 4, 1_000_000_000 / 4 / EVENTS_IN_STEP);
    let [short, long] = bench.in_turns(1, ["short", "long"].map(|run| format!("tracemill convert {run} -o -")));
    bench.at_most("an event of a billion against 10 million", long.seconds / short.seconds / 100.0, 2.0);
    bench.at_most("a billion events, MiB", long.mebibytes, 64.0);
}
