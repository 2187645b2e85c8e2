//! EZTrace's pthread, stdio, memory and PAPI events.

use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

fn tables_of(script: &Script) -> Tables {
    let sandbox = Sandbox::new();
    sandbox.tables("convert --stats", &[&script.save(&sandbox, "in.bin")])
}

#[test]
fn a_condition_wait_lets_go_of_its_mutex_and_a_failed_lock_takes_nothing() {
    let mut script = Script::default();
    script.at(0, 0x20033, &[0xa]).at(1, 0x20034, &[0xa, 0]).at(5, 0x20042, &[0xc, 0xa]);
    script.on(2, 10, 0x20030, &[0xa]).on(2, 12, 0x20040, &[0xc]).on(2, 13, 0x20035, &[0xa]);
    script.at(15, 0x20043, &[0xc, 0xa, 0]).at(17, 0x20035, &[0xa]);
    script.at(20, 0x20023, &[0xb, 16]).at(21, 0x20023, &[0xb, 0]).at(24, 0x20022, &[0xb]).at(30, 0x20054, &[0xd]);
    let tables = tables_of(&script);
    tables.row("locks", json!({"lock": "0xa", "kind": "mutex", "acquisitions": 3, "wait_ns": 1, "hold_ns": 9}));
    tables.row("locks", json!({"lock": "0xb", "kind": "spinlock", "acquisitions": 1, "hold_ns": 3}));
    tables.row("locks", json!({"lock": "0xc", "kind": "condition", "acquisitions": 1, "wait_ns": 10, "hold_ns": null}));
    tables.row("thread_states", json!({"thread": 0, "state": "Working", "total_ns": 30}));
    assert_eq!(tables.anomalies(), [("release_without_acquire", 1)]);
}

#[test]
fn io_memory_and_papi_keep_64_bits() {
    const BIG: u64 = 5 << 30;
    let mut script = Script::default();
    script.at(0, 0x30110, &[3, 0, BIG]).at(4, 0x30111, &[3, 0, BIG]).at(5, 0x30240, &[0, 8, 100, 0]).at(
        7,
        0x30241,
        &[0, 8, 100, 0],
    );
    script.at(10, 0x50001, &[BIG, 1]).at(11, 0x50003, &[BIG, BIG + 50, 1]).at(12, 0x50001, &[7, 2]).at(
        13,
        0x50010,
        &[BIG + 50, 1],
    );
    script.at(20, 0x60001, &[1]).at(20, 0x60002, &[0, 0xffff_ffff_8000_0032]).at(21, 0x60010, &[0, BIG, 2000]).at(
        22,
        0x60010,
        &[0, BIG, 8000],
    );
    let tables = tables_of(&script);
    tables.row("io", json!({"call": "read", "count": 1, "bytes": BIG, "total_ns": 4}));
    tables.row("io", json!({"call": "fwrite", "bytes": 800}));
    tables.row(
        "memory",
        json!({"allocations": 3, "frees": 2, "allocated_bytes": BIG + 57, "peak_bytes": BIG + 57, "leaked_bytes": 7}),
    );
    tables.row("papi", json!({"counter": "PAPI_TOT_INS", "per_second": (200 * BIG) as f64}));
    tables
        .row("counters", json!({"counter": "Instructions completed per second", "max": 500 * BIG, "last": 125 * BIG}));
    assert_eq!(tables.anomalies(), []);
}
