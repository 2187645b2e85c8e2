//! EZTrace's pthread, stdio, memory and PAPI events.

use crate::support::codes::*;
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
    script.at(0, MUTEX_LOCK_BEGIN, &[0xa]).at(1, MUTEX_LOCK_END, &[0xa, 0]).at(5, COND_WAIT_BEGIN, &[0xc, 0xa]);
    script.on(2, 10, MUTEX_TRYLOCK_SUCCEEDED, &[0xa]).on(2, 12, COND_SIGNAL, &[0xc]).on(2, 13, MUTEX_UNLOCK, &[0xa]);
    script.at(15, COND_WAIT_END, &[0xc, 0xa, 0]).at(17, MUTEX_UNLOCK, &[0xa]);
    script.at(20, SPIN_TRYLOCK, &[0xb, 16]).at(21, SPIN_TRYLOCK, &[0xb, 0]).at(24, SPIN_UNLOCK, &[0xb]).at(
        30,
        RWLOCK_UNLOCK,
        &[0xd],
    );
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
    script.at(0, READ_BEGIN, &[3, 0, BIG]).at(4, READ_BEGIN + 1, &[3, 0, BIG]).at(5, FWRITE_BEGIN, &[0, 8, 100, 0]).at(
        7,
        FWRITE_BEGIN + 1,
        &[0, 8, 100, 0],
    );
    script.at(10, MALLOC, &[BIG, 1]).at(11, REALLOC, &[BIG, BIG + 50, 1]).at(12, MALLOC, &[7, 2]).at(
        13,
        FREE,
        &[BIG + 50, 1],
    );
    script
        .at(20, PAPI_COUNTERS_CHOSEN, &[1])
        .at(20, PAPI_COUNTER, &[0, 0xffff_ffff_8000_0032])
        .at(21, PAPI_SAMPLE, &[0, BIG, 2000])
        .at(22, PAPI_SAMPLE, &[0, BIG, 8000]);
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
