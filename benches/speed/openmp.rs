//! EZTrace's OpenMP events: four threads, and a critical section in each region.

use crate::codes::*;
use crate::harness::Bench;

const EVENTS_IN_REGION: u64 = 22;

/// Neighbours of different threads are sometimes swapped, as they are in FxT's shared buffer.
pub fn generate(bench: &Bench, name: &str, events: u64) {
    let mut trace = bench.fxt(name);
    let mut random = fastrand::Rng::with_seed(1);
    let tid = |thread: u64| 0x7f00_0000_0000 + thread * 0x80_1000;
    let mut time = 1_000_000_000;
    for thread in 0..4 {
        trace.event(time, tid(thread), 0x1, &[]);
    }
    for region in 0..events / EVENTS_IN_REGION {
        let mut steps = vec![(0, OMP_REGION_START, vec![0x40_1000 + region % 7 * 0x40, 0, 0, region])];
        steps.extend((0..4).map(|thread| (thread, OMP_MEMBER_ENTERS, vec![region, thread, 4])));
        steps.extend((0..4).map(|thread| (thread, OMP_CRITICAL_WAIT, vec![])));
        for thread in 0..4 {
            steps.extend([
                (thread, OMP_CRITICAL_ENTER, vec![]),
                (thread, OMP_CRITICAL_LEAVE, vec![]),
                (thread, OMP_MEMBER_FINISHES, vec![thread]),
            ]);
        }
        steps.push((0, OMP_REGION_END, vec![]));
        let mut timed = Vec::from_iter(steps.into_iter().map(|step| {
            time += random.u64(200..3000);
            (time, step)
        }));
        for index in (1..timed.len() - 1).step_by(2) {
            if timed[index].1.0 != timed[index + 1].1.0 && random.u8(0..4) == 0 {
                timed.swap(index, index + 1);
            }
        }
        for (time, (thread, code, params)) in timed {
            trace.event(time, tid(thread), code, &params);
        }
    }
    trace.close();
}

pub fn formats(bench: &mut Bench) {
    generate(bench, "trace.bin", 5_000_000);
    let [peer, perfetto, otf2] = bench.in_turns(
        5,
        [
            "fxt_print -f trace.bin",
            "tracemill convert trace.bin --strict -o out.pftrace",
            "tracemill convert trace.bin --strict -o out.otf2",
        ],
    );
    for (job, ours, target) in [("Perfetto", perfetto, 0.08), ("OTF2", otf2, 0.07)] {
        bench.at_most(&format!("{job} against fxt_print"), ours.seconds / peer.seconds, target);
        bench.at_most(&format!("{job}, MiB"), ours.mebibytes, 64.0);
    }
}

pub fn memory(bench: &mut Bench) {
    generate(bench, "trace.bin", 50_000_000);
    let paje = bench.once("tracemill convert trace.bin --strict -o out.trace");
    bench.at_most("Paje at 50 million events, MiB", paje.mebibytes, 64.0);
}
