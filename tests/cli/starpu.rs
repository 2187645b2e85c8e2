//! What the recorded StarPU runs do not have: several ranks, and workers that are not CPUs.

use crate::support::codes::*;
use crate::support::paje::picture;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

#[test]
fn ranks_come_from_file_names_and_a_driver_is_apart_from_its_worker() {
    const DRIVER: u64 = 77;
    let sandbox = Sandbox::new();
    let name = u64::from_le_bytes(*b"gemm\0\0\0\0");
    for (rank, cuda) in [(10, 0x101), (2, 0x102)] {
        let mut script = Script::default();
        script.on(0, 0, starpu::WORKER_STARTS, &[cuda, 0, 3, 1, 5, 0, DRIVER]).on(
            0,
            10,
            starpu::WORKER_READY,
            &[DRIVER, 0],
        );
        // Rank 10 is of release 1.4, and rank 2 of 1.3.
        match rank {
            10 => script.on(0, 15, starpu::TASK_NAME, &[1, 99, name]).on(0, 20, starpu::TASK_STARTS, &[1, 0, 0, 1]),
            _ => script.on(0, 20, starpu::TASK_STARTS, &[1, 0, 0, 1, 1, name]),
        };
        script.on(0, 21, starpu::KERNEL_CALL_BEGIN, &[DRIVER]).on(0, 23, starpu::KERNEL_CALL_END, &[DRIVER]).on(
            0,
            50,
            starpu::TASK_ENDS,
            &[1, 0, 0, 0, DRIVER],
        );
        script
            .on(0, 60, starpu::WORKER_STOPPING, &[DRIVER])
            .on(0, 70, starpu::WORKER_STOPPED, &[cuda, DRIVER])
            .save(&sandbox, &format!("run/prof_file_user_{rank}"));
    }
    let (states, _) = picture(&sandbox, "run --strict");
    for rank in [2, 10] {
        let driver =
            ["0-10 Initializing", "10-21 Overhead", "21-23 Executing", "23-60 Overhead", "60-70 Deinitializing"];
        let expected = driver.map(|state| format!("r{rank}t0 {state}")).into_iter();
        let expected =
            expected.chain(["10-20 Idle", "20-50 gemm", "50-70 Idle"].map(|state| format!("r{rank}t1 {state}")));
        assert_eq!(
            Vec::from_iter(states.iter().filter(|state| state.starts_with(&format!("r{rank}t"))).cloned()),
            Vec::from_iter(expected)
        );
        sandbox
            .tables("explain run", &[])
            .row("thread_time", json!({"location": format!("rank {rank} thread 1 (CUDA3_0)"), "useful_ns": 30}));
    }
}

const THREAD: u64 = 100;
const CPU: u64 = 0x100;
const MILLISECOND: u64 = 1_000_000;

fn text(text: &str) -> Vec<u64> {
    let words = text.as_bytes().chunks(8).map(|chunk| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    words.collect()
}

fn one_worker(start: u64) -> Script {
    let mut script = Script::default();
    script.on(0, start, starpu::WORKER_STARTS, &[CPU, 0, 0, 0, 0, 1, THREAD]);
    script.on(0, start + 1, starpu::WORKER_READY, &[THREAD, 0]);
    script
}

#[test]
fn hosts_booted_a_day_apart_are_aligned_and_their_transfers_are_messages() {
    let sandbox = Sandbox::new();
    for (rank, start) in [(0, 1000), (1, 86_400_000 * MILLISECOND)] {
        let at = |milliseconds| start + milliseconds * MILLISECOND;
        let mut script = one_worker(start);
        script.on(0, at(1), starpu::COMMUNICATION_STARTS, &[rank, 2, 101]);
        script.on(0, at(2), starpu::CLOCK_BARRIER_PASSED, &[rank, 2, 77, 101]);
        // Rank 0 sends as release 1.3 does, and rank 1 as 1.4.
        match rank {
            0 => script.on(0, at(10), starpu::SEND_POSTED, &[1, 5, 4096, 0, 101]),
            _ => script.on(0, at(10), starpu::SEND_POSTED, &[0x100, 0, 5, 512, 0, 0, 0, 101]),
        };
        script.on(0, at(20), starpu::RECEIVE_COMPLETED, &[1 - rank, 5, 0, 101]);
        script.on(0, at(100), starpu::WORKER_STOPPED, &[CPU, THREAD]);
        sandbox.write(&format!("run/host{}", 1 - rank), script.bytes(&format!("host{rank}"), &[]));
    }
    let tables = sandbox.tables("convert run --stats=all", &[]);
    tables.row("run", json!({"duration_ns": 100 * MILLISECOND, "threads": 2}));
    tables.row("efficiency", json!({"threads": 2}));
    tables.row("messages", json!({"from": 0, "to": 1, "bytes": 4096}));
    tables.row("messages", json!({"from": 1, "to": 0, "bytes": 512}));
    assert_eq!(tables.anomalies(), [("clock_repair", 1)]);
}

#[test]
fn a_run_that_pauses_its_recording_has_not_crashed() {
    let sandbox = Sandbox::new();
    let mut script = one_worker(0);
    script.on(0, 10, starpu::TASK_STARTS, &[1, 0, 0, 0]).on(0, 15, starpu::CALLBACK_BEGIN, &[0, THREAD]);
    script.on(0, 20, starpu::USER_TEXT, &text("stop_profiling")).on(0, 50, starpu::USER_TEXT, &text("start_profiling"));
    script.on(0, 55, starpu::SCHEDULER_END, &[THREAD]).on(0, 60, starpu::SLEEPING_BEGIN, &[THREAD]);
    script.on(0, 70, starpu::USER_TEXT, &text("stop_profiling"));
    let tables = sandbox.tables("convert --strict --stats=states", &[&script.save(&sandbox, "in.bin")]);
    tables.row("states", json!({"state": "unknown", "total_ns": 10}));
    tables.row("states", json!({"state": "Recording paused", "class": "runtime", "total_ns": 30}));
    tables.row("states", json!({"state": "Sleeping", "total_ns": 10}));
}
