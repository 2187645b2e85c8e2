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
