//! Facts in XML modules. `plugin_facts.rs` sends one of each kind.

use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

#[test]
fn two_facts_name_the_producer_that_starves_a_pool() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    for start in [0, 30_000_000, 60_000_000] {
        script.on(1, start, 0x204, &[]).on(2, start + 5_000_000, 0x203, &[]).on(2, start + 5_000_000, 0x201, &[]);
        script.on(1, start + 30_000_000, 0x205, &[1]).on(2, start + 30_000_000, 0x202, &[1]);
    }
    script.save(&sandbox, "pool.bin");
    let tables = sandbox.tables("explain pool.bin -m", &[&repository("modules/examples/pool.xml")]);
    tables.row("waits", json!({"kind": "signal", "wait_ns": 75_000_000}));
    assert_eq!(tables.rows("causes")[0]["path"], json!(["Working", "Produce"]));
}

#[test]
#[cfg(target_os = "linux")]
fn the_stacks_of_a_recording_lie_under_a_modules_states() {
    let sandbox = Sandbox::new();
    recording::compile(&sandbox, "cc -O1 -g -pthread", "tests/programs/annotated_pool.c");
    recording::record(&sandbox, "./program").ok();
    let module = repository("modules/examples/pool.xml");
    let tables = sandbox.tables("explain trace.bin --what-if Produce=0.5 --stats=all -m", &[&module]);
    let number = |row: &serde_json::Value, column: &str| row[column].as_f64().unwrap();
    let produced = number(tables.row("states", json!({"state": "Produce"})), "total_ns");
    assert!(number(tables.row("functions", json!({"function": "Produce"})), "total_ns") > 0.99 * produced);
    assert_eq!(tables.rows("causes")[0]["path"][0], "Produce");
    let what_if = tables.row("what_if", json!({"scenario": "Produce=0.5"}));
    assert!(number(what_if, "duration_ns") - number(what_if, "predicted_ns") > 0.4 * produced, "{what_if}");
}

#[test]
fn a_writers_samples_lie_under_a_modules_states_whichever_tables_are_asked_for() {
    let sandbox = Sandbox::new();
    recording::compile(&sandbox, "cc -O1 -g -pthread -DCOMPUTES", "tests/programs/annotated_pool.c");
    recording::record(&sandbox, "./program").ok();
    let module = repository("modules/examples/pool.xml");
    sandbox.tracemill("convert trace.bin -o alone.pftrace -m", &[&module]).ok();
    sandbox.tracemill("convert trace.bin -o beside.pftrace --stats=functions -m", &[&module]).ok();
    let [alone, beside] = ["alone.pftrace", "beside.pftrace"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    assert!(alone == beside);
}

fn module(actions: &str) -> String {
    format!(
        "<module name=\"m\" format=\"1\">\n<state id=\"w\" class=\"wait\"/>\n<event code=\"0x900\" params=\"n:i64 s:string\">\n{actions}</event></module>"
    )
}

#[test]
fn a_mistake_in_a_fact_is_found_at_load_time() {
    let sandbox = Sandbox::new();
    for (actions, cause) in [
        (r#"<signal/>"#, "needs the attribute object"),
        (r#"<signal object="q"/>"#, "no parameter \"q\""),
        (r#"<signal object="n" all="true"/>"#, "only object, broadcast"),
        (r#"<signal object="n" broadcast="yes"/>"#, "true, false"),
        (r#"<lock-wait lock="n" kind="futex"/>"#, "not one of critical"),
        (r#"<lock_wait lock="n"/>"#, "lock-wait"),
        (r#"<send peer="s"/>"#, "a number is needed"),
        (r#"<send peer="n"/>"#, "no <rank> declares"),
        (r#"<collective communicator="row"/>"#, "no <communicator> declares"),
        (r#"<communicator name="row"/>"#, "either ranks or size"),
        (r#"<fork team="n" region="body"/>"#, "no <state> has the id"),
        (r#"<command device="d" queue="q" state="w"/>"#, "either end or duration"),
        (r#"<if param="n" equals="0"><rank rank="n" size="2"/></if>"#, "directly inside"),
    ] {
        sandbox.write("m.xml", module(actions));
        sandbox.tracemill("modules check m.xml", &[]).fails(1, &["m.xml:4:", cause]);
    }
}

#[test]
fn a_fact_about_what_the_trace_never_declared_is_counted() {
    let sandbox = Sandbox::new();
    let actions = r#"<communicator name="all {n}" size="n"/><push state="w"/><collective communicator="all {n}"/><idle primary="77"/><pop/>"#;
    sandbox.write("m.xml", module(actions));
    Script::default().at(0, 0x900, &[1 << 40, 0]).at(10, 0x900, &[1, 0]).save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin -m m.xml --stats", &[]);
    assert_eq!(tables.anomalies(), [("undeclared_subject", 4)]);
}

#[test]
fn a_string_names_a_lock() {
    let sandbox = Sandbox::new();
    let actions = r#"<if param="n" equals="0"><push state="w"/><lock-wait lock="s"/></if>
        <if param="n" equals="1"><lock-name lock="s" name="{s}"/><lock-acquire lock="s"/><pop/></if>
        <if param="n" equals="2"><lock-release lock="s"/></if>"#;
    sandbox.write("m.xml", module(actions));
    let mut script = Script::default();
    for (thread, time, step, lock) in [(1, 0, 0, 'a'), (1, 0, 1, 'a'), (2, 1, 0, 'b'), (2, 1, 1, 'b'), (2, 10, 0, 'a')]
        .into_iter()
        .chain([(1, 50, 2, 'a'), (2, 50, 1, 'a'), (2, 60, 2, 'a'), (2, 60, 2, 'b')])
    {
        script.on(thread, time, 0x900, &[step, lock as u64]);
    }
    script.save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin -m m.xml --strict --stats=locks", &[]);
    tables.row("locks", json!({"lock": "a", "acquisitions": 2, "wait_ns": 40, "hold_ns": 60}));
    tables.row("locks", json!({"lock": "b", "acquisitions": 1, "hold_ns": 59}));
}
