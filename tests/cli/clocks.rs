//! Clock repair, on generated runs whose true times are known.

use crate::support::codes::*;
use crate::support::paje::picture;
use crate::support::script::{Script, WORLD, save_run};
use crate::support::*;
use serde_json::json;

const LEAST_LATENCY: u64 = 2_000;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Shape {
    /// Each rank exchanges messages with the next, so that rank r is r hops from rank 0.
    Chain,
    /// Messages only go one way round.
    Ring,
    Barriers,
}

/// Ranks on true time, which starts at 0.
fn true_run(random: &mut fastrand::Rng, size: u64, shape: Shape, pause: u64) -> Vec<Script> {
    let mut ranks =
        Vec::from_iter((0..size).map(|rank| Script::rank(rank, size, random.u64(0..5_000_000) * rank.min(1))));
    let mut now = 5_000_000;
    for lap in 0..30 {
        let mut latency = || LEAST_LATENCY + if lap % 29 == 0 { 0 } else { random.u64(0..20_000) };
        let pairs = (0..size).map(|rank| (rank, (rank + 1) % size));
        let pairs: Vec<_> = match shape {
            Shape::Chain => pairs.take(size as usize - 1).flat_map(|(a, b)| [(a, b), (b, a)]).collect(),
            Shape::Ring => pairs.collect(),
            Shape::Barriers => Vec::new(),
        };
        for (from, to) in pairs {
            let arrival = now + latency();
            ranks[from as usize].send((now, now + 100), to, 0, 8);
            ranks[to as usize].receive((now, arrival), from, 0);
            now = arrival + 100;
        }
        if shape == Shape::Barriers {
            let middle = now + 100_000;
            ranks.iter_mut().for_each(|rank| {
                _ = rank.collective((middle - latency() / 2, middle + latency() / 2), MPI_BARRIER_BEGIN, 0)
            });
            now = middle + 100_000;
        }
        now += pause;
    }
    ranks
}

#[test]
fn shifted_and_skewed_clocks_are_recovered() {
    for seed in 0..36 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.u64(2..14);
        let shape = [Shape::Chain, Shape::Ring, Shape::Barriers][seed as usize % 3];
        let truth = true_run(&mut random, size, shape, [1_000_000, 2_000_000_000][seed as usize / 3 % 2]);
        let clocks = Vec::from_iter(
            (0..size)
                .map(|_| (random.u64(0..10_000_000_000_000), if seed < 6 { 0.0 } else { random.f64() * 2e-4 - 1e-4 })),
        );
        let reading = |rank: usize, time: u64| clocks[rank].0 + (time as f64 * (1.0 + clocks[rank].1)).round() as u64;
        let mut recorded = truth.clone();
        for (rank, script) in recorded.iter_mut().enumerate() {
            script.0.iter_mut().for_each(|event| event.0 = reading(rank, event.0));
        }
        let sandbox = Sandbox::new();
        save_run(&sandbox, &recorded);
        let tables = sandbox.tables("convert run --stats", &[]);
        assert_eq!(tables.anomalies(), [("clock_repair", size - 1)], "seed {seed}: an arrow points backwards");
        for (rank, script) in truth.iter().enumerate() {
            let clock = tables.row("clocks", json!({"process": rank}));
            let offset = clock["offset_ns"].as_f64().unwrap();
            let drift = clock["drift"].as_f64().unwrap();
            assert!(seed >= 6 || drift == 0.0, "seed {seed}: an offset was enough");
            let allowed = LEAST_LATENCY
                * if shape == Shape::Ring {
                    size
                } else if shape == Shape::Chain {
                    2 * rank as u64
                } else {
                    2
                };
            for &(time, ..) in &script.0[2..] {
                let own = reading(rank, time) as f64;
                let error =
                    own + offset + drift * (own - reading(rank, script.0[0].0) as f64) - reading(0, time) as f64;
                assert!(
                    error.abs() <= allowed as f64,
                    "seed {seed}, {shape:?}: rank {rank} is {error} ns off at {time}"
                );
            }
        }
    }
}

#[test]
fn clocks_are_recovered_when_there_are_too_many_pairs_of_ranks_to_keep() {
    const SIZE: u64 = 4500;
    let mut random = fastrand::Rng::with_seed(1);
    let mut ranks = true_run(&mut random, SIZE, Shape::Barriers, 1_000_000);
    let shifts = Vec::from_iter((0..SIZE).map(|_| random.u64(0..10_000_000_000)));
    for (script, shift) in ranks.iter_mut().zip(&shifts) {
        script.0.iter_mut().for_each(|event| event.0 += shift);
    }
    let sandbox = Sandbox::new();
    save_run(&sandbox, &ranks);
    let tables = sandbox.tables("convert run --stats -o out.trace", &[]);
    assert_eq!(tables.anomalies(), [("clock_repair", SIZE - 1)]);
    for (clock, &shift) in tables.rows("clocks").iter().zip(&shifts) {
        let error = clock["offset_ns"].as_i64().unwrap() + shift as i64 - shifts[0] as i64;
        assert!(error.unsigned_abs() <= 2 * LEAST_LATENCY, "{clock} is {error} ns off");
    }
    // A barrier ties every clock to rank 0's, so more rounds mean that some of those pairs were dropped.
    let notes = sandbox.tracemill("convert run --stats -v", &[]).stderr;
    assert_eq!(notes.matches("repaired the clocks, in round").count(), 1, "{notes}");
}

#[test]
fn a_run_that_is_possible_as_it_is_stays_untouched() {
    let mut ranks = [0, 1, 2].map(|rank| Script::rank(rank, 3, 100 * rank));
    // The root leaves a broadcast early; Isend is stamped after its message has arrived; a
    // reduction has no root; and the sender of a wildcard receive is a guess.
    for (rank, script) in (0..).zip(&mut ranks) {
        script.collective((300 + 100 * rank, 310 + 100 * rank), MPI_BCAST_BEGIN, 0).collective(
            (1000 + 100 * rank, 1010 + 100 * rank),
            MPI_REDUCE_BEGIN,
            0,
        );
    }
    ranks[0].at(2500, MPI_ISEND, &[8, 1, 0, 50, WORLD]).at(2600, MPI_TEST_SUCCEEDED, &[50]).send((3500, 3600), 2, 0, 8);
    ranks[1].receive((2000, 2400), 0, 0).at(4000, 0x2, &[]);
    ranks[2].receive((3000, 3100), u64::MAX, 0).at(4000, 0x2, &[]);
    let sandbox = Sandbox::new();
    save_run(&sandbox, &ranks);
    let tables = sandbox.tables("convert run --stats", &[]);
    assert!(tables.rows("clocks").iter().all(|row| row["offset_ns"] == 0 && row["drift"] == 0.0));
    assert_eq!(tables.anomalies(), [("guessed_sender", 1), ("receive_before_send", 1)]);
}

#[test]
fn what_no_correction_satisfies_is_clamped_and_counted() {
    let [mut a, mut b] = [0, 1].map(|rank| Script::rank(rank, 2, 0));
    a.send((100, 101), 1, 0, 8)
        .receive((102, 120), 1, 0)
        .send((900, 901), 1, 0, 8)
        .send((1000, 1001), 1, 0, 8)
        .receive((1002, 1020), 1, 0);
    b.receive((50, 105), 0, 0).send((115, 116), 0, 0, 8).receive((200, 300), 0, 0).receive((400, 1005), 0, 0).send(
        (1015, 1016),
        0,
        0,
        8,
    );
    let sandbox = Sandbox::new();
    save_run(&sandbox, &[a, b]);
    let tables = sandbox.tables("convert run --stats", &[]);
    assert!(tables.anomalies().contains(&("receive_before_send", 1)), "{:?}", tables.anomalies());
    assert!(tables.rows("clocks")[1]["offset_ns"].as_i64().unwrap().abs() <= 5);
    assert!(picture(&sandbox, "run").1.contains(&"r0t0 900 > r1t0 900".into()));
}

#[test]
fn a_free_rank_of_another_host_is_placed_by_its_initialisation_unless_clocks_are_kept() {
    let mut ranks = [(0, 1_000_000), (1, 0), (2, 7_000_000)].map(|(rank, time)| Script::rank(rank, 3, time));
    ranks[0].send((1_000_100, 1_000_101), 1, 0, 8).receive((1_000_102, 1_000_130), 1, 0);
    ranks[1].receive((50, 110), 0, 0).send((120, 121), 0, 0, 8);
    let sandbox = Sandbox::new();
    save_run(&sandbox, &ranks);
    let offsets = |arguments: &str| {
        let tables = sandbox.tables(&format!("convert run --stats=clocks {arguments}"), &[]);
        Vec::from_iter(tables.rows("clocks").iter().map(|row| row["offset_ns"].as_i64().unwrap()))
    };
    assert_eq!(offsets(""), [0, 1_000_000, -6_000_000]);
    assert_eq!(offsets("--clocks keep"), [0, 0, 0]);
}

#[test]
fn clocks_that_are_far_apart_but_not_contradicted_are_left_alone_with_a_note() {
    for shift in [0, 1_000_000_000] {
        let [mut a, mut b] = [(0, 0), (1, shift)].map(|(rank, time)| Script::rank(rank, 2, time));
        a.send((100, 101), 1, 0, 8);
        b.receive((shift + 50, shift + 110), 0, 0);
        let sandbox = Sandbox::new();
        save_run(&sandbox, &[a, b]);
        let finished = sandbox.tracemill("explain run --strict", &[]);
        assert_eq!(finished.stderr.contains("before process 1 began"), shift > 0, "{}", finished.stderr);
        finished.ok();
    }
}
