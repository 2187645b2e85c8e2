//! `explain` on simulated GPUs, against what the simulator knows and what running it again shows.

use crate::support::gpu_simulator::Action::{self, *};
use crate::support::gpu_simulator::Transfer::{ReceiveFrom, SendTo};
use crate::support::gpu_simulator::{COMMUNICATION, COMPUTE, scaled, simulate};
use crate::support::law::lawful;
use crate::support::*;
use fastrand::Rng;
use serde_json::json;

const MS: u64 = 1_000_000;

/// The programs of some GPUs, from what each does in a step.
fn programs(gpus: usize, steps: u64, mut step: impl FnMut(usize) -> Vec<Action>) -> Vec<Vec<Action>> {
    (0..gpus).map(|gpu| (0..steps).flat_map(|_| step(gpu)).collect()).collect()
}

fn waiting_for_ranks(tables: &Tables) -> u64 {
    tables.sum("collective_waits", "wait_ns") + tables.sum("collective_waits", "other_wait_ns")
}

/// Requires that `--what-if` gives the length of the changed program, to within a share of the first one's.
#[track_caller]
fn assert_predicts(programs: &[Vec<Action>], name: &str, factor: f64, tolerance: f64) {
    let run = simulate(programs, 1);
    let truth = simulate(&scaled(programs, name, factor), 1).length;
    let predicted =
        run.save().tables(&format!("explain run --what-if {name}={factor}"), &[]).sum("what_if", "predicted_ns");
    let error = predicted.abs_diff(truth) as f64 / run.length as f64;
    assert!(error <= tolerance, "{name}={factor}: {} ns became {truth}, and not {predicted}", run.length);
}

#[track_caller]
fn assert_first_cause(tables: &Tables, name: &str, process: u32) {
    let cause = &tables.rows("causes")[0];
    let innermost = cause["path"].as_array().and_then(|path| path.last());
    assert_eq!((innermost, &cause["process"]), (Some(&json!(name)), &json!(process)), "{:#}", tables.0["causes"]);
}

#[test]
fn random_jobs_keep_the_law_and_give_their_true_waiting_and_gains() {
    for seed in 0..16 {
        let mut random = Rng::with_seed(seed);
        let synchronizes = random.bool();
        let overlaps = random.bool();
        let collective = ["AllReduce", "AllGather", "Broadcast", "Reduce"][seed as usize % 4];
        let job = programs(random.usize(2..6), 12, |_| {
            let mut step = vec![Host("load", random.u64(MS / 10..3 * MS)), Kernel("gemm", random.u64(MS..4 * MS))];
            if overlaps {
                step.extend([StreamWaits(COMMUNICATION, COMPUTE), Collective(collective, COMMUNICATION)]);
                step.extend([Kernel("gemm", random.u64(MS / 10..MS)), StreamWaits(COMPUTE, COMMUNICATION)]);
            } else {
                step.push(Collective(collective, COMPUTE));
            }
            step.push(Kernel("update", MS / 2));
            step.extend(synchronizes.then_some(Synchronize));
            step
        });
        let run = simulate(&job, 1);
        let tables = lawful(&run.save(), "run --strict", &[]);
        assert_eq!(waiting_for_ranks(&tables), run.waited.iter().sum::<u64>(), "seed {seed}");
        for (name, factor) in [("gemm", 0.5), ("load", 0.25), ("update", 3.0)] {
            assert_predicts(&job, name, factor, 0.01);
        }
    }
}

#[test]
fn the_late_rank_s_own_code_is_the_cause_whether_or_not_the_hosts_synchronize() {
    for synchronizes in [false, true] {
        for (slow, extra_load, extra_kernel) in [("load", 6 * MS, 0), ("attention", 0, 3 * MS)] {
            let job = programs(4, 20, |gpu| {
                let is_late = u64::from(gpu == 2);
                let mut step = vec![Host("load", MS + is_late * extra_load), Kernel("gemm", 2 * MS)];
                step.extend([Kernel("attention", MS + is_late * extra_kernel), Collective("AllReduce", COMPUTE)]);
                step.extend(synchronizes.then_some(Synchronize));
                step
            });
            let tables = lawful(&simulate(&job, 1).save(), "run --strict", &[]);
            assert_first_cause(&tables, slow, 2);
            assert_eq!(tables.rows("blame")[0]["process"], 2, "{slow}");
            let on_late_rank = tables.rows("critical_segments").iter().filter(|segment| segment["process"] == 2);
            let time = |segment: &serde_json::Value| {
                segment["end_ns"].as_u64().unwrap() - segment["begin_ns"].as_u64().unwrap()
            };
            assert!(on_late_rank.map(time).sum::<u64>() > tables.sum("run", "duration_ns") * 8 / 10, "{slow}");
        }
    }
}

#[test]
fn a_launch_that_blocks_on_a_full_queue_is_no_work() {
    let job = programs(1, 3000, |_| vec![Host("prepare", 5_000), Kernel("gemm", 300_000)]);
    assert_predicts(&job, "gemm", 0.5, 0.01);
    assert_predicts(&job, "prepare", 0.0, 0.01);
}

#[test]
fn the_main_thread_waits_for_autograd() {
    let job = programs(1, 10, |_| {
        let backward = Backward(vec![Host("hook", 4 * MS), Kernel("gradient", MS / 2)]);
        vec![Host("forward", MS), Kernel("gemm", MS / 2), backward, Host("optimize", MS), Kernel("update", MS / 2)]
    });
    assert_predicts(&job, "hook", 0.25, 0.01);
    assert_first_cause(&lawful(&simulate(&job, 1).save(), "run --strict", &[]), "hook", 0);
}

#[test]
fn a_slow_stage_of_a_pipeline_is_found_through_sends_and_receives() {
    let mut random = Rng::with_seed(1);
    let job = programs(4, 24, |gpu| {
        let mut step = Vec::from_iter(gpu.checked_sub(1).map(|before| Batch(vec![ReceiveFrom(before)])));
        step.push(Kernel("layer", random.u64(2 * MS..2 * MS + MS / 2)));
        step.extend((gpu == 2).then_some(Kernel("rescale", 3 * MS)));
        step.extend((gpu < 3).then_some(Batch(vec![SendTo(gpu + 1)])));
        step
    });
    let run = simulate(&job, 1);
    let tables = lawful(&run.save(), "run --strict", &[]);
    assert_eq!(waiting_for_ranks(&tables), run.waited.iter().sum::<u64>());
    assert_first_cause(&tables, "rescale", 2);
    let with_wrong_clocks = run.save_with_clocks(|rank, time| [0, 700_000, 40 * MS, 0][rank] + time);
    assert_eq!(lawful(&with_wrong_clocks, "run", &[]).rows("causes"), tables.rows("causes"));
    assert_predicts(&job, "rescale", 0.0, 0.01);
}

#[test]
fn a_batch_waits_for_each_of_its_peers() {
    let mut random = Rng::with_seed(1);
    let job = programs(5, 20, |gpu| {
        let stencil = Kernel("stencil", random.u64(MS..2 * MS));
        let boundary = Kernel("boundary", if gpu == 3 { 4 * MS } else { MS / 10 });
        vec![stencil, boundary, Batch(vec![SendTo((gpu + 1) % 5), ReceiveFrom((gpu + 4) % 5)])]
    });
    let run = simulate(&job, 1);
    let tables = lawful(&run.save(), "run --strict", &[]);
    assert_eq!(waiting_for_ranks(&tables), run.waited.iter().sum::<u64>());
    assert_first_cause(&tables, "boundary", 3);
    assert_predicts(&job, "boundary", 0.1, 0.01);
    assert_eq!(tables.rows("collective_waits").len(), 5, "the late rank never waits, and has a row all the same");

    let with_wrong_clock = run.save_with_clocks(|rank, time| if rank == 1 { time + 40 * MS } else { time });
    let said = with_wrong_clock.tracemill("explain run", &[]);
    assert!(said.stdout.starts_with("tracemill cannot tell") && !said.stdout.contains("\n1. "), "{}", said.stdout);
    assert!(with_wrong_clock.tables("explain run", &[]).anomalies().contains(&("uncertain_clock", 4)));
}

#[test]
fn a_send_whose_receiver_was_not_profiled_is_reported() {
    let job = programs(3, 5, |gpu| match gpu {
        0 => vec![Batch(vec![SendTo(1)]), Batch(vec![SendTo(2)])],
        _ => vec![Batch(vec![ReceiveFrom(0)]), Kernel("layer", MS)],
    });
    let sandbox = simulate(&job, 1).save();
    std::fs::remove_file(sandbox.path("run/rank2.json")).unwrap();
    assert_eq!(lawful(&sandbox, "run", &[]).anomalies(), [("missing_ranks", 1), ("unpaired_transfer", 5)]);
}

#[test]
fn the_gpus_of_one_process_wait_for_each_other() {
    let job = programs(4, 20, |gpu| {
        vec![
            Kernel("gemm", 2 * MS),
            Kernel("expert", if gpu == 3 { 4 * MS } else { MS }),
            Collective("AllReduce", COMPUTE),
        ]
    });
    for gpus_in_process in [2, 4] {
        let run = simulate(&job, gpus_in_process);
        let sandbox = run.save();
        let tables = lawful(&sandbox, "run --strict", &[]);
        assert_eq!([waiting_for_ranks(&tables), tables.sum("efficiency", "workers")], [3 * 20 * 3 * MS, 4]);
        assert_first_cause(&tables, "expert", (3 / gpus_in_process) as u32);
        assert_eq!(tables.rows("causes")[0]["gain_ns"], 20 * 3 * MS);
        let verdict = sandbox.tracemill("explain run", &[]).ok();
        let gpu = format!("longer on GPU {} of rank {} than", 3 % gpus_in_process, 3 / gpus_in_process);
        assert!(verdict.contains(&gpu) && verdict.contains("the 4 members"), "{verdict}");
    }
}

/// Each host is hundreds of launches ahead of its GPU, and each of those is a dependency that is still open.
#[test]
fn many_ranks_lose_no_dependency() {
    let job = programs(128, 2, |gpu| {
        let mut step = vec![Kernel("gemm", if gpu == 77 { 60_000 } else { 50_000 }); 150];
        step.push(Collective("AllReduce", COMPUTE));
        step
    });
    assert_predicts(&job, "gemm", 0.05, 0.01);
}

/// Two equal ranks for 20 s, of which the second has a clock that is 3 s ahead and gains so many ns by a time.
fn with_drift(gained: impl Fn(u64) -> u64) -> Tables {
    let job = programs(2, 100, |_| vec![Kernel("gemm", 200 * MS), Collective("AllReduce", COMPUTE), Synchronize]);
    let clock = |rank, time| if rank == 1 { 3000 * MS + time + gained(time) } else { time };
    lawful(&simulate(&job, 1).save_with_clocks(clock), "run", &[])
}

#[test]
fn a_clock_that_drifts_makes_no_waiting() {
    let tables = with_drift(|time| time / 20_000);
    let drift = tables.row("clocks", json!({"process": 1}))["drift"].as_f64().unwrap();
    assert!((drift + 50e-6).abs() < 1e-7, "{drift}");
    assert!(waiting_for_ranks(&tables) <= 100 * 2, "more than rounding: {:#}", tables.0["collective_waits"]);
    assert_eq!(tables.anomalies(), [("clock_repair", 1)]);

    assert_eq!(with_drift(|time| time / 5000).anomalies(), [("clock_repair", 1)], "200 ppm");
    let turning = with_drift(|time| time.min(10_000 * MS) / 20_000);
    assert_eq!(turning.anomalies(), [("clock_repair", 1), ("unsteady_clock", 1)]);
}

#[test]
fn no_result_depends_on_the_number_of_cores() {
    let job = programs(8, 6, |gpu| vec![Kernel("gemm", (10 + gpu as u64) * MS), Collective("AllReduce", COMPUTE)]);
    let sandbox = simulate(&job, 1).save();
    assert!(sandbox.tracemill("convert run --stats=run -v", &[]).stderr.contains("scanned 8 shards"));
    let [one, several] = [1, 5].map(|cores| {
        let tables = sandbox.tables(&format!("convert run --stats=all -o out.pftrace -j {cores}"), &[]);
        (tables, std::fs::read(sandbox.path("out.pftrace")).unwrap())
    });
    assert!(one == several);
}
