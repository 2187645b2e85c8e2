//! The planes of a profile as JAX would write them.

use super::protobuf::*;

/// The ids of names and of stats are their positions in these, from 1.
pub const NAMES: [&str; 9] = [
    "train",
    "$steps.py:7 load_batch",
    "cuLaunchKernel",
    "$api.py:1 block_until_ready",
    "fusion.kd",
    "ncclDevKernel_AllReduce_Sum_f32",
    "Rendezvous",
    "matmul",
    "$contextlib.py:1 __enter__",
];
const STATS: [&str; 4] = ["correlation_id", "step_num", "name", "profile_start_time"];

pub const LOAD: u64 = 4_000_000;
pub const KERNEL: u64 = 1_000_000;
pub const STEP: u64 = LOAD + KERNEL + 100_000;
#[allow(dead_code, reason = "the benchmark uses it")]
pub const EVENTS_IN_STEP: u64 = 5;

fn id_in(names: &[&str], name: &str) -> u64 {
    names.iter().position(|known| *known == name).unwrap() as u64 + 1
}

pub fn stat(name: &str, value: u64) -> Vec<u8> {
    [number(1, id_in(&STATS, name)), number(4, value)].concat()
}

pub fn event(name: &str, [start, end]: [u64; 2], stats: &[Vec<u8>]) -> Vec<u8> {
    let stats = Vec::from_iter(stats.iter().flat_map(|stat| bytes(4, stat)));
    message(4, &[number(1, id_in(&NAMES, name)), number(2, start * 1000), number(3, (end - start) * 1000), stats])
}

/// Its events count from its own start.
pub fn line(name: &str, start: u64, events: &[u8]) -> Vec<u8> {
    message(3, &[number(1, u64::MAX - 5), bytes(2, name), number(3, start), events.into()])
}

/// The names come after the lines, as in a real file.
pub fn plane(name: &str, lines: &[Vec<u8>]) -> Vec<u8> {
    let entries = |field, names: &[&str]| {
        let entry = |(id, name)| message(field, &[number(1, id), message(2, &[number(1, id), bytes(2, name)])]);
        Vec::from_iter((1..).zip(names).flat_map(entry))
    };
    message(1, &[bytes(2, name), lines.concat(), entries(4, &NAMES), entries(5, &STATS)])
}

pub fn environment(start_time: u64) -> Vec<u8> {
    plane("Task Environment", &[bytes(6, stat("profile_start_time", start_time))])
}

/// One GPU, which is idle while its host loads each batch.
pub fn training(steps: u64) -> Vec<u8> {
    training_with_batches(steps, 1)
}

pub fn training_with_batches(batches: u64, batches_in_step: u64) -> Vec<u8> {
    let (mut host, mut stream) = (Vec::new(), Vec::new());
    for batch in 0..batches {
        let (start, call) = (batch * STEP, [stat("correlation_id", batch + 1)]);
        let launch = start + LOAD;
        if batch % batches_in_step == 0 {
            host.extend(event(
                "train",
                [start, start + batches_in_step * STEP],
                &[stat("step_num", batch / batches_in_step)],
            ));
        }
        host.extend(event("$steps.py:7 load_batch", [start, launch], &[]));
        host.extend(event("cuLaunchKernel", [launch, launch + 5000], &call));
        host.extend(event("$api.py:1 block_until_ready", [launch + 6000, launch + KERNEL + 20_000], &[]));
        stream.extend(event("fusion.kd", [launch, launch + KERNEL], &call));
    }
    let device = plane("/device:GPU:0", &[line("Stream #7(Compute)", 10_000, &stream)]);
    [device, plane("/host:CPU", &[line("python", 0, &host)])].concat()
}
