//! Runs that could take a file for each request, or more handles than a process has.

use crate::codes::*;
use crate::harness::Bench;

const WORLD: u64 = 0x1000;
const THREAD: u64 = 7;

/// Writes the folder `name`, with a file for each rank. `events` adds what follows `MPI_Init`.
fn generate(bench: &Bench, name: &str, ranks: u64, events: impl Fn(u64, &mut dyn FnMut(u64, &[u64]))) {
    for rank in 0..ranks {
        let mut trace = bench.fxt(&format!("{name}/{rank}.bin"));
        let mut time = 0;
        let mut event = |code: u64, params: &[u64]| {
            time += 100;
            trace.event(time, THREAD, code, params);
        };
        event(MPI_INIT, &[rank, ranks, u64::MAX, u64::MAX, 0]);
        event(MPI_PREDEFINED_COMMUNICATORS, &[WORLD, WORLD + 1]);
        events(rank, &mut event);
        trace.close();
    }
}

/// `line` is run on the folders `small` and `large`.
fn check_growth(bench: &mut Bench, line: &str) {
    let [small, large] = bench.in_turns(5, ["small", "large"].map(|name| line.replace("RUN", name)));
    bench.at_most("ten times the input, time", large.seconds / small.seconds, 12.0);
    bench.at_most("ten times the input, MiB", large.mebibytes, 64.0);
}

/// Every request is pending until one `MPI_Waitall`.
pub fn pending_requests(bench: &mut Bench) {
    for (name, count) in [("small", 2000), ("large", 20_000)] {
        generate(bench, name, 2, |rank, event| {
            let post = if rank == 0 { MPI_ISEND } else { MPI_IRECV };
            (0..count).for_each(|request| event(post, &[8, 1 - rank, request, request, WORLD]));
            for code in [MPI_WAITALL_BEGIN, MPI_WAITALL_END] {
                event(code, &[count]);
                (0..count).for_each(|request| event(MPI_FOLLOW_UP, &[request]));
            }
        });
    }
    check_growth(bench, "tracemill convert RUN --strict -o out.otf2");
    bench.at_most("files of events and definitions", bench.path("out").read_dir().unwrap().count() as f64, 4.0);
}

pub fn few_handles(bench: &mut Bench) {
    for (name, ranks) in [("small", 40), ("large", 400)] {
        generate(bench, name, ranks, |rank, event| {
            for code in [MPI_BARRIER_BEGIN, MPI_BARRIER_END].repeat(500) {
                event(code, &[WORLD, rank, ranks]);
            }
        });
    }
    check_growth(bench, "ulimit -n 128; tracemill convert RUN --strict -o out.otf2");
}
