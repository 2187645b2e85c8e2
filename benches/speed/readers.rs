//! The readers of rocpd, XPlane and Paraver, each beside that of a like format, and on a file of 1 GB.

use crate::harness::Bench;
use crate::{paraver, rocpd, xplane};
use std::fs::File;
use std::io::{BufWriter, Write};

const GIGABYTE: u64 = 1_000_000_000;

/// The events of a rocpd database, in the tables of Nsight's export.
const AS_NSIGHT: &str = "ATTACH 'FILE' AS nsight;
    CREATE TABLE nsight.StringIds AS SELECT id, string AS value FROM rocpd_string_a UNION SELECT 100 + id, display_name FROM rocpd_info_kernel_symbol_a;
    CREATE TABLE nsight.NVTX_EVENTS AS SELECT start, end, pid << 24 | tid AS globalTid, 59 AS eventType, 'read_input' AS text
        FROM rocpd_region_a WHERE name_id = 4;
    CREATE TABLE nsight.CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT start, end, pid << 24 | tid AS globalTid, name_id AS nameId, stack_id AS correlationId
        FROM rocpd_region_a JOIN rocpd_event_a AS event ON event.id = event_id WHERE name_id != 4;
    CREATE TABLE nsight.CUPTI_ACTIVITY_KIND_KERNEL AS SELECT start, end, pid << 24 AS globalPid, stream_id AS streamId, stack_id AS correlationId,
        100 + kernel_id AS shortName FROM rocpd_kernel_dispatch_a JOIN rocpd_event_a AS event ON event.id = event_id;";

fn write_paraver(bench: &Bench, steps: u64) {
    std::fs::write(bench.path("run.pcf"), paraver::PCF).unwrap();
    let mut out = BufWriter::new(File::create(bench.path("run.prv")).unwrap());
    paraver::write(steps, &mut out).and_then(|()| out.flush()).unwrap();
}

/// Each pair holds the same run. Times are for one of its slices, commands or calls.
pub fn speed(bench: &mut Bench) {
    const EVENTS: u64 = 2_000_000;
    let database = rocpd::write(&bench.path("run.db"), 0, (EVENTS / rocpd::EVENTS_IN_STEP) as i64, 0);
    database.execute_batch(&AS_NSIGHT.replace("FILE", bench.path("run.sqlite").to_str().unwrap())).unwrap();
    std::fs::write(bench.path("run.pb"), xplane::training(EVENTS / xplane::EVENTS_IN_STEP)).unwrap();
    write_paraver(bench, EVENTS / paraver::CALLS_IN_STEP);
    bench.output("tracemill convert run.pb -o run.pftrace && tracemill convert run.prv -o run.trace");
    for (new, peer) in [("db", "sqlite"), ("pb", "pftrace"), ("prv", "trace")] {
        let [own, other] =
            bench.in_turns(3, [new, peer].map(|extension| format!("tracemill convert run.{extension} --stats=states")));
        bench.at_most(&format!("CPU time of .{new} against .{peer}"), own.cpu_seconds / other.cpu_seconds, 2.0);
    }
}

/// Each collective and each step takes memory, so these files have one for every few hundred events, as real ones do.
pub fn memory(bench: &mut Bench) {
    let measure = |bench: &mut Bench, name: &str| {
        let bytes = bench.path(name).metadata().unwrap().len();
        assert!(bytes >= GIGABYTE, "{name}: {bytes}");
        for job in ["convert -t perfetto", "explain"] {
            let cost = bench.once(&format!("tracemill {job} {name}"));
            bench.at_most(&format!("{job}, {:.2} GB, MiB", bytes as f64 / 1e9), cost.mebibytes, 256.0);
        }
        std::fs::remove_file(bench.path(name)).unwrap();
    };
    rocpd::write_reducing_every(50, &bench.path("run.db"), 0, 3_000_000, 0);
    measure(bench, "run.db");
    std::fs::write(bench.path("run.pb"), xplane::training_with_batches(11_000_000, 100)).unwrap();
    measure(bench, "run.pb");
    write_paraver(bench, 1_500_000);
    measure(bench, "run.prv");
}
