//! A rank's database as rocprofv3 would write it, with times that are known exactly.
//!
//! In each step the host runs `read_input`, launches a kernel and an all-reduce, and waits for its stream.

use rusqlite::{Connection, params};
use std::path::Path;

pub const READ: i64 = 400_000;
/// What rank 1's `read_input` takes longer.
pub const DELAY: i64 = 3_000_000;
pub const KERNEL: i64 = 1_000_000;
pub const SECRET: &str = "hunter2";
/// Slices and commands.
#[allow(dead_code, reason = "the benchmark uses it")]
pub const EVENTS_IN_STEP: u64 = 7;

/// The rank's clock reads `boot` at the start.
pub fn write(path: &Path, rank: i64, steps: i64, boot: i64) -> Connection {
    write_reducing_every(1, path, rank, steps, boot)
}

/// In the steps between, a second kernel takes the place of the all-reduce.
pub fn write_reducing_every(period: i64, path: &Path, rank: i64, steps: i64, boot: i64) -> Connection {
    let database = Connection::open(path).unwrap();
    let pid = 900 - rank;
    let schema = format!(
        r#"PRAGMA journal_mode = OFF;
        CREATE TABLE rocpd_metadata_a (id INTEGER PRIMARY KEY, tag, value);
        INSERT INTO rocpd_metadata_a VALUES (1, 'schema_version', '3'), (2, 'uuid', '_a');
        CREATE TABLE rocpd_string_a (id INTEGER PRIMARY KEY, string);
        INSERT INTO rocpd_string_a VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'HIP_RUNTIME_API_EXT'), (3, 'RCCL_API'),
            (4, 'roctxThreadRangeA'), (5, 'hipLaunchKernel'), (6, 'ncclAllReduce'), (7, 'hipStreamSynchronize'),
            (8, 'MEMORY_COPY_DEVICE_TO_HOST');
        CREATE TABLE rocpd_info_node_a (id INTEGER PRIMARY KEY, machine_id, hostname);
        INSERT INTO rocpd_info_node_a VALUES (1, '{SECRET}', 'node{rank}');
        CREATE TABLE rocpd_info_process_a (id INTEGER PRIMARY KEY, nid, pid, command, environment);
        INSERT INTO rocpd_info_process_a VALUES ({pid}, 1, {pid}, 'solver --key {SECRET}',
            '{{"TOKEN": "{SECRET}", "SLURM_PROCID": "0", "RANK": "{rank}", "WORLD_SIZE": "2"}}');
        CREATE TABLE rocpd_info_agent_a (id INTEGER PRIMARY KEY, type, type_index);
        INSERT INTO rocpd_info_agent_a VALUES (0, 'CPU', 0), (2, 'GPU', {rank});
        CREATE TABLE rocpd_info_kernel_symbol_a (id INTEGER PRIMARY KEY, kernel_name, display_name, extdata);
        INSERT INTO rocpd_info_kernel_symbol_a VALUES (1, '_Z5relax.kd', 'relax(double*)', '{{"truncated_kernel_name": "relax.kd"}}'),
            (2, '_Z4nccl.kd', 'ncclDevKernel_Generic(Args)', '{{}}');
        CREATE TABLE rocpd_event_a (id INTEGER PRIMARY KEY, category_id, stack_id, extdata);
        CREATE TABLE rocpd_region_a (id INTEGER PRIMARY KEY, pid, tid, start, end, name_id, event_id);
        CREATE TABLE rocpd_kernel_dispatch_a (id INTEGER PRIMARY KEY, pid, agent_id, kernel_id, queue_id, stream_id, start, end, event_id);"#
    );
    database.execute_batch(&schema).unwrap();
    database.execute_batch("BEGIN").unwrap();
    add_steps(&database, period, rank, steps, boot);
    database.execute_batch("COMMIT").unwrap();
    database
}

fn add_steps(database: &Connection, period: i64, rank: i64, steps: i64, boot: i64) {
    let pid = 900 - rank;
    let [mut events, mut regions, mut dispatches] = [
        "INSERT INTO rocpd_event_a VALUES (NULL, ?, ?, ?)",
        "INSERT INTO rocpd_region_a VALUES (NULL, ?1, ?1, ?2, ?3, ?4, ?5)",
        "INSERT INTO rocpd_kernel_dispatch_a VALUES (NULL, ?, 2, ?, 5, 1, ?, ?, ?)",
    ]
    .map(|insertion| database.prepare(insertion).unwrap());
    let mut event = |category: i64, call: i64, details: &str| events.insert(params![category, call, details]).unwrap();
    let mut region =
        |[start, end]: [i64; 2], name: i64, event: i64| regions.execute([pid, start, end, name, event]).unwrap();
    let mut dispatch =
        |[start, end]: [i64; 2], kernel: i64, event: i64| dispatches.execute([pid, kernel, start, end, event]).unwrap();
    let mut start = boot;
    for step in 0..steps {
        let call = 10 * step;
        let launch = start + READ + rank * DELAY;
        // Steps differ in length, as real ones do.
        let end = start + READ + DELAY + KERNEL + 300_000 + step * step % 7 * 100_000;
        region([start, launch], 4, event(1, call + 1, r#"{"message": "read_input"}"#));
        region([launch, launch + 4000], 5, event(2, call + 2, "{}"));
        let reduces = step % period == 0;
        if reduces {
            region([launch + 5000, launch + 12_000], 6, event(3, call + 3, "{}"));
        }
        region([launch + 6000, launch + 10_000], 5, event(2, call + 4, "{}"));
        region([launch + 13_000, end + 1000], 7, event(2, call + 5, "{}"));
        dispatch([launch + 8000, launch + 8000 + KERNEL], 1, event(0, call + 2, "{}"));
        dispatch([launch + 8000 + KERNEL, end], if reduces { 2 } else { 1 }, event(0, call + 4, "{}"));
        start = end + 2000;
    }
}
