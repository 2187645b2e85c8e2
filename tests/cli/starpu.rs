//! What the recorded StarPU runs do not have: several ranks, and workers that are not CPUs.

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
        script.on(0, 0, 0x5100, &[cuda, 0, 3, 1, 5, 0, DRIVER]).on(0, 10, 0x5101, &[DRIVER, 0]);
        // Rank 10 is of release 1.4, and rank 2 of 1.3.
        match rank {
            10 => script.on(0, 15, 0x512b, &[1, 99, name]).on(0, 20, 0x5102, &[1, 0, 0, 1]),
            _ => script.on(0, 20, 0x5102, &[1, 0, 0, 1, 1, name]),
        };
        script.on(0, 21, 0x5168, &[DRIVER]).on(0, 23, 0x5169, &[DRIVER]).on(0, 50, 0x5103, &[1, 0, 0, 0, DRIVER]);
        script
            .on(0, 60, 0x5116, &[DRIVER])
            .on(0, 70, 0x5117, &[cuda, DRIVER])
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
