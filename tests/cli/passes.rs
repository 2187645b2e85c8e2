//! What a plugin and a writer see must not depend on the passes and the batches of the engine.

use crate::plugins::compile;
use crate::support::script::{Script, save_run};
use crate::support::*;

const STEP: u64 = 0x7000;
const WAIT_BEGINS: u64 = 0x7001;
const WAIT_ENDS: u64 = 0x7002;
const LABEL: u64 = 0x7003;

fn with_plugin() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "passes", &repository("tests/programs/passes.c"), &[]);
    sandbox
}

#[test]
fn a_late_label_gives_the_same_timeline_whatever_tables_are_asked_for() {
    let sandbox = with_plugin();
    for steps in [100, 20_000] {
        let mut script = Script::default();
        script.on(1, 0, WAIT_BEGINS, &[]).on(1, 100_000, WAIT_ENDS, &[]).on(2, 90_000, LABEL, &[]);
        (1..=steps).for_each(|time| _ = script.on(2, time, STEP, &[]));
        script.save(&sandbox, "trace.bin");
        for output in ["out.trace", "out.pftrace", "out.json", "out.csv"] {
            let written = |options: &str| {
                sandbox.tracemill(&format!("convert trace.bin -m libpasses.so -o {output} {options}"), &[]).ok();
                sandbox.read(output)
            };
            let alone = written("");
            assert!(alone == written("--stats=all") && alone == written("--stats -j 1"), "{output}, {steps} steps");
            assert!(steps > 100 || alone.contains("late label"), "{output}");
        }
    }
}

#[test]
fn a_plugin_gets_events_in_order_of_time_while_the_clocks_are_checked() {
    let sandbox = with_plugin();
    let ranks = [0, 1].map(|rank| {
        let mut script = Script::rank(rank, 2, 0);
        (1..200).for_each(|step| _ = script.at(2 * step + rank, STEP, &[]));
        script
    });
    save_run(&sandbox, &ranks);
    assert_eq!(sandbox.tables("convert run -m libpasses.so --stats", &[]).rows("run")[0]["events"], 402);
}
