//! An OTF2 archive of calls on four threads, into every format.

use crate::harness::Bench;
use crate::otf2::*;

fn generate(bench: &Bench, events: u64) {
    let mut archive = Archive::new(1_000_000_000, 1, 4);
    let regions: Vec<_> =
        (0..20).map(|index| archive.region(format!("function_{index}"), role::FUNCTION, paradigm::USER)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for thread in &mut archive.events {
        let mut time = 0;
        for _ in 0..events / 16 {
            let [first, second, third, fourth] = [(); 4].map(|()| {
                time += random.u64(50..3000);
                time
            });
            let [outer, inner] = [(); 2].map(|()| regions[random.usize(..20)]);
            thread.enter(first, outer).call(second, third, inner).leave(fourth, outer);
        }
    }
    archive.save(&bench.path("trace.otf2"));
}

pub fn speed(bench: &mut Bench) {
    generate(bench, 5_000_000);
    let [silent, stats, print, perfetto] = bench.in_turns(
        3,
        [
            "otf2-print --silent trace.otf2",
            "tracemill convert trace.otf2 --strict --stats",
            "otf2-print trace.otf2",
            "tracemill convert trace.otf2 --strict -t perfetto",
        ],
    );
    bench.at_most("--stats against otf2-print --silent", stats.seconds / silent.seconds, 0.5);
    bench.at_most("Perfetto against otf2-print", perfetto.seconds / print.seconds, 0.2);
    for format in ["paje", "otf", "otf2", "perfetto", "chrome", "csv", "parquet", "paje -z", "paje -o out.zst"] {
        let cost = bench.once(&format!("tracemill convert trace.otf2 --strict -t {format}"));
        bench.at_most(&format!("{format}, MiB"), cost.mebibytes, if format == "parquet" { 256.0 } else { 64.0 });
    }
}
