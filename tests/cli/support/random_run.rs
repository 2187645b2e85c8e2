//! Seeded MPI runs with messages and collectives of many kinds, and with damage.

use super::codes::*;
use super::script::{ANY, Script, WORLD};

const COLLECTIVES: [u64; 5] =
    [MPI_BARRIER_BEGIN, MPI_BCAST_BEGIN, MPI_ALLREDUCE_BEGIN, MPI_REDUCE_BEGIN, MPI_SCAN_BEGIN];

/// Nothing arrives before it is sent, and no two calls begin at one time.
pub fn sound(seed: u64, ranks: u64, steps: u64) -> Vec<Script> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut scripts = Vec::from_iter((0..ranks).map(|rank| Script::rank(rank, ranks, rank)));
    for start in (1..=steps).map(|step| step * ranks * 10_000) {
        let distance = random.u64(1..ranks);
        let kind = random.u8(0..4);
        let collective = COLLECTIVES[random.usize(..COLLECTIVES.len())];
        for (rank, script) in (0..).zip(&mut scripts) {
            let mut within = |phase: u64| start + (phase * 1000 + random.u64(0..1000)) * ranks + rank;
            let (to, from) = ((rank + distance) % ranks, (rank + ranks - distance) % ranks);
            let bytes = 8 + rank;
            match kind {
                0 => _ = script.send((within(0), within(1)), to, 1, bytes).receive((within(2), within(3)), from, 1),
                1 => {
                    script.at(within(0), MPI_IRECV, &[99, from, ANY, 0xa0, WORLD]);
                    script.at(within(1), MPI_ISEND, &[bytes, to, start, 0xb0, WORLD]);
                    for (request, phase) in [(0xa0, 2), (0xb0, 4)] {
                        script.at(within(phase), MPI_WAIT_BEGIN, &[request]);
                        script.at(within(phase + 1), MPI_WAIT_END, &[request]);
                    }
                }
                2 if rank == 0 => _ = script.receive((within(0), within(3)), distance, 2),
                2 if rank == distance => _ = script.send((within(1), within(2)), 0, 2, bytes),
                2 => _ = script.at(within(0), MALLOC, &[64, start]).on(2, within(1), 0x7777, &[]),
                _ => _ = script.collective((within(0), within(1)), collective, distance),
            }
        }
    }
    scripts
}

/// Shifts the clocks, cuts a rank short, loses events, or loses a rank.
pub fn damage(seed: u64, scripts: &mut Vec<Script>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let victim = random.usize(..scripts.len());
    match seed % 4 {
        0 => scripts.iter_mut().for_each(|script| {
            let shift = random.u64(0..1 << 32);
            script.0.iter_mut().for_each(|event| event.0 += shift);
        }),
        1 => {
            let kept = random.usize(2..scripts[victim].0.len());
            scripts[victim].0.truncate(kept);
        }
        2 => scripts[victim].0.retain(|event| event.0 < 1000 || random.u8(0..8) > 0),
        _ => drop(scripts.remove(victim)),
    }
}
